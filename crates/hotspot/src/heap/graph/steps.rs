//! The steps of a path, as reports spell them.

use super::edges::Edge;
use super::roots::{Kind, Place, Root};
use crate::heap::classes::{MIRROR, STACK_CHUNK};
use crate::heap::objects::{Instance, Objects};
use crate::heap::values;
use crate::model::{Jvm, Klass};
use idhash_header::layout::{self, Class, Field};

const MAX_KEY_CHARS: usize = 80;

pub fn of_root(jvm: &Jvm, root: &Root) -> String {
    match (&root.kind, root.place) {
        (Kind::Class, Place::Static(klass, offset)) => {
            of_static(jvm, klass, offset).unwrap_or_else(|| "a static field".to_owned())
        }
        (Kind::Class, Place::Mirror(klass)) => format!("loaded class {}", jvm.classes.name(klass).unwrap_or_default()),
        (Kind::Thread(name), _) => format!("thread \"{name}\""),
        (Kind::Stack(name, None), _) => format!("a slot in the stack of thread \"{name}\""),
        (Kind::Stack(name, Some((method, index))), _) => {
            format!("a slot in the stack of thread \"{name}\", in {}", method.frame(*index))
        }
        (Kind::JniLocal(name), _) => format!("a JNI local reference of thread \"{name}\""),
        (Kind::JniGlobal, _) => "a JNI global reference".to_owned(),
        (Kind::Vm | Kind::Class, _) => "the JVM itself".to_owned(),
    }
}

pub fn of_virtual_stack(name: Option<&str>) -> String {
    name.map_or("a slot in the stack of a virtual thread".to_owned(), |name| {
        format!("a slot in the stack of virtual thread \"{name}\"")
    })
}

/// Whether the step leads into the frames of a virtual thread.
pub fn enters_frames(holder: &Instance, edge: Edge) -> bool {
    matches!(edge, Edge::Frame(_) | Edge::Word(_)) && holder.class.name == STACK_CHUNK
}

fn of_static(jvm: &Jvm, klass: Klass, offset: u64) -> Option<String> {
    let class = jvm.classes.declared(klass)?;
    let field = class.fields.iter().find(|field| field.is_static && u64::from(field.offset) == offset)?;
    Some(format!("static {}.{}", class.name, field.name))
}

/// Without `is_exact`, an array's index is left out.
pub fn of_edge(objects: Objects, holder: &Instance, edge: Edge, is_exact: bool) -> String {
    let (jvm, class) = (objects.heap.jvm, &holder.class);
    match (edge, class.elements()) {
        (Edge::Slot(offset) | Edge::Word(offset), Some((base, element_bytes))) => {
            let index =
                if is_exact { (offset.saturating_sub(base) / element_bytes).to_string() } else { "*".to_owned() };
            format!("{}[{index}]", class.name.strip_suffix("[]").unwrap_or(&class.name))
        }
        (Edge::Slot(offset), None) => {
            let of_class = || of_static(jvm, objects.mirrored(holder.address)?, offset);
            let of_class = (class.name == MIRROR).then(of_class).flatten();
            of_class
                .or_else(|| {
                    field_at(jvm, holder, offset).map(|(class, field)| format!("{}.{}", class.name, field.name))
                })
                .unwrap_or_else(|| format!("a field of {}", class.name))
        }
        (Edge::Class, _) => format!("its class {}", class.name),
        (Edge::Constants, _) => "the constants of that class".to_owned(),
        (Edge::Handle(slot), _) => {
            let mirror = objects.in_handle(slot).and_then(|it| objects.at(it)).filter(|it| it.class.name == MIRROR);
            match mirror.and_then(|mirror| jvm.classes.name(objects.mirrored(mirror.address)?)) {
                Some(name) => format!("its loaded class {name}"),
                None => "what its classes have resolved".to_owned(),
            }
        }
        (Edge::Frame(_) | Edge::Word(_), _) => of_virtual_stack(None),
    }
}

/// A reference inside a flattened field counts as that field.
fn field_at<'h>(jvm: &Jvm, holder: &'h Instance, offset: u64) -> Option<(&'h Class, &'h Field)> {
    let fields = holder.class.hierarchy(jvm).iter().flat_map(|it| it.instance_fields().map(move |field| (it, field)));
    let before =
        fields.filter(|(_, field)| u64::from(field.offset) <= offset && field.kind() == layout::Kind::Reference);
    before.max_by_key(|(_, field)| field.offset)
}

/// What follows the step from a map's entry to its value.
pub fn of_key(objects: Objects, holder: &Instance, edge: Edge) -> Option<String> {
    let Edge::Slot(offset) = edge else { return None };
    field_at(objects.heap.jvm, holder, offset).filter(|(_, field)| matches!(field.name.as_str(), "value" | "val"))?;
    Some(format!("(the value for the key {})", key_of(objects, holder)?))
}

/// The key of a map's entry. That of a weak map is what the entry refers to.
fn key_of(objects: Objects, entry: &Instance) -> Option<String> {
    let key = objects.follow(entry, "key").or_else(|| objects.follow(entry, "java.lang.ref.Reference.referent"))?;
    let text = match values::summary(objects, &key).typed.value {
        serde_json::Value::Object(_) => match objects.mark(key.address, key.word).hash.value() {
            Some(hash) => format!("{}@{hash:x}", key.class.name),
            None => format!("a {}", key.class.name),
        },
        serde_json::Value::String(text) if key.class.name != "java.lang.String" => text,
        value => value.to_string(),
    };
    Some(if text.chars().count() > MAX_KEY_CHARS {
        text.chars().take(MAX_KEY_CHARS).chain("...".chars()).collect()
    } else {
        text
    })
}
