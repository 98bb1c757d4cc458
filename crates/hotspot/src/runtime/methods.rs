//! A method's name, its lines, and which of its local variables hold references.

use std::ops::RangeInclusive;

use super::bytecode::{self, Handler, Locals};
use super::classes::{Classes, Klass};
use crate::memory::{Record, integer_at};
use idhash_header::layout::records::unsigned5;
use idhash_report::Frame;

/// More than a method of 65,535 bytes takes with all its tables.
const MAX_METHOD_BYTES: u64 = 4 << 20;
const ACCESS_STATIC: u16 = 0x8;

/// Stands for the index of an instruction where only the method is known.
pub const UNKNOWN_INDEX: u32 = u32::MAX;

/// A stream of the VM's compressed numbers.
pub(super) struct Stream<'b> {
    pub bytes: &'b [u8],
    /// From JDK 20 on, no byte of a number is 0.
    pub excludes_zero: bool,
}

impl Stream<'_> {
    pub fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    pub fn number(&mut self) -> Option<u32> {
        unsigned5(&mut self.bytes, self.excludes_zero)
    }

    fn signed(&mut self) -> Option<i64> {
        self.number()
            .map(|number| i64::from(number >> 1) ^ -i64::from(number & 1))
    }
}

pub struct Method {
    pub klass: Klass,
    pub class: String,
    pub name: String,
    file: Option<String>,
    descriptor: String,
    is_static: bool,
    /// The slots that its arguments take, and all its local variables.
    pub(super) parameters: u64,
    pub(super) locals: u64,
    /// Its constant pool's cache, which an interpreted frame also points at.
    pub(super) cache: u64,
    pub(super) code_address: u64,
    code: Vec<u8>,
    /// Where each line begins.
    lines: Vec<(i64, i64)>,
    handlers: Option<Vec<Handler>>,
}

impl Method {
    pub(super) fn read(classes: &Classes, address: u64, excludes_zero: bool) -> Option<Method> {
        let (tables, memory) = (classes.tables, classes.memory);
        let offset = |member: &str| tables.offset(member).ok();
        let constant = classes.link(address, "Method::_constMethod")?;
        let words = memory.get::<u32>(constant + offset("ConstMethod::_constMethod_size")?)?;
        let record = memory.record(
            constant,
            Some(u64::from(words) * 8).filter(|&bytes| bytes < MAX_METHOD_BYTES)?,
        )?;
        let short = |member: &str| Some(u64::from(record.get::<u16>(offset(member)?)));
        let pool = record.pointer(offset("ConstMethod::_constants")?);
        let entries = pool + tables.size_of("ConstantPool").ok()?;
        let text = |index: u64| classes.symbol(memory.get(entries + 8 * index)?);
        let klass = Klass(classes.link(pool, "ConstantPool::_pool_holder")?);
        let file = |holder: u64, member| {
            text(
                memory
                    .get::<u16>(holder + offset(member)?)
                    .filter(|&it| it != 0)?
                    .into(),
            )
        };

        let flags = short("ConstMethod::_flags._flags|ConstMethod::_flags")? as i64;
        let has = |table: &str| {
            let mask = tables.constant(&format!(
                "ConstMethodFlags::_misc_has_{table}|ConstMethod::_has_{table}"
            ));
            mask.is_ok_and(|mask| flags & mask != 0)
        };
        let header = tables.size_of("ConstMethod").ok()?;
        let (code, rest) = record
            .0
            .get(header as usize..)?
            .split_at_checked(short("ConstMethod::_code_size")? as usize)?;
        let lines = has("linenumber_table")
            .then(|| {
                lines(Stream {
                    bytes: rest,
                    excludes_zero,
                })
            })
            .flatten();
        Some(Method {
            klass,
            class: classes.name(klass)?,
            name: text(short("ConstMethod::_name_index")?)?,
            file: file(pool, "ConstantPool::_source_file_name_index")
                .or_else(|| file(klass.0, "InstanceKlass::_source_file_name_index")),
            descriptor: text(short("ConstMethod::_signature_index")?)?,
            is_static: memory.get::<u16>(address + offset("Method::_access_flags")?)?
                & ACCESS_STATIC
                != 0,
            parameters: short("ConstMethod::_size_of_parameters")?,
            locals: short("ConstMethod::_max_locals")?,
            cache: classes.link(pool, "ConstantPool::_cache").unwrap_or(0),
            code_address: constant + header,
            code: code.to_vec(),
            lines: lines.unwrap_or_default(),
            handlers: handlers(&record, &has),
        })
    }

    pub fn is_native(&self) -> bool {
        self.code.is_empty()
    }

    pub(super) fn code_from(&self, index: u32) -> Option<&[u8]> {
        self.code.get(index as usize..)
    }

    pub(super) fn has_index(&self, index: u64) -> bool {
        index < self.code.len() as u64
    }

    /// Whether the instruction at this index returns or throws. The VM has a return of its own for `Object.<init>`.
    pub(super) fn leaves_at(&self, index: u64) -> bool {
        const RETURNS: RangeInclusive<u8> = 172..=177;
        const THROW: u8 = 191;
        let code = self.code[index as usize];
        RETURNS.contains(&code)
            || code == THROW
            || self.class == "java.lang.Object" && self.name == "<init>"
    }

    /// As a stack trace shows the method at this index of its bytecode.
    pub fn frame(&self, index: u32) -> Frame {
        let index = if index == UNKNOWN_INDEX {
            -1
        } else {
            i64::from(index)
        };
        let exact = self.lines.iter().find(|(start, _)| *start == index);
        let before = || {
            self.lines
                .iter()
                .filter(|(start, _)| *start < index)
                .max_by_key(|(start, _)| start)
        };
        let line = exact
            .or_else(before)
            .and_then(|&(_, line)| u32::try_from(line).ok());
        let file = if self.is_native() {
            Some("Native Method".to_owned())
        } else {
            self.file.clone()
        };
        Frame {
            class: self.class.clone(),
            method: self.name.clone(),
            file,
            line,
        }
    }

    /// The local variables that the collector takes for references at this index, if that can be worked out.
    pub(super) fn references_at(&self, index: u32, has_value_codes: bool) -> Option<Locals> {
        let arguments = Locals::of_arguments(&self.descriptor, self.is_static)?;
        match self.is_native() {
            true => Some(arguments),
            false => bytecode::references_at(
                &self.code,
                self.handlers.as_ref()?,
                arguments,
                index,
                has_value_codes,
            ),
        }
    }
}

/// Each entry is a step in bytecode and in lines: both in one byte, or after the byte 255.
fn lines(mut stream: Stream) -> Option<Vec<(i64, i64)>> {
    let (mut lines, mut index, mut line) = (Vec::new(), 0, 0);
    loop {
        let step = match stream.byte()? {
            0 => return Some(lines),
            255 => (stream.signed()?, stream.signed()?),
            both => ((both >> 3).into(), (both & 7).into()),
        };
        (index, line) = (index + step.0, line + step.1);
        lines.push((index, line));
    }
}

/// The optional tables are stacked from the end of the record down, each below its length.
fn handlers(record: &Record, has: &dyn Fn(&str) -> bool) -> Option<Vec<Handler>> {
    if !has("exception_table") {
        return Some(Vec::new());
    }
    let annotations = [
        "method_annotations",
        "parameter_annotations",
        "type_annotations",
        "default_annotations",
    ];
    let pointers = annotations.into_iter().filter(|kind| has(kind)).count() as u64;
    let mut end = (record.0.len() as u64)
        .checked_sub(8 * pointers + 2 * u64::from(has("generic_signature")))?;
    let mut take = |entry_bytes: u64| {
        let entries = u64::from(integer_at::<u16>(&record.0, end.checked_sub(2)?)?);
        end = end.checked_sub(2 + entries * entry_bytes)?;
        Some(
            (0..entries)
                .map(move |index| index * entry_bytes)
                .zip(std::iter::repeat(end)),
        )
    };
    for (_, entry_bytes) in [("method_parameters", 4), ("checked_exceptions", 2)]
        .into_iter()
        .filter(|(it, _)| has(it))
    {
        let _ = take(entry_bytes)?;
    }
    let handler = |(entry, table): (u64, u64)| {
        let [start, end, target] =
            [0, 2, 4].map(|member| usize::from(record.get::<u16>(table + entry + member)));
        Handler {
            covers: start..end,
            target,
        }
    };
    Some(take(8)?.map(handler).collect())
}
