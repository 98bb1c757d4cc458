//! From the bits in a field or a handle to the address of an object, without the collector's barriers.

use crate::model::{Collector, Error, Jvm, Result};
use idhash_header::mark::TAG_MASK;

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

/// For ZGC this holds for one pause. Its iterator brings the pointers that it passes up to date; others decode to nothing.
#[derive(Clone, Copy)]
pub struct References {
    narrow: Option<(u64, u32)>,
    encoding: Encoding,
}

impl References {
    pub fn read(jvm: &Jvm) -> Result<References> {
        let tables = jvm.tables;
        let oops = |name: &str| {
            format!("CompressedOops::{name}|CompressedOops::_narrow_oop.{name}|Universe::_narrow_oop.{name}")
        };
        let z = |name: &str| {
            let value = ["ZGlobalsForVMStructs", "XGlobalsForVMStructs"].into_iter().find_map(|holder| {
                let globals = tables.pointer(&format!("{holder}::_instance_p")).ok()?;
                jvm.memory.get::<u64>(tables.follow(globals, &format!("{holder}::_Z{name}|{holder}::_X{name}")).ok()?)
            });
            value.ok_or_else(|| Error::Missing(format!("Z{name}")))
        };
        let encoding = match jvm.settings.collector {
            Some(Collector::Shenandoah) => Encoding::Forwarding,
            Some(Collector::Z) if tables.bool_flag("ZGenerational").unwrap_or(z("PointerLoadShift").is_ok()) => {
                Encoding::Shifted { shift: z("PointerLoadShift")? as u32 % 64, stale: z("PointerLoadBadMask")? }
            }
            Some(Collector::Z) => {
                let good = z("AddressGoodMask")?;
                let offset = (1 << ((good | z("AddressBadMask")?).trailing_zeros() % 64)) - 1;
                Encoding::Views { offset, good, stale: z("AddressWeakBadMask")? }
            }
            _ => Encoding::Plain,
        };
        let narrow = match jvm.settings.compressed_oops {
            true => Some((tables.value(&oops("_base"))?, tables.shift(&oops("_shift"))?)),
            false => None,
        };
        Ok(References { narrow, encoding })
    }

    /// Whether the collector leaves pointers to be corrected when they are next used.
    pub fn are_lazy(&self) -> bool {
        self.encoding != Encoding::Plain
    }

    pub fn are_narrow(&self) -> bool {
        self.narrow.is_some()
    }

    /// The bytes of a field.
    pub fn width(&self) -> u64 {
        if self.are_narrow() { 4 } else { 8 }
    }

    /// One spelling for an address that the VM has handed out.
    #[inline(always)]
    pub fn canonical(&self, address: u64) -> u64 {
        match self.encoding {
            Encoding::Views { offset, good, .. } if address != 0 => address & offset | good,
            _ => address,
        }
    }

    /// What a field's bits point at; perhaps an old copy. 0 is null, and `None` a pointer that is out of date.
    #[inline(always)]
    pub fn decode(&self, bits: u64) -> Option<u64> {
        match self.narrow {
            Some((base, shift)) if bits != 0 => Some(base.wrapping_add(bits << shift)),
            _ => self.decode_wide(bits),
        }
    }

    #[inline(always)]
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

    /// The copy of an object that counts, given a way to read its mark word.
    #[inline(always)]
    pub fn current(&self, address: u64, mark: impl FnOnce() -> Option<u64>) -> u64 {
        let word = (self.encoding == Encoding::Forwarding && address != 0).then(mark).flatten();
        word.filter(|&word| word & TAG_MASK == TAG_MASK && word != TAG_MASK).map_or(address, |word| word & !TAG_MASK)
    }
}
