//! What to do about a culprit. Advice to change a class is given only where somebody can change it.

use idhash_header::hash::group::Group;
use idhash_header::vm::class_name;
use idhash_report::render::bisect::Remedy;
use idhash_report::{Purpose, Reader};

/// `first` is the likeliest stack, and `is_in_library` tells whether its line is somebody else's.
pub fn remedy(group: Group, first: Option<&Reader>, is_in_library: bool) -> Remedy {
    let passes = |prefix| {
        first.is_some_and(|reader| {
            reader
                .frames
                .iter()
                .any(|frame| frame.class.starts_with(prefix))
        })
    };
    match group {
        Group::Methods(_) | Group::Fields(_)
            if passes("com.fasterxml.jackson.") || passes("tools.jackson.") =>
        {
            Remedy::JacksonOrder
        }
        _ if first.is_some_and(|reader| class_name::is_of_jdk(&reader.site.class)) => {
            Remedy::LineOfJdk
        }
        Group::Walks(_) => Remedy::OrderedMap,
        Group::Methods(_) | Group::Fields(_) | Group::Salt if is_in_library => Remedy::SortResult,
        Group::Methods(_) if first.is_some_and(Reader::lists_constructors) => {
            Remedy::SortConstructors
        }
        Group::Methods(_) => Remedy::SortMethods,
        Group::Fields(_) => Remedy::SortFields,
        Group::Salt => Remedy::OrderedForImmutable,
        Group::Instances(_) | Group::ClassObject(_) => for_hashes(group, first, is_in_library),
    }
}

fn for_hashes(group: Group, first: Option<&Reader>, is_in_library: bool) -> Remedy {
    let frames = first.map_or(&[][..], |reader| &reader.frames);
    let passes = |class| frames.iter().any(|frame| frame.class == class);
    let asks_for_identity = matches!(frames, [native, caller, ..] if native.method == "identityHashCode" && !class_name::is_of_jdk(&caller.class));
    let class = group.class();
    let is_closed = class_name::is_of_jdk(class) || class.contains("$$Lambda") || class == "$Proxy";
    let is_class_object = matches!(group, Group::ClassObject(_));
    let is_array = class.ends_with("[]") && !is_class_object;
    match first.map(|reader| reader.purpose) {
        Some(Purpose::DefaultToString) if is_array => Remedy::ArraysToString,
        Some(Purpose::DefaultToString) if is_closed => Remedy::WriteName,
        Some(Purpose::DefaultToString) => Remedy::AddToString,
        Some(Purpose::Value) if asks_for_identity => Remedy::ValueDespiteIdentity,
        Some(Purpose::Value) if is_class_object => Remedy::ClassNameHash,
        Some(Purpose::Value) if passes("java.lang.Enum") => Remedy::EnumNameHash,
        Some(Purpose::Value) if is_array => Remedy::ArraysHashCode,
        Some(Purpose::Value) if is_closed => Remedy::ValueFromContent,
        Some(Purpose::Value) => Remedy::AddHashCodeForValue,
        _ if asks_for_identity => Remedy::OrderedDespiteIdentity,
        _ if is_in_library => Remedy::SortResult,
        _ if passes("java.util.IdentityHashMap") => Remedy::ListBesideIdentityMap,
        _ if is_class_object => Remedy::OrderedByClassName,
        _ if passes("java.lang.Enum") => Remedy::EnumCollections,
        _ if is_closed || is_array => Remedy::Ordered,
        _ => Remedy::OrderedOrHashCode,
    }
}
