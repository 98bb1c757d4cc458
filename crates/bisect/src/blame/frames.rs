//! What the frames of a stack tell. They come innermost first.

use idhash_header::hash::group;
use idhash_header::hash::seed::Asker;
use idhash_header::vm::{class_name, roles};
use idhash_report::Frame;

/// The place of the line to show for a stack that is not empty.
pub fn site(frames: &[Frame]) -> usize {
    own(frames)
        .or_else(|| frames.iter().position(|frame| !is_plumbing(frame)))
        .unwrap_or(frames.len() - 1)
}

/// As [`site`]. A `hashCode()` that asks for an identity hash means to, so the line is that of the table that calls it.
pub fn site_of_read(frames: &[Frame]) -> usize {
    let site = site(frames);
    let table = frames
        .iter()
        .position(is_table)
        .filter(|&table| table > site && table < frames.len() - 1);
    match table {
        Some(table)
            if frames[0].method == "identityHashCode"
                && frames[site..table].iter().any(|it| it.method == "hashCode") =>
        {
            own(&frames[table..]).map_or(site, |line| table + line)
        }
        _ => site,
    }
}

/// The innermost frame whose line somebody wrote, outside the JDK, other languages' runtimes and the tools of tests.
pub fn own(frames: &[Frame]) -> Option<usize> {
    const HELPERS: [&str; 7] = [
        "kotlin.",
        "scala.",
        "org.assertj.",
        "org.hamcrest.",
        "com.google.common.truth.",
        "com.google.common.collect.Sets",
        "com.google.common.collect.Maps",
    ];
    (0..before_runner(frames).len()).find(|&index| {
        let Frame {
            class,
            method,
            line,
            ..
        } = &frames[index];
        let is_generated_class = class.contains("$$Lambda")
            || class.contains('/')
            || class_name::stable(class) == "$Proxy";
        // A record's hashCode() is one invokedynamic, and a Kotlin data class's has no line.
        let calls_a_handle = index > 0 && frames[index - 1].class.starts_with("java.lang.invoke.");
        let has_lines_around = || {
            frames[index..]
                .iter()
                .any(|frame| frame.line.is_some() && !is_core(frame))
        };
        let is_generated_method =
            method == "hashCode" && (calls_a_handle || line.is_none() && has_lines_around());
        // Under com.sun are programs and libraries, such as javac and JAXB, in which the fault can well lie.
        let is_platform = class_name::is_of_jdk(class) && !class.starts_with("com.sun.")
            || class.starts_with("com.sun.beans.");
        let is_helper =
            roles::is_tooling(class) || HELPERS.iter().any(|helper| class.starts_with(helper));
        !is_platform && !is_helper && !is_generated_class && !is_generated_method
    })
}

pub fn is_core(frame: &Frame) -> bool {
    [
        "java.lang.",
        "java.util.",
        "java.io.",
        "jdk.internal.",
        "sun.",
    ]
    .iter()
    .any(|core| frame.class.starts_with(core))
}

/// Whether the frame only passes a hash on to its caller.
pub fn is_plumbing(frame: &Frame) -> bool {
    Asker::of(&frame.class, &frame.method) == Asker::Caller
}

pub fn is_table(frame: &Frame) -> bool {
    frame.method != "hashCode" && roles::is_table(&frame.class)
}

/// Only the JDK's tables are watched for iteration.
pub fn fills_jdk_table(frames: &[Frame]) -> bool {
    frames
        .iter()
        .find(|frame| is_table(frame))
        .is_some_and(is_core)
}

/// Whether a walk over a table is one that gives the same in any order.
pub fn ignores_order(walk: &[Frame]) -> bool {
    const METHODS: [&str; 6] = [
        "equals",
        "hashCode",
        "contains",
        "containsAll",
        "removeAll",
        "retainAll",
    ];
    const SORTED: [&str; 4] = ["TreeSet", "TreeMap", "EnumSet", "EnumMap"];
    let mut inside = walk.iter().take_while(|frame| is_core(frame));
    inside.any(|it| {
        METHODS.contains(&it.method.as_str()) || SORTED.iter().any(|kind| it.class.ends_with(kind))
    })
}

/// The group that orders this walk under `shuffle=maps`; `None` if the agent would leave it alone.
pub fn walking_line(walk: &[Frame]) -> Option<String> {
    let table = &walk.first()?.class;
    let caller = walk
        .iter()
        .position(|frame| group::walker(&frame.class, &frame.method) != Asker::Caller)?;
    let Frame {
        class,
        method,
        line,
        ..
    } = &walk[caller];
    if table.contains("IdentityHashMap")
        || table.contains("Immutable")
        || group::walker(class, method) != Asker::Application
    {
        return None;
    }
    // A stream starts its walk in the line of its last step, which is not known here.
    let is_stream = walk[..caller]
        .iter()
        .any(|frame| frame.method == "spliterator");
    Some(group::of_walks(class, method, line.filter(|_| !is_stream)))
}

pub fn before_runner(frames: &[Frame]) -> &[Frame] {
    &frames[..frames
        .iter()
        .position(|frame| roles::is_test_runner(&frame.class))
        .unwrap_or(frames.len())]
}

/// Without the runner, and the reflection through which it called the test. A runner's own stack stays whole.
pub fn inside_test(frames: &[Frame]) -> Vec<Frame> {
    let inside = before_runner(frames);
    let entry = inside.iter().rposition(|frame| {
        !class_name::is_of_jdk(&frame.class) && !frame.class.contains("$$Lambda")
    });
    let is_reflection = |frame: &&Frame| {
        let is_in = |package| frame.class.starts_with(package);
        [
            "jdk.internal.reflect.",
            "sun.reflect.",
            "java.lang.reflect.",
            "java.lang.invoke.",
        ]
        .into_iter()
        .any(is_in)
    };
    entry.map_or_else(
        || frames.to_vec(),
        |entry| {
            inside[..=entry]
                .iter()
                .filter(|it| !is_reflection(it))
                .cloned()
                .collect()
        },
    )
}
