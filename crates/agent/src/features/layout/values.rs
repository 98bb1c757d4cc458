//! What an instance holds, as text. No method of the instance or of its fields is called.

use crate::features::{Agent, Result};
use crate::jvmti::{Jni, Member, Object, Value};
use idhash_header::layout::{Field, Kind};
use idhash_header::vm::ObjectFormat;
use idhash_report::render::safe;
use idhash_report::{ClassLayout, RegionKind, Word};

const LONGEST_STRING: usize = 40;

pub fn add_header(agent: &Agent, jni: Jni, object: Object, layout: &mut ClassLayout) -> Result<()> {
    let header = agent.objects.read_header(jni, object)?;
    let mark = header.mark;
    let facts = [
        Some(mark.state.name().to_owned()),
        mark.hash.value().map(|hash| format!("hash {hash:#x}")),
        mark.age.map(|age| format!("age {age}")),
    ];
    let decoded = format!(
        "{} ({})",
        Word(mark.word),
        facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    );
    for region in &mut layout.regions {
        region.value = match region.kind {
            RegionKind::Mark | RegionKind::CompactHeader => Some(decoded.clone()),
            RegionKind::ClassPointer => Some(format!(
                "{:#01$x}",
                header.class_word,
                2 + 2 * region.size as usize
            )),
            RegionKind::ArrayLength => layout.length.map(|length| length.to_string()),
            _ => None,
        };
    }
    Ok(())
}

pub fn of_field(
    agent: &Agent,
    jni: Jni,
    object: Object,
    holder: &str,
    field: &Field,
    member: Option<Member>,
    format: &ObjectFormat,
) -> Option<String> {
    // JNI cannot reach an injected field, and reading a referent through it would keep that alive.
    let is_referent = holder == "java.lang.ref.Reference" && field.name == "referent";
    if let Some(member) = member.filter(|_| !is_referent) {
        return jni
            .frame(8, |jni| text(agent, jni, jni.value(object, member)?))
            .ok()?;
    }
    if field.is_flat {
        return Some("(a flattened value object)".to_owned());
    }
    let bits = agent
        .objects
        .bits_at(jni, object, field.offset, field.kind().bytes(format))
        .ok()?;
    Some(match field.kind() {
        Kind::Reference if bits == 0 => "null".to_owned(),
        Kind::Reference => "(not followed)".to_owned(),
        Kind::Pointer => format!("{bits:#x}"),
        Kind::Primitive(_) => bits.to_string(),
    })
}

fn text(agent: &Agent, jni: Jni, value: Value) -> Option<String> {
    Some(match value {
        Value::Boolean(value) => value.to_string(),
        Value::Integer(value) => value.to_string(),
        Value::Float(value) => format!("{value:?}"),
        Value::Double(value) => format!("{value:?}"),
        Value::Char(unit) => {
            match char::from_u32(unit.into()).filter(|character| !character.is_control()) {
                Some(character) => format!("'{}'", safe(&character.to_string())),
                None => format!("'\\u{unit:04x}'"),
            }
        }
        Value::Reference(None) => "null".to_owned(),
        Value::Reference(Some(object)) => match jni.text_start(object, LONGEST_STRING) {
            Some((start, is_whole)) => {
                format!("\"{}\"{}", safe(&start), if is_whole { "" } else { "..." })
            }
            None => format!(
                "<{}>",
                agent.objects.name_of_mirror(jni, jni.class_of(object))?
            ),
        },
    })
}
