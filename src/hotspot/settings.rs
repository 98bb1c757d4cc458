//! What the tables say about the format of headers.

use super::tables::Tables;
use crate::jvmti::Result;
use crate::vm::{Bits, Locking, MarkFormat, ThirdBit};

/// Fixed from the moment that the JVM has read its flags.
pub struct Settings {
    pub mark: MarkFormat,
    pub collector: Option<&'static str>,
    pub biased_locking: bool,
    pub compressed_oops: bool,
    pub compressed_class_pointers: bool,
    pub alignment: u32,
    /// The bytes before an instance's first field, and before an array's length.
    pub header_bytes: u32,
}

const COLLECTORS: [(&str, &str); 7] = [
    ("UseZGC", "ZGC"),
    ("UseShenandoahGC", "Shenandoah"),
    ("UseEpsilonGC", "Epsilon"),
    ("UseG1GC", "G1"),
    ("UseConcMarkSweepGC", "CMS"),
    ("UseParallelGC", "Parallel"),
    ("UseSerialGC", "Serial"),
];

impl Settings {
    pub fn read(tables: &Tables) -> Result<Settings> {
        if size_of::<usize>() != 8 || cfg!(target_endian = "big") {
            return Err("only 64-bit, little-endian JVMs are supported".to_owned());
        }
        let is_on = |flag| tables.bool_flag(flag) == Some(true);
        let mark = mark_format(tables).ok_or("its tables do not describe the mark word")?;
        // A release that has dropped this flag has kept what was its default.
        let compressed_class_pointers = tables.bool_flag("UseCompressedClassPointers").unwrap_or(true);
        let alignment = tables.int_flag("ObjectAlignmentInBytes").unwrap_or(8) as u32;
        // On a small machine JDK 8 falls back to Serial without setting its flag.
        let unflagged = tables.offset("GenCollectedHeap::_gens").map(|_| "Serial");
        Ok(Settings {
            collector: COLLECTORS.iter().find(|(flag, _)| is_on(flag)).map(|&(_, name)| name).or(unflagged),
            biased_locking: is_on("UseBiasedLocking"),
            compressed_oops: is_on("UseCompressedOops"),
            compressed_class_pointers,
            alignment,
            header_bytes: match (mark.class, compressed_class_pointers) {
                (Some(_), _) => 8,
                (None, true) => 12,
                (None, false) => 16,
            },
            mark,
        })
    }
}

fn mark_format(tables: &Tables) -> Option<MarkFormat> {
    let constant = |name: &str| tables.constant(&format!("markWord::{name}|markOopDesc::{name}"));
    let bits = |shift: i64, width: i64| {
        (shift >= 2 && width > 0 && width <= 32 && shift + width <= 64)
            .then_some(Bits { shift: shift as u32, width: width as u32 })
    };
    let named = |name: &str| bits(constant(&format!("{name}_shift"))?, constant(&format!("{name}_bits"))?);

    let class_shift = constant("klass_shift");
    let third_bit = match constant("epoch_mask_in_place") {
        Some(mask) => ThirdBit::Biased { epoch: bits(mask.trailing_zeros().into(), mask.count_ones().into())? },
        // The bit is not exported. It came with compact headers, whose class a forwarding pointer would erase.
        None if class_shift.is_some() => ThirdBit::SelfForwarded,
        None => ThirdBit::Unused,
    };
    let has_class_word = tables.offset("oopDesc::_metadata._compressed_klass|oopDesc::_compressed_klass").is_some();
    let class = match tables.bool_flag("UseCompactObjectHeaders").unwrap_or(!has_class_word) {
        true => Some(bits(class_shift?, 64 - class_shift?)?),
        false => None,
    };
    let locking = match tables.int_flag("LockingMode") {
        Some(0) => Locking::Monitor,
        Some(1) => Locking::Stack,
        Some(_) => Locking::Fast,
        None if tables.offset("JavaThread::_lock_stack").is_some() => Locking::Fast,
        None => Locking::Stack,
    };
    // Without the flag, a table is in use if the monitor has no room for a header, or the header holds the class.
    let displaces = tables.offset("ObjectMonitor::_header|ObjectMonitor::_metadata").is_some() && class.is_none();
    let monitor_table = tables.bool_flag("UseObjectMonitorTable").unwrap_or(!displaces);
    Some(MarkFormat {
        word_bits: 64,
        hash: named("hash")?,
        age: named("age")?,
        third_bit,
        class,
        locking,
        monitor_table,
    })
}
