//! The fixture `Target`, which the command line is aimed at.

use std::fs;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Finished, Jdk, Running, idhash, newest_jdk, run};

/// How many objects of each of its two classes `Target` hashes at a time.
pub const BATCH: u64 = 20_000;

impl Jdk {
    pub fn target(&self, flags: &[&str]) -> Running {
        Running::ready(self.java("attach").args(flags).arg("Target"))
    }
}

/// The cheapest command that needs the agent.
pub fn glance(mut idhash: Command, jvm: &str) -> Finished {
    run(idhash.args(["watch", jvm, "-d", "1ms", "--format", "json"]))
}

#[track_caller]
pub fn reach(jvm: &str) -> Value {
    glance(idhash(), jvm).success().json()
}

/// A process in the report of `ps`.
pub fn row_of<'r>(ps: &'r Value, pid: &str) -> Option<&'r Value> {
    ps["jvms"]
        .as_array()
        .unwrap()
        .iter()
        .find(|jvm| jvm["pid"].as_u64() == pid.parse().ok())
}

/// Waits for what has no line to wait for.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "it never came true"
        );
        thread::sleep(Duration::from_millis(5));
    }
}

impl Running {
    /// Aims `census`, `find` or `locks` at this JVM, for a report in JSON.
    pub fn ask(&self, command: &str, arguments: &[&str]) -> Finished {
        run(idhash()
            .args([command, &self.pid(), "--format", "json"])
            .args(arguments))
    }

    pub fn hash_a_batch(&mut self) {
        self.send("hash");
        self.wait_for("done");
    }

    /// Opens a window that lasts until the `watch` that this gives is interrupted.
    pub fn watched(&self, flags: &[&str]) -> Running {
        let watch = Running::start(
            idhash()
                .args(["watch", &self.pid(), "-d", "1h", "--format", "json"])
                .args(flags),
        );
        eventually(|| !watch.stderr().is_empty());
        assert!(watch.stderr().contains("watching"), "{}", watch.stderr());
        watch
    }

    /// Ends a `watch` as Ctrl-C does, and gives its report.
    pub fn interrupted(self) -> Value {
        self.signal("INT");
        self.wait().success().json()
    }

    /// One listens, and one more serves each command.
    pub fn agent_threads(&self) -> usize {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid()))
            .unwrap()
            .flatten();
        threads
            .filter(|it| fs::read(it.path().join("comm")).is_ok_and(|name| name == b"idhash\n"))
            .count()
    }

    /// Ends a `Target`, which must be alive and have printed nothing but its own lines: no thread dump, no warning.
    #[track_caller]
    pub fn ends_undisturbed(self) -> Finished {
        let finished = self.finish().success();
        let is_own = |line: &str| {
            ["ready", "done", "late ", "request "]
                .iter()
                .any(|own| line.starts_with(own))
        };
        assert!(
            finished.stdout.lines().all(is_own),
            "{}\n{}",
            finished.command,
            finished.stdout
        );
        finished
    }
}

/// A JVM that holds a socket named like an agent's, on which its first client is told `lines`.
/// It prints what the client sends, after the word `request`.
pub fn jvm_with_a_mock_agent(lines: &str) -> Running {
    const MOCK: &str = r#"
        $lines = do { local $/; open(LINES, shift); <LINES> };
        $^F = 100;
        socket(LISTENER, AF_UNIX, SOCK_STREAM, 0) and bind(LISTENER, pack_sockaddr_un("\0idhash-agent-mock$$")) or die $!;
        listen(LISTENER, 1);
        exec @ARGV if fork;
        alarm 120;
        accept(CLIENT, LISTENER);
        syswrite(CLIENT, $lines);
        $| = 1;
        print "request $_" while <CLIENT>;"#;
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, lines).unwrap();
    let java = newest_jdk().java("attach");
    let mut perl = Command::new("perl");
    Running::ready(
        perl.args(["-MSocket", "-e", MOCK])
            .arg(file.path())
            .arg(java.get_program())
            .args(java.get_args())
            .arg("Target"),
    )
}
