//! What is changed in the JDK's hash tables, so that every walk over one asks the agent for its order.
//!
//! Most walks read the array of buckets once, and follow `next` from each. They get an array with one entry in each
//! bucket, and no longer follow `next`. A `HashMap`'s iterator is often asked for one entry only, so it is left as it
//! is, and the agent overrules its choice of the next entry.

use super::class_file::{ClassFile, Code, FIELD, INTERFACE_METHOD, METHOD};

/// The class of our natives. It is in a package of `java.base`, so that the tables may call it.
pub const NATIVES: &str = "java/util/IdhashOrder";
/// The field that a `HashMap`'s iterator gains: its entries, or null if it takes them as they come.
pub const ORDER: &str = "idhashOrder";
pub const TAKES_WALKER: &str = "(Ljava/lang/Object;)V";

pub const HASH_MAP_BUCKETS: &str = "(Ljava/lang/Object;)[Ljava/util/HashMap$Node;";
pub const HASHTABLE_BUCKETS: &str = "(Ljava/lang/Object;)[Ljava/util/Hashtable$Entry;";
pub const WEAK_BUCKETS: &str = "(Ljava/lang/Object;)[Ljava/util/WeakHashMap$Entry;";

const HASH_ITERATOR: &str = "java/util/HashMap$HashIterator";
const WEAK_ITERATOR: &str = "java/util/WeakHashMap$HashIterator";
const WEAK_TABLE: &str = "[Ljava/util/WeakHashMap$Entry;";

const NOP: u8 = 0;
const ACONST_NULL: u8 = 1;
const SIPUSH: u8 = 17;
const ALOAD_0: u8 = 42;
const POP: u8 = 87;
const ARETURN: u8 = 176;
const RETURN: u8 = 177;
const GETFIELD: u8 = 180;
const INVOKEVIRTUAL: u8 = 182;
const INVOKESPECIAL: u8 = 183;
const INVOKESTATIC: u8 = 184;
const INVOKEINTERFACE: u8 = 185;

// The characteristics of a spliterator. With CONCURRENT it promises no size, which a weak table cannot keep.
const DISTINCT: u16 = 0x0001;
const CONCURRENT: u16 = 0x1000;

#[derive(Clone, Copy)]
enum Edit {
    /// Takes the buckets from the native `buckets` of this descriptor.
    AskForBuckets(&'static str),
    /// Takes the buckets from the iterator's own field, in place of its map's.
    UseOwnBuckets,
    IgnoreChains,
    /// Calls this native with `this` before it returns.
    EndWith(&'static str),
    /// Becomes a spliterator over the iterator, with these characteristics.
    SplitIterator(u16),
    SplitKeySet,
}

use Edit::*;

const HASH_MAP_WALK: &[Edit] = &[AskForBuckets(HASH_MAP_BUCKETS), IgnoreChains];
const HASHTABLE_WALK: &[Edit] = &[AskForBuckets(HASHTABLE_BUCKETS), IgnoreChains];
const WEAK_WALK: &[Edit] = &[AskForBuckets(WEAK_BUCKETS), IgnoreChains];

/// The methods that JDK 8 and 11 lack.
const NEWER: [&str; 2] = ["keysToArray", "valuesToArray"];

type Methods = &'static [(&'static str, &'static [Edit])];

const CLASSES: [(&str, Methods); 15] = [
    (
        "java/util/HashMap",
        &[
            ("forEach", HASH_MAP_WALK),
            ("replaceAll", HASH_MAP_WALK),
            (NEWER[0], HASH_MAP_WALK),
            (NEWER[1], HASH_MAP_WALK),
        ],
    ),
    (
        "java/util/HashMap$KeySet",
        &[
            ("forEach", HASH_MAP_WALK),
            ("spliterator", &[SplitIterator(DISTINCT)]),
        ],
    ),
    (
        "java/util/HashMap$Values",
        &[
            ("forEach", HASH_MAP_WALK),
            ("spliterator", &[SplitIterator(0)]),
        ],
    ),
    (
        "java/util/HashMap$EntrySet",
        &[
            ("forEach", HASH_MAP_WALK),
            ("spliterator", &[SplitIterator(DISTINCT)]),
        ],
    ),
    (
        HASH_ITERATOR,
        &[
            ("<init>", &[EndWith("startIterator")]),
            ("nextNode", &[EndWith("stepIterator")]),
        ],
    ),
    ("java/util/HashSet", &[("spliterator", &[SplitKeySet])]),
    (
        "java/util/Hashtable",
        &[("forEach", HASHTABLE_WALK), ("replaceAll", HASHTABLE_WALK)],
    ),
    (
        "java/util/Hashtable$Enumerator",
        &[
            ("<init>", &[EndWith("startDownwards")]),
            ("nextElement", &[IgnoreChains]),
        ],
    ),
    (
        "java/util/WeakHashMap",
        &[("forEach", WEAK_WALK), ("replaceAll", WEAK_WALK)],
    ),
    (
        "java/util/WeakHashMap$KeySet",
        &[("spliterator", &[SplitIterator(DISTINCT | CONCURRENT)])],
    ),
    (
        "java/util/WeakHashMap$Values",
        &[("spliterator", &[SplitIterator(CONCURRENT)])],
    ),
    (
        "java/util/WeakHashMap$EntrySet",
        &[("spliterator", &[SplitIterator(DISTINCT | CONCURRENT)])],
    ),
    (
        WEAK_ITERATOR,
        &[
            ("<init>", &[EndWith("startDownwards")]),
            ("hasNext", &[UseOwnBuckets, IgnoreChains]),
            ("nextEntry", &[IgnoreChains]),
        ],
    ),
    (
        "java/util/concurrent/ConcurrentHashMap$Traverser",
        &[("<init>", &[EndWith("startTraverser")])],
    ),
    (
        "java/util/concurrent/ConcurrentHashMap$BulkTask",
        &[("<init>", &[EndWith("startTraverser")])],
    ),
];

pub fn classes() -> impl Iterator<Item = &'static str> {
    CLASSES.iter().map(|(class, _)| *class)
}

/// A class can gain fields only as it is first loaded, which is too early for it to call the agent.
pub fn add_fields(class: &str, file: &mut ClassFile) {
    match class {
        HASH_ITERATOR => file.add_field(ORDER, "[Ljava/lang/Object;"),
        WEAK_ITERATOR => file.add_field("table", WEAK_TABLE),
        _ => {}
    }
}

/// `None` if a method is not as every known JDK has it.
pub fn change_walks(class: &str, file: &mut ClassFile) -> Option<()> {
    let (_, methods) = CLASSES.iter().find(|(name, _)| *name == class)?;
    for (method, edits) in *methods {
        let found = file.edit(method, &|file, code| {
            edits.iter().try_for_each(|edit| edit.apply(file, code))
        })?;
        if found == 0 && !NEWER.contains(method) {
            return None;
        }
    }
    Some(())
}

impl Edit {
    fn apply(self, file: &mut ClassFile, code: &mut Code) -> Option<()> {
        match self {
            AskForBuckets(descriptor) => {
                let [high, low] = file.reference(METHOD, NATIVES, "buckets", descriptor);
                for at in uses(file, code, &["table", "getTable"])? {
                    code.instructions[at..at + 3].copy_from_slice(&[INVOKESTATIC, high, low]);
                }
            }
            UseOwnBuckets => {
                let [high, low] = file.reference(FIELD, WEAK_ITERATOR, "table", WEAK_TABLE);
                let maps = uses(file, code, &["this$0"])?;
                for at in uses(file, code, &["table"])? {
                    let map = maps.iter().find(|&&map| map + 3 == at)?;
                    code.instructions[*map..at + 3]
                        .copy_from_slice(&[NOP, NOP, NOP, GETFIELD, high, low]);
                }
            }
            IgnoreChains => {
                for at in uses(file, code, &["next"])? {
                    code.instructions[at..at + 3].copy_from_slice(&[POP, ACONST_NULL, NOP]);
                }
            }
            EndWith(native) => {
                let is_exit = |at: &usize| [ARETURN, RETURN].contains(&code.instructions[*at]);
                if code.starts()?.into_iter().find(is_exit)? != code.instructions.len() - 1 {
                    return None;
                }
                let [high, low] = file.reference(METHOD, NATIVES, native, TAKES_WALKER);
                let exit = code.instructions.pop()?;
                code.instructions
                    .extend([ALOAD_0, INVOKESTATIC, high, low, exit]);
                code.max_stack += 1;
            }
            SplitIterator(characteristics) => {
                let descriptor = "(Ljava/util/Collection;I)Ljava/util/Spliterator;";
                let split =
                    file.reference(METHOD, "java/util/Spliterators", "spliterator", descriptor);
                code.replace(
                    [
                        &[ALOAD_0, SIPUSH][..],
                        &characteristics.to_be_bytes(),
                        &[INVOKESTATIC],
                        &split,
                        &[ARETURN],
                    ]
                    .concat(),
                );
            }
            SplitKeySet => {
                let map = file.reference(FIELD, "java/util/HashSet", "map", "Ljava/util/HashMap;");
                let keys =
                    file.reference(METHOD, "java/util/HashMap", "keySet", "()Ljava/util/Set;");
                let split = file.reference(
                    INTERFACE_METHOD,
                    "java/util/Set",
                    "spliterator",
                    "()Ljava/util/Spliterator;",
                );
                code.replace(
                    [
                        &[ALOAD_0, GETFIELD][..],
                        &map,
                        &[INVOKEVIRTUAL],
                        &keys,
                        &[INVOKEINTERFACE],
                        &split,
                        &[1, 0, ARETURN],
                    ]
                    .concat(),
                );
            }
        }
        Some(())
    }
}

/// The instructions that read a field or call a method of one of these names; `None` if there is none.
fn uses(file: &ClassFile, code: &Code, names: &[&str]) -> Option<Vec<usize>> {
    let mut starts = code.starts()?;
    starts.retain(|&at| {
        [GETFIELD, INVOKEVIRTUAL, INVOKESPECIAL].contains(&code.instructions[at])
            && file
                .name_of_reference(&code.instructions[at + 1..])
                .is_some_and(|name| names.contains(&name))
    });
    Some(starts).filter(|starts| !starts.is_empty())
}
