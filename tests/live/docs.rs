//! The commands that the docs show, their output, and their links. docs/testing.md has the conventions.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

/// The pid in every example.
const PID: &str = "4242";

/// The JDK whose output the pages show.
const SHOWN_RELEASE: u32 = 25;

/// `IDHASH_PAGES="layout install"` picks pages by name.
fn pages() -> Vec<(PathBuf, String)> {
    let wanted = std::env::var("IDHASH_PAGES").unwrap_or(".".to_owned());
    let is_wanted = |name: &str| {
        name.ends_with(".md") && wanted.split_whitespace().any(|word| name.contains(word))
    };
    let files = [root().to_owned(), root().join("docs")]
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = files
        .map(Result::unwrap)
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()));
    pages
        .map(|entry| (entry.path(), fs::read_to_string(entry.path()).unwrap()))
        .collect()
}

enum Step<'t> {
    Start(&'t str),
    Send(&'t str),
    Run(&'t str),
    Expect(&'t str),
}

fn steps(page: &str) -> Vec<Step<'_>> {
    let (mut steps, mut follows_command) = (Vec::new(), false);
    for (index, part) in page.split("```").enumerate() {
        if index % 2 == 0 {
            follows_command &= part.trim().is_empty();
            let comments = part
                .lines()
                .filter_map(|line| line.strip_prefix("<!-- ")?.strip_suffix(" -->"));
            steps.extend(
                comments.filter_map(|comment| match comment.split_once(' ')? {
                    ("jvm", fixture) => Some(Step::Start(fixture)),
                    ("send", line) => Some(Step::Send(line)),
                    ("run", command) => Some(Step::Run(command)),
                    _ => None,
                }),
            );
        } else {
            steps.extend(
                part.strip_prefix("text\n")
                    .filter(|_| follows_command)
                    .map(Step::Expect),
            );
            steps.extend(part.strip_prefix("sh\n").map(Step::Run));
            follows_command = part.starts_with("sh\n");
        }
    }
    steps
}

/// A line without what differs from run to run.
fn constant_words(line: &str) -> String {
    let is_unit =
        |word: &str| ["B", "KiB", "MiB", "GiB"].contains(&word.trim_matches([',', '(', ')']));
    let words = line
        .split_whitespace()
        .filter(|word| !word.contains(|c: char| c.is_ascii_digit()) && !is_unit(word));
    words.collect::<Vec<_>>().join(" ")
}

/// Tells how many commands it ran.
fn follow(page: &Path, steps: Vec<Step>) -> usize {
    let tools = [root().join("build"), newest_jdk().home.join("bin")].into_iter();
    let path = std::env::join_paths(
        tools.chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())),
    )
    .unwrap();
    let (folder, mut jvm, mut commands) = (tempfile::tempdir().unwrap(), None::<Running>, 0);
    let mut bash = Command::new("bash");
    bash.env("PATH", &path)
        .env("IDHASH", root())
        .env_remove("JAVA_TOOL_OPTIONS");
    let mut bash = Running::start(bash.arg("-e").current_dir(&folder));
    for step in steps {
        match step {
            Step::Start(fixture) => {
                let (fixtures, arguments) = fixture.split_once(' ').unwrap();
                let mut java = newest_jdk().java(fixtures);
                // Each arena adds 64 MiB to a core file.
                java.env("MALLOC_ARENA_MAX", "1").current_dir(&folder);
                jvm = Some(Running::ready(java.args(arguments.split(' '))));
            }
            Step::Send(line) => {
                jvm.as_mut().unwrap().send(line);
                jvm.as_mut().unwrap().wait_for("done");
            }
            Step::Run(script) => {
                let script = jvm
                    .as_ref()
                    .map_or(script.to_owned(), |jvm| script.replace(PID, &jvm.pid()));
                bash.send(&format!(
                    "{{\n{script}\n}} </dev/null 2>&1\nprintf '\\nend of the block\\n'"
                ));
                bash.wait_for("end of the block");
                commands += 1;
            }
            Step::Expect(shown) if newest_jdk().release == SHOWN_RELEASE => {
                let printed: Vec<String> = bash.printed().lines().map(constant_words).collect();
                for line in shown.lines() {
                    let is_printed = match line.strip_suffix("...") {
                        Some(start) => printed
                            .iter()
                            .any(|it| it.starts_with(&constant_words(start))),
                        None => printed.contains(&constant_words(line)),
                    };
                    assert!(
                        is_printed,
                        "{page:?} shows\n{line}\nbut its commands print\n{}",
                        bash.printed()
                    );
                }
            }
            Step::Expect(_) => {}
        }
    }
    bash.finish().success();
    commands
}

#[test]
fn each_pages_commands_run_and_print_what_it_shows() {
    let commands: usize = pages()
        .iter()
        .map(|(page, text)| follow(page, steps(text)))
        .sum();
    assert!(commands > 5 || std::env::var_os("IDHASH_PAGES").is_some());
}

/// A `console` block needs a machine or a project of the reader's own, so its commands are only parsed.
#[test]
fn the_other_commands_are_understood() {
    let mut checked = 0;
    for (page, text) in pages() {
        let blocks = text
            .split("```")
            .skip(1)
            .step_by(2)
            .filter_map(|block| block.strip_prefix("console\n"));
        for line in blocks.collect::<String>().replace("\\\n", " ").lines() {
            let words = shlex::split(line).unwrap_or_default();
            let words = words
                .iter()
                .skip_while(|word| ["$", "sudo"].contains(&word.as_str()));
            let words: Vec<_> = words
                .take_while(|word| !["--", "|", "||", "&&", ">"].contains(&word.as_str()))
                .collect();
            let mut command = match words.first().map(|program| program.as_str()) {
                Some("idhash") => idhash(),
                Some("make") => Command::new("make"),
                _ => continue,
            };
            let last = if words[0] == "make" {
                "--dry-run"
            } else {
                "--help"
            };
            let finished = run(command.args(&words[1..]).arg(last).current_dir(root()));
            assert_eq!(
                finished.code,
                Some(0),
                "{page:?}: {line}\n{}",
                finished.stderr
            );
            checked += 1;
        }
    }
    assert!(checked > 5 || std::env::var_os("IDHASH_PAGES").is_some());
}

/// As GitHub makes it of a heading.
fn anchor(heading: &str) -> String {
    let kept = heading
        .trim_start_matches('#')
        .trim()
        .chars()
        .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().replace(' ', "-").to_lowercase()
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    for (page, text) in pages() {
        let targets = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, section) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            assert!(file.exists(), "{page:?} links to {target}");
            if !section.is_empty() {
                let linked = fs::read_to_string(file).unwrap();
                let mut headings = linked.lines().filter(|line| line.starts_with('#'));
                assert!(
                    headings.any(|heading| anchor(heading) == section),
                    "{page:?} links to {target}"
                );
            }
        }
        if let Ok(name) = page.strip_prefix(root().join("docs")) {
            assert!(
                readme.contains(&format!("(docs/{})", name.display())),
                "the README does not list {name:?}"
            );
        }
    }
}
