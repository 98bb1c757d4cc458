//! What a class or a method is for, as far as its name tells: a hash table, a test runner, a build tool.

fn begins(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether the class is the part of a test framework that calls tests, as opposed to one that tests call.
pub fn is_test_runner(class: &str) -> bool {
    const RUNNERS: [&str; 7] = [
        "org.junit.platform.",
        "org.junit.jupiter.engine.",
        "org.junit.runners.",
        "org.junit.internal.runners.",
        "junit.framework.TestCase",
        "junit.framework.TestSuite",
        "org.testng.internal.",
    ];
    begins(class, &RUNNERS)
}

/// Whether the class belongs to a test framework, a coverage agent or a build tool.
pub fn is_tooling(class: &str) -> bool {
    const TOOLS: [&str; 12] = [
        "org.junit.",
        "junit.",
        "org.opentest4j.",
        "org.apiguardian.",
        "org.testng.",
        "org.jacoco.agent.",
        "org.apache.maven.surefire.",
        "org.codehaus.plexus.classworlds.",
        "org.apache.maven.wrapper.",
        "org.gradle.",
        "worker.org.gradle.",
        "idhash.",
    ];
    begins(class, &TOOLS)
}

/// Whether a JVM with this main class or jar is a build tool's own, and not one that the tool started for tests.
pub fn is_build_tool(main: &str) -> bool {
    let file = main.rsplit('/').next().unwrap_or(main);
    // Gradle starts the probe to learn about a JDK.
    file == "JavaProbe"
        || begins(
            file,
            &[
                "org.codehaus.plexus.classworlds.",
                "org.apache.maven.wrapper.",
                "org.gradle.",
                "gradle-",
            ],
        )
}

/// Whether the class is a hash table, or a set around one.
pub fn is_table(class: &str) -> bool {
    let kinds = [
        "HashMap",
        "HashSet",
        "Hashtable",
        "ImmutableCollections$SetN",
        "ImmutableCollections$MapN",
    ];
    kinds.iter().any(|kind| class.ends_with(kind))
}

/// Whether this method of a table places no key.
pub fn is_lookup(method: &str) -> bool {
    begins(method, &["get", "contains", "remove"])
}
