//! Numbers for the names of hashed classes, and a sample object of each.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use super::sync::lock;
use crate::in_vm::objects::ObjectReader;
use crate::jvmti::{Jni, Object};
use crate::profile::ClassId;
use idhash_hotspot::runtime::Shape;
use idhash_report::Sample;

pub const UNNAMED: &str = "(other classes)";

const CACHE_BITS: u32 = 14;

#[derive(Default)]
struct Names {
    ids: HashMap<String, ClassId>,
    /// By id, less one.
    entries: Vec<(String, Option<Sample>)>,
}

pub struct ClassNames {
    objects: &'static ObjectReader,
    /// Class words seen since the last pause: the word, the pause count, the id. After a pause the class may be
    /// unloaded and its word reused, so an entry lapses then.
    cache: Box<[AtomicU64]>,
    names: Mutex<Names>,
}

impl ClassNames {
    pub fn new(objects: &'static ObjectReader) -> ClassNames {
        ClassNames {
            objects,
            cache: (0..1 << CACHE_BITS).map(|_| AtomicU64::new(0)).collect(),
            names: Mutex::default(),
        }
    }

    /// The id of the object's class. Takes a lock only for a class's first object after a pause.
    #[inline(always)]
    pub fn id_of(&self, jni: Jni, object: Object, class_word: u64, pauses: u32) -> ClassId {
        let word = (class_word ^ class_word >> 32) as u32;
        let key = u64::from(word) << 16 | u64::from(pauses as u16);
        let slot = (word.wrapping_mul(0x9e37_79b9) >> (32 - CACHE_BITS)) as usize;
        for slot in [slot, slot ^ 1] {
            let entry = self.cache[slot].load(Ordering::Relaxed);
            if entry >> 16 == key {
                return entry as ClassId;
            }
        }
        self.look_up(jni, object, class_word, key, slot)
    }

    #[cold]
    #[inline(never)]
    fn look_up(&self, jni: Jni, object: Object, class_word: u64, key: u64, slot: usize) -> ClassId {
        let classes = &self.objects.jvm.classes;
        let Some(name) = classes.name(classes.decode(class_word)) else {
            return 0;
        };
        let id = self.id_of_name(&name);
        let occupant = self.cache[slot].load(Ordering::Relaxed);
        let is_taken = occupant != 0 && (occupant >> 16) as u16 == key as u16;
        self.cache[slot ^ usize::from(is_taken)]
            .store(key << 16 | u64::from(id), Ordering::Relaxed);

        if id != 0 && lock(&self.names).entries[usize::from(id) - 1].1.is_none() {
            let sample = self.take_sample(jni, object, name);
            lock(&self.names).entries[usize::from(id) - 1].1 = sample;
        }
        id
    }

    fn take_sample(&self, jni: Jni, object: Object, class: String) -> Option<Sample> {
        let (objects, jvm) = (self.objects, self.objects.jvm);
        let header = objects.read_header(jni, object).ok()?;
        let length_bytes = if matches!(jvm.classes.shape(header.klass)?, Shape::Array { .. }) {
            4
        } else {
            0
        };
        Some(Sample {
            class,
            header: header.into(),
            header_size: jvm.settings.header_bytes + length_bytes,
            instance_size: objects.size_of(jni, object, header.klass),
        })
    }

    pub fn id_of_name(&self, name: &str) -> ClassId {
        let mut names = lock(&self.names);
        if let Some(&id) = names.ids.get(name) {
            return id;
        }
        let Ok(id) = ClassId::try_from(names.entries.len() + 1) else {
            return 0;
        };
        names.ids.insert(name.to_owned(), id);
        names.entries.push((name.to_owned(), None));
        id
    }

    pub fn name(&self, id: ClassId) -> String {
        id.checked_sub(1).map_or_else(
            || UNNAMED.to_owned(),
            |index| lock(&self.names).entries[usize::from(index)].0.clone(),
        )
    }

    pub fn sample(&self, id: ClassId) -> Option<Sample> {
        lock(&self.names).entries[usize::from(id.checked_sub(1)?)]
            .1
            .clone()
    }
}
