//! What the text and HTML reports say in the same words.

use serde_json::Value;

use super::{bytes, count, counted, percent};
use crate::{
    BitField, Decode, Event, Header, Identify, Loader, Origin, Run, StackRecording, StreamPosition,
    Thread, Via, Vm,
};
use idhash_header::hash::quality;
use idhash_header::hash::strategy::Strategy;
use idhash_header::vm::Locking;

/// `App (pid 7) on OpenJDK 64-Bit Server VM 25.0.2`.
pub fn process(vm: &Vm) -> String {
    let pid = vm
        .reachable_pid()
        .map(|pid| format!(" (pid {pid})"))
        .unwrap_or_default();
    let jdk = match (vm.name.as_str(), vm.version.as_str()) {
        ("", "") => "an unknown JDK".to_owned(),
        ("", version) => format!("JDK {version}"),
        (name, version) => format!("{name} {version}"),
    };
    format!("{}{pid} on {jdk}", vm.main.as_deref().unwrap_or("a JVM"))
}

pub fn settings(vm: &Vm) -> String {
    let header = format!(
        "{}-byte {}headers",
        vm.header_bytes,
        if vm.compact_headers { "compact " } else { "" }
    );
    let alignment = format!("{}-byte alignment", vm.alignment);
    let settings = [
        vm.collector.as_deref(),
        Some(&header),
        vm.locking.map(locking),
        (vm.biased_locking == Some(true)).then_some("biased locking"),
        (vm.monitor_table == Some(true)).then_some("monitor table"),
        Some(if vm.compressed_oops {
            "compressed oops"
        } else {
            "wide oops"
        }),
        Some(&alignment),
        (vm.stripped == Some(true)).then_some("stripped libjvm"),
    ];
    settings
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn locking(locking: Locking) -> &'static str {
    match locking {
        Locking::Stack => "stack locks",
        Locking::Fast => "fast locks",
        Locking::Monitor => "monitors only",
    }
}

/// `5 (xorshift)`.
pub fn strategy(flag: i64) -> String {
    format!("{flag} ({})", Strategy::of_flag(flag).name())
}

/// Whether the hashes were what the flag's strategy predicts.
pub fn verdict(run: &Run) -> String {
    let hashes = &run.hashes;
    let total = counted(hashes.assigned, "identity hash");
    let counts = format!(
        "{} matched, {} mismatched, {} unverifiable",
        count(hashes.matched),
        count(hashes.mismatched),
        count(hashes.unverifiable)
    );
    match (hashes.assigned, hashes.matched, hashes.mismatched) {
        (1.., _, 0) if run.control.is_some() => format!("{total} in {:.1} s.", run.seconds),
        (0, ..) => format!("No identity hash was assigned in {:.1} s.", run.seconds),
        (_, matched, 0) if matched < hashes.unverifiable => {
            format!("Not verified. {total} in {:.1} s: {counts}.", run.seconds)
        }
        (_, _, 0) => format!("OK. {total} in {:.1} s: {counts}.", run.seconds),
        _ => format!("MISMATCH. {total} in {:.1} s: {counts}.", run.seconds),
    }
}

/// The strategy that the values point to, beside the flag.
pub fn identified(run: &Run) -> String {
    let Some(flag) = run.vm.strategy else {
        return "unknown".to_owned();
    };
    match run.hashes.identified {
        Some(found) if found == Strategy::of_flag(flag).number() => {
            format!(
                "strategy {}, as -XX:hashCode={flag} says",
                strategy(found.into())
            )
        }
        Some(found) => format!(
            "strategy {}, BUT the flag is -XX:hashCode={}",
            strategy(found.into()),
            strategy(flag)
        ),
        None => format!(
            "none from the values alone; the flag is -XX:hashCode={}",
            strategy(flag)
        ),
    }
}

pub fn quality(run: &Run) -> String {
    match &run.quality {
        Some(quality) => format!("{} ({} sampled)", quality.verdict, count(quality.sampled)),
        None => format!(
            "not judged, which takes a sample of {} hashes",
            quality::FEWEST
        ),
    }
}

pub fn side_effects(run: &Run) -> Option<String> {
    let hashes = &run.hashes;
    let effects = [
        (hashes.inflations, "lock inflation"),
        (hashes.revocations, "bias revocation"),
        (hashes.rereads, "slow re-read"),
    ];
    let seen: Vec<String> = effects
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, noun)| counted(*n, noun))
        .collect();
    (!seen.is_empty()).then(|| seen.join(", "))
}

/// The command that a report of hashes came from.
pub fn run_command(run: &Run) -> &'static str {
    if run.watched { "watch" } else { "run" }
}

pub fn value_objects(run: &Run) -> Option<String> {
    let calls = Some(run.hashes.value_objects).filter(|&calls| calls > 0)?;
    Some(format!(
        "{} computed from fields, which no strategy governs; counted apart",
        counted(calls, "hash")
    ))
}

pub fn event(event: Event) -> &'static str {
    match event {
        Event::Assign => "first hash",
        Event::Inflate => "first hash, inflating a lock",
        Event::Revoke => "first hash, revoking a bias",
        Event::Reread => "slow re-read",
    }
}

pub fn recording(recording: &StackRecording) -> String {
    let how = if recording.sampled {
        "sampled, so counts are estimates"
    } else {
        "every one"
    };
    let lost = match recording.overflowed {
        0 => String::new(),
        lost => format!("; {} did not fit in the table", count(lost)),
    };
    format!("{} walked ({how}){lost}", count(recording.walked))
}

/// As a thread dump names a thread: `"main" #3`.
pub fn thread(thread: &Thread) -> String {
    match (&thread.name, thread.id) {
        (Some(name), Some(id)) => format!("\"{name}\" #{id}"),
        (Some(name), None) => format!("\"{name}\""),
        (None, Some(id)) => format!("thread #{id}"),
        (None, None) => "an unknown thread".to_owned(),
    }
}

/// As `toString()` and then as `hashCode()` shows it.
pub fn hash(hash: u32) -> String {
    format!("0x{hash:08x} ({hash})")
}

/// The hash in a column: `-` for none, `?` for unknown.
pub fn short_hash(header: &Header) -> String {
    match (header.hash, &header.unknown) {
        (Some(hash), _) => format!("0x{hash:08x}"),
        (None, Some(_)) => "?".to_owned(),
        (None, None) => "-".to_owned(),
    }
}

pub fn class_word(header: &Header) -> String {
    header
        .class_word
        .map_or("?".to_owned(), |word| format!("{:#x}", word.0))
}

/// All that is known about a header, as labels and values.
pub fn header(header: &Header) -> Vec<(&'static str, String)> {
    let no_hash = if header.unknown.is_some() {
        "unknown"
    } else {
        "none yet"
    };
    let facts = [
        ("state", Some(header.state.name().to_owned())),
        ("hash", Some(header.hash.map_or(no_hash.to_owned(), hash))),
        ("age", header.age.map(|age| age.to_string())),
        ("owner", header.owner.as_ref().map(thread)),
        (
            "points at",
            header.pointer.map(|pointer| format!("{:#x}", pointer.0)),
        ),
        ("displaced", header.displaced.map(|word| word.to_string())),
        ("epoch", header.epoch.map(|epoch| epoch.to_string())),
        (
            "class word",
            header.class_word.map(|class| format!("{:#x}", class.0)),
        ),
        ("unknown", header.unknown.clone()),
    ];
    known(facts)
}

/// What `bytes` would become: `saves 1.2 MiB (9.5%)`.
pub fn saving(now: u64, then: u64) -> String {
    let difference = now.abs_diff(then);
    match difference {
        0 => "saves nothing".to_owned(),
        _ => format!(
            "{} {} ({})",
            if then < now { "saves" } else { "adds" },
            bytes(difference),
            percent(difference, now)
        ),
    }
}

/// `com.acme.PluginLoader 'billing' @1b6d3586`, as the JVM's own messages name a loader.
pub fn loader(loader: &Loader) -> String {
    let name = loader
        .name
        .as_ref()
        .map(|name| format!(" '{name}'"))
        .unwrap_or_default();
    match loader.id.as_str() {
        Loader::SEVERAL => format!("in several {}{name}", loader.class),
        id => format!("{}{name} @{id}", loader.class),
    }
}

/// `read from outside, with no pause`.
pub fn how_read(origin: &Origin, pause_ms: f64) -> String {
    match origin.via {
        Some(Via::Core) => "read from a core file".to_owned(),
        Some(Via::Hprof) => "read from a heap dump".to_owned(),
        Some(Via::Memory) if pause_ms == 0.0 => "read from outside, with no pause".to_owned(),
        Some(Via::Memory) => format!("read from outside, with a pause of {pause_ms:.1} ms"),
        _ if pause_ms == 0.0 => "read through the agent, with no pause".to_owned(),
        _ => format!("read through the agent, with a pause of {pause_ms:.1} ms"),
    }
}

/// The first few of a list, and how many more there are.
pub fn few(items: impl ExactSizeIterator<Item = String>, shown: usize) -> String {
    let more = items.len().saturating_sub(shown);
    let listed = items.take(shown).collect::<Vec<_>>().join(", ");
    if more == 0 {
        listed
    } else {
        format!("{listed} and {} more", count(more as u64))
    }
}

/// A string in quotes; a reference, which `find` records as `<class>`, without.
pub fn field_value(value: &Value) -> String {
    match value.as_str() {
        Some(text) if text.starts_with('<') && text.ends_with('>') && !text.contains(' ') => {
            text.to_owned()
        }
        _ => value.to_string(),
    }
}

/// The decoded word, with as many digits as its runtime has.
pub fn word(decode: &Decode) -> String {
    format!(
        "0x{:01$x}",
        decode.header.word.0,
        decode.bits.min(64) as usize / 4
    )
}

pub fn decoded(decode: &Decode) -> Vec<(&'static str, String)> {
    let mut facts = header(&decode.header);
    facts.extend(
        decode
            .recursions
            .map(|again| ("recursions", again.to_string())),
    );
    facts.extend(decode.monitor_id.map(|id| ("monitor id", id.to_string())));
    facts
}

/// `41-11`.
pub fn bit_range(field: &BitField) -> String {
    if field.width == 1 {
        field.shift.to_string()
    } else {
        format!("{}-{}", field.top(), field.shift)
    }
}

pub fn binary(field: &BitField, word: u64) -> String {
    format!("{:01$b}", field.of(word), field.width.min(64) as usize)
}

pub const NEXT_HASHES: &str = "The next hashes, of which the JVM may take some for its own objects";

/// What an identification rests on.
pub fn evidence(identify: &Identify) -> Vec<(&'static str, String)> {
    let explained = format!(
        "{} of {}",
        count(identify.explained),
        counted(identify.examined, "hash")
    );
    let placed = |at: &StreamPosition| {
        format!(
            "@{:x} is hash number {} in the sequence that main threads repeat on every run",
            at.hash, at.position
        )
    };
    known([
        ("explains", identify.generator.map(|_| explained)),
        (
            "hash width",
            identify.hash_bits.map(|bits| format!("{bits} bits")),
        ),
        ("main thread", identify.main_thread.as_ref().map(placed)),
    ])
}

/// The labels that have a value.
pub fn known<const N: usize>(
    facts: [(&'static str, Option<String>); N],
) -> Vec<(&'static str, String)> {
    facts
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
        .collect()
}
