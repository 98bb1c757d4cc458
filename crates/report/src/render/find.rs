//! What the text and HTML of `find` say in the same words.

use super::phrases::{self, how_read};
use super::{count, counted};
use crate::{FieldValue, Find, Holder, Match, Reachability, Untraced};

pub fn verdict(find: &Find) -> String {
    let found = |noun| if find.found == 0 { format!("No {noun}") } else { counted(find.found, noun) };
    let what = match (find.hash, find.address) {
        (Some(hash), _) => format!("{} with the identity hash {}", found("object"), phrases::hash(hash)),
        (None, Some(address)) => format!("{} at the address {address}", found("object")),
        (None, None) => format!("{} of {}", found("instance"), find.class.as_deref().unwrap_or("the class")),
    };
    format!("{what} ({})", how_read(&find.origin, find.pause_ms))
}

/// As `toString()` shows it, if it has a hash.
pub fn title(object: &Match) -> String {
    object.header.hash.map_or(object.class.clone(), |hash| format!("{}@{hash:x}", object.class))
}

/// Each field's name, type and value. Release 0.1.0 recorded no types.
pub fn fields(object: &Match) -> impl Iterator<Item = [String; 3]> {
    object.fields.iter().map(|(name, plain)| match object.values.get(name) {
        Some(FieldValue { type_name, unknown: Some(reason), .. }) => {
            [name.clone(), type_name.clone(), format!("unknown: {reason}")]
        }
        Some(FieldValue { type_name, value, .. }) => {
            let text = if value.is_object() { "(an object)".to_owned() } else { value.to_string() };
            [name.clone(), type_name.clone(), text]
        }
        None => [name.clone(), String::new(), phrases::field_value(plain)],
    })
}

/// The line above a match's path, or in place of it.
pub fn reachability(object: &Match) -> String {
    let reason = object.no_path.as_deref().unwrap_or_default();
    match (object.reachability, object.path.is_some()) {
        (Some(Reachability::Strong), _) => "strongly reachable, by this path from a root".to_owned(),
        (Some(Reachability::Soft), _) => "softly reachable, so it stays until memory runs short".to_owned(),
        (Some(Reachability::Weak), _) => "weakly reachable, so this path does not keep it".to_owned(),
        (Some(Reachability::None), _) => format!("not reachable: {reason}"),
        (Some(Reachability::Unknown), true) => format!("reachability unknown: {reason}; one path that may hold it"),
        (Some(Reachability::Unknown), false) => format!("reachability unknown: {reason}"),
        (None, true) => "path from a root".to_owned(),
        (None, false) => format!("no path: {reason}"),
    }
}

/// `9,000 in static Shop.audit`. The last static field says more than the way to its class.
pub fn holder(holder: &Holder, find: &Find) -> String {
    let place = holder.path.iter().rfind(|step| step.starts_with("static ")).or(holder.path.first());
    let how = match holder.reachability {
        Reachability::Strong | Reachability::None => "",
        Reachability::Soft => ", only softly",
        Reachability::Weak => ", only weakly",
        Reachability::Unknown => ", and unknown how strongly",
    };
    format!("{} in {}{how}", estimate(holder.count, find), place.map_or("", String::as_str))
}

pub fn untraced(untraced: &Untraced, find: &Find) -> String {
    match &untraced.reason {
        Some(reason) => {
            format!("{} with no path found, which may be garbage or not: {reason}", estimate(untraced.count, find))
        }
        None => format!("{} that nothing holds, which a full collection would free", estimate(untraced.count, find)),
    }
}

fn estimate(instances: u64, find: &Find) -> String {
    format!("{}{}", if find.sampled.is_some() { "about " } else { "" }, count(instances))
}

pub fn sampling(find: &Find) -> Option<String> {
    find.sampled
        .map(|one_in| format!("A sample of one instance in {} was traced, so the counts are estimates.", count(one_in)))
}
