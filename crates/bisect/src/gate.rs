//! Which reports fail a job.

use std::collections::HashSet;

use idhash_report::render::bisect::Remark;
use idhash_report::{Bisect, BisectOutcome, Culprit, TestOutcome, TestVerdict};

use crate::results::names;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    Passes,
    /// Something is dependent or unstable, and not excused.
    Finding,
    /// Nothing new was found, but the runs do not prove that there is nothing.
    Open,
}

pub fn judge(report: &Bisect) -> Judgement {
    let is_new = |test: &TestVerdict| match test.outcome {
        TestOutcome::Dependent => !test.known,
        TestOutcome::Unstable => !test.known && !report.allows_unstable,
        _ => false,
    };
    let has_finding = match report.outcome {
        _ if !report.tests.is_empty() => report.tests.iter().any(is_new),
        BisectOutcome::Dependent => !report.known,
        BisectOutcome::Unstable => !report.known && !report.allows_unstable,
        _ => false,
    };
    if has_finding {
        Judgement::Finding
    } else if report.incomplete || report.outcome == BisectOutcome::Undecided {
        Judgement::Open
    } else {
        Judgement::Passes
    }
}

/// Records that something is left open, which is the reason of a report that has found nothing.
pub(crate) fn leave_open(report: &mut Bisect, why: Remark) {
    report.incomplete = true;
    if report.outcome == BisectOutcome::Independent {
        report.outcome = BisectOutcome::Undecided;
        report.reason = Some(why.into());
    } else {
        report.notes.push(why.into());
    }
}

/// Marks the findings that the baseline has too.
pub fn mark_known(report: &mut Bisect, baseline: &Bisect) {
    if report.tests.is_empty() {
        let is_same = |one: &Culprit, other: &Culprit| {
            (one.source, &one.class, &one.represents)
                == (other.source, &other.class, &other.represents)
        };
        let has_culprits = report
            .culprits
            .iter()
            .all(|it| baseline.culprits.iter().any(|known| is_same(it, known)));
        let is_finding = matches!(
            report.outcome,
            BisectOutcome::Dependent | BisectOutcome::Unstable
        );
        report.known = is_finding
            && (report.outcome, &report.compare) == (baseline.outcome, &baseline.compare)
            && has_culprits
            && (!report.culprits.is_empty() || baseline.culprits.is_empty());
        return;
    }
    let findings = Vec::from_iter(
        baseline
            .tests
            .iter()
            .filter(|it| it.outcome <= TestOutcome::Unstable),
    );
    let [now, then] =
        [&*report, baseline].map(|it| HashSet::<_>::from_iter(it.tests.iter().map(names::exact)));
    for test in report.tests.iter_mut() {
        // A name that changes from run to run is in only one of the two reports.
        let is_same_test = |known: &TestVerdict| {
            let is_renamed =
                || !now.contains(&names::exact(known)) && !then.contains(&names::exact(test));
            names::exact(known) == names::exact(test)
                || names::loose(known) == names::loose(test) && is_renamed()
        };
        let covers = |known: &TestVerdict| match test.outcome {
            TestOutcome::Dependent => {
                known.outcome == TestOutcome::Dependent && (test.latent || !known.latent)
            }
            outcome => outcome == TestOutcome::Unstable && !known.latent,
        };
        test.known = findings
            .iter()
            .any(|known| covers(known) && is_same_test(known));
    }
}
