//! The hashes that the agent's options choose.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::Read;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use once_cell::sync::OnceCell;

use super::keys::{Counted, Subject, ThreadCounts};
use super::per_test::PerTest;
use crate::features::modes::Mode;
use crate::features::{Agent, Result, lock};
use crate::jvmti::Jni;
use idhash_header::hash::group::OTHER_WALKS;
use idhash_header::hash::pairs::Draw;
use idhash_header::hash::seed::{COLLISION, Key};
use idhash_header::hash::shuffle::Shuffle;
use idhash_header::vm::class_name;
use idhash_protocol::options::Options;

const MAX_GROUPS_BYTES: u64 = 64 << 20;

/// What the agent's options ask for, in every thread.
pub struct Rules {
    pub(super) seed: Option<i64>,
    /// The groups that have a seed of their own.
    group_seeds: HashMap<String, i64>,
    pub(super) shuffle: Shuffle,
    is_paired: bool,
    /// Whether walks over maps follow `seed`, and not only those that are named.
    shuffles_every_walk: bool,
    pub(super) per_test: Option<PerTest>,
    pub(super) reads: HashSet<String>,
    /// Each pattern, and whether an object has fitted it.
    pub(super) collide: Vec<(String, AtomicBool)>,
    pub(super) thread_counts: ThreadCounts,
    pub(super) seeded_groups: Mutex<BTreeSet<String>>,
    pub(super) uncontrolled: Mutex<BTreeSet<String>>,
}

pub(super) static RULES: OnceCell<Rules> = OnceCell::new();
pub(super) static CHOSEN: AtomicU64 = AtomicU64::new(0);

impl Rules {
    pub fn read(options: &Options) -> Result<Rules> {
        let mut group_seeds = HashMap::new();
        group_seeds.extend(
            read_groups(options.other_groups.as_deref())?
                .into_iter()
                .zip(options.other_seed.iter().copied().cycle()),
        );
        for line in read_groups(options.group_seeds.as_deref())? {
            let parsed = line
                .split_once(char::is_whitespace)
                .and_then(|(seed, group)| Some((group, seed.parse().ok()?)));
            let (group, seed) = parsed
                .ok_or_else(|| format!("group-seeds has {line:?}; write a seed, then a group"))?;
            group_seeds.insert(group.trim().to_owned(), seed);
        }
        Ok(Rules {
            seed: options.seed,
            shuffles_every_walk: options.shuffle.maps && !group_seeds.contains_key(OTHER_WALKS),
            group_seeds,
            shuffle: options.shuffle,
            is_paired: options.paired,
            per_test: options.key_by_test.then(PerTest::default),
            reads: read_groups(options.reads.as_deref())?,
            collide: options
                .collide
                .iter()
                .map(|pattern| (pattern.clone(), AtomicBool::new(false)))
                .collect(),
            thread_counts: ThreadCounts::default(),
            seeded_groups: Mutex::default(),
            uncontrolled: Mutex::default(),
        })
    }

    pub fn apply(self, agent: &Agent) -> Result<()> {
        let (chooses, reads) = (self.chooses(), !self.reads.is_empty());
        if chooses {
            agent.generators.check_steerable()?;
        }
        if (chooses || reads) && RULES.set(self).is_ok() {
            agent.modes.set(Mode::Reads, reads);
            agent.modes.set(Mode::ChooseByRules, chooses);
        }
        Ok(())
    }

    pub(super) fn chooses(&self) -> bool {
        self.seed.is_some() || !self.collide.is_empty()
    }

    fn collides(&self, subject: &Subject) -> bool {
        let fitting = self
            .collide
            .iter()
            .filter(|(pattern, _)| class_name::fits(&subject.class.name, pattern));
        fitting
            .map(|(_, used)| used.store(true, Ordering::Relaxed))
            .count()
            > 0
    }

    pub(super) fn draw(&self, group: &str) -> Option<Draw> {
        self.draw_within(group, &[])
    }

    /// For a group that takes the seed of the first of these `wider` ones that has any, unless it has its own.
    pub(super) fn draw_within(&self, group: &str, wider: &[&str]) -> Option<Draw> {
        let own = [group]
            .iter()
            .chain(wider)
            .find_map(|group| self.group_seeds.get(*group))
            .copied();
        let seed = own.or(self.seed)?;
        let mut groups = lock(&self.seeded_groups);
        if !groups.contains(group) {
            groups.insert(group.to_owned());
        }
        Some(Draw::of(seed, self.is_paired))
    }

    pub(super) fn hash(&self, agent: &Agent, draw: Draw, key: Key) -> u32 {
        draw.hash(key, agent.jvm.settings.hash_mask, self.shuffles_every_walk)
    }

    /// The next of a series whose objects the program does not hash itself.
    pub(super) fn count_in_passing(
        &self,
        agent: &Agent,
        jni: Jni,
        series: Key,
        is_foreign: bool,
    ) -> Counted {
        match &self.per_test {
            Some(tests) => tests.count(agent, jni, series, is_foreign),
            None => self.thread_counts.count_in_passing(agent, jni, series),
        }
    }

    pub(super) fn choose(&self, agent: &Agent, jni: Jni, subject: &Subject) -> Option<u32> {
        if self.collides(subject) {
            return Some(COLLISION);
        }
        let draw = self.draw(subject.group())?;
        let key = match self.per_test.as_ref().filter(|_| !subject.is_named()) {
            Some(tests) => tests
                .count(agent, jni, Key::of(subject.group()), subject.is_foreign())
                .key(),
            None => self.thread_counts.key(agent, jni, subject),
        };
        Some(self.hash(agent, draw, key))
    }
}

fn read_groups(path: Option<&Path>) -> Result<HashSet<String>> {
    let Some(path) = path else {
        return Ok(HashSet::new());
    };
    let mut text = String::new();
    match std::fs::File::open(path)
        .and_then(|file| file.take(MAX_GROUPS_BYTES + 1).read_to_string(&mut text))
    {
        Err(error) => Err(format!("cannot read {path:?}: {error}")),
        Ok(length) if length as u64 > MAX_GROUPS_BYTES => {
            Err(format!("{path:?} is over {MAX_GROUPS_BYTES} bytes"))
        }
        Ok(_) => Ok(text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect()),
    }
}
