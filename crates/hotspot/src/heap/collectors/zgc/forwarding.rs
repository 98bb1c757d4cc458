//! The tables in which ZGC notes where it has moved each object. All addresses here are offsets into the heap.

use crate::memory::{Memory, is_pointer};
use crate::runtime::tables::Tables;
use crate::runtime::{Error, Result};

/// The tables of pages and of forwardings have an entry for each 2 MiB.
pub const GRANULE_SHIFT: u32 = 21;

/// More entries than a page has room for objects.
const MAX_ENTRIES: u64 = 1 << 24;
const PROVED_ENTRIES: u64 = 256;

/// JDK 11 marks the pages that have forwardings in its table of pages.
pub const IS_RELOCATING: u64 = 1;

/// Both spellings of a name: JDK 21 to 23 have two collectors, and the older one's names begin with X.
pub fn named(prefix: char, name: &str) -> String {
    name.replace('Z', &prefix.to_string())
}

/// Where the members of a page's forwarding are.
#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// A record of its own, followed by the entries.
    Attached {
        start: u64,
        shift: u64,
        length: u64,
        users: Option<u64>,
        entries: u64,
    },
    /// JDK 11: a part of the page's record.
    InPage {
        start: u64,
        table: u64,
        length: u64,
        shifts: [u32; 2],
    },
}

/// The moves of the objects of one page: a hash table from an object's index in the page to its new place.
struct Entries {
    address: u64,
    length: u64,
    page: u64,
    shift: u32,
}

pub enum Forwarded {
    To(u64),
    /// The object is dead, or its turn has not come yet.
    NoEntry,
}

impl Layout {
    pub fn read(
        tables: &Tables,
        prefix: char,
        small_shift: impl FnOnce() -> Result<u32>,
    ) -> Result<Layout> {
        let offset = |name: &str| tables.offset(&named(prefix, name));
        let start = offset("ZVirtualMemory::_start")?;
        if let Ok(table) = offset("ZPage::_forwarding") {
            return Ok(Layout::InPage {
                start: offset("ZPage::_virtual")? + start,
                table: table + offset("ZForwardingTable::_table")?,
                length: table + offset("ZForwardingTable::_size")?,
                shifts: [small_shift()?, tables.shift("ZObjectAlignmentMediumShift")?],
            });
        }
        Ok(Layout::Attached {
            start: offset("ZForwarding::_virtual")? + start,
            shift: offset("ZForwarding::_object_alignment_shift")?,
            length: offset("ZForwarding::_entries")?
                + offset("ZAttachedArrayForForwarding::_length")?,
            users: offset("ZForwarding::_ref_count").ok(),
            entries: tables
                .size_of(&named(prefix, "ZForwarding"))?
                .next_multiple_of(8),
        })
    }

    /// The forwarding in an entry of a table of granules, or 0.
    #[inline(always)]
    pub fn in_granule(&self, entry: u64) -> u64 {
        match self {
            Layout::Attached { .. } => entry,
            Layout::InPage { .. } if entry & IS_RELOCATING == 0 => 0,
            Layout::InPage { .. } => entry & !IS_RELOCATING,
        }
    }

    fn entries(
        &self,
        forwarding: u64,
        read: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Option<Entries> {
        let forwarding = Some(forwarding).filter(|it| is_pointer(it) && it.is_multiple_of(8))?;
        let (address, length, start, shift) = match *self {
            Layout::Attached {
                start,
                shift,
                length,
                entries,
                ..
            } => (
                forwarding + entries,
                length,
                start,
                read(forwarding + shift)? as u32,
            ),
            Layout::InPage {
                start,
                table,
                length,
                shifts,
            } => {
                let page_type = read(forwarding)? as u8;
                (
                    read(forwarding + table).filter(is_pointer)?,
                    length,
                    start,
                    *shifts.get(usize::from(page_type))?,
                )
            }
        };
        let (length, page) = (read(forwarding + length)?, read(forwarding + start)?);
        let is_plausible =
            length.is_power_of_two() && length <= MAX_ENTRIES && shift <= GRANULE_SHIFT;
        is_plausible.then_some(Entries {
            address,
            length,
            page,
            shift,
        })
    }

    /// The index of an object in its old page, and its new place. `None` for an empty entry.
    fn unpack(&self, entry: u64) -> Option<(u64, u64)> {
        match self {
            Layout::Attached { .. } if entry & 1 == 0 => None,
            Layout::Attached { .. } => Some((entry >> 46, (entry >> 1) & ((1 << 45) - 1))),
            Layout::InPage { .. } if entry == u64::MAX => None,
            Layout::InPage { .. } => Some((entry >> 42, entry & ((1 << 42) - 1))),
        }
    }

    pub fn look_up(
        &self,
        forwarding: u64,
        from: u64,
        read: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Option<Forwarded> {
        let entries = self.entries(forwarding, read)?;
        let index = from.checked_sub(entries.page)? >> entries.shift;
        let first = u64::from(hash(index as u32));
        for probe in first..first + entries.length {
            match self.unpack(read(entries.address + 8 * (probe & (entries.length - 1)))?) {
                Some((its_index, to)) if its_index == index => return Some(Forwarded::To(to)),
                Some(_) => {}
                None => break,
            }
        }
        Some(Forwarded::NoEntry)
    }

    /// Whether objects of this page are still to be moved in the collector's cycle of this number.
    pub fn is_pending(&self, memory: &dyn Memory, forwarding: u64, cycle: u32) -> bool {
        let number = |offset: u64| memory.get::<u32>(forwarding.wrapping_add(offset));
        match *self {
            Layout::Attached {
                users: Some(users), ..
            } => number(users) != Some(0),
            Layout::Attached { entries, .. } => {
                unexported_progress(memory, forwarding + entries) != Some((0, 1))
            }
            // The record begins with the type, whether the objects stay after all, and the cycle of its allocation.
            // The count of its users lies before its forwarding.
            Layout::InPage { table, .. } => {
                let is_pinned = memory.get::<u8>(forwarding.wrapping_add(1)) == Some(1);
                !is_pinned && number(4) != Some(cycle) && number(table.wrapping_sub(8)) != Some(0)
            }
        }
    }

    /// The JVM exports neither the format of an entry nor the hash. They are ours if they find what a table holds.
    pub fn prove(&self, memory: &dyn Memory, forwarding: u64) -> Result<()> {
        if let Layout::Attached {
            users: None,
            entries,
            ..
        } = *self
        {
            let progress = unexported_progress(memory, forwarding + entries);
            if !matches!(progress, Some((0, 1) | (_, 0))) {
                return Err(Error::Missing("ZForwarding::_ref_count".to_owned()));
            }
        }
        let read = &mut |address| memory.get(address);
        let holds = self.entries(forwarding, read).and_then(|entries| {
            let words = memory.array::<u64>(entries.address, entries.length.min(PROVED_ENTRIES))?;
            let is_found = |&word: &u64| {
                let Some((index, to)) = self.unpack(word) else {
                    return word == 0 || word == u64::MAX;
                };
                let found = self.look_up(
                    forwarding,
                    entries.page.wrapping_add(index << entries.shift),
                    read,
                );
                to.is_multiple_of(8) && matches!(found, Some(Forwarded::To(place)) if place == to)
            };
            Some(words.iter().all(is_found))
        });
        if holds == Some(true) {
            Ok(())
        } else {
            Err(Error::Implausible("ZForwarding::_entries".to_owned()))
        }
    }
}

/// New JDKs export no count of a page's users. It lies six words before the entries, followed by whether the page is
/// done. Only both together count as done, so another layout can delay a read but not falsify it.
fn unexported_progress(memory: &dyn Memory, entries: u64) -> Option<(i32, u8)> {
    let word = memory.get::<u64>(entries.checked_sub(48)?)?;
    Some((word as i32, (word >> 32) as u8))
}

/// Thomas Wang's mix of 32 bits.
fn hash(key: u32) -> u32 {
    let key = (key << 15).wrapping_sub(key).wrapping_sub(1);
    let key = (key ^ key >> 12).wrapping_mul(5);
    let key = (key ^ key >> 4).wrapping_mul(2057);
    key ^ key >> 16
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Activity;

    const LAYOUT: Layout = Layout::Attached {
        start: 0,
        shift: 8,
        length: 16,
        users: Some(24),
        entries: 32,
    };
    const PAGE: u64 = 0x40_0000;

    /// From the address 8 on.
    struct Words(Vec<u64>);

    impl Memory for Words {
        fn read(&self, address: u64, into: &mut [u8]) -> bool {
            let bytes: Vec<u8> = self.0.iter().flat_map(|word| word.to_le_bytes()).collect();
            bytes
                .get(address as usize - 8..)
                .and_then(|it| it.get(..into.len()))
                .map(|it| into.copy_from_slice(it))
                .is_some()
        }

        fn activity(&self) -> Activity {
            Activity::Frozen
        }
    }

    /// Every third object of a page has moved to eight times its index.
    fn table(hash: fn(u32) -> u32, pack: fn(u64, u64) -> u64) -> Words {
        let mut entries = [0; 64];
        for index in (0..96).step_by(3) {
            let free = (hash(index) as usize..)
                .map(|probe| probe % 64)
                .find(|&probe| entries[probe] == 0)
                .unwrap();
            entries[free] = pack(index.into(), u64::from(index) * 8);
        }
        Words([&[PAGE, 3, 64, 0][..], &entries].concat())
    }

    #[test]
    fn a_table_with_another_hash_or_other_entries_is_refused() {
        let pack = |index: u64, to: u64| index << 46 | to << 1 | 1;
        assert_eq!(LAYOUT.prove(&table(hash, pack), 8), Ok(()));
        assert!(
            LAYOUT
                .prove(&table(|key| key.wrapping_mul(0x9e37_79b9) >> 26, pack), 8)
                .is_err()
        );
        assert!(
            LAYOUT
                .prove(&table(hash, |index, to| index << 45 | to << 1 | 1), 8)
                .is_err()
        );
        assert!(
            LAYOUT
                .prove(&table(hash, |index, to| index << 46 | to << 2 | 2), 8)
                .is_err()
        );
    }
}
