//! The names of tests, which can differ from one run to the next, and those of their classes and methods.

use idhash_header::vm::{class_name, roles};
use idhash_report::TestVerdict;

/// A test's module, class and name.
pub type FullName = (Option<String>, String, String);

pub fn exact(test: &TestVerdict) -> FullName {
    (
        test.module.clone(),
        test.class.clone(),
        without_hashes(&test.name),
    )
}

pub fn loose(test: &TestVerdict) -> FullName {
    (test.module.clone(), test.class.clone(), stem(&test.name))
}

/// What is left of a name without the text that a test's parameters or the test itself can put there. That is all of it
/// for a plain method, and its method or nothing for any other.
pub fn stem(name: &str) -> String {
    if name.is_empty() || is_identifier(name.trim_end_matches("()")) {
        return name.to_owned();
    }
    let method = name
        .split(['(', '[', '{'])
        .next()
        .filter(|method| is_identifier(method));
    format!("{}*", method.unwrap_or_default())
}

/// The method and its parameter types in one of Jupiter's unique ids.
pub fn method_in(unique_id: &str) -> Option<&str> {
    let kinds = ["/[method:", "/[test-template:", "/[test-factory:"];
    let is_jupiter = unique_id.contains("[engine:junit-jupiter]");
    kinds
        .iter()
        .find_map(|kind| unique_id.split_once(kind)?.1.split(']').next())
        .filter(|_| is_jupiter)
}

pub fn is_identifier(name: &str) -> bool {
    let is_part = |character: char| character.is_alphanumeric() || "_$".contains(character);
    name.starts_with(|first: char| !first.is_numeric()) && name.chars().all(is_part)
}

/// A parameter's default `toString()` would give a test another name under each seed.
pub fn without_hashes(text: &str) -> String {
    let is_digit = |character: char| matches!(character, '0'..='9' | 'a'..='f');
    let strip = |text: &str, mark: &str| {
        let mut parts = text.split(mark);
        let first = parts.next().into_iter();
        let rest = parts.map(|part| match part.trim_start_matches(is_digit) {
            rest if part.len() - rest.len() >= 4 && !rest.starts_with(char::is_alphanumeric) => {
                rest
            }
            _ => part,
        });
        Vec::from_iter(first.chain(rest)).join(mark)
    };
    let without_numbers = |(index, part): (usize, &str)| match index {
        0 => part.to_owned(),
        _ => part
            .trim_start_matches(|character| is_digit(character) || "$/x".contains(character))
            .to_owned(),
    };
    Vec::from_iter(
        strip(text, "@")
            .split("$$Lambda")
            .enumerate()
            .map(without_numbers),
    )
    .join("$$Lambda")
}

pub fn is_written(class: &str) -> bool {
    !class_name::is_of_jdk(class) && !roles::is_tooling(class) && !class.contains("$$Lambda")
}

pub fn outermost_class(class: &str) -> &str {
    class.split('$').next().unwrap_or(class)
}

/// For `lambda$run$0` it is `run`.
pub fn enclosing_method(method: &str) -> &str {
    method
        .strip_prefix("lambda$")
        .and_then(|rest| rest.split('$').next())
        .unwrap_or(method)
}
