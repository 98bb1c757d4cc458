//! The VM's own functions for its heap. ZGC, Shenandoah and CMS can be walked only with those.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::native::error::{Error, Result};
use crate::native::library::{Kind, Library};
use crate::native::memory::load;
use idhash_hotspot::heap::{ObjectIterator, collectors};
use idhash_hotspot::memory::PAGE_BYTES;
use idhash_hotspot::model::{Collector, Jvm};

/// `object_iterate(ObjectClosure*)`.
type Iterate = unsafe extern "C" fn(heap: u64, closure: *mut Closure);
type EnsureParsability = unsafe extern "C" fn(heap: u64, retire_buffers: bool);

/// More slots than a heap's table of virtual functions has.
const VTABLE_SLOTS: u64 = 160;
/// Enough for a header, an array's length and the first fields.
const FIRST_WORDS: usize = 4;

/// The one that counts is the first that the heap's own table of virtual functions holds.
const FUNCTIONS: [&str; 8] = [
    "_ZN16GenCollectedHeap19safe_object_iterateEP13ObjectClosure",
    "_ZN14ZCollectedHeap14object_iterateEP13ObjectClosure",
    "_ZN14XCollectedHeap14object_iterateEP13ObjectClosure",
    "_ZN14ShenandoahHeap14object_iterateEP13ObjectClosure",
    "_ZN20ParallelScavengeHeap18ensure_parsabilityEb",
    "_ZN16GenCollectedHeap18ensure_parsabilityEb",
    "_ZN14ShenandoahHeap18ensure_parsabilityEb",
    "_ZN13CollectedHeap18ensure_parsabilityEb",
];
const ITERATORS: usize = 4;

pub struct HeapFunctions {
    heap: u64,
    header_bytes: u64,
    iterate: Option<Iterate>,
    ensure_parsability: Option<EnsureParsability>,
}

impl HeapFunctions {
    /// Without a `library`, none of the VM's functions is called.
    pub fn find(jvm: &Jvm, library: Option<&Library>) -> Result<HeapFunctions> {
        let (heap, is_walkable) = (jvm.tables.pointer("Universe::_collectedHeap")?, collectors::is_walkable(jvm));
        // Parallel leaves holes between its NUMA nodes, which only the VM can fill.
        let library = library.filter(|_| !is_walkable || jvm.tables.bool_flag("UseNUMA") == Some(true));
        let vtable = jvm
            .memory
            .pointer(heap)
            .and_then(|vtable| jvm.memory.array::<u64>(vtable, VTABLE_SLOTS))
            .unwrap_or_default();
        let found = library.and_then(|library| library.symbols(Kind::Function, FUNCTIONS)).unwrap_or_default();
        let found = found.map(|symbol| Some(symbol?.address).filter(|address| vtable.contains(address)));
        let first = |functions: &[Option<u64>]| functions.iter().flatten().next().map(|&address| address as usize);
        // SAFETY: a mangled name spells out the parameters, and `this` comes first.
        let (iterate, ensure_parsability) = unsafe {
            (
                first(&found[..ITERATORS]).filter(|_| !is_walkable).map(|it| std::mem::transmute::<usize, Iterate>(it)),
                first(&found[ITERATORS..]).map(|it| std::mem::transmute::<usize, EnsureParsability>(it)),
            )
        };
        // The iterator of CMS would run into the unused ends of allocation buffers.
        let is_enough =
            iterate.is_some() && (ensure_parsability.is_some() || jvm.settings.collector != Some(Collector::Cms));
        if !is_walkable && !is_enough {
            return Err(Error::NoIterator(jvm.settings.collector));
        }
        Ok(HeapFunctions { heap, header_bytes: jvm.settings.header_bytes.into(), iterate, ensure_parsability })
    }

    /// Fills the unused ends of the threads' allocation buffers with dummy objects.
    ///
    /// # Safety
    /// This is the VM's own thread, at a safepoint.
    pub unsafe fn make_parsable(&self) {
        if let Some(ensure_parsability) = self.ensure_parsability {
            // SAFETY: this heap's own virtual function, called as the VM calls it.
            unsafe { ensure_parsability(self.heap, false) };
        }
    }

    /// # Safety
    /// The result is used only in the VM's own thread, at a safepoint, after [`HeapFunctions::make_parsable`].
    pub unsafe fn iterator(&self) -> Option<VmIterator> {
        self.iterate.map(|iterate| VmIterator { heap: self.heap, header_bytes: self.header_bytes, iterate })
    }
}

pub struct VmIterator {
    heap: u64,
    header_bytes: u64,
    iterate: Iterate,
}

/// An `ObjectClosure`: a table of virtual functions, and room for the members that some releases have.
#[repr(C)]
struct Closure<'c> {
    functions: *const [unsafe extern "C" fn(&mut Closure, u64); 1],
    members: [u64; 4],
    header_bytes: u64,
    visit: &'c mut dyn FnMut(u64, &[u8]),
    has_panicked: bool,
}

unsafe extern "C" fn do_object(closure: &mut Closure, address: u64) {
    let last = (address | (PAGE_BYTES - 1)).max(address + closure.header_bytes - 1) & !7;
    // SAFETY: the VM passes real objects, and these words lie in the header or in the same page as its start.
    let word = |index: u64| unsafe { load::<u64>(last.min(address + 8 * index)) }.to_le_bytes();
    // Without a loop, since this runs for every object.
    let words: [_; FIRST_WORDS] = [word(0), word(1), word(2), word(3)];
    let bytes = words[..FIRST_WORDS.min((last - address) as usize / 8 + 1)].as_flattened();
    closure.has_panicked |= catch_unwind(AssertUnwindSafe(|| (closure.visit)(address, bytes))).is_err();
}

impl ObjectIterator for VmIterator {
    fn each(&self, visit: &mut dyn FnMut(u64, &[u8])) -> bool {
        let (functions, header_bytes) = ([do_object as _], self.header_bytes);
        let mut closure = Closure { functions: &functions, members: [0; 4], header_bytes, visit, has_panicked: false };
        // SAFETY: by the contract under which this was made; `do_object` is an ObjectClosure's only virtual function.
        unsafe { (self.iterate)(self.heap, &raw mut closure) };
        !closure.has_panicked
    }
}
