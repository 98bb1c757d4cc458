//! The records inside a heap dump segment. All numbers are big-endian, and an object's id is its address.

use std::hash::{Hash, Hasher};

use idhash_header::layout::Kind;

/// The values of a larger object are not needed, and need not fit in memory.
const LARGEST_BODY: u64 = 64 << 10;

const ROOT_JNI_GLOBAL: u8 = 0x01;
const ROOT_JNI_LOCAL: u8 = 0x02;
const ROOT_JAVA_FRAME: u8 = 0x03;
const ROOT_NATIVE_STACK: u8 = 0x04;
const ROOT_STICKY_CLASS: u8 = 0x05;
const ROOT_THREAD_BLOCK: u8 = 0x06;
const ROOT_MONITOR: u8 = 0x07;
const ROOT_THREAD: u8 = 0x08;
const ROOT_UNKNOWN: u8 = 0xff;
pub const CLASS_DUMP: u8 = 0x20;
const INSTANCE_DUMP: u8 = 0x21;
const OBJECT_ARRAY_DUMP: u8 = 0x22;
pub const PRIMITIVE_ARRAY_DUMP: u8 = 0x23;

/// The type of a field or an element, by its number in the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(u8);

impl Type {
    pub const OBJECT: Type = Type(2);
    pub const CHAR: Type = Type(5);
    pub const COUNT: usize = 12;

    #[inline(always)]
    pub fn of(number: u8) -> Option<Type> {
        matches!(number, 2 | 4..=11).then_some(Type(number))
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn descriptor(self) -> &'static str {
        &"??L?ZCFDBSIJ"[self.index()..=self.index()]
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        if self == Type::OBJECT {
            Kind::Reference
        } else {
            Kind::Primitive(self.bytes(0) as u32)
        }
    }

    /// Its width in the dump, where a reference is as wide as an id.
    #[inline(always)]
    pub fn bytes(self, id_bytes: usize) -> usize {
        if self == Type::OBJECT {
            id_bytes
        } else {
            1 << (self.0 & 3)
        }
    }
}

/// Reads from the front of a slice. `None` means that the slice ended.
#[derive(Clone, Copy)]
pub struct Cursor<'b> {
    pub rest: &'b [u8],
    pub id_bytes: usize,
}

impl<'b> Cursor<'b> {
    #[inline(always)]
    pub fn take(&mut self, bytes: usize) -> Option<&'b [u8]> {
        self.rest.split_off(..bytes)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*first)
    }

    #[inline(always)]
    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline(always)]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline(always)]
    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    #[inline(always)]
    pub fn id(&mut self) -> Option<u64> {
        if self.id_bytes == 8 {
            self.u64()
        } else {
            self.u32().map(u64::from)
        }
    }
}

#[derive(Clone, Copy)]
pub enum Shape {
    Instance { class: u64 },
    ObjectArray { class: u64, length: u32 },
    PrimitiveArray { element: Type, length: u32 },
}

/// The class of some objects. A dump names that of an array of primitives only by its elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClassKey {
    Instances(u64),
    ObjectArrays(u64),
    PrimitiveArrays(Type),
}

/// As one word, since it is looked up for every object.
impl Hash for ClassKey {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(match *self {
            ClassKey::Instances(address) | ClassKey::ObjectArrays(address) => address,
            ClassKey::PrimitiveArrays(element) => element.0.into(),
        });
    }
}

impl ClassKey {
    pub fn address(self) -> Option<u64> {
        match self {
            ClassKey::Instances(address) | ClassKey::ObjectArrays(address) => Some(address),
            ClassKey::PrimitiveArrays(_) => None,
        }
    }
}

impl Shape {
    #[inline(always)]
    pub fn class(self) -> ClassKey {
        match self {
            Shape::Instance { class } => ClassKey::Instances(class),
            Shape::ObjectArray { class, .. } => ClassKey::ObjectArrays(class),
            Shape::PrimitiveArray { element, .. } => ClassKey::PrimitiveArrays(element),
        }
    }

    /// The bytes of a record before its fields or elements.
    #[inline(always)]
    pub fn head_bytes(self, id_bytes: usize) -> usize {
        match self {
            Shape::PrimitiveArray { .. } => 10 + id_bytes,
            _ => 9 + 2 * id_bytes,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Root {
    pub object: u64,
    pub site: RootSite,
}

/// Threads are known by serial numbers.
#[derive(Clone, Copy)]
pub enum RootSite {
    Thread {
        serial: u32,
    },
    Frame {
        thread: u32,
        depth: Option<u32>,
    },
    JniLocal {
        thread: u32,
    },
    /// The VM's own global references are dumped as these too.
    JniGlobal,
    Other,
}

#[derive(Clone, Copy)]
pub struct Object {
    pub address: u64,
    pub shape: Shape,
}

pub struct ClassDump {
    /// The address of its `Class` object.
    pub address: u64,
    pub superclass: u64,
    pub loader: u64,
    pub signers: u64,
    pub protection_domain: u64,
    /// The id of each one's name, its type, and the object that it refers to or 0.
    pub statics: Vec<(u64, Type, u64)>,
    /// The id of each one's name, and its type. An instance holds them in this order, then those of the superclass.
    pub fields: Vec<(u64, Type)>,
}

pub trait Visitor {
    fn class(&mut self, class: ClassDump);
    fn root(&mut self, _root: Root) {}
    /// `body` holds its fields or elements, or nothing if it is a large object.
    fn object(&mut self, object: Object, body: &[u8]);
}

/// Why [`parse`] stopped.
pub enum Stop {
    /// The bytes that are left are not a whole record.
    End,
    /// The head of this object was read, and it has not been visited. So many bytes of it follow.
    Large(Object, u64),
    Damage,
}

/// Visits the whole records at the front of `bytes`, and tells how many bytes it has read.
pub fn parse(bytes: &[u8], id_bytes: usize, visitor: &mut impl Visitor) -> (usize, Stop) {
    // With the width as a constant, each id is one load.
    if id_bytes == 8 {
        parse_with::<8>(bytes, visitor)
    } else {
        parse_with::<4>(bytes, visitor)
    }
}

fn parse_with<const ID: usize>(bytes: &[u8], visitor: &mut impl Visitor) -> (usize, Stop) {
    let mut cursor = Cursor {
        rest: bytes,
        id_bytes: ID,
    };
    loop {
        let left = cursor.rest.len();
        match record::<ID>(&mut cursor, visitor) {
            Some(Ok(())) => {}
            Some(Err(large @ Stop::Large(..))) => return (bytes.len() - cursor.rest.len(), large),
            Some(Err(stop)) => return (bytes.len() - left, stop),
            None => return (bytes.len() - left, Stop::End),
        }
    }
}

#[inline(always)]
fn record<const ID: usize>(
    cursor: &mut Cursor,
    visitor: &mut impl Visitor,
) -> Option<Result<(), Stop>> {
    let (tag, address) = (cursor.u8()?, cursor.id()?);
    if !(INSTANCE_DUMP..=PRIMITIVE_ARRAY_DUMP).contains(&tag) {
        let mut copy = *cursor;
        let read = other_record(tag, address, &mut copy, visitor)?;
        cursor.rest = copy.rest;
        return Some(read);
    }
    let Some((shape, body_bytes)) = shape(tag, cursor)? else {
        return Some(Err(Stop::Damage));
    };
    let object = Object { address, shape };
    if body_bytes > LARGEST_BODY {
        return Some(Err(Stop::Large(object, body_bytes)));
    }
    visitor.object(object, cursor.take(body_bytes as usize)?);
    Some(Ok(()))
}

/// The object whose record is at the front of `bytes`, and the bytes of its body.
#[inline(always)]
pub fn object_at(bytes: &[u8], id_bytes: usize) -> Option<(Object, u64)> {
    let mut cursor = Cursor {
        rest: bytes,
        id_bytes,
    };
    let (tag, address) = (cursor.u8()?, cursor.id()?);
    let (shape, body_bytes) = shape(tag, &mut cursor)??;
    Some((Object { address, shape }, body_bytes))
}

/// With the bytes of the body. The inner `None` is for a tag or a type that does not exist.
#[inline(always)]
fn shape(tag: u8, cursor: &mut Cursor) -> Option<Option<(Shape, u64)>> {
    let (_stack, id_bytes) = (cursor.u32()?, cursor.id_bytes);
    Some(match tag {
        INSTANCE_DUMP => Some((
            Shape::Instance {
                class: cursor.id()?,
            },
            u64::from(cursor.u32()?),
        )),
        PRIMITIVE_ARRAY_DUMP => {
            let (length, element) = (
                cursor.u32()?,
                Type::of(cursor.u8()?).filter(|element| *element != Type::OBJECT),
            );
            let bytes = |element: Type| u64::from(length) * element.bytes(id_bytes) as u64;
            element.map(|element| (Shape::PrimitiveArray { element, length }, bytes(element)))
        }
        OBJECT_ARRAY_DUMP => {
            let (length, class) = (cursor.u32()?, cursor.id()?);
            Some((
                Shape::ObjectArray { class, length },
                u64::from(length) * id_bytes as u64,
            ))
        }
        _ => None,
    })
}

/// A class, or one of the kinds of root.
#[cold]
fn other_record(
    tag: u8,
    address: u64,
    cursor: &mut Cursor,
    visitor: &mut dyn Visitor,
) -> Option<Result<(), Stop>> {
    let (site, unused_bytes) = match tag {
        CLASS_DUMP => {
            return Some(
                class_dump(address, cursor)?
                    .map(|class| visitor.class(class))
                    .ok_or(Stop::Damage),
            );
        }
        ROOT_JNI_GLOBAL => (RootSite::JniGlobal, cursor.id_bytes),
        ROOT_JNI_LOCAL => (
            RootSite::JniLocal {
                thread: cursor.u32()?,
            },
            4,
        ),
        ROOT_JAVA_FRAME => (
            RootSite::Frame {
                thread: cursor.u32()?,
                depth: Some(cursor.u32()?),
            },
            0,
        ),
        ROOT_NATIVE_STACK | ROOT_THREAD_BLOCK => (
            RootSite::Frame {
                thread: cursor.u32()?,
                depth: None,
            },
            0,
        ),
        ROOT_THREAD => (
            RootSite::Thread {
                serial: cursor.u32()?,
            },
            4,
        ),
        ROOT_STICKY_CLASS | ROOT_MONITOR | ROOT_UNKNOWN => (RootSite::Other, 0),
        _ => return Some(Err(Stop::Damage)),
    };
    cursor.take(unused_bytes)?;
    visitor.root(Root {
        object: address,
        site,
    });
    Some(Ok(()))
}

/// The inner `None` is for a type that does not exist.
fn class_dump(address: u64, cursor: &mut Cursor) -> Option<Option<ClassDump>> {
    let (_stack, superclass, loader) = (cursor.u32()?, cursor.id()?, cursor.id()?);
    let (signers, protection_domain) = (cursor.id()?, cursor.id()?);
    // Two reserved ids, and the bytes of an instance in the dump.
    cursor.take(2 * cursor.id_bytes + 4)?;
    let (statics, fields) = (Vec::new(), Vec::new());
    let mut class = ClassDump {
        address,
        superclass,
        loader,
        signers,
        protection_domain,
        statics,
        fields,
    };
    for _constant in 0..cursor.u16()? {
        let (_index, Some(kind)) = (cursor.u16()?, Type::of(cursor.u8()?)) else {
            return Some(None);
        };
        cursor.take(kind.bytes(cursor.id_bytes))?;
    }
    for _ in 0..cursor.u16()? {
        let (name, Some(kind)) = (cursor.id()?, Type::of(cursor.u8()?)) else {
            return Some(None);
        };
        let value = if kind == Type::OBJECT {
            cursor.id()?
        } else {
            cursor.take(kind.bytes(0)).map(|_| 0)?
        };
        class.statics.push((name, kind, value));
    }
    for _ in 0..cursor.u16()? {
        let (name, Some(kind)) = (cursor.id()?, Type::of(cursor.u8()?)) else {
            return Some(None);
        };
        class.fields.push((name, kind));
    }
    Some(Some(class))
}
