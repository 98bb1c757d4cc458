//! Reports as one page each, which loads nothing from outside.

mod bisect;
mod census;
mod chart;
mod diff;
mod element;
mod flame;
mod layout;
mod objects;
mod offline;
mod parts;
mod ps;
mod run;

use self::element::tag;
use super::phrases;
use crate::report::{Body, Report};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub fn render(report: &Report) -> String {
    let (command, vm, sections) = match &report.body {
        Body::Run(body) => (phrases::run_command(body), Some(&body.vm), run::sections(body)),
        Body::Bisect(body) => ("bisect", None, bisect::sections(body)),
        Body::Census(body) => ("census", Some(&body.vm), census::page(body)),
        Body::Diff(body) => ("diff", Some(&body.new.vm), diff::sections(body)),
        Body::Find(body) => ("find", Some(&body.vm), objects::find(body)),
        Body::Locks(body) => ("locks", Some(&body.vm), objects::locks(body)),
        Body::Layout(body) => ("layout", Some(&body.vm), layout::sections(body)),
        Body::Decode(body) => ("decode", None, offline::decode(body)),
        Body::Identify(body) => ("identify", None, offline::identify(body)),
        Body::Ps(body) => ("ps", None, vec![ps::section(body)]),
    };
    let name = format!("idhash {command}");
    let head = tag("head").children([
        tag("meta").attribute("charset", "utf-8"),
        tag("meta").attribute("http-equiv", "Content-Security-Policy").attribute("content", POLICY),
        tag("meta").attribute("name", "viewport").attribute("content", "width=device-width, initial-scale=1"),
        tag("title").text(vm.map_or(name.clone(), |vm| format!("{name}: {}", phrases::process(vm)))),
        // Without an icon, a browser asks the server for one.
        tag("link").attribute("rel", "icon").attribute("href", "data:,"),
        tag("style").source(include_str!("page.css")),
    ]);
    let about =
        vm.into_iter().flat_map(|vm| [tag("p").text(phrases::process(vm)), parts::aside(phrases::settings(vm))]);
    let body = tag("body").children([
        tag("header").child(tag("h1").text(name)).children(about),
        tag("main").children(sections),
        tag("script").source(include_str!("page.js")),
    ]);
    format!("<!DOCTYPE html>\n{}\n", tag("html").attribute("lang", "en").children([head, body]))
}
