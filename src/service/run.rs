//! A window of time in which hashes are checked: a JVM's whole life, or a `watch`.

use std::cmp::Reverse;
use std::sync::Mutex;
use std::time::Instant;

use super::modes::Mode;
use super::stacks::Recording;
use super::{Agent, classes, control, lock, walks};
use crate::hash::quality::Quality;
use crate::hash::strategy::Strategy;
use crate::profile::tally::Totals;
use crate::profile::{ClassId, recent};
use crate::protocol::wire::Stacks;
use crate::report::{Event, HashedClass, Run, Vm};

const SAMPLES: usize = 4;

static OPEN_WINDOWS: Mutex<usize> = Mutex::new(0);

pub struct Window {
    opened: Instant,
    before: Totals,
    first_recent: usize,
    stacks: Stacks,
    recording: Option<Recording>,
}

impl Window {
    pub fn open(stacks: Stacks) -> Window {
        let (before, first_recent) = (Totals::now(), recent::begin());
        let recording = (stacks != Stacks::Off).then(|| Recording::begin(stacks == Stacks::All));
        let mut open = lock(&OPEN_WINDOWS);
        *open += 1;
        Mode::Count.set(true);
        Mode::KeepRecent.set(true);
        Window { opened: Instant::now(), before, first_recent, stacks, recording }
    }

    /// Calls nothing in the JVM, so it works while that is exiting.
    pub fn close(self, agent: &Agent, vm: Vm) -> Run {
        let table = self.recording.as_ref().and_then(Recording::end);
        let totals = Totals::now().since(&self.before);
        let exact = (self.stacks == Stacks::Sampled).then_some(|class, event| totals.of(class, event));
        let (stacks, stack_recording) = table.map(|table| table.report(classes::name, exact)).unzip();

        let mut hashed: Vec<_> = totals.classes().map(|id| (id, hashed_class(&totals, id))).collect();
        hashed.sort_by_cached_key(|(_, class)| (Reverse((class.hashed, class.rereads)), class.name.clone()));
        Run {
            vm: Vm { strategy: Some(agent.hotspot.generators.flag()), ..vm },
            watched: false,
            seconds: self.opened.elapsed().as_secs_f64(),
            hashes: totals.hashes(),
            quality: Quality::of(&recent::since(self.first_recent), agent.hotspot.settings.mark.hash.width),
            samples: hashed.iter().filter_map(|&(id, _)| classes::sample(id)).take(SAMPLES).collect(),
            notes: notes(agent, hashed.iter().any(|&(id, _)| id == 0)),
            classes: hashed.into_iter().map(|(_, class)| class).collect(),
            stacks: stacks.unwrap_or_default(),
            stack_recording,
            control: control::report(),
            census: None,
        }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        let mut open = lock(&OPEN_WINDOWS);
        *open -= 1;
        if *open == 0 {
            Mode::Count.set(false);
            Mode::KeepRecent.set(false);
        }
    }
}

fn hashed_class(totals: &Totals, id: ClassId) -> HashedClass {
    let (inflations, revocations) = (totals.of(id, Event::Inflate), totals.of(id, Event::Revoke));
    HashedClass {
        name: classes::name(id),
        hashed: totals.of(id, Event::Assign) + inflations + revocations,
        rereads: totals.of(id, Event::Reread),
        inflations,
        revocations,
    }
}

fn notes(agent: &Agent, has_unnamed: bool) -> Vec<String> {
    let generators = &agent.hotspot.generators;
    let strategy = generators.strategy();
    let mut notes = control::notes();
    if strategy.is_shared() && !generators.shared_is_exact {
        notes.push(
            "libjvm does not show the generator's state, so it was recovered from observed values; a value that does \
             not follow from them is unverifiable, never a mismatch"
                .to_owned(),
        );
    }
    if strategy == Strategy::Xorshift && !generators.knows_threads() {
        notes.push("the threads' xorshift state was not found, so its values cannot be verified".to_owned());
    }
    if !agent.hotspot.has_fast_reads() {
        notes
            .push("headers were read by system call, which makes each hash slower; a debugger, another native agent or -Xcheck:jni causes this".to_owned());
    }
    if walks::were_misremembered() {
        notes.push(
            "a remembered stack differed from the JVM's own walk, so some counts may be on the wrong stack".to_owned(),
        );
    }
    if has_unnamed {
        notes.push(format!("classes beyond the first {} are counted together as {}", ClassId::MAX, classes::UNNAMED));
    }
    notes
}
