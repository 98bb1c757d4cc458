//! What each object holds, by the collector's rules: its fields, its class, a class its statics, a loader its classes.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::Gap;
use super::pages::Pages;
use crate::heap::classes::{HeapClass, MetClasses, Sizing};
use crate::heap::loaders::{self, Keeper};
use crate::heap::objects::Instance;
use crate::heap::stacks::Chunk;
use crate::heap::{Heap, Result, collectors};
use crate::memory::ADDRESS_LIMIT;
use crate::model::frames::Frames;
use crate::model::{Shape, handles};
use idhash_header::mark::TAG_MASK;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    Strong,
    /// A word that would be a strong reference if it is one at all.
    Unsure,
    Soft,
    Weak,
}

/// The references that keep an object for a while. A finalizer's does so until it has run, and a phantom one not at all.
const REFERENCE_CLASSES: [(&str, Strength); 3] = [
    ("java.lang.ref.SoftReference", Strength::Soft),
    ("java.lang.ref.WeakReference", Strength::Weak),
    ("java.lang.ref.FinalReference", Strength::Weak),
];

/// How an object holds another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    /// A field or an element, at this offset.
    Slot(u64),
    Class,
    /// From a class to its resolved constants.
    Constants,
    /// From a loader, through the handle at this address.
    Handle(u64),
    /// A slot in a virtual thread's frames, at this offset.
    Frame(u64),
    /// A word at this offset that nothing describes.
    Word(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub address: u64,
    pub word: u64,
    /// An index into the graph's classes.
    pub class: usize,
}

/// What an object holds besides its instance fields.
#[derive(Clone, Copy)]
enum Extra {
    Nothing,
    Elements { base: u64 },
    FlatElements,
    Referent { offset: u64, strength: Strength },
    Mirror,
    Loader,
    Chunk,
    Unreadable,
}

struct Layout {
    offsets: Box<[u32]>,
    extra: Extra,
    /// Where the VM has the `Class` object, unless the class stays for good anyway.
    mirror_slot: Option<u64>,
}

pub struct Graph<'g> {
    pub heap: &'g Heap<'g>,
    pub frames: Option<&'g Frames<'g>>,
    pub pages: Pages<'g>,
    pub gaps: BTreeSet<Gap>,
    /// Where objects can be.
    pub bounds: Range<u64>,
    classes: MetClasses,
    layouts: Vec<Layout>,
    keepers: HashMap<u64, Keeper>,
}

impl<'g> Graph<'g> {
    pub fn new(heap: &'g Heap<'g>, frames: Option<&'g Frames<'g>>) -> Result<Graph<'g>> {
        let is_lazy = heap.references.are_lazy();
        Ok(Graph {
            heap,
            frames,
            pages: Pages::new(heap),
            gaps: is_lazy.then_some(Gap::LazyCollector).into_iter().collect(),
            bounds: if is_lazy { 1..ADDRESS_LIMIT } else { collectors::reserved(heap.jvm.tables)? },
            classes: MetClasses::default(),
            layouts: Vec::new(),
            keepers: HashMap::new(),
        })
    }

    pub fn class(&self, index: usize) -> &HeapClass {
        &self.classes.all[index]
    }

    pub fn instance(&self, node: Node) -> Instance {
        Instance { address: node.address, word: node.word, class: self.classes.all[node.class].clone() }
    }

    pub fn keeper(&mut self, loader_data: u64) -> Keeper {
        *self.keepers.entry(loader_data).or_insert_with(|| loaders::keeper(self.heap.objects(), loader_data))
    }

    /// `None` if no object is there, or only the old copy of one.
    #[inline(always)]
    pub fn node(&mut self, address: u64) -> Option<Node> {
        let word = self.pages.get::<u64>(address).filter(|word| word & TAG_MASK != TAG_MASK)?;
        let class_word = self.heap.jvm.settings.class_word(word, || self.pages.get(address + 8).unwrap_or(0));
        let (class, _) = self.classes.look_up(&self.heap.classes, class_word)?;
        if class >= self.layouts.len() {
            self.add_layouts();
        }
        (class < self.layouts.len()).then_some(Node { address, word, class })
    }

    #[cold]
    #[inline(never)]
    fn add_layouts(&mut self) {
        let (jvm, width) = (self.heap.jvm, self.heap.references.width() as u32);
        while let Some(class) = self.classes.all.get(self.layouts.len()).cloned() {
            let runs =
                if class.elements().is_some() { Some(Vec::new()) } else { jvm.classes.reference_runs(class.klass) };
            let offsets =
                runs.iter().flatten().flat_map(|&(offset, count)| (0..count).map(move |it| offset + it * width));
            let extra = runs.as_ref().and_then(|_| self.extra_of(&class)).unwrap_or(Extra::Unreadable);
            let can_unload = jvm.classes.loader_data(class.klass).is_some_and(|data| self.keeper(data) != Keeper::Jvm);
            let mirror_slot = jvm.classes.mirror_slot(class.klass).filter(|_| can_unload);
            self.layouts.push(Layout { offsets: offsets.collect(), extra, mirror_slot });
        }
    }

    fn extra_of(&self, class: &HeapClass) -> Option<Extra> {
        let jvm = self.heap.jvm;
        Some(match class.sizing {
            Sizing::Array { .. } if jvm.classes.is_flat_array(class.klass) => Extra::FlatElements,
            Sizing::Array { base, .. } => match jvm.classes.internal_name(class.klass)?.as_bytes() {
                [b'[', b'[' | b'L', ..] => Extra::Elements { base: base.into() },
                _ => Extra::Nothing,
            },
            Sizing::Mirror { .. } => Extra::Mirror,
            Sizing::Chunk { .. } => Extra::Chunk,
            Sizing::Fixed(_) if class.is_a(jvm, "java.lang.ClassLoader") => Extra::Loader,
            Sizing::Fixed(_) => match REFERENCE_CLASSES.iter().find(|(name, _)| class.is_a(jvm, name)) {
                Some(&(_, strength)) => {
                    Extra::Referent { offset: class.field(jvm, "referent")?.offset.into(), strength }
                }
                None => Extra::Nothing,
            },
        })
    }

    /// Gives `visit` each object that this one holds. For an unsure edge that may be no object.
    #[inline(always)]
    pub fn each_edge(&mut self, node: Node, mut visit: impl FnMut(Edge, u64, Strength)) {
        let (heap, layout, pages) = (self.heap, &self.layouts[node.class], &mut self.pages);
        let mut is_whole = true;
        for &offset in &layout.offsets {
            is_whole &= follow(heap, pages, node, offset.into(), Strength::Strong, &mut visit);
        }
        let (extra, mirror_slot) = (layout.extra, layout.mirror_slot);
        match extra {
            Extra::Nothing => {}
            Extra::Elements { base } => {
                let length = pages.get::<u32>(node.address + u64::from(heap.jvm.settings.header_bytes));
                let (width, is_lazy) = (heap.references.width(), heap.references.are_lazy());
                for index in 0..length.unwrap_or(0) {
                    is_whole &=
                        follow(heap, pages, node, base + u64::from(index) * width, Strength::Strong, &mut visit);
                    if !is_whole && !is_lazy {
                        break;
                    }
                }
            }
            Extra::Referent { offset, strength } => is_whole &= follow(heap, pages, node, offset, strength, &mut visit),
            _ => is_whole &= self.each_rare_edge(node, extra, &mut visit).is_some(),
        }
        if let Some(slot) = mirror_slot {
            let mirror = self.pages.get(slot).and_then(|bits| heap.references.decode_wide(bits));
            visit(
                Edge::Class,
                heap.references.current(mirror.unwrap_or(0), || self.pages.get(mirror?)),
                Strength::Strong,
            );
        }
        if !is_whole {
            self.note_unreadable();
        }
    }

    #[cold]
    pub fn note_unreadable(&mut self) {
        if !self.heap.references.are_lazy() {
            self.gaps.insert(Gap::UnreadableObjects);
        }
    }

    #[cold]
    #[inline(never)]
    fn each_rare_edge(&mut self, node: Node, extra: Extra, visit: &mut dyn FnMut(Edge, u64, Strength)) -> Option<()> {
        let (objects, object, classes) = (self.heap.objects(), self.instance(node), self.heap.jvm.classes);
        let mut hold = |edge, target: Option<u64>| target.into_iter().for_each(|it| visit(edge, it, Strength::Strong));
        let loader_data = match extra {
            Extra::Loader => objects.get::<u64>(&object, "ClassLoader.loader_data")?,
            Extra::Mirror => {
                for offset in self.static_offsets(&object)? {
                    hold(Edge::Slot(offset), in_slot(self.heap, &mut self.pages, node.address + offset));
                }
                let Some(klass) = objects.mirrored(node.address) else { return Some(()) };
                hold(Edge::Constants, classes.constants_slot(klass).and_then(|slot| objects.in_handle(slot)));
                classes.loader_data(klass).filter(|&data| self.keeper(data) == Keeper::Mirror).unwrap_or(0)
            }
            Extra::Chunk => return self.each_frame_edge(&object, visit),
            Extra::FlatElements => {
                let elements = node.address + object.class.elements()?.0..node.address + objects.measure(&object)?.0;
                return self.each_word(elements, |place, target| {
                    visit(Edge::Word(place - node.address), target, Strength::Unsure)
                });
            }
            _ => return None,
        };
        if loader_data != 0 && self.keeper(loader_data) != Keeper::Jvm {
            for slot in handles::of_loader(&classes, loader_data)? {
                hold(Edge::Handle(slot), objects.in_handle(slot));
            }
        }
        Some(())
    }

    /// Where a `Class` object has the static fields that are references: right behind its own.
    pub fn static_offsets(&mut self, mirror: &Instance) -> Option<impl Iterator<Item = u64> + use<>> {
        let (classes, width) = (&self.heap.jvm.classes, self.heap.references.width());
        let Shape::Instance { bytes } = classes.shape(mirror.class.klass)? else { return None };
        let count =
            self.pages.get::<u32>(mirror.address + classes.mirror_statics).filter(|&count| count <= u16::MAX.into())?;
        Some((0..count).map(move |index| u64::from(bytes) + u64::from(index) * width))
    }

    fn each_frame_edge(&mut self, object: &Instance, visit: &mut dyn FnMut(Edge, u64, Strength)) -> Option<()> {
        let (objects, width) = (self.heap.objects(), self.heap.references.width());
        let chunk = Chunk::read(objects, object)?;
        let (mut slots, mut unmapped): (Vec<(u64, bool)>, _) =
            (chunk.lock_stack().map(|it| (it, false)).collect(), Vec::new());
        if chunk.has_bitmap {
            for place in chunk.frames.clone().step_by(width as usize) {
                let bit = (place - chunk.words.start) / width;
                let is_set = self.pages.get::<u8>(chunk.words.end + bit / 8)? >> (bit % 8) & 1 == 1;
                slots.extend(is_set.then_some((place, false)));
            }
        } else {
            let stack = self.frames.map(|frames| chunk.walk(objects, frames, true));
            slots.extend(stack.iter().flat_map(|stack| &stack.references).map(|slot| (slot.address, slot.is_narrow)));
            unmapped = stack.filter(|it| it.is_complete).map_or(vec![chunk.frames.clone()], |stack| stack.unmapped);
        }
        for (place, is_narrow) in slots {
            for target in chunk.objects_in(objects, place, is_narrow).into_iter().flatten() {
                visit(Edge::Frame(place.wrapping_sub(object.address)), target, Strength::Strong);
            }
        }
        unmapped.into_iter().try_for_each(|range| {
            let range = range.start.max(chunk.words.start)..range.end.min(chunk.words.end);
            self.each_word(range, |place, target| visit(Edge::Word(place - object.address), target, Strength::Unsure))
        })
    }

    /// Gives `visit` every way to read the words in `range` as a reference into the heap.
    pub fn each_word(&mut self, range: Range<u64>, mut visit: impl FnMut(u64, u64)) -> Option<()> {
        let references = &self.heap.references;
        for place in (range.start & !7..range.end).step_by(8) {
            let word = self.pages.get::<u64>(place)?;
            let fields = if references.are_narrow() { [word & 0xffff_ffff, word >> 32] } else { [word, 0] };
            let readings =
                fields.into_iter().filter_map(|bits| references.decode(bits)).chain([references.canonical(word)]);
            readings
                .filter(|it| self.bounds.contains(it) && it.is_multiple_of(8))
                .for_each(|it| visit(place.max(range.start), it));
        }
        Some(())
    }
}

/// Gives `visit` what a slot holds, and tells whether it could be read.
#[inline(always)]
fn follow(
    heap: &Heap,
    pages: &mut Pages,
    node: Node,
    offset: u64,
    strength: Strength,
    visit: &mut impl FnMut(Edge, u64, Strength),
) -> bool {
    let Some(target) = in_slot(heap, pages, node.address + offset) else { return false };
    if target != 0 {
        visit(Edge::Slot(offset), target, strength);
    }
    true
}

/// The object in the field or element at `place`, or 0.
#[inline(always)]
pub fn in_slot(heap: &Heap, pages: &mut Pages, place: u64) -> Option<u64> {
    let references = &heap.references;
    let bits = if references.are_narrow() { pages.get::<u32>(place)?.into() } else { pages.get(place)? };
    references.decode(bits).map(|target| references.current(target, || pages.get(target)))
}
