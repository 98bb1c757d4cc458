//! The user's command, changed so that it runs only some tests.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use super::build_tool::Tool;
use crate::results::names;
use crate::results::roster::Entry;

/// How closely a test is selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    /// One set of parameters, where the tool can tell them apart.
    Invocation,
    Method,
    Class,
}

struct Selected<'e> {
    entry: &'e Entry,
    class: &'e str,
    method: Option<&'e str>,
    grain: Grain,
}

impl Selected<'_> {
    fn name(&self, separator: char) -> String {
        let Some(method) = self.method else {
            return self.class.to_owned();
        };
        // JUnit 4 has a test's parameters in its name, where a filter sees them.
        let parameters = match self
            .entry
            .name
            .strip_prefix(method)
            .filter(|it| it.starts_with('[') && it.ends_with(']'))
        {
            Some(own)
                if self.grain == Grain::Invocation && !own.contains([',', '+', '#', '!', '.']) =>
            {
                own
            }
            Some(_) => "[*]",
            None => "",
        };
        format!("{}{separator}{method}{parameters}", self.class)
    }
}

/// `None` if the command is not one whose options are known.
pub fn only(
    words: &[OsString],
    tests: &[(&Entry, Grain)],
    has_modules: bool,
) -> Option<Vec<OsString>> {
    let (tool, program) = Tool::of(words)?;
    let selected = tests.iter().map(|&(entry, grain)| {
        Some(Selected {
            entry,
            class: entry.java_class()?,
            method: entry.method().filter(|_| grain != Grain::Class),
            grain,
        })
    });
    let mut selected = selected.collect::<Option<Vec<_>>>()?;
    // Maven takes a class that is named both whole and by a method for that method alone.
    let whole = BTreeSet::from_iter(
        selected
            .iter()
            .filter(|it| it.method.is_none())
            .map(|it| it.class),
    );
    selected
        .iter_mut()
        .filter(|it| whole.contains(it.class))
        .for_each(|it| it.method = None);
    let given = words[program + 1..]
        .iter()
        .map(|word| word.to_str().map(str::to_owned))
        .collect::<Option<_>>()?;
    let changed = match tool {
        Tool::Maven => maven(given, &selected, has_modules),
        Tool::Gradle => gradle(given, &selected),
        Tool::ConsoleLauncher => console_launcher(given, &selected),
        Tool::TestNg => test_ng(given, &selected),
    };
    // Linux allows no longer word.
    let fits = changed.iter().all(|word| word.len() < 128 << 10);
    fits.then(|| {
        words[..=program]
            .iter()
            .cloned()
            .chain(changed.into_iter().map(OsString::from))
            .collect()
    })
}

fn joined(names: impl Iterator<Item = String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(names)).join(",")
}

fn maven(given: Vec<String>, selected: &[Selected], has_modules: bool) -> Vec<String> {
    let selects = |property: &str| {
        ["test=", "it.test="]
            .iter()
            .any(|name| property.starts_with(name))
    };
    let mut words: Vec<String> = Vec::new();
    for word in given {
        if selects(&word)
            && words
                .last()
                .is_some_and(|last| last == "-D" || last == "--define")
        {
            words.pop();
        } else if !word.strip_prefix("-D").is_some_and(selects) {
            words.push(word);
        }
    }
    let names = |is_failsafe: bool| {
        joined(
            selected
                .iter()
                .filter(|it| (it.entry.folder == "failsafe-reports") == is_failsafe)
                .map(|it| it.name('#')),
        )
    };
    let reaches_failsafe = ["verify", "integration-test", "install", "deploy"].map(str::to_owned);
    let has_failsafe =
        !names(true).is_empty() || reaches_failsafe.iter().any(|phase| words.contains(phase));
    let mut select = |property: &str, names: String, plugins: &[&str]| {
        if names.is_empty() || has_modules {
            words.extend(
                plugins
                    .iter()
                    .map(|plugin| format!("-D{plugin}.failIfNoSpecifiedTests=false")),
            );
        }
        words.push(format!(
            "-D{property}={}",
            if names.is_empty() { "none" } else { &names }
        ));
    };
    select("test", names(false), &["surefire"]);
    if has_failsafe {
        // Failsafe 3 renamed the property.
        select("it.test", names(true), &["failsafe", "it"]);
    }
    words
}

fn gradle(given: Vec<String>, selected: &[Selected]) -> Vec<String> {
    let mut words = without(given, |flag| (flag == "--tests").then_some(1));
    let mut by_task: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for it in selected {
        by_task
            .entry(&it.entry.folder)
            .or_default()
            .insert(it.name('.'));
    }
    for (task, names) in by_task {
        let filters = Vec::from_iter(
            names
                .into_iter()
                .flat_map(|name| ["--tests".to_owned(), name]),
        );
        let is_task = |word: &String| word.rsplit(':').next() == Some(task);
        if !words.iter().any(is_task) {
            match words
                .iter_mut()
                .find(|word| *word == "check" || *word == "build")
            {
                Some(everything) => *everything = task.to_owned(),
                None => words.push(task.to_owned()),
            }
        }
        let with_filters = |word: String| {
            let filters = if is_task(&word) {
                filters.clone()
            } else {
                Vec::new()
            };
            [word].into_iter().chain(filters)
        };
        words = words.into_iter().flat_map(with_filters).collect();
    }
    words
}

fn console_launcher(given: Vec<String>, selected: &[Selected]) -> Vec<String> {
    const SHORT: [&str; 9] = ["-c", "-m", "-p", "-o", "-r", "-f", "-d", "-u", "-i"];
    let is_selector = |flag: &str| {
        flag.starts_with("--select") || flag.starts_with("--scan-") || SHORT.contains(&flag)
    };
    let selector = |it: &Selected| {
        let id = it.entry.unique_id.as_deref().unwrap_or_default();
        // A unique id has the brackets of an array's type encoded.
        let signature =
            names::method_in(id).map(|method| method.replace("%5B", "[").replace("%5D", "]"));
        let Some(method) = it
            .method
            .map(|method| signature.unwrap_or(method.to_owned()))
        else {
            return format!("--select-class={}", it.class);
        };
        let invocation = id
            .split_once("/[test-template-invocation:#")
            .and_then(|(_, rest)| rest.strip_suffix(']'));
        match invocation.and_then(|number| number.parse::<u32>().ok()?.checked_sub(1)) {
            Some(index) if it.grain == Grain::Invocation => {
                format!("--select-iteration=method:{}#{method}[{index}]", it.class)
            }
            _ => format!(
                "--select-method={}#{}",
                it.class,
                method.trim_end_matches("()")
            ),
        }
    };
    let selectors = BTreeSet::from_iter(selected.iter().map(selector));
    without(given, |flag| is_selector(flag).then_some(usize::MAX))
        .into_iter()
        .chain(selectors)
        .collect()
}

fn test_ng(given: Vec<String>, selected: &[Selected]) -> Vec<String> {
    let mut words = without(given, |flag| {
        ["-testclass", "-methods"].contains(&flag).then_some(1)
    });
    words.retain(|word| ![".xml", ".yaml"].iter().any(|suite| word.ends_with(suite)));
    match selected.iter().all(|it| it.method.is_some()) {
        true => words.extend([
            "-methods".to_owned(),
            joined(selected.iter().map(|it| it.name('.'))),
        ]),
        false => words.extend([
            "-testclass".to_owned(),
            joined(selected.iter().map(|it| it.class.to_owned())),
        ]),
    }
    words
}

/// Drops the flags for which `values` tells how many words after them can be theirs.
fn without(mut words: Vec<String>, values: impl Fn(&str) -> Option<usize>) -> Vec<String> {
    let mut to_drop = 0;
    words.retain(|word| {
        if word.starts_with('-') {
            let found = values(word.split('=').next().unwrap_or(word));
            to_drop = found.filter(|_| !word.contains('=')).unwrap_or(0);
            return found.is_none();
        }
        let is_value = to_drop > 0;
        to_drop = to_drop.saturating_sub(1);
        !is_value
    });
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn narrowed(command: &str, folder: &str, has_modules: bool) -> String {
        let mut entry = Entry::default();
        (entry.class, entry.name, entry.folder) =
            ("a.B".into(), "sorts(int[])[2]".into(), folder.into());
        entry.unique_id =
            Some("[engine:junit-jupiter]/[class:a.B]/[test-template:sorts(%5BI)]/[test-template-invocation:#2]".into());
        let words = Vec::from_iter(command.split(' ').map(OsString::from));
        let changed = only(&words, &[(&entry, Grain::Invocation)], has_modules).unwrap();
        changed.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn the_users_own_selection_gives_way_and_the_rest_stays() {
        for (command, folder, expected) in [
            (
                "mvn -q -Dtest=B* -D test=C test",
                "surefire-reports",
                "mvn -q test -Dtest=a.B#sorts",
            ),
            (
                "gradle :app:test --tests a.* -i",
                "test",
                "gradle :app:test --tests a.B.sorts -i",
            ),
            (
                "gradle clean check",
                "slowTest",
                "gradle clean slowTest --tests a.B.sorts",
            ),
            (
                "java org.testng.TestNG -d out all.xml",
                "out",
                "java org.testng.TestNG -d out -methods a.B.sorts",
            ),
            (
                "java -jar junit.jar execute --scan-classpath -cp out -p a --select-class=C --reports-dir r",
                "r",
                "java -jar junit.jar execute -cp out --reports-dir r --select-iteration=method:a.B#sorts([I)[1]",
            ),
        ] {
            assert_eq!(narrowed(command, folder, false), expected);
        }
    }

    #[test]
    fn maven_is_told_that_some_modules_and_plugins_have_no_such_test() {
        assert!(
            narrowed("mvn test", "surefire-reports", true)
                .contains("-Dsurefire.failIfNoSpecifiedTests=false")
        );
        assert_eq!(
            narrowed("mvn verify", "failsafe-reports", false),
            "mvn verify -Dsurefire.failIfNoSpecifiedTests=false -Dtest=none -Dit.test=a.B#sorts"
        );
    }
}
