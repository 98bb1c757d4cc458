//! What keeps objects alive from outside the heap.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::rc::Rc;

use idhash_graph::{Gap, Id, RootKind, Strength};
use idhash_header::vm::class_name;

use super::contents::StaticNames;
use super::reader::HeapReader;
use crate::heap::loaders::Keeper;
use crate::heap::objects::Objects;
use crate::heap::{Result, stacks};
use crate::memory::{Cached, PAGE_BYTES};
use crate::runtime::frames::{Frames, Slot};
use crate::runtime::handles::{self, HandleAreas};
use crate::runtime::methods::Method;
use crate::runtime::threads::{Held, JavaThread, Threads};
use crate::runtime::{Jvm, Klass};

/// How much of a running thread's stack is searched for words that look like references.
const MAX_RUNNING_STACK_BYTES: u64 = 1 << 20;
/// Code that calls nothing may keep values this far below the stack pointer.
const RED_ZONE_BYTES: u64 = 128;

/// Where to read a root again, after its object may have moved.
#[derive(Clone, Copy)]
enum Place {
    /// At this offset in the class's `Class` object.
    Static(Klass, u32),
    Mirror(Klass),
    Handle(u64),
    /// A slot of the thread at this address.
    Thread(u64, Slot),
    /// The object itself.
    Address(u64),
}

#[derive(Clone)]
enum Owner {
    Class,
    Thread(Rc<str>),
    /// With the method and the index of its current instruction.
    Stack(Rc<str>, Option<(Rc<Method>, u32)>),
    JniLocal(Rc<str>),
    JniGlobal,
    Vm,
}

#[derive(Clone)]
pub struct Root {
    place: Place,
    owner: Owner,
}

impl Root {
    pub(super) fn read(&self, objects: Objects) -> Option<Id> {
        match self.place {
            Place::Static(klass, offset) => {
                objects.in_field(objects.mirror_of(klass)? + u64::from(offset))
            }
            Place::Mirror(klass) => objects.mirror_of(klass),
            Place::Handle(slot) => objects.in_handle(slot),
            Place::Thread(thread, slot) => stacks::objects_in(objects, thread, &[slot])[0],
            Place::Address(address) => Some(objects.plain(address)),
        }
    }

    pub(super) fn kind(&self, jvm: &Jvm, statics: &mut StaticNames) -> RootKind {
        let class = |klass| RootKind::Class(jvm.classes.name(klass).unwrap_or_default());
        match (&self.owner, self.place) {
            (Owner::Class, Place::Static(klass, offset)) => statics
                .at(jvm, klass, offset)
                .map_or_else(|| class(klass), RootKind::Static),
            (Owner::Class, Place::Mirror(klass)) => class(klass),
            (Owner::Thread(name), _) => RootKind::Thread(name.to_string()),
            (Owner::Stack(name, frame), _) => {
                let frame = frame
                    .as_ref()
                    .map(|(method, index)| method.frame(*index).to_string());
                RootKind::Stack {
                    thread: name.to_string(),
                    frame,
                }
            }
            (Owner::JniLocal(name), _) => RootKind::JniLocal {
                thread: name.to_string(),
            },
            (Owner::JniGlobal, _) => RootKind::JniGlobal,
            (Owner::Vm | Owner::Class, _) => RootKind::Vm,
        }
    }
}

type Found = Vec<(Id, Root)>;

/// A class that is never unloaded.
struct Lasting {
    klass: Klass,
    mirror_slot: u64,
    /// Of two equally short paths the first is shown, so the application's own come first.
    rank: usize,
}

/// What is kept from one epoch to the next, so that the roots are read again quickly.
#[derive(Default)]
pub struct Roots {
    /// In the order of their slots.
    classes: Vec<Lasting>,
    loaders: BTreeSet<u64>,
    storages: Option<Option<Vec<u64>>>,
    handle_areas: Option<HandleAreas>,
    /// The words in each thread's stack and registers that may be references or leftovers.
    unmapped: Vec<(Rc<str>, Vec<u64>)>,
}

impl Roots {
    pub fn read(
        &mut self,
        reader: &mut HeapReader,
        threads: &Threads,
        strength: Strength,
    ) -> Result<Found> {
        let mut found = match strength {
            Strength::Strong => self.lasting(reader, threads)?,
            Strength::Passing => self.passing(reader, threads)?,
            Strength::Unsure => self.unsure(reader),
            _ => Vec::new(),
        };
        found.retain(|&(id, _)| reader.can_be_object(id));
        Ok(found)
    }

    fn list_classes(&mut self, reader: &mut HeapReader) -> Result<()> {
        let metadata = Cached::new(reader.heap.jvm.memory);
        let classes = reader.heap.jvm.classes.through(&metadata);
        let mut all = classes.all()?;
        all.retain(|&klass| {
            classes
                .loader_data(klass)
                .is_some_and(|data| reader.keeper(data) == Keeper::Jvm)
        });
        all.sort_by_cached_key(|&klass| {
            classes
                .name(klass)
                .map(|name| (class_name::is_of_jdk(&name), name))
        });
        self.loaders = all
            .iter()
            .filter_map(|&klass| classes.loader_data(klass))
            .collect();
        let lasting = |(rank, klass)| {
            Some(Lasting {
                klass,
                mirror_slot: classes.mirror_slot(klass)?,
                rank,
            })
        };
        self.classes = all.into_iter().enumerate().filter_map(lasting).collect();
        self.classes.sort_by_key(|class| class.mirror_slot);
        Ok(())
    }

    /// The statics of the classes that are never unloaded, the threads, and those classes.
    fn lasting(&mut self, reader: &mut HeapReader, threads: &Threads) -> Result<Found> {
        if self.classes.is_empty() {
            self.list_classes(reader)?;
        }
        let mirrors = self
            .classes
            .iter()
            .filter_map(|class| Some((reader.in_handle(class.mirror_slot)?, class)));
        let mut mirrors: Vec<(Id, &Lasting)> = mirrors.filter(|&(mirror, _)| mirror != 0).collect();
        mirrors.sort_unstable_by_key(|&(mirror, _)| mirror);
        let mut statics = Vec::new();
        for &(mirror, class) in &mirrors {
            for offset in reader
                .object(mirror)
                .and_then(|it| reader.static_offsets(it))
                .into_iter()
                .flatten()
            {
                if let Some(target) = reader
                    .in_slot(mirror + u64::from(offset))
                    .filter(|&target| target != 0)
                {
                    statics.push((class.rank, offset, class.klass, target));
                }
            }
        }
        statics.sort_unstable();
        let of_class = |place| Root {
            place,
            owner: Owner::Class,
        };
        let mut found: Found = statics
            .into_iter()
            .map(|(_, offset, klass, id)| (id, of_class(Place::Static(klass, offset))))
            .collect();

        let cached = Cached::new(reader.heap.access.memory);
        let objects = Objects {
            heap: reader.heap,
            memory: &cached,
        };
        for thread in threads.all()? {
            for held in [Some(thread.object), thread.mounted].into_iter().flatten() {
                let Some(object) = objects.held(held) else {
                    continue;
                };
                let name = objects
                    .text(&object, "java.lang.Thread.name")
                    .unwrap_or_default();
                let place = match held {
                    Held::Directly(address) => Place::Address(address),
                    Held::InHandle(slot) => Place::Handle(slot),
                };
                found.push((
                    object.address,
                    Root {
                        place,
                        owner: Owner::Thread(name.into()),
                    },
                ));
            }
        }
        found.extend(
            mirrors
                .into_iter()
                .map(|(mirror, class)| (mirror, of_class(Place::Mirror(class.klass)))),
        );
        Ok(found)
    }

    /// The threads' frames and handles, JNI's references and the VM's own.
    fn passing(&mut self, reader: &mut HeapReader, threads: &Threads) -> Result<Found> {
        let (heap, jvm, mut found) = (reader.heap, reader.heap.jvm, Found::new());
        // The JVM frees compiled code, so what was learnt about it in an earlier epoch may be wrong by now.
        let metadata = Cached::new(jvm.memory);
        let frames = Frames::read(jvm.classes.through(&metadata), threads).ok();
        let mut running_classes = HashSet::new();
        self.unmapped.clear();
        for thread in threads.all()? {
            let cached = Cached::new(heap.access.memory);
            let objects = Objects {
                heap,
                memory: &cached,
            };
            let mut roots = Vec::new();
            let name = name_of(objects, &thread);
            let mut of_thread = OfThread {
                objects,
                threads,
                thread: &thread,
                name,
                gaps: &mut reader.gaps,
            };
            let mut unmapped = of_thread.frames(frames.as_ref(), &mut running_classes, &mut roots);
            unmapped.extend(of_thread.own_references(&mut roots));
            of_thread.handles(&mut self.handle_areas, &mut roots);
            unmapped.extend(of_thread.read_all(roots, &mut found));
            self.unmapped.push((of_thread.name, unmapped));
        }

        let (classes, objects) = (
            jvm.classes.through(&metadata),
            Objects {
                heap,
                memory: &metadata,
            },
        );
        let storages = self
            .storages
            .get_or_insert_with(|| handles::storages_of_vm(jvm.tables));
        let of_vm = storages
            .as_ref()
            .and_then(|storages| handles::of_vm(jvm.tables, storages));
        let of_loaders = self
            .loaders
            .iter()
            .map(|&data| (handles::of_loader(&classes, data), Owner::Vm));
        let stores = [
            (handles::global(jvm.tables), Owner::JniGlobal),
            (of_vm, Owner::Vm),
        ];
        for (slots, owner) in stores.into_iter().chain(of_loaders) {
            if slots.is_none() {
                reader.gaps.insert(Gap::UnreadableHandles);
            }
            let roots = slots.into_iter().flatten().map(|slot| Root {
                place: Place::Handle(slot),
                owner: owner.clone(),
            });
            found.extend(roots.filter_map(|root| Some((root.read(objects)?, root))));
        }
        if !handles::are_all_in_storages(jvm.tables) {
            reader.gaps.insert(Gap::UnexportedVmRoots);
            // In those releases a monitor keeps its object, which native code may have entered and let go of.
            for monitor in jvm
                .monitors
                .through(&metadata)
                .in_use()
                .into_iter()
                .flatten()
                .filter(|it| it.is_held())
            {
                let root = |id| {
                    (
                        id,
                        Root {
                            place: Place::Address(id),
                            owner: Owner::Vm,
                        },
                    )
                };
                found.extend(objects.of_monitor(&monitor).map(root));
            }
        }
        if reader.pages.is_of_one_epoch() {
            let ids: BTreeSet<Id> = found.iter().map(|&(id, _)| id).collect();
            let no_objects: HashSet<Id> = ids
                .into_iter()
                .filter(|&id| !reader.is_object(id))
                .collect();
            found.retain(|(id, _)| !no_objects.contains(id));
        }
        Ok(found)
    }

    fn unsure(&mut self, reader: &mut HeapReader) -> Found {
        let mut found = Found::new();
        for (name, words) in std::mem::take(&mut self.unmapped) {
            let root = |id| {
                (
                    id,
                    Root {
                        place: Place::Address(id),
                        owner: Owner::Stack(name.clone(), None),
                    },
                )
            };
            found.extend(
                words
                    .into_iter()
                    .flat_map(|word| reader.readings_of(word))
                    .map(root),
            );
        }
        found
    }
}

fn name_of(objects: Objects, thread: &JavaThread) -> Rc<str> {
    let object = thread
        .mounted
        .and_then(|held| objects.held(held))
        .or_else(|| objects.held(thread.object));
    object
        .and_then(|object| objects.text(&object, "java.lang.Thread.name"))
        .unwrap_or_default()
        .into()
}

/// Reads the roots of one thread.
struct OfThread<'t> {
    objects: Objects<'t>,
    threads: &'t Threads<'t>,
    thread: &'t JavaThread,
    name: Rc<str>,
    gaps: &'t mut BTreeSet<Gap>,
}

impl OfThread<'_> {
    /// Gives the words that no map describes.
    fn frames(
        &mut self,
        frames: Option<&Frames>,
        running_classes: &mut HashSet<Klass>,
        roots: &mut Vec<Root>,
    ) -> Vec<u64> {
        let (objects, thread) = (self.objects, self.thread);
        let Some(stack) = frames
            .and_then(|frames| stacks::of_thread(objects, self.threads, frames, thread, true))
        else {
            return self.words_of_running(thread.stack.end);
        };
        // gcore writes zeros for a mapping that holds a guard page of glibc 2.42 or later.
        let is_blank = || {
            objects
                .memory
                .bytes(thread.anchor.sp, 64)
                .is_none_or(|it| it.iter().all(|&byte| byte == 0))
        };
        if !stack.is_complete && is_blank() {
            self.gaps.insert(Gap::LostStack);
        }
        let in_frame =
            |frame: usize| Owner::Stack(self.name.clone(), stack.frames.get(frame).cloned());
        for slot in stack
            .references
            .iter()
            .chain(&stack.monitors)
            .chain(&stack.constants)
        {
            roots.push(Root {
                place: Place::Thread(thread.address, *slot),
                owner: in_frame(slot.frame),
            });
        }
        for (frame, (method, _)) in stack.frames.iter().enumerate() {
            if running_classes.insert(method.klass) {
                roots.push(Root {
                    place: Place::Mirror(method.klass),
                    owner: in_frame(frame),
                });
            }
        }
        for &(first, callee_sp) in &stack.handle_blocks {
            self.jni_locals(first, callee_sp, roots);
        }
        let mut words: Vec<u64> = stack
            .unmapped
            .into_iter()
            .flat_map(|range| self.words_in(range))
            .collect();
        if thread.is_in_vm {
            // The VM's own code keeps references in its variables until it blocks.
            words.extend(self.words_of_running(if thread.anchor.sp == 0 {
                thread.stack.end
            } else {
                thread.anchor.sp
            }));
        }
        words
    }

    /// Those in the VM's record of the thread. Gives the ones that can stand for several objects.
    fn own_references(&self, roots: &mut Vec<Root>) -> Vec<u64> {
        let (objects, mut doubtful) = (self.objects, Vec::new());
        for &address in self
            .thread
            .lock_stack
            .iter()
            .chain(&self.thread.objects_in_transit)
        {
            match objects
                .heap
                .references
                .readings(address, |it| objects.memory.get(it))[..]
            {
                [id] => roots.push(Root {
                    place: Place::Address(id),
                    owner: Owner::Stack(self.name.clone(), None),
                }),
                _ => doubtful.push(address),
            }
        }
        doubtful
    }

    /// Adds what the roots hold to `found`. Gives the words of the slots whose object could not be told.
    fn read_all(&self, roots: Vec<Root>, found: &mut Found) -> Vec<u64> {
        let slot_of = |root: &Root| {
            if let Place::Thread(_, slot) = root.place {
                Some(slot)
            } else {
                None
            }
        };
        let slots: Vec<Slot> = roots.iter().filter_map(slot_of).collect();
        let mut in_slots =
            stacks::objects_in(self.objects, self.thread.address, &slots).into_iter();
        let mut doubtful = Vec::new();
        for root in roots {
            let slot = slot_of(&root);
            match if slot.is_some() {
                in_slots.next().flatten()
            } else {
                root.read(self.objects)
            } {
                Some(id) => found.push((id, root)),
                None => doubtful
                    .extend(slot.and_then(|slot| self.objects.memory.get::<u64>(slot.address))),
            }
        }
        doubtful
    }

    fn handles(&mut self, areas: &mut Option<HandleAreas>, roots: &mut Vec<Root>) {
        let (thread, tables) = (self.thread, self.objects.heap.jvm.tables);
        let owner = Owner::Stack(self.name.clone(), None);
        let root = |slot| Root {
            place: Place::Thread(thread.address, Slot::of_thread(slot)),
            owner: owner.clone(),
        };
        self.jni_locals(thread.local_handles, 0, roots);
        if areas.is_none() {
            *areas = HandleAreas::find(tables, thread.address);
        }
        match areas.and_then(|areas| areas.slots(tables.memory, thread.address)) {
            Some(slots) => roots.extend(slots.into_iter().map(root)),
            None => _ = self.gaps.insert(Gap::UnreadableHandles),
        }
    }

    fn jni_locals(&mut self, first_block: u64, callee_sp: u64, roots: &mut Vec<Root>) {
        let place = |slot| {
            Place::Thread(
                self.thread.address,
                Slot {
                    callee_sp,
                    ..Slot::of_thread(slot)
                },
            )
        };
        let root = |slot| Root {
            place: place(slot),
            owner: Owner::JniLocal(self.name.clone()),
        };
        match handles::local(self.objects.heap.jvm.tables, first_block) {
            Some(slots) => roots.extend(slots.into_iter().map(root)),
            None => _ = self.gaps.insert(Gap::UnreadableHandles),
        }
    }

    fn words_in(&mut self, range: Range<u64>) -> Vec<u64> {
        let start = range.start & !7;
        self.objects
            .memory
            .array(start, range.end.saturating_sub(start).div_ceil(8))
            .unwrap_or_else(|| {
                self.gaps.insert(Gap::LostStack);
                Vec::new()
            })
    }

    /// Its registers, and its stack up to `end`. Without the registers, that proves nothing.
    fn words_of_running(&mut self, end: u64) -> Vec<u64> {
        let (memory, stack) = (self.objects.heap.access.memory, &self.thread.stack);
        let stopped = self
            .threads
            .tid(self.thread)
            .and_then(|tid| memory.native_threads().all_registers(tid));
        if let Some((sp, mut words)) = stopped.filter(|(sp, _)| stack.contains(sp)) {
            words.extend(self.words_in(sp - RED_ZONE_BYTES..end));
            return words;
        }
        self.gaps.insert(Gap::RunningThreads);
        // A stack seems to end at the first page that has never been written to. Its top has the thread's own
        // variables, which can be all zeros too.
        let pages = stack.start.max(end.saturating_sub(MAX_RUNNING_STACK_BYTES)) / PAGE_BYTES
            ..end / PAGE_BYTES;
        let copies = pages
            .rev()
            .map_while(|page| memory.array::<u64>(page * PAGE_BYTES, PAGE_BYTES / 8));
        let is_unused = |words: &Vec<u64>| words.iter().all(|&word| word == 0);
        copies
            .skip_while(is_unused)
            .take_while(|words| !is_unused(words))
            .flatten()
            .collect()
    }
}
