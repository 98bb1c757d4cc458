//! Arrays: a header, a 4-byte length, and the elements.

use super::Kind;
use super::estimate::Size;
use crate::vm::ObjectFormat;

pub const LENGTH_BYTES: u32 = 4;

/// The offset of the first element.
pub fn base(element: Kind, format: &ObjectFormat) -> u32 {
    let own = element.bytes(format);
    let alignment = if format.has_tight_arrays() {
        own
    } else {
        own.max(format.word_bytes)
    };
    (format.header_bytes + LENGTH_BYTES).next_multiple_of(alignment)
}

#[inline]
pub fn size(element: Kind, length: u32, format: &ObjectFormat) -> Size {
    let end =
        u64::from(base(element, format)) + u64::from(length) * u64::from(element.bytes(format));
    Size::ending_at(end, false, format)
}
