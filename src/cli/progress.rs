//! One line that says what is going on, shown only on a terminal.

use std::fmt::Display;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::outcome::note;
use idhash_report::render::safe;

pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(message: impl Display) -> Progress {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}")
            .expect("the template is valid");
        let progress = Progress(
            ProgressBar::new_spinner()
                .with_style(style)
                .with_finish(ProgressFinish::AndClear),
        );
        progress.show(message);
        progress.0.enable_steady_tick(Duration::from_millis(120));
        progress
    }

    pub fn show(&self, message: impl Display) {
        self.0.set_message(safe(&message.to_string()));
    }

    /// Said on a line of its own, terminal or not.
    pub fn note(&self, message: impl Display) {
        self.0.suspend(|| note(message));
    }

    pub fn is_hidden(&self) -> bool {
        self.0.is_hidden()
    }
}
