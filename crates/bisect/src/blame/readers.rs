//! The stacks that read a culprit's hashes: whose line each is, what it does with the hash, and which to mend first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::frames::{self, is_core, is_plumbing};
use super::remedy::remedy;
use idhash_header::hash::group::Group;
use idhash_header::hash::seed::Asker;
use idhash_header::vm::{class_name, roles};
use idhash_report::{Culprit, Event, Frame, Iteration, Purpose, Reader, Source, Stack};

/// Beyond these, only lines that can decide the result are listed.
const MAX_STACKS: usize = 50;
const MAX_STACKS_OF_A_TEST: usize = 8;

/// What the JVMs of one run recorded.
#[derive(Default)]
pub struct Trace {
    pub stacks: Vec<Stack>,
    pub iterations: Vec<Iteration>,
}

/// Whose a stack is, seen from one test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    ThisTest,
    /// Its class's, outside any test: an initializer, or a method that prepares each test.
    ItsClass,
    Unknown,
    AnotherTest,
}

/// How a stack can reach a result, from the likeliest way to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// It fills a table that is iterated, or takes an order directly.
    Order,
    Text,
    Number,
    /// It fills a table whose iterations cannot be seen, or that is iterated only to be compared or sorted.
    Doubtful,
    None,
}

type OwnerOf<'a> = &'a dyn Fn(&[Frame]) -> Owner;

struct Ranked {
    reader: Reader,
    reach: Reach,
    owner: Owner,
}

impl Trace {
    pub fn culprit(&self, group: &str) -> Culprit {
        describe(group, self.ranked(group, &|_| Owner::Unknown), MAX_STACKS)
    }

    /// The test's own stacks come first, and none has the frames that called a test.
    pub fn culprit_of_test(&self, group: &str, owner: OwnerOf) -> Culprit {
        let mut ranked = self.ranked(group, owner);
        if ranked.iter().any(|it| it.owner != Owner::AnotherTest && it.reach != Reach::None) {
            ranked.retain(|it| it.owner != Owner::AnotherTest);
        }
        for Ranked { reader, .. } in &mut ranked {
            for stack in [&mut reader.frames].into_iter().chain(&mut reader.iterated_at) {
                *stack = frames::inside_test(stack);
            }
        }
        describe(group, ranked, MAX_STACKS_OF_A_TEST)
    }

    /// The groups whose hashes or orders can reach this test's result, the likeliest first.
    pub fn suspects(&self, owner: OwnerOf) -> Vec<String> {
        let stacks = self.stacks.iter().map(|stack| (&stack.class, &stack.frames));
        let iterations = self.iterations.iter().map(|it| (&it.group, &it.iterated_at));
        let near = stacks.chain(iterations).filter(|(_, frames)| owner(frames) <= Owner::ItsClass);
        let rank = |group: &String| {
            let ranked = self.ranked(group, owner).into_iter().filter(|it| it.owner <= Owner::ItsClass);
            let best = ranked.filter(|it| it.reach != Reach::None).map(|it| (it.owner, it.reach)).min()?;
            Some((best, group.clone()))
        };
        let groups = HashSet::<_>::from_iter(near.map(|(group, _)| group));
        let mut suspects = Vec::from_iter(groups.into_iter().filter_map(rank));
        suspects.sort();
        suspects.into_iter().map(|(_, group)| group).collect()
    }

    fn ranked(&self, group: &str, owner: OwnerOf) -> Vec<Ranked> {
        let mut by_frames: BTreeMap<&[Frame], Reader> = BTreeMap::new();
        for stack in self.stacks.iter().filter(|stack| stack.class == group && !stack.frames.is_empty()) {
            let reader = by_frames.entry(&stack.frames).or_insert_with(|| reader(Group::parse(group), &stack.frames));
            reader.count += stack.count;
            reader.first_hashes += if stack.event == Event::Reread { 0 } else { stack.count };
        }
        let iterations = Vec::from_iter(self.iterations.iter().filter(|it| it.group == group));
        let rank = |mut reader: Reader| {
            let filled_at = frames::before_runner(&reader.frames);
            let walks = iterations.iter().filter(|it| it.filled_at == filled_at).map(|it| &it.iterated_at);
            let walk = walks.min_by_key(|walk| (frames::ignores_order(walk), owner(walk), frames::own(walk).is_none()));
            let reach = match (reader.purpose, walk) {
                (Purpose::Lookup | Purpose::Jdk, _) => Reach::None,
                (Purpose::DefaultToString, _) => Reach::Text,
                (_, Some(walk)) if frames::ignores_order(walk) => Reach::Doubtful,
                (Purpose::MethodOrder, _) | (_, Some(_)) => Reach::Order,
                (Purpose::Value, _) => Reach::Number,
                (Purpose::Key, None) if !frames::fills_jdk_table(&reader.frames) => Reach::Doubtful,
                _ => Reach::None,
            };
            let owner = owner(&reader.frames).min(walk.map_or(Owner::AnotherTest, |walk| owner(walk)));
            reader.iterated_at = walk.cloned();
            reader.iteration_site = walk.filter(|it| !it.is_empty()).map(|it| it[frames::site(it)].clone());
            Ranked { reader, reach, owner }
        };
        let mut ranked = Vec::from_iter(by_frames.into_values().map(rank));
        ranked.sort_by_key(|Ranked { reader: Reader { site, purpose, count, first_hashes, .. }, reach, owner }| {
            let is_foreign = class_name::is_of_jdk(&site.class) || roles::is_tooling(&site.class);
            let is_harmless = (*reach == Reach::None, matches!(purpose, Purpose::Lookup | Purpose::Jdk));
            (is_harmless, *owner, is_foreign, *reach, *purpose, first_hashes == count, Reverse(*count))
        });
        ranked
    }
}

fn describe(group: &str, ranked: Vec<Ranked>, most: usize) -> Culprit {
    // Every line comes once before any comes again through other callers.
    let mut sites = HashSet::new();
    let (mut ranked, repeats): (Vec<_>, Vec<_>) =
        ranked.into_iter().partition(|it| sites.insert((it.reader.site.clone(), it.reader.purpose)));
    let kept = most.max(ranked.iter().rposition(|it| it.reach <= Reach::Number).map_or(0, |last| last + 1));
    ranked.extend(repeats);
    let omitted_stacks = ranked.len().saturating_sub(kept) as u64;
    let stacks = Vec::from_iter(ranked.into_iter().take(kept).map(|it| it.reader));

    let group = Group::parse(group);
    let (source, class, represents) = match group {
        Group::ClassObject(class) => (Source::Hash, "java.lang.Class", Some(class.to_owned())),
        Group::Instances(class) => (Source::Hash, class, None),
        Group::Salt => (Source::ImmutableOrder, group.class(), None),
        Group::Methods(class) => (Source::MethodOrder, class, None),
    };
    Culprit {
        source,
        class: class.to_owned(),
        represents,
        remedy: remedy(group, &stacks).to_owned(),
        stacks,
        omitted_stacks,
    }
}

fn reader(group: Group, frames: &[Frame]) -> Reader {
    let site = frames::site(frames);
    let inner = &frames[..site];
    let is_in = |class: &str, method: &str| inner.iter().any(|frame| frame.class == class && frame.method == method);
    let is_machinery = |frame: &Frame| Asker::of(&frame.class, &frame.method) == Asker::Jdk && is_core(frame);
    let passing = frames.iter().take_while(|it| is_plumbing(it) || it.method == "hashCode" || frames::is_table(it));
    let table = Vec::from_iter(passing.filter(|frame| frames::is_table(frame)));
    let purpose = match group {
        Group::Salt => Purpose::ImmutableOrder,
        Group::Methods(_) => Purpose::MethodOrder,
        _ if is_in("java.lang.Object", "toString") || is_in("java.util.Objects", "toIdentityString") => {
            Purpose::DefaultToString
        }
        _ if frames[..=site].iter().any(is_machinery) => Purpose::Jdk,
        _ if table.iter().any(|frame| roles::is_lookup(&frame.method)) => Purpose::Lookup,
        _ if !table.is_empty() => Purpose::Key,
        _ => Purpose::Value,
    };
    Reader {
        site: frames[site].clone(),
        purpose,
        count: 0,
        first_hashes: 0,
        frames: frames.to_vec(),
        iterated_at: None,
        iteration_site: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HASH: &str = "java.lang.Object.hashCode";
    const PUT: &str = "java.util.HashMap.put";

    fn frames(methods: &[&str]) -> Vec<Frame> {
        let frame = |name: &&str| {
            let (class, method) = name.rsplit_once('.').unwrap();
            Frame { class: class.into(), method: method.into(), file: None, line: Some(1) }
        };
        methods.iter().map(frame).collect()
    }

    fn stack(event: Event, count: u64, methods: &[&str]) -> Stack {
        Stack { class: "K".into(), event, count, frames: frames(methods), truncated: false }
    }

    fn iteration(filler: &str, walk: &[&str]) -> Iteration {
        Iteration { group: "K".into(), filled_at: frames(&[HASH, PUT, filler]), iterated_at: frames(walk) }
    }

    #[test]
    fn readers_that_can_decide_a_result_come_before_busier_ones() {
        let stacks = vec![
            stack(Event::Reread, 900, &[HASH, "java.lang.invoke.MethodType.hashCode", "App.link"]),
            stack(Event::Reread, 500, &[HASH, "java.util.HashMap.hash", "java.util.HashMap.get", "App.ask"]),
            stack(Event::Assign, 5, &[HASH, PUT, "App.first"]),
            stack(Event::Reread, 70, &[HASH, PUT, "com.sun.tools.javac.Lower.tool", "App.main"]),
            stack(Event::Reread, 1, &[HASH, PUT, "App.later"]),
            stack(Event::Reread, 9, &[HASH, PUT, "App.compared"]),
            stack(Event::Assign, 1, &[HASH, PUT, "App.printed"]),
        ];
        let iterator = "java.util.HashMap$KeySet.iterator";
        let iterations = vec![
            iteration("App.compared", &[iterator, "java.util.AbstractSet.equals", "App.check"]),
            iteration("App.printed", &[iterator, "App.print"]),
        ];
        let found = Trace { stacks, iterations }.culprit("K").stacks;
        let methods = Vec::from_iter(found.iter().map(|reader| reader.site.method.as_str()));
        assert_eq!(methods, ["printed", "compared", "later", "first", "tool", "ask", "link"]);
        assert_eq!(found[0].iterated_at, Some(frames(&[iterator, "App.print"])));
    }

    #[test]
    fn no_line_that_can_decide_is_left_out() {
        let fillers = Vec::from_iter((0..200).map(|number| format!("App.fill{number}")));
        let stacks = fillers.iter().map(|filler| stack(Event::Reread, 1, &[HASH, PUT, filler])).collect();
        let iterations = fillers[140..].iter().map(|filler| iteration(filler, &["App.print"])).collect();
        let culprit = Trace { stacks, iterations }.culprit("K");
        assert_eq!((culprit.stacks.iter().flat_map(|it| &it.iterated_at).count(), culprit.omitted_stacks), (60, 140));
    }
}
