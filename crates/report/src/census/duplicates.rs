//! Objects that share an identity hash.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{Duplicates, SharedHash};

const LISTED_HASHES: usize = 200;
const LISTED_CLASSES: usize = 4;

/// `hashes` holds each object's hash and class; a hash is one of `values`.
pub fn find<'n>(
    hashes: &mut [(u32, u32)],
    values: u32,
    class_name: impl Fn(u32) -> &'n String,
) -> Duplicates {
    hashes.sort_unstable();
    let pairs_among = |objects: usize| objects as u64 * (objects as u64).saturating_sub(1) / 2;
    let (mut pairs, mut shared_hashes, mut largest) = (0, 0, BinaryHeap::new());
    for group in hashes
        .chunk_by(|a, b| a.0 == b.0)
        .filter(|group| group.len() > 1)
    {
        pairs += pairs_among(group.len());
        shared_hashes += 1;
        largest.push((Reverse(group.len()), group));
        if largest.len() > LISTED_HASHES {
            largest.pop();
        }
    }
    let describe = |(_, group): (_, &[(u32, u32)])| SharedHash {
        hash: group[0].0,
        objects: group.len() as u64,
        classes: group
            .chunk_by(|a, b| a == b)
            .take(LISTED_CLASSES)
            .map(|same| class_name(same[0].1).clone())
            .collect(),
    };
    Duplicates {
        pairs,
        expected_pairs: pairs_among(hashes.len()) as f64 / f64::from(values),
        shared_hashes,
        groups: largest
            .into_sorted_vec()
            .into_iter()
            .map(describe)
            .collect(),
    }
}
