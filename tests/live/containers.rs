//! The static command line, in namespaces that are set up as `kubectl debug` sets them up.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::attach_confined::{allowed, public_copies};
use crate::support::*;

const APPLICATION: &str = "65534";
const DEBUGGER: &str = "65533";

/// A JVM that is pid 1 of its namespace, and the root of the Containerfile's image.
struct Pod {
    container: Running,
    pid: String,
    image: TempDir,
}

impl Pod {
    fn start(user: &str, java: &Command, group: Option<&Limited>) -> Option<Pod> {
        let container = || {
            let mut unshare = Command::new("unshare");
            unshare.args(["--pid", "--fork", "--kill-child", "--mount-proc", "setpriv"]);
            unshare.args([
                "--reuid",
                user,
                "--regid",
                user,
                "--clear-groups",
                "--pdeathsig",
                "KILL",
            ]);
            unshare.current_dir("/").env_remove("JAVA_TOOL_OPTIONS");
            unshare
        };
        if !allowed(container().arg(java.get_program()).arg("-version")) {
            return None;
        }
        let mut container = container();
        container.arg(java.get_program()).args(java.get_args());
        if let Some(group) = group {
            container = group.around(&container);
        }
        let container = Running::ready(&mut container);
        let children = run(Command::new("ps").args(["-o", "pid=", "--ppid", &container.pid()]));

        let image = tempfile::tempdir().unwrap();
        let containerfile = fs::read_to_string(root().join("Containerfile")).unwrap();
        for copy in containerfile
            .lines()
            .filter_map(|it| it.strip_prefix("COPY "))
        {
            let (from, to) = copy.split_once(" /").unwrap();
            fs::copy(root().join(from), image.path().join(to)).unwrap();
        }
        fs::create_dir(image.path().join("proc")).unwrap();
        run(Command::new("chmod").arg("a+rx").arg(image.path())).success();
        Some(Pod {
            container,
            pid: children.success().stdout.trim().to_owned(),
            image,
        })
    }

    fn of_target(classes: &TempDir) -> Option<Pod> {
        let mut java = newest_jdk().tool("java");
        java.arg("-cp").arg(classes.path()).arg("Target");
        Pod::start(APPLICATION, &java, None)
    }

    /// Runs idhash among the JVM's processes, with mounts of its own and a read-only root.
    fn debug(&self, user: &str, may_ptrace: bool, arguments: &[&str]) -> Command {
        let image = self.image.path().display();
        let mounts = format!(
            "mount --bind -o ro {image} {image}; mount -t proc proc {image}/proc; exec \"$@\""
        );
        // As in a container, a user who is not root loses the capabilities when idhash starts.
        let capabilities = format!(
            "-all,+setuid,+setgid,+sys_chroot{}",
            if may_ptrace { ",+sys_ptrace" } else { "" }
        );
        let mut command = Command::new("nsenter");
        command.args([
            "--pid", "--target", &self.pid, "unshare", "--mount", "sh", "-ec", &mounts, "sh",
        ]);
        command.args([
            "setpriv",
            "--bounding-set",
            &capabilities,
            "chroot",
            "--userspec",
        ]);
        command
            .arg(format!("{user}:{user}"))
            .arg(self.image.path())
            .arg("/idhash")
            .args(arguments);
        command.env_remove("TMPDIR");
        command
    }
}

#[test]
fn one_file_and_proc_are_enough_to_read_a_jvm() {
    let classes = public_copies();
    let Some(pod) = Pod::of_target(&classes) else {
        return;
    };
    let read = |arguments: &[&str]| {
        run(pod.debug("0", true, arguments).arg("--format=json"))
            .success()
            .json()
    };
    assert_eq!(read(&["ps"])["jvms"][0]["main"], "Target");
    let from_the_host = run(idhash().args(["census", &pod.pid, "--reachable", "--format=json"]))
        .success()
        .json();
    assert_eq!(
        read(&["census", "Target", "--reachable"])["totals"]["instances"],
        from_the_host["totals"]["instances"]
    );
    assert_eq!(read(&["locks", "1"])["deadlocks"], serde_json::json!([]));
    assert!(read(&["locks", "1", "--pause"])["pause_ms"].as_f64() > Some(0.0));
    assert!(number(&read(&["locks", "1", "-d", "0.2"])["samples"]) > 0);
    assert!(number(&read(&["retained", "1"])["totals"]["objects"]) > 1000);
    assert!(read(&["find", "1", "--class", "java.lang.Thread"])["holders"][0]["path"].is_array());
    assert_eq!(fs::read_dir(&pod.image).unwrap().count(), 2);
}

#[test]
fn without_sys_ptrace_only_the_jvms_own_user_reads_it() {
    let classes = public_copies();
    let Some(pod) = Pod::of_target(&classes) else {
        return;
    };
    let census = |user, flags: &[&str]| run(pod.debug(user, false, &["census", "1"]).args(flags));
    assert!(
        census("0", &[])
            .exits(3)
            .stderr
            .contains("lacks the capability SYS_PTRACE")
    );
    assert!(
        census(DEBUGGER, &[])
            .exits(3)
            .stderr
            .contains(&format!("belongs to uid {APPLICATION}"))
    );
    // The agent goes into the JVM's own /tmp, since nothing here can be written.
    assert!(
        census(APPLICATION, &["--via=agent"])
            .success()
            .stdout
            .contains("the agent has lent")
    );
    census(APPLICATION, &[]).success();
}

/// A cgroup of our own, with a limit on its memory.
struct Limited(PathBuf);

impl Limited {
    fn new() -> Option<Limited> {
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap();
        // The second version gives no limit to the child of a group that has processes.
        let parent = match groups.lines().find_map(|it| it.split_once(":memory:")) {
            Some((_, own)) => format!("/sys/fs/cgroup/memory{own}"),
            None => "/sys/fs/cgroup".to_owned(),
        };
        let group = Path::new(&parent).join(format!("idhash-test-{}", std::process::id()));
        let group = fs::create_dir(&group).ok().map(|()| Limited(group));
        let group = group.filter(|it| it.0.join("memory.stat").exists());
        if group.is_none() {
            tell_of_skip("this machine lets no test make a memory cgroup");
        }
        group
    }

    fn file(&self, names: [&str; 2]) -> PathBuf {
        names
            .map(|name| self.0.join(name))
            .into_iter()
            .find(|it| it.exists())
            .unwrap()
    }

    fn leave_only(&self, bytes: u64) {
        let used =
            fs::read_to_string(self.file(["memory.current", "memory.usage_in_bytes"])).unwrap();
        let limit = used.trim().parse::<u64>().unwrap() + bytes;
        fs::write(
            self.file(["memory.max", "memory.limit_in_bytes"]),
            limit.to_string(),
        )
        .unwrap();
    }

    fn around(&self, command: &Command) -> Command {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", "echo $$ >\"$0\"; exec \"$@\""])
            .arg(self.0.join("cgroup.procs"));
        shell.arg(command.get_program()).args(command.get_args());
        shell
    }
}

impl Drop for Limited {
    fn drop(&mut self) {
        eventually(|| fs::remove_dir(&self.0).is_ok());
    }
}

#[test]
fn under_the_pods_memory_limit_a_large_search_is_refused_and_the_jvm_lives() {
    let Some(group) = Limited::new() else { return };
    let mut java = newest_jdk().java("held");
    let Some(mut pod) = Pod::start("0", java.args(["-Xmx1g", "Large"]), Some(&group)) else {
        return;
    };
    group.leave_only(24 << 20);
    // The limit is to be seen only in the JVM's own mounts.
    let debug = |arguments: &[&str]| run(&mut group.around(&pod.debug("0", true, arguments)));
    debug(&["census", "1"]).success();
    debug(&["locks", "1"]).success();
    let refusal = debug(&["retained", "1"]).exits(3).stderr;
    assert!(
        refusal.contains("objects needs") && refusal.contains("TMPDIR"),
        "{refusal}"
    );
    let search = debug(&["find", "1", "--class", "Link"]);
    assert!(
        search.code == Some(0) || search.stderr.contains("of memory"),
        "{search:?}"
    );
    pod.container.send("");
    pod.container.wait_for("done");
}
