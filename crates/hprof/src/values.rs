//! The few objects whose content a census needs: class loaders, their names, and the JDK's version.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::classes::Classes;
use super::records::{self, ClassDump, Object, Shape, Type, Visitor};

const STRING: &str = "java/lang/String";

enum Value {
    Loader { class: u64, name: u64 },
    String { array: u64, is_latin1: bool },
    Bytes(Vec<u8>),
    Chars(Vec<u8>),
    Other,
}

#[derive(Default)]
pub struct Values {
    wanted: BTreeSet<u64>,
    /// `None` for those that are still wanted.
    known: HashMap<u64, Option<Value>>,
    found: usize,
    /// Roughly the memory that they take.
    pub bytes: usize,
}

impl Values {
    pub fn want(&mut self, address: u64) {
        if address != 0 && !self.known.contains_key(&address) {
            self.known.insert(address, None);
            self.wanted.insert(address);
            self.bytes += 64;
        }
    }

    pub fn wants_any(&self, (lowest, highest): (u64, u64)) -> bool {
        lowest <= highest && self.wanted.range(lowest..=highest).next().is_some()
    }

    /// Looks for the wanted objects, and for those that they lead to, in whole records whose addresses lie in `span`.
    pub fn search(&mut self, records: &[u8], span: (u64, u64), classes: &Classes) {
        // A loader leads to a string, and that to an array, which may each stand before the other.
        for _ in 0..3 {
            let found = self.found;
            if self.wants_any(span) {
                records::parse(
                    records,
                    classes.id_bytes,
                    &mut Search {
                        values: self,
                        classes,
                    },
                );
            }
            if self.found == found {
                break;
            }
        }
    }

    fn get(&self, address: u64) -> Option<&Value> {
        self.known.get(&address)?.as_ref()
    }

    /// The loader's class, and the address of its name or 0.
    pub fn loader(&self, address: u64) -> Option<(u64, u64)> {
        let Value::Loader { class, name } = self.get(address)? else {
            return None;
        };
        Some((*class, *name))
    }

    pub fn string(&self, address: u64) -> Option<String> {
        let Value::String { array, is_latin1 } = self.get(address)? else {
            return None;
        };
        let (bytes, encoding) = match self.get(*array)? {
            Value::Bytes(bytes) if *is_latin1 => {
                return Some(encoding_rs::mem::decode_latin1(bytes).into_owned());
            }
            Value::Bytes(bytes) => (bytes, encoding_rs::UTF_16LE),
            Value::Chars(bytes) => (bytes, encoding_rs::UTF_16BE),
            _ => return None,
        };
        Some(encoding.decode_without_bom_handling(bytes).0.into_owned())
    }
}

struct Search<'s> {
    values: &'s mut Values,
    classes: &'s Classes,
}

impl Visitor for Search<'_> {
    fn class(&mut self, _: ClassDump) {}

    #[inline(always)]
    fn object(&mut self, object: Object, body: &[u8]) {
        if let Some(None) = self.values.known.get(&object.address) {
            self.keep(object, body);
        }
    }
}

impl Search<'_> {
    #[cold]
    fn keep(&mut self, object: Object, body: &[u8]) {
        let value = match object.shape {
            Shape::Instance { class } => self.instance(class, body),
            Shape::PrimitiveArray {
                element: Type::CHAR,
                ..
            } => Value::Chars(body.to_vec()),
            Shape::PrimitiveArray { .. } => Value::Bytes(body.to_vec()),
            Shape::ObjectArray { .. } => Value::Other,
        };
        if let Value::Loader { name: next, .. } | Value::String { array: next, .. } = value {
            self.values.want(next);
        }
        self.values.wanted.remove(&object.address);
        self.values.known.insert(object.address, Some(value));
        self.values.found += 1;
        self.values.bytes += body.len();
    }

    fn instance(&self, class: u64, body: &[u8]) -> Value {
        let field = |declared_in, name| self.classes.value(class, body, declared_in, name);
        match field(STRING, "value").and_then(|mut value| value.id()) {
            Some(array) => Value::String {
                array,
                is_latin1: field(STRING, "coder").and_then(|mut it| it.u8()) == Some(0),
            },
            None => {
                let name = field("java/lang/ClassLoader", "name").and_then(|mut name| name.id());
                Value::Loader {
                    class,
                    name: name.unwrap_or(0),
                }
            }
        }
    }
}
