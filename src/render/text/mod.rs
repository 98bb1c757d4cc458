//! Reports for a terminal, one file per kind.

use crate::report::{Body, Report};

pub fn render(report: &Report) -> String {
    match &report.body {
        Body::Run(_) | Body::Census(_) | Body::Find(_) | Body::Locks(_) => super::json(report),
    }
}
