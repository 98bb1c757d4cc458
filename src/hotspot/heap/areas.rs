//! Where each collector keeps its objects, and which of the VM's functions help to reach them.

use std::ops::Range;

use crate::hotspot::HotSpot;
use crate::hotspot::library::Kind;
use crate::hotspot::memory::{self, load, read_pointer};
use crate::hotspot::tables::Tables;
use crate::jvmti::Result;

/// `object_iterate(ObjectClosure*)`, a method of a heap or of a region.
pub type Iterate = unsafe extern "C" fn(this: u64, closure: *mut ());

/// More slots than a heap's table of virtual functions has.
const VTABLE_SLOTS: usize = 160;

/// The one that counts is the first that the heap's own table of virtual functions holds.
const HEAP_FUNCTIONS: [&str; 12] = [
    "_ZN16GenCollectedHeap19safe_object_iterateEP13ObjectClosure",
    "_ZN14ZCollectedHeap14object_iterateEP13ObjectClosure",
    "_ZN14XCollectedHeap14object_iterateEP13ObjectClosure",
    "_ZN14ShenandoahHeap14object_iterateEP13ObjectClosure",
    "_ZN15G1CollectedHeap14object_iterateEP13ObjectClosure",
    "_ZN20ParallelScavengeHeap14object_iterateEP13ObjectClosure",
    "_ZN10SerialHeap14object_iterateEP13ObjectClosure",
    "_ZN11EpsilonHeap14object_iterateEP13ObjectClosure",
    "_ZN20ParallelScavengeHeap18ensure_parsabilityEb",
    "_ZN16GenCollectedHeap18ensure_parsabilityEb",
    "_ZN14ShenandoahHeap18ensure_parsabilityEb",
    "_ZN13CollectedHeap18ensure_parsabilityEb",
];
const ITERATORS: usize = 8;

/// A release has one of these classes for G1's regions, or for their base at offset 0.
const REGION_FUNCTIONS: [&str; 4] = [
    "_ZN12G1HeapRegion14object_iterateEP13ObjectClosure",
    "_ZN10HeapRegion14object_iterateEP13ObjectClosure",
    "_ZN17G1ContiguousSpace14object_iterateEP13ObjectClosure",
    "_ZN24G1OffsetTableContigSpace14object_iterateEP13ObjectClosure",
];

#[derive(Clone, Copy)]
pub enum Method {
    /// Serial, Parallel and Epsilon: a few spaces, each full of objects from bottom to top.
    Spaces,
    /// G1. The VM's function skips dead objects; without it, those whose class is gone are stepped over.
    Regions(Option<Iterate>),
    Iterator(Iterate),
}

pub struct Access {
    pub heap: u64,
    pub method: Method,
    ensure_parsability: Option<unsafe extern "C" fn(heap: u64, retire_buffers: bool)>,
}

/// A G1 region that an object begins in.
pub struct Region {
    pub this: u64,
    pub used: Range<u64>,
    /// How far its last object can reach, which for a humongous one is beyond the region.
    pub limit: u64,
}

impl Access {
    pub fn choose(hotspot: &HotSpot, may_call_vm: bool) -> Result<Access> {
        let (tables, library) = (hotspot.tables, hotspot.library);
        let heap = tables.value::<u64>("Universe::_collectedHeap").ok_or("this JVM does not say where its heap is")?;
        let vtable = read_pointer(heap).and_then(memory::read::<[u64; VTABLE_SLOTS]>).unwrap_or([0; VTABLE_SLOTS]);
        let of_heap = library.symbols(Kind::Function, HEAP_FUNCTIONS).filter(|_| may_call_vm).unwrap_or_default();
        let of_heap = of_heap.map(|symbol| Some(symbol?.address).filter(|address| vtable.contains(address)));
        let first = |functions: &[Option<u64>]| functions.iter().flatten().next().map(|&address| address as usize);
        let of_region = || {
            let symbols = library.symbols(Kind::Function, REGION_FUNCTIONS).filter(|_| may_call_vm)?;
            first(&symbols.map(|symbol| Some(symbol?.address)))
        };
        // SAFETY: a mangled name spells out the parameters, and `this` comes first.
        let iterate = |address: usize| unsafe { std::mem::transmute::<usize, Iterate>(address) };

        let collector = hotspot.settings.collector;
        let method = if collector == Some("G1") && RegionTable::read(tables, heap).is_some() {
            Method::Regions(of_region().map(iterate))
        } else if spaces(hotspot, heap).is_some() {
            Method::Spaces
        } else {
            Method::Iterator(first(&of_heap[..ITERATORS]).map(iterate).ok_or_else(|| {
                format!(
                    "the heap of {} can be read without hashing its objects only by the JVM's own iterator, and this \
                     libjvm is stripped of its symbol; use a JDK build that keeps its symbols, or Serial, Parallel or G1",
                    collector.unwrap_or("this collector")
                )
            })?)
        };
        // SAFETY: as above.
        let ensure = |address: usize| unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(u64, bool)>(address) };
        Ok(Access { heap, method, ensure_parsability: first(&of_heap[ITERATORS..]).map(ensure) })
    }

    /// Whether any safepoint will do. Otherwise JVMTI has to make the heap parsable.
    pub fn is_self_sufficient(&self) -> bool {
        self.ensure_parsability.is_some()
    }

    /// Fills the unused ends of the threads' allocation buffers with dummy objects. Only in a pause.
    pub fn make_parsable(&self) {
        if let Some(ensure_parsability) = self.ensure_parsability {
            // SAFETY: this heap's own virtual function, called as the VM calls it: in its own thread, at a safepoint.
            unsafe { ensure_parsability(self.heap, false) };
        }
    }

    pub fn describe(&self) -> &'static str {
        match self.method {
            Method::Spaces => "spaces read directly",
            Method::Regions(None) => "regions read directly",
            Method::Regions(Some(_)) => "regions through the JVM's iterator",
            Method::Iterator(_) => "the JVM's iterator",
        }
    }
}

/// The used part of each space, for a collector that has spaces and describes them.
pub fn spaces(hotspot: &HotSpot, heap: u64) -> Option<Vec<Range<u64>>> {
    let tables = hotspot.tables;
    let follow = |holder: u64, member: &str| tables.get::<u64>(holder, member).or_else(|| tables.value(member));
    let young = |generation: u64, class: &str| {
        ["eden", "from", "to"].map(|space| follow(generation, &format!("{class}::_{space}_space")))
    };
    let contiguous = ["ContiguousSpace::_bottom|Space::_bottom", "ContiguousSpace::_top"];
    let (spaces, [bottom, top]) = match hotspot.settings.collector? {
        "Epsilon" => (vec![follow(heap, "EpsilonHeap::_space")], contiguous),
        "Serial" => {
            let named = |age| follow(heap, &format!("SerialHeap::_{age}_gen|GenCollectedHeap::_{age}_gen"));
            let [new, old] =
                tables.get(heap, "GenCollectedHeap::_gens").or_else(|| Some([named("young")?, named("old")?]))?;
            let tenured = follow(old, "TenuredGeneration::_the_space|OneContigSpaceCardGeneration::_the_space");
            ([&young(new, "DefNewGeneration")[..], &[tenured]].concat(), contiguous)
        }
        "Parallel" => {
            let (new, old) =
                (follow(heap, "ParallelScavengeHeap::_young_gen")?, follow(heap, "ParallelScavengeHeap::_old_gen")?);
            let spaces = [&young(new, "PSYoungGen")[..], &[follow(old, "PSOldGen::_object_space")]].concat();
            (spaces, ["MutableSpace::_bottom|ImmutableSpace::_bottom", "MutableSpace::_top"])
        }
        _ => return None,
    };
    let used = |space: Option<u64>| Some(tables.get(space?, bottom)?..tables.get(space?, top)?);
    spaces.into_iter().map(used).collect()
}

pub struct RegionTable {
    entries: u64,
    length: usize,
    bottom: u64,
    top: u64,
    end: u64,
    /// Where a region has its type, and the type of one that only continues a humongous object.
    continuation: Option<(u64, u32)>,
}

impl RegionTable {
    pub fn read(tables: &Tables, heap: u64) -> Option<RegionTable> {
        let of_region = |member: &str| {
            let holders = ["G1HeapRegion", "HeapRegion", "G1ContiguousSpace", "G1OffsetTableContigSpace", "Space"];
            tables.offset(&holders.map(|holder| format!("{holder}::{member}")).join("|"))
        };
        let manager = heap + tables.offset("G1CollectedHeap::_hrm")?;
        let table = manager + tables.offset("G1HeapRegionManager::_regions|HeapRegionManager::_regions")?;
        let continues =
            tables.constant("G1HeapRegionType::ContinuesHumongousTag|HeapRegionType::ContinuesHumongousTag");
        Some(RegionTable {
            entries: tables.get(table, "G1HeapRegionTable::_base")?,
            length: tables.get(table, "G1HeapRegionTable::_length").filter(|&length| length < 1 << 24)?,
            bottom: of_region("_bottom")?,
            top: of_region("_top")?,
            end: of_region("_end")?,
            continuation: of_region("_type").zip(continues.map(|tag| tag as u32)),
        })
    }

    /// Only in a pause.
    pub fn regions(&self) -> Option<Vec<Region>> {
        let mut regions: Vec<Region> = Vec::new();
        for this in memory::read_vec::<u64>(self.entries, self.length)?.into_iter().filter(|&this| this != 0) {
            // SAFETY: G1 never frees a region's record, and the offsets are from its own tables.
            let ([bottom, top, end], continues) = unsafe {
                let is_continuation = |(offset, tag): (u64, u32)| load::<u32>(this + offset) == tag;
                (
                    [self.bottom, self.top, self.end].map(|offset| load(this + offset)),
                    self.continuation.is_some_and(is_continuation),
                )
            };
            // Where types are not exported, the first region of a humongous object ends where the object does.
            match regions.last_mut().filter(|last| continues || bottom < last.limit) {
                Some(last) => last.limit = last.limit.max(end),
                None if top > bottom => regions.push(Region { this, used: bottom..top, limit: end }),
                None => {}
            }
        }
        Some(regions)
    }
}
