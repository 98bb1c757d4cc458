//! Parts that several kinds of report share.

use std::fmt;

use serde::{Deserialize, Serialize};

use idhash_header::State;
use idhash_header::mark::{self, Mark};
use idhash_header::vm::{Locking, MarkFormat};

/// A raw word or an address, written as `"0x..."`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(extend("pattern" = "^0x[0-9a-f]{1,16}$")))]
#[serde(into = "String", try_from = "String")]
pub struct Word(pub u64);

impl fmt::Display for Word {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:#018x}", self.0)
    }
}

impl From<Word> for String {
    fn from(word: Word) -> String {
        word.to_string()
    }
}

impl TryFrom<String> for Word {
    type Error = String;

    fn try_from(text: String) -> Result<Word, String> {
        let value = text
            .strip_prefix("0x")
            .and_then(|digits| u64::from_str_radix(digits, 16).ok());
        value
            .map(Word)
            .ok_or_else(|| format!("{text:?} is not a word such as \"0x1f\""))
    }
}

/// The JVM that a report came from. A heap dump does not tell all of this, and leaves the rest null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Vm {
    #[serde(with = "super::null_if_empty")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub name: String,
    #[serde(with = "super::null_if_empty")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub version: String,
    /// The pid by which the JVM knows itself.
    pub pid: Option<u32>,
    /// Its pid where idhash ran, if that is another: the JVM is in a container, and was read from the host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_pid: Option<u32>,
    /// How long the JVM had been running.
    pub uptime_ms: Option<u64>,
    /// The main class or jar. Its arguments are left out, since they can hold secrets.
    pub main: Option<String>,
    /// `Serial`, `Parallel`, `G1`, `CMS`, `Shenandoah`, `ZGC` or `Epsilon`.
    pub collector: Option<String>,
    /// The value of `-XX:hashCode`.
    pub strategy: Option<i64>,
    pub compact_headers: bool,
    pub locking: Option<Locking>,
    pub biased_locking: Option<bool>,
    pub monitor_table: Option<bool>,
    pub compressed_oops: bool,
    pub compressed_class_pointers: bool,
    pub alignment: u32,
    /// The bytes before an instance's first field.
    pub header_bytes: u32,
    /// libjvm has no symbol table.
    pub stripped: Option<bool>,
    /// An unlocked mark word, from its highest bits down.
    #[serde(with = "super::null_if_empty")]
    #[cfg_attr(test, schemars(with = "Option<Vec<BitField>>"))]
    pub mark_word: Vec<BitField>,
}

impl Vm {
    /// The pid that tells it from the other JVMs on the machine, and that a command there has to name.
    pub fn reachable_pid(&self) -> Option<u32> {
        self.host_pid.or(self.pid)
    }
}

/// A class loader. Where a report has one of these or null, null is the boot loader.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Loader {
    /// The class of the loader object.
    pub class: String,
    /// As `ClassLoader.getName()` gives it.
    pub name: Option<String>,
    /// Tells this loader from the others of its JVM: its identity hash in hex if it has one, else some other text.
    pub id: String,
}

impl Loader {
    /// The id of a sum over loaders of one class and name.
    pub const SEVERAL: &str = "several";
}

/// A named run of bits in a header word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BitField {
    pub name: String,
    /// The lowest bit.
    pub shift: u32,
    pub width: u32,
}

impl BitField {
    pub fn of_format(format: &MarkFormat) -> Vec<BitField> {
        mark::fields(format)
            .into_iter()
            .map(|(name, bits)| BitField::new(name, bits))
            .collect()
    }
}

/// A decoded header word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Header {
    pub word: Word,
    pub state: State,
    /// Null if the object has none, or if `unknown` says why it cannot be told.
    pub hash: Option<u32>,
    /// Young collections survived.
    pub age: Option<u8>,
    /// The thread that holds the lock, or that the object is biased to.
    pub owner: Option<Thread>,
    /// The stack slot, monitor or bias thread that the word points at.
    pub pointer: Option<Word>,
    /// The header found behind that pointer.
    pub displaced: Option<Word>,
    /// The epoch of a bias.
    pub epoch: Option<u8>,
    /// The class pointer as the header holds it: narrow, or a whole address.
    pub class_word: Option<Word>,
    /// What could not be known, and why.
    pub unknown: Option<String>,
}

impl From<Mark> for Header {
    fn from(mark: Mark) -> Header {
        Header {
            word: Word(mark.word),
            state: mark.state,
            hash: mark.hash.value(),
            age: mark.age,
            owner: None,
            pointer: mark.pointer.map(Word),
            displaced: mark.displaced.map(Word),
            epoch: mark.epoch,
            class_word: mark.class.map(|narrow| Word(narrow.into())),
            unknown: mark.why_unknown().map(str::to_owned),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Thread {
    pub name: Option<String>,
    /// As `Thread.getId()` gives it.
    pub id: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Frame {
    pub class: String,
    pub method: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Frame {
    pub fn is_of_jdk(&self) -> bool {
        idhash_header::vm::class_name::is_of_jdk(&self.class)
    }

    /// Whether it is only a step of the JDK's between a reflective call, or one of a method handle, and its target.
    pub fn is_of_reflection(&self) -> bool {
        let packages = ["java.lang.invoke.", "jdk.internal.reflect.", "sun.reflect."];
        self.method.starts_with("invoke") && packages.iter().any(|it| self.class.starts_with(it))
    }
}

/// As a Java stack trace spells it.
impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.class, self.method)?;
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(out, "({file}:{line})"),
            (Some(file), None) => write!(out, "({file})"),
            (None, _) => write!(out, "(Unknown Source)"),
        }
    }
}
