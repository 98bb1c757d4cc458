//! The values in an object's fields. A dead object can point anywhere, so nothing is read in a way that can fault.

use std::sync::{Arc, PoisonError};

use serde_json::{Map, Value, json};

use super::Paused;
use super::kinds::Kind;
use crate::hotspot::klass::Klass;
use crate::hotspot::memory::{read, read_vec};
use crate::layout::{Class, Field};

const MAX_CHARS: usize = 200;
const MAX_ELEMENTS: u64 = 16;

impl Paused<'_> {
    /// From `java.lang.Object` down; empty for an array, or if it cannot be read.
    pub(super) fn hierarchy(&self, klass: Klass) -> Arc<[Class]> {
        let mut known = self.hierarchies.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(klass).or_insert_with(|| self.hotspot.hierarchy(klass).unwrap_or_default().into()).clone()
    }

    /// An instance field of the class or of a superclass; of two with one name, the superclass's.
    pub(super) fn field(&self, klass: Klass, name: &str) -> Option<Field> {
        self.hierarchy(klass).iter().flat_map(Class::instance_fields).find(|field| field.name == name).cloned()
    }

    /// The address of a field of the object at `address`.
    pub(super) fn place_of(&self, address: u64, name: &str) -> Option<u64> {
        Some(address + u64::from(self.field(self.kind_at(address)?.klass, name)?.offset))
    }

    /// The text of the `String` at `address`, cut if it is long.
    pub(super) fn string(&self, address: u64) -> Option<String> {
        let array = self.references.in_field(self.place_of(address, "value")?)?;
        let (base, element_bytes) = self.kind_at(array)?.elements()?;
        let bytes =
            read::<u32>(array + u64::from(self.hotspot.settings.header_bytes))? as usize * element_bytes as usize;
        let is_latin1 = self.place_of(address, "coder").and_then(read::<u8>) == Some(0);
        let length = if is_latin1 { bytes } else { bytes / 2 };
        let text: String = match is_latin1 {
            true => read_vec::<u8>(array + base, length.min(MAX_CHARS))?.into_iter().map(char::from).collect(),
            false => String::from_utf16_lossy(&read_vec(array + base, length.min(MAX_CHARS))?),
        };
        Some(if length > MAX_CHARS { format!("{text}... ({length} chars)") } else { text })
    }

    /// The name of the class that the `Class` object at `address` stands for.
    pub(super) fn mirrored(&self, address: u64) -> Option<(Klass, String)> {
        let klass = Klass(read(address + self.hotspot.classes.mirror_klass)?);
        Some((klass, self.hotspot.classes.name(klass)?))
    }

    /// One level deep.
    pub(super) fn values(&self, address: u64, kind: &Kind, length: u32) -> Map<String, Value> {
        let mut values = Map::new();
        if let Some((base, element_bytes)) = kind.elements() {
            let descriptor = self.hotspot.classes.internal_name(kind.klass).unwrap_or_default();
            values.insert("length".to_owned(), length.into());
            for index in 0..MAX_ELEMENTS.min(length.into()) {
                let place = address + base + index * element_bytes;
                values.insert(format!("[{index}]"), self.value(place, descriptor.get(1..).unwrap_or_default()));
            }
        }
        if kind.name == "java.lang.String" || kind.name == "java.lang.Class" {
            values.insert("this".to_owned(), self.summary(address));
        }
        // The subclass comes first, so that a field that it hides is the one to be qualified.
        for class in self.hierarchy(kind.klass).iter().rev() {
            for field in class.instance_fields().filter(|field| !field.injected) {
                let hidden = values.contains_key(&field.name);
                let name = if hidden { format!("{}.{}", class.name, field.name) } else { field.name.clone() };
                values.insert(name, self.value(address + u64::from(field.offset), &field.descriptor));
            }
        }
        values
    }

    fn value(&self, place: u64, descriptor: &str) -> Value {
        // JSON has no infinity and no NaN.
        let real =
            |text: String| text.parse::<f64>().ok().filter(|real| real.is_finite()).map_or(json!(text), Value::from);
        let value = match descriptor {
            "Z" => read::<u8>(place).map(|value| json!(value != 0)),
            "B" => read::<i8>(place).map(Value::from),
            "S" => read::<i16>(place).map(Value::from),
            "I" => read::<i32>(place).map(Value::from),
            "J" => read::<i64>(place).map(Value::from),
            "C" => read::<u16>(place).map(|unit| json!(String::from_utf16_lossy(&[unit]))),
            "F" => read(place).map(|bits| real(f32::from_bits(bits).to_string())),
            "D" => read(place).map(|bits| real(f64::from_bits(bits).to_string())),
            _ => self.references.in_field(place).map(|address| self.summary(address)),
        };
        value.unwrap_or_else(|| json!("<unknown: the collector has not updated this field>"))
    }

    fn summary(&self, address: u64) -> Value {
        if address == 0 {
            return Value::Null;
        }
        let Some(Kind { name, klass, .. }) = self.kind_at(address) else {
            return json!("<unknown: already collected>");
        };
        let detail = match name.as_str() {
            "java.lang.String" => return self.string(address).map_or(json!("<java.lang.String>"), Value::from),
            "java.lang.Class" => self.mirrored(address).map(|(_, name)| name),
            _ => self.boxed(address, &name, klass).or_else(|| self.constant(address, klass)),
        };
        json!(detail.map_or_else(|| format!("<{name}>"), |detail| format!("<{name} {detail}>")))
    }

    fn boxed(&self, address: u64, name: &str, klass: Klass) -> Option<String> {
        let boxes = ["Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double"];
        let field = boxes.contains(&name.strip_prefix("java.lang.")?).then(|| self.field(klass, "value"))??;
        Some(self.value(address + u64::from(field.offset), &field.descriptor).to_string())
    }

    fn constant(&self, address: u64, klass: Klass) -> Option<String> {
        let is_enum = self.hierarchy(klass).get(1)?.name == "java.lang.Enum";
        self.string(self.references.in_field(is_enum.then(|| self.place_of(address, "name"))??)?)
    }
}
