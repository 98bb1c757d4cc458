//! Folding paths until like ones are one: a collection is one step, and a chain or a cycle is left out.

use foldhash::HashMap;
use idhash_header::vm::class_name;

use crate::class::{Role, is_of_collections};
use crate::graph::{ClassIndex, Edge, FieldName, ObjectGraph};
use crate::routes::{Label, Routes};
use crate::steps::Step;

/// Of a longer path, the middle is left out.
const MAX_STEPS: usize = 48;
const KEPT_STEPS: usize = 12;
const THREAD_LOCAL_MAP: &str = "java.lang.ThreadLocal$ThreadLocalMap";

/// A folded path.
pub type Path = u32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    before: Option<Path>,
    step: u32,
    /// The class whose field the step is. To meet it again is to go round in a chain or a cycle.
    field_of: Option<ClassIndex>,
}

#[derive(Default)]
pub struct Folder {
    steps: Vec<Step>,
    step_indexes: HashMap<Step, u32>,
    nodes: Vec<Node>,
    node_indexes: HashMap<Node, Path>,
    /// By a label's code and an edge without its index.
    steps_along: HashMap<(u32, Edge), u32>,
    extended: HashMap<(Path, u32, Edge), Path>,
    last: Option<((Path, u32, Edge), Path)>,
}

impl Folder {
    pub fn bytes(&self) -> u64 {
        (self.steps.len() * 512 + self.nodes.len() * 64 + self.extended.len() * 48) as u64
    }

    pub fn begin(&mut self, step: Step) -> Path {
        let step = self.index_of(step);
        self.node(Node {
            before: None,
            step,
            field_of: None,
        })
    }

    /// The path that goes on along an edge of the holder at its end.
    #[inline]
    pub fn extend<G: ObjectGraph>(
        &mut self,
        graph: &mut G,
        routes: &Routes<G::Root>,
        path: Path,
        label: u32,
        edge: Edge,
    ) -> Path {
        let edge = without_index(edge);
        let key = (path, label, edge);
        if let Some((last_key, extended)) = self.last
            && last_key == key
        {
            return extended;
        }
        let extended = match self.extended.get(&key) {
            Some(&extended) => extended,
            None => {
                let extended = self.fold(graph, routes, path, label, edge);
                self.extended.insert(key, extended);
                extended
            }
        };
        self.last = Some((key, extended));
        extended
    }

    /// The path to an instance of `class`, without the chain that has led there from another instance.
    pub fn arrive<G: ObjectGraph>(&self, graph: &G, path: Path, class: ClassIndex) -> Path {
        let is_of_jdk = |class| class_name::is_of_jdk(&graph.class(class).name);
        for node in self.nodes_of(path) {
            match node.field_of {
                Some(holder) if holder == class => return node.before.unwrap_or(path),
                // The JDK's classes serve everyone, so the application's field between two of them says more than they do.
                Some(holder) if is_of_jdk(class) && !is_of_jdk(holder) => break,
                _ => {}
            }
        }
        path
    }

    pub fn steps(&self, path: Path) -> Vec<Step> {
        let mut steps: Vec<Step> = self
            .nodes_of(path)
            .map(|node| self.steps[node.step as usize].clone())
            .collect();
        steps.reverse();
        steps
    }

    /// The last one first.
    fn nodes_of(&self, path: Path) -> impl Iterator<Item = Node> {
        std::iter::successors(Some(self.nodes[path as usize]), |node| {
            Some(self.nodes[node.before? as usize])
        })
    }

    fn last_step(&self, path: Path) -> &Step {
        &self.steps[self.nodes[path as usize].step as usize]
    }

    fn index_of(&mut self, step: Step) -> u32 {
        *self.step_indexes.entry(step).or_insert_with_key(|step| {
            self.steps.push(step.clone());
            self.steps.len() as u32 - 1
        })
    }

    fn node(&mut self, node: Node) -> Path {
        *self.node_indexes.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() as Path - 1
        })
    }

    #[cold]
    fn fold<G: ObjectGraph>(
        &mut self,
        graph: &mut G,
        routes: &Routes<G::Root>,
        path: Path,
        code: u32,
        edge: Edge,
    ) -> Path {
        let label = routes.label(code);
        let step = match self.steps_along.get(&(code, edge)) {
            Some(&step) => step,
            None => {
                let step = folded_step(graph, label, edge, |graph, number| {
                    routes.thread_local_field(graph, number)
                });
                let step = self.index_of(step);
                self.steps_along.insert((code, edge), step);
                step
            }
        };
        let mut before = self.arrive(graph, path, label.class);
        if let (Step::Loaded(None), Some(mirrored)) = (self.last_step(before), label.mirrored) {
            let loaded = Step::Loaded(
                graph
                    .mirrored_name(mirrored)
                    .map(|name| class_name::stable(&name)),
            );
            let step = self.index_of(loaded);
            before = self.node(Node {
                step,
                ..self.nodes[before as usize]
            });
        }
        let mut field_of = None;
        match (self.last_step(before), &self.steps[step as usize]) {
            (Step::Inside(_), Step::Inside(_) | Step::Element { .. }) => return before,
            (last, next @ Step::Element { .. }) if last == next => return before,
            // The way to a virtual thread explains nothing about what its frames hold.
            (_, Step::Frames(_)) => {
                return self.node(Node {
                    before: None,
                    step,
                    field_of,
                });
            }
            (last, next) if next.replaces(last) => {
                return self.node(Node {
                    before: None,
                    step,
                    field_of,
                });
            }
            (_, Step::ThreadLocal(_)) => before = self.without_thread_local_map(before),
            (
                _,
                Step::Field(FieldName {
                    is_static: false, ..
                })
                | Step::UnnamedField(_),
            ) => field_of = Some(label.class),
            _ => {}
        }
        let before = self.shortened(before);
        self.node(Node {
            before: Some(before),
            step,
            field_of,
        })
    }

    fn without_thread_local_map(&self, mut path: Path) -> Path {
        loop {
            match self.nodes[path as usize].before {
                Some(before) if is_of_thread_local_map(self.last_step(path)) => path = before,
                _ => return path,
            }
        }
    }

    fn shortened(&mut self, path: Path) -> Path {
        let nodes: Vec<Node> = self.nodes_of(path).collect();
        if nodes.len() < MAX_STEPS {
            return path;
        }
        let step = self.index_of(Step::More(None));
        let mut path = self.node(Node {
            before: nodes[nodes.len() - KEPT_STEPS - 1].before,
            step,
            field_of: None,
        });
        for &node in nodes[..KEPT_STEPS].iter().rev() {
            path = self.node(Node {
                before: Some(path),
                ..node
            });
        }
        path
    }
}

/// The step without what differs between holders that are alike. `thread_local_field` finds the field that holds the
/// `ThreadLocal` with this own number.
pub fn folded_step<G: ObjectGraph>(
    graph: &mut G,
    label: Label,
    edge: Edge,
    thread_local_field: impl FnOnce(&mut G, i64) -> Option<FieldName>,
) -> Step {
    let step = Step::along(graph, label.class, label.mirrored, edge);
    let class = graph.class(label.class);
    match step {
        Step::Field(field) if class.role == Role::ThreadLocalEntry && field.name == "value" => {
            Step::ThreadLocal(
                label
                    .thread_local
                    .and_then(|number| thread_local_field(graph, number)),
            )
        }
        Step::Field(field)
            if !field.is_static
                && (class.role.is_container() || is_of_collections(&field.class)) =>
        {
            Step::Inside(class.name.clone())
        }
        Step::Field(field) => Step::Field(FieldName {
            class: class_name::stable(&field.class),
            ..field
        }),
        Step::Element { array, .. } => Step::Element { array, index: None },
        Step::ItsClass(name) => Step::ItsClass(class_name::stable(&name)),
        step => step,
    }
}

/// The same edge for each element, constant or slot.
#[inline(always)]
pub fn without_index(edge: Edge) -> Edge {
    match edge {
        Edge::Element(_) => Edge::Element(0),
        Edge::Constants(_) => Edge::Constants(0),
        Edge::Loaded(_) => Edge::Loaded(0),
        Edge::Frame(_) => Edge::Frame(0),
        Edge::Word(_) => Edge::Word(0),
        Edge::Field(_) | Edge::Class => edge,
    }
}

/// Whether the step lies between a thread and its value of a `ThreadLocal`.
pub fn is_of_thread_local_map(step: &Step) -> bool {
    match step {
        Step::Element { array, .. } => array.starts_with(THREAD_LOCAL_MAP),
        Step::Field(field) if field.class == "java.lang.Thread" => {
            field.name.ends_with("hreadLocals")
        }
        Step::Field(field) => field.class == THREAD_LOCAL_MAP,
        _ => false,
    }
}
