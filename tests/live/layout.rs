//! `idhash layout`, as a user runs it. oracles/ checks its numbers at large.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Jdk, idhash, jdks, newest_jdk, run};

fn layout(jdk: &Jdk, arguments: &[&str]) -> Command {
    let mut command = idhash();
    command.args(["layout", "--java"]).arg(&jdk.home).arg("--cp").arg(jdk.fixtures("layout")).args(arguments);
    command
}

fn classes(jdk: &Jdk, arguments: &[&str]) -> Vec<Value> {
    let mut report = run(layout(jdk, arguments).arg("--format=json")).success().json();
    assert_eq!(report["kind"], "layout");
    serde_json::from_value(report["classes"].take()).unwrap()
}

#[test]
fn every_byte_is_accounted_for_and_no_initializer_runs() {
    for jdk in jdks() {
        let all = classes(jdk, &["Shapes.Derived", "ClassLoader", "Thread", "Class", "long[3]", "Shapes[]"]);
        for class in &all {
            let parts = ["fields", "regions"].into_iter().flat_map(|key| class[key].as_array().unwrap());
            let mut parts: Vec<_> =
                parts.map(|part| ["offset", "size"].map(|key| part[key].as_u64().unwrap())).collect();
            parts.sort_unstable();
            let end = parts.iter().try_fold(0, |end, &[offset, size]| (offset == end).then_some(end + size));
            assert_eq!(end, class["instance_size"].as_u64(), "{class:#}");
        }
        let inherited = all[0]["fields"].as_array().unwrap().iter().find(|field| field["name"] == "id").unwrap();
        assert_eq!(
            json!([inherited["declared_in"], inherited["type"], inherited["size"]]),
            json!(["Shapes$Base", "long", 8])
        );
        assert_eq!(json!([all[0]["name"], all[4]["name"], all[4]["length"]]), json!(["Shapes$Derived", "long[]", 3]));
    }
}

#[test]
fn the_table_labels_what_is_not_waste() {
    let text = run(&mut layout(newest_jdk(), &["ClassLoader", "java.util.concurrent.atomic.Striped64.Cell"])).success();
    for label in ["loader_data (injected by the VM)", "(@Contended padding)", "@Contended 256"] {
        assert!(text.stdout.contains(label), "{label} in {}", text.stdout);
    }
}

#[test]
fn one_class_shrinks_under_compact_headers_and_another_loses_its_gain_to_alignment() {
    let jdk = newest_jdk();
    let names = ["Shapes.TwoInts", "Shapes.OneInt"];
    let before = classes(jdk, &[&names[..], &["--estimates"]].concat());
    let estimate = |class: &Value| {
        let compact = class["estimates"].as_array().unwrap().iter().find(|it| it["setting"] == "compact headers");
        compact.map_or(class["instance_size"].clone(), |compact| compact["instance_size"].clone())
    };
    assert_eq!(before.iter().map(estimate).collect::<Vec<_>>(), [16, 16]);
    if jdk.has_flag("UseCompactObjectHeaders") {
        let sizes =
            |flag| classes(jdk, &[&names[..], &[flag]].concat()).into_iter().map(|it| it["instance_size"].clone());
        assert_eq!(sizes("--flags=-XX:-UseCompactObjectHeaders").collect::<Vec<_>>(), [24, 16]);
        assert_eq!(sizes("--flags=-XX:+UseCompactObjectHeaders").collect::<Vec<_>>(), [16, 16]);
    }
    let text = run(&mut layout(jdk, &[names[0], "--estimates"])).success().stdout;
    assert!(
        text.contains("4-byte header (projection)") && text.contains("do not say that a setting is safe"),
        "{text}"
    );
}

#[test]
fn each_estimate_names_flags_that_its_jdk_takes() {
    let jdk = newest_jdk();
    let class = &classes(jdk, &["java.util.HashMap", "--estimates"])[0];
    let estimates = class["estimates"].as_array().unwrap().iter().filter(|it| it["release"] == jdk.release);
    let flagged: Vec<_> = estimates.filter_map(|it| Some((it["flags"].as_str()?, &it["instance_size"]))).collect();
    assert!(flagged.len() >= 3);
    for (flags, size) in flagged {
        let names = flags.split(' ').map(|flag| flag.trim_start_matches("-XX:").trim_start_matches(['+', '-']));
        assert!(names.map(|name| name.split('=').next().unwrap()).all(|name| jdk.has_flag(name)), "{flags}");
        assert_eq!(&classes(jdk, &["java.util.HashMap", "--flags", flags])[0]["instance_size"], size, "{flags}");
    }
}

#[test]
fn a_packing_that_the_model_lacks_is_refused_by_name() {
    for jdk in jdks().filter(|jdk| jdk.has_flag("FieldsAllocationStyle")) {
        let class = &classes(jdk, &["java.util.HashMap", "--estimates", "--flags=-XX:FieldsAllocationStyle=0"])[0];
        for estimate in class["estimates"].as_array().unwrap() {
            assert!(
                estimate["instance_size"].is_null() && estimate["refused"].as_str().unwrap().contains("java.util.")
            );
        }
    }
}

#[test]
fn an_error_says_where_it_looked() {
    let jdk = newest_jdk();
    let fails = |command: &mut Command, code, texts: &[&str]| {
        let finished = run(command).exits(code);
        assert!(finished.stdout.is_empty() && texts.iter().all(|text| finished.stderr.contains(text)), "{finished:#?}");
    };
    let (home, fixtures) = (jdk.home.to_str().unwrap(), jdk.fixtures("layout"));
    fails(&mut layout(jdk, &["com.acme.Absent"]), 2, &["com.acme.Absent", home, fixtures.to_str().unwrap(), "--cp"]);
    fails(&mut layout(jdk, &["Runnable"]), 2, &["java.lang.Runnable is an interface"]);
    fails(&mut layout(jdk, &["Object", "--flags=-XX:+NoSuchFlag"]), 2, &["--flags", "NoSuchFlag"]);
    fails(idhash().args(["layout", "Object", "--java", "/no/such/java"]), 2, &["/no/such/java", "--java"]);
    let mut without_java = idhash();
    without_java.args(["layout", "Object"]).env("PATH", "/no/bin").env("JAVA_HOME", "/no/home");
    fails(&mut without_java, 3, &["/no/bin/java", "/no/home/bin/java"]);

    let orphan = tempfile::tempdir().unwrap();
    std::fs::copy(fixtures.join("Shapes$Derived.class"), orphan.path().join("Shapes$Derived.class")).unwrap();
    let mut without_parent = idhash();
    without_parent.args(["layout", "Shapes$Derived", "--java", home, "--cp"]).arg(orphan.path());
    fails(&mut without_parent, 2, &["could not be loaded", "Shapes$Base"]);
}
