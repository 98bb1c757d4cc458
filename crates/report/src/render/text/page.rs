//! Builds a text report. All that goes through here is made safe for a terminal.

use crate::render::{phrases, safe, table};
use crate::{BitField, Vm};

#[derive(Default)]
pub struct Page(String);

impl Page {
    /// Starts with the command's name and the JVM that it looked at.
    pub fn about(command: &str, vm: &Vm) -> Page {
        let mut page = Page::default();
        page.line(format!("idhash {command}: {}", phrases::process(vm)));
        page.line(format!("  {}", phrases::settings(vm)));
        page
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        self.0 += safe(text.as_ref()).trim_end();
        self.0.push('\n');
    }

    /// A line after an empty one.
    pub fn section(&mut self, text: impl AsRef<str>) {
        self.0.push('\n');
        self.line(text);
    }

    pub fn table(&mut self, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        self.0 += &table(headings, rows);
    }

    /// Labels and their values, in two columns.
    pub fn facts<Label: AsRef<str>>(&mut self, facts: &[(Label, String)]) {
        let width = facts
            .iter()
            .map(|(label, _)| label.as_ref().chars().count())
            .max()
            .unwrap_or(0)
            .min(40);
        for (label, value) in facts {
            self.line(format!("  {:width$}  {value}", label.as_ref()));
        }
    }

    /// A word's fields as boxes, with their bit numbers above.
    pub fn diagram(&mut self, fields: &[BitField]) {
        let (mut numbers, mut boxes) = ("  ".to_owned(), "  ".to_owned());
        for field in fields {
            let label = format!("{}:{}", field.name, field.width);
            let width = (label.chars().count() + 2).clamp(field.width.min(64) as usize / 2, 40);
            boxes += &format!("|{label:^width$}");
            numbers += &match field.width {
                1 => format!(" {:^width$}", field.shift),
                _ => format!(
                    " {:<2}{:>rest$}",
                    field.top(),
                    field.shift,
                    rest = width - 2
                ),
            };
        }
        self.line(numbers);
        self.line(boxes + "|");
    }

    pub fn notes(&mut self, notes: &[String]) {
        for (index, note) in notes.iter().enumerate() {
            if index == 0 {
                self.0.push('\n');
            }
            self.line(format!("Note: {note}"));
        }
    }

    pub fn finish(self) -> String {
        self.0
    }
}
