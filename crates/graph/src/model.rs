//! A graph in memory, for the tests of this crate and those built on it. It can change, and move its objects, while it is read.

use crate::class::Class;
use crate::graph::*;
use crate::strength::Strength;

/// Settled objects lie below this address, and fleeting ones above it.
const FLEETING: Id = 1 << 32;
/// Each collection moves the fleeting objects by this much.
const MOVE: Id = 1 << 28;

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub class: ClassIndex,
    pub is_fleeting: bool,
    /// Its fields or elements.
    pub slots: Vec<Option<(usize, Strength)>>,
}

pub type Mutator = Box<dyn FnMut(&mut Vec<Node>, usize)>;

#[derive(Default)]
pub struct Model {
    pub classes: Vec<Class>,
    pub nodes: Vec<Node>,
    pub roots: Vec<(usize, Strength)>,
    /// After how many more reads each collection comes, the last one first, and whether it moves the settled objects.
    pub collections: Vec<(u32, bool)>,
    /// So many of the last nodes are fleeting for now. Each collection promotes the first half of them.
    pub young: usize,
    /// Their addresses are settled even before they are promoted.
    pub has_gaps: bool,
    /// Runs after each read of a node's references, with that node.
    pub mutator: Option<Mutator>,
    pub reads: u64,
    epoch: u64,
    full_collections: u64,
    is_interrupted: bool,
}

impl Model {
    pub fn of(classes: &[&str], nodes: Vec<Node>, roots: Vec<(usize, Strength)>) -> Model {
        let classes = classes
            .iter()
            .map(|&name| Class::new(name.to_owned(), Vec::new()))
            .collect();
        Model {
            classes,
            nodes,
            roots,
            ..Model::default()
        }
    }

    pub fn id(&self, node: usize) -> Id {
        let start = if self.nodes[node].is_fleeting || node + self.young >= self.nodes.len() {
            FLEETING + self.epoch * MOVE
        } else {
            self.settled_start()
        };
        start + 64 * node as Id
    }

    pub fn node(id: Id) -> usize {
        (id % MOVE / 64) as usize
    }

    fn settled_start(&self) -> Id {
        (1 + self.full_collections % 8) * MOVE
    }

    /// Tells whether the read may go ahead.
    fn read(&mut self) -> bool {
        self.reads += 1;
        match self.collections.last_mut() {
            _ if self.is_interrupted => {}
            Some((0, is_full)) => {
                self.full_collections += u64::from(*is_full);
                (self.epoch, self.is_interrupted) = (self.epoch + 1, true);
                self.young /= 2;
                self.collections.pop();
            }
            Some((reads, _)) => *reads -= 1,
            None => {}
        }
        !self.is_interrupted
    }
}

impl ObjectGraph for Model {
    type Root = usize;
    type Error = ();

    fn roots(&mut self, strength: Strength) -> Result<Vec<(Id, usize)>, ()> {
        let roots = self
            .roots
            .iter()
            .enumerate()
            .filter(|(_, root)| root.1 == strength);
        Ok(roots
            .map(|(index, root)| (self.id(root.0), index))
            .collect())
    }

    fn root_object(&mut self, root: &usize) -> Option<Id> {
        self.read().then(|| self.id(self.roots[*root].0))
    }

    fn root_kind(&mut self, root: &usize) -> RootKind {
        RootKind::Static(FieldName {
            class: "Roots".to_owned(),
            name: root.to_string(),
            is_static: true,
        })
    }

    fn object(&mut self, id: Id) -> Option<Object> {
        let node = Model::node(id);
        if !self.read() {
            return None;
        }
        assert_eq!(
            id,
            self.id(node),
            "an address from before a collection is read"
        );
        let Node { class, slots, .. } = &self.nodes[node];
        Some(Object {
            id,
            class: *class,
            length: slots.len() as u32,
            bytes: 16 + 8 * slots.len() as u64,
            word: 0,
        })
    }

    fn class(&self, class: ClassIndex) -> &Class {
        &self.classes[class as usize]
    }

    fn references(
        &mut self,
        object: Object,
        slice: u32,
        mut visit: impl FnMut(Edge, Id, Strength),
    ) -> bool {
        let (node, is_array) = (
            Model::node(object.id),
            self.class(object.class).name.ends_with("[]"),
        );
        let end = object.length.min((slice + 1) * SLICE_ELEMENTS);
        for index in slice * SLICE_ELEMENTS..end {
            if index % 1024 < 2 && !self.read() {
                return false;
            }
            if let Some((target, strength)) = self.nodes[node].slots[index as usize] {
                visit(
                    if is_array {
                        Edge::Element(index)
                    } else {
                        Edge::Field(index)
                    },
                    self.id(target),
                    strength,
                );
            }
        }
        if let Some(mutator) = &mut self.mutator {
            mutator(&mut self.nodes, node);
        }
        end < object.length
    }

    fn skim(&mut self, ids: impl Iterator<Item = Id>, into: &mut Skimmed) {
        for id in ids {
            let Some(object) = self.object(id) else { break };
            let slots = &self.nodes[Model::node(id)].slots;
            if slots.len() > 8 || slots.iter().flatten().any(|it| it.1 != Strength::Strong) {
                break;
            }
            self.references(object, 0, |edge, target, _| {
                into.references.push((edge, target))
            });
            if self.is_interrupted {
                break;
            }
            into.finish(object);
        }
        into.drop_unfinished();
    }

    fn fields(&mut self, _: Object) -> Vec<Field> {
        Vec::new()
    }

    fn elements(&mut self, _: Object, _: u32) -> Vec<Value> {
        Vec::new()
    }

    fn mirrored(&mut self, _: Object) -> Option<Mirrored> {
        None
    }

    fn mirrored_name(&mut self, _: Mirrored) -> Option<String> {
        None
    }

    fn field_name(
        &mut self,
        class: ClassIndex,
        _: Option<Mirrored>,
        field: u32,
    ) -> Option<FieldName> {
        Some(FieldName {
            class: self.class(class).name.clone(),
            name: field.to_string(),
            is_static: false,
        })
    }

    fn gaps(&mut self) -> Vec<Gap> {
        Vec::from_iter(self.mutator.is_some().then_some(Gap::Ran))
    }

    fn can_change(&self) -> bool {
        self.mutator.is_some()
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted
    }

    fn settle(&mut self) -> Result<Option<Vec<Settled>>, ()> {
        self.is_interrupted = false;
        let start = self.settled_start();
        let young = if self.has_gaps { 0 } else { self.young };
        Ok(Some(vec![Settled {
            ids: start..start + 64 * self.nodes.len().saturating_sub(young) as Id,
            version: self.full_collections,
        }]))
    }

    fn promotes_into_gaps(&self) -> bool {
        self.has_gaps
    }
}
