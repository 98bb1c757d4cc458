//! The analysis from an index to a report.

use std::cmp::Reverse;
use std::io;

use foldhash::HashMap;
use idhash_graph::holders::Amount;
use idhash_graph::ownership::Owner;
use idhash_graph::{Role, Step, Strength};
use idhash_report::render::steps as words;
use idhash_report::retaining::diff::LISTED_PARTS;
use idhash_report::retaining::piles;
use idhash_report::{CodeOwner, Retained, RetainedClass, Retainer};

use crate::buffers::{self, Buffer, Kind};
use crate::dominators::Dominators;
use crate::index::Index;
use crate::junctions::Junctions;
use crate::merging::{Holder, Merged, Tree};
use crate::paths;
use crate::recorder::Node;
use crate::sharing::{Name, Names, Sharers};
use crate::space::NoRoom;
use crate::steps::is_passing;

const LISTED_CLASSES: usize = 3;
/// A holder is also listed for one part in so many of all buffers.
const LISTED_BUFFER_PARTS: u64 = 100;

impl Index {
    /// Fills in the holders, the suspects, the buffers, and the totals of what is reachable. `begins` is told of each stage.
    pub fn analyse(mut self, report: &mut Retained, begins: &dyn Fn(&str)) -> Result<(), NoRoom> {
        begins("finding the objects that several hold");
        let junctions = Junctions::of(&mut self)?;
        begins("computing the dominators");
        let dominators = self.dominators(&junctions)?;
        let names = Names::of(&self, &junctions, &dominators)?;
        begins("merging the holders");
        let buffers = self
            .notes
            .iter_mut()
            .flat_map(|notes| std::mem::take(&mut notes.buffers))
            .collect();
        let buffers = buffers::without_overlaps(buffers);
        let merged = Tree::new(&self, &junctions, dominators, &names)?.merge(&buffers)?;

        let mut listing = Listing::of(&self, &merged, names.sharers);
        drop(names.codes);
        listing.find_paths(&junctions)?;
        report.holders = listing.children_of(0, &[]);
        self.add_totals(
            report,
            &listing.sums[0].amount,
            merged.unplaced_bytes,
            &buffers,
        );
        if self.space.has_used_files() {
            report.notes.push(
                "Memory was short, so a part of the index was kept in temporary files.".to_owned(),
            );
        }
        report.suspects = piles::suspects(&report.holders, report.totals.bytes);
        report.outside_heap.buffers = piles::of_buffers(&report.holders);
        Ok(())
    }

    pub(crate) fn dominators(&self, junctions: &Junctions) -> Result<Dominators, NoRoom> {
        if junctions.edges.len() >= u32::MAX.into() {
            let error = io::Error::other(
                "more than four billion references lead to and from shared objects",
            );
            return Err(NoRoom {
                bytes: 4 * junctions.edges.len(),
                error,
            });
        }
        let edges = || {
            junctions
                .edges
                .rows()
                .map(|[holder, held, ..]| (holder as u32, held as u32))
        };
        Dominators::of(&self.space, junctions.nodes.count, edges)
    }

    fn add_totals(
        &self,
        report: &mut Retained,
        held: &Amount,
        unplaced_bytes: u64,
        buffers: &[Buffer],
    ) {
        let totals = &mut report.totals;
        (totals.bytes, totals.objects) = (held.bytes, held.count);
        totals.soft_bytes = self.bytes_held(Strength::Soft);
        totals.weak_bytes = self.bytes_held(Strength::Weak);
        totals.finalizing_bytes =
            self.bytes_held(Strength::Finalizer) + self.bytes_held(Strength::Queued);
        report.accuracy.unplaced_bytes = unplaced_bytes;
        report.accuracy.uncertain_bytes += unplaced_bytes + self.bytes_held(Strength::Unsure);
        let sum = |kind| {
            buffers
                .iter()
                .filter(|it| it.kind == kind)
                .map(|it| it.bytes)
                .sum()
        };
        (
            report.outside_heap.direct_bytes,
            report.outside_heap.mapped_bytes,
        ) = (Some(sum(Kind::Direct)), Some(sum(Kind::Mapped)));
    }
}

/// A holder with all below it.
#[derive(Clone, Default)]
struct Sum {
    amount: Amount,
    direct_bytes: u64,
    mapped_bytes: u64,
}

/// The holders that are large enough for a report, by their positions.
struct Listing<'l> {
    index: &'l Index,
    holders: &'l [Holder],
    sharers: Vec<Sharers>,
    sums: Vec<Sum>,
    children: HashMap<usize, Vec<usize>>,
    classes: HashMap<usize, HashMap<u32, Amount>>,
    /// By the witnesses of those that are shared.
    paths: HashMap<Node, Vec<Step>>,
}

impl<'l> Listing<'l> {
    fn of(index: &'l Index, merged: &'l Merged, sharers: Vec<Sharers>) -> Listing<'l> {
        let holders = &merged.holders[..];
        let own = |it: &Holder| Sum {
            amount: it.own.clone(),
            direct_bytes: it.direct_bytes,
            mapped_bytes: it.mapped_bytes,
        };
        let mut sums: Vec<Sum> = holders.iter().map(own).collect();
        merged
            .parts
            .iter()
            .for_each(|(&(holder, _), amount)| sums[holder].amount.add(amount));
        for (position, holder) in holders.iter().enumerate().skip(1).rev() {
            let (sum, parent) = (sums[position].clone(), &mut sums[holder.parent]);
            parent.amount.add(&sum.amount);
            parent.direct_bytes += sum.direct_bytes;
            parent.mapped_bytes += sum.mapped_bytes;
        }

        let buffers = |sum: &Sum| sum.direct_bytes + sum.mapped_bytes;
        let is_listed = |&position: &usize| {
            let (sum, all) = (&sums[position], &sums[0]);
            sum.amount.bytes >= all.amount.bytes / LISTED_PARTS
                || buffers(sum) > buffers(all) / LISTED_BUFFER_PARTS
        };
        let mut children: HashMap<usize, Vec<usize>> = HashMap::default();
        for position in (1..holders.len()).filter(is_listed) {
            children
                .entry(holders[position].parent)
                .or_default()
                .push(position);
        }
        let mut classes: HashMap<usize, HashMap<u32, Amount>> = HashMap::default();
        let of_own_class = holders
            .iter()
            .enumerate()
            .map(|(position, it)| ((position, it.class), &it.own));
        for ((holder, class), amount) in
            of_own_class.chain(merged.parts.iter().map(|(&key, amount)| (key, amount)))
        {
            let upwards =
                std::iter::successors(Some(holder), |&holder| Some(holders[holder].parent));
            for listed in upwards.take_while(|&holder| holder != 0).filter(is_listed) {
                classes
                    .entry(listed)
                    .or_default()
                    .entry(class)
                    .or_default()
                    .add(amount);
            }
        }
        Listing {
            index,
            holders,
            sharers,
            sums,
            children,
            classes,
            paths: HashMap::default(),
        }
    }

    fn find_paths(&mut self, junctions: &Junctions) -> Result<(), NoRoom> {
        let mut wanted = HashMap::default();
        for holder in self
            .children
            .values()
            .flatten()
            .map(|&position| &self.holders[position])
        {
            if let Name::Shared(number) = holder.name {
                wanted.insert(holder.witness, self.sharers[number as usize].headings()[0]);
            }
        }
        self.paths = paths::to(self.index, junctions, &wanted)?;
        Ok(())
    }

    fn children_of(&self, parent: usize, path: &[String]) -> Vec<Retainer> {
        let positions = self.children.get(&parent).into_iter().flatten();
        let mut children: Vec<Retainer> = positions
            .map(|&position| self.retainer(position, path))
            .collect();
        children.sort_by(|a, b| {
            (Reverse(a.bytes), &a.name, &a.class).cmp(&(Reverse(b.bytes), &b.name, &b.class))
        });
        children
    }

    fn retainer(&self, position: usize, above: &[String]) -> Retainer {
        let (holder, sum, steps) = (
            &self.holders[position],
            &self.sums[position],
            &self.index.steps,
        );
        let class = &self.index.classes[holder.class as usize];
        let (name, owner, shared_by) = match holder.name {
            Name::Step(step)
                if *steps.get(step) == Step::Loaded(None) && class.role == Role::Mirror =>
            {
                (
                    words::step(&Step::Loaded(Some("*".to_owned()))),
                    None,
                    Vec::new(),
                )
            }
            Name::Step(step) => (words::step(steps.get(step)), steps.rank(step), Vec::new()),
            Name::Inside => {
                let collection =
                    &self.index.classes[self.holders[holder.parent].class as usize].name;
                (
                    format!("{}[*]", collection.strip_suffix("[]").unwrap_or(collection)),
                    None,
                    Vec::new(),
                )
            }
            Name::Shared(number) => self.shared_name(&self.sharers[number as usize]),
        };
        let path = match self.paths.get(&holder.witness) {
            Some(path) => path.iter().map(words::step).collect(),
            None => [above, std::slice::from_ref(&name)].concat(),
        };
        Retainer {
            name,
            class: class.name.clone(),
            bytes: sum.amount.bytes,
            objects: sum.amount.count,
            count: holder.count,
            owner: owner.map(|owner| match owner {
                Owner::Jdk => CodeOwner::Jdk,
                Owner::Library => CodeOwner::Library,
                Owner::Application => CodeOwner::Application,
            }),
            shared_by,
            class_loader: class.is_a("java.lang.ClassLoader"),
            direct_bytes: sum.direct_bytes,
            mapped_bytes: sum.mapped_bytes,
            classes: self.largest_classes(position),
            children: self.children_of(position, &path),
            path,
        }
    }

    /// A stack that has an object in hand for the moment is left out of the name, if a field holds it too.
    fn shared_name(&self, sharers: &Sharers) -> (String, Option<Owner>, Vec<String>) {
        let (steps, headings) = (&self.index.steps, sharers.headings());
        let all: Vec<String> = headings
            .iter()
            .map(|&heading| words::step(steps.get(heading)))
            .collect();
        let lasting = headings
            .iter()
            .take_while(|&&heading| !is_passing(steps.get(heading)))
            .count();
        let mut named = all[..if lasting == 0 { all.len() } else { lasting }].to_vec();
        if sharers.has_more && named.len() == all.len() {
            named.push("others".to_owned());
        }
        let name = match named.split_last() {
            Some((last, before @ [_, ..])) => format!("{} and {last}", before.join(", ")),
            _ => named.concat(),
        };
        (name, steps.rank(headings[0]), all)
    }

    fn largest_classes(&self, position: usize) -> Vec<RetainedClass> {
        let class = |(&class, amount): (&u32, &Amount)| {
            let name = self.index.classes[class as usize].name.clone();
            RetainedClass {
                name,
                instances: amount.count,
                bytes: amount.bytes,
            }
        };
        let mut classes: Vec<RetainedClass> = self.classes[&position].iter().map(class).collect();
        classes.sort_by(|a, b| (Reverse(a.bytes), &a.name).cmp(&(Reverse(b.bytes), &b.name)));
        classes.truncate(LISTED_CLASSES);
        classes
    }
}
