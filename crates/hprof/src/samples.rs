//! Small dumps that are written here, for the tests and as seeds for the fuzzer.

use std::io::Write;

use flate2::write::GzEncoder;

fn record(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag, 0, 0, 0, 0][..], &(body.len() as u32).to_be_bytes(), body].concat()
}

fn id(id: u64) -> [u8; 8] {
    id.to_be_bytes()
}

/// Its name's symbol has the id of its address. Each field is the symbol of its name, and its type.
fn class(address: u64, superclass: u64, loader: u64, fields: &[(u64, u8)]) -> Vec<u8> {
    let head = [&[0x20][..], &id(address), &[0; 4], &id(superclass), &id(loader), &[0; 40], &[0, fields.len() as u8]];
    [head.concat(), fields.iter().flat_map(|&(name, kind)| [&id(name)[..], &[kind]].concat()).collect()].concat()
}

fn instance(address: u64, class: u64, body: &[u8]) -> Vec<u8> {
    [&[0x21][..], &id(address), &[0; 4], &id(class), &(body.len() as u32).to_be_bytes(), body].concat()
}

fn byte_array(address: u64, bytes: &[u8]) -> Vec<u8> {
    [&[0x23][..], &id(address), &[0; 4], &(bytes.len() as u32).to_be_bytes(), &[8], bytes].concat()
}

/// 40 points of 24 bytes, whose loader comes after its name, and that after its bytes, each in a segment of its own.
pub fn sample(filling: usize) -> Vec<u8> {
    let classes = [(8, "java/lang/Object"), (16, "java/lang/String"), (24, "java/lang/ClassLoader"), (32, "Point")];
    let mut dump = [b"JAVA PROFILE 1.0.2\0\0\0\0\x08", &id(86_400_000)[..]].concat();
    for (symbol, text) in classes.into_iter().chain([(1, "value"), (2, "coder"), (3, "name"), (4, "x")]) {
        dump.extend(record(1, &[&id(symbol), text.as_bytes()].concat()));
    }
    for (address, _) in classes {
        dump.extend(record(2, &[&[0; 4][..], &id(address), &[0; 4], &id(address)].concat()));
    }
    let defined = [
        class(8, 0, 0, &[]),
        class(16, 8, 0, &[(1, 2), (2, 8)]),
        class(24, 8, 0, &[(3, 2)]),
        class(32, 8, 0x3000, &[(4, 11)]),
    ];
    let segments = [
        defined.concat(),
        byte_array(0x1000, b"caf\xe9"),
        byte_array(0x10_0000, &vec![7; filling]),
        instance(0x2000, 16, &[&id(0x1000)[..], &[0]].concat()),
        (0..40).flat_map(|index| instance(0x4000 + 24 * index, 32, &id(index))).collect(),
        instance(0x3000, 24, &id(0x2000)),
    ];
    dump.extend(segments.iter().flat_map(|segment| record(0x1c, segment)));
    [dump, record(0x2c, &[])].concat()
}

pub fn gzipped(bytes: &[u8], member_bytes: usize) -> Vec<u8> {
    let member = |part: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(part).and_then(|()| encoder.finish()).unwrap()
    };
    bytes.chunks(member_bytes).flat_map(member).collect()
}
