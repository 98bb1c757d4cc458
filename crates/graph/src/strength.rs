//! How firmly a root or a reference holds its object.

use crate::class::Class;

/// Firmest first. An object is held as firmly as the weakest step of its best path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Strength {
    /// A field, an element, or a root that stays, such as a static field.
    Strong,
    /// As strong, but by a frame or a handle, which explains less.
    Passing,
    /// By a `Reference` that the collector is done with and has not cleared, as while it waits for the finalizer.
    Queued,
    /// By a word that is a strong reference if it is one at all.
    Unsure,
    Soft,
    /// Only by the reference that will bring it to its finalizer.
    Finalizer,
    Weak,
}

impl Strength {
    pub const ALL: [Strength; 7] = [
        Strength::Strong,
        Strength::Passing,
        Strength::Queued,
        Strength::Unsure,
        Strength::Soft,
        Strength::Finalizer,
        Strength::Weak,
    ];

    /// No collection frees what is held like this.
    pub fn is_strong(self) -> bool {
        self <= Strength::Queued
    }
}

/// The kinds of `java.lang.ref.Reference`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    Soft,
    Weak,
    Final,
    Phantom,
}

impl ReferenceKind {
    pub fn of(class: &Class) -> Option<ReferenceKind> {
        let kinds = [
            ("java.lang.ref.SoftReference", ReferenceKind::Soft),
            ("java.lang.ref.WeakReference", ReferenceKind::Weak),
            ("java.lang.ref.FinalReference", ReferenceKind::Final),
            ("java.lang.ref.PhantomReference", ReferenceKind::Phantom),
        ];
        kinds
            .into_iter()
            .find(|(name, _)| class.is_a(name))
            .map(|(_, kind)| kind)
    }

    /// How a reference holds its referent, if at all. It is active while its field `next` is null. The collector takes
    /// the referent of an inactive one for an ordinary field, and most JDKs have cleared it by then.
    pub fn strength(self, is_active: bool) -> Option<Strength> {
        match self {
            _ if !is_active => Some(Strength::Queued),
            ReferenceKind::Soft => Some(Strength::Soft),
            ReferenceKind::Weak => Some(Strength::Weak),
            ReferenceKind::Final => Some(Strength::Finalizer),
            ReferenceKind::Phantom => None,
        }
    }
}
