//! The frames of a stack that say most about it: where it leaves the JDK, and where the application called that.

use idhash_header::vm::class_name;

use crate::Frame;

/// Only what is shown first depends on this list. A library that it lacks is taken for the application.
const LIBRARIES: [&str; 36] = [
    "akka.",
    "ch.qos.",
    "clojure.",
    "com.alibaba.",
    "com.amazonaws.",
    "com.fasterxml.",
    "com.github.benmanes.",
    "com.google.",
    "com.mchange.",
    "com.microsoft.",
    "com.mongodb.",
    "com.mysql.",
    "com.zaxxer.",
    "feign.",
    "groovy.",
    "io.grpc.",
    "io.lettuce.",
    "io.micrometer.",
    "io.netty.",
    "jakarta.",
    "kotlin",
    "okhttp3.",
    "okio.",
    "oracle.",
    "org.apache.",
    "org.eclipse.",
    "org.h2.",
    "org.hibernate.",
    "org.jboss.",
    "org.mariadb.",
    "org.postgresql.",
    "org.slf4j.",
    "org.springframework.",
    "reactor.",
    "redis.",
    "scala.",
];

/// Positions among a stack's frames.
pub struct Site {
    pub head: usize,
    pub caller: Option<usize>,
}

impl Site {
    /// `None` if there are no frames.
    pub fn of(frames: &[Frame]) -> Option<Site> {
        let is_written = |frame: &Frame| !frame.is_of_jdk() && !frame.class.contains("$$");
        let Some(mut head) = frames.iter().position(is_written) else {
            let says_more =
                |frame: &Frame| frame.line.is_some() && !frame.class.contains(".locks.");
            return frames
                .iter()
                .position(says_more)
                .or(frames.first().map(|_| 0))
                .map(|head| Site { head, caller: None });
        };
        // A library's collections say less than the class that uses them.
        while frames[head].class.contains(".util.")
            && frames.get(head + 1).is_some_and(|next| {
                library(next).is_some() && library(next) == library(&frames[head])
            })
        {
            head += 1;
        }
        let is_caller = |frame: &Frame| {
            is_written(frame) && library(frame).is_none() && method(frame) != method(&frames[head])
        };
        Some(Site {
            head,
            caller: (head + 1..frames.len()).find(|&index| is_caller(&frames[index])),
        })
    }
}

fn library(frame: &Frame) -> Option<&'static str> {
    LIBRARIES
        .into_iter()
        .find(|prefix| frame.class.starts_with(prefix))
}

/// `HikariPool.getConnection`
pub fn method(frame: &Frame) -> String {
    format!("{}.{}", simple_name(&frame.class), frame.method)
}

pub fn simple_name(class: &str) -> String {
    let stable = class_name::stable(class);
    stable.rsplit('.').next().unwrap_or_default().to_owned()
}

/// `HikariPool.getConnection, called from OrderService.place`
pub fn place(frames: &[Frame]) -> Option<String> {
    let site = Site::of(frames)?;
    let caller = site
        .caller
        .map(|caller| format!(", called from {}", method(&frames[caller])));
    Some(method(&frames[site.head]) + &caller.unwrap_or_default())
}

/// The first `shown` frames from its head on and all above them, and then the application's own if that lies deeper.
pub fn lines(frames: &[Frame], shown: usize) -> Vec<String> {
    let Some(site) = Site::of(frames) else {
        return Vec::new();
    };
    let end = site.head.saturating_add(shown).min(frames.len());
    let mut lines: Vec<String> = frames[..end]
        .iter()
        .map(|frame| format!("at {frame}"))
        .collect();
    let mut next = end;
    let skipped = |frames: usize| format!("({})", super::counted(frames as u64, "more frame"));
    if let Some(caller) = site.caller.filter(|&caller| caller >= end) {
        if caller > end {
            lines.push(skipped(caller - end));
        }
        lines.push(format!("at {}", frames[caller]));
        next = caller + 1;
    }
    if next < frames.len() {
        lines.push(skipped(frames.len() - next));
    }
    lines
}
