//! A real debugger, for JVMs that a test has started with [`JDWP`].

use super::{Running, newest_jdk};

pub const JDWP: &str = "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:0";

pub struct Debugger(Running);

impl Running {
    /// Sets watchpoints and breakpoints all over `class`, which must be loaded.
    pub fn debugged(&self, class: &str) -> Debugger {
        let port = self
            .printed()
            .lines()
            .find_map(|line| line.strip_prefix("Listening for transport dt_socket at address: "));
        Debugger(Running::ready(newest_jdk().java("debugger11").args([
            "-XX:TieredStopAtLevel=1",
            "Debugger",
            port.unwrap(),
            class,
        ])))
    }
}

impl Debugger {
    /// Once its JVM has ended: it must have stopped at watchpoints and at breakpoints, and stepped.
    #[track_caller]
    pub fn did_its_work(mut self) {
        let stops = self.0.wait_for("stops");
        assert!(
            stops.split(' ').all(|count| count != "0"),
            "watchpoints, breakpoints and steps: {stops}"
        );
    }
}
