//! The memory outside the heap that NIO's buffers stand for.

use idhash_graph::{Class, Object, ObjectGraph, Value, follow};

const BUFFER: &str = "java.nio.MappedByteBuffer";
/// It outlives its buffer until the memory is freed.
const DEALLOCATOR: &str = "java.nio.DirectByteBuffer$Deallocator";
/// It has the JDK's own classes in a buffer that native code has mapped, and that looks like a direct one.
const IMAGE_READER: &str = "jdk.internal.jimage.BasicImageReader";

/// Of two buffers over the same memory, the one whose kind comes first knows better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    JdkImage,
    Mapped,
    Direct,
}

#[derive(Clone, Copy)]
pub struct Buffer {
    /// `None` if only its deallocator was met.
    pub node: Option<u32>,
    pub address: u64,
    pub bytes: u64,
    pub kind: Kind,
}

pub fn is_of_buffers(class: &Class) -> bool {
    class.is_a(BUFFER) || class.is_a(IMAGE_READER) || class.name == DEALLOCATOR
}

/// `None` for a slice or a duplicate, which keeps the buffer that it was made from.
pub fn read<G: ObjectGraph>(graph: &mut G, object: Object, node: u32) -> Option<Buffer> {
    let class = graph.class(object.class);
    let (object, node, kind) = if class.name == DEALLOCATOR {
        (object, None, Kind::Direct)
    } else if class.is_a(IMAGE_READER) {
        (
            follow(graph, object, "memoryMap")?,
            Some(node),
            Kind::JdkImage,
        )
    } else if follow(graph, object, "att")
        .is_some_and(|other| graph.class(other.class).is_a(BUFFER))
    {
        return None;
    } else if matches!(graph.field(object, "fd"), Some(Value::Object(_))) {
        (object, Some(node), Kind::Mapped)
    } else {
        (object, Some(node), Kind::Direct)
    };
    let mut number = |name| match graph.field(object, name)? {
        Value::Integer(number @ 1..) => Some(number as u64),
        _ => None,
    };
    Some(Buffer {
        node,
        address: number("address")?,
        bytes: number("capacity")?,
        kind,
    })
}

/// Native code can make many buffers over the same memory. Each byte stays with one of them, the widest.
pub fn without_overlaps(mut buffers: Vec<Buffer>) -> Vec<Buffer> {
    buffers.sort_unstable_by_key(|it| {
        (
            it.address,
            std::cmp::Reverse(it.bytes),
            it.kind,
            it.node.is_none(),
            it.node,
        )
    });
    let mut kept: Vec<Buffer> = Vec::new();
    for buffer in buffers {
        match kept.last_mut() {
            // An aligned buffer begins a little after what its deallocator frees.
            Some(last) if last.node.is_none() && buffer.address < last.address + last.bytes => {
                *last = buffer
            }
            Some(last) if buffer.address < last.address + last.bytes => {
                last.bytes = last.bytes.max(buffer.address + buffer.bytes - last.address);
            }
            _ => kept.push(buffer),
        }
    }
    kept.retain(|buffer| buffer.kind != Kind::JdkImage);
    kept
}
