//! Calls into Java, and what a native method needs to answer one.

use std::ffi::CStr;
use std::ptr;

use jni::sys::{JNI_OK, jvalue};

use super::{JavaVm, Jni, Object, Result};

impl<'a> Jni<'a> {
    pub fn java_vm(self) -> Option<JavaVm> {
        let mut vm: Option<JavaVm> = None;
        // SAFETY: writes one pointer, which is what an `Option<JavaVm>` is.
        unsafe { jni_call!(self, GetJavaVM, (&raw mut vm).cast()) };
        vm
    }

    /// Opens a frame for `capacity` local references.
    pub fn push_frame(self, capacity: i32) -> Result<()> {
        // SAFETY: takes no references. A frame that is never popped ends with the native call.
        if unsafe { jni_call!(self, PushLocalFrame, capacity) } == JNI_OK {
            return Ok(());
        }
        self.threw();
        Err("the JVM has no room for local references".to_owned())
    }

    /// # Safety
    /// The newest frame is from [`Jni::push_frame`], and no reference made in it is used again.
    pub unsafe fn pop_frame(self, kept: Option<Object>) -> Option<Object<'a>> {
        // SAFETY: by the contract above; the result is a reference of the frame below.
        unsafe { Object::from_raw(jni_call!(self, PopLocalFrame, kept.map_or(ptr::null_mut(), Object::raw))) }
    }

    /// As [`Jni::frame`], but the reference that `work` gives outlives the frame.
    pub fn frame_keeping(
        self,
        capacity: i32,
        work: impl for<'f> FnOnce(Jni<'f>) -> Option<Object<'f>>,
    ) -> Result<Option<Object<'a>>> {
        self.push_frame(capacity)?;
        // SAFETY: no other reference made in the frame can leave `work`, by its signature.
        Ok(unsafe { self.pop_frame(work(self)) })
    }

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

    /// Another reference to the same object, in the newest frame.
    pub fn copy(self, object: Object) -> Option<Object<'a>> {
        // SAFETY: a live reference.
        unsafe { Object::from_raw(jni_call!(self, NewLocalRef, object.raw())) }
    }

    /// # Safety
    /// The reference is not used again.
    #[inline]
    pub unsafe fn delete(self, object: Object) {
        // SAFETY: by the contract above.
        unsafe { jni_call!(self, DeleteLocalRef, object.raw()) }
    }

    /// Calls a method that takes nothing and returns an object. It can hash and lock whatever Java code can.
    pub fn call(self, object: Object, name: &CStr, descriptor: &CStr) -> Option<Object<'a>> {
        assert!(matches!(descriptor.to_bytes(), [b'(', b')', b'L' | b'[', ..]));
        // SAFETY: the method is found in the object's own class, and its descriptor is as checked above.
        unsafe {
            let id = jni_call!(self, GetMethodID, self.class_of(object).raw(), name.as_ptr(), descriptor.as_ptr());
            if self.threw() {
                None
            } else {
                self.returned(jni_call!(self, CallObjectMethodA, object.raw(), id, ptr::null()))
            }
        }
    }

    /// As [`Jni::call`], for a static method.
    pub fn call_static(self, class: Object, name: &CStr, descriptor: &CStr) -> Option<Object<'a>> {
        assert!(matches!(descriptor.to_bytes(), [b'(', b')', b'L' | b'[', ..]));
        // SAFETY: callers pass a class, and the descriptor is as checked above.
        unsafe {
            let id = jni_call!(self, GetStaticMethodID, class.raw(), name.as_ptr(), descriptor.as_ptr());
            if self.threw() {
                return None;
            }
            self.returned(jni_call!(self, CallStaticObjectMethodA, class.raw(), id, ptr::null()))
        }
    }

    /// Loads a class from the class path without linking or initializing it. An error is the exception's text.
    pub fn load_class(self, name: &str) -> Result<Object<'a>> {
        let (class, loaders) = (self.find_class(c"java/lang/Class")?, self.find_class(c"java/lang/ClassLoader")?);
        let loader = self.call_static(loaders, c"getSystemClassLoader", c"()Ljava/lang/ClassLoader;");
        let loader = loader.ok_or("the JVM has no system class loader")?;
        let arguments = [jvalue { l: self.new_string(name)?.raw() }, jvalue { z: false }, jvalue { l: loader.raw() }];
        let descriptor = c"(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;";
        // SAFETY: every JVM has this method, and the arguments are as its descriptor says.
        let (loaded, thrown) = unsafe {
            let id = jni_call!(self, GetStaticMethodID, class.raw(), c"forName".as_ptr(), descriptor.as_ptr());
            let loaded = jni_call!(self, CallStaticObjectMethodA, class.raw(), id, arguments.as_ptr());
            let thrown = Object::from_raw(jni_call!(self, ExceptionOccurred));
            (self.returned(loaded), thrown)
        };
        let text = |thrown| self.call(thrown, c"toString", c"()Ljava/lang/String;");
        loaded.ok_or_else(|| thrown.and_then(text).map(|text| self.text(text)).unwrap_or_default())
    }

    pub fn new_strings(self, texts: &[String]) -> Result<Object<'a>> {
        let class = self.find_class(c"java/lang/String")?;
        // SAFETY: a class, and no initial element.
        let array =
            unsafe { self.returned(jni_call!(self, NewObjectArray, texts.len() as i32, class.raw(), ptr::null_mut())) };
        let array = array.ok_or("the JVM is out of heap")?;
        for (index, text) in texts.iter().enumerate() {
            let string = self.new_string(text)?;
            // SAFETY: a string goes inside an array of strings, and its reference is not used again.
            unsafe {
                jni_call!(self, SetObjectArrayElement, array.raw(), index as i32, string.raw());
                self.threw();
                self.delete(string);
            }
        }
        Ok(array)
    }

    /// Fills the start of a `long[]`, which callers know it to be from a descriptor.
    pub fn set_longs(self, array: Object, values: &[i64]) {
        // SAFETY: the length is the slice's, and the JVM checks it against the array's.
        unsafe { jni_call!(self, SetLongArrayRegion, array.raw(), 0, values.len() as i32, values.as_ptr()) };
        self.threw();
    }

    /// Leaves an exception pending, to be thrown when the native method returns.
    pub fn throw(self, class: &CStr, message: &str) {
        let mut message = simd_cesu8::mutf8::encode(message).into_owned();
        message.push(0);
        if let Ok(class) = self.find_class(class) {
            // SAFETY: callers name a `Throwable`, and the message is terminated modified UTF-8.
            unsafe { jni_call!(self, ThrowNew, class.raw(), message.as_ptr().cast()) };
        }
    }
}
