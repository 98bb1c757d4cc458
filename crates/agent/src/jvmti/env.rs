//! The JVM, a thread's JNI environment, and its frames of local references.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use jni::sys::{self, JNI_OK, JNI_VERSION_1_6, JNIEnv, jobject};

use super::references::raw_or_null;
use super::{Error, Local, Object, Result};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct JavaVm(NonNull<sys::JavaVM>);

// SAFETY: the invocation interface may be called from any thread.
unsafe impl Send for JavaVm {}
// SAFETY: as above.
unsafe impl Sync for JavaVm {}

/// The JNI environment of the current thread, in one frame of local references. Every wrapper clears an exception that
/// its call raised.
///
/// It is not `Send`. Work that runs in a new frame must be, so it cannot use an outer frame's `Jni` to make a
/// reference that seems to outlive its own.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Jni<'a>(NonNull<JNIEnv>, PhantomData<&'a ()>);

impl JavaVm {
    pub fn raw(self) -> *mut sys::JavaVM {
        self.0.as_ptr()
    }

    /// Makes the current thread a daemon of the JVM while `work` runs, unless it is a Java thread already.
    pub fn attached<T>(self, name: &CStr, work: impl FnOnce(Jni) -> T) -> Result<T> {
        struct Detach(JavaVm);
        impl Drop for Detach {
            fn drop(&mut self) {
                // SAFETY: this thread was attached below, and has no Java frames.
                unsafe { ((**self.0.raw()).v1_2.DetachCurrentThread)(self.0.raw()) };
            }
        }
        if let Some(env) = self.env(JNI_VERSION_1_6) {
            return Ok(work(Jni(env.cast(), PhantomData)));
        }
        let mut arguments = sys::JavaVMAttachArgs {
            version: JNI_VERSION_1_6,
            name: name.as_ptr().cast_mut(),
            group: ptr::null_mut(),
        };
        let mut env = ptr::null_mut();
        // SAFETY: the JVM outlives the agent, and both pointers are to live locals.
        let code = unsafe {
            ((**self.raw()).v1_4.AttachCurrentThreadAsDaemon)(
                self.raw(),
                &mut env,
                (&raw mut arguments).cast(),
            )
        };
        let env = NonNull::new(env.cast()).filter(|_| code == JNI_OK);
        let env = env.ok_or(Error::NoNewThread)?;
        let _detach = Detach(self);
        Ok(work(Jni(env, PhantomData)))
    }

    pub(super) fn env(self, version: i32) -> Option<NonNull<c_void>> {
        let mut env = ptr::null_mut();
        // SAFETY: GetEnv may be called from any thread, and writes one pointer.
        let code = unsafe { ((**self.raw()).v1_2.GetEnv)(self.raw(), &mut env, version) };
        NonNull::new(env).filter(|_| code == JNI_OK)
    }
}

impl<'a> Jni<'a> {
    #[inline]
    pub fn raw(self) -> *mut JNIEnv {
        self.0.as_ptr()
    }

    pub fn java_vm(self) -> Option<JavaVm> {
        let mut vm: Option<JavaVm> = None;
        // SAFETY: writes one pointer, which is what an `Option<JavaVm>` is.
        unsafe { jni_call!(self, GetJavaVM, (&raw mut vm).cast()) };
        vm
    }

    /// Clears a pending exception, and tells whether there was one.
    pub fn threw(self) -> bool {
        // SAFETY: both functions may be called at any time, with or without a pending exception.
        unsafe {
            let pending = jni_call!(self, ExceptionCheck);
            if pending {
                jni_call!(self, ExceptionClear);
            }
            pending
        }
    }

    /// # Safety
    /// `raw` is what a JNI function of this thread has just returned, and is null or a `T`.
    pub(super) unsafe fn returned<T>(self, raw: jobject) -> Option<Local<'a, T>> {
        if self.threw() {
            None
        } else {
            // SAFETY: JNI returns local references of the current frame.
            unsafe { Local::from_raw(raw) }
        }
    }

    /// Enters the VM and comes back, which waits for a pause to end and brings this thread's handles up to date.
    #[inline]
    pub fn visit_vm(self) {
        self.same(None, None);
    }

    /// Frees the local references that `work` makes, of which there may be `capacity`.
    pub fn frame<T>(self, capacity: i32, work: impl FnOnce(Jni) -> T + Send) -> Result<T> {
        self.push_frame(capacity)?;
        let result = work(self);
        // SAFETY: no reference made in the frame can be in `result`, by `work`'s signature.
        unsafe { self.pop_frame(None::<Object>) };
        Ok(result)
    }

    /// As [`Jni::frame`], but the reference that `work` gives outlives the frame.
    pub fn frame_keeping<T>(
        self,
        capacity: i32,
        work: impl for<'f> FnOnce(Jni<'f>) -> Option<Local<'f, T>> + Send,
    ) -> Result<Option<Local<'a, T>>> {
        self.push_frame(capacity)?;
        // SAFETY: no other reference made in the frame can leave `work`, by its signature.
        Ok(unsafe { self.pop_frame(work(self)) })
    }

    /// Opens a frame for `capacity` local references.
    pub fn push_frame(self, capacity: i32) -> Result<()> {
        // SAFETY: takes no references. A frame that is never popped ends with the native call.
        if unsafe { jni_call!(self, PushLocalFrame, capacity) } == JNI_OK {
            return Ok(());
        }
        self.threw();
        Err(Error::OutOfReferences)
    }

    /// # Safety
    /// The newest frame is from [`Jni::push_frame`], and no reference made in it is used again.
    pub unsafe fn pop_frame<T>(self, kept: Option<Local<T>>) -> Option<Local<'a, T>> {
        // SAFETY: by the contract above; the result is a reference of the frame below.
        unsafe { Local::from_raw(jni_call!(self, PopLocalFrame, raw_or_null(kept))) }
    }
}
