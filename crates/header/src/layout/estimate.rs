//! The size of a class under other settings. The model must first reproduce the layout that the real VM chose.

use std::fmt;

use super::packing::{self, Declaration, Instance};
use super::{Class, unused};
use crate::vm::ObjectFormat;

const HASH_BYTES: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub bytes: u64,
    /// With room for an identity hash outside the header, which the proposed 4-byte header needs once a hashed
    /// object has moved.
    pub hashed_bytes: u64,
}

impl Size {
    #[inline]
    pub(super) fn ending_at(end: u64, has_gap_for_hash: bool, format: &ObjectFormat) -> Size {
        let aligned = |end: u64| end.next_multiple_of(format.alignment.into());
        let hashed_end = if has_gap_for_hash {
            end
        } else {
            end + u64::from(HASH_BYTES)
        };
        Size {
            bytes: aligned(end),
            hashed_bytes: aligned(hashed_end),
        }
    }
}

/// Why there is no estimate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The VM laid this class out in a way that the model does not know.
    NotReproduced(String),
    /// The size depends on details of `@Contended` that the VM did not keep.
    ContentionForgotten,
    FlattenedValues,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Refusal::NotReproduced(class) => {
                write!(
                    out,
                    "this JVM packs {class} in a way that the model does not know"
                )
            }
            Refusal::ContentionForgotten => write!(
                out,
                "it depends on @Contended details that this JVM does not keep"
            ),
            Refusal::FlattenedValues => write!(
                out,
                "it holds flattened values, whose sizes this JVM does not export"
            ),
        }
    }
}

/// A hierarchy, reduced to what decides its layout.
#[derive(Clone, Debug)]
pub struct Shape {
    /// For each class, every declaration that explains its real layout. Only `@Contended` makes several.
    classes: Vec<Vec<Declaration>>,
    /// Some class has several groups, and the order that JDK 8 would give them is unknown.
    unordered_groups: bool,
}

impl Shape {
    /// Finds the declarations that give the offsets and sizes of `hierarchy` under `format`, the VM's own settings.
    pub fn prove(hierarchy: &[Class], format: &ObjectFormat) -> Result<Shape, Refusal> {
        if hierarchy
            .iter()
            .flat_map(Class::instance_fields)
            .any(|field| field.is_flat)
        {
            return Err(Refusal::FlattenedValues);
        }
        let mut shape = Shape {
            classes: Vec::new(),
            unordered_groups: false,
        };
        let mut instance = Instance::empty(format);
        for (depth, class) in hierarchy.iter().enumerate() {
            let explains = |declaration: &Declaration| {
                let (extended, offsets) = instance.extended(declaration, format);
                extended.end.next_multiple_of(format.alignment) == class.instance_size
                    && offsets
                        .into_iter()
                        .eq(class.instance_fields().map(|field| field.offset))
            };
            let recorded = declaration(class, false);
            let declarations = if explains(&recorded) {
                vec![recorded]
            } else {
                padded_declarations(recorded, &hierarchy[..=depth], format)
                    .into_iter()
                    .filter(explains)
                    .collect()
            };
            let first = declarations
                .first()
                .ok_or_else(|| Refusal::NotReproduced(class.name.clone()))?;
            instance = instance.extended(first, format).0;
            shape.unordered_groups |= format.fills_gaps()
                && !class.records_contention
                && declarations
                    .iter()
                    .any(|declaration| declaration.members().len() > 1);
            shape.classes.push(declarations);
        }
        Ok(shape)
    }

    /// The size of an instance under `format`.
    pub fn size(&self, format: &ObjectFormat) -> Result<Size, Refusal> {
        if self.unordered_groups && !format.fills_gaps() {
            return Err(Refusal::ContentionForgotten);
        }
        let mut instances = vec![Instance::empty(format)];
        for declarations in &self.classes {
            let mut extended = Vec::new();
            for (instance, class) in instances
                .iter()
                .flat_map(|one| declarations.iter().map(move |class| (one, class)))
            {
                let next = instance.extended(class, format).0;
                if !extended.contains(&next) {
                    extended.push(next);
                }
            }
            instances = extended;
        }
        let size = |instance: &Instance| {
            let has_gap = instance.gaps.iter().any(|&(_, size)| size >= HASH_BYTES);
            Size::ending_at(instance.end.into(), has_gap, format)
        };
        let first = size(&instances[0]);
        let agreed = instances
            .iter()
            .all(|instance| size(instance).bytes == first.bytes);
        agreed.then_some(first).ok_or(Refusal::ContentionForgotten)
    }

    /// Some class of the hierarchy uses `@Contended`.
    pub fn is_padded(&self) -> bool {
        self.classes.iter().flatten().any(Declaration::is_padded)
    }
}

fn declaration(class: &Class, contended: bool) -> Declaration {
    Declaration {
        kinds: class.instance_fields().map(|field| field.kind()).collect(),
        groups: class
            .instance_fields()
            .map(|field| field.contended)
            .collect(),
        contended,
        pinned: packing::is_pinned(&class.name),
    }
}

/// Gives each instance field the offset, and each class the size, that a VM of this format would give them.
pub fn place_fields(
    hierarchy: &mut [Class],
    is_contended: impl Fn(&Class) -> bool,
    format: &ObjectFormat,
) {
    let mut instance = Instance::empty(format);
    for class in hierarchy {
        let offsets;
        (instance, offsets) = instance.extended(&declaration(class, is_contended(class)), format);
        class.instance_size = instance.end.next_multiple_of(format.alignment);
        let fields = class.fields.iter_mut().filter(|field| !field.is_static);
        fields
            .zip(offsets)
            .for_each(|(field, offset)| field.offset = offset);
    }
}

/// The uses of `@Contended` that could lie behind the last class of `hierarchy`.
fn padded_declarations(
    recorded: Declaration,
    hierarchy: &[Class],
    format: &ObjectFormat,
) -> Vec<Declaration> {
    let Some(class) = hierarchy.last() else {
        return Vec::new();
    };
    let mut groupings = vec![recorded.groups.clone()];
    if !class.records_contention {
        // Pads cut the fields into runs. Each run is a group, except perhaps the first.
        let fields = hierarchy.iter().flat_map(Class::instance_fields);
        let used = fields.map(|field| (field.offset.into(), field.kind().bytes(format).into()));
        let mut pads = unused(
            used.chain([(0, format.header_bytes.into())]),
            class.instance_size.into(),
        );
        pads.retain(|&(_, size)| size >= format.contended_padding.into());
        let run =
            |offset: u32| pads.partition_point(|&(start, _)| start < offset.into()) as u16 + 1;
        let runs: Vec<u16> = class
            .instance_fields()
            .map(|field| run(field.offset))
            .collect();
        let first = runs.iter().min();
        groupings = vec![
            runs.iter()
                .map(|run| (Some(run) != first).then_some(*run))
                .collect(),
            runs.iter().copied().map(Some).collect(),
        ];
        groupings.dedup();
    }
    let both = |groups: Vec<Option<u16>>| {
        [false, true].map(|contended| Declaration {
            groups: groups.clone(),
            contended,
            ..recorded.clone()
        })
    };
    groupings.into_iter().flat_map(both).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Field;

    const JDK_17: ObjectFormat = ObjectFormat {
        release: 17,
        word_bytes: 8,
        header_bytes: 12,
        reference_bytes: 4,
        alignment: 8,
        contended_padding: 128,
    };

    fn class(name: &str, instance_size: u32, fields: &[(&str, u32)]) -> Class {
        let field = |&(descriptor, offset): &(&str, u32)| Field {
            name: format!("at{offset}"),
            descriptor: descriptor.to_owned(),
            offset,
            is_static: false,
            injected: false,
            is_flat: false,
            contended: None,
        };
        Class {
            name: name.into(),
            fields: fields.iter().map(field).collect(),
            instance_size,
            records_contention: false,
        }
    }

    #[test]
    fn a_layout_that_the_model_would_not_choose_is_refused_by_name() {
        let references_first = class("Odd", 24, &[("I", 16), ("Ljava/lang/Object;", 12)]);
        assert_eq!(
            Shape::prove(&[references_first], &JDK_17).unwrap_err(),
            Refusal::NotReproduced("Odd".into())
        );
    }

    #[test]
    fn a_hash_outside_the_projected_header_costs_nothing_where_a_gap_holds_it() {
        let projected = |class| {
            Shape::prove(&[class], &JDK_17)
                .unwrap()
                .size(&JDK_17.with_projected_header())
                .unwrap()
        };
        assert_eq!(
            projected(class("OneInt", 16, &[("I", 12)])),
            Size {
                bytes: 8,
                hashed_bytes: 16
            }
        );
        assert_eq!(
            projected(class("OneLong", 24, &[("J", 16)])),
            Size {
                bytes: 16,
                hashed_bytes: 16
            }
        );
        assert_eq!(
            projected(class("Empty", 16, &[])),
            Size {
                bytes: 8,
                hashed_bytes: 8
            }
        );
    }
}
