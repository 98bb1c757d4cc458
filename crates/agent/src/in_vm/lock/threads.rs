//! From a `Thread` object to what the VM records of that thread, while both can change.

use once_cell::sync::OnceCell;

use crate::in_vm::error::Result;
use crate::in_vm::moves::{address_of, while_still};
use crate::in_vm::objects::ObjectReader;
use crate::jvmti::{self, Field, Jni, Object};
use idhash_hotspot::heap::references::References;
use idhash_hotspot::runtime::threads::{JavaThread, Threads};
use idhash_hotspot::runtime::{Collector, Shape};

/// The words of an `ObjectWaiter`, one of which is the address of its monitor.
const WAITER_WORDS: u64 = 8;

pub struct ThreadFields {
    objects: &'static ObjectReader,
    records: Threads<'static>,
    id: Field,
    java_thread: Field,
    /// From JDK 19 on, a platform thread's status is in the object that this field holds.
    holder: Option<Field>,
    status: Field,
    virtual_threads: Option<VirtualFields>,
    /// Where a stack chunk has the size of its lock stack, and that stack.
    chunk_places: OnceCell<Option<(u32, u64)>>,
}

struct VirtualFields {
    carrier: Field,
    /// Of a carrier.
    running: Field,
    /// Of a virtual thread.
    continuation: Field,
    newest_chunk: Field,
    /// The offset of the injected field that points at an `ObjectWaiter`.
    waiter: Option<u32>,
}

impl VirtualFields {
    fn find(objects: &ObjectReader, jni: Jni) -> jvmti::Result<VirtualFields> {
        let (virtual_thread, continuation) = (
            c"java/lang/VirtualThread",
            c"Ljdk/internal/vm/Continuation;",
        );
        let klass = objects
            .klass_of_mirror(jni, jni.find_class(virtual_thread)?)
            .ok()
            .flatten();
        let declared = klass
            .and_then(|klass| objects.jvm.classes.declared(klass))
            .map(|class| class.fields);
        Ok(VirtualFields {
            running: jni.field(c"java/lang/Thread", c"cont", continuation)?,
            carrier: jni.field(virtual_thread, c"carrierThread", c"Ljava/lang/Thread;")?,
            continuation: jni.field(virtual_thread, c"cont", continuation)?,
            newest_chunk: jni.field(
                c"jdk/internal/vm/Continuation",
                c"tail",
                c"Ljdk/internal/vm/StackChunk;",
            )?,
            waiter: declared
                .into_iter()
                .flatten()
                .find(|field| field.name == "objectWaiter")
                .map(|field| field.offset),
        })
    }
}

impl ThreadFields {
    pub fn new(objects: &'static ObjectReader, jni: Jni) -> Result<ThreadFields> {
        let thread = c"java/lang/Thread";
        let holder = jni
            .field(thread, c"holder", c"Ljava/lang/Thread$FieldHolder;")
            .ok();
        Ok(ThreadFields {
            objects,
            records: Threads::read(objects.jvm.tables)?,
            id: jni.field(thread, c"tid", c"J")?,
            java_thread: jni.field(thread, c"eetop", c"J")?,
            status: jni.field(
                holder.map_or(thread, |_| c"java/lang/Thread$FieldHolder"),
                c"threadStatus",
                c"I",
            )?,
            holder,
            virtual_threads: VirtualFields::find(objects, jni).ok(),
            chunk_places: OnceCell::new(),
        })
    }

    pub fn id(&self, jni: Jni, thread: Object) -> Option<i64> {
        jni.long_field(thread, self.id)
    }

    /// Of a platform thread that is alive.
    pub fn record(&self, jni: Jni, thread: Object) -> Option<JavaThread> {
        self.records.at(jni
            .long_field(thread, self.java_thread)
            .filter(|&address| address != 0)? as u64)
    }

    /// What `Thread.getState()` is made from, for a platform thread or for the virtual thread that it carries.
    pub fn status(&self, jni: Jni, thread: Object) -> Option<u32> {
        let read = |jni: Jni| {
            jni.int_field(
                self.holder
                    .map_or(Some(thread), |it| jni.object_field(thread, it))?,
                self.status,
            )
        };
        Some(jni.frame(1, read).ok()?? as u32)
    }

    /// The platform thread that a virtual thread is mounted on.
    pub fn carrier<'a>(&self, jni: Jni<'a>, thread: Object) -> Option<Object<'a>> {
        jni.object_field(thread, self.virtual_threads.as_ref()?.carrier)
    }

    pub fn is_carrying(&self, jni: Jni, thread: Object) -> bool {
        self.virtual_threads
            .as_ref()
            .is_some_and(|fields| jni.object_field(thread, fields.running).is_some())
    }

    /// Whether this is a virtual thread that has left its carrier to wait in the monitor, or to enter it.
    pub fn is_queued_at(&self, jni: Jni, thread: Object, monitor: u64) -> bool {
        let words = || {
            let fields = self.virtual_threads.as_ref()?;
            jni.object_field(thread, fields.continuation)?;
            let waiter = self
                .objects
                .bits_at(jni, thread, fields.waiter?, 8)
                .ok()
                .filter(|&waiter| waiter != 0)?;
            self.objects.jvm.memory.array::<u64>(waiter, WAITER_WORDS)
        };
        words().is_some_and(|words| words.contains(&monitor))
    }

    pub fn times_in_lock_stack(&self, jni: Jni, thread: Object, object: Object) -> u64 {
        let times = |address| {
            self.record(jni, thread).map_or(0, |it| {
                it.lock_stack.iter().filter(|&&it| it == address).count()
            })
        };
        while_still(jni, object, |address| Some(times(address) as u64)).unwrap_or(0)
    }

    /// An unmounted virtual thread's lock stack lies at the start of its newest chunk, after the chunk's fields.
    pub fn times_in_frozen_lock_stack(&self, jni: Jni, thread: Object, object: Object) -> u64 {
        let jvm = self.objects.jvm;
        let times = || {
            let fields = self
                .virtual_threads
                .as_ref()
                .filter(|_| self.carrier(jni, thread).is_none())?;
            let chunk = jni.object_field(
                jni.object_field(thread, fields.continuation)?,
                fields.newest_chunk,
            )?;
            let klass = self.objects.read_header(jni, chunk).ok()?.klass;
            let (count_at, slots_at) = (*self.chunk_places.get_or_init(|| {
                let count = jvm
                    .classes
                    .declared(klass)?
                    .fields
                    .into_iter()
                    .find(|it| it.name == "lockStackSize")?;
                let Shape::Instance { bytes } = jvm.classes.shape(klass)? else {
                    return None;
                };
                Some((count.offset, bytes.into()))
            }))?;
            let times = while_still(jni, chunk, |chunk| {
                let count = jvm.memory.get::<u8>(chunk + u64::from(count_at))?;
                let slots = jvm.memory.array::<u64>(chunk + slots_at, count.into())?;
                Some(
                    slots
                        .into_iter()
                        .filter(|&slot| is_reference_to(self.objects, slot, address_of(object)))
                        .count(),
                )
            });
            times.ok()
        };
        times().unwrap_or(0) as u64
    }
}

/// Whether a word that the collector manages stands for `address`: as it is, compressed into its low half, or shifted
/// over ZGC's colour bits, which can be out of date although the object has not moved.
pub fn is_reference_to(objects: &ObjectReader, word: u64, address: u64) -> bool {
    let jvm = objects.jvm;
    word == address
        || jvm.settings.compressed_oops
            && References::read(jvm, None, false)
                .is_ok_and(|it| it.in_field(word & 0xffff_ffff, |_| None) == Some(address))
        || jvm.settings.collector == Some(Collector::Z)
            && (13..=16).any(|shift| word >> shift == address)
}
