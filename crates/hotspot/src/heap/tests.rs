//! The walk and the search, on heaps that are built in memory, in each header format.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::classes::HeapClass;
use super::fake::{Changing, Class, Fake, Format, Space};
use super::graph::{JvmGraph, with_graph};
use super::*;
use idhash_graph::paths::{self, Path};
use idhash_graph::values::Values;
use idhash_graph::{SearchError, Strength};

/// The address, size and hash of each object but the `Class` objects.
struct Lister(Vec<(u64, u64, u32)>);

impl Visitor for Lister {
    fn visit(&mut self, object: Object, classes: &[Arc<HeapClass>], _: &[u8]) {
        if classes[object.class].name != classes::MIRROR {
            self.0.push((
                object.address,
                object.size,
                (object.word >> 11) as u32 & 0x7fff_ffff,
            ));
        }
    }
}

fn with_heap<T>(fake: &Fake, memory: &dyn Memory, work: impl FnOnce(&Heap) -> T) -> T {
    let tables = fake.tables(memory);
    work(&Heap::open(&Jvm::read(&tables).unwrap(), HeapAccess::of(memory)).unwrap())
}

/// In address order, and the bytes that were skipped.
fn list(fake: &Fake, memory: &dyn Memory) -> (Vec<(u64, u64, u32)>, u64) {
    let walked = with_heap(fake, memory, |heap| {
        walk(heap, || Lister(Vec::new())).unwrap()
    });
    let skipped_bytes = walked.skipped_bytes();
    let mut objects: Vec<_> = walked
        .parts
        .into_iter()
        .flat_map(|part| part.visitor.0)
        .collect();
    objects.sort_unstable();
    (objects, skipped_bytes)
}

fn empty_jvm() -> impl Strategy<Value = Fake> {
    let formats = (
        select(&[Format::Compact, Format::Compressed, Format::Wide]),
        select(&[8, 8, 16, 32]),
    );
    formats.prop_map(|(format, alignment)| Fake::new(format, alignment))
}

impl std::fmt::Debug for Fake {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("a fake JVM")
    }
}

/// The class and the length of each.
fn objects() -> impl Strategy<Value = Vec<(Class, u32)>> {
    let length = prop_oneof![30 => 0..20_u32, 1 => 500..1500_u32];
    vec(
        (
            select(&[
                Class::Object,
                Class::Small,
                Class::Large,
                Class::Longs,
                Class::Objects,
            ]),
            length,
        ),
        0..300,
    )
}

/// Each object gets the next hash.
fn allocate(
    fake: &mut Fake,
    space: Space,
    objects: &[(Class, u32)],
    all: &mut Vec<(u64, u64, u32)>,
) {
    for &(class, length) in objects {
        let hash = all.len() as u32 + 1;
        let (address, size) = fake.allocate(space, class, length, hash);
        all.push((address, size, hash));
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 50, ..Config::with_cases(48) })]

    #[test]
    fn every_object_is_visited_once_and_nothing_that_only_looks_like_one(
        mut fake in empty_jvm(), old in objects(), young in objects(), buffer_objects in 1..80_usize, unused in 0..200_u64,
    ) {
        let mut expected = Vec::new();
        for buffer in young.chunks(buffer_objects.max(young.len() / 20)) {
            let start = fake.top(Space::Eden);
            allocate(&mut fake, Space::Eden, buffer, &mut expected);
            fake.end_buffer(start, 32 * unused);
        }
        allocate(&mut fake, Space::Old, &old, &mut expected);
        prop_assert_eq!(list(&fake, &fake), (expected, 0));
    }

    #[test]
    fn a_collection_at_any_point_of_a_walk_loses_and_doubles_nothing(
        mut fake in empty_jvm(), old in objects(), young in objects(), reads in 40..400_usize,
    ) {
        let mut expected = Vec::new();
        allocate(&mut fake, Space::Eden, &young, &mut expected);
        allocate(&mut fake, Space::Old, &old, &mut expected);
        let (objects, skipped_bytes) = list(&fake, &Changing { states: [fake.clone(), fake.promoted()], reads_left: reads.into() });
        let without_addresses = |objects: Vec<(u64, u64, u32)>| objects.into_iter().map(|(_, size, hash)| (hash, size)).collect::<Vec<_>>();
        let mut objects = without_addresses(objects);
        objects.sort_unstable();
        prop_assert_eq!((objects, skipped_bytes), (without_addresses(expected), 0));
    }

    #[test]
    fn a_broken_header_is_reported_and_the_walk_goes_on(mut fake in empty_jvm(), count in 20..300_usize, broken: Index) {
        let mut expected = Vec::new();
        allocate(&mut fake, Space::Old, &vec![(Class::Large, 0); count], &mut expected);
        let (address, size, _) = expected.remove(broken.index(count));
        [address, address + 8].into_iter().for_each(|place| fake.set(place, 0));
        prop_assert_eq!(list(&fake, &fake), (expected, size));
    }

    #[test]
    fn paths_are_as_short_as_a_plain_search_finds_them(mut fake in empty_jvm(), edges in vec(vec(any::<Index>(), 0..4), 1..60)) {
        let edges: Vec<Vec<usize>> = edges.iter().map(|targets| targets.iter().map(|it| it.index(edges.len())).collect()).collect();
        let spaces = [Space::Old, Space::Eden].into_iter().cycle();
        // Each node has its edges at indexes of its own, so that no two steps are folded into one.
        let nodes: Vec<u64> = spaces.zip(0..edges.len() as u32).map(|(space, node)| fake.allocate(space, Class::Objects, 4 * node + 4, 1).0).collect();
        for (node, targets) in edges.iter().enumerate() {
            (4 * node as u64..).zip(targets).for_each(|(index, &target)| fake.set_element(nodes[node], index, nodes[target]));
        }
        fake.set_static(nodes[0]);
        let (mut queue, mut seen, mut expected) = (VecDeque::from([(0, 1)]), BTreeSet::from([0]), BTreeSet::new());
        while let Some((node, steps)) = queue.pop_front() {
            expected.insert((nodes[node], steps));
            queue.extend(edges[node].iter().filter(|&&target| seen.insert(target)).map(|&target| (target, steps + 1)));
        }

        let found = paths_to(&fake, &nodes, 1 << 30).unwrap();
        prop_assert!(found.iter().all(|path| path.strength == Strength::Strong));
        prop_assert_eq!(ends_and_lengths(&found), expected);
    }
}

fn paths_to(
    fake: &Fake,
    targets: &[u64],
    budget: u64,
) -> std::result::Result<Vec<Path>, SearchError<Error>> {
    let is_wanted = |_: &JvmGraph, object: idhash_graph::Object| targets.contains(&object.id);
    let search = |graph: &mut JvmGraph| {
        paths::search(graph, &is_wanted, targets.len(), Values::Withheld, budget)
    };
    with_heap(fake, fake, |heap| with_graph(heap, search).unwrap()).map(|found| found.paths)
}

fn ends_and_lengths(paths: &[Path]) -> BTreeSet<(u64, usize)> {
    paths
        .iter()
        .map(|path| (path.object.id, path.steps.len()))
        .collect()
}

#[test]
fn a_search_that_runs_out_of_its_memory_says_so() {
    let mut fake = Fake::new(Format::Compressed, 8);
    let chain: Vec<u64> = (0..10_000)
        .map(|_| fake.allocate(Space::Old, Class::Objects, 1, 0).0)
        .collect();
    chain
        .windows(2)
        .for_each(|pair| fake.set_element(pair[0], 0, pair[1]));
    fake.set_static(chain[0]);
    let [short, enough] = [1000, 1 << 30].map(|budget| paths_to(&fake, &[chain[9999]], budget));
    assert!(matches!(short, Err(SearchError::TooLarge(_))));
    assert_eq!(enough.unwrap()[0].steps[1].times, 9999);
}

#[test]
fn a_search_that_stops_within_a_level_has_every_path() {
    let mut fake = Fake::new(Format::Compressed, 8);
    let root = fake.allocate(Space::Old, Class::Objects, 9000, 0).0;
    let level: Vec<u64> = (0..9000)
        .map(|_| fake.allocate(Space::Old, Class::Objects, 2, 0).0)
        .collect();
    let below = fake.allocate(Space::Old, Class::Objects, 1, 0).0;
    (0..)
        .zip(&level)
        .for_each(|(index, &node)| fake.set_element(root, index, node));
    fake.set_element(level[5], 1, below);
    fake.set_static(root);
    // The steps are the static field, and one for each array on the way.
    for expected in [
        vec![(below, 3)],
        vec![(level[0], 2), (below, 3)],
        vec![(level[8999], 2), (below, 3)],
    ] {
        let targets: Vec<u64> = expected.iter().map(|&(node, _)| node).collect();
        let paths = paths_to(&fake, &targets, 1 << 30).unwrap();
        assert_eq!(Vec::from_iter(ends_and_lengths(&paths)), expected);
    }
}
