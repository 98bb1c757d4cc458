//! Class loaders, and which classes can never be unloaded.

use super::objects::{Instance, Objects};
use idhash_report::Loader;

/// The loaders that live as long as the JVM does.
const BUILT_IN: [&str; 4] = [
    "jdk.internal.loader.ClassLoaders$AppClassLoader",
    "jdk.internal.loader.ClassLoaders$PlatformClassLoader",
    "sun.misc.Launcher$AppClassLoader",
    "sun.misc.Launcher$ExtClassLoader",
];

/// The loader of a `ClassLoaderData`. The boot loader has no object.
fn object_of(objects: Objects, loader_data: u64) -> Option<Instance> {
    const MEMBER: &str = "ClassLoaderData::_class_loader";
    let tables = objects.heap.jvm.tables;
    let place = loader_data + tables.offset(MEMBER).ok()?;
    objects.at(objects.in_handle(if tables.is_oop(MEMBER) {
        place
    } else {
        objects.memory.pointer(place)?
    })?)
}

/// `None` for the boot loader.
pub fn describe(objects: Objects, loader_data: u64) -> Option<Loader> {
    let loader = object_of(objects, loader_data)?;
    // From JDK 9 on, a loader takes its hash as it is made. Before, a hash could come between two censuses.
    let hash = objects
        .text(&loader, "ClassLoader.nameAndId")
        .and_then(|text| Some(text.rsplit_once(" @")?.1.to_owned()));
    // A hidden class has a `ClassLoaderData` of its own.
    let address = || {
        format!(
            "{:#x}",
            objects
                .get::<u64>(&loader, "ClassLoader.loader_data")
                .unwrap_or(loader_data)
        )
    };
    let name = objects.text(&loader, "java.lang.ClassLoader.name");
    Some(Loader {
        class: loader.class.name.clone(),
        name,
        id: hash.unwrap_or_else(address),
    })
}

/// What keeps the classes of a `ClassLoaderData` loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keeper {
    Jvm,
    Loader,
    /// A hidden class lives by its own `Class` object.
    Mirror,
}

pub fn keeper(objects: Objects, loader_data: u64) -> Keeper {
    let classes = &objects.heap.jvm.classes;
    match object_of(objects, loader_data) {
        Some(loader) if objects.get(&loader, "ClassLoader.loader_data") != Some(loader_data) => {
            Keeper::Mirror
        }
        Some(loader) if BUILT_IN.contains(&loader.class.name.as_str()) => Keeper::Jvm,
        Some(_) => Keeper::Loader,
        None if classes
            .object_class()
            .ok()
            .and_then(|object| classes.loader_data(object))
            == Some(loader_data) =>
        {
            Keeper::Jvm
        }
        None => Keeper::Mirror,
    }
}
