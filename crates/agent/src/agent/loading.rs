//! How the agent is loaded: with the JVM, or into one that is already running.

use std::sync::Mutex;

use super::guard::{exit, print, warn};
use super::requests::Host;
use super::state::{self, Job, LOADED, Loaded, START, Start};
use super::{events, exit_report, hook, live, maps, socket};
use crate::features::{Agent, Result, lock};
use crate::in_vm::library::Library;
use crate::in_vm::memory::OwnMemory;
use crate::in_vm::{boot, generator};
use crate::jvmti::{Capability, Event, JavaVm, Jni, Jvmti};
use idhash_header::hash::strategy::Strategy;
use idhash_hotspot::runtime::tables::Tables;
use idhash_protocol::options::{HELP, Options};

fn load(vm: JavaVm) -> Result<&'static Loaded> {
    LOADED.get_or_try_init(|| {
        let library = Library::of(vm)?;
        let tables = Tables::read(&OwnMemory, &library)?;
        let hash = generator::hash_function(&library)?;
        let jvmti = Jvmti::new(vm)?;
        events::set_callbacks(jvmti)?;
        jvmti.add(&[
            Capability::GarbageCollectionEvents,
            Capability::SourceFileName,
            Capability::LineNumbers,
        ])?;
        jvmti.set_enabled(Event::GarbageCollectionStart, true)?;
        jvmti.set_enabled(Event::VmDeath, true)?;
        Ok(Loaded {
            vm,
            jvmti,
            library,
            tables,
            hash,
        })
    })
}

/// An error stops the JVM.
pub fn on_load(vm: JavaVm, options: &[u8]) -> Result<()> {
    let options = Options::parse(options, std::process::id())?;
    if options.help {
        print(HELP);
        exit(0);
    }
    if START.get().is_some() {
        if options.chooses_hashes() {
            return Err("the agent is loaded twice; give seed and collide to the first".to_owned());
        }
        warn("the agent is loaded twice; the options of the second are ignored");
        return Ok(());
    }
    let job = Job::of(&options)?;
    let start = START.get_or_init(|| Start {
        options,
        job: Mutex::new(None),
    });
    match load(vm).and_then(|loaded| prepare(loaded, &start.options)) {
        Ok(()) => *lock(&start.job) = Some(job),
        Err(reason) => state::give_up(&reason),
    }
    Ok(())
}

fn prepare(loaded: &Loaded, options: &Options) -> Result<()> {
    let jvmti = loaded.jvmti;
    if let Some(strategy) = options.strategy {
        generator::set_strategy(&loaded.tables, strategy)?;
    }
    let flag = loaded
        .tables
        .int_flag("hashCode")
        .ok_or("it has no flag hashCode")?;
    if options.chooses_hashes() && Strategy::of_flag(flag.into()) != Strategy::Xorshift {
        warn(format!(
            "-XX:hashCode={flag} is overridden, since seed and collide choose the hashes"
        ));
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
    if options.shuffle.maps {
        maps::prepare(jvmti)?;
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
    Ok(jvmti.set_enabled(Event::VmInit, true)?)
}

/// The agent of a running JVM, started now if it was not loaded before.
pub fn running(vm: JavaVm, jni: Jni) -> Result<&'static Agent> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = lock(&STARTING);
    if let Some(agent) = state::agent() {
        return Ok(agent);
    }
    let agent = load(vm)
        .and_then(|loaded| loaded.learn(jni))
        .map_err(|reason| state::not_understood(&reason))?;
    live::open(agent, jni);
    Ok(agent)
}

pub fn on_attach(vm: JavaVm, options: &[u8]) -> Result<()> {
    let options = Options::parse(options, std::process::id())?;
    if options.help {
        print(HELP);
        return Ok(());
    }
    if options.chooses_hashes() || options.strategy.is_some() || options.reads.is_some() {
        return Err(
            "seed, collide, reads and strategy work only from a JVM's start; use -agentpath"
                .to_owned(),
        );
    }
    if !options.wants_report() {
        // From JDK 21 on, a JVMTI environment slows virtual threads for good, so none is taken until a request needs it.
        let listening = socket::listen(Host {
            vm,
            agent: Box::new(move |jni| running(vm, jni)),
        });
        return listening
            .map_err(|error| format!("the command line cannot reach this JVM: {error}"));
    }
    let attach = |jni: Jni| {
        let agent = running(vm, jni)?;
        if exit_report::is_open() {
            return Err("the agent is already checking this JVM; use `idhash watch`".to_owned());
        }
        hook::install(jni)?;
        Job::of(&options)?
            .begin(agent)
            .inspect(|()| exit_report::prepare(agent, jni))
    };
    vm.attached(c"idhash", attach)?
}
