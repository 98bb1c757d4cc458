//! The JSON contract. Every report is recorded as these types, and every other format is rendered from them.
//!
//! A saved report must open in every later release: keys are added with `#[serde(default)]`, never renamed or removed.

mod bisect;
mod census;
mod common;
mod contention;
mod decode;
mod diagram;
mod diff;
mod find;
mod identify;
mod layout;
mod locks;
mod null_if_empty;
mod origin;
mod ps;
mod retained;
mod run;
#[cfg(test)]
mod schema;

pub use bisect::*;
pub use census::*;
pub use common::*;
pub use contention::*;
pub use decode::*;
pub use diff::*;
pub use find::*;
pub use identify::*;
pub use layout::*;
pub use locks::*;
pub use origin::*;
pub use ps::*;
pub use retained::*;
pub use run::*;

use serde::{Deserialize, Serialize};

pub const SCHEMA: u32 = 1;

/// One report, as it is saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Report {
    /// The version of this format.
    pub schema: u32,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Body {
    Run(Box<Run>),
    Bisect(Box<Bisect>),
    Census(Box<CensusReport>),
    Diff(Box<Diff>),
    Find(Box<Find>),
    Retained(Box<Retained>),
    Locks(Box<Locks>),
    Contention(Box<Contention>),
    Ps(Ps),
    Layout(Box<Layout>),
    Decode(Box<Decode>),
    Identify(Box<Identify>),
}

impl Report {
    pub fn new(body: Body) -> Report {
        Report {
            schema: SCHEMA,
            body,
        }
    }

    /// The stacks that it recorded, if any.
    pub fn stacks(&self) -> &[Stack] {
        match &self.body {
            Body::Run(run) => &run.stacks,
            _ => &[],
        }
    }
}
