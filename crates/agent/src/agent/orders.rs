//! The natives that a seeded JVM has replaced, so that the seed also decides the salt of `Set.of`, the order of
//! reflected members, and the hashes of hidden classes.

use once_cell::sync::OnceCell;

use super::guard::guarded;
use super::state::{self, LOADED, Loaded, START};
use crate::features::control::hidden;
use crate::features::control::members::Members;
use crate::features::control::orders;
use crate::jvmti::{Jni, Method, Object};
use idhash_hotspot::memory::Symbols;

type Maybe<'a> = Option<Object<'a>>;
type Clock = extern "system" fn(Jni, Object) -> i64;
type ListMembers = for<'a> extern "system" fn(Jni<'a>, Object, u8) -> Maybe<'a>;
type ListClasses = for<'a> extern "system" fn(Jni<'a>, Object) -> Maybe<'a>;
type DefineAnonymous =
    for<'a> extern "system" fn(Jni<'a>, Object, Maybe, Maybe, Maybe) -> Maybe<'a>;
type DefineHidden = for<'a> extern "system" fn(
    Jni<'a>,
    Object,
    Maybe,
    Maybe,
    Maybe,
    Maybe,
    i32,
    i32,
    Maybe,
    u8,
    i32,
    Maybe,
) -> Maybe<'a>;

const ANONYMOUS: &str = "(Ljava/lang/Class;[B[Ljava/lang/Object;)Ljava/lang/Class;";
const HIDDEN: &str = "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;[BIILjava/security/ProtectionDomain;\
                      ZILjava/lang/Object;)Ljava/lang/Class;";
/// Among the flags of `ClassLoader.defineClass0`.
const IS_HIDDEN: i32 = 2;

// Each is set before its replacement is bound.
static ARCHIVE_SEED: OnceCell<Clock> = OnceCell::new();
static NANO_TIME: OnceCell<Clock> = OnceCell::new();
static LIST_METHODS: OnceCell<ListMembers> = OnceCell::new();
static LIST_CONSTRUCTORS: OnceCell<ListMembers> = OnceCell::new();
static LIST_FIELDS: OnceCell<ListMembers> = OnceCell::new();
static LIST_CLASSES: OnceCell<ListClasses> = OnceCell::new();
static DEFINE_ANONYMOUS: OnceCell<DefineAnonymous> = OnceCell::new();
static DEFINE_HIDDEN: OnceCell<DefineHidden> = OnceCell::new();

/// The function to bind in place of this method's, which is at `address`.
pub fn replacement(method: Method, address: u64) -> Option<*const ()> {
    /// # Safety
    /// `F` is the type of the function at `address`, and of `ours`.
    unsafe fn replace<F: Copy>(
        original: &OnceCell<F>,
        address: u64,
        ours: *const (),
    ) -> Option<*const ()> {
        // SAFETY: by the contract above.
        original
            .set(unsafe { std::mem::transmute_copy(&(address as usize)) })
            .ok()
            .map(|()| ours)
    }
    let (
        Loaded {
            jvmti,
            library: libjvm,
            ..
        },
        options,
    ) = (LOADED.get()?, &START.get()?.options);
    options.seed?;
    let is_at = |symbol| libjvm.exported(symbol) == Some(address);
    // JDK 8 binds these before methods have names.
    // SAFETY: jvm.h declares them so.
    unsafe {
        if options.shuffle.methods && is_at("JVM_GetClassDeclaredMethods") {
            return replace(&LIST_METHODS, address, list_methods as *const ());
        } else if options.shuffle.methods && is_at("JVM_GetClassDeclaredConstructors") {
            return replace(&LIST_CONSTRUCTORS, address, list_constructors as *const ());
        } else if options.shuffle.fields && is_at("JVM_GetClassDeclaredFields") {
            return replace(&LIST_FIELDS, address, list_fields as *const ());
        } else if options.shuffle.fields && is_at("JVM_GetDeclaredClasses") {
            return replace(&LIST_CLASSES, address, list_classes as *const ());
        }
    }
    let has_archive_seed = || {
        ["JVM_GetRandomSeedForDumping", "JVM_GetRandomSeedForCDSDump"]
            .iter()
            .any(|it| libjvm.exported(it).is_some())
    };
    // SAFETY: each type is that of a native method with the descriptor beside it.
    unsafe {
        match (
            jvmti.method_name(method).ok()?.as_str(),
            jvmti.method_descriptor(method).ok()?.as_str(),
        ) {
            ("getRandomSeedForDumping" | "getRandomSeedForCDSDump", "()J") => {
                replace(&ARCHIVE_SEED, address, archive_seed as *const ())
            }
            ("nanoTime", "()J") if is_at("JVM_NanoTime") && !has_archive_seed() => {
                replace(&NANO_TIME, address, nano_time as *const ())
            }
            ("defineAnonymousClass0", ANONYMOUS) => {
                replace(&DEFINE_ANONYMOUS, address, define_anonymous as *const ())
            }
            ("defineClass0", HIDDEN) => {
                replace(&DEFINE_HIDDEN, address, define_hidden as *const ())
            }
            _ => None,
        }
    }
}

/// The JDK takes its salt from here, unless this is 0.
extern "system" fn archive_seed(jni: Jni, class: Object) -> i64 {
    guarded(orders::salt)
        .flatten()
        .unwrap_or_else(|| ARCHIVE_SEED.wait()(jni, class))
}

/// Before JDK 15 it takes the salt from the clock.
extern "system" fn nano_time(jni: Jni, class: Object) -> i64 {
    guarded(orders::salt)
        .flatten()
        .unwrap_or_else(|| NANO_TIME.wait()(jni, class))
}

extern "system" fn list_methods<'a>(jni: Jni<'a>, class: Object, only_public: u8) -> Maybe<'a> {
    shuffled(
        jni,
        class,
        Members::Methods,
        LIST_METHODS.wait()(jni, class, only_public),
    )
}

extern "system" fn list_constructors<'a>(
    jni: Jni<'a>,
    class: Object,
    only_public: u8,
) -> Maybe<'a> {
    shuffled(
        jni,
        class,
        Members::Constructors,
        LIST_CONSTRUCTORS.wait()(jni, class, only_public),
    )
}

extern "system" fn list_fields<'a>(jni: Jni<'a>, class: Object, only_public: u8) -> Maybe<'a> {
    shuffled(
        jni,
        class,
        Members::Fields,
        LIST_FIELDS.wait()(jni, class, only_public),
    )
}

extern "system" fn list_classes<'a>(jni: Jni<'a>, class: Object) -> Maybe<'a> {
    shuffled(
        jni,
        class,
        Members::Classes,
        LIST_CLASSES.wait()(jni, class),
    )
}

fn shuffled<'a>(jni: Jni<'a>, class: Object, kind: Members, listed: Maybe<'a>) -> Maybe<'a> {
    // Null comes with an exception, which must stay pending.
    let members = listed?;
    guarded(|| {
        jni.frame(16, |jni| {
            orders::shuffle_members(state::agent()?, jni, class, kind, members)
        })
    });
    Some(members)
}

extern "system" fn define_anonymous<'a>(
    jni: Jni<'a>,
    this: Object,
    host: Maybe,
    bytes: Maybe,
    patches: Maybe,
) -> Maybe<'a> {
    with_seeded_hash(jni, bytes, 0, || {
        DEFINE_ANONYMOUS.wait()(jni, this, host, bytes, patches)
    })
}

extern "system" fn define_hidden<'a>(
    jni: Jni<'a>,
    class: Object,
    loader: Maybe,
    lookup: Maybe,
    name: Maybe,
    bytes: Maybe,
    offset: i32,
    length: i32,
    domain: Maybe,
    initialize: u8,
    flags: i32,
    data: Maybe,
) -> Maybe<'a> {
    with_seeded_hash(
        jni,
        bytes.filter(|_| flags & IS_HIDDEN != 0),
        offset,
        || {
            DEFINE_HIDDEN.wait()(
                jni, class, loader, lookup, name, bytes, offset, length, domain, initialize, flags,
                data,
            )
        },
    )
}

/// The VM hashes a hidden class before it announces it, so the generator is set before the class is defined.
fn with_seeded_hash<'a>(
    jni: Jni<'a>,
    bytes: Maybe,
    offset: i32,
    define: impl FnOnce() -> Maybe<'a>,
) -> Maybe<'a> {
    let choose = || {
        let (agent, bytes) = (state::agent()?, jni.bytes_of(bytes?)?);
        Some((
            agent,
            hidden::choose(agent, jni, bytes.get(usize::try_from(offset).ok()?..)?)?,
        ))
    };
    let Some((agent, chosen)) = guarded(choose).flatten() else {
        return define();
    };
    let class = agent.generators.steered(jni, chosen.hash, define).0?;
    guarded(|| chosen.check(agent, jni, class));
    Some(class)
}
