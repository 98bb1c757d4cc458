//! The commands that the docs show, and their links.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

fn pages() -> Vec<(PathBuf, String)> {
    let files = [root().to_owned(), root().join("docs")].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = files.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'t>(text: &'t str, language: &str) -> Vec<&'t str> {
    text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn each_pages_shell_blocks_run_in_an_empty_folder() {
    let tools = [root().join("build"), newest_jdk().home.join("bin")].into_iter();
    let path = std::env::join_paths(tools.chain(std::env::split_paths(&std::env::var_os("PATH").unwrap()))).unwrap();
    let scripts: Vec<String> = pages().iter().map(|(_, text)| blocks(text, "sh").concat()).collect();
    assert!(scripts.iter().filter(|script| !script.is_empty()).count() >= 5);
    for script in scripts {
        let folder = tempfile::tempdir().unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-e", "-c", &script]).env("PATH", &path).env("IDHASH", root()).env_remove("JAVA_TOOL_OPTIONS");
        run(bash.current_dir(&folder)).success();
    }
}

/// A `console` block needs a JVM or a project of the reader's own, so it is checked against the help.
#[test]
fn the_other_commands_have_the_flags_that_are_shown() {
    let mut checked = 0;
    for (page, text) in pages() {
        let shown = blocks(&text, "console").concat();
        for line in shown.lines().filter_map(|line| line.trim_start_matches("$ ").strip_prefix("idhash ")) {
            let mut words = line.split_whitespace().take_while(|word| !["--", "#", "|", ">"].contains(word));
            let help = run(idhash().args([words.next().unwrap(), "--help"])).success().stdout;
            for flag in words.filter(|word| word.starts_with('-')) {
                assert!(help.contains(&format!(" {}", flag.split('=').next().unwrap())), "{page:?}: {line}");
                checked += 1;
            }
        }
    }
    assert!(checked > 5);
}

#[test]
fn every_link_leads_to_a_file_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(page.with_file_name(target).exists(), "{page:?} links to {target}");
        }
        if let Ok(name) = page.strip_prefix(root().join("docs")) {
            assert!(readme.contains(&format!("(docs/{})", name.display())), "the README does not list {name:?}");
        }
    }
}

#[test]
fn the_reference_names_every_command_flag_and_agent_option() {
    let reference = fs::read_to_string(root().join("docs/reference.md")).unwrap();
    let help = |command: &str| run(idhash().arg("help").args(command.split_whitespace())).success().stdout;
    let first_words = |text: &str| -> Vec<String> {
        let rows = text.lines().filter_map(|line| line.strip_prefix("  ")?.split([' ', ',', '=']).next());
        rows.filter(|word| word.starts_with(char::is_alphabetic) && !["java", "help"].contains(word))
            .map(Into::into)
            .collect()
    };
    let commands = first_words(&help(""));
    let mut names = first_words(&run(newest_jdk().tool("java").arg(agent("help"))).success().stderr);
    for text in commands.iter().map(|command| help(command)) {
        let flags = text.split(|c: char| c != '-' && !c.is_alphanumeric()).filter(|word| word.starts_with("--"));
        names.extend(flags.filter(|flag| !["--", "--help"].contains(flag)).map(Into::into));
    }
    assert!(commands.len() > 10 && names.len() > 40);
    for name in commands.iter().chain(&names) {
        assert!(reference.contains(&format!("`{name}")), "the reference lacks {name}");
    }
}
