//! Single objects as a search reads them: through copied pages, and with what their class says about their references.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use idhash_graph::{Class, ClassIndex, Gap, Id, Object, ReferenceKind, Role};
use idhash_header::mark::TAG_MASK;

use super::pages::Pages;
use crate::heap::classes::{HeapClass, MetClasses, Sizing};
use crate::heap::loaders::{self, Keeper};
use crate::heap::objects::Instance;
use crate::heap::references::References;
use crate::heap::{Heap, Result, collectors};
use crate::memory::is_pointer;
use crate::runtime::frames::Frames;
use crate::runtime::settings::Settings;
use crate::runtime::{Klass, Shape};

/// JDK 8 has cleared phantom references since this update.
const CLEARS_PHANTOMS: u32 = 352;

/// The fields of a `Reference` that the collector treats by rules of their own.
#[derive(Clone, Copy)]
pub struct ReferenceFields {
    pub kind: ReferenceKind,
    pub referent: u32,
    pub next: u32,
    pub discovered: u32,
    /// The collector takes the referent for an ordinary field once `next` is set.
    pub can_be_inactive: bool,
    /// The collector will never clear it.
    pub keeps_referent: bool,
}

/// What an object holds besides its ordinary instance fields.
#[derive(Clone, Copy)]
pub enum Extra {
    Nothing,
    Elements { base: u32 },
    FlatElements,
    Reference(ReferenceFields),
    Mirror,
    Loader,
    Chunk,
    Unreadable,
}

pub struct Layout {
    pub class: Class,
    pub offsets: Box<[u32]>,
    pub extra: Extra,
    /// Where the VM has the `Class` object, unless the class stays for good anyway.
    pub mirror_slot: Option<u64>,
}

pub struct HeapReader<'r> {
    pub heap: &'r Heap<'r>,
    pub frames: Option<&'r Frames<'r>>,
    pub pages: Pages<'r>,
    pub gaps: BTreeSet<Gap>,
    /// Where objects can be.
    pub bounds: Range<u64>,
    /// Damage can make arrays overlap, but in one epoch a search reads no element more than a few times.
    pub elements_left: u64,
    pub layouts: Vec<Layout>,
    pub classes: MetClasses,
    /// Copies of the heap's, which are quicker to reach.
    pub settings: Settings,
    pub references: References,
    keepers: HashMap<u64, Keeper>,
}

impl<'r> HeapReader<'r> {
    pub fn new(heap: &'r Heap<'r>, frames: Option<&'r Frames<'r>>) -> Result<HeapReader<'r>> {
        let bounds = collectors::bounds(heap.jvm.tables, heap.collections.concurrent.as_ref())?;
        Ok(HeapReader {
            heap,
            frames,
            pages: Pages::new(heap, heap.collections.now()?),
            gaps: BTreeSet::new(),
            elements_left: bounds.end - bounds.start,
            bounds,
            layouts: Vec::new(),
            classes: MetClasses::default(),
            settings: heap.jvm.settings,
            references: heap.references.clone(),
            keepers: HashMap::new(),
        })
    }

    pub fn heap_classes(&self) -> &[Arc<HeapClass>] {
        &self.classes.all
    }

    pub fn classes_and_bytes(&mut self, object: Object) -> (&[Arc<HeapClass>], &[u8]) {
        (
            &self.classes.all,
            self.pages.rest_of_page(object.id).unwrap_or_default(),
        )
    }

    #[inline(always)]
    pub fn layout(&self, class: ClassIndex) -> &Layout {
        &self.layouts[class as usize]
    }

    pub fn instance(&self, object: Object) -> Instance {
        Instance {
            address: object.id,
            word: object.word,
            class: self.classes.all[object.class as usize].clone(),
        }
    }

    pub fn keeper(&mut self, loader_data: u64) -> Result<Keeper> {
        if let Some(&known) = self.keepers.get(&loader_data) {
            return Ok(known);
        }
        let read = || loaders::keeper(self.heap.objects(), loader_data);
        let keeper = self.heap.collections.between(read)?;
        self.keepers.insert(loader_data, keeper);
        Ok(keeper)
    }

    /// Whether the class stays loaded for good.
    pub fn is_lasting(&mut self, klass: Klass) -> bool {
        self.heap
            .jvm
            .classes
            .loader_data(klass)
            .is_some_and(|data| self.keeper(data) == Ok(Keeper::Jvm))
    }

    /// `None` if no object is there, or only the old copy of one.
    #[inline(always)]
    pub fn object(&mut self, id: Id) -> Option<Object> {
        let (settings, pages) = (&self.settings, &mut self.pages);
        let word = pages
            .get::<u64>(id)
            .filter(|word| word & TAG_MASK != TAG_MASK)?;
        let class_word = settings.class_word(word, || pages.get(id + 8).unwrap_or(0));
        let (class, sizing) = self.classes.look_up(&self.heap.classes, class_word)?;
        let (bytes, length) = sizing.measure(settings, |offset| pages.get(id + offset))?;
        if class >= self.layouts.len() {
            self.add_layouts();
        }
        (bytes != 0).then_some(Object {
            id,
            class: class as ClassIndex,
            length,
            bytes,
            word,
        })
    }

    #[inline(always)]
    pub fn can_be_object(&self, id: Id) -> bool {
        self.bounds.contains(&id) && id.is_multiple_of(8)
    }

    /// For what frames and handles hold, which can also be a number or an address inside an object.
    pub fn is_object(&mut self, id: Id) -> bool {
        self.can_be_object(id) && self.object(id).is_some()
    }

    /// The object in the field or element at `place`, or 0.
    #[inline(always)]
    pub fn in_slot(&mut self, place: u64) -> Option<Id> {
        let bits = if self.references.are_narrow() {
            self.pages.get::<u32>(place)?.into()
        } else {
            self.pages.get(place)?
        };
        self.in_field(bits)
    }

    /// The object that a field's bits stand for, or 0.
    #[inline(always)]
    pub fn in_field(&mut self, bits: u64) -> Option<Id> {
        self.references
            .in_field(bits, |address| self.pages.forwarding_word(address))
    }

    /// The object in one of the VM's own handles, or 0.
    #[inline]
    pub fn in_handle(&mut self, slot: u64) -> Option<Id> {
        let (references, pages) = (&self.references, &mut self.pages);
        references.in_handle(pages.get(slot)?, |address| pages.forwarding_word(address))
    }

    /// The objects that a word would stand for if it were a reference, or two narrow ones.
    pub fn readings_of(&mut self, word: u64) -> Vec<Id> {
        let (references, pages) = (&self.references, &mut self.pages);
        let mut read = |address| pages.forwarding_word(address);
        let fields = if references.are_narrow() {
            [word & 0xffff_ffff, word >> 32]
        } else {
            [word, 0]
        };
        let mut readings = references.readings(word, &mut read);
        readings.extend(
            fields
                .into_iter()
                .filter_map(|bits| references.in_field(bits, &mut read)),
        );
        // What is left in an unused part of the heap can still look like an object.
        readings.retain(|&id| self.pages.filled_around(id).is_some() && self.is_object(id));
        readings
    }

    pub fn mirrored(&mut self, object: Object) -> Option<Klass> {
        if self.layout(object.class).class.role != Role::Mirror {
            return None;
        }
        self.pages
            .get(object.id + self.heap.jvm.classes.mirror_klass)
            .filter(is_pointer)
            .map(Klass)
    }

    /// Where a `Class` object has the static fields that are references: right behind its own.
    pub fn static_offsets(&mut self, mirror: Object) -> Option<impl Iterator<Item = u32> + use<>> {
        let (classes, width) = (&self.heap.jvm.classes, self.heap.references.width() as u32);
        let first = self.classes.all[mirror.class as usize].fixed_bytes;
        let count = self
            .pages
            .get::<u32>(mirror.id + classes.mirror_statics)
            .filter(|&it| it <= u16::MAX.into())?;
        Some((0..count).map(move |index| first + index * width))
    }

    #[cold]
    pub fn note_unreadable(&mut self) {
        if !self.pages.is_interrupted() {
            self.gaps.insert(Gap::UnreadableObjects);
        }
    }

    #[cold]
    #[inline(never)]
    fn add_layouts(&mut self) {
        while let Some(class) = self.classes.all.get(self.layouts.len()).cloned() {
            let layout = self.layout_of(&class);
            self.layouts.push(layout);
        }
    }

    fn layout_of(&mut self, heap_class: &HeapClass) -> Layout {
        let (jvm, width, klass) = (
            self.heap.jvm,
            self.heap.references.width() as u32,
            heap_class.klass,
        );
        let class = heap_class.described(jvm);
        let runs = match jvm.classes.shape(klass) {
            Some(Shape::Array { .. }) => Some(Vec::new()),
            _ => jvm.classes.reference_runs(klass),
        };
        let offsets = runs
            .iter()
            .flatten()
            .flat_map(|&(first, count)| (0..count).map(move |it| first + it * width));
        let extra = runs
            .as_ref()
            .and_then(|_| self.extra_of(heap_class, &class))
            .unwrap_or(Extra::Unreadable);
        let mirror_slot = if self.is_lasting(klass) {
            None
        } else {
            jvm.classes.mirror_slot(klass)
        };
        Layout {
            class,
            offsets: offsets.collect(),
            extra,
            mirror_slot,
        }
    }

    fn extra_of(&self, heap_class: &HeapClass, class: &Class) -> Option<Extra> {
        let jvm = self.heap.jvm;
        Some(match heap_class.sizing {
            Sizing::Array { .. } if jvm.classes.is_flat_array(heap_class.klass) => {
                Extra::FlatElements
            }
            Sizing::Array { base, .. } => {
                match jvm.classes.internal_name(heap_class.klass)?.as_bytes() {
                    [b'[', b'[' | b'L', ..] => Extra::Elements { base },
                    _ => Extra::Nothing,
                }
            }
            Sizing::Mirror { .. } => Extra::Mirror,
            Sizing::Chunk { .. } => Extra::Chunk,
            Sizing::Fixed(_) if class.is_a("java.lang.ClassLoader") => Extra::Loader,
            Sizing::Fixed(_) => match ReferenceKind::of(class) {
                Some(kind) => Extra::Reference(self.reference_fields(heap_class, class, kind)?),
                None => Extra::Nothing,
            },
        })
    }

    /// No table tells how a collector treats references, so these rules go by the release.
    fn reference_fields(
        &self,
        heap_class: &HeapClass,
        class: &Class,
        kind: ReferenceKind,
    ) -> Option<ReferenceFields> {
        let jvm = self.heap.jvm;
        let offset = |name| heap_class.field(jvm, name).map(|field| field.offset);
        let is_jdk_8 = jvm.release().ok()? == 8;
        let update = jvm
            .tables
            .value::<u32>("Abstract_VM_Version::_vm_minor_version")
            .unwrap_or(0);
        let keeps_phantoms =
            is_jdk_8 && update < CLEARS_PHANTOMS && !class.is_a("sun.misc.Cleaner");
        Some(ReferenceFields {
            kind,
            referent: offset("referent")?,
            next: offset("next")?,
            discovered: offset("discovered")?,
            can_be_inactive: is_jdk_8 || kind == ReferenceKind::Final,
            keeps_referent: keeps_phantoms && kind == ReferenceKind::Phantom,
        })
    }
}
