//! The user's own commands, as child processes.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpgid};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::poll;
use super::process::Process;
use super::signals::{Interrupt, unless_ignored};

/// Runs a command in our place: it shares the terminal, and gets the signals that are sent to us.
pub fn run_in_foreground(command: &mut Command) -> io::Result<ExitStatus> {
    let forwarded = unless_ignored([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]);
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(forwarded.chain([SIGCHLD]))?;
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for caught in signals.wait() {
            // The terminal has sent Ctrl-C and Ctrl-\ to the child too.
            let typed = caught.si_code == libc::SI_KERNEL && caught.si_signo != SIGHUP;
            if caught.si_signo != SIGCHLD && !typed {
                let _ = Process { pid: child.id() }.signal(caught.si_signo);
            }
        }
    }
}

pub fn why_not_started(program: &OsStr, error: &io::Error) -> String {
    let remedy = match error.kind() {
        io::ErrorKind::NotFound => {
            "; give a program on the PATH, with each argument as a word of its own"
        }
        _ => "",
    };
    format!("cannot run {}: {error}{remedy}", program.display())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(ExitStatus),
    TimedOut,
    Interrupted(i32),
}

/// Runs a command in a process group of its own, and leaves nothing of that group behind.
pub fn run_contained(
    command: &mut Command,
    limit: Duration,
    interrupt: &Interrupt,
) -> io::Result<End> {
    // Orphans become our children, so that we can wait for them.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut group = Group(command.process_group(0).spawn()?);
    let end = poll(limit, || match interrupt.take() {
        Some(signal) => Some(Ok(End::Interrupted(signal))),
        None => group
            .0
            .try_wait()
            .transpose()
            .map(|status| status.map(End::Exited)),
    });
    end.unwrap_or(Ok(End::TimedOut))
}

struct Group(Child);

/// Time for a JVM to run its shutdown hooks and write its report.
const GRACE: Duration = Duration::from_secs(3);

impl Drop for Group {
    fn drop(&mut self) {
        let group = Pid::from_child(&self.0);
        let emptied = || {
            while let Ok(Some(_)) = waitpgid(group, WaitOptions::NOHANG) {}
            rustix::process::test_kill_process_group(group).err()
        };
        for signal in [Signal::TERM, Signal::KILL] {
            if kill_process_group(group, signal).is_err() || poll(GRACE, emptied).is_some() {
                return;
            }
        }
    }
}
