//! What a walk does with the instances of one class, and what it adds up to.

use idhash_header::layout::{Field, Kind};
use idhash_hotspot::runtime::classes::Classes;
use idhash_hotspot::runtime::{Klass, Shape};

/// The weakest kind of reference that is followed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reachability {
    Strong,
    Soft,
    Weak,
}

/// Where a walk ends, since what lies beyond is shared by the whole program, or is not kept alive by the graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// Not counted, unless it is a root.
    Class,
    /// Not counted, unless it is a root.
    Loader,
    /// The `Reference` is counted, but not its referent.
    Referent,
}

pub struct Plan {
    pub name: String,
    pub shape: Shape,
    pub stop: Option<Stop>,
    /// Whether it is an array of objects, flat or not.
    pub has_elements: bool,
    /// The fields to follow, each with the number of classes below the one that declares it.
    pub fields: Vec<(usize, Field)>,
    pub objects: u64,
    pub bytes: u64,
    /// The instances that were not counted.
    pub skipped: u64,
}

impl Plan {
    pub fn of(classes: &Classes, klass: Klass, weakest: Reachability) -> Option<Plan> {
        let shape = classes.shape(klass)?;
        let hierarchy = if matches!(shape, Shape::Array { .. }) {
            Vec::new()
        } else {
            classes.hierarchy(klass)?
        };
        let is_a = |name: &str| hierarchy.iter().any(|class| class.name == name);
        let follows_referent = weakest >= Reachability::Soft && is_a("java.lang.ref.SoftReference")
            || weakest >= Reachability::Weak && is_a("java.lang.ref.WeakReference");
        let stops = [
            (Stop::Class, is_a("java.lang.Class")),
            (Stop::Loader, is_a("java.lang.ClassLoader")),
            (
                Stop::Referent,
                is_a("java.lang.ref.Reference") && !follows_referent,
            ),
        ];
        let mut fields = Vec::new();
        for (depth, class) in hierarchy.iter().rev().enumerate() {
            let is_followed = |field: &&Field| match (class.name.as_str(), field.name.as_str()) {
                ("java.lang.ref.Reference", "referent") => follows_referent,
                // The collector links references through it.
                ("java.lang.ref.Reference", "discovered") => false,
                _ => !field.injected && field.kind() == Kind::Reference,
            };
            fields.extend(
                class
                    .instance_fields()
                    .filter(is_followed)
                    .map(|field| (depth, field.clone())),
            );
        }
        Some(Plan {
            name: classes.name(klass)?,
            shape,
            stop: stops
                .into_iter()
                .find_map(|(stop, applies)| applies.then_some(stop)),
            has_elements: matches!(
                classes.internal_name(klass)?.as_bytes(),
                [b'[', b'L' | b'[', ..]
            ),
            fields,
            objects: 0,
            bytes: 0,
            skipped: 0,
        })
    }

    #[inline(always)]
    pub fn is_counted(&self, is_root: bool) -> bool {
        is_root || !matches!(self.stop, Some(Stop::Class | Stop::Loader))
    }

    #[inline(always)]
    pub fn leads_on(&self) -> bool {
        self.has_elements || !self.fields.is_empty()
    }
}

pub struct ClassTotal {
    pub name: String,
    pub objects: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Footprint {
    /// Most bytes first.
    pub classes: Vec<ClassTotal>,
    /// Indexed by [`Stop`].
    pub stops: [u64; 3],
}

impl FromIterator<Plan> for Footprint {
    fn from_iter<T: IntoIterator<Item = Plan>>(plans: T) -> Footprint {
        let mut footprint = Footprint::default();
        for Plan {
            name,
            stop,
            objects,
            bytes,
            skipped,
            ..
        } in plans
        {
            if let Some(stop) = stop {
                footprint.stops[stop as usize] += if stop == Stop::Referent {
                    objects
                } else {
                    skipped
                };
            }
            footprint
                .classes
                .extend((objects > 0).then_some(ClassTotal {
                    name,
                    objects,
                    bytes,
                }));
        }
        footprint.classes.sort_by(|one, other| {
            other
                .bytes
                .cmp(&one.bytes)
                .then_with(|| one.name.cmp(&other.name))
        });
        footprint
    }
}
