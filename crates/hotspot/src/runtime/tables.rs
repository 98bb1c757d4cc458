//! The tables in which libjvm describes itself: field offsets, type sizes, constants and flags.

use std::collections::HashMap;

use super::{Error, Result};
use crate::memory::{Cached, Integer, Memory, Record, Symbols, is_pointer};

/// More entries than any table has, so that one without an end cannot hang us.
const MAX_ENTRIES: u64 = 20_000;
const MAX_NAME_BYTES: usize = 256;
/// More than any of the VM's structures takes.
const MAX_OFFSET: u64 = 1 << 20;

pub struct Member {
    pub is_static: bool,
    /// The address of a static member, else its offset.
    pub place: u64,
    pub type_name: String,
}

/// An unsigned member whose width differs between releases.
#[derive(Clone, Copy)]
pub struct Number {
    offset: u64,
    bytes: u64,
}

impl Number {
    pub fn of(self, record: &Record) -> u64 {
        if self.bytes == 2 {
            record.get::<u16>(self.offset).into()
        } else {
            record.get::<u32>(self.offset).into()
        }
    }
}

/// Members are named `Type::_field`. Where releases differ in a name, callers list the alternatives, split by `|`.
pub struct Tables<'m> {
    pub memory: &'m dyn Memory,
    pub members: HashMap<String, Member>,
    pub sizes: HashMap<String, u64>,
    pub constants: HashMap<String, i64>,
    /// The address of each flag.
    pub flags: HashMap<String, u64>,
}

impl<'m> Tables<'m> {
    pub fn empty(memory: &'m dyn Memory) -> Tables<'m> {
        let (members, sizes, constants, flags) = Default::default();
        Tables {
            memory,
            members,
            sizes,
            constants,
            flags,
        }
    }

    pub fn read(memory: &'m dyn Memory, symbols: &dyn Symbols) -> Result<Tables<'m>> {
        let cached: &dyn Memory = &Cached::new(memory);
        let text = |cell: u64| cached.c_string(cached.pointer(cell)?, MAX_NAME_BYTES);
        let mut tables = Tables::empty(memory);

        let columns = [
            "TypeName",
            "FieldName",
            "TypeString",
            "IsStatic",
            "Offset",
            "Address",
        ];
        for (holder, [_, field, type_name, is_static, offset, address]) in
            rows(cached, symbols, "Struct", columns)?
        {
            let is_static = cached.get::<i32>(is_static) != Some(0);
            let place = if is_static {
                cached.pointer(address)
            } else {
                cached.get(offset).filter(|&it| it < MAX_OFFSET)
            };
            if let Some((field, place)) = text(field).zip(place) {
                let member = Member {
                    is_static,
                    place,
                    type_name: text(type_name).unwrap_or_default(),
                };
                tables.members.insert(holder + "::" + &field, member);
            }
        }
        for (name, [_, size]) in rows(cached, symbols, "Type", ["TypeName", "Size"])? {
            tables.sizes.extend(
                cached
                    .get(size)
                    .filter(|&size| size < MAX_OFFSET)
                    .map(|size| (name, size)),
            );
        }
        for (name, [_, value]) in rows(cached, symbols, "IntConstant", ["Name", "Value"])? {
            tables
                .constants
                .extend(cached.get::<i32>(value).map(|value| (name, value.into())));
        }
        for (name, [_, value]) in rows(cached, symbols, "LongConstant", ["Name", "Value"])? {
            tables
                .constants
                .extend(cached.get(value).map(|value| (name, value)));
        }

        let start = tables.pointer("JVMFlag::flags|Flag::flags")?;
        let count = tables
            .value::<u64>("JVMFlag::numFlags|Flag::numFlags")?
            .min(MAX_ENTRIES);
        let name = tables.offset("JVMFlag::_name|Flag::_name")?;
        let (address, stride) = (
            tables.offset("JVMFlag::_addr|Flag::_addr")?,
            tables.size_of("JVMFlag|Flag")?,
        );
        let flags = (0..count).map(|index| start + index * stride);
        tables.flags = flags
            .filter_map(|flag| text(flag + name).zip(cached.pointer(flag + address)))
            .collect();
        Ok(tables)
    }

    fn member(&self, names: &str, is_static: bool) -> Result<&Member> {
        let mut named = names.split('|').filter_map(|name| self.members.get(name));
        named
            .find(|member| member.is_static == is_static)
            .ok_or_else(|| Error::of(Error::Missing, names))
    }

    /// Whether there is such a member, static or not.
    pub fn has(&self, names: &str) -> bool {
        names.split('|').any(|name| self.members.contains_key(name))
    }

    pub fn offset(&self, names: &str) -> Result<u64> {
        self.member(names, false).map(|member| member.place)
    }

    pub fn number(&self, names: &str) -> Result<Number> {
        let member = self.member(names, false)?;
        Ok(Number {
            offset: member.place,
            bytes: self.size_of(&member.type_name).unwrap_or(4),
        })
    }

    /// Whether an instance member holds an object itself, and not a handle to one.
    pub fn is_oop(&self, names: &str) -> bool {
        self.member(names, false)
            .is_ok_and(|member| member.type_name == "oop")
    }

    /// The address of a static member.
    pub fn address(&self, names: &str) -> Result<u64> {
        self.member(names, true).map(|member| member.place)
    }

    /// The present value of a static member.
    pub fn value<T: Integer>(&self, names: &str) -> Result<T> {
        self.memory
            .get(self.address(names)?)
            .ok_or_else(|| Error::of(Error::Unreadable, names))
    }

    /// The present value of a member of the structure at `holder`.
    pub fn get<T: Integer>(&self, holder: u64, names: &str) -> Result<T> {
        self.memory
            .get(holder.wrapping_add(self.offset(names)?))
            .ok_or_else(|| Error::of(Error::Unreadable, names))
    }

    /// A static member that points at something.
    pub fn pointer(&self, names: &str) -> Result<u64> {
        Some(self.value(names)?)
            .filter(is_pointer)
            .ok_or_else(|| Error::of(Error::Implausible, names))
    }

    /// What a member of the structure at `holder` points at. Some releases make the same member static.
    pub fn follow(&self, holder: u64, names: &str) -> Result<u64> {
        if self.offset(names).is_err() {
            return self.pointer(names);
        }
        Some(self.get(holder, names)?)
            .filter(is_pointer)
            .ok_or_else(|| Error::of(Error::Implausible, names))
    }

    pub fn size_of(&self, names: &str) -> Result<u64> {
        names
            .split('|')
            .find_map(|name| self.sizes.get(name).copied())
            .ok_or_else(|| Error::of(Error::Missing, names))
    }

    pub fn constant(&self, names: &str) -> Result<i64> {
        let value = names
            .split('|')
            .find_map(|name| self.constants.get(name).copied());
        value.ok_or_else(|| Error::of(Error::Missing, names))
    }

    /// A number of bits to shift by.
    pub fn shift(&self, names: &str) -> Result<u32> {
        let value = self
            .constant(names)
            .or_else(|_| self.value::<i32>(names).map(i64::from))?;
        u32::try_from(value)
            .ok()
            .filter(|&shift| shift < 32)
            .ok_or_else(|| Error::of(Error::Implausible, names))
    }

    /// `None` if this JVM has no such flag.
    pub fn flag_address(&self, name: &str) -> Option<u64> {
        self.flags.get(name).copied()
    }

    pub fn bool_flag(&self, name: &str) -> Option<bool> {
        self.memory
            .get::<u8>(self.flag_address(name)?)
            .map(|value| value != 0)
    }

    /// A flag whose values fit 32 bits. Its C++ type may be wider, and then this is its low half.
    pub fn int_flag(&self, name: &str) -> Option<i32> {
        self.memory.get(self.flag_address(name)?)
    }
}

/// The rows of `gHotSpotVM<table>s`: the name in the first column, and the address of each column.
fn rows<const N: usize>(
    memory: &dyn Memory,
    symbols: &dyn Symbols,
    table: &str,
    columns: [&str; N],
) -> Result<Vec<(String, [u64; N])>> {
    let exported = |suffix: &str, is_plausible: &dyn Fn(&u64) -> bool| {
        let name = format!("gHotSpotVM{table}{suffix}");
        let address = symbols
            .exported(&name)
            .ok_or_else(|| Error::Missing(name.clone()))?;
        let value = memory
            .get::<u64>(address)
            .ok_or_else(|| Error::Unreadable(name.clone()))?;
        Some(value)
            .filter(is_plausible)
            .ok_or(Error::Implausible(name))
    };
    let (start, stride) = (
        exported("s", &is_pointer)?,
        exported("EntryArrayStride", &|&stride| stride < 1024)?,
    );
    let mut offsets = [0; N];
    for (offset, column) in offsets.iter_mut().zip(columns) {
        *offset = exported(&format!("Entry{column}Offset"), &|&offset| offset < stride)?;
    }
    let rows = (0..MAX_ENTRIES).map(|index| offsets.map(|offset| start + index * stride + offset));
    Ok(rows
        .map_while(|row| {
            Some((
                memory.c_string(memory.pointer(row[0])?, MAX_NAME_BYTES)?,
                row,
            ))
        })
        .collect())
}
