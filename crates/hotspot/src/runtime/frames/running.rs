//! The frames of a thread that was stopped in the middle of Java code, from its registers.
//!
//! The VM describes a frame only at a call. So the newest frame is worked out here, and counts only if the usual walk
//! leads from its caller to the stack's first frame.

use std::collections::HashMap;
use std::rc::Rc;

use super::{CACHE, CODE_ADDRESS_MASK, Frames, Stack, StackCopy};
use crate::memory::Registers;
use crate::runtime::code::{CallBytes, Inside, Scope};
use crate::runtime::methods::{Method, UNKNOWN_INDEX};
use crate::runtime::threads::Anchor;

/// How much stack the native code may take that compiled code calls without telling the VM, such as `nanoTime`.
const LEAF_BYTES: u64 = 1024;

impl Frames<'_> {
    /// `None` unless the frames are certain. Methods that were inlined into the newest may be missing.
    /// `holds_monitor` says that the thread is known to be inside a `synchronized` block.
    pub fn walk_stopped(
        &self,
        copy: &StackCopy,
        registers: Registers,
        holds_monitor: bool,
    ) -> Option<Stack> {
        let Registers { pc, sp, fp, .. } = registers;
        if self.interpreter.contains(&pc) {
            return self.in_interpreter(copy, registers);
        }
        if !self.code.contains(pc) || !self.code.is_in_compiled_method(pc) {
            return self.in_leaf_call(copy, sp, holds_monitor);
        }
        let inside = self.code.inside(pc)?;
        let caller =
            match instructions::exit_at(&self.code.bytes_from(pc, instructions::EXIT_BYTES)?)? {
                Exit::NotBegun => caller_at(copy, sp + inside.frame_bytes)?,
                Exit::BeforePop => caller_at(copy, sp + 16)?,
                Exit::AfterPop => Anchor {
                    fp,
                    ..caller_at(copy, sp + 8)?
                },
            };
        self.on_top_of(copy, caller, &inside, holds_monitor)
    }

    /// See [`crate::runtime::code::Code::forget_replaced`].
    pub fn forget_replaced(&self, seen: &mut HashMap<u64, CallBytes>) {
        self.code.forget_replaced(seen);
    }

    fn walk_to_the_end(&self, copy: &StackCopy, anchor: Anchor) -> Option<Stack> {
        Some(self.walk(copy, anchor, false))
            .filter(|stack| stack.is_complete || stack.continues_in_heap)
    }

    /// While a frame is built or taken down, the frame pointer and the bytecode pointer belong to different frames.
    fn in_interpreter(
        &self,
        copy: &StackCopy,
        Registers {
            pc,
            sp,
            fp,
            bytecode,
        }: Registers,
    ) -> Option<Stack> {
        // Below the stack pointer lie the remains of an earlier frame.
        if fp.checked_sub(sp)? < 8 * (CACHE.start + 4) {
            return None;
        }
        let mut stack = self.walk_to_the_end(copy, Anchor { sp, fp, pc })?;
        let (method, index) = stack.frames.first_mut()?;
        let current = bytecode
            .checked_sub(method.code_address)
            .filter(|&current| method.has_index(current))?;
        *index = current as u32;
        (!method.leaves_at(current)).then_some(stack)
    }

    /// The return address of a leaf call is the only one that the VM has not recorded. Older ones may lie around.
    fn in_leaf_call(&self, copy: &StackCopy, sp: u64, holds_monitor: bool) -> Option<Stack> {
        let called_from = |slot: u64| {
            let pc =
                Some(copy.word(slot)? & CODE_ADDRESS_MASK).filter(|&pc| self.code.contains(pc))?;
            if !instructions::ends_in_call(&self.code.bytes_from(pc - 8, 8)?) {
                return None;
            }
            let inside = self.code.inside(pc).filter(|inside| !inside.is_recorded)?;
            self.on_top_of(
                copy,
                caller_at(copy, slot + 8 + inside.frame_bytes)?,
                &inside,
                holds_monitor,
            )
        };
        let mut readings = (sp..sp + LEAF_BYTES).step_by(8).filter_map(called_from);
        readings.next().filter(|_| readings.next().is_none())
    }

    fn on_top_of(
        &self,
        copy: &StackCopy,
        caller: Anchor,
        inside: &Inside,
        holds_monitor: bool,
    ) -> Option<Stack> {
        let mut stack = self.walk_to_the_end(copy, caller)?;
        let newest = certain_frames(inside, holds_monitor && stack.monitors.is_empty());
        // Their positions no longer fit, and the newest frame's entries are not among them.
        stack.monitors.clear();
        stack.frames.splice(..0, newest.into_iter().rev());
        Some(stack)
    }
}

fn caller_at(copy: &StackCopy, sp: u64) -> Option<Anchor> {
    Some(Anchor {
        sp,
        fp: copy.word(sp - 16)?,
        pc: copy.word(sp - 8)?,
    })
}

/// Outermost first: the methods that the places on both sides are in, with a line where they agree on that too.
/// A thread that holds a monitor which no caller has entered is also inside the method that enters it here.
fn certain_frames(inside: &Inside, has_entered_here: bool) -> Vec<(Rc<Method>, u32)> {
    let [before, after] = &inside.neighbours;
    let mut frames = Vec::new();
    for (one, other) in before.iter().rev().zip(after.iter().rev()) {
        let is_same_line = one.method.frame(one.index).line == one.method.frame(other.index).line;
        frames.push((
            one.method.clone(),
            if is_same_line {
                one.index
            } else {
                UNKNOWN_INDEX
            },
        ));
        if one.index != other.index {
            break;
        }
    }
    let up_to_lock = |scopes: &[Scope]| {
        let locker = scopes
            .iter()
            .rposition(|scope| !scope.monitors.is_empty())?;
        let callers = scopes[locker + 1..]
            .iter()
            .rev()
            .map(|scope| (scope.method.clone(), scope.index));
        Some(Vec::from_iter(
            callers.chain([(scopes[locker].method.clone(), UNKNOWN_INDEX)]),
        ))
    };
    let lockers: Vec<_> = [before, after]
        .into_iter()
        .filter_map(|scopes| up_to_lock(scopes))
        .collect();
    match &lockers[..] {
        [only] if has_entered_here && only.len() > frames.len() => only.clone(),
        _ if frames.is_empty() => vec![(inside.method.clone(), UNKNOWN_INDEX)],
        _ => frames,
    }
}

/// How far a compiled method has got with taking its frame down.
#[derive(Debug, PartialEq)]
enum Exit {
    NotBegun,
    /// Only the caller's frame pointer and the return address are left on the stack.
    BeforePop,
    AfterPop,
}

/// The few instructions that have to be recognised.
mod instructions {
    use super::Exit;

    pub const EXIT_BYTES: u64 = 32;

    /// `None` if the state of the frame is unknown.
    pub fn exit_at(code: &[u8]) -> Option<Exit> {
        if cfg!(target_arch = "x86_64") {
            return Some(exit_on_x86(code));
        }
        const RET: [u8; 4] = 0xd65f_03c0_u32.to_le_bytes();
        (!code.as_chunks().0.contains(&RET)).then_some(Exit::NotBegun)
    }

    fn exit_on_x86(code: &[u8]) -> Exit {
        match code {
            // pop rbp
            [0x5d, rest @ ..] if returns(rest) => Exit::BeforePop,
            _ if returns(code) => Exit::AfterPop,
            _ => Exit::NotBegun,
        }
    }

    /// Whether only a poll for a safepoint stands before the `ret`.
    fn returns(code: &[u8]) -> bool {
        match code {
            [0xc3, ..] => true,
            // test eax, [rip + n]; test eax, [r10]; mov r10, [r15 + n]; mov r10, n
            [0x85, 0x05, _, _, _, _, rest @ ..]
            | [0x41, 0x85, 0x02, rest @ ..]
            | [0x4d, 0x8b, 0x97, _, _, _, _, rest @ ..]
            | [0x49, 0xba, _, _, _, _, _, _, _, _, rest @ ..]
            // cmp rsp, [r15 + n], with a short or a long n; ja; vzeroupper
            | [0x49, 0x3b, 0x67, _, rest @ ..]
            | [0x49, 0x3b, 0xa7, _, _, _, _, rest @ ..]
            | [0x0f, 0x87, _, _, _, _, rest @ ..]
            | [0xc5, 0xf8, 0x77, rest @ ..] => returns(rest),
            _ => false,
        }
    }

    pub fn ends_in_call(code: &[u8]) -> bool {
        if cfg!(target_arch = "x86_64") {
            matches!(code, [.., 0xe8, _, _, _, _] | [.., 0xff, 0xd0..=0xd7])
        } else {
            // bl; blr
            matches!(code, [.., 0x94..=0x97] | [.., 0x3f, 0xd6])
        }
    }

    #[test]
    fn each_step_of_an_exit_is_told_from_the_body() {
        // add rsp, 16; pop rbp; cmp rsp, [r15 + 0x450]; ja; ret
        let exit = [
            0x48, 0x83, 0xc4, 0x10, 0x5d, 0x49, 0x3b, 0xa7, 0x50, 4, 0, 0, 0x0f, 0x87, 1, 0, 0, 0,
            0xc3,
        ];
        let states = [0, 4, 5, 12, 18].map(|start| exit_on_x86(&exit[start..]));
        assert_eq!(
            states,
            [
                Exit::NotBegun,
                Exit::BeforePop,
                Exit::AfterPop,
                Exit::AfterPop,
                Exit::AfterPop
            ]
        );
        // The poll of a loop: test eax, [r10]; jmp
        assert_eq!(
            exit_on_x86(&[0x41, 0x85, 0x02, 0xeb, 0xe0, 0xc3]),
            Exit::NotBegun
        );
    }
}
