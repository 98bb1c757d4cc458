//! How much metaspace the classes of each loader take. The JVM exports no sum, so their records are added up.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use idhash_report::LoaderUse;

use crate::heap::objects::Objects;
use crate::heap::{Heap, Result, loaders};
use crate::memory::{Cached, Memory};
use crate::runtime::tables::Tables;
use crate::runtime::{Klass, Shape};

/// No class has more methods or constants.
const MAX_MEMBERS: u64 = u16::MAX as u64;

/// Loaders of one class and name are added up. Most bytes first.
pub fn metaspace_by_loader(heap: &Heap) -> Result<Vec<LoaderUse>> {
    let cached = Cached::new(heap.jvm.memory);
    let (classes, records) = (
        heap.jvm.classes.through(&cached),
        Records::new(heap.jvm.tables, &cached),
    );
    let mut by_data = BTreeMap::<u64, (u64, u64)>::new();
    for klass in classes.all()? {
        if let (Some(Shape::Instance { .. }), Some(data)) =
            (classes.shape(klass), classes.loader_data(klass))
        {
            let (count, bytes) = by_data.entry(data).or_default();
            *count += 1;
            *bytes += records.of_class(klass).unwrap_or(0);
        }
    }
    let mut alike = BTreeMap::<_, (Vec<Option<String>>, u64, u64)>::new();
    for (data, (count, bytes)) in by_data {
        let describe = || {
            loaders::describe(
                Objects {
                    heap,
                    memory: &Cached::new(heap.access.memory),
                },
                data,
            )
        };
        let loader = heap.collections.between(describe)?;
        let id = loader.as_ref().map(|loader| loader.id.clone());
        let (ids, all_classes, all_bytes) = alike
            .entry(loader.map(|it| (it.class, it.name)))
            .or_default();
        ids.push(id);
        *all_classes += count;
        *all_bytes += bytes;
    }
    let mut uses = Vec::new();
    for (loader, (mut ids, classes, metaspace_bytes)) in alike {
        // A hidden class has data of its own, under its loader's id.
        ids.sort_unstable();
        ids.dedup();
        let (class, name) = loader.unzip();
        uses.push(LoaderUse {
            class,
            name: name.flatten(),
            count: ids.len() as u64,
            classes,
            metaspace_bytes,
        });
    }
    uses.sort_by_key(|loader| Reverse(loader.metaspace_bytes));
    Ok(uses)
}

struct Records<'r> {
    tables: &'r Tables<'r>,
    memory: &'r dyn Memory,
    /// What lies in the class archive takes no metaspace.
    archive: Range<u64>,
    method: Option<MethodLayout>,
}

/// Methods are so many that these are looked up once.
struct MethodLayout {
    bytes: u64,
    constant: u64,
    constant_words: u64,
    profile: u64,
    profile_bytes: u64,
    counters: u64,
    counters_bytes: u64,
}

impl MethodLayout {
    fn read(tables: &Tables) -> Result<MethodLayout> {
        Ok(MethodLayout {
            bytes: tables.size_of("Method")?,
            constant: tables.offset("Method::_constMethod")?,
            constant_words: tables.offset("ConstMethod::_constMethod_size")?,
            profile: tables.offset("Method::_method_data")?,
            profile_bytes: tables.offset("MethodData::_size")?,
            counters: tables.offset("Method::_method_counters")?,
            counters_bytes: tables.size_of("MethodCounters")?,
        })
    }
}

impl<'r> Records<'r> {
    fn new(tables: &'r Tables<'r>, memory: &'r dyn Memory) -> Records<'r> {
        let bound = |end| {
            tables
                .value(&format!(
                    "MetaspaceObj::_shared_metaspace_{end}|MetaspaceObj::_aot_metaspace_{end}"
                ))
                .unwrap_or(0)
        };
        Records {
            tables,
            memory,
            archive: bound("base")..bound("top"),
            method: MethodLayout::read(tables).ok(),
        }
    }

    fn unless_archived(&self, address: u64, bytes: u64) -> u64 {
        if self.archive.contains(&address) {
            0
        } else {
            bytes
        }
    }

    fn number(&self, holder: u64, member: &str) -> Option<u64> {
        self.memory
            .get::<u32>(holder + self.tables.offset(member).ok()?)
            .map(u64::from)
    }

    fn link(&self, holder: u64, member: &str) -> Option<u64> {
        self.memory
            .pointer(holder + self.tables.offset(member).ok()?)
    }

    fn of_class(&self, Klass(klass): Klass) -> Option<u64> {
        let size_of = |name| self.tables.size_of(name).ok();
        let dispatch_words = self.number(klass, "Klass::_vtable_len|InstanceKlass::_vtable_len")?
            + self.number(klass, "InstanceKlass::_itable_len")?;
        let pool = self.link(klass, "InstanceKlass::_constants")?;
        // A constant has a word and a tag.
        let constants = 9 * self.number(pool, "ConstantPool::_length")?.min(MAX_MEMBERS);
        let resolved = || {
            let entries = self.number(
                self.link(pool, "ConstantPool::_cache")?,
                "ConstantPoolCache::_length",
            )?;
            Some(entries.min(MAX_MEMBERS) * size_of("ConstantPoolCacheEntry")?)
        };
        let list = self.link(klass, "InstanceKlass::_methods")?;
        let methods: Vec<u64> = self.memory.array(
            list + 8,
            u64::from(self.memory.get::<u32>(list)?).min(MAX_MEMBERS),
        )?;
        let own = size_of("InstanceKlass")? + 8 * (dispatch_words + methods.len() as u64);
        let own = own + size_of("ConstantPool")? + constants + resolved().unwrap_or(0);
        Some(
            self.unless_archived(klass, own)
                + methods
                    .into_iter()
                    .filter_map(|it| self.of_method(it))
                    .sum::<u64>(),
        )
    }

    fn of_method(&self, method: u64) -> Option<u64> {
        let (layout, memory) = (self.method.as_ref()?, self.memory);
        let constant = memory.pointer(method.checked_add(layout.constant)?)?;
        let words = memory.get::<u32>(constant + layout.constant_words)?;
        let profile = memory
            .pointer(method + layout.profile)
            .and_then(|it| memory.get::<u32>(it + layout.profile_bytes));
        let counters = memory
            .pointer(method + layout.counters)
            .map_or(0, |_| layout.counters_bytes);
        Some(
            self.unless_archived(method, layout.bytes + 8 * u64::from(words))
                + profile.map_or(0, u64::from)
                + counters,
        )
    }
}
