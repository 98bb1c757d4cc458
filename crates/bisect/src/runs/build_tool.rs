//! Which build tool a command is, and what Gradle needs to be told so that a seed reaches its work.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Maven,
    Gradle,
    ConsoleLauncher,
    TestNg,
}

impl Tool {
    /// The tool, and the place of the word after which its own arguments begin.
    pub fn of(words: &[OsString]) -> Option<(Tool, usize)> {
        const WRAPPERS: [&str; 9] = [
            "env", "sh", "bash", "nice", "time", "timeout", "nohup", "xvfb-run", "taskset",
        ];
        let file = |word: &OsString| {
            Path::new(word)
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        let is_wrapped = WRAPPERS.contains(&file(words.first()?).as_str());
        // A word with a space in it is a shell's script.
        let programs = words
            .iter()
            .take(if is_wrapped { words.len() } else { 1 })
            .enumerate();
        let mut programs = programs
            .filter(|(index, word)| *index == 0 || !word.to_string_lossy().contains([' ', '=']));
        programs.find_map(|(index, word)| match file(word).as_str() {
            "mvn" | "mvnw" => Some((Tool::Maven, index)),
            "gradle" | "gradlew" => Some((Tool::Gradle, index)),
            "java" => (index + 1..words.len()).find_map(|main| match file(&words[main]).as_str() {
                "org.testng.TestNG" => Some((Tool::TestNg, main)),
                "org.junit.platform.console.ConsoleLauncher" => Some((Tool::ConsoleLauncher, main)),
                jar => (words[main - 1] == "-jar" && jar.starts_with("junit"))
                    .then_some((Tool::ConsoleLauncher, main)),
            }),
            _ => None,
        })
    }
}

/// Tests that have passed once would count as up to date under every other seed. A filter for one test finds nothing
/// in the other projects of a build.
const INIT_SCRIPT: &str = "\
gradle.taskGraph.whenReady { graph ->
    graph.allTasks.findAll { it instanceof Test }.each { task ->
        task.outputs.upToDateWhen { false }
        task.outputs.cacheIf { false }
        task.filter.failOnNoMatchingTests = false
    }
}
";

/// The command, changed if it is Gradle so that it runs its tests again. `folder` is for a file that it then needs.
pub fn with_fresh_tests(words: &[OsString], folder: &Path) -> io::Result<Vec<OsString>> {
    let Some((Tool::Gradle, _)) = Tool::of(words) else {
        return Ok(words.to_vec());
    };
    let script = folder.join("idhash.gradle");
    fs::write(&script, INIT_SCRIPT)?;
    Ok(with_gradle_options(
        words,
        &["--init-script".as_ref(), script.as_os_str()],
    ))
}

/// The command, with those of these options that it lacks if it is Gradle.
pub fn with_gradle_options(words: &[OsString], options: &[&OsStr]) -> Vec<OsString> {
    let Some((Tool::Gradle, program)) = Tool::of(words) else {
        return words.to_vec();
    };
    let is_new = |option: &&&OsStr| {
        **option == "--init-script" || !words.iter().any(|word| word == **option)
    };
    let added = options.iter().filter(is_new).map(OsString::from);
    words[..=program]
        .iter()
        .cloned()
        .chain(added)
        .chain(words[program + 1..].iter().cloned())
        .collect()
}

/// The command, for when an earlier run of it has compiled everything.
pub fn reusing_build(words: &[OsString]) -> Vec<OsString> {
    let Some((tool @ (Tool::Maven | Tool::Gradle), program)) = Tool::of(words) else {
        return words.to_vec();
    };
    let mut kept = words[..=program].to_vec();
    for (before, word) in words[program..].iter().zip(&words[program + 1..]) {
        if !rebuilds(word, before) {
            kept.push(word.clone());
        }
    }
    if tool == Tool::Maven {
        // Otherwise its compiler takes any file that a plugin has touched as a reason to compile all.
        kept.insert(
            program + 1,
            "-Dmaven.compiler.useIncrementalCompilation=false".into(),
        );
    }
    kept
}

/// Whether the command throws away what an earlier run has built.
pub fn cleans(words: &[OsString]) -> bool {
    let Some((Tool::Maven | Tool::Gradle, program)) = Tool::of(words) else {
        return false;
    };
    words[program..]
        .windows(2)
        .any(|pair| rebuilds(&pair[1], &pair[0]))
}

fn rebuilds(word: &OsStr, before: &OsStr) -> bool {
    const TAKE_A_NAME: [&str; 9] = [
        "-P",
        "-pl",
        "-rf",
        "-f",
        "-p",
        "-x",
        "--projects",
        "--exclude-task",
        "--tests",
    ];
    word == "--rerun-tasks"
        || word == "clean" && !TAKE_A_NAME.iter().any(|option| before == *option)
}

/// Whether the command is Maven, and what it prints reaches us.
pub fn is_audible_maven(words: &[OsString]) -> bool {
    let logs_to_a_file = words
        .iter()
        .any(|word| word == "-l" || word.to_string_lossy().starts_with("--log-file"));
    matches!(Tool::of(words), Some((Tool::Maven, _))) && !logs_to_a_file
}

/// Adds to `MAVEN_OPTS` or `GRADLE_OPTS`, which reach the tool through any script.
pub fn add_option(command: &mut Command, variable: &str, option: &str) {
    let parts = Vec::from_iter(env::var_os(variable).into_iter().chain([option.into()]));
    command.env(variable, parts.join(" ".as_ref()));
}

/// Whether a JVM with these arguments stays to serve later builds.
pub fn is_daemon(arguments: &[String]) -> bool {
    const MAINS: [&str; 4] = [
        ".GradleDaemon",
        ".GradleWorkerMain",
        ".KotlinCompileDaemon",
        ".MavenDaemon",
    ];
    arguments
        .iter()
        .any(|word| MAINS.iter().any(|main| word.ends_with(main)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_run_neither_cleans_nor_compiles() {
        for (command, expected) in [
            (
                "mvn clean -P clean test",
                "mvn -Dmaven.compiler.useIncrementalCompilation=false -P clean test",
            ),
            ("./gradlew clean test --rerun-tasks", "./gradlew test"),
            ("make clean test", "make clean test"),
        ] {
            let words = Vec::from_iter(command.split(' ').map(OsString::from));
            assert_eq!(reusing_build(&words).join(" ".as_ref()), expected);
            assert_eq!(cleans(&words), command != expected);
        }
    }

    #[test]
    fn a_tool_is_recognised_behind_a_wrapper_but_not_in_a_script_or_an_argument() {
        for (command, tool) in [
            ("./mvnw|test", Some((Tool::Maven, 0))),
            ("timeout|60|/opt/bin/gradle|test", Some((Tool::Gradle, 2))),
            (
                "java|-ea|-jar|lib/junit-platform-console-standalone.jar|execute",
                Some((Tool::ConsoleLauncher, 3)),
            ),
            (
                "java|-cp|junit.jar|org.testng.TestNG|all.xml",
                Some((Tool::TestNg, 3)),
            ),
            ("sh|-c|cd app && ./gradlew", None),
            ("java|-cp|junit.jar|App|gradle", None),
            ("docker|run|gradle|test", None),
        ] {
            assert_eq!(
                Tool::of(&Vec::from_iter(command.split('|').map(OsString::from))),
                tool,
                "{command}"
            );
        }
    }
}
