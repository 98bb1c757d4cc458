//! The time in which an address stands for one object.

/// The time from one collection to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epoch {
    pub collections: u32,
    /// Those that may have moved any object, whatever the stamp of its area says.
    pub full_collections: u32,
    /// Only a frozen heap is read in this state.
    pub is_collecting: bool,
}
