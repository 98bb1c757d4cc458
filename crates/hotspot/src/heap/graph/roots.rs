//! What keeps objects alive from outside the heap.

mod of_thread;

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use idhash_graph::{Gap, Id, RootKind, Strength};
use idhash_header::vm::class_name;

use self::of_thread::{OfThread, name_of};
use super::contents::StaticNames;
use super::reader::HeapReader;
use crate::heap::loaders::Keeper;
use crate::heap::objects::Objects;
use crate::heap::{Result, stacks};
use crate::memory::Cached;
use crate::runtime::frames::{Frames, Slot};
use crate::runtime::handles::{self, HandleAreas};
use crate::runtime::methods::Method;
use crate::runtime::threads::{Held, Threads};
use crate::runtime::{Jvm, Klass};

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
        let mut all = Vec::new();
        for klass in classes.all()? {
            if let Some(data) = classes.loader_data(klass)
                && reader.keeper(data)? == Keeper::Jvm
            {
                all.push(klass);
            }
        }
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
