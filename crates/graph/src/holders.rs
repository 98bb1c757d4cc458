//! What holds the many instances of a class.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::ControlFlow;

use foldhash::HashMap;

use crate::class::{Class, Role};
use crate::confirm::Confirmer;
use crate::folding::{Folder, Path};
use crate::graph::{ClassIndex, Edge, Gap, Object, ObjectGraph, RootKind};
use crate::routes::{Routes, SearchError, TooLarge, gaps_after};
use crate::steps::Step;
use crate::strength::Strength;
use crate::trace::{Reached, Visitor, trace};
use crate::tree::Origin;

/// So many instances of a holder are kept, of which one must lead to a path that can be confirmed.
const WITNESSES: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub count: u64,
    /// Their own sizes.
    pub bytes: u64,
}

impl Amount {
    #[inline]
    pub fn add(&mut self, other: &Amount) {
        self.count += other.count;
        self.bytes += other.bytes;
    }
}

/// Instances that are held in the same way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    pub amount: Amount,
    /// From a root down. A root that belongs to a thread has no name here.
    pub steps: Vec<Step>,
    /// The names of the threads at the root.
    pub thread_names: BTreeSet<String>,
    pub strength: Strength,
}

#[derive(Debug, Default)]
pub struct Holders {
    /// Largest in bytes first.
    pub listed: Vec<Holder>,
    /// How many more holders there are, and what they hold.
    pub unlisted: (u64, Amount),
    /// What was reached by a path that was gone when it was read again.
    pub unconfirmed: Amount,
    pub gaps: Vec<Gap>,
}

/// All that tells one instance from another here.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Sort {
    class: ClassIndex,
    strength: Strength,
    bytes: u64,
}

struct Gatherer<'g, R> {
    is_wanted: &'g dyn Fn(&Class) -> bool,
    /// For each class met so far, whether it is wanted.
    wanted: Vec<bool>,
    routes: Routes<R>,
    sorts: Vec<Sort>,
    sort_indexes: HashMap<Sort, u32>,
    /// By an object's number: 0, or one more than the index of its sort.
    found: Vec<u32>,
    fleeting: Vec<u32>,
}

impl<G: ObjectGraph> Visitor<G> for Gatherer<'_, G::Root> {
    fn root(&mut self, root: G::Root) {
        self.routes.add_root(root);
    }

    #[inline]
    fn discovered(&mut self, graph: &mut G, holder: Object, number: u32, edges: &[Edge]) {
        self.routes.add_holder(graph, holder, number, edges);
    }

    #[inline(always)]
    fn object(&mut self, graph: &mut G, reached: Reached) -> ControlFlow<()> {
        let class = reached.object.class;
        while self.wanted.len() <= class as usize {
            self.wanted.push((self.is_wanted)(
                graph.class(self.wanted.len() as ClassIndex),
            ));
        }
        if graph.class(class).role == Role::ThreadLocal {
            self.routes.add_thread_local(graph, reached);
        }
        if self.wanted[class as usize] {
            self.add(reached);
        }
        ControlFlow::Continue(())
    }

    fn forget_fleeting(&mut self) {
        for number in self.fleeting.drain(..) {
            self.found[number as usize] = 0;
        }
    }

    fn forget_all(&mut self) {
        (self.routes, self.found, self.fleeting) = Default::default();
    }

    fn bytes(&self) -> u64 {
        // `found` will have a place for each object that lies on a path.
        self.routes.bytes()
            + (4 * (self.found.len() + self.fleeting.len()) + 64 * self.sorts.len()) as u64
    }
}

impl<R> Gatherer<'_, R> {
    fn add(
        &mut self,
        Reached {
            object,
            number,
            strength,
            is_settled,
        }: Reached,
    ) {
        let sort = Sort {
            class: object.class,
            strength,
            bytes: object.bytes,
        };
        let index = match self.sort_indexes.get(&sort) {
            Some(&index) => index,
            None => {
                self.sorts.push(sort);
                self.sort_indexes.insert(sort, self.sorts.len() as u32);
                self.sorts.len() as u32
            }
        };
        if self.found.len() <= number as usize {
            self.found
                .resize((number as usize + 1).next_multiple_of(4096), 0);
        }
        self.found[number as usize] = index;
        if !is_settled {
            self.fleeting.push(number);
        }
    }
}

/// The instances at the end of one folded path.
#[derive(Default)]
struct Group {
    amount: Amount,
    witnesses: Vec<u32>,
}

/// Lists the `top` largest holders of the instances of the classes that are wanted.
pub fn search<G: ObjectGraph>(
    graph: &mut G,
    is_wanted: &dyn Fn(&Class) -> bool,
    top: usize,
    budget: u64,
) -> Result<Holders, SearchError<G::Error>> {
    let (wanted, routes, sorts, sort_indexes, found, fleeting) = Default::default();
    let mut gatherer = Gatherer {
        is_wanted,
        wanted,
        routes,
        sorts,
        sort_indexes,
        found,
        fleeting,
    };
    let traced = trace(graph, &mut gatherer, Strength::Weak, budget).map_err(SearchError::Graph)?;
    let mut holders = Holders {
        gaps: gaps_after(graph, traced, budget)?,
        ..Holders::default()
    };

    let left = budget.saturating_sub(Visitor::<G>::bytes(&gatherer));
    let (folder, groups) =
        group(graph, &mut gatherer, left).ok_or(SearchError::TooLarge(TooLarge { budget }))?;
    let routes = &gatherer.routes;
    let mut confirmer = Confirmer::new(graph, routes.tree.objects());
    for (holder, witnesses) in merge(&folder, groups) {
        if holders.listed.len() == top {
            holders.unlisted.0 += 1;
            holders.unlisted.1.add(&holder.amount);
        } else if existed(&mut confirmer, routes, &witnesses, is_wanted)
            .map_err(SearchError::Graph)?
        {
            holders.listed.push(holder);
        } else {
            holders.unconfirmed.add(&holder.amount);
        }
    }
    Ok(holders)
}

fn existed<G: ObjectGraph>(
    confirmer: &mut Confirmer<G>,
    routes: &Routes<G::Root>,
    witnesses: &[u32],
    is_wanted: &dyn Fn(&Class) -> bool,
) -> Result<bool, G::Error> {
    if !confirmer.graph.can_change() {
        return Ok(true);
    }
    for &witness in witnesses {
        let route = routes.route_to(witness);
        // One edge was read at one moment.
        let is_end = |graph: &G, end: Object| is_wanted(graph.class(end.class));
        if route.hops.is_empty() || confirmer.confirm(&route, &is_end, |_, _| ())?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A bit for each object that was found or lies on the path to one.
fn on_paths<R>(gatherer: &Gatherer<R>) -> Vec<u64> {
    let (mut bits, mut reader) = (
        vec![0_u64; gatherer.found.len().div_ceil(64)],
        gatherer.routes.tree.reader(),
    );
    // A holder has a lower number than what it led to.
    for (number, &sort) in gatherer.found.iter().enumerate().rev() {
        if sort != 0 || bits[number / 64] >> (number % 64) & 1 == 1 {
            bits[number / 64] |= 1 << (number % 64);
            if let Origin::Holder { number: holder, .. } = reader.origin(number as u32) {
                bits[holder as usize / 64] |= 1 << (holder % 64);
            }
        }
    }
    bits
}

type Groups = HashMap<(Path, ClassIndex, Strength), Group>;

/// `None` if the paths take more than `budget` bytes.
fn group<G: ObjectGraph>(
    graph: &mut G,
    gatherer: &mut Gatherer<G::Root>,
    budget: u64,
) -> Option<(Folder, Groups)> {
    let on_paths = on_paths(gatherer);
    let Gatherer {
        routes,
        sorts,
        found,
        ..
    } = gatherer;
    let (mut folder, mut groups, mut reader) =
        (Folder::default(), Groups::default(), routes.tree.reader());
    for number in (0..found.len()).filter(|number| on_paths[number / 64] >> (number % 64) & 1 == 1)
    {
        let path = match reader.origin(number as u32) {
            Origin::Root(index) => {
                folder.begin(Step::Root(graph.root_kind(&routes.roots[index as usize])))
            }
            Origin::Holder {
                number,
                label,
                edge,
            } => folder.extend(graph, routes, found[number as usize], label, edge),
        };
        // From here on, an object's place holds its path.
        if let Some(index) = std::mem::replace(&mut found[number], path).checked_sub(1) {
            let Sort {
                class,
                strength,
                bytes,
            } = sorts[index as usize];
            let group = groups.entry((path, class, strength)).or_default();
            group.amount.add(&Amount { count: 1, bytes });
            if group.witnesses.len() < WITNESSES {
                group.witnesses.push(number as u32);
            }
        }
        if folder.bytes() + 1024 * groups.len() as u64 > budget {
            return None;
        }
    }
    let mut arrived = Groups::default();
    for ((path, class, strength), group) in groups {
        let same = arrived
            .entry((folder.arrive(graph, path, class), class, strength))
            .or_default();
        same.amount.add(&group.amount);
        same.witnesses.extend(group.witnesses);
    }
    Some((folder, arrived))
}

/// Makes one holder of the groups that differ only in their class or their thread. The largest comes first.
fn merge(folder: &Folder, groups: Groups) -> Vec<(Holder, Vec<u32>)> {
    let mut merged: HashMap<(Vec<Step>, Strength), (Group, BTreeSet<String>)> = HashMap::default();
    for ((path, _, strength), group) in groups {
        let mut steps = folder.steps(path);
        let thread = match &mut steps[0] {
            Step::Root(
                RootKind::Thread(thread)
                | RootKind::Stack { thread, .. }
                | RootKind::JniLocal { thread },
            ) => Some(std::mem::take(thread)),
            _ => None,
        };
        let (all, thread_names) = merged.entry((steps, strength)).or_default();
        all.amount.add(&group.amount);
        all.witnesses.extend(group.witnesses);
        thread_names.extend(thread);
    }
    let mut holders = Vec::new();
    for (
        (steps, strength),
        (
            Group {
                amount,
                mut witnesses,
            },
            thread_names,
        ),
    ) in merged
    {
        witnesses.sort_unstable();
        witnesses.truncate(WITNESSES);
        holders.push((
            Holder {
                amount,
                steps,
                thread_names,
                strength,
            },
            witnesses,
        ));
    }
    let rank = |holder: &Holder| {
        (
            Reverse(holder.amount.bytes),
            Reverse(holder.amount.count),
            holder.strength,
        )
    };
    holders.sort_by(|(a, _), (b, _)| rank(a).cmp(&rank(b)).then_with(|| a.steps.cmp(&b.steps)));
    holders
}
