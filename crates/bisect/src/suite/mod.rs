//! The search that gives a verdict for each test of a suite.

mod doubts;
mod explain;
mod runs;
mod verdicts;

use idhash_report::render::bisect::Remark;
use idhash_report::{Bisect, BisectOutcome, TestOutcome};

pub use self::runs::first_job;
pub use self::verdicts::sum_up;

use self::explain::Explanations;
use self::runs::SuiteRuns;
use self::verdicts::Sweeps;
use crate::error::{Error, Halt, unless_stopped};
use crate::gate::leave_open;
use crate::request::Compare;
use crate::runs::runner::Runner;
use crate::search::seeding::OWN_ORDER;
use crate::search::suite::Finding;

pub struct Examined {
    pub report: Bisect,
    /// Nothing was found, but some seeds gave the build failures that are in no report.
    pub hides_failures: bool,
}

pub fn examine(runner: &mut Runner, compare: &Compare) -> Result<Examined, Error> {
    let request = runner.request;
    let mut runs = SuiteRuns::new(runner);
    let (mut sweeps, mut explanations) = (Sweeps::default(), Explanations::default());
    let is_finished = unless_stopped(search(&mut runs, &mut sweeps, &mut explanations))?.is_some();

    let mut report = request.report(compare, sweeps.first.seeds());
    runs.doubts.settle(&sweeps.first);
    report.tests = verdicts::of_tests(&sweeps, &runs, &explanations);
    sum_up(&mut report);
    let count = |outcome| {
        report
            .tests
            .iter()
            .filter(|test| test.outcome == outcome)
            .count() as u64
    };
    let (passed, undecided) = (
        count(TestOutcome::Independent),
        count(TestOutcome::Undecided),
    );
    if let Some(stop) = runs.runner.why_stopped() {
        leave_open(&mut report, stop);
    } else if !is_finished && undecided > 0 {
        leave_open(&mut report, Remark::NotExplained);
    }
    for doubt in runs.doubts.remarks(request, &runs.roster) {
        leave_open(&mut report, doubt);
    }
    if undecided > 0 && !report.incomplete {
        leave_open(&mut report, Remark::OpenTests(undecided));
    } else if passed == 0 && report.outcome == BisectOutcome::Independent {
        leave_open(&mut report, Remark::NoTestPassed);
    }
    if is_finished
        && report
            .culprits
            .iter()
            .any(|it| it.stacks.is_empty() || !runs.has_every_stack)
    {
        report.notes.push(Remark::MissingReads.into());
    }
    report
        .notes
        .extend(runs.remarks.iter().cloned().map(String::from));
    let hides_failures = report.outcome == BisectOutcome::Undecided
        && runs.doubts.has_failures_by_seed(&sweeps.first);
    Ok(Examined {
        report,
        hides_failures,
    })
}

fn search(
    runs: &mut SuiteRuns,
    sweeps: &mut Sweeps,
    explanations: &mut Explanations,
) -> Result<(), Halt> {
    let request = runs.runner.request;
    sweeps.first.run(runs, &request.own_seeds(), None)?;
    let failed = sweeps.first.failed();
    runs.runner
        .tell(verdicts::listing(&sweeps.first, &runs.roster, &failed));
    // A shard's few seeds can all be bad ones, and a latent order hides whether today's JVMs fail a test too.
    let lacks_a_good_seed = request.shard.is_some()
        && failed
            .iter()
            .any(|&test| sweeps.first.finding(test) == Finding::Failing);
    let needs_real_sweep =
        !failed.is_empty() && (request.shuffle.has_latent() || lacks_a_good_seed);
    sweeps.pending.clone_from(&failed);
    if !request.explains {
        return Err(Halt::Stopped);
    }
    if !needs_real_sweep {
        sweeps.pending.clear();
        return explanations.explain(runs, &mut sweeps.first);
    }

    runs.keying.shuffle = request.shuffle.without_latent();
    let mut seeds = request.all_seeds();
    if request.shuffle.has_latent() && !seeds.contains(&OWN_ORDER) {
        seeds.push(OWN_ORDER);
    }
    sweeps.real.run(runs, &seeds, Some(&failed))?;
    sweeps
        .pending
        .retain(|&test| sweeps.real.finding(test) == Finding::Independent);
    explanations.explain(runs, &mut sweeps.real)?;

    // These failed in the first sweep, and under no order that today's JVMs give.
    if request.shuffle.has_latent() && !sweeps.pending.is_empty() {
        sweeps
            .pending
            .retain(|&test| sweeps.real.finding(test) == Finding::Independent);
        runs.keying.shuffle = request.shuffle;
        sweeps.latent = sweeps.first.of_latent(&sweeps.pending);
        explanations.explain(runs, &mut sweeps.latent)?;
    }
    sweeps.pending.clear();
    Ok(())
}
