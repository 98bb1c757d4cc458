//! The files of JUnit XML under a folder. Only those that a run has written count for it, and the user's own are
//! copied first and put back at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::shelter::Shelter;
use crate::results::junit_xml::{self, TestReport};

/// They hold no reports, or only those that some test reads.
const SKIPPED: [&str; 11] = [
    ".git",
    ".gradle",
    ".m2",
    "node_modules",
    "src/main",
    "src/test",
    "target/classes",
    "target/test-classes",
    "build/classes",
    "build/resources",
    "/proc",
];

#[derive(PartialEq)]
struct Stamp {
    /// The length and the date, which a file keeps when it is moved.
    content: (u64, i64, i64),
    /// The inode and when it last changed, which differ after any write.
    change: (u64, i64, i64),
}

impl Stamp {
    fn of(file: &Metadata) -> Stamp {
        let content = (file.len(), file.mtime(), file.mtime_nsec());
        Stamp {
            content,
            change: (file.ino(), file.ctime(), file.ctime_nsec()),
        }
    }
}

/// Every XML file under a folder, at one moment.
struct Listing(BTreeMap<PathBuf, Stamp>);

impl Listing {
    /// It gives up after `most` entries.
    fn of(root: &Path, most: usize) -> Listing {
        // A build's folder can be a link to a faster disk.
        let is_wanted = |entry: &DirEntry| {
            let is_skipped = SKIPPED
                .iter()
                .any(|skipped| entry.path().ends_with(skipped));
            entry.depth() == 0
                || !is_skipped && (!entry.path_is_symlink() || is_output(entry.path()))
        };
        let mut files = BTreeMap::new();
        for entry in WalkDir::new(root)
            .follow_links(true)
            .into_iter()
            .filter_entry(is_wanted)
            .take(most)
            .flatten()
        {
            let is_xml = entry
                .path()
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("xml"));
            if (is_xml || entry.depth() == 0)
                && entry.file_type().is_file()
                && let Ok(file) = entry.metadata()
            {
                files.insert(entry.into_path(), Stamp::of(&file));
            }
        }
        Listing(files)
    }

    /// The reports among the files that have been written since an earlier listing.
    fn reports_since(&self, earlier: &Listing) -> Vec<PathBuf> {
        let old = BTreeSet::from_iter(earlier.0.values().map(|stamp| stamp.content));
        let is_new = |path, stamp: &Stamp| {
            earlier
                .0
                .get(path)
                .map_or(!old.contains(&stamp.content), |it| it != stamp)
        };
        let written = self.0.iter().filter(|(path, stamp)| is_new(*path, stamp));
        written
            .map(|(path, _)| path.clone())
            .filter(|path| is_report(path))
            .collect()
    }
}

fn is_output(folder: &Path) -> bool {
    folder.ends_with("target") || folder.ends_with("build")
}

fn is_report(path: &Path) -> bool {
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(16 << 10).read_to_end(&mut start))
        .is_ok()
        && junit_xml::is_report(&start)
}

pub struct TestReports {
    root: PathBuf,
    /// How many files and folders are looked at.
    most: usize,
    /// The reports that the command has been seen to write, or that Gradle must not find.
    replaced: BTreeSet<PathBuf>,
    before: Listing,
}

impl TestReports {
    /// Without a root, it is the working directory.
    pub fn watch(
        root: Option<&Path>,
        most: usize,
        shelter: &mut Shelter,
    ) -> io::Result<TestReports> {
        let root = path::absolute(root.unwrap_or(Path::new(".")))?;
        let before = Listing::of(&root, most);
        let originals = before.reports_since(&Listing(BTreeMap::new()));
        for original in &originals {
            shelter.admit(original, |kept| copy(original, kept))?;
        }
        // Gradle runs no tests while their last results are in place.
        let is_gradles = |path: &&PathBuf| {
            path.ancestors()
                .any(|folder| folder.ends_with("build/test-results"))
        };
        let replaced = originals.iter().filter(is_gradles).cloned().collect();
        Ok(TestReports {
            root,
            most,
            replaced,
            before,
        })
    }

    /// Before a run. Without the last run's reports, a file that is written twice within a tick of the clock counts.
    pub fn clear(&mut self) {
        self.remove_replaced();
        self.before = Listing::of(&self.root, self.most);
    }

    /// After a run.
    pub fn read(&mut self) -> io::Result<Vec<TestReport>> {
        let written = self.note_written();
        let read = |path: &PathBuf| {
            let folder = path
                .parent()
                .and_then(Path::file_name)
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            Ok(TestReport {
                module: self.module(path),
                folder,
                ..junit_xml::parse(&fs::read(path)?)
            })
        };
        let folders = BTreeSet::from_iter(written.iter().filter_map(|path| path.parent()));
        written
            .iter()
            .filter(|path| !is_repetition(path, &folders))
            .map(read)
            .collect()
    }

    fn note_written(&mut self) -> Vec<PathBuf> {
        let written = Listing::of(&self.root, self.most).reports_since(&self.before);
        self.replaced.extend(written.iter().cloned());
        written
    }

    /// The folder that holds `target` or `build`, or else the one that holds the folder of the reports.
    fn module(&self, report: &Path) -> String {
        let here = env::current_dir().unwrap_or_default();
        let inside = report
            .strip_prefix(here)
            .or_else(|_| report.strip_prefix(&self.root))
            .unwrap_or(report);
        let is_test_ngs = inside
            .parent()
            .is_some_and(|folder| folder.ends_with("junitreports"));
        let output = inside.ancestors().find(|folder| is_output(folder));
        let output = output.or_else(|| inside.ancestors().nth(1 + usize::from(is_test_ngs)));
        output
            .and_then(Path::parent)
            .map(|module| module.display().to_string())
            .unwrap_or_default()
    }

    /// What the runs wrote goes, since it is of seeded runs of a few tests.
    pub fn restore(&mut self, shelter: &Shelter) -> io::Result<()> {
        self.note_written();
        self.remove_replaced();
        for (place, kept) in shelter.contents().filter(|(place, _)| !is_report(place)) {
            fs::create_dir_all(place.parent().unwrap_or(place))?;
            copy(&kept, place)?;
        }
        Ok(())
    }

    fn remove_replaced(&self) {
        for report in &self.replaced {
            let _ = fs::remove_file(report);
        }
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    File::open(to)?.set_modified(fs::metadata(from)?.modified()?)
}

/// TestNG reports each test in `junitreports` and again in a folder for its suite, both below Surefire's own report.
fn is_repetition(report: &Path, folders: &BTreeSet<&Path>) -> bool {
    let Some((folder, above)) = report
        .parent()
        .and_then(|folder| Some((folder, folder.parent()?)))
    else {
        return false;
    };
    let by_class = above.join("junitreports");
    folders.contains(by_class.as_path()) && (folder != by_class || folders.contains(above))
}
