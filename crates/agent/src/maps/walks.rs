//! Giving one walk over a hash table its order.

use std::ffi::{CStr, CString};

use super::edits::ORDER;
use crate::features::control::orders::{self, MapOrder};
use crate::features::{Agent, Result};
use crate::jvmti::{Field, GlobalClass, Jni, Object, ObjectArray, Slot};

/// An iterator's `index` is this much past its place in our order, where its own search of the buckets finds nothing.
const PAST_THE_BUCKETS: i32 = 1 << 30;

/// The fields of the JDK's tables and of what walks them.
pub struct Walks {
    hash_map: Table,
    hashtable: Table,
    weak_map: Table,
    iterator: HashIterator,
    /// `Hashtable`'s and `WeakHashMap`'s.
    downwards: [DownwardIterator; 2],
    /// That of the iterators and spliterators, and that of the bulk operations.
    traversers: [Traverser; 2],
    node: ConcurrentNode,
}

struct Table {
    buckets: Field,
    size: Field,
    entry: GlobalClass,
    next: Field,
}

struct HashIterator {
    map: Field,
    next: Slot,
    order: Slot,
    index: Field,
}

/// An iterator that has buckets of its own, and walks them from the last to the first.
struct DownwardIterator {
    map: Field,
    buckets: Slot,
    index: Field,
}

struct Traverser {
    buckets: Slot,
    next: Slot,
    stack: Slot,
    index: Field,
    base_index: Field,
    base_limit: Field,
}

struct ConcurrentNode {
    class: GlobalClass,
    hash: Field,
    key: Slot,
    value: Slot,
    next: Slot,
}

const CONCURRENT: &str = "java/util/concurrent/ConcurrentHashMap";
const ADVANCE: &CStr = c"()Ljava/util/concurrent/ConcurrentHashMap$Node;";

pub fn terminated(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

impl Walks {
    pub fn find(jni: Jni) -> Result<Walks> {
        let field = |class: &str, name: &str, descriptor: &str| {
            jni.field(
                &terminated(class),
                &terminated(name),
                &terminated(descriptor),
            )
        };
        let slot = |class: &str, name: &str, descriptor: &str| {
            jni.slot(
                &terminated(class),
                &terminated(name),
                &terminated(descriptor),
            )
        };
        let class = |name: &str| jni.keep(jni.find_class(&terminated(name))?);
        let table = |map: &str, entry: &str, size: &str| -> Result<Table> {
            let entry = format!("{map}${entry}");
            Ok(Table {
                buckets: field(map, "table", &format!("[L{entry};"))?,
                size: field(map, size, "I")?,
                entry: class(&entry)?,
                next: field(&entry, "next", &format!("L{entry};"))?,
            })
        };
        let downward = |map: &str, iterator: &str| -> Result<DownwardIterator> {
            let iterator = format!("{map}${iterator}");
            Ok(DownwardIterator {
                map: field(&iterator, "this$0", &format!("L{map};"))?,
                buckets: slot(&iterator, "table", &format!("[L{map}$Entry;"))?,
                index: field(&iterator, "index", "I")?,
            })
        };
        let node = format!("{CONCURRENT}$Node");
        let traverser = |name: &str| -> Result<Traverser> {
            let class = format!("{CONCURRENT}${name}");
            Ok(Traverser {
                buckets: slot(&class, "tab", &format!("[L{node};"))?,
                next: slot(&class, "next", &format!("L{node};"))?,
                stack: slot(&class, "stack", &format!("L{CONCURRENT}$TableStack;"))?,
                index: field(&class, "index", "I")?,
                base_index: field(&class, "baseIndex", "I")?,
                base_limit: field(&class, "baseLimit", "I")?,
            })
        };
        let iterator = "java/util/HashMap$HashIterator";
        Ok(Walks {
            hash_map: table("java/util/HashMap", "Node", "size")?,
            hashtable: table("java/util/Hashtable", "Entry", "count")?,
            weak_map: table("java/util/WeakHashMap", "Entry", "size")?,
            iterator: HashIterator {
                map: field(iterator, "this$0", "Ljava/util/HashMap;")?,
                next: slot(iterator, "next", "Ljava/util/HashMap$Node;")?,
                order: slot(iterator, ORDER, "[Ljava/lang/Object;")?,
                index: field(iterator, "index", "I")?,
            },
            downwards: [
                downward("java/util/Hashtable", "Enumerator")?,
                downward("java/util/WeakHashMap", "HashIterator")?,
            ],
            traversers: [traverser("Traverser")?, traverser("BulkTask")?],
            node: ConcurrentNode {
                class: class(&node)?,
                hash: field(&node, "hash", "I")?,
                key: slot(&node, "key", "Ljava/lang/Object;")?,
                value: slot(&node, "val", "Ljava/lang/Object;")?,
                next: slot(&node, "next", &format!("L{node};"))?,
            },
        })
    }

    /// The kind of the map, and its size.
    fn table_of(&self, jni: Jni, map: Object) -> Option<(&Table, i32)> {
        [&self.hash_map, &self.hashtable, &self.weak_map]
            .into_iter()
            .find_map(|table| Some((table, jni.int_field(map, table.size)?)))
    }

    /// The map's entries, one in each bucket. `None` if the heap has no room for that.
    pub fn buckets<'a>(
        &self,
        agent: &Agent,
        jni: Jni<'a>,
        map: Object,
        downwards: bool,
    ) -> Option<ObjectArray<'a>> {
        let (table, size) = self.table_of(jni, map)?;
        let mut entries = table.entries(jni, map, downwards);
        if let Some(order) = table.order(agent, jni, map, size) {
            entries = order.arrange(entries);
        }
        if downwards {
            entries.reverse();
        }
        jni.new_array(jni.local(table.entry), entries.len(), &entries)
    }

    pub fn start_downwards(&self, agent: &Agent, jni: Jni, iterator: Object) -> Option<()> {
        let (fields, map) = self
            .downwards
            .iter()
            .find_map(|fields| Some((fields, jni.object_field(iterator, fields.map)?)))?;
        let buckets = self.buckets(agent, jni, map, true)?;
        jni.store(iterator, fields.buckets, Some(buckets.object()))?;
        jni.set_int_field(iterator, fields.index, jni.length(buckets) as i32)
    }

    pub fn start_iterator(&self, agent: &Agent, jni: Jni, iterator: Object) -> Option<()> {
        let map = jni.object_field(iterator, self.iterator.map)?;
        let order =
            self.hash_map
                .order(agent, jni, map, jni.int_field(map, self.hash_map.size)?)?;
        let entries = order.arrange(self.hash_map.entries(jni, map, false));
        // The null at the end ends the walk.
        let array = jni.new_array(jni.local(self.hash_map.entry), entries.len() + 1, &entries)?;
        jni.store(iterator, self.iterator.order, Some(array.object()))?;
        jni.set_int_field(iterator, self.iterator.index, PAST_THE_BUCKETS)?;
        jni.store(iterator, self.iterator.next, entries.first().copied())
    }

    pub fn step_iterator(&self, jni: Jni, iterator: Object) -> Option<()> {
        let order = jni.array_field(iterator, self.iterator.order.field)?;
        let index = jni.int_field(iterator, self.iterator.index)? + 1;
        jni.set_int_field(iterator, self.iterator.index, index)?;
        jni.store(
            iterator,
            self.iterator.next,
            jni.element(order, (index - PAST_THE_BUCKETS) as u32),
        )
    }

    /// Has the traverser walk copies of the entries. It is weakly consistent, so it need not show later changes.
    pub fn start_traverser(&self, agent: &Agent, jni: Jni, traverser: Object) -> Option<()> {
        let (fields, buckets) = self
            .traversers
            .iter()
            .find_map(|fields| Some((fields, jni.array_field(traverser, fields.buckets.field)?)))?;
        let length = jni.length(buckets) as usize;
        // One that is split off has a part of the copies.
        if jni.int_field(traverser, fields.index)? != 0
            || jni.int_field(traverser, fields.base_limit)? as usize != length
        {
            return None;
        }
        let has_order = || {
            fields
                .take(jni, traverser, 2)
                .is_some_and(|first| first.len() == 2)
        };
        if !has_order() {
            return None;
        }
        let order = orders::of_walk(agent, jni, buckets.object(), length / 2)?;
        let entries = order.arrange(fields.take(jni, traverser, usize::MAX)?);
        let chains = entries
            .chunks(entries.len().div_ceil(length).max(1))
            .map(|chain| self.node.copy_chain(jni, chain));
        let copies = jni.new_array(
            jni.local(self.node.class),
            length,
            &chains.collect::<Option<Vec<_>>>()?,
        )?;
        jni.store(traverser, fields.buckets, Some(copies.object()))
    }
}

impl Table {
    fn order(&self, agent: &Agent, jni: Jni, map: Object, size: i32) -> Option<MapOrder> {
        if size < 2 {
            return None;
        }
        orders::of_walk(
            agent,
            jni,
            jni.object_field(map, self.buckets)?,
            size as usize,
        )
    }

    /// In the order in which the JDK would walk them.
    fn entries<'a>(&self, jni: Jni<'a>, map: Object, downwards: bool) -> Vec<Object<'a>> {
        let Some(buckets) = jni.array_field(map, self.buckets) else {
            return Vec::new();
        };
        let (length, mut entries) = (jni.length(buckets), Vec::new());
        // Threads that race in a HashMap can tie a chain into a circle.
        let longest =
            2 * (length as usize + jni.int_field(map, self.size).unwrap_or(0).max(0) as usize);
        for step in 0..length {
            let first = jni.element(buckets, if downwards { length - 1 - step } else { step });
            let chain = std::iter::successors(first, |&entry| jni.object_field(entry, self.next));
            entries.extend(chain.take(longest));
        }
        entries
    }
}

impl Traverser {
    /// The first entries of a traverser that has not moved yet, and is put back to its start.
    fn take<'a>(&self, jni: Jni<'a>, traverser: Object, most: usize) -> Option<Vec<Object<'a>>> {
        let entries = Vec::from_iter(
            std::iter::from_fn(|| jni.call(traverser, c"advance", ADVANCE)).take(most),
        );
        // A call that found no room on the stack has not reached the end.
        let is_at_end = jni.object_field(traverser, self.next.field).is_none()
            && jni.int_field(traverser, self.base_index)
                >= jni.int_field(traverser, self.base_limit);
        jni.store(traverser, self.next, None)?;
        jni.store(traverser, self.stack, None)?;
        jni.set_int_field(traverser, self.index, 0)?;
        jni.set_int_field(traverser, self.base_index, 0)?;
        Some(entries).filter(|entries| is_at_end || entries.len() == most)
    }
}

impl ConcurrentNode {
    fn copy_chain<'a>(&self, jni: Jni<'a>, entries: &[Object]) -> Option<Object<'a>> {
        let mut first = None;
        for &entry in entries.iter().rev() {
            let copy = jni.allocate(jni.local(self.class)).ok()?;
            jni.set_int_field(copy, self.hash, jni.int_field(entry, self.hash)?)?;
            for slot in [self.key, self.value] {
                jni.store(copy, slot, jni.object_field(entry, slot.field))?;
            }
            jni.store(copy, self.next, first)?;
            first = Some(copy);
        }
        first
    }
}
