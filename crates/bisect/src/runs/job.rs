//! One run to make.

use std::ffi::OsString;

use idhash_header::hash::shuffle::Shuffle;
use idhash_report::render::bisect::Errand;

use super::replay;
use crate::request::digest;
use crate::search::seeding::Seeding;

#[derive(Clone)]
pub struct Job {
    pub words: Vec<OsString>,
    /// Without one, the command runs without the agent.
    pub seeding: Option<Seeding>,
    pub keying: Keying,
    /// The groups whose reads are recorded.
    pub reads: Vec<String>,
    /// A build tool is told to go on after a failed test.
    pub keeps_going: bool,
    /// Maven is told to succeed even so, which is the only way to the modules that need a failed one.
    pub forgives: bool,
    /// It need not clean and compile, if an earlier run has.
    pub may_reuse_build: bool,
    pub errand: Errand,
}

/// What, beside the seeds, decides the hashes and orders of a run.
#[derive(Clone, Copy)]
pub struct Keying {
    pub shuffle: Shuffle,
    pub by_test: bool,
}

impl Job {
    pub fn new(
        words: &[OsString],
        seeding: Option<&Seeding>,
        keying: Keying,
        errand: Errand,
    ) -> Job {
        Job {
            words: words.to_vec(),
            seeding: seeding.cloned(),
            keying,
            reads: Vec::new(),
            keeps_going: false,
            forgives: false,
            may_reuse_build: false,
            errand,
        }
    }

    /// The same for two jobs of which one can stand for the other.
    pub fn key(&self) -> u64 {
        let keying = (self.keying.shuffle.names(), self.keying.by_test);
        digest((
            &self.words,
            &self.seeding,
            keying,
            &self.reads,
            self.keeps_going,
            self.forgives,
        ))
    }
}

impl Keying {
    pub fn agent_options(self) -> Vec<String> {
        let mut options = Vec::from_iter(
            self.shuffle
                .names()
                .into_iter()
                .map(|order| format!("shuffle={order}")),
        );
        options.push("paired".to_owned());
        if self.by_test {
            options.push("key=test".to_owned());
        }
        options
    }

    /// The shell command that runs these words under this seed.
    pub fn replay(self, seed: i64, words: &[OsString]) -> String {
        let mut options = format!("--seed {seed}");
        // An even seed gives the same hashes in a pair as alone.
        if seed & 1 == 1 || self.shuffle.has_latent() {
            options += " --paired";
        }
        if self.shuffle != Shuffle::NONE {
            options += &format!(" --shuffle {}", self.shuffle);
        }
        if self.by_test {
            options += " --key test";
        }
        replay::command(&options, words)
    }
}
