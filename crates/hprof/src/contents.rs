//! What one pass has learnt of a dump, and the census that follows from it.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, UNIX_EPOCH};

use foldhash::HashMap;

use super::format::{self, Found};
use super::input::Input;
use super::records::ClassKey;
use super::scan::{Problem, Scan};
use super::sizes::Sizes;
use idhash_header::vm::ObjectFormat;
use idhash_header::vm::flags::Flags;
use idhash_header::vm::release::Release;
use idhash_report::census::Count;
use idhash_report::render::{bytes, count, counted};
use idhash_report::{CensusReport, Origin, Via, Vm};

/// The report's JSON names them all.
const APPROXIMATE_CLASSES_NAMED: usize = 12;

const NUMBERED: &str = "numbers its objects, as JDK 8's -agentlib:hprof does, so it does not tell how large they were; \
    dump the heap with `jcmd PID GC.heap_dump FILE`";

pub struct Contents {
    pub scan: Scan,
    pub format: ObjectFormat,
    /// Why the dump is not whole, as the rest of a sentence that starts with its name.
    pub damage: Option<String>,
    pub origin: Origin,
    version: Option<String>,
    /// Objects lie back to back and in `format`.
    is_dense: bool,
    format_note: String,
    is_format_assumed: bool,
    is_gzipped: bool,
}

impl Contents {
    /// An error is the rest of a sentence that starts with the file's name.
    pub fn read(
        mut input: Input,
        mut scan: Scan,
        milliseconds: u64,
        flags: &Flags,
    ) -> Result<Contents, String> {
        let problem = scan.read(&mut input).err();
        let damage = problem.map(|problem| describe(problem, &input, &scan));
        if !scan.classes.ids_are_addresses() {
            return Err(NUMBERED.to_owned());
        }
        if problem == Some(Problem::TooLarge) && scan.indexer.is_some() {
            return Err(damage.unwrap_or_default());
        }
        if scan.tally.address_bits == 0 && problem != Some(Problem::NoCopy) {
            let damage = damage.unwrap_or("holds no objects".to_owned());
            return Err(format!(
                "{damage}, so there is nothing to count; dump the heap again"
            ));
        }
        scan.find_values(&mut input);
        scan.tally
            .subtract_class_objects(scan.classes.dumped.keys().copied().collect());

        let version = scan.version.and_then(|version| scan.values.string(version));
        let release = version
            .as_ref()
            .and_then(|version| version.parse::<Release>().ok());
        let found = format::infer(&scan, release.map(|release| release.0));
        let format = format::overridden(found.format, flags)
            .map_err(|it| format!("cannot have these --flags: {it}"))?;
        Ok(Contents {
            scan,
            format,
            damage,
            origin: Origin::at(
                Via::Hprof,
                UNIX_EPOCH.checked_add(Duration::from_millis(milliseconds)),
            ),
            version,
            is_dense: found.is_dense && format == found.format,
            format_note: format_note(&found, &format, flags),
            is_format_assumed: !found.is_certain && flags.words().is_empty(),
            is_gzipped: input.is_gzipped(),
        })
    }

    /// A note, if the sizes of objects rest on an assumption.
    pub fn doubt_of_format(&self) -> Option<&str> {
        self.is_format_assumed.then_some(&self.format_note)
    }

    pub fn sizes(&self) -> Sizes<'_> {
        Sizes::of(&self.scan, self.format, self.is_dense)
    }

    /// Of all objects, or else of those that `only` has counted.
    pub fn census(&self, only: Option<HashMap<ClassKey, Count>>) -> CensusReport {
        let (mut sizes, flattened) = (self.sizes(), self.scan.tally.flattened);
        if let Some(counts) = only {
            sizes.replace_counts(counts);
        }
        let mut census = std::mem::take(&mut sizes.counted)
            .report(sizes.contents(), &self.format, 1)
            .without_headers();
        sizes.approximate.sort_unstable_by(|a, b| b.cmp(a));
        let mut unnamed: HashSet<&String> =
            census.classes.iter().map(|class| &class.name).collect();
        census.approximate = sizes
            .approximate
            .into_iter()
            .map(|it| it.1)
            .filter(|name| unnamed.remove(name))
            .collect();
        census.method = format!(
            "from a {}heap dump",
            if self.is_gzipped { "gzipped " } else { "" }
        );
        census.truncated = self.damage.is_some();

        let mut notes = Vec::new();
        if let Some(damage) = &self.damage {
            notes.push(format!(
                "The dump {damage}. What follows that place is not counted."
            ));
        }
        notes.push(self.format_note.clone());
        notes.extend(approximate_note(&census.approximate));
        if sizes.undefined > 0 {
            let objects = counted(sizes.undefined, "object");
            notes.push(format!(
                "{objects} of classes that the dump does not define are left out."
            ));
        }
        if sizes.lacks_loaders {
            notes.push("The class or the name of some class loaders could not be read.".to_owned());
        }
        if flattened > 0 {
            let values = counted(flattened, "value object");
            notes.push(format!(
                "The dump has {values} inside other objects or arrays. Each is sized as a reference, and not counted."
            ));
        }
        census.notes.splice(..0, notes);
        CensusReport {
            vm: self.vm(),
            origin: self.origin.clone(),
            census,
        }
    }

    pub fn vm(&self) -> Vm {
        let (classes, format) = (&self.scan.classes, &self.format);
        let launcher = classes.of_boot_loader("sun/launcher/LauncherHelper");
        let main = launcher.and_then(|launcher| classes.static_object(launcher, "appClass"));
        Vm {
            name: String::new(),
            version: self.version.clone().unwrap_or_default(),
            pid: None,
            host_pid: None,
            uptime_ms: None,
            main: main.map(|class| classes.name(class)),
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
}

fn describe(problem: Problem, input: &Input, scan: &Scan) -> String {
    let place = format!(
        "byte {}{}",
        count(input.position()),
        if input.is_gzipped() {
            " when unpacked"
        } else {
            ""
        }
    );
    let limit = bytes(scan.most_bytes as u64);
    match (
        problem,
        input
            .error
            .as_ref()
            .filter(|error| error.kind() != io::ErrorKind::UnexpectedEof),
    ) {
        (Problem::Truncated, Some(error)) => {
            format!("is damaged before {place} ({error}), so what was read may be wrong")
        }
        (Problem::Truncated, None) => format!("is truncated after {place}"),
        (Problem::Damaged, _) => format!("is damaged at {place}"),
        (Problem::TooLarge, _) if scan.indexer.is_some() => format!(
            "needs more than the {limit} of memory that idhash may take, for the objects up to {place} alone; \
             read it where more memory is free, or take a plain census, which keeps no objects"
        ),
        (Problem::TooLarge, _) => format!("has more than {limit} of classes and names by {place}"),
        (Problem::NoCopy, _) => format!("could not be copied beyond {place}"),
    }
}

fn format_note(found: &Found, used: &ObjectFormat, flags: &Flags) -> String {
    let sizes = |format: &ObjectFormat| {
        let ObjectFormat {
            header_bytes,
            reference_bytes,
            alignment,
            ..
        } = format;
        format!(
            "{header_bytes}-byte headers, {reference_bytes}-byte references and {alignment}-byte alignment"
        )
    };
    let (shown, used) = (sizes(&found.format), sizes(used));
    match (found.is_certain, shown == used) {
        (true, true) => format!("The addresses in the dump show {used}."),
        (true, false) => {
            format!("The sizes follow --flags: {used}. The addresses in the dump show {shown}.")
        }
        (false, _) if !flags.words().is_empty() => {
            format!("The sizes follow --flags and the JDK's defaults: {used}.")
        }
        (false, _) => format!(
            "The addresses in the dump do not settle the JVM's settings, so {used} are assumed. Give its flags with --flags."
        ),
    }
}

fn approximate_note(classes: &[String]) -> Option<String> {
    let named = classes
        .iter()
        .take(APPROXIMATE_CLASSES_NAMED)
        .cloned()
        .collect::<Vec<_>>()
        .join(", ");
    let more = match classes.len().saturating_sub(APPROXIMATE_CLASSES_NAMED) {
        0 => String::new(),
        more => format!(" and {more} more, which the JSON lists"),
    };
    let cause = "A dump leaves out the JVM's hidden fields and padding, so the bytes of these classes are approximate";
    (!classes.is_empty()).then(|| format!("{cause}: {named}{more}."))
}
