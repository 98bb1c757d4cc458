//! What holds objects from outside the heap, in the terms that a running JVM is read in.
//!
//! A dump lists fewer roots than the JVM has, and some that are none. The static fields of the built-in loaders' classes
//! are added here. The frames of a parked virtual thread become references of the object that holds those frames.

use foldhash::{HashMap, HashSet};

use super::heap::{Heap, Held};
use crate::classes::Classes;
use crate::records::{ClassDump, Root, RootSite};
use crate::scan::Scan;
use crate::stacks::Stacks;
use idhash_graph::{Id, Strength};
use idhash_header::vm::class_name;

const VIRTUAL_THREAD: &str = "java/lang/VirtualThread";

#[derive(Clone, Copy)]
pub enum Kind {
    /// A class, and the position of the field among its statics.
    Static(u64, u32),
    Class,
    Thread(u32),
    Stack {
        thread: u32,
        depth: Option<u32>,
    },
    JniLocal(u32),
    JniGlobal,
    Vm,
}

#[derive(Default)]
pub struct Roots {
    pub all: Vec<(Id, Strength, Kind)>,
    /// The `Thread` objects, by their serial numbers.
    pub threads: HashMap<u32, Id>,
    /// What the global references hold. The VM's list of its archived objects is among these.
    pub global: HashSet<Id>,
    /// The classes that are never unloaded.
    pub lasting: HashSet<u64>,
    /// The other classes, by their loaders.
    pub loaded: Held,
    /// What is in the frames of each stack chunk.
    pub in_chunks: Held,
    /// Some virtual threads have frames, and the dump has none of them.
    pub lacks_frames: bool,
    /// The application has defined a hidden class. That can hold any object as its class data, which is not dumped.
    pub may_lack_class_data: bool,
}

impl Roots {
    pub fn of(scan: &Scan, dumped: Vec<Root>, heap: &mut Heap) -> Roots {
        let (classes, mut roots) = (&scan.classes, Roots::default());
        let lasting = roots.sort_classes(classes, heap);
        for class in &lasting {
            for (position, &(name, _, object)) in (0..).zip(&class.statics) {
                if object != 0 && !classes.is_of_the_vm(name) {
                    roots.all.push((
                        object,
                        Strength::Strong,
                        Kind::Static(class.address, position),
                    ));
                }
            }
        }

        let chunks = roots.add_threads(classes, &scan.stacks, &dumped, heap);
        roots.all.extend(
            lasting
                .iter()
                .map(|class| (class.address, Strength::Strong, Kind::Class)),
        );
        for Root { object, site } in dumped {
            let kind = match site {
                RootSite::Frame { thread, depth } => match chunks.get(&thread) {
                    Some(&chunk) => {
                        roots.in_chunks.entry(chunk).or_default().push(object);
                        continue;
                    }
                    None => Kind::Stack { thread, depth },
                },
                RootSite::JniLocal { thread } => Kind::JniLocal(thread),
                RootSite::JniGlobal => {
                    roots.global.insert(object);
                    Kind::JniGlobal
                }
                RootSite::Other => Kind::Vm,
                RootSite::Thread { .. } => continue,
            };
            roots.all.push((object, Strength::Passing, kind));
        }
        roots.all.extend(
            scan.tally
                .held_by_classes
                .iter()
                .map(|&object| (object, Strength::Unsure, Kind::Vm)),
        );

        // A dump leaves out some archived objects that it lists as roots.
        roots
            .all
            .retain(|(object, ..)| classes.dumped.contains_key(object) || heap.has(*object));
        roots.lacks_frames = chunks.is_empty()
            && scan.tally.stack_words.sum > 0
            && !roots.has_virtual_thread(classes, heap);
        roots
    }

    /// Gives the classes that are never unloaded. Of two equally short paths the first is shown, so the application's
    /// come first.
    fn sort_classes<'c>(&mut self, classes: &'c Classes, heap: &mut Heap) -> Vec<&'c ClassDump> {
        let mut all: Vec<(String, &ClassDump)> = classes
            .dumped
            .values()
            .map(|it| (classes.name(it.address), it))
            .collect();
        all.sort_by_cached_key(|(name, class)| {
            (class_name::is_of_jdk(name), name.clone(), class.address)
        });
        let mut lasting = Vec::new();
        for (name, class) in all {
            let loader = heap
                .class_of(class.loader)
                .map(|loader| classes.name(loader));
            let is_built_in = class.loader == 0
                || loader.is_some_and(|name| class_name::is_built_in_loader(&name));
            // A hidden class lives by its own `Class` object, unless it was tied to its loader, as a lambda's is.
            let may_stand_alone = name.contains("/0x") && !name.contains("$$Lambda");
            self.may_lack_class_data |= may_stand_alone && !class_name::is_of_jdk(&name);
            match (may_stand_alone, is_built_in) {
                (true, true) => self
                    .all
                    .push((class.address, Strength::Unsure, Kind::Class)),
                (true, false) => {}
                (false, true) => lasting.push(class),
                (false, false) => self
                    .loaded
                    .entry(class.loader)
                    .or_default()
                    .push(class.address),
            }
        }
        self.lasting = lasting.iter().map(|class| class.address).collect();
        lasting
    }

    /// Adds the threads, and the classes whose code they run. Gives the stack chunk of each parked virtual thread.
    fn add_threads(
        &mut self,
        classes: &Classes,
        stacks: &Stacks,
        dumped: &[Root],
        heap: &mut Heap,
    ) -> HashMap<u32, Id> {
        let mut chunks = HashMap::default();
        for &Root { object, site } in dumped {
            let RootSite::Thread { serial } = site else {
                continue;
            };
            if self.threads.insert(serial, object).is_some() {
                continue;
            }
            let running = (0..).zip(stacks.running_classes(serial));
            let running = running.filter(|(_, class)| *class != 0 && !self.lasting.contains(class));
            if let Some(chunk) = chunk_if_parked(classes, object, heap) {
                chunks.insert(serial, chunk);
                self.in_chunks
                    .entry(chunk)
                    .or_default()
                    .extend(running.map(|(_, class)| class));
                // It is no root, unless the JVM keeps it for a monitor that it waits for.
                self.all
                    .push((object, Strength::Unsure, Kind::Thread(serial)));
            } else {
                let in_frame = |depth| Kind::Stack {
                    thread: serial,
                    depth: Some(depth),
                };
                self.all.extend(
                    running.map(|(depth, class)| (class, Strength::Passing, in_frame(depth))),
                );
                self.all
                    .push((object, Strength::Strong, Kind::Thread(serial)));
            }
        }
        chunks
    }

    fn has_virtual_thread(&self, classes: &Classes, heap: &mut Heap) -> bool {
        let mut of_threads = self
            .threads
            .values()
            .filter_map(|&thread| heap.class_of(thread));
        of_threads.any(|class| classes.internal_name(class) == VIRTUAL_THREAD.as_bytes())
    }

    /// Those that are not parked virtual threads.
    pub fn running_threads(&self) -> u64 {
        self.all
            .iter()
            .filter(|root| matches!(root, (_, Strength::Strong, Kind::Thread(_))))
            .count() as u64
    }

    pub fn bytes(&self) -> u64 {
        let held = |held: &Held| {
            held.values()
                .map(|objects| 64 + 8 * objects.capacity())
                .sum::<usize>()
        };
        let all = self.all.capacity() * size_of::<(Id, Strength, Kind)>();
        (all + 20 * (self.threads.capacity() + self.global.capacity())
            + held(&self.loaded)
            + held(&self.in_chunks)) as u64
    }
}

fn chunk_if_parked(classes: &Classes, thread: Id, heap: &mut Heap) -> Option<Id> {
    if heap
        .follow(classes, thread, VIRTUAL_THREAD, "carrierThread")
        .is_some()
    {
        return None;
    }
    let continuation = heap.follow(classes, thread, VIRTUAL_THREAD, "cont")?;
    heap.follow(
        classes,
        continuation,
        "jdk/internal/vm/Continuation",
        "tail",
    )
}
