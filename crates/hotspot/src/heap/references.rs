//! From the bits in a field, a handle or a frame to the current copy of an object, without the collector's barriers.

use std::sync::Arc;

use super::collectors::Concurrent;
use super::collectors::zgc::Zgc;
use crate::runtime::{Jvm, Result};
use idhash_header::mark::TAG_MASK;

#[derive(Clone)]
enum Encoding {
    Plain,
    /// Shenandoah, frozen in a collection: the header of an old copy points at the new one. While it runs, it is read
    /// only when there are no old copies.
    Forwarding,
    Coloured(Arc<Zgc>),
}

/// Its answers hold for the epoch that `Collections::now` has given last. Where one takes `read`, that reads a word of
/// the JVM. 0 is null, and `None` a reference that cannot be followed.
#[derive(Clone)]
pub struct References {
    narrow: Option<(u64, u32)>,
    encoding: Encoding,
}

impl References {
    /// `is_collecting` is for a heap that is frozen in that state.
    pub fn read(
        jvm: &Jvm,
        concurrent: Option<&Concurrent>,
        is_collecting: bool,
    ) -> Result<References> {
        let tables = jvm.tables;
        let oops = |name: &str| {
            format!(
                "CompressedOops::{name}|CompressedOops::_narrow_oop.{name}|Universe::_narrow_oop.{name}"
            )
        };
        let encoding = match concurrent {
            Some(Concurrent::Shenandoah(_)) if is_collecting => Encoding::Forwarding,
            Some(Concurrent::Z(zgc)) => Encoding::Coloured(zgc.clone()),
            _ => Encoding::Plain,
        };
        let narrow = match jvm.settings.compressed_oops {
            true => Some((
                tables.value(&oops("_base"))?,
                tables.shift(&oops("_shift"))?,
            )),
            false => None,
        };
        Ok(References { narrow, encoding })
    }

    pub fn are_narrow(&self) -> bool {
        self.narrow.is_some()
    }

    /// The base and the shift, if those are all that a field needs.
    pub fn plain_narrow(&self) -> Option<(u64, u32)> {
        self.narrow
            .filter(|_| matches!(self.encoding, Encoding::Plain))
    }

    /// The bytes of a field.
    pub fn width(&self) -> u64 {
        if self.are_narrow() { 4 } else { 8 }
    }

    pub(super) fn zgc(&self) -> Option<&Zgc> {
        match &self.encoding {
            Encoding::Coloured(zgc) => Some(zgc),
            _ => None,
        }
    }

    /// One spelling for an address that the VM has handed out.
    #[inline(always)]
    pub fn canonical(&self, address: u64) -> u64 {
        self.zgc().map_or(address, |zgc| zgc.canonical(address))
    }

    /// ZGC's null has a colour.
    #[inline(always)]
    pub fn is_null(&self, bits: u64) -> bool {
        self.zgc().map_or(bits == 0, |zgc| zgc.is_null(bits))
    }

    /// The object that a field's bits stand for.
    #[inline(always)]
    pub fn in_field(&self, bits: u64, read: impl FnMut(u64) -> Option<u64>) -> Option<u64> {
        match self.narrow {
            Some((base, shift)) if bits != 0 => {
                self.in_handle(base.wrapping_add(bits << shift), read)
            }
            _ => self.in_handle(bits, read),
        }
    }

    /// The same for one of the VM's own handles, which is never narrow.
    #[inline(always)]
    pub fn in_handle(&self, bits: u64, mut read: impl FnMut(u64) -> Option<u64>) -> Option<u64> {
        match &self.encoding {
            Encoding::Plain => Some(bits),
            _ if bits == 0 => Some(0),
            Encoding::Coloured(zgc) => zgc.in_field(bits, read),
            Encoding::Forwarding => match read(bits) {
                Some(mark) if mark & TAG_MASK == TAG_MASK && mark != TAG_MASK => {
                    Some(mark & !TAG_MASK)
                }
                _ => Some(bits),
            },
        }
    }

    /// The objects that a plain address can stand for, in a place of which nothing more is known.
    pub fn readings(&self, address: u64, read: impl FnMut(u64) -> Option<u64>) -> Vec<u64> {
        match self.zgc() {
            Some(zgc) if zgc.is_generational() => zgc.readings(address, read),
            _ => self.in_handle(address, read).into_iter().collect(),
        }
    }

    /// The object in a wide slot of a frame or a thread, with the colour that generational ZGC has noted for it.
    pub fn in_frame(
        &self,
        bits: u64,
        colour: Option<u64>,
        read: impl FnMut(u64) -> Option<u64>,
    ) -> Option<u64> {
        match self.zgc() {
            Some(zgc) => zgc.in_frame(bits, colour, read),
            None => self.in_handle(bits, read),
        }
    }
}
