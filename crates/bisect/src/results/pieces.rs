//! Reading a file line by line, in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

const PIECE_BYTES: u64 = 1 << 20;

/// Every JVM says this, followed by options that hold the seed, and `2>&1` can carry it into any output.
const ANNOUNCEMENT: &[u8] = b"Picked up JAVA_TOOL_OPTIONS: ";

pub fn pieces(file: impl Read) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut reader = BufReader::new(file);
    let pieces = std::iter::from_fn(move || {
        let mut piece = Vec::new();
        let read = reader
            .by_ref()
            .take(PIECE_BYTES)
            .read_until(b'\n', &mut piece);
        read.map(|length| (length > 0).then_some(piece)).transpose()
    });
    let is_ours = |piece: &Vec<u8>| {
        piece
            .windows(ANNOUNCEMENT.len())
            .any(|window| window == ANNOUNCEMENT)
    };
    pieces.filter(move |piece| !piece.as_ref().is_ok_and(is_ours))
}

pub fn lines(file: impl Read) -> impl Iterator<Item = Vec<u8>> {
    pieces(file).map_while(Result::ok)
}
