//! The orders, other than by identity hash, that a seed decides.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::sync::{Lazy, OnceCell};

use super::callers::{self, ASKER_DEPTH, Caller};
use super::keys::{Counts, STRING, known_field, stable_name};
use super::members::Members;
use super::rules::{RULES, Rules};
use super::trace;
use crate::features::{Agent, lock};
use crate::jvmti::{Field, Jni, Object, RawFrame};
use idhash_header::hash::group::{self, Group, OTHER_WALKS};
use idhash_header::hash::pairs::Draw;
use idhash_header::hash::seed::{Asker, Key};
use idhash_header::vm::roles;

/// A loop that takes one entry at a time from a large table has all of it shuffled each time. Once a line has had this
/// many entries shuffled, its large tables keep their own order.
const MAX_SHUFFLED_BY_A_LINE: usize = 2_000_000;
const LARGE_TABLE: usize = 256;
/// A loop that looks up one field has all of them listed each time. After so many, reflection may keep the list.
const MAX_LISTINGS_OF_A_CLASS: u64 = 2_000;

/// Whether the latent orders are varied yet. They are for the tests, and not for the build tool that starts them.
static VARIES_LATENT: AtomicBool = AtomicBool::new(false);

pub(super) fn on_started(agent: &Agent, rules: &Rules) {
    let is_build_tool = || {
        agent
            .describe()
            .main
            .is_some_and(|main| roles::is_build_tool(&main))
    };
    if rules.shuffle.has_latent() && (rules.per_test.is_none() || !is_build_tool()) {
        VARIES_LATENT.store(true, Ordering::Relaxed);
    }
}

/// A build tool can run the tests in its own JVM.
pub(super) fn on_class_load(name: &str) {
    if roles::is_test_runner(name) {
        VARIES_LATENT.store(true, Ordering::Relaxed);
    }
}

/// What the JDK should make the salt of `Set.of` and `Map.of` from. It is given once, when the class that needs it
/// has been loaded, since the caller can be the clock.
pub fn salt() -> Option<i64> {
    static GIVEN: AtomicBool = AtomicBool::new(false);
    let rules = RULES.get().filter(|_| !GIVEN.load(Ordering::Relaxed))?;
    let is_loaded =
        lock(&rules.seeded_groups).contains(&Group::ClassObject(Group::Salt.class()).to_string());
    if !is_loaded || GIVEN.swap(true, Ordering::Relaxed) {
        return None;
    }
    let group = Group::Salt.to_string();
    Some(rules.draw(&group)?.salt(Key::of(&group)))
}

pub fn shuffle_members(
    agent: &Agent,
    jni: Jni,
    class: Object,
    kind: Members,
    members: Object,
) -> Option<()> {
    let name = stable_name(agent, jni, class)?;
    let group = kind.group(&name);
    let is_latent = group.is_latent();
    if is_latent && !VARIES_LATENT.load(Ordering::Relaxed) {
        return None;
    }
    let group = group.to_string();
    let rules = RULES.get()?;
    let draw = rules.draw(&group)?;
    let listing = (is_latent && draw.varies_each_time())
        .then(|| next_listing(agent, jni, rules, class, &group));
    let mut position = 0;
    jni.sort_array(members, |jni, member| {
        position += 1;
        let (by_name, by_signature) = keys_of(agent, jni, kind, member)?;
        Some(match kind {
            // HotSpot orders methods by the addresses of their names. So here too overloads stay together, and two
            // names come in the same order in every class.
            Members::Methods | Members::Constructors => {
                (draw.rank(by_name), draw.rank(by_signature))
            }
            Members::Fields | Members::Classes => {
                let key = by_name.text(&name);
                let key = listing.map_or(key, |listing| key.key(listing));
                (draw.latent_rank(key, position), 0)
            }
        })
    })?;
    if position > 1 {
        trace::note_first_listing(agent, jni, name, kind);
    }
    Some(())
}

/// What gives this listing an order of its own. Reflection is made to forget its lists of the class, as it does when
/// the heap is short, so that the VM is asked again next time.
fn next_listing(agent: &Agent, jni: Jni, rules: &Rules, class: Object, group: &str) -> Key {
    static LISTINGS: Lazy<Mutex<Counts>> = Lazy::new(Mutex::default);
    static CACHE: OnceCell<Field> = OnceCell::new();
    let series = Key::of(group);
    let is_within_bound = lock(&LISTINGS).next(series).number < MAX_LISTINGS_OF_A_CLASS;
    let soft = c"Ljava/lang/ref/SoftReference;";
    if is_within_bound
        && let Some(cache) = known_field(jni, &CACHE, c"java/lang/Class", c"reflectionData", soft)
    {
        jni.clear_field(class, cache);
    }
    rules.count_in_passing(agent, jni, series, false).key()
}

/// A member's name, and that with its signature. It reads the fields, since JNI's own way would initialize the class.
fn keys_of(agent: &Agent, jni: Jni, kind: Members, member: Object) -> Option<(Key, Key)> {
    static FIELDS: [OnceCell<Field>; 5] = [const { OnceCell::new() }; 5];
    let field = |index: usize, class, name, descriptor| {
        known_field(jni, &FIELDS[index], class, name, descriptor)
    };
    let with_parameters = |mut key: Key, index, class| {
        let parameters = jni.array_field(
            member,
            field(index, class, c"parameterTypes", c"[Ljava/lang/Class;")?,
        )?;
        jni.find_in(parameters.object(), |_, parameter| {
            key = key.text(&agent.jvmti.class_signature(parameter).unwrap_or_default());
            false
        });
        Some(key)
    };
    let name = match kind {
        Members::Methods => {
            let class = c"java/lang/reflect/Method";
            let name =
                Key::of("method").text(&jni.text_field(member, field(0, class, c"name", STRING)?)?);
            let result = jni.object_field(
                member,
                field(1, class, c"returnType", c"Ljava/lang/Class;")?,
            )?;
            return Some((
                name,
                with_parameters(name.text(&agent.jvmti.class_signature(result)?), 2, class)?,
            ));
        }
        Members::Constructors => {
            let name = Key::of("constructor");
            return Some((
                name,
                with_parameters(name, 3, c"java/lang/reflect/Constructor")?,
            ));
        }
        Members::Fields => jni.text_field(
            member,
            field(4, c"java/lang/reflect/Field", c"name", STRING)?,
        )?,
        Members::Classes => agent.jvmti.class_signature(member)?,
    };
    Some((Key::of(&name), Key::default()))
}

/// The order of one walk over a hash table.
pub struct MapOrder {
    draw: Draw,
    table: Key,
    is_turned: bool,
}

impl MapOrder {
    pub fn arrange<T>(&self, entries: Vec<T>) -> Vec<T> {
        let mut numbered = Vec::from_iter(entries.into_iter().enumerate());
        numbered.sort_by_key(|(position, _)| {
            self.draw
                .latent_rank(self.table.number(*position as u64), *position)
        });
        if self.is_turned {
            numbered.reverse();
        }
        numbered.into_iter().map(|(_, entry)| entry).collect()
    }
}

/// A line that walks hash tables.
struct Line {
    group: String,
    draw: Draw,
    shuffled: usize,
}

/// The order of the walk that the current thread is starting over these buckets; `None` for the table's own.
pub fn of_walk(agent: &Agent, jni: Jni, buckets: Object, size: usize) -> Option<MapOrder> {
    static LINES: Lazy<Mutex<HashMap<RawFrame, Line>>> = Lazy::new(Mutex::default);
    let rules = RULES
        .get()
        .filter(|_| VARIES_LATENT.load(Ordering::Relaxed))?;
    let frames = callers::frames(agent, ASKER_DEPTH);
    let mut callers = frames
        .iter()
        .map(|&frame| (frame, Caller::of(agent, jni, frame.method)));
    let (frame, caller) = callers.find(|(_, caller)| caller.walker != Asker::Caller)?;
    if caller.walker != Asker::Application {
        return None;
    }
    if !lock(&LINES).contains_key(&frame) {
        let [group, method] = [agent.jvmti.line(frame), None]
            .map(|line| group::of_walks(&caller.class, &caller.method, line));
        let draw = rules.draw_within(&group, &[&method, OTHER_WALKS])?;
        // Another thread can have come first, since the lock is not held across calls into the JVM.
        lock(&LINES).entry(frame).or_insert(Line {
            group,
            draw,
            shuffled: 0,
        });
    }
    let mut lines = lock(&LINES);
    let line = lines.get_mut(&frame)?;
    line.shuffled += size;
    let (group, draw, has_had_enough) = (
        line.group.clone(),
        line.draw,
        line.shuffled > MAX_SHUFFLED_BY_A_LINE,
    );
    drop(lines);
    trace::note_order(agent, jni, &group);
    // Under every seed, so that one line's seed does not change what another line's tables are counted as.
    let table = jni
        .frame(8, |jni| key_of_table(agent, jni, rules, buckets))
        .ok()??;
    if draw.keeps_latent_order() || has_had_enough && size > LARGE_TABLE {
        return None;
    }
    let mut is_turned = false;
    if draw.varies_each_time() {
        // The frames inside the line tell a walk over the keys from one over the values, which are to agree.
        let inside = frames.iter().take_while(|&&it| it != frame).chain([&frame]);
        let mut hasher = DefaultHasher::new();
        inside.for_each(|frame| frame.hash(&mut hasher));
        let series = table.number(size as u64).number(hasher.finish());
        let walk = jni
            .frame(8, |jni| rules.count_in_passing(agent, jni, series, false))
            .ok()?;
        is_turned = walk.number.is_multiple_of(2);
    }
    Some(MapOrder {
        draw,
        table,
        is_turned,
    })
}

/// A table keeps its order until it changes, and two equal tables have two orders. So its array of buckets, which no
/// program sees, gets an identity hash that is the same in every run.
fn key_of_table(agent: &Agent, jni: Jni, rules: &Rules, buckets: Object) -> Option<Key> {
    let hash = agent
        .objects
        .read_header(jni, buckets)
        .ok()?
        .mark
        .hash
        .value()
        .unwrap_or_else(|| {
            let chosen = rules
                .count_in_passing(agent, jni, Key::of("table"), false)
                .key()
                .hash(0, agent.jvm.settings.hash_mask);
            agent
                .generators
                .steered(jni, chosen, || (agent.generators.hash)(jni, Some(buckets)))
                .0
        });
    Some(Key::default().number(hash.into()))
}
