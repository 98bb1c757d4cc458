//! `find` on seeded programs whose threads keep moving known objects, under each collector.

use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::support::*;

const OBJECTS: u64 = 200;
const TRACKS: [&str; 3] = ["a", "b", "c"];

/// Gives whether the path shows a strong holder.
#[track_caller]
fn check_path(track: &str, found: &Value, reason: &Value, report: &Value) -> bool {
    let reachability = found["reachability"].as_str().unwrap();
    assert!(matches!(reachability, "strong" | "unknown"), "{report:#}");
    let Some(path) = found["path"].as_array() else {
        return false;
    };
    let path: Vec<&str> = path.iter().map(|step| step.as_str().unwrap()).collect();
    let is_its_own = path.contains(&format!("static Moving.{track}").as_str())
        || path[0].contains(&format!("\"{track}-"));
    // A running thread's stack also has leftovers, and the report says so.
    let is_a_leftover = reason
        .as_str()
        .is_some_and(|reason| reason.contains("leftover"));
    assert!(
        is_its_own || is_a_leftover,
        "a holder that it never had: {report:#}"
    );
    let is_idle_with_a_load =
        path.contains(&"Moving$Track.idle") && path.contains(&"Moving$Carrier.load");
    assert!(
        !is_idle_with_a_load,
        "a path that never existed: {report:#}"
    );
    reachability == "strong"
}

fn find(jvm: &mut Running, question: &[&str], turn: usize) -> Finished {
    let limit = if turn % 10 == 4 {
        "--pause=60"
    } else {
        "--timeout=60"
    };
    let command = Running::start(
        idhash()
            .args(["find", &jvm.pid(), "--format=json", limit])
            .args(question),
    );
    // It loses its processor at some point, while objects that it has reached die or are promoted.
    if matches!(turn % 10, 2 | 8) {
        thread::sleep(Duration::from_millis(turn as u64 * 13 % 60));
        command.signal("STOP");
        for _ in 0..=turn % 3 {
            jvm.send("");
            jvm.wait_for("collected");
        }
        command.signal("CONT");
    }
    command.finish()
}

/// Gives how many of the objects were shown to be held strongly, and how many were asked about.
fn check_read(jvm: &mut Running, track: &str, object: Option<&str>, turn: usize) -> (u64, u64) {
    let class = format!("Moving${}", track.to_uppercase());
    let question = object.map_or(vec!["--class", &class, "--top=0"], |object| vec![object]);
    let finished = find(jvm, &question, turn);
    // Where only reachable objects can be found, one that is on its way can be missed. The report has to say so.
    let may_miss = finished.stdout.contains("only reachable objects");
    if finished.code == Some(1) && may_miss {
        return (0, 1);
    }
    let report = finished.success().json();
    if object.is_some() {
        let found = all_with(&report["matches"], "class", &class);
        assert!(
            found.len() == 1 || found.is_empty() && may_miss,
            "{report:#}"
        );
        return (
            found
                .iter()
                .filter(|it| check_path(track, it, &it["no_path"], &report))
                .count() as u64,
            1,
        );
    }
    let (holders, untraced) = (report["holders"].as_array().unwrap(), &report["untraced"]);
    assert!(
        untraced.is_null() || untraced["reachability"] == "unknown",
        "{report:#}"
    );
    let parts = holders
        .iter()
        .chain([untraced])
        .filter_map(|part| part["count"].as_u64())
        .sum::<u64>();
    assert!(
        parts == number(&report["found"]) && (parts == OBJECTS || parts < OBJECTS && may_miss),
        "{report:#}"
    );
    let strong = holders
        .iter()
        .filter(|holder| check_path(track, holder, &holder["reason"], &report));
    (strong.map(|holder| number(&holder["count"])).sum(), OBJECTS)
}

#[test]
fn soak_what_the_program_knows_to_be_alive_is_never_garbage_nor_in_a_holder_that_it_never_had() {
    soak(Jdk::walkable_collectors);
}

#[test]
fn soak_the_same_holds_while_a_concurrent_collector_relocates() {
    soak(Jdk::traced_collectors);
}

type Collectors = Vec<(&'static str, Vec<&'static str>)>;

fn soak(collectors: fn(&Jdk) -> Collectors) {
    let setups: Vec<_> = jdks()
        .flat_map(|jdk| collectors(jdk).into_iter().map(move |it| (jdk, it)))
        .filter(|(_, (name, _))| *name != "Epsilon")
        .collect();
    // The short form takes each collector once, on some JDK.
    let is_chosen = |index: usize| {
        let alike: Vec<usize> = (0..setups.len())
            .filter(|&other| setups[other].1 == setups[index].1)
            .collect();
        is_full_run() || index == alike[setups[index].1.0.len() % alike.len()]
    };
    let (programs, reads_of_each) = if is_full_run() {
        (10, 1000_usize.div_ceil(setups.len()))
    } else {
        (1, 6)
    };
    let (mut reads, mut strong, mut asked) = (0, 0, 0);
    for (index, (jdk, (_, flags))) in setups
        .iter()
        .enumerate()
        .filter(|(index, _)| is_chosen(*index))
    {
        for seed in (0..programs).map(|program| (10 * index + program).to_string()) {
            println!("JDK {} {flags:?} seed {seed}", jdk.release);
            // In the small heap, generational Shenandoah can collect without a gap, and a read is then rightly refused.
            let heap = if flags.contains(&"-XX:ShenandoahGCMode=generational") {
                ["-Xmx256m", "-Xmn96m"]
            } else {
                ["-Xmx64m", "-Xmn8m"]
            };
            let mut jvm = Running::start(
                jdk.java("moving")
                    .args(flags)
                    .args(heap)
                    .args(["Moving", &seed]),
            );
            let objects = jvm.wait_for("ready");
            let objects: Vec<&str> = objects.split(' ').collect();
            for turn in 0..reads_of_each {
                let (held, of) = check_read(
                    &mut jvm,
                    TRACKS[turn % 3],
                    (turn % 2 == 1).then_some(objects[turn % 3]),
                    turn,
                );
                (reads, strong, asked) = (reads + 1, strong + held, asked + of);
            }
            jvm.finish().success();
        }
    }
    println!("{reads} reads, which found a strong holder for {strong} of {asked} objects");
    assert!(
        strong > asked / 2,
        "a strong holder for only {strong} of {asked}"
    );
}
