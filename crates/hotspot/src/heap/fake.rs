//! A JVM with the Serial collector, built in memory for tests: its tables, a few classes, a heap and threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::memory::{Activity, Memory};
use crate::runtime::tables::{Member, Tables};

const BASE: u64 = 0x10_0000;
const NATIVE_BYTES: u64 = 0x1_0000;
const SPACE_BYTES: u64 = 0x8_0000;
const HEAP: u64 = BASE + NATIVE_BYTES;
const RESERVE_WORDS: u64 = 4;

/// The members of each structure, a word for each, in this order.
const STRUCTURES: [(&str, &str); 12] = [
    (
        "Klass",
        "_name _super _layout_helper _class_loader_data _java_mirror _subklass _next_sibling _vtable_len",
    ),
    (
        "InstanceKlass",
        "a b c d e f g h _itable_len _nonstatic_oop_map_size",
    ),
    ("Symbol", "_length _body"),
    (
        "CollectedHeap",
        "_is_gc_active _total_collections _reserved",
    ),
    ("MemRegion", "_start _word_size"),
    ("SerialHeap", "a b c d _young_gen _old_gen"),
    ("DefNewGeneration", "_eden_space _from_space _to_space"),
    ("TenuredGeneration", "_the_space"),
    ("ContiguousSpace", "_bottom _top"),
    (
        "JavaThread",
        "_tlab a b _anchor c d _stack_base _stack_size _thread_state _threadObj _next _current_pending_monitor _current_waiting_monitor",
    ),
    ("ThreadLocalAllocBuffer", "_start _top _end"),
    (
        "JavaFrameAnchor",
        "_last_Java_sp _last_Java_fp _last_Java_pc",
    ),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Compact,
    Compressed,
    Wide,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Eden,
    Old,
}

/// The order in which [`Fake::new`] defines its classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Object,
    Mirror,
    Small,
    Large,
    Longs,
    Objects,
}

#[derive(Clone)]
pub struct Fake {
    bytes: Vec<u8>,
    format: Format,
    alignment: u64,
    native_top: u64,
    statics: Vec<(&'static str, u64)>,
    flags: Vec<(&'static str, u64)>,
    klasses: Vec<u64>,
    /// The `Class` object of `Small`, which has one static field.
    small_mirror: u64,
    spaces: [u64; 2],
    heap: u64,
}

impl Fake {
    pub fn new(format: Format, alignment: u64) -> Fake {
        let (statics, flags, klasses) = Default::default();
        let bytes = vec![0; (NATIVE_BYTES + 2 * SPACE_BYTES) as usize];
        let mut fake = Fake {
            bytes,
            format,
            alignment,
            native_top: BASE + 8,
            statics,
            flags,
            klasses,
            small_mirror: 0,
            spaces: [0; 2],
            heap: 0,
        };
        let [eden, old, empty] =
            [0, 1, 2].map(|index| fake.native(&[HEAP + index * SPACE_BYTES; 2]));
        let (young, tenured) = (fake.native(&[eden, empty, empty]), fake.native(&[old]));
        (fake.spaces, fake.heap) = (
            [eden, old],
            fake.native(&[0, 0, HEAP, 2 * SPACE_BYTES / 8, young, tenured]),
        );

        let array = |log2: u64| 0x8000_0000 | fake.base_of(1 << log2) << 16 | log2;
        let layouts = [16, 32, 16, 72].map(|bytes: u64| bytes.next_multiple_of(alignment));
        let layouts = layouts
            .into_iter()
            .chain([array(3), array(fake.width().ilog2().into())]);
        let names = [
            "java/lang/Object",
            "java/lang/Class",
            "Small",
            "Large",
            "[J",
            "[Ljava/lang/Object;",
        ];
        for (name, layout) in names.into_iter().zip(Vec::from_iter(layouts)) {
            let symbol = fake.native(&[name.len() as u64, 0, 0, 0]);
            fake.write(symbol + 8, name.as_bytes());
            let (object, handle) = (
                fake.klasses.first().copied().unwrap_or(0),
                fake.native(&[0]),
            );
            let klass = fake.native(&[symbol, object, layout, BASE, handle, 0, 0, 0, 0, 0]);
            if object != 0 {
                fake.set(klass + 48, fake.word(object + 40));
                fake.set(object + 40, klass);
            }
            fake.klasses.push(klass);
        }
        for klass in fake.klasses.clone() {
            let bytes = (32_u64.next_multiple_of(alignment) + 8).next_multiple_of(alignment);
            let (mirror, is_small) = (
                fake.place(Space::Old, Class::Mirror, bytes, 0),
                klass == fake.klasses[Class::Small as usize],
            );
            fake.set(mirror + 16, klass);
            fake.set(mirror + 24, (bytes / 8) | (u64::from(is_small) << 32));
            fake.set(fake.word(klass + 32), mirror);
            fake.small_mirror = if is_small { mirror } else { fake.small_mirror };
        }
        let statics = [
            ("Universe::_collectedHeap", fake.heap),
            ("Threads::_thread_list", 0),
            ("CompressedKlassPointers::_base", BASE),
            ("CompressedKlassPointers::_shift", 3),
            ("CompressedOops::_base", BASE),
            ("CompressedOops::_shift", 3),
            ("java_lang_Class::_klass_offset", 16),
            ("java_lang_Class::_oop_size_offset", 24),
            ("java_lang_Class::_static_oop_field_count_offset", 28),
            (
                "ThreadLocalAllocBuffer::_reserve_for_allocation_prefetch",
                RESERVE_WORDS,
            ),
            (
                "SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]",
                fake.klasses[0],
            ),
        ];
        fake.statics = statics
            .map(|(name, value)| (name, fake.native(&[value])))
            .into();
        let is_narrow = u64::from(format != Format::Wide);
        let flags = [
            ("UseSerialGC", 1),
            ("UseCompressedOops", is_narrow),
            ("UseCompressedClassPointers", is_narrow),
            (
                "UseCompactObjectHeaders",
                (format == Format::Compact).into(),
            ),
            ("ObjectAlignmentInBytes", alignment),
        ];
        fake.flags = flags
            .map(|(name, value)| (name, fake.native(&[value])))
            .into();
        fake.add_thread([0; 3]);
        fake
    }

    pub fn tables<'m>(&self, memory: &'m dyn Memory) -> Tables<'m> {
        let mut tables = Tables::empty(memory);
        let member = |is_static, place| Member {
            is_static,
            place,
            type_name: String::new(),
        };
        for (structure, members) in STRUCTURES {
            let named = members.split(' ').zip((0..).step_by(8));
            tables.members.extend(
                named.map(|(name, offset)| (format!("{structure}::{name}"), member(false, offset))),
            );
            tables
                .sizes
                .insert(structure.to_owned(), 8 * members.split(' ').count() as u64);
        }
        tables.members.extend(
            self.statics
                .iter()
                .map(|&(name, place)| (name.to_owned(), member(true, place))),
        );
        tables.flags = self
            .flags
            .iter()
            .map(|&(name, place)| (name.to_owned(), place))
            .collect();
        let mark = [
            ("hash_shift", 11),
            ("hash_bits", 31),
            ("age_shift", 3),
            ("age_bits", 4),
            ("klass_shift", 42),
        ];
        let layout = [
            ("Klass::_lh_header_size_shift", 16),
            ("Klass::_lh_log2_element_size_shift", 0),
        ];
        let states = [
            ("_thread_in_vm", 6),
            ("_thread_in_Java", 8),
            ("_thread_blocked", 10),
        ];
        tables.constants = mark
            .map(|(name, value)| (format!("markWord::{name}"), value))
            .into();
        tables.constants.extend(
            layout
                .into_iter()
                .chain(states)
                .map(|(name, value)| (name.to_owned(), value)),
        );
        tables
    }

    fn write(&mut self, address: u64, bytes: &[u8]) {
        self.bytes[(address - BASE) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn set(&mut self, address: u64, word: u64) {
        self.write(address, &word.to_le_bytes());
    }

    pub fn word(&self, address: u64) -> u64 {
        (self as &dyn Memory).get(address).unwrap()
    }

    fn native(&mut self, words: &[u64]) -> u64 {
        let start = self.native_top;
        (start..)
            .step_by(8)
            .zip(words)
            .for_each(|(address, &word)| self.set(address, word));
        self.native_top += 8 * words.len() as u64;
        start
    }

    fn width(&self) -> u64 {
        if self.format == Format::Wide { 8 } else { 4 }
    }

    fn header_bytes(&self) -> u64 {
        [8, 12, 16][self.format as usize]
    }

    fn base_of(&self, element_bytes: u64) -> u64 {
        (self.header_bytes() + 4).next_multiple_of(element_bytes)
    }

    pub fn top(&self, space: Space) -> u64 {
        self.word(self.spaces[space as usize] + 8)
    }

    fn take(&mut self, space: Space, bytes: u64) -> u64 {
        let address = self.top(space);
        self.set(self.spaces[space as usize] + 8, address + bytes);
        address
    }

    fn place(&mut self, space: Space, class: Class, bytes: u64, hash: u32) -> u64 {
        let address = self.take(space, bytes);
        self.write(address, &vec![0; bytes as usize]);
        self.write_header(address, class, hash);
        address
    }

    fn write_header(&mut self, address: u64, class: Class, hash: u32) {
        let (klass, mark) = (self.klasses[class as usize], u64::from(hash) << 11 | 1);
        match self.format {
            Format::Compact => self.set(address, ((klass - BASE) / 8) << 42 | mark),
            Format::Compressed => self.write(
                address,
                &(u128::from((klass - BASE) / 8) << 64 | u128::from(mark)).to_le_bytes(),
            ),
            Format::Wide => self.write(
                address,
                &(u128::from(klass) << 64 | u128::from(mark)).to_le_bytes(),
            ),
        }
    }

    /// Gives the object's address and size. An array of longs is filled with what looks like small objects.
    pub fn allocate(&mut self, space: Space, class: Class, length: u32, hash: u32) -> (u64, u64) {
        let element_bytes = if class == Class::Longs {
            8
        } else {
            self.width()
        };
        let bytes = match class {
            Class::Longs | Class::Objects => {
                self.base_of(element_bytes) + element_bytes * u64::from(length)
            }
            Class::Large => 72,
            _ => 16,
        };
        let bytes = bytes.next_multiple_of(self.alignment);
        let address = self.place(space, class, bytes, hash);
        if matches!(class, Class::Longs | Class::Objects) {
            self.write(address + self.header_bytes(), &length.to_le_bytes());
        }
        if class == Class::Longs {
            self.fill_with_lookalikes(address + 32..address + bytes);
        }
        (address, bytes)
    }

    fn fill_with_lookalikes(&mut self, range: std::ops::Range<u64>) {
        let step = 16_u64.next_multiple_of(self.alignment);
        for address in range
            .clone()
            .step_by(step as usize)
            .filter(|address| address + step <= range.end)
        {
            self.write_header(address, Class::Small, 0);
        }
    }

    /// Makes the objects from `start` to the top of eden a thread's buffer, with this much room left in it.
    pub fn end_buffer(&mut self, start: u64, unused_bytes: u64) {
        let reserve = (8 * RESERVE_WORDS).next_multiple_of(self.alignment);
        let top = self.take(Space::Eden, unused_bytes + reserve);
        self.fill_with_lookalikes(top..top + unused_bytes + reserve);
        self.add_thread([start, top, top + unused_bytes]);
    }

    fn add_thread(&mut self, [start, top, end]: [u64; 3]) {
        let list = self.statics[1].1;
        let thread = self.native(&[
            start,
            top,
            end,
            0,
            0,
            0,
            BASE,
            0,
            0,
            0,
            self.word(list),
            0,
            0,
        ]);
        self.set(list, thread);
    }

    fn set_reference(&mut self, place: u64, target: u64) {
        let bits = if self.format == Format::Wide {
            target
        } else {
            (target - BASE) / 8
        };
        self.write(place, &bits.to_le_bytes()[..self.width() as usize]);
    }

    pub fn set_element(&mut self, array: u64, index: u64, target: u64) {
        self.set_reference(
            array + self.base_of(self.width()) + index * self.width(),
            target,
        );
    }

    pub fn set_static(&mut self, target: u64) {
        self.set_reference(
            self.small_mirror + 32_u64.next_multiple_of(self.alignment),
            target,
        );
    }

    /// As a young collection that promotes everything. Eden must hold no buffer.
    pub fn promoted(&self) -> Fake {
        let (mut after, bytes) = (self.clone(), self.top(Space::Eden) - HEAP);
        let to = after.take(Space::Old, bytes);
        after.write(to, &self.bytes[NATIVE_BYTES as usize..][..bytes as usize]);
        after.fill_with_lookalikes(HEAP..HEAP + bytes);
        after.set(self.spaces[Space::Eden as usize] + 8, HEAP);
        after.set(self.heap + 8, self.word(self.heap + 8) + 1);
        after
    }
}

impl Memory for Fake {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        let bytes = address
            .checked_sub(BASE)
            .and_then(|start| self.bytes.get(start as usize..)?.get(..into.len()));
        bytes.map(|bytes| into.copy_from_slice(bytes)).is_some()
    }

    fn activity(&self) -> Activity {
        Activity::Frozen
    }
}

/// A JVM that changes from one state to another after so many reads.
pub struct Changing {
    pub states: [Fake; 2],
    pub reads_left: AtomicUsize,
}

impl Memory for Changing {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        let has_changed = self
            .reads_left
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| {
                left.checked_sub(1)
            })
            .is_err();
        self.states[usize::from(has_changed)].read(address, into)
    }

    fn activity(&self) -> Activity {
        Activity::Running
    }
}
