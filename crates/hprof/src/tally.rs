//! Counts objects by class, before their sizes are known.
//!
//! It also measures how much room each one has: the distance to the next higher address, of the two objects that stand
//! beside it in the dump. No object is larger than its room, and most fill it.

use foldhash::HashMap;

use super::records::{Object, Shape, Type};

/// A multiple of this many elements is a multiple of every alignment, which is at most 256 bytes.
const PRIMITIVE_PERIOD: usize = 256;
const REFERENCE_PERIOD: usize = PRIMITIVE_PERIOD / 4;

/// Arrays shorter than this have their room measured.
pub const SHORT: usize = 32;

/// The least room that the objects of one class, or arrays of one type and length, were seen to have.
#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: u32,
    /// How often it was exactly that.
    pub times: u64,
    /// An object that had it.
    pub address: u64,
}

impl Room {
    const UNSEEN: Room = Room {
        bytes: u32::MAX,
        times: 0,
        address: 0,
    };
}

/// The lengths of arrays, reduced to what decides their size under any settings.
pub struct Lengths {
    /// How many have each length, modulo the size of this table.
    pub remainders: Vec<u64>,
    pub sum: u64,
}

impl Lengths {
    fn new(period: usize) -> Lengths {
        Lengths {
            remainders: vec![0; period],
            sum: 0,
        }
    }

    #[inline(always)]
    fn add(&mut self, length: u32) {
        let remainder = length as usize & (self.remainders.len() - 1);
        self.remainders[remainder] += 1;
        self.sum += u64::from(length);
    }
}

pub struct Instances {
    pub count: u64,
    room: usize,
}

pub struct Tally {
    /// By the address of the class.
    pub instances: HashMap<u64, Instances>,
    pub object_arrays: HashMap<u64, Lengths>,
    /// By [`Type::index`].
    pub primitive_arrays: Vec<Lengths>,
    /// The class `StackChunk`, and where an instance holds the words of its stack.
    pub stack_chunk: Option<(u64, usize)>,
    pub stack_words: Lengths,
    /// The instances of these classes are listed in `held_by_classes`.
    pub listed_classes: Vec<u64>,
    pub held_by_classes: Vec<u64>,
    /// Value objects that lie inside other objects. The JVM makes up ids for them, which are not aligned.
    pub flattened: u64,
    /// The bits that some address has.
    pub address_bits: u64,
    /// The first is for what is not measured; then come the short arrays, and the classes.
    rooms: Vec<Room>,
    /// The address of the last object, and its index in `rooms`.
    last: (u64, usize),
    /// The lowest and the highest address since this was last taken.
    span: (u64, u64),
}

impl Tally {
    pub fn new() -> Tally {
        Tally {
            instances: HashMap::default(),
            object_arrays: HashMap::default(),
            primitive_arrays: (0..Type::COUNT)
                .map(|_| Lengths::new(PRIMITIVE_PERIOD))
                .collect(),
            stack_chunk: None,
            stack_words: Lengths::new(PRIMITIVE_PERIOD),
            listed_classes: Vec::new(),
            held_by_classes: Vec::new(),
            flattened: 0,
            address_bits: 0,
            rooms: vec![Room::UNSEEN; 1 + Type::COUNT * SHORT],
            last: (0, 0),
            span: (u64::MAX, 0),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, Object { address, shape }: Object, body: &[u8]) {
        if !address.is_multiple_of(8) {
            self.flattened += 1;
            return;
        }
        let room = match shape {
            Shape::Instance { class } => {
                if self.stack_chunk.is_some_and(|chunk| chunk.0 == class) {
                    self.stack_words.add(self.words_in_chunk(body));
                }
                if self.listed_classes.contains(&class) {
                    self.held_by_classes.push(address);
                }
                match self.instances.get_mut(&class) {
                    Some(instances) => {
                        instances.count += 1;
                        instances.room
                    }
                    None => self.add_first(class),
                }
            }
            Shape::PrimitiveArray { element, length } => {
                self.primitive_arrays[element.index()].add(length);
                room_of_array(element, length)
            }
            Shape::ObjectArray { class, length } => {
                self.object_arrays
                    .entry(class)
                    .or_insert_with(|| Lengths::new(REFERENCE_PERIOD))
                    .add(length);
                room_of_array(Type::OBJECT, length)
            }
        };
        let (lower, lower_room) = if self.last.0 < address {
            self.last
        } else {
            (address, room)
        };
        let (distance, known) = (self.last.0.abs_diff(address), &mut self.rooms[lower_room]);
        if distance == u64::from(known.bytes) {
            known.times += 1;
        } else if (1..u64::from(known.bytes)).contains(&distance) {
            *known = Room {
                bytes: distance as u32,
                times: 1,
                address: lower,
            };
        }
        self.last = (address, room);
        self.address_bits |= address;
        self.span = (self.span.0.min(address), self.span.1.max(address));
    }

    /// The size of the stack in a `StackChunk` with these fields.
    pub fn words_in_chunk(&self, fields: &[u8]) -> u32 {
        let words = self
            .stack_chunk
            .and_then(|(_, offset)| fields.get(offset..)?.first_chunk());
        words.map_or(0, |words| u32::from_be_bytes(*words))
    }

    #[cold]
    fn add_first(&mut self, class: u64) -> usize {
        let room = self.rooms.len();
        self.rooms.push(Room::UNSEEN);
        self.instances.insert(class, Instances { count: 1, room });
        room
    }

    pub fn take_span(&mut self) -> (u64, u64) {
        std::mem::replace(&mut self.span, (u64::MAX, 0))
    }

    /// `Class` objects are dumped apart from their neighbours, whose room seemed to include them.
    pub fn subtract_class_objects(&mut self, mut addresses: Vec<u64>) {
        addresses.sort_unstable();
        for room in self.rooms.iter_mut().filter(|room| room.times > 0) {
            let next = addresses.get(addresses.partition_point(|&address| address <= room.address));
            if let Some(distance) = next
                .map(|next| next - room.address)
                .filter(|&it| it < room.bytes.into())
            {
                *room = Room {
                    bytes: distance as u32,
                    times: 1,
                    ..*room
                };
            }
        }
    }

    pub fn room(&self, instances: &Instances) -> Option<Room> {
        Some(self.rooms[instances.room]).filter(|room| room.times > 0)
    }

    pub fn array_room(&self, element: Type, length: u32) -> Option<Room> {
        Some(self.rooms[room_of_array(element, length)]).filter(|room| room.times > 0)
    }

    /// Roughly the memory that these tables take.
    pub fn bytes(&self) -> usize {
        8 * self.held_by_classes.len()
            + 64 * self.instances.len()
            + (64 + 8 * REFERENCE_PERIOD) * self.object_arrays.len()
    }
}

#[inline(always)]
fn room_of_array(element: Type, length: u32) -> usize {
    if (length as usize) < SHORT {
        1 + element.index() * SHORT + length as usize
    } else {
        0
    }
}
