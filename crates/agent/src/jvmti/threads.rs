//! The JVM's threads, platform and virtual.

use std::ptr;

use super::{Jni, Jvmti, Object};

/// More references than a search makes, for `-Xcheck:jni`, which counts them.
const MANY: i32 = 1 << 16;

/// A `jvmtiMonitorUsage`.
#[repr(C)]
struct Usage<'a> {
    owner: Option<Object<'a>>,
    entries: i32,
    blocked_count: i32,
    blocked: *mut usize,
    waiting_count: i32,
    waiting: *mut usize,
}

impl Jvmti {
    /// The first live platform thread that `wanted` accepts.
    pub fn find_thread<'a>(
        self,
        jni: Jni<'a>,
        mut wanted: impl FnMut(Jni, Object) -> bool + Send,
    ) -> Option<Object<'a>> {
        let found = jni.frame_keeping(MANY, |jni| {
            let (mut count, mut start) = (0, ptr::null_mut());
            // SAFETY: the array is the JVM's allocation, of local references in the frame opened above.
            let threads = unsafe {
                jvmti_call!(self, GetAllThreads, &mut count => *mut i32, &mut start => *mut *mut Object).ok()?;
                self.take_array(start, count)
            };
            threads.into_iter().find(|&thread| wanted(jni, thread))
        });
        found.ok()?
    }

    /// Stops the JVM for as short a time as it can be stopped.
    pub fn reach_safepoint(self, jni: Jni) -> super::Result<()> {
        // The stack of a single thread would be taken without a safepoint.
        let threads = [self.current_thread(jni).ok_or(super::Error::NoNewThread)?; 2];
        let mut stacks = ptr::null_mut::<u8>();
        // SAFETY: two threads, and none of their frames; the result is one allocation of the JVM's.
        unsafe {
            jvmti_call!(self, GetThreadListStackTraces, 2 => i32, threads.as_ptr() => *const Object, 0 => i32,
                &mut stacks => *mut *mut u8)?;
            self.take_array(stacks, 0);
        }
        Ok(())
    }

    /// Whether the thread is neither blocked, waiting, asleep nor inside a native method.
    pub fn is_running(self, thread: Object) -> bool {
        const RUNNABLE: u32 = 0x4;
        const IN_NATIVE: u32 = 0x40_0000;
        self.thread_state(thread)
            .is_none_or(|state| state & (RUNNABLE | IN_NATIVE) == RUNNABLE)
    }

    pub fn thread_state(self, thread: Object) -> Option<u32> {
        let mut state = 0;
        // SAFETY: JVMTI checks that it is a thread, and writes one integer.
        unsafe { jvmti_call!(self, GetThreadState, thread => Object, &mut state => *mut u32) }
            .ok()
            .map(|()| state)
    }

    /// How often the owner has entered the object's lock, by its frames. This can pause the JVM, and **revokes a bias**.
    pub fn lock_entries(self, jni: Jni, object: Object, owner: Object) -> Option<u32> {
        self.add(&[super::Capability::MonitorInfo]).ok()?;
        let entries = jni.frame(MANY, |jni| {
            let none = ptr::null_mut();
            let mut usage =
                Usage { owner: None, entries: 0, blocked_count: 0, blocked: none, waiting_count: 0, waiting: none };
            // SAFETY: the structure is as specified, and both arrays are null or the JVM's allocations.
            unsafe {
                jvmti_call!(self, GetObjectMonitorUsage, object => Object, &mut usage => *mut Usage).ok()?;
                self.take_array(usage.blocked, 0);
                self.take_array(usage.waiting, 0);
            }
            (usage.entries > 0 && jni.same(usage.owner, Some(owner))).then_some(usage.entries as u32)
        });
        entries.ok()?
    }
}

impl<'a> Jni<'a> {
    /// The first thread that `wanted` accepts, among those in the JDK's thread containers, which is where virtual
    /// threads are listed. This runs Java code.
    pub fn find_contained_thread(
        self,
        mut wanted: impl FnMut(Jni, Object) -> bool + Send,
    ) -> Option<Object<'a>> {
        let found = self.frame_keeping(MANY, |jni| {
            let listed =
                |container, name| jni.call(container, name, c"()Ljava/util/stream/Stream;");
            let registry = jni.find_class(c"jdk/internal/vm/ThreadContainers").ok()?;
            let mut containers =
                vec![jni.call_static(registry, c"root", c"()Ljdk/internal/vm/ThreadContainer;")?];
            while let Some(container) = containers.pop() {
                if let Some(thread) = jni.find_in(listed(container, c"threads")?, &mut wanted) {
                    return Some(thread);
                }
                containers.extend(jni.elements(listed(container, c"children")?)?);
            }
            None
        });
        found.ok()?
    }
}
