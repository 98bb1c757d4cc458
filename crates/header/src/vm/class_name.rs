//! The spellings of a class's name.

/// From the VM's spelling to that of `Class.getName()`, but with arrays as in source: `[[I` is `int[][]`.
pub fn from_internal(internal: &str) -> String {
    let element = internal.trim_start_matches('[');
    let dimensions = internal.len() - element.len();
    let element = match (dimensions, element) {
        (0, class) => class,
        (_, "Z") => "boolean",
        (_, "B") => "byte",
        (_, "C") => "char",
        (_, "S") => "short",
        (_, "I") => "int",
        (_, "J") => "long",
        (_, "F") => "float",
        (_, "D") => "double",
        (_, class) => class
            .strip_prefix('L')
            .and_then(|name| name.strip_suffix(';'))
            .unwrap_or(class),
    };
    // The VM joins a hidden class to its address with a plus, where Java shows a slash.
    element.replace('/', ".").replace("+0x", "/0x") + &"[]".repeat(dimensions)
}

/// The name without the parts that differ from one run to the next: the address of a hidden class, and the serial
/// numbers of lambdas, proxies and reflection's accessors.
pub fn stable(name: &str) -> String {
    let (element, dimensions) = name.split_at(name.trim_end_matches("[]").len());
    let element = element.split('/').next().unwrap_or(element);
    let unnumbered = element.trim_end_matches(|c: char| c.is_ascii_digit());
    let element = match unnumbered.rsplit('.').next().unwrap_or(unnumbered) {
        simple if simple.ends_with("$$Lambda$") => &unnumbered[..unnumbered.len() - 1],
        "$Proxy" => "$Proxy",
        simple if simple.starts_with("Generated") && simple.ends_with("Accessor") => unnumbered,
        _ => element,
    };
    format!("{element}{dimensions}")
}

/// Whether the JDK's own code can make instances of the class.
pub fn is_of_jdk(name: &str) -> bool {
    const PRIMITIVES: [&str; 8] = [
        "boolean", "byte", "char", "short", "int", "long", "float", "double",
    ];
    ["java.", "javax.", "jdk.", "sun.", "com.sun."]
        .iter()
        .any(|prefix| name.starts_with(prefix))
        || PRIMITIVES.contains(&name.trim_end_matches("[]"))
}

/// Whether this is the class of the `int` arrays with which the collector plugs unused heap, since JDK 19.
pub fn is_filler_array(name: &str) -> bool {
    name.contains("jdk.internal.vm.FillerElement[]") || name.contains("jdk.internal.vm.FillerArray")
}

/// Whether this is the class of a loader that lives as long as the JVM does.
pub fn is_built_in_loader(name: &str) -> bool {
    matches!(
        name,
        "jdk.internal.loader.ClassLoaders$AppClassLoader"
            | "jdk.internal.loader.ClassLoaders$PlatformClassLoader"
            | "sun.misc.Launcher$AppClassLoader"
            | "sun.misc.Launcher$ExtClassLoader"
    )
}

/// Whether objects of this class only stand for unused heap.
pub fn is_filler(name: &str) -> bool {
    is_filler_array(name) || name == "jdk.internal.vm.FillerObject"
}

/// Whether the name fits a pattern in which `*` stands for any text.
pub fn fits(name: &str, pattern: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else {
        return name == pattern;
    };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let rest = name
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last));
    rest.and_then(|rest| {
        middle
            .split('*')
            .try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
    })
    .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_spelled_as_java_spells_them() {
        assert_eq!(from_internal("java/util/Map$Entry"), "java.util.Map$Entry");
        assert_eq!(from_internal("I"), "I");
        assert_eq!(from_internal("[[I"), "int[][]");
        assert_eq!(from_internal("[Ljava/lang/Long;"), "java.lang.Long[]");
        assert_eq!(
            from_internal("a/App$$Lambda+0x00007f0000"),
            "a.App$$Lambda/0x00007f0000"
        );
    }

    #[test]
    fn a_lambda_has_one_stable_name_on_every_release() {
        for name in [
            "a.App$$Lambda$14",
            "a.App$$Lambda$3/0x0000000800c01000",
            "a.App$$Lambda/0x00007f0000",
        ] {
            assert_eq!(stable(name), "a.App$$Lambda");
        }
        assert_eq!(
            stable("jdk.proxy2.$Proxy12[]"),
            stable("com.sun.proxy.$Proxy3[]")
        );
        assert_eq!(stable("a.App$1"), "a.App$1");
    }

    #[test]
    fn stars_stand_for_any_text() {
        for pattern in [
            "com.acme.Key",
            "*",
            "com.*",
            "*Key",
            "com.*.K*y",
            "**acme**",
        ] {
            assert!(fits("com.acme.Key", pattern), "{pattern}");
        }
        for pattern in ["Key", "com.acme.Key*y", "*acme", "com.*x*Key"] {
            assert!(!fits("com.acme.Key", pattern), "{pattern}");
        }
    }
}
