//! What the resident memory of a JVM's process consists of.

use std::fs;
use std::ops::Range;

use super::process::Process;

/// The file that ZGC keeps its heap in, and may map several times.
const HEAP_FILE: &str = "java_heap";

/// In bytes.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Resident {
    pub all: u64,
    pub heap: u64,
    pub stacks: u64,
    pub code: u64,
    pub files: u64,
}

impl Resident {
    /// `None` without the right to see its mappings.
    pub fn of(process: Process, heap: Range<u64>, stacks: &[Range<u64>]) -> Option<Resident> {
        let listed = fs::read(process.path("smaps")).ok()?;
        Some(Resident::listed_in(
            &String::from_utf8_lossy(&listed),
            heap,
            stacks,
        ))
        .filter(|it| it.all > 0)
    }

    fn listed_in(smaps: &str, heap: Range<u64>, stacks: &[Range<u64>]) -> Resident {
        let heap = if smaps.contains(HEAP_FILE) {
            0..0
        } else {
            heap
        };
        let (mut resident, mut mapping) = (Resident::default(), (0..0, "", ""));
        for line in smaps.lines() {
            let mut words = line.split_whitespace();
            let (first, second) = (
                words.next().unwrap_or_default(),
                words.next().unwrap_or_default(),
            );
            if let Some(range) = range_in(first) {
                mapping = (range, second, words.nth(3).unwrap_or_default());
                continue;
            }
            let (range, rights, name) = &mapping;
            let is_heap_file = name.contains(HEAP_FILE);
            let Some(kilobytes) = second
                .parse::<u64>()
                .ok()
                .filter(|_| first == if is_heap_file { "Pss:" } else { "Rss:" })
            else {
                continue;
            };
            // The kernel joins mappings that touch, and then each part is taken to be as resident as the whole.
            let bytes = kilobytes << 10;
            let share_in = |part: &Range<u64>| {
                let overlap = part
                    .end
                    .min(range.end)
                    .saturating_sub(part.start.max(range.start));
                (u128::from(bytes) * u128::from(overlap) / u128::from(range.end - range.start))
                    as u64
            };
            resident.all += bytes;
            if is_heap_file {
                resident.heap += bytes;
            } else if let in_heap @ 1.. = share_in(&heap) {
                resident.heap += in_heap;
            } else if name.starts_with('/') {
                resident.files += bytes;
            } else if rights.starts_with("rwx") {
                resident.code += bytes;
            } else if bytes > 0 {
                resident.stacks += stacks.iter().map(share_in).sum::<u64>();
            }
        }
        resident
    }
}

fn range_in(word: &str) -> Option<Range<u64>> {
    let (start, end) = word.split_once('-')?;
    Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
        .filter(|range| !range.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mapping_counts_once_for_its_part() {
        let smaps = "10000-20000 rw-p 0 00:00 0\nRss: 64 kB\nPss: 64 kB\n20000-24000 rwxp 0 00:00 0\nRss: 8 kB\n\
                     30000-38000 rw-p 0 00:00 0\nRss: 16 kB\n40000-41000 r-xp 0 08:01 7 /lib/a b.so\nRss: 4 kB\nPss: 1 kB\n";
        let stacks = [0x30000..0x32000, 0x32000..0x34000];
        let [all, heap, stacks_bytes, code, files] =
            [92, 64, 8, 8, 4].map(|kilobytes| kilobytes << 10);
        let expected = Resident {
            all,
            heap,
            stacks: stacks_bytes,
            code,
            files,
        };
        assert_eq!(
            Resident::listed_in(smaps, 0x10000..0x20000, &stacks),
            expected
        );
        let views =
            "10000-20000 rw-s 0 00:01 9 /memfd:java_heap (deleted)\nRss: 60 kB\nPss: 20 kB\n"
                .repeat(3);
        assert_eq!(
            Resident::listed_in(&views, 0..0, &[]),
            Resident {
                all: 60 << 10,
                heap: 60 << 10,
                ..Resident::default()
            }
        );
    }
}
