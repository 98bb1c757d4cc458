//! The header, reference and alignment sizes of the JVM that wrote a dump, which the dump does not record.

use std::cmp::{Ordering, Reverse};

use super::records::Type;
use super::scan::Scan;
use super::sizes::{hierarchy, instance_size};
use super::tally::{Room, SHORT};
use idhash_header::layout::arrays;
use idhash_header::vm::ObjectFormat;
use idhash_header::vm::flags::Flags;
use idhash_header::vm::release::Release;

/// The most common classes are enough to tell formats apart.
const CLASSES_TRIED: usize = 200;

/// With fewer sizes that fit exactly, a format is a guess.
const FEWEST_FITS: i64 = 8;

/// A heap of this size or more has wide references, unless its alignment is above 8.
const COMPRESSED_HEAP: u64 = 32 << 30;

pub struct Found {
    pub format: ObjectFormat,
    /// No other header or reference size explains the addresses as well.
    pub is_certain: bool,
    /// Most objects end where the next one starts, as in a heap that is dumped in the order of its addresses.
    pub is_dense: bool,
}

/// How well a format explains the room that objects have.
#[derive(Default)]
struct Fit {
    score: i64,
    adjacent_objects: u64,
    objects: u64,
}

impl Fit {
    fn add(&mut self, size: u64, room: Room) {
        self.score += match size.cmp(&room.bytes.into()) {
            Ordering::Less => 0,
            Ordering::Equal => 1,
            Ordering::Greater => -4,
        };
    }
}

pub fn infer(scan: &Scan, release: Option<u32>) -> Found {
    let mut common: Vec<_> = scan.tally.instances.iter().collect();
    common.sort_unstable_by_key(|(class, instances)| (Reverse(instances.count), **class));
    common.truncate(CLASSES_TRIED);
    let fit = |format: &ObjectFormat| {
        let mut fit = Fit::default();
        for (class, instances) in &common {
            if let Some((hierarchy, room)) =
                hierarchy(&scan.classes, **class, format).zip(scan.tally.room(instances))
            {
                let size = instance_size(&hierarchy);
                fit.add(size.into(), room);
                fit.objects += instances.count;
                fit.adjacent_objects += if size == room.bytes { room.times } else { 0 };
            }
        }
        for element in (0..Type::COUNT as u8).filter_map(Type::of) {
            for (length, room) in
                (0..SHORT as u32).filter_map(|it| Some((it, scan.tally.array_room(element, it)?)))
            {
                fit.add(arrays::size(element.kind(), length, format).bytes, room);
            }
        }
        fit
    };
    let mut fits: Vec<(Fit, ObjectFormat)> = candidates(scan, release)
        .into_iter()
        .map(|it| (fit(&it), it))
        .collect();
    fits.sort_by_key(|(fit, _)| Reverse(fit.score));
    let (best, format) = &fits[0];
    let sizes = |format: &ObjectFormat| (format.header_bytes, format.reference_bytes);
    let has_rival = fits
        .iter()
        .any(|(fit, other)| fit.score == best.score && sizes(other) != sizes(format));
    let is_certain = best.score >= FEWEST_FITS && !has_rival;
    Found {
        format: *format,
        is_certain,
        is_dense: is_certain && best.adjacent_objects > best.objects / 4 * 3,
    }
}

/// The likeliest first.
fn candidates(scan: &Scan, release: Option<u32>) -> Vec<ObjectFormat> {
    let addresses = scan
        .classes
        .dumped
        .keys()
        .fold(scan.tally.address_bits, |bits, address| bits | address);
    let alignment = if addresses == 0 {
        8
    } else {
        1 << addresses.trailing_zeros().clamp(3, 8)
    };
    let has = |class| scan.classes.of_boot_loader(class).is_some();
    let releases = match release {
        Some(release) => vec![release],
        None if !has("java/lang/Module") => vec![8],
        None if !has("jdk/internal/vm/StackChunk") => vec![17, 11],
        None => vec![25, 21],
    };
    let mut formats = Vec::new();
    for release in releases {
        let usual = ObjectFormat {
            release,
            word_bytes: 8,
            header_bytes: 12,
            reference_bytes: 4,
            alignment,
            contended_padding: 128,
        };
        if scan.classes.id_bytes == 4 {
            formats.push(usual.with_32_bits());
            continue;
        }
        for narrow in [usual, usual.with_compressed_oops(false)] {
            let mut headers = vec![narrow, narrow.with_class_pointer(false)];
            if release >= 24 {
                headers.insert(usize::from(release < 27), narrow.with_compact_headers());
            }
            formats.extend(headers);
        }
    }
    formats
}

/// What the user says of the JVM outranks what its addresses show.
pub fn overridden(mut format: ObjectFormat, flags: &Flags) -> Result<ObjectFormat, String> {
    if let Some(alignment) = flags.number("ObjectAlignmentInBytes")? {
        let valid = u32::try_from(alignment)
            .ok()
            .filter(|it| it.is_power_of_two() && (8..=256).contains(it));
        format.alignment =
            valid.ok_or("-XX:ObjectAlignmentInBytes is a power of two from 8 to 256")?;
    }
    if let Some(padding) = flags.number("ContendedPaddingWidth")? {
        let valid = u32::try_from(padding)
            .ok()
            .filter(|it| it.is_multiple_of(8) && *it <= 8192);
        format.contended_padding =
            valid.ok_or("-XX:ContendedPaddingWidth is a multiple of 8 from 0 to 8192")?;
    }
    if format.word_bytes == 4 {
        return Ok(format);
    }
    let is_too_large = flags
        .max_heap_bytes()?
        .is_some_and(|heap| heap >= COMPRESSED_HEAP * u64::from(format.alignment / 8));
    let must_be_wide = is_too_large || flags.bool("UseZGC") == Some(true);
    if let Some(compressed) = must_be_wide
        .then_some(false)
        .or(flags.bool("UseCompressedOops"))
    {
        format = format.with_compressed_oops(compressed);
    }
    let narrow_classes = flags
        .bool("UseCompressedClassPointers")
        .filter(|_| Release(format.release).has_wide_classes());
    Ok(
        match (flags.bool("UseCompactObjectHeaders"), narrow_classes) {
            (_, Some(false)) => format.with_class_pointer(false),
            (Some(true), _) => format.with_compact_headers(),
            (Some(false), _) if format.is_compact() => format.with_class_pointer(true),
            (_, Some(true)) if !format.is_compact() => format.with_class_pointer(true),
            _ => format,
        },
    )
}
