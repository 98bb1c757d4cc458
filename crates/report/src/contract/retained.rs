//! The report of `retained`.

use serde::{Deserialize, Serialize};

use super::{Origin, Vm};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Retained {
    pub vm: Vm,
    #[serde(flatten)]
    pub origin: Origin,
    pub pause_ms: f64,
    pub totals: RetainedTotals,
    pub accuracy: Accuracy,
    /// The places where memory piles up, largest first, counting their direct buffers.
    pub suspects: Vec<Retainer>,
    /// The dominator tree, with holders that are alike merged. Largest first.
    pub holders: Vec<Retainer>,
    pub outside_heap: OutsideHeap,
    pub notes: Vec<String>,
}

/// No byte is in two of these, but for `heap_bytes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RetainedTotals {
    /// What is strongly reachable: the sum of all top holders, listed or not.
    pub bytes: u64,
    pub objects: u64,
    /// Held only through soft references.
    pub soft_bytes: u64,
    /// Held only through weak references.
    pub weak_bytes: u64,
    /// Held only until a finalizer has run, or a reference has been taken from its queue.
    pub finalizing_bytes: u64,
    /// What nothing was found to hold, with the collector's filler. Null if the search had a gap that could hide much.
    pub garbage_bytes: Option<u64>,
    /// The part of the heap that is in use.
    pub heap_bytes: Option<u64>,
}

/// How far the figures can be off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Accuracy {
    /// The application did not run while its heap was read.
    pub one_moment: bool,
    /// The collections that the search lived through.
    pub collections: u64,
    /// What was made, moved or let go during the search, or is held only by words that may be no references.
    pub uncertain_bytes: u64,
    /// The part of that which was reached, and was no longer held in the end. It is in no total.
    pub unplaced_bytes: u64,
}

/// A field, a root or the inside of a collection, with all that would be freed without it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Retainer {
    pub name: String,
    /// From a root down. If it is shared, this is one of its paths.
    pub path: Vec<String>,
    /// The class of the objects that it refers to.
    pub class: String,
    pub bytes: u64,
    pub objects: u64,
    /// How many alike were merged.
    pub count: u64,
    /// Whose field it is named after, if it is one that can be mended.
    pub owner: Option<CodeOwner>,
    /// If these objects are held in several places, of which each must let go: up to three of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shared_by: Vec<String>,
    /// Its objects are class loaders.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub class_loader: bool,
    /// The memory outside the heap that its buffers keep.
    pub direct_bytes: u64,
    pub mapped_bytes: u64,
    /// The classes that take most of `bytes`.
    pub classes: Vec<RetainedClass>,
    pub children: Vec<Retainer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum CodeOwner {
    Jdk,
    Library,
    Application,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RetainedClass {
    pub name: String,
    pub instances: u64,
    /// Their own sizes.
    pub bytes: u64,
}

/// What the source cannot tell is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OutsideHeap {
    /// Of the whole process, with the heap.
    pub resident_bytes: Option<u64>,
    pub heap_resident_bytes: Option<u64>,
    /// The capacity of the direct buffers, with those that are garbage and not yet freed.
    pub direct_bytes: Option<u64>,
    pub mapped_bytes: Option<u64>,
    /// Who holds those buffers, most first. They have no children here.
    pub buffers: Vec<Retainer>,
    /// At least this much is in use.
    pub metaspace_bytes: Option<u64>,
    /// Loaders of one class and name are added up. Most metaspace first.
    pub loaders: Option<Vec<LoaderUse>>,
    /// The Java threads that are not virtual.
    pub threads: Option<u64>,
    /// The resident part of their stacks.
    pub stack_bytes: Option<u64>,
    /// The resident part of the compiled code.
    pub code_bytes: Option<u64>,
    /// The resident part of libraries, the class archive and other mapped files.
    pub file_bytes: Option<u64>,
    /// The rest of `resident_bytes`: the collector's tables, the compilers, and what native code has allocated.
    pub unexplained_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LoaderUse {
    /// The class of the loader object. Null for the boot loader.
    pub class: Option<String>,
    pub name: Option<String>,
    pub count: u64,
    pub classes: u64,
    /// Of its classes, methods, constants and profiles, which is a lower bound.
    pub metaspace_bytes: u64,
}

impl Retained {
    pub fn empty(vm: Vm, origin: Origin) -> Retained {
        let (totals, accuracy, suspects, holders, outside_heap, notes) = Default::default();
        Retained {
            vm,
            origin,
            pause_ms: 0.0,
            totals,
            accuracy,
            suspects,
            holders,
            outside_heap,
            notes,
        }
    }

    /// Keeps the `top` largest holders at each place in the tree.
    pub fn keep_top(&mut self, top: usize) {
        fn cut(holders: &mut Vec<Retainer>, top: usize) {
            holders.truncate(top);
            for holder in holders {
                cut(&mut holder.children, top);
            }
        }
        cut(&mut self.holders, top);
        cut(&mut self.suspects, top);
    }
}

impl Retainer {
    /// Whether it stands for the elements of a collection or an array.
    pub fn is_elements(&self) -> bool {
        self.name.ends_with("[*]")
    }

    /// With its direct buffers.
    pub fn memory(&self) -> u64 {
        self.bytes.saturating_add(self.direct_bytes)
    }
}
