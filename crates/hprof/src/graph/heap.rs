//! The objects of a dump, by their address.

use foldhash::HashMap;

use super::pages::{self, Pages};
use crate::classes::Classes;
use crate::index::{Index, KEPT_PRIMITIVE_BYTES};
use crate::records::{self, Cursor, Shape, Type};
use idhash_graph::{Id, Value};

/// No class has more fields than fit in this.
const LARGEST_INSTANCE: u64 = 16 << 20;

/// An object's record.
#[derive(Clone, Copy)]
pub struct Record {
    pub shape: Shape,
    /// The place of its fields or elements, and their bytes.
    body: u64,
    body_bytes: u64,
}

pub struct Heap {
    index: Index,
    pages: Pages,
    id_bytes: usize,
    /// An object's references are asked for right after the object.
    last: Option<(Id, Record)>,
}

impl Heap {
    pub fn new(index: Index, pages: Pages, id_bytes: usize) -> Heap {
        Heap {
            index,
            pages,
            id_bytes,
            last: None,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.index.bytes() as u64 + pages::MOST_BYTES
    }

    pub fn has(&mut self, id: Id) -> bool {
        self.index.place_of(id).is_some()
    }

    /// `None` for the `Class` object of a class, which a dump has in another form.
    #[inline(always)]
    pub fn record(&mut self, id: Id) -> Option<Record> {
        if let Some((_, record)) = self.last.filter(|last| last.0 == id) {
            return Some(record);
        }
        let place = self.index.place_of(id)?;
        let (object, body_bytes) = records::object_at(self.pages.from(place), self.id_bytes)?;
        if object.address != id {
            return None;
        }
        let body = place + object.shape.head_bytes(self.id_bytes) as u64;
        let record = Record {
            shape: object.shape,
            body,
            body_bytes,
        };
        self.last = Some((id, record));
        Some(record)
    }

    /// An object's shape, and its fields or elements if they lie in the same page.
    #[inline(always)]
    pub fn at_hand(&mut self, id: Id) -> Option<(Shape, Option<&[u8]>)> {
        let bytes = self.pages.from(self.index.place_of(id)?);
        let (object, body_bytes) =
            records::object_at(bytes, self.id_bytes).filter(|it| it.0.address == id)?;
        let body = bytes[object.shape.head_bytes(self.id_bytes)..].get(..body_bytes as usize);
        Some((object.shape, body))
    }

    /// An instance's fields: those of its class, and then those of each superclass.
    #[inline(always)]
    pub fn fields(&mut self, record: Record) -> Option<&[u8]> {
        if !matches!(record.shape, Shape::Instance { .. }) || record.body_bytes > LARGEST_INSTANCE {
            return None;
        }
        self.pages.exactly(record.body, record.body_bytes as usize)
    }

    /// At most `count` elements of an array, from the one at `first` on.
    #[inline(always)]
    pub fn elements(
        &mut self,
        record: Record,
        first: u32,
        count: u32,
    ) -> Option<(Type, Cursor<'_>)> {
        let (element, readable) = match record.shape {
            Shape::Instance { .. } => return None,
            Shape::ObjectArray { .. } => (Type::OBJECT, record.body_bytes),
            Shape::PrimitiveArray { element, .. } => {
                (element, record.body_bytes.min(KEPT_PRIMITIVE_BYTES))
            }
        };
        let width = element.bytes(self.id_bytes) as u64;
        let start = (u64::from(first) * width).min(readable);
        let bytes = (u64::from(count) * width).min(readable - start);
        let rest = self.pages.exactly(record.body + start, bytes as usize)?;
        Some((
            element,
            Cursor {
                rest,
                id_bytes: self.id_bytes,
            },
        ))
    }

    /// The object in a field that a class of this name declares. `None` for null too.
    pub fn follow(
        &mut self,
        classes: &Classes,
        id: Id,
        declared_in: &str,
        field: &str,
    ) -> Option<Id> {
        let record = self.record(id)?;
        let Shape::Instance { class } = record.shape else {
            return None;
        };
        classes
            .value(class, self.fields(record)?, declared_in, field)?
            .id()
            .filter(|&target| target != 0)
    }

    pub fn class_of(&mut self, id: Id) -> Option<u64> {
        match self.record(id)?.shape {
            Shape::Instance { class } => Some(class),
            _ => None,
        }
    }
}

/// Whether this is a value object that lies inside its holder. The JVM makes up ids for those, which are not aligned.
#[inline(always)]
pub fn is_inside_another(id: Id) -> bool {
    !id.is_multiple_of(8)
}

/// Reads one field or element.
pub fn value(kind: Type, cursor: &mut Cursor) -> Option<Value> {
    Some(match kind.descriptor() {
        "Z" => Value::Boolean(cursor.u8()? != 0),
        "B" => Value::Integer((cursor.u8()? as i8).into()),
        "C" => Value::Char(cursor.u16()?),
        "S" => Value::Integer((cursor.u16()? as i16).into()),
        "I" => Value::Integer((cursor.u32()? as i32).into()),
        "J" => Value::Integer(cursor.u64()? as i64),
        "F" => Value::Float(f32::from_bits(cursor.u32()?)),
        "D" => Value::Double(f64::from_bits(cursor.u64()?)),
        _ => match cursor.id()? {
            0 => Value::Null,
            id => Value::Object(id),
        },
    })
}

/// For each object, others that it holds although its record does not say so.
pub type Held = HashMap<Id, Vec<Id>>;
