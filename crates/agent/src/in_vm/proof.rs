//! Checking all that the tables say about headers against an array of our own.

use super::error::{Error, Result};
use super::generator::Generators;
use super::moves::while_still;
use super::objects::ObjectReader;
use crate::jvmti::Jni;
use idhash_header::State;
use idhash_header::hash::judge::Surprise;
use idhash_header::mark::Hash;
use idhash_hotspot::runtime::Shape;

const CONTENT: [i64; 3] = [0x1d4a_5401, 0x1d4a_5402, 0x1d4a_5403];

/// Works from the moment that Java code runs. It also shows `generators` where their state is.
pub fn prove(jni: Jni, objects: &ObjectReader, generators: &mut Generators) -> Result<()> {
    let require = |holds: bool, fault| {
        if holds {
            Ok(())
        } else {
            Err(Error::Probe(fault))
        }
    };
    let (jvm, probe) = (objects.jvm, jni.new_longs(&CONTENT)?.object());

    let fresh = objects.read_header(jni, probe)?;
    let is_fresh = matches!(fresh.mark.state, State::Unlocked | State::Biasable)
        && fresh.mark.hash == Hash::Absent;
    require(
        is_fresh,
        "mark word does not decode as unlocked and unhashed",
    )?;
    require(
        jvm.classes.internal_name(fresh.klass).as_deref() == Some("[J"),
        "class word does not lead to its class",
    )?;
    let Some(Shape::Array {
        base,
        log2_element: 3,
    }) = jvm.classes.shape(fresh.klass)
    else {
        return Err(Error::Probe("class does not describe an array"));
    };
    let elements = while_still(jni, probe, |address| {
        jvm.memory.array::<i64>(address + u64::from(base), 3)
    })?;
    let is_in_place = objects.array_length(jni, probe)? == 3 && elements == CONTENT;
    require(
        is_in_place,
        "length and elements are not where the tables put them",
    )?;

    let (mask, before) = (jvm.settings.hash_mask, generators.inputs(jni, probe));
    let hash = generators.hash_and_locate(jni, probe, jvm);
    let after = generators.inputs(jni, probe);
    let is_in_place = objects.read_header(jni, probe)?.mark.hash == Hash::Present(hash);
    require(is_in_place, "identity hash is not where the tables put it")?;

    // The shared state is found by name, not described by the tables. It is believed if the value came from it.
    let drawn = Surprise {
        hash,
        mask,
        before,
        after,
        shared_is_exact: true,
        collected: false,
        last_miss: 0,
        misses_in_a_row: 0,
    };
    let is_left_behind = [after.shared.seed, after.shared.counter]
        .map(|state| state & mask)
        .contains(&hash);
    let strategy = generators.strategy();
    if strategy.is_shared() && !is_left_behind && !drawn.matches().has(strategy) {
        generators.distrust_shared();
    }
    Ok(())
}
