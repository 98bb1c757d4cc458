//! Looking into any object, whatever its module or its access rules.

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use jni::sys::jfieldID;

use super::{Jni, Jvmti, Object, Result};

/// An instance field of any class. It is valid for as long as the reference to that class.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    id: jfieldID,
    holder: Object<'a>,
    /// The first letter of its descriptor.
    kind: u8,
}

pub enum Value<'a> {
    Boolean(bool),
    Char(u16),
    Integer(i64),
    Float(f32),
    Double(f64),
    Reference(Option<Object<'a>>),
}

impl Jvmti {
    /// The instance fields that a class declares, by name and descriptor, with most of those that reflection hides.
    /// An error means that the class is not linked yet.
    pub fn members<'a>(self, class: Object<'a>) -> Result<Vec<(String, String, Member<'a>)>> {
        const STATIC: i32 = 0x8;
        type Text = *mut *mut c_char;
        let (mut count, mut start) = (0, ptr::null_mut());
        // SAFETY: JVMTI checks that it is a class; the array is the JVM's allocation.
        let ids = unsafe {
            jvmti_call!(self, GetClassFields, class => Object, &mut count => *mut i32, &mut start => *mut *mut jfieldID)?;
            self.take_array(start, count)
        };
        let mut members = Vec::new();
        for id in ids {
            let (mut modifiers, mut name, mut descriptor) = (0, ptr::null_mut(), ptr::null_mut());
            // SAFETY: an id of that class; both texts are the JVM's allocations.
            let (name, descriptor) = unsafe {
                jvmti_call!(self, GetFieldModifiers, class => Object, id => jfieldID, &mut modifiers => *mut i32)?;
                jvmti_call!(self, GetFieldName, class => Object, id => jfieldID, &mut name => Text,
                    &mut descriptor => Text, ptr::null_mut() => Text)?;
                (self.take_text(name), self.take_text(descriptor))
            };
            if let Some(kind) = descriptor.bytes().next().filter(|_| modifiers & STATIC == 0) {
                members.push((name, descriptor, Member { id, holder: class, kind }));
            }
        }
        Ok(members)
    }

    pub fn is_interface(self, class: Object) -> bool {
        let mut answer = 0;
        // SAFETY: JVMTI checks that it is a class, and writes one byte.
        unsafe { jvmti_call!(self, IsInterface, class => Object, &mut answer => *mut u8) }.is_ok() && answer != 0
    }

    /// On JDK 8 this is wrong for a `Class` object.
    #[inline]
    pub fn object_size(self, object: Object) -> Result<u64> {
        let mut size = 0;
        // SAFETY: a live reference; writes one long.
        unsafe { jvmti_call!(self, GetObjectSize, object => Object, &mut size => *mut u64) }.map(|()| size)
    }
}

impl<'a> Jni<'a> {
    /// Finds an instance field of a class or its superclasses. This initializes the class.
    pub fn member(self, class: Object<'a>, name: &str, descriptor: &str) -> Option<Member<'a>> {
        let kind = descriptor.bytes().next()?;
        let (name, descriptor) = (CString::new(name).ok()?, CString::new(descriptor).ok()?);
        // SAFETY: callers pass a class; the names are terminated.
        let id = unsafe { jni_call!(self, GetFieldID, class.raw(), name.as_ptr(), descriptor.as_ptr()) };
        (!self.threw()).then_some(Member { id, holder: class, kind })
    }

    pub fn is_instance(self, object: Object, class: Object) -> bool {
        // SAFETY: a live reference; callers pass a class.
        unsafe { jni_call!(self, IsInstanceOf, object.raw(), class.raw()) }
    }

    pub fn superclass(self, class: Object) -> Option<Object<'a>> {
        // SAFETY: callers pass a class.
        unsafe { Object::from_raw(jni_call!(self, GetSuperclass, class.raw())) }
    }

    /// `None` if the object has no such field.
    pub fn value(self, object: Object, member: Member) -> Option<Value<'a>> {
        let (raw, id) = (object.raw(), member.id);
        // SAFETY: the object has the field, and each is read as its descriptor says.
        self.is_instance(object, member.holder).then(|| unsafe {
            match member.kind {
                b'Z' => Value::Boolean(jni_call!(self, GetBooleanField, raw, id)),
                b'C' => Value::Char(jni_call!(self, GetCharField, raw, id)),
                b'B' => Value::Integer(jni_call!(self, GetByteField, raw, id).into()),
                b'S' => Value::Integer(jni_call!(self, GetShortField, raw, id).into()),
                b'I' => Value::Integer(jni_call!(self, GetIntField, raw, id).into()),
                b'J' => Value::Integer(jni_call!(self, GetLongField, raw, id)),
                b'F' => Value::Float(jni_call!(self, GetFloatField, raw, id)),
                b'D' => Value::Double(jni_call!(self, GetDoubleField, raw, id)),
                _ => Value::Reference(self.reference(object, member)),
            }
        })
    }

    /// # Safety
    /// The object has the field, which holds a reference.
    #[inline]
    pub unsafe fn reference(self, object: Object, member: Member) -> Option<Object<'a>> {
        // SAFETY: by the contract above.
        unsafe { Object::from_raw(jni_call!(self, GetObjectField, object.raw(), member.id)) }
    }

    /// # Safety
    /// The object is an array.
    #[inline]
    pub unsafe fn length(self, array: Object) -> u32 {
        // SAFETY: by the contract above.
        unsafe { jni_call!(self, GetArrayLength, array.raw()) as u32 }
    }

    /// # Safety
    /// The object is an array of references, and longer than `index`.
    #[inline]
    pub unsafe fn element(self, array: Object, index: u32) -> Option<Object<'a>> {
        // SAFETY: by the contract above.
        unsafe { self.returned(jni_call!(self, GetObjectArrayElement, array.raw(), index as i32)) }
    }

    /// An array of references as it is, or the array that a collection or a stream gives.
    fn as_array(self, many: Object) -> Option<Object<'a>> {
        let is_array = self.is_instance(many, self.find_class(c"[Ljava/lang/Object;").ok()?);
        if is_array { self.copy(many) } else { self.call(many, c"toArray", c"()[Ljava/lang/Object;") }
    }

    /// The elements of an array of references, a collection or a stream, without its nulls.
    pub fn elements(self, many: Object) -> Option<Vec<Object<'a>>> {
        let array = self.as_array(many)?;
        // SAFETY: an array of references, and the indexes are inside it.
        Some(unsafe { (0..self.length(array)).filter_map(|index| self.element(array, index)).collect() })
    }

    /// The first of [`Jni::elements`] that `wanted` accepts, without a reference to each of the others.
    pub fn find_in(self, many: Object, mut wanted: impl FnMut(Jni, Object) -> bool) -> Option<Object<'a>> {
        let array = self.as_array(many)?;
        // SAFETY: an array of references, and the indexes are inside it.
        unsafe {
            let mut accepts = |jni: Jni, index| jni.element(array, index).is_some_and(|element| wanted(jni, element));
            let index = (0..self.length(array)).find(|&index| self.frame(16, |jni| accepts(jni, index)) == Ok(true))?;
            self.element(array, index)
        }
    }

    /// The start of a `java.lang.String`, and whether that is all of it; `None` for any other object.
    pub fn text_start(self, object: Object, most: usize) -> Option<(String, bool)> {
        // SAFETY: it is a string, and the region is inside both the string and the buffer.
        self.is_instance(object, self.find_class(c"java/lang/String").ok()?).then(|| unsafe {
            let length = jni_call!(self, GetStringLength, object.raw()) as usize;
            let mut units = vec![0; length.min(most)];
            jni_call!(self, GetStringRegion, object.raw(), 0, units.len() as i32, units.as_mut_ptr());
            self.threw();
            (String::from_utf16_lossy(&units), length <= most)
        })
    }

    /// A static field that holds a reference. This initializes the class.
    pub fn static_object(self, class: Object, name: &CStr, descriptor: &CStr) -> Option<Object<'a>> {
        assert!(matches!(descriptor.to_bytes(), [b'L' | b'[', ..]));
        // SAFETY: callers pass a class, and the field holds a reference.
        unsafe {
            let id = jni_call!(self, GetStaticFieldID, class.raw(), name.as_ptr(), descriptor.as_ptr());
            if self.threw() { None } else { Object::from_raw(jni_call!(self, GetStaticObjectField, class.raw(), id)) }
        }
    }
}
