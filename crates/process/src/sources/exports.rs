//! The names that a loaded library exports, read from the memory that it is loaded into. It is never run.

use std::collections::HashMap;

use object::elf::{self, Dyn64, FileHeader64, Sym64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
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
        let header =
            FileHeader64::<LittleEndian>::parse(&*first_page).ok().filter(|header| header.is_little_endian())?;
        let segments = header.program_headers(endian, &*first_page).ok()?;
        let dynamic = segments.iter().find(|segment| segment.p_type(endian) == elf::PT_DYNAMIC)?;
        let dynamic =
            memory.bytes(base.checked_add(dynamic.p_vaddr(endian))?, dynamic.p_memsz(endian).min(PAGE_BYTES))?;
        let entries = pod::slice_from_all_bytes::<Dyn64<LittleEndian>>(&dynamic).ok()?;
        let value =
            |tag: u32| entries.iter().find(|entry| entry.tag32(endian) == Some(tag)).map(|entry| entry.d_val(endian));
        // glibc adds the base to these entries, and musl does not.
        let address = |tag| value(tag).map(|value| if value < base { base.wrapping_add(value) } else { value });
        let (symbols, names) = (address(elf::DT_SYMTAB)?, address(elf::DT_STRTAB)?);
        // Nothing gives the number of symbols, but their table ends where the next one begins.
        let tables = [elf::DT_STRTAB, elf::DT_HASH, elf::DT_GNU_HASH, elf::DT_VERSYM, elf::DT_RELA, elf::DT_JMPREL];
        let end = tables.into_iter().filter_map(address).filter(|&start| start > symbols).min()?;
        let symbols = memory.bytes(symbols, (end - symbols).min(MAX_TABLE_BYTES))?;
        let names = memory.bytes(names, value(elf::DT_STRSZ)?.min(MAX_TABLE_BYTES))?;
        let (symbols, _) =
            pod::slice_from_bytes::<Sym64<LittleEndian>>(&symbols, symbols.len() / size_of::<Sym64<LittleEndian>>())
                .ok()?;
        let export = |symbol: &Sym64<LittleEndian>| {
            let rest = names.get(symbol.st_name.get(endian) as usize..).filter(|name| name.starts_with(PREFIX))?;
            let name = rest.iter().take(MAX_NAME_BYTES).take_while(|&&byte| byte != 0).map(|&byte| char::from(byte));
            Some((name.collect(), base.checked_add(symbol.st_value.get(endian))?))
        };
        Some(Exports(symbols.iter().filter_map(export).collect()))
    }
}

impl Symbols for Exports {
    fn exported(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }
}
