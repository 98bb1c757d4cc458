//! Which local variables of an interpreted frame keep an object alive.
//!
//! The collector takes a variable for a reference if one was stored there last on every way to the current
//! instruction. Any other slot can hold the address of an object that is long dead.

use std::ops::Range;

/// Bounds the work on one method.
const MAX_STEPS: usize = 1 << 21;

pub struct Handler {
    pub covers: Range<usize>,
    pub target: usize,
}

/// A bit for each of up to 256 variables that holds a reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Locals([u128; 2]);

impl Locals {
    pub fn of_arguments(descriptor: &str, is_static: bool) -> Option<Locals> {
        let mut rest = descriptor.strip_prefix('(')?.split_once(')')?.0;
        let (mut locals, mut slot) = (
            Locals::default().with(0, !is_static)?,
            usize::from(!is_static),
        );
        while !rest.is_empty() {
            let element = rest.trim_start_matches('[');
            locals = locals.with(slot, rest.starts_with(['[', 'L']))?;
            slot += if rest.starts_with(['J', 'D']) { 2 } else { 1 };
            rest = if element.starts_with('L') {
                element.split_once(';')?.1
            } else {
                element.get(1..)?
            };
        }
        Some(locals)
    }

    pub fn has(self, slot: usize) -> bool {
        self.0
            .get(slot / 128)
            .is_some_and(|bits| bits >> (slot % 128) & 1 == 1)
    }

    fn with(mut self, slot: usize, is_reference: bool) -> Option<Locals> {
        let bits = self.0.get_mut(slot / 128)?;
        *bits = *bits & !(1 << (slot % 128)) | u128::from(is_reference) << (slot % 128);
        Some(self)
    }
}

/// What one instruction does to the flow and to the variables.
#[derive(Default)]
struct Effect {
    length: usize,
    jumps: Vec<i64>,
    ends_block: bool,
    can_throw: bool,
    /// The slot, and the type in the order of the store instructions: int, long, float, double, reference.
    stores: Option<(usize, u8)>,
}

/// The standard code that does the same to the flow as one which the VM has rewritten for speed.
fn standard(code: u8, has_value_codes: bool) -> Option<u8> {
    const GETFIELD: u8 = 180;
    // A JVM with value classes has two more codes among its fast field accesses.
    let rewritten = code.saturating_sub(if has_value_codes { 222 } else { 220 });
    Some(match code {
        0..=201 => code,
        // A breakpoint hides the instruction under it.
        202 => return None,
        _ if code < if has_value_codes { 222 } else { 220 } => GETFIELD,
        // A pair of instructions that is run as one is rewritten only in its first byte.
        _ => *[
            42, 42, 42, 42, 21, 21, 21, 182, 171, 171, 18, 19, 177, 182, GETFIELD, GETFIELD, 42, 21,
        ]
        .get(usize::from(rewritten))?,
    })
}

fn effect(code: &[u8], at: usize, has_value_codes: bool) -> Option<Effect> {
    let short = |at: usize| Some(i16::from_be_bytes(*code.get(at..)?.first_chunk()?));
    let int = |at: usize| {
        Some(i64::from(i32::from_be_bytes(
            *code.get(at..)?.first_chunk()?,
        )))
    };
    let plain = |length| Effect {
        length,
        ..Effect::default()
    };
    let throwing = |length| Effect {
        can_throw: true,
        ..plain(length)
    };
    let table = (at + 1).next_multiple_of(4);
    let switch = |first: usize, count: i64, stride: usize| {
        let count = usize::try_from(count)
            .ok()
            .filter(|&count| count < code.len())?;
        let targets = (0..count)
            .map(|index| first + index * stride + stride - 4)
            .chain([table]);
        let jumps = targets.map(int).collect::<Option<_>>()?;
        Some(Effect {
            jumps,
            ends_block: true,
            ..plain(first + count * stride - at)
        })
    };
    Some(match standard(*code.get(at)?, has_value_codes)? {
        0..=15 | 26..=45 | 87..=107 | 110..=111 | 114..=131 | 133..=152 => plain(1),
        16 | 21..=25 => plain(2),
        17 | 132 => plain(3),
        46..=53 | 79..=86 | 108..=109 | 112..=113 | 190 | 194..=195 => throwing(1),
        18 | 188 => throwing(2),
        19..=20 | 178..=184 | 187 | 189 | 192..=193 => throwing(3),
        197 => throwing(4),
        185..=186 => throwing(5),
        store @ 54..=58 => Effect {
            stores: Some((usize::from(*code.get(at + 1)?), store - 54)),
            ..plain(2)
        },
        store @ 59..=78 => Effect {
            stores: Some((usize::from(store - 59) % 4, (store - 59) / 4)),
            ..plain(1)
        },
        jump @ (153..=167 | 198..=199) => Effect {
            jumps: vec![short(at + 1)?.into()],
            ends_block: jump == 167,
            ..plain(3)
        },
        200 => Effect {
            jumps: vec![int(at + 1)?],
            ends_block: true,
            ..plain(5)
        },
        170 => switch(table + 12, int(table + 8)? - int(table + 4)? + 1, 4)?,
        171 => switch(table + 8, int(table + 4)?, 8)?,
        172..=177 => Effect {
            ends_block: true,
            ..plain(1)
        },
        191 => Effect {
            ends_block: true,
            ..throwing(1)
        },
        196 => match *code.get(at + 1)? {
            21..=25 => plain(4),
            132 => plain(6),
            store @ 54..=58 => Effect {
                stores: Some((usize::from(short(at + 2)? as u16), store - 54)),
                ..plain(4)
            },
            _ => return None,
        },
        // Subroutines, which no compiler has made since Java 6.
        _ => return None,
    })
}

/// `None` if the code has an instruction that is not followed here, or none that begins at `index`.
pub fn references_at(
    code: &[u8],
    handlers: &[Handler],
    arguments: Locals,
    index: u32,
    has_value_codes: bool,
) -> Option<Locals> {
    let mut before: Vec<Option<Locals>> = vec![None; code.len()];
    let (mut pending, mut steps) = (vec![(0, arguments)], 0);
    while let Some((at, arriving)) = pending.pop() {
        let known = before.get_mut(at)?;
        let merged = known.map_or(arriving, |known| {
            Locals([0, 1].map(|half| known.0[half] & arriving.0[half]))
        });
        if known.replace(merged) == Some(merged) {
            continue;
        }
        let effect = effect(code, at, has_value_codes)?;
        steps += 1 + effect.jumps.len() + handlers.len();
        if steps > MAX_STEPS {
            return None;
        }
        let after = match effect.stores {
            Some((slot, 1 | 3)) => merged.with(slot, false)?.with(slot + 1, false)?,
            Some((slot, kind)) => merged.with(slot, kind == 4)?,
            None => merged,
        };
        let catching = handlers
            .iter()
            .filter(|handler| effect.can_throw && handler.covers.contains(&at));
        pending.extend(catching.map(|handler| (handler.target, merged)));
        for jump in effect.jumps {
            pending.push((usize::try_from(at as i64 + jump).ok()?, after));
        }
        pending.extend((!effect.ends_block).then_some((at + effect.length, after)));
    }
    *before.get(index as usize)?
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn references(code: &[u8], handlers: &[Handler], index: u32) -> Vec<usize> {
        let locals = references_at(code, handlers, Locals::default(), index, false).unwrap();
        (0..8).filter(|&slot| locals.has(slot)).collect()
    }

    #[test]
    fn arguments_take_the_slots_that_the_specification_gives_them() {
        let locals = Locals::of_arguments("(J[[JLa/B;ID[La/B;)V", false).unwrap();
        assert_eq!(
            (0..10).filter(|&slot| locals.has(slot)).collect::<Vec<_>>(),
            [0, 3, 4, 8]
        );
    }

    #[test]
    fn a_variable_of_a_loops_body_is_dead_after_the_loop() {
        // astore_0; loop: ifeq end; astore_1; goto loop; end: return
        let code = [75, 153, 0, 7, 76, 167, 0xff, 0xfc, 177];
        assert_eq!(
            [references(&code, &[], 5), references(&code, &[], 8)],
            [vec![0, 1], vec![0]]
        );
    }

    #[test]
    fn a_long_overwrites_two_slots_and_a_handler_sees_what_was_before_the_call() {
        // astore_1; lstore_0; invokestatic; astore_2; return; handler: return
        let code = [76, 63, 184, 0, 1, 77, 177, 177];
        let handlers = [Handler {
            covers: 2..7,
            target: 7,
        }];
        assert_eq!(
            [
                references(&code, &handlers, 6),
                references(&code, &handlers, 7)
            ],
            [vec![2], vec![]]
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn no_variable_of_noise_is_a_reference_before_its_first_instruction(code in vec(any::<u8>(), 0..40)) {
            let locals = references_at(&code, &[], Locals::default(), 0, false);
            prop_assert!(locals.is_none_or(|locals| locals == Locals::default()));
        }
    }
}
