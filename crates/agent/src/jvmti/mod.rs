//! Safe wrappers around JNI and JVMTI. A wrapper never hashes, locks or inflates an object unless it says so.
//! One that is not marked `unsafe` is sound for every argument: references are typed, and the rest is checked.

#![allow(unsafe_code)]

/// Calls a JNI function. The caller's `unsafe` block vouches for the arguments.
macro_rules! jni_call {
    ($jni:expr, $function:ident $(, $argument:expr)* $(,)?) => {{
        let env = $jni.raw();
        ((**env).v1_6.$function)(env $(, $argument)*)
    }};
}

/// Calls a JVMTI function through a signature of plain integers and pointers, since a newer JVM can return an error
/// code that jvmti-sys's enum lacks. The caller's `unsafe` block vouches for the arguments and their types.
macro_rules! jvmti_call {
    ($jvmti:expr, $function:ident $(, $argument:expr => $type:ty)* $(,)?) => {{
        let env = $jvmti.raw();
        let code = match (**env).$function {
            Some(function) => std::mem::transmute::<
                *const (),
                unsafe extern "C" fn(*mut jvmti_sys::jvmtiEnv $(, $type)*) -> u32,
            >(function as *const ())(env $(, $argument)*),
            None => u32::MAX,
        };
        $crate::jvmti::checked(stringify!($function), code)
    }};
}

mod anchor;
mod arrays;
mod calls;
mod classes;
mod env;
mod error;
mod fields;
mod locals;
mod pause;
mod references;
mod stack;
mod threads;
mod tool;

pub use calls::Exception;
pub use env::{JavaVm, Jni};
pub use error::{Error, Result};
pub use fields::{Field, Member, Slot, Value};
pub use references::{
    Class, Global, GlobalClass, JavaString, Local, LongArray, Object, ObjectArray,
};
pub use stack::{Method, RawFrame};
pub use tool::{Capability, Event, Jvmti};

fn checked(function: &'static str, code: u32) -> Result<()> {
    if code == 0 {
        Ok(())
    } else {
        Err(Error::Refused { function, code })
    }
}

/// Text in the JVM's modified UTF-8.
pub fn decode_text(bytes: &[u8]) -> String {
    simd_cesu8::mutf8::decode_lossy(bytes).into_owned()
}
