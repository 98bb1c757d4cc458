//! The tables in which libjvm describes itself: field offsets, type sizes, constants and flags.

use std::collections::HashMap;
use std::ffi::CStr;

use super::library::Library;
use super::memory::{self, Plain, load};
use crate::jvmti::Result;

/// More entries than any table has, so that one without an end cannot hang us.
const MAX_ENTRIES: u64 = 20_000;

#[derive(Clone, Copy)]
struct Member {
    is_static: bool,
    /// The address of a static member, else its offset.
    place: u64,
    type_name: Option<&'static str>,
}

/// Members are named `Type::_field`. Where releases differ in a name, callers list the alternatives, split by `|`.
pub struct Tables {
    members: HashMap<(&'static str, &'static str), Member>,
    sizes: HashMap<&'static str, u64>,
    constants: HashMap<&'static str, i64>,
    flags: HashMap<&'static str, u64>,
}

impl Tables {
    pub fn read(library: &Library) -> Result<Tables> {
        let mut tables =
            Tables { members: HashMap::new(), sizes: HashMap::new(), constants: HashMap::new(), flags: HashMap::new() };
        tables.read_entries(library).ok_or("it does not export HotSpot's tables")?;
        tables.read_flags().ok_or("it does not export its flags")?;
        Ok(tables)
    }

    fn read_entries(&mut self, library: &Library) -> Option<()> {
        // SAFETY: (whole block) each table is a static array of libjvm that ends in an entry without a name, and libjvm
        // itself gives the stride and the offset of each column.
        unsafe {
            let columns = ["TypeName", "FieldName", "TypeString", "IsStatic", "Offset", "Address"];
            for (holder, [_, field, type_name, is_static, offset, address]) in entries(library, "Struct", columns)? {
                let is_static = load::<i32>(is_static) != 0;
                let place = load(if is_static { address } else { offset });
                self.members.insert((holder, text(field)?), Member { is_static, place, type_name: text(type_name) });
            }
            for (name, [_, size]) in entries(library, "Type", ["TypeName", "Size"])? {
                self.sizes.insert(name, load(size));
            }
            for (name, [_, value]) in entries(library, "IntConstant", ["Name", "Value"])? {
                self.constants.insert(name, load::<i32>(value).into());
            }
            for (name, [_, value]) in entries(library, "LongConstant", ["Name", "Value"])? {
                self.constants.insert(name, load(value));
            }
        }
        Some(())
    }

    fn read_flags(&mut self) -> Option<()> {
        let start = self.value::<u64>("JVMFlag::flags|Flag::flags")?;
        let count = self.value::<u64>("JVMFlag::numFlags|Flag::numFlags")?.min(MAX_ENTRIES);
        let (name, address) = (self.offset("JVMFlag::_name|Flag::_name")?, self.offset("JVMFlag::_addr|Flag::_addr")?);
        let stride = self.size_of("JVMFlag|Flag")?;
        for flag in (0..count).map(|index| start + index * stride) {
            // SAFETY: inside libjvm's static array of flags, at the offsets that it gives.
            if let (Some(name), address) = unsafe { (text(flag + name), load(flag + address)) } {
                self.flags.insert(name, address);
            }
        }
        Some(())
    }

    fn member(&self, names: &str, is_static: bool) -> Option<Member> {
        let named = |name: &str| self.members.get(&name.rsplit_once("::")?).copied();
        names.split('|').filter_map(named).find(|member| member.is_static == is_static)
    }

    pub fn offset(&self, names: &str) -> Option<u64> {
        self.member(names, false).map(|member| member.place)
    }

    /// The C++ type of an instance member, where the table gives one.
    pub fn type_of(&self, names: &str) -> Option<&'static str> {
        self.member(names, false)?.type_name
    }

    /// The address of a static member.
    pub fn address(&self, names: &str) -> Option<u64> {
        self.member(names, true).map(|member| member.place)
    }

    /// The present value of a static member.
    pub fn value<T: Plain>(&self, names: &str) -> Option<T> {
        memory::read(self.address(names)?)
    }

    /// The present value of a member of the structure at `holder`.
    pub fn get<T: Plain>(&self, holder: u64, names: &str) -> Option<T> {
        memory::read(holder.wrapping_add(self.offset(names)?))
    }

    pub fn size_of(&self, names: &str) -> Option<u64> {
        names.split('|').find_map(|name| self.sizes.get(name).copied())
    }

    pub fn constant(&self, names: &str) -> Option<i64> {
        names.split('|').find_map(|name| self.constants.get(name).copied())
    }

    pub fn flag_address(&self, name: &str) -> Option<u64> {
        self.flags.get(name).copied().filter(|&address| address != 0)
    }

    pub fn bool_flag(&self, name: &str) -> Option<bool> {
        memory::read::<u8>(self.flag_address(name)?).map(|value| value != 0)
    }

    /// A flag whose values fit 32 bits. Its C++ type may be wider, and then this is its low half.
    pub fn int_flag(&self, name: &str) -> Option<i32> {
        memory::read(self.flag_address(name)?)
    }
}

/// The rows of `gHotSpotVM<table>s`: the name in the first column, and the address of each column.
fn entries<const N: usize>(
    library: &Library,
    table: &str,
    columns: [&str; N],
) -> Option<impl Iterator<Item = (&'static str, [u64; N])>> {
    let exported = |suffix: &str| memory::read::<u64>(library.exported(&format!("gHotSpotVM{table}{suffix}"))?);
    let (start, stride) = (exported("s").filter(|&start| start != 0)?, exported("EntryArrayStride")?);
    let mut offsets = [0; N];
    for (offset, column) in offsets.iter_mut().zip(columns) {
        *offset = exported(&format!("Entry{column}Offset")).filter(|&offset| offset < stride)?;
    }
    let rows = (0..MAX_ENTRIES).map(move |index| offsets.map(|offset| start + index * stride + offset));
    // SAFETY: no row is reached beyond the first without a name.
    Some(rows.map_while(|row| Some((unsafe { text(row[0]) }?, row))))
}

/// # Safety
/// `cell` holds null or a pointer to a string literal of libjvm.
unsafe fn text(cell: u64) -> Option<&'static str> {
    // SAFETY: by the contract above; libjvm is never unloaded.
    unsafe {
        let start = load::<u64>(cell);
        if start == 0 { None } else { CStr::from_ptr(start as *const _).to_str().ok() }
    }
}
