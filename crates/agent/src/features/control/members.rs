//! What reflection lists of a class.

use idhash_header::hash::group::Group;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Members {
    Methods,
    Constructors,
    Fields,
    Classes,
}

impl Members {
    pub(super) fn group(self, class: &str) -> Group<'_> {
        match self {
            Members::Methods | Members::Constructors => Group::Methods(class),
            Members::Fields | Members::Classes => Group::Fields(class),
        }
    }
}
