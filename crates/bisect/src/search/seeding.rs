//! The seeds of one run.

use std::collections::BTreeMap;

use idhash_header::hash::group::Group;
use idhash_header::vm::{class_name, roles};

/// Under this seed the latent orders are the JVM's own, and under the next they are reversed.
pub const OWN_ORDER: i64 = 0;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Seeding {
    pub seed: i64,
    /// The groups that get another seed.
    pub others: BTreeMap<String, i64>,
}

impl Seeding {
    pub fn of(seed: i64) -> Seeding {
        Seeding {
            seed,
            others: BTreeMap::new(),
        }
    }

    pub fn mixed(seed: i64, other: i64, groups: &[String]) -> Seeding {
        Seeding {
            seed,
            others: groups.iter().map(|group| (group.clone(), other)).collect(),
        }
    }
}

/// Where several groups would each do, the application's own is the one worth naming.
pub fn unlikeliness(group: &str) -> (bool, bool) {
    match Group::parse(group) {
        Group::Salt => (false, true),
        group => {
            let is_foreign =
                class_name::is_of_jdk(group.class()) || roles::is_tooling(group.class());
            (is_foreign, !matches!(group, Group::Instances(_)))
        }
    }
}
