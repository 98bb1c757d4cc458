//! What Cargo does not enforce: `unsafe` stays in its modules, and the files of a crate form no circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const UNSAFE: [&str; 5] = [
    "src/lib.rs",
    "crates/agent/src/agent",
    "crates/agent/src/jvmti",
    "crates/agent/src/in_vm",
    "crates/process/src/os",
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The `src` folder of each crate.
fn sources() -> Vec<PathBuf> {
    let crates = fs::read_dir(root().join("crates"))
        .unwrap()
        .map(|entry| entry.unwrap().path().join("src"));
    crates.chain([root().join("src")]).collect()
}

fn files_under(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            files.extend(files_under(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push((path.clone(), fs::read_to_string(path).unwrap()));
        }
    }
    files
}

#[test]
fn unsafe_code_stays_in_its_modules() {
    for (path, text) in sources().iter().flat_map(|source| files_under(source)) {
        let is_allowed = UNSAFE
            .iter()
            .any(|allowed| path.starts_with(root().join(allowed)));
        let has_unsafe = text.contains("allow(unsafe_code)") || text.contains("unsafe {");
        assert!(is_allowed || !has_unsafe, "{path:?} has unsafe code");
    }
}

/// Every path that a text names, with `a::{b, c::d}` spelled out as `a::b` and `a::c::d`.
fn paths_in(text: &str) -> Vec<Vec<&str>> {
    let (mut paths, mut prefixes) = (Vec::new(), vec![Vec::new()]);
    let (mut path, mut rest) = (Vec::new(), text);
    while let Some(next) = rest.chars().next() {
        let word = &rest[..rest
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(rest.len())];
        rest = &rest[word.len().max(next.len_utf8())..];
        if !word.is_empty() {
            path.push(word);
            match rest.strip_prefix("::") {
                Some(after) => rest = after,
                None => paths
                    .push([prefixes.last().unwrap().clone(), std::mem::take(&mut path)].concat()),
            }
        } else if next == '{' && !path.is_empty() {
            prefixes.push([prefixes.last().unwrap().clone(), std::mem::take(&mut path)].concat());
        } else if next == '}' && prefixes.len() > 1 {
            prefixes.pop();
        } else {
            path.clear();
        }
    }
    paths
}

/// For each file of a crate, the other files which it uses.
fn uses_within(source: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let name = |path: &Path| {
        let name = path.strip_prefix(source).unwrap().with_extension("");
        name.to_str().unwrap().trim_end_matches("/mod").to_owned()
    };
    let files: BTreeMap<_, _> = files_under(source)
        .into_iter()
        .map(|it| (name(&it.0), it.1))
        .collect();
    let file_of = |user: &str, path: &[&str]| {
        let mut place: Vec<&str> = if path[0] == "crate" {
            Vec::new()
        } else {
            user.split('/').collect()
        };
        for &step in path.iter().filter(|step| !["crate", "self"].contains(step)) {
            if step == "super" {
                place.pop();
            } else {
                place.push(step);
            }
        }
        (1..=place.len())
            .rev()
            .map(|length| place[..length].join("/"))
            .find(|file| files.contains_key(file))
    };
    let uses = |(user, text): (&String, &String)| {
        let product = text.split("#[cfg(test)]").next().unwrap();
        let code: Vec<&str> = product
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        let code = code.join("\n");
        let used = paths_in(&code)
            .into_iter()
            .filter(|path| path.len() > 1)
            .filter_map(|path| file_of(user, &path));
        // A folder's own file holds the types that the files in it share.
        (
            user.clone(),
            used.filter(|used| !Path::new(user).starts_with(used))
                .collect(),
        )
    };
    files.iter().map(uses).collect()
}

/// The files that are part of a cycle, or lie between two.
fn in_cycles(mut uses: BTreeMap<String, BTreeSet<String>>) -> BTreeMap<String, BTreeSet<String>> {
    loop {
        let before = uses.clone();
        uses.values_mut()
            .for_each(|used| used.retain(|file| before.contains_key(file)));
        uses.retain(|file, used| {
            !used.is_empty() && before.values().any(|used| used.contains(file))
        });
        if uses == before {
            return uses;
        }
    }
}

#[test]
fn no_file_uses_one_that_uses_it() {
    let cycles = |source: PathBuf| (source.clone(), in_cycles(uses_within(&source)));
    let found: Vec<_> = sources()
        .into_iter()
        .map(cycles)
        .filter(|(_, files)| !files.is_empty())
        .collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_cycle_would_be_seen() {
    let mut uses = uses_within(&root().join("crates/agent/src"));
    assert!(
        uses["agent/events"].contains("agent/hook") && uses["agent"].contains("agent/loading"),
        "{uses:#?}"
    );
    uses.get_mut("agent/hook")
        .unwrap()
        .insert("agent/events".to_owned());
    assert!(in_cycles(uses).contains_key("agent/hook"));
}
