//! Signals sent to this process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use rustix::process::{Resource, Rlimit};

use super::process::Process;

/// A request to stop, such as Ctrl-C, which the caller then has to honour.
pub struct Interrupt(Arc<AtomicUsize>);

impl Interrupt {
    pub fn catch() -> io::Result<Interrupt> {
        let caught = Arc::new(AtomicUsize::new(0));
        for signal in [SIGINT, SIGQUIT, SIGTERM]
            .into_iter()
            .chain(unless_ignored([SIGHUP]))
        {
            signal_hook::flag::register_usize(signal, caught.clone(), signal as usize)?;
        }
        Ok(Interrupt(caught))
    }

    /// The signal that came since the last call.
    pub fn take(&self) -> Option<i32> {
        Some(self.0.swap(0, Ordering::Relaxed) as i32).filter(|&signal| signal != 0)
    }
}

/// Leaves out what was inherited as ignored, as under `nohup`.
pub fn unless_ignored(signals: impl IntoIterator<Item = i32>) -> impl Iterator<Item = i32> {
    let status = Process {
        pid: std::process::id(),
    }
    .status();
    signals
        .into_iter()
        .filter(move |&signal| !status.as_ref().is_some_and(|status| status.ignores(signal)))
}

/// Ends this process by a signal, so that a shell sees what it would have seen without us.
pub fn die_of(signal: i32) -> ! {
    // A core dump of ours would only hide the child's.
    let _ = rustix::process::setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            maximum: Some(0),
        },
    );
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    std::process::exit(128 + signal)
}
