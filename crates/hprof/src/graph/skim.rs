//! The quick way through the many ordinary objects of a dump.

use super::DumpGraph;
use super::heap::is_inside_another;
use crate::records::{Cursor, Shape};
use idhash_graph::{Edge, Id, Object, Role};
use idhash_header::layout::{Kind, arrays};

impl DumpGraph {
    /// `None` unless its class has been met, and its record is small and has all that it holds.
    #[inline(always)]
    pub(super) fn skim_one(&mut self, id: Id, references: &mut Vec<(Edge, Id)>) -> Option<Object> {
        let (id_bytes, format) = (self.rules.id_bytes, &self.contents.format);
        let (shape, body) = self.heap.at_hand(id)?;
        let class = self.layouts.index_of(shape.class())?;
        let layout = &self.layouts.all[class as usize];
        let mut add = |edge, rest| {
            let target = Cursor { rest, id_bytes }
                .id()
                .filter(|&it| !is_inside_another(it))?;
            if target != 0 {
                references.push((edge, target));
            }
            Some(())
        };
        let (length, bytes) = match shape {
            Shape::Instance { .. } => {
                let is_special = layout.referring.is_some()
                    || layout.is_loader
                    || layout.class.role == Role::Frames;
                if is_special || layout.instance_bytes == 0 {
                    return None;
                }
                for &offset in &layout.references {
                    add(Edge::Field(offset), body?.get(offset as usize..)?)?;
                }
                (0, layout.instance_bytes.into())
            }
            Shape::ObjectArray { .. } if self.roots.global.contains(&id) => return None,
            Shape::ObjectArray { length, .. } => {
                for (index, element) in (0..).zip(body?.chunks_exact(id_bytes)) {
                    add(Edge::Element(index), element)?;
                }
                (length, arrays::size(Kind::Reference, length, format).bytes)
            }
            Shape::PrimitiveArray { element, length } => {
                (length, arrays::size(element.kind(), length, format).bytes)
            }
        };
        if let Some(mirror) = layout.mirror.filter(|&it| !is_inside_another(it)) {
            references.push((Edge::Class, mirror));
        }
        Some(Object {
            id,
            class,
            length,
            bytes,
            word: 0,
        })
    }
}
