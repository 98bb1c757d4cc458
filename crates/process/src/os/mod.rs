//! What the command line needs from Linux: other processes, credentials, signals and children.

pub mod children;
pub mod credentials;
pub mod headroom;
pub mod memory;
pub mod pace;
pub mod pause;
pub mod process;
pub mod resident;
pub mod scratch;
pub mod signals;
pub mod socket;
pub mod stop;
pub mod stop_each;
pub mod threads;

use std::thread;
use std::time::{Duration, Instant};

/// Asks until there is an answer or `patience` is used up. It asks at least once.
pub fn poll<T>(patience: Duration, mut ask: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let answer = ask();
        if answer.is_some() || start.elapsed() >= patience {
            return answer;
        }
        thread::sleep(
            (start.elapsed() / 20).clamp(Duration::from_millis(2), Duration::from_millis(50)),
        );
    }
}
