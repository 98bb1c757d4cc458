//! Seeded random class hierarchies, written as class files so that one set serves every JDK.

use std::fs;
use std::path::Path;

const DESCRIPTORS: [&str; 11] = [
    "Z",
    "B",
    "C",
    "S",
    "I",
    "F",
    "J",
    "D",
    "Ljava/lang/Object;",
    "[I",
    "[J",
];

/// Each JDK knows one of these, and ignores the other.
const CONTENDED: [&str; 2] = [
    "Lsun/misc/Contended;",
    "Ljdk/internal/vm/annotation/Contended;",
];

/// A SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }
}

#[derive(Default)]
struct Pool {
    bytes: Vec<u8>,
    texts: Vec<String>,
}

impl Pool {
    fn text(&mut self, text: &str) -> u16 {
        let known = self
            .texts
            .iter()
            .position(|known| known == text)
            .map(|position| position as u16 + 1);
        known.unwrap_or_else(|| {
            self.add(
                text,
                [vec![1], numbers(&[text.len() as u16]), text.into()].concat(),
            )
        })
    }

    fn class(&mut self, name: &str) -> u16 {
        let name = self.text(name);
        self.add("class entry", [vec![7], numbers(&[name])].concat())
    }

    fn add(&mut self, key: &str, entry: Vec<u8>) -> u16 {
        self.bytes.extend(entry);
        self.texts.push(key.to_owned());
        self.texts.len() as u16
    }

    /// The attributes of a field or a class: none, or `@Contended(group)`.
    fn attributes(&mut self, group: Option<&str>) -> Vec<u8> {
        let Some(group) = group else {
            return numbers(&[0]);
        };
        let mut body = numbers(&[CONTENDED.len() as u16]);
        for annotation in CONTENDED {
            body.extend(numbers(&[self.text(annotation), 1, self.text("value")]));
            body.push(b's');
            body.extend(numbers(&[self.text(group)]));
        }
        [
            numbers(&[
                1,
                self.text("RuntimeVisibleAnnotations"),
                0,
                body.len() as u16,
            ]),
            body,
        ]
        .concat()
    }
}

fn numbers(numbers: &[u16]) -> Vec<u8> {
    numbers
        .iter()
        .flat_map(|number| number.to_be_bytes())
        .collect()
}

fn class_file(name: &str, parent: &str, may_contend: bool, random: &mut Random) -> Vec<u8> {
    const PUBLIC_SUPER: u16 = 0x21;
    const STATIC: u16 = 0x8;
    let mut pool = Pool::default();
    let fields = random.below(9);
    let mut body = numbers(&[
        PUBLIC_SUPER,
        pool.class(name),
        pool.class(parent),
        0,
        fields as u16,
    ]);
    for field in 0..fields {
        let access = if random.below(10) == 0 { STATIC } else { 0 };
        let descriptor = DESCRIPTORS[random.below(DESCRIPTORS.len())];
        let group = (may_contend && access == 0 && random.below(4) == 0)
            .then(|| ["", "a", "b"][random.below(3)]);
        body.extend(numbers(&[
            access,
            pool.text(&format!("f{field}")),
            pool.text(descriptor),
        ]));
        body.extend(pool.attributes(group));
    }
    body.extend(numbers(&[0]));
    body.extend(pool.attributes((may_contend && random.below(5) == 0).then_some("")));
    [
        numbers(&[0xcafe, 0xbabe, 0, 52, pool.texts.len() as u16 + 1]),
        pool.bytes,
        body,
    ]
    .concat()
}

/// Writes hierarchies of up to five classes, and gives the names of all. Every fifth uses `@Contended`, and its classes'
/// names start with `Padded`.
pub fn write(folder: &Path, hierarchies: usize) -> Vec<String> {
    let mut random = Random(1);
    let mut names = Vec::new();
    for hierarchy in 0..hierarchies {
        let may_contend = hierarchy % 5 == 0;
        let mut parent = "java/lang/Object".to_owned();
        for depth in 0..=random.below(5) {
            let name = format!(
                "{}{hierarchy}_{depth}",
                if may_contend { "Padded" } else { "Plain" }
            );
            fs::write(
                folder.join(format!("{name}.class")),
                class_file(&name, &parent, may_contend, &mut random),
            )
            .unwrap();
            names.push(name.clone());
            parent = name;
        }
    }
    names
}
