//! The analysis of graphs in memory, against deleting each node and each root in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::rc::Rc;

use idhash_graph::Strength;
use idhash_graph::model::{Model, Node};
use idhash_report::{Origin, Retained, Retainer};
use memmap2::MmapMut;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::junctions::Junctions;
use crate::merging::Tree;
use crate::sharing::Names;
use crate::{Index, RecordError, Space};

const CLASSES: [&str; 5] = [
    "A",
    "B",
    "java.lang.Object[]",
    "java.util.HashMap",
    "java.util.HashMap$Node",
];
const ARRAY: u32 = 2;

type Shape = (Vec<Node>, Vec<(usize, Strength)>);

fn node(class: u32, targets: impl IntoIterator<Item = usize>) -> Node {
    Node {
        class,
        is_fleeting: false,
        slots: targets
            .into_iter()
            .map(|it| Some((it, Strength::Strong)))
            .collect(),
    }
}

fn model((nodes, roots): &Shape) -> Model {
    Model::of(&CLASSES, nodes.clone(), roots.clone())
}

fn rooted(nodes: Vec<Node>) -> Model {
    model(&(nodes, vec![(0, Strength::Strong)]))
}

fn roomy() -> Rc<Space> {
    Space::new(u64::MAX, |_| panic!("there is memory enough"))
}

fn report_in(model: &mut Model, space: &Rc<Space>) -> Retained {
    let mut report = Retained::empty(Default::default(), Origin::default());
    Index::record(model, space, u64::MAX)
        .unwrap()
        .analyse(&mut report, &|_| {})
        .unwrap();
    report
}

fn report(model: &mut Model) -> Retained {
    report_in(model, &roomy())
}

fn shape() -> impl Strategy<Value = Shape> {
    (1..50_usize, 2..6_usize).prop_flat_map(|(size, slots)| {
        let weaker = [
            Strength::Passing,
            Strength::Soft,
            Strength::Weak,
            Strength::Finalizer,
        ];
        let strength =
            prop_oneof![5 => Just(Strength::Strong), 1 => prop::sample::select(weaker.to_vec())];
        let node = (
            0..5_u32,
            any::<bool>(),
            vec(prop::option::weighted(0.8, (0..size, strength)), 0..slots),
        );
        let node = node.prop_map(|(class, is_fleeting, slots)| Node {
            class,
            is_fleeting,
            slots,
        });
        let root = (
            0..size,
            prop::sample::select(&[Strength::Strong, Strength::Passing][..]),
        );
        (vec(node, size), vec(root, 1..4))
    })
}

fn reached((nodes, roots): &Shape, weakest: Strength, deleted: Option<usize>) -> BTreeSet<usize> {
    let (mut reached, mut waiting) = (BTreeSet::new(), roots.clone());
    while let Some((node, strength)) = waiting.pop() {
        if strength <= weakest && Some(node) != deleted && reached.insert(node) {
            waiting.extend(nodes[node].slots.iter().flatten());
        }
    }
    reached
}

fn bytes_reached(shape: &Shape, weakest: Strength) -> u64 {
    reached(shape, weakest, None)
        .into_iter()
        .map(|node| 16 + 8 * shape.0[node].slots.len() as u64)
        .sum()
}

/// For each node that is held, those without which it would not be, but itself.
fn dominators_by_deleting(shape: &Shape) -> BTreeMap<usize, BTreeSet<usize>> {
    let held = reached(shape, Strength::Passing, None);
    let mut dominators: BTreeMap<_, _> = held.iter().map(|&node| (node, BTreeSet::new())).collect();
    for &deleted in &held {
        for lost in held
            .difference(&reached(shape, Strength::Passing, Some(deleted)))
            .filter(|&&it| it != deleted)
        {
            dominators.get_mut(lost).unwrap().insert(deleted);
        }
    }
    dominators
}

fn dominators_found(model: &mut Model) -> BTreeMap<usize, BTreeSet<usize>> {
    let mut index = Index::record(model, &roomy(), u64::MAX).unwrap();
    let junctions = Junctions::of(&mut index).unwrap();
    let dominators = index.dominators(&junctions).unwrap();
    let names = Names::of(&index, &junctions, &dominators).unwrap();
    let (mut in_model, mut found) = (BTreeMap::new(), BTreeMap::<usize, BTreeSet<usize>>::new());
    index.each_object(|node, _, _, word| {
        assert!(in_model.insert(node, Model::node(8 * word)).is_none())
    });
    Tree::new(&index, &junctions, dominators, &names)
        .unwrap()
        .top_down(|node, dominator, _| {
            let above = in_model
                .get(&dominator)
                .map(|above| found[above].iter().chain([above]).copied().collect());
            found.insert(in_model[&node], above.unwrap_or_default());
        });
    found
}

fn assert_adds_up(holders: &[Retainer], bytes: u64) {
    assert!(holders.iter().map(|holder| holder.bytes).sum::<u64>() <= bytes);
    holders
        .iter()
        .for_each(|holder| assert_adds_up(&holder.children, holder.bytes));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(400) })]

    #[test]
    fn dominators_are_those_found_by_deleting_each_node(shape in shape()) {
        prop_assert_eq!(dominators_found(&mut model(&shape)), dominators_by_deleting(&shape));
    }

    #[test]
    fn collections_change_no_dominator(shape in shape(), collections in vec((0..80_u32, prop::bool::weighted(0.1)), 1..6), young in 0..40_usize) {
        let mut model = model(&shape);
        (model.collections, model.young) = (collections, young);
        prop_assert_eq!(dominators_found(&mut model), dominators_by_deleting(&shape));
    }

    #[test]
    fn a_root_keeps_what_is_lost_without_it(shape in shape(), collections in vec((0..80_u32, Just(false)), 0..4), young in 0..40_usize) {
        let mut model = model(&shape);
        (model.collections, model.young) = (collections, young);
        let (report, held) = (report(&mut model), bytes_reached(&shape, Strength::Passing));
        prop_assert_eq!((report.totals.bytes, report.accuracy.unplaced_bytes), (held, 0));
        prop_assert_eq!(report.holders.iter().map(|holder| holder.bytes).sum::<u64>(), held);
        assert_adds_up(&report.holders, held);
        for root in 0..shape.1.len() {
            let mut without = shape.clone();
            without.1.remove(root);
            let alone = |it: &&Retainer| it.name == format!("static Roots.{root}") && it.shared_by.is_empty();
            let kept: u64 = report.holders.iter().filter(alone).map(|holder| holder.bytes).sum();
            prop_assert_eq!(kept, held - bytes_reached(&without, Strength::Passing));
        }
        let weaker = [Strength::Soft, Strength::Finalizer, Strength::Weak].map(|it| bytes_reached(&shape, it));
        let totals = [report.totals.soft_bytes, report.totals.finalizing_bytes, report.totals.weak_bytes];
        prop_assert_eq!(totals, [weaker[0] - held, weaker[1] - weaker[0], weaker[2] - weaker[1]]);
    }

    #[test]
    fn files_give_the_same_report_as_memory(shape in shape()) {
        let space = Space::new(8, |bytes| MmapMut::map_anon(bytes as usize));
        prop_assert_eq!(report_in(&mut model(&shape), &space).holders, report(&mut model(&shape)).holders);
        prop_assert!(space.has_used_files());
    }
}

#[test]
fn without_memory_or_files_there_is_an_error_and_no_report() {
    let (mut recorded, mut analysed) = (0, 0);
    for budget in (0..40_000).step_by(200) {
        let space = Space::new(budget, |_| Err(io::ErrorKind::StorageFull.into()));
        let mut model = rooted(
            (0..500)
                .map(|it| node(0, [(it + 1) % 500, it / 2]))
                .collect(),
        );
        let mut report = Retained::empty(Default::default(), Origin::default());
        match Index::record(&mut model, &space, u64::MAX) {
            Ok(index) => {
                recorded += 1;
                if index.analyse(&mut report, &|_| {}).is_ok() {
                    assert_eq!(report.totals.bytes, 500 * 32);
                    analysed += 1;
                }
            }
            Err(error) => {
                assert!(matches!(error, RecordError::NoRoom(no_room) if no_room.bytes > budget))
            }
        }
    }
    assert!(
        0 < analysed && analysed < recorded && recorded < 200,
        "{analysed} {recorded}"
    );
}

#[test]
fn what_two_fields_share_is_named_after_both() {
    let mut nodes = vec![node(ARRAY, 2..102), node(ARRAY, 2..102)];
    nodes.extend((0..100).map(|_| node(0, [])));
    nodes
        .iter_mut()
        .skip(2)
        .for_each(|node| node.slots = vec![None; 100]);
    let report = report(&mut model(&(
        nodes,
        vec![(0, Strength::Strong), (1, Strength::Strong)],
    )));
    let shared = &report.suspects[0];
    assert_eq!(
        (&*shared.name, shared.count, shared.bytes),
        ("static Roots.0 and static Roots.1", 100, 100 * 816)
    );
    assert_eq!(shared.path, ["static Roots.0", "java.lang.Object[*]"]);
}

/// A walk up the dominators for each of these elements would take 10^10 steps.
#[test]
fn long_chains_take_no_stack_and_no_quadratic_time() {
    const LENGTH: usize = 100_000;
    for targets in [[1, LENGTH + 1], [LENGTH + 1, 1]] {
        let mut nodes = vec![node(1, targets)];
        nodes.extend((1..LENGTH).map(|it| node(0, [it + 1, it - 1])));
        nodes.extend([(); 2].map(|()| node(ARRAY, LENGTH + 2..2 * LENGTH + 2)));
        nodes.extend((0..LENGTH).map(|_| node(1, [])));
        let report = report(&mut rooted(nodes));
        let counts = Vec::from_iter(
            report.holders[0]
                .children
                .iter()
                .map(|it| (&*it.class, it.count as usize)),
        );
        assert_eq!(
            counts,
            [("A", LENGTH - 1), ("B", LENGTH), ("java.lang.Object[]", 1)]
        );
    }
}

#[test]
fn a_large_holder_is_found_among_more_small_ones_than_are_kept() {
    // The fields of the first node are all different holders, and the last of them leads to most of the heap.
    let mut nodes = vec![node(0, 1..=8000)];
    nodes.extend((1..8000).map(|_| node(1, [])));
    nodes.extend([
        node(1, [8001]),
        Node {
            slots: vec![None; 200_000],
            ..node(ARRAY, [])
        },
    ]);
    let report = report(&mut rooted(nodes));
    assert_eq!(report.suspects[0].path, ["static Roots.0", "A.7999", "B.0"]);
    assert_eq!(
        (report.suspects[0].bytes, report.totals.objects),
        (16 + 8 * 200_000, 8002)
    );
}

#[test]
fn what_is_let_go_during_the_search_is_in_no_holder() {
    let mut nodes = vec![Node {
        is_fleeting: true,
        ..node(0, [1])
    }];
    nodes.extend((1..10).map(|it| node(1, [it + 1])));
    nodes.push(node(1, []));
    let mut model = rooted(nodes);
    model.collections = vec![(12, false)];
    model.mutator = Some(Box::new(|nodes, _| {
        nodes[0].slots[0] = Some((4, Strength::Strong))
    }));
    let report = report(&mut model);
    assert_eq!(
        (report.accuracy.unplaced_bytes, report.totals.objects),
        (3 * 24, 8)
    );
}
