//! The bytes that the counted objects took in their JVM.

use foldhash::HashMap;

use super::classes::Classes;
use super::hidden;
use super::records::{ClassDump, ClassKey, Type};
use super::scan::Scan;
use super::tally::{Lengths, Room};
use idhash_graph::holders::Amount;
use idhash_header::layout::estimate::place_fields;
use idhash_header::layout::{self, Class, Field, Kind, arrays};
use idhash_header::vm::{ObjectFormat, class_name};
use idhash_report::Loader;
use idhash_report::census::{Content, Count, Counted};

const CLASS: &str = "java.lang.Class";

/// The class and its superclasses from `java.lang.Object` down, as a JVM of this format lays them out.
pub fn hierarchy(classes: &Classes, class: u64, format: &ObjectFormat) -> Option<Vec<Class>> {
    let mut hierarchy = Vec::new();
    for dumped in classes.ancestry(class)?.into_iter().rev() {
        let field =
            |&(name, kind): &(u64, Type)| Field::unplaced(&classes.text(name), kind.descriptor());
        let fields = dumped.fields.iter().map(field).collect();
        let mut class = Class {
            name: classes.name(dumped.address),
            fields,
            instance_size: 0,
            records_contention: true,
        };
        hidden::restore(&mut class, format.release);
        hierarchy.push(class);
    }
    place_fields(
        &mut hierarchy,
        |class| hidden::is_padded_whole(&class.name, format.release),
        format,
    );
    Some(hierarchy)
}

pub fn instance_size(hierarchy: &[Class]) -> u32 {
    hierarchy.last().map_or(0, |class| class.instance_size)
}

pub fn hides_something(hierarchy: &[Class]) -> bool {
    hierarchy.iter().any(|class| hidden::is_listed(&class.name))
}

/// After its fields come a virtual thread's frames, then a bit for each place in them that can hold a reference.
pub fn stack_chunk_bytes(fields: u32, words: u64, format: &ObjectFormat) -> u64 {
    (u64::from(fields) + stack_bytes(words, format)).next_multiple_of(format.alignment.into())
}

fn stack_bytes(words: u64, format: &ObjectFormat) -> u64 {
    let word = u64::from(format.word_bytes);
    word * (words + (words * word / u64::from(format.reference_bytes)).div_ceil(8 * word))
}

/// After its own fields come the static fields of its class.
pub fn class_object_bytes(
    classes: &Classes,
    class: &ClassDump,
    fields: u32,
    format: &ObjectFormat,
) -> u64 {
    let statics = class
        .statics
        .iter()
        .filter(|(name, ..)| !classes.is_of_the_vm(*name));
    let bytes: u32 = statics.map(|(_, kind, _)| kind.kind().bytes(format)).sum();
    (fields + bytes).next_multiple_of(format.alignment).into()
}

/// Where the content of a counted class comes from.
enum Source {
    Elements(Kind),
    Fields(u64),
    /// Its size was measured, since its fields do not explain it.
    Measured,
}

pub struct Sizes<'s> {
    scan: &'s Scan,
    format: ObjectFormat,
    /// Objects lie back to back and in this format, so the room of many instances is their size.
    trusts_rooms: bool,
    pub counted: Counted,
    /// For each of the counted classes.
    sources: Vec<(ClassKey, Source)>,
    /// By the address of the class. What follows the fields of a stack chunk or a `Class` object is left out.
    pub instance_bytes: HashMap<u64, u32>,
    /// The classes whose size the dump does not settle, with their bytes.
    pub approximate: Vec<(u64, String)>,
    /// Instances of classes that the dump does not define.
    pub undefined: u64,
    /// The name or the class of some loader was not found.
    pub lacks_loaders: bool,
}

impl<'s> Sizes<'s> {
    pub fn of(scan: &'s Scan, format: ObjectFormat, trusts_rooms: bool) -> Sizes<'s> {
        let (counted, sources, instance_bytes, approximate) = Default::default();
        let mut sizes = Sizes {
            scan,
            format,
            trusts_rooms,
            counted,
            sources,
            instance_bytes,
            approximate,
            undefined: 0,
            lacks_loaders: false,
        };
        let class_of_classes = scan
            .classes
            .of_boot_loader("java/lang/Class")
            .map(|class| class.address);
        for (&class, instances) in scan
            .tally
            .instances
            .iter()
            .filter(|(class, _)| Some(**class) != class_of_classes)
        {
            sizes.add_instances(class, instances.count, scan.tally.room(instances));
        }
        class_of_classes
            .into_iter()
            .for_each(|class| sizes.add_class_objects(class));
        for (&class, lengths) in &scan.tally.object_arrays {
            let loader = sizes.loader_of(class);
            sizes.add_arrays(
                ClassKey::ObjectArrays(class),
                scan.classes.name(class),
                loader,
                Kind::Reference,
                lengths,
            );
        }
        for (number, lengths) in (0..).zip(&scan.tally.primitive_arrays) {
            if let Some(element) = Type::of(number) {
                let name = layout::type_name(element.descriptor()) + "[]";
                sizes.add_arrays(
                    ClassKey::PrimitiveArrays(element),
                    name,
                    None,
                    element.kind(),
                    lengths,
                );
            }
        }
        sizes
    }

    pub fn contents(&self) -> impl Fn(usize) -> Content {
        |index| match self.sources[index].1 {
            Source::Elements(element) => Content::Elements(element),
            Source::Fields(class) => hierarchy(&self.scan.classes, class, &self.format)
                .map_or(Content::Unknown, Content::Fields),
            Source::Measured => Content::Unknown,
        }
    }

    /// Of each class that has objects.
    pub fn amounts(&self) -> Vec<(ClassKey, Amount)> {
        let counts = self.counted.classes.iter().map(|(.., count)| Amount {
            count: count.instances(),
            bytes: count.bytes,
        });
        self.sources
            .iter()
            .map(|(key, _)| *key)
            .zip(counts)
            .filter(|(_, amount)| amount.count > 0)
            .collect()
    }

    pub fn replace_counts(&mut self, mut counts: HashMap<ClassKey, Count>) {
        for ((key, _), (.., count)) in self.sources.iter().zip(&mut self.counted.classes) {
            *count = counts.remove(key).unwrap_or_default();
        }
    }

    fn add(
        &mut self,
        key: ClassKey,
        name: String,
        loader: Option<Loader>,
        count: Count,
        source: Source,
    ) {
        self.counted.classes.push((name, loader, count));
        self.sources.push((key, source));
    }

    fn add_arrays(
        &mut self,
        key: ClassKey,
        name: String,
        loader: Option<Loader>,
        element: Kind,
        lengths: &Lengths,
    ) {
        let mut count =
            Count::of_arrays(self.format.alignment.min(lengths.remainders.len() as u32));
        let mut elements = lengths.sum;
        for (length, &arrays) in (0..).zip(&lengths.remainders) {
            count.add_many(
                arrays,
                arrays::size(element, length, &self.format).bytes,
                length,
            );
            elements -= arrays * u64::from(length);
        }
        count.lengthen(elements, element.bytes(&self.format));
        self.add(key, name, loader, count, Source::Elements(element));
    }

    fn add_instances(&mut self, class: u64, instances: u64, room: Option<Room>) {
        let Some(hierarchy) = hierarchy(&self.scan.classes, class, &self.format) else {
            self.undefined += instances;
            return;
        };
        let (name, modelled) = (self.scan.classes.name(class), instance_size(&hierarchy));
        let (mut count, mut source) = (Count::default(), Source::Fields(class));
        let is_certain = if self
            .scan
            .tally
            .stack_chunk
            .is_some_and(|chunk| chunk.0 == class)
        {
            count.add_many(instances, 0, 0);
            count.bytes = self.all_stack_chunk_bytes(modelled);
            self.instance_bytes.insert(class, modelled);
            false
        } else {
            let may_hide = hides_something(&hierarchy) || self.scan.tally.flattened > 0;
            // Dead neighbours can repeat too, so more room alone does not overrule the fields of a user's class.
            let is_padded =
                |room: &Room| room.bytes >= modelled + 2 * self.format.contended_padding;
            // CMS, which JDK 14 removed, gives a smaller object three words.
            let least_of_cms = (3 * self.format.word_bytes).next_multiple_of(self.format.alignment);
            let measured = room
                .filter(|room| self.format.release >= 14 || room.bytes != least_of_cms)
                .filter(|room| {
                    let is_usual =
                        self.trusts_rooms && room.times >= 4 && room.times > instances / 2;
                    is_usual
                        && room.bytes != modelled
                        && (may_hide || class_name::is_of_jdk(&name) || is_padded(room))
                });
            source = measured.map_or(source, |_| Source::Measured);
            let bytes = measured.map_or(modelled, |room| room.bytes);
            count.add_many(instances, bytes.into(), 0);
            self.instance_bytes.insert(class, bytes);
            let is_confirmed = room.is_some_and(|room| room.bytes == modelled);
            let is_doubted = self.trusts_rooms && room.is_some_and(|room| room.bytes < modelled);
            is_confirmed || !(may_hide || is_doubted || measured.is_some())
        };
        if !is_certain {
            self.approximate.push((count.bytes, name.clone()));
        }
        let loader = self.loader_of(class);
        self.add(ClassKey::Instances(class), name, loader, count, source);
    }

    fn all_stack_chunk_bytes(&self, fields: u32) -> u64 {
        let lengths = &self.scan.tally.stack_words;
        let (mut bytes, mut rest) = (0, lengths.sum);
        for (words, chunks) in (0..).zip(&lengths.remainders) {
            bytes += chunks * stack_chunk_bytes(fields, words, &self.format);
            rest -= chunks * words;
        }
        bytes + stack_bytes(rest, &self.format)
    }

    /// Only the `Class` objects of the primitive types are dumped as instances.
    fn add_class_objects(&mut self, class: u64) {
        let Scan { classes, tally, .. } = self.scan;
        let Some(fixed) = hierarchy(classes, class, &self.format).map(|it| instance_size(&it))
        else {
            return;
        };
        let mut count = Count::default();
        count.add_many(
            tally
                .instances
                .get(&class)
                .map_or(0, |instances| instances.count),
            fixed.into(),
            0,
        );
        for dumped in classes.dumped.values() {
            count.add_many(
                1,
                class_object_bytes(classes, dumped, fixed, &self.format),
                0,
            );
        }
        self.instance_bytes.insert(class, fixed);
        self.approximate.push((count.bytes, CLASS.to_owned()));
        self.add(
            ClassKey::Instances(class),
            CLASS.to_owned(),
            None,
            count,
            Source::Fields(class),
        );
    }

    fn loader_of(&mut self, class: u64) -> Option<Loader> {
        let Scan {
            classes, values, ..
        } = self.scan;
        let address = classes
            .dumped
            .get(&class)
            .map(|class| class.loader)
            .filter(|&loader| loader != 0)?;
        let found = values.loader(address);
        let name = found.and_then(|(_, name)| values.string(name));
        self.lacks_loaders |= found.is_none_or(|(_, string)| string != 0 && name.is_none());
        let class = found.map_or("(unknown loader)".to_owned(), |(class, _)| {
            classes.name(class)
        });
        Some(Loader {
            class,
            name,
            id: format!("{address:#x}"),
        })
    }
}
