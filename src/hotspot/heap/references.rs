//! From the bits in a field or a handle to the address of an object, without the collector's barriers.

use crate::header::mark::TAG_MASK;
use crate::hotspot::HotSpot;
use crate::hotspot::memory::{self, read_pointer};
use crate::jvmti::Result;

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Plain,
    /// Shenandoah: the header of an old copy points at the new one.
    Forwarding,
    /// ZGC up to 23: the heap is mapped once for each colour, which is in the bits above the offset.
    Views {
        offset: u64,
        good: u64,
        stale: u64,
    },
    /// Generational ZGC: the colour is in the low bits.
    Shifted {
        shift: u32,
        stale: u64,
    },
}

/// Holds for one pause. ZGC's iterator brings the pointers that it passes up to date; others decode to nothing.
pub struct References {
    narrow: Option<(u64, u32)>,
    encoding: Encoding,
}

impl References {
    pub fn read(hotspot: &HotSpot) -> Result<References> {
        let tables = hotspot.tables;
        let oops = |name: &str| {
            format!("CompressedOops::{name}|CompressedOops::_narrow_oop.{name}|Universe::_narrow_oop.{name}")
        };
        let z = |name: &str| {
            let mut holders = ["ZGlobalsForVMStructs", "XGlobalsForVMStructs"].into_iter();
            holders.find_map(|holder| {
                let globals = tables.value(&format!("{holder}::_instance_p"))?;
                let place = |prefix| tables.get(globals, &format!("{holder}::_{prefix}{name}"));
                memory::read::<u64>(place("Z").or_else(|| place("X"))?)
            })
        };
        let read = || {
            let encoding = match hotspot.settings.collector {
                Some("Shenandoah") => Encoding::Forwarding,
                Some("ZGC") if tables.bool_flag("ZGenerational").unwrap_or(z("PointerLoadShift").is_some()) => {
                    Encoding::Shifted { shift: z("PointerLoadShift")? as u32 % 64, stale: z("PointerLoadBadMask")? }
                }
                Some("ZGC") => {
                    let good = z("AddressGoodMask")?;
                    let offset = (1 << ((good | z("AddressBadMask")?).trailing_zeros() % 64)) - 1;
                    Encoding::Views { offset, good, stale: z("AddressWeakBadMask")? }
                }
                _ => Encoding::Plain,
            };
            let narrow = match hotspot.settings.compressed_oops {
                true => Some((tables.value(&oops("_base"))?, tables.value(&oops("_shift"))?)),
                false => None,
            };
            Some(References { narrow, encoding })
        };
        read().ok_or_else(|| "this JVM does not describe its references".to_owned())
    }

    /// Whether the collector leaves pointers to be corrected when they are next used.
    pub fn are_lazy(&self) -> bool {
        self.encoding != Encoding::Plain
    }

    /// The bytes of a field.
    pub fn width(&self) -> u64 {
        if self.narrow.is_some() { 4 } else { 8 }
    }

    /// One spelling for an address that the VM has handed out.
    #[inline(always)]
    pub fn canonical(&self, address: u64) -> u64 {
        match self.encoding {
            Encoding::Views { offset, good, .. } => address & offset | good,
            _ => address,
        }
    }

    /// What a field's bits point at; perhaps an old copy. 0 is null, and `None` a pointer that is out of date.
    #[inline]
    pub fn decode(&self, bits: u64) -> Option<u64> {
        match self.narrow {
            Some((base, shift)) if bits != 0 => Some(base + (bits << shift)),
            _ => self.decode_wide(bits),
        }
    }

    #[inline]
    pub fn decode_wide(&self, bits: u64) -> Option<u64> {
        match self.encoding {
            _ if bits == 0 => Some(0),
            Encoding::Plain | Encoding::Forwarding => Some(bits),
            Encoding::Views { stale, .. } => (bits & stale == 0).then(|| self.canonical(bits)),
            Encoding::Shifted { shift, stale } => {
                Some(bits >> shift).filter(|&address| address == 0 || bits & stale == 0)
            }
        }
    }

    /// The copy of an object that counts.
    pub fn current(&self, address: u64) -> u64 {
        let word = (self.encoding == Encoding::Forwarding).then(|| memory::read::<u64>(address)).flatten();
        word.filter(|&word| word & TAG_MASK == TAG_MASK && word != TAG_MASK).map_or(address, |word| word & !TAG_MASK)
    }

    /// The object in the field at `place`, or 0.
    pub fn in_field(&self, place: u64) -> Option<u64> {
        let bits = if self.narrow.is_some() { memory::read::<u32>(place)?.into() } else { memory::read(place)? };
        self.decode(bits).map(|address| self.current(address))
    }

    /// The object in one of the VM's own handles.
    pub fn in_handle(&self, slot: u64) -> Option<u64> {
        self.decode_wide(read_pointer(slot)?).filter(|&address| address != 0).map(|address| self.current(address))
    }
}
