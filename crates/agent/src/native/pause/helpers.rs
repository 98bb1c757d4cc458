//! Threads that help during a pause. They start before it: starting one takes the dynamic loader's lock, which a thread
//! that the pause has stopped can hold.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use idhash_hotspot::heap::Workers;

const STACK_BYTES: usize = 1 << 20;

type Job<'j> = &'j (dyn Fn() + Sync);

#[derive(Default)]
struct State {
    job: Option<Job<'static>>,
    /// Counts the jobs, so that a helper takes each once.
    round: u64,
    busy: usize,
    is_stopped: bool,
}

#[derive(Default)]
pub struct Helpers {
    count: usize,
    state: Mutex<State>,
    changed: Condvar,
    turn: Mutex<()>,
}

impl Helpers {
    /// Runs `work` with as many of these helpers as can be had.
    pub fn with<T>(helpers: usize, work: impl FnOnce(&Helpers) -> T) -> T {
        struct Stop<'c>(&'c Helpers);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                self.0.post(|state| state.is_stopped = true);
            }
        }
        let all = Helpers { count: helpers, ..Helpers::default() };
        thread::scope(|scope| {
            let _at_the_end = Stop(&all);
            for _ in 0..helpers {
                let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || all.help());
            }
            work(&all)
        })
    }

    fn help(&self) {
        let mut done = 0;
        loop {
            let mut state = self.wait_until(|state| state.is_stopped || state.job.is_some() && state.round != done);
            let Some(job) = state.job else { return };
            (done, state.busy) = (state.round, state.busy + 1);
            drop(state);
            job();
            self.post(|state| state.busy -= 1);
        }
    }

    fn post(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner));
        self.changed.notify_all();
    }

    fn wait_until(&self, holds: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        self.changed.wait_while(state, |state| !holds(state)).unwrap_or_else(PoisonError::into_inner)
    }
}

impl Workers for Helpers {
    fn count(&self) -> usize {
        self.count + 1
    }

    /// In this thread, and in each helper that turns up before that is done.
    fn run(&self, work: &(dyn Fn() + Sync)) -> bool {
        let _one_job_at_a_time = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let has_panicked = AtomicBool::new(false);
        let job = || _ = has_panicked.fetch_or(catch_unwind(AssertUnwindSafe(work)).is_err(), Ordering::Relaxed);
        // SAFETY: the job does not unwind, and below it is withdrawn and every helper that took it is waited for.
        let lasting = unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(&job) };
        self.post(|state| (state.job, state.round) = (Some(lasting), state.round + 1));
        job();
        self.post(|state| state.job = None);
        drop(self.wait_until(|state| state.busy == 0));
        !has_panicked.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn every_helper_takes_each_job_and_a_panic_fails_only_its_own() {
        Helpers::with(3, |helpers| {
            let all = Barrier::new(4);
            assert!(!helpers.run(&|| assert!(!all.wait().is_leader())));
            assert!(helpers.run(&|| _ = all.wait()));
        });
    }
}
