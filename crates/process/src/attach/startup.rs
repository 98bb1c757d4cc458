//! How a JVM was started, for when it publishes no counters.

use std::path::Path;

use crate::os::process::Process;

/// The launcher's options whose value is the next argument.
const TAKE_A_VALUE: [&str; 17] = [
    "-cp",
    "-classpath",
    "--class-path",
    "-p",
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--limit-modules",
    "--add-exports",
    "--add-opens",
    "--add-reads",
    "--patch-module",
    "--enable-native-access",
    "--source",
    "-d",
    "--describe-module",
    "--module-source-path",
];

/// The main class, jar, module or source file on a command line of `java`, unless an argument file may hold it.
pub fn main_of(arguments: &[String]) -> Option<&str> {
    let (launcher, rest) = arguments.split_first()?;
    let mut rest = Path::new(launcher)
        .ends_with("java")
        .then_some(rest)?
        .iter();
    while let Some(argument) = rest.next() {
        if let Some(module) = argument.strip_prefix("--module=") {
            return Some(module);
        } else if TAKE_A_VALUE.contains(&argument.as_str()) {
            rest.next();
        } else if !argument.starts_with('-') {
            return (!argument.starts_with('@')).then_some(argument);
        }
    }
    None
}

/// Whether the last word on the matter disables attaching.
pub fn disables_attach(process: Process) -> bool {
    let last = options(process)
        .into_iter()
        .rfind(|option| option.ends_with("DisableAttachMechanism"));
    last.is_some_and(|option| option.ends_with("+DisableAttachMechanism"))
}

/// Whether the last word on the matter is `-Xrs`. `published` are the options that the JVM itself lists, if any.
pub fn reduces_signals(process: Process, published: &str) -> bool {
    let mut all = options(process).into_iter().chain(words(published));
    let last = all.rfind(|option| option == "-Xrs" || option.ends_with("ReduceSignalUsage"));
    last.is_some_and(|option| !option.ends_with("-ReduceSignalUsage"))
}

/// The words of every place that a JVM takes options from, in the order in which it reads them.
fn options(process: Process) -> Vec<String> {
    let variable = |name| words(&process.variable(name).unwrap_or_default());
    let sources = [
        variable("JAVA_TOOL_OPTIONS"),
        variable("JDK_JAVA_OPTIONS"),
        process.arguments(),
        variable("_JAVA_OPTIONS"),
    ];
    let inline = |option: String| {
        let file = ["@", "-XX:VMOptionsFile=", "-XX:Flags="]
            .iter()
            .find_map(|prefix| option.strip_prefix(prefix));
        match file.and_then(|file| process.read(Path::new(file), 16 << 20).ok()) {
            Some(bytes) => words(&String::from_utf8_lossy(&bytes)),
            None => vec![option],
        }
    };
    // An argument file can name an options file, which can name a flags file.
    sources
        .into_iter()
        .flatten()
        .flat_map(inline)
        .flat_map(inline)
        .flat_map(inline)
        .collect()
}

fn words(text: &str) -> Vec<String> {
    shlex::split(text).unwrap_or_else(|| text.split_whitespace().map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_main_class_is_told_from_option_values_and_arguments() {
        let main = |line: &str| main_of(&words(line)).map(str::to_owned);
        assert_eq!(
            main("/jdk/bin/java -Xmx1g -cp lib --add-opens a/b=c com.acme.App secret").unwrap(),
            "com.acme.App"
        );
        assert_eq!(
            main("java -jar '/my apps/shop.jar' --port 1").unwrap(),
            "/my apps/shop.jar"
        );
        assert_eq!(
            main("java -p mods -m shop/com.acme.App").unwrap(),
            "shop/com.acme.App"
        );
        assert_eq!(
            [
                main("java @options secret"),
                main("javac App.java"),
                main("java -version")
            ],
            [None, None, None]
        );
    }
}
