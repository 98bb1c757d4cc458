//! What the text and HTML of `find` say in the same words.

use super::phrases::{self, how_read};
use super::{bytes, count, counted};
use crate::{FieldValue, Find, Holder, Match, Reachability, Unlisted, Untraced};

pub fn verdict(find: &Find) -> String {
    let found = |noun| {
        if find.found == 0 {
            format!("No {noun}")
        } else {
            counted(find.found, noun)
        }
    };
    let what = match (find.hash, find.address) {
        (Some(hash), _) => format!(
            "{} with the identity hash {}",
            found("object"),
            phrases::hash(hash)
        ),
        (None, Some(address)) => format!("{} at the address {address}", found("object")),
        (None, None) => {
            let class = find.class.as_deref().unwrap_or("the class");
            format!(
                "{} of {class}{}",
                found("instance"),
                size(find.bytes.filter(|&bytes| bytes > 0))
            )
        }
    };
    format!("{what} ({})", how_read(&find.origin, find.pause_ms))
}

/// As `toString()` shows it, if it has a hash.
pub fn title(object: &Match) -> String {
    let hash = object.header.as_ref().and_then(|header| header.hash);
    hash.map_or(object.class.clone(), |hash| {
        format!("{}@{hash:x}", object.class)
    })
}

/// Each field's name, type and value. Release 0.1.0 recorded no types.
pub fn fields(object: &Match) -> impl Iterator<Item = [String; 3]> {
    object
        .fields
        .iter()
        .map(|(name, plain)| match object.values.get(name) {
            Some(FieldValue {
                type_name,
                unknown: Some(reason),
                ..
            }) => [
                name.clone(),
                type_name.clone(),
                format!("unknown: {reason}"),
            ],
            Some(FieldValue {
                type_name,
                value,
                length,
                ..
            }) => {
                let text = match length {
                    _ if !value.is_object() => value.to_string(),
                    Some(length) => format!("(of length {})", count((*length).into())),
                    None => "(an object)".to_owned(),
                };
                [name.clone(), type_name.clone(), text]
            }
            None => [name.clone(), String::new(), phrases::field_value(plain)],
        })
}

/// The line above a match's path, or in place of it.
pub fn reachability(object: &Match) -> String {
    let reason = object.no_path.as_deref().unwrap_or_default();
    match (object.reachability, object.path.is_some()) {
        (Some(Reachability::Strong), _) if object.finalizing => {
            "strongly reachable, and waiting for finalization".to_owned()
        }
        (Some(Reachability::Weak), _) if object.finalizing => {
            "reachable only until its finalizer has run".to_owned()
        }
        (Some(Reachability::Strong), _) => {
            "strongly reachable, by this path from a root".to_owned()
        }
        (Some(Reachability::Soft), _) => {
            "softly reachable, so it stays until memory runs short".to_owned()
        }
        (Some(Reachability::Weak), _) => {
            "weakly reachable, so this path does not keep it".to_owned()
        }
        (Some(Reachability::None), _) => format!("not reachable: {reason}"),
        (Some(Reachability::Unknown), true) => {
            format!("reachability unknown: {reason}; one path that may hold it")
        }
        (Some(Reachability::Unknown), false) => format!("reachability unknown: {reason}"),
        (None, true) => "path from a root".to_owned(),
        (None, false) => format!("no path: {reason}"),
    }
}

/// `9,000 in static Shop.audit, 281.2 KiB`
pub fn holder(holder: &Holder, find: &Find) -> String {
    let last_static = holder.path.iter().rfind(|step| step.starts_with("static "));
    let place = holder
        .name
        .as_ref()
        .or(last_static)
        .or(holder.path.first())
        .map_or("", String::as_str);
    let how = match (holder.reachability, &holder.reason) {
        (Reachability::Strong, _) if holder.finalizing => ", waiting for finalization".to_owned(),
        (Reachability::Weak, _) if holder.finalizing => {
            ", only until their finalizers have run".to_owned()
        }
        (Reachability::Strong | Reachability::None, _) => String::new(),
        (Reachability::Soft, _) => ", only softly".to_owned(),
        (Reachability::Weak, _) => ", only weakly".to_owned(),
        (Reachability::Unknown, Some(reason)) => format!(", and unknown how strongly: {reason}"),
        (Reachability::Unknown, None) => ", and unknown how strongly".to_owned(),
    };
    format!(
        "{} in {place}{}{how}",
        estimate(holder.count, find),
        size(holder.bytes)
    )
}

pub fn unlisted(unlisted: &Unlisted) -> String {
    let holders = counted(unlisted.holders, "smaller holder");
    format!(
        "{} in {holders}{}; --top 0 lists them all",
        count(unlisted.count),
        size(unlisted.bytes)
    )
}

pub fn untraced(untraced: &Untraced, find: &Find) -> String {
    let instances = estimate(untraced.count, find);
    match &untraced.reason {
        Some(reason) => {
            format!("{instances} with no path found, which may be garbage or not: {reason}")
        }
        None => format!("{instances} that nothing holds, which a full collection would free"),
    }
}

pub const FINALIZER: &str = "The finalizer thread is here";

fn size(its_bytes: Option<u64>) -> String {
    its_bytes
        .map(|its| format!(", {}", bytes(its)))
        .unwrap_or_default()
}

fn estimate(instances: u64, find: &Find) -> String {
    format!(
        "{}{}",
        if find.sampled.is_some() { "about " } else { "" },
        count(instances)
    )
}

pub fn sampling(find: &Find) -> Option<String> {
    find.sampled.map(|one_in| {
        format!(
            "A sample of one instance in {} was traced, so the counts are estimates.",
            count(one_in)
        )
    })
}
