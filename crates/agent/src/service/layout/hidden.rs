//! The fields that reflection hides. Asking reflection itself would link the class, and hash its `Class` object.

use crate::jvmti::{Class, Jni, Object};
use idhash_header::vm::class_name;

/// The names that the JDK's own table lists for one class.
pub struct Filter(Vec<String>);

impl Filter {
    pub fn of(jni: Jni, class: Class, name: &str) -> Filter {
        let listed = || jni.frame(64, |jni| names(jni, class)).ok()?;
        Filter((class_name::is_of_jdk(name) && name != "java.lang.Object").then(listed).flatten().unwrap_or_default())
    }

    pub fn hides(&self, field: &str) -> bool {
        self.0.iter().any(|name| name == field || name == "*")
    }
}

fn names(jni: Jni, class: Class) -> Option<Vec<String>> {
    let holders = [c"jdk/internal/reflect/Reflection", c"sun/reflect/Reflection"];
    let holder = holders.into_iter().find_map(|name| jni.find_class(name).ok())?;
    let table = jni.static_object(holder, c"fieldFilterMap", c"Ljava/util/Map;")?;
    // A look-up by key would hash the class.
    let is_its =
        |jni: Jni, entry: Object| jni.same(jni.call(entry, c"getKey", c"()Ljava/lang/Object;"), Some(class.object()));
    let entry = jni.find_in(jni.call(table, c"entrySet", c"()Ljava/util/Set;")?, is_its)?;
    let names = jni.elements(jni.call(entry, c"getValue", c"()Ljava/lang/Object;")?)?;
    names.into_iter().map(|name| jni.text_start(name, usize::MAX).map(|(text, _)| text)).collect()
}
