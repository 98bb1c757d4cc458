//! The fields that reflection hides, read from the JDK's own table in the heap.

use std::collections::HashMap;
use std::iter::successors;

use crate::heap::objects::{Instance, Objects};
use crate::heap::{Heap, HeapAccess};
use crate::runtime::{Jvm, Klass};
use idhash_header::vm::class_name;
use idhash_report::ClassLayout;

/// The table has a dozen classes.
const MAX_ITEMS: usize = 1024;

/// The names of the hidden fields, by class. `*` stands for all.
type Filters = HashMap<String, Vec<String>>;

/// `reflection` gives the class that holds the table.
pub fn mark_hidden_fields(
    jvm: &Jvm,
    reflection: impl FnOnce() -> Option<Klass>,
    layout: &mut ClassLayout,
) {
    if !layout
        .fields
        .iter()
        .any(|field| class_name::is_of_jdk(&field.declared_in))
    {
        return;
    }
    let heap = Heap::open(jvm, HeapAccess::of(jvm.memory)).ok();
    let Some(filters) = heap
        .zip(reflection())
        .and_then(|(heap, reflection)| read(&heap, reflection))
    else {
        return layout
            .notes
            .push("which of these fields reflection hides could not be read".to_owned());
    };
    for field in layout.fields.iter_mut().filter(|field| !field.injected) {
        let mut names = filters.get(&field.declared_in).into_iter().flatten();
        field.hidden |= names.any(|name| name == "*" || *name == field.name);
    }
}

fn read(heap: &Heap, reflection: Klass) -> Option<Filters> {
    let (objects, classes) = (heap.objects(), &heap.jvm.classes);
    let field = classes
        .declared(reflection)?
        .fields
        .into_iter()
        .find(|field| field.name == "fieldFilterMap")?;
    let filter = |(class, names): (Instance, Instance)| {
        Some((
            classes.name(objects.mirrored(class.address)?)?,
            strings_in(objects, &names)?,
        ))
    };
    let read = || {
        let map = objects
            .at(objects.in_field(objects.mirror_of(reflection)? + u64::from(field.offset))?)?;
        entries(objects, &map)?
            .into_iter()
            .map(filter)
            .collect::<Option<HashMap<_, _>>>()
    };
    let mut filters = heap.collections.between(read).ok()??;
    if heap.jvm.object_format().ok()?.release == 8 {
        // The VM itself leaves this one out.
        filters
            .entry("java.lang.Throwable".to_owned())
            .or_default()
            .push("backtrace".to_owned());
    }
    Some(filters)
}

/// Those that are not null.
fn elements(objects: Objects, array: &Instance) -> Option<Vec<Instance>> {
    let ((base, width), (_, length)) = array.class.elements().zip(objects.measure(array))?;
    let places = (0..u64::from(length))
        .take(MAX_ITEMS)
        .map(|index| array.address + base + index * width);
    let addresses = places
        .map(|place| objects.in_field(place))
        .collect::<Option<Vec<_>>>()?;
    addresses
        .into_iter()
        .filter(|&address| address != 0)
        .map(|address| objects.at(address))
        .collect()
}

/// Of a `HashMap`, or of `Map.of`, whose table holds keys and values in turns.
fn entries(objects: Objects, map: &Instance) -> Option<Vec<(Instance, Instance)>> {
    let cells = elements(objects, &objects.follow(map, "table")?)?;
    if !objects.is_a(map, "java.util.HashMap") {
        return Some(
            cells
                .chunks_exact(2)
                .map(|pair| (pair[0].clone(), pair[1].clone()))
                .collect(),
        );
    }
    let nodes = cells
        .into_iter()
        .flat_map(|first| successors(Some(first), |node| objects.follow(node, "next")));
    let entries = nodes.take(MAX_ITEMS).map(|node| {
        objects
            .follow(&node, "key")
            .zip(objects.follow(&node, "value"))
    });
    entries
        .collect::<Option<Vec<_>>>()
        .filter(|all| objects.get(map, "size") == Some(all.len() as u32))
}

/// Of an array, or of `Set.of`, which has either an array or two fields.
fn strings_in(objects: Objects, names: &Instance) -> Option<Vec<String>> {
    let items = match (names.class.elements(), objects.place(names, "elements")) {
        (Some(_), _) => elements(objects, names)?,
        (None, Some(_)) => elements(objects, &objects.follow(names, "elements")?)?,
        (None, None) => [objects.follow(names, "e0")?]
            .into_iter()
            .chain(objects.follow(names, "e1"))
            .collect(),
    };
    items
        .iter()
        .filter(|item| item.class.name == "java.lang.String")
        .map(|item| objects.string(item))
        .collect()
}
