//! `--format prometheus`, checked by Prometheus's own `promtool`.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::attach_confined::unshared;
use crate::diff::{CENSUSES, with_saved};
use crate::report::with_markup;
use crate::support::*;

/// Gives the series, once `promtool` has found no fault in them.
pub fn checked_series(text: &str) -> Vec<&str> {
    if has_tool("promtool") {
        let mut promtool = Running::start(Command::new("promtool").args(["check", "metrics"]));
        promtool.send(text.trim_end());
        promtool.finish().success();
    }
    let series: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let names: std::collections::HashSet<_> = series
        .iter()
        .map(|line| line.rsplit_once(' ').unwrap().0)
        .collect();
    assert_eq!(
        names.len(),
        series.len(),
        "a collector refuses a series that it gets twice:\n{text}"
    );
    series
}

fn metrics(report: &Value, flags: &[&str]) -> String {
    with_saved(
        "report",
        &[report],
        &[flags, &["--format=prometheus"]].concat(),
    )
    .success()
    .stdout
}

#[test]
fn classes_of_one_name_are_one_series() {
    let text = metrics(&CENSUSES[1], &["--class", "Store$"]);
    let series = checked_series(&text);
    let jvm = format!("main=\"Store\",pid=\"{}\"", CENSUSES[1]["vm"]["pid"]);
    for (name, class, value) in [
        ("objects", "Plugin", 7),
        ("bytes", "Receipt", 80_000),
        ("hashed_objects", "Receipt", 70),
    ] {
        let expected =
            format!("idhash_census_class_{name}{{{jvm},class=\"Store${class}\"}} {value}");
        assert!(
            series.contains(&expected.as_str()),
            "{expected} is not in {text}"
        );
    }
    checked_series(&metrics(&with_markup(&CENSUSES[1]), &[]));
}

#[test]
fn the_number_of_series_is_bounded() {
    let mut census = CENSUSES[0].clone();
    let class = |number: u64| {
        let mut class = CENSUSES[0]["classes"][0].clone();
        class["name"] = json!(if number < 1000 {
            format!("C{number}")
        } else {
            format!("C$$Lambda/0x{number:x}")
        });
        class
    };
    census["classes"] = (0..2000).map(class).collect();
    for (flags, classes) in [(&[][..], 20), (&["--top=0"], 500)] {
        let text = metrics(&census, flags);
        let series = checked_series(&text);
        assert_eq!(
            series
                .iter()
                .filter(|line| line.starts_with("idhash_census_class_bytes"))
                .count(),
            classes
        );
        assert!(
            series.len() <= 4 * classes + 20 && text.contains("class=\"C$$Lambda\""),
            "{text}"
        );
    }
}

#[test]
fn a_collector_that_has_the_file_open_never_sees_it_change() {
    let (folder, jvm) = (
        tempfile::tempdir().unwrap(),
        Running::ready(newest_jdk().java("dumps").arg("Store")),
    );
    let (file, link) = (
        folder.path().join("store.prom"),
        folder.path().join("link.prom"),
    );
    fs::write(&file, "old 1\n").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let (mut held, mut seen) = (File::open(&file).unwrap(), String::new());
    run(idhash().args(["census", &jvm.pid(), "-o"]).arg(&link)).success();
    held.read_to_string(&mut seen).unwrap();
    assert_eq!(seen, "old 1\n");
    assert!(checked_series(&fs::read_to_string(&file).unwrap()).len() > 60);
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o644
    );
    assert!(link.is_symlink() && fs::read_dir(&folder).unwrap().count() == 2);

    let refused = run(idhash().args(["ps", "--format=prometheus"])).exits(2);
    assert!(
        refused.stderr.contains("a format of `census`"),
        "{refused:#?}"
    );
}

#[test]
fn one_jvm_that_cannot_be_read_does_not_hide_the_others_of_its_host() {
    // The host is a pid namespace, so that only these JVMs are read. The first has no name for its tables.
    let (folder, jdk) = (tempfile::tempdir().unwrap(), newest_jdk());
    let (strange, libjvm) = jdk.copied(folder.path());
    let mut bytes = fs::read(&libjvm).unwrap();
    let name = b"gHotSpotVMStructs\0";
    let place = bytes.windows(name.len()).position(|it| it == name).unwrap();
    bytes[place] = b'x';
    fs::write(&libjvm, bytes).unwrap();
    let host = r#"
        start() { mkfifo "$1"; "$2" -cp "$CLASSES" Hangs "$1" <>"$1" >"$1.out" & until grep -qs ready "$1.out"; do sleep 0.1; done; }
        start promise "$1"; start upgrade "$2"; start stamped "$2"
        exec "$3" metrics -o host.prom"#;
    let mut shell = Command::new("sh");
    shell.args(["-ec", host, "sh"]);
    shell
        .args([&strange, jdk].map(|it| it.home.join("bin/java")))
        .arg(built("idhash"));
    let Some(mut host) = unshared(
        &["--pid", "--fork", "--kill-child", "--mount-proc"],
        "true",
        &shell,
    ) else {
        return;
    };
    let finished = run(host
        .env("CLASSES", jdk.fixtures("hangs"))
        .current_dir(&folder))
    .exits(3);
    assert_eq!(finished.stderr.lines().count(), 2, "{}", finished.stderr);

    let text = fs::read_to_string(folder.path().join("host.prom")).unwrap();
    let series = checked_series(&text);
    let values = |name: &str| {
        let named = series
            .iter()
            .filter(|it| it.starts_with(&format!("{name}{{")));
        Vec::from_iter(named.map(|it| it.rsplit(' ').next().unwrap()))
    };
    assert_eq!(values("idhash_up"), ["0", "0", "1", "1", "1", "1"]);
    assert_eq!(values("idhash_locks_deadlocks"), ["1", "0"]);
    let rules = fs::read_to_string(root().join("deploy/alerts.yml")).unwrap();
    let words = rules.split(|it: char| !it.is_ascii_lowercase() && it != '_');
    for name in words.filter(|word| word.starts_with("idhash_")) {
        assert!(!values(name).is_empty(), "an alert needs {name}");
    }
}

#[test]
fn each_alert_fires_when_it_should() {
    if has_tool("promtool") {
        run(Command::new("promtool")
            .args(["test", "rules"])
            .arg(root().join("tests/alerts.yml")))
        .success();
    }
}
