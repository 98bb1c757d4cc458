//! Telling a value object from one with identity. The JVM computes a value object's hash from its fields.

use std::sync::atomic::{AtomicU64, Ordering};

use super::moves::pauses;
use super::objects::ObjectReader;
use crate::jvmti::{Jni, Object};
use idhash_hotspot::runtime::{Jvm, Klass};

const CACHE_BITS: u32 = 10;
const VALUE_KIND: &str = "Klass::KlassKind::ValueKlassKind|Klass::KlassKind::InlineKlassKind";

pub(super) fn is_value_class(jvm: &Jvm, klass: Klass) -> bool {
    jvm.tables
        .constant(VALUE_KIND)
        .is_ok_and(|kind| jvm.tables.get::<u8>(klass.0, "Klass::_kind") == Ok(kind as u8))
}

pub struct ValueClasses {
    objects: &'static ObjectReader,
    /// A class word, the count of pauses at which it was looked up, and the answer.
    cache: Box<[AtomicU64; 1 << CACHE_BITS]>,
}

impl ValueClasses {
    /// `None` if this JVM has no value classes.
    pub fn of(objects: &'static ObjectReader) -> Option<ValueClasses> {
        objects.jvm.tables.constant(VALUE_KIND).ok()?;
        Some(ValueClasses {
            objects,
            cache: Box::new([const { AtomicU64::new(0) }; 1 << CACHE_BITS]),
        })
    }

    #[inline]
    pub fn is_value_object(&self, jni: Jni, object: Object) -> bool {
        let before = pauses();
        let (_, class_word) = self.objects.words(jni, object);
        let key = class_word << 32 | u64::from(before << 1);
        let slot = &self.cache
            [(class_word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_BITS)) as usize];
        let known = slot.load(Ordering::Relaxed);
        if known != 0 && known & !1 == key {
            return known & 1 == 1;
        }
        let Ok(header) = self.objects.read_header(jni, object) else {
            return false;
        };
        let is_value = is_value_class(self.objects.jvm, header.klass);
        if header.class_word == class_word {
            slot.store(key | u64::from(is_value), Ordering::Relaxed);
        }
        is_value
    }
}
