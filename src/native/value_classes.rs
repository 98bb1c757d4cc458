//! Telling a value object from one with identity. The JVM computes a value object's hash from its fields.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{HotSpot, memory, pauses};
use crate::jvmti::{Jni, Object};
use crate::model::tables::Tables;

const CACHE_BITS: u32 = 10;

pub struct ValueClasses {
    kind_offset: u64,
    value_kind: u16,
    /// A class word, the count of pauses at which it was looked up, and the answer.
    cache: Box<[AtomicU64; 1 << CACHE_BITS]>,
}

impl ValueClasses {
    /// `None` if this JVM has no value classes.
    pub fn read(tables: &Tables) -> Option<ValueClasses> {
        Some(ValueClasses {
            kind_offset: tables.offset("Klass::_kind").ok()?,
            value_kind: tables.constant("Klass::KlassKind::ValueKlassKind|Klass::KlassKind::InlineKlassKind").ok()?
                as u16,
            cache: Box::new([const { AtomicU64::new(0) }; 1 << CACHE_BITS]),
        })
    }
}

impl HotSpot {
    #[inline]
    pub fn is_value_object(&self, jni: Jni, object: Object) -> bool {
        let Some(values) = &self.value_classes else { return false };
        let before = pauses();
        let (_, class_word) = self.fetch_words(jni, object);
        let key = class_word << 32 | u64::from(before << 1);
        let slot = &values.cache[(class_word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_BITS)) as usize];
        let known = slot.load(Ordering::Relaxed);
        if known != 0 && known & !1 == key {
            return known & 1 == 1;
        }
        let Ok(header) = self.read_header(jni, object) else { return false };
        let is_value = memory::read(header.klass.0.wrapping_add(values.kind_offset)) == Some(values.value_kind);
        if header.class_word == class_word {
            slot.store(key | u64::from(is_value), Ordering::Relaxed);
        }
        is_value
    }
}
