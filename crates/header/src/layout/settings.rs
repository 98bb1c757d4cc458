//! The settings that `layout --estimates` compares.

use crate::vm::{ObjectFormat, PACKINGS};

pub struct Setting {
    pub name: String,
    /// The flags that ask for it, on its release.
    pub flags: Option<String>,
    pub format: ObjectFormat,
    /// No JVM has it.
    pub projection: bool,
}

/// The VM's own settings, then the same with one thing changed at a time.
pub fn around(own: ObjectFormat, has_flag: impl Fn(&str) -> bool) -> Vec<Setting> {
    let mut settings = vec![Setting {
        name: "this JVM".into(),
        flags: None,
        format: own,
        projection: false,
    }];
    let mut add = |name: &str, flags: Option<&str>, format: ObjectFormat| {
        if settings.iter().all(|setting| setting.format != format) {
            settings.push(Setting {
                name: name.into(),
                flags: flags.map(str::to_owned),
                format,
                projection: false,
            });
        }
    };
    if own.word_bytes == 8 {
        add(
            "compact headers",
            Some(&own.compact_header_flags()),
            own.with_compact_headers(),
        );
        if own.is_compact() {
            add(
                "ordinary headers",
                Some("-XX:-UseCompactObjectHeaders"),
                own.with_class_pointer(true),
            );
        }
        let has_wide_classes = has_flag("UseCompressedClassPointers");
        if has_wide_classes {
            add(
                "compressed class pointers",
                Some("-XX:+UseCompressedClassPointers"),
                own.with_class_pointer(true),
            );
            add(
                "wide class pointers",
                Some("-XX:-UseCompressedClassPointers"),
                own.with_class_pointer(false),
            );
        }
        add(
            "compressed oops",
            Some("-XX:+UseCompressedOops"),
            own.with_compressed_oops(true),
        );
        add(
            "wide oops",
            Some("-XX:-UseCompressedOops"),
            own.with_compressed_oops(false),
        );
        if has_wide_classes {
            let wide = own.with_compressed_oops(false).with_class_pointer(false);
            add(
                "nothing compressed",
                Some("-XX:-UseCompressedOops -XX:-UseCompressedClassPointers"),
                wide,
            );
        }
        for alignment in [8, 16] {
            let flag = format!("-XX:ObjectAlignmentInBytes={alignment}");
            add(
                &format!("alignment {alignment}"),
                Some(&flag),
                ObjectFormat { alignment, ..own },
            );
        }
    }
    for other in PACKINGS
        .map(|release| own.on_release(release))
        .into_iter()
        .filter(|other| !other.packs_like(&own))
    {
        add(&format!("JDK {} packing", other.release), None, other);
    }
    add("32-bit", None, own.with_32_bits());
    settings.push(Setting {
        name: "4-byte header".into(),
        flags: None,
        format: own.with_projected_header(),
        projection: true,
    });
    settings
}
