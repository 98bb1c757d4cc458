//! What the user asks of a search.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use idhash_header::hash::shuffle::Shuffle;
use idhash_report::render::bisect::{Errand, Notice, Refusal};
use idhash_report::{Bisect, BisectOutcome, Shard};

pub struct Request {
    pub command: Vec<OsString>,
    /// `None` leaves the choice to the search.
    pub compare: Option<Compare>,
    pub shuffle: Shuffle,
    pub first_seed: i64,
    /// How many come after the first.
    pub more_seeds: u32,
    pub shard: Option<Share>,
    /// For one run.
    pub timeout: Option<Duration>,
    /// For all runs together.
    pub time_limit: Option<Duration>,
    pub state: Option<PathBuf>,
    /// Whether it goes on to the causes, once the seeds have been tried.
    pub explains: bool,
}

/// Who is told how the search goes.
pub trait Listener {
    fn on_run(&self, number: u64, errand: &Errand);
    fn tell(&self, notice: Notice);
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Compare {
    Status,
    Stdout,
    File(PathBuf),
    Tests(Option<PathBuf>),
}

impl Compare {
    pub fn parse(text: OsString) -> Result<Compare, Refusal> {
        let mut parts = text.as_bytes().splitn(2, |&byte| byte == b':');
        let kind = parts
            .next()
            .unwrap_or_default()
            .trim_ascii()
            .to_ascii_lowercase();
        let path = parts
            .next()
            .filter(|path| !path.is_empty())
            .map(|path| PathBuf::from(OsStr::from_bytes(path)));
        match (kind.as_slice(), path) {
            (b"status", None) => Ok(Compare::Status),
            (b"stdout", None) => Ok(Compare::Stdout),
            (b"file", Some(path)) => Ok(Compare::File(path)),
            (b"tests", path) => Ok(Compare::Tests(path)),
            _ => Err(Refusal::NoSuchComparison),
        }
    }
}

impl fmt::Display for Compare {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Compare::Status => write!(out, "status"),
            Compare::Stdout => write!(out, "stdout"),
            Compare::File(path) => write!(out, "file:{}", path.display()),
            Compare::Tests(None) => write!(out, "tests"),
            Compare::Tests(Some(path)) => write!(out, "tests:{}", path.display()),
        }
    }
}

/// One job's share of the seeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    number: u32,
    of: u32,
}

impl FromStr for Share {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Share, Refusal> {
        match text
            .split_once('/')
            .map(|(number, of)| (number.trim().parse(), of.trim().parse()))
        {
            Some((Ok(number), Ok(of))) if (1..=of).contains(&number) => Ok(Share { number, of }),
            _ => Err(Refusal::NoSuchShare),
        }
    }
}

/// The same in every process of one build of idhash.
pub fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Request {
    pub(crate) fn check(&self) -> Result<(), Refusal> {
        if self
            .first_seed
            .checked_add(self.more_seeds.into())
            .is_none()
        {
            return Err(Refusal::SeedTooLarge);
        }
        match self.shard {
            Some(Share { of, .. }) if of > self.more_seeds + 1 => Err(Refusal::TooFewSeeds {
                seeds: self.more_seeds + 1,
                shards: of,
            }),
            _ => Ok(()),
        }
    }

    pub(crate) fn all_seeds(&self) -> Vec<i64> {
        Vec::from_iter(self.first_seed..=self.first_seed + i64::from(self.more_seeds))
    }

    /// This shard's. A pair stays together where there are enough of them.
    pub(crate) fn own_seeds(&self) -> Vec<i64> {
        let all = self.all_seeds();
        let Some(Share { number, of }) = self.shard else {
            return all;
        };
        let mut parts = Vec::from_iter(all.chunk_by(|one, other| one >> 1 == other >> 1));
        if parts.len() < of as usize {
            parts = all.chunks(1).collect();
        }
        parts
            .into_iter()
            .skip(number as usize - 1)
            .step_by(of as usize)
            .flatten()
            .copied()
            .collect()
    }

    /// A report that has found nothing under these seeds.
    pub(crate) fn report(&self, compare: &Compare, seeds: &[i64]) -> Bisect {
        let varied = self.shuffle.names();
        let not_varied = Shuffle::ALL
            .names()
            .into_iter()
            .filter(|order| !varied.contains(order));
        // A pair that two shards share is counted by the one that has its odd seed.
        let completes_a_pair = |&&seed: &&i64| seed & 1 == 1 && seed > self.first_seed;
        let search = digest((
            &self.command,
            &self.compare,
            varied.join(","),
            self.first_seed,
            self.more_seeds,
        ));
        Bisect {
            outcome: BisectOutcome::Independent,
            compare: compare.to_string(),
            runs: 0,
            seeds: seeds.len() as u64,
            replay: None,
            culprits: Vec::new(),
            outputs: Vec::new(),
            notes: Vec::new(),
            reason: None,
            tests: Vec::new(),
            not_varied: not_varied.map(str::to_owned).collect(),
            pairs: seeds.iter().filter(completes_a_pair).count() as u64,
            incomplete: false,
            known: false,
            allows_unstable: false,
            shard: self.shard.map(|Share { number, of }| Shard {
                number,
                of,
                search: format!("{search:016x}"),
            }),
        }
    }
}
