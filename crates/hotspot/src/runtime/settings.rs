//! What the tables say about the format of headers.

use super::tables::Tables;
use super::{Error, Result};
use idhash_header::vm::{Bits, Locking, MarkFormat, ThirdBit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collector {
    Serial,
    Parallel,
    G1,
    Cms,
    Shenandoah,
    Z,
    Epsilon,
}

const COLLECTORS: [(&str, Collector); 7] = [
    ("UseZGC", Collector::Z),
    ("UseShenandoahGC", Collector::Shenandoah),
    ("UseEpsilonGC", Collector::Epsilon),
    ("UseG1GC", Collector::G1),
    ("UseConcMarkSweepGC", Collector::Cms),
    ("UseParallelGC", Collector::Parallel),
    ("UseSerialGC", Collector::Serial),
];

impl Collector {
    /// As reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Collector::Serial => "Serial",
            Collector::Parallel => "Parallel",
            Collector::G1 => "G1",
            Collector::Cms => "CMS",
            Collector::Shenandoah => "Shenandoah",
            Collector::Z => "ZGC",
            Collector::Epsilon => "Epsilon",
        }
    }
}

/// Fixed from the moment that the JVM has read its flags.
#[derive(Clone, Copy)]
pub struct Settings {
    pub mark: MarkFormat,
    pub collector: Option<Collector>,
    pub biased_locking: bool,
    pub compressed_oops: bool,
    pub compressed_class_pointers: bool,
    pub alignment: u32,
    /// The bytes before an instance's first field, and before an array's length.
    pub header_bytes: u32,
    /// The largest hash.
    pub hash_mask: u32,
    /// Under this mask, a word is 1 if the object is unlocked, not biased and without a hash.
    pub unhashed_mask: u64,
}

impl Settings {
    pub fn read(tables: &Tables) -> Result<Settings> {
        let is_on = |flag| tables.bool_flag(flag) == Some(true);
        let mark = mark_format(tables)?;
        // A release that has dropped this flag has kept what was its default.
        let compressed_class_pointers = tables
            .bool_flag("UseCompressedClassPointers")
            .unwrap_or(true);
        let alignment = tables.int_flag("ObjectAlignmentInBytes").unwrap_or(8) as u32;
        if !alignment.is_power_of_two() || !(8..=256).contains(&alignment) {
            return Err(Error::Implausible("ObjectAlignmentInBytes".to_owned()));
        }
        // On a small machine JDK 8 falls back to Serial without setting its flag.
        let unflagged = tables
            .has("GenCollectedHeap::_gens")
            .then_some(Collector::Serial);
        Ok(Settings {
            collector: COLLECTORS
                .iter()
                .find(|(flag, _)| is_on(flag))
                .map(|&(_, collector)| collector)
                .or(unflagged),
            biased_locking: is_on("UseBiasedLocking"),
            compressed_oops: is_on("UseCompressedOops"),
            compressed_class_pointers,
            alignment,
            header_bytes: match (mark.class, compressed_class_pointers) {
                (Some(_), _) => 8,
                (None, true) => 12,
                (None, false) => 16,
            },
            hash_mask: mark.hash.mask() as u32,
            unhashed_mask: mark.hash.mask() << mark.hash.shift | 0b111,
            mark,
        })
    }

    /// The class word among an object's first two words.
    #[inline(always)]
    pub fn class_word(&self, mark: u64, second_word: impl FnOnce() -> u64) -> u64 {
        match self.mark.class {
            Some(bits) => mark >> bits.shift,
            None if self.compressed_class_pointers => second_word() & 0xffff_ffff,
            None => second_word(),
        }
    }

    #[inline(always)]
    pub fn array_bytes(&self, base: u32, log2_element: u32, length: u32) -> u64 {
        let alignment = u64::from(self.alignment);
        (u64::from(base) + (u64::from(length) << log2_element) + alignment - 1) & !(alignment - 1)
    }
}

fn mark_format(tables: &Tables) -> Result<MarkFormat> {
    let constant = |name: &str| tables.constant(&format!("markWord::{name}|markOopDesc::{name}"));
    let bits = |shift: i64, width: i64| {
        let fits = (2..64).contains(&shift) && (1..=32).contains(&width) && shift + width <= 64;
        fits.then_some(Bits {
            shift: shift as u32,
            width: width as u32,
        })
        .ok_or_else(|| Error::Implausible("markWord".to_owned()))
    };
    let named = |name: &str| {
        bits(
            constant(&format!("{name}_shift"))?,
            constant(&format!("{name}_bits"))?,
        )
    };

    let class_shift = constant("klass_shift");
    let third_bit = match constant("epoch_mask_in_place") {
        Ok(mask) => ThirdBit::Biased {
            epoch: bits(
                mask.trailing_zeros().min(31).into(),
                mask.count_ones().into(),
            )?,
        },
        // The bit is not exported. It came with compact headers, whose class a forwarding pointer would erase.
        Err(_) if class_shift.is_ok() => ThirdBit::SelfForwarded,
        Err(_) => ThirdBit::Unused,
    };
    let has_class_word =
        tables.has("oopDesc::_metadata._compressed_klass|oopDesc::_compressed_klass");
    let class = match tables
        .bool_flag("UseCompactObjectHeaders")
        .unwrap_or(!has_class_word)
    {
        true => Some(class_shift.and_then(|shift| bits(shift, 64_i64.wrapping_sub(shift)))?),
        false => None,
    };
    let locking = match tables.int_flag("LockingMode") {
        Some(0) => Locking::Monitor,
        Some(1) => Locking::Stack,
        Some(_) => Locking::Fast,
        None if tables.has("JavaThread::_lock_stack") => Locking::Fast,
        None => Locking::Stack,
    };
    // Without the flag, a table is in use if the monitor has no room for a header, or the header holds the class.
    let displaces =
        tables.has("ObjectMonitor::_header|ObjectMonitor::_metadata") && class.is_none();
    let monitor_table = tables
        .bool_flag("UseObjectMonitorTable")
        .unwrap_or(!displaces);
    Ok(MarkFormat {
        word_bits: 64,
        hash: named("hash")?,
        age: named("age")?,
        third_bit,
        class,
        locking,
        monitor_table,
    })
}
