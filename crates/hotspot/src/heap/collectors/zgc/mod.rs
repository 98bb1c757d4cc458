//! ZGC moves objects while the application runs, and corrects each reference only when that is next used.
//!
//! An epoch lasts from the end of one relocation to the end of the next marking. Within it no object moves, and the
//! forwardings of the last relocation lead from each reference that is out of date to its object.

mod colours;
mod forwarding;
mod layout;
mod pages;
mod watermarks;

pub use pages::Pages;
pub use watermarks::FrameColours;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use self::colours::{Colours, Moved};
use self::forwarding::{Forwarded, GRANULE_SHIFT};
use self::layout::{Layout, MARKED, MARKING, RELOCATING};
use self::watermarks::Watermarks;
use crate::heap::epoch::Epoch;
use crate::memory::Memory;
use crate::runtime::threads::Threads;
use crate::runtime::{Error, Jvm, Result};

/// Where a generation is in its work.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct State {
    phase: u32,
    /// The number that a page notes which is allocated now. It is 1 before the first collection.
    cycle: u32,
}

impl State {
    /// How many markings have ended.
    fn collections(self) -> u32 {
        self.cycle
            .saturating_sub(1 + u32::from(self.phase == MARKING))
    }
}

/// What has been seen of a generation's latest relocation.
#[derive(Default)]
struct Relocation {
    cycle: u32,
    /// The forwardings of the pages that may not be done.
    pending: Vec<u64>,
    is_proved: bool,
}

pub struct Zgc {
    layout: Layout,
    watermarks: Option<Watermarks>,
    /// Where the JVM says that it is in a pause.
    is_paused: u64,
    is_frozen: bool,
    /// The epoch seen last, above what [`Colours::moved`] needs to know about it.
    current: AtomicU64,
    relocations: Mutex<[Relocation; 2]>,
}

impl Zgc {
    pub fn read(jvm: &Jvm, is_frozen: bool) -> Result<Zgc> {
        let is_paused = jvm
            .tables
            .offset("CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active")?;
        let layout = Layout::read(jvm)?;
        let watermarks = match layout.colours {
            Colours::Views { .. } => None,
            _ => Some(Watermarks::find(
                jvm.tables,
                &Threads::read(jvm.tables)?.list()?,
            )?),
        };
        Ok(Zgc {
            layout,
            watermarks,
            is_paused: jvm.tables.pointer("Universe::_collectedHeap")? + is_paused,
            is_frozen,
            current: AtomicU64::new(0),
            relocations: Mutex::default(),
        })
    }

    pub fn is_generational(&self) -> bool {
        self.layout.generations.len() > 1
    }

    /// Where objects can be.
    pub fn bounds(&self) -> Range<u64> {
        self.layout.base..self.layout.base + self.layout.offset_limit
    }

    /// The state of each generation, and after those the mask of the current colour.
    fn states(&self, memory: &dyn Memory) -> Result<([State; 2], u64)> {
        let generations = &self.layout.generations;
        let second = generations
            .get(1)
            .map_or(self.layout.collections, |old| old.phase);
        let mut words = [[0; 8]; 3];
        if !memory.read_each(
            &[generations[0].phase, second, self.layout.mask],
            words.as_flattened_mut(),
        ) {
            return Err(Error::Unreadable("state of ZGC".to_owned()));
        }
        let [first, second, mask] = words.map(u64::from_le_bytes);
        let state = |word: u64| State {
            phase: word as u32,
            cycle: (word >> 32) as u32,
        };
        if self.is_generational() {
            return Ok(([state(first), state(second)], mask));
        }
        Ok((
            [
                State {
                    phase: first as u32,
                    cycle: (second as u32).wrapping_add(1),
                },
                State::default(),
            ],
            mask,
        ))
    }

    /// From here on, references are read as they are meant in this epoch.
    pub fn epoch(&self, memory: &dyn Memory) -> Result<Epoch> {
        let (states, mask) = self.states(memory)?;
        let collections = states[0]
            .collections()
            .wrapping_add(states[1].collections());
        // After a marking, the collector drops the old forwardings, and frees the pages that hold only garbage.
        let is_collecting =
            states.iter().any(|it| it.phase == MARKED) || self.is_relocating(memory, states)?;
        if !is_collecting || self.is_frozen {
            let current =
                u64::from(collections) << 32 | u64::from(self.current_of(mask, states[0]));
            self.current.fetch_max(current, Ordering::Relaxed);
        }
        Ok(Epoch {
            collections,
            full_collections: 0,
            is_collecting,
        })
    }

    fn current_of(&self, mask: u64, state: State) -> u32 {
        let Colours::Views { shift } = self.layout.colours else {
            return self.layout.colours.relocations(mask);
        };
        // The markings take turns with two colours. Between cycles the JVM calls both out of date, but the next
        // marking will write its own within this epoch.
        let last_marking = 1 << (state.collections() % 2);
        if self.is_frozen {
            (mask >> shift) as u32
        } else {
            last_marking
        }
    }

    fn is_relocating(&self, memory: &dyn Memory, states: [State; 2]) -> Result<bool> {
        let (layout, mut relocations) = (
            &self.layout,
            self.relocations
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        );
        for ((generation, state), seen) in layout
            .generations
            .iter()
            .zip(states)
            .zip(relocations.iter_mut())
        {
            let cycle = state.collections() + 1;
            if seen.cycle != cycle {
                // A pause changes the phase and the cycle one after the other.
                let is_paused = || !self.is_frozen && memory.get::<u8>(self.is_paused) != Some(0);
                let entries = layout
                    .entries_of(memory, generation.forwardings)?
                    .into_iter();
                let forwardings = entries
                    .map(|(_, entry)| layout.forwarding.in_granule(entry))
                    .filter(|&it| it != 0);
                let forwardings: Vec<u64> = forwardings.collect();
                let unproved = forwardings.first().filter(|_| !seen.is_proved);
                let proof = unproved.map(|&forwarding| layout.forwarding.prove(memory, forwarding));
                if is_paused() || self.states(memory)?.0 != states {
                    return Ok(true);
                }
                let is_proved = seen.is_proved || proof.transpose()?.is_some();
                *seen = Relocation {
                    cycle,
                    pending: forwardings,
                    is_proved,
                };
            }
            while let Some(&forwarding) = seen.pending.last() {
                if state.phase == RELOCATING
                    && layout
                        .forwarding
                        .is_pending(memory, forwarding, state.cycle)
                {
                    return Ok(true);
                }
                seen.pending.pop();
            }
        }
        Ok(false)
    }

    /// One spelling for an address, whatever view it is in.
    #[inline(always)]
    pub fn canonical(&self, address: u64) -> u64 {
        match self.layout.colours {
            Colours::Views { shift } if (1..16).contains(&(address >> shift)) => {
                address & self.layout.offset_mask | self.layout.base
            }
            _ => address,
        }
    }

    #[inline(always)]
    pub fn is_null(&self, bits: u64) -> bool {
        self.layout.colours.address(bits) == 0
    }

    /// The object of a reference in a field or a handle, or 0. `read` reads a word of the collector's tables.
    #[inline(always)]
    pub fn in_field(&self, bits: u64, read: impl FnMut(u64) -> Option<u64>) -> Option<u64> {
        self.remap(self.layout.colours.address(bits), bits, read)
    }

    /// The same for a frame's slot. Generational ZGC has plain addresses there, and one colour for many of them.
    pub fn in_frame(
        &self,
        bits: u64,
        colour: Option<u64>,
        read: impl FnMut(u64) -> Option<u64>,
    ) -> Option<u64> {
        match colour {
            _ if !self.is_generational() => self.in_field(bits, read),
            // The collector colours the slots of a virtual thread's frames when it first visits them.
            _ if !self.bounds().contains(&bits) => self.in_field(bits, read),
            Some(colour) => self.remap(bits, colour, read),
            None => Some(bits),
        }
    }

    /// Those of a thread's frames. `None` while they are being corrected.
    pub fn frame_colours(&self, memory: &dyn Memory, thread: u64) -> Option<FrameColours> {
        self.watermarks?.of(memory, thread)
    }

    /// The objects that a plain address can stand for if its colour is not known, as in compiled code. There is more
    /// than one only where a page has taken the place of another that was emptied.
    pub fn readings(&self, address: u64, mut read: impl FnMut(u64) -> Option<u64>) -> Vec<u64> {
        let (layout, offset) = (&self.layout, address ^ self.layout.base);
        if offset >= layout.offset_limit {
            return Vec::new();
        }
        let mut readings = Vec::new();
        for generation in &layout.generations {
            let forwarding =
                read(generation.forwardings + 8 * (offset >> GRANULE_SHIFT)).unwrap_or(0);
            if let Some(Forwarded::To(offset)) =
                layout.forwarding.look_up(forwarding, offset, &mut read)
            {
                readings.push(layout.base | offset & layout.offset_mask);
            }
        }
        let has_page =
            read(layout.pages + 8 * (offset >> GRANULE_SHIFT)).is_some_and(|page| page != 0);
        if readings.is_empty() || has_page && !readings.contains(&address) {
            readings.push(address);
        }
        readings
    }

    #[inline(always)]
    fn remap(
        &self,
        address: u64,
        colour: u64,
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Option<u64> {
        let (layout, address) = (&self.layout, self.canonical(address));
        let offset = address ^ layout.base;
        if offset >= layout.offset_limit {
            return (address == 0).then_some(0);
        }
        let mut forwarding_in = |generation: usize| {
            let entry =
                read(layout.generations[generation].forwardings + 8 * (offset >> GRANULE_SHIFT))?;
            Some(layout.forwarding.in_granule(entry))
        };
        let forwarding = match layout
            .colours
            .moved(colour, self.current.load(Ordering::Relaxed) as u32)
        {
            Moved::No => 0,
            Moved::Young => forwarding_in(0)?,
            Moved::Old => forwarding_in(1)?,
            Moved::Either => match forwarding_in(0)? {
                0 => forwarding_in(1)?,
                young => young,
            },
        };
        if forwarding == 0 {
            return Some(address);
        }
        match layout.forwarding.look_up(forwarding, offset, &mut read)? {
            Forwarded::To(offset) => Some(layout.base | offset & layout.offset_mask),
            Forwarded::NoEntry if self.is_frozen => Some(address),
            // The collector has found it dead, so its holder is dead too.
            Forwarded::NoEntry => Some(0),
        }
    }
}
