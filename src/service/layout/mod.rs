//! The layout of a class, an array or an instance, as this JVM has it.

mod hidden;
pub mod question;
mod values;

use super::Agent;
use crate::jvmti::{Class, Jni, Object, Result};
use crate::layout::estimate::{self, Refusal, Size};
use crate::layout::{self, Kind, arrays, settings};
use crate::model::{Klass, Shape};
use crate::report::{ClassLayout, Estimate, FieldLayout, Region, RegionKind};
use crate::vm::ObjectFormat;

/// What is to be laid out.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// With the length to assume, if it is an array class.
    Class(Class<'a>, u32),
    Instance(Object<'a>),
}

/// Neither links nor initializes a class.
pub fn describe(agent: &Agent, jni: Jni, subject: Subject, estimates: bool) -> Result<ClassLayout> {
    let hotspot = &agent.hotspot;
    let (class, instance) = match subject {
        Subject::Class(class, _) => (class, None),
        Subject::Instance(object) => (jni.class_of(object), Some(object)),
    };
    let klass = hotspot.klass_of_mirror(jni, class)?.ok_or("a primitive type has no instances")?;
    let (name, shape) = hotspot.classes.name(klass).zip(hotspot.classes.shape(klass)).ok_or(UNKNOWN_FORM)?;
    if agent.jvmti.is_interface(class) {
        return Err(format!("{name} is an interface, which has no instances of its own; name a class"));
    }
    let format = hotspot.object_format()?;
    let mut layout = ClassLayout {
        notes: variable_part(&name).into_iter().map(str::to_owned).collect(),
        name,
        instance_size: 0,
        length: None,
        fields: Vec::new(),
        regions: header_regions(&format),
        estimates: Vec::new(),
    };
    let model = match shape {
        Shape::Instance { bytes } => {
            let hierarchy = hotspot.classes.hierarchy(klass).ok_or(UNKNOWN_FORM)?;
            layout.instance_size = bytes.into();
            layout.fields =
                jni.frame(hierarchy.len() as i32 + 16, |jni| fields(agent, jni, class, instance, &format))??;
            Model::Instance(estimate::Shape::prove(&hierarchy, &format))
        }
        Shape::Array { base, log2_element } => {
            let length = match subject {
                Subject::Class(_, length) => length,
                Subject::Instance(array) => hotspot.array_length(jni, array)?,
            };
            add_elements(&mut layout, base.into(), length, log2_element, &format);
            Model::Array(element_kind(agent, klass)?, length)
        }
    };
    add_unused(&mut layout, matches!(&model, Model::Instance(Ok(shape)) if shape.is_padded()), &format);
    if let Some(object) = instance {
        values::add_header(agent, jni, object, &mut layout)?;
    }
    if estimates {
        layout.estimates = model.estimates(&layout, format, |flag| hotspot.tables.bool_flag(flag).is_some());
    }
    Ok(layout)
}

const UNKNOWN_FORM: &str = "this JVM records classes in a form that is not known";

fn variable_part(class: &str) -> Option<&'static str> {
    match class {
        "java.lang.Class" => Some("each instance is followed by the static fields of the class that it stands for"),
        "jdk.internal.vm.StackChunk" => Some("each instance is followed by frames of a virtual thread"),
        _ => None,
    }
}

fn element_kind(agent: &Agent, klass: Klass) -> Result<Kind> {
    let name = agent.hotspot.classes.internal_name(klass);
    Ok(Kind::of_descriptor(name.as_deref().and_then(|name| name.strip_prefix('[')).ok_or(UNKNOWN_FORM)?))
}

fn region(kind: RegionKind, offset: impl Into<u64>, size: impl Into<u64>) -> Region {
    Region { kind, offset: offset.into(), size: size.into(), value: None }
}

fn header_regions(format: &ObjectFormat) -> Vec<Region> {
    let (word, header) = (format.word_bytes, format.header_bytes);
    if format.is_compact() {
        return vec![region(RegionKind::CompactHeader, 0_u32, header)];
    }
    vec![region(RegionKind::Mark, 0_u32, word), region(RegionKind::ClassPointer, word, header - word)]
}

fn fields(
    agent: &Agent,
    jni: Jni,
    class: Class,
    instance: Option<Object>,
    format: &ObjectFormat,
) -> Result<Vec<FieldLayout>> {
    let mut fields = Vec::new();
    for class in std::iter::successors(jni.copy(class), |&class| jni.superclass(class)) {
        let declared_in = agent.hotspot.name_of_mirror(jni, class).ok_or(UNKNOWN_FORM)?;
        let filter = hidden::Filter::of(jni, class, &declared_in);
        for (field, member, unlisted) in agent.hotspot.readable_fields(jni, agent.jvmti, class)? {
            let value = |object| values::of_field(agent, jni, object, &declared_in, &field, member, format);
            fields.push(FieldLayout {
                declared_in: declared_in.clone(),
                type_name: layout::type_name(&field.descriptor),
                offset: field.offset.into(),
                size: field.kind().bytes(format).into(),
                injected: field.injected,
                hidden: !field.injected && (unlisted || filter.hides(&field.name)),
                value: instance.and_then(value),
                name: field.name,
            });
        }
    }
    fields.sort_by_key(|field| field.offset);
    Ok(fields)
}

fn add_elements(layout: &mut ClassLayout, base: u64, length: u32, log2_element: u32, format: &ObjectFormat) {
    let bytes = u64::from(length) << log2_element;
    layout.length = Some(length);
    layout.instance_size = (base + bytes).next_multiple_of(format.alignment.into());
    layout.regions.push(region(RegionKind::ArrayLength, format.header_bytes, arrays::LENGTH_BYTES));
    layout.regions.extend((length > 0).then(|| region(RegionKind::Elements, base, bytes)));
}

fn add_unused(layout: &mut ClassLayout, is_padded: bool, format: &ObjectFormat) {
    let fields = layout.fields.iter().map(|field| (field.offset, field.size));
    let used = fields.chain(layout.regions.iter().map(|region| (region.offset, region.size)));
    for (offset, size) in layout::unused(used, layout.instance_size) {
        // What is left of a run after its whole pads is alignment.
        let pad = u64::from(format.contended_padding);
        let padded = if is_padded && pad > 0 { size / pad * pad } else { 0 };
        let kind = if offset + size == layout.instance_size { RegionKind::Padding } else { RegionKind::Gap };
        let parts = [region(RegionKind::Contended, offset, padded), region(kind, offset + padded, size - padded)];
        layout.regions.extend(parts.into_iter().filter(|part| part.size > 0));
    }
    layout.regions.sort_by_key(|region| region.offset);
}

enum Model {
    Instance(std::result::Result<estimate::Shape, Refusal>),
    Array(Kind, u32),
}

impl Model {
    fn size(&self, format: &ObjectFormat) -> std::result::Result<Size, Refusal> {
        match self {
            Model::Instance(shape) => shape.as_ref().map_err(Refusal::clone)?.size(format),
            Model::Array(element, length) => Ok(arrays::size(*element, *length, format)),
        }
    }

    fn estimates(&self, layout: &ClassLayout, own: ObjectFormat, has_flag: impl Fn(&str) -> bool) -> Vec<Estimate> {
        let proof = self.size(&own).and_then(|size| {
            if size.bytes == layout.instance_size { Ok(()) } else { Err(Refusal::NotReproduced(layout.name.clone())) }
        });
        let estimate = |setting: settings::Setting| {
            let size = proof.clone().and_then(|()| self.size(&setting.format));
            Estimate {
                setting: setting.name,
                flags: setting.flags,
                release: setting.format.release,
                header_bytes: setting.format.header_bytes,
                reference_bytes: setting.format.reference_bytes,
                alignment: setting.format.alignment,
                projection: setting.projection,
                instance_size: size.as_ref().ok().map(|size| size.bytes),
                refused: size.err().map(|refusal| refusal.to_string()),
            }
        };
        settings::around(own, has_flag).into_iter().map(estimate).collect()
    }
}
