//! The objects behind a hash, an address or a class, and what holds them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{locks, notes};
use crate::heap::classes::{HeapClass, MIRROR};
use crate::heap::graph::{Gap, Searched, holders, paths};
use crate::heap::objects::Instance;
use crate::heap::{self, Heap, Object, Result, Visitor, values};
use idhash_header::State;
use idhash_header::mark::{TAG_MASK, TAG_UNLOCKED};
use idhash_header::vm::class_name;
use idhash_protocol::wire::Wanted;
use idhash_report::render::{count, counted};
use idhash_report::{Find, Header, Holder, Match, Origin, Reachability, Untraced, Vm, Word};

/// More objects share a hash only under `collide` or a constant strategy, and are then counted.
const LISTED: usize = 100;
const LISTED_HOLDERS: usize = 200;
/// A search may take half of the heap's size, but this much in any case.
const MIN_SEARCH_BYTES: u64 = 32 << 20;

/// The report of `find`, but for its JVM.
#[derive(Default, Serialize, Deserialize)]
pub struct FindResult {
    pub found: u64,
    pub matches: Vec<Match>,
    holders: Option<Vec<Holder>>,
    untraced: Option<Untraced>,
    sampled: Option<u64>,
    notes: Vec<String>,
    /// A pause would tell what this read could not.
    pub needs_pause: Option<String>,
}

impl FindResult {
    pub fn report(self, wanted: &Wanted, vm: Vm, origin: Origin, pause_ms: f64) -> Find {
        let FindResult { found, matches, holders, untraced, sampled, notes, .. } = self;
        let (hash, class, address) = match wanted {
            Wanted::Hash { hashes, class } => {
                (matches.first().and_then(|it| it.header.hash).or(hashes.first().copied()), class.clone(), None)
            }
            Wanted::Address(address) => (None, None, Some(Word(*address))),
            Wanted::Class(class) => (None, Some(class.clone()), None),
        };
        Find { vm, origin, hash, address, class, pause_ms, found, matches, holders, untraced, sampled, notes }
    }
}

/// With `free_bytes`, the memory that can be spared, paths are searched too.
pub fn find(heap: &Heap, wanted: &Wanted, free_bytes: Option<u64>) -> Result<FindResult> {
    match wanted {
        Wanted::Class(name) => find_class(heap, name, free_bytes),
        _ => find_objects(heap, wanted, free_bytes),
    }
}

fn search_budget(used_bytes: u64, free_bytes: u64) -> u64 {
    (used_bytes / 2).max(MIN_SEARCH_BYTES).min(free_bytes / 2)
}

#[derive(Clone, Copy)]
struct Test<'t> {
    heap: &'t Heap<'t>,
    address: u64,
    /// 0 is no hash, so it stands for none.
    hashes: [u32; 2],
}

impl Test<'_> {
    #[inline(always)]
    fn passes(&self, address: u64, word: u64) -> bool {
        let settings = &self.heap.jvm.settings;
        address == self.address || word & settings.unhashed_mask != 1 && self.has_hash(address, word)
    }

    #[inline(never)]
    fn has_hash(&self, address: u64, word: u64) -> bool {
        let in_place = self.heap.jvm.settings.mark.hash.of(word) as u32;
        (word & TAG_MASK != TAG_UNLOCKED || self.hashes.contains(&in_place))
            && self.heap.objects().mark(address, word).hash.value().is_some_and(|hash| self.hashes.contains(&hash))
    }
}

struct Finder<'f> {
    test: Test<'f>,
    class: Option<&'f str>,
    found: u64,
    /// As many as can be listed, of other classes and of the wanted one.
    kept: [Vec<(Instance, Option<Match>)>; 2],
}

impl Visitor for Finder<'_> {
    #[inline(always)]
    fn visit(&mut self, object: Object, classes: &[Arc<HeapClass>], _: &[u8]) {
        if self.test.passes(object.address, object.word) {
            self.keep(object, &classes[object.class]);
        }
    }
}

impl Finder<'_> {
    #[cold]
    #[inline(never)]
    fn keep(&mut self, object: Object, class: &Arc<HeapClass>) {
        let (heap, kept) = (self.test.heap, &mut self.kept[usize::from(self.class == Some(&class.name))]);
        self.found += 1;
        if kept.len() < LISTED {
            let object = Instance { address: object.address, word: object.word, class: class.clone() };
            // A young object may be gone after the walk. In a pause, ZGC has updated its fields only by then.
            let described =
                (!heap.collections.is_frozen()).then(|| heap.collections.between(|| describe(heap, &object)).ok());
            kept.push((object, described.flatten()));
        }
    }
}

fn describe(heap: &Heap, object: &Instance) -> Match {
    let (objects, class) = (heap.objects(), &object.class);
    let values = values::of(objects, object);
    Match {
        class: class.name.clone(),
        size: objects.measure(object).map_or(0, |(size, _)| size),
        header: Header { class_word: Some(Word(class.class_word)), ..objects.mark(object.address, object.word).into() },
        fields: values.iter().map(|(name, value)| (name.clone(), value.plain.clone())).collect(),
        values: values.into_iter().map(|(name, value)| (name, value.typed)).collect(),
        reachability: Some(Reachability::Unknown),
        path: None,
        no_path: Some("not searched".to_owned()),
    }
}

fn find_objects(heap: &Heap, wanted: &Wanted, free_bytes: Option<u64>) -> Result<FindResult> {
    let (address, hashes, class) = match wanted {
        Wanted::Hash { hashes, class } => {
            (0, [0, 1].map(|index| hashes.get(index).copied().unwrap_or(0)), class.as_deref())
        }
        Wanted::Address(address) => (heap.references.canonical(*address), [0; 2], None),
        Wanted::Class(_) => (0, [0; 2], None),
    };
    let test = Test { heap, address, hashes };
    let walked = heap::walk(heap, || Finder { test, class, found: 0, kept: Default::default() })?;
    let (mut result, used_bytes) =
        (FindResult { notes: notes::of_walk(heap, &walked), ..FindResult::default() }, walked.used_bytes);
    result.notes.extend(Some(walked.skipped_bytes()).filter(|&bytes| bytes > 0).map(notes::skipped));
    result.found = walked.parts.iter().map(|part| part.visitor.found).sum();
    let mut kept: Vec<_> = walked.parts.into_iter().flat_map(|part| part.visitor.kept).flatten().collect();
    // A `Class` object from the CDS archive often has the hash too, since the archive was made from the same stream.
    kept.sort_by_key(|(it, _)| {
        (class != Some(&it.class.name), class_name::is_of_jdk(&it.class.name), it.class.name == MIRROR, it.address)
    });
    kept.truncate(LISTED);
    let finish = |(object, described): (Instance, Option<Match>)| {
        let described = described.unwrap_or_else(|| describe(heap, &object));
        (object, described)
    };
    let (targets, mut matches): (Vec<Instance>, Vec<Match>) = kept.into_iter().map(finish).unzip();

    if matches.iter().any(|it| !matches!(it.header.state, State::Unlocked | State::Biasable)) {
        locks::add_owners(heap, matches.iter_mut().map(|it| &mut it.header))?;
    }
    if let Some(free_bytes) = free_bytes.filter(|_| !targets.is_empty()) {
        // Where only some of the objects are listed, their hash does not tell them from the rest.
        let listed: BTreeSet<u64> = targets.iter().map(|target| target.address).collect();
        let is_wanted =
            |address, word| test.passes(address, word) && (result.found <= LISTED as u64 || listed.contains(&address));
        let searched = paths::search(heap, &targets, &is_wanted, search_budget(used_bytes, free_bytes))?;
        let has_moved = heap.collections.now()? != walked.epoch;
        let gap =
            searched.gap.or((has_moved && (address != 0 || result.found > LISTED as u64)).then_some(Gap::Collected));
        result.needs_pause = add_paths(&targets, &mut matches, Searched { gap, ..searched }).map(str::to_owned);
    }
    result.notes.extend(explain(wanted, result.found, &matches));
    Ok(FindResult { matches, ..result })
}

/// Gives the reason if a pause would tell more about the first match.
fn add_paths(
    targets: &[Instance],
    matches: &mut [Match],
    searched: Searched<Vec<paths::Path>>,
) -> Option<&'static str> {
    let Searched { found: mut paths, gap } = searched;
    let mut take =
        |is_it: &dyn Fn(&paths::Path) -> bool| paths.iter().position(is_it).map(|index| paths.swap_remove(index));
    let unmoved: Vec<_> = targets
        .iter()
        .map(|it| take(&|path| path.address == it.address && path.class_word == it.class.class_word))
        .collect();
    for ((target, described), path) in targets.iter().zip(&mut *matches).zip(unmoved) {
        let path = path.or_else(|| take(&|path| path.class_word == target.class.class_word));
        let (reachability, no_path) = match (path.as_ref().map(|path| path.reachability), gap) {
            (Some(Reachability::Strong), _) => (Reachability::Strong, None),
            (Some(Reachability::Unknown), _) => (Reachability::Unknown, Some(notes::of_gap(Gap::UnsureWord))),
            (_, Some(gap)) => (Reachability::Unknown, Some(notes::of_gap(gap))),
            (Some(reachability), None) => (reachability, None),
            (None, None) => (Reachability::None, Some("nothing holds it, so a full collection would free it")),
        };
        (described.reachability, described.no_path) = (Some(reachability), no_path.map(str::to_owned));
        described.path = path.map(|path| path.steps);
    }
    gap.filter(|&gap| yields_to_a_pause(gap) && matches[0].reachability == Some(Reachability::Unknown))
        .map(notes::of_gap)
}

fn yields_to_a_pause(gap: Gap) -> bool {
    matches!(gap, Gap::Collected | Gap::Changed | Gap::RunningThreads)
}

fn explain(wanted: &Wanted, found: u64, matches: &[Match]) -> Vec<String> {
    let mut notes = Vec::new();
    match wanted {
        Wanted::Address(_) if found == 0 => {
            notes.push("This is an address, and no object begins there now. Collections move objects, so take a new thread dump.".to_owned());
        }
        Wanted::Address(_) => notes.push("This is the object that is at the address now. A collection since the thread dump may have put another there.".to_owned()),
        Wanted::Hash { class, .. } if found == 0 => {
            notes.push("The object may have been collected, or the hash may be from another run of the JVM.".to_owned());
            notes.push(format!("If {} overrides hashCode(), the number after @ is not an identity hash.", class.as_deref().unwrap_or("its class")));
        }
        Wanted::Hash { class: Some(class), .. } if !is_named(&matches[0].class, class) => {
            notes.push(format!("No {class} has this hash; the objects listed have it by chance."));
        }
        _ => {}
    }
    if found > matches.len() as u64 {
        notes.push(format!("Only {} of the {} objects are listed.", matches.len(), count(found)));
    }
    notes
}

/// Logs often leave out the package, and the outer class.
fn is_named(class: &str, name: &str) -> bool {
    class.strip_suffix(name).is_some_and(|before| before.is_empty() || before.ends_with(['.', '$']))
}

#[derive(Default)]
struct Tally(Vec<u64>);

impl Visitor for Tally {
    #[inline(always)]
    fn visit(&mut self, object: Object, classes: &[Arc<HeapClass>], _: &[u8]) {
        if object.class >= self.0.len() {
            self.0.resize(classes.len(), 0);
        }
        self.0[object.class] += 1;
    }
}

fn find_class(heap: &Heap, name: &str, free_bytes: Option<u64>) -> Result<FindResult> {
    let walked = heap::walk(heap, Tally::default)?;
    let mut result = FindResult { notes: notes::of_walk(heap, &walked), ..FindResult::default() };
    result.notes.extend(Some(walked.skipped_bytes()).filter(|&bytes| bytes > 0).map(notes::skipped));
    let mut instances: BTreeMap<(&str, u64), u64> = BTreeMap::new();
    for (class, &objects) in
        walked.parts.iter().flat_map(|part| part.classes.iter().zip(&part.visitor.0)).filter(|it| *it.1 > 0)
    {
        *instances.entry((&class.name, class.class_word)).or_default() += objects;
    }
    // Of these ways to read the name, the strictest that fits a class counts.
    let (name, lower) =
        (name.replace('/', ".").replace(".0x", "/0x"), name.replace('/', ".").to_lowercase().replace('$', "."));
    let readings: [&dyn Fn(&str) -> bool; 3] =
        [&|class| class_name::fits(class, &name), &|class| is_named(class, &name), &|class| {
            is_named(&class.to_lowercase().replace('$', "."), &lower)
        }];
    let reading = readings.into_iter().find(|reading| instances.keys().any(|(class, _)| reading(class)));
    instances.retain(|(class, _), _| reading.is_some_and(|reading| reading(class)));
    result.found = instances.values().sum();
    let names: BTreeSet<&str> = instances.keys().map(|&(name, _)| name).collect();
    match names.len() {
        0 => result.notes.push(format!(
            "No class that is named {name} has an instance; `idhash census --class` takes a part of a name."
        )),
        1 if names.contains(name.as_str()) => {}
        all => result.notes.push(format!(
            "{name} stands for {}: {}.",
            counted(all as u64, "class"),
            Vec::from_iter(names.iter().copied().take(8)).join(", ")
        )),
    }
    let Some(free_bytes) = free_bytes.filter(|_| result.found > 0) else {
        return Ok(FindResult { holders: free_bytes.map(|_| Vec::new()), ..result });
    };

    let class_words: Vec<u64> = instances.keys().map(|&(_, class_word)| class_word).collect();
    let budget = search_budget(walked.used_bytes, free_bytes);
    let Searched { found: holders::Holders { mut all, one_in }, gap } =
        holders::search(heap, &class_words, result.found, budget)?;
    all.iter_mut()
        .filter(|it| gap.is_some() && it.reachability != Reachability::Strong)
        .for_each(|it| it.reachability = Reachability::Unknown);
    let rest = result.found.saturating_sub(all.iter().map(|holder| holder.count).sum());
    let reachability = if gap.is_some() { Reachability::Unknown } else { Reachability::None };
    // What a sample leaves over can be its own error.
    let is_noise = one_in > 1 && rest < result.found / 50;
    result.untraced = (rest > 0 && !is_noise).then(|| Untraced {
        count: rest,
        reachability,
        reason: gap.map(|gap| notes::of_gap(gap).to_owned()),
    });
    result.needs_pause =
        gap.filter(|&gap| yields_to_a_pause(gap) && all.is_empty()).map(|gap| notes::of_gap(gap).to_owned());
    if all.len() > LISTED_HOLDERS {
        result
            .notes
            .push(format!("Only the largest {LISTED_HOLDERS} of {} holders are listed.", count(all.len() as u64)));
        all.truncate(LISTED_HOLDERS);
    }
    Ok(FindResult { holders: Some(all), sampled: (one_in > 1).then_some(one_in), ..result })
}
