//! Calls into Java. They can hash and lock whatever Java code can.

use std::ffi::CStr;
use std::ptr;

use jni::sys::jvalue;

use super::references::raw_or_null;
use super::{Class, JavaString, Jni, Object};

/// What a native method of ours can throw.
#[derive(Clone, Copy)]
pub enum Exception {
    IllegalArgument,
    IllegalState,
    UnsupportedOperation,
}

fn takes_nothing_and_returns_an_object(descriptor: &CStr) -> Option<()> {
    matches!(descriptor.to_bytes(), [b'(', b')', b'L' | b'[', ..]).then_some(())
}

impl<'a> Jni<'a> {
    /// Calls a method that takes nothing and returns an object.
    pub fn call(self, object: Object, name: &CStr, descriptor: &CStr) -> Option<Object<'a>> {
        takes_nothing_and_returns_an_object(descriptor)?;
        // SAFETY: the method is found in the object's own class, and its descriptor is as checked above.
        unsafe {
            let id = jni_call!(
                self,
                GetMethodID,
                self.class_of(object).raw(),
                name.as_ptr(),
                descriptor.as_ptr()
            );
            if self.threw() {
                return None;
            }
            self.returned(jni_call!(
                self,
                CallObjectMethodA,
                object.raw(),
                id,
                ptr::null()
            ))
        }
    }

    /// As [`Jni::call`], for a static method.
    pub fn call_static(self, class: Class, name: &CStr, descriptor: &CStr) -> Option<Object<'a>> {
        takes_nothing_and_returns_an_object(descriptor)?;
        // SAFETY: a class, and the descriptor is as checked above.
        unsafe {
            let id = jni_call!(
                self,
                GetStaticMethodID,
                class.raw(),
                name.as_ptr(),
                descriptor.as_ptr()
            );
            if self.threw() {
                return None;
            }
            self.returned(jni_call!(
                self,
                CallStaticObjectMethodA,
                class.raw(),
                id,
                ptr::null()
            ))
        }
    }

    /// Calls a static method that takes an `Object` and returns an `int`.
    pub fn call_static_int(
        self,
        class: Class,
        name: &CStr,
        argument: Option<Object>,
    ) -> Option<i32> {
        let argument = jvalue {
            l: raw_or_null(argument),
        };
        // SAFETY: the argument and the result are as the descriptor says.
        unsafe {
            let id = jni_call!(
                self,
                GetStaticMethodID,
                class.raw(),
                name.as_ptr(),
                c"(Ljava/lang/Object;)I".as_ptr()
            );
            if self.threw() {
                return None;
            }
            let result = jni_call!(self, CallStaticIntMethodA, class.raw(), id, &argument);
            (!self.threw()).then_some(result)
        }
    }

    pub fn system_property(self, name: &str) -> Option<String> {
        let (system, name) = (
            self.find_class(c"java/lang/System").ok()?,
            self.new_string(name).ok()?,
        );
        let (method, descriptor) = (
            c"getProperty".as_ptr(),
            c"(Ljava/lang/String;)Ljava/lang/String;".as_ptr(),
        );
        // SAFETY: the one argument and the result are strings, as the descriptor says.
        let value: JavaString = unsafe {
            let id = jni_call!(self, GetStaticMethodID, system.raw(), method, descriptor);
            if self.threw() {
                return None;
            }
            self.returned(jni_call!(
                self,
                CallStaticObjectMethodA,
                system.raw(),
                id,
                &jvalue { l: name.raw() }
            ))?
        };
        Some(self.text(value))
    }

    /// Leaves an exception pending, to be thrown when the native method returns.
    pub fn throw(self, exception: Exception, message: &str) {
        let class = match exception {
            Exception::IllegalArgument => c"java/lang/IllegalArgumentException",
            Exception::IllegalState => c"java/lang/IllegalStateException",
            Exception::UnsupportedOperation => c"java/lang/UnsupportedOperationException",
        };
        let mut message = simd_cesu8::mutf8::encode(message).into_owned();
        message.push(0);
        if let Ok(class) = self.find_class(class) {
            // SAFETY: a `Throwable`, and the message is terminated modified UTF-8.
            unsafe { jni_call!(self, ThrowNew, class.raw(), message.as_ptr().cast()) };
        }
    }
}
