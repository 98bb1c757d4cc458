//! `idhash find`

use clap::Args;

use super::heap_dump::Aimed;
use super::outcome::{Failure, Outcome, Status};
use super::output::{Format, OutputArguments};
use super::reading::Reading;
use super::remedies::{self, Remedy};
use super::running::pause_remedy;
use super::source::{AgentFlags, Source};
use idhash_graph::Gap;
use idhash_graph::values::Values;
use idhash_hotspot::heap;
use idhash_hotspot::inspect::{self, ObjectName};
use idhash_hprof::answers;
use idhash_report::{Body, Find, Report, Via};

const HOLDERS_ON_A_SCREEN: usize = 10;
const HOLDERS_IN_A_FILE: usize = 200;

/// A thread dump pads an address to this many hex digits, and no hash has as many.
const ADDRESS_DIGITS: usize = 16;

#[derive(Args)]
#[command(after_help = "Examples:
  idhash find 4242 --class Session
  idhash find 4242 com.acme.Order@1b6d3586
  idhash find heap.hprof --class 'com.acme.*' --top 5")]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// What a log shows: com.acme.Foo@1b6d3586, 0x1b6d3586 or 460141958; or an address from a thread dump
    #[arg(
        allow_negative_numbers = true,
        required_unless_present = "class",
        conflicts_with = "class"
    )]
    text: Option<String>,
    /// In place of a hash: group the instances of this class by what holds them
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
    /// Skip the search for a path from a root
    #[arg(long)]
    no_path: bool,
    /// With --class: list only the N largest holders, or with 0 all [default: 10 as text, else 200]
    #[arg(long, value_name = "N", requires = "class")]
    top: Option<usize>,
    /// Show the contents of strings and arrays, and the keys of maps, which may be secrets
    #[arg(long)]
    values: bool,
    /// Load the agent, and search in a forked copy of the JVM: a short pause, for up to the heap's size in memory
    #[arg(long)]
    snapshot: bool,
    /// For a heap dump: its JVM's flags, if the sizes that its addresses show are wrong
    #[arg(long, allow_hyphen_values = true)]
    flags: Vec<String>,
    #[command(flatten)]
    output: OutputArguments,
}

enum Question<Name> {
    Objects {
        name: Name,
        values: Values,
        wants_paths: bool,
    },
    /// With how many holders to list, if any are wanted.
    Instances { class: String, top: Option<usize> },
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open()?;
    let flags = AgentFlags {
        snapshot: arguments.snapshot,
        live: false,
    };
    let (report, is_whole) = match Aimed::at(&arguments.source, &arguments.flags, flags)? {
        Some(dump) => in_dump(dump, question(&arguments, output.format, address_in_dump)?)?,
        None => {
            let question = question(&arguments, output.format, parse)?;
            (
                arguments
                    .source
                    .read(flags, &|reading| answer(reading, &question))?,
                true,
            )
        }
    };
    output.write(&report)?;
    if !is_whole {
        return Ok(Status::Partial);
    }
    Ok(Status::finding_if(
        matches!(&report.body, Body::Find(find) if find.found == 0),
    ))
}

/// Also tells whether the dump is whole.
fn in_dump(dump: Aimed, question: Question<u64>) -> Result<(Report, bool), Failure> {
    let (find, is_whole) = dump.search(|graph| match question {
        Question::Objects {
            name,
            values,
            wants_paths,
        } => answers::find_object(graph, name, values, wants_paths),
        Question::Instances { class, top } => answers::find_instances(graph, &class, top),
    })?;
    Ok((Report::new(Body::Find(Box::new(find))), is_whole))
}

fn question<Name>(
    arguments: &Arguments,
    format: Format,
    parse: fn(&str) -> Result<Name, String>,
) -> Result<Question<Name>, Failure> {
    let wants_paths = !arguments.no_path;
    let Some(class) = arguments.class.as_deref().map(str::trim) else {
        let name =
            parse(arguments.text.as_deref().unwrap_or_default().trim()).map_err(Failure::usage)?;
        let values = if arguments.values {
            Values::Shown
        } else {
            Values::Withheld
        };
        return Ok(Question::Objects {
            name,
            values,
            wants_paths,
        });
    };
    if class.is_empty() {
        return Err(Failure::usage(
            "--class needs a class's name, such as com.acme.Order",
        ));
    }
    let top = match arguments.top {
        Some(0) => usize::MAX,
        Some(top) => top,
        None if format == Format::Text => HOLDERS_ON_A_SCREEN,
        None => HOLDERS_IN_A_FILE,
    };
    Ok(Question::Instances {
        class: class_in(class).unwrap_or_else(|| class.to_owned()),
        top: wants_paths.then_some(top),
    })
}

fn answer(reading: &Reading, question: &Question<ObjectName>) -> heap::Result<Body> {
    let (heap, mut find) = (
        reading.heap()?,
        Find::empty(reading.vm.clone(), reading.origin.clone()),
    );
    let gap = match question {
        Question::Objects {
            name,
            values,
            wants_paths,
        } => inspect::find_objects(&heap, name, *values, *wants_paths, &mut find)?,
        Question::Instances { class, top } => {
            inspect::find_instances(&heap, class, *top, &mut find)?
        }
    };
    let remedy = match (reading.origin.via, gap) {
        (Some(via @ (Via::Memory | Via::Agent)), Some(Gap::Ran | Gap::Collected)) => {
            Some(pause_remedy(via))
        }
        // Only at a safepoint does the JVM say which of a running thread's words are references.
        (Some(Via::Memory), None | Some(Gap::RunningThreads)) if find.has_unsure_word() => {
            Some(Remedy::Safepoint)
        }
        _ => None,
    };
    if let Some(remedy) = remedy.filter(|_| find.has_unknown()) {
        find.notes.push(format!(
            "What is unknown here can be told by {}.",
            remedies::in_a_sentence(remedy)
        ));
    }
    Ok(Body::Find(Box::new(find)))
}

fn parse(text: &str) -> Result<ObjectName, String> {
    let mut objects: Vec<_> = text
        .match_indices('@')
        .filter_map(|(at, _)| object(&text[..at], &text[at + 1..]))
        .collect();
    objects.dedup();
    if objects.len() > 1 {
        return Err(format!(
            "the text names {} objects; give one Class@hash",
            objects.len()
        ));
    } else if let Some(address) = address(text).filter(|_| objects.is_empty()) {
        return Ok(ObjectName::Address(address));
    }
    let bare = || {
        Some((None, numbers(text).into_iter().rev().collect::<Vec<_>>()))
            .filter(|(_, numbers)| !numbers.is_empty())
    };
    let (class, numbers) = objects.pop().or_else(bare).ok_or_else(|| {
        format!("{text:?} holds no identity hash; give it as com.acme.Foo@1b6d3586, 0x1b6d3586 or 460141958")
    })?;
    let mut hashes: Vec<u32> = numbers
        .into_iter()
        .filter_map(|it| i32::try_from(it).ok()?.try_into().ok())
        .filter(|&it| it != 0)
        .collect();
    hashes.dedup();
    if hashes.is_empty() {
        return Err(format!(
            "{text:?} is no identity hash, which is above 0 and has at most 31 bits; it may come from a class that \
             overrides hashCode()"
        ));
    }
    Ok(ObjectName::Hash { hashes, class })
}

/// `0x00000000d7df3f20`, perhaps in a whole line of a thread dump, where the address of an object stands in `<>`.
fn address(text: &str) -> Option<u64> {
    let text = text.to_lowercase();
    let digits = text
        .split_once("<0x")
        .map(|(_, rest)| rest)
        .or(text.strip_prefix("0x"))?
        .split('>')
        .next()?;
    u64::from_str_radix(digits, 16).ok().filter(|&it| {
        it != 0 && it.is_multiple_of(8) && (digits.len() == ADDRESS_DIGITS || it >> 31 != 0)
    })
}

/// As a thread dump or a heap analyser shows it: `<0x00000000d7df3f20>`, `com.acme.Foo @ 0x7f3a8c10`.
fn address_in_dump(text: &str) -> Result<u64, String> {
    let lower = text.to_lowercase();
    let in_brackets = lower.split_once('<').map_or(&*lower, |(_, rest)| rest);
    let digits = in_brackets
        .split([' ', '\t', '@', '>', '#'])
        .find_map(|word| word.strip_prefix("0x"));
    let address = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
    address.filter(|address| address.is_multiple_of(8)).ok_or_else(|| {
        format!("{text:?} is no address, and a heap dump has no identity hashes; give one such as 0x7f3a8c10, or use --class")
    })
}

/// The digits as hex, as `toString()` shows a hash, and as decimal, as some logs do.
fn numbers(text: &str) -> Vec<i128> {
    let text = text.to_lowercase();
    [
        i128::from_str_radix(text.trim_start_matches("0x"), 16).ok(),
        text.parse().ok(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// What stands on both sides of an `@`, in text that may have been cut from a log with its surroundings.
fn object(before: &str, after: &str) -> Option<(Option<String>, Vec<i128>)> {
    let numbers = numbers(
        after
            .split(|character: char| !character.is_alphanumeric())
            .next()?,
    );
    let name = before
        .rsplit(|character: char| !character.is_alphanumeric() && !"._$/;[".contains(character))
        .next()?;
    (!numbers.is_empty()).then(|| (class_in(name), numbers))
}

/// As reports spell it. An array may be spelled as `Class.getName()` does.
fn class_in(name: &str) -> Option<String> {
    if name.ends_with("[]") {
        return Some(name.to_owned());
    }
    let element = name.rsplit('[').next()?;
    let dimensions = name[..name.len() - element.len()]
        .chars()
        .rev()
        .take_while(|&character| character == '[')
        .count();
    let primitives = [
        ("Z", "boolean"),
        ("B", "byte"),
        ("C", "char"),
        ("S", "short"),
        ("I", "int"),
        ("J", "long"),
        ("F", "float"),
        ("D", "double"),
    ];
    let primitive = primitives
        .iter()
        .find(|(letter, _)| *letter == element)
        .map(|(_, name)| *name);
    let class = match primitive.or_else(|| element.strip_prefix('L')?.strip_suffix(';')) {
        Some(element) if dimensions > 0 => element.to_owned() + &"[]".repeat(dimensions),
        _ => element.to_owned(),
    };
    (!class.is_empty()).then_some(class)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hashes(class: Option<&str>, hashes: &[u32]) -> ObjectName {
        ObjectName::Hash {
            hashes: hashes.to_vec(),
            class: class.map(str::to_owned),
        }
    }

    #[test]
    fn a_hash_is_read_as_logs_and_debuggers_show_it() {
        for text in [
            "0x1b6d3586",
            "0X1B6D3586",
            "460141958",
            "1b6d3586",
            "@1b6d3586",
        ] {
            assert_eq!(parse(text), Ok(hashes(None, &[460_141_958])), "{text}");
        }
        assert_eq!(
            parse("Conn@716789621 wrapping conn2"),
            Ok(hashes(Some("Conn"), &[716_789_621]))
        );
        assert_eq!(
            parse("Conn@12345678"),
            Ok(hashes(Some("Conn"), &[0x1234_5678, 12_345_678]))
        );
        assert_eq!(
            parse("12345678"),
            Ok(hashes(None, &[12_345_678, 0x1234_5678]))
        );
        for text in [
            "0x00000000d7df3f20",
            "0xD7DF3F20",
            "- locked <0x00000000d7df3f20> (a java.lang.Object)",
        ] {
            assert_eq!(parse(text), Ok(ObjectName::Address(0xd7df_3f20)), "{text}");
        }
        let classes = [
            ("com.acme.Foo@1b6d3586", "com.acme.Foo"),
            ("WARN bob@example.org lost [key=a.B$C@1B6D3586].", "a.B$C"),
            ("[a.Größe@1b6d3586]", "a.Größe"),
            ("[[I@1b6d3586", "int[][]"),
            ("args=[Ljava.lang.String;@1b6d3586", "java.lang.String[]"),
            ("I@1b6d3586", "I"),
            (
                "App$$Lambda/0x0000700001000a00@1b6d3586",
                "App$$Lambda/0x0000700001000a00",
            ),
        ];
        for (text, class) in classes {
            assert_eq!(
                parse(text),
                Ok(hashes(Some(class), &[460_141_958])),
                "{text}"
            );
        }
    }

    #[test]
    fn in_a_dump_any_number_with_0x_is_an_address() {
        for text in [
            "0x7F3A8C10",
            "App$$Lambda/0x1000 @ 0x7f3a8c10",
            "- locked <0x000000007f3a8c10> (a App)",
        ] {
            assert_eq!(address_in_dump(text), Ok(0x7f3a_8c10), "{text}");
        }
        assert!(
            ["Foo@7f3a8c10", "0x7f3a8c11", ""]
                .iter()
                .all(|text| address_in_dump(text).is_err())
        );
    }

    #[test]
    fn what_is_no_single_hash_is_refused_with_its_cause() {
        let causes = [
            ("", "holds no"),
            ("Foo@xyz", "holds no"),
            ("A@1f B@2f", "2 objects"),
            ("-5", "overrides"),
            ("Foo@0", "overrides"),
            ("Foo@d7df3f21", "overrides"),
        ];
        for (text, cause) in causes {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
