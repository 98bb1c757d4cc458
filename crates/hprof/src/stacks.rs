//! The threads' stack traces, which tell the frame that a root is in.

use foldhash::HashMap;

use super::classes::Classes;
use super::records::Cursor;
use idhash_report::Frame;

/// In place of a line number.
const NATIVE: i32 = -3;

struct DumpedFrame {
    /// Symbols.
    method: u64,
    file: u64,
    class_serial: u32,
    line: i32,
}

#[derive(Default)]
pub struct Stacks {
    /// The address of each class, by its serial number.
    classes: HashMap<u32, u64>,
    frames: HashMap<u64, DumpedFrame>,
    /// The ids of its frames, innermost first, by the serial number of the thread.
    traces: HashMap<u32, Vec<u64>>,
    trace_bytes: usize,
}

impl Stacks {
    pub fn add_class(&mut self, serial: u32, address: u64) {
        self.classes.insert(serial, address);
    }

    /// `None` if the record is too short.
    pub fn add_frame(&mut self, mut record: Cursor) -> Option<()> {
        let (id, method, _descriptor, file) =
            (record.id()?, record.id()?, record.id()?, record.id()?);
        let (class_serial, line) = (record.u32()?, record.u32()? as i32);
        self.frames.insert(
            id,
            DumpedFrame {
                method,
                file,
                class_serial,
                line,
            },
        );
        Some(())
    }

    /// `None` if the record is too short.
    pub fn add_trace(&mut self, mut record: Cursor) -> Option<()> {
        let (_serial, thread, count) = (record.u32()?, record.u32()?, record.u32()?);
        let frames: Vec<u64> = (0..count).map(|_| record.id()).collect::<Option<_>>()?;
        self.trace_bytes += 64 + frames.capacity() * size_of::<u64>();
        self.traces.insert(thread, frames);
        Some(())
    }

    /// Roughly the memory that these tables take.
    pub fn bytes(&self) -> usize {
        self.trace_bytes + 40 * self.frames.capacity() + 20 * self.classes.capacity()
    }

    /// The class of each frame of a thread, innermost first, or 0.
    pub fn running_classes(&self, thread: u32) -> impl Iterator<Item = u64> {
        let class_of = |id| {
            self.classes
                .get(&self.frames.get(id)?.class_serial)
                .copied()
        };
        self.traces
            .get(&thread)
            .into_iter()
            .flatten()
            .map(move |id| class_of(id).unwrap_or(0))
    }

    pub fn frame(&self, thread: u32, depth: u32, classes: &Classes) -> Option<Frame> {
        let frame = self
            .frames
            .get(self.traces.get(&thread)?.get(depth as usize)?)?;
        let file = match &*classes.text(frame.file) {
            _ if frame.line == NATIVE => Some("Native Method".to_owned()),
            "" | "Unknown Source" => None,
            file => Some(file.to_owned()),
        };
        Some(Frame {
            class: classes.name(*self.classes.get(&frame.class_serial)?),
            method: classes.text(frame.method).into_owned(),
            file,
            line: u32::try_from(frame.line).ok().filter(|&line| line > 0),
        })
    }
}
