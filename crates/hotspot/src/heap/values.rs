//! The values in an object's fields, one level deep.

use serde_json::{Value, json};

use super::classes::MIRROR;
use super::objects::{Instance, Objects};
use idhash_header::layout;
use idhash_report::FieldValue;

const MAX_ELEMENTS: u64 = 16;
const STRING: &str = "java.lang.String";
const BOXES: [&str; 8] = ["Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double"];

/// A value as its type and content, and as the one JSON value that stands for both.
pub struct Shown {
    pub typed: FieldValue,
    pub plain: Value,
}

impl Shown {
    fn of(type_name: &str, value: Value) -> Shown {
        Shown {
            typed: FieldValue { type_name: type_name.to_owned(), value: value.clone(), unknown: None },
            plain: value,
        }
    }

    fn unknown(type_name: &str, reason: &str) -> Shown {
        let typed =
            FieldValue { type_name: type_name.to_owned(), value: Value::Null, unknown: Some(reason.to_owned()) };
        Shown { typed, plain: json!(format!("<unknown: {reason}>")) }
    }
}

pub fn of(objects: Objects, object: &Instance) -> Vec<(String, Shown)> {
    let (jvm, class, mut values) = (objects.heap.jvm, &object.class, Vec::new());
    if let Some(((base, element_bytes), (_, length))) = class.elements().zip(objects.measure(object)) {
        let name = jvm.classes.internal_name(class.klass).unwrap_or_default();
        let (descriptor, is_flat) = (name.get(1..).unwrap_or_default(), jvm.classes.is_flat_array(class.klass));
        values.push(("length".to_owned(), Shown::of("int", length.into())));
        let element = |index| value(objects, object.address + base + index * element_bytes, descriptor, is_flat);
        values.extend((0..MAX_ELEMENTS.min(length.into())).map(|index| (format!("[{index}]"), element(index))));
    }
    if class.name == STRING || class.name == MIRROR {
        values.push(("this".to_owned(), summary(objects, object)));
    }
    let mut names = std::collections::HashSet::new();
    // The subclass comes first, so that a field that it hides is the one to be qualified.
    for declarer in class.hierarchy(jvm).iter().rev() {
        for field in declarer.instance_fields().filter(|field| !field.injected) {
            let name = if names.insert(&field.name) {
                field.name.clone()
            } else {
                format!("{}.{}", declarer.name, field.name)
            };
            values.push((
                name,
                value(objects, object.address + u64::from(field.offset), &field.descriptor, field.is_flat),
            ));
        }
    }
    values
}

fn value(objects: Objects, place: u64, descriptor: &str, is_flat: bool) -> Shown {
    let (memory, declared) = (objects.memory, layout::type_name(descriptor));
    // JSON has no infinity and no NaN.
    let real = |text: String| text.parse::<f64>().ok().filter(|real| real.is_finite()).map_or(json!(text), Value::from);
    let primitive = match descriptor {
        "Z" => memory.get::<u8>(place).map(|value| json!(value != 0)),
        "B" => memory.get::<i8>(place).map(Value::from),
        "S" => memory.get::<i16>(place).map(Value::from),
        "I" => memory.get::<i32>(place).map(Value::from),
        "J" => memory.get::<i64>(place).map(Value::from),
        "C" => memory.get::<u16>(place).map(|unit| json!(String::from_utf16_lossy(&[unit]))),
        "F" => memory.get(place).map(|bits| real(f32::from_bits(bits).to_string())),
        "D" => memory.get(place).map(|bits| real(f64::from_bits(bits).to_string())),
        _ if is_flat => return Shown::unknown(&declared, "a flattened value object"),
        _ => {
            return match objects.in_field(place).map(|address| (address, objects.at(address))) {
                Some((0, _)) => Shown::of(&declared, Value::Null),
                Some((_, Some(object))) => summary(objects, &object),
                Some((_, None)) => Shown::unknown(&declared, "already collected"),
                None => Shown::unknown(&declared, "the collector has not updated this field"),
            };
        }
    };
    primitive
        .map_or_else(|| Shown::unknown(&declared, "its memory cannot be read"), |value| Shown::of(&declared, value))
}

/// A string, a box, an enum constant and a class have a value. Any other object has only its class.
pub fn summary(objects: Objects, object: &Instance) -> Shown {
    let (jvm, name) = (objects.heap.jvm, object.class.name.as_str());
    let is_box = name.strip_prefix("java.lang.").is_some_and(|simple| BOXES.contains(&simple));
    let boxed = || {
        let field = object.class.field(jvm, "value").filter(|field| field.descriptor.len() == 1)?;
        Some(value(objects, object.address + u64::from(field.offset), &field.descriptor, false).plain)
    };
    let detail = match name {
        STRING => objects.string(object).map(Value::from),
        MIRROR => objects.mirrored(object.address).and_then(|klass| jvm.classes.name(klass)).map(Value::from),
        _ if is_box => boxed(),
        _ if objects.is_a(object, "java.lang.Enum") => objects.text(object, "java.lang.Enum.name").map(Value::from),
        _ => None,
    };
    let plain = match &detail {
        Some(text) if name == STRING => text.clone(),
        Some(Value::String(text)) if !is_box => json!(format!("<{name} {text}>")),
        Some(value) => json!(format!("<{name} {value}>")),
        None => json!(format!("<{name}>")),
    };
    Shown { plain, ..Shown::of(name, detail.unwrap_or_else(|| json!({}))) }
}
