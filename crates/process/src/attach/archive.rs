//! Commands that write a class data sharing (CDS) archive. A JVM that is to write one refuses every native agent,
//! before the agent can do anything about it, so this is decided from the command alone.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fmt};

/// Where a build keeps the options of the JVMs that it starts.
const BUILD_FILES: [&str; 6] = [
    "pom.xml",
    ".mvn/jvm.config",
    ".mvn/maven.config",
    "build.gradle",
    "build.gradle.kts",
    "gradle.properties",
];

/// More than any script or file of options holds before its flags.
const MAX_FILE_BYTES: u64 = 256 << 10;

/// Each flag that has an application's JVM write an archive, and the flags that undo it.
const AT_EXIT: [(&str, &str); 3] = [
    // Without its archive the JVM would log errors on standard output.
    (
        "-XX:+AutoCreateSharedArchive",
        "-XX:-AutoCreateSharedArchive -XX:SharedArchiveFile=",
    ),
    ("-XX:ArchiveClassesAtExit", "-XX:ArchiveClassesAtExit="),
    ("-XX:+RecordDynamicDumpInfo", "-XX:-RecordDynamicDumpInfo"),
];

#[derive(Debug, PartialEq, Eq)]
pub enum Archiving {
    /// The JVM runs an application, and then writes the archive. These rows of [`AT_EXIT`] apply.
    AtExit(Vec<(&'static str, &'static str)>),
    /// The JVM does nothing but write the archive, by this flag.
    Only(&'static str),
}

impl Archiving {
    /// `words` is the program and its arguments. The environment, a script, and files of options are searched too.
    pub fn of(words: &[OsString]) -> Option<Archiving> {
        let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
        if words.iter().any(|word| word.contains("-Xshare:dump")) {
            return Some(Archiving::Only("-Xshare:dump"));
        } else if words.iter().any(|word| word == "-XX:AOTMode=create") {
            return Some(Archiving::Only("-XX:AOTMode=create"));
        }
        let variables = env::vars_os().map(|(_, value)| value.to_string_lossy().into_owned());
        let given = words
            .iter()
            .map(|word| word.to_string())
            .chain(variables)
            .collect::<Vec<_>>()
            .join(" ");
        let options_files = given.split_whitespace().filter_map(|word| {
            word.strip_prefix('@')
                .or_else(|| word.strip_prefix("-XX:VMOptionsFile="))
                .map(PathBuf::from)
        });
        // A program that is a script, or the script that a shell is given.
        let scripts = find_program(words.first()?)
            .into_iter()
            .chain(words.get(1).map(|word| PathBuf::from(&**word)));
        let is_build = |word: &str| ["mvn", "gradle"].iter().any(|tool| word.contains(tool));
        let build_files = BUILD_FILES
            .map(PathBuf::from)
            .into_iter()
            .filter(|_| words.iter().any(|it| is_build(it)));
        let files = options_files
            .chain(scripts)
            .chain(build_files)
            .filter_map(|path| start_of(&path));
        let texts = files.filter(|bytes| !bytes.contains(&0));
        let texts: Vec<String> = texts
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .collect();
        let is_named =
            |flag: &str| given.contains(flag) || texts.iter().any(|text| text.contains(flag));
        let found: Vec<_> = AT_EXIT
            .into_iter()
            .filter(|(flag, _)| is_named(flag))
            .collect();
        (!found.is_empty()).then_some(Archiving::AtExit(found))
    }

    /// The flags that must come after all of the user's.
    pub(super) fn undoing_flags(&self) -> Vec<&'static str> {
        match self {
            Archiving::AtExit(found) => found.iter().map(|&(_, undoing)| undoing).collect(),
            Archiving::Only(_) => Vec::new(),
        }
    }
}

/// What was done about it, for the user.
impl fmt::Display for Archiving {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "a JVM that writes a class archive refuses every agent, so "
        )?;
        match self {
            Archiving::AtExit(found) => {
                let flags: Vec<_> = found.iter().map(|&(flag, _)| flag).collect();
                write!(
                    out,
                    "{} is turned off, and no archive is written",
                    flags.join(" and ")
                )
            }
            Archiving::Only(flag) => write!(
                out,
                "this command, which has {flag}, runs without the agent"
            ),
        }
    }
}

/// The file that a shell would run for this name.
pub(super) fn find_program(name: &str) -> Option<PathBuf> {
    if name.contains('/') {
        return Some(name.into());
    }
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

/// Only of a plain file, since reading a pipe would take what the command is to read.
pub(super) fn start_of(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(Some(path).filter(|path| path.is_file())?)
        .ok()?
        .take(MAX_FILE_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(bytes)
}
