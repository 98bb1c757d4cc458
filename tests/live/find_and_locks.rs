//! `find` and `locks`, on a heap whose content is known.

use serde_json::{Value, json};

use crate::support::*;

/// The object whose hash the fixture has printed after this label.
fn find(jvm: &Running, label: &str, flags: &[&str]) -> Value {
    let text = jvm
        .printed()
        .lines()
        .find_map(|line| line.strip_prefix(label))
        .unwrap()
        .trim();
    jvm.ask("find", &[&[text], flags].concat()).success().json()["matches"][0].take()
}

fn names(threads: &Value) -> Vec<&str> {
    let mut names: Vec<_> = threads
        .as_array()
        .unwrap()
        .iter()
        .map(|thread| thread["name"].as_str().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn find_shows_fields_and_a_path_on_every_collector() {
    for jdk in jdks() {
        for (_, flags) in jdk.collectors() {
            let jvm = Running::ready(
                jdk.java("heap")
                    .args(&flags)
                    .args(["-Xmx200m", "Zoo", "10"]),
            );
            let order = find(&jvm, "order", &["--values"]);
            let context = format!("{} {flags:?}: {order}", jdk.release);
            let fields = ["id", "open", "price", "note", "nothing", "inherited"]
                .map(|name| &order["fields"][name]);
            assert_eq!(
                json!(fields),
                json!([42, true, 2.5, "café €\u{1b}[31m", null, 1_u64 << 40]),
                "{context}"
            );
            assert!(
                order["fields"]["essay"].as_str().unwrap().len() < 300,
                "{context}"
            );
            assert!(
                order["fields"]["kind"].as_str().unwrap().contains("WANTED"),
                "{context}"
            );
            // A concurrent cycle can interrupt the search, which may then come to the class by way of its loader.
            let steps = order["path"].as_array().unwrap();
            let is_concurrent = jdk.traced_collectors().iter().any(|it| it.1 == flags);
            assert!(is_concurrent || steps.len() == 5, "{context}");
            let path = [5, 4, 2].map(|from_end| &steps[steps.len() - from_end]);
            let expected = [
                "static Zoo.ORDERS",
                "java.util.HashMap.table",
                "java.util.HashMap$Node.value",
            ];
            assert_eq!(json!(path), json!(expected), "{context}");

            let contended = find(&jvm, "contended", &["--no-path"]);
            assert_eq!(
                json!([contended["header"]["owner"]["name"], contended["path"]]),
                json!(["holder", null]),
                "{context}"
            );
        }
    }
}

#[test]
fn find_follows_long_chains_and_stacks_explains_a_miss_and_hashes_nothing() {
    let jvm = Running::ready(newest_jdk().java("heap").arg("Zoo"));
    let hashed = || jvm.ask("census", &["--via=agent"]).success().json()["totals"]["hashed"].take();
    let before = hashed();
    assert_eq!(
        find(&jvm, "end", &[])["path"],
        json!(["static Zoo.CHAIN", "Zoo$Link.next (50000 times)"])
    );
    let local = find(&jvm, "local", &["--values"]);
    assert_eq!(
        json!([local["class"], local["fields"]["[2]"]]),
        json!(["int[]", 9])
    );
    assert!(
        local["path"][0]
            .as_str()
            .unwrap()
            .contains("stack of thread \"main\""),
        "{local}"
    );

    let order = jvm
        .printed()
        .lines()
        .find_map(|line| line.strip_prefix("order "))
        .unwrap();
    let text = run(idhash().args(["find", &jvm.pid(), order, "--via=agent", "--values"])).success();
    assert!(
        !text.stdout.contains('\u{1b}') && text.stdout.contains("café"),
        "{text:?}"
    );
    let miss = jvm.ask("find", &["Zoo$Order@1"]).exits(1).stdout;
    assert!(
        miss.contains("collected") && miss.contains("overrides hashCode()"),
        "{miss}"
    );
    assert_eq!(hashed(), before);
}

/// The thread that jcmd shows as having locked an instance of the class, without waiting on it.
fn holder_in_thread_dump<'d>(dump: &'d str, class: &str) -> Option<&'d str> {
    let does = |thread: &str, verb: &str| {
        thread
            .lines()
            .any(|line| line.contains(verb) && line.contains(&format!("(a {class})")))
    };
    dump.split("\n\"")
        .find(|thread| does(thread, "- locked") && !does(thread, "- waiting on"))?
        .split('"')
        .next()
}

#[test]
fn locks_names_the_owners_that_jcmd_names_in_every_locking_mode() {
    for jdk in jdks() {
        let lazy = jdk
            .collectors()
            .into_iter()
            .filter(|(name, _)| matches!(*name, "ZGC" | "Shenandoah"));
        for flags in jdk
            .locking_modes()
            .into_iter()
            .chain(lazy.map(|(_, flags)| flags))
        {
            let jvm = Running::ready(
                jdk.java("heap")
                    .args(&flags)
                    .args(["-Xmx200m", "Zoo", "10"]),
            );
            let locks = jvm.ask("locks", &[]).success().json();
            let dump = run(jdk.tool("jcmd").args([&jvm.pid(), "Thread.print"]))
                .success()
                .stdout;
            let context = format!("{} {flags:?}: {locks}", jdk.release);
            let classes = ["Zoo$Held", "Zoo$Contended", "Zoo$Awaited"];
            let [held, contended, awaited] =
                classes.map(|class| one_with(&locks["objects"], "class", class));
            let owners =
                [held, contended, awaited].map(|object| object["header"]["owner"]["name"].as_str());
            assert_eq!(
                owners,
                classes.map(|class| holder_in_thread_dump(&dump, class)),
                "{context}"
            );
            assert_eq!(
                json!([held["recursions"], contended["recursions"]]),
                json!([2, 0]),
                "{context}"
            );
            assert_eq!(
                names(&contended["blocked"]),
                ["blocked-1", "blocked-2"],
                "{context}"
            );
            assert_eq!(names(&awaited["waiting"]), ["waiter"], "{context}");
            assert_eq!(
                one_with(&locks["monitors"], "class", "Zoo$Awaited")["busy"],
                1,
                "{context}"
            );
        }
    }
}

#[test]
fn idle_monitors_are_counted_apart() {
    // Up to JDK 11 any safepoint frees them, and later a thread does, unless it is told not to.
    for jdk in jdks().filter(|jdk| jdk.has_flag("GuaranteedAsyncDeflationInterval")) {
        let keep = [
            "-XX:GuaranteedAsyncDeflationInterval=0",
            "-XX:MonitorUsedDeflationThreshold=0",
        ];
        let log = tempfile::NamedTempFile::new().unwrap();
        let logging = format!(
            "-Xlog:monitorinflation=trace:file={}::filecount=0",
            log.path().display()
        );
        let jvm = Running::ready(jdk.java("heap").args(keep).args([&logging, "Zoo", "10"]));
        // A monitor table that grows has them freed all the same.
        let is_freed =
            |line: &&str| line.contains("deflate_monitor") && line.contains("'Zoo$Idle'");
        eventually(|| {
            let locks = jvm.ask("locks", &[]).success().json();
            let rows = all_with(&locks["monitors"], "class", "Zoo$Idle");
            let [idle, busy, bytes] = ["idle", "busy", "native_bytes"]
                .map(|key| rows.iter().map(|row| number(&row[key])).sum::<u64>());
            assert!(busy == 0 && bytes >= idle * 100, "{rows:?}");
            idle + std::fs::read_to_string(&log)
                .unwrap()
                .lines()
                .filter(is_freed)
                .count() as u64
                == 20
        });
    }
}

#[test]
fn locks_names_virtual_threads_mounted_or_not() {
    for jdk in jdks().filter(|jdk| jdk.release >= 21) {
        for collector in ["-XX:+UseG1GC", "-XX:+UseZGC"] {
            let mut java = jdk.java("heap21");
            let mut jvm = Running::ready(java.args([
                collector,
                "-Djdk.virtualThreadScheduler.parallelism=4",
                "Parked",
            ]));
            for _before_and_after_a_collection in 0..2 {
                let locks = jvm.ask("locks", &[]).success().json();
                let owner =
                    |class| &one_with(&locks["objects"], "class", class)["header"]["owner"]["name"];
                assert_eq!(
                    [owner("Parked$Thin"), owner("Parked$Fat")],
                    ["thin-holder", "fat-holder"],
                    "{collector} {locks}"
                );
                jvm.send("");
                jvm.wait_for("collected");
            }
        }
    }
}
