//! The agent's means of pausing its JVM, for one command at a time.

use std::sync::{MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use super::{Agent, Result, lock};
use crate::in_vm::pause::Pauser;
use crate::jvmti::Jni;

const PATIENCE_AT_EXIT: Duration = Duration::from_secs(2);

pub struct Turn<'t>(MutexGuard<'t, Option<Pauser>>);

impl std::ops::Deref for Turn<'_> {
    type Target = Pauser;

    fn deref(&self) -> &Pauser {
        self.0.as_ref().expect("a turn is given only with a pauser")
    }
}

fn with_pauser<'t>(
    agent: &'static Agent,
    jni: Jni,
    mut pauser: MutexGuard<'t, Option<Pauser>>,
) -> Result<Turn<'t>> {
    if pauser.is_none() {
        *pauser = Some(Pauser::new(agent.objects, jni, agent.jvmti)?);
    }
    Ok(Turn(pauser))
}

pub fn turn(agent: &'static Agent, jni: Jni) -> Result<Turn<'static>> {
    with_pauser(agent, jni, lock(&agent.pauser))
}

/// A command that waits for a collector which has stopped never ends its turn.
pub fn turn_at_exit(agent: &'static Agent, jni: Jni) -> Result<Turn<'static>> {
    let began = Instant::now();
    loop {
        match agent.pauser.try_lock() {
            Ok(pauser) => return with_pauser(agent, jni, pauser),
            Err(TryLockError::Poisoned(poisoned)) => {
                return with_pauser(agent, jni, poisoned.into_inner());
            }
            Err(_) if began.elapsed() > PATIENCE_AT_EXIT => {
                return Err("another command had the heap".to_owned());
            }
            Err(_) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}
