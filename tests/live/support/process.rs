//! Child processes that cannot outlive a test or hang it.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Once};
use std::thread;
use std::time::Duration;

use serde_json::Value;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT};

const PATIENCE: Duration = Duration::from_secs(240);

#[derive(Debug)]
pub struct Finished {
    pub command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Finished {
        assert_eq!(
            self.code,
            Some(code),
            "{}\n{}\n{}",
            self.command,
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn success(self) -> Finished {
        self.exits(0)
    }

    /// Its standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// Runs a command to its end.
pub fn run(command: &mut Command) -> Finished {
    Running::start(command).finish()
}

/// Under `nohup` or a shell's `&` the tests start with some signals ignored, and their children would inherit that.
/// A signal that has a handler is reset in a child, so these get one that does nothing.
fn heed_signals() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let ignored = status
            .lines()
            .find_map(|line| line.strip_prefix("SigIgn:"))
            .unwrap();
        let ignored = u64::from_str_radix(ignored.trim(), 16).unwrap();
        for signal in [SIGHUP, SIGINT, SIGQUIT] {
            if ignored >> (signal - 1) & 1 == 1 {
                signal_hook::flag::register(signal, Arc::default()).unwrap();
            }
        }
    });
}

/// A child that is killed when dropped.
pub struct Running {
    command: String,
    child: Child,
    lines: Receiver<String>,
    stdout: String,
    stderr: File,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let stderr = tempfile::tempfile().unwrap();
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr.try_clone().unwrap());
        heed_signals();
        let mut child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = stdout.split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Running {
            command: format!("{command:?}"),
            child,
            lines,
            stdout: String::new(),
            stderr,
        }
    }

    /// Starts a fixture and waits for its `ready` line.
    pub fn ready(command: &mut Command) -> Running {
        let mut running = Running::start(command);
        running.wait_for("ready");
        running
    }

    pub fn pid(&self) -> String {
        self.child.id().to_string()
    }

    pub fn is_alive(&self) -> bool {
        !std::fs::read_to_string(format!("/proc/{}/status", self.pid()))
            .unwrap()
            .contains("(zombie)")
    }

    /// Waits for a line that starts with `prefix`, and gives the rest of it.
    #[track_caller]
    pub fn wait_for(&mut self, prefix: &str) -> String {
        while let Some(line) = self.next_line() {
            if let Some(rest) = line.strip_prefix(prefix) {
                return rest.trim().to_owned();
            }
        }
        let stderr = self.stderr();
        panic!(
            "{} ended without printing {prefix:?}\n{}\n{stderr}",
            self.command, self.stdout
        );
    }

    /// What it has printed on standard output, up to the last line waited for.
    pub fn printed(&self) -> &str {
        &self.stdout
    }

    /// Its anonymous resident memory.
    pub fn private_kilobytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        status
            .split("RssAnon:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }

    pub fn send(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Sends a signal, named as `kill` names it.
    pub fn signal(&self, name: &str) {
        run(Command::new("kill").args(["-s", name, &self.pid()])).success();
    }

    /// Closes its standard input, which ends a fixture, and waits for its end.
    pub fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        self.wait()
    }

    /// Waits for its end, with its standard input still open.
    pub fn wait(mut self) -> Finished {
        while self.next_line().is_some() {}
        let code = self.child.wait().unwrap().code();
        Finished {
            code,
            stderr: self.stderr(),
            command: self.command.clone(),
            stdout: self.stdout.clone(),
        }
    }

    fn next_line(&mut self) -> Option<String> {
        let mut next = self.lines.recv_timeout(PATIENCE);
        // On a busy machine `bisect` is silent for longer, but it tells of each run on standard error.
        let mut runs = 0;
        while next == Err(RecvTimeoutError::Timeout)
            && self.stderr().matches("idhash: run ").count() > runs
        {
            runs = self.stderr().matches("idhash: run ").count();
            next = self.lines.recv_timeout(PATIENCE);
        }
        match next {
            Ok(line) => {
                self.stdout += &line;
                self.stdout.push('\n');
                Some(line)
            }
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => panic!("{} hangs\n{}", self.command, self.stdout),
        }
    }

    /// What it has printed on standard error so far.
    pub fn stderr(&self) -> String {
        // The child shares this file's position, which must not move.
        let mut bytes = vec![0; self.stderr.metadata().unwrap().len() as usize];
        self.stderr.read_exact_at(&mut bytes, 0).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // A killed JVM leaves its socket, which a later JVM of another user with the same pid could not replace.
        let _ = std::fs::remove_file(format!("/tmp/.java_pid{}", self.pid()));
    }
}
