//! Reports for a terminal, one file per kind.

mod bisect;
mod census;
mod contention;
mod decode;
mod diff;
mod find;
mod identify;
mod layout;
mod locks;
mod page;
mod ps;
mod retained;
mod run;
mod suite;

pub use layout::render_class;
pub use run::render as render_run;

use crate::{Body, Report};

pub fn render(report: &Report) -> String {
    match &report.body {
        Body::Run(body) => run::render(body),
        Body::Bisect(body) if body.tests.is_empty() => bisect::render(body),
        Body::Bisect(body) => suite::render(body),
        Body::Census(body) => census::render(body),
        Body::Diff(body) => diff::render(body),
        Body::Find(body) => find::render(body),
        Body::Retained(body) => retained::render(body),
        Body::Locks(body) => locks::render(body),
        Body::Contention(body) => contention::render(body),
        Body::Ps(body) => ps::render(body),
        Body::Layout(body) => layout::render(body),
        Body::Decode(body) => decode::render(body),
        Body::Identify(body) => identify::render(body),
    }
}
