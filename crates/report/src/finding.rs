//! From what the searches of a graph have found to the report of `find`, for any source.

use std::collections::BTreeMap;

use idhash_graph::holders::{Amount, Holders};
use idhash_graph::paths::Path;
use idhash_graph::selection::{Selection, is_named};
use idhash_graph::values::{Content, Shown};
use idhash_graph::{Class, Gap, Strength, Value, ownership};
use idhash_header::vm::class_name;
use serde_json::json;

use crate::render::{count, counted, few, steps};
use crate::{
    FieldValue, Find, Header, Holder, Match, Origin, Reachability, Unlisted, Untraced, Vm,
};

const NAMED_CLASSES: usize = 8;

/// The first gap that matters for objects of these classes. The VM keeps only the JDK's own objects for itself, and of
/// loaders only the built-in ones.
pub fn gap_for<'c>(gaps: &[Gap], mut classes: impl Iterator<Item = &'c Class>) -> Option<Gap> {
    let may_be_the_vms =
        classes.any(|it| class_name::is_of_jdk(&it.name) && !it.is_a("java.lang.ClassLoader"));
    gaps.iter()
        .copied()
        .find(|&gap| gap != Gap::UnexportedVmRoots || may_be_the_vms)
}

/// A path proves that its object is held at least so firmly. That it is held no more firmly needs a search without gaps.
fn reachability(strength: Strength, gap: Option<Gap>) -> Reachability {
    match strength {
        _ if strength.is_strong() => Reachability::Strong,
        Strength::Soft if gap.is_none() => Reachability::Soft,
        Strength::Finalizer | Strength::Weak if gap.is_none() => Reachability::Weak,
        _ => Reachability::Unknown,
    }
}

fn why_unknown(strength: Strength, gap: Option<Gap>) -> Option<String> {
    let gap = if strength == Strength::Unsure {
        Some(Gap::UnsureWord)
    } else {
        gap.filter(|_| !strength.is_strong())
    };
    gap.map(|gap| steps::gap(gap).to_owned())
}

fn is_finalizing(strength: Strength, path: &[String]) -> bool {
    let is_of_finalizer = |step: &String| step.contains("java.lang.ref.Finalizer");
    strength == Strength::Finalizer
        || strength == Strength::Queued && path.iter().any(is_of_finalizer)
}

impl Find {
    pub fn empty(vm: Vm, origin: Origin) -> Find {
        Find {
            vm,
            origin,
            hash: None,
            address: None,
            class: None,
            pause_ms: 0.0,
            found: 0,
            bytes: None,
            matches: Vec::new(),
            holders: None,
            unlisted: None,
            untraced: None,
            sampled: None,
            finalizer: None,
            notes: Vec::new(),
        }
    }

    /// Says what the matches of a hash or an address do and do not mean.
    pub fn explain_matches(&mut self) {
        let mut note = |note: &str| self.notes.push(note.to_owned());
        match (self.address, self.matches.first(), &self.class) {
            (Some(_), None, _) => note(
                "This is an address, and no object begins there now. Collections move objects, so take a new thread dump.",
            ),
            (Some(_), Some(_), _) => note(
                "This is the object that is at the address now. A collection since the thread dump may have put another there.",
            ),
            (None, None, class) => {
                note(
                    "The object may have been collected, or the hash may be from another run of the JVM.",
                );
                let class = class.as_deref().unwrap_or("its class");
                note(&format!(
                    "If {class} overrides hashCode(), the number after @ is not an identity hash."
                ));
            }
            (None, Some(first), Some(class)) if !is_named(&first.class, class) => {
                note(&format!(
                    "No {class} has this hash; the objects listed have it by chance."
                ));
            }
            _ => {}
        }
        if self.found > self.matches.len() as u64 {
            note(&format!(
                "Only {} of the {} objects are listed.",
                self.matches.len(),
                count(self.found)
            ));
        }
    }

    /// Says which instances there are.
    pub fn add_instances(&mut self, name: &str, selection: &Selection) {
        let total = selection.total();
        (self.class, self.found, self.bytes) =
            (Some(name.to_owned()), total.count, Some(total.bytes));
        let names = |classes: &BTreeMap<String, Amount>| {
            let mut classes = Vec::from_iter(classes);
            classes.sort_by_key(|(_, amount)| std::cmp::Reverse(amount.bytes));
            few(
                classes
                    .into_iter()
                    .map(|(name, amount)| format!("{name} ({})", count(amount.count))),
                NAMED_CLASSES,
            )
        };
        let (classes, others) = (&selection.classes, &selection.other_subclasses);
        if classes.is_empty() {
            self.notes.push(format!(
                "No class that is named {name} has an instance; `idhash census --class` takes a part of a name."
            ));
        } else if selection.are_subclasses {
            self.notes.push(format!(
                "{name} has no instance of its own, so these are of its subclasses: {}.",
                names(classes)
            ));
        } else if classes.len() > 1 {
            self.notes.push(format!(
                "{name} stands for {}: {}.",
                counted(classes.len() as u64, "class"),
                names(classes)
            ));
        } else if let Some(class) = classes.keys().find(|class| *class != name) {
            self.notes.push(format!("{name} stands for {class}."));
        }
        if !others.is_empty() {
            self.notes.push(format!(
                "Its subclasses are not counted here; ask for them by name: {}.",
                names(others)
            ));
        }
    }

    /// Says what holds those instances.
    pub fn add_holders(&mut self, holders: Holders, gap: Option<Gap>) {
        let Holders {
            listed,
            unlisted: (more, unlisted),
            unconfirmed,
            ..
        } = holders;
        let mut held = unlisted.clone();
        listed.iter().for_each(|holder| held.add(&holder.amount));
        // A running JVM can make more of them between the count and the search.
        self.found = self.found.max(held.count + unconfirmed.count);
        self.bytes = self.bytes.max(Some(held.bytes + unconfirmed.bytes));
        let holder = |found: idhash_graph::holders::Holder| {
            let path = steps::folded(&found.steps, &found.thread_names);
            Holder {
                count: found.amount.count,
                bytes: Some(found.amount.bytes),
                name: Some(path[ownership::heading(&found.steps)].clone()),
                reachability: reachability(found.strength, gap),
                reason: why_unknown(found.strength, gap),
                finalizing: is_finalizing(found.strength, &path),
                path,
            }
        };
        self.holders = Some(listed.into_iter().map(holder).collect());
        if more > 0 {
            self.unlisted = Some(Unlisted {
                holders: more,
                count: unlisted.count,
                bytes: Some(unlisted.bytes),
            });
        }
        if self.found > held.count {
            let gap = if unconfirmed.count > 0 {
                gap.or(Some(Gap::Ran))
            } else {
                gap
            };
            self.untraced = Some(Untraced {
                count: self.found - held.count,
                bytes: self.bytes.map(|bytes| bytes - held.bytes),
                reachability: if gap.is_some() {
                    Reachability::Unknown
                } else {
                    Reachability::None
                },
                reason: gap.map(|gap| steps::gap(gap).to_owned()),
            });
        } else {
            self.bytes = Some(held.bytes);
        }
    }

    /// Lists only the first holders, and counts the rest.
    pub fn keep_top(&mut self, top: usize) {
        for holder in self
            .holders
            .iter_mut()
            .flat_map(|holders| holders.drain(top.min(holders.len())..))
        {
            let unlisted = self.unlisted.get_or_insert(Unlisted {
                holders: 0,
                count: 0,
                bytes: Some(0),
            });
            unlisted.holders = unlisted.holders.saturating_add(1);
            unlisted.count = unlisted.count.saturating_add(holder.count);
            unlisted.bytes = unlisted
                .bytes
                .zip(holder.bytes)
                .map(|(sum, bytes)| sum.saturating_add(bytes));
        }
    }

    /// Whether a search has left it open how firmly something is held.
    pub fn has_unknown(&self) -> bool {
        let of_holders = self
            .holders
            .iter()
            .flatten()
            .map(|holder| holder.reachability);
        let of_matches = self.matches.iter().filter_map(|object| object.reachability);
        let mut all = of_holders
            .chain(of_matches)
            .chain(self.untraced.iter().map(|untraced| untraced.reachability));
        all.any(|reachability| reachability == Reachability::Unknown)
    }

    pub fn has_unsure_word(&self) -> bool {
        let of_holders = self.holders.iter().flatten().map(|holder| &holder.reason);
        let mut reasons = of_holders.chain(self.matches.iter().map(|object| &object.no_path));
        reasons.any(|reason| reason.as_deref() == Some(steps::gap(Gap::UnsureWord)))
    }

    /// For a source whose unsure steps are not words of a stack.
    pub fn blame_unsure_steps_on(&mut self, gap: Gap) {
        let of_holders = self
            .holders
            .iter_mut()
            .flatten()
            .map(|holder| &mut holder.reason);
        for reason in of_holders
            .chain(self.matches.iter_mut().map(|object| &mut object.no_path))
            .flatten()
        {
            if reason == steps::gap(Gap::UnsureWord) {
                *reason = steps::gap(gap).to_owned();
            }
        }
    }

    pub fn has_finalizing(&self) -> bool {
        self.matches.iter().any(|object| object.finalizing)
            || self.holders.iter().flatten().any(|it| it.finalizing)
    }
}

impl Match {
    /// An object whose path has not been searched for.
    pub fn of(
        class: String,
        size: u64,
        header: Option<Header>,
        values: &[(String, Shown)],
    ) -> Match {
        Match {
            class,
            size,
            header,
            fields: values
                .iter()
                .map(|(name, shown)| (name.clone(), plain(shown)))
                .collect(),
            values: values
                .iter()
                .map(|(name, shown)| (name.clone(), typed(shown)))
                .collect(),
            reachability: Some(Reachability::Unknown),
            finalizing: false,
            path: None,
            no_path: Some("not searched".to_owned()),
        }
    }

    /// Says what a search has found of it.
    pub fn add_path(&mut self, path: Option<&Path>, gap: Option<Gap>) {
        let Some(path) = path else {
            self.reachability = Some(if gap.is_some() {
                Reachability::Unknown
            } else {
                Reachability::None
            });
            self.no_path = Some(
                gap.map_or(
                    "nothing holds it, so a full collection would free it",
                    steps::gap,
                )
                .to_owned(),
            );
            return;
        };
        let steps = steps::exact(&path.steps);
        self.reachability = Some(reachability(path.strength, gap));
        self.no_path = why_unknown(path.strength, gap);
        self.finalizing = is_finalizing(path.strength, &steps);
        self.path = Some(steps);
    }
}

fn typed(shown: &Shown) -> FieldValue {
    let unknown = match shown.content {
        Content::Plain(Value::Unknown(why)) | Content::Boxed(Value::Unknown(why)) => {
            Some(steps::unread(why).to_owned())
        }
        _ => None,
    };
    FieldValue {
        type_name: shown.type_name.clone(),
        value: steps::content(shown),
        length: shown.length,
        unknown,
    }
}

/// The one JSON value that stands for both a type and a content.
fn plain(shown: &Shown) -> serde_json::Value {
    let (class, content) = (&shown.type_name, steps::content(shown));
    match &shown.content {
        Content::Plain(Value::Unknown(why)) => json!(format!("<unknown: {}>", steps::unread(*why))),
        Content::Plain(_) | Content::Text(_) => content,
        Content::Name(name) => json!(format!("<{class} {name}>")),
        Content::Boxed(_) => json!(format!("<{class} {content}>")),
        Content::Opaque => json!(format!("<{class}>")),
    }
}
