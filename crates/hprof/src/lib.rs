//! A census of a heap dump in the HPROF format, in one pass and in memory that follows its classes, not its objects.

#![forbid(unsafe_code)]

mod classes;
mod format;
mod hidden;
mod input;
mod records;
#[cfg(test)]
mod samples;
mod scan;
mod sizes;
mod tally;
#[cfg(test)]
mod tests;
mod values;

use std::fs::File;
use std::io;
use std::time::{Duration, UNIX_EPOCH};

use self::format::Found;
use self::input::Input;
use self::records::Cursor;
use self::scan::{Problem, Scan};
use self::sizes::Sizes;
use idhash_header::vm::ObjectFormat;
use idhash_header::vm::flags::Flags;
use idhash_header::vm::release::Release;
use idhash_report::render::{bytes, count, counted};
use idhash_report::{CensusReport, Origin, Via, Vm};

const MAGIC: &[u8] = b"JAVA PROFILE 1.0";

/// The name of the format with its version, the width of an id, and the time.
const HEADER_BYTES: usize = 19 + 4 + 8;

/// The report's JSON names them all.
const APPROXIMATE_CLASSES_NAMED: usize = 12;

const NUMBERED: &str = "numbers its objects, as JDK 8's -agentlib:hprof does, so it does not tell how large they were; \
    dump the heap with `jcmd PID GC.heap_dump FILE`";

/// A file that may be a heap dump.
pub struct Dump(Input);

impl Dump {
    pub fn open(file: File) -> io::Result<Dump> {
        Input::new(file).map(Dump)
    }

    /// The start of the file, unpacked if it is gzipped.
    pub fn start(&mut self) -> &[u8] {
        self.0.peek(4096)
    }

    pub fn is_gzipped(&self) -> bool {
        self.0.is_gzipped()
    }

    pub fn is_hprof(&mut self) -> bool {
        self.start().starts_with(MAGIC)
    }

    /// An error is the rest of a sentence that starts with the file's name.
    pub fn census(self, flags: &Flags) -> Result<CensusReport, String> {
        let mut input = self.0;
        let (id_bytes, milliseconds) = header(&mut input)?;
        let mut scan = Scan::new(id_bytes);
        let problem = scan.read(&mut input).err().map(|problem| describe(problem, &input));
        if !scan.classes.ids_are_addresses() {
            return Err(NUMBERED.to_owned());
        }
        if scan.tally.address_bits == 0 {
            let problem = problem.unwrap_or("holds no objects".to_owned());
            return Err(format!("{problem}, so there is nothing to count; dump the heap again"));
        }
        scan.find_values(&mut input);
        scan.tally.subtract_class_objects(scan.classes.dumped.keys().copied().collect());

        let version = scan.version.and_then(|version| scan.values.string(version));
        let release = version.as_ref().and_then(|version| version.parse::<Release>().ok());
        let found = format::infer(&scan, release.map(|release| release.0));
        let format =
            format::overridden(found.format, flags).map_err(|it| format!("cannot have these --flags: {it}"))?;

        let mut sizes = Sizes::of(&scan, format, found.is_dense && format == found.format);
        let mut census = std::mem::take(&mut sizes.counted).report(sizes.contents(), &format, 1).without_headers();
        sizes.approximate.sort_unstable_by(|a, b| b.cmp(a));
        let mut seen = std::collections::HashSet::new();
        census.approximate =
            sizes.approximate.iter().map(|it| it.1.clone()).filter(|it| seen.insert(it.clone())).collect();
        census.method = format!("from a {}heap dump", if input.is_gzipped() { "gzipped " } else { "" });
        census.truncated = problem.is_some();
        let own_notes = [
            problem.map(|problem| format!("The dump {problem}. What follows that place is not counted.")),
            Some(format_note(&found, &format, flags)),
            approximate_note(&census.approximate),
            (sizes.undefined > 0).then(|| {
                format!("{} of classes that the dump does not define are left out.", counted(sizes.undefined, "object"))
            }),
            sizes.lacks_loaders.then(|| "The class or the name of some class loaders could not be read.".to_owned()),
            (scan.tally.flattened > 0).then(|| {
                let values = counted(scan.tally.flattened, "value object");
                format!("The dump has {values} inside other objects or arrays. Each is sized as a reference, and not counted.")
            }),
        ];
        census.notes.splice(..0, own_notes.into_iter().flatten());
        let origin = Origin::at(Via::Hprof, UNIX_EPOCH.checked_add(Duration::from_millis(milliseconds)));
        Ok(CensusReport { vm: vm(&scan, version, &format), origin, census })
    }
}

/// The width of an id, and the time of the dump in milliseconds.
fn header(input: &mut Input) -> Result<(usize, u64), String> {
    let mut header = Cursor { rest: input.peek(HEADER_BYTES), id_bytes: 0 };
    let read = match (header.take(MAGIC.len() + 3).map(|name| &name[MAGIC.len()..]), header.u32(), header.u64()) {
        (Some(b".1\0" | b".2\0"), Some(id_bytes @ (4 | 8)), Some(time)) => Ok((id_bytes as usize, time)),
        (Some(b".3\0"), ..) => Err("is a heap dump of Android's runtime, whose objects are not laid out as HotSpot's"),
        (_, _, None) => Err("is a heap dump that is truncated within its header; dump or copy it again"),
        _ => Err("is a heap dump with a damaged or unknown header; dump or copy it again"),
    };
    input.skip(HEADER_BYTES as u64);
    read.map_err(str::to_owned)
}

fn describe(problem: Problem, input: &Input) -> String {
    let place = format!("byte {}{}", count(input.position()), if input.is_gzipped() { " when unpacked" } else { "" });
    match (problem, input.error.as_ref().filter(|error| error.kind() != io::ErrorKind::UnexpectedEof)) {
        (Problem::Truncated, Some(error)) => {
            format!("is damaged before {place} ({error}), so what was read may be wrong")
        }
        (Problem::Truncated, None) => format!("is truncated after {place}"),
        (Problem::Damaged, _) => format!("is damaged at {place}"),
        (Problem::TooManyClasses, _) => {
            format!("has more than {} of classes and names by {place}", bytes(scan::MOST_TABLE_BYTES as u64))
        }
    }
}

fn format_note(found: &Found, used: &ObjectFormat, flags: &Flags) -> String {
    let sizes = |format: &ObjectFormat| {
        let ObjectFormat { header_bytes, reference_bytes, alignment, .. } = format;
        format!("{header_bytes}-byte headers, {reference_bytes}-byte references and {alignment}-byte alignment")
    };
    let (shown, used) = (sizes(&found.format), sizes(used));
    match (found.is_certain, shown == used) {
        (true, true) => format!("The addresses in the dump show {used}."),
        (true, false) => format!("The sizes follow --flags: {used}. The addresses in the dump show {shown}."),
        (false, _) if !flags.words().is_empty() => format!("The sizes follow --flags and the JDK's defaults: {used}."),
        (false, _) => format!(
            "The addresses in the dump do not settle the JVM's settings, so {used} are assumed. Give its flags with --flags."
        ),
    }
}

fn approximate_note(classes: &[String]) -> Option<String> {
    let named = classes.iter().take(APPROXIMATE_CLASSES_NAMED).cloned().collect::<Vec<_>>().join(", ");
    let more = match classes.len().saturating_sub(APPROXIMATE_CLASSES_NAMED) {
        0 => String::new(),
        more => format!(" and {more} more, which the JSON lists"),
    };
    let cause = "A dump leaves out the JVM's hidden fields and padding, so the bytes of these classes are approximate";
    (!classes.is_empty()).then(|| format!("{cause}: {named}{more}."))
}

fn vm(scan: &Scan, version: Option<String>, format: &ObjectFormat) -> Vm {
    let launcher = scan.classes.of_boot_loader("sun/launcher/LauncherHelper");
    let main = launcher.and_then(|launcher| scan.classes.static_object(launcher, "appClass"));
    Vm {
        name: String::new(),
        version: version.unwrap_or_default(),
        pid: None,
        host_pid: None,
        uptime_ms: None,
        main: main.map(|class| scan.classes.name(class)),
        collector: None,
        strategy: None,
        compact_headers: format.is_compact(),
        locking: None,
        biased_locking: None,
        monitor_table: None,
        compressed_oops: format.reference_bytes < format.word_bytes,
        compressed_class_pointers: format.header_bytes < 2 * format.word_bytes,
        alignment: format.alignment,
        header_bytes: format.header_bytes,
        stripped: None,
        mark_word: Vec::new(),
    }
}
