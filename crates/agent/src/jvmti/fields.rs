//! The fields of any object, whatever its module or its access rules.

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use jni::sys::jfieldID;

use super::references::raw_or_null;
use super::{
    Class, Error, GlobalClass, JavaString, Jni, Jvmti, Local, Object, ObjectArray, Result,
};

/// An instance field whose class is kept for the life of the JVM.
#[derive(Clone, Copy)]
pub struct Field {
    id: usize,
    holder: GlobalClass,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Int,
    Long,
    String,
    ObjectArray,
    OtherReference,
    OtherPrimitive,
}

const REFERENCES: &[Kind] = &[Kind::String, Kind::ObjectArray, Kind::OtherReference];

/// A field that holds a reference, with the class that a value must have to be stored in it.
#[derive(Clone, Copy)]
pub struct Slot {
    pub field: Field,
    takes: GlobalClass,
}

/// An instance field of any class. It is valid for as long as the reference to that class.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    id: usize,
    holder: Class<'a>,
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
    pub fn members<'a>(self, class: Class<'a>) -> Result<Vec<(String, String, Member<'a>)>> {
        const STATIC: i32 = 0x8;
        type Text = *mut *mut c_char;
        let (mut count, mut start) = (0, ptr::null_mut());
        // SAFETY: a class; the array is the JVM's allocation.
        let ids = unsafe {
            jvmti_call!(self, GetClassFields, class => Class, &mut count => *mut i32, &mut start => *mut *mut jfieldID)?;
            self.take_array(start, count)
        };
        let mut members = Vec::new();
        for id in ids {
            let (mut modifiers, mut name, mut descriptor) = (0, ptr::null_mut(), ptr::null_mut());
            // SAFETY: an id of that class; both texts are the JVM's allocations.
            let (name, descriptor) = unsafe {
                jvmti_call!(self, GetFieldModifiers, class => Class, id => jfieldID, &mut modifiers => *mut i32)?;
                jvmti_call!(self, GetFieldName, class => Class, id => jfieldID, &mut name => Text,
                    &mut descriptor => Text, ptr::null_mut() => Text)?;
                (self.take_text(name), self.take_text(descriptor))
            };
            if let Some(kind) = descriptor
                .bytes()
                .next()
                .filter(|_| modifiers & STATIC == 0)
            {
                members.push((
                    name,
                    descriptor,
                    Member {
                        id: id as usize,
                        holder: class,
                        kind,
                    },
                ));
            }
        }
        Ok(members)
    }

    /// The value of the instance field of this name, in the object's class or a superclass.
    pub fn field_named<'a>(self, jni: Jni<'a>, object: Object, name: &str) -> Option<Value<'a>> {
        let mut classes =
            std::iter::successors(Some(jni.class_of(object)), |&class| jni.superclass(class));
        let (.., member) = classes.find_map(|class| {
            self.members(class)
                .ok()?
                .into_iter()
                .find(|it| it.0 == name)
        })?;
        jni.value(object, member)
    }

    /// As [`Jvmti::field_named`], for a field that holds an object.
    pub fn object_named<'a>(self, jni: Jni<'a>, object: Object, name: &str) -> Option<Object<'a>> {
        match self.field_named(jni, object, name)? {
            Value::Reference(value) => value,
            _ => None,
        }
    }

    /// On JDK 8 this is wrong for a `Class` object.
    #[inline]
    pub fn object_size(self, object: Object) -> Result<u64> {
        let mut size = 0;
        // SAFETY: a live reference; writes one long.
        unsafe { jvmti_call!(self, GetObjectSize, object => Object, &mut size => *mut u64) }
            .map(|()| size)
    }
}

impl<'a> Jni<'a> {
    pub fn field(self, class: &CStr, name: &CStr, descriptor: &CStr) -> Result<Field> {
        let holder = self.find_class(class)?;
        let missing = || {
            Error::Missing(format!(
                "field {}.{}",
                class.to_string_lossy(),
                name.to_string_lossy()
            ))
        };
        let id = self
            .field_id(holder, name, descriptor)
            .ok_or_else(missing)?;
        let kind = match descriptor.to_bytes() {
            b"I" => Kind::Int,
            b"J" => Kind::Long,
            b"Ljava/lang/String;" => Kind::String,
            [b'[', b'L', ..] => Kind::ObjectArray,
            [b'L' | b'[', ..] => Kind::OtherReference,
            _ => Kind::OtherPrimitive,
        };
        Ok(Field {
            id,
            holder: self.keep(holder)?,
            kind,
        })
    }

    /// Finds an instance field of a class or its superclasses. This initializes the class.
    pub fn member(self, class: Class<'a>, name: &str, descriptor: &str) -> Option<Member<'a>> {
        let id = self.field_id(
            class,
            &CString::new(name).ok()?,
            &CString::new(descriptor).ok()?,
        )?;
        Some(Member {
            id,
            holder: class,
            kind: descriptor.bytes().next()?,
        })
    }

    fn field_id(self, class: Class, name: &CStr, descriptor: &CStr) -> Option<usize> {
        self.has_fields(class)?;
        // SAFETY: a class that can have fields, and terminated names.
        let id = unsafe {
            jni_call!(
                self,
                GetFieldID,
                class.raw(),
                name.as_ptr(),
                descriptor.as_ptr()
            )
        };
        (!self.threw()).then_some(id as usize)
    }

    /// HotSpot crashes when it is asked for a field of a primitive type.
    fn has_fields(self, class: Class) -> Option<()> {
        // SAFETY: the reference is made for this line alone.
        self.superclass(class)
            .map(|parent| unsafe { self.delete(parent) })
    }

    /// The field's id, if `object` has the field and it is of one of these kinds.
    fn id_in(self, object: Object, field: Field, kinds: &[Kind]) -> Option<jfieldID> {
        // SAFETY: a live reference and a class.
        let has_it = unsafe { jni_call!(self, IsInstanceOf, object.raw(), field.holder.raw()) };
        (has_it && kinds.contains(&field.kind)).then_some(field.id as jfieldID)
    }

    pub fn long_field(self, object: Object, field: Field) -> Option<i64> {
        let id = self.id_in(object, field, &[Kind::Long])?;
        // SAFETY: `id_in` has checked the object's class and the field's type.
        Some(unsafe { jni_call!(self, GetLongField, object.raw(), id) })
    }

    pub fn int_field(self, object: Object, field: Field) -> Option<i32> {
        let id = self.id_in(object, field, &[Kind::Int])?;
        // SAFETY: as in `long_field`.
        Some(unsafe { jni_call!(self, GetIntField, object.raw(), id) })
    }

    pub fn object_field(self, object: Object, field: Field) -> Option<Object<'a>> {
        let id = self.id_in(object, field, REFERENCES)?;
        // SAFETY: as in `long_field`.
        unsafe { self.returned(jni_call!(self, GetObjectField, object.raw(), id)) }
    }

    pub fn array_field(self, object: Object, field: Field) -> Option<ObjectArray<'a>> {
        let id = self.id_in(object, field, &[Kind::ObjectArray])?;
        // SAFETY: as in `long_field`.
        unsafe { self.returned(jni_call!(self, GetObjectField, object.raw(), id)) }
    }

    /// For a field of a class of the boot loader.
    pub fn slot(self, class: &CStr, name: &CStr, descriptor: &CStr) -> Result<Slot> {
        let takes = match descriptor.to_bytes() {
            [b'L', name @ .., b';'] => CString::new(name).unwrap_or_default(),
            _ => descriptor.to_owned(),
        };
        Ok(Slot {
            field: self.field(class, name, descriptor)?,
            takes: self.keep(self.find_class(&takes)?)?,
        })
    }

    pub fn store(self, object: Object, slot: Slot, value: Option<Object>) -> Option<()> {
        let (id, value) = (
            self.id_in(object, slot.field, REFERENCES)?,
            raw_or_null(value),
        );
        // SAFETY: the object has the field, and the value is null or of the field's class.
        unsafe {
            if !jni_call!(self, IsInstanceOf, value, slot.takes.raw()) {
                return None;
            }
            jni_call!(self, SetObjectField, object.raw(), id, value);
        }
        Some(())
    }

    pub fn set_int_field(self, object: Object, field: Field, value: i32) -> Option<()> {
        let id = self.id_in(object, field, &[Kind::Int])?;
        // SAFETY: as in `long_field`.
        unsafe { jni_call!(self, SetIntField, object.raw(), id, value) };
        Some(())
    }

    pub fn clear_field(self, object: Object, field: Field) -> Option<()> {
        let id = self.id_in(object, field, REFERENCES)?;
        // SAFETY: as in `long_field`, and null fits a reference of any type.
        unsafe { jni_call!(self, SetObjectField, object.raw(), id, std::ptr::null_mut()) };
        Some(())
    }

    pub fn text_field(self, object: Object, field: Field) -> Option<String> {
        let id = self.id_in(object, field, &[Kind::String])?;
        // SAFETY: as in `long_field`.
        let string: JavaString =
            unsafe { Local::from_raw(jni_call!(self, GetObjectField, object.raw(), id)) }?;
        Some(self.text(string))
    }

    /// `None` if the object has no such field.
    pub fn value(self, object: Object, member: Member) -> Option<Value<'a>> {
        let (raw, id) = (object.raw(), member.id as jfieldID);
        // SAFETY: the object has the field, and each is read as its descriptor says.
        let value = self.is_instance(object, member.holder).then(|| unsafe {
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
        });
        value.filter(|_| !self.threw())
    }

    /// A flattened field is given as a new object, and if there is no room for that, an exception is left pending.
    ///
    /// # Safety
    /// The object has the field, which holds a reference.
    #[inline]
    pub unsafe fn reference(self, object: Object, member: Member) -> Option<Object<'a>> {
        // SAFETY: by the contract above.
        unsafe {
            Object::from_raw(jni_call!(
                self,
                GetObjectField,
                object.raw(),
                member.id as jfieldID
            ))
        }
    }

    /// A static field that holds a reference. This initializes the class.
    pub fn static_object(self, class: Class, name: &CStr, descriptor: &CStr) -> Option<Object<'a>> {
        self.has_fields(class)
            .filter(|()| matches!(descriptor.to_bytes(), [b'L' | b'[', ..]))?;
        // SAFETY: a class that can have fields, and the field holds a reference.
        unsafe {
            let id = jni_call!(
                self,
                GetStaticFieldID,
                class.raw(),
                name.as_ptr(),
                descriptor.as_ptr()
            );
            if self.threw() {
                None
            } else {
                Object::from_raw(jni_call!(self, GetStaticObjectField, class.raw(), id))
            }
        }
    }
}
