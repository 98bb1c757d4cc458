//! What each object of a dump holds, by the collector's rules.

use super::layouts::Layout;
use crate::classes::Classes;
use crate::records::{ClassDump, Cursor};
use idhash_graph::{Edge, Id, ReferenceKind, Strength};

/// From a `Class` object, the field that holds its loader. Lower numbers are the positions of its static fields.
pub const CLASS_LOADER: u32 = u32::MAX;

/// What the references of one dump depend on.
#[derive(Clone, Copy)]
pub struct Rules {
    pub id_bytes: usize,
    /// Before JDK 8u352, the collector clears no phantom reference but a `Cleaner`.
    pub keeps_phantoms: bool,
}

/// Tells whether the record has all of the fields.
#[inline(always)]
pub fn of_instance(
    layout: &Layout,
    fields: &[u8],
    rules: Rules,
    visit: &mut impl FnMut(Edge, Id, Strength),
) -> bool {
    let at = |offset: u32| {
        Cursor {
            rest: fields.get(offset as usize..)?,
            id_bytes: rules.id_bytes,
        }
        .id()
    };
    for &offset in &layout.references {
        match at(offset) {
            None => return false,
            Some(0) => {}
            Some(target) => visit(Edge::Field(offset), target, Strength::Strong),
        }
    }
    if let Some(referring) = layout.referring {
        let (Some(referent), Some(next)) = (at(referring.referent), at(referring.next)) else {
            return false;
        };
        let is_kept = rules.keeps_phantoms
            && referring.kind == ReferenceKind::Phantom
            && !layout.class.is_a("sun.misc.Cleaner");
        if let Some(strength) = referring
            .kind
            .strength(next == 0 && !is_kept)
            .filter(|_| referent != 0)
        {
            visit(Edge::Field(referring.referent), referent, strength);
        }
        // This links the references that wait for the Reference Handler, and those that a marking has yet to judge.
        if let Some((offset, target @ 1..)) = referring
            .discovered
            .and_then(|offset| Some((offset, at(offset)?)))
        {
            visit(Edge::Field(offset), target, Strength::Unsure);
        }
    }
    true
}

/// `first` is the index of the first of these elements.
#[inline(always)]
pub fn of_elements(mut elements: Cursor, first: u32, visit: &mut impl FnMut(Edge, Id, Strength)) {
    for index in first..=u32::MAX {
        match elements.id() {
            None => return,
            Some(0) => {}
            Some(target) => visit(Edge::Element(index), target, Strength::Strong),
        }
    }
}

/// Those of a `Class` object, some of which may be null.
pub fn of_class(classes: &Classes, class: &ClassDump) -> Vec<(Edge, Id)> {
    let mut edges = Vec::new();
    for (position, &(name, _, object)) in (0..).zip(&class.statics) {
        let edge = if classes.is_of_the_vm(name) {
            Edge::Constants(position)
        } else {
            Edge::Field(position)
        };
        edges.push((edge, object));
    }
    edges.push((Edge::Field(CLASS_LOADER), class.loader));
    let others = [class.superclass, class.signers, class.protection_domain];
    edges.extend(
        (class.statics.len() as u32..)
            .map(Edge::Constants)
            .zip(others),
    );
    edges
}
