//! The layouts of classes that a running JVM has loaded, found by name. Nothing is loaded for it.

use std::collections::HashMap;

use super::{UNKNOWN_FORM, filters, of_klass};
use crate::heap::{Heap, HeapAccess, loaders};
use crate::memory::Cached;
use crate::runtime::{Jvm, Klass};
use idhash_header::layout::request::Request;
use idhash_header::vm::class_name;
use idhash_protocol::layout::Question;
use idhash_report::render;
use idhash_report::{ClassLayout, Layout, Origin, Vm};

const ACC_INTERFACE: u16 = 0x200;
const LOADERS_NAMED: usize = 3;

struct Loaded<'l> {
    jvm: &'l Jvm<'l>,
    heap: Option<Heap<'l>>,
    /// By the name that `Class.forName` takes.
    by_name: HashMap<String, Vec<Klass>>,
}

/// If a class cannot be laid out, the report has no classes, and its note says why.
pub fn of_loaded(jvm: &Jvm, question: &Question, vm: Vm, origin: Origin) -> Layout {
    let heap = Heap::open(jvm, HeapAccess::of(jvm.memory)).ok();
    let loaded = Loaded {
        jvm,
        heap,
        by_name: by_name(jvm),
    };
    let layouts = question
        .classes
        .iter()
        .map(|text| loaded.describe(text.trim(), question.estimates));
    match layouts.collect::<Result<Vec<_>, _>>() {
        Ok(layouts) => Layout {
            vm,
            origin,
            classes: layouts.concat(),
            notes: Vec::new(),
        },
        Err(problem) => Layout {
            vm,
            origin,
            classes: Vec::new(),
            notes: vec![problem],
        },
    }
}

fn by_name(jvm: &Jvm) -> HashMap<String, Vec<Klass>> {
    let (mut by_name, cached) = (
        HashMap::<String, Vec<Klass>>::new(),
        Cached::new(jvm.memory),
    );
    let classes = jvm.classes.through(&cached);
    for klass in classes.all().unwrap_or_default() {
        if let Some(name) = classes.internal_name(klass) {
            // A hidden class is joined to its address by a plus, and a request has a dot there.
            by_name
                .entry(name.replace(['/', '+'], "."))
                .or_default()
                .push(klass);
        }
    }
    by_name
}

impl Loaded<'_> {
    fn describe(&self, text: &str, estimates: bool) -> Result<Vec<ClassLayout>, String> {
        let request = Request::parse(text)?;
        let is_loaded = |name: &&String| match name.starts_with('[') {
            true => element_class(name).is_none_or(|element| self.by_name.contains_key(element)),
            false => self.by_name.contains_key(*name),
        };
        let name = request
            .names
            .iter()
            .find(is_loaded)
            .ok_or_else(|| self.not_loaded(text))?;
        if name.starts_with('[') {
            return Ok(vec![self.array(name, request.length, estimates)?]);
        }
        let mut alike: Vec<(ClassLayout, Vec<Klass>)> = Vec::new();
        for &klass in &self.by_name[name] {
            let layout = self.instance(klass, estimates)?;
            match alike.iter_mut().find(|(other, _)| *other == layout) {
                Some((_, klasses)) => klasses.push(klass),
                None => alike.push((layout, vec![klass])),
            }
        }
        if self.by_name[name].len() > 1 {
            alike
                .iter_mut()
                .for_each(|(layout, klasses)| layout.notes.push(self.loaders_of(klasses)));
        }
        Ok(alike.into_iter().map(|(layout, _)| layout).collect())
    }

    /// The JVM may have no class for this array yet, so one whose elements are as wide stands in.
    fn array(&self, name: &str, length: u32, estimates: bool) -> Result<ClassLayout, String> {
        let of_references = if self.jvm.settings.compressed_oops {
            "[I"
        } else {
            "[J"
        };
        let stand_in = self
            .by_name
            .get(if name.len() == 2 { name } else { of_references })
            .ok_or(UNKNOWN_FORM)?;
        of_klass(self.jvm, stand_in[0], name, length, estimates)
    }

    fn instance(&self, klass: Klass, estimates: bool) -> Result<ClassLayout, String> {
        let name = self.jvm.classes.internal_name(klass).ok_or(UNKNOWN_FORM)?;
        let flags = self
            .jvm
            .tables
            .get::<u16>(klass.0, "InstanceKlass::_access_flags|Klass::_access_flags");
        if flags.map_err(|error| error.to_string())? & ACC_INTERFACE != 0 {
            return Err(super::is_interface(&class_name::from_internal(&name)));
        }
        let mut layout = of_klass(self.jvm, klass, &name, 0, estimates)?;
        let holders = ["jdk.internal.reflect.Reflection", "sun.reflect.Reflection"];
        let reflection = || {
            holders
                .into_iter()
                .find_map(|holder| self.by_name.get(holder)?.first().copied())
        };
        filters::mark_hidden_fields(self.jvm, reflection, &mut layout);
        Ok(layout)
    }

    fn loaders_of(&self, klasses: &[Klass]) -> String {
        let name = |&klass: &Klass| {
            let data = self.heap.as_ref().zip(self.jvm.classes.loader_data(klass));
            let loader = data.and_then(|(heap, data)| loaders::describe(heap.objects(), data));
            loader.map_or(
                "the boot loader, or one that could not be read".to_owned(),
                |it| render::loader(&it),
            )
        };
        format!(
            "loaded by {}",
            render::few(klasses.iter().map(name), LOADERS_NAMED)
        )
    }

    fn not_loaded(&self, text: &str) -> String {
        let simple = |name: &str| {
            name.rsplit(['.', '$'])
                .next()
                .unwrap_or(name)
                .to_lowercase()
        };
        let mut similar: Vec<String> = self
            .by_name
            .keys()
            .filter(|name| simple(name) == simple(text))
            .cloned()
            .collect();
        similar.sort_unstable();
        let remedy = match similar.is_empty() {
            true => "For a class that it has not used yet, leave out --pid and give its --cp, --java and --flags."
                .to_owned(),
            false => format!("It has {}.", render::few(similar.into_iter(), 5)),
        };
        format!("that JVM has not loaded a class {text}\n{remedy}")
    }
}

/// `java.lang.String` in `[[Ljava.lang.String;`.
fn element_class(array: &str) -> Option<&str> {
    array
        .trim_start_matches('[')
        .strip_prefix('L')?
        .strip_suffix(';')
}
