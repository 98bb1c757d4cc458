//! References to Java objects, typed by the `jni` crate's classes. Unlike the crate's own they are never null, and using
//! one runs no Java code: the crate's `Env` loads classes for itself, which would draw identity hashes.

use std::ffi::CString;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use jni::objects::{JByteArray, JClass, JLongArray, JObject, JObjectArray, JString, Reference};
use jni::sys::{self, jobject};

use super::{Error, Jni, Result};

/// A local reference, valid for the native call or the frame that made it. An `Option` of one is a `jobject`.
#[repr(transparent)]
pub struct Local<'a, T>(NonNull<sys::_jobject>, PhantomData<(&'a (), T)>);

pub type Object<'a> = Local<'a, JObject<'static>>;
pub type Class<'a> = Local<'a, JClass<'static>>;
pub type JavaString<'a> = Local<'a, JString<'static>>;
pub type ObjectArray<'a> = Local<'a, JObjectArray<'static>>;
pub type LongArray<'a> = Local<'a, JLongArray<'static>>;
pub(super) type ByteArray<'a> = Local<'a, JByteArray<'static>>;

/// A global reference that is kept for the life of the JVM.
pub struct Global<T = JObject<'static>>(NonNull<sys::_jobject>, PhantomData<T>);

pub type GlobalClass = Global<JClass<'static>>;

impl<T> Copy for Local<'_, T> {}
impl<T> Clone for Local<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Global<T> {}
impl<T> Clone for Global<T> {
    fn clone(&self) -> Self {
        *self
    }
}

// SAFETY: in HotSpot a local reference is the address of a slot, which any thread can read while its frame lives.
unsafe impl<T> Send for Local<'_, T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Local<'_, T> {}
// SAFETY: a global reference is valid in every thread.
unsafe impl<T> Send for Global<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Global<T> {}

impl<'a, T> Local<'a, T> {
    #[inline]
    pub fn raw(self) -> jobject {
        self.0.as_ptr()
    }

    /// # Safety
    /// `raw` is null, or a local reference to a `T` that lives for `'a`.
    #[inline]
    pub unsafe fn from_raw(raw: jobject) -> Option<Self> {
        NonNull::new(raw).map(|handle| Local(handle, PhantomData))
    }

    #[inline]
    pub fn object(self) -> Object<'a> {
        Local(self.0, PhantomData)
    }

    /// # Safety
    /// The object is a `U`.
    #[inline]
    pub unsafe fn assume<U>(self) -> Local<'a, U> {
        Local(self.0, PhantomData)
    }
}

impl<T> Global<T> {
    pub(super) fn raw(self) -> jobject {
        self.0.as_ptr()
    }
}

pub(super) fn raw_or_null<T>(reference: Option<Local<T>>) -> jobject {
    reference.map_or(ptr::null_mut(), Local::raw)
}

impl<'a> Jni<'a> {
    /// `None` if the object is not a `T`.
    pub fn cast<'o, T: Reference>(self, object: Object<'o>) -> Option<Local<'o, T>> {
        let class = self
            .find_class(&CString::new(T::class_name().to_str().replace('.', "/")).ok()?)
            .ok()?;
        // SAFETY: just checked.
        self.is_instance(object, class)
            .then(|| unsafe { object.assume() })
    }

    pub fn is_instance(self, object: Object, class: Class) -> bool {
        // SAFETY: a live reference and a class.
        unsafe { jni_call!(self, IsInstanceOf, object.raw(), class.raw()) }
    }

    pub fn same(self, one: Option<Object>, other: Option<Object>) -> bool {
        // SAFETY: both are null or live references.
        unsafe { jni_call!(self, IsSameObject, raw_or_null(one), raw_or_null(other)) }
    }

    pub fn keep<T>(self, object: Local<T>) -> Result<Global<T>> {
        // SAFETY: a live reference.
        let global = NonNull::new(unsafe { jni_call!(self, NewGlobalRef, object.raw()) });
        global
            .map(|global| Global(global, PhantomData))
            .ok_or(Error::OutOfReferences)
    }

    pub fn local<T>(self, global: Global<T>) -> Local<'a, T> {
        // SAFETY: a `Global` is never deleted.
        let local = unsafe { Local::from_raw(jni_call!(self, NewLocalRef, global.raw())) };
        local.expect("a global reference is not null")
    }

    /// Another reference to the same object, in the newest frame.
    pub fn copy<T>(self, object: Local<T>) -> Option<Local<'a, T>> {
        // SAFETY: a live reference.
        unsafe { Local::from_raw(jni_call!(self, NewLocalRef, object.raw())) }
    }

    /// # Safety
    /// The reference is not used again.
    #[inline]
    pub unsafe fn delete<T>(self, object: Local<T>) {
        // SAFETY: by the contract above.
        unsafe { jni_call!(self, DeleteLocalRef, object.raw()) }
    }
}
