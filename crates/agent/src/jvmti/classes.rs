//! Finding, defining and asking about classes.

use std::ffi::{CStr, c_char};
use std::ptr;

use jni::sys::{self, JNI_OK, jvalue};

use super::{Class, Error, Jni, Jvmti, Local, Object, Result};

impl<'a> Jni<'a> {
    /// Loads and initializes the class.
    pub fn find_class(self, name: &CStr) -> Result<Class<'a>> {
        // SAFETY: the name is terminated.
        let class = unsafe { self.returned(jni_call!(self, FindClass, name.as_ptr())) };
        class.ok_or_else(|| Error::Missing(format!("class {}", name.to_string_lossy())))
    }

    /// Loads a class from the class path without linking or initializing it.
    pub fn load_class(self, name: &str) -> Result<Class<'a>> {
        let (class, loaders) = (
            self.find_class(c"java/lang/Class")?,
            self.find_class(c"java/lang/ClassLoader")?,
        );
        let loader = self.call_static(
            loaders,
            c"getSystemClassLoader",
            c"()Ljava/lang/ClassLoader;",
        );
        let loader = loader.ok_or_else(|| Error::Missing("system class loader".to_owned()))?;
        let arguments = [
            jvalue {
                l: self.new_string(name)?.raw(),
            },
            jvalue { z: false },
            jvalue { l: loader.raw() },
        ];
        let descriptor = c"(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;";
        // SAFETY: every JVM has this method, and the arguments and the result are as its descriptor says.
        let (loaded, thrown) = unsafe {
            let id = jni_call!(
                self,
                GetStaticMethodID,
                class.raw(),
                c"forName".as_ptr(),
                descriptor.as_ptr()
            );
            let loaded = jni_call!(
                self,
                CallStaticObjectMethodA,
                class.raw(),
                id,
                arguments.as_ptr()
            );
            let thrown = Object::from_raw(jni_call!(self, ExceptionOccurred));
            (self.returned(loaded), thrown)
        };
        let text = |thrown| self.cast(self.call(thrown, c"toString", c"()Ljava/lang/String;")?);
        loaded.ok_or_else(|| {
            Error::Thrown(
                thrown
                    .and_then(text)
                    .map(|text| self.text(text))
                    .unwrap_or_default(),
            )
        })
    }

    /// Defines a class in the boot loader.
    pub fn define_boot_class(self, name: &CStr, bytes: &[u8]) -> Result<Class<'a>> {
        let (start, length) = (
            bytes.as_ptr().cast(),
            i32::try_from(bytes.len()).unwrap_or(0),
        );
        // SAFETY: the name is terminated and the length is within the slice. The JVM checks the format.
        let class = unsafe {
            self.returned(jni_call!(
                self,
                DefineClass,
                name.as_ptr(),
                ptr::null_mut(),
                start,
                length
            ))
        };
        class
            .ok_or_else(|| Error::Missing(format!("room for the class {}", name.to_string_lossy())))
    }

    pub fn class_of(self, object: Object) -> Class<'a> {
        // SAFETY: a live reference.
        unsafe { Local::from_raw(jni_call!(self, GetObjectClass, object.raw())) }
            .expect("every object has a class")
    }

    /// `None` for `Object`, an interface and a primitive type.
    pub fn superclass(self, class: Class) -> Option<Class<'a>> {
        // SAFETY: a class.
        unsafe { Local::from_raw(jni_call!(self, GetSuperclass, class.raw())) }
    }

    /// An instance whose constructor has not run.
    pub fn allocate(self, class: Class) -> Result<Object<'a>> {
        // SAFETY: the JVM throws for a class that can have no instances.
        let instance = unsafe { self.returned(jni_call!(self, AllocObject, class.raw())) };
        instance.ok_or(Error::OutOfHeap)
    }

    /// # Safety
    /// The class is no primitive type, and `function` is `extern "system"` and fits `descriptor`.
    pub unsafe fn register(
        self,
        class: Class,
        name: &CStr,
        descriptor: &CStr,
        function: *const (),
    ) -> Result<()> {
        let method = sys::JNINativeMethod {
            name: name.as_ptr().cast_mut(),
            signature: descriptor.as_ptr().cast_mut(),
            fnPtr: function.cast_mut().cast(),
        };
        // SAFETY: one method, with terminated names.
        let code = unsafe { jni_call!(self, RegisterNatives, class.raw(), &method, 1) };
        if self.threw() || code != JNI_OK {
            return Err(Error::Missing(format!(
                "native method {}",
                name.to_string_lossy()
            )));
        }
        Ok(())
    }
}

impl Jvmti {
    /// `Ljava/lang/String;`, or `I` for a primitive type. `None` for an object that is no class.
    pub fn class_signature(self, class: Object) -> Option<String> {
        type Text = *mut *mut c_char;
        let mut signature = ptr::null_mut();
        // SAFETY: JVMTI checks that it is a class; the signature is the JVM's allocation.
        unsafe {
            jvmti_call!(self, GetClassSignature, class => Object, &mut signature => Text, ptr::null_mut() => Text)
                .ok()?;
            Some(self.take_text(signature))
        }
    }

    pub fn is_interface(self, class: Class) -> bool {
        let mut answer = 0;
        // SAFETY: a class; writes one byte.
        unsafe { jvmti_call!(self, IsInterface, class => Class, &mut answer => *mut u8) }.is_ok()
            && answer != 0
    }

    /// Calls `visit` with every loaded class.
    pub fn each_class(self, jni: Jni, mut visit: impl FnMut(Jni, Class) + Send) -> Result<()> {
        // -Xcheck:jni warns of more references than a frame was opened for.
        jni.frame(1 << 16, |jni| {
            let (mut count, mut start) = (0, ptr::null_mut());
            // SAFETY: the array is the JVM's allocation, of local references in the frame opened above.
            let classes = unsafe {
                jvmti_call!(self, GetLoadedClasses, &mut count => *mut i32, &mut start => *mut *mut Class)?;
                self.take_array(start, count)
            };
            classes.into_iter().for_each(|class| visit(jni, class));
            Ok(())
        })?
    }

    /// Defines a class anew from its own bytes, which discards the compiled code that holds any of its methods.
    pub fn retransform(self, class: Class) -> Result<()> {
        self.retransform_all(&[class])
    }

    pub fn retransform_all(self, classes: &[Class]) -> Result<()> {
        // SAFETY: an array of classes, and its length.
        unsafe {
            jvmti_call!(self, RetransformClasses, classes.len() as i32 => i32, classes.as_ptr() => *const Class)
        }
    }
}
