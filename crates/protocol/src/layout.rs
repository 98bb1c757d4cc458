//! What `idhash layout` asks of a JVM. In one that it starts, the agent's option `layout=FILE` names a file that holds
//! the question, and the agent replaces it with an [`Answer`].

use idhash_report::Layout;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// As the user typed them.
    pub classes: Vec<String>,
    pub estimates: bool,
}

/// An error is a sentence for the user.
pub type Answer = Result<Box<Layout>, String>;
