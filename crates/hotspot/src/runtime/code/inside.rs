//! What can be said about any address in compiled code, and not only about the calls that the VM has recorded.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::{Blob, Code, Scope};
use crate::runtime::methods::Method;

/// The bytes before a return address, which tell its code from any other that comes to lie there.
pub type CallBytes = [u8; 16];

pub struct Inside {
    /// The method that was compiled.
    pub method: Rc<Method>,
    pub frame_bytes: u64,
    /// The scopes of the nearest recorded places before and after the address. Both are its own if it is recorded.
    pub neighbours: [Vec<Scope>; 2],
    pub is_recorded: bool,
}

impl Code<'_> {
    pub fn contains(&self, pc: u64) -> bool {
        self.heaps.iter().any(|heap| heap.memory.contains(&pc))
    }

    pub fn bytes_from(&self, pc: u64, length: u64) -> Option<Vec<u8>> {
        self.classes.memory.bytes(pc, length)
    }

    pub fn is_in_compiled_method(&self, pc: u64) -> bool {
        let name = self.blob_at(pc).and_then(|blob| {
            self.classes
                .memory
                .c_string(blob.pointer("CodeBlob::_name")?, 64)
        });
        name.is_some_and(|name| name.ends_with("nmethod"))
    }

    /// `None` unless `pc` is in the body of a compiled Java method, past the point where its frame is built.
    pub fn inside(&self, pc: u64) -> Option<Inside> {
        let blob = self.blob_at(pc)?;
        if self
            .classes
            .memory
            .c_string(blob.pointer("CodeBlob::_name")?, 64)?
            != "nmethod"
        {
            return None;
        }
        let code = blob
            .pointer("CodeBlob::_code_begin")
            .or_else(|| blob.part("CodeBlob::_code_offset"))?;
        let offset = u32::try_from(pc.checked_sub(code)?).ok()?;
        if u64::from(offset) < frame_complete_offset(&blob)?
            || pc >= blob.part("nmethod::_stub_offset")?
        {
            return None;
        }
        let method = self.method(blob.pointer("nmethod::_method|CompiledMethod::_method")?)?;
        let recorded = self.recorded_offsets(&blob)?;
        let before = recorded.iter().rfind(|&&place| place <= offset);
        let after = recorded.iter().find(|&&place| place >= offset);
        let scopes_at = |place: Option<&u32>| {
            let scopes = self.scopes(&blob, *place?)?;
            Rc::ptr_eq(&scopes.last()?.method, &method).then_some(scopes)
        };
        Some(Inside {
            frame_bytes: 8 * blob
                .number("CodeBlob::_frame_size")
                .filter(|words| (1..1 << 20).contains(words))?,
            neighbours: [before, after].map(|place| scopes_at(place).unwrap_or_default()),
            is_recorded: before == Some(&offset),
            method,
        })
    }

    fn recorded_offsets(&self, blob: &Blob) -> Option<Vec<u32>> {
        let tables = blob.tables;
        let Range { start: table, end } = blob.pc_descs()?;
        let (stride, key) = (
            tables.size_of("PcDesc").ok()? / 4,
            tables.offset("PcDesc::_pc_offset").ok()? / 4,
        );
        let numbers = self
            .classes
            .memory
            .array::<i32>(table, end.checked_sub(table)? / 4)?;
        // The table begins with -1.
        let offsets = numbers
            .into_iter()
            .skip(key as usize)
            .step_by(stride.max(1) as usize);
        Some(
            offsets
                .filter_map(|offset| u32::try_from(offset).ok())
                .collect(),
        )
    }

    /// For a reader that lasts: the JVM frees compiled code, and puts other code in its place. `seen` is what the
    /// last call found at each site.
    pub fn forget_replaced(&self, seen: &mut HashMap<u64, CallBytes>) {
        let mut sites = self.sites.borrow_mut();
        sites.retain(|_, site| site.is_some());
        self.methods
            .borrow_mut()
            .retain(|_, method| method.is_some());
        let length = size_of::<CallBytes>();
        let starts: Vec<u64> = sites.keys().map(|pc| pc - length as u64).collect();
        let mut bytes = vec![0; length * starts.len()];
        if !self.classes.memory.read_each(&starts, &mut bytes) {
            return sites.clear();
        }
        let earlier = std::mem::take(seen);
        for (start, &now) in starts.into_iter().zip(bytes.as_chunks().0) {
            let pc = start + length as u64;
            if earlier.get(&pc).is_some_and(|before| *before != now) {
                sites.remove(&pc);
            } else {
                seen.insert(pc, now);
            }
        }
    }
}

/// The member is signed and has 16 bits in newer releases. It is -1 for code whose frame is never complete.
fn frame_complete_offset(blob: &Blob) -> Option<u64> {
    let offset = blob.record.get::<i16>(
        blob.tables
            .offset("CodeBlob::_frame_complete_offset")
            .ok()?,
    );
    u64::try_from(offset).ok()
}
