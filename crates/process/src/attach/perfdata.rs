//! The counters that HotSpot publishes in a shared file, unless a flag turns that off.

use std::path::PathBuf;

use crate::os::process::Process;
use idhash_hotspot::runtime::tables::Tables;

const MAGIC: [u8; 4] = [0xca, 0xfe, 0xc0, 0xc0];
/// The largest `-XX:PerfDataMemorySize`.
const MAX_BYTES: u64 = 2 << 20;

pub struct PerfData(Vec<u8>);

impl PerfData {
    pub fn of(process: Process, inner_pid: u32, mapped: &[PathBuf]) -> Option<PerfData> {
        // A monitoring tool maps the files of other JVMs too.
        let own = |path: &&PathBuf| {
            path.ends_with(inner_pid.to_string()) && path.to_string_lossy().contains("/hsperfdata_")
        };
        let bytes = process.read(mapped.iter().find(own)?, MAX_BYTES).ok()?;
        bytes.starts_with(&MAGIC).then_some(PerfData(bytes))
    }

    /// From the JVM's own memory, where they are even if the file is turned off.
    pub fn in_memory(tables: &Tables) -> Option<PerfData> {
        let (start, top) = (
            tables.pointer("PerfMemory::_start").ok()?,
            tables.pointer("PerfMemory::_top").ok()?,
        );
        let bytes = tables
            .memory
            .bytes(start, top.checked_sub(start)?.min(MAX_BYTES))?;
        bytes.starts_with(&MAGIC).then_some(PerfData(bytes))
    }

    /// The JVM sets this as the last step of its start.
    pub fn is_accessible(&self) -> bool {
        self.0.get(7).is_some_and(|&flag| flag != 0)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.string(self.place_of(name)?)?).into_owned())
    }

    pub fn long(&self, name: &str) -> Option<u64> {
        Some(u64::from_ne_bytes(
            *self.0.get(self.place_of(name)?..)?.first_chunk()?,
        ))
    }

    /// Where the value of a counter lies.
    fn place_of(&self, name: &str) -> Option<usize> {
        let mut entry = self.number(24)?;
        for _ in 0..self.number(28)? {
            if self.string(entry + self.number(entry + 4)?)? == name.as_bytes() {
                return Some(entry + self.number(entry + 16)?);
            }
            entry += self.number(entry).filter(|&length| length > 0)?;
        }
        None
    }

    fn number(&self, offset: usize) -> Option<usize> {
        Some(u32::from_ne_bytes(*self.0.get(offset..)?.first_chunk()?) as usize)
    }

    fn string(&self, offset: usize) -> Option<&[u8]> {
        self.0.get(offset..)?.split(|&byte| byte == 0).next()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_file_holds_no_counter(words in prop::collection::vec(prop_oneof![0..64u32, any::<u32>()], 0..64)) {
            let file = PerfData(words.iter().flat_map(|word| word.to_ne_bytes()).collect());
            prop_assert_eq!(file.text("sun.rt.javaCommand"), None);
        }
    }
}
