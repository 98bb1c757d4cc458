//! The names and values of an object's fields.

use std::collections::HashMap;

use idhash_graph::{Field, FieldName, Object, Unread, Value};
use idhash_header::layout::{self, Kind};

use super::reader::HeapReader;
use crate::heap::classes::HeapClass;
use crate::memory::Cached;
use crate::runtime::{Jvm, Klass};

pub fn fields(reader: &mut HeapReader, object: Object) -> Vec<Field> {
    let (class, mut fields) = (reader.instance(object).class, Vec::new());
    for declarer in class.hierarchy(reader.heap.jvm) {
        for field in declarer.instance_fields().filter(|field| !field.injected) {
            fields.push(Field {
                name: FieldName {
                    class: declarer.name.clone(),
                    name: field.name.clone(),
                    is_static: false,
                },
                type_name: layout::type_name(&field.descriptor),
                value: value(
                    reader,
                    object.id + u64::from(field.offset),
                    &field.descriptor,
                    field.is_flat,
                ),
            });
        }
    }
    fields
}

pub fn field(reader: &mut HeapReader, object: Object, name: &str) -> Option<Value> {
    let class = reader.instance(object).class;
    let field = class.field(reader.heap.jvm, name)?;
    Some(value(
        reader,
        object.id + u64::from(field.offset),
        &field.descriptor,
        field.is_flat,
    ))
}

pub fn elements(reader: &mut HeapReader, array: Object, limit: u32) -> Vec<Value> {
    let (classes, class) = (reader.heap.jvm.classes, reader.instance(array).class);
    let Some((base, element_bytes)) = class.elements() else {
        return Vec::new();
    };
    let name = classes.internal_name(class.klass).unwrap_or_default();
    let (descriptor, is_flat) = (
        name.get(1..).unwrap_or_default(),
        classes.is_flat_array(class.klass),
    );
    let place = |index: u32| array.id + base + u64::from(index) * element_bytes;
    (0..array.length.min(limit))
        .map(|index| value(reader, place(index), descriptor, is_flat))
        .collect()
}

fn value(reader: &mut HeapReader, place: u64, descriptor: &str, is_flat: bool) -> Value {
    let pages = &mut reader.pages;
    let primitive = match descriptor {
        "Z" => pages
            .get::<u8>(place)
            .map(|value| Value::Boolean(value != 0)),
        "B" => pages
            .get::<i8>(place)
            .map(|value| Value::Integer(value.into())),
        "S" => pages
            .get::<i16>(place)
            .map(|value| Value::Integer(value.into())),
        "I" => pages
            .get::<i32>(place)
            .map(|value| Value::Integer(value.into())),
        "J" => pages.get(place).map(Value::Integer),
        "C" => pages.get(place).map(Value::Char),
        "F" => pages
            .get(place)
            .map(|bits| Value::Float(f32::from_bits(bits))),
        "D" => pages
            .get(place)
            .map(|bits| Value::Double(f64::from_bits(bits))),
        _ if is_flat => return Value::Unknown(Unread::Flattened),
        _ => {
            return match reader.in_slot(place) {
                Some(0) => Value::Null,
                Some(id) if reader.can_be_object(id) => Value::Object(id),
                Some(_) => Value::Unknown(Unread::Collected),
                None => Value::Unknown(Unread::Stale),
            };
        }
    };
    primitive.unwrap_or(Value::Unknown(Unread::Memory))
}

/// The static fields of the classes that were asked for. To name every root, each class is read only once.
#[derive(Default)]
pub struct StaticNames(HashMap<Klass, Option<layout::Class>>);

impl StaticNames {
    /// The field at this offset in the class's `Class` object.
    pub fn at(&mut self, jvm: &Jvm, klass: Klass, offset: u32) -> Option<FieldName> {
        let read = || {
            let mut class = jvm
                .classes
                .through(&Cached::new(jvm.memory))
                .declared(klass)?;
            class
                .fields
                .retain(|field| field.is_static && field.kind() == Kind::Reference);
            class.fields.shrink_to_fit();
            Some(class)
        };
        let class = self.0.entry(klass).or_insert_with(read).as_ref()?;
        let field = class.fields.iter().find(|field| field.offset == offset)?;
        Some(FieldName {
            class: class.name.clone(),
            name: field.name.clone(),
            is_static: true,
        })
    }
}

/// A reference inside a flattened field counts as that field.
pub fn instance_name(jvm: &Jvm, class: &HeapClass, offset: u32) -> Option<FieldName> {
    let fields = class
        .hierarchy(jvm)
        .iter()
        .flat_map(|it| it.instance_fields().map(move |field| (it, field)));
    let before =
        fields.filter(|(_, field)| field.offset <= offset && field.kind() == Kind::Reference);
    let (declarer, field) = before.max_by_key(|(_, field)| field.offset)?;
    let is_it = field.offset == offset || field.is_flat;
    is_it.then(|| FieldName {
        class: declarer.name.clone(),
        name: field.name.clone(),
        is_static: false,
    })
}
