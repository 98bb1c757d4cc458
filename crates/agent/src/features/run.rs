//! A window of time in which hashes are checked: a JVM's whole life, or a `watch`.

use std::cmp::Reverse;
use std::time::Instant;

use super::modes::Mode;
use super::stacks::Recording;
use super::{Agent, class_names, control, lock};
use crate::jvmti::RawFrame;
use crate::profile::ClassId;
use crate::profile::stacks::StackTable;
use crate::profile::tally::Totals;
use idhash_header::hash::quality::Quality;
use idhash_header::hash::strategy::Strategy;
use idhash_protocol::wire::Stacks;
use idhash_report::{Event, HashedClass, Run, Vm};

const SAMPLES: usize = 4;

pub struct Window {
    agent: &'static Agent,
    opened: Instant,
    before: Totals,
    first_recent: usize,
    stacks: Stacks,
    recording: Option<Recording>,
}

impl Window {
    pub fn open(agent: &'static Agent, stacks: Stacks) -> Window {
        let (before, first_recent) = (Totals::now(), agent.recent.begin());
        let recording = (stacks != Stacks::Off)
            .then(|| agent.stacks.begin(&agent.modes, stacks == Stacks::All));
        let mut open = lock(&agent.open_windows);
        *open += 1;
        agent.modes.set(Mode::Count, true);
        agent.modes.set(Mode::KeepRecent, true);
        Window {
            agent,
            opened: Instant::now(),
            before,
            first_recent,
            stacks,
            recording,
        }
    }

    /// Calls nothing in the JVM, so it works while that is exiting.
    pub fn close(mut self, vm: Vm) -> Run {
        let (agent, table) = (self.agent, self.end_recording());
        let totals = Totals::now().since(&self.before);
        let exact =
            (self.stacks == Stacks::Sampled).then_some(|class, event| totals.of(class, event));
        let (stacks, stack_recording) = table
            .map(|table| table.report(|id| agent.class_names.name(id), exact))
            .unzip();

        let mut hashed: Vec<_> = totals
            .classes()
            .map(|id| (id, hashed_class(agent, &totals, id)))
            .collect();
        hashed.sort_by_cached_key(|(_, class)| {
            (Reverse((class.hashed, class.rereads)), class.name.clone())
        });
        Run {
            vm: Vm {
                strategy: Some(agent.generators.flag()),
                ..vm
            },
            watched: false,
            seconds: self.opened.elapsed().as_secs_f64(),
            hashes: totals.hashes(),
            quality: Quality::of(
                &agent.recent.since(self.first_recent),
                agent.jvm.settings.mark.hash.width,
            ),
            samples: hashed
                .iter()
                .filter_map(|&(id, _)| agent.class_names.sample(id))
                .take(SAMPLES)
                .collect(),
            notes: notes(agent, hashed.iter().any(|&(id, _)| id == 0)),
            classes: hashed.into_iter().map(|(_, class)| class).collect(),
            stacks: stacks.unwrap_or_default(),
            stack_recording,
            control: control::report(agent),
            census: None,
        }
    }

    fn end_recording(&mut self) -> Option<StackTable<RawFrame>> {
        self.agent
            .stacks
            .end(&self.agent.modes, self.recording.take()?)
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        self.end_recording();
        let agent = self.agent;
        let mut open = lock(&agent.open_windows);
        *open -= 1;
        if *open == 0 {
            agent.modes.set(Mode::Count, false);
            agent.modes.set(Mode::KeepRecent, false);
        }
    }
}

fn hashed_class(agent: &Agent, totals: &Totals, id: ClassId) -> HashedClass {
    let (inflations, revocations) = (totals.of(id, Event::Inflate), totals.of(id, Event::Revoke));
    HashedClass {
        name: agent.class_names.name(id),
        hashed: totals.of(id, Event::Assign) + inflations + revocations,
        rereads: totals.of(id, Event::Reread),
        inflations,
        revocations,
    }
}

fn notes(agent: &Agent, has_unnamed: bool) -> Vec<String> {
    let generators = agent.generators;
    let strategy = generators.strategy();
    let mut notes = control::notes();
    if strategy.is_shared() && !generators.shared_is_exact {
        notes.push(
            "libjvm does not show the generator's state, so it was recovered from observed values; a value that does \
             not follow from them is unverifiable, never a mismatch"
                .to_owned(),
        );
    }
    if strategy == Strategy::Xorshift && !generators.knows_threads() {
        notes.push(
            "the threads' xorshift state was not found, so its values cannot be verified"
                .to_owned(),
        );
    }
    if !agent.objects.has_fast_reads() {
        notes
            .push("headers were read by system call, which makes each hash slower: libjvm is stripped, and the JVM runs with a \
             debugger, another native agent or -Xcheck:jni".to_owned());
    }
    if agent.stacks.cache.was_wrong() {
        notes.push(
            "a remembered stack differed from the JVM's own walk, so some counts may be on the wrong stack".to_owned(),
        );
    }
    if has_unnamed {
        notes.push(format!(
            "classes beyond the first {} are counted together as {}",
            ClassId::MAX,
            class_names::UNNAMED
        ));
    }
    notes
}
