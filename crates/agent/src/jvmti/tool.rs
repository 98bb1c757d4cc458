//! JVMTI: the environment, its capabilities and events, and small queries.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, NonNull};

use jni::sys::jobject;
use jvmti_sys::{JVMTI_VERSION_1_2, jvmtiEnv, jvmtiEventCallbacks};

use super::{Error, JavaVm, Jni, Object, Result, decode_text};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Jvmti(NonNull<jvmtiEnv>);

// SAFETY: a JVMTI environment works across threads, and ours is never disposed.
unsafe impl Send for Jvmti {}
// SAFETY: as above.
unsafe impl Sync for Jvmti {}

/// Numbered by their position in `jvmtiCapabilities`.
#[derive(Clone, Copy)]
pub enum Capability {
    TagObjects = 0,
    FieldAccessEvents = 2,
    MonitorInfo = 7,
    SourceFileName = 11,
    LineNumbers = 12,
    LocalVariables = 14,
    BreakpointEvents = 19,
    AllClassHookEvents = 26,
    NativeMethodBindEvents = 30,
    GarbageCollectionEvents = 31,
    RetransformClasses = 37,
    EarlyVmStart = 41,
    EarlyClassHookEvents = 42,
}

#[derive(Clone, Copy)]
pub enum Event {
    VmInit = 50,
    VmDeath = 51,
    ClassFileLoadHook = 54,
    ClassLoad = 55,
    VmStart = 57,
    Breakpoint = 62,
    NativeMethodBind = 67,
    GarbageCollectionStart = 81,
}

fn bits_of(capabilities: &[Capability]) -> u128 {
    capabilities
        .iter()
        .fold(0, |bits, &capability| bits | 1 << capability as u32)
}

impl Jvmti {
    pub fn new(vm: JavaVm) -> Result<Jvmti> {
        vm.env(JVMTI_VERSION_1_2 as i32)
            .map(|env| Jvmti(env.cast()))
            .ok_or(Error::NoJvmti)
    }

    pub fn raw(self) -> *mut jvmtiEnv {
        self.0.as_ptr()
    }

    pub fn add(self, capabilities: &[Capability]) -> Result<()> {
        // SAFETY: jvmtiCapabilities is 128 bits, lowest first.
        unsafe { jvmti_call!(self, AddCapabilities, &bits_of(capabilities) => *const u128) }
    }

    /// Makes capabilities that only a starting JVM grants available later too, to us or to any other agent.
    pub fn reserve(self, capabilities: &[Capability]) -> Result<()> {
        self.add(capabilities)?;
        // SAFETY: as in `add`.
        unsafe { jvmti_call!(self, RelinquishCapabilities, &bits_of(capabilities) => *const u128) }
    }

    pub fn could_add(self, capability: Capability) -> bool {
        let mut bits = 0_u128;
        // SAFETY: as in `add`.
        let asked = unsafe { jvmti_call!(self, GetPotentialCapabilities, &mut bits => *mut u128) };
        asked.is_ok() && bits >> capability as u32 & 1 == 1
    }

    /// # Safety
    /// Each function is `extern "system"` and takes what the specification passes for its event.
    pub unsafe fn set_callbacks(self, callbacks: &[(Event, *const ())]) -> Result<()> {
        let mut table = [ptr::null::<()>(); size_of::<jvmtiEventCallbacks>() / size_of::<usize>()];
        for &(event, function) in callbacks {
            table[event as usize - Event::VmInit as usize] = function;
        }
        let size = size_of_val(&table) as i32;
        // SAFETY: the structure is one function pointer per event, in the order of their numbers; the JVM copies it.
        unsafe {
            jvmti_call!(self, SetEventCallbacks, table.as_ptr() => *const *const (), size => i32)
        }
    }

    pub fn set_enabled(self, event: Event, enabled: bool) -> Result<()> {
        // SAFETY: a null thread means every thread.
        unsafe {
            jvmti_call!(self, SetEventNotificationMode,
                enabled.into() => u32, event as u32 => u32, ptr::null_mut() => jobject)
        }
    }

    /// A property as the VM knew it at start.
    pub fn property(self, name: &CStr) -> Option<String> {
        let mut value = ptr::null_mut();
        // SAFETY: a terminated name; the result is the JVM's allocation.
        unsafe {
            jvmti_call!(self, GetSystemProperty, name.as_ptr() => *const c_char, &mut value => *mut *mut c_char)
                .ok()?;
            Some(self.take_text(value))
        }
    }

    /// The current thread; the virtual one, if one is mounted.
    pub fn current_thread<'a>(self, _frame: Jni<'a>) -> Option<Object<'a>> {
        let mut thread = None;
        // SAFETY: the result is a local reference of the current frame.
        unsafe { jvmti_call!(self, GetCurrentThread, &mut thread => *mut Option<Object>) }.ok()?;
        thread
    }

    /// Whether the JVM has finished starting, and not yet died.
    pub fn is_live(self) -> bool {
        const LIVE: u32 = 4;
        let mut phase = 0;
        // SAFETY: writes one integer.
        unsafe { jvmti_call!(self, GetPhase, &mut phase => *mut u32) }.is_ok() && phase == LIVE
    }

    /// A copy of these bytes that the JVM may take over and free.
    pub fn hand_over(self, bytes: &[u8]) -> Result<*mut u8> {
        let mut copy = ptr::null_mut();
        // SAFETY: the allocation has the length of the slice.
        unsafe {
            jvmti_call!(self, Allocate, bytes.len() as i64 => i64, &mut copy => *mut *mut u8)?;
            ptr::copy_nonoverlapping(bytes.as_ptr(), copy, bytes.len());
        }
        Ok(copy)
    }

    /// Collects the whole heap, where the collector obliges.
    pub fn collect(self) -> Result<()> {
        // SAFETY: takes nothing.
        unsafe { jvmti_call!(self, ForceGarbageCollection) }
    }

    /// # Safety
    /// `text` is a terminated string that JVMTI has allocated, and is not used again.
    pub(super) unsafe fn take_text(self, text: *mut c_char) -> String {
        // SAFETY: by the contract above.
        unsafe {
            let owned = decode_text(CStr::from_ptr(text).to_bytes());
            self.free(text.cast());
            owned
        }
    }

    /// # Safety
    /// `start` is an array of `length` that JVMTI has allocated, and is not used again.
    pub(super) unsafe fn take_array<T: Copy>(self, start: *mut T, length: i32) -> Vec<T> {
        // SAFETY: by the contract above; an empty array may be null, and is not read.
        unsafe {
            let owned = (0..length as usize)
                .map(|index| start.add(index).read())
                .collect();
            self.free(start.cast());
            owned
        }
    }

    /// # Safety
    /// `memory` is null or JVMTI's allocation, and is not used again.
    unsafe fn free(self, memory: *mut c_void) {
        // SAFETY: by the contract above.
        let _ = unsafe { jvmti_call!(self, Deallocate, memory => *mut c_void) };
    }
}
