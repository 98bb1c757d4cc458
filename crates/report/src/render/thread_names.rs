//! The names of many threads in few words: `http-exec-*`.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::Thread;

const MOST_PATTERNS: usize = 20;

/// Names that differ only in their numbers become one, with a star for each number that varies. The commonest first.
pub fn name_patterns<'t>(threads: impl IntoIterator<Item = &'t Thread>) -> Vec<String> {
    patterns_of(
        threads
            .into_iter()
            .filter_map(|thread| thread.name.as_deref()),
    )
}

pub fn patterns_of<'n>(names: impl Iterator<Item = &'n str>) -> Vec<String> {
    let mut patterns: Vec<(Vec<&str>, u64)> = Vec::new();
    let mut by_shape = HashMap::<Vec<&str>, usize>::new();
    for name in names {
        let parts = parts(name);
        let shape = parts
            .iter()
            .map(|part| if is_number(part) { "0" } else { part })
            .collect();
        let index = *by_shape.entry(shape).or_insert(patterns.len());
        let Some((pattern, threads)) = patterns.get_mut(index) else {
            patterns.push((parts, 1));
            continue;
        };
        *threads += 1;
        for (known, part) in pattern.iter_mut().zip(parts) {
            if *known != part {
                *known = "*";
            }
        }
    }
    patterns.sort_by_key(|(_, threads)| Reverse(*threads));
    patterns
        .iter()
        .take(MOST_PATTERNS)
        .map(|(parts, _)| parts.concat())
        .collect()
}

fn is_number(part: &str) -> bool {
    part.starts_with(|character: char| character.is_ascii_digit())
}

/// Runs of digits, and what stands between them.
fn parts(mut name: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while !name.is_empty() {
        let end = name
            .find(|character: char| character.is_ascii_digit() != is_number(name))
            .unwrap_or(name.len());
        parts.push(&name[..end]);
        name = &name[end..];
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_numbers_that_vary_become_stars() {
        let names = [
            "main",
            "http-8080-exec-1",
            "名前7",
            "http-8080-exec-12",
            "pool-1-t-1",
            "pool-2-t-2",
            "pool-2-t-3",
        ];
        let threads = names.map(|name| Thread {
            name: Some(name.to_owned()),
            id: None,
        });
        assert_eq!(
            name_patterns(&threads),
            ["pool-*-t-*", "http-8080-exec-*", "main", "名前7"]
        );
    }
}
