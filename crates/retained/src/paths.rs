//! A path from a root to a shared holder, through the best of the fields that share it.

use foldhash::HashMap;
use idhash_graph::{Step, is_of_thread_local_map};

use crate::bits::Bits;
use crate::index::{Index, Origin};
use crate::junctions::Junctions;
use crate::recorder::Node;
use crate::space::NoRoom;
use crate::steps::{StepNumber, is_inside, is_static_field};

/// A cycle of up to so many steps is seen while it is gone round, so that a long chain costs nothing.
const SHORT_CYCLE: usize = 4;
/// Of a longer path, the middle is left out.
const MAX_STEPS: usize = 48;

/// For each of these junctions, a path whose heading is the one given with it.
pub fn to(
    index: &Index,
    junctions: &Junctions,
    wanted: &HashMap<Node, StepNumber>,
) -> Result<HashMap<Node, Vec<Step>>, NoRoom> {
    let last_edges = last_edges(index, junctions, wanted)?;
    let end = last_edges
        .values()
        .map(|&(holder, _)| holder as usize + 1)
        .max()
        .unwrap_or(1);
    let (mut holders, mut steps) = (index.space.column(end)?, index.space.column(end)?);
    let (holders, steps) = (&mut holders[..], &mut steps[..]);
    let insides: Vec<bool> = index.steps.all.iter().map(is_inside).collect();
    for Origin { node, holder, step } in index.origins().take(end - 1) {
        (holders[node as usize], steps[node as usize]) = (holder, step);
    }
    let mut on_paths = Bits::new(&index.space, end)?;
    for &(mut node, _) in last_edges.values() {
        while node != 0 && !on_paths.has(node as usize) {
            on_paths.add(node as usize);
            node = holders[node as usize];
        }
    }
    for node in on_paths.members() {
        let (holder, step) = (holders[node as usize], steps[node as usize]);
        let before =
            std::iter::successors(Some(holder as usize), |&node| Some(holders[node] as usize));
        let is_same = |&node: &usize| steps[node] == step && !insides[step as usize];
        let same = before
            .take_while(|&node| node != 0)
            .take(SHORT_CYCLE)
            .find(is_same);
        let goes_on_inside =
            holder != 0 && insides[step as usize] && insides[steps[holder as usize] as usize];
        (holders[node as usize], steps[node as usize]) =
            match same.or(goes_on_inside.then_some(holder as usize)) {
                Some(earlier) => (holders[earlier], steps[earlier]),
                None => (holder, step),
            };
    }
    let path = |(&node, &(holder, step)): (&Node, &(Node, StepNumber))| {
        let before =
            std::iter::successors(Some(holder as usize), |&node| Some(holders[node] as usize));
        let mut numbers: Vec<StepNumber> = before
            .take_while(|&node| node != 0)
            .map(|node| steps[node])
            .collect();
        numbers.reverse();
        (
            node,
            folded(
                numbers
                    .into_iter()
                    .chain([step])
                    .map(|step| index.steps.get(step)),
            ),
        )
    };
    Ok(last_edges.iter().map(path).collect())
}

/// The holder that the trace came to first among those that lead there under the wanted heading, and its step.
fn last_edges(
    index: &Index,
    junctions: &Junctions,
    wanted: &HashMap<Node, StepNumber>,
) -> Result<HashMap<Node, (Node, StepNumber)>, NoRoom> {
    let mut is_wanted = Bits::new(&index.space, junctions.nodes.count)?;
    let mut by_vertex = HashMap::default();
    for (&node, &heading) in wanted {
        let vertex = junctions.nodes.rank(node as usize);
        is_wanted.add(vertex as usize);
        by_vertex.insert(vertex, (node, heading, None));
    }
    for [holder, held, step, above] in junctions
        .edges
        .rows()
        .map(|row| row.map(|number| number as u32))
    {
        if is_wanted.has(held as usize)
            && let Some((_, heading, best)) = by_vertex.get_mut(&held)
            && index.steps.heading(above, step) == *heading
            && best.is_none_or(|best| (holder, step) < best)
        {
            *best = Some((holder, step));
        }
    }
    let found = by_vertex
        .into_values()
        .filter_map(|(node, _, best)| Some((node, best?)));
    Ok(found
        .map(|(node, (holder, step))| (node, (junctions.nodes.member(holder), step)))
        .collect())
}

/// With a collection as one step, and without cycles.
fn folded<'s>(steps: impl Iterator<Item = &'s Step>) -> Vec<Step> {
    let mut path: Vec<Step> = Vec::new();
    for step in steps.filter(|step| !is_of_thread_local_map(step)) {
        match (path.last_mut(), step) {
            (Some(last), _) if is_inside(last) && is_inside(step) => continue,
            (Some(Step::Loaded(class)), Step::Field(field)) if is_static_field(step) => {
                *class = Some(field.class.clone())
            }
            (_, Step::Field(_)) => path.truncate(
                path.iter()
                    .position(|known| known == step)
                    .unwrap_or(path.len()),
            ),
            _ => {}
        }
        if path.len() == MAX_STEPS {
            path.splice(MAX_STEPS / 2..MAX_STEPS * 3 / 4, [Step::More(None)]);
        }
        path.push(step.clone());
    }
    path
}
