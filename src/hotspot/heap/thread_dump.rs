//! Which frames hold which locks, from the JVM's own thread dump. A header cannot tell whether a bias is held, nor how
//! often a stack lock was entered, and JVMTI would revoke the bias to find out.

use std::collections::HashMap;

use crate::hotspot::library::Kind;
use crate::hotspot::{HotSpot, pauses};
use crate::jvmti::{Jni, Object};

pub struct ThreadDump {
    /// The entries of each thread, by its `JavaThread`, into each object, by its address.
    entries: HashMap<(u64, u64), u64>,
    pauses: u32,
}

impl ThreadDump {
    /// `None` where libjvm is stripped.
    pub fn take(hotspot: &HotSpot, jni: Jni) -> Option<ThreadDump> {
        type Execute = for<'a> unsafe extern "system" fn(Jni<'a>, Object<'a>) -> Option<Object<'a>>;
        let [execute] = hotspot.library.symbols(Kind::Function, ["jmm_ExecuteDiagnosticCommand"])?;
        let (execute, command, pauses) = (execute?.address, jni.new_string("Thread.print").ok()?, pauses());
        // SAFETY: jmm.h declares it as jstring (JNIEnv*, jstring).
        let text = unsafe { std::mem::transmute::<usize, Execute>(execute as usize)(jni, command) };
        let text = jni.text(Some(jni.threw()).filter(|threw| !threw).and(text)?);

        let hex_after = |line: &str, label: &str| {
            let digits = line.rsplit_once(label)?.1.split(|c: char| !c.is_ascii_hexdigit()).next()?;
            u64::from_str_radix(digits, 16).ok()
        };
        let (mut entries, mut thread) = (HashMap::new(), 0);
        for line in text.lines() {
            if let Some(object) = hex_after(line, "\t- locked <0x") {
                *entries.entry((thread, object)).or_default() += 1;
            } else if let Some(next) = hex_after(line, " tid=0x") {
                thread = next;
            }
        }
        Some(ThreadDump { entries, pauses })
    }

    /// Whether its addresses are still those of the same objects.
    pub fn is_current(&self) -> bool {
        self.pauses == pauses()
    }

    pub fn entries(&self, thread: u64, object: u64) -> u64 {
        self.entries.get(&(thread, object)).copied().unwrap_or(0)
    }

    pub fn objects(&self) -> impl Iterator<Item = u64> {
        self.entries.keys().map(|&(_, object)| object)
    }
}
