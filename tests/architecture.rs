//! Modules depend one way, in the order that src/lib.rs declares them, and `unsafe` stays where it belongs.

use std::fs;
use std::path::{Path, PathBuf};

const PURE: [&str; 10] =
    ["vm", "header", "hash", "layout", "census", "profile", "bisect", "report", "render", "protocol"];
const INSIDE_THE_JVM: [&str; 4] = ["jvmti", "hotspot", "service", "agent"];
const UNSAFE: [&str; 4] = ["jvmti", "hotspot", "agent", "os"];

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
        let outside = !PURE.contains(&module.as_str()) && !INSIDE_THE_JVM.contains(&module.as_str());
        for (path, text) in files_under(&source().join(module)) {
            for rest in text.split("crate::").skip(1) {
                let used = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                assert!(modules[..=position].iter().any(|above| above == used), "{path:?} uses `crate::{used}`");
                assert!(!(outside && INSIDE_THE_JVM.contains(&used)), "{path:?} runs outside the JVM but uses {used}");
            }
        }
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
