//! What to do about a culprit.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    LineOfJdk,
    OrderedForImmutable,
    SortMethods,
    SortConstructors,
    SortFields,
    JacksonOrder,
    /// The order comes from a library's own code.
    SortResult,
    OrderedMap,
    ArraysToString,
    WriteName,
    AddToString,
    ClassNameHash,
    OrderedByClassName,
    EnumNameHash,
    EnumCollections,
    ArraysHashCode,
    ValueFromContent,
    AddHashCodeForValue,
    ListBesideIdentityMap,
    /// The code asks for the identity hash itself, so no `hashCode()` helps.
    OrderedDespiteIdentity,
    ValueDespiteIdentity,
    Ordered,
    OrderedOrHashCode,
}

impl fmt::Display for Remedy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Remedy::LineOfJdk => "this line is the JDK's own, so sort what it gives you, or try a newer JDK; `idhash run --seed` holds it still",
            Remedy::OrderedForImmutable => "use List.of, LinkedHashSet or LinkedHashMap where the order matters, or sort",
            Remedy::SortMethods => "leave out the bridge methods (isBridge()), which differ only in their return type, and sort the rest by toString()",
            Remedy::SortConstructors => "ask for the constructor by its parameter types, or sort the constructors by toString()",
            Remedy::SortFields => "ask for the member by its name, or sort the members by getName()",
            Remedy::JacksonOrder => "put @JsonPropertyOrder on the class, or compare the parsed JSON in place of its text",
            Remedy::SortResult => "the library promises no order here, so sort what it gives you, or compare without regard to order",
            Remedy::OrderedMap => "compare without regard to order, or sort; or make the table a LinkedHashMap or LinkedHashSet",
            Remedy::ArraysToString => "write the array out with Arrays.toString()",
            Remedy::WriteName => "write out a name for the object, in place of its toString()",
            Remedy::AddToString => "give the class a toString(), or write out something that names the object",
            Remedy::ClassNameHash => "use getName().hashCode() in place of the hash of the Class",
            Remedy::OrderedByClassName => "keep the order with LinkedHashMap or LinkedHashSet, or sort by getName()",
            Remedy::EnumNameHash => "use name().hashCode() in place of the enum's hash",
            Remedy::EnumCollections => "use EnumSet, EnumMap, LinkedHashSet or LinkedHashMap for an order; use name().hashCode() for a value",
            Remedy::ArraysHashCode => "use Arrays.hashCode() in place of the array's hash",
            Remedy::ValueFromContent => "compute the value from what the object holds, not from its hash",
            Remedy::AddHashCodeForValue => "compute the value from the object's fields, or give its class equals() and hashCode()",
            Remedy::ListBesideIdentityMap => "keep the keys in a list beside the IdentityHashMap, and iterate that",
            Remedy::OrderedDespiteIdentity => "the key's hash comes from System.identityHashCode, so sort the elements before you use them, or keep them in a LinkedHashSet or LinkedHashMap",
            Remedy::ValueDespiteIdentity => "compute the value from what the object holds, in place of System.identityHashCode",
            Remedy::Ordered => "keep the order with LinkedHashMap or LinkedHashSet, or sort",
            Remedy::OrderedOrHashCode => "keep the order with LinkedHashMap or LinkedHashSet, or sort; or, if the class is yours, give it equals() and hashCode()",
        })
    }
}
