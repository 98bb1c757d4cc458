//! The stacks that read a culprit's hashes: whose line each is, what it does with the hash, and the remedy.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use crate::hash::seed::Asker;
use crate::report::{Culprit, Event, Frame, Purpose, Reader, Stack};
use crate::vm::class_name;

const MAX_STACKS: usize = 50;

/// `stacks` are those of every JVM of a run, for any group.
pub fn culprit(group: &str, stacks: &[Stack]) -> Culprit {
    let mut by_frames: BTreeMap<&[Frame], Reader> = BTreeMap::new();
    for stack in stacks.iter().filter(|stack| stack.class == group && !stack.frames.is_empty()) {
        let reader = by_frames.entry(&stack.frames).or_insert_with(|| reader(&stack.frames));
        reader.count += stack.count;
        reader.first_hashes += if stack.event == Event::Reread { 0 } else { stack.count };
    }
    let mut readers = Vec::from_iter(by_frames.into_values());
    readers.sort_by_key(|Reader { site, purpose, count, first_hashes, .. }| {
        let is_harmless = *purpose >= Purpose::Lookup;
        (is_harmless, class_name::is_of_jdk(&site.class), *purpose, first_hashes == count, Reverse(*count))
    });
    // Every line comes once before any comes again through other callers.
    let mut sites = HashSet::new();
    let (mut stacks, repeats): (Vec<_>, Vec<_>) =
        readers.into_iter().partition(|reader| sites.insert((reader.site.clone(), reader.purpose)));
    stacks.extend(repeats);
    let omitted_stacks = stacks.drain(MAX_STACKS.min(stacks.len())..).count() as u64;

    let (class, represents) = group.split_once(':').map_or((group, None), |(class, name)| (class, Some(name)));
    let remedy = remedy(represents.is_some(), &stacks).to_owned();
    Culprit { class: class.to_owned(), represents: represents.map(str::to_owned), stacks, omitted_stacks, remedy }
}

fn reader(frames: &[Frame]) -> Reader {
    let asker = |frame: &Frame| Asker::of(&frame.class, &frame.method);
    let own = (0..frames.len()).find(|&index| is_own(frames, index));
    let site = own.or_else(|| frames.iter().position(|frame| !is_plumbing(frame))).unwrap_or(frames.len() - 1);
    let inner = &frames[..site];
    let is_in = |class: &str, method: &str| inner.iter().any(|frame| frame.class == class && frame.method == method);
    let is_machinery = |frame: &Frame| !is_plumbing(frame) && asker(frame) == Asker::Jdk && is_core(frame);
    let table = frames.iter().take_while(|frame| is_plumbing(frame) || frame.method == "hashCode").filter(is_table);
    let purpose = match table.map(|frame| frame.method.as_str()).collect::<Vec<_>>() {
        _ if is_in("java.lang.Object", "toString") || is_in("java.util.Objects", "toIdentityString") => {
            Purpose::DefaultToString
        }
        _ if frames[..=site].iter().any(is_machinery) => Purpose::Jdk,
        methods if methods.iter().any(|method| is_lookup(method)) => Purpose::Lookup,
        methods if !methods.is_empty() => Purpose::Key,
        _ => Purpose::Value,
    };
    Reader { site: frames[site].clone(), purpose, count: 0, first_hashes: 0, frames: frames.to_vec() }
}

/// Whether somebody wrote this frame's line, outside the JDK and the runtimes of other languages.
fn is_own(frames: &[Frame], index: usize) -> bool {
    let Frame { class, method, line, .. } = &frames[index];
    let is_generated_class = class.contains("$$Lambda") || class.contains('/') || class_name::stable(class) == "$Proxy";
    // A record's hashCode() is one invokedynamic, and a Kotlin data class's has no line.
    let calls_a_handle = index > 0 && frames[index - 1].class.starts_with("java.lang.invoke.");
    let has_lines_around = frames[index..].iter().any(|frame| frame.line.is_some() && !is_core(frame));
    let is_generated_method = method == "hashCode" && (calls_a_handle || line.is_none() && has_lines_around);
    // Under com.sun are programs and libraries, such as javac and JAXB, in which the fault can well lie.
    let is_platform = class_name::is_of_jdk(class) && !class.starts_with("com.sun.");
    let is_runtime = is_platform || class.starts_with("kotlin.") || class.starts_with("scala.");
    !is_runtime && !is_generated_class && !is_generated_method
}

fn is_core(frame: &Frame) -> bool {
    ["java.lang.", "java.util.", "java.io.", "jdk.internal.", "sun."].iter().any(|core| frame.class.starts_with(core))
}

/// Whether the frame only passes a hash on to its caller.
fn is_plumbing(frame: &Frame) -> bool {
    Asker::of(&frame.class, &frame.method) == Asker::Caller
}

fn is_table(frame: &&Frame) -> bool {
    let kinds = ["HashMap", "HashSet", "Hashtable", "ImmutableCollections$SetN", "ImmutableCollections$MapN"];
    frame.method != "hashCode" && kinds.iter().any(|kind| frame.class.ends_with(kind))
}

fn is_lookup(method: &str) -> bool {
    ["get", "contains", "remove"].iter().any(|prefix| method.starts_with(prefix))
}

fn remedy(is_class_object: bool, stacks: &[Reader]) -> &'static str {
    let is_enum = stacks.iter().flat_map(|reader| &reader.frames).any(|frame| frame.class == "java.lang.Enum");
    if stacks.first().is_some_and(|reader| reader.purpose == Purpose::DefaultToString) {
        "give the class a toString(), or write out something that names the object"
    } else if is_class_object {
        "keep the order with LinkedHashMap or LinkedHashSet, or sort by getName(); hash getName().hashCode()"
    } else if is_enum {
        "use EnumSet, EnumMap, LinkedHashSet or LinkedHashMap for an order; use name().hashCode() for a value"
    } else {
        "keep the order with LinkedHashMap or LinkedHashSet, or sort; or give the class equals() and hashCode()"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack(event: Event, count: u64, methods: &[&str]) -> Stack {
        let frame = |name: &&str| {
            let (class, method) = name.rsplit_once('.').unwrap();
            Frame { class: class.into(), method: method.into(), file: None, line: Some(1) }
        };
        Stack { class: "K".into(), event, count, frames: methods.iter().map(frame).collect(), truncated: false }
    }

    #[test]
    fn readers_that_can_decide_a_result_come_before_busier_ones() {
        let hash = "java.lang.Object.hashCode";
        let stacks = [
            stack(Event::Reread, 900, &[hash, "java.lang.invoke.MethodType.hashCode", "App.link"]),
            stack(Event::Reread, 500, &[hash, "java.util.HashMap.hash", "java.util.HashMap.get", "App.ask"]),
            stack(Event::Assign, 5, &[hash, "java.util.HashMap.put", "App.first"]),
            stack(Event::Reread, 70, &[hash, "java.util.HashMap.put", "com.sun.tools.javac.Lower.tool", "App.main"]),
            stack(Event::Reread, 1, &[hash, "java.util.HashMap.put", "App.later"]),
        ];
        let found = culprit("K", &stacks).stacks.into_iter().map(|reader| (reader.site.method, reader.purpose));
        let expected = [
            ("later", Purpose::Key),
            ("first", Purpose::Key),
            ("tool", Purpose::Key),
            ("ask", Purpose::Lookup),
            ("link", Purpose::Jdk),
        ];
        assert_eq!(Vec::from_iter(found), expected.map(|(method, purpose)| (method.to_owned(), purpose)));
    }
}
