//! The agent's `seed` and `collide`.

use std::collections::{BTreeMap, HashSet};

use crate::support::*;

fn printed(jdk: &Jdk, options: &str, flags: &[&str], first_thread: &str) -> String {
    let options = agent(&format!("quiet,{options}"));
    run(jdk
        .java("control")
        .args(flags)
        .args([&options, "Seeded", first_thread]))
    .success()
    .stdout
}

/// The hashes on the lines with these labels.
fn hashes(printed: &str, labels: &[&str]) -> Vec<String> {
    let lines = printed
        .lines()
        .filter(|line| labels.iter().any(|label| line.starts_with(label)));
    lines
        .flat_map(|line| {
            line.split(['[', ']', ',', ' '])
                .filter(|word| word.parse::<u32>().is_ok())
        })
        .map(str::to_owned)
        .collect()
}

const ALL: [&str; 9] = [
    "left",
    "right",
    "items",
    "others",
    "lambda",
    "plain",
    "constants",
    "classes",
    "cached",
];

#[test]
fn one_seed_gives_the_same_hashes_everywhere() {
    let expected = printed(newest_jdk(), "seed=7", &[], "0");
    for jdk in jdks() {
        let mut variations: Vec<Vec<&str>> = jdk
            .collectors()
            .into_iter()
            .map(|(_, flags)| flags)
            .collect();
        variations.extend([
            vec!["-Xint", "-XX:ActiveProcessorCount=1"],
            vec!["-Xshare:off", "-XX:ActiveProcessorCount=8"],
        ]);
        if jdk.has_flag("UseCompactObjectHeaders") {
            variations.push(vec!["-XX:+UseCompactObjectHeaders"]);
        }
        for (flags, first_thread) in variations.iter().zip(["0", "1"].into_iter().cycle()) {
            assert_eq!(
                printed(jdk, "seed=7", flags, first_thread),
                expected,
                "{} {flags:?}",
                jdk.release
            );
        }
    }
}

/// Users keep seeds in bug reports, so what a seed yields is part of the interface.
#[test]
fn a_seed_yields_what_it_did_in_the_first_release() {
    let released = include_str!("../vectors/seed-7.txt");
    assert_eq!(printed(newest_jdk(), "seed=7", &[], "0"), released);
}

#[test]
fn different_seeds_share_no_hash() {
    let all: Vec<String> = ["seed=0", "seed=1", "seed=-1"]
        .iter()
        .flat_map(|seed| hashes(&printed(newest_jdk(), seed, &[], "0"), &ALL))
        .collect();
    assert!(all.len() > 75);
    assert_eq!(
        all.iter().collect::<HashSet<_>>().len(),
        all.len(),
        "{all:?}"
    );
}

#[test]
fn the_vm_installs_seeded_hashes_and_they_are_uniform() {
    for jdk in jdks() {
        let (report, _) = run_with_agent(
            &mut jdk.java("control"),
            "seed=7",
            &["-XX:hashCode=3", "Seeded", "0"],
        );
        assert_eq!(
            (
                &report["hashes"]["identified"],
                &report["hashes"]["mismatched"]
            ),
            (&5.into(), &0.into())
        );
        // The main thread and the finalizer load this one at the same time.
        let uncontrolled = report["control"]["uncontrolled"].as_array().unwrap();
        assert!(
            uncontrolled
                .iter()
                .all(|class| class == "jdk.internal.misc.VM"),
            "{uncontrolled:?}"
        );
        assert_eq!(report["quality"]["passed"], true, "{}", report["quality"]);
    }
}

#[test]
fn other_groups_take_the_other_seed() {
    let groups = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&groups, "Seeded$Other\r\n\r\n Seeded$Suit \r\n").unwrap();
    let mixed = format!(
        "seed=1,other-seed=2,other-groups={}",
        groups.path().display()
    );
    let [one, two, mixed] =
        ["seed=1", "seed=2", &mixed].map(|options| printed(newest_jdk(), options, &[], "0"));
    assert_eq!(hashes(&mixed, &["others"]), hashes(&two, &["others"]));
    assert_eq!(
        hashes(&mixed, &["items", "classes"]),
        hashes(&one, &["items", "classes"])
    );
}

#[test]
fn collide_gives_one_class_one_hash_in_every_thread() {
    let distinct = |hashes: Vec<String>| hashes.into_iter().collect::<HashSet<_>>().len();
    for jdk in jdks() {
        let printed = printed(jdk, "collide=See*$Item,collide=Seeded$Suit", &[], "0");
        // Each thread's first object is a plain one, and the last constant is not a suit.
        assert_eq!(
            distinct(hashes(&printed, &["left", "right", "items", "constants"])),
            4,
            "{printed}"
        );
        assert_eq!(distinct(hashes(&printed, &["others"])), 2, "{printed}");
    }
    let (report, _) = run_with_agent(
        &mut newest_jdk().java("control"),
        "collide=Item",
        &["Seeded", "0"],
    );
    assert!(report["notes"].to_string().contains("collide=Item"));
}

/// What `Orders` prints under these options.
fn order(jdk: &Jdk, options: &str, source: &str) -> String {
    let mut java = jdk.java("orders11");
    run(java.args([
        "-XX:TieredStopAtLevel=1",
        &agent(&format!("quiet,{options}")),
        "Orders",
        source,
    ]))
    .success()
    .stdout
}

#[test]
fn a_seed_decides_the_other_orders_that_a_jvm_chooses() {
    let mut lambda_hashes = HashSet::new();
    for jdk in jdks().filter(|jdk| jdk.release >= 11) {
        let under = |seed| order(jdk, &format!("seed={seed},shuffle=methods"), "all");
        let runs = [1, 2, 3, 4, 5, 6].map(under);
        assert_eq!([under(1), under(2)], runs[..2], "{}", jdk.release);
        for line in 0..4 {
            let orders = HashSet::<_>::from_iter(
                runs.iter()
                    .map(|printed| printed.lines().nth(line).unwrap()),
            );
            assert!(orders.len() > 1, "{}: {orders:?}", jdk.release);
        }
        // No JVM parts overloads, or moves fields and String keys.
        for printed in &runs {
            assert!(
                printed.contains("getZip, getZip") && printed.ends_with("[b, a]\n[a, b, c]\n"),
                "{printed}"
            );
        }
        lambda_hashes.insert(runs[0].lines().nth(3).unwrap().to_owned());
    }
    assert!(lambda_hashes.len() <= 1, "{lambda_hashes:?}");
}

#[test]
fn a_file_gives_options_and_each_group_its_own_seed() {
    let folder = tempfile::tempdir().unwrap();
    let [options, seeds] = ["options", "seeds"].map(|name| folder.path().join(name));
    std::fs::write(
        &options,
        format!("seed=1\r\n\r\ngroup-seeds={}\r\n", seeds.display()),
    )
    .unwrap();
    std::fs::write(&seeds, "2 Seeded$Other\r\n-3\tSeeded$Item\n").unwrap();
    let from_file = format!("options={}", options.display());
    let [one, two, three, mixed] =
        ["seed=1", "seed=2", "seed=-3", &from_file].map(|it| printed(newest_jdk(), it, &[], "0"));
    for (label, expected) in [("classes", one), ("others", two), ("items", three)] {
        assert_eq!(hashes(&mixed, &[label]), hashes(&expected, &[label]));
    }
}

/// What `Walks` prints under these options: the items of each line, by its label.
fn walks(jdk: &Jdk, options: Option<&str>) -> BTreeMap<String, Vec<String>> {
    let mut java = jdk.java("latent");
    java.args(["-XX:TieredStopAtLevel=1", "-Xverify:all"])
        .args(options.map(|it| agent(&format!("quiet,{it}"))));
    let line = |line: &str| {
        let mut words = line.split(' ').map(str::to_owned);
        (words.next().unwrap(), words.collect())
    };
    run(java.arg("Walks"))
        .success()
        .stdout
        .lines()
        .map(line)
        .collect()
}

#[test]
fn the_first_pair_of_seeds_gives_every_walk_and_its_reverse() {
    for jdk in jdks() {
        let own = walks(jdk, None);
        let [even, odd] =
            [0, 1].map(|seed| walks(jdk, Some(&format!("seed={seed},paired,shuffle=all"))));
        for (label, items) in &even {
            // A weak table's stream follows its iterator, and no JVM keeps an order of constructors.
            if !(label.starts_with("Weak") && label.ends_with("stream")) && label != "constructors"
            {
                assert_eq!(*items, own[label], "{} {label}", jdk.release);
            }
            let mut expected = items.clone();
            if !label.starts_with("Linked") && !label.starts_with("Tree") {
                expected.reverse();
            }
            assert_eq!(odd[label], expected, "{} {label}", jdk.release);
        }
    }
}

#[test]
fn one_pair_of_seeds_in_five_gives_another_order_when_a_table_or_a_class_is_asked_again() {
    for jdk in jdks() {
        for (seed, turns) in [(6, false), (9, true)] {
            let walks = walks(jdk, Some(&format!("seed={seed},paired,shuffle=all")));
            let mut expected = walks["again.first"].clone();
            assert_eq!(expected, walks["HashSet.forEach"]);
            assert_eq!(
                walks["HashMap.keys.iterator"],
                walks["HashMap.values.iterator"]
            );
            if turns {
                expected.reverse();
            }
            assert_eq!(walks["again.second"], expected, "{} {seed}", jdk.release);
            let (first, mut second) = (&walks["fields.first"], walks["fields.second"].clone());
            assert_eq!(*first != second, turns, "{} {seed}", jdk.release);
            second.sort();
            assert_eq!(second.concat(), "abcdefgh");
            assert_eq!(walks["fields.late"], walks["fields.later"]);
        }
    }
}

#[test]
fn a_seed_decides_the_latent_orders_and_only_those_that_are_asked_for() {
    let jdk = newest_jdk();
    let own = walks(jdk, None);
    let runs =
        [1, 2, 3, 4, 5, 6, 1].map(|seed| walks(jdk, Some(&format!("seed={seed},shuffle=all"))));
    assert_eq!(runs[0], runs[6]);
    for (label, items) in &own {
        let orders = HashSet::<_>::from_iter(runs.iter().map(|run| &run[label]));
        assert_eq!(
            orders.len() > 1,
            !label.starts_with("Linked") && !label.starts_with("Tree"),
            "{label}"
        );
        assert!(
            orders.iter().all(
                |order| order.len() == items.len() && items.iter().all(|it| order.contains(it))
            )
        );
    }
    for (shuffle, changes) in [
        ("fields", ["fields", "classes"]),
        ("methods", ["constructors"; 2]),
    ] {
        for (label, items) in walks(jdk, Some(&format!("seed=1,shuffle={shuffle}"))) {
            let expected = if changes.iter().any(|it| label.starts_with(it)) {
                &runs[0]
            } else {
                &own
            };
            assert!(
                items == expected[&label] || label == "constructors" && shuffle == "fields",
                "{shuffle} {label}"
            );
        }
    }
}

#[test]
fn a_program_that_keeps_to_the_specification_passes_under_every_order() {
    for (jdk, seed) in jdks().zip(["1", "8,paired", "2", "9,paired", "3"].iter().cycle()) {
        let options = agent(&format!("quiet,seed={seed},shuffle=all"));
        let drained = if is_full_run() || jdk.release == newest_jdk().release {
            "30000"
        } else {
            "50"
        };
        assert_eq!(
            run(jdk.java("latent").args([&options, "Lawful", drained]))
                .success()
                .stdout,
            "lawful\n"
        );
    }
}

#[test]
fn an_odd_seed_of_a_pair_reverses_what_real_jvms_vary() {
    for jdk in jdks().filter(|jdk| jdk.release >= 11) {
        for even in [0, 6] {
            let [one, other] = [even, even + 1]
                .map(|seed| order(jdk, &format!("seed={seed},paired,shuffle=methods"), "pairs"));
            assert_eq!(
                one,
                order(jdk, &format!("seed={even},shuffle=methods"), "pairs")
            );
            assert!(
                one.lines()
                    .zip(other.lines())
                    .all(|(one, other)| one != other),
                "{one}{other}"
            );
        }
    }
}
