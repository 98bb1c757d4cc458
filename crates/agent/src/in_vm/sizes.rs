//! The size of one object, and the fields that JNI can read in it.

use std::collections::HashMap;

use super::error::{Error, Result};
use super::objects::ObjectReader;
use super::value_classes::is_value_class;
use crate::jvmti::{Class, Jni, Jvmti, Member, Object};
use idhash_header::layout::Field;
use idhash_hotspot::runtime::Shape;

/// Whether an instance is followed by static fields or by frames, so that its class gives only a part of its size.
pub(super) fn has_own_size(class: &str) -> bool {
    matches!(class, "java.lang.Class" | "jdk.internal.vm.StackChunk")
}

/// The size of any object. `is_class` says that it is a `Class`, for which JDK 8 gives the size of its metadata.
#[inline]
pub fn shallow_size(
    objects: &ObjectReader,
    jni: Jni,
    jvmti: Jvmti,
    object: Object,
    is_class: bool,
) -> Result<u64> {
    if !is_class {
        return Ok(jvmti.object_size(object)?);
    }
    objects
        .size_of(jni, object, objects.read_header(jni, object)?.klass)
        .ok_or(Error::WrongClass)
}

/// `None` if the size of an instance does not follow from its `Class` and its length.
pub fn common_shape(objects: &ObjectReader, jni: Jni, class: Class) -> Option<Shape> {
    let (jvm, klass) = (objects.jvm, objects.klass_of_mirror(jni, class).ok()??);
    let shape = jvm.classes.shape(klass)?;
    let is_common = match (shape, jvm.classes.internal_name(klass)?.as_bytes()) {
        (Shape::Instance { .. }, _) => !has_own_size(&jvm.classes.name(klass)?),
        // Of two arrays of one value class, one can be flat and the other not.
        (_, [b'[', b'L', ..]) => !is_value_class(jvm, jvm.classes.element(klass)?),
        _ => true,
    };
    is_common.then_some(shape)
}

pub struct ReadableField<'a> {
    pub field: Field,
    /// `None` if the field is injected, or its class is not linked.
    pub member: Option<Member<'a>>,
    /// JVMTI omits a few fields on JDK 8.
    pub is_unlisted: bool,
}

/// The instance fields that `class` itself declares.
pub fn readable_fields<'a>(
    objects: &ObjectReader,
    jni: Jni<'a>,
    jvmti: Jvmti,
    class: Class<'a>,
) -> Result<Vec<ReadableField<'a>>> {
    let declared = objects
        .klass_of_mirror(jni, class)?
        .and_then(|klass| objects.jvm.classes.declared(klass));
    let by_name = |(name, descriptor, member)| ((name, descriptor), member);
    let listed: Option<HashMap<_, _>> = jvmti
        .members(class)
        .ok()
        .map(|all| all.into_iter().map(by_name).collect());
    let readable = |field: &Field| {
        let listed = listed.as_ref().filter(|_| !field.injected);
        let (member, is_unlisted) =
            match listed.map(|it| it.get(&(field.name.clone(), field.descriptor.clone()))) {
                None => (None, false),
                Some(Some(&member)) => (Some(member), false),
                Some(None) => (jni.member(class, &field.name, &field.descriptor), true),
            };
        ReadableField {
            field: field.clone(),
            member,
            is_unlisted,
        }
    };
    Ok(declared
        .ok_or(Error::UnknownFields)?
        .instance_fields()
        .map(readable)
        .collect())
}
