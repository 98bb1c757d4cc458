//! Reports as one page each, which loads nothing from outside.

mod bisect;
mod census;
mod chart;
mod contention;
mod cycle;
mod diff;
mod find;
mod flame;
mod layout;
mod locks;
mod offline;
mod parts;
mod ps;
mod retained;
mod run;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{phrases, safe};
use crate::{Body, Report};

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub fn render(report: &Report) -> String {
    let (command, vm, sections) = match &report.body {
        Body::Run(body) => (
            phrases::run_command(body),
            Some(&body.vm),
            run::sections(body),
        ),
        Body::Bisect(body) => ("bisect", None, bisect::sections(body)),
        Body::Census(body) => ("census", Some(&body.vm), census::page(body)),
        Body::Diff(body) => ("diff", Some(&body.new.vm), diff::sections(body)),
        Body::Find(body) => ("find", Some(&body.vm), find::sections(body)),
        Body::Retained(body) => ("retained", Some(&body.vm), retained::sections(body)),
        Body::Locks(body) => ("locks", Some(&body.vm), locks::sections(body)),
        Body::Contention(body) => ("locks", Some(&body.vm), contention::sections(body)),
        Body::Layout(body) => ("layout", Some(&body.vm), layout::sections(body)),
        Body::Decode(body) => ("decode", None, offline::decode(body)),
        Body::Identify(body) => ("identify", None, offline::identify(body)),
        Body::Ps(body) => ("ps", None, ps::section(body)),
    };
    let name = format!("idhash {command}");
    let title = vm.map_or(name.clone(), |vm| {
        format!("{name}: {}", phrases::process(vm))
    });
    let content = html! {
        header {
            h1 { (name) }
            @if let Some(vm) = vm {
                p { (phrases::process(vm)) }
                (parts::aside(phrases::settings(vm)))
            }
        }
        main { (sections) }
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (safe(&title)) }
                // Without an icon, a browser asks the server for one.
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                (without_controls(content))
                script {
                    (PreEscaped(include_str!("page.js")))
                    @if matches!(report.body, Body::Retained(_)) { (PreEscaped(include_str!("holders.js"))) }
                }
            }
        }
    };
    page.into_string() + "\n"
}

/// `maud` escapes markup. This spells out what is left in users' text that could hide or reorder the text around it.
fn without_controls(markup: Markup) -> Markup {
    let lines: Vec<String> = markup.0.split('\n').map(safe).collect();
    PreEscaped(lines.join("\n"))
}
