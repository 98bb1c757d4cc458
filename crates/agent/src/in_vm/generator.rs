//! The VM's hash generators: reading their state, and making the VM draw a chosen value.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use super::error::{Error, Result};
use super::library::{Kind, Library};
use super::memory::load;
use super::moves::address_of;
use crate::jvmti::{Jni, Object};
use idhash_header::hash::judge::{Inputs, Shared};
use idhash_header::hash::strategy::{Strategy, Xorshift};
use idhash_header::hash::stream::Search;
use idhash_hotspot::memory::Symbols;
use idhash_hotspot::runtime::tables::Tables;
use idhash_hotspot::runtime::{self, Jvm};

/// The bytes around a thread's `JNIEnv` that are searched for its xorshift. Both are members of one `JavaThread`.
const SEARCH_BEFORE: u64 = 384;
const SEARCH_WORDS: usize = 160;

/// How many chosen values are kept, for a thread that loses a race to one of them.
const CHOSEN_KEPT: usize = 1 << 16;

/// The latest values that the VM was made to draw, in a ring. They are in no thread's stream.
static CHOSEN: [AtomicU32; CHOSEN_KEPT] = [const { AtomicU32::new(0) }; CHOSEN_KEPT];
static CHOSEN_COUNT: AtomicUsize = AtomicUsize::new(0);

/// `JVM_IHashCode`.
pub type HashFunction = for<'a> extern "system" fn(Jni<'a>, Option<Object<'a>>) -> u32;

pub struct Generators {
    /// Hashes an object, as Java code would.
    pub hash: HashFunction,
    flag: u64,
    /// The addresses of the seed, the random word and the counter.
    shared: [u64; 3],
    /// Stands in for those three where libjvm has no symbols.
    recovered: &'static [AtomicU32; 3],
    pub shared_is_exact: bool,
    pub stripped: bool,
    /// From a thread's `JNIEnv` to its xorshift; 0 if that was not found.
    pub(super) xorshift_offset: i64,
    /// A prediction from that offset has come true, so it may be written through.
    pub thread_is_proved: bool,
}

fn missing(name: &str) -> Error {
    runtime::Error::Missing(name.to_owned()).into()
}

/// # Safety
/// `offset` is the `xorshift_offset` of this JVM's generators.
#[inline(always)]
pub(super) unsafe fn xorshift_at(jni: Jni, offset: i64) -> Xorshift {
    // SAFETY: inside the thread's `JavaThread`, as the `JNIEnv` itself is. Only that thread writes its xorshift.
    unsafe {
        jni.raw()
            .byte_offset(offset as isize)
            .cast::<Xorshift>()
            .read()
    }
}

/// Sets `-XX:hashCode`.
pub fn set_strategy(tables: &Tables, value: i32) -> Result<()> {
    let flag = tables
        .flag_address("hashCode")
        .ok_or_else(|| missing("hashCode"))?;
    match tables.int_flag("hashCode") {
        Some(present) if present == value => {}
        // SAFETY: a flag is a writable variable of libjvm, at least this wide. Neither value sets a bit of its upper half.
        Some(0..) if value >= 0 => unsafe { (flag as *mut i32).write_volatile(value) },
        _ => return Err(Error::NegativeStrategy),
    }
    Ok(())
}

pub fn hash_function(library: &Library) -> Result<HashFunction> {
    let address = library
        .exported("JVM_IHashCode")
        .ok_or_else(|| missing("JVM_IHashCode"))?;
    // SAFETY: jvm.h declares it as jint (JNIEnv*, jobject), and it accepts null.
    Ok(unsafe { std::mem::transmute::<usize, HashFunction>(address as usize) })
}

impl Generators {
    pub fn read(library: &Library, tables: &Tables) -> Result<Generators> {
        let symbols = library.symbols(Kind::Variable, ["_ZN2os10_rand_seedE", "_ZL5GVars"]);
        let shared = symbols.and_then(|[seed, globals]| {
            let (seed, globals) = (seed?, globals?);
            // The two words are each padded to a cache line of their own.
            let (random_word, counter) = match globals.size {
                192 | 384 => (globals.size / 3, globals.size / 3 * 2),
                272 => (64, 200),
                _ => return None,
            };
            Some([
                seed.address,
                globals.address + random_word,
                globals.address + counter,
            ])
        });
        let mut generators = Generators {
            hash: hash_function(library)?,
            flag: tables
                .flag_address("hashCode")
                .ok_or_else(|| missing("hashCode"))?,
            shared: shared.unwrap_or_default(),
            recovered: Box::leak(Box::default()),
            shared_is_exact: true,
            stripped: symbols.is_none(),
            xorshift_offset: 0,
            thread_is_proved: false,
        };
        if shared.is_none_or(|addresses| {
            addresses
                .iter()
                .any(|&address| tables.memory.get::<u32>(address).is_none())
        }) {
            generators.distrust_shared();
        }
        Ok(generators)
    }

    /// From now on the shared state is recovered from observed values.
    pub(super) fn distrust_shared(&mut self) {
        self.shared = self.recovered.each_ref().map(|word| word.as_ptr() as u64);
        self.shared_is_exact = false;
    }

    /// Hashes `probe`, and finds the thread's xorshift from what that does to its memory.
    pub(super) fn hash_and_locate(&mut self, jni: Jni, probe: Object, jvm: &Jvm) -> u32 {
        let mask = jvm.settings.hash_mask;
        let window = || {
            jvm.memory
                .array::<u32>(jni.raw() as u64 - SEARCH_BEFORE, SEARCH_WORDS as u64)
        };
        let (before, hash, after) = (window(), (self.hash)(jni, Some(probe)), window());
        let (Some(before), Some(after)) = (before, after) else {
            return hash;
        };
        let state = |words: &[u32], at: usize| Xorshift {
            w: words[at],
            x: words[at + 1],
            y: words[at + 2],
            z: words[at + 3],
        };
        let locate = |fits: &dyn Fn(Xorshift, Xorshift) -> bool| {
            let at =
                (0..SEARCH_WORDS - 3).find(|&at| fits(state(&before, at), state(&after, at)))?;
            Some((at as i64 * 4 - SEARCH_BEFORE as i64, state(&before, at)))
        };

        if let Some((offset, untouched)) =
            locate(&|old, new| old != new && old.step() == new && new.w & mask == hash)
        {
            (self.xorshift_offset, self.thread_is_proved) = (offset, true);
            // The application gets the hashes that it would get without the agent.
            self.set_thread(jni, untouched);
        } else {
            // Under another strategy the state never leaves its start. With another formula its words still move up.
            let has_moved_up = |old: Xorshift, new: Xorshift| {
                old.w != old.z
                    && (new.x, new.y, new.z) == (old.y, old.z, old.w)
                    && new.w & mask == hash
            };
            let found = locate(&|old, _| old.is_starting()).or_else(|| locate(&has_moved_up));
            self.xorshift_offset = found.map_or(0, |(offset, _)| offset);
        }
        hash
    }

    /// The present value of `-XX:hashCode`.
    #[inline(always)]
    pub fn flag(&self) -> i64 {
        // SAFETY: a variable of libjvm.
        unsafe { load::<i32>(self.flag) }.into()
    }

    #[inline(always)]
    pub fn strategy(&self) -> Strategy {
        Strategy::of_flag(self.flag())
    }

    #[inline(always)]
    pub fn shared(&self) -> Shared {
        // SAFETY: variables of libjvm that were readable at the start, or our own.
        unsafe {
            Shared {
                seed: load(self.shared[0]),
                random_word: load(self.shared[1]),
                counter: load(self.shared[2]),
            }
        }
    }

    pub(super) fn recover(&self, state: Shared) {
        for (word, value) in
            self.recovered
                .iter()
                .zip([state.seed, state.random_word, state.counter])
        {
            word.store(value, Ordering::Relaxed);
        }
    }

    pub fn knows_threads(&self) -> bool {
        self.xorshift_offset != 0
    }

    /// The current thread's xorshift.
    #[inline(always)]
    pub fn thread(&self, jni: Jni) -> Option<Xorshift> {
        // SAFETY: the offset was found.
        self.knows_threads()
            .then(|| unsafe { xorshift_at(jni, self.xorshift_offset) })
    }

    #[inline(always)]
    pub(super) fn inputs(&self, jni: Jni, object: Object) -> Inputs {
        let thread = self.thread(jni).unwrap_or(Xorshift {
            w: 0,
            x: 0,
            y: 0,
            z: 0,
        });
        Inputs {
            address: address_of(object) as i64,
            thread,
            shared: self.shared(),
        }
    }

    fn set_thread(&self, jni: Jni, state: Xorshift) {
        if self.thread_is_proved {
            // SAFETY: as in `xorshift_at`; a prediction has proved the offset.
            unsafe {
                jni.raw()
                    .byte_offset(self.xorshift_offset as isize)
                    .cast::<Xorshift>()
                    .write(state)
            };
        }
    }

    /// Why the VM cannot be made to draw a chosen value, if it cannot.
    pub fn check_steerable(&self) -> Result<()> {
        match self.strategy() {
            Strategy::Xorshift if self.thread_is_proved => Ok(()),
            Strategy::Xorshift => Err(Error::GeneratorNotProved),
            _ => Err(Error::NotSteerable(self.flag())),
        }
    }

    /// Looks for a hash among the values that were chosen lately.
    pub(super) fn find_chosen(&self, hash: u32) -> Search {
        let count = CHOSEN_COUNT.load(Ordering::Acquire);
        if CHOSEN
            .iter()
            .take(count)
            .any(|value| value.load(Ordering::Acquire) == hash)
        {
            Search::Found
        } else if count > CHOSEN_KEPT {
            Search::Inconclusive
        } else {
            Search::Absent
        }
    }

    /// Runs `hash_it` with the thread's generator set to yield `value` next. Tells whether that was drawn.
    pub fn steered<T>(&self, jni: Jni, value: u32, hash_it: impl FnOnce() -> T) -> (T, bool) {
        let Some(own) = self.thread(jni).filter(|_| self.thread_is_proved) else {
            return (hash_it(), false);
        };
        CHOSEN[CHOSEN_COUNT.fetch_add(1, Ordering::AcqRel) % CHOSEN_KEPT]
            .store(value, Ordering::Release);
        let steered = own.yielding(value);
        self.set_thread(jni, steered);
        let result = hash_it();
        let drawn = self.thread(jni) != Some(steered);
        self.set_thread(jni, own);
        (result, drawn)
    }
}
