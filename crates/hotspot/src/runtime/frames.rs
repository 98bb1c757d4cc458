//! Walking the frames of a stack that holds still: interpreted, compiled and inlined.

mod running;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::Result;
use super::bytecode::Locals;
use super::classes::Classes;
use super::code::{Code, Location, Place, Site};
use super::methods::Method;
use super::threads::{Anchor, Threads};
use crate::memory::{Record, integer_at};

/// On arm64 the bits above these can hold a signature.
const CODE_ADDRESS_MASK: u64 = (1 << 48) - 1;

/// A smaller word in a frame is a distance in words, which newer releases store in place of an address.
const MAX_DISTANCE: i64 = 1 << 24;

/// The words below an interpreted frame's pointer, on x86-64 and on arm64.
const SENDER_SP: u64 = 1;
const LAST_SP: u64 = 2;
const METHOD: u64 = 3;
/// The place of the constant pool's cache differs; the locals, the bytecode and the monitors' top follow it.
const CACHE: Range<u64> = 5..8;

/// Only x86-64 exports how many words from an entry frame's pointer it has the record of its call.
const ARM64_CALL_WRAPPER: i64 = -8;

/// A copy of the part of a stack that holds Java frames.
pub struct StackCopy {
    pub start: u64,
    pub bytes: Vec<u8>,
    /// The frames are those of an unmounted virtual thread, in the heap.
    pub is_chunk: bool,
}

impl StackCopy {
    fn word(&self, address: u64) -> Option<u64> {
        integer_at(&self.bytes, address.checked_sub(self.start)?)
    }

    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// The address in this word of the frame at `base`.
    fn address(&self, base: u64, words_below: u64) -> Option<u64> {
        let word = self.word(base.checked_sub(8 * words_below)?)?;
        let is_distance = word != 0 && (-MAX_DISTANCE..MAX_DISTANCE).contains(&(word as i64));
        Some(if is_distance {
            base.wrapping_add(word.wrapping_mul(8))
        } else {
            word
        })
        .filter(|&it| it <= self.end() + (1 << 20))
    }
}

/// A place that holds a reference.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub address: u64,
    pub is_narrow: bool,
    /// It lies in the compiled code, and not in the frame.
    pub is_constant: bool,
    /// The position in [`Stack::frames`].
    pub frame: usize,
    /// Its frame is the next one above this address. 0 if it belongs to the thread itself.
    pub callee_sp: u64,
}

impl Slot {
    /// One that is in no frame.
    pub fn of_thread(address: u64) -> Slot {
        Slot {
            address,
            is_narrow: false,
            is_constant: false,
            frame: 0,
            callee_sp: 0,
        }
    }
}

#[derive(Default)]
pub struct Stack {
    /// Innermost first: each method, and the index of its current instruction.
    pub frames: Vec<(Rc<Method>, u32)>,
    /// Each entry into a lock.
    pub monitors: Vec<Slot>,
    /// What the collector takes for roots.
    pub references: Vec<Slot>,
    /// What the code of compiled frames refers to.
    pub constants: Vec<Slot>,
    /// The local references of native methods that have called back into Java, each with its [`Slot::callee_sp`].
    pub handle_blocks: Vec<(u64, u64)>,
    /// Parts whose words may be references or leftovers.
    pub unmapped: Vec<Range<u64>>,
    /// The walk reached the stack's first frame.
    pub is_complete: bool,
    /// The walk ended where a mounted virtual thread has left its older frames in the heap.
    pub continues_in_heap: bool,
}

/// The registers that say where a frame is.
#[derive(Clone, Copy)]
struct Position {
    /// As the frame's own code sees it, without what a callee has added for arguments.
    sp: u64,
    fp: u64,
    pc: u64,
    /// Where `fp` was saved.
    fp_slot: Option<u64>,
}

pub struct Frames<'m> {
    threads: &'m Threads<'m>,
    code: Code<'m>,
    interpreter: Range<u64>,
    call_stub_return: u64,
    /// From an entry frame's pointer to the record of its call, and from that to its anchor.
    call_wrapper: (i64, u64),
    frame_pointer: Option<u32>,
    has_value_codes: bool,
    locals: RefCell<HashMap<(u64, u32), Option<Locals>>>,
}

/// One walk under way.
struct Walk<'w> {
    frames: &'w Frames<'w>,
    copy: &'w StackCopy,
    wants_references: bool,
    stack: Stack,
    /// Where the frames walked so far have saved their callers' registers.
    saved: Vec<(u32, u64)>,
    /// The slots that the arguments of the frame walked last take in an interpreted caller.
    arguments: u64,
    /// Where the frame walked last begins, if it is a stub that looks for its caller's callee.
    seeker: Option<u64>,
    callee_sp: u64,
}

impl<'m> Frames<'m> {
    /// `classes` should read through a cache, since methods are read in many small parts.
    pub fn read(classes: Classes<'m>, threads: &'m Threads<'m>) -> Result<Frames<'m>> {
        let tables = classes.tables;
        let templates = tables.pointer("AbstractInterpreter::_code")?;
        let start = tables.follow(templates, "StubQueue::_stub_buffer")?;
        let code = Code::read(classes)?;
        Ok(Frames {
            interpreter: start
                ..start + u64::from(tables.get::<u32>(templates, "StubQueue::_buffer_limit")?),
            call_stub_return: tables.pointer("StubRoutines::_call_stub_return_address")?,
            call_wrapper: (
                tables
                    .constant("frame::entry_frame_call_wrapper_offset")
                    .unwrap_or(ARM64_CALL_WRAPPER)
                    .clamp(-64, 64)
                    * 8,
                tables.offset("JavaCallWrapper::_anchor")?,
            ),
            frame_pointer: code.frame_pointer_register(),
            has_value_codes: tables.constant("FieldInfo::FieldFlags::_ff_flat").is_ok(),
            locals: RefCell::default(),
            code,
            threads,
        })
    }

    /// From a thread's anchor or, in a chunk, from an anchor that has only its `sp`. The copy begins two words below that.
    pub fn walk(&self, copy: &StackCopy, anchor: Anchor, wants_references: bool) -> Stack {
        let mut walk = Walk {
            frames: self,
            copy,
            wants_references,
            stack: Stack::default(),
            saved: Vec::new(),
            arguments: 0,
            seeker: None,
            callee_sp: 0,
        };
        let mut next = if copy.is_chunk {
            walk.caller_at(anchor.sp, None)
        } else {
            walk.anchored(anchor)
        };
        let mut reached = copy.start;
        // Each frame lies above the one before, so the walk ends.
        while let Some(position) =
            next.filter(|position| position.sp > reached && !walk.stack.is_complete)
        {
            walk.callee_sp = std::mem::replace(&mut reached, position.sp);
            next = if position.pc == self.call_stub_return {
                walk.entry(position)
            } else if self.interpreter.contains(&position.pc) {
                walk.interpreted(position)
            } else {
                walk.compiled(position)
            };
        }
        if !walk.stack.is_complete {
            walk.stack
                .unmapped
                .push(reached.saturating_sub(16).max(copy.start)..copy.end());
        }
        walk.stack
    }
}

impl Walk<'_> {
    fn anchored(&self, Anchor { sp, fp, pc }: Anchor) -> Option<Position> {
        let pc = if pc == 0 {
            self.copy.word(sp.checked_sub(8)?)?
        } else {
            pc
        };
        Some(Position {
            sp,
            fp,
            pc: pc & CODE_ADDRESS_MASK,
            fp_slot: None,
        })
    }

    /// The caller whose return address and frame pointer lie below `sp`.
    fn caller_at(&mut self, sp: u64, own_sp: Option<u64>) -> Option<Position> {
        let copy = self.copy;
        if copy.is_chunk && sp + 16 >= copy.end() {
            self.stack.is_complete = true;
            return None;
        }
        let (pc, fp_slot) = (
            copy.word(sp.checked_sub(8)?)? & CODE_ADDRESS_MASK,
            sp.checked_sub(16)?,
        );
        let is_interpreted = self.frames.interpreter.contains(&pc);
        let fp = if copy.is_chunk && is_interpreted {
            copy.address(fp_slot, 0)?
        } else {
            copy.word(fp_slot)?
        };
        Some(Position {
            sp: own_sp.filter(|_| !is_interpreted).unwrap_or(sp),
            fp,
            pc,
            fp_slot: Some(fp_slot),
        })
    }

    /// Where native code, or the VM, has called Java code.
    fn entry(&mut self, position: Position) -> Option<Position> {
        let (to_wrapper, to_anchor) = self.frames.call_wrapper;
        let wrapper = self
            .copy
            .word(position.fp.checked_add_signed(to_wrapper)?)?;
        let start = usize::try_from(wrapper.checked_sub(self.copy.start)?).ok()?;
        let record = Record(
            self.copy
                .bytes
                .get(start..)?
                .get(..to_anchor as usize + 24)?
                .to_vec(),
        );
        // The wrapper begins with its thread, and the handles that were active before the call.
        self.stack
            .handle_blocks
            .push((record.pointer(8), self.callee_sp));
        let anchor = self.frames.threads.anchor_in(&record, to_anchor);
        self.stack.is_complete = anchor.sp == 0;
        (self.saved, self.arguments, self.seeker) = (Vec::new(), 0, None);
        self.anchored(anchor)
    }

    fn interpreted(&mut self, Position { sp, fp, .. }: Position) -> Option<Position> {
        let copy = self.copy;
        let below = |words: u64| copy.word(fp.checked_sub(8 * words)?);
        let method = self.frames.code.method(below(METHOD)?)?;
        let cache = CACHE
            .clone()
            .find(|&words| below(words) == Some(method.cache))?;
        let index = match below(cache + 2)? {
            _ if method.is_native() => 0,
            // During a collection, JDK 8 has the index here in place of the address.
            index if method.has_index(index) => index,
            address => address.checked_sub(method.code_address)?,
        };
        let (locals, monitors) = (
            copy.address(fp, cache + 1)?,
            copy.address(fp, cache + 3)?..fp.checked_sub(8 * (cache + 3))?,
        );
        if !(method.is_native() || method.has_index(index)) || monitors.start < copy.start {
            return None;
        }
        let (frame, callee_sp) = (self.stack.frames.len(), self.callee_sp);
        let slot = |address| Slot {
            frame,
            callee_sp,
            ..Slot::of_thread(address)
        };
        let entries = monitors.clone().step_by(16).map(|entry| slot(entry + 8));
        self.stack.monitors.extend(entries.clone());

        if self.wants_references {
            let variables = (0..method.locals.max(method.parameters))
                .map_while(|index| locals.checked_sub(8 * index));
            let mut known = self.frames.locals.borrow_mut();
            let analyse = || method.references_at(index as u32, self.frames.has_value_codes);
            match *known
                .entry((method.code_address, index as u32))
                .or_insert_with(analyse)
            {
                Some(references) => {
                    let live = variables
                        .enumerate()
                        .filter(|&(index, _)| references.has(index));
                    self.stack
                        .references
                        .extend(live.map(|(_, address)| slot(address)));
                }
                None => self.stack.unmapped.push(fp..locals + 8),
            }
            // What waits on the operand stack is in use, except for the arguments that a callee has taken over.
            let top = copy.address(fp, LAST_SP)?;
            let operands = if top == 0 {
                sp
            } else {
                top.max(copy.start) + 8 * self.arguments
            }..monitors.start;
            self.stack.references.extend(
                operands
                    .step_by(8)
                    .filter(|_| !method.is_native())
                    .map(slot)
                    .chain(entries),
            );
        }
        (self.saved, self.arguments, self.seeker) = (Vec::new(), method.parameters, None);
        self.stack.frames.push((method, index as u32));
        if copy.is_chunk && locals + 8 >= copy.end() {
            self.stack.is_complete = true;
            return None;
        }
        self.caller_at(fp + 16, copy.address(fp, SENDER_SP))
    }

    fn compiled(&mut self, position: Position) -> Option<Position> {
        let code = &self.frames.code;
        let mut site = code.site(position.pc)?;
        if let Site::Deoptimised(offset) = *site {
            site = code.site(self.copy.word(position.sp + offset)? & CODE_ADDRESS_MASK)?;
        }
        self.stack.continues_in_heap = matches!(*site, Site::ReturnBarrier);
        let Site::Compiled {
            frame_bytes,
            scopes,
            oop_map,
            constants,
            seeks_callee,
        } = &*site
        else {
            return None;
        };
        let first = self.stack.frames.len();
        let locate = |location: &Location, frame| {
            let address = match location.place {
                Place::Stack(offset) => position.sp + offset,
                Place::Constant(address) => address,
                Place::Register(register) if Some(register) == self.frames.frame_pointer => {
                    position.fp_slot?
                }
                Place::Register(register) => {
                    self.saved.iter().find(|(saved, _)| *saved == register)?.1
                }
            };
            let is_constant = matches!(location.place, Place::Constant(_));
            Some(Slot {
                address,
                is_narrow: location.is_narrow,
                is_constant,
                frame,
                callee_sp: self.callee_sp,
            })
        };
        for (frame, scope) in (first..).zip(scopes) {
            self.stack.monitors.extend(
                scope
                    .monitors
                    .iter()
                    .filter_map(|location| locate(location, frame)),
            );
            self.stack.frames.push((scope.method.clone(), scope.index));
        }
        if self.wants_references {
            let slots = oop_map.as_ref().and_then(|map| {
                map.references
                    .iter()
                    .map(|it| locate(it, first))
                    .collect::<Option<Vec<_>>>()
            });
            match slots {
                Some(slots) => self.stack.references.extend(slots),
                // A stub keeps its caller's registers, which that caller's map names.
                None if scopes.is_empty() => {}
                None => self
                    .stack
                    .unmapped
                    .push(position.sp.saturating_sub(16)..position.sp + frame_bytes),
            }
            if let Some((seeker, caller)) = self.seeker.zip(scopes.first()) {
                let slots = |all: Vec<Location>| {
                    all.iter()
                        .map(|it| locate(it, first))
                        .collect::<Option<Vec<_>>>()
                };
                match code.arguments(caller).and_then(slots) {
                    Some(slots) => self.stack.references.extend(slots),
                    None => self.stack.unmapped.push(seeker..position.sp + frame_bytes),
                }
            }
        }
        self.stack
            .constants
            .extend(constants.clone().step_by(8).map(|address| Slot {
                address,
                is_narrow: false,
                is_constant: true,
                callee_sp: self.callee_sp,
                frame: first,
            }));
        self.seeker = seeks_callee.then_some(position.sp);
        let saved = oop_map.iter().flat_map(|map| &map.saved);
        self.saved = saved
            .map(|&(register, offset)| (register, position.sp + offset))
            .collect();
        self.arguments = scopes.last().map_or(0, |scope| scope.method.parameters);
        self.caller_at(position.sp + frame_bytes, None)
    }
}
