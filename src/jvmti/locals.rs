//! What following a program takes: its local variables, breakpoints, tags, and the arrays that natives pass.

use std::ffi::{CStr, c_char};
use std::ptr;

use jni::sys::jobject;

use super::{Jni, Jvmti, Method, Object, Result, Value};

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
            jvmti_call!(self, GetClassMethods, class => Object, &mut count => *mut i32, &mut start => *mut *mut Method)?;
            self.take_array(start, count)
        };
        methods.retain(|&method| {
            // SAFETY: a method of a class that is held here. JVMTI refuses one that has no code.
            let set = || unsafe { jvmti_call!(self, SetBreakpoint, method => Method, 0 => i64) }.is_ok();
            self.method_name(method).is_ok_and(|name| names.contains(&name.as_str())) && set()
        });
        Ok(methods)
    }

    /// Defines a class anew from its own bytes, which discards the compiled code that holds any of its methods.
    pub fn retransform(self, class: Object) -> Result<()> {
        // SAFETY: an array of one live reference; JVMTI checks that it is a class.
        unsafe { jvmti_call!(self, RetransformClasses, 1 => i32, &class => *const Object) }
    }

    /// 0 if the object has none.
    pub fn tag_of(self, object: Object) -> i64 {
        let mut tag = 0;
        // SAFETY: a live reference; writes one long.
        let _ = unsafe { jvmti_call!(self, GetTag, object => Object, &mut tag => *mut i64) };
        tag
    }

    /// Where tags are keyed by identity hash, this **hashes** the object.
    pub fn set_tag(self, object: Object, tag: i64) -> Result<()> {
        // SAFETY: a live reference.
        unsafe { jvmti_call!(self, SetTag, object => Object, tag => i64) }
    }

    /// The value of the instance field of this name, in the object's class or a superclass.
    pub fn field_named<'a>(self, jni: Jni<'a>, object: Object, name: &str) -> Option<Value<'a>> {
        let mut classes = std::iter::successors(Some(jni.class_of(object)), |&class| jni.superclass(class));
        let (.., member) = classes.find_map(|class| self.members(class).ok()?.into_iter().find(|it| it.0 == name))?;
        jni.value(object, member)
    }

    /// As [`Jvmti::field_named`], for a field that holds an object.
    pub fn object_named<'a>(self, jni: Jni<'a>, object: Object, name: &str) -> Option<Object<'a>> {
        match self.field_named(jni, object, name)? {
            Value::Reference(value) => value,
            _ => None,
        }
    }
}

impl Jni<'_> {
    /// The content of a `byte[]`; `None` for any other object.
    pub fn bytes_of(self, array: Object) -> Option<Vec<u8>> {
        // SAFETY: it is an array of bytes, and the region is the whole of it and of the buffer.
        self.is_instance(array, self.find_class(c"[B").ok()?).then(|| unsafe {
            let mut bytes = vec![0_u8; self.length(array) as usize];
            jni_call!(self, GetByteArrayRegion, array.raw(), 0, bytes.len() as i32, bytes.as_mut_ptr().cast());
            self.threw();
            bytes
        })
    }

    /// Sorts an array of references that has no nulls.
    pub fn sort_array<K: Ord>(self, array: Object, mut key: impl FnMut(Jni, Object) -> K) -> Option<()> {
        self.is_instance(array, self.find_class(c"[Ljava/lang/Object;").ok()?).then_some(())?;
        // SAFETY: it is an array of references.
        let length = unsafe { self.length(array) };
        let sort = |jni: Jni| {
            // SAFETY: the indexes are inside the array.
            let elements: Vec<_> =
                (0..length).map(|index| unsafe { jni.element(array, index) }).collect::<Option<_>>()?;
            let keyed = elements.into_iter().map(|it| Some((jni.frame(16, |jni| key(jni, it)).ok()?, it)));
            let mut keyed: Vec<_> = keyed.collect::<Option<_>>()?;
            keyed.sort_by(|(left, _), (right, _)| left.cmp(right));
            for (index, (_, element)) in keyed.into_iter().enumerate() {
                // SAFETY: an element goes back into its own array.
                unsafe { jni_call!(jni, SetObjectArrayElement, array.raw(), index as i32, element.raw()) };
                jni.threw();
            }
            Some(())
        };
        self.frame(length as i32 + 1, sort).ok()?
    }
}
