//! Java's arrays and strings.

use jni::sys::jsize;

use super::references::ByteArray;
use super::{Class, Error, JavaString, Jni, Local, LongArray, Object, ObjectArray, Result};

fn java_length(length: usize) -> Result<jsize> {
    length.try_into().map_err(|_| Error::OutOfHeap)
}

impl<'a> Jni<'a> {
    pub fn new_longs(self, values: &[i64]) -> Result<LongArray<'a>> {
        // SAFETY: takes no reference.
        let array =
            unsafe { self.returned(jni_call!(self, NewLongArray, java_length(values.len())?)) };
        array
            .inspect(|&array| self.set_longs(array, values))
            .ok_or(Error::OutOfHeap)
    }

    /// Fills the start of the array, unless that is too short.
    pub fn set_longs(self, array: LongArray, values: &[i64]) {
        let Ok(length) = java_length(values.len()) else {
            return;
        };
        // SAFETY: the length is the slice's, and the JVM checks it against the array's.
        unsafe {
            jni_call!(
                self,
                SetLongArrayRegion,
                array.raw(),
                0,
                length,
                values.as_ptr()
            )
        };
        self.threw();
    }

    /// The content of a `byte[]`; `None` for any other object.
    pub fn bytes_of(self, array: Object) -> Option<Vec<u8>> {
        let array: ByteArray = self.cast(array)?;
        // SAFETY: the region is the whole of the array, and of the buffer.
        unsafe {
            let mut bytes = vec![0_u8; self.any_length(array) as usize];
            jni_call!(
                self,
                GetByteArrayRegion,
                array.raw(),
                0,
                bytes.len() as jsize,
                bytes.as_mut_ptr().cast()
            );
            (!self.threw()).then_some(bytes)
        }
    }

    /// An `Object[]` of one element.
    pub fn new_array_of(self, element: Object) -> Result<ObjectArray<'a>> {
        let class = self.find_class(c"java/lang/Object")?;
        // SAFETY: live references, and any object fits an Object[].
        unsafe {
            self.returned(jni_call!(
                self,
                NewObjectArray,
                1,
                class.raw(),
                element.raw()
            ))
        }
        .ok_or(Error::OutOfHeap)
    }

    /// An array of this length that starts with these elements. `None` if the heap has no room for it.
    pub fn new_array(
        self,
        class: Class,
        length: usize,
        start: &[Object],
    ) -> Option<ObjectArray<'a>> {
        let length = java_length(length).ok()?;
        // SAFETY: a class, and no initial element.
        let array = unsafe {
            self.returned(jni_call!(
                self,
                NewObjectArray,
                length,
                class.raw(),
                std::ptr::null_mut()
            ))
        }?;
        for (index, &element) in (0..).zip(start) {
            self.set_element(array, index, element);
        }
        Some(array)
    }

    pub fn new_strings(self, texts: &[String]) -> Result<ObjectArray<'a>> {
        let (class, length) = (
            self.find_class(c"java/lang/String")?,
            java_length(texts.len())?,
        );
        // SAFETY: a class, and no initial element.
        let array = unsafe {
            self.returned(jni_call!(
                self,
                NewObjectArray,
                length,
                class.raw(),
                std::ptr::null_mut()
            ))
        };
        let array = array.ok_or(Error::OutOfHeap)?;
        for (index, text) in (0..).zip(texts) {
            let string = self.new_string(text)?;
            self.set_element(array, index, string.object());
            // SAFETY: it is not used again.
            unsafe { self.delete(string) };
        }
        Ok(array)
    }

    /// # Safety
    /// The object is an array.
    #[inline]
    pub unsafe fn any_length<T>(self, array: Local<T>) -> u32 {
        // SAFETY: by the contract above.
        unsafe { jni_call!(self, GetArrayLength, array.raw()) as u32 }
    }

    #[inline]
    pub fn length(self, array: ObjectArray) -> u32 {
        // SAFETY: an array.
        unsafe { self.any_length(array) }
    }

    /// `None` for null, and past the end.
    #[inline]
    pub fn element(self, array: ObjectArray, index: u32) -> Option<Object<'a>> {
        self.try_element(array, index).ok()?
    }

    /// An element of a flat array is given as a new object, so this can fail inside the array too.
    #[inline]
    pub fn try_element(self, array: ObjectArray, index: u32) -> Result<Option<Object<'a>>> {
        // SAFETY: the JVM checks the index.
        let element = unsafe {
            Local::from_raw(jni_call!(
                self,
                GetObjectArrayElement,
                array.raw(),
                index as jsize
            ))
        };
        if self.threw() {
            Err(Error::OutOfHeap)
        } else {
            Ok(element)
        }
    }

    fn set_element(self, array: ObjectArray, index: u32, element: Object) {
        // SAFETY: the JVM checks the index and the element's class.
        unsafe {
            jni_call!(
                self,
                SetObjectArrayElement,
                array.raw(),
                index as jsize,
                element.raw()
            )
        };
        self.threw();
    }

    /// An array of references as it is, or the array that a collection or a stream gives.
    fn as_array(self, many: Object) -> Option<ObjectArray<'a>> {
        match self.cast(many) {
            Some(array) => self.copy(array),
            None => self.cast(self.call(many, c"toArray", c"()[Ljava/lang/Object;")?),
        }
    }

    /// The elements of an array of references, a collection or a stream, without its nulls.
    pub fn elements(self, many: Object) -> Option<Vec<Object<'a>>> {
        let array = self.as_array(many)?;
        Some(
            (0..self.length(array))
                .filter_map(|index| self.element(array, index))
                .collect(),
        )
    }

    /// The first of [`Jni::elements`] that `wanted` accepts, without a reference to each of the others.
    pub fn find_in(
        self,
        many: Object,
        mut wanted: impl FnMut(Jni, Object) -> bool + Send,
    ) -> Option<Object<'a>> {
        let array = self.as_array(many)?;
        let mut accepts = |jni: Jni, index| {
            jni.element(array, index)
                .is_some_and(|element| wanted(jni, element))
        };
        let index = (0..self.length(array))
            .find(|&index| self.frame(16, |jni| accepts(jni, index)) == Ok(true))?;
        self.element(array, index)
    }

    /// Sorts an array of references that has no nulls.
    pub fn sort_array<K: Ord>(
        self,
        array: Object,
        mut key: impl FnMut(Jni, Object) -> K + Send,
    ) -> Option<()> {
        let array: ObjectArray = self.cast(array)?;
        let length = self.length(array);
        let sort = |jni: Jni| {
            let elements: Vec<_> = (0..length)
                .map(|index| jni.element(array, index))
                .collect::<Option<_>>()?;
            let keyed = elements
                .into_iter()
                .map(|it| Some((jni.frame(16, |jni| key(jni, it)).ok()?, it)));
            let mut keyed: Vec<_> = keyed.collect::<Option<_>>()?;
            keyed.sort_by(|(left, _), (right, _)| left.cmp(right));
            (0..)
                .zip(keyed)
                .for_each(|(index, (_, element))| jni.set_element(array, index, element));
            Some(())
        };
        self.frame((length as i32).saturating_add(1), sort).ok()?
    }

    pub fn new_string(self, text: &str) -> Result<JavaString<'a>> {
        let units: Vec<u16> = text.encode_utf16().collect();
        let length = java_length(units.len())?;
        // SAFETY: the length is the vector's.
        unsafe { self.returned(jni_call!(self, NewString, units.as_ptr(), length)) }
            .ok_or(Error::OutOfHeap)
    }

    pub fn text(self, string: JavaString) -> String {
        self.start_of(string, usize::MAX).0
    }

    /// The start of a `java.lang.String`, and whether that is all of it; `None` for any other object.
    pub fn text_start(self, object: Object, most: usize) -> Option<(String, bool)> {
        Some(self.start_of(self.cast(object)?, most))
    }

    fn start_of(self, string: JavaString, most: usize) -> (String, bool) {
        // SAFETY: the region is inside both the string and the buffer.
        unsafe {
            let length = jni_call!(self, GetStringLength, string.raw()) as usize;
            let mut units = vec![0; length.min(most)];
            jni_call!(
                self,
                GetStringRegion,
                string.raw(),
                0,
                units.len() as jsize,
                units.as_mut_ptr()
            );
            self.threw();
            (String::from_utf16_lossy(&units), length <= most)
        }
    }
}
