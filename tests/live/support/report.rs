//! Reading reports.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{Finished, agent, run};

pub fn read_json(path: &Path) -> Value {
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    serde_json::from_str(&text).unwrap_or_else(|error| panic!("{path:?}: {error}\n{text}"))
}

/// Runs `java` with the agent, its options, and then these flags and main class. Gives the report too.
pub fn run_with_agent(java: &mut Command, options: &str, arguments: &[&str]) -> (Value, Finished) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("report.json");
    let finished = run(java
        .arg(agent(&format!("{options},file={}", file.display())))
        .args(arguments))
    .success();
    (read_json(&file), finished)
}

/// The elements of a list whose `key` is `value`.
pub fn all_with<'r>(list: &'r Value, key: &str, value: &str) -> Vec<&'r Value> {
    list.as_array()
        .unwrap()
        .iter()
        .filter(|element| element[key] == value)
        .collect()
}

/// The one element of a list whose `key` is `value`.
#[track_caller]
pub fn one_with<'r>(list: &'r Value, key: &str, value: &str) -> &'r Value {
    match all_with(list, key, value)[..] {
        [only] => only,
        ref found => panic!(
            "{} elements have {key} = {value} in {:.3000}",
            found.len(),
            list.to_string()
        ),
    }
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value
        .as_u64()
        .unwrap_or_else(|| panic!("{value} is not a count"))
}
