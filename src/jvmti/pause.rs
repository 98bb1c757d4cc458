//! JVMTI's heap walks, used only for the safepoint that they bring: each is ended in its first callback.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use super::{Class, Jni, Jvmti, Object, Result};

const VISIT_ABORT: i32 = 0x8000;

/// What runs in the JVM's own thread while every Java thread is stopped. It must not call JNI or JVMTI.
type Work<'w> = Option<&'w mut (dyn FnMut() + Send)>;

/// A `jvmtiHeapCallbacks`.
type Callbacks = [*const (); 16];

impl Jvmti {
    /// Runs `work` when `FollowReferences` reaches its first object of class `filter`, starting from `start` or else
    /// from the roots. Where tags are keyed by identity hash, this **hashes** that object and the one it is found in.
    pub fn pause_at_reference(
        self,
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
            jvmti_call!(self, FollowReferences, 0 => i32, filter => Option<Class>, start => Option<Object>,
                &callbacks => *const Callbacks, &mut work => *mut Work)
        }
    }

    /// Runs `work` when `IterateThroughHeap` reaches an instance of `class`. It passes over the whole heap, and makes
    /// it parsable first. Where tags are keyed by identity hash, this **hashes** that instance.
    pub fn pause_at_instance(self, class: Class, work: &mut (dyn FnMut() + Send)) -> Result<()> {
        extern "system" fn reached(_: i64, _: i64, _: *const c_void, _: i32, work: &mut Work) -> i32 {
            run_once(work)
        }
        let mut callbacks: Callbacks = [ptr::null(); 16];
        callbacks[0] = reached as *const ();
        let mut work = Some(work);
        // SAFETY: as in `pause_at_reference`.
        unsafe {
            jvmti_call!(self, IterateThroughHeap, 0 => i32, class => Class, &callbacks => *const Callbacks,
                &mut work => *mut Work)
        }
    }

    /// Removes the object's tag. Where tags are keyed by identity hash, this **hashes** it.
    pub fn untag(self, object: Object) -> Result<()> {
        // SAFETY: a live reference.
        unsafe { jvmti_call!(self, SetTag, object => Object, 0 => i64) }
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
                return Err("the JVM has no room for a weak reference".to_owned());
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
