//! JNI: objects, fields and calls.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use jni::sys::{self, JNI_OK, JNI_VERSION_1_6, JNIEnv, jfieldID, jobject, jvalue};

use super::Result;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct JavaVm(NonNull<sys::JavaVM>);

// SAFETY: the invocation interface may be called from any thread.
unsafe impl Send for JavaVm {}
// SAFETY: as above.
unsafe impl Sync for JavaVm {}

/// The JNI environment of the current thread. Only the JVM makes one, as an argument of a call into the agent.
/// Every wrapper clears an exception that its call raised.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Jni<'a>(NonNull<JNIEnv>, PhantomData<&'a ()>);

/// A local reference, valid for the native call or the frame that made it. `Option<Object>` is a `jobject`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object<'a>(NonNull<sys::_jobject>, PhantomData<&'a ()>);

/// A global reference that is kept for the life of the JVM.
#[derive(Clone, Copy)]
pub struct Global(NonNull<sys::_jobject>);

// SAFETY: a global reference is valid in every thread.
unsafe impl Send for Global {}
// SAFETY: as above.
unsafe impl Sync for Global {}

/// An instance field of a class of the boot loader, which is never unloaded.
#[derive(Clone, Copy)]
pub struct Field {
    id: usize,
    holder: Global,
    /// The first letter of its descriptor; `L` for an array too.
    kind: u8,
}

impl JavaVm {
    pub fn raw(self) -> *mut sys::JavaVM {
        self.0.as_ptr()
    }

    /// Makes the current native thread a daemon of the JVM while `work` runs.
    pub fn attached<T>(self, name: &CStr, work: impl FnOnce(Jni) -> T) -> Result<T> {
        struct Detach(JavaVm);
        impl Drop for Detach {
            fn drop(&mut self) {
                // SAFETY: this thread is attached and has no Java frames.
                unsafe { ((**self.0.raw()).v1_2.DetachCurrentThread)(self.0.raw()) };
            }
        }
        let mut arguments =
            sys::JavaVMAttachArgs { version: JNI_VERSION_1_6, name: name.as_ptr().cast_mut(), group: ptr::null_mut() };
        let mut env = ptr::null_mut();
        // SAFETY: the JVM outlives the agent, and both pointers are to live locals.
        let code = unsafe {
            ((**self.raw()).v1_4.AttachCurrentThreadAsDaemon)(self.raw(), &mut env, (&raw mut arguments).cast())
        };
        let env = NonNull::new(env.cast()).filter(|_| code == JNI_OK);
        let env = env.ok_or("the JVM accepts no new thread: it is out of heap, or exiting")?;
        let _detach = Detach(self);
        Ok(work(Jni(env, PhantomData)))
    }

    /// Runs `work` with the environment of the current thread, if that is a Java thread.
    pub fn with_current<T>(self, work: impl FnOnce(Jni) -> T) -> Option<T> {
        self.env(JNI_VERSION_1_6).map(|env| work(Jni(env.cast(), PhantomData)))
    }

    pub(super) fn env(self, version: i32) -> Option<NonNull<c_void>> {
        let mut env = ptr::null_mut();
        // SAFETY: GetEnv may be called from any thread, and writes one pointer.
        let code = unsafe { ((**self.raw()).v1_2.GetEnv)(self.raw(), &mut env, version) };
        NonNull::new(env).filter(|_| code == JNI_OK)
    }
}

impl<'a> Object<'a> {
    #[inline]
    pub fn raw(self) -> jobject {
        self.0.as_ptr()
    }

    /// # Safety
    /// `raw` is null, or a local reference of this thread that lives for `'a`.
    #[inline]
    pub unsafe fn from_raw(raw: jobject) -> Option<Object<'a>> {
        NonNull::new(raw).map(|handle| Object(handle, PhantomData))
    }
}

impl<'a> Jni<'a> {
    #[inline]
    pub fn raw(self) -> *mut JNIEnv {
        self.0.as_ptr()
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
    /// `raw` is what a JNI function of this thread has just returned.
    pub(super) unsafe fn returned(self, raw: jobject) -> Option<Object<'a>> {
        // SAFETY: JNI returns local references of the current frame.
        if self.threw() { None } else { unsafe { Object::from_raw(raw) } }
    }

    /// Frees the local references that `work` makes, of which there may be `capacity`.
    pub fn frame<T>(self, capacity: i32, work: impl FnOnce(Jni) -> T) -> Result<T> {
        // SAFETY: takes no references.
        if unsafe { jni_call!(self, PushLocalFrame, capacity) } != JNI_OK {
            self.threw();
            return Err("the JVM has no room for local references".to_owned());
        }
        let result = work(self);
        // SAFETY: pops the frame pushed above; no reference made in it can be in `result`, by `work`'s signature.
        unsafe { jni_call!(self, PopLocalFrame, ptr::null_mut()) };
        Ok(result)
    }

    /// Enters the VM and comes back, which waits for a pause to end and brings this thread's handles up to date.
    #[inline]
    pub fn visit_vm(self) {
        self.same(None, None);
    }

    pub fn same(self, one: Option<Object>, other: Option<Object>) -> bool {
        let raw = |object: Option<Object>| object.map_or(ptr::null_mut(), Object::raw);
        // SAFETY: both are null or live references.
        unsafe { jni_call!(self, IsSameObject, raw(one), raw(other)) }
    }

    pub fn keep(self, object: Object) -> Result<Global> {
        // SAFETY: a live reference.
        let global = NonNull::new(unsafe { jni_call!(self, NewGlobalRef, object.raw()) });
        global.map(Global).ok_or_else(|| "the JVM has no room for a global reference".to_owned())
    }

    pub fn local(self, global: Global) -> Object<'a> {
        // SAFETY: a `Global` is never deleted.
        let local = unsafe { Object::from_raw(jni_call!(self, NewLocalRef, global.0.as_ptr())) };
        local.expect("a global reference is not null")
    }

    /// Loads and initializes the class.
    pub fn find_class(self, name: &CStr) -> Result<Object<'a>> {
        // SAFETY: the name is terminated.
        let class = unsafe { self.returned(jni_call!(self, FindClass, name.as_ptr())) };
        class.ok_or_else(|| format!("the JVM has no class {}", name.to_string_lossy()))
    }

    pub fn class_of(self, object: Object) -> Object<'a> {
        // SAFETY: a live reference.
        unsafe { Object::from_raw(jni_call!(self, GetObjectClass, object.raw())) }.expect("every object has a class")
    }

    /// Defines a class in the boot loader.
    pub fn define_boot_class(self, name: &CStr, bytes: &[u8]) -> Result<Object<'a>> {
        let (start, length) = (bytes.as_ptr().cast(), bytes.len() as i32);
        // SAFETY: the name is terminated and the length is the slice's. The JVM checks the format.
        let class =
            unsafe { self.returned(jni_call!(self, DefineClass, name.as_ptr(), ptr::null_mut(), start, length)) };
        class.ok_or_else(|| format!("the JVM refused to define {}", name.to_string_lossy()))
    }

    /// An instance whose constructor has not run.
    pub fn allocate(self, class: Object) -> Result<Object<'a>> {
        // SAFETY: callers pass a class.
        unsafe { self.returned(jni_call!(self, AllocObject, class.raw())) }.ok_or_else(out_of_heap)
    }

    pub fn new_longs(self, values: &[i64]) -> Result<Object<'a>> {
        let length = values.len() as i32;
        // SAFETY: the region is the whole of the new array, and of the slice.
        unsafe {
            let array = self.returned(jni_call!(self, NewLongArray, length)).ok_or_else(out_of_heap)?;
            jni_call!(self, SetLongArrayRegion, array.raw(), 0, length, values.as_ptr());
            self.threw();
            Ok(array)
        }
    }

    /// An `Object[]` of one element.
    pub fn new_array_of(self, element: Object) -> Result<Object<'a>> {
        let class = self.find_class(c"java/lang/Object")?;
        // SAFETY: live references, and any object fits an Object[].
        unsafe { self.returned(jni_call!(self, NewObjectArray, 1, class.raw(), element.raw())) }.ok_or_else(out_of_heap)
    }

    pub fn new_string(self, text: &str) -> Result<Object<'a>> {
        let units: Vec<u16> = text.encode_utf16().collect();
        // SAFETY: the length is the vector's.
        unsafe { self.returned(jni_call!(self, NewString, units.as_ptr(), units.len() as i32)) }.ok_or_else(out_of_heap)
    }

    /// The text of a `java.lang.String`, which callers know it to be from a descriptor.
    pub fn text(self, string: Object) -> String {
        // SAFETY: the region is the whole string, and the buffer is as long.
        unsafe {
            let length = jni_call!(self, GetStringLength, string.raw());
            let mut units = vec![0; length as usize];
            jni_call!(self, GetStringRegion, string.raw(), 0, length, units.as_mut_ptr());
            self.threw();
            String::from_utf16_lossy(&units)
        }
    }

    pub fn field(self, class: &CStr, name: &CStr, descriptor: &CStr) -> Result<Field> {
        let holder = self.find_class(class)?;
        // SAFETY: a class and terminated names.
        let id = unsafe { jni_call!(self, GetFieldID, holder.raw(), name.as_ptr(), descriptor.as_ptr()) };
        if self.threw() {
            return Err(format!("{} has no field {}", class.to_string_lossy(), name.to_string_lossy()));
        }
        let kind = if descriptor.to_bytes()[0] == b'[' { b'L' } else { descriptor.to_bytes()[0] };
        Ok(Field { id: id as usize, holder: self.keep(holder)?, kind })
    }

    /// The field's id, if `object` has the field and it is of that kind.
    fn id_in(self, object: Object, field: Field, kind: u8) -> Option<jfieldID> {
        // SAFETY: a live reference and a class.
        let has_it =
            field.kind == kind && unsafe { jni_call!(self, IsInstanceOf, object.raw(), field.holder.0.as_ptr()) };
        has_it.then_some(field.id as jfieldID)
    }

    pub fn long_field(self, object: Object, field: Field) -> Option<i64> {
        // SAFETY: `id_in` has checked the object's class and the field's type.
        self.id_in(object, field, b'J').map(|id| unsafe { jni_call!(self, GetLongField, object.raw(), id) })
    }

    pub fn object_field(self, object: Object, field: Field) -> Option<Object<'a>> {
        let id = self.id_in(object, field, b'L')?;
        // SAFETY: `id_in` has checked the object's class and the field's type.
        unsafe { Object::from_raw(jni_call!(self, GetObjectField, object.raw(), id)) }
    }

    pub fn system_property(self, name: &str) -> Option<String> {
        let (system, name) = (self.find_class(c"java/lang/System").ok()?, self.new_string(name).ok()?);
        let (method, descriptor) = (c"getProperty".as_ptr(), c"(Ljava/lang/String;)Ljava/lang/String;".as_ptr());
        // SAFETY: the one argument is a String, as the descriptor says.
        let value = unsafe {
            let id = jni_call!(self, GetStaticMethodID, system.raw(), method, descriptor);
            if self.threw() {
                return None;
            }
            self.returned(jni_call!(self, CallStaticObjectMethodA, system.raw(), id, &jvalue { l: name.raw() }))
        };
        value.map(|value| self.text(value))
    }

    /// Calls a static method that takes an `Object` and returns an `int`.
    pub fn call_static_int(self, class: Object, name: &CStr, argument: Option<Object>) -> Option<i32> {
        let argument = jvalue { l: argument.map_or(ptr::null_mut(), Object::raw) };
        // SAFETY: the argument and the result are as the descriptor says.
        unsafe {
            let id = jni_call!(self, GetStaticMethodID, class.raw(), name.as_ptr(), c"(Ljava/lang/Object;)I".as_ptr());
            if self.threw() {
                return None;
            }
            let result = jni_call!(self, CallStaticIntMethodA, class.raw(), id, &argument);
            (!self.threw()).then_some(result)
        }
    }

    /// # Safety
    /// `function` is an `extern "system"` function whose parameters and result fit `descriptor`.
    pub unsafe fn register(self, class: Object, name: &CStr, descriptor: &CStr, function: *const ()) -> Result<()> {
        let method = sys::JNINativeMethod {
            name: name.as_ptr().cast_mut(),
            signature: descriptor.as_ptr().cast_mut(),
            fnPtr: function.cast_mut().cast(),
        };
        // SAFETY: one method, with terminated names.
        let code = unsafe { jni_call!(self, RegisterNatives, class.raw(), &method, 1) };
        if self.threw() || code != JNI_OK {
            return Err(format!("the JVM has no native method {}", name.to_string_lossy()));
        }
        Ok(())
    }
}

fn out_of_heap() -> String {
    "the JVM is out of heap".to_owned()
}
