//! The few lines of two outputs that a report shows.

use std::collections::VecDeque;

use idhash_report::render::bisect::hexadecimal;

const LINES_BEFORE: usize = 3;
const LINES_FROM: usize = 8;
const LINE_CHARACTERS: usize = 200;
/// Of a long line, the bytes shown before the difference.
const LEAD_BYTES: usize = 80;

#[derive(Debug, Default, PartialEq)]
pub struct Excerpts {
    /// The number of the line that both start in; `None` if they are not aligned, or not text.
    pub first_line: Option<u64>,
    pub texts: [String; 2],
    /// The entry of a jar or zip that they are from.
    pub entry: Option<String>,
}

/// Both outputs around their first difference. They come as lines with their ends, long lines in several pieces.
pub fn first_difference(mut outputs: [impl Iterator<Item = Vec<u8>>; 2]) -> Option<Excerpts> {
    let (mut before, mut line, mut offset) = (VecDeque::new(), 1, 0);
    let differing = loop {
        match outputs.each_mut().map(Iterator::next) {
            [None, None] => return None,
            [Some(left), Some(right)] if left == right => {
                line += u64::from(left.ends_with(b"\n"));
                offset += left.len();
                before.push_back(left);
                before.drain(..before.len().saturating_sub(LINES_BEFORE));
            }
            pieces => break pieces.map(Option::unwrap_or_default),
        }
    };
    let common = differing[0]
        .iter()
        .zip(&differing[1])
        .take_while(|(left, right)| left == right)
        .count();
    let [left, right] = [0, 1].map(|side| {
        let rest = outputs[side].by_ref().take(LINES_FROM - 1);
        Vec::from_iter([differing[side].clone()].into_iter().chain(rest))
    });
    if before
        .iter()
        .chain(&left)
        .chain(&right)
        .any(|piece| piece.contains(&0))
    {
        let dump = |pieces: Vec<Vec<u8>>| hexadecimal(offset + common, &pieces.concat()[common..]);
        return Some(Excerpts {
            first_line: None,
            texts: [left, right].map(dump),
            entry: None,
        });
    }
    let mut skipped = if common > 2 * LEAD_BYTES {
        common - LEAD_BYTES
    } else {
        0
    };
    while skipped > 0 && differing[0][skipped] & 0xc0 == 0x80 {
        skipped -= 1;
    }
    if skipped > 0 || before.iter().any(|piece| !piece.ends_with(b"\n")) {
        before.clear();
    }
    let texts = [left, right].map(|mut pieces| {
        pieces[0].splice(..skipped, "...".bytes().filter(|_| skipped > 0));
        let lines = pieces.concat();
        before
            .iter()
            .map(Vec::as_slice)
            .chain(lines.split_inclusive(|&byte| byte == b'\n'))
            .map(shorten)
            .collect()
    });
    Some(Excerpts {
        first_line: Some(line - before.len() as u64),
        texts,
        entry: None,
    })
}

/// The last lines of an output, and whether they are all of it.
pub fn tail(output: impl Iterator<Item = Vec<u8>>, lines: usize) -> (String, bool) {
    let (mut last, mut is_whole) = (VecDeque::new(), true);
    for piece in output {
        last.push_back(piece);
        is_whole &= last.drain(..last.len().saturating_sub(lines)).count() == 0;
    }
    (
        last.iter()
            .map(|piece| without_colours(&shorten(piece)).trim_end().to_owned() + "\n")
            .collect(),
        is_whole,
    )
}

/// Maven writes colour codes even to a file.
pub fn without_colours(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let first = parts.next();
    let texts = parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';'));
    first
        .into_iter()
        .chain(texts.map(|text| text.strip_prefix('m').unwrap_or(text)))
        .collect()
}

fn shorten(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    match line.char_indices().nth(LINE_CHARACTERS) {
        Some((cut, _)) => format!("{}...\n", &line[..cut]),
        None => line.into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> impl Iterator<Item = Vec<u8>> {
        text.split_inclusive('\n').map(Vec::from)
    }

    fn excerpts(left: &str, right: &str) -> (Option<u64>, [String; 2]) {
        first_difference([left, right].map(lines))
            .map(|found| (found.first_line, found.texts))
            .unwrap()
    }

    #[test]
    fn a_late_difference_comes_with_its_context() {
        let same: String = (1..=1000).map(|line| format!("{line}\n")).collect();
        let (line, texts) = excerpts(&format!("{same}a\n{same}"), &same);
        assert_eq!(line, Some(998));
        assert_eq!(
            texts,
            [
                "998\n999\n1000\na\n1\n2\n3\n4\n5\n6\n7\n",
                "998\n999\n1000\n"
            ]
        );
        assert_eq!(first_difference([lines(&same), lines(&same)]), None);
    }

    #[test]
    fn a_long_line_is_cut_around_the_difference() {
        let long = "名".repeat(5000);
        let (line, texts) = excerpts(
            &format!("x\n{long}a{long}\n"),
            &format!("x\n{long}b{long}\n"),
        );
        assert_eq!(line, Some(2));
        assert!(
            texts[0].starts_with("...名") && texts[0].contains("名a名") && texts[0].len() < 700,
            "{texts:?}"
        );
    }

    #[test]
    fn binary_files_are_shown_as_bytes() {
        let (line, texts) = excerpts("\0\nab\n", "\0\nac");
        assert_eq!(
            texts,
            [
                "from byte 3: 62 0a\nas text: b.\n",
                "from byte 3: 63\nas text: c\n"
            ]
        );
        assert_eq!(line, None);
    }

    #[test]
    fn a_tail_says_whether_it_is_all() {
        assert_eq!(tail(lines("a\nb\nc"), 2), ("b\nc\n".to_owned(), false));
        assert_eq!(
            tail(lines("\x1b[1;31ma\x1b[0m\n"), 2),
            ("a\n".to_owned(), true)
        );
    }
}
