//! What a report says about its JVM, as far as the JVM's own variables tell.

use crate::runtime::Jvm;
use idhash_report::{BitField, Vm};

const MAX_TEXT_BYTES: usize = 4096;

/// The source adds what only it knows: the pid, the uptime, and whether libjvm is stripped.
pub fn describe(jvm: &Jvm) -> Vm {
    let (tables, settings) = (jvm.tables, &jvm.settings);
    let text = |member| {
        jvm.memory
            .c_string(tables.pointer(member).ok()?, MAX_TEXT_BYTES)
            .unwrap_or_default()
            .into()
    };
    let (build, command): (Option<String>, Option<String>) = (
        text("Abstract_VM_Version::_s_internal_vm_info_string"),
        text("Arguments::_java_command"),
    );
    let build = build.unwrap_or_default();
    Vm {
        name: build.split(" (").next().unwrap_or_default().to_owned(),
        version: version(&build).unwrap_or_default().to_owned(),
        pid: None,
        host_pid: None,
        uptime_ms: None,
        main: command.and_then(|command| command.split_whitespace().next().map(str::to_owned)),
        collector: settings
            .collector
            .map(|collector| collector.name().to_owned()),
        strategy: tables.int_flag("hashCode").map(i64::from),
        compact_headers: settings.mark.class.is_some(),
        locking: Some(settings.mark.locking),
        biased_locking: Some(settings.biased_locking),
        monitor_table: Some(settings.mark.monitor_table),
        compressed_oops: settings.compressed_oops,
        compressed_class_pointers: settings.compressed_class_pointers,
        alignment: settings.alignment,
        header_bytes: settings.header_bytes,
        stripped: None,
        mark_word: BitField::of_format(&settings.mark),
    }
}

/// As the property `java.version` has it: without the number of the build, and what follows that.
fn version(build: &str) -> Option<&str> {
    let full = build.rsplit_once(" JRE (").map(|(_, rest)| rest)?;
    // Some vendors put their own name first.
    let full = full.split("), built").next()?.rsplit('(').next()?;
    ["+", "-adhoc", "-b"]
        .into_iter()
        .try_fold(full, |version, mark| version.split(mark).next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_that_of_the_jdk_and_not_of_its_vm() {
        for (jre, expected) in [
            ("1.8.0_412-b08", "1.8.0_412"),
            ("Zulu 8.78-CA) (1.8.0_412-b08", "1.8.0_412"),
            ("28-ea+9-Debian-1", "28-ea"),
        ] {
            let build = format!(
                "OpenJDK 64-Bit Server VM (25.412-b08) for linux-amd64 JRE ({jre}), built on Apr 17 (UTC)"
            );
            assert_eq!(version(&build), Some(expected));
        }
    }
}
