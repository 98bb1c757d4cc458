//! The slots outside the heap that keep objects alive: JNI references, and the VM's own.
//!
//! The tables do not describe these stores, so each layout is proved on what is read before it is believed.

use std::collections::HashSet;
use std::iter::successors;

use super::classes::{Classes, Klass};
use super::tables::Tables;
use crate::memory::{Memory, PAGE_BYTES, is_pointer};

const MAX_BLOCKS: usize = 1 << 20;

/// A block of an `OopStorage` has this many slots, then a bit for each that is in use, then its storage's address.
const STORAGE_SLOTS: u64 = 64;
/// A chunk of a class loader's handles has this many slots, then how many are in use, then the next chunk.
const CHUNK_SLOTS: u64 = 32;

/// More storages than any release has, and more bytes than the data of libjvm takes.
const MAX_STORAGES: u64 = 32;
const MAX_DATA_BYTES: u64 = 16 << 20;

fn chain(first: u64, next: impl Fn(u64) -> Option<u64>) -> impl Iterator<Item = u64> {
    let mut seen = HashSet::new();
    successors(Some(first).filter(is_pointer), move |&at| next(at))
        .take_while(move |&at| seen.insert(at))
        .take(MAX_BLOCKS)
}

/// The slots of a chain of `JNIHandleBlock`s. Those that were freed hold 0 or a link, which is no object.
fn in_blocks(tables: &Tables, first: u64) -> Option<Vec<u64>> {
    let capacity = tables
        .constant("JNIHandleBlock::block_size_in_oops")
        .ok()?
        .clamp(0, 1024) as u32;
    let (mut slots, start) = (Vec::new(), tables.offset("JNIHandleBlock::_handles").ok()?);
    for block in chain(first, |block| {
        tables.follow(block, "JNIHandleBlock::_next").ok()
    }) {
        let top = tables
            .get::<u32>(block, "JNIHandleBlock::_top")
            .ok()
            .filter(|&top| top <= capacity)?;
        slots.extend((0..u64::from(top)).map(|index| block + start + 8 * index));
        // The blocks after one that is not full are leftovers.
        if top < capacity {
            break;
        }
    }
    Some(slots)
}

/// The slots of a native method's local references, with those of the frames that `PushLocalFrame` has covered.
pub fn local(tables: &Tables, first: u64) -> Option<Vec<u64>> {
    // After the link to the next block come one to the last, and one to the covered frame's first.
    let to_covered = tables.offset("JNIHandleBlock::_next").ok()? + 16;
    let frames = chain(first, |block| tables.memory.pointer(block + to_covered));
    Some(
        frames
            .map(|block| in_blocks(tables, block))
            .collect::<Option<Vec<_>>>()?
            .concat(),
    )
}

/// Where a thread has the arena in which the VM's own code keeps objects.
#[derive(Clone, Copy)]
pub struct HandleAreas {
    in_thread: u64,
    /// Of the arena's first chunk, its current one, and the ends of what is used and of that chunk.
    in_arena: u64,
}

impl HandleAreas {
    /// A thread points at two arenas, one right after the other, and this is the second.
    pub fn find(tables: &Tables, thread: u64) -> Option<HandleAreas> {
        let (memory, bytes) = (tables.memory, tables.size_of("Thread|JavaThread").ok()?);
        let all = (8..bytes).step_by(8).flat_map(|in_thread| {
            [8, 16, 24].map(|in_arena| HandleAreas {
                in_thread,
                in_arena,
            })
        });
        let is_arena = |areas: HandleAreas| areas.slots(memory, thread).is_some();
        all.into_iter().find(|&it| {
            is_arena(it)
                && is_arena(HandleAreas {
                    in_thread: it.in_thread - 8,
                    ..it
                })
        })
    }

    /// A chunk has the next one, its length, perhaps more, and then its slots.
    pub fn slots(self, memory: &dyn Memory, thread: u64) -> Option<Vec<u64>> {
        let arena = memory.pointer(thread + self.in_thread)?;
        let [first, current, used, end] = memory.array::<u64>(arena + self.in_arena, 4)?[..] else {
            return None;
        };
        let length = |chunk: u64| {
            memory
                .get::<u64>(Some(chunk).filter(is_pointer)? + 8)
                .filter(|&it| it < MAX_DATA_BYTES)
        };
        let header = end
            .checked_sub(current)?
            .checked_sub(length(current)?)
            .filter(|it| (16..=32).contains(it))?;
        let mut slots = Vec::new();
        for chunk in chain(first, |chunk| memory.pointer(chunk)) {
            let start = chunk + header;
            if chunk == current {
                slots.extend(
                    (start..Some(used).filter(|used| (start..=end).contains(used))?).step_by(8),
                );
                return Some(slots);
            }
            slots.extend((start..start + length(chunk)?).step_by(8));
            if slots.len() as u64 > MAX_DATA_BYTES {
                break;
            }
        }
        None
    }
}

/// The slots of JNI's global references.
pub fn global(tables: &Tables) -> Option<Vec<u64>> {
    let handles = tables.pointer("JNIHandles::_global_handles").ok()?;
    if tables.size_of("OopStorage").is_ok() {
        in_storage(tables, handles)
    } else {
        in_blocks(tables, handles)
    }
}

/// Until the threads' objects moved into storages, the VM kept its own in variables, and exported only some.
pub fn are_all_in_storages(tables: &Tables) -> bool {
    !tables.is_oop("JavaThread::_threadObj")
}

/// The slots in which the VM keeps objects for itself.
pub fn of_vm(tables: &Tables, storages: &[u64]) -> Option<Vec<u64>> {
    if !are_all_in_storages(tables) {
        let oops = tables
            .members
            .values()
            .filter(|it| it.is_static && it.type_name.to_lowercase().ends_with("oop"));
        return Some(oops.map(|member| member.place).collect());
    }
    Some(
        storages
            .iter()
            .map(|&storage| in_storage(tables, storage))
            .collect::<Option<Vec<_>>>()?
            .concat(),
    )
}

/// Its strong storages, but for JNI's. `None` if they cannot be found.
pub fn storages_of_vm(tables: &Tables) -> Option<Vec<u64>> {
    if !are_all_in_storages(tables) {
        return Some(Vec::new());
    }
    let statics = || tables.members.values().filter(|member| member.is_static);
    // All storages are in one array of libjvm, where JNI's is the only one that the tables name.
    let (memory, named) = (
        tables.memory,
        tables.address("JNIHandles::_global_handles").ok()?,
    );
    let jni = memory.pointer(named)?;
    let near = || {
        statics()
            .map(|member| member.place)
            .filter(|place| place.abs_diff(named) < MAX_DATA_BYTES)
    };
    let pages = (near().min()? & !(PAGE_BYTES - 1)..near().max()? + 64 * PAGE_BYTES)
        .step_by(PAGE_BYTES as usize);
    let words = pages.filter_map(|page| {
        Some(
            (page..)
                .step_by(8)
                .zip(memory.array::<u64>(page, PAGE_BYTES / 8)?),
        )
    });
    let name = |place: u64| storage_name(memory, memory.pointer(place)?);
    let neighbours = |place: u64| {
        let first = (0..MAX_STORAGES)
            .map_while(|back| place.checked_sub(8 * back))
            .take_while(|&it| name(it).is_some())
            .last()?;
        let all: Vec<_> = (first..)
            .step_by(8)
            .take(MAX_STORAGES as usize)
            .map_while(|it| Some((it, name(it)?)))
            .collect();
        all.iter()
            .any(|(_, name)| name == "VM Global")
            .then_some(all)
    };
    let storages = words
        .flatten()
        .filter(|&(place, word)| word == jni && place != named)
        .find_map(|(it, _)| neighbours(it))?;
    let strong = storages
        .into_iter()
        .filter(|(_, name)| !name.contains("Weak"))
        .filter_map(|(it, _)| memory.pointer(it));
    Some(strong.filter(|&storage| storage != jni).collect())
}

fn storage_name(memory: &dyn Memory, storage: u64) -> Option<String> {
    let name = memory.c_string(memory.pointer(storage)?, 64)?;
    (name.len() > 4
        && name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == ' '))
    .then_some(name)
}

/// A storage has its name, then its array of blocks: a capacity, a count, one more word, and the blocks.
fn in_storage(tables: &Tables, storage: u64) -> Option<Vec<u64>> {
    let memory = tables.memory;
    let array = memory.pointer(storage + 8)?;
    let [capacity, count] = memory.array::<u64>(array, 2)?[..] else {
        return None;
    };
    let mut slots = Vec::new();
    for block in memory.array::<u64>(
        array + 24,
        Some(count).filter(|&it| it <= capacity && it < MAX_BLOCKS as u64)?,
    )? {
        let [in_use, owner] = memory.array::<u64>(block.checked_add(8 * STORAGE_SLOTS)?, 2)?[..]
        else {
            return None;
        };
        if owner != storage {
            return None;
        }
        slots.extend(
            (0..STORAGE_SLOTS)
                .filter(|index| in_use >> index & 1 == 1)
                .map(|index| block + 8 * index),
        );
    }
    Some(slots)
}

/// What a class loader keeps alive: its classes, their constants, and the loaders that it depends on. The list lies
/// just before that of its classes, and is believed if it holds one of those.
pub fn of_loader(classes: &Classes, loader_data: u64) -> Option<Vec<u64>> {
    let (tables, memory) = (classes.tables, classes.memory);
    // JDK 8 has only the loaders that it depends on here, right behind the loader itself.
    if tables.is_oop("ClassLoaderData::_class_loader") {
        return Some(vec![
            loader_data + tables.offset("ClassLoaderData::_class_loader").ok()? + 8,
        ]);
    }
    let list = loader_data + tables.offset("ClassLoaderData::_klasses").ok()?;
    let mut loaded = chain(memory.get(list)?, |klass| {
        classes.link(klass, "Klass::_next_link")
    });
    let Some(known) = loaded.find_map(|klass| classes.mirror_slot(Klass(klass))) else {
        return Some(Vec::new());
    };
    let mut slots = Vec::new();
    for chunk in chain(memory.get(list.checked_sub(8)?)?, |chunk| {
        memory.pointer(chunk + 8 * CHUNK_SLOTS + 8)
    }) {
        let used = memory
            .get::<u32>(chunk + 8 * CHUNK_SLOTS)
            .map(u64::from)
            .filter(|&used| used <= CHUNK_SLOTS)?;
        slots.extend((0..used).map(|index| chunk + 8 * index));
    }
    slots.contains(&known).then_some(slots)
}
