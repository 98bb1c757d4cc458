//! Hashes chosen from a seed and a key that is the same in every run.
//!
//! Users keep seeds in bug reports and build files, so a change to any value here breaks their replays.

use crate::vm::class_name;

/// The hash that all colliding objects get.
pub const COLLISION: u32 = 0x00c0_111d;

/// What tells one object from all others, folded into 64 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    pub fn of(text: &str) -> Key {
        Key::default().text(text)
    }

    pub fn text(self, text: &str) -> Key {
        text.bytes()
            .fold(self.number(text.len() as u64), |key, byte| {
                key.number(byte.into())
            })
    }

    pub fn key(self, other: Key) -> Key {
        self.number(other.0)
    }

    pub fn number(self, number: u64) -> Key {
        Key(mix(self.0.wrapping_add(0x9e37_79b9_7f4a_7c15) ^ mix(number)))
    }

    /// Any number but 0.
    pub fn long(self, seed: i64) -> i64 {
        self.number(seed as u64).0.max(1) as i64
    }

    /// Uniform over 1 to `mask`.
    pub fn hash(self, seed: i64, mask: u32) -> u32 {
        (self.number(seed as u64).0 % u64::from(mask)) as u32 + 1
    }
}

/// The finalizer of SplitMix64.
pub fn mix(mut value: u64) -> u64 {
    value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

/// On whose behalf a method asks for a hash. The JDK hashes objects for its own ends, differently in each release, and
/// those must not shift the count of the application's objects of the same class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asker {
    Application,
    Jdk,
    /// A collection or a string builder: its caller decides.
    Caller,
}

impl Asker {
    pub fn of(class: &str, method: &str) -> Asker {
        const OWN_ENDS: [&str; 6] = [
            "ServiceLoader",
            "ResourceBundle",
            "Locale",
            "jar.",
            "zip.",
            "logging.",
        ];
        const CONDUITS: [&str; 10] = [
            "java.lang.Enum",
            "java.lang.Object",
            "java.lang.System",
            "java.lang.String",
            "java.lang.AbstractStringBuilder",
            "java.lang.Iterable",
            "java.lang.invoke.LambdaForm$",
            "java.lang.runtime.",
            "java.io.Print",
            "jdk.internal.util.ArraysSupport",
        ];
        let begins =
            |name: &str, prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let is_conduit = match class.strip_prefix("java.util.") {
            Some(rest) => !begins(rest, &OWN_ENDS),
            None => {
                begins(class, &CONDUITS)
                    || class.starts_with("java.lang.invoke.") && class.ends_with("$Holder")
            }
        };
        match class_name::is_of_jdk(class) {
            false => Asker::Application,
            true if is_conduit && method != "<clinit>" => Asker::Caller,
            true => Asker::Jdk,
        }
    }
}
