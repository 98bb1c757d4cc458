//! The files of JUnit XML under a folder. Only those that a run has written count for it, and the user's own are
//! copied first and put back at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use tempfile::TempDir;

use crate::cli::outcome::note;
use idhash_bisect::junit_xml;
use idhash_bisect::roster::TestReport;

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
        Stamp { content, change: (file.ino(), file.ctime(), file.ctime_nsec()) }
    }
}

/// Every XML file under a folder, at one moment.
pub struct Listing(BTreeMap<PathBuf, Stamp>);

impl Listing {
    /// It gives up after `most` entries.
    pub fn of(root: &Path, most: usize) -> Listing {
        let (mut files, mut pending, mut seen) = (BTreeMap::new(), vec![root.to_owned()], 0);
        while let Some(path) = pending.pop().filter(|_| seen < most) {
            let Ok(entries) = fs::read_dir(&path) else {
                let found = fs::metadata(&path).ok().filter(|found| found.is_file());
                files.extend(found.map(|it| (path, Stamp::of(&it))));
                continue;
            };
            for entry in entries.flatten().inspect(|_| seen += 1) {
                let path = entry.path();
                // A build's folder can be a link to a faster disk.
                let is_folder =
                    entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_symlink() && is_output(&path));
                let is_xml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"));
                if is_xml && !path.is_symlink() || is_folder && !SKIPPED.iter().any(|skipped| path.ends_with(skipped)) {
                    pending.push(path);
                }
            }
        }
        Listing(files)
    }

    /// The reports among the files that have been written since an earlier listing.
    pub fn reports_since(&self, earlier: &Listing) -> Vec<PathBuf> {
        let old = BTreeSet::from_iter(earlier.0.values().map(|stamp| stamp.content));
        let is_new = |path, stamp: &Stamp| earlier.0.get(path).map_or(!old.contains(&stamp.content), |it| it != stamp);
        let written = self.0.iter().filter(|(path, stamp)| is_new(*path, stamp));
        written.map(|(path, _)| path.clone()).filter(|path| is_report(path)).collect()
    }
}

fn is_output(folder: &Path) -> bool {
    folder.ends_with("target") || folder.ends_with("build")
}

fn is_report(path: &Path) -> bool {
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(16 << 10).read_to_end(&mut start)).is_ok()
        && junit_xml::is_report(&start)
}

pub struct TestReports {
    root: PathBuf,
    /// Holds a copy of each of `originals`, by its number.
    shelter: TempDir,
    originals: Vec<PathBuf>,
    /// The reports that the command has been seen to write, or that Gradle must not find.
    replaced: BTreeSet<PathBuf>,
    before: Listing,
}

impl TestReports {
    pub fn watch(root: &Path) -> io::Result<TestReports> {
        let root = path::absolute(root)?;
        let before = Listing::of(&root, usize::MAX);
        let originals = before.reports_since(&Listing(BTreeMap::new()));
        // By choice in a place that outlasts a restart.
        let mut builder = tempfile::Builder::new();
        builder.prefix("idhash-set-aside-");
        let shelter = builder.tempdir_in("/var/tmp").or_else(|_| builder.tempdir())?;
        for (number, original) in originals.iter().enumerate() {
            copy(original, &shelter.path().join(number.to_string()))?;
        }
        // Gradle runs no tests while their last results are in place.
        let is_gradles = |path: &&PathBuf| path.ancestors().any(|folder| folder.ends_with("build/test-results"));
        let replaced = originals.iter().filter(is_gradles).cloned().collect();
        Ok(TestReports { root, shelter, originals, replaced, before })
    }

    /// Before a run. Without the last run's reports, a file that is written twice within a tick of the clock counts.
    pub fn clear(&mut self) {
        self.replaced.iter().for_each(|path| drop(fs::remove_file(path)));
        self.before = Listing::of(&self.root, usize::MAX);
    }

    /// After a run.
    pub fn read(&mut self) -> io::Result<Vec<TestReport>> {
        let written = self.note_written();
        let read = |path: &PathBuf| {
            let folder = path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned();
            let (cases, is_whole) = junit_xml::cases(&fs::read(path)?);
            Ok(TestReport { module: self.module(path), folder, cases, is_whole })
        };
        let folders = BTreeSet::from_iter(written.iter().filter_map(|path| path.parent()));
        written.iter().filter(|path| !is_repetition(path, &folders)).map(read).collect()
    }

    fn note_written(&mut self) -> Vec<PathBuf> {
        let written = Listing::of(&self.root, usize::MAX).reports_since(&self.before);
        self.replaced.extend(written.iter().cloned());
        written
    }

    /// The folder that holds `target` or `build`, or else the one that holds the folder of the reports.
    fn module(&self, report: &Path) -> String {
        let here = env::current_dir().unwrap_or_default();
        let inside = report.strip_prefix(here).or_else(|_| report.strip_prefix(&self.root)).unwrap_or(report);
        let is_test_ngs = inside.parent().is_some_and(|folder| folder.ends_with("junitreports"));
        let output = inside.ancestors().find(|folder| is_output(folder));
        let output = output.or_else(|| inside.ancestors().nth(1 + usize::from(is_test_ngs)));
        output.and_then(Path::parent).map(|module| module.display().to_string()).unwrap_or_default()
    }

    /// What the runs wrote goes, since it is of seeded runs of a few tests.
    fn restore(&mut self) -> io::Result<()> {
        self.note_written();
        self.replaced.iter().for_each(|path| drop(fs::remove_file(path)));
        let gone = self.originals.iter().enumerate().filter(|(_, original)| !is_report(original));
        for (number, original) in gone {
            fs::create_dir_all(original.parent().unwrap_or(original))?;
            copy(&self.shelter.path().join(number.to_string()), original)?;
        }
        Ok(())
    }
}

impl Drop for TestReports {
    fn drop(&mut self) {
        if let Err(error) = self.restore() {
            self.shelter.disable_cleanup(true);
            note(format_args!(
                "cannot put your test reports back: {error}; they are in {}",
                self.shelter.path().display()
            ));
        }
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    File::open(to)?.set_modified(fs::metadata(from)?.modified()?)
}

/// TestNG reports each test in `junitreports` and again in a folder for its suite, both below Surefire's own report.
fn is_repetition(report: &Path, folders: &BTreeSet<&Path>) -> bool {
    let Some((folder, above)) = report.parent().and_then(|folder| Some((folder, folder.parent()?))) else {
        return false;
    };
    let by_class = above.join("junitreports");
    folders.contains(by_class.as_path()) && (folder != by_class || folders.contains(above))
}
