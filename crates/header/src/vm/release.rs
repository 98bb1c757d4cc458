//! What a JDK release does with its mark word, for when there is no running JVM to ask.

use std::str::FromStr;

use super::flags::Flags;
use super::{Bits, Locking, MarkFormat, ThirdBit};

/// A feature release, such as 17.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release(pub u32);

/// As versions are written: `17`, `17.0.18+8`, `jdk-21`, `8u472`, `1.8.0_472`, `28-ea`.
impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Release, String> {
        let version = text
            .trim()
            .trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '-' || c == ' ');
        let version = version.strip_prefix("1.").unwrap_or(version);
        match version
            .split(|c: char| !c.is_ascii_digit())
            .next()
            .and_then(|digits| digits.parse().ok())
        {
            Some(number @ 8..=99) => Ok(Release(number)),
            _ => Err("give a JDK release from 8 up, such as 17 or 25".to_owned()),
        }
    }
}

impl Release {
    /// The newest release whose words have been seen. Later ones are taken to be like it.
    pub const NEWEST_KNOWN: Release = Release(28);

    pub fn mark_format(self, flags: &Flags, word_bits: u32) -> Result<MarkFormat, String> {
        let compact = self.compact_headers(flags, word_bits)?;
        let locking = self.locking(flags)?;
        // Compact headers force fast locks and the table, and the table needs fast locks.
        let locking = if compact { Locking::Fast } else { locking };
        let table = self
            .switch(flags, "UseObjectMonitorTable", 24)?
            .unwrap_or(self.0 >= 27)
            || self.0 >= 28;
        let hash = match (word_bits, self.0) {
            (32, _) => Bits {
                shift: 7,
                width: 25,
            },
            (_, ..=23) => Bits {
                shift: 8,
                width: 31,
            },
            _ => Bits {
                shift: 11,
                width: 31,
            },
        };
        Ok(MarkFormat {
            word_bits,
            hash,
            age: Bits { shift: 3, width: 4 },
            third_bit: match self.0 {
                ..=17 => ThirdBit::Biased {
                    epoch: Bits {
                        shift: hash.shift,
                        width: 2,
                    },
                },
                18..=23 => ThirdBit::Unused,
                _ => ThirdBit::SelfForwarded,
            },
            class: compact.then_some(Bits {
                shift: 42,
                width: 22,
            }),
            locking,
            monitor_table: compact || table && locking == Locking::Fast,
        })
    }

    /// Whether `-XX:-UseCompressedClassPointers` still exists.
    pub fn has_wide_classes(self) -> bool {
        self.0 < 27
    }

    /// Whether the four bits above the age can mark a value object or an array of them.
    pub fn has_value_objects(self) -> bool {
        self.0 >= 28
    }

    fn compact_headers(self, flags: &Flags, word_bits: u32) -> Result<bool, String> {
        let asked = self.switch(flags, "UseCompactObjectHeaders", 24)?;
        if word_bits == 32 && asked == Some(true) {
            return Err(
                "a 32-bit JVM has no compact headers; leave out the flag or --bits 32".to_owned(),
            );
        }
        let narrow_classes =
            !self.has_wide_classes() || flags.bool("UseCompressedClassPointers") != Some(false);
        Ok(word_bits == 64 && narrow_classes && asked.unwrap_or(self.0 >= 27))
    }

    fn locking(self, flags: &Flags) -> Result<Locking, String> {
        match (self.0, flags.number("LockingMode")?) {
            (..=20, Some(_)) => Err(self.lacks("LockingMode", 21)),
            (26.., _) | (23.., None) | (_, Some(2)) => Ok(Locking::Fast),
            (_, None | Some(1)) => Ok(Locking::Stack),
            (_, Some(0)) => Ok(Locking::Monitor),
            (_, Some(mode)) => Err(format!("-XX:LockingMode is 0, 1 or 2, not {mode}")),
        }
    }

    fn switch(self, flags: &Flags, name: &str, since: u32) -> Result<Option<bool>, String> {
        match flags.bool(name) {
            Some(true) if self.0 < since => Err(self.lacks(name, since)),
            value => Ok(value),
        }
    }

    fn lacks(self, flag: &str, since: u32) -> String {
        format!(
            "JDK {} has no flag {flag}, which came with JDK {since}; check --jdk and --flags",
            self.0
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format(release: u32, flags: &str) -> Result<MarkFormat, String> {
        Release(release).mark_format(&Flags::parse(flags).unwrap(), 64)
    }

    #[test]
    fn versions_are_read_as_people_write_them() {
        let releases = ["8", "1.8.0_472", "8u472", "11.0.30+7", "JDK-17", " 28-ea"]
            .map(|text| text.parse::<Release>());
        assert_eq!(
            releases.map(|release| release.unwrap().0),
            [8, 8, 8, 11, 17, 28]
        );
        assert!(
            ["7", "1.7", "", "latest", "170"]
                .iter()
                .all(|text| text.parse::<Release>().is_err())
        );
    }

    #[test]
    fn flags_override_each_other_as_in_the_jvm() {
        let compact = format(
            25,
            "-XX:+UseCompactObjectHeaders -XX:LockingMode=1 -XX:-UseObjectMonitorTable",
        )
        .unwrap();
        assert_eq!(
            (compact.locking, compact.monitor_table),
            (Locking::Fast, true)
        );
        assert!(
            !format(25, "-XX:LockingMode=1 -XX:+UseObjectMonitorTable")
                .unwrap()
                .monitor_table
        );
        assert_eq!(
            format(
                25,
                "-XX:+UseCompactObjectHeaders -XX:-UseCompressedClassPointers"
            )
            .unwrap()
            .class,
            None
        );
    }

    #[test]
    fn a_flag_that_the_release_lacks_is_refused() {
        assert!(
            format(21, "-XX:+UseCompactObjectHeaders")
                .unwrap_err()
                .contains("JDK 24")
        );
        assert!(
            format(17, "-XX:LockingMode=2")
                .unwrap_err()
                .contains("JDK 21")
        );
    }
}
