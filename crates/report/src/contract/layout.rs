//! The report of `layout`.

use serde::{Deserialize, Serialize};

use super::{Origin, Vm};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Layout {
    pub vm: Vm,
    /// Null unless a running JVM was read.
    #[serde(flatten)]
    pub origin: Origin,
    pub classes: Vec<ClassLayout>,
    #[serde(default)]
    pub notes: Vec<String>,
}

/// Each byte of an instance is in exactly one of `fields` and `regions`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ClassLayout {
    pub name: String,
    pub instance_size: u64,
    /// The number of elements, for an array.
    pub length: Option<u32>,
    /// By offset, inherited ones included.
    pub fields: Vec<FieldLayout>,
    /// By offset.
    pub regions: Vec<Region>,
    /// Empty unless they were asked for.
    pub estimates: Vec<Estimate>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FieldLayout {
    pub name: String,
    pub declared_in: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub offset: u64,
    pub size: u64,
    /// The VM added it, and no class file declares it.
    pub injected: bool,
    /// Reflection does not list it, although its class declares it.
    pub hidden: bool,
    /// What it holds, in the layout of an instance.
    pub value: Option<String>,
}

/// Bytes of an instance that are not a field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Region {
    pub kind: RegionKind,
    pub offset: u64,
    pub size: u64,
    /// What it holds, in the layout of an instance.
    pub value: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum RegionKind {
    Mark,
    ClassPointer,
    /// A mark word that holds the class pointer too.
    CompactHeader,
    ArrayLength,
    Elements,
    /// Lost to the alignment of what follows.
    Gap,
    /// Kept empty by `@Contended`.
    Contended,
    /// Lost to the alignment of the next object.
    Padding,
}

impl RegionKind {
    pub fn name(self) -> &'static str {
        match self {
            RegionKind::Mark => "mark word",
            RegionKind::ClassPointer => "class pointer",
            RegionKind::CompactHeader => "compact header",
            RegionKind::ArrayLength => "array length",
            RegionKind::Elements => "elements",
            RegionKind::Gap => "gap",
            RegionKind::Contended => "@Contended padding",
            RegionKind::Padding => "padding",
        }
    }

    pub fn is_header(self) -> bool {
        matches!(
            self,
            Self::Mark | Self::ClassPointer | Self::CompactHeader | Self::ArrayLength
        )
    }
}

/// The size of the same class under other settings, from the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Estimate {
    pub setting: String,
    /// The JVM flags that ask for it.
    pub flags: Option<String>,
    /// The JDK whose field packing is assumed.
    pub release: u32,
    pub header_bytes: u32,
    pub reference_bytes: u32,
    pub alignment: u32,
    /// No JVM has this setting.
    pub projection: bool,
    /// Null if `refused` says why the model cannot tell.
    pub instance_size: Option<u64>,
    pub refused: Option<String>,
}
