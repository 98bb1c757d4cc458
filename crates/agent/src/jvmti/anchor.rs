//! A class of our own in the boot loader. Nothing else has instances of it, and code that runs under its frames counts
//! as the JDK's, which may rebind the JDK's native methods without a warning on the application's standard output.

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use jni::sys::jvalue;

use super::{Class, Error, GlobalClass, Jni, Result};

const NAME: &CStr = c"idhash/agent/Anchor";
const METHOD: &CStr = c"enter";
const DESCRIPTOR: &CStr = c"(JI)V";

type Work<'w> = &'w mut dyn FnMut(Jni);

/// `final class Anchor { private static native void enter(long work, int depth); }`
fn class_file() -> Vec<u8> {
    let numbers = |numbers: &[u16]| {
        numbers
            .iter()
            .flat_map(|number| number.to_be_bytes())
            .collect::<Vec<u8>>()
    };
    let text = |text: &CStr| {
        [
            &[1][..],
            &numbers(&[text.count_bytes() as u16]),
            text.to_bytes(),
        ]
        .concat()
    };
    let class_named_by = |index| [vec![7], numbers(&[index])].concat();
    let pool = [
        text(NAME),
        class_named_by(1),
        text(c"java/lang/Object"),
        class_named_by(3),
        text(METHOD),
        text(DESCRIPTOR),
    ];
    let magic_and_version = numbers(&[0xcafe, 0xbabe, 0, 52]);
    let final_class_without_fields = numbers(&[0x0030, 2, 4, 0, 0]);
    let one_method_and_no_attributes = numbers(&[1, 0x010a, 5, 6, 0, 0]);
    let pool_size = numbers(&[pool.len() as u16 + 1]);
    [
        magic_and_version,
        pool_size,
        pool.concat(),
        final_class_without_fields,
        one_method_and_no_attributes,
    ]
    .concat()
}

impl<'a> Jni<'a> {
    pub fn anchor_class(self) -> Result<Class<'a>> {
        static CLASS: Mutex<Option<GlobalClass>> = Mutex::new(None);
        let mut kept = CLASS
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(class) = *kept {
            return Ok(self.local(class));
        }
        let class = self.define_boot_class(NAME, &class_file())?;
        // SAFETY: `enter` takes a long and an int, and returns nothing.
        unsafe { self.register(class, METHOD, DESCRIPTOR, enter as *const ()) }?;
        *kept = Some(self.keep(class)?);
        Ok(class)
    }

    /// Runs `work` in a native method of the anchor class, called by another, since the JVM looks at the caller.
    pub fn as_boot_code(self, mut work: impl FnMut(Jni) -> Result<()> + Send) -> Result<()> {
        let mut result = Err(Error::NotCalledBack);
        let mut work: Work = &mut |jni| result = work(jni);
        call_enter(self, self.anchor_class()?, &mut work, 1);
        result
    }
}

fn call_enter(jni: Jni, class: Class, work: &mut Work, depth: i32) {
    let arguments = [
        jvalue {
            j: work as *mut Work as i64,
        },
        jvalue { i: depth },
    ];
    // SAFETY: the arguments fit the descriptor, and `work` outlives the call.
    unsafe {
        let id = jni_call!(
            jni,
            GetStaticMethodID,
            class.raw(),
            METHOD.as_ptr(),
            DESCRIPTOR.as_ptr()
        );
        if !jni.threw() {
            jni_call!(
                jni,
                CallStaticVoidMethodA,
                class.raw(),
                id,
                arguments.as_ptr()
            );
            jni.threw();
        }
    }
}

extern "system" fn enter(jni: Jni, class: Class, work: &mut Work, depth: i32) {
    let _ = catch_unwind(AssertUnwindSafe(|| {
        if depth == 0 {
            work(jni)
        } else {
            call_enter(jni, class, work, depth - 1)
        }
    }));
}
