//! `reads=`: the stacks that read the hashes of some groups, and those that iterate the tables which hold them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::CStr;
use std::sync::Mutex;

use once_cell::sync::OnceCell;

use super::callers::{self, Caller};
use super::keys::{Subject, stable_name};
use super::members::Members;
use super::rules::RULES;
use crate::features::{Agent, Result, lock};
use crate::jvmti::{self, Capability, Class, Field, Jni, Jvmti, Method, Object, RawFrame, Value};
use crate::profile::ClassId;
use crate::profile::stacks::MAX_DEPTH;
use idhash_header::hash::group::{EVERY_GROUP, Group};
use idhash_header::mark::Hash;
use idhash_header::vm::roles;
use idhash_report::{Event, Frame, Iteration};

// Finding the table in a frame stops the world, so both sides are rationed.
const MAX_FILLS_PER_STACK: u32 = 2_000;
const MAX_WALKS_PER_STACK: u32 = 2_000;
const MAX_ITERATIONS: usize = 5_000;
/// The frames that tell one place of iteration from another, for that ration.
const WALK_DEPTH: usize = 6;

/// The methods of `Class` whose result does not depend on the order of its members, and how far out they are called.
const SEARCHES: [&str; 6] = [
    "getField",
    "getDeclaredField",
    "getConstructor",
    "getDeclaredConstructor",
    "getConstructor0",
    "newInstance",
];
const SEARCH_DEPTH: usize = 5;

/// The methods that start a walk over a table.
const WALKS: [&str; 12] = [
    "iterator",
    "spliterator",
    "forEach",
    "toArray",
    "toString",
    "keys",
    "elements",
    "keysToArray",
    "valuesToArray",
    "internalWriteEntries",
    "getIterator",
    "writeObject",
];

/// Each kind of table, its views, and the field that leads from a view to the table. A linked table has its own.
const TABLES: [(&str, &[&str], &CStr); 5] = [
    (
        "java/util/HashMap",
        &["KeySet", "Values", "EntrySet"],
        c"this$0",
    ),
    (
        "java/util/IdentityHashMap",
        &["KeySet", "Values", "EntrySet"],
        c"this$0",
    ),
    (
        "java/util/WeakHashMap",
        &["KeySet", "Values", "EntrySet"],
        c"this$0",
    ),
    (
        "java/util/concurrent/ConcurrentHashMap",
        &["KeySetView", "ValuesView", "EntrySetView"],
        c"map",
    ),
    ("java/util/Hashtable", &[], c""),
];

/// What a method with a breakpoint does.
#[derive(Clone, Copy)]
enum Breakpoint {
    HashesEnum,
    /// Lists these members of its receiver.
    Lists(Members),
    MakesImmutable,
    /// Walks its receiver, or the table in this field of it.
    Walks(Option<Field>),
}

struct Tracer {
    /// An environment of its own, for tags that no other job sees.
    tags: Jvmti,
    breakpoints: HashMap<Method, Breakpoint>,
    is_build_tool: bool,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    stack_ids: HashMap<Vec<RawFrame>, usize>,
    stacks: Vec<Vec<Frame>>,
    /// By a table's tag, less one: the groups in it, and the stacks that put them there.
    tables: Vec<HashSet<(ClassId, usize)>>,
    fills: HashMap<(ClassId, usize), u32>,
    walks: HashMap<Vec<RawFrame>, u32>,
    iterations: BTreeSet<(ClassId, usize, usize)>,
}

static TRACER: OnceCell<Tracer> = OnceCell::new();

/// The lists of two members or more that the VM has given, by the name of their class. Reflection keeps them.
static ORDERED_LISTS: Mutex<BTreeSet<(String, Members)>> = Mutex::new(BTreeSet::new());

/// Once the JVM has started.
pub fn begin(agent: &Agent, jni: Jni) -> Result<()> {
    let mut breakpoints = HashMap::new();
    // A JDK has only some of these classes.
    let mut break_in =
        |class: &str, names: &[&str], view: Option<(&CStr, &str)>, kind: Breakpoint| {
            let text = |text: &str| std::ffi::CString::new(text).unwrap_or_default();
            let _ = jni.frame(8, |jni| {
                let field = view.map(|(name, table)| {
                    jni.field(&text(class), name, &text(&format!("L{table};")))
                });
                let kind = field
                    .transpose()
                    .ok()?
                    .map_or(kind, |field| Breakpoint::Walks(Some(field)));
                let methods = agent
                    .jvmti
                    .break_on_methods(jni, &text(class), names)
                    .ok()?;
                breakpoints.extend(methods.into_iter().map(|method| (method, kind)));
                Some(())
            });
        };
    let walks = Breakpoint::Walks(None);
    for (table, views, field) in TABLES {
        break_in(table, &WALKS, None, walks);
        views.iter().for_each(|view| {
            break_in(
                &format!("{table}${view}"),
                &WALKS,
                Some((field, table)),
                walks,
            )
        });
    }
    break_in(
        "java/util/HashSet",
        &["spliterator"],
        Some((c"map", "java/util/HashMap")),
        walks,
    );
    let immutable = |name| format!("java/util/ImmutableCollections${name}");
    for table in ["Set12", "SetN", "MapN"].map(immutable) {
        break_in(&table, &WALKS, None, walks);
        break_in(&table, &["<init>"], None, Breakpoint::MakesImmutable);
    }
    break_in(
        &immutable("MapN$1"),
        &WALKS,
        Some((c"this$0", &immutable("MapN"))),
        walks,
    );
    let shuffle = RULES.get().map(|rules| rules.shuffle).unwrap_or_default();
    let mut break_in_class =
        |names: [&str; 2], kind| break_in("java/lang/Class", &names, None, Breakpoint::Lists(kind));
    if shuffle.methods {
        break_in_class(["getMethods", "getDeclaredMethods"], Members::Methods);
        break_in_class(
            ["getConstructors", "getDeclaredConstructors"],
            Members::Constructors,
        );
    }
    if shuffle.fields {
        break_in_class(["getFields", "getDeclaredFields"], Members::Fields);
    }
    // Where `Enum.hashCode()` keeps its result in a field, later reads never reach the native.
    if jni.field(c"java/lang/Enum", c"hash", c"I").is_ok() {
        break_in(
            "java/lang/Enum",
            &["hashCode"],
            None,
            Breakpoint::HashesEnum,
        );
    }
    let tags = Jvmti::new(agent.vm)?;
    tags.add(&[Capability::TagObjects])?;
    let is_build_tool = agent
        .describe()
        .main
        .is_some_and(|main| roles::is_build_tool(&main));
    let _ = TRACER.set(Tracer {
        tags,
        breakpoints,
        is_build_tool,
        found: Mutex::default(),
    });
    // Under a debugger there are none.
    let _ = agent.jvmti.set_enabled(jvmti::Event::Breakpoint, true);
    Ok(())
}

/// The current stack, if it is to be recorded for this group.
fn wanted_stack(agent: &Agent, jni: Jni, group: &str) -> Option<Vec<RawFrame>> {
    let is_listed = RULES.get()?.reads.contains(group);
    if !is_listed && !wants_every_group() {
        return None;
    }
    let frames = callers::frames(agent, MAX_DEPTH);
    let is_for_application = || match Group::parse(group) {
        // The JDK lists methods on behalf of its caller, as java.beans does.
        Group::Methods(class) | Group::Fields(class) => {
            let mut callers = frames
                .iter()
                .map(|frame| Caller::of(agent, jni, frame.method));
            let is_foreign =
                idhash_header::vm::class_name::is_of_jdk(class) || roles::is_tooling(class);
            !is_foreign
                && callers
                    .find(|it| it.is_application || it.is_runner)
                    .is_some_and(|it| it.is_application)
        }
        Group::Walks(_) => true,
        _ => {
            callers::asker(agent, jni, &frames).is_some_and(|asker| asker.is_application)
                && !callers::table(agent, jni, &frames).is_some_and(|(_, is_lookup)| is_lookup)
        }
    };
    (is_listed || is_for_application()).then_some(frames)
}

fn wants_every_group() -> bool {
    RULES
        .get()
        .is_some_and(|rules| rules.reads.contains(EVERY_GROUP))
        && TRACER.get().is_some_and(|it| !it.is_build_tool)
}

fn wants(group: &str) -> bool {
    wants_every_group() || RULES.get().is_some_and(|rules| rules.reads.contains(group))
}

/// After the object's hash has been read.
pub fn note_read(agent: &Agent, jni: Jni, object: Object, event: Event) {
    let _ = jni.frame(8, |jni| {
        let header = agent
            .objects
            .read_header(jni, object)
            .ok()
            .filter(|header| header.mark.hash != Hash::Absent)?;
        let subject = Subject::of(agent, jni, object, &header)?;
        let frames = wanted_stack(agent, jni, subject.group())?;
        let group = agent.class_names.id_of_name(subject.group());
        agent.stacks.record(jni, group, event, 1);
        let (depth, _) = callers::table(agent, jni, &frames).filter(|(_, is_lookup)| !is_lookup)?;
        TRACER.get()?.note_fill(agent, jni, group, &frames, depth)
    });
}

/// When the VM gives reflection a list of two members or more.
pub(super) fn note_first_listing(agent: &Agent, jni: Jni, class: String, kind: Members) {
    let group = kind.group(&class).to_string();
    if RULES.get().is_some_and(|rules| !rules.reads.is_empty()) {
        note_order(agent, jni, &group);
        lock(&ORDERED_LISTS).insert((class, kind));
    }
}

/// When the order of this group is taken.
pub(super) fn note_order(agent: &Agent, jni: Jni, group: &str) {
    // Reflection also lists all members when it is asked for one.
    let is_search = |frame: &RawFrame| {
        let caller = Caller::of(agent, jni, frame.method);
        caller.class == "java.lang.Class" && SEARCHES.contains(&caller.method.as_str())
    };
    if wanted_stack(agent, jni, group)
        .is_some_and(|frames| !frames.iter().take(SEARCH_DEPTH).any(is_search))
    {
        agent
            .stacks
            .record(jni, agent.class_names.id_of_name(group), Event::Reread, 1);
    }
}

pub fn on_breakpoint(agent: &Agent, jni: Jni, method: Method) -> Option<()> {
    let tracer = TRACER.get()?;
    match *tracer.breakpoints.get(&method)? {
        Breakpoint::HashesEnum
            if !tracer.is_build_tool || !RULES.get()?.reads.contains(EVERY_GROUP) =>
        {
            note_read(agent, jni, agent.jvmti.receiver_at(jni, 0)?, Event::Reread);
        }
        Breakpoint::Lists(kind) => {
            let has_inherited = ["getMethods", "getFields"]
                .contains(&Caller::of(agent, jni, method).method.as_str());
            let class = jni.cast(agent.jvmti.receiver_at(jni, 0)?)?;
            for class in if has_inherited {
                with_supertypes(jni, class)
            } else {
                vec![class]
            } {
                let name = stable_name(agent, jni, class.object())?;
                let group = kind.group(&name).to_string();
                // Otherwise the list has no order, or the VM is asked for it next.
                let has_order = lock(&ORDERED_LISTS).contains(&(name, kind));
                if has_order {
                    note_order(agent, jni, &group);
                }
            }
        }
        Breakpoint::MakesImmutable if wants(&Group::Salt.to_string()) => {
            let frames = callers::frames(agent, MAX_DEPTH);
            // The JDK makes thousands for itself.
            callers::asker(agent, jni, &frames).filter(|asker| asker.is_application)?;
            let group = agent.class_names.id_of_name(&Group::Salt.to_string());
            agent.stacks.record(jni, group, Event::Reread, 1);
            tracer.note_fill(agent, jni, group, &frames, 0);
        }
        Breakpoint::Walks(field) => tracer.note_walk(agent, jni, field)?,
        _ => {}
    }
    Some(())
}

/// Reflection keeps each list, so the VM is not asked again for what a class inherits.
fn with_supertypes<'a>(jni: Jni<'a>, class: Class<'a>) -> Vec<Class<'a>> {
    let (mut all, mut next) = (vec![class], 0);
    while let Some(&class) = all.get(next) {
        // JVMTI tells no interfaces of a class that is yet to be linked.
        let interfaces = jni
            .call(class.object(), c"getInterfaces", c"()[Ljava/lang/Class;")
            .and_then(|it| jni.elements(it));
        let interfaces = interfaces
            .into_iter()
            .flatten()
            .filter_map(|it| jni.cast(it));
        for parent in jni.superclass(class).into_iter().chain(interfaces) {
            if !all
                .iter()
                .any(|known| jni.same(Some(known.object()), Some(parent.object())))
            {
                all.push(parent);
            }
        }
        next += 1;
    }
    all
}

impl Tracer {
    fn stack_id(&self, agent: &Agent, jni: Jni, frames: &[RawFrame]) -> usize {
        if let Some(&id) = lock(&self.found).stack_ids.get(frames) {
            return id;
        }
        // What called the test is the same for all tests.
        let own = frames
            .iter()
            .take_while(|frame| !Caller::of(agent, jni, frame.method).is_runner);
        let named = own
            .map_while(|&frame| agent.stacks.name(jni, frame))
            .collect();
        let mut found = lock(&self.found);
        let id = found.stacks.len();
        found.stacks.push(named);
        *found.stack_ids.entry(frames.to_vec()).or_insert(id)
    }

    /// Marks the table that is the receiver at this depth.
    fn note_fill(
        &self,
        agent: &Agent,
        jni: Jni,
        group: ClassId,
        frames: &[RawFrame],
        depth: usize,
    ) -> Option<()> {
        let fill = (group, self.stack_id(agent, jni, frames));
        take_turn(
            lock(&self.found).fills.entry(fill).or_default(),
            MAX_FILLS_PER_STACK,
        )?;
        let table = agent.jvmti.receiver_at(jni, depth)?;
        let mut tag = self.tags.tag_of(table) as usize;
        if tag == 0 {
            let mut found = lock(&self.found);
            found.tables.push(HashSet::new());
            tag = found.tables.len();
            drop(found);
            self.tags.set_tag(table, tag as i64).ok()?;
        }
        lock(&self.found).tables[tag - 1].insert(fill);
        Some(())
    }

    fn note_walk(&self, agent: &Agent, jni: Jni, field: Option<Field>) -> Option<()> {
        lock(&self.found).tables.first()?;
        let frames = callers::frames(agent, MAX_DEPTH);
        // The place is the application's innermost frames, however many of the JDK's lie inside them.
        let inside = frames
            .iter()
            .position(|frame| Caller::of(agent, jni, frame.method).is_application);
        let place = frames
            .iter()
            .skip(inside.unwrap_or(0))
            .take(WALK_DEPTH)
            .copied()
            .collect();
        take_turn(
            lock(&self.found).walks.entry(place).or_default(),
            MAX_WALKS_PER_STACK,
        )?;
        let receiver = agent.jvmti.receiver_at(jni, 0)?;
        let table = field.map_or(Some(receiver), |field| jni.object_field(receiver, field))?;
        let index = (self.tags.tag_of(table) as usize).checked_sub(1)?;
        if !has_an_order(agent, jni, table) {
            return None;
        }
        let walk = self.stack_id(agent, jni, &frames);
        let Found {
            tables, iterations, ..
        } = &mut *lock(&self.found);
        let room = MAX_ITERATIONS.saturating_sub(iterations.len());
        iterations.extend(
            tables[index]
                .iter()
                .take(room)
                .map(|&(group, fill)| (group, fill, walk)),
        );
        Some(())
    }
}

fn take_turn(taken: &mut u32, most: u32) -> Option<()> {
    (*taken < most).then(|| *taken += 1)
}

/// Whether the table has two keys or more.
fn has_an_order(agent: &Agent, jni: Jni, table: Object) -> bool {
    let names = ["size", "count", "baseCount", "e1"];
    let ask = |jni: Jni| match names
        .into_iter()
        .find_map(|name| agent.jvmti.field_named(jni, table, name))
    {
        Some(Value::Integer(size)) => size > 1,
        // A set of one or two has null or a plain Object in the second place.
        Some(Value::Reference(second)) => {
            second.is_some_and(|it| jni.superclass(jni.class_of(it)).is_some())
        }
        _ => true,
    };
    jni.frame(64, ask).unwrap_or(true)
}

pub(super) fn iterations(agent: &Agent) -> Vec<Iteration> {
    let Some(tracer) = TRACER.get() else {
        return Vec::new();
    };
    let found = lock(&tracer.found);
    let iteration = |&(group, fill, walk): &(ClassId, usize, usize)| Iteration {
        group: agent.class_names.name(group),
        filled_at: found.stacks[fill].clone(),
        iterated_at: found.stacks[walk].clone(),
    };
    found.iterations.iter().map(iteration).collect()
}
