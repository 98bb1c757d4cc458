//! `idhash find`

use clap::Args;

use super::outcome::{Failure, Outcome, Status};
use super::output::OutputArguments;
use super::target::Target;
use crate::protocol::wire::Request;
use crate::report::Body;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// What a log shows: com.acme.Foo@1b6d3586, 0x1b6d3586 or 460141958
    #[arg(allow_negative_numbers = true)]
    text: String,
    /// Skip the path from a root, which can pause the JVM for longer
    #[arg(long)]
    no_path: bool,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    let text = arguments.text.trim();
    let (class, hash) = parse(text).map_err(Failure::usage)?;
    let output = arguments.output.open()?;
    let mut report = arguments.target.ask(&Request::Find { hash, class, path: !arguments.no_path })?;
    let mut missed = false;
    if let Body::Find(find) = &mut report.body {
        missed = find.matches.is_empty();
        if missed && text.len() <= 8 && text.parse() == Ok(hash) {
            find.notes.push(format!("{text} was read as a decimal number. If it stood after an @, give 0x{text}."));
        }
    }
    output.write(&report)?;
    Ok(Status::finding_if(missed))
}

/// The class, if the text names one, and the hash.
fn parse(text: &str) -> Result<(Option<String>, u32), String> {
    let mut objects: Vec<_> =
        text.match_indices('@').filter_map(|(at, _)| object(&text[..at], &text[at + 1..])).collect();
    objects.dedup();
    if objects.len() > 1 {
        return Err(format!("the text names {} objects; give one Class@hash", objects.len()));
    }
    let (class, number) = objects.pop().or_else(|| Some((None, number(text)?))).ok_or_else(|| {
        format!("{text:?} holds no identity hash; give it as com.acme.Foo@1b6d3586, 0x1b6d3586 or 460141958")
    })?;
    match u32::try_from(number) {
        Ok(hash) if hash != 0 => Ok((class, hash)),
        _ => Err(format!(
            "{text:?} is no identity hash, which is above 0 and has at most 31 bits; it may be an address, or come \
             from a class that overrides hashCode()"
        )),
    }
}

fn number(text: &str) -> Option<i128> {
    let text = text.to_lowercase();
    match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.parse().or_else(|_| i128::from_str_radix(&text, 16)).ok(),
    }
}

/// What stands on both sides of an `@`, in text that may have been cut from a log with its surroundings.
fn object(before: &str, after: &str) -> Option<(Option<String>, i128)> {
    let digits = after.split(|character: char| !character.is_alphanumeric()).next()?.to_lowercase();
    let hash = i128::from_str_radix(digits.trim_start_matches("0x"), 16).ok()?;
    let name = before.rsplit(|character: char| !character.is_alphanumeric() && !"._$/;[".contains(character)).next()?;
    let element = name.rsplit('[').next()?;
    let dimensions = name[..name.len() - element.len()].chars().rev().take_while(|&character| character == '[').count();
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
    let primitive = primitives.iter().find(|(letter, _)| *letter == element).map(|(_, name)| *name);
    let class = match primitive.or_else(|| element.strip_prefix('L')?.strip_suffix(';')) {
        Some(element) if dimensions > 0 => element.to_owned() + &"[]".repeat(dimensions),
        _ => element.to_owned(),
    };
    Some(((!class.is_empty()).then_some(class), hash))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_is_read_as_logs_and_debuggers_show_it() {
        for text in ["0x1b6d3586", "0X1B6D3586", "460141958", "1b6d3586", "@1b6d3586"] {
            assert_eq!(parse(text), Ok((None, 460_141_958)), "{text}");
        }
        let classes = [
            ("com.acme.Foo@1b6d3586", "com.acme.Foo"),
            ("WARN bob@example.org lost [key=a.B$C@1B6D3586].", "a.B$C"),
            ("[a.Größe@1b6d3586]", "a.Größe"),
            ("[[I@1b6d3586", "int[][]"),
            ("args=[Ljava.lang.String;@1b6d3586", "java.lang.String[]"),
            ("I@1b6d3586", "I"),
            ("App$$Lambda/0x0000700001000a00@1b6d3586", "App$$Lambda/0x0000700001000a00"),
        ];
        for (text, class) in classes {
            assert_eq!(parse(text), Ok((Some(class.to_owned()), 460_141_958)), "{text}");
        }
    }

    #[test]
    fn what_is_no_single_hash_is_refused_with_its_cause() {
        let causes = [
            ("", "holds no"),
            ("Foo@xyz", "holds no"),
            ("A@1f B@2f", "2 objects"),
            ("-5", "overrides"),
            ("Foo@0", "overrides"),
            ("0x00007f3a1c0089f0", "address"),
        ];
        for (text, cause) in causes {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
