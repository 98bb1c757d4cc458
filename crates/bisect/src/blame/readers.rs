//! The stacks that read a culprit's hashes: whose line each is, what it does with the hash, and which to mend first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::frames::{self, is_core, is_plumbing};
use super::owner::{Owner, Viewpoint};
use super::places;
use super::remedy::remedy;
use super::sources::Sources;
use crate::runs::ended::Jvm;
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

struct Ranked {
    reader: Reader,
    reach: Reach,
    owner: Owner,
}

impl Trace {
    /// Takes what these JVMs recorded of the groups that are `wanted`, in place of any earlier record of those.
    pub fn replace(&mut self, jvms: Vec<Jvm>, wanted: impl Fn(&str) -> bool) {
        self.stacks.retain(|stack| !wanted(&stack.class));
        self.iterations
            .retain(|iteration| !wanted(&iteration.group));
        for jvm in jvms {
            self.stacks
                .extend(jvm.stacks.into_iter().filter(|stack| wanted(&stack.class)));
            self.iterations.extend(
                jvm.iterations
                    .into_iter()
                    .filter(|iteration| wanted(&iteration.group)),
            );
        }
    }

    /// `confirmed` are the groups of the lines whose walks were shown to decide the result.
    pub fn culprit(
        &self,
        group: &str,
        view: &Viewpoint,
        confirmed: &[String],
        sources: &Sources,
    ) -> Culprit {
        let mut ranked = self.ranked(group, view, confirmed);
        if ranked
            .iter()
            .any(|it| it.owner != Owner::AnotherTest && it.reach != Reach::None)
        {
            ranked.retain(|it| it.owner != Owner::AnotherTest);
        }
        ranked.retain_mut(|it| places::hide_other_tests(&mut it.reader, view));
        let is_in_library = ranked
            .first()
            .is_some_and(|it| places::is_in_library(&it.reader, view, sources));
        let group = Group::parse(group);
        let remedy = remedy(group, ranked.first().map(|it| &it.reader), is_in_library).to_string();
        for it in &mut ranked {
            places::add_own_line(&mut it.reader, view, sources);
        }
        let (stacks, omitted_stacks) = shortlist(
            ranked,
            if view.has_test() {
                MAX_STACKS_OF_A_TEST
            } else {
                MAX_STACKS
            },
        );
        let (source, class, represents) = match group {
            Group::ClassObject(class) => (Source::Hash, "java.lang.Class", Some(class.to_owned())),
            Group::Instances(class) => (Source::Hash, class, None),
            Group::Salt => (Source::ImmutableOrder, group.class(), None),
            Group::Methods(class) => (Source::MethodOrder, class, None),
            Group::Fields(class) => (Source::FieldOrder, class, None),
            Group::Walks(_) => (Source::MapOrder, group.class(), None),
        };
        Culprit {
            source,
            class: class.to_owned(),
            represents,
            remedy,
            stacks,
            omitted_stacks,
        }
    }

    /// The groups whose hashes or orders can reach this test's result, the likeliest first.
    pub fn suspects(&self, view: &Viewpoint) -> Vec<String> {
        let stacks = self
            .stacks
            .iter()
            .map(|stack| (&stack.class, &stack.frames));
        let iterations = self
            .iterations
            .iter()
            .map(|it| (&it.group, &it.iterated_at));
        let near = stacks
            .chain(iterations)
            .filter(|(_, frames)| view.owner(frames) <= Owner::ItsClass);
        let rank = |group: &String| {
            let ranked = self
                .ranked(group, view, &[])
                .into_iter()
                .filter(|it| it.owner <= Owner::ItsClass);
            let best = ranked
                .filter(|it| it.reach != Reach::None)
                // A framework reads many groups on a test's behalf, far below the test's own frame.
                .map(|it| {
                    (
                        it.owner,
                        it.reach,
                        frames::before_runner(&it.reader.frames).len(),
                    )
                })
                .min()?;
            Some((best, group.clone()))
        };
        let groups = HashSet::<_>::from_iter(near.map(|(group, _)| group));
        let mut suspects = Vec::from_iter(groups.into_iter().filter_map(rank));
        suspects.sort();
        suspects.into_iter().map(|(_, group)| group).collect()
    }

    /// The group of each line that walks a table of these culprits' objects, the likeliest first.
    pub fn walking_lines(&self, culprits: &[String], view: &Viewpoint) -> Vec<String> {
        let mut lines = Vec::new();
        for group in culprits.iter().filter(|it| {
            matches!(
                Group::parse(it),
                Group::Instances(_) | Group::ClassObject(_)
            )
        }) {
            for Ranked { reader, .. } in self.ranked(group, view, &[]) {
                let walks = self.walks_after(group, &reader).filter(|walk| {
                    !frames::ignores_order(walk) && view.owner(walk) != Owner::AnotherTest
                });
                for line in reader
                    .iterated_at
                    .iter()
                    .filter(|walk| view.owner(walk) != Owner::AnotherTest)
                    .chain(walks)
                    .filter_map(|walk| frames::walking_line(walk))
                {
                    if !lines.contains(&line) {
                        lines.push(line);
                    }
                }
            }
        }
        lines
    }

    /// The walks over the tables that this stack has filled.
    fn walks_after<'t>(
        &'t self,
        group: &'t str,
        reader: &'t Reader,
    ) -> impl Iterator<Item = &'t Vec<Frame>> {
        let filled_at = frames::before_runner(&reader.frames);
        self.iterations
            .iter()
            .filter(move |it| it.group == group && it.filled_at == filled_at)
            .map(|it| &it.iterated_at)
    }

    fn ranked(&self, group: &str, view: &Viewpoint, confirmed: &[String]) -> Vec<Ranked> {
        let mut by_frames: BTreeMap<&[Frame], Reader> = BTreeMap::new();
        for stack in self
            .stacks
            .iter()
            .filter(|stack| stack.class == group && !stack.frames.is_empty())
        {
            let reader = by_frames
                .entry(&stack.frames)
                .or_insert_with(|| reader(Group::parse(group), &stack.frames));
            reader.count += stack.count;
            reader.first_hashes += if stack.event == Event::Reread {
                0
            } else {
                stack.count
            };
        }
        let is_confirmed = |walk: &[Frame]| {
            frames::walking_line(walk).is_some_and(|line| confirmed.contains(&line))
        };
        let rank = |mut reader: Reader| {
            let merit = |walk: &&Vec<Frame>| {
                (
                    !is_confirmed(walk),
                    frames::ignores_order(walk),
                    view.owner(walk),
                    frames::own(walk).is_none(),
                )
            };
            let walk = self.walks_after(group, &reader).min_by_key(merit).cloned();
            let reach = reach(&reader, walk.as_deref());
            let owner = view.owner(&reader.frames).min(
                walk.as_ref()
                    .map_or(Owner::AnotherTest, |walk| view.owner(walk)),
            );
            if let Some(walk) = walk.filter(|walk| !walk.is_empty()) {
                reader.confirmed = is_confirmed(&walk);
                reader.iteration_site = Some(walk[frames::site(&walk)].clone());
                reader.iterated_at = Some(walk);
            }
            Ranked {
                reader,
                reach,
                owner,
            }
        };
        let mut ranked = Vec::from_iter(by_frames.into_values().map(rank));
        ranked.sort_by_key(
            |Ranked {
                 reader,
                 reach,
                 owner,
             }| {
                let is_foreign = class_name::is_of_jdk(&reader.site.class)
                    || roles::is_tooling(&reader.site.class);
                let is_harmless = (
                    *reach == Reach::None,
                    matches!(reader.purpose, Purpose::Lookup | Purpose::Jdk),
                );
                let is_only_first = reader.first_hashes == reader.count;
                (
                    !reader.confirmed,
                    is_harmless,
                    *owner,
                    is_foreign,
                    *reach,
                    reader.purpose,
                    // A library that lists both picks a constructor by its parameters, and takes methods as they come.
                    reader.lists_constructors(),
                    is_only_first,
                    Reverse(reader.count),
                )
            },
        );
        ranked
    }
}

fn reach(reader: &Reader, walk: Option<&[Frame]>) -> Reach {
    match (reader.purpose, walk) {
        (Purpose::Lookup | Purpose::Jdk, _) => Reach::None,
        (Purpose::DefaultToString, _) => Reach::Text,
        (Purpose::MapOrder, _) if frames::ignores_order(&reader.frames) => Reach::Doubtful,
        (_, Some(walk)) if frames::ignores_order(walk) => Reach::Doubtful,
        (Purpose::MethodOrder | Purpose::FieldOrder | Purpose::MapOrder, _) | (_, Some(_)) => {
            Reach::Order
        }
        (Purpose::Value, _) => Reach::Number,
        (Purpose::Key, None) if !frames::fills_jdk_table(&reader.frames) => Reach::Doubtful,
        _ => Reach::None,
    }
}

/// The stacks to show, and how many are left out. Every line comes once before any comes again through other callers.
fn shortlist(ranked: Vec<Ranked>, most: usize) -> (Vec<Reader>, u64) {
    let mut sites = HashSet::new();
    let (mut ranked, repeats): (Vec<_>, Vec<_>) = ranked
        .into_iter()
        .partition(|it| sites.insert((it.reader.site.clone(), it.reader.purpose)));
    let kept = most.max(
        ranked
            .iter()
            .rposition(|it| it.reach <= Reach::Number)
            .map_or(0, |last| last + 1),
    );
    ranked.extend(repeats);
    let omitted = ranked.len().saturating_sub(kept) as u64;
    (
        ranked.into_iter().take(kept).map(|it| it.reader).collect(),
        omitted,
    )
}

fn reader(group: Group, frames: &[Frame]) -> Reader {
    let site = frames::site_of_read(frames);
    let inner = &frames[..site];
    let is_in = |class: &str, method: &str| {
        inner
            .iter()
            .any(|frame| frame.class == class && frame.method == method)
    };
    let is_machinery =
        |frame: &Frame| Asker::of(&frame.class, &frame.method) == Asker::Jdk && is_core(frame);
    let passing = frames
        .iter()
        .take_while(|it| is_plumbing(it) || it.method == "hashCode" || frames::is_table(it));
    let table = Vec::from_iter(passing.filter(|frame| frames::is_table(frame)));
    let purpose = match group {
        Group::Salt => Purpose::ImmutableOrder,
        Group::Methods(_) => Purpose::MethodOrder,
        Group::Fields(_) => Purpose::FieldOrder,
        Group::Walks(_) => Purpose::MapOrder,
        _ if is_in("java.lang.Object", "toString")
            || is_in("java.util.Objects", "toIdentityString") =>
        {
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
        // Such a group is one line.
        confirmed: purpose == Purpose::MapOrder,
        own_site: None,
        own_path: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::junit_xml::Case;
    use crate::results::roster::Roster;

    const HASH: &str = "java.lang.Object.hashCode";
    const PUT: &str = "java.util.HashMap.put";

    fn frames(methods: &[&str]) -> Vec<Frame> {
        let frame = |name: &&str| {
            let (class, method) = name.rsplit_once('.').unwrap();
            Frame {
                class: class.into(),
                method: method.into(),
                file: None,
                line: Some(1),
            }
        };
        methods.iter().map(frame).collect()
    }

    fn stack(event: Event, count: u64, methods: &[&str]) -> Stack {
        Stack {
            class: "K".into(),
            event,
            count,
            frames: frames(methods),
            truncated: false,
        }
    }

    fn iteration(filler: &str, walk: &[&str]) -> Iteration {
        Iteration {
            group: "K".into(),
            filled_at: frames(&[HASH, PUT, filler]),
            iterated_at: frames(walk),
        }
    }

    #[test]
    fn readers_that_can_decide_a_result_come_before_busier_ones() {
        let stacks = vec![
            stack(
                Event::Reread,
                900,
                &[HASH, "java.lang.invoke.MethodType.hashCode", "App.link"],
            ),
            stack(
                Event::Reread,
                500,
                &[
                    HASH,
                    "java.util.HashMap.hash",
                    "java.util.HashMap.get",
                    "App.ask",
                ],
            ),
            stack(Event::Assign, 5, &[HASH, PUT, "App.first"]),
            stack(
                Event::Reread,
                70,
                &[HASH, PUT, "com.sun.tools.javac.Lower.tool", "App.main"],
            ),
            stack(Event::Reread, 1, &[HASH, PUT, "App.later"]),
            stack(Event::Reread, 9, &[HASH, PUT, "App.compared"]),
            stack(Event::Assign, 1, &[HASH, PUT, "App.printed"]),
        ];
        let iterator = "java.util.HashMap$KeySet.iterator";
        let iterations = vec![
            iteration(
                "App.compared",
                &[iterator, "java.util.AbstractSet.equals", "App.check"],
            ),
            iteration("App.printed", &[iterator, "App.print"]),
        ];
        let found = Trace { stacks, iterations }
            .culprit("K", &Viewpoint::default(), &[], &Sources::default())
            .stacks;
        let methods = Vec::from_iter(found.iter().map(|reader| reader.site.method.as_str()));
        assert_eq!(
            methods,
            [
                "printed", "compared", "later", "first", "tool", "ask", "link"
            ]
        );
        assert_eq!(found[0].iterated_at, Some(frames(&[iterator, "App.print"])));
    }

    #[test]
    fn a_group_that_is_read_near_the_test_is_suspected_before_a_frameworks() {
        let roster = Roster::of(vec![Case {
            class: "AppTest".into(),
            name: "runs".into(),
            ..Case::default()
        }]);
        let listed = |class: &str, callers: &[&str]| Stack {
            class: format!("method-order:{class}"),
            ..stack(Event::Reread, 1, callers)
        };
        let stacks = vec![
            listed(
                "Annotation",
                &["lib.Scanner.scan", "lib.Context.start", "AppTest.runs"],
            ),
            listed("Handler", &["App.find", "AppTest.runs"]),
        ];
        let iterations = Vec::new();
        assert_eq!(
            Trace { stacks, iterations }.suspects(&Viewpoint::of(&roster, 1)),
            ["method-order:Handler", "method-order:Annotation"]
        );
    }

    #[test]
    fn no_line_that_can_decide_is_left_out() {
        let fillers = Vec::from_iter((0..200).map(|number| format!("App.fill{number}")));
        let stacks = fillers
            .iter()
            .map(|filler| stack(Event::Reread, 1, &[HASH, PUT, filler]))
            .collect();
        let iterations = fillers[140..]
            .iter()
            .map(|filler| iteration(filler, &["App.print"]))
            .collect();
        let culprit = Trace { stacks, iterations }.culprit(
            "K",
            &Viewpoint::default(),
            &[],
            &Sources::default(),
        );
        assert_eq!(
            (
                culprit.stacks.iter().flat_map(|it| &it.iterated_at).count(),
                culprit.omitted_stacks
            ),
            (60, 140)
        );
    }
}
