//! Whose code a class is, and so which step of a path its owner can mend.

use idhash_header::vm::class_name;

use crate::steps::Step;

/// Frameworks and libraries that commonly lie between a root and the application, or keep its data for it.
const LIBRARIES: [&str; 44] = [
    "akka.",
    "ch.qos.logback.",
    "clojure.",
    "com.codahale.",
    "com.fasterxml.",
    "com.github.benmanes.",
    "com.google.common.",
    "com.google.gson.",
    "com.google.inject.",
    "com.google.protobuf.",
    "com.hazelcast.",
    "com.mongodb.",
    "com.mysql.",
    "com.zaxxer.",
    "gnu.trove.",
    "groovy.",
    "io.grpc.",
    "io.lettuce.",
    "io.micrometer.",
    "io.micronaut.",
    "io.netty.",
    "io.opentelemetry.",
    "io.quarkus.",
    "io.reactivex.",
    "io.undertow.",
    "io.vertx.",
    "it.unimi.",
    "jakarta.",
    "kotlin.",
    "kotlinx.",
    "okhttp3.",
    "org.apache.",
    "org.codehaus.",
    "org.eclipse.",
    "org.ehcache.",
    "org.glassfish.",
    "org.h2.",
    "org.hibernate.",
    "org.jboss.",
    "org.jctools.",
    "org.postgresql.",
    "org.springframework.",
    "reactor.",
    "scala.",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Jdk,
    Library,
    Application,
}

impl Owner {
    pub fn of(class: &str) -> Owner {
        if class_name::is_of_jdk(class) {
            Owner::Jdk
        } else if LIBRARIES.iter().any(|prefix| class.starts_with(prefix)) {
            Owner::Library
        } else {
            Owner::Application
        }
    }
}

/// The position of the step that names a path best: the application's own field nearest to the end. Without one it is a
/// library's, and without that the last `ThreadLocal` or static field, or else the root.
pub fn heading(steps: &[Step]) -> usize {
    let ranked = steps
        .iter()
        .enumerate()
        .filter_map(|(position, step)| Some((rank(step)?, position)));
    ranked.max().map_or(0, |(_, position)| position)
}

/// Whose field the step is, if it can name a path at all.
pub fn rank(step: &Step) -> Option<Owner> {
    // Nobody has written the fields of a lambda, or that of an inner class for its outer one.
    let field = step
        .field()
        .filter(|field| !field.name.starts_with("arg$") && !field.name.starts_with("this$"))?;
    let owner = Owner::of(&field.class);
    (owner != Owner::Jdk || field.is_static || matches!(step, Step::ThreadLocal(_)))
        .then_some(owner)
}
