//! What `find` may say: the roots that no field shows, busy queues, the shapes of holders, and what it keeps to itself.

use serde_json::{Value, json};

use crate::support::*;

fn find(jvm: &Running, arguments: &[&str]) -> Value {
    jvm.ask("find", arguments).success().json()
}

fn shapes(arguments: &[&str]) -> (Running, String) {
    let mut jvm = Running::start(
        newest_jdk()
            .java("held")
            .args(["-Xmx256m", "Shapes"])
            .args(arguments),
    );
    let shown = jvm.wait_for("ready");
    (jvm, shown)
}

#[test]
fn what_has_survived_full_collections_is_held_strongly() {
    let folder = tempfile::tempdir().unwrap();
    let library = native_library("locals", folder.path());
    for jdk in jdks_and_latest() {
        // Compiled code keeps only what it will need again.
        let compiled = [
            "-Xcomp",
            "-XX:TieredStopAtLevel=1",
            "-XX:CompileCommand=quiet",
            "-XX:CompileCommand=compileonly,Hidden*::*",
        ];
        let jvm = Running::ready(jdk.java("held").args(compiled).args([
            "-XX:+UseSerialGC",
            "Hidden",
            &library,
        ]));
        let alive = histogram(jdk, &jvm)
            .into_iter()
            .filter(|(name, _)| name.starts_with("Hidden$By"));
        let alive: Vec<String> = alive.map(|(name, _)| name).collect();
        assert!(alive.len() >= 4, "JDK {}: {alive:?}", jdk.release);
        let found = find(&jvm, &["--class", "Hidden$By*"]);
        let holders = found["holders"].as_array().unwrap();
        assert!(
            found["untraced"].is_null(),
            "JDK {}: {found:#}",
            jdk.release
        );
        assert!(
            holders
                .iter()
                .all(|holder| holder["reachability"] == "strong"),
            "JDK {}: {found:#}",
            jdk.release
        );
        let finalizing = holders
            .iter()
            .filter(|holder| holder["finalizing"] == true)
            .map(|it| number(&it["count"]));
        assert_eq!(finalizing.sum::<u64>(), 99, "{found:#}");
        assert!(
            found["finalizer"]
                .as_array()
                .unwrap()
                .iter()
                .any(|frame| frame["class"] == "Hidden$ByFinalizer")
        );
    }
}

#[test]
fn the_queue_of_a_busy_executor_is_found_with_no_pause() {
    let (jvm, task) = shapes(&["busy"]);
    let queue = [
        "static Shapes.POOL",
        "java.util.concurrent.ThreadPoolExecutor.workQueue",
    ];
    for _ in 0..3 {
        let one = find(&jvm, &[&task]);
        let its = &one["matches"][0];
        assert_eq!(
            json!([its["reachability"], its["path"][0], its["path"][1]]),
            json!(["strong", queue[0], queue[1]])
        );
        assert_eq!(one["pause_ms"], 0.0);
    }
    let all = find(&jvm, &["--class", "Shapes$Task"]);
    let first = &all["holders"][0];
    assert_eq!(
        first["path"],
        json!([
            queue[0],
            queue[1],
            "java.util.concurrent.LinkedBlockingQueue[*]"
        ])
    );
    assert!(
        number(&first["count"]) > number(&all["found"]) / 2 && jvm.agent_threads() == 0,
        "{all:#}"
    );
    // The tasks that are done are garbage, which only one moment can prove.
    assert_eq!(all["untraced"]["reachability"], "unknown");
    assert!(all["notes"].to_string().contains(&format!(
        "find {} --format json --class 'Shapes$Task' --pause",
        jvm.pid()
    )));
    eventually(|| {
        find(&jvm, &["--class", "Shapes$Task", "--pause=60"])["untraced"]["reachability"] == "none"
    });
}

#[test]
fn holders_are_ranked_by_bytes_merged_across_threads_and_add_up() {
    let (jvm, _) = shapes(&[]);
    let arrays = find(&jvm, &["--class", "byte[]", "--top=2"]);
    let holders = arrays["holders"].as_array().unwrap();
    assert_eq!(
        json!([holders.len(), holders[0]["name"], holders[0]["count"]]),
        json!([2, "Shapes$Service.thumbnails", 5])
    );
    assert!((5 << 20..(5 << 20) + 200).contains(&number(&holders[0]["bytes"])));
    for (part, total) in [("count", "found"), ("bytes", "bytes")] {
        let parts = holders
            .iter()
            .chain([&arrays["unlisted"], &arrays["untraced"]])
            .filter_map(|it| it[part].as_u64());
        assert_eq!(parts.sum::<u64>(), number(&arrays[total]));
    }

    let only_holder = |class| {
        let mut found = find(&jvm, &["--class", class]);
        assert_eq!(found["holders"].as_array().unwrap().len(), 1, "{found:#}");
        let holder = found["holders"][0].take();
        json!([holder["count"], holder["path"]])
    };
    let trail = [
        "12 threads \"walker-*\"",
        "the ThreadLocal in Shapes.TRAIL",
        "java.util.ArrayList[*]",
    ];
    assert_eq!(only_holder("Step"), json!([120, trail]));
    assert_eq!(
        only_holder("URLClassLoader"),
        json!([500, ["static Shapes.LOADERS", "java.lang.Object[*]"]])
    );
    let nodes = find(&jvm, &["--class", "LinkedList$Node"])["holders"][0].take();
    assert_eq!(
        json!([nodes["count"], nodes["path"]]),
        json!([50_000, ["static Shapes.LONG", "java.util.LinkedList[*]"]])
    );
    assert!(
        find(&jvm, &["--class", "java.lang.Thread", "--no-path"])["notes"]
            .to_string()
            .contains("FinalizerThread (1)")
    );
}

#[test]
fn no_report_holds_a_string_an_element_or_a_key_without_the_flag() {
    let (jvm, account) = shapes(&[]);
    for format in ["text", "json", "html"] {
        let report = |flags: &[&str]| {
            run(idhash()
                .args(["find", &jvm.pid(), &account, "--format", format])
                .args(flags))
        };
        let (withheld, shown) = (
            report(&[]).success().stdout,
            report(&["--values"]).success().stdout,
        );
        for secret in ["hunter2", "secret-token"] {
            assert!(
                !withheld.contains(secret) && shown.contains(secret),
                "{secret}\n{withheld}\n{shown}"
            );
        }
    }
    let values = find(&jvm, &[&account])["matches"][0]["values"].take();
    let expected = json!([{"type": "java.lang.String", "value": {}, "length": 16}, {"type": "char[]", "value": {}, "length": 2}]);
    assert_eq!(json!([values["password"], values["pin"]]), expected);
    assert_eq!(values["id"]["value"], 7);
}

#[test]
fn a_census_of_what_is_reachable_is_what_a_full_collection_leaves() {
    for jdk in jdks_and_latest() {
        let jvm = Running::ready(jdk.java("heap").args(["-Xmx200m", "Zoo", "10"]));
        let census = jvm.ask("census", &["--reachable"]).success().json();
        assert_eq!(
            json!([census["reachable_only"], census["live"], census["pause_ms"]]),
            json!([true, false, 0.0])
        );
        run(jdk.tool("jcmd").args([&jvm.pid(), "GC.run"])).success();
        let of_zoo = |mut all: Histogram| {
            all.retain(|name, _| name.starts_with("Zoo$") && !name.contains("Lambda"));
            all
        };
        assert_eq!(
            of_zoo(by_class(&census)),
            of_zoo(histogram(jdk, &jvm)),
            "JDK {}",
            jdk.release
        );
    }
}
