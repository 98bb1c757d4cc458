//! What the JVM's callbacks share, since JVMTI passes them nothing of ours. It is filled in steps as the JVM starts.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::sync::OnceCell;

use super::exit_report::ReportPlan;
use super::guard::{exit, warn};
use crate::features::control::Rules;
use crate::features::{Agent, Result, lock};
use crate::in_vm::generator::HashFunction;
use crate::in_vm::library::Library;
use crate::jvmti::{JavaVm, Jni, Jvmti};
use idhash_hotspot::runtime::tables::Tables;
use idhash_protocol::options::Options;

/// Set if the JVM was started with the agent.
pub static START: OnceCell<Start> = OnceCell::new();
pub static LOADED: OnceCell<Loaded> = OnceCell::new();
/// Set once the JVM has passed the proof.
static AGENT: (OnceCell<Agent>, AtomicBool) = (OnceCell::new(), AtomicBool::new(false));

/// With a flag of its own, since the hook cannot afford the call that `OnceCell::get` is compiled to.
#[inline(always)]
pub fn agent() -> Option<&'static Agent> {
    if AGENT.1.load(Ordering::Acquire) {
        // SAFETY: the flag is set after the cell.
        Some(unsafe { AGENT.0.get_unchecked() })
    } else {
        None
    }
}

pub struct Start {
    pub options: Options,
    /// What the options ask for, until the JVM has come far enough.
    pub job: Mutex<Option<Job>>,
}

/// What can be had before the JVM has a heap.
pub struct Loaded {
    pub vm: JavaVm,
    pub jvmti: Jvmti,
    pub library: Library,
    pub tables: Tables<'static>,
    pub hash: HashFunction,
}

pub struct Job {
    plan: Option<ReportPlan>,
    rules: Rules,
}

impl Job {
    pub fn of(options: &Options) -> Result<Job> {
        Ok(Job {
            rules: Rules::read(options)?,
            plan: ReportPlan::of(options)?,
        })
    }

    pub fn begin(self, agent: &'static Agent) -> Result<()> {
        self.rules.apply(agent)?;
        self.plan.into_iter().for_each(|plan| plan.begin(agent));
        Ok(())
    }
}

impl Loaded {
    pub fn learn(&'static self, jni: Jni) -> Result<&'static Agent> {
        let learned = Agent::learn(self.vm, self.jvmti, jni, &self.library, &self.tables)?;
        let agent = AGENT.0.get_or_init(|| learned);
        AGENT.1.store(true, Ordering::Release);
        Ok(agent)
    }
}

/// The first moment at which JNI works, in a JVM that the agent was loaded with.
pub fn begin(jni: Jni) -> Option<&'static Agent> {
    let job = START.get().and_then(|start| lock(&start.job).take());
    if let Some((job, loaded)) = job.zip(LOADED.get())
        && let Err(reason) = loaded.learn(jni).and_then(|agent| job.begin(agent))
    {
        give_up(&reason);
    }
    agent()
}

pub fn not_understood(reason: &str) -> String {
    format!("this JVM is not understood: {reason}")
}

/// The application runs on, unless it would run without the hashes that were asked for.
pub fn give_up(reason: &str) {
    if START
        .get()
        .is_some_and(|start| start.options.chooses_hashes())
    {
        warn(format!(
            "cannot choose hashes, so the JVM is stopped; {}",
            not_understood(reason)
        ));
        exit(1);
    }
    warn(format!(
        "{}; the application runs on unchecked",
        not_understood(reason)
    ));
}
