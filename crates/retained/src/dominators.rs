//! The dominators of a graph, by the method Semi-NCA, without recursion and in O(m log n) steps.

use std::rc::Rc;

use crate::space::{Column, NoRoom, Space};

pub const UNREACHED: u32 = u32::MAX;

pub struct Dominators {
    /// Of each vertex, its position in a depth-first search from vertex 0, or [`UNREACHED`].
    pub positions: Column,
    /// By position, that of the immediate dominator, which is lower.
    pub above: Column,
}

/// For each vertex, others.
struct Lists {
    starts: Column,
    vertices: Column,
}

impl Lists {
    fn of<E>(space: &Rc<Space>, count: usize, pairs: impl Fn() -> E) -> Result<Lists, NoRoom>
    where
        E: Iterator<Item = (u32, u32)>,
    {
        let mut starts = space.column(count + 1)?;
        let ends = &mut starts[..];
        pairs().for_each(|(owner, _)| ends[owner as usize] += 1);
        for index in 1..=count {
            ends[index] += ends[index - 1];
        }
        let mut vertices = space.column(ends[count] as usize)?;
        let listed = &mut vertices[..];
        pairs().for_each(|(owner, vertex)| {
            ends[owner as usize] -= 1;
            listed[ends[owner as usize] as usize] = vertex;
        });
        Ok(Lists { starts, vertices })
    }
}

impl Dominators {
    /// `edges` gives the same pairs of a holder and what it holds each time, and fewer than 2^32.
    pub fn of<E>(
        space: &Rc<Space>,
        count: usize,
        edges: impl Fn() -> E,
    ) -> Result<Dominators, NoRoom>
    where
        E: Iterator<Item = (u32, u32)>,
    {
        let (positions, mut above) = depth_first(space, count, Lists::of(space, count, &edges)?)?;
        let (placed, parents) = (&positions[..], &above[..]);
        let other_holders = || {
            let by_position =
                edges().map(|(holder, held)| (placed[held as usize], placed[holder as usize]));
            by_position
                .filter(|&(held, holder)| holder != UNREACHED && holder != parents[held as usize])
        };
        let Lists {
            mut starts,
            vertices,
        } = Lists::of(space, above.len(), other_holders)?;
        let (mut first, mut second) = (space.column(above.len())?, space.column(above.len())?);
        semidominators(&above, &mut starts, &vertices, &mut first, &mut second);
        nearest_common_ancestors(&mut above, &starts[1..], &mut first, &mut second);
        Ok(Dominators { positions, above })
    }
}

/// The position of each vertex, and by position that of its parent.
fn depth_first(
    space: &Rc<Space>,
    count: usize,
    successors: Lists,
) -> Result<(Column, Column), NoRoom> {
    let (mut positions, mut parents, mut stack) = (
        space.column(count)?,
        space.column(count)?,
        space.column(count)?,
    );
    let (starts, vertices) = (&successors.starts[..], &successors.vertices[..]);
    let (placed, mut reached, mut depth) = (&mut positions[..], 1, 0);
    placed[1..].fill(UNREACHED);
    // The stack has the edge that was taken at each depth, which also tells the vertex that it led to.
    let (mut vertex, mut edge) = (0, starts[0]);
    loop {
        if edge < starts[vertex + 1] {
            let next = vertices[edge as usize] as usize;
            if placed[next] == UNREACHED {
                (parents[reached], stack[depth]) = (placed[vertex], edge);
                placed[next] = reached as u32;
                (vertex, edge, reached, depth) = (next, starts[next], reached + 1, depth + 1);
            } else {
                edge += 1;
            }
        } else if depth > 0 {
            depth -= 1;
            vertex = if depth == 0 {
                0
            } else {
                vertices[stack[depth - 1] as usize] as usize
            };
            edge = stack[depth] + 1;
        } else {
            parents.truncate(reached);
            return Ok((positions, parents));
        }
    }
}

/// Leaves the semidominator of each position in the place of the end of its list, which is needed no more by then.
fn semidominators(
    parents: &[u32],
    starts: &mut [u32],
    holders: &[u32],
    ancestors: &mut [u32],
    least: &mut [u32],
) {
    ancestors.copy_from_slice(parents);
    for position in (1..parents.len()).rev() {
        let mut semi = parents[position];
        for &holder in &holders[starts[position] as usize..starts[position + 1] as usize] {
            semi = semi.min(holder);
            // `least` is of the way from a position up to its ancestor. Each walk halves that way for the next.
            let mut on_way = holder as usize;
            while on_way > position {
                let ancestor = ancestors[on_way] as usize;
                if ancestor > position {
                    least[on_way] = least[on_way].min(least[ancestor]);
                    ancestors[on_way] = ancestors[ancestor];
                }
                semi = semi.min(least[on_way]);
                on_way = ancestors[on_way] as usize;
            }
        }
        (least[position], starts[position + 1]) = (semi, semi);
    }
}

/// Turns each parent into the dominator: the parent's nearest dominator that is not below the semidominator. A plain walk
/// up can be quadratic, so each position also has a jump, whose lengths form a skew binary counter.
fn nearest_common_ancestors(
    above: &mut [u32],
    semis: &[u32],
    jumps: &mut [u32],
    depths: &mut [u32],
) {
    (jumps[0], depths[0]) = (0, 0);
    for position in 1..above.len() {
        let (mut dominator, semi) = (above[position] as usize, semis[position]);
        while dominator > semi as usize {
            dominator = if jumps[dominator] >= semi {
                jumps[dominator]
            } else {
                above[dominator]
            } as usize;
        }
        let jump = jumps[dominator] as usize;
        let are_equal =
            depths[dominator] - depths[jump] == depths[jump] - depths[jumps[jump] as usize];
        jumps[position] = if are_equal {
            jumps[jump]
        } else {
            dominator as u32
        };
        (above[position], depths[position]) = (dominator as u32, depths[dominator] + 1);
    }
}

/// Tells in one step whether a position dominates another.
pub struct Spans {
    starts: Column,
    sizes: Column,
}

impl Spans {
    pub fn of(space: &Rc<Space>, above: &[u32]) -> Result<Spans, NoRoom> {
        let (mut starts, mut sizes) = (space.column(above.len())?, space.column(above.len())?);
        for position in (1..above.len()).rev() {
            let dominator = above[position] as usize;
            sizes[position] += 1;
            starts[position] = 1 + sizes[dominator];
            sizes[dominator] += sizes[position];
        }
        sizes[0] += 1;
        for position in 1..above.len() {
            starts[position] += starts[above[position] as usize];
        }
        Ok(Spans { starts, sizes })
    }

    #[inline(always)]
    pub fn dominates(&self, upper: usize, lower: usize) -> bool {
        self.starts[lower].wrapping_sub(self.starts[upper]) < self.sizes[upper]
    }
}
