//! What `find` says holds an object, against the collector and heaps whose content is known.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const WAYS: [&str; 3] = ["--pause=60", "--via=agent", "--snapshot"];

fn find(jvm: &Running, arguments: &[&str]) -> Value {
    // Without a pause, one of the JVM's own threads can wake up during each search.
    let mut found = Value::Null;
    eventually(|| {
        found = jvm.ask("find", arguments).success().json();
        !found.to_string().contains("the application ran")
            || found["matches"][0]["reachability"] == "strong"
                && found["matches"].as_array().unwrap().len() < 10
    });
    found
}

#[test]
fn the_collector_agrees_on_random_graphs() {
    for (position, jdk) in jdks_and_latest().enumerate() {
        for turn in position..position + if is_full_run() { 12 } else { 2 } {
            let (collector, seed) = (
                ["-XX:+UseG1GC", "-XX:+UseSerialGC", "-XX:+UseParallelGC"][turn % 3],
                (7 * position + turn).to_string(),
            );
            // Every node gets the hash 1, so that one search finds them all.
            let flags = [
                collector,
                "-XX:hashCode=2",
                "-Xmx256m",
                "-Xmn128m",
                "-XX:SoftRefLRUPolicyMSPerMB=100000",
                "RandomGraph",
                &seed,
            ];
            let mut jvm = Running::ready(jdk.java("incidents").args(flags));
            let found = find(&jvm, &["RandomGraph$Node@1", WAYS[turn % 4 % 3]]);
            jvm.send("");
            let [collected, exhausted] = ["collected", "exhausted"]
                .map(|it| serde_json::from_str::<BTreeSet<u64>>(&jvm.wait_for(it)).unwrap());
            let mut seen = BTreeSet::new();
            for node in all_with(&found["matches"], "class", "RandomGraph$Node") {
                let (id, reachability) = (
                    number(&node["fields"]["id"]),
                    node["reachability"].as_str().unwrap(),
                );
                let expected = match reachability {
                    "strong" => [true, true],
                    "soft" => [true, false],
                    "weak" | "none" => [false, false],
                    _ => panic!("{} {collector} seed {seed}: {node}", jdk.release),
                };
                assert_eq!(
                    [collected.contains(&id), exhausted.contains(&id)],
                    expected,
                    "{} {collector} seed {seed}: {node}",
                    jdk.release
                );
                assert_eq!(node["path"].is_null(), reachability == "none");
                seen.insert(reachability);
            }
            assert!(
                all_with(&found["matches"], "class", "RandomGraph$Node").len() == 100
                    && seen.len() >= 2,
                "{seen:?}"
            );
        }
    }
}

#[test]
fn an_object_holds_its_class_and_a_class_its_loader() {
    for (position, jdk) in jdks_and_latest().enumerate() {
        let mut jvm = Running::start(jdk.java("incidents").arg("LoaderLeak"));
        let loaders = jvm.wait_for("ready");
        let found: Vec<Value> = loaders
            .split(' ')
            .map(|it| find(&jvm, &[it, WAYS[position % 3]])["matches"][0].take())
            .collect();
        for (index, class) in ["WithStatic", "Plain"].into_iter().enumerate() {
            let (element, class) = (
                format!("java.lang.Object[{index}]"),
                format!("its class LoaderLeak${class}"),
            );
            let path = json!([
                "static LoaderLeak.listeners",
                "java.util.ArrayList.elementData",
                element,
                class,
                "java.lang.Class.classLoader"
            ]);
            assert_eq!(found[index]["path"], path, "{}", jdk.release);
        }
        // Where reflection goes through method handles, their weak table refers to the class.
        assert_eq!(
            found[2]["reachability"],
            if jdk.release < 18 { "none" } else { "weak" },
            "{}",
            found[2]
        );
    }
}

#[test]
fn instances_are_grouped_by_what_holds_them() {
    for (position, jdk) in jdks_and_latest().enumerate() {
        let mut jvm = Running::start(jdk.java("incidents").arg("Shop"));
        let order = jvm.wait_for("ready");
        jvm.send("");
        jvm.wait_for("done");
        let name = ["Shop$Order", "Order", " shop.order ", "Shop$O*r"][position % 4];
        let found = find(&jvm, &["--class", name, WAYS[position % 3]]);
        let holders: Vec<Value> = found["holders"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["count"], it["reachability"], it["path"]]))
            .collect();
        let expected = json!([
            [
                9000,
                "strong",
                ["static Shop.audit", "java.util.ArrayList[*]"]
            ],
            [900, "strong", ["static Shop.open", "java.util.HashMap[*]"]],
            [
                90,
                "strong",
                ["static Shop.queue", "java.util.LinkedList[*]"]
            ],
            [40, "strong", ["static Shop.returned"]],
            [
                2,
                "soft",
                [
                    "static Shop.cache",
                    "java.lang.ref.Reference.referent",
                    "Shop$Order[*]"
                ]
            ],
        ]);
        assert_eq!(
            json!([holders, found["found"], found["sampled"], found["untraced"]]),
            json!([expected, 10_032, null, null])
        );

        let hash = u32::from_str_radix(order.split_once('@').unwrap().1, 16).unwrap();
        let order =
            find(&jvm, &[&format!("Order@{hash} wrapping conn2"), "--values"])["matches"][0].take();
        assert_eq!(
            order["path"].as_array().unwrap().last().unwrap(),
            "(the value for the key \"customer-42\")"
        );
        let values = json!([{"type": "long", "value": 42}, {"type": "java.lang.String", "value": "<Foo>", "length": 5}, {"type": "Shop$Order", "value": null}]);
        assert_eq!(
            json!(["id", "note", "previous"].map(|field| &order["values"][field])),
            values
        );
    }
}

#[test]
fn an_address_from_a_thread_dump_leads_to_its_object() {
    let jdk = newest_jdk();
    let jvm = Running::ready(jdk.java("incidents").arg("Bank"));
    let dump = run(jdk.tool("jcmd").args([&jvm.pid(), "Thread.print"]))
        .success()
        .stdout;
    let line = dump
        .lines()
        .find(|line| line.contains("- locked") && line.contains("Bank$Account"))
        .unwrap();
    for text in [line, line.split(['<', '>']).nth(1).unwrap()] {
        let account = find(&jvm, &[text])["matches"][0].take();
        assert_eq!(
            json!([account["path"], account["header"]["owner"]["name"]]),
            json!([["static Bank.ACCOUNT"], "transfer"])
        );
    }
    assert!(
        jvm.ask("find", &["0x00007f3a1c0089f0"])
            .exits(1)
            .stdout
            .contains("This is an address")
    );
    assert!(
        jvm.ask("find", &["--class", "Absent"])
            .exits(1)
            .stdout
            .contains("No class that is named Absent")
    );
}

#[test]
fn the_stack_of_an_unmounted_virtual_thread_is_a_root() {
    for jdk in jdks_and_latest().filter(|jdk| jdk.release >= 21) {
        let mut jvm = Running::ready(
            jdk.java("heap21")
                .args(["-Djdk.virtualThreadScheduler.parallelism=4", "Parked"]),
        );
        for _before_and_after_a_collection in 0..2 {
            let found = find(&jvm, &["--class", "Parked$Local", WAYS[0]]);
            let holders = found["holders"].as_array().unwrap();
            let holders = Vec::from_iter(
                holders
                    .iter()
                    .map(|it| json!([it["count"], it["path"], it["reachability"]])),
            );
            assert_eq!(
                holders,
                [json!([
                    500,
                    ["a slot in the stack of a virtual thread"],
                    "strong"
                ])],
                "{}",
                jdk.release
            );
            jvm.send("");
            jvm.wait_for("collected");
        }
    }
}

#[test]
fn what_a_running_thread_may_hold_is_unknown_until_a_safepoint_tells() {
    let mut jvm = Running::start(newest_jdk().java("harm").args(["Awkward", "spinning"]));
    let local = jvm.wait_for("ready");
    for (flags, remedy) in [
        (&[][..], "--pause`"),
        (&["--pause=60"], "--via=agent --pause`"),
    ] {
        let found = jvm
            .ask("find", &[&[local.as_str()], flags].concat())
            .success()
            .json();
        let object = &found["matches"][0];
        assert!(
            object["reachability"] == "unknown"
                && object["no_path"].is_string()
                && jvm.agent_threads() == 0,
            "{found}"
        );
        assert!(found["notes"].to_string().contains(remedy), "{found}");
    }
    let paused = find(&jvm, &[&local, "--via=agent", "--pause=60"]);
    assert_eq!(
        [&paused["via"], &paused["matches"][0]["reachability"]],
        ["agent", "strong"]
    );
}

#[test]
fn an_object_inside_a_flattened_value_is_not_called_garbage() {
    let Some(jdk) = latest_jdk() else { return };
    let mut jvm = Running::start(jdk.java("preview28").args(["--enable-preview", "Values"]));
    let key = jvm.wait_for("ready");
    for way in WAYS {
        let found = find(&jvm, &[&key, way])["matches"][0].take();
        assert!(
            found["path"][0] == "static Values.flat"
                && ["strong", "unknown"].contains(&found["reachability"].as_str().unwrap()),
            "{found}"
        );
    }
}

/// A Tomcat in this folder, which deploys its leaking application again for each line of input.
pub fn redeploying_tomcat(folder: &std::path::Path) -> Running {
    let (jdk, jars) = (newest_jdk(), maven_jars(&crate::server::TOMCAT));
    let (server, application) = (
        folder.join("server"),
        folder.join("billing/WEB-INF/classes"),
    );
    [&server, &application]
        .iter()
        .for_each(|classes| fs::create_dir_all(classes).unwrap());
    let mut javac = jdk.tool("javac");
    // Tomcat's classes and manifest refer to things that it does not ship.
    javac
        .args(["-Xlint:all,-classfile,-path", "-Werror", "-cp", &jars, "-d"])
        .arg(&server);
    run(javac.args(
        ["Redeploy", "Billing"].map(|it| root().join(format!("java/fixtures/redeploy/{it}.java"))),
    ))
    .success();
    for class in [
        "Billing.class",
        "Billing$Rate.class",
        "Billing$Refresh.class",
    ] {
        fs::rename(server.join(class), application.join(class)).unwrap();
    }
    let mut java = jdk.tool("java");
    java.args(["-cp", &format!("{jars}:{}", server.display()), "Redeploy"])
        .arg(folder)
        .arg(folder.join("billing"));
    Running::ready(&mut java)
}

#[test]
fn diff_and_find_lead_to_the_field_that_holds_tomcats_old_loader() {
    let folder = tempfile::tempdir().unwrap();
    let mut tomcat = redeploying_tomcat(folder.path());
    let [old, new] = ["old.json", "new.json"].map(|name| {
        tomcat.send("");
        tomcat.wait_for("done");
        run(idhash()
            .args(["census", &tomcat.pid(), "-o"])
            .arg(folder.path().join(name)))
        .success();
        folder.path().join(name)
    });

    let diff = run(idhash()
        .arg("diff")
        .args([old.clone(), new])
        .args(["--format", "json"]))
    .success()
    .json();
    let grown = &diff["classes"][0];
    assert_eq!(
        json!([grown["name"], grown["instances"]]),
        json!(["Billing$Rate", 50_000])
    );
    // The class is now there under three loaders, of which the first two should be gone.
    let before = read_json(&old);
    for loader in all_with(&before["classes"], "name", "Billing$Rate")
        .into_iter()
        .map(|class| &class["loader"])
    {
        assert!(
            loader["class"] == grown["loader"]["class"] && loader["id"] != grown["loader"]["id"]
        );
        let found = find(
            &tomcat,
            &[&format!(
                "{}@{}",
                loader["class"].as_str().unwrap(),
                loader["id"].as_str().unwrap()
            )],
        );
        let path = &found["matches"][0]["path"];
        assert_eq!(
            [&found["via"], &path[0], &path[3]],
            [
                "memory",
                "static Redeploy.SUBSCRIBERS",
                "its class Billing$Refresh"
            ]
        );
    }
    let holders = find(
        &tomcat,
        &["--class", grown["loader"]["class"].as_str().unwrap()],
    );
    assert!(
        holders["holders"][0]["path"][0] == "static Redeploy.SUBSCRIBERS"
            && number(&holders["holders"][0]["count"]) >= 2,
        "{holders}"
    );
}
