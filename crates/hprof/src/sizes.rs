//! The bytes that the counted objects took in their JVM.

use super::classes::Classes;
use super::hidden;
use super::records::Type;
use super::scan::Scan;
use super::tally::{Lengths, Room};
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
        let field = |&(name, kind): &(u64, Type)| Field::unplaced(&classes.text(name), kind.descriptor());
        let fields = dumped.fields.iter().map(field).collect();
        let mut class =
            Class { name: classes.name(dumped.address), fields, instance_size: 0, records_contention: true };
        hidden::restore(&mut class, format.release);
        hierarchy.push(class);
    }
    place_fields(&mut hierarchy, |class| hidden::is_padded_whole(&class.name, format.release), format);
    Some(hierarchy)
}

pub fn instance_size(hierarchy: &[Class]) -> u32 {
    hierarchy.last().map_or(0, |class| class.instance_size)
}

pub fn hides_something(hierarchy: &[Class]) -> bool {
    hierarchy.iter().any(|class| hidden::is_listed(&class.name))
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
    sources: Vec<Source>,
    /// The classes whose size the dump does not settle, with their bytes.
    pub approximate: Vec<(u64, String)>,
    /// Instances of classes that the dump does not define.
    pub undefined: u64,
    /// The name or the class of some loader was not found.
    pub lacks_loaders: bool,
}

impl<'s> Sizes<'s> {
    pub fn of(scan: &'s Scan, format: ObjectFormat, trusts_rooms: bool) -> Sizes<'s> {
        let (counted, sources, approximate) = Default::default();
        let mut sizes =
            Sizes { scan, format, trusts_rooms, counted, sources, approximate, undefined: 0, lacks_loaders: false };
        let class_of_classes = scan.classes.of_boot_loader("java/lang/Class").map(|class| class.address);
        for (&class, instances) in scan.tally.instances.iter().filter(|(class, _)| Some(**class) != class_of_classes) {
            sizes.add_instances(class, instances.count, scan.tally.room(instances));
        }
        class_of_classes.into_iter().for_each(|class| sizes.add_class_objects(class));
        for (&class, lengths) in &scan.tally.object_arrays {
            let loader = sizes.loader_of(class);
            sizes.add_arrays(scan.classes.name(class), loader, Kind::Reference, lengths);
        }
        for (number, lengths) in (0..).zip(&scan.tally.primitive_arrays) {
            if let Some(element) = Type::of(number) {
                sizes.add_arrays(layout::type_name(element.descriptor()) + "[]", None, element.kind(), lengths);
            }
        }
        sizes
    }

    pub fn contents(&self) -> impl Fn(usize) -> Content {
        |index| match self.sources[index] {
            Source::Elements(element) => Content::Elements(element),
            Source::Fields(class) => {
                hierarchy(&self.scan.classes, class, &self.format).map_or(Content::Unknown, Content::Fields)
            }
            Source::Measured => Content::Unknown,
        }
    }

    fn add(&mut self, name: String, loader: Option<Loader>, count: Count, source: Source) {
        self.counted.classes.push((name, loader, count));
        self.sources.push(source);
    }

    fn add_arrays(&mut self, name: String, loader: Option<Loader>, element: Kind, lengths: &Lengths) {
        let mut count = Count::of_arrays(self.format.alignment.min(lengths.remainders.len() as u32));
        let mut elements = lengths.sum;
        for (length, &arrays) in (0..).zip(&lengths.remainders) {
            count.add_many(arrays, arrays::size(element, length, &self.format).bytes, length);
            elements -= arrays * u64::from(length);
        }
        count.lengthen(elements, element.bytes(&self.format));
        self.add(name, loader, count, Source::Elements(element));
    }

    fn add_instances(&mut self, class: u64, instances: u64, room: Option<Room>) {
        let Some(hierarchy) = hierarchy(&self.scan.classes, class, &self.format) else {
            self.undefined += instances;
            return;
        };
        let (name, modelled) = (self.scan.classes.name(class), instance_size(&hierarchy));
        let (mut count, mut source) = (Count::default(), Source::Fields(class));
        let is_certain = if self.scan.tally.stack_chunk.is_some_and(|chunk| chunk.0 == class) {
            count.add_many(instances, 0, 0);
            count.bytes = self.stack_chunk_bytes(modelled);
            false
        } else {
            let may_hide = hides_something(&hierarchy) || self.scan.tally.flattened > 0;
            // Dead neighbours can repeat too, so more room alone does not overrule the fields of a user's class.
            let is_padded = |room: &Room| room.bytes >= modelled + 2 * self.format.contended_padding;
            // CMS, which JDK 14 removed, gives a smaller object three words.
            let least_of_cms = (3 * self.format.word_bytes).next_multiple_of(self.format.alignment);
            let measured = room.filter(|room| self.format.release >= 14 || room.bytes != least_of_cms).filter(|room| {
                let is_usual = self.trusts_rooms && room.times >= 4 && room.times > instances / 2;
                is_usual && room.bytes != modelled && (may_hide || class_name::is_of_jdk(&name) || is_padded(room))
            });
            source = measured.map_or(source, |_| Source::Measured);
            count.add_many(instances, measured.map_or(modelled, |room| room.bytes).into(), 0);
            let is_confirmed = room.is_some_and(|room| room.bytes == modelled);
            let is_doubted = self.trusts_rooms && room.is_some_and(|room| room.bytes < modelled);
            is_confirmed || !(may_hide || is_doubted || measured.is_some())
        };
        if !is_certain {
            self.approximate.push((count.bytes, name.clone()));
        }
        let loader = self.loader_of(class);
        self.add(name, loader, count, source);
    }

    /// After its fields come a virtual thread's frames, then a bit for each place in them that can hold a reference.
    fn stack_chunk_bytes(&self, fields: u32) -> u64 {
        let (lengths, word) = (&self.scan.tally.stack_words, u64::from(self.format.word_bytes));
        let tail =
            |words: u64| word * (words + (words * word / u64::from(self.format.reference_bytes)).div_ceil(8 * word));
        let (mut bytes, mut rest) = (0, lengths.sum);
        for (words, chunks) in (0..).zip(&lengths.remainders) {
            bytes += chunks * (u64::from(fields) + tail(words)).next_multiple_of(self.format.alignment.into());
            rest -= chunks * words;
        }
        bytes + tail(rest)
    }

    /// A `Class` object is followed by the static fields of its class. Only those of the primitive types are dumped as
    /// instances.
    fn add_class_objects(&mut self, class: u64) {
        let Scan { classes, tally, .. } = self.scan;
        let Some(fixed) = hierarchy(classes, class, &self.format).map(|it| instance_size(&it)) else { return };
        let mut count = Count::default();
        count.add_many(tally.instances.get(&class).map_or(0, |instances| instances.count), fixed.into(), 0);
        for dumped in classes.dumped.values() {
            // The dump lists some of the VM's own references as static fields, with names such as `<init_lock>`.
            let statics = dumped.statics.iter().filter(|(name, ..)| !classes.symbol(*name).starts_with(b"<"));
            let bytes: u32 = statics.map(|(_, kind, _)| kind.kind().bytes(&self.format)).sum();
            count.add_many(1, (fixed + bytes).next_multiple_of(self.format.alignment).into(), 0);
        }
        self.approximate.push((count.bytes, CLASS.to_owned()));
        self.add(CLASS.to_owned(), None, count, Source::Fields(class));
    }

    fn loader_of(&mut self, class: u64) -> Option<Loader> {
        let Scan { classes, values, .. } = self.scan;
        let address = classes.dumped.get(&class).map(|class| class.loader).filter(|&loader| loader != 0)?;
        let found = values.loader(address);
        let name = found.and_then(|(_, name)| values.string(name));
        self.lacks_loaders |= found.is_none_or(|(_, string)| string != 0 && name.is_none());
        let class = found.map_or("(unknown loader)".to_owned(), |(class, _)| classes.name(class));
        Some(Loader { class, name, id: format!("{address:#x}") })
    }
}
