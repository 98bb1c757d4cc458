//! The VM's hash generators: reading their state, and making the VM draw a chosen value.

use std::sync::atomic::{AtomicU32, Ordering};

use super::library::{Kind, Library};
use super::memory::{self, load};
use crate::hash::judge::Shared;
use crate::hash::strategy::{Strategy, Xorshift};
use crate::jvmti::{Jni, Object, Result};
use crate::memory::Symbols;
use crate::model::tables::Tables;

/// The bytes around a thread's `JNIEnv` that are searched for its xorshift. Both are members of one `JavaThread`.
const SEARCH_BEFORE: u64 = 384;
const SEARCH_WORDS: usize = 160;

/// Stands in for the shared state where libjvm has no symbols: seed, random word and counter.
static RECOVERED: [AtomicU32; 3] = [const { AtomicU32::new(0) }; 3];

/// `JVM_IHashCode`.
pub type HashFunction = for<'a> extern "system" fn(Jni<'a>, Option<Object<'a>>) -> u32;

pub struct Generators {
    /// Hashes an object, as Java code would.
    pub hash: HashFunction,
    flag: u64,
    /// The addresses of the seed, the random word and the counter.
    shared: [u64; 3],
    pub shared_is_exact: bool,
    pub stripped: bool,
    /// From a thread's `JNIEnv` to its xorshift; 0 if that was not found.
    thread: i64,
    /// A prediction from that offset has come true, so it may be written through.
    pub thread_is_proved: bool,
}

/// Sets `-XX:hashCode`.
pub fn set_strategy(tables: &Tables, value: i32) -> Result<()> {
    let flag = tables.flag_address("hashCode").ok_or("this JVM has no flag hashCode")?;
    match tables.int_flag("hashCode") {
        Some(present) if present == value => {}
        // SAFETY: a flag is a writable variable of libjvm, at least this wide. Neither value sets a bit of its upper half.
        Some(0..) if value >= 0 => unsafe { (flag as *mut i32).write_volatile(value) },
        _ => return Err("a negative -XX:hashCode cannot be changed; remove that flag".to_owned()),
    }
    Ok(())
}

pub fn hash_function(library: &Library) -> Result<HashFunction> {
    let address = library.exported("JVM_IHashCode").ok_or("it does not export JVM_IHashCode")?;
    // SAFETY: jvm.h declares it as jint (JNIEnv*, jobject), and it accepts null.
    Ok(unsafe { std::mem::transmute::<usize, HashFunction>(address as usize) })
}

impl Generators {
    pub(super) fn read(library: &Library, tables: &Tables) -> Result<Generators> {
        let symbols = library.symbols(Kind::Variable, ["_ZN2os10_rand_seedE", "_ZL5GVars"]);
        let shared = symbols.and_then(|[seed, globals]| {
            let (seed, globals) = (seed?, globals?);
            // The two words are each padded to a cache line of their own.
            let (random_word, counter) = match globals.size {
                192 | 384 => (globals.size / 3, globals.size / 3 * 2),
                272 => (64, 200),
                _ => return None,
            };
            Some([seed.address, globals.address + random_word, globals.address + counter])
        });
        let mut generators = Generators {
            hash: hash_function(library)?,
            flag: tables.flag_address("hashCode").ok_or("it has no flag hashCode")?,
            shared: shared.unwrap_or_default(),
            shared_is_exact: true,
            stripped: symbols.is_none(),
            thread: 0,
            thread_is_proved: false,
        };
        if shared.is_none_or(|addresses| addresses.iter().any(|&address| memory::read::<u32>(address).is_none())) {
            generators.distrust_shared();
        }
        Ok(generators)
    }

    /// From now on the shared state is recovered from observed values.
    pub(super) fn distrust_shared(&mut self) {
        self.shared = RECOVERED.each_ref().map(|word| word.as_ptr() as u64);
        self.shared_is_exact = false;
    }

    /// Hashes `probe`, and finds the thread's xorshift from what that does to its memory.
    pub(super) fn hash_and_locate(&mut self, jni: Jni, probe: Object, mask: u32) -> u32 {
        let window = || memory::read::<[u32; SEARCH_WORDS]>(jni.raw() as u64 - SEARCH_BEFORE);
        let (before, hash, after) = (window(), (self.hash)(jni, Some(probe)), window());
        let (Some(before), Some(after)) = (before, after) else { return hash };
        let state =
            |words: &[u32], at: usize| Xorshift { w: words[at], x: words[at + 1], y: words[at + 2], z: words[at + 3] };
        let locate = |fits: &dyn Fn(Xorshift, Xorshift) -> bool| {
            let at = (0..SEARCH_WORDS - 3).find(|&at| fits(state(&before, at), state(&after, at)))?;
            Some((at as i64 * 4 - SEARCH_BEFORE as i64, state(&before, at)))
        };

        if let Some((offset, untouched)) = locate(&|old, new| old != new && old.step() == new && new.w & mask == hash) {
            (self.thread, self.thread_is_proved) = (offset, true);
            // The application gets the hashes that it would get without the agent.
            self.set_thread(jni, untouched);
        } else {
            // Under another strategy the state never leaves its start.
            self.thread = locate(&|old, _| old == Xorshift::starting(old.x)).map_or(0, |(offset, _)| offset);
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
            Shared { seed: load(self.shared[0]), random_word: load(self.shared[1]), counter: load(self.shared[2]) }
        }
    }

    pub(super) fn recover(&self, state: Shared) {
        for (word, value) in RECOVERED.iter().zip([state.seed, state.random_word, state.counter]) {
            word.store(value, Ordering::Relaxed);
        }
    }

    pub fn knows_threads(&self) -> bool {
        self.thread != 0
    }

    /// The current thread's xorshift.
    #[inline(always)]
    pub fn thread(&self, jni: Jni) -> Option<Xorshift> {
        // SAFETY: the offset was found.
        self.knows_threads().then(|| unsafe { self.proved_thread(jni) })
    }

    /// # Safety
    /// [`Generators::knows_threads`] holds.
    #[inline(always)]
    pub(super) unsafe fn proved_thread(&self, jni: Jni) -> Xorshift {
        // SAFETY: every JavaThread has its xorshift at this offset from its JNIEnv, and only that thread writes it.
        unsafe { jni.raw().byte_offset(self.thread as isize).cast::<Xorshift>().read() }
    }

    fn set_thread(&self, jni: Jni, state: Xorshift) {
        if self.thread_is_proved {
            // SAFETY: as in `proved_thread`; a prediction has proved the offset.
            unsafe { jni.raw().byte_offset(self.thread as isize).cast::<Xorshift>().write(state) };
        }
    }

    /// Why the VM cannot be made to draw a chosen value, if it cannot.
    pub fn check_steerable(&self) -> Result<()> {
        match self.strategy() {
            Strategy::Xorshift if self.thread_is_proved => Ok(()),
            Strategy::Xorshift => Err("the state of this JVM's hash generator could not be proved".to_owned()),
            _ => Err(format!("hashes can be chosen only under the default strategy, not -XX:hashCode={}", self.flag())),
        }
    }

    /// Runs `hash_it` with the thread's generator set to yield `value` next. Tells whether that was drawn.
    pub fn steered<T>(&self, jni: Jni, value: u32, hash_it: impl FnOnce() -> T) -> (T, bool) {
        let Some(own) = self.thread(jni).filter(|_| self.thread_is_proved) else { return (hash_it(), false) };
        let steered = own.yielding(value);
        self.set_thread(jni, steered);
        let result = hash_it();
        let drawn = self.thread(jni) != Some(steered);
        self.set_thread(jni, own);
        (result, drawn)
    }
}
