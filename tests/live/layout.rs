//! `idhash layout`, as a user runs it. oracles/ checks its numbers at large.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Jdk, Running, idhash, jdks, jdks_and_latest, latest_jdk, newest_jdk, run};

fn layout(jdk: &Jdk, arguments: &[&str]) -> Command {
    let mut command = idhash();
    command
        .args(["layout", "--java"])
        .arg(&jdk.home)
        .arg("--cp")
        .arg(jdk.fixtures("layout"))
        .args(arguments);
    command
}

fn classes(jdk: &Jdk, arguments: &[&str]) -> Vec<Value> {
    let mut report = run(layout(jdk, arguments).arg("--format=json"))
        .success()
        .json();
    assert_eq!(report["kind"], "layout");
    serde_json::from_value(report["classes"].take()).unwrap()
}

#[test]
fn every_byte_is_accounted_for_and_no_initializer_runs() {
    for jdk in jdks() {
        let all = classes(
            jdk,
            &[
                "Shapes.Derived",
                "ClassLoader",
                "Thread",
                "Class",
                "long[3]",
                "Shapes[]",
            ],
        );
        for class in &all {
            let parts = ["fields", "regions"]
                .into_iter()
                .flat_map(|key| class[key].as_array().unwrap());
            let mut parts: Vec<_> = parts
                .map(|part| ["offset", "size"].map(|key| part[key].as_u64().unwrap()))
                .collect();
            parts.sort_unstable();
            let end = parts.iter().try_fold(0, |end, &[offset, size]| {
                (offset == end).then_some(end + size)
            });
            assert_eq!(end, class["instance_size"].as_u64(), "{class:#}");
        }
        let inherited = all[0]["fields"]
            .as_array()
            .unwrap()
            .iter()
            .find(|field| field["name"] == "id")
            .unwrap();
        assert_eq!(
            json!([
                inherited["declared_in"],
                inherited["type"],
                inherited["size"]
            ]),
            json!(["Shapes$Base", "long", 8])
        );
        assert_eq!(
            json!([all[0]["name"], all[4]["name"], all[4]["length"]]),
            json!(["Shapes$Derived", "long[]", 3])
        );
    }
}

#[test]
fn the_table_labels_what_is_not_waste() {
    let text = run(&mut layout(
        newest_jdk(),
        &["ClassLoader", "java.util.concurrent.atomic.Striped64.Cell"],
    ))
    .success();
    for label in [
        "loader_data (injected by the VM)",
        "(@Contended padding)",
        "@Contended 256",
    ] {
        assert!(text.stdout.contains(label), "{label} in {}", text.stdout);
    }
}

#[test]
fn one_class_shrinks_under_compact_headers_and_another_loses_its_gain_to_alignment() {
    let jdk = newest_jdk();
    let names = ["Shapes.TwoInts", "Shapes.OneInt"];
    let before = classes(jdk, &[&names[..], &["--estimates"]].concat());
    let estimate = |class: &Value| {
        let compact = class["estimates"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["setting"] == "compact headers");
        compact.map_or(class["instance_size"].clone(), |compact| {
            compact["instance_size"].clone()
        })
    };
    assert_eq!(before.iter().map(estimate).collect::<Vec<_>>(), [16, 16]);
    if jdk.has_flag("UseCompactObjectHeaders") {
        let sizes = |flag| {
            classes(jdk, &[&names[..], &[flag]].concat())
                .into_iter()
                .map(|it| it["instance_size"].clone())
        };
        assert_eq!(
            sizes("--flags=-XX:-UseCompactObjectHeaders").collect::<Vec<_>>(),
            [24, 16]
        );
        assert_eq!(
            sizes("--flags=-XX:+UseCompactObjectHeaders").collect::<Vec<_>>(),
            [16, 16]
        );
    }
    let text = run(&mut layout(jdk, &[names[0], "--estimates"]))
        .success()
        .stdout;
    assert!(
        text.contains("4-byte header (projection)")
            && text.contains("do not say that a setting is safe"),
        "{text}"
    );
}

#[test]
fn each_estimate_names_flags_that_its_jdk_takes() {
    let jdk = newest_jdk();
    let class = &classes(jdk, &["java.util.HashMap", "--estimates"])[0];
    let estimates = class["estimates"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["release"] == jdk.release);
    let flagged: Vec<_> = estimates
        .filter_map(|it| Some((it["flags"].as_str()?, &it["instance_size"])))
        .collect();
    assert!(flagged.len() >= 3);
    for (flags, size) in flagged {
        let names = flags.split(' ').map(|flag| {
            flag.trim_start_matches("-XX:")
                .trim_start_matches(['+', '-'])
        });
        assert!(
            names
                .map(|name| name.split('=').next().unwrap())
                .all(|name| jdk.has_flag(name)),
            "{flags}"
        );
        assert_eq!(
            &classes(jdk, &["java.util.HashMap", "--flags", flags])[0]["instance_size"],
            size,
            "{flags}"
        );
    }
}

#[test]
fn a_packing_that_the_model_lacks_is_refused_by_name() {
    for jdk in jdks().filter(|jdk| jdk.has_flag("FieldsAllocationStyle")) {
        let class = &classes(
            jdk,
            &[
                "java.util.HashMap",
                "--estimates",
                "--flags=-XX:FieldsAllocationStyle=0",
            ],
        )[0];
        for estimate in class["estimates"].as_array().unwrap() {
            assert!(
                estimate["instance_size"].is_null()
                    && estimate["refused"].as_str().unwrap().contains("java.util.")
            );
        }
    }
}

#[test]
fn an_error_says_where_it_looked() {
    let jdk = newest_jdk();
    let fails = |command: &mut Command, code, texts: &[&str]| {
        let finished = run(command).exits(code);
        assert!(
            finished.stdout.is_empty() && texts.iter().all(|text| finished.stderr.contains(text)),
            "{finished:#?}"
        );
    };
    let (home, fixtures) = (jdk.home.to_str().unwrap(), jdk.fixtures("layout"));
    fails(
        &mut layout(jdk, &["com.acme.Absent"]),
        2,
        &["com.acme.Absent", home, fixtures.to_str().unwrap(), "--cp"],
    );
    fails(
        &mut layout(jdk, &["Runnable"]),
        2,
        &["java.lang.Runnable is an interface"],
    );
    fails(
        &mut layout(jdk, &["Object", "--flags=-XX:+NoSuchFlag"]),
        2,
        &["--flags", "NoSuchFlag"],
    );
    fails(
        idhash().args(["layout", "Object", "--java", "/no/such/java"]),
        2,
        &["/no/such/java", "--java"],
    );
    let mut without_java = idhash();
    without_java
        .args(["layout", "Object"])
        .env("PATH", "/no/bin")
        .env("JAVA_HOME", "/no/home");
    fails(&mut without_java, 3, &["/no/bin/java", "/no/home/bin/java"]);

    let orphan = tempfile::tempdir().unwrap();
    fs::copy(
        fixtures.join("Shapes$Derived.class"),
        orphan.path().join("Shapes$Derived.class"),
    )
    .unwrap();
    let mut without_parent = idhash();
    without_parent
        .args(["layout", "Shapes$Derived", "--java", home, "--cp"])
        .arg(orphan.path());
    fails(
        &mut without_parent,
        2,
        &["could not be loaded", "Shapes$Base"],
    );
}

#[test]
fn a_spring_boot_jar_or_a_war_is_a_class_path() {
    let (jdk, folder) = (newest_jdk(), tempfile::tempdir().unwrap());
    // The class is the application's own, and its superclass is in a library.
    let script = r#"
        for inside in BOOT-INF WEB-INF; do
            mkdir -p $inside-app/$inside/classes $inside-app/$inside/lib
            cp "$1"/'Shapes$Derived.class' $inside-app/$inside/classes
            "$0" cf $inside-app/$inside/lib/base.jar -C "$1" 'Shapes$Base.class'
        done
        mkdir target
        "$0" cf0 target/app.jar -C BOOT-INF-app . && "$0" cf app.war -C WEB-INF-app .
        (printf '#!/bin/sh\nexit\n' && cat target/app.jar) >service.jar"#;
    let mut pack = Command::new("sh");
    pack.args(["-ec", script])
        .arg(jdk.home.join("bin/jar"))
        .arg(jdk.fixtures("layout"));
    run(pack.current_dir(&folder)).success();
    let layout = |class: &str, class_path: &str| {
        let mut command = idhash();
        command
            .args([
                "layout",
                class,
                "--format=json",
                "--cp",
                class_path,
                "--java",
            ])
            .arg(&jdk.home);
        run(command.current_dir(&folder))
    };
    let expected = classes(jdk, &["Shapes.Derived"]);
    for class_path in [
        "target/app.jar",
        "target/*",
        "service.jar",
        "absent.jar:app.war",
        "BOOT-INF-app",
        "WEB-INF-app",
    ] {
        assert_eq!(
            layout("Shapes.Derived", class_path).success().json()["classes"],
            json!(expected),
            "{class_path}"
        );
    }
    let missed = layout("Absent", "app.war").exits(2).stderr;
    assert!(
        missed.contains("class path (2 places inside app.war):app.war,"),
        "{missed}"
    );

    // The size of the library, in the archive's directory.
    let mut war = fs::read(folder.path().join("app.war")).unwrap();
    let name = war
        .windows(20)
        .rposition(|bytes| bytes == b"WEB-INF/lib/base.jar")
        .unwrap();
    war[name - 22..][..4].copy_from_slice(&(u32::MAX - 1).to_le_bytes());
    fs::write(folder.path().join("huge.war"), war).unwrap();
    let refused = layout("Shapes.Derived", "huge.war").exits(2).stderr;
    assert!(refused.contains("more than 4.0 GiB"), "{refused}");
}

#[test]
fn a_running_jvm_gives_the_layouts_that_a_new_one_with_its_flags_does() {
    let names = "Store.Book Store.Clerk Class Throwable java.lang.reflect.Field java.util.concurrent.ForkJoinPool \
                 long[3] Store.Shelf[5][]";
    let names: Vec<&str> = names.split(' ').collect();
    for (turn, jdk) in jdks_and_latest().enumerate() {
        let modes = jdk.header_modes();
        let flags = if jdk.release == 21 {
            vec!["-XX:+UseZGC"]
        } else {
            modes[(turn + 1) % modes.len()].clone()
        };
        let jvm = Running::ready(jdk.java("dumps").args(&flags).args(["-Xmx100m", "Store"]));
        let layout = |more: &[&str]| {
            run(idhash()
                .args(["layout", "--estimates", "--format=json"])
                .args(&names)
                .args(more))
            .success()
            .json()
        };
        let (home, fixtures, flags) = (
            jdk.home.to_str().unwrap(),
            jdk.fixtures("dumps"),
            flags.join(" "),
        );
        let expected = layout(&[
            "--java",
            home,
            "--cp",
            fixtures.to_str().unwrap(),
            &format!("--flags={flags}"),
        ]);
        for (via, used) in [("auto", "memory"), ("agent", "agent")] {
            let found = layout(&["--pid", &jvm.pid(), "--via", via]);
            assert_eq!(found["via"], used);
            for (found, expected) in found["classes"]
                .as_array()
                .unwrap()
                .iter()
                .zip(expected["classes"].as_array().unwrap())
            {
                assert_eq!(found, expected, "JDK {} {flags} by {via}", jdk.release);
            }
            assert_eq!(found["classes"].as_array().unwrap().len(), names.len());
        }
    }
}

#[test]
fn a_running_jvm_names_a_classs_loaders_and_what_it_has_not_loaded() {
    let mut jvm = Running::ready(
        newest_jdk()
            .java("dumps")
            .args(newest_jdk().standard_headers())
            .args(["-XX:+DisableAttachMechanism", "Store"]),
    );
    let layout = |jvm: &Running, class| run(idhash().args(["layout", class, "--pid", &jvm.pid()]));
    for (class, cause) in [
        ("Store.Receipt", "has not loaded"),
        ("hashmap", "It has java.util.HashMap."),
        ("Runnable", "interface"),
    ] {
        let refused = layout(&jvm, class).exits(2);
        assert!(refused.stderr.contains(cause), "{refused:#?}");
    }
    jvm.send("grow");
    jvm.wait_for("done");
    let text = layout(&jvm, "Store$Plugin").success().stdout;
    assert_eq!(
        [
            text.matches(": 24 bytes").count(),
            text.matches("Store$PluginLoader @").count()
        ],
        [1, 2],
        "{text}"
    );
}

#[test]
fn a_flattened_field_is_not_taken_for_a_reference() {
    let Some(jdk) = latest_jdk() else { return };
    let mut command = idhash();
    command
        .args([
            "layout",
            "Flat",
            "Integer[3]",
            "--flags=--enable-preview",
            "--format=json",
            "--java",
        ])
        .arg(&jdk.home);
    let report = run(command.arg("--cp").arg(jdk.fixtures("preview28")))
        .success()
        .json();
    // An `int` and a marker for null.
    assert_eq!(report["classes"][0]["fields"][0]["size"], 8);
    assert!(
        report["classes"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["notes"].to_string().contains("value")),
        "{report:#}"
    );
}
