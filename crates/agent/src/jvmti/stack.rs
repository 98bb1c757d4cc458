//! JVMTI: the current thread's frames, and the methods in them.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ptr;

use jni::sys::jobject;
use jvmti_sys::jvmtiLineNumberEntry;

use super::{Class, Jni, Jvmti, Result};

/// A `jmethodID`. HotSpot never frees one, and refuses that of an unloaded class, so name a frame while it is on
/// the current stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Method(usize);

/// A `jvmtiFrameInfo`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct RawFrame {
    pub method: Method,
    pub location: i64,
}

impl Jvmti {
    /// The innermost frames of the current thread; none until the JVM has started.
    #[inline]
    pub fn frames(self, buffer: &mut [MaybeUninit<RawFrame>]) -> &[RawFrame] {
        let mut count = 0;
        // SAFETY: the JVM fills the first `count` frames, no more than the buffer holds, and none on failure.
        unsafe {
            let _ = jvmti_call!(self, GetStackTrace, ptr::null_mut() => jobject, 0 => i32, buffer.len() as i32 => i32,
                buffer.as_mut_ptr() => *mut MaybeUninit<RawFrame>, &mut count => *mut i32);
            std::slice::from_raw_parts(buffer.as_ptr().cast(), count as usize)
        }
    }

    pub fn method_name(self, method: Method) -> Result<String> {
        type Text = *mut *mut c_char;
        let mut name = ptr::null_mut();
        // SAFETY: a live method; the name is the JVM's allocation, and the rest is not asked for.
        unsafe {
            jvmti_call!(self, GetMethodName, method => Method, &mut name => Text,
                ptr::null_mut() => Text, ptr::null_mut() => Text)?;
            Ok(self.take_text(name))
        }
    }

    pub fn declaring_class<'a>(self, _frame: Jni<'a>, method: Method) -> Option<Class<'a>> {
        let mut class = None;
        // SAFETY: a live method; the result is a local reference of the current frame.
        unsafe { jvmti_call!(self, GetMethodDeclaringClass, method => Method, &mut class => *mut Option<Class>) }
            .ok()?;
        class
    }

    pub fn source_file(self, class: Class) -> Option<String> {
        let mut name = ptr::null_mut();
        // SAFETY: a class; the name is the JVM's allocation.
        unsafe {
            jvmti_call!(self, GetSourceFileName, class => Class, &mut name => *mut *mut c_char)
                .ok()?;
            Some(self.take_text(name))
        }
    }

    pub fn line(self, frame: RawFrame) -> Option<u32> {
        let (mut count, mut start) = (0, ptr::null_mut());
        // SAFETY: a live method; the table is the JVM's allocation.
        let table = unsafe {
            jvmti_call!(self, GetLineNumberTable, frame.method => Method, &mut count => *mut i32,
                &mut start => *mut *mut jvmtiLineNumberEntry)
            .ok()?;
            self.take_array(start, count)
        };
        let passed = table
            .iter()
            .filter(|entry| entry.start_location <= frame.location);
        passed
            .max_by_key(|entry| entry.start_location)
            .map(|entry| entry.line_number as u32)
    }
}
