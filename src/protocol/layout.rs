//! What `idhash layout` asks of the JVM that it starts. The agent's option `layout=FILE` names a file that holds the
//! question, and the agent replaces it with a [`super::wire::Reply`].

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Question {
    /// As the user typed them.
    pub classes: Vec<String>,
    pub estimates: bool,
}
