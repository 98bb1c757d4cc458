//! `idhash retained` on leaks in real frameworks, and against the dominators of the NetBeans profiler.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::heap_dumps::dump;
use crate::holders::redeploying_tomcat;
use crate::retained::gallery;
use crate::server::TOMCAT;
use crate::support::*;

const STORE: [&str; 14] = [
    "com.github.ben-manes.caffeine:caffeine:2.9.3",
    "org.checkerframework:checker-qual:3.19.0",
    "io.netty:netty-buffer:4.1.115.Final",
    "io.netty:netty-common:4.1.115.Final",
    "org.springframework.boot:spring-boot:2.7.18",
    "org.springframework.boot:spring-boot-autoconfigure:2.7.18",
    "org.springframework:spring-aop:5.3.31",
    "org.springframework:spring-beans:5.3.31",
    "org.springframework:spring-context:5.3.31",
    "org.springframework:spring-core:5.3.31",
    "org.springframework:spring-expression:5.3.31",
    "org.springframework:spring-jcl:5.3.31",
    "org.springframework:spring-web:5.3.31",
    "org.springframework:spring-webmvc:5.3.31",
];
const NETBEANS: &str = "org.netbeans.modules:org-netbeans-lib-profiler:RELEASE220";

/// Compiles one source against these jars, and gives the class path with it.
fn compiled(jdk: &Jdk, source: &str, jars: &str, folder: &tempfile::TempDir) -> String {
    let mut javac = jdk.tool("javac");
    // The jars refer to things that they do not ship.
    javac
        .args([
            "-Xlint:all,-classfile,-path,-processing",
            "-Werror",
            "--release",
            &jdk.release.min(17).to_string(),
            "-cp",
            jars,
            "-d",
        ])
        .arg(folder.path());
    run(javac.arg(root().join("java/fixtures").join(source))).success();
    format!("{}:{jars}", folder.path().display())
}

/// Each static field that is a holder of its own keeps as many objects as are lost without its value, in the graph that
/// NetBeans reads. Its own tree agrees, unless a weak reference or garbage leads to one of them.
fn assert_agrees_with_netbeans(jdk: &Jdk, jvm: &Running) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("heap.hprof");
    dump(jdk, jvm, &file, &[]);
    let report = run(idhash().arg("retained").arg(&file).arg("--format=json"))
        .success()
        .json();
    let alone = report["holders"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|holder| holder["shared_by"].is_null());
    let of_field = |holder: &Value| {
        Some((
            holder["name"].as_str()?.strip_prefix("static ")?.to_owned(),
            number(&holder["objects"]),
        ))
    };
    let ours: BTreeMap<String, u64> = alone.filter_map(of_field).collect();

    let class_path = compiled(
        jdk,
        "dominators/Dominated.java",
        &maven_jars(&[NETBEANS]),
        &folder,
    );
    let counted = run(jdk
        .tool("java")
        .args(["-cp", &class_path, "Dominated"])
        .arg(&file)
        .args(ours.keys()))
    .success();
    assert!(ours.len() >= 3, "{ours:?}");
    assert_eq!(counted.stdout.lines().count(), ours.len());
    for ((field, &objects), line) in ours.iter().zip(counted.stdout.lines()) {
        let counts = Vec::from_iter(line.split(' ').map(|it| it.parse::<u64>().unwrap()));
        let [in_its_tree, least, most, referred_to_from_outside] = counts[..] else {
            panic!("{line}");
        };
        assert!(
            (least..=most).contains(&objects),
            "{field}: {objects}, not {line}"
        );
        assert!(
            objects == in_its_tree || referred_to_from_outside > 0,
            "{field}: {line}"
        );
    }
    println!(
        "NetBeans agrees on {} fields with {} objects",
        ours.len(),
        ours.values().sum::<u64>()
    );
}

#[test]
fn a_dump_has_the_dominators_that_netbeans_finds() {
    assert_agrees_with_netbeans(newest_jdk(), &gallery(newest_jdk(), &[]));
}

#[test]
fn the_first_suspect_is_the_field_that_holds_tomcats_old_loaders() {
    let folder = tempfile::tempdir().unwrap();
    let mut tomcat = redeploying_tomcat(folder.path());
    for _ in 0..6 {
        tomcat.send("");
        tomcat.wait_for("done");
    }
    let report = tomcat.ask("retained", &[]).success().json();
    assert_eq!(
        report["suspects"][0]["name"], "static Redeploy.SUBSCRIBERS",
        "{:#}",
        report["suspects"]
    );
    let loaders = report["outside_heap"]["loaders"].as_array().unwrap().iter();
    let of_application = loaders.filter(|it| {
        it["class"]
            .as_str()
            .is_some_and(|it| it.ends_with("WebappClassLoader"))
    });
    assert_eq!(
        of_application.map(|it| number(&it["count"])).sum::<u64>(),
        7
    );
}

#[test]
fn the_first_suspect_in_spring_boot_is_the_beans_map_cache_or_queue_of_buffers() {
    let Some(jdk) = jdks().rev().find(|jdk| jdk.release >= 17) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let class_path = compiled(
        jdk,
        "leaks17/Store.java",
        &maven_jars(&[&STORE[..], &TOMCAT].concat()),
        &folder,
    );
    let mut store = Running::ready(jdk.tool("java").args([
        "-XX:TieredStopAtLevel=1",
        "-cp",
        &class_path,
        "com.acme.Store",
    ]));
    // Each leak is larger than the one before.
    for (path, field) in [
        ("/sell", "Receipts.issued"),
        ("/quote", "Prices.quotes"),
        ("/send", "Uplink.unsent"),
    ] {
        store.send(path);
        store.wait_for("done");
        let first = store.ask("retained", &[]).success().json()["suspects"][0].take();
        assert!(
            first["name"]
                .as_str()
                .unwrap()
                .starts_with(&format!("com.acme.Store${field}")),
            "{first:#}"
        );
        if path == "/sell" {
            assert_agrees_with_netbeans(jdk, &store);
        }
    }
}
