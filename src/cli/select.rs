//! Which classes a report lists, and in which order.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use clap::{Args, ValueEnum};

use super::output::Format;
use idhash_header::vm::class_name;
use idhash_report::retaining::diff::CUT_NOTE;
use idhash_report::{Census, CensusClass, Diff, Find, Retained, Retainer};

const ROWS_ON_A_SCREEN: usize = 20;
const HOLDERS_ON_A_SCREEN: usize = 10;
/// Below the top, a screen shows the holders of at least one part in so many of the heap, or half of the top one.
const PARTS_ON_A_SCREEN: u64 = 50;

/// For `#[command(flatten)]` in every command that lists classes.
#[derive(Args)]
pub struct Selection {
    /// The order of the classes; saving is what compact headers would save [default: bytes]
    #[arg(long, value_name = "KEY", ignore_case = true)]
    sort: Option<Key>,
    /// List only the first N classes, or with 0 all [default: 20 as text or for Prometheus, else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// List only classes whose name holds this text, or matches it if it has * wildcards; repeatable
    #[arg(long, value_name = "PATTERN")]
    class: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Key {
    Bytes,
    #[value(alias = "count")]
    Instances,
    Hashed,
    Locked,
    Inflated,
    Saving,
    #[value(alias = "class")]
    Name,
}

impl Selection {
    pub fn is_given(&self) -> bool {
        self.sort.is_some() || self.top.is_some() || !self.class.is_empty()
    }

    pub fn of_census(&self, census: &mut Census, format: Format) {
        let (held, all) = (census.classes.len() as u64, census.totals.classes);
        if held < all && (self.sort.is_some() || !self.class.is_empty()) {
            census.notes.push(format!(
                "This report was saved with only {held} of the heap's {all} classes."
            ));
        }
        census.classes.retain(|class| self.wants(&class.name));
        if census.classes.is_empty() && !self.class.is_empty() {
            let place = if held < all {
                "this report"
            } else {
                "the heap"
            };
            census.notes.push(format!(
                "No class in {place} matches {}.",
                self.class.join(" or ")
            ));
        }
        if matches!(self.sort, Some(Key::Hashed | Key::Locked | Key::Inflated))
            && census.totals.hashed.is_none()
        {
            census.notes.push(
                "A heap dump holds no hashes or locks, so the classes are sorted by bytes."
                    .to_owned(),
            );
        }
        census.classes.sort_by(|a, b| {
            (Reverse(self.rank(a)), &a.name).cmp(&(Reverse(self.rank(b)), &b.name))
        });
        match format {
            Format::Prometheus => self.keep_first_series(&mut census.classes),
            _ => census.classes.truncate(self.most(format)),
        }
    }

    pub fn of_find(&self, find: &mut Find) -> Result<(), String> {
        if self.sort.is_some() || !self.class.is_empty() {
            return Err("the holders of a report of find can only be cut, by --top".to_owned());
        }
        find.keep_top(self.top.filter(|&top| top > 0).unwrap_or(usize::MAX));
        Ok(())
    }

    pub fn of_retained(&self, report: &mut Retained, format: Format) -> Result<(), String> {
        if self.sort.is_some() || !self.class.is_empty() {
            return Err("the holders of a report of retained can only be cut, by --top".to_owned());
        }
        holders(report, self.top, format);
        Ok(())
    }

    pub fn of_diff(&self, diff: &mut Diff, format: Format) -> Result<(), String> {
        if let Some(holders) = &mut diff.holders {
            if self.sort.is_some() {
                return Err("holders are listed by their growth, so leave out --sort".to_owned());
            }
            holders.retain(|holder| {
                self.wants(&holder.name) || holder.path.iter().any(|step| self.wants(step))
            });
            holders.truncate(self.most(format));
            return Ok(());
        }
        let key = self.sort.unwrap_or(Key::Bytes);
        if matches!(key, Key::Locked | Key::Inflated | Key::Saving) {
            return Err("a diff can be sorted by bytes, instances, hashed or name".to_owned());
        }
        diff.classes.retain(|class| self.wants(&class.name));
        if diff.classes.is_empty() && !self.class.is_empty() {
            diff.notes.push(format!(
                "No class that changed matches {}.",
                self.class.join(" or ")
            ));
        }
        diff.classes.sort_by_cached_key(|class| {
            let rank = match key {
                Key::Instances => (class.change.instances, class.change.bytes),
                Key::Hashed => (class.change.hashed.unwrap_or(0), class.change.bytes),
                Key::Name => (0, 0),
                _ => (class.change.bytes, class.change.instances),
            };
            (Reverse(rank), class.name.clone())
        });
        diff.classes.truncate(self.most(format));
        Ok(())
    }

    fn most(&self, format: Format) -> usize {
        match self.top {
            Some(top @ 1..) => top,
            None if matches!(format, Format::Text | Format::Prometheus) => ROWS_ON_A_SCREEN,
            _ => usize::MAX,
        }
    }

    fn rank(&self, class: &CensusClass) -> (u64, u64) {
        let saving = class
            .compact_bytes
            .map(|compact| class.bytes.saturating_sub(compact));
        match self.sort.unwrap_or(Key::Bytes) {
            Key::Bytes => (class.bytes, class.instances),
            Key::Instances => (class.instances, class.bytes),
            Key::Hashed => (class.hashed.unwrap_or(0), class.bytes),
            Key::Locked => (class.locked.unwrap_or(0), class.bytes),
            Key::Inflated => (class.inflated.unwrap_or(0), class.bytes),
            Key::Saving => (saving.unwrap_or(0), class.bytes),
            Key::Name => (0, 0),
        }
    }

    /// A series adds up the classes of one name, so those are ranked together, and kept or left out together.
    fn keep_first_series(&self, classes: &mut Vec<CensusClass>) {
        let mut sums: HashMap<String, u64> = HashMap::new();
        for class in classes.iter() {
            let sum = sums.entry(class_name::stable(&class.name)).or_default();
            *sum = sum.saturating_add(self.rank(class).0);
        }
        classes.sort_by_cached_key(|class| Reverse(sums[&class_name::stable(&class.name)]));
        let mut kept = HashSet::new();
        classes.retain(|class| {
            let name = class_name::stable(&class.name);
            kept.contains(&name)
                || (kept.len() < self.most(Format::Prometheus) && kept.insert(name))
        });
    }

    fn wants(&self, name: &str) -> bool {
        let fits = |pattern: &String| {
            let (name, pattern) = (name.to_lowercase(), pattern.trim().to_lowercase());
            if pattern.contains('*') {
                class_name::fits(&name, &pattern)
            } else {
                name.contains(&pattern)
            }
        };
        self.class.is_empty() || self.class.iter().any(fits)
    }
}

/// Cuts the tree of holders down to what `--top` asks for.
pub fn holders(report: &mut Retained, top: Option<usize>, format: Format) {
    fn keep_large(holder: &mut Retainer, least_bytes: u64) {
        holder
            .children
            .retain(|child| child.memory() >= least_bytes);
        holder
            .children
            .iter_mut()
            .for_each(|child| keep_large(child, least_bytes));
    }
    match top {
        Some(top @ 1..) => {
            let whole = report.holders.clone();
            report.keep_top(top);
            if report.holders != whole && !report.notes.iter().any(|note| note == CUT_NOTE) {
                report.notes.push(CUT_NOTE.to_owned());
            }
        }
        None if format == Format::Text => {
            report.holders.truncate(HOLDERS_ON_A_SCREEN);
            let least_bytes = report.totals.bytes / PARTS_ON_A_SCREEN;
            for holder in &mut report.holders {
                keep_large(holder, least_bytes.min(holder.bytes / 2));
            }
        }
        _ => {}
    }
}
