//! All that an object holds: what its record says, its class, a loader's classes, and a virtual thread's frames.

use super::heap::is_inside_another;
use super::{DumpGraph, edges};
use crate::records::Shape;
use idhash_graph::{Edge, Id, Object, ObjectGraph, Role, SLICE_ELEMENTS, Strength};

/// How many value objects one slot may hold, inside each other.
const MOST_NESTED_VALUES: usize = 64;

impl DumpGraph {
    /// As [`ObjectGraph::references`].
    #[inline(always)]
    pub(super) fn each_reference(
        &mut self,
        object: Object,
        slice: u32,
        mut visit: impl FnMut(Edge, Id, Strength),
    ) -> bool {
        let mut values = Vec::new();
        let has_more =
            self.slots(
                object,
                slice,
                &mut |edge, target, strength| match is_inside_another(target) {
                    true => values.push((edge, target, strength)),
                    false => visit(edge, target, strength),
                },
            );
        for (edge, value, strength) in values {
            self.references_inside(edge, value, strength, &mut visit);
        }
        if slice > 0 {
            return has_more;
        }

        let layout = &self.layouts.all[object.class as usize];
        let mut hold = |edge, target| {
            if !is_inside_another(target) {
                visit(edge, target, Strength::Strong);
            }
        };
        if let Some(mirror) = layout.mirror {
            hold(Edge::Class, mirror);
        }
        if layout.class.role == Role::Frames {
            let held = self.roots.in_chunks.get(&object.id).into_iter().flatten();
            (0..)
                .zip(held)
                .for_each(|(slot, &target)| hold(Edge::Frame(slot), target));
        } else if layout.is_loader {
            let held = self.roots.loaded.get(&object.id).into_iter().flatten();
            (0..)
                .zip(held)
                .for_each(|(slot, &target)| hold(Edge::Loaded(slot), target));
        }
        has_more
    }

    /// Those in its own record. Tells whether another slice follows.
    #[inline(always)]
    fn slots(
        &mut self,
        object: Object,
        slice: u32,
        visit: &mut impl FnMut(Edge, Id, Strength),
    ) -> bool {
        let Some(record) = self.heap.record(object.id) else {
            self.class_references(object.id, visit);
            return false;
        };
        match record.shape {
            Shape::PrimitiveArray { .. } => false,
            Shape::Instance { .. } => {
                let (layout, rules) = (&self.layouts.all[object.class as usize], self.rules);
                let fields = self.heap.fields(record);
                self.has_unreadable |=
                    !fields.is_some_and(|fields| edges::of_instance(layout, fields, rules, visit));
                false
            }
            Shape::ObjectArray { length, .. } => {
                let first = slice.saturating_mul(SLICE_ELEMENTS);
                match self.heap.elements(record, first, SLICE_ELEMENTS) {
                    Some((_, elements)) if self.roots.global.contains(&object.id) => {
                        let mut held = Vec::new();
                        edges::of_elements(elements, first, &mut |edge, target, _| {
                            held.push((edge, target))
                        });
                        self.visit_those_dumped(held, visit);
                    }
                    Some((_, elements)) => edges::of_elements(elements, first, visit),
                    None => self.has_unreadable = true,
                }
                length.saturating_sub(first) > SLICE_ELEMENTS
            }
        }
    }

    #[cold]
    fn class_references(&mut self, id: Id, visit: &mut dyn FnMut(Edge, Id, Strength)) {
        let classes = &self.contents.scan.classes;
        match classes.dumped.get(&id) {
            Some(class) => self.visit_those_dumped(edges::of_class(classes, class), visit),
            None => self.has_unreadable = true,
        }
    }

    /// For the holders of archived objects, which a dump leaves out while their class is not in use.
    #[cold]
    fn visit_those_dumped(
        &mut self,
        held: Vec<(Edge, Id)>,
        visit: &mut dyn FnMut(Edge, Id, Strength),
    ) {
        for (edge, target) in held {
            if self.contents.scan.classes.dumped.contains_key(&target) || self.heap.has(target) {
                visit(edge, target, Strength::Strong);
            }
        }
    }

    /// A value object that lies inside its holder is dumped apart. What it refers to is its holder's.
    #[cold]
    fn references_inside(
        &mut self,
        edge: Edge,
        value: Id,
        strength: Strength,
        visit: &mut dyn FnMut(Edge, Id, Strength),
    ) {
        let mut values = vec![value];
        for _ in 0..MOST_NESTED_VALUES {
            let Some(id) = values.pop() else { return };
            let Some(value) = self.object(id) else { break };
            self.slots(
                value,
                0,
                &mut |_, target, _| match is_inside_another(target) {
                    true => values.push(target),
                    false => visit(edge, target, strength),
                },
            );
        }
        self.has_unreadable = true;
    }
}
