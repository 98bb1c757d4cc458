//! JVMs of other users, in namespaces, or with a poor temporary folder. These need root, and say so where it is missing.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

const OWNER: &str = "65534";
const STRANGER: &str = "65533";

/// Copies of the command line and the fixture that every user can read.
pub fn public_copies() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(built("idhash"), folder.path().join("idhash")).unwrap();
    run(Command::new("cp")
        .arg("-r")
        .arg(newest_jdk().fixtures("attach").join("."))
        .arg(folder.path()))
    .success();
    run(Command::new("chmod")
        .args(["-R", "a+rX"])
        .arg(folder.path()))
    .success();
    folder
}

fn as_user(id: &str, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new("setpriv");
    command
        .args(["--reuid", id, "--regid", id, "--clear-groups"])
        .arg(program.as_ref());
    command.env_remove("JAVA_TOOL_OPTIONS").current_dir("/");
    command
}

/// Whether this machine lets the command succeed.
pub fn allowed(probe: &mut Command) -> bool {
    let allowed = probe.output().is_ok_and(|output| output.status.success());
    if !allowed {
        say_skipped(&format!("this machine does not allow {probe:?}"));
    }
    allowed
}

fn owners_jvm(jdk: &Jdk, copies: &TempDir) -> Option<Running> {
    let java = || as_user(OWNER, jdk.home.join("bin/java"));
    let jvm = allowed(java().arg("-version"))
        .then(|| Running::ready(java().arg("-cp").arg(copies.path()).arg("Target")));
    // In a container, root may lack CAP_SYS_PTRACE.
    jvm.filter(|jvm| allowed(Command::new("ls").arg(format!("/proc/{}/root/", jvm.pid()))))
}

#[test]
fn memory_needs_the_right_to_ptrace_and_names_the_remedy() {
    let copies = public_copies();
    let Some(jvm) = owners_jvm(newest_jdk(), &copies) else {
        return;
    };
    let census = |user, way| {
        run(as_user(user, copies.path().join("idhash")).args([
            "census",
            &jvm.pid(),
            way,
            "--format=json",
        ]))
    };
    for way in ["--via=memory", "--via=auto"] {
        let refusal = census(STRANGER, way).exits(3).stderr;
        assert!(
            [OWNER, "ptrace", "sudo "]
                .iter()
                .all(|part| refusal.contains(part)),
            "{refusal}"
        );
    }
    assert_eq!(jvm.ask("census", &[]).success().json()["via"], "memory");
}

#[test]
fn without_the_right_to_ptrace_only_an_agent_that_is_there_or_asked_for_lends_the_memory() {
    let copies = public_copies();
    let Some(jvm) = owners_jvm(newest_jdk(), &copies) else {
        return;
    };
    let closed = tempfile::NamedTempFile::new().unwrap();
    // As Yama would, these two keep idhash from reading the JVM's memory, and from nothing else.
    let no_system_call = native_library("denied_read", copies.path());
    let (setup, program) = (
        format!(
            "mount --bind '{}' /proc/{}/mem && export LD_PRELOAD='{no_system_call}'",
            closed.path().display(),
            jvm.pid()
        ),
        copies.path().join("idhash"),
    );
    let census = |flags: &[&str]| {
        let mut command = as_user(OWNER, &program);
        command
            .args(["census", &jvm.pid(), "--format=json"])
            .args(flags);
        unshared(&[], &setup, &command).map(|mut command| run(command.current_dir("/")))
    };
    let Some(refused) = census(&[]) else { return };
    let remedy = format!(
        "census {} --format=json --via=agent\n      loads the agent",
        jvm.pid()
    );
    assert!(refused.exits(3).stderr.contains(&remedy) && jvm.agent_threads() == 0);
    for flags in [&["--via=agent"][..], &[]] {
        let census = census(flags).unwrap().success().json();
        assert!(
            census["via"] == "agent"
                && census["pause_ms"] == 0.0
                && number(&census["totals"]["instances"]) > 1000
        );
    }
    census(&["--via=memory"]).unwrap().exits(3);
    jvm.ends_undisturbed();
}

#[test]
fn root_and_the_owner_reach_a_jvm_and_anyone_else_gets_both_ids() {
    let copies = public_copies();
    let program = copies.path().join("idhash");
    for jdk in jdks() {
        let Some(jvm) = owners_jvm(jdk, &copies) else {
            continue;
        };
        let refusal = glance(as_user(STRANGER, &program), &jvm.pid())
            .exits(3)
            .stderr;
        assert!(
            [OWNER, STRANGER, "sudo"]
                .iter()
                .all(|part| refusal.contains(part)),
            "{refusal}"
        );
        assert_eq!(jvm.agent_threads(), 0);

        reach(&jvm.pid());
        glance(as_user(OWNER, &program), &jvm.pid()).success();
        glance(as_user(STRANGER, &program), &jvm.pid()).exits(3);
        jvm.ends_undisturbed();
    }
}

/// What the agent answers when this user asks for its memory.
fn answer_to(user: &str, jvm: &Running) -> String {
    const CLIENT: &str = r#"
        socket(AGENT, AF_UNIX, SOCK_STREAM, 0) and connect(AGENT, pack_sockaddr_un("\0$ARGV[0]")) or die $!;
        $SIG{PIPE} = 'IGNORE';
        syswrite(AGENT, qq("lend"\n));
        print while <AGENT>;"#;
    let descriptors = fs::read_dir(format!("/proc/{}/fd", jvm.pid())).unwrap();
    let held: Vec<_> = descriptors
        .filter_map(|entry| fs::read_link(entry.ok()?.path()).ok())
        .collect();
    let sockets = fs::read_to_string("/proc/net/unix").unwrap();
    let name = sockets.lines().find_map(|row| {
        let (before, name) = row.split_once(" @")?;
        held.contains(&format!("socket:[{}]", before.rsplit(' ').next()?).into())
            .then_some(name)
    });
    run(as_user(user, "perl").args(["-MSocket", "-e", CLIENT, name.unwrap()]))
        .success()
        .stdout
}

#[test]
fn the_agent_itself_answers_no_other_user() {
    let copies = public_copies();
    let Some(jvm) = owners_jvm(newest_jdk(), &copies).filter(|_| has_tool("perl")) else {
        return;
    };
    reach(&jvm.pid());
    assert_eq!(answer_to(STRANGER, &jvm), "");
    assert!(answer_to(OWNER, &jvm).contains("lent"));
    jvm.ends_undisturbed();
}

#[test]
fn a_user_namespace_that_calls_everyone_nobody_lets_no_stranger_in() {
    let copies = public_copies();
    let agent = copies.path().join("libidhash.so");
    fs::copy(built("libidhash.so"), &agent).unwrap();
    let java = || {
        let mut unshare = as_user(OWNER, "unshare");
        unshare
            .args(["--map-user", OWNER])
            .arg(newest_jdk().home.join("bin/java"));
        unshare
    };
    if !allowed(java().arg("-version")) || !has_tool("perl") {
        return;
    }
    let agent = format!("-agentpath:{}=quiet", agent.display());
    let jvm = Running::ready(
        java()
            .args([&agent, "-cp"])
            .arg(copies.path())
            .arg("Target"),
    );
    assert_eq!(answer_to(STRANGER, &jvm), "");
    let inside = ["--preserve-credentials", "--user", "--target", &jvm.pid()];
    let mut census = as_user(OWNER, "nsenter");
    census.args(inside).arg(copies.path().join("idhash"));
    run(census.args(["census", &jvm.pid(), "--via=agent"])).success();
}

/// A shell command that mounts an empty folder over this one. The checkout and the JDK stay, should they lie in it.
fn emptied(folder: &str, options: &str, jdk: &Jdk) -> String {
    let needed = [root(), Path::new(env!("CARGO_TARGET_TMPDIR")), &jdk.home];
    let (mut open, mut restore) = (String::new(), String::new());
    for (descriptor, path) in (3..)
        .zip(needed)
        .filter(|(_, path)| path.starts_with(folder))
    {
        let path = path.display();
        open += &format!("exec {descriptor}<'{path}'; ");
        restore += &format!(
            "mkdir -p '{path}'; mount --no-canonicalize --rbind /proc/self/fd/{descriptor} '{path}'; "
        );
    }
    format!("{open}mount -t tmpfs none {folder}; {restore}mount -o remount,{options} {folder}")
}

/// Runs `setup` and then the command, with mounts of their own.
pub fn unshared(namespaces: &[&str], setup: &str, command: &Command) -> Option<Command> {
    let wrapped = || {
        let mut unshare = Command::new("unshare");
        unshare.arg("--mount").args(namespaces).args([
            "sh",
            "-ec",
            &format!("{setup}; exec \"$@\""),
            "sh",
        ]);
        unshare.env_remove("JAVA_TOOL_OPTIONS").env_remove("TMPDIR");
        unshare
    };
    allowed(wrapped().arg("true")).then(|| {
        let mut unshare = wrapped();
        unshare.arg(command.get_program()).args(command.get_args());
        unshare
    })
}

#[test]
fn a_jvm_with_its_own_pids_network_and_tmp_is_reached() {
    let namespaces = ["--pid", "--fork", "--kill-child", "--mount-proc", "--net"];
    for jdk in jdks() {
        let setup = format!(
            "{}; mount -t tmpfs none '{}'",
            emptied("/tmp", "rw", jdk),
            built("").display()
        );
        let Some(mut java) = unshared(&namespaces, &setup, jdk.java("attach").arg("Target")) else {
            return;
        };
        let container = Running::ready(&mut java);
        let pid = run(Command::new("ps").args(["-o", "pid=", "--ppid", &container.pid()]))
            .success()
            .stdout;
        let census = run(idhash().args(["census", pid.trim(), "--via=memory", "--format=json"]))
            .success()
            .json();
        assert!(
            census["vm"]["pid"] == 1
                && census["vm"]["main"] == "Target"
                && number(&census["totals"]["instances"]) > 1000
        );
        assert_eq!(reach(pid.trim())["vm"]["pid"], 1);
        let listed = run(idhash().args(["ps", "--format", "json"]))
            .success()
            .json();
        let listed = row_of(&listed, pid.trim());
        assert!(
            listed.is_some_and(|jvm| jvm["agent"] == true && jvm["version"].is_string()),
            "{listed:?}"
        );
        container.ends_undisturbed();
    }
}

#[test]
fn jvms_that_are_each_pid_1_in_their_containers_have_series_of_their_own() {
    let namespaces = ["--pid", "--fork", "--kill-child", "--mount-proc"];
    let mut java = newest_jdk().java("attach");
    java.args(["-XX:-UsePerfData", "Target"]);
    let Some(mut java) = unshared(&namespaces, "true", &java) else {
        return;
    };
    for container in [Running::ready(&mut java), Running::ready(&mut java)] {
        let pid = run(Command::new("ps").args(["-o", "pid=", "--ppid", &container.pid()]))
            .success()
            .stdout;
        for command in ["census", "locks"] {
            let text = run(idhash().args([command, pid.trim(), "--format=prometheus"]))
                .success()
                .stdout;
            let labels = format!("{{main=\"Target\",pid=\"{}\"", pid.trim());
            let series = crate::prometheus::checked_series(&text);
            assert!(
                series.len() > 5 && series.iter().all(|line| line.contains(&labels)),
                "{text}"
            );
        }
    }
}

#[test]
fn a_noexec_tmp_is_passed_over_and_a_read_only_one_is_named() {
    let jdk = newest_jdk();
    let setup = |options| {
        format!(
            "{}; {}",
            emptied("/tmp", options, jdk),
            emptied("/var/tmp", "rw", jdk)
        )
    };
    let start = |options, flags: &[&str]| {
        unshared(
            &[],
            &setup(options),
            jdk.java("attach").args(flags).arg("Target"),
        )
        .map(|mut it| Running::ready(&mut it))
    };
    let Some(noexec) = start("noexec", &[]) else {
        return;
    };
    reach(&noexec.pid());
    noexec.ends_undisturbed();

    // New JDKs warn of a read-only /tmp on their own.
    let silent = if jdk.release > 8 {
        "-Xlog:os=off"
    } else {
        "-XX:-PrintWarnings"
    };
    let read_only = start("ro", &["-XX:-UsePerfData", silent]).unwrap();
    let refusal = glance(idhash(), &read_only.pid()).exits(3).stderr;
    assert!(
        refusal.contains("Read-only") && refusal.contains("-agentpath"),
        "{refusal}"
    );
    read_only.ends_undisturbed();

    let prepared = start("ro", &["-XX:-UsePerfData", silent, &agent("quiet")]).unwrap();
    reach(&prepared.pid());
    prepared.ends_undisturbed();

    for options in ["noexec", "ro", "size=4k"] {
        let mut command = idhash();
        command
            .args(["run", "--"])
            .arg(jdk.home.join("bin/java"))
            .args(["-XX:-UsePerfData", "-version"]);
        let finished = run(&mut unshared(&[], &setup(options), &command).unwrap()).success();
        assert!(finished.stderr.contains("xorshift"), "{finished:?}");
    }
}

#[test]
fn the_agent_is_not_unpacked_where_another_user_could_replace_it() {
    let folder = tempfile::tempdir().unwrap();
    let unpacked = || {
        run(idhash().arg("agent-path").env("TMPDIR", folder.path()))
            .success()
            .stdout
    };
    let path = unpacked();
    let path = Path::new(path.trim());
    assert!(path.starts_with(&folder));
    let agent = fs::read(path).unwrap();
    fs::remove_file(path)
        .and_then(|()| fs::write(path, "something else"))
        .unwrap();
    assert!(fs::read(unpacked().trim()).unwrap() == agent);

    for open_to_all in [path.parent().unwrap(), folder.path()] {
        fs::set_permissions(open_to_all, Permissions::from_mode(0o777)).unwrap();
        assert!(!Path::new(&unpacked()).starts_with(&folder));
        fs::set_permissions(open_to_all, Permissions::from_mode(0o700)).unwrap();
    }
}
