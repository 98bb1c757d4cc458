//! The search for a command that has one result: its exit status, its output, or a file.

mod signs;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;

use idhash_header::hash::group::Group;
use idhash_header::hash::shuffle::Shuffle;
use idhash_report::render::bisect::{Errand, Notice, Refusal, Remark, Step};
use idhash_report::{Bisect, BisectOutcome, RunOutput};

use self::signs::Signs;
use crate::blame::owner::Viewpoint;
use crate::blame::readers::Trace;
use crate::blame::sources::Sources;
use crate::error::{Error, Halt, unless_stopped};
use crate::gate::leave_open;
use crate::request::{Compare, Request};
use crate::results::content;
use crate::results::excerpt::Excerpts;
use crate::runs::build_tool;
use crate::runs::ended::Ended;
use crate::runs::job::{Job, Keying};
use crate::runs::runner::Runner;
use crate::search::lines::{self, LineSearch};
use crate::search::seeding::{OWN_ORDER, Seeding};
use crate::search::whole::{Dependence, Seen, Subject, Verdict, search};

/// A run's result, as far as it is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Fingerprint {
    Status(i32),
    Content(u64),
    NotWritten,
    TimedOut,
}

struct Whole<'r, 'a> {
    runner: &'r mut Runner<'a>,
    compare: &'r Compare,
    words: Vec<OsString>,
    keying: Keying,
    /// The result of each seed that has been tried.
    tried: BTreeMap<i64, Fingerprint>,
    /// The last run that gave each result.
    latest: HashMap<Fingerprint, (Seeding, Ended)>,
    signs: Signs,
}

/// The seed that the others are compared with, in every shard.
fn reference_seed(request: &Request) -> i64 {
    if request.shuffle.has_latent() {
        OWN_ORDER
    } else {
        request.first_seed
    }
}

/// The first run of a search by exit status.
pub fn first_job(request: &Request) -> Job {
    let (seed, keying) = (
        reference_seed(request),
        Keying {
            shuffle: request.shuffle,
            by_test: false,
        },
    );
    Job::new(
        &request.command,
        Some(&Seeding::of(seed)),
        keying,
        Errand::Whole {
            step: Step::TrySeed,
            seed,
            other: None,
        },
    )
}

pub fn examine(runner: &mut Runner, compare: &Compare) -> Result<Bisect, Error> {
    let request = runner.request;
    // What a build prints or writes can come from Gradle's own JVM, and from any task.
    let afresh = ["--no-daemon".as_ref(), "--rerun-tasks".as_ref()];
    let words = build_tool::with_gradle_options(
        &request.command,
        if *compare == Compare::Status {
            &[]
        } else {
            &afresh
        },
    );
    let keying = Keying {
        shuffle: request.shuffle,
        by_test: false,
    };
    let mut whole = Whole {
        runner,
        compare,
        words,
        keying,
        tried: BTreeMap::new(),
        latest: HashMap::new(),
        signs: Signs::default(),
    };
    let mut report = request.report(compare, &[]);
    if unless_stopped(whole.decide(&mut report))?.is_none() {
        leave_open(
            &mut report,
            whole.runner.why_stopped().unwrap_or(Remark::NotExplained),
        );
        if report.outcome == BisectOutcome::Undecided {
            report.notes.extend(
                whole
                    .differing_seeds()
                    .map(|seeds| Remark::SeedsDiffered(seeds).into()),
            );
        }
    }
    let mut tried = request.own_seeds();
    tried.retain(|seed| whole.tried.contains_key(seed));
    let Bisect { seeds, pairs, .. } = request.report(compare, &tried);
    Ok(Bisect {
        seeds,
        pairs,
        ..report
    })
}

impl Subject for Whole<'_, '_> {
    type Result = Fingerprint;
    type Error = Halt;

    fn run(&mut self, seeding: &Seeding, step: Step) -> Result<Seen<Fingerprint>, Halt> {
        if !self.runner.request.explains && self.differing_seeds().is_some() {
            return Err(Halt::Stopped);
        }

        let mut ended = self.runner.run(self.job(seeding, step))?;
        let result = self.fingerprint(&ended)?;
        if result == Fingerprint::NotWritten {
            self.runner.tell(Notice::NothingBuilt {
                run: self.runner.count(),
            });
        }
        if step == Step::TrySeed {
            self.tried.insert(seeding.seed, result);
        }
        self.signs
            .note(&ended, content::digest(&ended.file("stdout"))?);
        let groups = ended
            .record
            .jvms
            .drain(..)
            .flat_map(|jvm| jvm.groups)
            .collect();
        let badness = ended.badness();
        self.latest.insert(result, (seeding.clone(), ended));
        Ok(Seen {
            result,
            badness,
            groups,
        })
    }
}

impl Whole<'_, '_> {
    fn job(&self, seeding: &Seeding, step: Step) -> Job {
        let groups = seeding.others.len() as u64;
        let errand = Errand::Whole {
            step,
            seed: seeding.seed,
            other: seeding.others.values().next().map(|&seed| (seed, groups)),
        };
        Job::new(&self.words, Some(seeding), self.keying, errand)
    }

    fn fingerprint(&self, ended: &Ended) -> Result<Fingerprint, Halt> {
        Ok(match (ended.record.status, self.compare) {
            (None, _) => Fingerprint::TimedOut,
            (_, Compare::Stdout) => {
                Fingerprint::Content(content::digest(&ended.file("stdout"))?.unwrap_or_default())
            }
            (_, Compare::File(_)) => content::digest(&ended.file("built"))?
                .map_or(Fingerprint::NotWritten, Fingerprint::Content),
            (Some(status), _) => Fingerprint::Status(status),
        })
    }

    fn differing_seeds(&self) -> Option<[i64; 2]> {
        let (&first, expected) = self.tried.first_key_value()?;
        self.tried
            .iter()
            .find(|(_, result)| *result != expected)
            .map(|(&other, _)| [first, other])
    }

    fn search(&mut self) -> Result<Verdict<Fingerprint>, Halt> {
        let first = reference_seed(self.runner.request);
        let mut others = self.runner.request.own_seeds();
        others.retain(|&seed| seed != first);
        search(self, first, &others)
    }

    /// A result that a JVM of today can change is blamed on that, even if a latent order changes it too.
    fn search_real_orders_too(&mut self) -> Result<Verdict<Fingerprint>, Halt> {
        let verdict = self.search()?;
        if !matches!(&verdict, Verdict::Dependent(found) if found.culprits.iter().any(|it| Group::parse(it).is_latent()))
        {
            return Ok(verdict);
        }
        let (keying, latest) = (self.keying, std::mem::take(&mut self.latest));
        self.keying.shuffle = keying.shuffle.without_latent();
        if let real @ Verdict::Dependent(_) = self.search()? {
            return Ok(real);
        }
        (self.keying, self.latest) = (keying, latest);
        Ok(verdict)
    }

    fn decide(&mut self, report: &mut Bisect) -> Result<(), Halt> {
        match self.search_real_orders_too()? {
            Verdict::Independent(result) => self.doubt_agreement(result, report)?,
            Verdict::Unstable(results) => {
                report.outcome = BisectOutcome::Unstable;
                report.outputs = self.keep(results)?;
                report.notes.push(
                    Remark::SomethingElseVaries {
                        shuffles_methods: self.keying.shuffle.methods,
                    }
                    .into(),
                );
            }
            Verdict::Dependent(dependence) => {
                report.outcome = BisectOutcome::Dependent;
                report.replay = Some(self.keying.replay(dependence.bad_seed, &self.words));
                report.outputs = self.keep(dependence.results)?;
                self.blame(&dependence, report)?;
            }
        }
        Ok(())
    }

    fn blame(
        &mut self,
        dependence: &Dependence<Fingerprint>,
        report: &mut Bisect,
    ) -> Result<(), Halt> {
        let Dependence {
            culprits,
            changed,
            good_seed,
            ..
        } = dependence;
        if culprits.is_empty() {
            report.notes.push(Remark::NoSmallSet.into());
            return Ok(());
        }
        let (view, sources) = (Viewpoint::default(), Sources::default());
        let describe = |trace: &Trace, confirmed: &[String]| {
            culprits
                .iter()
                .map(|it| trace.culprit(it, &view, confirmed, &sources))
                .collect()
        };
        // Each step leaves a true report, should the next be stopped.
        let (mut trace, mut is_complete) = (Trace::default(), false);
        report.culprits = describe(&trace, &[]);
        // A JVM that hangs or crashes under the bad seed has told nothing.
        for seeding in [changed, &Seeding::of(*good_seed)] {
            if trace.stacks.is_empty() {
                let ended = self.runner.run(Job {
                    reads: culprits.clone(),
                    ..self.job(seeding, Step::Record)
                })?;
                is_complete = ended.has_every_stack();
                trace.replace(ended.record.jvms, |_| true);
            }
        }
        report.culprits = describe(&trace, &[]);
        if !is_complete
            || report
                .culprits
                .iter()
                .any(|culprit| culprit.stacks.is_empty())
        {
            report.notes.push(Remark::MissingReads.into());
        }
        if dependence.is_partial {
            report.notes.push(Remark::MoreCulprits.into());
        }
        let confirmed = self.confirm_lines(trace.walking_lines(culprits, &view), dependence)?;
        report.culprits = describe(&trace, &confirmed);
        Ok(())
    }

    fn confirm_lines(
        &mut self,
        candidates: Vec<String>,
        dependence: &Dependence<Fingerprint>,
    ) -> Result<Vec<String>, Halt> {
        // The good seed of a search with latent orders has shuffled the other walks too.
        if self.keying.shuffle.maps && dependence.good_seed != OWN_ORDER {
            return Ok(Vec::new());
        }
        let keying = Keying {
            shuffle: self.keying.shuffle.and(Shuffle {
                maps: true,
                ..Shuffle::NONE
            }),
            ..self.keying
        };
        let search = LineSearch::new(BTreeMap::new(), candidates);
        let confirmed = lines::confirm(vec![search], dependence.good_seed, |seeding, _| {
            let ended = self.runner.run(Job::new(
                &self.words,
                Some(seeding),
                keying,
                Errand::VaryingLines,
            ))?;
            // A JVM whose tables the agent cannot change is stopped, and that says nothing of the line.
            let has_run = !ended.record.jvms.is_empty() && ended.record.silent_jvms == 0;
            Ok::<_, Halt>(vec![
                has_run && self.fingerprint(&ended)? != dependence.results[0],
            ])
        })?;
        Ok(confirmed.concat())
    }

    /// Keeps the last runs that gave these results, and shows where they differ.
    fn keep(&mut self, results: [Fingerprint; 2]) -> Result<Vec<RunOutput>, Halt> {
        let mut runs = results.map(|result| {
            self.latest
                .remove(&result)
                .expect("two different results of runs")
        });
        runs.sort_by_key(|(_, run)| run.badness());
        let in_each = |name: &str| runs.each_ref().map(|(_, run)| run.file(name));
        let (
            kept,
            Excerpts {
                first_line,
                texts,
                entry,
            },
        ) = match self.compare {
            Compare::Stdout => content::first_difference(in_each("stdout"))?,
            Compare::File(_) => content::first_difference(in_each("built"))?,
            _ => {
                let [(good, is_all_of_good), (bad, is_all_of_bad)] =
                    [runs[0].1.last_words()?, runs[1].1.last_words()?];
                let first_line = if is_all_of_good && is_all_of_bad {
                    Some(1)
                } else {
                    None
                };
                (
                    in_each(""),
                    Excerpts {
                        first_line,
                        texts: [good, bad],
                        entry: None,
                    },
                )
            }
        };
        let mut outputs = Vec::new();
        for (((seeding, mut run), kept), excerpt) in runs.into_iter().zip(kept).zip(texts) {
            run.folder.disable_cleanup(true);
            let (seed, other_seed) = (seeding.seed, seeding.others.into_values().next());
            let kept = kept.display().to_string();
            outputs.push(RunOutput {
                seed,
                other_seed,
                end: run.end().to_string(),
                kept,
                excerpt,
                first_line,
                entry: entry.clone(),
            });
        }
        Ok(outputs)
    }

    /// All runs gave this result.
    fn doubt_agreement(&self, result: Fingerprint, report: &mut Bisect) -> Result<(), Error> {
        let (_, last) = &self.latest[&result];
        let refuse = |reason| Err(Error::Usage(last.with_its_end(reason)));
        if result == Fingerprint::TimedOut {
            return refuse(Refusal::EveryRunTimedOut);
        } else if !self.signs.has_report {
            return Err(Error::Unreached(last.with_its_end(Refusal::NoJvmSeeded)));
        } else if result == Fingerprint::NotWritten {
            return refuse(Refusal::NeverBuilt);
        } else if self.signs.has_run_without_jvm {
            return refuse(Refusal::RunsWithoutJvm);
        }
        if let Some(doubt) = self.signs.doubt(&self.words, last) {
            leave_open(report, doubt);
        }
        report.notes.extend(
            self.signs
                .remarks(&self.words)
                .into_iter()
                .map(String::from),
        );
        Ok(())
    }
}
