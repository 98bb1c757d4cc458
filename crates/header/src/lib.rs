//! Header words, the hash strategies, layout, and facts about a VM. Nothing here reads memory or needs a JVM.

#![forbid(unsafe_code)]

pub mod art;
pub mod hash;
pub mod layout;
pub mod mark;
pub mod vm;

use serde::{Deserialize, Serialize};

/// The state that a header word is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Unlocked,
    Biasable,
    Biased,
    StackLocked,
    FastLocked,
    Inflated,
    Inflating,
    Marked,
    SelfForwarded,
    // The rest are ART's.
    Thin,
    Fat,
    Hashed,
    Forwarded,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            State::Unlocked => "unlocked",
            State::Biasable => "biasable",
            State::Biased => "biased",
            State::StackLocked => "stack-locked",
            State::FastLocked => "fast-locked",
            State::Inflated => "inflated",
            State::Inflating => "inflating",
            State::Marked => "marked",
            State::SelfForwarded => "self-forwarded",
            State::Thin => "thin",
            State::Fat => "fat",
            State::Hashed => "hashed",
            State::Forwarded => "forwarded",
        }
    }
}
