//! How the agent comes to life: with the JVM, in steps, or all at once in a JVM that is already running.

use std::sync::Mutex;

use once_cell::sync::OnceCell;

use super::lifetime::{self, Plan};
use super::{events, hook, orders, print, socket, warn};
use crate::hash::strategy::Strategy;
use crate::hotspot::library::Library;
use crate::hotspot::tables::Tables;
use crate::hotspot::{HotSpot, boot, generator};
use crate::jvmti::{Capability, Event, JavaVm, Jni, Jvmti, Method, Result};
use crate::protocol::options::{HELP, Options};
use crate::service::control::{self, Rules};
use crate::service::{Agent, layout, lock};

/// Set once the JVM has passed the proof.
pub static AGENT: OnceCell<Agent> = OnceCell::new();

static LOADED: OnceCell<Loaded> = OnceCell::new();

/// The options of `-agentpath`, and what they ask for until the JVM has come far enough.
static OPTIONS: OnceCell<Options> = OnceCell::new();
static WAITING: Mutex<Option<Job>> = Mutex::new(None);

/// What can be had before the JVM has a heap.
struct Loaded {
    vm: JavaVm,
    jvmti: Jvmti,
    library: Library,
    tables: Tables,
}

struct Job {
    plan: Option<Plan>,
    rules: Rules,
}

impl Job {
    fn of(options: &Options) -> Result<Job> {
        Ok(Job { rules: Rules::read(options)?, plan: Plan::of(options)? })
    }

    fn begin(self, agent: &Agent) -> Result<()> {
        self.rules.apply(agent)?;
        self.plan.into_iter().for_each(Plan::begin);
        Ok(())
    }
}

fn load(vm: JavaVm) -> Result<&'static Loaded> {
    LOADED.get_or_try_init(|| {
        let library = Library::of(vm)?;
        let tables = Tables::read(&library)?;
        hook::set_original(generator::hash_function(&library)?);
        let jvmti = Jvmti::new(vm)?;
        events::set_callbacks(jvmti)?;
        jvmti.add(&[Capability::GarbageCollectionEvents, Capability::SourceFileName, Capability::LineNumbers])?;
        jvmti.set_enabled(Event::GarbageCollectionStart, true)?;
        jvmti.set_enabled(Event::VmDeath, true)?;
        Ok(Loaded { vm, jvmti, library, tables })
    })
}

fn learn(loaded: &'static Loaded, jni: Jni) -> Result<Agent> {
    let hotspot = HotSpot::learn(jni, &loaded.library, &loaded.tables)?;
    Ok(Agent { vm: loaded.vm, jvmti: loaded.jvmti, hotspot, version: OnceCell::new(), install_hook: hook::install })
}

/// An error stops the JVM.
pub fn on_load(vm: JavaVm, options: &[u8]) -> Result<()> {
    let options = Options::parse(options, std::process::id())?;
    if options.help {
        print(HELP);
        exit(0);
    }
    if OPTIONS.get().is_some() {
        if options.chooses_hashes() {
            return Err("the agent is loaded twice; give seed and collide to the first".to_owned());
        }
        warn("the agent is loaded twice; the options of the second are ignored");
        return Ok(());
    }
    let job = Job::of(&options)?;
    let options = OPTIONS.get_or_init(|| options);
    match load(vm).and_then(|loaded| prepare(loaded, options)) {
        Ok(()) => *lock(&WAITING) = Some(job),
        Err(reason) => give_up(&reason),
    }
    Ok(())
}

fn prepare(loaded: &Loaded, options: &Options) -> Result<()> {
    let jvmti = loaded.jvmti;
    if let Some(strategy) = options.strategy {
        generator::set_strategy(&loaded.tables, strategy)?;
    }
    let flag = loaded.tables.int_flag("hashCode").ok_or("it has no flag hashCode")?;
    if options.chooses_hashes() && Strategy::of_flag(flag.into()) != Strategy::Xorshift {
        warn(&format!("-XX:hashCode={flag} is overridden, since seed and collide choose the hashes"));
        generator::set_strategy(&loaded.tables, Strategy::Xorshift.number().into())?;
    }
    if options.seed.is_some() {
        boot::disable_class_data_sharing(&loaded.library, &loaded.tables);
        jvmti.set_enabled(Event::ClassLoad, true)?;
        // JDK 8 has no early start, and needs none: its linking hashes nothing.
        if jvmti.add(&[Capability::EarlyVmStart]).is_ok() {
            jvmti.set_enabled(Event::VmStart, true)?;
        }
    }
    if options.reads.is_some() {
        // Only one agent can have breakpoints, and a debugger that finds them taken stops the JVM.
        let _ = jvmti.reserve(&[Capability::BreakpointEvents]);
        boot::show_every_read(&loaded.tables);
    }
    if options.reads.is_some() || options.key_by_test {
        jvmti.add(&[Capability::LocalVariables])?;
    }
    jvmti.add(&[Capability::NativeMethodBindEvents])?;
    jvmti.set_enabled(Event::NativeMethodBind, true)?;
    jvmti.set_enabled(Event::VmInit, true)
}

/// The function that a seed has bound in place of a native method's.
pub fn replacement(method: Method, address: u64) -> Option<*const ()> {
    let loaded = LOADED.get()?;
    orders::replacement(loaded.jvmti, &loaded.library, OPTIONS.get()?, method, address)
}

/// The first moment at which JNI works, in a JVM that the agent was loaded with.
pub fn begin(jni: Jni) -> Option<&'static Agent> {
    let job = lock(&WAITING).take();
    if let Some((job, loaded)) = job.zip(LOADED.get())
        && let Err(reason) = learn(loaded, jni).and_then(|agent| job.begin(AGENT.get_or_init(|| agent)))
    {
        give_up(&reason);
    }
    AGENT.get()
}

pub fn on_started(jni: Jni) {
    let Some((agent, options)) = begin(jni).zip(OPTIONS.get()) else { return };
    let started = || {
        hook::bind_now(jni)?;
        // The natives that define hidden classes are bound when they are first called.
        agent.jvmti.set_enabled(Event::NativeMethodBind, options.seed.is_some())?;
        hook::install(jni)?;
        control::on_started(agent, jni)?;
        if options.reads.is_none() {
            return Ok(());
        } else if agent.jvmti.add(&[Capability::BreakpointEvents]).is_err() {
            warn("a debugger has the JVM's breakpoints, so reads= cannot show where a table is iterated");
        }
        control::trace::begin(agent, jni)
    };
    if let Some(file) = &options.layout {
        agent.learn_version(jni);
        return layout::answer(agent, jni, file).unwrap_or_else(|problem| warn(&problem));
    }
    go_live(agent, jni);
    lifetime::prepare(agent, jni);
    started().unwrap_or_else(|reason: String| give_up(&reason));
}

fn go_live(agent: &'static Agent, jni: Jni) {
    agent.hotspot.prove_fast_reads(jni, agent.jvmti);
    agent.learn_version(jni);
    if let Err(error) = socket::listen(agent) {
        warn(&format!("the command line cannot reach this JVM: {error}"));
    }
}

/// The agent of a running JVM, started now if it was not loaded before.
pub fn running(vm: JavaVm, jni: Jni) -> Result<&'static Agent> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = lock(&STARTING);
    if let Some(agent) = AGENT.get() {
        return Ok(agent);
    }
    let learned = load(vm).and_then(|loaded| learn(loaded, jni)).map_err(|reason| not_understood(&reason))?;
    let agent = AGENT.get_or_init(|| learned);
    go_live(agent, jni);
    Ok(agent)
}

pub fn on_attach(vm: JavaVm, options: &[u8]) -> Result<()> {
    let options = Options::parse(options, std::process::id())?;
    if options.help {
        print(HELP);
        return Ok(());
    }
    if options.chooses_hashes() || options.strategy.is_some() || options.reads.is_some() {
        return Err("seed, collide, reads and strategy work only from a JVM's start; use -agentpath".to_owned());
    }
    let attach = |jni: Jni| {
        let agent = running(vm, jni)?;
        if !options.wants_report() {
            return Ok(());
        } else if lifetime::is_open() {
            return Err("the agent is already checking this JVM; use `idhash watch`".to_owned());
        }
        hook::install(jni)?;
        Job::of(&options)?.begin(agent).inspect(|()| lifetime::prepare(agent, jni))
    };
    vm.with_current(attach).ok_or("the agent was not attached by a Java thread")?
}

fn not_understood(reason: &str) -> String {
    format!("this JVM is not understood: {reason}")
}

/// The application runs on, unless it would run without the hashes that were asked for.
fn give_up(reason: &str) {
    if OPTIONS.get().is_some_and(Options::chooses_hashes) {
        warn(&format!("cannot choose hashes, so the JVM is stopped; {}", not_understood(reason)));
        exit(1);
    }
    warn(&format!("{}; the application runs on unchecked", not_understood(reason)));
}

fn exit(status: i32) -> ! {
    // SAFETY: ends the process without running the destructors of a JVM that is half started.
    unsafe { libc::_exit(status) }
}
