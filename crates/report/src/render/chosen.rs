//! What a report says about the hashes that `seed` and `collide` chose.

use super::{count, counted, phrases};
use crate::{Control, HashedClass, Run};
use idhash_header::vm::class_name;

/// `1,234 hashes chosen by seed=7`.
pub fn total(control: &Control) -> String {
    let seed = control.seed.map(|seed| format!("seed={seed}"));
    let options: Vec<String> = seed
        .into_iter()
        .chain(control.collide.iter().map(|it| format!("collide={it}")))
        .collect();
    format!(
        "{} chosen by {}",
        counted(control.chosen, "hash"),
        options.join(", ")
    )
}

pub fn is_collided(run: &Run, class: &str) -> bool {
    run.control
        .iter()
        .flat_map(|control| &control.collide)
        .any(|pattern| class_name::fits(class, pattern))
}

/// How many objects were given one hash, and how likely it is that two of them would share one by chance.
pub fn collisions(run: &Run) -> Option<String> {
    let collided: Vec<&HashedClass> = run
        .classes
        .iter()
        .filter(|it| it.hashed > 0 && is_collided(run, &it.name))
        .collect();
    let names = phrases::few(collided.iter().map(|class| class.name.clone()), 3);
    let bits = run
        .vm
        .mark_word
        .iter()
        .find(|field| field.name == "hash")
        .map_or(31, |hash| hash.width.min(32));
    match collided
        .iter()
        .fold(0_u64, |sum, class| sum.saturating_add(class.hashed))
    {
        0 => None,
        1 => Some(format!(
            "only 1 object of {names} was hashed, so nothing collided"
        )),
        objects => Some(format!(
            "{} objects of {names} got the same hash; in an ordinary run, the chance that any two of them do is {}",
            count(objects),
            odds(chance_of_a_collision(objects, bits))
        )),
    }
}

/// The birthday problem, for hashes of this many bits.
fn chance_of_a_collision(objects: u64, bits: u32) -> f64 {
    let pairs = objects as f64 * (objects as f64 - 1.0) / 2.0;
    -(-pairs / (1_u64 << bits) as f64).exp_m1()
}

fn odds(chance: f64) -> String {
    match chance {
        ..0.01 => format!("1 in {}", count((1.0 / chance) as u64)),
        ..0.995 => format!("{:.0}%", 100.0 * chance),
        _ => "over 99%".to_owned(),
    }
}

/// One or two lines in place of a whole report.
pub fn summary(run: &Run) -> Vec<String> {
    let Some(control) = &run.control else {
        return Vec::new();
    };
    let pid = run.vm.pid.map_or(String::new(), |pid| format!(" {pid}"));
    let main = run
        .vm
        .main
        .as_deref()
        .map_or(String::new(), |main| format!(" ({main})"));
    let mismatches = match run.hashes.mismatched {
        0 => String::new(),
        some => format!(
            "; MISMATCH in {}, which -o FILE shows",
            counted(some, "hash")
        ),
    };
    let is_unused = |pattern: &&String| {
        !run.classes
            .iter()
            .any(|it| it.hashed > 0 && class_name::fits(&it.name, pattern))
    };
    let unused = control
        .collide
        .iter()
        .filter(is_unused)
        .map(|pattern| unused_pattern(pattern));
    let details: Vec<String> = collisions(run).into_iter().chain(unused).collect();
    let first = format!("JVM{pid}{main}: {}{mismatches}", total(control));
    [first]
        .into_iter()
        .chain((!details.is_empty()).then(|| details.join("; ")))
        .collect()
}

fn unused_pattern(pattern: &str) -> String {
    format!(
        "no object of {pattern} got a first hash (name the class in full, as in com.acme.Outer$Key)"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_odds_are_those_of_the_birthday_problem() {
        // Half of all runs collide at the square root of 2 ln 2 times the number of hashes.
        let said =
            [2, 1000, 54_562, 1_000_000].map(|objects| odds(chance_of_a_collision(objects, 31)));
        assert_eq!(
            said,
            ["1 in 2,147,483,648", "1 in 4,299", "50%", "over 99%"]
        );
    }
}
