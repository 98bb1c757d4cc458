//! Getting through to a running JVM, or being refused, without harm to it.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::*;

const DISABLED: &str = "-XX:+DisableAttachMechanism";
/// Without its counters, a JVM does not tell whether it has started or can be attached to.
const NO_COUNTERS: &str = "-XX:-UsePerfData";

#[track_caller]
fn refusal(jvm: &Running) -> String {
    glance(idhash(), &jvm.pid()).exits(3).stderr
}

fn attach_socket(jvm: &Running) -> String {
    format!("/tmp/.java_pid{}", jvm.pid())
}

#[test]
fn a_process_that_is_no_jvm_is_refused_and_gets_no_signal() {
    let folder = tempfile::tempdir().unwrap();
    let named_java = folder.path().join("java");
    std::os::unix::fs::symlink("/bin/sh", &named_java).unwrap();
    let script = "trap 'echo signalled' QUIT; echo ready; read line || :";
    let shell = Running::ready(Command::new(named_java).args(["-c", script]));
    assert!(refusal(&shell).contains("not a HotSpot JVM"));
    shell.ends_undisturbed();
}

#[test]
fn a_pid_that_names_no_running_jvm_is_refused_with_the_cause() {
    // Linux gives no pid above 4,194,304.
    assert!(
        glance(idhash(), "4194305")
            .exits(3)
            .stderr
            .contains("no process")
    );
    for text in ["0", "", "99999999999"] {
        assert!(glance(idhash(), text).exits(2).stderr.contains("not a pid"));
    }
    let jvm = newest_jdk().target(&[]);
    let threads = fs::read_dir(format!("/proc/{}/task", jvm.pid())).unwrap();
    let thread = threads
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .nth(1)
        .unwrap();
    assert!(
        glance(idhash(), &thread)
            .exits(3)
            .stderr
            .contains(&format!("thread of process {}", jvm.pid()))
    );

    jvm.signal("STOP");
    eventually(|| {
        fs::read_to_string(format!("/proc/{}/status", jvm.pid()))
            .unwrap()
            .contains("(stopped)")
    });
    assert!(refusal(&jvm).contains("kill -CONT"));
    jvm.signal("CONT");
    jvm.ends_undisturbed();
}

#[test]
fn a_jvm_that_has_only_just_started_is_waited_for_by_several_commands() {
    for jdk in jdks() {
        for flags in [&[][..], &[NO_COUNTERS]].repeat(if is_full_run() { 10 } else { 1 }) {
            let jvm = Running::start(jdk.java("attach").args(flags).arg("Target"));
            let pid = jvm.pid();
            for command in
                [(); 3].map(|()| Running::start(idhash().args(["watch", &pid, "-d", "1ms"])))
            {
                command.finish().success();
            }
            jvm.ends_undisturbed();
            assert!(!Path::new(&format!("/tmp/.attach_pid{pid}")).exists());
        }
    }
}

#[test]
fn with_xrs_the_socket_is_used_and_its_loss_is_named() {
    for jdk in jdks() {
        let [kept, cleaned] = [(); 2].map(|()| jdk.target(&["-Xrs"]));
        reach(&kept.pid());
        kept.ends_undisturbed();

        eventually(|| fs::remove_file(attach_socket(&cleaned)).is_ok());
        assert!(refusal(&cleaned).contains(&attach_socket(&cleaned)));
        cleaned.ends_undisturbed();
    }
}

#[test]
fn a_jvm_with_attaching_disabled_is_refused_however_it_was_told() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "+DisableAttachMechanism\n").unwrap();
    let flags_file = format!("-XX:Flags={}", file.path().display());
    let ways = [
        (vec![DISABLED], "JAVA_TOOL_OPTIONS", ""),
        (vec![], "JAVA_TOOL_OPTIONS", DISABLED),
        (
            vec![NO_COUNTERS, DISABLED],
            "JAVA_TOOL_OPTIONS",
            "-XX:-DisableAttachMechanism",
        ),
        (vec![NO_COUNTERS], "JAVA_TOOL_OPTIONS", DISABLED),
        (vec![NO_COUNTERS, "-Xrs"], "_JAVA_OPTIONS", DISABLED),
        (vec![NO_COUNTERS, &flags_file], "JAVA_TOOL_OPTIONS", ""),
    ];
    for jdk in jdks() {
        let start = |(flags, name, value): &(Vec<&str>, &str, &str)| {
            Running::ready(
                jdk.java("attach")
                    .env(name, value)
                    .args(flags)
                    .arg("Target"),
            )
        };
        for jvm in ways.each_ref().map(start) {
            let refusal = refusal(&jvm);
            assert!(
                refusal.contains(DISABLED) && refusal.contains("-agentpath"),
                "{refusal}"
            );
            jvm.ends_undisturbed();
        }
    }
}

#[test]
fn a_deleted_attach_socket_is_made_again_or_named() {
    for jdk in jdks() {
        let jvm = jdk.target(&[]);
        run(jdk.tool("jcmd").args([&jvm.pid(), "VM.version"])).success();
        fs::remove_file(attach_socket(&jvm)).unwrap();
        let finished = glance(idhash(), &jvm.pid());
        if finished.code == Some(0) {
            // The agent's own socket is no file, so no cleaner can take it.
            fs::remove_file(attach_socket(&jvm)).unwrap();
            reach(&jvm.pid());
            jvm.ends_undisturbed();
        } else {
            let refusal = finished.exits(3).stderr;
            assert!(
                refusal.contains(&attach_socket(&jvm)) && refusal.contains("makes no new one"),
                "{refusal}"
            );
            say_skipped(&format!("JDK {} makes no new socket", jdk.release));
            jvm.finish().success();
        }
    }
}

#[test]
fn a_jvm_that_loads_no_agent_points_to_agentpath_which_then_answers() {
    const NO_LOADING: &str = "-XX:-EnableDynamicAgentLoading";
    for jdk in jdks() {
        let quiet = agent("quiet");
        let mut flags = vec![DISABLED, "-Xrs", &quiet];
        if jdk.has_flag("EnableDynamicAgentLoading") {
            let jvm = jdk.target(&[NO_LOADING]);
            let refusal = refusal(&jvm);
            assert!(
                refusal.contains(NO_LOADING) && refusal.contains("-agentpath"),
                "{refusal}"
            );
            jvm.ends_undisturbed();
            flags.push(NO_LOADING);
        }
        let jvm = jdk.target(&flags);
        assert_eq!(reach(&jvm.pid())["vm"]["main"], "Target");
        assert_eq!(jvm.ends_undisturbed().stderr, "");
    }
}

#[test]
fn a_copy_that_is_attached_from_another_path_counts_nothing_twice() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("libother.so");
    fs::copy(built("libidhash.so"), &copy).unwrap();
    // JDK 8's jcmd cannot load an agent.
    for jdk in jdks().filter(|jdk| jdk.release > 8) {
        let mut jvm = jdk.target(&[]);
        let watch = jvm.watched(&[]);
        let loaded = run(jdk
            .tool("jcmd")
            .args([&jvm.pid(), "JVMTI.agent_load"])
            .arg(&copy)
            .arg("quiet"));
        assert!(loaded.success().stdout.contains("return code: 0"));
        jvm.hash_a_batch();
        assert_eq!(
            one_with(&watch.interrupted()["classes"], "name", "Target$ByMethod")["hashed"],
            BATCH
        );
        eventually(|| jvm.agent_threads() == 1);
        jvm.ends_undisturbed();
    }
}

#[test]
fn a_stripped_jvm_is_watched_and_what_it_hides_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let mut jvm = newest_jdk()
        .stripped(folder.path())
        .target(&["-XX:hashCode=3"]);
    let watch = jvm.watched(&[]);
    jvm.hash_a_batch();
    let report = watch.interrupted();
    assert!(
        report["vm"]["stripped"] == true && report["hashes"]["identified"] == 3,
        "{report}"
    );
    assert!(
        report["notes"]
            .to_string()
            .contains("recovered from observed values"),
        "{report}"
    );
    jvm.ends_undisturbed();
}

#[test]
fn a_jvm_on_musl_is_refused_before_it_is_signalled() {
    let folder = tempfile::tempdir().unwrap();
    // What marks such a JVM is the loader among its mapped files, and in its launcher.
    let loader = folder.path().join("ld-musl-x86_64.so.1");
    fs::rename(native_library("stall", folder.path()), &loader).unwrap();
    let jvm = Running::ready(
        newest_jdk()
            .java("attach")
            .env("LD_PRELOAD", &loader)
            .arg("Target"),
    );
    let refusal = refusal(&jvm);
    assert!(
        refusal.contains("musl")
            && refusal.contains("`census`")
            && !Path::new(&attach_socket(&jvm)).exists()
    );
    jvm.ask("census", &[]).success();
    jvm.ends_undisturbed();

    let (source, java) = (folder.path().join("java.c"), folder.path().join("java"));
    fs::write(&source, "int main(void) { return 1; }").unwrap();
    let link = "-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1";
    run(Command::new("cc")
        .arg(link)
        .arg("-o")
        .args([&java, &source]))
    .success();
    let failed = run(idhash()
        .args(["run", "--", "false"])
        .env("JAVA_HOME", "/none")
        .env("PATH", format!("{}:/usr/bin:/bin", folder.path().display())));
    assert!(
        failed
            .exits(1)
            .stderr
            .contains("java runs on the musl C library")
    );
}
