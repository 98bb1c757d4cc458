//! What keeps objects alive from outside the heap.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use super::Gap;
use super::edges::{Graph, in_slot};
use crate::heap::loaders::Keeper;
use crate::heap::objects::Objects;
use crate::heap::{Result, stacks};
use crate::memory::{Cached, PAGE_BYTES};
use crate::model::methods::Method;
use crate::model::threads::{Held, JavaThread, Threads};
use crate::model::{Klass, handles};
use idhash_header::vm::class_name;

/// How much of a running thread's stack is searched for words that look like references.
const MAX_RUNNING_STACK_BYTES: u64 = 1 << 20;

/// Where to read a root again, after its object may have moved.
#[derive(Clone, Copy)]
pub enum Place {
    /// At this offset in the class's `Class` object.
    Static(Klass, u64),
    Mirror(Klass),
    Handle(u64),
    /// A slot of a frame, and whether it is narrow.
    Frame(u64, bool),
    /// The object itself.
    Address(u64),
}

#[derive(Clone)]
pub enum Kind {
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
    pub place: Place,
    pub kind: Kind,
}

impl Place {
    pub fn read(self, objects: Objects) -> Option<u64> {
        match self {
            Place::Static(klass, offset) => objects.in_field(objects.mirror_of(klass)? + offset),
            Place::Mirror(klass) => objects.mirror_of(klass),
            Place::Handle(slot) => objects.in_handle(slot),
            Place::Frame(slot, is_narrow) => objects.in_frame(slot, is_narrow),
            Place::Address(address) => Some(objects.plain(address)),
        }
    }

    fn of(held: Held) -> Place {
        match held {
            Held::Directly(address) => Place::Address(address),
            Held::InHandle(slot) => Place::Handle(slot),
        }
    }
}

/// Takes an object, and the root that holds it.
pub type Add<'a> = &'a mut dyn FnMut(u64, Root);

/// A part of a thread's stack whose words may be references or leftovers.
pub type Unmapped = (Rc<str>, Range<u64>);

fn name_of(objects: Objects, thread: &JavaThread) -> Rc<str> {
    let object = thread.mounted.and_then(|held| objects.held(held)).or_else(|| objects.held(thread.object));
    object.and_then(|object| objects.text(&object, "java.lang.Thread.name")).unwrap_or_default().into()
}

/// The statics of the classes that are never unloaded, those classes, and the threads. Of two equally short paths the
/// first is shown, so the application's own come first.
pub fn lasting(graph: &mut Graph, threads: &Threads, add: Add) -> Result<()> {
    let (heap, metadata) = (graph.heap, Cached::new(graph.heap.jvm.memory));
    let (classes, objects) = (heap.jvm.classes.through(&metadata), heap.objects());
    let mut all = classes.all()?;
    all.retain(|&klass| classes.loader_data(klass).is_some_and(|data| graph.keeper(data) == Keeper::Jvm));
    all.sort_by_cached_key(|&klass| classes.name(klass).map(|name| (class_name::is_of_jdk(&name), name)));
    let mut mirrors = Vec::new();
    for klass in all {
        let slot = classes.mirror_slot(klass);
        let Some(mirror) = slot.and_then(|slot| objects.in_handle(slot)).filter(|&mirror| mirror != 0) else {
            continue;
        };
        let mirror_object = graph.node(mirror).map(|node| graph.instance(node));
        for offset in mirror_object.and_then(|mirror| graph.static_offsets(&mirror)).into_iter().flatten() {
            let target = in_slot(heap, &mut graph.pages, mirror + offset).unwrap_or(0);
            add(target, Root { place: Place::Static(klass, offset), kind: Kind::Class });
        }
        mirrors.push((mirror, Root { place: Place::Mirror(klass), kind: Kind::Class }));
    }
    for thread in threads.all()? {
        for place in [Some(thread.object), thread.mounted].into_iter().flatten().map(Place::of) {
            let Some(object) = place.read(objects).and_then(|address| objects.at(address)) else { continue };
            let name = objects.text(&object, "java.lang.Thread.name").unwrap_or_default();
            add(object.address, Root { place, kind: Kind::Thread(name.into()) });
        }
    }
    mirrors.into_iter().for_each(|(mirror, root)| add(mirror, root));
    Ok(())
}

/// The threads' frames, JNI's references and the VM's own. Gives the parts of stacks that no map describes.
pub fn passing(graph: &mut Graph, threads: &Threads, add: Add) -> Result<Vec<Unmapped>> {
    let (jvm, objects, mut unmapped) = (graph.heap.jvm, graph.heap.objects(), Vec::new());
    let (mut add_slots, mut running_classes) = (
        |places: &mut dyn Iterator<Item = Place>, kind: &Kind, objects: Objects| {
            places.for_each(|place| add(place.read(objects).unwrap_or(0), Root { place, kind: kind.clone() }));
        },
        HashSet::new(),
    );
    for thread in threads.all()? {
        let cached = Cached::new(objects.memory);
        let (name, objects) = (name_of(objects, &thread), Objects { memory: &cached, ..objects });
        let stack = graph.frames.and_then(|frames| stacks::of_thread(objects, threads, frames, &thread, true));
        let Some(stack) = stack else {
            graph.gaps.insert(Gap::RunningThreads);
            unmapped.push((name, used_part(graph, &thread)));
            continue;
        };
        // gcore writes zeros for a mapping that holds a guard page of glibc 2.42 or later.
        let is_blank = || objects.memory.bytes(thread.anchor.sp, 64).is_none_or(|it| it.iter().all(|&byte| byte == 0));
        graph.gaps.extend((!stack.is_complete && is_blank()).then_some(Gap::LostStack));
        let in_frame = |frame: usize| Kind::Stack(name.clone(), stack.frames.get(frame).cloned());
        for slot in stack.references.iter().chain(&stack.monitors) {
            add_slots(&mut [Place::Frame(slot.address, slot.is_narrow)].into_iter(), &in_frame(slot.frame), objects);
        }
        for (frame, (method, _)) in stack.frames.iter().enumerate().filter(|(_, it)| running_classes.insert(it.0.klass))
        {
            add_slots(&mut [Place::Mirror(method.klass)].into_iter(), &in_frame(frame), objects);
        }
        let held = thread.lock_stack.iter().chain([&thread.pending_exception]);
        add_slots(&mut held.map(|&address| Place::Address(address)), &Kind::Stack(name.clone(), None), objects);
        for &first in stack.handle_blocks.iter().chain([&thread.local_handles]) {
            let slots = handles::in_blocks(jvm.tables, first);
            graph.gaps.extend(slots.is_none().then_some(Gap::UnreadableHandles));
            let mut places = slots.into_iter().flatten().map(|slot| Place::Frame(slot, false));
            add_slots(&mut places, &Kind::JniLocal(name.clone()), objects);
        }
        unmapped.extend(stack.unmapped.into_iter().map(|range| (name.clone(), range)));
    }

    let metadata = Cached::new(jvm.memory);
    let (classes, objects) = (jvm.classes.through(&metadata), Objects { memory: &metadata, ..objects });
    let mut lasting: HashSet<u64> = classes.all()?.into_iter().filter_map(|klass| classes.loader_data(klass)).collect();
    lasting.retain(|&data| graph.keeper(data) == Keeper::Jvm);
    let of_loaders = lasting.into_iter().map(|data| (handles::of_loader(&classes, data), Kind::Vm));
    for (slots, kind) in [(handles::global(jvm.tables), Kind::JniGlobal), (handles::of_vm(jvm.tables), Kind::Vm)]
        .into_iter()
        .chain(of_loaders)
    {
        graph.gaps.extend(slots.is_none().then_some(Gap::UnreadableHandles));
        add_slots(&mut slots.into_iter().flatten().map(Place::Handle), &kind, objects);
    }
    graph.gaps.extend((!handles::are_all_in_storages(jvm.tables)).then_some(Gap::UnexportedVmRoots));
    Ok(unmapped)
}

/// Without its stack pointer, a stack seems to end at the first page that has never been written to.
fn used_part(graph: &Graph, thread: &JavaThread) -> Range<u64> {
    let (memory, end) = (graph.heap.means.memory, thread.stack.end);
    let pages =
        (thread.stack.start.max(end.saturating_sub(MAX_RUNNING_STACK_BYTES)) / PAGE_BYTES..end / PAGE_BYTES).rev();
    let is_unused =
        |page: &u64| memory.bytes(page * PAGE_BYTES, PAGE_BYTES).is_none_or(|bytes| bytes.iter().all(|&it| it == 0));
    // The top of a stack has the thread's own variables, which can be all zeros too.
    pages.skip_while(is_unused).take_while(|page| !is_unused(page)).last().map_or(end, |page| page * PAGE_BYTES)..end
}

/// Every word in those parts that looks like a reference.
pub fn unsure(graph: &mut Graph, unmapped: Vec<Unmapped>, add: Add) {
    for (name, range) in unmapped {
        let root = |target| Root { place: Place::Address(target), kind: Kind::Stack(name.clone(), None) };
        if graph.each_word(range, |_, target| add(target, root(target))).is_none() {
            graph.gaps.insert(Gap::RunningThreads);
        }
    }
}
