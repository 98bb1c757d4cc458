//! The report that covers the JVM's whole life, and is written as it exits.

use std::sync::Mutex;

use super::guard::{print, warn};
use crate::features::run::Window;
use crate::features::{Agent, Result, census, lock};
use crate::jvmti::Jni;
use idhash_protocol::destination::Destination;
use idhash_protocol::options::Options;
use idhash_protocol::wire::Stacks;
use idhash_report::render::{self, AgentFormat};

pub struct ReportPlan {
    file: Option<Destination>,
    format: AgentFormat,
    stacks: Stacks,
    /// If one is wanted, whether it can be taken.
    census: Option<Result<()>>,
}

static OPEN: Mutex<Option<(ReportPlan, Window)>> = Mutex::new(None);

impl ReportPlan {
    /// Opens the file now, so that a bad path shows at the start. What it holds stays until there is a new report.
    pub fn of(options: &Options) -> Result<Option<ReportPlan>> {
        let open = |path| {
            let file = Destination::open(path);
            file.map_err(|error| {
                format!("cannot write file={path:?}: {error}; give a path in a writable folder")
            })
        };
        let file = options.file.as_deref().map(open).transpose()?;
        let stacks = if options.reads.is_some() {
            Stacks::All
        } else {
            options.stacks
        };
        Ok(options.wants_report().then(|| ReportPlan {
            file,
            format: options.format(),
            stacks,
            census: options.census.then_some(Ok(())),
        }))
    }

    pub fn begin(self, agent: &'static Agent) {
        let window = Window::open(agent, self.stacks);
        *lock(&OPEN) = Some((self, window));
    }
}

/// Takes now the heap that the report needs. At exit the collector may have stopped, and never give any.
pub fn prepare(agent: &'static Agent, jni: Jni) {
    if lock(&OPEN)
        .as_ref()
        .is_some_and(|(plan, _)| plan.census.is_some())
    {
        let ready = census::prepare(agent, jni);
        lock(&OPEN)
            .iter_mut()
            .for_each(|(plan, _)| plan.census = Some(ready.clone()));
    }
}

pub fn is_open() -> bool {
    lock(&OPEN).is_some()
}

pub fn finish(agent: &'static Agent, jni: Jni) {
    let Some((plan, window)) = lock(&OPEN).take() else {
        return;
    };
    let mut run = window.close(agent.describe());
    match plan
        .census
        .map(|ready| ready.and_then(|()| census::take_at_exit(agent, jni)))
        .transpose()
    {
        Ok(census) => run.census = census,
        Err(reason) => run.notes.push(format!("no census: {reason}")),
    }
    let text = render::render_run(run, plan.format);
    match plan.file.map(|file| file.write(text.as_bytes())) {
        Some(Ok(())) => {}
        Some(Err(error)) => {
            warn(format!(
                "cannot write the report's file: {error}; here it is instead"
            ));
            print(&text);
        }
        None => print(&text),
    }
}
