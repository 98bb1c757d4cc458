//! The names that a loaded library exports, read from the memory that it is loaded into. It is never run.

use std::collections::HashMap;

use object::elf::{self, Dyn64, FileHeader64, Sym64};
use object::read::elf::{Dyn, FileHeader, GnuHashTable, ProgramHeader};
use object::{LittleEndian, pod};

use idhash_hotspot::memory::{Memory, PAGE_BYTES, Symbols};

/// More than the exported names of any libjvm take, and their symbols.
const MAX_TABLE_BYTES: u64 = 16 << 20;
const MAX_NAME_BYTES: usize = 128;
const PREFIX: &[u8] = b"gHotSpotVM";

/// Only the names of the VM's tables.
pub struct Exports(HashMap<String, u64>);

impl Exports {
    /// `base` is where the library's first page lies. `None` unless it is a 64-bit, little-endian one.
    pub fn read(memory: &dyn Memory, base: u64) -> Option<Exports> {
        let (first_page, endian) = (memory.bytes(base, PAGE_BYTES)?, LittleEndian);
        let header = FileHeader64::<LittleEndian>::parse(&*first_page)
            .ok()
            .filter(|header| header.is_little_endian())?;
        let segments = header.program_headers(endian, &*first_page).ok()?;
        let dynamic = segments
            .iter()
            .find(|segment| segment.p_type(endian) == elf::PT_DYNAMIC)?;
        let dynamic = memory.bytes(
            base.checked_add(dynamic.p_vaddr(endian))?,
            dynamic.p_memsz(endian).min(PAGE_BYTES),
        )?;
        let entries = pod::slice_from_all_bytes::<Dyn64<LittleEndian>>(&dynamic).ok()?;
        let value = |tag: u32| {
            entries
                .iter()
                .find(|entry| entry.tag32(endian) == Some(tag))
                .map(|entry| entry.d_val(endian))
        };
        // glibc adds the base to these entries, and musl does not.
        let address = |tag| {
            value(tag).map(|value| {
                if value < base {
                    base.wrapping_add(value)
                } else {
                    value
                }
            })
        };
        let (symbols, names) = (address(elf::DT_SYMTAB)?, address(elf::DT_STRTAB)?);
        let count = match address(elf::DT_HASH) {
            Some(table) => memory.get::<u32>(table.checked_add(4)?)?,
            None => count_by_gnu_hash(memory, address(elf::DT_GNU_HASH)?)?,
        };
        let bytes = u64::from(count) * size_of::<Sym64<LittleEndian>>() as u64;
        let symbols = memory.bytes(symbols, bytes.min(MAX_TABLE_BYTES))?;
        let names = memory.bytes(names, value(elf::DT_STRSZ)?.min(MAX_TABLE_BYTES))?;
        let (symbols, _) = pod::slice_from_bytes::<Sym64<LittleEndian>>(
            &symbols,
            symbols.len() / size_of::<Sym64<LittleEndian>>(),
        )
        .ok()?;
        let export = |symbol: &Sym64<LittleEndian>| {
            let rest = names
                .get(symbol.st_name.get(endian) as usize..)
                .filter(|name| name.starts_with(PREFIX))?;
            let name = rest
                .iter()
                .take(MAX_NAME_BYTES)
                .take_while(|&&byte| byte != 0)
                .map(|&byte| char::from(byte));
            Some((
                name.collect(),
                base.checked_add(symbol.st_value.get(endian))?,
            ))
        };
        Some(Exports(symbols.iter().filter_map(export).collect()))
    }
}

/// Only a hash table tells the number of symbols. This kind does not tell its own size, so it is read page by page.
fn count_by_gnu_hash(memory: &dyn Memory, start: u64) -> Option<u32> {
    let mut table = Vec::new();
    while (table.len() as u64) < MAX_TABLE_BYTES / 8 {
        let next = start.checked_add(table.len() as u64)?;
        table.extend(memory.bytes(next, PAGE_BYTES - next % PAGE_BYTES)?);
        let parsed = GnuHashTable::<FileHeader64<LittleEndian>>::parse(LittleEndian, &table);
        if let Some(count) = parsed
            .ok()
            .and_then(|parsed| parsed.symbol_table_length(LittleEndian))
        {
            return Some(count);
        }
    }
    None
}

impl Symbols for Exports {
    fn exported(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use idhash_hotspot::memory::Activity;

    const BASE: u64 = 0x7000_0000;

    struct Library(Vec<u8>);

    impl Memory for Library {
        fn read(&self, address: u64, into: &mut [u8]) -> bool {
            let bytes = self
                .0
                .get((address - BASE) as usize..)
                .and_then(|rest| rest.get(..into.len()));
            bytes.map(|bytes| into.copy_from_slice(bytes)).is_some()
        }

        fn activity(&self) -> Activity {
            Activity::Frozen
        }
    }

    /// As `patchelf` leaves a library: its table of three symbols is the last thing in its memory.
    fn library(kind_of_hash: u32, hash_table: &[u32]) -> Library {
        const SYMBOLS: usize = PAGE_BYTES as usize - 3 * 24;
        let mut bytes = vec![0; PAGE_BYTES as usize];
        let mut put =
            |place: usize, part: &[u8]| bytes[place..][..part.len()].copy_from_slice(part);
        let words =
            |words: &[u64]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        put(0, b"\x7fELF\x02\x01\x01");
        put(32, &[64]);
        put(54, &[56, 0, 1]);
        put(
            64,
            &words(&[elf::PT_DYNAMIC.into(), 0x100, 0x100, 0x100, 64, 64]),
        );
        let entries = [
            (kind_of_hash, 0x200),
            (elf::DT_STRTAB, 0x300),
            (elf::DT_STRSZ, 32),
            (elf::DT_SYMTAB, SYMBOLS),
        ];
        put(
            0x100,
            &words(
                entries
                    .map(|(tag, value)| [tag.into(), value as u64])
                    .as_flattened(),
            ),
        );
        put(
            0x200,
            &Vec::from_iter(hash_table.iter().flat_map(|word| word.to_le_bytes())),
        );
        put(0x300, b"\0other\0gHotSpotVMTypes\0");
        put(SYMBOLS + 24, &words(&[1, 0x400, 8, 7, 0x408, 8]));
        Library(bytes)
    }

    #[test]
    fn the_hash_table_gives_the_number_of_symbols() {
        let (classic, gnu) = ([1, 3, 1, 0, 2, 0], [1, 1, 1, 0, 0, 0, 1, 0x10, 0x21]);
        for library in [
            library(elf::DT_HASH, &classic),
            library(elf::DT_GNU_HASH, &gnu),
        ] {
            assert_eq!(
                Exports::read(&library, BASE)
                    .unwrap()
                    .exported("gHotSpotVMTypes"),
                Some(BASE + 0x408)
            );
        }
    }
}
