//! Core files, whole and damaged.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ReadCache};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use crate::support::*;

/// `java`, with all that would make its core file large turned down.
pub fn small_java(jdk: &Jdk) -> Command {
    small_java_with(jdk, "incidents")
}

pub fn small_java_with(jdk: &Jdk, fixtures: &str) -> Command {
    let mut java = Command::new("sh");
    let flags = [
        "-Xmx16m",
        "-Xss256k",
        "-XX:ReservedCodeCacheSize=8m",
        "-XX:CompressedClassSpaceSize=16m",
        "-XX:TieredStopAtLevel=1",
    ];
    java.args(["-c", "ulimit -c $(ulimit -Hc); exec \"$@\"", "sh"])
        .arg(jdk.home.join("bin/java"))
        .args(flags);
    java.arg("-cp")
        .arg(jdk.fixtures(fixtures))
        .env("MALLOC_ARENA_MAX", "1")
        .env_remove("JAVA_TOOL_OPTIONS");
    java
}

pub fn gcore(jvm: &Running, folder: &Path) -> PathBuf {
    let core = folder.join("bank.core");
    let mut gdb = Command::new("gdb");
    gdb.args([
        "--batch",
        "--nx",
        "--readnever",
        "-p",
        &jvm.pid(),
        "-ex",
        &format!("gcore {}", core.display()),
    ]);
    run(&mut gdb).success();
    core
}

fn ask(command: &str, core: &Path, flags: &[&str]) -> Finished {
    run(idhash()
        .arg(command)
        .arg(core)
        .args(flags)
        .args(["--format", "json"]))
}

/// Debian's new JDKs come with a glibc of their own, under which gcore writes zeros for some stacks.
fn may_lose_stacks(jdk: &Jdk) -> bool {
    jdk.home.join(".system/libc.so.6").exists()
}

fn assert_has_the_banks_deadlock(jdk: &Jdk, core: &Path) {
    let locks = ask("locks", core, &["--fail-on-deadlock"]).exits(1).json();
    let transfer = one_with(&locks["deadlocks"][0]["threads"], "name", "transfer");
    let is_lost = may_lose_stacks(jdk) && transfer["no_frames"].is_string();
    assert!(
        locks["via"] == "core" && (is_lost || transfer["frames"].to_string().contains("Bank.java")),
        "{locks}"
    );
    let holders = ask("find", core, &["--class", "Bank$Account"])
        .success()
        .json();
    assert_eq!(holders["holders"][0]["path"][0], "static Bank.ACCOUNT");
}

#[test]
fn a_core_file_and_the_agent_count_as_jcmd_does() {
    let jdks = jdks_and_latest()
        .enumerate()
        .filter(|(position, _)| has_tool("gdb") && (is_full_run() || position % 2 == 0));
    for (position, jdk) in jdks {
        let (folder, collector) = (
            tempfile::tempdir().unwrap(),
            ["-XX:+UseParallelGC", "-XX:+UseSerialGC", "-XX:+UseG1GC"][position % 3],
        );
        let jvm = Running::ready(small_java(jdk).args([collector, "Bank"]));
        // The agent's thread leaves a few objects behind it, so the agent counts first.
        histogram(jdk, &jvm);
        let by_agent = by_class(&jvm.ask("census", &["--via", "agent"]).success().json());
        eventually(|| jvm.agent_threads() == 1);
        let (core, expected) = (gcore(&jvm, folder.path()), histogram(jdk, &jvm));
        assert_same(&by_agent, &expected, &format!("agent {}", jdk.release));
        let (census, pid) = (ask("census", &core, &[]).success().json(), jvm.pid());
        assert_same(
            &by_class(&census),
            &expected,
            &format!("core {}", jdk.release),
        );
        assert!(
            census["vm"]["pid"].as_u64() == pid.parse().ok()
                && census["vm"]["uptime_ms"].is_null()
                && census["taken_at"].is_string()
        );
        drop(jvm);
        assert_has_the_banks_deadlock(jdk, &core);
    }
}

pub fn kernel_writes_cores_in_place() -> bool {
    let is_in_place = fs::read_to_string("/proc/sys/kernel/core_pattern")
        .unwrap()
        .starts_with("core");
    if !is_in_place {
        println!("this kernel does not write core files into the working directory");
    }
    is_in_place
}

/// Crashes a JVM whose working directory is `folder`, and gives the kernel's core file.
pub fn crash(jvm: Running, folder: &Path) -> PathBuf {
    jvm.signal("SEGV");
    assert!(jvm.wait().stdout.contains("A fatal error"));
    let mut files = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .find(|path| {
            path.file_name()
                .unwrap()
                .to_str()
                .unwrap()
                .starts_with("core")
        })
        .unwrap()
}

#[test]
fn a_core_whose_list_of_files_was_too_long_for_the_kernel_is_read() {
    for jdk in jdks().filter(|_| kernel_writes_cores_in_place()) {
        let folder = tempfile::tempdir().unwrap();
        let jvm = Running::ready(
            small_java(jdk)
                .args(["-XX:+UseG1GC", "ManyMappings"])
                .current_dir(&folder),
        );
        let core = crash(jvm, folder.path());
        for flags in [&[][..], &["--java", jdk.home.to_str().unwrap()]] {
            let census = ask("census", &core, flags).success().json();
            assert_eq!(
                one_with(&census["classes"], "name", "ManyMappings$Segment")["instances"],
                1500
            );
            assert_eq!(
                census["skipped_bytes"], 0,
                "JDK {}: {}",
                jdk.release, census["notes"]
            );
        }
        let holders = ask("find", &core, &["--class", "ManyMappings$Segment"])
            .success()
            .json();
        assert_eq!(
            holders["holders"][0]["path"][0],
            "static ManyMappings.SEGMENTS"
        );
    }
}

#[test]
fn a_crashed_jvm_is_read_with_its_own_jdk_and_no_other() {
    if !kernel_writes_cores_in_place() {
        return;
    }
    let (folder, jdk) = (tempfile::tempdir().unwrap(), newest_jdk());
    let copy = jdk.copied(folder.path()).0;
    let jvm = Running::ready(
        small_java(&copy)
            .args(["-XX:+UseG1GC", "Bank"])
            .current_dir(&folder),
    );
    let core = crash(jvm, folder.path());
    assert_has_the_banks_deadlock(jdk, &core);

    let accounts =
        |census: Value| number(&one_with(&census["classes"], "name", "Bank$Account")["instances"]);
    fs::remove_dir_all(&copy.home).unwrap();
    assert!(ask("census", &core, &[]).exits(2).stderr.contains("--java"));
    for java in [jdk.home.clone(), jdk.home.join("bin/java")] {
        assert_eq!(
            accounts(
                ask("census", &core, &["--java", java.to_str().unwrap()])
                    .success()
                    .json()
            ),
            1
        );
    }
    for other in jdks()
        .filter(|other| other.release != jdk.release && other.release > 8)
        .take(1)
    {
        assert!(
            ask("census", &core, &["--java", other.home.to_str().unwrap()])
                .exits(2)
                .stderr
                .contains("does not match")
        );
    }

    // The kernel writes in address order, so the last bytes are of no use to a census, and the middle ones are.
    let (file, java) = (
        File::options().write(true).open(&core).unwrap(),
        ["--java", jdk.home.to_str().unwrap()],
    );
    file.set_len(file.metadata().unwrap().len() - 8192).unwrap();
    let census = ask("census", &core, &java).success().json();
    assert!(census["notes"].to_string().contains("truncated") && accounts(census) == 1);
    for length in [file.metadata().unwrap().len() / 2, 20_000, 100, 30] {
        file.set_len(length).unwrap();
        assert!(
            ask("locks", &core, &java)
                .exits(2)
                .stderr
                .contains("truncated"),
            "{length}"
        );
    }
}

#[test]
fn nothing_is_called_garbage_when_a_stack_is_lost() {
    if !has_tool("gdb") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let core = gcore(
        &Running::ready(small_java(newest_jdk()).args(["-XX:+UseSerialGC", "Bank"])),
        folder.path(),
    );
    let untraced = || {
        ask("find", &core, &["--class", "java.lang.StringBuilder"])
            .success()
            .json()["untraced"]
            .take()
    };
    let is_lost = |found: &Value| {
        found["reachability"] == "unknown" && found["reason"].to_string().contains("blank")
    };
    let whole = untraced();
    assert!(
        whole["reachability"] == "none" || (may_lose_stacks(newest_jdk()) && is_lost(&whole)),
        "{whole}"
    );

    let file = File::options().read(true).write(true).open(&core).unwrap();
    let data = ReadCache::new(&file);
    let elf = ElfFile64::<LittleEndian, _>::parse(&data).unwrap();
    // -Xss256k, less the JVM's own guard pages.
    let stacks = Vec::from_iter(
        elf.segments()
            .map(|it| it.file_range())
            .filter(|(_, bytes)| *bytes == 240 << 10),
    );
    stacks
        .iter()
        .for_each(|&(offset, bytes)| file.write_all_at(&vec![0; bytes as usize], offset).unwrap());
    let damaged = untraced();
    assert!(is_lost(&damaged), "{damaged}");
}

#[test]
fn a_core_from_the_middle_of_a_collection_says_so() {
    if !has_tool("gdb") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let jvm =
        Running::ready(small_java(newest_jdk()).args(["-Xmx48m", "-XX:+UseSerialGC", "Busy", "0"]));
    eventually(|| {
        jvm.signal("CONT");
        jvm.signal("STOP");
        jvm.ask("census", &["--via", "memory"])
            .stderr
            .contains("in the middle of a collection")
    });
    let core = gcore(&jvm, folder.path());
    let census = ask("census", &core, &[]).success().json();
    assert!(
        census["notes"]
            .to_string()
            .contains("middle of a collection")
            && census["truncated"] == true,
        "{}",
        census["notes"]
    );
    assert!(number(&census["totals"]["instances"]) > 1000);
    assert!(ask("locks", &core, &["--fail-on-deadlock"]).exits(3).json()["deadlocks"].is_null());
}

#[test]
fn what_is_no_core_of_a_jvm_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let dump = folder.path().join("heap");
    fs::write(&dump, "JAVA PROFILE 1.0.2\0").unwrap();
    let mut cases = vec![
        (dump, "heap dump"),
        (folder.path().to_owned(), "no regular file"),
        (folder.path().join("none"), "No such file"),
    ];
    if has_tool("gdb") {
        let cat = Running::start(&mut Command::new("cat"));
        cases.push((gcore(&cat, folder.path()), "no HotSpot JVM"));
    }
    for (file, cause) in cases {
        let refusal = ask("locks", &file, &[]).exits(2).stderr;
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn damage_gives_an_answer_or_an_error_and_never_a_panic() {
    if !has_tool("gdb") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let core = gcore(
        &Running::ready(small_java(newest_jdk()).args(["-XX:+UseG1GC", "-Xshare:off", "Bank"])),
        folder.path(),
    );
    let (whole, file) = (
        fs::read(&core).unwrap(),
        File::options().write(true).open(&core).unwrap(),
    );
    let word = |place: usize| u64::from_le_bytes(whole[place..place + 8].try_into().unwrap());
    let used: Vec<usize> = (0..whole.len() - 8)
        .step_by(8)
        .filter(|&place| word(place) != 0)
        .collect();
    let (mut random, mut outcomes) = (TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]), [0; 2]);
    let mut below = |limit: usize| random.next_u64() as usize % limit;
    for round in 0..if is_full_run() { 600 } else { 24 } {
        // From a few words to thousands; all over the file, or close together.
        let start = below(used.len());
        let among = if round % 2 == 0 {
            &used[..]
        } else {
            &used[start..used.len().min(start + 20_000)]
        };
        let places: Vec<usize> = (0..4 << (round % 12))
            .map(|_| among[below(among.len())])
            .collect();
        for &place in &places {
            let other = word(among[below(among.len())]);
            let damaged = [
                0,
                u64::MAX,
                other,
                word(place) ^ 1 << below(64),
                below(usize::MAX) as u64,
            ][below(5)];
            file.write_all_at(&damaged.to_le_bytes(), place as u64)
                .unwrap();
        }
        for (command, flags) in [
            ("census", &[][..]),
            ("locks", &[]),
            ("find", &["--class", "java.lang.String"]),
        ] {
            let finished = ask(command, &core, flags);
            assert!(
                matches!(finished.code, Some(0..=2)) && !finished.stderr.contains("panicked"),
                "round {round}: {finished:?}"
            );
            outcomes[usize::from(finished.code == Some(2))] += 1;
        }
        places.iter().for_each(|&place| {
            file.write_all_at(&whole[place..place + 8], place as u64)
                .unwrap()
        });
    }
    println!("{} answers, {} errors", outcomes[0], outcomes[1]);
    assert!(outcomes[0] > 0);
}
