//! The searches on graphs in memory, against slow and plain ways to the same answers.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::model::{Model, Node};
use crate::trace::{End, Reached, Visitor, trace};
use crate::values::Values;
use crate::*;

const CLASSES: [&str; 5] = [
    "Wanted",
    "A",
    "java.lang.Object[]",
    "java.util.Queue",
    "java.util.Queue$Node",
];
const WANTED: u32 = 0;
const PLAIN: u32 = 1;
const ARRAY: u32 = 2;
const QUEUE: u32 = 3;
const QUEUE_NODE: u32 = 4;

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

fn rooted(nodes: Vec<Node>) -> Model {
    Model::of(&CLASSES, nodes, vec![(0, Strength::Strong)])
}

type Shape = (Vec<Node>, Vec<(usize, Strength)>);

fn shape() -> impl Strategy<Value = Shape> {
    (1..60_usize).prop_flat_map(|size| {
        let strength =
            prop_oneof![4 => Just(Strength::Strong), 1 => prop::sample::select(&Strength::ALL[..])];
        let reference = (0..size, strength).boxed();
        let node = (
            0..5_u32,
            any::<bool>(),
            vec(prop::option::of(reference.clone()), 0..4),
        );
        let node = node.prop_map(|(class, is_fleeting, slots)| Node {
            class,
            is_fleeting,
            slots,
        });
        (vec(node, size), vec(reference, 1..4))
    })
}

/// How firmly each node is held, by improving on guesses until nothing changes.
fn strengths((nodes, roots): &Shape) -> BTreeMap<usize, Strength> {
    let mut best = BTreeMap::new();
    loop {
        let held = best
            .iter()
            .flat_map(|(&holder, &firm): (&usize, &Strength)| {
                nodes[holder]
                    .slots
                    .iter()
                    .flatten()
                    .map(move |&(target, strength)| (target, strength.max(firm)))
            });
        let mut next = BTreeMap::new();
        for (node, strength) in held.chain(roots.iter().copied()) {
            next.entry(node)
                .and_modify(|known: &mut Strength| *known = strength.min(*known))
                .or_insert(strength);
        }
        if next == best {
            return best;
        }
        best = next;
    }
}

#[derive(Default)]
struct Met(Vec<Reached>);

impl Visitor<Model> for Met {
    fn object(&mut self, _: &mut Model, reached: Reached) -> ControlFlow<()> {
        self.0.push(reached);
        ControlFlow::Continue(())
    }

    fn forget_fleeting(&mut self) {
        self.0.retain(|reached| reached.is_settled);
    }

    fn forget_all(&mut self) {
        self.0.clear();
    }

    fn bytes(&self) -> u64 {
        0
    }
}

fn holders_of_wanted(model: &mut Model) -> holders::Holders {
    holders::search(model, &|class| class.name == "Wanted", usize::MAX, u64::MAX).unwrap()
}

fn path_to(model: &mut Model, node: usize) -> Option<paths::Path> {
    let is_wanted = |_: &Model, object: Object| Model::node(object.id) == node;
    paths::search(model, &is_wanted, 1, Values::Shown, u64::MAX)
        .unwrap()
        .paths
        .pop()
}

/// The node that a path leads to, and its weakest reference.
fn walk((nodes, roots): &Shape, steps: &[paths::PathStep]) -> (usize, Strength) {
    let Step::Root(RootKind::Static(root)) = &steps[0].step else {
        panic!("{steps:?}")
    };
    let (mut node, mut weakest) = roots[root.name.parse::<usize>().unwrap()];
    for step in &steps[1..] {
        let slot = match &step.step {
            Step::Field(field) => field.name.parse().unwrap(),
            Step::Element { index, .. } => index.unwrap() as usize,
            other => panic!("{other:?}"),
        };
        for _ in 0..step.times {
            let (target, strength) = nodes[node].slots[slot].unwrap();
            (node, weakest) = (target, weakest.max(strength));
        }
    }
    (node, weakest)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(300) })]

    #[test]
    fn each_reachable_object_is_met_once_however_it_moves(
        shape in shape(),
        collections in vec((0..40_u32, prop::bool::weighted(0.1)), 0..8),
        young in 0..60_usize,
    ) {
        let (mut model, mut met) = (Model::of(&CLASSES, shape.0.clone(), shape.1.clone()), Met::default());
        (model.collections, model.young) = (collections, young);
        prop_assert_eq!(trace(&mut model, &mut met, Strength::Weak, u64::MAX).unwrap().end, End::Complete);
        let mut found: Vec<_> = met.0.iter().map(|it| (Model::node(it.object.id), it.strength)).collect();
        found.sort();
        prop_assert_eq!(found, Vec::from_iter(strengths(&shape)));
    }

    #[test]
    fn a_path_leads_to_its_object_as_firmly_as_any(shape in shape(), collections in vec((0..40_u32, any::<bool>()), 0..3)) {
        let strengths = strengths(&shape);
        for node in 0..shape.0.len().min(8) {
            let mut model = Model::of(&CLASSES, shape.0.clone(), shape.1.clone());
            model.collections.clone_from(&collections);
            let path = path_to(&mut model, node);
            prop_assert_eq!(path.as_ref().map(|path| path.strength), strengths.get(&node).copied());
            if let Some(path) = path {
                prop_assert_eq!(walk(&shape, &path.steps), (node, path.strength));
            }
        }
    }

    #[test]
    fn holders_add_up_to_what_is_reachable(shape in shape(), collections in vec((0..40_u32, any::<bool>()), 0..3)) {
        let (mut expected, mut found) = (BTreeMap::new(), BTreeMap::new());
        for (node, strength) in strengths(&shape).into_iter().filter(|&(node, _)| shape.0[node].class == WANTED) {
            *expected.entry(strength).or_insert(0) += 16 + 8 * shape.0[node].slots.len() as u64;
        }
        let mut model = Model::of(&CLASSES, shape.0, shape.1);
        model.collections = collections;
        let holders = holders_of_wanted(&mut model).listed;
        prop_assert!(holders.iter().map(|holder| holder.amount.bytes).rev().is_sorted());
        for holder in holders {
            *found.entry(holder.strength).or_insert(0) += holder.amount.bytes;
        }
        prop_assert_eq!(found, expected);
    }
}

/// Node 0 is the queue, the odd ones are its nodes, and each is followed by its element.
fn queue(length: usize) -> Vec<Node> {
    let mut nodes = vec![node(QUEUE, [1])];
    for index in 0..length {
        let next = if index + 1 < length {
            2 * index + 3
        } else {
            2 * index + 1
        };
        nodes.extend([node(QUEUE_NODE, [next, 2 * index + 2]), node(WANTED, [])]);
    }
    nodes
}

#[test]
fn long_and_wide_shapes_take_a_few_reads_for_each_object() {
    const SIZE: usize = 30_000;
    let chain = (0..SIZE)
        .map(|index| node(WANTED, [(index + 1) % SIZE]))
        .collect();
    let alternating = (0..2 * SIZE)
        .map(|index| node(index as u32 % 2, [(index + 1) % (2 * SIZE)]))
        .collect();
    let wide = [node(ARRAY, 1..=SIZE)]
        .into_iter()
        .chain((0..SIZE).map(|_| node(WANTED, [0])))
        .collect();
    for nodes in [chain, alternating, wide, queue(SIZE)] {
        let (objects, mut model) = (nodes.len() as u64, rooted(nodes));
        let holders = holders_of_wanted(&mut model).listed;
        assert_eq!((holders.len(), holders[0].amount.count), (1, SIZE as u64));
        assert!(path_to(&mut model, objects as usize - 1).is_some());
        assert!(
            model.reads < 12 * objects,
            "{} reads of {objects} objects",
            model.reads
        );
    }
}

#[test]
fn a_large_settled_graph_is_finished_between_frequent_collections() {
    let mut nodes = queue(20_000);
    nodes
        .iter_mut()
        .step_by(2000)
        .skip(1)
        .for_each(|element| element.is_fleeting = true);
    let mut model = rooted(nodes);
    model.collections = vec![(1000, false); 1000];
    assert_eq!(holders_of_wanted(&mut model).listed[0].amount.count, 20_000);
    assert!(
        model.collections.len() > 800,
        "{} were left",
        model.collections.len()
    );
}

/// Root 1 holds a young array with the wanted object. Root 0 leads to that array too, by a reference of this strength and
/// a chain of old nodes. Gives the holder that is found, for each moment at which a collection can promote the two.
fn holders_of_promoted(detour: Strength, has_gaps: bool) -> Vec<holders::Holder> {
    const CHAIN: usize = 20;
    let mut nodes = Vec::from_iter((1..=CHAIN).map(|next| node(PLAIN, [next])));
    nodes[0].slots = vec![Some((1, detour))];
    nodes.extend([node(ARRAY, [CHAIN + 1]), node(WANTED, [])]);
    // These stay young.
    nodes.extend([node(PLAIN, []), node(PLAIN, [])]);
    let roots = vec![(0, Strength::Strong), (CHAIN, Strength::Strong)];
    let with_collection_after = |reads| {
        let mut model = Model::of(&CLASSES, nodes.clone(), roots.clone());
        (model.collections, model.young, model.has_gaps) = (vec![(reads, false)], 4, has_gaps);
        holders_of_wanted(&mut model).listed.remove(0)
    };
    (0..4 * CHAIN as u32).map(with_collection_after).collect()
}

#[test]
fn an_object_that_is_promoted_during_a_search_is_not_found_by_a_detour() {
    for (detour, has_gaps) in [
        (Strength::Strong, false),
        (Strength::Strong, true),
        (Strength::Soft, false),
    ] {
        for holder in holders_of_promoted(detour, has_gaps) {
            let is_from_its_root =
                matches!(&holder.steps[0], Step::Root(RootKind::Static(root)) if root.name == "1");
            assert!(
                is_from_its_root && holder.strength == Strength::Strong,
                "{detour:?} {has_gaps}: {holder:?}"
            );
        }
    }
}

#[test]
fn a_queue_whose_first_node_is_taken_off_while_it_is_read_is_found() {
    let mut model = rooted(queue(100));
    let mut reads_of_head = 0;
    model.mutator = Some(Box::new(move |nodes, read| {
        reads_of_head += usize::from(read == 0);
        if read == 0 && reads_of_head % 2 == 1 {
            let first = nodes[0].slots[0].unwrap().0;
            nodes[0].slots[0] = nodes[first].slots[0];
            nodes[first].slots = vec![Some((first, Strength::Strong)), None];
        }
    }));
    let holders = holders_of_wanted(&mut model).listed;
    assert_eq!(
        holders[0].steps[1..],
        [Step::Inside("java.util.Queue".to_owned())]
    );
    assert!(
        holders.len() == 1 && holders[0].amount.count >= 95,
        "{holders:?}"
    );
    assert!(path_to(&mut model, 200).is_some());
}

#[test]
fn a_path_whose_edges_never_held_together_is_not_shown() {
    // The carrier leaves the pool before it gets its load, and drops that before it comes back.
    let pool = || {
        let mut model = rooted(vec![
            node(PLAIN, [1]),
            Node {
                slots: vec![None],
                ..node(PLAIN, [])
            },
            node(WANTED, []),
        ]);
        let mut has_left = false;
        model.mutator = Some(Box::new(move |nodes, read| {
            if read == 0 && !has_left {
                has_left = true;
                (nodes[0].slots[0], nodes[1].slots[0]) = (None, Some((2, Strength::Strong)));
            }
        }));
        model
    };
    let holders = holders_of_wanted(&mut pool());
    assert_eq!((holders.listed, holders.unconfirmed.count), (Vec::new(), 1));
    assert_eq!(path_to(&mut pool(), 2), None);
}

#[test]
fn a_search_stops_at_its_bound_on_memory() {
    let refusal = holders::search(&mut rooted(queue(20_000)), &|_| true, 1, 50_000).unwrap_err();
    assert!(matches!(
        refusal,
        SearchError::TooLarge(TooLarge { budget: 50_000 })
    ));
}

#[test]
fn a_path_is_headed_by_the_applications_field_nearest_to_its_end() {
    let field = |class: &str, is_static| FieldName {
        class: class.to_owned(),
        name: "field".to_owned(),
        is_static,
    };
    let steps = [
        Step::Root(RootKind::Static(field(
            "org.springframework.boot.SpringApplication",
            true,
        ))),
        Step::Field(field("com.acme.Shop", false)),
        Step::Field(field("com.acme.Prices", false)),
        Step::Field(field("com.github.benmanes.caffeine.cache.PS", false)),
        Step::Field(field("java.lang.String", false)),
    ];
    assert_eq!(ownership::heading(&steps), 2);
    assert_eq!(
        ownership::heading(&[steps[0].clone(), steps[3].clone(), steps[4].clone()]),
        1
    );
}
