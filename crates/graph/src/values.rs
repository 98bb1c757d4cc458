//! The values in an object's fields, one level deep. The application's data is left out here, unless it is asked for.

use foldhash::HashSet;

use crate::class::Role;
use crate::graph::{Object, ObjectGraph, Unread, Value, follow};

const MAX_ELEMENTS: u32 = 16;
const MAX_CHARS: u32 = 200;
const STRING: &str = "java.lang.String";
const BOXES: [&str; 8] = [
    "Boolean",
    "Byte",
    "Character",
    "Short",
    "Integer",
    "Long",
    "Float",
    "Double",
];

/// Whether the contents of strings and arrays, and the keys of maps, are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    Shown,
    Withheld,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shown {
    /// The class of the object in a field. For a primitive or null, the field's own type.
    pub type_name: String,
    pub content: Content,
    /// Of a string or an array.
    pub length: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// A primitive, null, or why it is unknown.
    Plain(Value),
    /// The start of a string.
    Text(String),
    Boxed(Value),
    /// Of a class or an enum constant.
    Name(String),
    /// An object of which only the class is shown.
    Opaque,
}

/// The start of a `String`'s text, and its whole length.
pub fn text<G: ObjectGraph>(graph: &mut G, string: Object) -> Option<(String, u32)> {
    let array = follow(graph, string, "value")?;
    let bytes_per_char = if graph.field(string, "coder") == Some(Value::Integer(1)) {
        2
    } else {
        1
    };
    let unit = |element: &Value| match *element {
        Value::Char(unit) => Some(unit),
        Value::Integer(byte) => Some(u16::from(byte as u8)),
        _ => None,
    };
    let elements = graph.elements(array, MAX_CHARS * bytes_per_char);
    let parts = elements.iter().map(unit).collect::<Option<Vec<u16>>>()?;
    let join = |parts: &[u16]| {
        parts
            .iter()
            .rev()
            .fold(0, |unit: u16, part| unit << 8 | part)
    };
    let units: Vec<u16> = parts
        .chunks_exact(bytes_per_char as usize)
        .map(join)
        .collect();
    Some((
        String::from_utf16_lossy(&units),
        array.length / bytes_per_char,
    ))
}

/// Each field or first element, by its name.
pub fn of<G: ObjectGraph>(graph: &mut G, object: Object, values: Values) -> Vec<(String, Shown)> {
    let class = graph.class(object.class).clone();
    let mut shown = Vec::new();
    if let Some(element_type) = class.name.strip_suffix("[]") {
        shown.push((
            "length".to_owned(),
            plain("int", Value::Integer(object.length.into())),
        ));
        let limit = if values == Values::Shown {
            MAX_ELEMENTS
        } else {
            0
        };
        for (index, element) in graph.elements(object, limit).into_iter().enumerate() {
            shown.push((
                format!("[{index}]"),
                of_value(graph, element_type, element, values),
            ));
        }
    }
    if class.name == STRING || class.role == Role::Mirror {
        shown.push(("this".to_owned(), summary(graph, object, values)));
    }
    let fields = graph.fields(object);
    let is_entry = fields.iter().any(|field| field.name.name == "key") && class.role != Role::Plain;
    let mut names = HashSet::default();
    // The subclass comes first, so that a field that it hides is the one to be qualified.
    for field in fields
        .chunk_by(|a, b| a.name.class == b.name.class)
        .rev()
        .flatten()
    {
        let name = &field.name.name;
        let value = match (name.as_str(), field.value) {
            // The hash of a short text gives it away.
            ("hash", _) if values == Values::Withheld && (is_entry || class.name == STRING) => {
                continue;
            }
            ("key", Value::Object(id)) if is_entry => match graph.object(id) {
                Some(key) => of_key(graph, key, values),
                None => plain(&field.type_name, Value::Unknown(Unread::Collected)),
            },
            (_, value) => of_value(graph, &field.type_name, value, values),
        };
        let name = if names.insert(name) {
            name.clone()
        } else {
            format!("{}.{name}", field.name.class)
        };
        shown.push((name, value));
    }
    shown
}

pub(crate) fn of_key<G: ObjectGraph>(graph: &mut G, key: Object, values: Values) -> Shown {
    let shown = summary(graph, key, values);
    match values {
        Values::Shown => shown,
        Values::Withheld => Shown {
            content: Content::Opaque,
            ..shown
        },
    }
}

fn plain(type_name: &str, value: Value) -> Shown {
    Shown {
        type_name: type_name.to_owned(),
        content: Content::Plain(value),
        length: None,
    }
}

fn of_value<G: ObjectGraph>(graph: &mut G, declared: &str, value: Value, values: Values) -> Shown {
    let Value::Object(id) = value else {
        return plain(declared, value);
    };
    match graph.object(id) {
        Some(object) => summary(graph, object, values),
        None => plain(declared, Value::Unknown(Unread::Collected)),
    }
}

/// A string, a box, an enum constant and a class have a value. Any other object has only its class.
fn summary<G: ObjectGraph>(graph: &mut G, object: Object, values: Values) -> Shown {
    let class = graph.class(object.class);
    let (type_name, role, is_enum) = (class.name.clone(), class.role, class.is_a("java.lang.Enum"));
    let is_box = type_name
        .strip_prefix("java.lang.")
        .is_some_and(|simple| BOXES.contains(&simple));
    let mut length = (role == Role::Array).then_some(object.length);
    let content = if type_name == STRING {
        let text = text(graph, object);
        length = text.as_ref().map(|&(_, length)| length);
        text.filter(|_| values == Values::Shown)
            .map(|(text, _)| Content::Text(text))
    } else if role == Role::Mirror {
        graph
            .mirrored(object)
            .and_then(|mirrored| graph.mirrored_name(mirrored))
            .map(Content::Name)
    } else if is_box {
        graph.field(object, "value").map(Content::Boxed)
    } else if is_enum {
        follow(graph, object, "name")
            .and_then(|name| text(graph, name))
            .map(|(name, _)| Content::Name(name))
    } else {
        None
    };
    Shown {
        type_name,
        content: content.unwrap_or(Content::Opaque),
        length,
    }
}
