//! The objects behind a hash or an address, and what holds them.

use std::collections::BTreeSet;
use std::sync::Arc;

use idhash_graph::paths::{self, Path};
use idhash_graph::values::{self, Values};
use idhash_graph::{Gap, ObjectGraph};
use idhash_header::State;
use idhash_header::mark::{TAG_MASK, TAG_UNLOCKED};
use idhash_header::vm::class_name;
use idhash_report::{Find, Header, Match, Reachability, Word, finding};

use super::searching::{best_attempt, note_finalizer};
use super::{locks, notes};
use crate::heap::classes::{HeapClass, MIRROR};
use crate::heap::graph::{JvmGraph, with_graph};
use crate::heap::objects::Instance;
use crate::heap::{self, Heap, Object, Result, Visitor};

/// More objects share a hash only under `collide` or a constant strategy, and are then counted.
const LISTED: usize = 100;

/// How a log or a thread dump names an object.
#[derive(Clone, Debug, PartialEq)]
pub enum ObjectName {
    /// Digits alone can be read as hex and as decimal, so there can be two hashes.
    Hash {
        hashes: Vec<u32>,
        class: Option<String>,
    },
    Address(u64),
}

#[derive(Clone, Copy)]
struct Test<'t> {
    heap: &'t Heap<'t>,
    address: u64,
    /// 0 is no hash, so it stands for none.
    hashes: [u32; 2],
    /// A copy of the JVM's, since it is needed for every object.
    unhashed_mask: u64,
}

impl Test<'_> {
    #[inline(always)]
    fn passes(&self, address: u64, word: u64) -> bool {
        address == self.address || word & self.unhashed_mask != 1 && self.has_hash(address, word)
    }

    #[inline(never)]
    fn has_hash(&self, address: u64, word: u64) -> bool {
        let in_place = self.heap.jvm.settings.mark.hash.of(word) as u32;
        (word & TAG_MASK != TAG_UNLOCKED || self.hashes.contains(&in_place))
            && self
                .heap
                .objects()
                .mark(address, word)
                .hash
                .value()
                .is_some_and(|hash| self.hashes.contains(&hash))
    }
}

struct Finder<'f> {
    test: Test<'f>,
    class: Option<&'f str>,
    values: Values,
    found: u64,
    /// As many as can be listed, of other classes and of the wanted one.
    kept: [Vec<(Instance, Match)>; 2],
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
    /// Describes it now, since a young object may be gone after the walk.
    #[cold]
    #[inline(never)]
    fn keep(&mut self, object: Object, class: &Arc<HeapClass>) {
        let (heap, kept) = (
            self.test.heap,
            &mut self.kept[usize::from(self.class == Some(&class.name))],
        );
        self.found += 1;
        if kept.len() == LISTED {
            return;
        }
        let read_values = |graph: &mut JvmGraph| {
            let its = graph.object(object.address)?;
            let is_still_there = graph.heap_classes()[its.class as usize].class_word
                == class.class_word
                && self.test.passes(its.id, its.word);
            is_still_there.then(|| values::of(graph, its, self.values))
        };
        let values = heap
            .collections
            .between(|| with_graph(heap, read_values).ok().flatten());
        let mark = heap.objects().mark(object.address, object.word);
        let header = Header {
            class_word: Some(Word(class.class_word)),
            ..mark.into()
        };
        let described = Match::of(
            class.name.clone(),
            object.size,
            Some(header),
            &values.ok().flatten().unwrap_or_default(),
        );
        kept.push((
            Instance {
                address: object.address,
                word: object.word,
                class: class.clone(),
            },
            described,
        ));
    }
}

/// Fills in the report, and gives what has kept the search from proving more.
pub fn find_objects(
    heap: &Heap,
    name: &ObjectName,
    values: Values,
    wants_paths: bool,
    find: &mut Find,
) -> Result<Option<Gap>> {
    let (address, hashes, class) = match name {
        ObjectName::Hash { hashes, class } => {
            let hashes = [0, 1].map(|index| hashes.get(index).copied().unwrap_or(0));
            (0, hashes, class.as_deref())
        }
        ObjectName::Address(address) => (heap.references.canonical(*address), [0; 2], None),
    };
    let test = Test {
        heap,
        address,
        hashes,
        unhashed_mask: heap.jvm.settings.unhashed_mask,
    };
    let walked = heap::walk(heap, || Finder {
        test,
        class,
        values,
        found: 0,
        kept: Default::default(),
    })?;
    find.notes = notes::of_search(heap, &walked);
    find.found = walked.parts.iter().map(|part| part.visitor.found).sum();
    let mut kept: Vec<_> = walked
        .parts
        .into_iter()
        .flat_map(|part| part.visitor.kept)
        .flatten()
        .collect();
    // A `Class` object from the CDS archive often has the hash too, since the archive was made from the same stream.
    kept.sort_by_key(|(it, _)| {
        (
            class != Some(&it.class.name),
            class_name::is_of_jdk(&it.class.name),
            it.class.name == MIRROR,
            it.address,
        )
    });
    kept.truncate(LISTED);
    let targets: Vec<Instance>;
    (targets, find.matches) = kept.into_iter().unzip();
    match name {
        ObjectName::Hash { hashes, class } => {
            find.hash = find
                .matches
                .first()
                .and_then(|it| it.header.as_ref()?.hash)
                .or(hashes.first().copied());
            find.class.clone_from(class);
        }
        ObjectName::Address(address) => find.address = Some(Word(*address)),
    }
    find.explain_matches();

    if find
        .matches
        .iter()
        .flat_map(|it| &it.header)
        .any(|header| !matches!(header.state, State::Unlocked | State::Biasable))
    {
        locks::add_owners(heap, find.matches.iter_mut().flat_map(|it| &mut it.header))?;
    }
    if !wants_paths || targets.is_empty() {
        return Ok(None);
    }
    // An address is no longer that object's after a collection, and a shared hash tells no object from the next.
    let needs_addresses = test.address != 0 || find.found > LISTED as u64;
    let gap = best_attempt(find, strong_matches, |find| {
        let (paths, gap) = search(heap, test, &targets, needs_addresses, values)?;
        let has_moved = heap.collections.now()? != walked.epoch;
        if has_moved && needs_addresses {
            find.matches
                .iter_mut()
                .for_each(|object| object.add_path(None, Some(Gap::Collected)));
            return Ok(Some(Gap::Collected));
        }
        // An object that a collection has freed since the walk was garbage, but that is no longer for a search to say.
        let gap = gap.or(has_moved.then_some(Gap::Ran));
        add_paths(&targets, &mut find.matches, paths, gap, has_moved);
        Ok(gap)
    })?;
    note_finalizer(heap, find);
    Ok(gap)
}

fn strong_matches(find: &Find) -> u64 {
    find.matches
        .iter()
        .filter(|object| object.reachability == Some(Reachability::Strong))
        .count() as u64
}

/// Each path comes with its object's class word.
type ClassesAndPaths = Vec<(u64, Path)>;

fn search(
    heap: &Heap,
    test: Test,
    targets: &[Instance],
    needs_addresses: bool,
    values: Values,
) -> Result<(ClassesAndPaths, Option<Gap>)> {
    let addresses: BTreeSet<u64> = targets.iter().map(|target| target.address).collect();
    let is_wanted = |_: &JvmGraph, object: idhash_graph::Object| {
        test.passes(object.id, object.word) && (!needs_addresses || addresses.contains(&object.id))
    };
    with_graph(heap, |graph| {
        let found = paths::search(graph, &is_wanted, targets.len(), values, heap.access.budget)?;
        let classes: Vec<_> = targets
            .iter()
            .map(|target| target.class.described(heap.jvm))
            .collect();
        let with_class = |path: Path| {
            (
                graph.heap_classes()[path.object.class as usize].class_word,
                path,
            )
        };
        Ok((
            found.paths.into_iter().map(with_class).collect(),
            finding::gap_for(&found.gaps, classes.iter()),
        ))
    })?
}

fn add_paths(
    targets: &[Instance],
    matches: &mut [Match],
    paths: ClassesAndPaths,
    gap: Option<Gap>,
    has_moved: bool,
) {
    for (target, described) in targets.iter().zip(matches) {
        let is_alike = |class_word| class_word == target.class.class_word;
        // Once objects have moved, only one that is alone of its class among them can be told from the others.
        let is_alone = targets
            .iter()
            .filter(|other| is_alike(other.class.class_word))
            .count()
            == 1;
        let is_it = |path: &Path| has_moved && is_alone || path.object.id == target.address;
        let path = paths
            .iter()
            .find(|(class_word, path)| is_alike(*class_word) && is_it(path));
        described.add_path(path.map(|(_, path)| path), gap);
    }
}
