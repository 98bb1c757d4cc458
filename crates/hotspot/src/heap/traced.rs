//! Visiting the objects that the roots reach, as a walk visits all.

use std::ops::ControlFlow;

use idhash_graph::trace::{self, End, Reached};
use idhash_graph::{Gap, ObjectGraph, Strength};

use super::graph::{JvmGraph, with_graph};
use super::piece::{Object, Part, Visitor, Walked};
use super::{Error, Heap, Result};

struct Visitors<'v, V> {
    new_visitor: &'v dyn Fn() -> V,
    settled: V,
    fleeting: V,
}

impl<V: Visitor> trace::Visitor<JvmGraph<'_>> for Visitors<'_, V> {
    #[inline(always)]
    fn object(
        &mut self,
        graph: &mut JvmGraph,
        Reached {
            object, is_settled, ..
        }: Reached,
    ) -> ControlFlow<()> {
        let visitor = if is_settled {
            &mut self.settled
        } else {
            &mut self.fleeting
        };
        let (classes, bytes) = graph.classes_and_bytes(object);
        let idhash_graph::Object {
            id: address,
            class,
            length,
            bytes: size,
            word,
        } = object;
        visitor.visit(
            Object {
                address,
                word,
                class: class as usize,
                size,
                length,
            },
            classes,
            bytes,
        );
        ControlFlow::Continue(())
    }

    fn forget_fleeting(&mut self) {
        self.fleeting = (self.new_visitor)();
    }

    fn forget_all(&mut self) {
        (self.settled, self.fleeting) = ((self.new_visitor)(), (self.new_visitor)());
    }

    fn bytes(&self) -> u64 {
        0
    }
}

/// Visits once each object that is held at least as firmly as `weakest`.
pub fn walk_from_roots<V: Visitor>(
    heap: &Heap,
    weakest: Strength,
    new_visitor: impl Fn() -> V,
) -> Result<Walked<V>> {
    let (first, began) = (heap.collections.count()?, std::time::Instant::now());
    let mut visitors = Visitors {
        new_visitor: &new_visitor,
        settled: new_visitor(),
        fleeting: new_visitor(),
    };
    with_graph(heap, |graph| {
        let traced = trace::trace(graph, &mut visitors, weakest, heap.access.budget)?;
        match traced.end {
            End::Collected => return Err(Error::KeptChanging(began.elapsed())),
            End::TooLarge => return Err(Error::TooLarge(heap.access.budget)),
            End::Complete | End::Stopped => {}
        }
        let mut gaps = graph.gaps();
        if traced.has_unreadable {
            gaps.push(Gap::UnreadableObjects);
        }
        let classes = graph.heap_classes();
        let part = |visitor| Part {
            visitor,
            classes: classes.to_vec(),
            skipped_bytes: 0,
            unused: Vec::new(),
        };
        Ok(Walked {
            parts: vec![part(visitors.settled), part(visitors.fleeting)],
            epoch: graph.epoch(),
            collections: heap.collections.count()?.wrapping_sub(first),
            used_bytes: graph.used_bytes(),
            gaps_of_trace: Some(gaps),
        })
    })?
}
