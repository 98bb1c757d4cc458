//! The layout of a class, an array or an instance, as this JVM has it.

pub mod question;
mod values;

use super::{Agent, Result};
use crate::in_vm::sizes::{ReadableField, readable_fields};
use crate::jvmti::{Class, Jni, Object};
use idhash_hotspot::inspect::layout::{UNKNOWN_FORM, is_interface, mark_hidden_fields, of_klass};
use idhash_report::ClassLayout;

/// What is to be laid out.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// With the length to assume, if it is an array class.
    Class(Class<'a>, u32),
    Instance(Object<'a>),
}

/// Neither links nor initializes a class.
pub fn describe(agent: &Agent, jni: Jni, subject: Subject, estimates: bool) -> Result<ClassLayout> {
    let (class, instance) = match subject {
        Subject::Class(class, _) => (class, None),
        Subject::Instance(object) => (jni.class_of(object), Some(object)),
    };
    // A flat array has a class of its own in the VM, which its `Class` object does not tell.
    let klass = match instance {
        Some(object) => agent.objects.read_header(jni, object)?.klass,
        None => agent
            .objects
            .klass_of_mirror(jni, class)?
            .ok_or("a primitive type has no instances")?,
    };
    let name = agent.jvm.classes.internal_name(klass).ok_or(UNKNOWN_FORM)?;
    let length = match subject {
        Subject::Class(_, length) => length,
        Subject::Instance(array) if name.starts_with('[') => {
            agent.objects.array_length(jni, array)?
        }
        Subject::Instance(_) => 0,
    };
    let mut layout = of_klass(agent.jvm, klass, &name, length, estimates)?;
    if agent.jvmti.is_interface(class) {
        return Err(is_interface(&layout.name));
    }
    if layout.length.is_none() {
        let references = agent.jvm.classes.ancestry(klass).count() as i32 + 16;
        jni.frame(references, |jni| {
            complete_fields(agent, jni, class, instance, &mut layout)
        })??;
    }
    if let Some(object) = instance {
        values::add_header(agent, jni, object, &mut layout)?;
    }
    Ok(layout)
}

/// Adds what reflection hides, and what the instance holds.
fn complete_fields(
    agent: &Agent,
    jni: Jni,
    class: Class,
    instance: Option<Object>,
    layout: &mut ClassLayout,
) -> Result<()> {
    let format = agent.jvm.object_format()?;
    for class in std::iter::successors(jni.copy(class), |&class| jni.superclass(class)) {
        let declared_in = agent
            .objects
            .name_of_mirror(jni, class)
            .ok_or(UNKNOWN_FORM)?;
        for ReadableField {
            field,
            member,
            is_unlisted,
        } in readable_fields(agent.objects, jni, agent.jvmti, class)?
        {
            let row = layout
                .fields
                .binary_search_by_key(&field.offset.into(), |row| row.offset);
            let row = &mut layout.fields[row.map_err(|_| UNKNOWN_FORM)?];
            row.hidden = !field.injected && is_unlisted;
            row.value = instance.and_then(|object| {
                values::of_field(agent, jni, object, &declared_in, &field, member, &format)
            });
        }
    }
    // Asking reflection itself would link the class, and hash its `Class` object.
    let reflection = || {
        let holders = [
            c"jdk/internal/reflect/Reflection",
            c"sun/reflect/Reflection",
        ];
        agent
            .objects
            .klass_of_mirror(
                jni,
                holders
                    .into_iter()
                    .find_map(|name| jni.find_class(name).ok())?,
            )
            .ok()?
    };
    mark_hidden_fields(agent.jvm, reflection, layout);
    Ok(())
}
