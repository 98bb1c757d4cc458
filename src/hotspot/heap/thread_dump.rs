//! Which frames hold which locks, from the JVM's own thread dump. A header cannot tell whether a bias is held, nor how
//! often a stack lock was entered, and JVMTI would revoke the bias to find out.

use std::collections::HashMap;

use crate::hotspot::library::Kind;
use crate::hotspot::{HotSpot, pauses};
use crate::jvmti::{JavaString, Jni};

pub struct ThreadDump {
    /// The entries of each thread, by its `JavaThread`, into each object, by its address.
    entries: HashMap<(u64, u64), u64>,
    /// The state and frames of each thread that is not running, without addresses, which a collection changes.
    stacks: HashMap<u64, String>,
    pauses: u32,
}

impl ThreadDump {
    /// `None` where libjvm is stripped.
    pub fn take(hotspot: &HotSpot, jni: Jni) -> Option<ThreadDump> {
        type Execute = for<'a> unsafe extern "system" fn(Jni<'a>, JavaString<'a>) -> Option<JavaString<'a>>;
        let [execute] = hotspot.library.symbols(Kind::Function, ["jmm_ExecuteDiagnosticCommand"])?;
        let (execute, command, pauses) = (execute?.address, jni.new_string("Thread.print").ok()?, pauses());
        // SAFETY: jmm.h declares it as jstring (JNIEnv*, jstring).
        let text = unsafe { std::mem::transmute::<usize, Execute>(execute as usize)(jni, command) };
        let text = jni.text(Some(jni.threw()).filter(|threw| !threw).and(text)?);

        let hex_after = |line: &str, label: &str| {
            let digits = line.rsplit_once(label)?.1.split(|c: char| !c.is_ascii_hexdigit()).next()?;
            u64::from_str_radix(digits, 16).ok()
        };
        let (mut dump, mut thread) = (ThreadDump { entries: HashMap::new(), stacks: HashMap::new(), pauses }, None);
        let mut heading = "";
        // An empty line ends a thread. The report of a deadlock, at the end, repeats stacks under no address.
        for line in text.lines() {
            match thread.filter(|_| !line.is_empty()) {
                None => (thread, heading) = (hex_after(line, " tid=0x"), line),
                Some(thread) => {
                    if line.contains("Thread.State: ") && (!line.ends_with("RUNNABLE") || is_asleep(heading)) {
                        dump.stacks.insert(thread, String::new());
                    }
                    if let Some(stack) = dump.stacks.get_mut(&thread) {
                        stack.extend(line.split("<0x").next());
                    }
                    if let Some(object) = hex_after(line, "\t- locked <0x") {
                        *dump.entries.entry((thread, object)).or_default() += 1;
                    }
                }
            }
        }
        Some(dump)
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

    /// Whether the thread is not running, and stands in the same place in a later dump.
    pub fn stood_still(&self, thread: u64, later: &ThreadDump) -> bool {
        self.stacks.get(&thread).is_some_and(|stack| later.stacks.get(&thread) == Some(stack))
    }
}

/// Java calls a thread runnable while it waits for input, too. Linux can tell.
fn is_asleep(heading: &str) -> bool {
    let state = || {
        let id = heading.rsplit_once(" nid=")?.1.split(' ').next()?;
        let id = id.strip_prefix("0x").map_or_else(|| id.parse(), |digits| u32::from_str_radix(digits, 16)).ok()?;
        std::fs::read_to_string(format!("/proc/self/task/{id}/stat")).ok()?.rsplit_once(") ")?.1.chars().next()
    };
    state() == Some('S')
}
