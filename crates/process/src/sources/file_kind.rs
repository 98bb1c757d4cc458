//! Names a file that is neither a heap dump nor a core file, so that its owner knows what went wrong.

const BY_START: &[(&[u8], &str)] = &[
    (
        b"PK\x03\x04",
        "a zip archive or a jar; if it holds a heap dump, unpack it",
    ),
    (b"BZh", "compressed with bzip2; unpack it first"),
    (b"\xfd7zXZ\0", "compressed with xz; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"),
    (b"\x04\x22\x4d\x18", "compressed with lz4; unpack it first"),
    (b"7z\xbc\xaf", "a 7-Zip archive; unpack it first"),
    (b"\x1f\x8b", "gzipped a second time; unpack it first"),
    (
        b"FLR\0",
        "a Flight Recorder recording, which `jfr print` reads",
    ),
    (
        b"\xca\xfe\xba\xbe",
        "a class file; `idhash layout` shows the fields of a class",
    ),
    (
        b"\0\x12portable heap dump",
        "a portable heap dump of OpenJ9, which is not HotSpot",
    ),
    (b"MDMP", "a Windows minidump"),
    (b"\x7fELF", "an ELF program, library or core file"),
];

const BY_TEXT: &[(&str, &str)] = &[
    (
        "\"schema\"",
        "a saved report; `idhash report` shows it, and `idhash diff` compares two",
    ),
    ("Full thread dump", "a thread dump"),
    (
        "#instances",
        "a class histogram, which is the text of jcmd or jmap",
    ),
    (
        "A fatal error has been detected",
        "the log of a JVM's crash",
    ),
    (
        "insufficient memory for the Java Runtime",
        "the log of a JVM's crash",
    ),
];

/// What a file that starts with these bytes is, as the end of "FILE is ...".
pub fn describe(start: &[u8]) -> &'static str {
    let text = String::from_utf8_lossy(start);
    let known = BY_START
        .iter()
        .find(|(magic, _)| start.starts_with(magic))
        .map(|(_, kind)| *kind);
    match known.or(BY_TEXT
        .iter()
        .find(|(words, _)| text.contains(words))
        .map(|(_, kind)| *kind))
    {
        _ if start.is_empty() => "empty",
        _ if start.get(257..262) == Some(b"ustar") => "a tar archive; unpack it first",
        Some(kind) => kind,
        None if b"JAVA PROFILE 1.0".starts_with(start) => {
            "a heap dump that is truncated within its header"
        }
        None if !start.contains(&0) && !text.contains(char::REPLACEMENT_CHARACTER) => "a text file",
        None => "of a kind that idhash does not know",
    }
}
