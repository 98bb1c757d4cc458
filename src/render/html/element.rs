//! Builds markup. Text and attribute values can enter only escaped.

use std::fmt::{self, Display, Write};

use crate::render::safe;

#[must_use]
pub struct Element {
    name: &'static str,
    attributes: String,
    content: String,
}

pub fn tag(name: &'static str) -> Element {
    Element { name, attributes: String::new(), content: String::new() }
}

impl Element {
    pub fn attribute(mut self, name: &'static str, value: impl Display) -> Element {
        let _ = write!(self.attributes, " {name}=\"{}\"", escape(value));
        self
    }

    pub fn class(self, class: &str) -> Element {
        self.attribute("class", class)
    }

    pub fn text(mut self, text: impl Display) -> Element {
        self.content += &escape(text);
        self
    }

    /// Text whose line breaks are kept.
    pub fn lines(mut self, text: &str) -> Element {
        for line in text.lines() {
            self.content += &escape(line.replace('\t', "    "));
            self.content.push('\n');
        }
        self
    }

    /// Our own style sheet or script.
    pub fn source(mut self, source: &'static str) -> Element {
        self.content += source;
        self
    }

    pub fn child(self, child: Element) -> Element {
        self.children([child])
    }

    pub fn children(mut self, children: impl IntoIterator<Item = Element>) -> Element {
        for child in children {
            let _ = write!(self.content, "{child}");
        }
        self
    }
}

impl Display for Element {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Element { name, attributes, content } = self;
        match *name {
            "meta" | "link" | "input" => write!(out, "<{name}{attributes}>"),
            "tr" | "section" => writeln!(out, "<{name}{attributes}>{content}</{name}>"),
            _ => write!(out, "<{name}{attributes}>{content}</{name}>"),
        }
    }
}

fn escape(text: impl Display) -> String {
    let text = safe(&text.to_string()).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('"', "&quot;").replace('\'', "&#39;")
}
