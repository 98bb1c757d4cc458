//! The JDK matrix, and the fixtures compiled for it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use super::{root, run, say_skipped};

pub struct Jdk {
    pub release: u32,
    pub home: PathBuf,
    /// The names of the flags that this build has.
    flags: Vec<String>,
    collectors: OnceLock<Vec<(&'static str, Vec<&'static str>)>>,
}

pub const UNLOCK: [&str; 2] = [
    "-XX:+UnlockExperimentalVMOptions",
    "-XX:+UnlockDiagnosticVMOptions",
];

static MATRIX: LazyLock<Vec<Jdk>> = LazyLock::new(|| {
    let wanted = std::env::var("IDHASH_JDKS").unwrap_or_else(|_| "8 11 17 21 25".to_owned());
    let mut matrix: Vec<Jdk> = wanted.split_whitespace().filter_map(installed).collect();
    if matrix.is_empty() {
        matrix.push(Jdk::describe(Path::new("java")));
    }
    matrix
});

static LATEST: LazyLock<Option<Jdk>> = LazyLock::new(|| installed("28"));

fn installed(release: &str) -> Option<Jdk> {
    let java = root().join(".cache/jdk").join(release).join("bin/java");
    if !java.exists() {
        say_skipped(&format!("JDK {release} is not installed"));
        return None;
    }
    Some(Jdk::describe(&java))
}

/// The newest JDK that can be installed, an early build. Only the tests of what is new in it run on it.
pub fn latest_jdk() -> Option<&'static Jdk> {
    LATEST.as_ref()
}

/// The matrix, and then the latest JDK unless it is in there.
pub fn jdks_and_latest() -> impl Iterator<Item = &'static Jdk> {
    jdks().chain(latest_jdk().filter(|latest| latest.release > newest_jdk().release))
}

/// Every JDK under test, oldest first. `IDHASH_JDKS="17 25"` narrows or widens the matrix.
pub fn jdks() -> impl DoubleEndedIterator<Item = &'static Jdk> + Clone {
    MATRIX.iter()
}

pub fn newest_jdk() -> &'static Jdk {
    jdks().next_back().unwrap()
}

impl Jdk {
    fn describe(java: &Path) -> Jdk {
        let listing = [
            "-XX:+PrintFlagsFinal",
            "-XshowSettings:properties",
            "-version",
        ];
        let output = run(Command::new(java).args(UNLOCK).args(listing)).success();
        let property = |name: &str| {
            let value = output
                .stderr
                .lines()
                .find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(" = "));
            value.unwrap().to_owned()
        };
        Jdk {
            release: property("java.specification.version")
                .trim_start_matches("1.")
                .parse()
                .unwrap(),
            home: property("java.home").trim_end_matches("/jre").into(),
            flags: output
                .stdout
                .lines()
                .filter_map(|line| line.split_whitespace().nth(1))
                .map(str::to_owned)
                .collect(),
            collectors: OnceLock::new(),
        }
    }

    pub fn has_flag(&self, name: &str) -> bool {
        self.flags.iter().any(|flag| flag == name)
    }

    /// The flag that turns compact headers off, where there is one. New JDKs have them on.
    pub fn standard_headers(&self) -> Option<&'static str> {
        self.has_flag("UseCompactObjectHeaders")
            .then_some("-XX:-UseCompactObjectHeaders")
    }

    /// `java`, `javac`, `jcmd` and so on.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(self.home.join("bin").join(name));
        if ["javac", "jcmd", "jar"].contains(&name) {
            // These run too briefly to gain from the optimising compiler.
            command.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]);
        }
        command.env_remove("JAVA_TOOL_OPTIONS");
        command
    }

    /// `java` with every flag unlocked and the fixtures of one folder of java/fixtures on its class path.
    pub fn java(&self, fixtures: &str) -> Command {
        let mut command = self.tool("java");
        command.args(UNLOCK).arg("-cp").arg(self.fixtures(fixtures));
        command
    }

    /// Compiles java/fixtures/`folder`, once, with the oldest JDK that can. A folder whose name ends in a number,
    /// such as `hashes21`, needs that release; one that starts with `preview` needs its preview features.
    pub fn fixtures(&self, folder: &str) -> PathBuf {
        self.fixtures_against(folder, "")
    }

    /// As [`Jdk::fixtures`], for a folder that needs this class path.
    pub fn fixtures_against(&self, folder: &str, class_path: &str) -> PathBuf {
        static COMPILED: LazyLock<Mutex<HashMap<String, Arc<OnceLock<PathBuf>>>>> =
            LazyLock::new(Mutex::default);
        let compiled = COMPILED
            .lock()
            .unwrap()
            .entry(folder.to_owned())
            .or_default()
            .clone();
        let compile = || {
            let needs: u32 = folder
                .trim_start_matches(|c: char| !c.is_ascii_digit())
                .parse()
                .unwrap_or(8);
            let classes = Path::new(env!("CARGO_TARGET_TMPDIR"))
                .join("fixtures")
                .join(folder);
            let _ = fs::remove_dir_all(&classes);
            fs::create_dir_all(&classes).unwrap();
            let sources = fs::read_dir(root().join("java/fixtures").join(folder)).unwrap();
            let mut javac = jdks()
                .find(|jdk| jdk.release >= needs)
                .or_else(latest_jdk)
                .unwrap()
                .tool("javac");
            if folder.starts_with("preview") {
                javac.args([
                    "--enable-preview",
                    "--release",
                    &needs.to_string(),
                    "-Xlint:-preview",
                ]);
            }
            javac
                .args(["-Xlint:all", "-Werror", "-g", "-encoding", "UTF-8", "-d"])
                .arg(&classes);
            javac.args(["-cp", class_path]);
            run(javac.args(sources.map(|entry| entry.unwrap().path()))).success();
            classes
        };
        compiled.get_or_init(compile).clone()
    }

    /// The collectors that this build can start with: their name in reports, and their flags.
    pub fn collectors(&self) -> Vec<(&'static str, Vec<&'static str>)> {
        self.collectors
            .get_or_init(|| self.probe_collectors())
            .clone()
    }

    fn probe_collectors(&self) -> Vec<(&'static str, Vec<&'static str>)> {
        let mut all = vec![
            ("Serial", vec!["-XX:+UseSerialGC"]),
            ("Parallel", vec!["-XX:+UseParallelGC"]),
            ("G1", vec!["-XX:+UseG1GC"]),
            ("CMS", vec!["-XX:+UseConcMarkSweepGC"]),
            ("Shenandoah", vec!["-XX:+UseShenandoahGC"]),
            ("ZGC", vec!["-XX:+UseZGC"]),
            ("Epsilon", vec!["-XX:+UseEpsilonGC", "-Xlog:disable"]),
        ];
        if self.has_flag("ZGenerational") {
            all.push(("ZGC", vec!["-XX:+UseZGC", "-XX:+ZGenerational"]));
        }
        all.retain(|(_, flags)| {
            self.has_flag(&flags[0]["-XX:+".len()..])
                && run(self
                    .tool("java")
                    .args(UNLOCK)
                    .args(flags)
                    .args(["-Xmx64m", "-version"]))
                .code
                    == Some(0)
        });
        all
    }

    /// Those whose heap is traced from the roots, in each of their modes.
    pub fn traced_collectors(&self) -> Vec<(&'static str, Vec<&'static str>)> {
        let mut all = self.collectors();
        all.retain(|(name, _)| matches!(*name, "ZGC" | "Shenandoah" | "CMS"));
        if self.has_flag("ShenandoahGuaranteedYoungGCInterval") {
            all.push((
                "Shenandoah",
                vec!["-XX:+UseShenandoahGC", "-XX:ShenandoahGCMode=generational"],
            ));
        }
        all
    }

    /// Those whose heap is walked in address order.
    pub fn walkable_collectors(&self) -> Vec<(&'static str, Vec<&'static str>)> {
        let mut all = ["Serial", "Parallel", "G1"]
            .into_iter()
            .zip(["-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseG1GC"].map(|it| vec![it]))
            .collect::<Vec<_>>();
        all.extend(
            self.has_flag("UseEpsilonGC")
                .then(|| ("Epsilon", vec!["-XX:+UseEpsilonGC", "-Xlog:disable"])),
        );
        all
    }

    /// The flags of each way of locking that this build has.
    pub fn locking_modes(&self) -> Vec<Vec<&'static str>> {
        let mut modes = Vec::new();
        if self.has_flag("UseBiasedLocking") {
            modes.push(vec![
                "-XX:+UseBiasedLocking",
                "-XX:BiasedLockingStartupDelay=0",
            ]);
            modes.push(vec!["-XX:-UseBiasedLocking"]);
        } else if self.has_flag("LockingMode") {
            modes.extend([
                vec!["-XX:LockingMode=0"],
                vec!["-XX:LockingMode=1"],
                vec!["-XX:LockingMode=2"],
            ]);
        } else {
            modes.push(vec![]);
        }
        if self.has_flag("UseCompactObjectHeaders") {
            modes.extend(
                self.has_flag("UseObjectMonitorTable")
                    .then(|| vec!["-XX:+UseObjectMonitorTable"]),
            );
            modes.push(vec!["-XX:+UseCompactObjectHeaders"]);
        }
        modes
    }

    /// A copy of this JDK in `folder`, and the path of its libjvm, for a test to change.
    pub fn copied(&self, folder: &Path) -> (Jdk, PathBuf) {
        let home = folder.join("jdk");
        // Links are enough for all but libjvm and what finds it: the launcher and its library go by their real paths.
        run(Command::new("cp")
            .arg("-rs")
            .arg(self.home.canonicalize().unwrap())
            .arg(&home))
        .success();
        let mut find = Command::new("find");
        find.arg(&home).args([
            "-path",
            "*/bin/java",
            "-o",
            "-name",
            "libjli.so",
            "-o",
            "-path",
            "*/server/libjvm.so",
        ]);
        let found = run(&mut find).success().stdout;
        for link in found.lines() {
            let real = fs::canonicalize(link).unwrap();
            fs::remove_file(link)
                .and_then(|()| fs::copy(real, link))
                .unwrap();
        }
        let libjvm = found
            .lines()
            .find(|path| path.ends_with("libjvm.so"))
            .unwrap()
            .into();
        (
            Jdk {
                release: self.release,
                home,
                flags: self.flags.clone(),
                collectors: OnceLock::from(self.collectors()),
            },
            libjvm,
        )
    }

    /// A copy of this JDK in `folder` whose libjvm has no symbol table.
    pub fn stripped(&self, folder: &Path) -> Jdk {
        let (jdk, libjvm) = self.copied(folder);
        run(Command::new("strip").arg(libjvm)).success();
        jdk
    }
}
