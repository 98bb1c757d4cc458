//! The objects that have a given identity hash.

use super::kinds::{Kind, Seen};
use super::owners::{Gatherer, Owners, Pick};
use super::path::Graph;
use super::{Heap, Paused, marks, walk};
use crate::header::mark::{Hash, Mark};
use crate::jvmti::{Jni, Result};
use crate::report::Match;
use crate::vm::class_name;

/// More objects share a hash only under `collide` or a constant strategy, and are then counted.
const LISTED: usize = 100;

pub struct Found {
    pub count: u64,
    pub matches: Vec<Match>,
    pub note: Option<String>,
}

impl Paused<'_> {
    /// With a `path_budget`, in bytes, paths are searched too.
    fn find(&self, hash: u32, class: Option<&str>, path_budget: Option<u64>) -> Result<Found> {
        let format = &self.hotspot.settings.mark;
        let (hash_bits, wanted_bits) = (format.hash.mask() << format.hash.shift, u64::from(hash) << format.hash.shift);
        // Each part keeps as many as can be listed, of the wanted class and of others, and counts the rest.
        let gatherer = || {
            let mut kept = [0; 2];
            Gatherer::new(move |seen: &Seen, kinds: &[Kind]| {
                if !marks::is_plain(seen.word) {
                    return Pick::Keep;
                } else if seen.word & hash_bits != wanted_bits
                    || Mark::decode(seen.word, format).hash != Hash::Present(hash)
                {
                    return Pick::Skip;
                }
                let kept = &mut kept[usize::from(class == Some(&kinds[seen.kind].name))];
                *kept += 1;
                if *kept <= LISTED { Pick::Keep } else { Pick::Count }
            })
        };
        let parts = self.walk(gatherer)?;
        let owners = Owners::new(self, &parts);

        let has_it = |(seen, _): &(&Seen, &Kind)| {
            let mark: Mark = self.follow(&owners.monitors, seen.address, seen.word).0;
            mark.hash == Hash::Present(hash)
        };
        let gathered =
            parts.iter().flat_map(|part| part.visitor.objects.iter().map(|seen| (seen, &part.kinds.all[seen.kind])));
        let mut found: Vec<_> = gathered.filter(has_it).collect();
        let count = found.len() as u64 + parts.iter().map(|part| part.visitor.passed_over).sum::<u64>();
        // A `Class` object from the CDS archive often has the hash too, since the archive was made from the same stream.
        found.sort_by_key(|(_, kind)| {
            (class != Some(&kind.name), class_name::is_of_jdk(&kind.name), kind.name == "java.lang.Class")
        });
        found.truncate(LISTED);

        let targets: Vec<u64> = found.iter().map(|(seen, _)| self.references.canonical(seen.address)).collect();
        let mut paths = match path_budget.filter(|_| count > 0) {
            Some(budget) => Graph::of(self, budget)?.paths(&owners.threads, &targets).into_iter(),
            None => Vec::new().into_iter(),
        };
        let describe = |(seen, kind): (&Seen, &Kind)| {
            let path = paths.next().unwrap_or(Err("not searched".to_owned()));
            Match {
                class: kind.name.clone(),
                size: seen.size,
                header: owners.describe(seen, kind).0,
                fields: self.values(seen.address, kind, seen.length),
                no_path: path.as_ref().err().cloned(),
                path: path.ok(),
            }
        };
        Ok(Found { count, matches: found.into_iter().map(describe).collect(), note: walk::skipped_note(&parts) })
    }
}

impl Heap<'_> {
    /// Objects of `class` are listed first. Gives the pause too, in milliseconds.
    pub fn find(&self, jni: Jni, hash: u32, class: Option<&str>, path_budget: Option<u64>) -> Result<(Found, f64)> {
        self.pause(jni, |paused| paused.find(hash, class, path_budget))
    }
}
