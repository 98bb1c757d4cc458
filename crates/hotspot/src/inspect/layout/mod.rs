//! The layout of a class or an array, from the VM's own record of it.

mod filters;
mod loaded;

pub use filters::mark_hidden_fields;
pub use loaded::of_loaded;

use crate::runtime::{Jvm, Klass, Shape};
use idhash_header::layout::estimate::{self, Refusal, Size};
use idhash_header::layout::{self, Class, Kind, arrays, settings};
use idhash_header::vm::{ObjectFormat, class_name};
use idhash_report::{ClassLayout, Estimate, FieldLayout, Region, RegionKind};

pub const UNKNOWN_FORM: &str = "this JVM records classes in a form that is not known";

const MAY_BE_FLAT: &str = "this is an array of references; one of a value class can hold the values themselves, in another size";

pub fn is_interface(name: &str) -> String {
    format!("{name} is an interface, which has no instances of its own; name a class")
}

/// Without values, and with no field marked as hidden from reflection. `length` is for an array.
pub fn of_klass(
    jvm: &Jvm,
    klass: Klass,
    internal_name: &str,
    length: u32,
    estimates: bool,
) -> Result<ClassLayout, String> {
    let (format, name) = (
        jvm.object_format().map_err(|error| error.to_string())?,
        class_name::from_internal(internal_name),
    );
    let mut layout = ClassLayout {
        notes: variable_part(&name)
            .into_iter()
            .map(str::to_owned)
            .collect(),
        name,
        instance_size: 0,
        length: None,
        fields: Vec::new(),
        regions: header_regions(&format),
        estimates: Vec::new(),
    };
    let mut is_padded = false;
    let model = match jvm.classes.shape(klass).ok_or(UNKNOWN_FORM)? {
        Shape::Instance { bytes } => {
            let hierarchy = jvm.classes.hierarchy(klass).ok_or(UNKNOWN_FORM)?;
            add_fields(&mut layout, &hierarchy, bytes, &format);
            let proof = estimate::Shape::prove(&hierarchy, &format);
            is_padded = proof.as_ref().is_ok_and(estimate::Shape::is_padded)
                || hierarchy
                    .iter()
                    .flat_map(Class::instance_fields)
                    .any(|field| field.contended.is_some());
            Model::Instance(proof)
        }
        Shape::Array { base, log2_element } => {
            add_elements(&mut layout, base.into(), length, log2_element, &format);
            let flattens = jvm.tables.bool_flag("UseArrayFlattening") == Some(true);
            if flattens && internal_name.starts_with("[L") && !jvm.classes.is_flat_array(klass) {
                layout.notes.push(MAY_BE_FLAT.to_owned());
            }
            Model::Array(
                Kind::of_descriptor(internal_name.strip_prefix('[').ok_or(UNKNOWN_FORM)?),
                length,
            )
        }
    };
    add_unused(&mut layout, is_padded, &format);
    if estimates {
        layout.estimates =
            model.estimates(&layout, format, |flag| jvm.tables.bool_flag(flag).is_some());
    }
    Ok(layout)
}

fn variable_part(class: &str) -> Option<&'static str> {
    match class {
        "java.lang.Class" => {
            Some("each instance is followed by the static fields of the class that it stands for")
        }
        "jdk.internal.vm.StackChunk" => {
            Some("each instance is followed by frames of a virtual thread")
        }
        _ => None,
    }
}

fn region(kind: RegionKind, offset: impl Into<u64>, size: impl Into<u64>) -> Region {
    Region {
        kind,
        offset: offset.into(),
        size: size.into(),
        value: None,
    }
}

fn header_regions(format: &ObjectFormat) -> Vec<Region> {
    let (word, header) = (format.word_bytes, format.header_bytes);
    if format.is_compact() {
        return vec![region(RegionKind::CompactHeader, 0_u32, header)];
    }
    vec![
        region(RegionKind::Mark, 0_u32, word),
        region(RegionKind::ClassPointer, word, header - word),
    ]
}

fn add_fields(
    layout: &mut ClassLayout,
    hierarchy: &[Class],
    instance_size: u32,
    format: &ObjectFormat,
) {
    let mut fields: Vec<_> = hierarchy
        .iter()
        .flat_map(|class| class.instance_fields().map(move |field| (class, field)))
        .collect();
    fields.sort_by_key(|(_, field)| field.offset);
    let ends = fields
        .iter()
        .skip(1)
        .map(|(_, next)| next.offset)
        .chain([instance_size]);
    layout.instance_size = instance_size.into();
    for ((class, field), end) in fields.iter().zip(ends) {
        if field.is_flat {
            layout.notes.push(format!(
                "{} holds a flattened value object; its size here includes any gap after it",
                field.name
            ));
        }
        layout.fields.push(FieldLayout {
            name: field.name.clone(),
            declared_in: class.name.clone(),
            type_name: layout::type_name(&field.descriptor),
            offset: field.offset.into(),
            size: if field.is_flat {
                end.saturating_sub(field.offset)
            } else {
                field.kind().bytes(format)
            }
            .into(),
            injected: field.injected,
            hidden: false,
            value: None,
        });
    }
}

fn add_elements(
    layout: &mut ClassLayout,
    base: u64,
    length: u32,
    log2_element: u32,
    format: &ObjectFormat,
) {
    let bytes = u64::from(length) << log2_element;
    layout.length = Some(length);
    layout.instance_size = (base + bytes).next_multiple_of(format.alignment.into());
    layout.regions.push(region(
        RegionKind::ArrayLength,
        format.header_bytes,
        arrays::LENGTH_BYTES,
    ));
    layout
        .regions
        .extend((length > 0).then(|| region(RegionKind::Elements, base, bytes)));
}

fn add_unused(layout: &mut ClassLayout, is_padded: bool, format: &ObjectFormat) {
    let fields = layout.fields.iter().map(|field| (field.offset, field.size));
    let used = fields.chain(
        layout
            .regions
            .iter()
            .map(|region| (region.offset, region.size)),
    );
    for (offset, size) in layout::unused(used, layout.instance_size) {
        // What is left of a run after its whole pads is alignment.
        let pad = u64::from(format.contended_padding);
        let padded = if is_padded && pad > 0 {
            size / pad * pad
        } else {
            0
        };
        let kind = if offset + size == layout.instance_size {
            RegionKind::Padding
        } else {
            RegionKind::Gap
        };
        let parts = [
            region(RegionKind::Contended, offset, padded),
            region(kind, offset + padded, size - padded),
        ];
        layout
            .regions
            .extend(parts.into_iter().filter(|part| part.size > 0));
    }
    layout.regions.sort_by_key(|region| region.offset);
}

enum Model {
    Instance(Result<estimate::Shape, Refusal>),
    Array(Kind, u32),
}

impl Model {
    fn size(&self, format: &ObjectFormat) -> Result<Size, Refusal> {
        match self {
            Model::Instance(shape) => shape.as_ref().map_err(Refusal::clone)?.size(format),
            Model::Array(element, length) => Ok(arrays::size(*element, *length, format)),
        }
    }

    fn estimates(
        &self,
        layout: &ClassLayout,
        own: ObjectFormat,
        has_flag: impl Fn(&str) -> bool,
    ) -> Vec<Estimate> {
        let proof = self.size(&own).and_then(|size| {
            if size.bytes == layout.instance_size {
                Ok(())
            } else {
                Err(Refusal::NotReproduced(layout.name.clone()))
            }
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
        settings::around(own, has_flag)
            .into_iter()
            .map(estimate)
            .collect()
    }
}
