//! Small dumps that are written here, for the tests and as seeds for the fuzzer.

use std::io::Write;

use flate2::write::GzEncoder;

const OBJECT: u8 = 2;
const BYTE: u8 = 8;
const INT: u8 = 10;
const LONG: u8 = 11;

fn record(tag: u8, body: &[u8]) -> Vec<u8> {
    [
        &[tag, 0, 0, 0, 0][..],
        &(body.len() as u32).to_be_bytes(),
        body,
    ]
    .concat()
}

fn ids(ids: &[u64]) -> Vec<u8> {
    ids.iter().flat_map(|id| id.to_be_bytes()).collect()
}

fn numbers(numbers: &[u32]) -> Vec<u8> {
    numbers
        .iter()
        .flat_map(|number| number.to_be_bytes())
        .collect()
}

fn instance(address: u64, class: u64, body: &[u8]) -> Vec<u8> {
    [
        &[0x21][..],
        &ids(&[address]),
        &[0; 4],
        &ids(&[class]),
        &numbers(&[body.len() as u32]),
        body,
    ]
    .concat()
}

fn object_array(address: u64, class: u64, elements: &[u64]) -> Vec<u8> {
    [
        &[0x22][..],
        &ids(&[address]),
        &numbers(&[0, elements.len() as u32]),
        &ids(&[class]),
        &ids(elements),
    ]
    .concat()
}

fn byte_array(address: u64, bytes: &[u8]) -> Vec<u8> {
    [
        &[0x23][..],
        &ids(&[address]),
        &numbers(&[0, bytes.len() as u32]),
        &[BYTE],
        bytes,
    ]
    .concat()
}

fn root(tag: u8, address: u64, rest: &[u32]) -> Vec<u8> {
    [&[tag][..], &ids(&[address]), &numbers(rest)].concat()
}

/// The records before the heap, and those of the classes.
#[derive(Default)]
struct Writer {
    names: Vec<u8>,
    classes: Vec<u8>,
    symbols: u64,
    last_class: u64,
}

impl Writer {
    fn symbol(&mut self, text: &str) -> u64 {
        self.symbols += 1;
        self.names.extend(record(
            1,
            &[&ids(&[self.symbols]), text.as_bytes()].concat(),
        ));
        self.symbols
    }

    /// Gives its address, which is also its serial number. The static fields are references.
    fn class(
        &mut self,
        name: &str,
        above: [u64; 2],
        statics: &[(&str, u64)],
        fields: &[(&str, u8)],
    ) -> u64 {
        self.last_class += 8;
        let (address, name) = (self.last_class, self.symbol(name));
        self.names.extend(record(
            2,
            &[
                numbers(&[address as u32]),
                ids(&[address]),
                numbers(&[0]),
                ids(&[name]),
            ]
            .concat(),
        ));
        let mut class = [
            &[0x20][..],
            &ids(&[address]),
            &[0; 4],
            &ids(&above),
            &[0; 39],
            &[statics.len() as u8],
        ]
        .concat();
        for &(name, value) in statics {
            class.extend([ids(&[self.symbol(name)]), vec![OBJECT], ids(&[value])].concat());
        }
        class.extend([0, fields.len() as u8]);
        for &(name, kind) in fields {
            class.extend([ids(&[self.symbol(name)]), vec![kind]].concat());
        }
        self.classes.extend(class);
        address
    }

    /// `Object`, `String` and `ClassLoader`.
    fn first_classes(&mut self) -> [u64; 3] {
        let object = self.class("java/lang/Object", [0, 0], &[], &[]);
        let string = self.class(
            "java/lang/String",
            [object, 0],
            &[],
            &[("value", OBJECT), ("coder", BYTE)],
        );
        [
            object,
            string,
            self.class(
                "java/lang/ClassLoader",
                [object, 0],
                &[],
                &[("name", OBJECT)],
            ),
        ]
    }

    fn finish(self, segments: &[Vec<u8>]) -> Vec<u8> {
        let header = [b"JAVA PROFILE 1.0.2\0\0\0\0\x08", &ids(&[86_400_000])[..]].concat();
        let segments = [&self.classes]
            .into_iter()
            .chain(segments)
            .flat_map(|segment| record(0x1c, segment));
        [header, self.names, segments.collect(), record(0x2c, &[])].concat()
    }
}

/// 40 points of 24 bytes, whose loader comes after its name, and that after its bytes, each in a segment of its own.
pub fn sample(filling: usize) -> Vec<u8> {
    let mut writer = Writer::default();
    let [object, string, loader] = writer.first_classes();
    let point = writer.class("Point", [object, 0x3000], &[], &[("x", LONG)]);
    writer.finish(&[
        byte_array(0x1000, b"caf\xe9"),
        byte_array(0x10_0000, &vec![7; filling]),
        instance(0x2000, string, &[ids(&[0x1000]), vec![0]].concat()),
        (0..40)
            .flat_map(|index| instance(0x4000 + 24 * index, point, &ids(&[index])))
            .collect(),
        instance(0x3000, loader, &ids(&[0x2000])),
    ])
}

/// Items that are held in each way: so many in `App.ALL`, in falling order of address, and one each by a weak reference,
/// a frame of the thread "worker", a parked virtual thread, a value object, a plugin's class, and nothing.
pub fn holders(in_array: u64) -> Vec<u8> {
    let mut writer = Writer::default();
    let [object, string, loader] = writer.first_classes();
    let mut class =
        |name, superclass, fields: &[(&str, u8)]| writer.class(name, [superclass, 0], &[], fields);
    class("java/lang/Class", object, &[]);
    let item = class("Item", object, &[("id", INT)]);
    let array = class("[LItem;", object, &[]);
    let pair = class("Pair", object, &[("first", OBJECT)]);
    let thread = class("java/lang/Thread", object, &[("name", OBJECT)]);
    let parked = class(
        "java/lang/VirtualThread",
        thread,
        &[("cont", OBJECT), ("carrierThread", OBJECT)],
    );
    let continuation = class("jdk/internal/vm/Continuation", object, &[("tail", OBJECT)]);
    let chunk = class("jdk/internal/vm/StackChunk", object, &[("size", INT)]);
    let reference = class(
        "java/lang/ref/Reference",
        object,
        &[("referent", OBJECT), ("next", OBJECT)],
    );
    let weak = class("java/lang/ref/WeakReference", reference, &[]);
    let statics = [
        ("ALL", 0x10_0000),
        ("WEAK", 0x2000),
        ("PARKED", 0x2100),
        ("PAIR", 0x2200),
        ("LOADER", 0x2300),
    ];
    let app = writer.class("App", [object, 0], &statics, &[]);
    writer.class("Plugin", [object, 0x2300], &[("ITEM", 0x3040)], &[]);

    let frame = [
        ids(&[1, writer.symbol("work"), 0, writer.symbol("App.java")]),
        numbers(&[app as u32, 12]),
    ]
    .concat();
    writer.names.extend(
        [
            record(4, &frame),
            record(5, &[numbers(&[1, 1, 1]), ids(&[1])].concat()),
        ]
        .concat(),
    );

    let items: Vec<u64> = (0..in_array)
        .rev()
        .map(|index| 0x100_0000 + 16 * index)
        .collect();
    let apart = (0..6).map(|index| 0x3000 + 16 * index);
    writer.finish(&[
        items
            .iter()
            .copied()
            .chain(apart)
            .flat_map(|address| instance(address, item, &[0, 0, 0, 7]))
            .collect(),
        object_array(0x10_0000, array, &items),
        [
            byte_array(0x1000, b"worker"),
            instance(0x1100, string, &[ids(&[0x1000]), vec![0]].concat()),
            instance(0x1200, thread, &ids(&[0x1100])),
            instance(0x2000, weak, &ids(&[0x3000, 0])),
            instance(0x2100, parked, &ids(&[0x2140, 0, 0x1100])),
            instance(0x2140, continuation, &ids(&[0x2180])),
            instance(0x2180, chunk, &numbers(&[4])),
            instance(0x2200, pair, &ids(&[1])),
            instance(1, pair, &ids(&[0x3030])),
            instance(0x2300, loader, &ids(&[0])),
        ]
        .concat(),
        [
            root(8, 0x1200, &[1, 1]),
            root(3, 0x3010, &[1, 0]),
            root(8, 0x2100, &[2, 2]),
            root(3, 0x3020, &[2, 0]),
        ]
        .concat(),
    ])
}

pub fn gzipped(bytes: &[u8], member_bytes: usize) -> Vec<u8> {
    let member = |part: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder
            .write_all(part)
            .and_then(|()| encoder.finish())
            .unwrap()
    };
    bytes.chunks(member_bytes).flat_map(member).collect()
}
