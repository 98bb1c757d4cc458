//! JVMTI's heap walk, used only for the safepoint that it brings: it is ended in its first callback.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use super::{Class, Error, Jni, Jvmti, Object, Result};

const VISIT_ABORT: i32 = 0x8000;
const SKIP_UNTAGGED: i32 = 0x8;

/// What runs in the JVM's own thread while every Java thread is stopped. It must not call JNI or JVMTI.
type Work<'w> = Option<&'w mut (dyn FnMut() + Send)>;

/// A `jvmtiHeapCallbacks`.
type Callbacks = [*const (); 16];

impl Jvmti {
    /// Runs `work` when a walk from `start` reaches its first object of `class`. Where tags are keyed by identity hash,
    /// this **hashes** that object and the one it is found in.
    pub fn pause_from(
        self,
        start: Object,
        class: Class,
        work: &mut (dyn FnMut() + Send),
    ) -> Result<()> {
        self.follow_references(0, Some(start), Some(class), work)
    }

    /// Runs `work` when a walk from the roots reaches one of `roots`. Where tags are keyed by identity hash, this
    /// **hashes** every root on the way.
    pub fn pause_at_first_of(
        self,
        roots: &[Object],
        work: &mut (dyn FnMut() + Send),
    ) -> Result<()> {
        // If untagged objects were wanted too, the VM would first deoptimise every frame that has optimised one away.
        let tagged = roots.iter().try_for_each(|&root| self.set_tag(root, 1));
        let paused = tagged.and_then(|()| self.follow_references(SKIP_UNTAGGED, None, None, work));
        roots
            .iter()
            .try_for_each(|&root| self.set_tag(root, 0))
            .and(paused)
    }

    fn follow_references(
        self,
        heap_filter: i32,
        start: Option<Object>,
        filter: Option<Class>,
        work: &mut (dyn FnMut() + Send),
    ) -> Result<()> {
        type Word = *const c_void;
        extern "system" fn reached(
            _: i32,
            _: Word,
            _: i64,
            _: i64,
            _: i64,
            _: Word,
            _: Word,
            _: i32,
            work: &mut Work,
        ) -> i32 {
            run_once(work)
        }
        let mut callbacks: Callbacks = [ptr::null(); 16];
        callbacks[1] = reached as *const ();
        let mut work = Some(work);
        // SAFETY: the callback has the specified signature, and this thread is blocked while it uses `work`.
        unsafe {
            jvmti_call!(self, FollowReferences, heap_filter => i32, filter => Option<Class>, start => Option<Object>,
                &callbacks => *const Callbacks, &mut work => *mut Work)
        }
    }

    /// The tag 0 is none. Where tags are keyed by identity hash, this **hashes** the object.
    pub fn set_tag(self, object: Object, tag: i64) -> Result<()> {
        // SAFETY: a live reference.
        unsafe { jvmti_call!(self, SetTag, object => Object, tag => i64) }
    }
}

impl Jni<'_> {
    /// Whether an object that is garbage before `work` is gone after it.
    pub fn frees_garbage(self, work: impl FnOnce() -> Result<()>) -> Result<bool> {
        let garbage = self.new_longs(&[0])?;
        // SAFETY: the weak reference is used only here, and the local one not after it is deleted.
        unsafe {
            let weak = jni_call!(self, NewWeakGlobalRef, garbage.raw());
            self.delete(garbage);
            if self.threw() || weak.is_null() {
                return Err(Error::OutOfReferences);
            }
            let freed = work().map(|()| jni_call!(self, IsSameObject, weak, ptr::null_mut()));
            jni_call!(self, DeleteWeakGlobalRef, weak);
            freed
        }
    }
}

fn run_once(work: &mut Work) -> i32 {
    if let Some(work) = work.take() {
        // After a panic the work has left no result, which its caller reports.
        let _ = catch_unwind(AssertUnwindSafe(work));
    }
    VISIT_ABORT
}
