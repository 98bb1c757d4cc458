//! `--help`, the manual page and docs/reference.md name the same commands, flags and agent options.

use std::collections::BTreeSet;
use std::fs;

use crate::support::*;

type Names = BTreeSet<String>;

/// What stands under a `##` heading of the reference.
fn chapter(title: &str) -> String {
    let reference = fs::read_to_string(root().join("docs/reference.md")).unwrap();
    reference
        .split("\n## ")
        .find_map(|it| it.strip_prefix(title)?.strip_prefix('\n'))
        .unwrap()
        .to_owned()
}

/// The first word of each piece of code.
fn quoted(text: &str) -> impl Iterator<Item = String> {
    text.split('`')
        .skip(1)
        .step_by(2)
        .map(|code| code.split([' ', '=']).next().unwrap().to_owned())
}

fn first_column(tables: &str) -> Names {
    tables
        .lines()
        .filter_map(|line| line.strip_prefix("| ")?.split(" | ").next())
        .flat_map(quoted)
        .collect()
}

fn help(command: &str) -> String {
    run(idhash().arg("help").args(command.split_whitespace()))
        .success()
        .stdout
}

/// The names that the rows of a help text start with.
fn rows(help: &str) -> Names {
    let names = help
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split([' ', ',', '=']).next());
    names
        .filter(|name| name.starts_with(char::is_alphabetic) && *name != "java")
        .map(Into::into)
        .collect()
}

fn commands() -> Names {
    rows(&help(""))
}

/// The flags that a line such as `-o, --output <FILE>  Write ...` starts with.
fn leading_flags(line: &str) -> impl Iterator<Item = String> {
    let words = line
        .split_whitespace()
        .take_while(|word| word.starts_with('-') && word.len() > 1);
    let flags = words.map(|word| {
        word.split([',', '=', '['])
            .next()
            .unwrap()
            .trim_end_matches('.')
            .to_owned()
    });
    flags.filter(|flag| !["-h", "--help"].contains(&flag.as_str()))
}

fn manual() -> String {
    let page = run(idhash().arg("man"))
        .success()
        .stdout
        .replace("\\-", "-");
    ["\\&", "\\fB", "\\fI", "\\fR"]
        .into_iter()
        .fold(page, |page, escape| page.replace(escape, ""))
}

#[test]
fn the_commands_and_the_agents_options_agree() {
    let manual = manual();
    assert!(commands().len() > 10);
    assert_eq!(first_column(&chapter("Commands")), commands());
    assert_eq!(
        manual
            .lines()
            .filter_map(|line| line.strip_prefix(".SS "))
            .map(Into::into)
            .collect::<Names>(),
        commands()
    );

    let options = rows(
        &run(newest_jdk().tool("java").arg(agent("help")))
            .success()
            .stderr,
    );
    assert!(options.len() > 10);
    assert_eq!(first_column(&chapter("Agent options")), options);
    assert_eq!(
        rows(
            manual
                .split("\n.SH ")
                .find(|part| part.starts_with("AGENT"))
                .unwrap()
        ),
        options
    );
}

#[test]
fn each_commands_help_ends_in_examples_that_it_understands() {
    for command in commands() {
        let help = help(&command);
        let (_, examples) = help
            .rsplit_once("\nExample")
            .unwrap_or_else(|| panic!("{help}"));
        assert!(examples.contains(&format!("idhash {command}")), "{help}");
        for example in examples
            .lines()
            .filter_map(|it| it.strip_prefix("  idhash "))
        {
            let words = shlex::split(example).unwrap();
            let own = words
                .iter()
                .take_while(|it| !["--", "|", ">"].contains(&it.as_str()));
            run(idhash().args(own).arg("--help")).success();
        }
    }
}

#[test]
fn each_commands_flags_agree() {
    let (manual, reference, mut compared) = (manual(), chapter("Flags"), 0);
    for command in commands() {
        let help = help(&command);
        let options = help
            .lines()
            .filter(|line| line.starts_with("  -") || line.starts_with("      --"));
        let flags: Names = options.flat_map(leading_flags).collect();

        let section = manual
            .split("\n.SS ")
            .find(|part| part.lines().next() == Some(&command))
            .unwrap();
        let in_manual: Names = section
            .split(".TP\n")
            .skip(1)
            .flat_map(|it| leading_flags(it.lines().next().unwrap()))
            .collect();
        assert_eq!(
            in_manual, flags,
            "the manual page and `idhash {command} --help`"
        );

        let applies = |heading: &str| match heading {
            "Every report" => flags.contains("--format"),
            _ => quoted(heading).any(|named| named == command),
        };
        let sections = reference
            .split("### ")
            .filter(|section| applies(section.lines().next().unwrap_or_default()));
        let in_reference: Names = sections.flat_map(first_column).collect();
        assert_eq!(
            in_reference, flags,
            "docs/reference.md and `idhash {command} --help`"
        );
        compared += flags.len();
    }
    assert!(compared > 60);
}
