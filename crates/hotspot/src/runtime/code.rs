//! The code that the VM has generated, and what it has recorded about each call in it.

mod inside;

pub use inside::{CallBytes, Inside};

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::arguments::{self, Passed};
use super::classes::Classes;
use super::methods::{Method, Stream};
use super::tables::Tables;
use super::{Error, Result};
use crate::memory::Record;

const MAX_CODE_HEAPS: u32 = 8;
const MAX_SEGMENT_HOPS: usize = 1 << 16;
const MAX_INLINING: usize = 256;
/// Of the monitors in one frame, and of the values in one oop map.
const MAX_VALUES: u32 = 4096;

/// Where a compiled frame keeps a reference.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// In bytes from the frame's stack pointer.
    Stack(u64),
    Register(u32),
    /// The address of a constant of the compiled method.
    Constant(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub place: Place,
    pub is_narrow: bool,
}

/// One method of a compiled frame, which has several where the compiler has inlined.
pub struct Scope {
    pub method: Rc<Method>,
    pub index: u32,
    /// The objects that it has locked, but for those that the compiler has done away with.
    pub monitors: Vec<Location>,
}

#[derive(Default)]
pub struct OopMap {
    pub references: Vec<Location>,
    /// Each register of its caller that this frame has saved, and where.
    pub saved: Vec<(u32, u64)>,
}

/// What holds at one return address.
pub enum Site {
    Compiled {
        frame_bytes: u64,
        /// Innermost first. A stub of the VM has none.
        scopes: Vec<Scope>,
        oop_map: Option<OopMap>,
        /// The slots of the objects that the code refers to, which it keeps while it has a frame.
        constants: Range<u64>,
        /// It is a stub that looks for the method which its caller has called.
        seeks_callee: bool,
    },
    /// The frame has been deoptimised, and holds its real return address this far from its stack pointer.
    Deoptimised(u64),
    /// The older frames of this virtual thread are still in the heap.
    ReturnBarrier,
}

struct CodeHeap {
    memory: Range<u64>,
    segment_map: u64,
    log2_segment: u32,
}

pub struct Code<'m> {
    classes: Classes<'m>,
    heaps: Vec<CodeHeap>,
    block_bytes: u64,
    excludes_zero: bool,
    methods: RefCell<HashMap<u64, Option<Rc<Method>>>>,
    sites: RefCell<HashMap<u64, Option<Rc<Site>>>>,
}

/// A piece of generated code, with a copy of its header.
struct Blob<'t> {
    tables: &'t Tables<'t>,
    address: u64,
    record: Record,
}

impl Blob<'_> {
    fn number(&self, member: &str) -> Option<u64> {
        Some(self.tables.number(member).ok()?.of(&self.record))
    }

    fn pointer(&self, member: &str) -> Option<u64> {
        Some(self.record.pointer(self.tables.offset(member).ok()?))
    }

    /// A part of the blob that a member gives the offset of.
    fn part(&self, member: &str) -> Option<u64> {
        Some(self.address + self.number(member)?)
    }

    /// The same for debug information, which newer releases keep apart from the code.
    fn debug_part(&self, member: &str) -> Option<u64> {
        Some(
            self.pointer("nmethod::_immutable_data")
                .unwrap_or(self.address)
                + self.number(member)?,
        )
    }

    fn scopes_data(&self) -> Option<u64> {
        self.pointer("CompiledMethod::_scopes_data_begin")
            .or_else(|| self.debug_part("nmethod::_scopes_data_offset"))
    }

    /// The table of `PcDesc`, which ends where the next part begins.
    fn pc_descs(&self) -> Option<Range<u64>> {
        let (data, start) = (
            self.scopes_data()?,
            self.debug_part("nmethod::_scopes_pcs_offset")?,
        );
        let end = if data > start {
            data
        } else {
            self.debug_part("nmethod::_dependencies_offset")?
        };
        Some(start..end)
    }

    fn constants(&self) -> Option<Range<u64>> {
        let start = self.part("nmethod::_oops_offset|CodeBlob::_data_offset")?;
        let end = if self.tables.has("CodeBlob::_mutable_data") {
            self.part("CodeBlob::_size")
        } else {
            self.metadata()
        }?;
        Some(start..end.min(start + 8 * u64::from(MAX_VALUES)))
    }

    fn metadata(&self) -> Option<u64> {
        match self.pointer("CodeBlob::_mutable_data") {
            Some(mutable) => Some(mutable + self.number("CodeBlob::_relocation_size")?),
            None if self.tables.has("nmethod::_immutable_data") => Some(
                self.part("CodeBlob::_data_offset")? + self.number("nmethod::_metadata_offset")?,
            ),
            None => self.part("nmethod::_metadata_offset"),
        }
    }
}

impl<'m> Code<'m> {
    pub fn read(classes: Classes<'m>) -> Result<Code<'m>> {
        let tables = classes.tables;
        let listed = || {
            let list = tables.pointer("CodeCache::_heaps")?;
            let count =
                tables.get::<u32>(list, "GrowableArrayBase::_len|GenericGrowableArray::_len")?;
            let heaps = classes.memory.array(
                tables.follow(list, "GrowableArray<int>::_data")?,
                count.min(MAX_CODE_HEAPS).into(),
            );
            heaps.ok_or_else(|| Error::Unreadable("CodeCache::_heaps".to_owned()))
        };
        let heap = |heap: u64| {
            let bound = |space, end| tables.follow(heap.wrapping_add(tables.offset(space)?), end);
            Ok(CodeHeap {
                memory: bound("CodeHeap::_memory", "VirtualSpace::_low")?
                    ..bound("CodeHeap::_memory", "VirtualSpace::_high_boundary")?,
                segment_map: bound("CodeHeap::_segmap", "VirtualSpace::_low")?,
                log2_segment: tables.get::<u32>(heap, "CodeHeap::_log2_segment_size")? % 16,
            })
        };
        let heaps = tables
            .pointer("CodeCache::_heap")
            .map(|only| vec![only])
            .or_else(|_| listed())?;
        Ok(Code {
            classes,
            heaps: heaps.into_iter().map(heap).collect::<Result<_>>()?,
            block_bytes: tables.size_of("HeapBlock")?,
            // The encoding is not exported. It changed in the release that renamed this member.
            excludes_zero: !tables.has("GrowableArrayBase::_max|GenericGrowableArray::_max"),
            methods: RefCell::default(),
            sites: RefCell::default(),
        })
    }

    pub fn method(&self, address: u64) -> Option<Rc<Method>> {
        let read = || Method::read(&self.classes, address, self.excludes_zero).map(Rc::new);
        self.methods
            .borrow_mut()
            .entry(address)
            .or_insert_with(read)
            .clone()
    }

    pub fn site(&self, pc: u64) -> Option<Rc<Site>> {
        self.sites
            .borrow_mut()
            .entry(pc)
            .or_insert_with(|| self.read_site(pc).map(Rc::new))
            .clone()
    }

    /// Each byte of a heap's map tells how many segments to go back, towards the start of a block.
    fn blob_at(&self, pc: u64) -> Option<Blob<'m>> {
        let (tables, memory) = (self.classes.tables, self.classes.memory);
        let heap = self.heaps.iter().find(|heap| heap.memory.contains(&pc))?;
        let mut segment = (pc - heap.memory.start) >> heap.log2_segment;
        for _ in 0..MAX_SEGMENT_HOPS {
            match memory
                .get::<u8>(heap.segment_map + segment)
                .filter(|&back| back != 0xff)?
            {
                0 => break,
                back => segment = segment.checked_sub(back.into())?,
            }
        }
        let address = heap.memory.start + (segment << heap.log2_segment) + self.block_bytes;
        Some(Blob {
            tables,
            address,
            record: memory.record(address, tables.size_of("nmethod").ok()?)?,
        })
    }

    fn read_site(&self, pc: u64) -> Option<Site> {
        let blob = self.blob_at(pc)?;
        let code = blob
            .pointer("CodeBlob::_code_begin")
            .or_else(|| blob.part("CodeBlob::_code_offset"))?;
        let offset = u32::try_from(pc.checked_sub(code)?).ok()?;
        let method = || self.method(blob.pointer("nmethod::_method|CompiledMethod::_method")?);
        let name = self
            .classes
            .memory
            .c_string(blob.pointer("CodeBlob::_name")?, 64)?;
        let scopes = match name.as_str() {
            "nmethod" if pc > blob.part("nmethod::_stub_offset")? => {
                return Some(Site::Deoptimised(blob.number("nmethod::_orig_pc_offset")?));
            }
            "nmethod" => {
                let (scopes, compiled) = (self.scopes(&blob, offset), method()?);
                let is_compiled = |scopes: &Vec<Scope>| {
                    scopes
                        .last()
                        .is_some_and(|it| Rc::ptr_eq(&it.method, &compiled))
                };
                match scopes.filter(is_compiled) {
                    None if pc == blob.part("nmethod::_stub_offset")? => {
                        return Some(Site::Deoptimised(blob.number("nmethod::_orig_pc_offset")?));
                    }
                    scopes => scopes?,
                }
            }
            "native nmethod" => vec![Scope {
                method: method()?,
                index: 0,
                monitors: Vec::new(),
            }],
            name if name.starts_with("StubRoutines")
                && name.to_lowercase().contains("continuation") =>
            {
                return Some(Site::ReturnBarrier);
            }
            _ => Vec::new(),
        };
        let frame_words = blob
            .number("CodeBlob::_frame_size")
            .filter(|words| (1..1 << 20).contains(words))?;
        Some(Site::Compiled {
            frame_bytes: 8 * frame_words,
            scopes,
            oop_map: self.oop_map(&blob, offset),
            constants: blob
                .constants()
                .filter(|_| name == "nmethod")
                .unwrap_or_default(),
            seeks_callee: ["resolve_", "wrong_method", "ic_miss"]
                .iter()
                .any(|stub| name.contains(stub)),
        })
    }

    /// The bytes from `address` on that can be read, up to `limit`.
    fn up_to(&self, address: u64, limit: u64) -> Option<Vec<u8>> {
        let memory = self.classes.memory;
        memory
            .bytes(address, limit)
            .or_else(|| memory.bytes(address, limit.min(4096 - address % 4096)))
    }

    fn scopes(&self, blob: &Blob, pc_offset: u32) -> Option<Vec<Scope>> {
        let (tables, memory) = (blob.tables, self.classes.memory);
        let (data, Range { start: table, end }) = (blob.scopes_data()?, blob.pc_descs()?);
        let (stride, key) = (
            tables.size_of("PcDesc").ok()?.max(1),
            tables.offset("PcDesc::_pc_offset").ok()?,
        );
        let (mut low, mut high) = (0, end.checked_sub(table)? / stride);
        while low < high {
            let middle = low.midpoint(high);
            match memory.get::<i32>(table + middle * stride + key)? < pc_offset as i32 {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        let entry = Some(table + low * stride)
            .filter(|entry| memory.get(entry + key) == Some(pc_offset))?;
        let mut next: u32 =
            memory.get(entry + tables.offset("PcDesc::_scope_decode_offset").ok()?)?;

        let (mut scopes, metadata) = (Vec::new(), blob.metadata()?);
        while next != 0 && scopes.len() < MAX_INLINING {
            let bytes = self.up_to(data + u64::from(next), 32)?;
            let mut stream = Stream {
                bytes: &bytes,
                excludes_zero: self.excludes_zero,
            };
            let mut numbers = [0; 6];
            for number in &mut numbers {
                *number = stream.number()?;
            }
            let [sender, method, index, _locals, _expressions, monitors] = numbers;
            let method =
                self.method(memory.pointer(metadata + 8 * u64::from(method.checked_sub(1)?))?)?;
            let monitors = if monitors == 0 {
                Vec::new()
            } else {
                self.monitors(blob, data + u64::from(monitors))?
            };
            scopes.push(Scope {
                method,
                index: index.saturating_sub(1),
                monitors,
            });
            next = sender;
        }
        Some(scopes)
    }

    /// Each is the place of its lock, a tagged value for its object, and a byte that says whether it was optimised away.
    fn monitors(&self, blob: &Blob, address: u64) -> Option<Vec<Location>> {
        let constant = |name: &str| {
            blob.tables
                .constant(&format!("Location::{name}"))
                .ok()
                .map(|value| value as u32)
        };
        let count = Stream {
            bytes: &self.up_to(address, 5)?,
            excludes_zero: self.excludes_zero,
        }
        .number()?;
        let bytes = self.up_to(address, 5 + 16 * u64::from(count.min(MAX_VALUES)))?;
        let mut stream = Stream {
            bytes: &bytes,
            excludes_zero: self.excludes_zero,
        };
        let mut monitors = Vec::new();
        for _ in 0..stream.number()? {
            let (_lock, tag, value, _eliminated) = (
                stream.number()?,
                stream.number()?,
                stream.number()?,
                stream.byte()?,
            );
            match tag {
                0 => {
                    let number = value >> blob.tables.shift("Location::OFFSET_SHIFT").ok()?;
                    let is_register = value & constant("WHERE_MASK")? != 0;
                    let place = if is_register {
                        Place::Register(number)
                    } else {
                        Place::Stack(4 * u64::from(number))
                    };
                    monitors.push(Location {
                        place,
                        is_narrow: value & constant("TYPE_MASK")? == constant("narrowoop")?,
                    });
                }
                2 => {
                    let constants = blob.part("nmethod::_oops_offset|CodeBlob::_data_offset")?;
                    let place = Place::Constant(constants + 8 * u64::from(value.checked_sub(1)?));
                    monitors.push(Location {
                        place,
                        is_narrow: false,
                    });
                }
                // The number of an object that exists only as its fields.
                6 => {}
                _ => return None,
            }
        }
        Some(monitors)
    }

    /// The number of values in the map for this offset, and where they are.
    fn find_oop_map(&self, blob: &Blob, pc_offset: u32) -> Option<(u32, u64)> {
        let (tables, memory, set) = (
            blob.tables,
            self.classes.memory,
            blob.pointer("CodeBlob::_oop_maps")?,
        );
        let number = |holder: u64, member| memory.get::<u32>(holder + tables.offset(member).ok()?);
        if let Ok(header) = tables.size_of("ImmutableOopMapSet") {
            let count =
                number(set, "ImmutableOopMapSet::_count").filter(|&count| count < 1 << 20)?;
            let pairs = memory.array::<u32>(set + header, 2 * u64::from(count))?;
            let map = set
                + header
                + 8 * u64::from(count)
                + u64::from(pairs.chunks(2).find(|it| it[0] == pc_offset)?[1]);
            return Some((
                number(map, "ImmutableOopMap::_count")?,
                map + tables.size_of("ImmutableOopMap").ok()?,
            ));
        }
        let count = number(set, "OopMapSet::_om_count").filter(|&count| count < 1 << 20)?;
        let maps =
            memory.array::<u64>(self.classes.link(set, "OopMapSet::_om_data")?, count.into())?;
        let map = maps
            .into_iter()
            .filter(crate::memory::is_pointer)
            .find(|&map| number(map, "OopMap::_pc_offset") == Some(pc_offset))?;
        let written = || {
            self.classes.link(
                self.classes.link(map, "OopMap::_write_stream")?,
                "CompressedStream::_buffer",
            )
        };
        Some((
            number(map, "OopMap::_omv_count")?,
            self.classes
                .link(map, "OopMap::_omv_data")
                .or_else(written)?,
        ))
    }

    fn oop_map(&self, blob: &Blob, pc_offset: u32) -> Option<OopMap> {
        let tables = blob.tables;
        if blob.pointer("CodeBlob::_oop_maps")? == 0 {
            return Some(OopMap::default());
        }
        let constant = |name: &str| {
            tables
                .constant(&format!("OopMapValue::{name}"))
                .ok()
                .map(|value| value as u32)
        };
        let [oop, narrow, saved, derived] = [
            "oop_value",
            "narrowoop_value",
            "callee_saved_value",
            "derived_oop_value",
        ]
        .map(constant);
        let (mask, shift) = (
            constant("type_mask_in_place")?,
            tables.shift("OopMapValue::register_shift").ok()?,
        );
        let first_slot = (tables
            .constant("ConcreteRegisterImpl::number_of_registers")
            .ok()? as u32)
            .wrapping_add(7)
            & !7;
        let first_slot = self.first_stack_register().unwrap_or(first_slot);

        let (count, address) = self
            .find_oop_map(blob, pc_offset)
            .filter(|&(count, _)| count < MAX_VALUES)?;
        let bytes = self.up_to(address, 10 * u64::from(count))?;
        let (mut stream, mut map) = (
            Stream {
                bytes: &bytes,
                excludes_zero: self.excludes_zero,
            },
            OopMap::default(),
        );
        for _ in 0..count {
            let value = stream.number()?;
            let (kind, register) = (Some(value & mask), value >> shift);
            let slot = register
                .checked_sub(first_slot)
                .map(|slot| 4 * u64::from(slot));
            if kind == saved || kind == derived {
                let other = stream.number()?;
                map.saved
                    .extend(slot.filter(|_| kind == saved).map(|slot| (other, slot)));
            } else if kind == oop || kind == narrow {
                let place = slot.map_or(Place::Register(register), Place::Stack);
                map.references.push(Location {
                    place,
                    is_narrow: kind == narrow,
                });
            }
        }
        Some(map)
    }

    /// Stack slots are numbered after the registers. The VM exports the first as a number or, from JDK 20 on, as a
    /// pointer into an array of one byte for each, which begins with one for "no register".
    fn first_stack_register(&self) -> Option<u32> {
        u32::try_from(self.classes.tables.value::<u64>("VMRegImpl::stack0").ok()?)
            .ok()
            .filter(|&first| first < 4096)
    }

    /// The number of the register that links frames, in which compiled code also keeps values across a call.
    pub fn frame_pointer_register(&self) -> Option<u32> {
        self.register_named(&["rbp", "rfp", "r29"])
    }

    /// Where the references are that a compiled frame passes to the method that it calls.
    pub fn arguments(&self, caller: &Scope) -> Option<Vec<Location>> {
        let locate = |passed| {
            let place = match passed {
                Passed::InRegister(index) => {
                    Place::Register(self.register_named(&[arguments::REGISTERS[index]])?)
                }
                Passed::OnStack(offset) => Place::Stack(offset),
            };
            Some(Location {
                place,
                is_narrow: false,
            })
        };
        arguments::references_of_call(&self.classes, &caller.method, caller.index)?
            .into_iter()
            .map(locate)
            .collect()
    }

    fn register_named(&self, names: &[&str]) -> Option<u32> {
        let (memory, all) = (
            self.classes.memory,
            self.classes.tables.address("VMRegImpl::regName[0]").ok()?,
        );
        let name =
            |register: u32| memory.c_string(memory.pointer(all + 8 * u64::from(register))?, 8);
        (0..128).find(|&register| name(register).is_some_and(|name| names.contains(&name.as_str())))
    }
}
