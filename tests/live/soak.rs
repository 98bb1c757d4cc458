//! Commands in a loop, two at a time, against a JVM that does everything at once. `make soak` runs the full form.

use std::fs;
use std::process::Command;
use std::thread;

use crate::support::*;

const ASYNC_PROFILER: &str = "tools.profiler:async-profiler:4.1:linux-x64";
const JACOCO: &str = "org.jacoco:org.jacoco.agent:0.8.16:runtime";

struct Churn {
    jvm: Running,
    needle: String,
}

impl Churn {
    fn start(jdk: &Jdk, flags: &[&str]) -> Churn {
        // Epsilon frees nothing, so it gets a large heap and a slow workload.
        let (heap, rest) = if flags.contains(&"-XX:+UseEpsilonGC") {
            ("-Xmx2g", "100")
        } else {
            ("-Xmx128m", "5")
        };
        let mut java = jdk.java("soak");
        java.args([
            heap,
            "-XX:+ExplicitGCInvokesConcurrent",
            "-XX:ErrorFile=build/hs_err_pid%p.log",
        ]);
        let mut jvm = Running::start(java.args(flags).args(["Churn", rest]));
        Churn {
            needle: jvm.wait_for("ready"),
            jvm,
        }
    }

    fn finish(self) {
        assert!(self.jvm.finish().success().stdout.contains("checked"));
    }
}

/// Runs one command, chosen by `turn`, and checks its answer against what the fixture holds.
fn examine(pid: &str, needle: &str, turn: usize, may_fork: bool) {
    let ask = |command: &str, flags: &[&str]| {
        let way = (command != "watch").then_some("--via=agent");
        // Every other command holds the JVM at a safepoint.
        let pause = (way.is_some() && (turn / 8).is_multiple_of(2) && flags != ["--snapshot"])
            .then_some("--pause=2m");
        run(idhash()
            .args([command, pid, "--format", "json"])
            .args(flags)
            .args(way)
            .args(way.map(|_| "--timeout=2m"))
            .args(pause))
        .success()
        .json()
    };
    match turn % 8 {
        kind @ (0 | 4 | 6) => {
            let flags = match kind {
                4 if may_fork => &["--snapshot"][..],
                6 if turn % 32 == 6 => &["--live"],
                _ => &[],
            };
            let census = ask("census", flags);
            let untouched = one_with(&census["classes"], "name", "Churn$Untouched");
            let counts = ["instances", "hashed", "inflated"].map(|key| number(&untouched[key]));
            assert_eq!(counts, [1000, 0, 0], "{}", census["vm"]);
            assert_eq!(census["skipped_bytes"], 0, "{}", census["vm"]);
        }
        kind @ (1 | 5) => {
            let found = ask(
                "find",
                &[
                    &[needle, "--values"][..],
                    if kind == 1 { &["--no-path"] } else { &[] },
                ]
                .concat(),
            );
            let needle = one_with(&found["matches"], "class", "Churn$Needle");
            assert!(
                needle["fields"]["label"] == "needle"
                    && (kind == 1 || needle["path"][0] == "static Churn.NEEDLE"),
                "{found}"
            );
        }
        2 => {
            let locks = ask("locks", &[]);
            assert_eq!(
                one_with(&locks["objects"], "class", "Churn$Kept")["header"]["owner"]["name"],
                "keeper"
            );
        }
        kind => {
            let watched = ask(
                "watch",
                &[
                    &["-d", "0.05"][..],
                    if kind == 3 { &["--stacks"] } else { &[] },
                ]
                .concat(),
            );
            assert_eq!(watched["hashes"]["mismatched"], 0, "{}", watched["vm"]);
        }
    }
}

/// Gives the number of commands run. With [`JDWP`] among the flags, a debugger is at work all the while.
fn soak(jdk: &Jdk, flags: &[&str], turns: usize) -> usize {
    println!("JDK {} {flags:?}", jdk.release);
    let churn = Churn::start(jdk, flags);
    let debugger = flags.contains(&JDWP).then(|| churn.jvm.debugged("Churn"));
    let may_fork = !flags.iter().any(|flag| flag.contains("ZGC"));
    let (pid, needle) = (churn.jvm.pid(), &churn.needle);
    let outcomes = thread::scope(|scope| {
        let examiner = |first: usize| {
            let pid = &pid;
            scope.spawn(move || {
                (first..first + turns).for_each(|turn| examine(pid, needle, turn, may_fork))
            })
        };
        [examiner(0), examiner(3)].map(|examiner| examiner.join())
    });
    // A crash says more than the command that it failed.
    churn.finish();
    assert!(outcomes.iter().all(Result::is_ok));
    debugger.into_iter().for_each(Debugger::did_its_work);
    2 * turns
}

#[test]
fn every_jdk_and_collector_survives() {
    let mut commands = 0;
    for (position, jdk) in jdks().enumerate() {
        let mut variations: Vec<Vec<&str>> = jdk
            .collectors()
            .into_iter()
            .map(|(_, flags)| flags)
            .collect();
        if jdk.has_flag("UseCompactObjectHeaders") {
            variations.extend(
                variations
                    .clone()
                    .into_iter()
                    .map(|flags| [&flags[..], &["-XX:+UseCompactObjectHeaders"]].concat()),
            );
        }
        // The short form takes another collector on each JDK.
        let chosen = (position + 2) % variations.len();
        for (index, mut flags) in variations
            .into_iter()
            .enumerate()
            .filter(|(index, _)| is_full_run() || *index == chosen)
        {
            let from_the_start = agent("file=/dev/null");
            flags.extend((index % 2 == 0).then_some(from_the_start.as_str()));
            commands += soak(jdk, &flags, if is_full_run() { 72 } else { 8 });
        }
    }
    println!("{commands} commands");
}

#[test]
fn other_tools_can_run_beside_it() {
    let folder = tempfile::tempdir().unwrap();
    let unpack = [
        "xf",
        &maven_jars(&[ASYNC_PROFILER]),
        "linux-x64/libasyncProfiler.so",
    ];
    run(newest_jdk().tool("jar").args(unpack).current_dir(&folder)).success();
    let at = folder.path().display();
    let profiler = format!(
        "-agentpath:{at}/{}=start,event=itimer,alloc,file={at}/profile.txt",
        unpack[2]
    );
    let recorder = format!("-XX:StartFlightRecording=settings=profile,filename={at}/recording.jfr");
    let coverage = format!(
        "-javaagent:{}=destfile={at}/jacoco.exec,includes=Churn*",
        maven_jars(&[JACOCO])
    );
    for jdk in jdks().filter(|jdk| is_full_run() || jdk.release == newest_jdk().release) {
        let ours = agent("file=/dev/null");
        let mut flags = vec![JDWP, &ours, &coverage];
        flags.extend(cfg!(target_arch = "x86_64").then_some(profiler.as_str()));
        flags.extend(
            jdk.has_flag("StartFlightRecording")
                .then_some(recorder.as_str()),
        );
        soak(jdk, &flags, if is_full_run() { 24 } else { 8 });
        let covered = folder.path().join("jacoco.exec");
        assert!(String::from_utf8_lossy(&fs::read(&covered).unwrap()).contains("Churn$Entry"));
        fs::remove_file(covered).unwrap();
    }
}

#[test]
fn a_stripped_jvm_survives() {
    for jdk in jdks().filter(|jdk| is_full_run() || jdk.release == newest_jdk().release) {
        let folder = tempfile::tempdir().unwrap();
        soak(
            &jdk.stripped(folder.path()),
            &["-XX:+UseG1GC"],
            if is_full_run() { 40 } else { 8 },
        );
    }
}

#[test]
fn native_memory_stays_flat() {
    let flags = ["-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch", "-Xint"];
    // One arena, so that what is measured is not glibc giving each new thread its own.
    let mut java = newest_jdk().java("soak");
    let mut jvm = Running::start(
        java.env("MALLOC_ARENA_MAX", "1")
            .args(flags)
            .args(["Churn", "3600000"]),
    );
    let needle = jvm.wait_for("ready");
    let turns = if is_full_run() { 400 } else { 24 };
    let [warm, later] = [(); 2].map(|()| {
        (0..turns).for_each(|turn| examine(&jvm.pid(), &needle, turn, true));
        jvm.private_kilobytes()
    });
    println!("{warm} kB after {turns} commands, {later} kB after as many more");
    assert!(later < warm + 2048);
}

fn census(pid: &str) -> Command {
    let mut command = idhash();
    command.args(["census", pid, "--via=agent"]);
    command
}

#[test]
fn a_jvm_can_exit_in_the_middle_of_a_census() {
    for (round, jdk) in jdks()
        .cycle()
        .take(if is_full_run() { 40 } else { 5 })
        .enumerate()
    {
        let churn = Churn::start(jdk, &[]);
        let pid = churn.jvm.pid();
        run(&mut census(&pid)).success();
        let clients = [&[][..], &["--snapshot"], &["--live"]]
            .map(|flags| Running::start(census(&pid).args(flags)));
        // Not a wait for anything: each round exits at another point of the requests.
        thread::sleep(std::time::Duration::from_millis(round as u64 * 7 % 90));
        churn.finish();
        for finished in clients.map(Running::finish) {
            assert!(
                matches!(finished.code, Some(0 | 2 | 3)) && !finished.stderr.contains("panic"),
                "{finished:?}"
            );
        }
    }
}

#[test]
fn a_jvm_that_is_out_of_heap_is_counted_or_says_so() {
    for jdk in jdks().filter(|jdk| is_full_run() || jdk.release == newest_jdk().release) {
        let mut churn = Churn::start(jdk, &["-Xmx32m", "-XX:+UseSerialGC", &agent("quiet")]);
        churn.jvm.send("fill");
        let during = Running::start(&mut census(&churn.jvm.pid()));
        churn.jvm.wait_for("full");
        for finished in [during.finish(), run(&mut census(&churn.jvm.pid()))] {
            assert!(
                finished.code == Some(0) || finished.stderr.contains("--pause"),
                "{finished:?}"
            );
        }
        churn.finish();
    }
}

#[test]
fn a_full_disk_is_an_error_of_the_command_line_alone() {
    let churn = Churn::start(newest_jdk(), &[]);
    let folder = tempfile::tempdir().unwrap();
    let full = folder.path().join("census.json");
    std::os::unix::fs::symlink("/dev/full", &full).unwrap();
    assert!(
        run(census(&churn.jvm.pid()).arg("-o").arg(&full))
            .exits(2)
            .stderr
            .contains("No space left")
    );
    assert!(fs::read_link(&full).is_ok());
    churn.finish();
}
