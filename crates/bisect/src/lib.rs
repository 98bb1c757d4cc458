//! Finding the tests and results that depend on a hash or an order that the JVM chooses, and the lines to mend.
//!
//! `search` chooses the runs, `runs` makes them, `results` reads what they wrote, and `blame` finds the lines. `whole`
//! and `suite` put those together, for a command with one result and for one with tests.

#![forbid(unsafe_code)]

mod blame;
mod error;
pub mod gate;
mod request;
mod results;
mod runs;
mod search;
pub mod shards;
mod suite;
mod whole;

use idhash_report::Bisect;
use idhash_report::render::bisect::{Notice, Remark};

pub use error::Error;
pub use request::{Compare, Listener, Request, Share};
pub use runs::build_tool;

use self::runs::runner::Runner;
use self::suite::Examined;

pub struct Investigation {
    pub report: Bisect,
    /// The signal that cut the search short.
    pub signal: Option<i32>,
}

/// However it ends, the user's files are back in place by then.
pub fn investigate(request: &Request, listener: &dyn Listener) -> Result<Investigation, Error> {
    request.check()?;
    let mut runner = Runner::new(request, listener)?;
    let mut report = match &request.compare {
        Some(compare @ Compare::Tests(_)) => suite::examine(&mut runner, compare)?.report,
        Some(compare) => whole::examine(&mut runner, compare)?,
        None => examine_as_it_suits(&mut runner)?,
    };
    report.runs = runner.count();
    report
        .notes
        .extend(runner.remarks().into_iter().map(String::from));
    Ok(Investigation {
        report,
        signal: runner.signal(),
    })
}

/// Compares the tests if the command writes test reports, and else its exit status. The two take other hashes from a
/// seed, so a wrong guess costs one run.
fn examine_as_it_suits(runner: &mut Runner) -> Result<Bisect, Error> {
    let tests = Compare::Tests(None);
    let is_tool = build_tool::Tool::of(&runner.request.command).is_some();
    let first = if is_tool {
        suite::first_job(runner.request)
    } else {
        whole::first_job(runner.request)
    };
    let writes_reports = runner.preview(first)?;
    if !writes_reports.unwrap_or(is_tool) {
        return whole::examine(runner, &Compare::Status);
    }
    let Examined {
        report,
        hides_failures,
    } = suite::examine(runner, &tests)?;
    if !hides_failures || runner.why_stopped().is_some() || runner.request.shard.is_some() {
        return Ok(report);
    }
    runner.tell(Notice::Remark(Remark::ComparedStatus));
    let mut by_status = whole::examine(runner, &Compare::Status)?;
    if by_status.outcome != idhash_report::BisectOutcome::Dependent {
        return Ok(report);
    }
    by_status.notes.push(Remark::ComparedStatus.into());
    Ok(by_status)
}
