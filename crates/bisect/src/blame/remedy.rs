//! What to do about a culprit. Advice to change a class is given only where somebody can change it.

use idhash_header::hash::group::Group;
use idhash_header::vm::class_name;
use idhash_report::{Purpose, Reader};

/// `stacks` has the likeliest first.
pub fn remedy(group: Group, stacks: &[Reader]) -> &'static str {
    let first = stacks.first();
    let passes = |class| first.is_some_and(|reader| reader.frames.iter().any(|frame| frame.class == class));
    let class = group.class();
    let is_closed = class_name::is_of_jdk(class) || class.contains("$$Lambda") || class == "$Proxy";
    let is_array = class.ends_with("[]") && matches!(group, Group::Instances(_));
    match (group, first.map(|reader| reader.purpose)) {
        _ if first.is_some_and(|reader| class_name::is_of_jdk(&reader.site.class)) => {
            "this line is the JDK's own, so sort what it gives you, or try a newer JDK; `idhash run --seed` holds it still"
        }
        (Group::Salt, _) => "use List.of, LinkedHashSet or LinkedHashMap where the order matters, or sort",
        (Group::Methods(_), _) => "sort the methods by name and parameter types before you use them",
        (_, Some(Purpose::DefaultToString)) if is_array => "write the array out with Arrays.toString()",
        (_, Some(Purpose::DefaultToString)) if is_closed => {
            "write out a name for the object, in place of its toString()"
        }
        (_, Some(Purpose::DefaultToString)) => {
            "give the class a toString(), or write out something that names the object"
        }
        (Group::ClassObject(_), Some(Purpose::Value)) => "use getName().hashCode() in place of the hash of the Class",
        (Group::ClassObject(_), _) => "keep the order with LinkedHashMap or LinkedHashSet, or sort by getName()",
        (_, Some(Purpose::Value)) if passes("java.lang.Enum") => "use name().hashCode() in place of the enum's hash",
        _ if passes("java.lang.Enum") => {
            "use EnumSet, EnumMap, LinkedHashSet or LinkedHashMap for an order; use name().hashCode() for a value"
        }
        (_, Some(Purpose::Value)) if is_array => "use Arrays.hashCode() in place of the array's hash",
        (_, Some(Purpose::Value)) if is_closed => "compute the value from what the object holds, not from its hash",
        (_, Some(Purpose::Value)) => {
            "compute the value from the object's fields, or give its class equals() and hashCode()"
        }
        _ if passes("java.util.IdentityHashMap") => {
            "keep the keys in a list beside the IdentityHashMap, and iterate that"
        }
        _ if is_closed || is_array => "keep the order with LinkedHashMap or LinkedHashSet, or sort",
        _ => {
            "keep the order with LinkedHashMap or LinkedHashSet, or sort; or, if the class is yours, give it equals() and hashCode()"
        }
    }
}
