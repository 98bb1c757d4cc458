//! What only a walk of the heap can find: virtual threads, held synchronizers, and the stack locks of running threads.

use std::sync::Arc;

use super::seen::Entered;
use super::synchronizers::{OWNABLE, OWNER};
use crate::heap::classes::{HeapClass, VIRTUAL_THREAD};
use crate::heap::{self, Heap, Object, Result, Visitor};
use crate::memory::{Integer, integer_at};
use crate::runtime::Jvm;
use idhash_header::State;
use idhash_header::mark::{TAG_LOCKED, TAG_MASK};
use idhash_header::vm::Locking;

#[derive(Clone, Default)]
pub struct Candidates {
    /// The address and the id of each.
    pub virtual_threads: Vec<(u64, i64)>,
    pub synchronizers: Vec<u64>,
    pub stack_locked: Vec<Entered>,
    pub skipped_bytes: u64,
}

/// With the offset of the field that matters.
#[derive(Clone, Copy)]
enum Role {
    None,
    VirtualThread { id: u32 },
    Synchronizer { owner: u32 },
}

struct Gatherer<'g> {
    heap: &'g Heap<'g>,
    roles: Vec<Role>,
    found: Candidates,
}

impl Visitor for Gatherer<'_> {
    #[inline(always)]
    fn visit(&mut self, object: Object, classes: &[Arc<HeapClass>], bytes: &[u8]) {
        if !matches!(self.roles.get(object.class), Some(Role::None))
            || object.word & TAG_MASK == TAG_LOCKED
        {
            self.look_at(object, classes, bytes);
        }
    }
}

impl Gatherer<'_> {
    #[cold]
    #[inline(never)]
    fn look_at(&mut self, object: Object, classes: &[Arc<HeapClass>], bytes: &[u8]) {
        let (heap, jvm) = (self.heap, self.heap.jvm);
        let role = |class: &Arc<HeapClass>| match class.name.as_str() {
            VIRTUAL_THREAD => Some(Role::VirtualThread {
                id: class.field(jvm, "tid")?.offset,
            }),
            _ if class.is_a(jvm, OWNABLE) => Some(Role::Synchronizer {
                owner: class.field(jvm, OWNER)?.offset,
            }),
            _ => None,
        };
        self.roles.extend(
            classes[self.roles.len()..]
                .iter()
                .map(|class| role(class).unwrap_or(Role::None)),
        );
        match self.roles[object.class] {
            Role::VirtualThread { id } => {
                self.found
                    .virtual_threads
                    .extend(self.field(object, bytes, id).map(|id| (object.address, id)));
            }
            Role::Synchronizer { owner } => {
                let narrow = || self.field::<u32>(object, bytes, owner).map(u64::from);
                let bits = if heap.references.are_narrow() {
                    narrow()
                } else {
                    self.field(object, bytes, owner)
                };
                let is_owned = bits.is_some_and(|bits| !heap.references.is_null(bits));
                self.found
                    .synchronizers
                    .extend(is_owned.then_some(object.address));
            }
            Role::None => {}
        }
        if object.word & TAG_MASK == TAG_LOCKED && jvm.settings.mark.locking == Locking::Stack {
            let (mark, class) = (
                heap.objects().mark(object.address, object.word),
                classes[object.class].clone(),
            );
            let entered = Entered {
                address: object.address,
                class,
                mark,
                in_frames: 0,
                in_lock_stack: 0,
            };
            self.found
                .stack_locked
                .extend((mark.state == State::StackLocked).then_some(entered));
        }
    }

    fn field<T: Integer>(&self, object: Object, bytes: &[u8], offset: u32) -> Option<T> {
        integer_at(bytes, offset.into()).or_else(|| {
            self.heap
                .access
                .memory
                .get(object.address + u64::from(offset))
        })
    }
}

impl Candidates {
    /// No virtual thread can exist until its class has been initialised.
    pub fn may_have_virtual_threads(jvm: &Jvm) -> bool {
        let class = jvm.classes.below_object(&[
            "java.lang.Thread",
            "java.lang.BaseVirtualThread",
            VIRTUAL_THREAD,
        ]);
        class.is_some_and(|class| jvm.classes.is_initialised(class) != Some(false))
    }

    pub fn gather(heap: &Heap) -> Result<Candidates> {
        let walked = heap::walk(heap, || Gatherer {
            heap,
            roles: Vec::new(),
            found: Candidates::default(),
        })?;
        let mut all = Candidates {
            skipped_bytes: walked.skipped_bytes(),
            ..Candidates::default()
        };
        for found in walked.parts.into_iter().map(|part| part.visitor.found) {
            all.virtual_threads.extend(found.virtual_threads);
            all.synchronizers.extend(found.synchronizers);
            all.stack_locked.extend(found.stack_locked);
        }
        all.virtual_threads.sort_unstable();
        Ok(all)
    }
}
