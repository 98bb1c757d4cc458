//! Threads that help during a pause. They start before it: starting one takes the dynamic loader's lock, which a thread
//! that the pause has stopped can hold.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

const STACK_BYTES: usize = 1 << 20;

type Job<'j> = &'j (dyn Fn() + Sync);

#[derive(Default)]
struct Board {
    job: Option<Job<'static>>,
    /// Counts the jobs, so that a helper takes each once.
    round: u64,
    busy: usize,
    dismissed: bool,
}

/// The default one has no helpers.
#[derive(Default)]
pub struct Crew {
    helpers: usize,
    board: Mutex<Board>,
    changed: Condvar,
}

impl Crew {
    /// Runs `work` with as many of these helpers as can be had.
    pub fn with<T>(helpers: usize, work: impl FnOnce(&Crew) -> T) -> T {
        struct Dismissal<'c>(&'c Crew);
        impl Drop for Dismissal<'_> {
            fn drop(&mut self) {
                self.0.post(|board| board.dismissed = true);
            }
        }
        let crew = Crew { helpers, ..Crew::default() };
        thread::scope(|scope| {
            let _at_the_end = Dismissal(&crew);
            for _ in 0..helpers {
                let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || crew.help());
            }
            work(&crew)
        })
    }

    pub fn size(&self) -> usize {
        self.helpers + 1
    }

    /// Runs `work` in this thread, and in each helper that turns up before that is done. `None` after a panic.
    pub fn share<T: Send>(&self, work: impl Fn() -> T + Sync) -> Option<Vec<T>> {
        let results = Mutex::new(Vec::new());
        let job = || {
            let result = catch_unwind(AssertUnwindSafe(&work)).ok();
            results.lock().unwrap_or_else(PoisonError::into_inner).push(result);
        };
        // SAFETY: the job does not unwind, and below it is withdrawn and every helper that took it is waited for.
        let lasting = unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(&job) };
        self.post(|board| (board.job, board.round) = (Some(lasting), board.round + 1));
        job();
        self.post(|board| board.job = None);
        drop(self.wait_until(|board| board.busy == 0));
        results.into_inner().ok()?.into_iter().collect()
    }

    fn help(&self) {
        let mut done = 0;
        loop {
            let mut board = self.wait_until(|board| board.dismissed || board.job.is_some() && board.round != done);
            let Some(job) = board.job else { return };
            (done, board.busy) = (board.round, board.busy + 1);
            drop(board);
            job();
            self.post(|board| board.busy -= 1);
        }
    }

    fn post(&self, change: impl FnOnce(&mut Board)) {
        change(&mut self.board.lock().unwrap_or_else(PoisonError::into_inner));
        self.changed.notify_all();
    }

    fn wait_until(&self, holds: impl Fn(&Board) -> bool) -> MutexGuard<'_, Board> {
        let board = self.board.lock().unwrap_or_else(PoisonError::into_inner);
        self.changed.wait_while(board, |board| !holds(board)).unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn every_helper_takes_each_job_and_a_panic_fails_only_its_own() {
        Crew::with(3, |crew| {
            let all = Barrier::new(4);
            assert_eq!(crew.share(|| assert!(!all.wait().is_leader())), None);
            assert_eq!(crew.share(|| all.wait()).map(|results| results.len()), Some(4));
        });
    }
}
