//! A shortest chain of strong references from a root to an object, found without JVMTI, which would hash the chain.

use std::collections::HashMap;
use std::rc::Rc;

use super::Paused;
use super::kinds::{Kind, Kinds, Seen};
use super::threads::JavaThread;
use super::walk::Visitor;
use crate::hotspot::memory::{self, load};
use crate::jvmti::Result;
use crate::layout;
use crate::vm::class_name;

/// The heap is mapped in blocks of this many bytes, since it can be sparse in a huge address space.
const BLOCK_BYTES: u64 = 1 << 20;
const BLOCK_WORDS: usize = (BLOCK_BYTES / 8 / 64) as usize;

/// The steps shown at each end of a long path.
const SHOWN_STEPS: usize = 24;

/// A bit for each address where an object begins that has not been reached yet.
#[derive(Default)]
struct Starts {
    blocks: HashMap<u64, usize>,
    bits: Vec<Box<[u64; BLOCK_WORDS]>>,
    last: Option<(u64, usize)>,
}

impl Starts {
    #[inline]
    fn bit(&mut self, address: u64, create: bool) -> Option<(&mut u64, u64)> {
        let block = address / BLOCK_BYTES;
        if self.last.is_none_or(|(last, _)| last != block) {
            if create && !self.blocks.contains_key(&block) {
                self.blocks.insert(block, self.bits.len());
                self.bits.push(Box::new([0; BLOCK_WORDS]));
            }
            self.last = Some((block, *self.blocks.get(&block)?));
        }
        let index = address % BLOCK_BYTES / 8;
        Some((&mut self.bits[self.last?.1][index as usize / 64], 1 << (index % 64)))
    }

    /// Whether an object begins there that had not been reached. Only once.
    #[inline]
    fn take(&mut self, address: u64) -> bool {
        let found = self.bit(address, false).filter(|(word, bit)| address.is_multiple_of(8) && **word & bit != 0);
        found.map(|(word, bit)| *word &= !bit).is_some()
    }
}

struct Mapper<'m> {
    paused: &'m Paused<'m>,
    starts: Starts,
    mirrors: Vec<u64>,
}

impl Visitor for Mapper<'_> {
    #[inline]
    fn visit(&mut self, seen: Seen, kinds: &[Kind]) {
        let address = self.paused.references.canonical(seen.address);
        self.starts.bit(address, true).into_iter().for_each(|(word, bit)| *word |= bit);
        if kinds[seen.kind].name == "java.lang.Class" {
            self.mirrors.push(address);
        }
    }
}

/// The strong references of one class's instances.
enum Edges {
    Fields(Vec<(u64, String)>),
    Elements { base: u64 },
}

struct Node {
    address: u64,
    /// An index into the nodes or, for an object that a root holds, into the roots.
    from: u32,
    is_rooted: bool,
}

pub struct Graph<'g> {
    paused: &'g Paused<'g>,
    unreached: Starts,
    mirrors: Vec<u64>,
    kinds: Kinds,
    edges: Vec<Rc<Edges>>,
    roots: Vec<String>,
    /// In the order reached. Objects without references are left out, unless they are wanted.
    nodes: Vec<Node>,
    max_nodes: usize,
    /// The node of each wanted object, once reached.
    wanted: HashMap<u64, Option<usize>>,
    missing: usize,
}

impl<'g> Graph<'g> {
    /// The search will take no more than `budget` bytes.
    pub fn of(paused: &'g Paused<'g>, budget: u64) -> Result<Graph<'g>> {
        let parts = paused.walk(|| Mapper { paused, starts: Starts::default(), mirrors: Vec::new() })?;
        let mut all = Starts::default();
        let mut mirrors = Vec::new();
        for mapper in parts.into_iter().map(|part| part.visitor) {
            for (&block, &index) in &mapper.starts.blocks {
                all.bit(block * BLOCK_BYTES, true);
                let merged = &mut all.bits[all.blocks[&block]];
                merged.iter_mut().zip(mapper.starts.bits[index].iter()).for_each(|(word, more)| *word |= more);
            }
            mirrors.extend(mapper.mirrors);
        }
        Ok(Graph {
            paused,
            unreached: all,
            mirrors,
            kinds: Kinds::new(),
            edges: Vec::new(),
            roots: Vec::new(),
            nodes: Vec::new(),
            // A vector can be twice as large as its content.
            max_nodes: (budget as usize / size_of::<Node>() / 2).min(u32::MAX as usize),
            wanted: HashMap::new(),
            missing: 0,
        })
    }

    /// For each target, its path or why there is none.
    pub fn paths(mut self, threads: &[JavaThread], targets: &[u64]) -> Vec<Result<Vec<String>>> {
        self.wanted = targets.iter().map(|&target| (target, None)).collect();
        self.missing = self.wanted.len();
        self.add_static_roots();
        for thread in threads {
            let name = thread.name(self.paused).name.unwrap_or_default();
            thread
                .mounted
                .into_iter()
                .chain(thread.object)
                .for_each(|object| self.add_root(object, || format!("thread \"{name}\"")));
        }
        let searched = self.search(0);
        // Only frame maps could tell a live local from a leftover, so stacks come last and are labelled as what they are.
        for thread in threads.iter().filter(|_| self.missing > 0).collect::<Vec<_>>() {
            self.add_stack_roots(thread);
        }
        self.search(searched);

        let reason = match self.nodes.len() < self.max_nodes {
            true => {
                "no static field or thread leads to it: it is garbage, or only weak references, native code, the \
                     JVM or a parked virtual thread hold it"
            }
            false => "the search stopped, since it would take too much of the free memory",
        };
        let nodes: Vec<_> = targets.iter().map(|target| self.wanted[target]).collect();
        nodes.into_iter().map(|node| node.map(|node| self.path_to(node)).ok_or_else(|| reason.to_owned())).collect()
    }

    fn add_static_roots(&mut self) {
        let paused = self.paused;
        let mut classes: Vec<_> =
            self.mirrors.iter().filter_map(|&mirror| Some((mirror, paused.mirrored(mirror)?))).collect();
        // Of two equally short paths, the application's own is the more telling.
        classes.sort_by_cached_key(|(_, (_, name))| (class_name::is_of_jdk(name), name.clone()));
        for (mirror, (klass, name)) in classes.into_iter().filter(|(_, (_, name))| !name.ends_with("[]")) {
            let fields = paused.hotspot.declared(klass).into_iter().flat_map(|class| class.fields);
            for field in fields.filter(|field| field.is_static && field.kind() == layout::Kind::Reference) {
                if let Some(object) = paused.references.in_field(mirror + u64::from(field.offset)) {
                    self.add_root(object, || format!("static {name}.{}", field.name));
                }
            }
            if self.wanted.contains_key(&mirror) {
                self.add_root(mirror, || format!("loaded class {name}"));
            }
        }
    }

    fn add_stack_roots(&mut self, thread: &JavaThread) {
        let (paused, frames) = (self.paused, &thread.frames);
        let label = || format!("a slot in the stack of thread \"{}\"", thread.name(paused).name.unwrap_or_default());
        for word in memory::read_vec::<u64>(frames.start, (frames.end - frames.start) as usize / 8).unwrap_or_default()
        {
            self.add_root(paused.references.canonical(word), label);
            if paused.references.width() == 4 {
                let halves = [word & 0xffff_ffff, word >> 32].map(|half| paused.references.decode(half));
                halves.into_iter().flatten().for_each(|object| self.add_root(object, label));
            }
        }
    }

    fn add_root(&mut self, address: u64, label: impl FnOnce() -> String) {
        if self.reach(address, self.roots.len(), true) {
            self.roots.push(label());
        }
    }

    /// Makes a node of the object, if it is a real one that is new and worth it.
    #[inline]
    fn reach(&mut self, address: u64, from: usize, is_rooted: bool) -> bool {
        if self.nodes.len() >= self.max_nodes || !self.unreached.take(address) {
            return false;
        }
        let Some((seen, edges)) = self.parse(address) else { return false };
        let wanted =
            (seen.word & self.paused.hotspot.unhashed_mask != 1).then(|| self.wanted.get_mut(&address)).flatten();
        if let Some(node) = wanted {
            *node = Some(self.nodes.len());
            self.missing -= 1;
        } else if matches!(&*edges, Edges::Fields(fields) if fields.is_empty()) {
            return false;
        }
        self.nodes.push(Node { address, from: from as u32, is_rooted });
        true
    }

    /// `address` is one where the walk saw an object.
    #[inline]
    fn parse(&mut self, address: u64) -> Option<(Seen, Rc<Edges>)> {
        // SAFETY: callers pass only addresses that `Starts` held, in the same pause.
        let seen = unsafe { self.kinds.parse(self.paused, address, u64::MAX) }?;
        while self.edges.len() <= seen.kind {
            self.edges.push(Rc::new(edges_of(self.paused, &self.kinds.all[self.edges.len()])));
        }
        Some((seen, self.edges[seen.kind].clone()))
    }

    /// Calls `visit` with the position and the target of each reference in the object, until it returns false.
    #[inline]
    fn each_reference(paused: &Paused, seen: &Seen, edges: &Edges, mut visit: impl FnMut(usize, u64) -> bool) {
        let (references, width) = (&paused.references, paused.references.width());
        let follow = |(position, offset): (usize, u64)| {
            let place = seen.address + offset;
            // SAFETY: inside an object that the walk saw, at an offset that its class gives a reference.
            let bits = (offset + width <= seen.size)
                .then(|| unsafe { if width == 4 { load::<u32>(place).into() } else { load(place) } });
            bits.and_then(|bits| references.decode(bits))
                .filter(|&target| target != 0)
                .is_none_or(|target| visit(position, references.current(target)))
        };
        match edges {
            Edges::Fields(fields) => fields.iter().map(|(offset, _)| *offset).enumerate().all(follow),
            Edges::Elements { base } => {
                (0..u64::from(seen.length)).map(|index| base + index * width).enumerate().all(follow)
            }
        };
    }

    /// Breadth first, from this node on. Gives the first node that is left to expand.
    fn search(&mut self, mut next: usize) -> usize {
        while next < self.nodes.len() && self.missing > 0 {
            if let Some((seen, edges)) = self.parse(self.nodes[next].address) {
                Self::each_reference(self.paused, &seen, &edges, |_, target| {
                    self.reach(target, next, false);
                    true
                });
            }
            next += 1;
        }
        next
    }

    fn path_to(&mut self, mut node: usize) -> Vec<String> {
        let mut steps: Vec<(String, u64)> = Vec::new();
        while !self.nodes[node].is_rooted {
            let (target, from) = (self.nodes[node].address, self.nodes[node].from as usize);
            let step = self.step(self.nodes[from].address, target).unwrap_or_default();
            match steps.last_mut().filter(|(last, _)| *last == step) {
                Some((_, times)) => *times += 1,
                None => steps.push((step, 1)),
            }
            node = from;
        }
        steps.push((self.roots[self.nodes[node].from as usize].clone(), 1));
        let spell = |(step, times)| if times == 1 { step } else { format!("{step} ({times} times)") };
        let mut steps: Vec<String> = steps.into_iter().rev().map(spell).collect();
        if let Some(hidden @ 2..) = steps.len().checked_sub(2 * SHOWN_STEPS) {
            steps.splice(SHOWN_STEPS..SHOWN_STEPS + hidden, [format!("({hidden} more steps)")]);
        }
        steps
    }

    fn step(&mut self, from: u64, target: u64) -> Option<String> {
        let (seen, edges) = self.parse(from)?;
        let mut found = 0;
        Self::each_reference(self.paused, &seen, &edges, |position, referenced| {
            found = position;
            referenced != target
        });
        Some(match &*edges {
            Edges::Fields(fields) => fields.get(found)?.1.clone(),
            Edges::Elements { .. } => format!("{}[{found}]", self.kinds.all[seen.kind].name.strip_suffix("[]")?),
        })
    }
}

fn edges_of(paused: &Paused, kind: &Kind) -> Edges {
    let is_weak =
        |class: &str, field: &str| class == "java.lang.ref.Reference" && matches!(field, "referent" | "discovered");
    if let Some((base, _)) = kind.elements() {
        let name = paused.hotspot.classes.internal_name(kind.klass).unwrap_or_default();
        let holds_references = name.starts_with("[L") || name.starts_with("[[");
        return if holds_references { Edges::Elements { base } } else { Edges::Fields(Vec::new()) };
    }
    let mut fields = Vec::new();
    for class in paused.hierarchy(kind.klass).iter() {
        let strong = class
            .instance_fields()
            .filter(|field| field.kind() == layout::Kind::Reference && !is_weak(&class.name, &field.name));
        fields.extend(strong.map(|field| (field.offset.into(), format!("{}.{}", class.name, field.name))));
    }
    Edges::Fields(fields)
}
