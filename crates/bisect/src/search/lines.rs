//! Of the lines that walk a table of a culprit's objects, the one whose order decides the result.
//!
//! The hashes stay as under a good seed, and the walks of some lines are reversed.

use std::collections::BTreeMap;

use idhash_header::hash::group::OTHER_WALKS;

use super::minimal::minimal;
use super::seeding::{OWN_ORDER, Seeding};

/// The search for the lines of one result. As an inquiry does, it starts again after each answer.
pub struct LineSearch {
    /// The groups that need a good seed.
    held: BTreeMap<String, i64>,
    /// The group of each line, the likeliest first.
    lines: Vec<String>,
    /// Whether the result was bad, in each run so far.
    answers: Vec<bool>,
}

/// The lines to reverse in the next run.
type Reversed = Vec<String>;

impl LineSearch {
    pub fn new(held: BTreeMap<String, i64>, lines: Vec<String>) -> LineSearch {
        LineSearch {
            held,
            lines,
            answers: Vec::new(),
        }
    }

    fn resume(&self) -> Result<Vec<String>, Reversed> {
        let mut answers = self.answers.iter().copied();
        let mut is_bad = |lines: &[String]| answers.next().ok_or_else(|| lines.to_vec());
        let Some(likeliest) = self.lines.get(..1) else {
            return Ok(Vec::new());
        };
        if is_bad(likeliest)? {
            return Ok(likeliest.to_vec());
        }
        if self.lines.len() == 1 || !is_bad(&self.lines)? {
            return Ok(Vec::new());
        }
        let found = minimal(&self.lines, &mut is_bad)?.unwrap_or_default();
        // A random failure can have misled the halving, and a line counts only if it decides alone.
        Ok(if found.len() == 1 && is_bad(&found)? {
            found
        } else {
            Vec::new()
        })
    }

    fn pins(&self, reversed: &[String]) -> BTreeMap<String, i64> {
        let lines = self
            .lines
            .iter()
            .map(|line| (line.clone(), OWN_ORDER + i64::from(reversed.contains(line))));
        self.held.clone().into_iter().chain(lines).collect()
    }
}

/// The confirmed lines of each search. `run` tells, for each of the searches with these numbers, whether its result was
/// bad. The groups that no search holds get `seed`.
pub fn confirm<E>(
    mut searches: Vec<LineSearch>,
    seed: i64,
    mut run: impl FnMut(&Seeding, &[usize]) -> Result<Vec<bool>, E>,
) -> Result<Vec<Vec<String>>, E> {
    loop {
        let mut others = BTreeMap::from([(OTHER_WALKS.to_owned(), OWN_ORDER)]);
        let mut sharing = Vec::new();
        for (number, search) in searches.iter().enumerate() {
            let Err(reversed) = search.resume() else {
                continue;
            };
            let pins = search.pins(&reversed);
            if pins
                .iter()
                .all(|(group, seed)| others.get(group).is_none_or(|other| other == seed))
            {
                others.extend(pins);
                sharing.push(number);
            }
        }
        if sharing.is_empty() {
            return Ok(searches
                .iter()
                .map(|search| search.resume().unwrap_or_default())
                .collect());
        }
        for (&number, is_bad) in sharing
            .iter()
            .zip(run(&Seeding { seed, others }, &sharing)?)
        {
            searches[number].answers.push(is_bad);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    #[test]
    fn the_deciding_line_is_found_wherever_it_stands_and_searches_share_their_runs() {
        let name = |search: usize, line: usize| format!("{search}:{line}");
        let searches = (0..9).map(|search| {
            LineSearch::new(
                BTreeMap::new(),
                (0..8).map(|line| name(search, line)).collect(),
            )
        });
        let mut runs = 0;
        // Line N decides search N, and the last has no such line.
        let Ok(found) = confirm(searches.collect(), 0, |seeding, numbers| {
            runs += 1;
            Ok::<_, Infallible>(
                numbers
                    .iter()
                    .map(|&it| seeding.others.get(&name(it, it)) == Some(&1))
                    .collect(),
            )
        });
        assert_eq!(
            found.concat(),
            Vec::from_iter((0..8).map(|it| name(it, it)))
        );
        assert!(runs <= 7, "{runs} runs");
    }
}
