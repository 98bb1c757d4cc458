//! `idhash decode`: explain a raw header word, with no JVM.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args};

use super::outcome::{Failure, Outcome, Status};
use super::output::OutputArguments;
use idhash_header::State;
use idhash_header::art::LockWord;
use idhash_header::mark::Mark;
use idhash_header::vm::flags::Flags;
use idhash_header::vm::release::Release;
use idhash_header::vm::{Locking, MarkFormat};
use idhash_report::render;
use idhash_report::{BitField, Body, Decode, Header, Report, Thread, Word};

#[derive(Args)]
#[command(group = ArgGroup::new("runtime").args(["jdk", "art"]).required(true))]
#[command(after_help = "Examples:
  idhash decode 0x0000002a139a5501 --jdk 17
  idhash decode 0x001751d7a4f8e001 --jdk 25 --flags=-XX:+UseCompactObjectHeaders
  idhash decode 0x8abcdef1 --art")]
pub struct Arguments {
    /// The word: hexadecimal, binary after 0b, or decimal as Java prints a long
    #[arg(allow_negative_numbers = true)]
    word: String,
    /// The JDK release that wrote the word
    #[arg(long, value_name = "N")]
    jdk: Option<Release>,
    /// That JVM's flags, in one string
    #[arg(long, conflicts_with = "art", allow_hyphen_values = true)]
    flags: Vec<String>,
    /// That JVM's word size [default: 64]
    #[arg(long, value_parser = PossibleValuesParser::new(["32", "64"]).try_map(|bits| bits.parse::<u32>()))]
    bits: Option<u32>,
    /// A lock word of Android's runtime
    #[arg(long)]
    art: bool,
    /// The header that a stack lock or monitor pointer leads to, for its hash and age
    #[arg(
        long,
        value_name = "WORD",
        conflicts_with = "art",
        allow_negative_numbers = true
    )]
    displaced: Option<String>,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open()?;
    let decoded = match arguments.jdk {
        Some(release) => hotspot(&arguments, release),
        None => art(&arguments),
    };
    output.write(&Report::new(Body::Decode(Box::new(
        decoded.map_err(Failure::usage)?,
    ))))?;
    Ok(Status::Done)
}

fn hotspot(arguments: &Arguments, release: Release) -> Result<Decode, String> {
    let bits = arguments.bits.unwrap_or(64);
    let format = release.mark_format(&Flags::parse(&arguments.flags.join(" "))?, bits)?;
    let mut notes = Vec::new();
    let mut mark = Mark::decode(parse_word(&arguments.word, bits, &mut notes)?, &format);
    if let Some(text) = &arguments.displaced {
        if mark.displaced_to().is_none() {
            return Err(format!(
                "this {} word points at no header; leave out --displaced",
                mark.state.name()
            ));
        }
        let followed = mark.with_displaced(parse_word(text, bits, &mut notes)?, &format);
        mark = followed.ok_or_else(|| {
            format!("{text} is not a displaced header, whose lowest bits are 001")
        })?;
    } else if let Some(address) = mark.displaced_to() {
        notes.push(format!(
            "Pass the word stored at {address:#x} as --displaced to see the hash and age."
        ));
    }
    let header = Header::from(mark);
    let fields = header.fields(&BitField::of_format(&format));
    let is_set = |field: &&BitField| field.name == "unused" && field.of(header.word.0) != 0;
    let is_of_values =
        |field: &&BitField| release.has_value_objects() && (field.shift, field.width) == (7, 4);
    let (of_values, strays): (Vec<_>, Vec<_>) =
        fields.iter().filter(is_set).partition(is_of_values);
    if !of_values.is_empty() {
        notes.push(
            "With --enable-preview, bits 7 to 10 mark a value object, or an array that holds such objects.".to_owned(),
        );
    }
    notes.extend(contradiction(&header, strays.first().copied(), &format));
    if header.state == State::Biased {
        let meaning = "It points at the thread that it is biased to, which a thread dump shows as tid=. \
                       The word does not say whether that thread holds the lock now.";
        notes.push(meaning.to_owned());
    }
    if release.0 > Release::NEWEST_KNOWN.0 {
        notes.push(format!(
            "JDK {} is taken to be like {}, the newest known.",
            release.0,
            Release::NEWEST_KNOWN.0
        ));
    }
    let runtime = format!(
        "HotSpot {}, {bits}-bit, {}, {} compact headers{}",
        release.0,
        render::locking(format.locking),
        if format.class.is_some() { "with" } else { "no" },
        if format.monitor_table {
            ", monitor table"
        } else {
            ""
        },
    );
    Ok(Decode {
        runtime,
        bits,
        header,
        fields,
        recursions: None,
        monitor_id: None,
        notes,
    })
}

/// Signs that the word came from another JVM than the one described.
fn contradiction(header: &Header, stray: Option<&BitField>, format: &MarkFormat) -> Option<String> {
    let found = match (stray, header.state) {
        (Some(field), _) if field.width == 1 => {
            format!("Bit {} is set, but unused here", field.shift)
        }
        (Some(field), _) => format!(
            "Bits {} to {} are unused here, but not zero",
            field.shift,
            field.top()
        ),
        (None, State::StackLocked) if format.locking == Locking::Monitor => {
            "This JVM has no stack locks".to_owned()
        }
        _ if header.class_word == Some(Word(0)) => {
            "A compact header holds a class, but this word has none".to_owned()
        }
        _ => return None,
    };
    Some(format!("{found}: check --jdk, --flags and --bits."))
}

fn art(arguments: &Arguments) -> Result<Decode, String> {
    let mut notes = Vec::new();
    let word = parse_word(&arguments.word, 32, &mut notes)?;
    let lock = LockWord::decode(word as u32);
    let mut header = Header {
        word: Word(word),
        state: lock.state(),
        hash: None,
        age: None,
        owner: None,
        pointer: None,
        displaced: None,
        epoch: None,
        class_word: None,
        unknown: None,
    };
    let (mut entered_again, mut monitor_id) = (None, None);
    match lock {
        LockWord::Unlocked => {}
        LockWord::Hashed { hash } => header.hash = Some(hash),
        LockWord::Thin { owner, recursions } => {
            header.owner = Some(Thread {
                name: None,
                id: Some(owner.into()),
            });
            entered_again = Some(recursions.into());
            notes.push(
                "The owner's id is ART's own (tid= in a thread dump), not Thread.getId()."
                    .to_owned(),
            );
        }
        LockWord::Fat { monitor } => {
            monitor_id = Some(monitor);
            header.unknown = Some("the hash and owner are in the monitor".to_owned());
        }
        LockWord::Forwarded { address } => {
            header.pointer = Some(Word(address.into()));
            header.unknown = Some("the lock word has moved with the object".to_owned());
        }
    }
    let fields = lock
        .fields()
        .into_iter()
        .map(|(name, bits)| BitField::new(name, bits))
        .collect();
    Ok(Decode {
        runtime: "Android ART".to_owned(),
        bits: 32,
        header,
        fields,
        recursions: entered_again,
        monitor_id,
        notes,
    })
}

/// Without a prefix, a leading zero or a letter shows hexadecimal, as debuggers and crash logs print words.
fn parse_word(text: &str, bits: u32, notes: &mut Vec<String>) -> Result<u64, String> {
    let digits = text
        .trim()
        .trim_end_matches(['l', 'L'])
        .replace(['_', '`'], "")
        .to_ascii_lowercase();
    let mask = u64::MAX >> (64 - bits);
    let is_binary = |digits: &&str| digits.bytes().all(|digit| matches!(digit, b'0' | b'1'));
    let word = if let Some(hexadecimal) = digits.strip_prefix("0x") {
        u64::from_str_radix(hexadecimal, 16).ok()
    } else if let Some(binary) = digits
        .strip_prefix("0b")
        .or(Some(&*digits).filter(|it| it.len() >= 32))
        .filter(is_binary)
    {
        u64::from_str_radix(binary, 2).ok()
    } else if digits.starts_with('-') {
        digits
            .parse::<i64>()
            .ok()
            .filter(|&signed| signed >> (bits - 1) == -1)
            .map(|signed| signed as u64 & mask)
    } else if digits.starts_with('0') || digits.contains(|c: char| c.is_ascii_alphabetic()) {
        u64::from_str_radix(&digits, 16).ok()
    } else {
        if digits.len() > 1 {
            notes.push(format!(
                "{digits} was read as decimal; write 0x{digits} if it is hexadecimal."
            ));
        }
        digits.parse().ok()
    };
    word.filter(|word| word & mask == *word).ok_or_else(|| {
        let example = if bits == 32 {
            "0x405ff401"
        } else {
            "0x0000002a139a5501"
        };
        format!("{text:?} is not a word of {bits} bits; give one number, such as {example}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_read_as_tools_print_them() {
        let read = |text, bits| parse_word(text, bits, &mut Vec::new()).ok();
        for text in [
            "0x2a139a5501",
            " 0X0000002A139A5501\r",
            "0000002a`139a5501",
            "2a139a5501",
            "180717507841L",
        ] {
            assert_eq!(read(text, 64), Some(0x2a_139a_5501), "{text}");
        }
        assert_eq!(read("0b1_0101", 64), Some(21));
        assert_eq!(read("00000000000000000000000000000101", 32), Some(5));
        assert_eq!(read("-1260896895", 32), Some(0xb4d8_3d81));
        for text in [
            "",
            "0x",
            "01 55 9a 13",
            "0x100000000",
            "-4294967295",
            "lock",
        ] {
            assert_eq!(read(text, 32), None, "{text}");
        }
    }
}
