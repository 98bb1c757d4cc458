//! Modules depend one way, in the order that src/lib.rs declares them, and `unsafe` stays where it belongs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// These need no JVM at all.
const PURE: [&str; 10] =
    ["vm", "header", "hash", "layout", "census", "profile", "bisect", "report", "render", "protocol"];
/// These read a JVM through `Memory`, from inside it or from outside.
const READING: [&str; 5] = ["memory", "model", "heap", "locks", "inspect"];
const INSIDE_THE_JVM: [&str; 4] = ["jvmti", "native", "service", "agent"];
const UNSAFE: [&str; 4] = ["jvmti", "native", "agent", "os"];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn modules() -> Vec<String> {
    let lib = fs::read_to_string(source().join("lib.rs")).unwrap();
    lib.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).map(str::to_owned).collect()
}

fn files_under(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(files_under(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push((path.clone(), fs::read_to_string(path).unwrap()));
        }
    }
    files
}

#[test]
fn a_module_uses_only_those_above_it() {
    let modules = modules();
    assert!(modules.len() > 5);
    for (position, module) in modules.iter().enumerate() {
        let outside = !INSIDE_THE_JVM.contains(&module.as_str());
        for (path, text) in files_under(&source().join(module)) {
            for rest in text.split("crate::").skip(1) {
                let used = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                assert!(modules[..=position].iter().any(|above| above == used), "{path:?} uses `crate::{used}`");
                assert!(!(outside && INSIDE_THE_JVM.contains(&used)), "{path:?} runs outside the JVM but uses {used}");
                assert!(
                    !(PURE.contains(&module.as_str()) && READING.contains(&used)),
                    "{path:?} is pure but uses {used}"
                );
            }
        }
    }
}

#[test]
fn the_code_that_reads_a_jvm_knows_neither_jni_nor_where_its_bytes_come_from() {
    let modules = modules();
    let (pure, rest) = modules.split_at(PURE.len());
    assert!(pure.iter().all(|module| PURE.contains(&module.as_str())) && rest[..READING.len()] == READING);
    for (path, text) in modules[..PURE.len() + READING.len()].iter().flat_map(|it| files_under(&source().join(it))) {
        let foreign = ["jni", "jvmti_sys", "libc", "rustix"];
        assert_eq!(paths_in(&text).iter().find(|path| path.len() > 1 && foreign.contains(&path[0])), None, "{path:?}");
    }
}

#[test]
fn unsafe_code_stays_in_its_modules() {
    for module in modules().iter().filter(|module| !UNSAFE.contains(&module.as_str())) {
        for (path, text) in files_under(&source().join(module)) {
            assert!(!text.contains("unsafe_code") && !text.contains("unsafe {"), "{path:?} has unsafe code");
        }
    }
}

/// Every path that a text names, with `a::{b, c::d}` spelled out as `a::b` and `a::c::d`.
fn paths_in(text: &str) -> Vec<Vec<&str>> {
    let (mut paths, mut prefixes) = (Vec::new(), vec![Vec::new()]);
    let (mut path, mut rest) = (Vec::new(), text);
    while let Some(next) = rest.chars().next() {
        let word = &rest[..rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len())];
        rest = &rest[word.len().max(next.len_utf8())..];
        if !word.is_empty() {
            path.push(word);
            match rest.strip_prefix("::") {
                Some(after) => rest = after,
                None => paths.push([prefixes.last().unwrap().clone(), std::mem::take(&mut path)].concat()),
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

/// For each file of a module, the other files of that module which it uses.
fn uses_within(module: &str) -> BTreeMap<String, BTreeSet<String>> {
    let name = |path: &Path| {
        let name = path.strip_prefix(source()).unwrap().with_extension("");
        name.to_str().unwrap().trim_end_matches("/mod").to_owned()
    };
    let files: BTreeMap<_, _> = files_under(&source().join(module)).into_iter().map(|it| (name(&it.0), it.1)).collect();
    let file_of = |user: &str, path: &[&str]| {
        let mut place: Vec<&str> = if path[0] == "crate" { Vec::new() } else { user.split('/').collect() };
        for &step in path.iter().filter(|step| !["crate", "self"].contains(step)) {
            if step == "super" {
                place.pop();
            } else {
                place.push(step);
            }
        }
        (1..=place.len()).rev().map(|length| place[..length].join("/")).find(|file| files.contains_key(file))
    };
    let uses = |(user, text): (&String, &String)| {
        let product = text.split("#[cfg(test)]").next().unwrap();
        let code: Vec<&str> = product.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let code = code.join("\n");
        let used = paths_in(&code).into_iter().filter(|path| path.len() > 1).filter_map(|path| file_of(user, &path));
        (user.clone(), used.filter(|used| used != user).collect())
    };
    files.iter().map(uses).collect()
}

/// The files that are part of a cycle, or lie between two.
fn in_cycles(mut uses: BTreeMap<String, BTreeSet<String>>) -> BTreeMap<String, BTreeSet<String>> {
    loop {
        let before = uses.clone();
        uses.values_mut().for_each(|used| used.retain(|file| before.contains_key(file)));
        uses.retain(|file, used| !used.is_empty() && before.values().any(|used| used.contains(file)));
        if uses == before {
            return uses;
        }
    }
}

#[test]
fn no_file_uses_one_that_uses_it() {
    for module in ["service", "agent", "native"] {
        assert_eq!(in_cycles(uses_within(module)), BTreeMap::new());
    }
}

#[test]
fn a_cycle_would_be_seen() {
    let mut uses = uses_within("agent");
    assert!(uses["agent/events"].contains("agent/hook") && uses["agent"].contains("agent/loading"), "{uses:#?}");
    uses.get_mut("agent/hook").unwrap().insert("agent/events".to_owned());
    assert!(in_cycles(uses).contains_key("agent/hook"));
}
