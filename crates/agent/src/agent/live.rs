//! What the agent does once the JVM has finished starting.

use super::guard::warn;
use super::requests::Host;
use super::state::{self, START};
use super::{exit_report, hook, maps, socket};
use crate::features::{Agent, control, layout};
use crate::jvmti::{Capability, Event, Jni};

pub fn on_started(jni: Jni) {
    let Some((agent, options)) = state::begin(jni).zip(START.get().map(|start| &start.options))
    else {
        return;
    };
    let started = || {
        hook::bind_now(jni)?;
        // The natives that define hidden classes are bound when they are first called.
        agent
            .jvmti
            .set_enabled(Event::NativeMethodBind, options.seed.is_some())?;
        hook::install(jni)?;
        control::on_started(agent, jni)?;
        if options.shuffle.maps {
            maps::install(agent, jni)?;
        }
        if options.reads.is_none() {
            return Ok(());
        } else if agent.jvmti.add(&[Capability::BreakpointEvents]).is_err() {
            warn(
                "a debugger has the JVM's breakpoints, so reads= cannot show where a table is iterated",
            );
        }
        control::trace::begin(agent, jni)
    };
    if let Some(file) = &options.layout {
        agent.learn_version(jni);
        return layout::question::answer(agent, jni, file).unwrap_or_else(warn);
    }
    open(agent, jni);
    exit_report::prepare(agent, jni);
    started().unwrap_or_else(|reason: String| state::give_up(&reason));
}

/// Opens the agent to the command line.
pub fn open(agent: &'static Agent, jni: Jni) {
    agent.objects.find_fast_reads(jni, agent.jvmti);
    agent.learn_version(jni);
    if let Err(error) = socket::listen(Host {
        vm: agent.vm,
        agent: Box::new(move |_| Ok(agent)),
    }) {
        warn(format!("the command line cannot reach this JVM: {error}"));
    }
}
