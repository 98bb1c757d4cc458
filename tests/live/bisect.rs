//! `idhash bisect`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// A working folder, which also receives the outputs that are kept.
pub struct Desk {
    folder: TempDir,
    jdk: &'static Jdk,
}

impl Desk {
    fn new(jdk: &'static Jdk) -> Desk {
        Desk {
            folder: tempfile::tempdir().unwrap(),
            jdk,
        }
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.folder.path().join(name)
    }

    /// In `script`, `cases`, `cards` and `reports` run the fixtures.
    pub fn command(&self, options: &[&str], script: &str) -> Command {
        let java = "\"$JDK/bin/java\" -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData";
        let function =
            |class: &str| format!("{}() {{ {java} {class} \"$@\"; }}\n", class.to_lowercase());
        let script = ["Cases", "Cards", "Reports"].map(function).concat() + script;
        let mut command = idhash();
        command
            .arg("bisect")
            .args(options)
            .args(["--", "sh", "-c", &script]);
        self.furnish(&mut command);
        command
    }

    pub fn furnish<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        let mut class_path = self.jdk.fixtures("bisect").into_os_string();
        if self.jdk.release >= 17 {
            class_path.push(format!(":{}", self.jdk.fixtures("bisect17").display()));
        }
        fs::create_dir_all(self.path("tmp")).unwrap();
        command
            .env("JDK", &self.jdk.home)
            .env("CLASSPATH", class_path)
            .env("TMPDIR", self.path("tmp"));
        command.current_dir(&self.folder)
    }

    #[track_caller]
    pub fn bisect(&self, options: &[&str], script: &str, outcome: &str) -> Value {
        let finished = run(&mut self.command(&[options, &["--format", "json"]].concat(), script));
        let report = finished
            .exits(if outcome == "undecided" {
                2
            } else {
                (outcome != "independent").into()
            })
            .json();
        assert_eq!(report["outcome"], outcome, "{report:#}");
        assert_eq!(
            report["replay"].is_string(),
            outcome == "dependent",
            "{report:#}"
        );
        assert!(
            outcome == "dependent" || report["culprits"] == json!([]),
            "{report:#}"
        );
        report
    }

    fn replay(&self, report: &Value) -> Finished {
        run(self.furnish(Command::new("sh").args(["-c", report["replay"].as_str().unwrap()])))
    }
}

const STDOUT: [&str; 2] = ["--compare", "stdout"];

pub fn oldest() -> Desk {
    Desk::new(jdks().next().unwrap())
}

fn newest() -> Desk {
    Desk::new(newest_jdk())
}

pub fn sample_report() -> Value {
    oldest().bisect(&STDOUT, "cases key", "dependent")
}

/// The fixture's line that ends in this comment, as `File.java:N`.
fn line_marked(comment: &str) -> String {
    let find = |(folder, file): (&str, &str)| {
        let source =
            fs::read_to_string(root().join("java/fixtures").join(folder).join(file)).unwrap();
        let index = source
            .lines()
            .position(|line| line.ends_with(&format!("// {comment}")))?;
        Some(format!("{file}:{}", index + 1))
    };
    [("bisect", "Cases.java"), ("bisect17", "Cards.java")]
        .into_iter()
        .find_map(find)
        .unwrap()
}

fn site(stack: &Value) -> String {
    format!(
        "{}:{}",
        stack["site"]["file"].as_str().unwrap(),
        stack["site"]["line"]
    )
}

/// Checks the only culprit and the line of its first stack, and gives its stacks.
#[track_caller]
fn blames<'r>(report: &'r Value, class: &str, comment: &str) -> &'r Value {
    assert_eq!(
        report["culprits"].as_array().unwrap().len(),
        1,
        "{report:#}"
    );
    let culprit = &report["culprits"][0];
    assert_eq!(
        (&culprit["class"], site(&culprit["stacks"][0])),
        (&json!(class), line_marked(comment)),
        "{report:#}"
    );
    &culprit["stacks"]
}

fn kept(report: &Value, side: usize) -> String {
    fs::read_to_string(report["outputs"][side]["kept"].as_str().unwrap()).unwrap()
}

#[test]
fn an_enum_folded_into_a_key_is_named_with_the_line_in_hash_code() {
    let desk = newest();
    let report = desk.bisect(&STDOUT, "cases key 2>&1", "dependent");
    let frames = &blames(&report, "Cases$Suit", "folded")[0]["frames"];
    assert_eq!(
        [&frames[1]["class"], &frames[2]["class"]],
        ["java.lang.Enum", "Cases$CacheKey"]
    );
    assert!(
        report["culprits"][0]["remedy"]
            .as_str()
            .unwrap()
            .contains("name().hashCode()")
    );
    assert!(number(&report["runs"]) <= 30, "{report:#}");
    let last = |text: String| text.lines().last().unwrap().to_owned();
    assert_ne!(last(kept(&report, 0)), last(kept(&report, 1)));
    assert_eq!(
        last(desk.replay(&report).success().stdout),
        last(kept(&report, 1))
    );
}

#[test]
fn a_set_of_records_leads_past_generated_frames() {
    if newest_jdk().release >= 17 {
        blames(
            &newest().bisect(&STDOUT, "cards", "dependent"),
            "Cards$Suit",
            "dealt",
        );
    }
}

#[test]
fn a_later_read_by_compiled_code_is_listed_before_the_first_hasher() {
    for desk in [oldest(), newest()] {
        let report = desk.bisect(&STDOUT, "cases later", "dependent");
        let stacks = blames(&report, "Cases$Suit", "decides");
        assert_eq!(site(&stacks[1]), line_marked("innocent"));
        assert_eq!(
            (&stacks[0]["first_hashes"], &stacks[1]["first_hashes"]),
            (&json!(0), &json!(1))
        );
    }
}

#[test]
fn a_set_of_enums_is_explained_in_text_with_both_outputs() {
    let finished = run(&mut oldest().command(&STDOUT, "echo same; cases set")).exits(1);
    let lines: Vec<&str> = finished.stdout.lines().collect();
    let printed: Vec<usize> = (0..lines.len())
        .filter(|&index| lines[index].contains(" 2 | ["))
        .collect();
    let [good, bad] = printed[..] else {
        panic!("{finished:#?}")
    };
    let column = lines[good]
        .chars()
        .zip(lines[bad].chars())
        .position(|(good, bad)| good != bad);
    assert_eq!(
        (lines[good + 1].find('^'), column.is_some()),
        (column, true),
        "{}",
        finished.stdout
    );
    for expected in [
        "hashes of Cases$Suit",
        &format!("\n  Cases.suits({})", line_marked("suits")),
        "EnumSet",
    ] {
        assert!(
            finished.stdout.contains(expected),
            "{expected}\n{}",
            finished.stdout
        );
    }
    assert!(
        finished.stderr.contains("run 2: repeating seed 0"),
        "{}",
        finished.stderr
    );
}

#[test]
fn a_class_object_as_a_key_is_named() {
    let report = oldest().bisect(&STDOUT, "cases classes", "dependent");
    blames(&report, "java.lang.Class", "classes");
    assert!(
        report["culprits"][0]["represents"]
            .as_str()
            .unwrap()
            .starts_with("Cases$")
    );
}

#[test]
fn a_default_to_string_in_a_built_folder_is_labelled_and_the_users_files_come_back() {
    let desk = oldest();
    let own = [("out/notes.txt", "mine"), ("out/made/Made.java", "stale")];
    fs::create_dir_all(desk.path("out/made")).unwrap();
    own.iter()
        .for_each(|(name, text)| fs::write(desk.path(name), text).unwrap());
    let report = desk.bisect(
        &["--compare", "file:out/"],
        "echo >out/a; cases generate out/made/Made.java",
        "dependent",
    );
    assert_eq!(
        blames(&report, "Cases$Node", "described")[0]["purpose"],
        "default-to-string"
    );
    assert!(kept(&report, 0).contains("Cases$Node@") && kept(&report, 0) != kept(&report, 1));
    assert_eq!(
        own.map(|(name, _)| fs::read_to_string(desk.path(name)).unwrap()),
        own.map(|(_, text)| text)
    );
    assert!(!desk.path("out/a").exists());
}

#[test]
fn a_file_that_no_run_builds_is_an_error_and_survives_a_clean() {
    let desk = oldest();
    fs::create_dir(desk.path("target")).unwrap();
    fs::write(desk.path("target/app.jar"), "stale").unwrap();
    let mut command = desk.command(
        &["--compare", "file:target/app.jar", "--seeds", "1"],
        "rm -rf target; cases key",
    );
    assert!(
        run(&mut command)
            .exits(2)
            .stderr
            .contains("no run built the file or folder")
    );
    assert_eq!(
        fs::read_to_string(desk.path("target/app.jar")).unwrap(),
        "stale"
    );
    for whole_desk in ["file:.", "file:target/..", "file:later/.."] {
        let refused =
            run(&mut desk.command(&["--compare", whole_desk], "mkdir later; cases key")).exits(2);
        assert!(refused.stderr.contains("cannot compare") && desk.path("target/app.jar").exists());
    }
}

#[test]
fn string_keys_are_independent() {
    let report = oldest().bisect(&STDOUT, "cases strings", "independent");
    assert_eq!(
        (&report["runs"], &report["outputs"], &report["notes"]),
        (&json!(11), &json!([]), &json!([]))
    );
}

#[test]
fn an_agreement_that_may_mislead_is_qualified() {
    let (desk, options) = (oldest(), ["--seeds", "1"]);
    let notes = desk.bisect(&options, "cases key", "independent")["notes"].to_string();
    assert!(notes.contains("--compare stdout"), "{notes}");
    for (script, reason) in [
        (
            "cases key; exit 4",
            "no run passed (the last: exit status 4)",
        ),
        (
            "cases hashes; test -e built || reports ./built fine",
            "every JVM that the first did, such as Reports",
        ),
    ] {
        let report = desk.bisect(&options, script, "undecided");
        assert!(
            report["reason"].as_str().unwrap().contains(reason),
            "{report:#}"
        );
    }
}

#[test]
fn the_entry_of_a_jar_that_differs_is_shown_and_its_dates_do_not_count() {
    let script =
        "rm -f Made.java; cases generate Made.java; echo >>runs; touch -d \"$(wc -l <runs) days ago\" Made.java
        JAVA_TOOL_OPTIONS= \"$JDK/bin/jar\" cfM app.jar Made.java";
    let report = oldest().bisect(&["--compare", "file:app.jar"], script, "dependent");
    blames(&report, "Cases$Node", "described");
    assert_eq!(report["outputs"][1]["entry"], "Made.java");
    assert!(
        report["outputs"][1]["excerpt"]
            .as_str()
            .unwrap()
            .contains("// made from Cases$Node@"),
        "{report:#}"
    );
}

#[test]
fn among_many_tables_the_one_that_is_iterated_comes_first() {
    let report = newest().bisect(&STDOUT, "cases tables", "dependent");
    let first = &blames(&report, "Cases$Node", "leaks")[0];
    assert_eq!(
        format!("Cases.java:{}", first["iteration_site"]["line"]),
        line_marked("walks")
    );
    assert_eq!(first["confirmed"], true);
}

#[test]
fn a_jvm_that_would_write_a_class_archive_runs_without_one() {
    let desk = newest();
    let flags = [
        "-XX:+AutoCreateSharedArchive -XX:SharedArchiveFile=a.jsa",
        "-XX:ArchiveClassesAtExit=a.jsa",
    ];
    for flags in flags.into_iter().filter(|_| desk.jdk.release >= 19) {
        let script = format!("\"$JDK/bin/java\" {flags} Cases strings");
        let finished = run(&mut desk.command(&["--seeds", "1"], &script)).success();
        assert!(
            finished.stderr.contains("no archive is written") && !desk.path("a.jsa").exists(),
            "{finished:#?}"
        );
    }
}

#[test]
fn a_seeded_jvm_that_leaves_the_process_group_is_ended_too() {
    let desk = oldest();
    run(Command::new("mkfifo").arg(desk.path("pipe"))).success();
    let script = "setsid \"$JDK/bin/java\" Cases hang >pipe & head -1 pipe >>pids; cases strings";
    desk.bisect(&["--seeds", "1"], script, "independent");
    for pid in fs::read_to_string(desk.path("pids"))
        .unwrap()
        .lines()
        .map(|line| line.trim_start_matches("ready "))
    {
        let status = fs::read_to_string(format!("/proc/{pid}/status"));
        assert!(
            status.ok().is_none_or(|status| status.contains("zombie")),
            "{pid} lives on"
        );
    }
}

#[test]
fn thread_timing_is_unstable() {
    let desk = newest();
    let report = desk.bisect(&STDOUT, "cases threads", "unstable");
    assert_eq!(
        (&report["runs"], &report["outputs"][0]["seed"]),
        (&json!(2), &report["outputs"][1]["seed"])
    );
    assert_ne!(kept(&report, 0), kept(&report, 1));
}

#[test]
fn a_flaky_command_that_agrees_by_luck_gets_nobody_blamed() {
    // Runs 1, 2 and 5 have the first seed, so this looks like a dependence until the search is over.
    let script = "cases set; echo >>runs; case $(wc -l <runs) in 1|2|5) exit 0;; *) exit 1;; esac";
    assert!(number(&oldest().bisect(&[], script, "unstable")["runs"]) > 10);
}

#[test]
fn two_enums_that_matter_only_together_are_both_named() {
    let desk = oldest();
    let lucky = run(desk
        .jdk
        .java("bisect")
        .args([&agent("seed=0,quiet"), "Cases", "hashes"]))
    .success()
    .stdout;
    let report = desk.bisect(&[], &format!("cases together {lucky}"), "dependent");
    let culprits = report["culprits"].as_array().unwrap();
    let sites: Vec<String> = culprits
        .iter()
        .map(|culprit| site(&culprit["stacks"][0]))
        .collect();
    assert_eq!(sites, ["left", "right"].map(line_marked));
}

#[test]
fn a_forked_jvm_that_halts_is_searched_and_the_replay_fails() {
    let desk = oldest();
    let report = desk.bisect(&[], "cases fork \"it's\t$0\"", "dependent");
    blames(&report, "Cases$Suit", "suits");
    assert_eq!(
        [&report["outputs"][0]["end"], &report["outputs"][1]["end"]],
        ["exit status 0", "exit status 7"]
    );
    desk.replay(&report).exits(7);
}

#[test]
fn a_jvm_that_is_killed_under_the_bad_seed_is_explained_from_the_good_one() {
    let report = oldest().bisect(&[], "cases die", "dependent");
    blames(&report, "Cases$Suit", "suits");
    assert!(report["notes"].to_string().contains("left no report"));
}

fn assert_ended(pids: &str) {
    assert!(!pids.is_empty());
    for pid in pids.lines().map(|line| line.trim_start_matches("ready ")) {
        assert!(!Path::new("/proc").join(pid).exists(), "{pid} lives on");
    }
}

#[test]
fn runs_that_time_out_are_ended_and_prove_nothing() {
    let desk = oldest();
    // The shell notes the pid, since a busy machine can take the whole second to start the JVM.
    let script = "\"$JDK/bin/java\" Cases hang & echo $! >>pids; wait";
    let finished = run(&mut desk.command(&["--seeds", "1", "--timeout", "1"], script)).exits(2);
    assert!(
        finished.stderr.contains("--timeout allows more time"),
        "{}",
        finished.stderr
    );
    assert_ended(&fs::read_to_string(desk.path("pids")).unwrap());
}

#[test]
fn every_signal_of_a_terminal_ends_the_children_and_puts_the_users_file_back() {
    ["INT", "QUIT", "HUP", "TERM"]
        .into_iter()
        .for_each(interrupt_with);
}

fn interrupt_with(signal: &str) {
    let desk = oldest();
    fs::write(desk.path("out"), "mine").unwrap();
    run(Command::new("mkfifo").arg(desk.path("pipe"))).success();
    let bisect = Running::start(&mut desk.command(
        &["--compare", "file:out"],
        "echo new >out; cases hang >pipe",
    ));
    let pid = Running::start(Command::new("cat").arg(desk.path("pipe"))).wait_for("ready");
    bisect.signal(signal);
    assert_eq!(bisect.wait().code, None);
    assert_ended(&pid);
    assert_eq!(fs::read_to_string(desk.path("out")).unwrap(), "mine");
}

#[test]
fn the_next_search_puts_back_what_a_killed_one_had_set_aside() {
    let desk = oldest();
    fs::write(desk.path("out"), "mine").unwrap();
    run(Command::new("mkfifo").arg(desk.path("pipe"))).success();
    let bisect = Running::start(&mut desk.command(
        &["--compare", "file:out"],
        "echo new >out; cases hang >pipe",
    ));
    let pid = Running::start(Command::new("cat").arg(desk.path("pipe"))).wait_for("ready");
    let by_status = || {
        run(&mut desk.command(&["--seeds", "1"], "cases strings"))
            .success()
            .stderr
    };
    assert!(
        !by_status().contains("put back"),
        "a search that lives keeps its files"
    );
    bisect.signal("KILL");
    bisect.wait();

    let said = by_status();
    assert_eq!(fs::read_to_string(desk.path("out")).unwrap(), "mine");
    let displaced = Path::new(
        said.lines()
            .find_map(|line| line.split_once("its place is in "))
            .expect(&said)
            .1,
    );
    assert_eq!(
        fs::read_to_string(displaced.join("0-out")).unwrap(),
        "new\n"
    );
    fs::remove_dir_all(displaced).unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", pid.trim_start_matches("ready ")));
    assert!(
        status.ok().is_none_or(|status| status.contains("zombie")),
        "{pid} lives on"
    );
}

#[test]
fn the_order_of_methods_is_varied_by_default_and_the_verdict_says_what_was_not() {
    let desk = oldest();
    let report = desk.bisect(&STDOUT, "cases methods", "dependent");
    blames(&report, "Cases$Handlers", "listed");
    let text = run(&mut desk.command(&["--seeds", "1"], "cases strings"))
        .success()
        .stdout;
    let verdict = text
        .lines()
        .find(|line| line.starts_with("Verdict: independent"))
        .expect(&text);
    assert!(
        verdict.contains("fields and maps was not varied") && text.contains("1 of 16 searches"),
        "{text}"
    );
}

#[test]
fn a_latent_order_is_blamed_only_where_no_real_one_is_at_fault() {
    let (desk, options) = (oldest(), ["--compare", "stdout", "--shuffle", "ALL"]);
    let latent = desk.bisect(&options, "cases strings", "dependent");
    assert_eq!(latent["culprits"][0]["source"], "map-order");
    assert_eq!(desk.replay(&latent).success().stdout, kept(&latent, 1));
    blames(
        &desk.bisect(&options, "cases set", "dependent"),
        "Cases$Suit",
        "suits",
    );
}

#[test]
fn of_several_tables_that_are_iterated_the_one_that_decides_is_confirmed() {
    let report = oldest().bisect(&STDOUT, "cases sums", "dependent");
    let stacks = blames(&report, "Cases$Node", "printed").as_array().unwrap();
    assert_eq!(
        Vec::from_iter(stacks.iter().map(|stack| &stack["confirmed"])),
        [true, false, false]
    );
}

#[test]
fn a_command_without_a_working_jvm_is_no_verdict() {
    let desk = oldest();
    for (script, status, message) in [
        ("echo nothing to do", 2, "started no JVM"),
        ("test -e done || cases key; touch done", 2, "up to date"),
        (
            "JAVA_TOOL_OPTIONS=\"$JAVA_TOOL_OPTIONS -Xmx1k\" cases key",
            3,
            "no JVM reported",
        ),
    ] {
        let finished = run(&mut desk.command(&["--seeds", "1"], script)).exits(status);
        assert!(
            finished.stderr.contains(message) && finished.stdout.is_empty(),
            "{finished:#?}"
        );
    }
    assert!(
        run(idhash().args(["bisect", "--", "no-such-program"]))
            .exits(2)
            .stderr
            .contains("cannot run")
    );
    assert!(
        run(idhash().args(["bisect", "--compare", "out", "java"]))
            .exits(2)
            .stderr
            .contains("file:PATH")
    );
}

#[test]
fn a_program_that_prints_its_options_sees_the_same_in_every_run() {
    let desk = oldest();
    desk.bisect(
        &["--compare", "stdout", "--seeds", "2"],
        "cases options",
        "independent",
    );
    desk.bisect(
        &STDOUT,
        "cases key; echo \"$JAVA_TOOL_OPTIONS\" >>options",
        "dependent",
    );
    let options = fs::read_to_string(desk.path("options")).unwrap();
    assert!(
        options
            .lines()
            .all(|line| Some(line) == options.lines().next()),
        "{options}"
    );
}
