//! What a running thread holds: the addresses of its stack, and the objects in its lock stack.

use once_cell::sync::OnceCell;

use super::object::while_still;
use super::{HotSpot, memory};
use crate::jvmti::{Field, Jni, Object, Result};
use crate::model::Collector;
use crate::model::Shape;

/// More slots than any release's lock stack has.
const MAX_LOCK_STACK: u64 = 64;

/// The fields that tie a `Thread` to the VM's own record of it.
pub struct ThreadFields {
    id: Field,
    java_thread: Field,
    virtual_threads: Option<VirtualFields>,
}

struct VirtualFields {
    carrier: Field,
    /// Of a carrier.
    running: Field,
    /// Of a virtual thread.
    continuation: Field,
    newest_chunk: Field,
}

impl ThreadFields {
    pub fn get(jni: Jni) -> Result<&'static ThreadFields> {
        static FIELDS: OnceCell<ThreadFields> = OnceCell::new();
        // Looked up outside the cell's lock, since that is a call into the JVM.
        if let Some(fields) = FIELDS.get() {
            return Ok(fields);
        }
        let fields = jni.frame(16, |jni| -> Result<ThreadFields> {
            Ok(ThreadFields {
                id: jni.field(c"java/lang/Thread", c"tid", c"J")?,
                java_thread: jni.field(c"java/lang/Thread", c"eetop", c"J")?,
                virtual_threads: VirtualFields::find(jni).ok(),
            })
        })??;
        Ok(FIELDS.get_or_init(|| fields))
    }

    pub fn id(&self, jni: Jni, thread: Object) -> Option<i64> {
        jni.long_field(thread, self.id)
    }

    /// The `JavaThread` of a platform thread that is alive.
    pub fn java_thread(&self, jni: Jni, thread: Object) -> Option<u64> {
        jni.long_field(thread, self.java_thread).map(|address| address as u64).filter(|&address| address != 0)
    }

    /// The platform thread that a virtual thread is mounted on.
    pub fn carrier<'a>(&self, jni: Jni<'a>, thread: Object) -> Option<Object<'a>> {
        jni.object_field(thread, self.virtual_threads.as_ref()?.carrier)
    }

    pub fn is_carrying(&self, jni: Jni, thread: Object) -> bool {
        self.virtual_threads.as_ref().is_some_and(|fields| jni.object_field(thread, fields.running).is_some())
    }

    /// Where an unmounted virtual thread keeps its newest frames.
    fn frozen_chunk<'a>(&self, jni: Jni<'a>, thread: Object) -> Option<Object<'a>> {
        let fields = self.virtual_threads.as_ref().filter(|_| self.carrier(jni, thread).is_none())?;
        jni.object_field(jni.object_field(thread, fields.continuation)?, fields.newest_chunk)
    }
}

impl VirtualFields {
    fn find(jni: Jni) -> Result<VirtualFields> {
        let (virtual_thread, continuation) = (c"java/lang/VirtualThread", c"Ljdk/internal/vm/Continuation;");
        Ok(VirtualFields {
            running: jni.field(c"java/lang/Thread", c"cont", continuation)?,
            carrier: jni.field(virtual_thread, c"carrierThread", c"Ljava/lang/Thread;")?,
            continuation: jni.field(virtual_thread, c"cont", continuation)?,
            newest_chunk: jni.field(c"jdk/internal/vm/Continuation", c"tail", c"Ljdk/internal/vm/StackChunk;")?,
        })
    }
}

impl HotSpot {
    pub(super) fn stack_holds(&self, java_thread: u64, address: u64) -> bool {
        let base = self.tables.get::<u64>(java_thread, "JavaThread::_stack_base|Thread::_stack_base").ok();
        let size = self.tables.get::<u64>(java_thread, "JavaThread::_stack_size|Thread::_stack_size").ok();
        base.zip(size).is_some_and(|(base, size)| (base.saturating_sub(size)..base).contains(&address))
    }

    pub(super) fn times_in_lock_stack(&self, jni: Jni, java_thread: u64, object: Object) -> u64 {
        let times = |address| {
            let lock_stack = java_thread + self.tables.offset("JavaThread::_lock_stack").ok()?;
            let first = lock_stack + self.tables.offset("LockStack::_base[0]").ok()?;
            // The top is an offset from the thread.
            let top = java_thread + u64::from(self.tables.get::<u32>(lock_stack, "LockStack::_top").ok()?);
            let slots = memory::read_vec::<u64>(first, (top.checked_sub(first)? / 8).min(MAX_LOCK_STACK) as usize)?;
            Some(slots.into_iter().filter(|&slot| slot == address).count() as u64)
        };
        while_still(jni, object, |address| Some(times(address).unwrap_or(0))).unwrap_or(0)
    }

    /// An unmounted virtual thread's lock stack lies at the start of its newest chunk, after the chunk's fields.
    pub(super) fn times_in_frozen_lock_stack(
        &self,
        jni: Jni,
        fields: &ThreadFields,
        thread: Object,
        object: Object,
    ) -> u64 {
        static PLACES: OnceCell<Option<(u64, u64)>> = OnceCell::new();
        let times = || {
            let chunk = fields.frozen_chunk(jni, thread)?;
            let klass = self.read_header(jni, chunk).ok()?.klass;
            let (count_at, slots_at) = (*PLACES.get_or_init(|| {
                let count =
                    self.classes.declared(klass)?.fields.into_iter().find(|field| field.name == "lockStackSize")?;
                let Shape::Instance { bytes } = self.classes.shape(klass)? else { return None };
                Some((count.offset.into(), bytes.into()))
            }))?;
            let times = while_still(jni, chunk, |chunk| {
                let count = memory::read::<u8>(chunk + count_at)?;
                let slots = memory::read_vec::<u64>(chunk + slots_at, count.into())?;
                let address = super::object::address_of(object);
                Some(slots.into_iter().filter(|&slot| self.is_reference_to(slot, address)).count() as u64)
            });
            times.ok()
        };
        times().unwrap_or(0)
    }

    /// Whether a word that the collector manages stands for `address`: as it is, compressed into its low half, or
    /// shifted over ZGC's colour bits.
    pub(super) fn is_reference_to(&self, word: u64, address: u64) -> bool {
        let widened = || {
            let base = self.tables.value::<u64>("CompressedOops::_base|CompressedOops::_narrow_oop._base").ok()?;
            let shift = self.tables.value::<u32>("CompressedOops::_shift|CompressedOops::_narrow_oop._shift").ok()?;
            Some(base.wrapping_add((word & 0xffff_ffff).checked_shl(shift)?))
        };
        word == address
            || self.settings.compressed_oops && widened() == Some(address)
            || self.settings.collector == Some(Collector::Z) && (13..=16).any(|shift| word >> shift == address)
    }
}
