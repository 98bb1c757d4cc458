//! What a dump leaves out of the JDK's classes: the fields that the VM injects, and `@Contended` padding.
//!
//! `idhash layout` shows both for a running JVM, and is the source of these tables.

use std::ops::RangeInclusive;

use idhash_header::layout::{Class, Field};

const ALL: RangeInclusive<u32> = 0..=u32::MAX;

const fn since(release: u32) -> RangeInclusive<u32> {
    release..=u32::MAX
}

/// Each field is a descriptor and a name. A class that declares a field of that name does without the injected one.
const INJECTED: &[(&str, RangeInclusive<u32>, &str)] = &[
    (
        "java.lang.Class",
        ALL,
        "J:klass J:arrayKlass I:oopSize I:staticOopCount L:protectionDomain L:signers",
    ),
    ("java.lang.Class", since(11), "L:sourceFile"),
    ("java.lang.Class", 0..=8, "L:initLock"),
    ("java.lang.Class", since(21), "L:initLock"),
    ("java.lang.ClassLoader", ALL, "J:loaderData"),
    ("java.lang.InternalError", since(14), "Z:duringUnsafeAccess"),
    ("java.lang.Module", ALL, "J:moduleEntry"),
    ("java.lang.StackFrameInfo", ALL, "S:version"),
    ("java.lang.String", since(17), "B:flags"),
    (
        "java.lang.Thread",
        since(19),
        "J:jvmtiState I:disableCount S:jfrEpoch Z:inTransition",
    ),
    ("java.lang.VirtualThread", since(24), "J:objectWaiter"),
    (
        "java.lang.invoke.CallSite",
        since(11),
        "J:context J:context",
    ),
    ("java.lang.invoke.MemberName", ALL, "J:vmindex"),
    (
        "java.lang.invoke.MemberName",
        0..=8,
        "J:vmtarget L:vmloader",
    ),
    (
        "java.lang.invoke.MethodHandleNatives$CallSiteContext",
        ALL,
        "J:vmdependencies",
    ),
    (
        "java.lang.invoke.MethodHandleNatives$CallSiteContext",
        since(12),
        "J:last_cleanup",
    ),
    (
        "java.lang.invoke.ResolvedMethodName",
        ALL,
        "J:vmtarget L:vmholder",
    ),
    ("java.lang.reflect.Field", since(27), "I:jfrEpoch"),
    ("jdk.internal.reflect.ConstantPool", since(26), "L:vmholder"),
    (
        "jdk.internal.vm.StackChunk",
        ALL,
        "J:pc I:maxThawingSize B:flags L:cont",
    ),
    ("jdk.internal.vm.StackChunk", since(24), "B:lockStackSize"),
    (
        "jdk.internal.vm.StackChunk",
        since(26),
        "Z:atKlassInit Z:hasArgsAtTop",
    ),
];

/// The fields of the class's one padded group. `*` is for padding around the whole class.
const CONTENDED: &[(&str, RangeInclusive<u32>, &str)] = &[
    (
        "java.lang.Thread",
        0..=18,
        "threadLocalRandomSeed threadLocalRandomProbe threadLocalRandomSecondarySeed",
    ),
    (
        "java.util.concurrent.ConcurrentHashMap$CounterCell",
        ALL,
        "*",
    ),
    ("java.util.concurrent.Exchanger$Node", 0..=23, "*"),
    ("java.util.concurrent.Exchanger$Slot", ALL, "*"),
    ("java.util.concurrent.ForkJoinPool", 0..=8, "*"),
    (
        "java.util.concurrent.ForkJoinPool",
        since(9),
        "ctl parallelism",
    ),
    ("java.util.concurrent.ForkJoinPool$WorkQueue", 0..=16, "*"),
    (
        "java.util.concurrent.ForkJoinPool$WorkQueue",
        17..=18,
        "top source nsteals",
    ),
    (
        "java.util.concurrent.ForkJoinPool$WorkQueue",
        19..=21,
        "top access phase source nsteals",
    ),
    (
        "java.util.concurrent.ForkJoinPool$WorkQueue",
        since(22),
        "top phase stackPred source nsteals parking",
    ),
    (
        "java.util.concurrent.SubmissionPublisher$BufferedSubscription",
        ALL,
        "* demand waiting",
    ),
    ("java.util.concurrent.atomic.Striped64$Cell", ALL, "*"),
];

fn words<'t>(
    table: &'t [(&str, RangeInclusive<u32>, &str)],
    class: &'t str,
    release: u32,
) -> impl Iterator<Item = &'t str> {
    let rows = table
        .iter()
        .filter(move |(name, releases, _)| *name == class && releases.contains(&release));
    rows.flat_map(|(_, _, words)| words.split(' '))
}

/// Whether any release hides something in this class.
pub fn is_listed(class: &str) -> bool {
    INJECTED
        .iter()
        .chain(CONTENDED)
        .any(|(name, ..)| *name == class)
}

pub fn is_padded_whole(class: &str, release: u32) -> bool {
    words(CONTENDED, class, release).any(|word| word == "*")
}

pub fn restore(class: &mut Class, release: u32) {
    for name in words(CONTENDED, &class.name, release) {
        class
            .fields
            .iter_mut()
            .filter(|field| field.name == name)
            .for_each(|field| field.contended = Some(1));
    }
    for (descriptor, name) in
        words(INJECTED, &class.name, release).filter_map(|word| word.split_once(':'))
    {
        if class
            .fields
            .iter()
            .all(|field| field.injected || field.name != name)
        {
            class.fields.push(Field {
                injected: true,
                ..Field::unplaced(name, descriptor)
            });
        }
    }
}
