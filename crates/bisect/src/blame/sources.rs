//! The source files under the working directory. They tell the user's own code from a library's.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

use idhash_header::vm::class_name;
use idhash_report::Frame;
use walkdir::{DirEntry, WalkDir};

const EXTENSIONS: [&str; 4] = ["java", "kt", "scala", "groovy"];
const MOST_ENTRIES: usize = 1_000_000;

/// The folder is read when it is first asked about.
#[derive(Default)]
pub struct Sources {
    /// Source and class files, by their names.
    files: OnceCell<HashMap<String, Vec<PathBuf>>>,
    /// By package and file name.
    found: RefCell<HashMap<(String, String), Vec<PathBuf>>>,
}

impl Sources {
    fn named(&self, name: &str) -> &[PathBuf] {
        self.files
            .get_or_init(list)
            .get(name)
            .map_or(&[], Vec::as_slice)
    }

    /// The file of this frame, from the root of the repository. Of several, the one in this module.
    pub fn path_of(&self, frame: &Frame, module: &str) -> Option<String> {
        if class_name::is_of_jdk(&frame.class)
            && !frame.class.starts_with("com.sun.")
            && !frame.class.starts_with("javax.")
        {
            return None;
        }
        self.find(package_of(&frame.class), frame.file.as_deref()?, module)
            .map(from_repository_root)
    }

    /// The lines around this frame's in which no other method of its name is declared.
    pub fn lines_without_overloads(&self, frame: &Frame, module: &str) -> Option<Range<u32>> {
        let path = self.find(package_of(&frame.class), frame.file.as_deref()?, module)?;
        let source = fs::read(path).ok()?;
        let heads = ["void", "fun", "def"].map(|word| format!("{word} {}(", frame.method));
        let declarations = Vec::from_iter(
            (1..)
                .zip(String::from_utf8_lossy(&source).lines())
                .filter(|(_, text)| heads.iter().any(|head| text.contains(head)))
                .map(|(number, _)| number),
        );
        let line = frame.line?;
        let start = declarations.iter().rfind(|&&it| it <= line)?;
        let end = declarations.iter().find(|&&it| it > line);
        Some(*start..end.copied().unwrap_or(u32::MAX))
    }

    pub fn path_of_class(&self, class: &str, module: &str) -> Option<String> {
        let simple = class.rsplit('.').next()?.split('$').next()?;
        let find =
            |extension| self.find(package_of(class), &format!("{simple}.{extension}"), module);
        EXTENSIONS.iter().find_map(find).map(from_repository_root)
    }

    /// Whether the project has a class of this name, as source or compiled.
    pub fn has_class(&self, class: &str) -> bool {
        let compiled = format!("{}.class", class.replace('.', "/"));
        let name = compiled.rsplit('/').next().unwrap_or_default();
        self.named(name)
            .iter()
            .any(|path| path.ends_with(&compiled))
            || self.path_of_class(class, "").is_some()
    }

    fn find(&self, package: &str, file: &str, module: &str) -> Option<PathBuf> {
        let mut found = self.found.borrow_mut();
        let paths = found
            .entry((package.to_owned(), file.to_owned()))
            .or_insert_with(|| {
                self.named(file)
                    .iter()
                    .filter(|path| declared_package(path).as_deref() == Some(package))
                    .cloned()
                    .collect()
            });
        let in_module = paths.iter().find(|path| path.starts_with(module));
        in_module.or(paths.first()).cloned()
    }
}

fn list() -> HashMap<String, Vec<PathBuf>> {
    let is_skipped = |entry: &DirEntry| {
        entry.depth() > 0
            && (entry.file_name().to_string_lossy().starts_with('.')
                || entry.file_name() == "node_modules")
    };
    let mut files: HashMap<_, Vec<_>> = HashMap::new();
    let entries = WalkDir::new(".")
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_skipped(entry));
    for entry in entries.take(MOST_ENTRIES).flatten() {
        let path = entry.path().strip_prefix(".").unwrap_or(entry.path());
        if path
            .extension()
            .is_some_and(|it| it == "class" || EXTENSIONS.iter().any(|source| it == *source))
        {
            files
                .entry(entry.file_name().to_string_lossy().into_owned())
                .or_default()
                .push(path.to_owned());
        }
    }
    files
}

fn package_of(class: &str) -> &str {
    class.rsplit_once('.').map_or("", |(package, _)| package)
}

/// Empty for the unnamed package.
fn declared_package(path: &Path) -> Option<String> {
    let source = fs::read(path).ok()?;
    let source = String::from_utf8_lossy(&source);
    let declared = source.lines().find_map(|line| {
        line.trim_start_matches(['\u{feff}', ' ', '\t'])
            .strip_prefix("package ")
    });
    Some(
        declared
            .and_then(|rest| rest.trim().split([';', ' ']).next())
            .unwrap_or_default()
            .to_owned(),
    )
}

fn from_repository_root(path: PathBuf) -> String {
    let here = env::current_dir().unwrap_or_default();
    let root = here
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .unwrap_or(&here);
    let below_root = here.strip_prefix(root).unwrap_or(Path::new(""));
    below_root.join(path).display().to_string()
}
