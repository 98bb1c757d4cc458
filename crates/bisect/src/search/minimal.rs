//! Shrinking a set down to the members that matter.

/// More culprits than this explain nothing, and a flaky command could go on yielding them.
pub const MAX_MEMBERS: usize = 12;

/// A subset for which `holds` is true, and false without any one member; `None` if it would be too large.
///
/// `holds` must be true of all the candidates and false of none, but need not be monotonic. Each member costs a
/// binary search, which prefers early candidates.
pub fn minimal<T: Clone, E>(
    mut candidates: &[T],
    mut holds: impl FnMut(&[T]) -> Result<bool, E>,
) -> Result<Option<Vec<T>>, E> {
    let mut needed = Vec::new();
    // It always holds for `needed` and `candidates` together.
    while !candidates.is_empty() && (needed.is_empty() || !holds(&needed)?) {
        if needed.len() == MAX_MEMBERS {
            return Ok(None);
        }
        let (mut too_few, mut enough) = (0, candidates.len());
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            match holds(&[&candidates[..middle], &needed].concat())? {
                true => enough = middle,
                false => too_few = middle,
            }
        }
        needed.insert(0, candidates[too_few].clone());
        candidates = &candidates[..too_few];
    }
    // A member can have been needed only to offset a candidate that was dropped later.
    let mut index = 0;
    while needed.len() > 1 && index < needed.len() {
        let fewer = [&needed[..index], &needed[index + 1..]].concat();
        (needed, index) = if holds(&fewer)? {
            (fewer, 0)
        } else {
            (needed, index + 1)
        };
    }
    Ok(Some(needed))
}
