//! A deadlock as a picture: its threads in a ring, with an arrow to each thread that one waits for.

use std::f64::consts::{PI, TAU};

use maud::{Markup, html};

use crate::render::{counted, locks as words, sites};
use crate::{Doing, ThreadGroup};

/// A longer cycle is easier to read as a list.
const MOST_BOXES: usize = 8;
const BOX_WIDTH: f64 = 230.0;
const BOX_HEIGHT: f64 = 46.0;
const BOX_CHARACTERS: usize = 27;
const WIDTH: f64 = 820.0;
/// How far an arrow bends, so that the one back has room.
const BEND: f64 = 70.0;

type Point = (f64, f64);

struct Node {
    name: String,
    place: String,
    /// What it waits for, and the positions of those who have that.
    wants: String,
    awaited: Vec<usize>,
    has_ended: bool,
}

pub fn picture(groups: &[ThreadGroup]) -> Markup {
    let nodes = nodes(groups);
    if nodes.len() > MOST_BOXES {
        return html! {};
    }
    let (height, radius) = if nodes.len() <= 2 {
        (150.0, 0.0)
    } else {
        (240.0 + 30.0 * nodes.len() as f64, 1.0)
    };
    let centre = |index: usize| match nodes.len() {
        1 => (WIDTH / 2.0, height - BOX_HEIGHT),
        boxes => {
            let angle = PI + TAU * index as f64 / boxes as f64;
            let reach = (
                (WIDTH - BOX_WIDTH) / 2.0 - 2.0,
                radius * (height / 2.0 - BOX_HEIGHT - 30.0),
            );
            (
                WIDTH / 2.0 + reach.0 * angle.cos(),
                height / 2.0 + reach.1 * angle.sin(),
            )
        }
    };
    html! {
        svg.cycle viewBox={ "0 0 " (WIDTH) " " (height) } role="img" aria-label="Who waits for whom" {
            @for (index, node) in nodes.iter().enumerate() {
                @let (x, y) = centre(index);
                g.ended[node.has_ended] transform=(format!("translate({x:.1} {y:.1})")) {
                    rect x=(-BOX_WIDTH / 2.0) y=(-BOX_HEIGHT / 2.0) width=(BOX_WIDTH) height=(BOX_HEIGHT) rx="6" {}
                    text.name y="-4" { (shortened(&node.name)) }
                    text y="14" { (shortened(&node.place)) }
                    title { (node.name) ": " (node.place) }
                }
            }
            @for (index, node) in nodes.iter().enumerate() {
                @for &other in &node.awaited { (arrow(centre(index), centre(other), &node.wants)) }
            }
        }
    }
}

fn nodes(groups: &[ThreadGroup]) -> Vec<Node> {
    let (mut nodes, mut ended) = (Vec::new(), Vec::new());
    for group in groups {
        let activity = &group.activity;
        let is_awaited = |other: &ThreadGroup| {
            let mut awaited = activity.awaits.iter().chain(&activity.held_by);
            awaited.any(|thread| other.threads.iter().any(|listed| listed.thread == *thread))
        };
        let mut awaited =
            Vec::from_iter((0..groups.len()).filter(|&other| is_awaited(&groups[other])));
        if activity.doing == Some(Doing::EndedOwner) {
            awaited.push(groups.len() + ended.len());
            let (name, place) = (
                words::threads(activity.held_by.as_slice()),
                "has ended".to_owned(),
            );
            ended.push(Node {
                name,
                place,
                wants: String::new(),
                awaited: Vec::new(),
                has_ended: true,
            });
        }
        let head = sites::Site::of(&activity.frames).map(|site| &activity.frames[site.head]);
        let line = head
            .and_then(|frame| frame.line)
            .map(|line| format!(":{line}"))
            .unwrap_or_default();
        let name = match &group.threads[..] {
            [only] => words::threads(std::slice::from_ref(&only.thread)),
            _ => format!("{} {}", counted(group.count, "thread"), words::names(group)),
        };
        let place = head.map(sites::method).unwrap_or_default() + &line;
        nodes.push(Node {
            name,
            place,
            wants: wants(group),
            awaited,
            has_ended: false,
        });
    }
    nodes.append(&mut ended);
    nodes
}

fn wants(group: &ThreadGroup) -> String {
    let class = sites::simple_name(group.activity.waits_for.as_deref().unwrap_or("lock"));
    let lock = class
        .trim_end_matches("$NonfairSync")
        .trim_end_matches("$FairSync");
    match group.activity.doing {
        Some(Doing::Readers) => "wants the write lock".to_owned(),
        Some(Doing::Turn) => "is in line behind".to_owned(),
        Some(Doing::ClassInit) => format!("needs class {class}"),
        Some(Doing::Join) => "joins".to_owned(),
        Some(Doing::Task) => "awaits a task of".to_owned(),
        Some(Doing::QueuedTask) => "needs a free worker".to_owned(),
        Some(Doing::Carrier) => "needs a carrier".to_owned(),
        _ => format!("wants {lock}"),
    }
}

fn arrow(from: Point, to: Point, label: &str) -> Markup {
    let (start, bend, end) = if from == to {
        let top = from.1 - BOX_HEIGHT / 2.0;
        (
            (from.0 - 40.0, top),
            (from.0, top - BEND),
            (from.0 + 40.0, top),
        )
    } else {
        let (across, down) = (to.0 - from.0, to.1 - from.1);
        let scale = BEND / across.hypot(down);
        let bend = (
            from.0.midpoint(to.0) + down * scale,
            from.1.midpoint(to.1) - across * scale,
        );
        (edge_of_box(from, bend), bend, edge_of_box(to, bend))
    };
    let middle = |start: f64, bend: f64, end: f64| (start + 2.0 * bend + end) / 4.0;
    let (x, y) = (
        middle(start.0, bend.0, end.0),
        middle(start.1, bend.1, end.1),
    );
    let degrees = (end.1 - bend.1).atan2(end.0 - bend.0).to_degrees();
    let point = |(x, y): Point| format!("{x:.1} {y:.1}");
    html! {
        path.wait d={ "M" (point(start)) "Q" (point(bend)) " " (point(end)) } {}
        path.tip d="M0 0L-11 -5V5Z" transform=(format!("translate({}) rotate({degrees:.0})", point(end))) {}
        text.label x=(format!("{x:.1}")) y=(format!("{:.1}", if y > bend.1 { y - 7.0 } else { y + 16.0 })) {
            (shortened(label))
        }
    }
}

/// Where the line from a box's centre to a point leaves the box.
fn edge_of_box(centre: Point, towards: Point) -> Point {
    let (across, down) = (towards.0 - centre.0, towards.1 - centre.1);
    let share = (BOX_WIDTH / 2.0 / across.abs()).min(BOX_HEIGHT / 2.0 / down.abs());
    (centre.0 + across * share, centre.1 + down * share)
}

/// Names and places differ at their end.
fn shortened(text: &str) -> String {
    match text.chars().count().saturating_sub(BOX_CHARACTERS) {
        0 => text.to_owned(),
        extra => ['…']
            .into_iter()
            .chain(text.chars().skip(extra + 1))
            .collect(),
    }
}
