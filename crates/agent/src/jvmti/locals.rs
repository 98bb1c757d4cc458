//! What following a program takes: its local variables, breakpoints and tags.

use std::ffi::{CStr, c_char};
use std::ptr;

use jni::sys::jobject;

use super::{Class, Jni, Jvmti, Method, Object, Result};

impl Jvmti {
    /// `this` in a frame of the current thread, counted from the innermost. It stops the world for a moment.
    pub fn receiver_at<'a>(self, _frame: Jni<'a>, depth: usize) -> Option<Object<'a>> {
        let mut this = None;
        // SAFETY: a null thread is the current one; the result is a local reference of the current frame.
        unsafe {
            jvmti_call!(self, GetLocalInstance, ptr::null_mut() => jobject, depth as i32 => i32,
                &mut this => *mut Option<Object>)
        }
        .ok()?;
        this
    }

    /// As [`Jvmti::receiver_at`], for any local variable that holds an object.
    pub fn local_at<'a>(self, _frame: Jni<'a>, depth: usize, slot: i32) -> Option<Object<'a>> {
        let mut value = None;
        // SAFETY: as above; JVMTI checks the slot and its type.
        unsafe {
            jvmti_call!(self, GetLocalObject, ptr::null_mut() => jobject, depth as i32 => i32, slot => i32,
                &mut value => *mut Option<Object>)
        }
        .ok()?;
        value
    }

    pub fn method_descriptor(self, method: Method) -> Result<String> {
        type Text = *mut *mut c_char;
        let mut descriptor = ptr::null_mut();
        // SAFETY: a live method; the descriptor is the JVM's allocation, and the rest is not asked for.
        unsafe {
            jvmti_call!(self, GetMethodName, method => Method, ptr::null_mut() => Text,
                &mut descriptor => Text, ptr::null_mut() => Text)?;
            Ok(self.take_text(descriptor))
        }
    }

    /// Raises a breakpoint event on entry to each method of these names that a class of the boot loader declares.
    pub fn break_on_methods(self, jni: Jni, class: &CStr, names: &[&str]) -> Result<Vec<Method>> {
        let (class, mut count, mut start) = (jni.find_class(class)?, 0, ptr::null_mut());
        // SAFETY: a class; the array is the JVM's allocation.
        let mut methods = unsafe {
            jvmti_call!(self, GetClassMethods, class => Class, &mut count => *mut i32, &mut start => *mut *mut Method)?;
            self.take_array(start, count)
        };
        methods.retain(|&method| {
            // SAFETY: a method of a class that is held here. JVMTI refuses one that has no code.
            let set =
                || unsafe { jvmti_call!(self, SetBreakpoint, method => Method, 0 => i64) }.is_ok();
            self.method_name(method)
                .is_ok_and(|name| names.contains(&name.as_str()))
                && set()
        });
        Ok(methods)
    }

    /// 0 if the object has none.
    pub fn tag_of(self, object: Object) -> i64 {
        let mut tag = 0;
        // SAFETY: a live reference; writes one long.
        let _ = unsafe { jvmti_call!(self, GetTag, object => Object, &mut tag => *mut i64) };
        tag
    }
}
