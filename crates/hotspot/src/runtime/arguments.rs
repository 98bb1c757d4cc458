//! Where compiled code passes references to a method. While the VM looks for that method, they are nowhere else.

use super::classes::Classes;
use super::methods::Method;

const INVOKE_VIRTUAL: u8 = 182;
const INVOKE_STATIC: u8 = 184;
const INVOKE_INTERFACE: u8 = 185;

/// The registers for integers and references, in their order, as the VM names them.
pub const REGISTERS: &[&str] = if cfg!(target_arch = "x86_64") {
    &["rsi", "rdx", "rcx", "r8", "r9", "rdi"]
} else {
    &[
        "c_rarg1", "c_rarg2", "c_rarg3", "c_rarg4", "c_rarg5", "c_rarg6", "c_rarg7", "c_rarg0",
    ]
};
const FLOAT_REGISTERS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    /// An index into [`REGISTERS`].
    InRegister(usize),
    /// In bytes from the caller's stack pointer.
    OnStack(u64),
}

/// The references among the arguments of the call at this index, if that is a plain call.
pub fn references_of_call(classes: &Classes, method: &Method, index: u32) -> Option<Vec<Passed>> {
    let (tables, memory) = (classes.tables, classes.memory);
    let &[code @ INVOKE_VIRTUAL..=INVOKE_INTERFACE, low, high] =
        method.code_from(index)?.first_chunk()?
    else {
        return None;
    };
    // Linking has rewritten the operand to an index into the constant pool's cache.
    let entry = u64::from(u16::from_le_bytes([low, high]));
    let in_pool: u16 =
        match classes.link(method.cache, "ConstantPoolCache::_resolved_method_entries") {
            Some(entries) => {
                let entry = entries + 8 + entry * tables.size_of("ResolvedMethodEntry").ok()?;
                memory.get(entry + tables.offset("ResolvedMethodEntry::_cpool_index").ok()?)?
            }
            None => {
                let entries = method.cache + tables.size_of("ConstantPoolCache").ok()?;
                let entry = entries + entry * tables.size_of("ConstantPoolCacheEntry").ok()?;
                memory.get(entry + tables.offset("ConstantPoolCacheEntry::_indices").ok()?)?
            }
        };
    let constants = classes.link(method.cache, "ConstantPoolCache::_constant_pool")?
        + tables.size_of("ConstantPool").ok()?;
    // A method's constant has that of its name and type in its upper half, and that one its descriptor's.
    let upper_half = |constant: u16| memory.get::<u16>(constants + 8 * u64::from(constant) + 2);
    let descriptor = classes
        .symbol(memory.get(constants + 8 * u64::from(upper_half(upper_half(in_pool)?)?))?)?;
    references_in(&descriptor, code != INVOKE_STATIC)
}

fn references_in(descriptor: &str, has_receiver: bool) -> Option<Vec<Passed>> {
    let mut rest = descriptor.strip_prefix('(')?;
    let mut kinds = if has_receiver { vec!['L'] } else { Vec::new() };
    while !rest.starts_with(')') {
        kinds.push(rest.chars().next()?);
        let element = rest.trim_start_matches('[');
        rest = if element.starts_with('L') {
            element.split_once(';')?.1
        } else {
            element.get(1..)?
        };
    }
    let (mut integers, mut floats, mut stack_bytes, mut references) = (0, 0, 0, Vec::new());
    for kind in kinds {
        let (taken, registers) = if matches!(kind, 'F' | 'D') {
            (&mut floats, FLOAT_REGISTERS)
        } else {
            (&mut integers, REGISTERS.len())
        };
        let passed = if *taken < registers {
            Passed::InRegister(*taken)
        } else {
            Passed::OnStack(stack_bytes)
        };
        *taken += 1;
        if let Passed::OnStack(_) = passed {
            stack_bytes += 8;
        }
        if matches!(kind, 'L' | '[') {
            references.push(passed);
        }
    }
    Some(references)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_take_the_integer_registers_and_then_the_stack() {
        let last = REGISTERS.len() - 1;
        let descriptor = format!("(D{}[[FJLa/B;)V", "I".repeat(last - 1));
        let expected = [
            Passed::InRegister(0),
            Passed::InRegister(last),
            Passed::OnStack(8),
        ];
        assert_eq!(references_in(&descriptor, true).unwrap(), expected);
        assert_eq!(references_in("(La", false), None);
    }
}
