//! The agent's options: one grammar for start-up and attach.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::wire::Stacks;
use idhash_header::hash::shuffle::Shuffle;
use idhash_report::render::{AgentFormat, safe};

pub const MAX_BYTES: usize = 64 << 10;

pub const HELP: &str = "\
idhash checks every identity hash that the JVM assigns, and prints a report on stderr at exit.

  java -agentpath:libidhash.so[=OPTION,OPTION...] App

  file=PATH           write the report there; %p is the pid; .json selects JSON, .collapsed folded stacks
  format=FORMAT       text, json or collapsed, whatever the extension
  strategy=N          as -XX:hashCode=N, without the unlock flag that JDK 11+ demands
  stacks, stacks=all  record which call stacks assign hashes: sampled, or every one
  seed=N              choose every hash from this seed, so that a run can be replayed
  shuffle=WHAT        with seed: also choose the order of methods, fields or maps, or all; repeatable
  paired              with seed: an odd seed gives the reverse of the even seed before it
  key=test            with seed: give a test the same hashes alone as in its suite
  group-seeds=FILE    with seed: a seed and a group on each line, for groups that get another seed
  other-seed=N        with seed: the seed of the groups in other-groups
  other-groups=FILE   with seed: groups of objects, one a line, as a seeded report lists them
  reads=FILE          record the stacks that read the hashes of the groups in this file
  collide=CLASS       give all instances of the class one hash; repeatable; * stands for any text
  census              add a heap census to the report
  layout=FILE         how `idhash layout` puts its question; not for use by hand
  options=FILE        read more options from this file
  quiet               no report on stderr; the command line and the Java API can still reach the agent
  help                this list

In a value, write a comma as %2C and a percent sign as %25.

Examples:
  java -agentpath:libidhash.so=strategy=3 App
  java -agentpath:libidhash.so=stacks,file=hashes-%p.json App
  java -agentpath:libidhash.so=seed=7,quiet App
";

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    pub file: Option<PathBuf>,
    format: Option<AgentFormat>,
    pub strategy: Option<i32>,
    pub stacks: Stacks,
    pub seed: Option<i64>,
    pub shuffle: Shuffle,
    pub paired: bool,
    pub key_by_test: bool,
    pub group_seeds: Option<PathBuf>,
    pub other_seed: Option<i64>,
    pub other_groups: Option<PathBuf>,
    pub reads: Option<PathBuf>,
    pub layout: Option<PathBuf>,
    more: Option<PathBuf>,
    pub collide: Vec<String>,
    pub census: bool,
    pub quiet: bool,
    pub help: bool,
}

impl Options {
    pub fn parse(text: &[u8], pid: u32) -> Result<Options, String> {
        let mut options = Options::default();
        options.add(text, pid)?;
        if let Some(path) = options.more.take() {
            let mut text = Vec::new();
            let read = File::open(&path)
                .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut text));
            read.map_err(|error| format!("cannot read options={path:?}: {error}"))?;
            let lines = Vec::from_iter(text.split(|&byte| byte == b'\n'));
            options.add(&lines.join(&b','), pid)?;
        }
        if options.format() == AgentFormat::Collapsed && options.stacks == Stacks::Off {
            options.stacks = Stacks::Sampled;
        }
        options.check().map(|()| options)
    }

    fn add(&mut self, text: &[u8], pid: u32) -> Result<(), String> {
        if text.len() > MAX_BYTES {
            return Err(format!("the options are longer than {MAX_BYTES} bytes"));
        }
        for option in text
            .split(|&byte| byte == b',')
            .map(<[u8]>::trim_ascii)
            .filter(|option| !option.is_empty())
        {
            let mut parts = option
                .splitn(2, |&byte| byte == b'=')
                .map(<[u8]>::trim_ascii);
            let name = String::from_utf8_lossy(parts.next().unwrap_or_default()).to_lowercase();
            let value = parts.next().map(|value| unescape(value, pid));
            let named = |problem| {
                format!(
                    "bad option '{}': {problem}",
                    safe(&String::from_utf8_lossy(option))
                )
            };
            self.set(&name, value).map_err(named)?;
        }
        Ok(())
    }

    fn set(&mut self, name: &str, value: Option<OsString>) -> Result<(), &'static str> {
        let word = value
            .as_ref()
            .map(|value| value.to_string_lossy().to_lowercase());
        let path = || {
            value
                .clone()
                .filter(|path| !path.is_empty())
                .map(PathBuf::from)
                .ok_or("give a path after '='")
        };
        match (name, word.as_deref()) {
            ("file", _) => self.file = Some(path()?),
            ("other-groups", _) => self.other_groups = Some(path()?),
            ("group-seeds", _) => self.group_seeds = Some(path()?),
            ("options", _) => self.more = Some(path()?),
            ("shuffle", word) => self.shuffle = self.shuffle.and(word.unwrap_or_default().parse()?),
            ("paired", None) => self.paired = true,
            ("key", Some("test")) => self.key_by_test = true,
            ("key", _) => return Err("write key=test"),
            ("reads", _) => self.reads = Some(path()?),
            ("layout", _) => self.layout = Some(path()?),
            ("format", word) => {
                self.format = Some(
                    word.and_then(format_named)
                        .ok_or("give text, json or collapsed")?,
                )
            }
            // Like any number above 5, a negative one selects the xorshift.
            ("strategy", word) => {
                self.strategy = number(word).map(|n: i32| Some(if n < 0 { 5 } else { n }))?
            }
            ("seed", word) => self.seed = Some(number(word)?),
            ("other-seed", word) => self.other_seed = Some(number(word)?),
            ("stacks", None | Some("sampled")) => self.stacks = Stacks::Sampled,
            ("stacks", Some("all")) => self.stacks = Stacks::All,
            ("stacks", _) => return Err("write stacks, or stacks=all"),
            ("collide", None | Some("")) => {
                return Err("give a class after '=', as in collide=com.acme.Key");
            }
            ("collide", _) => self
                .collide
                .extend(value.map(|class| class.to_string_lossy().replace('/', "."))),
            ("census", None) => self.census = true,
            ("quiet", None) => self.quiet = true,
            ("help", None) => self.help = true,
            ("census" | "paired" | "quiet" | "help", _) => return Err("it takes no value"),
            _ => {
                return Err(
                    "there is no such option; 'help' lists them, and a comma in a path is written %2C",
                );
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<(), String> {
        let problem = if self.chooses_hashes() && self.strategy.is_some_and(|strategy| strategy < 5)
        {
            "seed and collide choose hashes through strategy 5; leave out strategy="
        } else if self.other_seed.is_some() != self.other_groups.is_some()
            || self.other_seed.is_some() && self.seed.is_none()
        {
            "other-seed and other-groups need each other, and seed"
        } else if self.seed.is_none()
            && (self.shuffle != Shuffle::NONE
                || self.paired
                || self.key_by_test
                || self.group_seeds.is_some())
        {
            "shuffle, paired, key and group-seeds need a seed"
        } else if self.more.is_some() {
            "a file of options cannot name another"
        } else if self.format.is_none()
            && self
                .extension()
                .is_some_and(|extension| extension == "html")
        {
            "file= cannot be HTML; write a .json file, and render it with `idhash report FILE.json -o FILE.html`"
        } else {
            return Ok(());
        };
        Err(format!("bad options: {problem}"))
    }

    fn extension(&self) -> Option<String> {
        Some(
            self.file
                .as_deref()
                .and_then(Path::extension)?
                .to_string_lossy()
                .to_lowercase(),
        )
    }

    pub fn format(&self) -> AgentFormat {
        self.format
            .or_else(|| format_named(&self.extension()?))
            .unwrap_or(AgentFormat::Text)
    }

    pub fn chooses_hashes(&self) -> bool {
        self.seed.is_some() || !self.collide.is_empty()
    }

    pub fn wants_report(&self) -> bool {
        !self.quiet || self.file.is_some()
    }
}

fn format_named(name: &str) -> Option<AgentFormat> {
    match name {
        "text" => Some(AgentFormat::Text),
        "json" => Some(AgentFormat::Json),
        "collapsed" => Some(AgentFormat::Collapsed),
        _ => None,
    }
}

fn number<T: FromStr>(word: Option<&str>) -> Result<T, &'static str> {
    word.and_then(|word| word.parse().ok())
        .ok_or("give a whole number after '='")
}

/// `%p` is the pid and `%XX` a byte. Any other percent sign is itself.
fn unescape(mut value: &[u8], pid: u32) -> OsString {
    let mut bytes = Vec::new();
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    loop {
        value = match value {
            [] => return OsString::from_vec(bytes),
            [b'%', b'p', rest @ ..] => {
                bytes.extend(pid.to_string().bytes());
                rest
            }
            [b'%', high, low, rest @ ..] if digit(high).and(digit(low)).is_some() => {
                bytes.extend(
                    digit(high)
                        .zip(digit(low))
                        .map(|(high, low)| (high * 16 + low) as u8),
                );
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(text: &str) -> Result<Options, String> {
        Options::parse(text.as_bytes(), 42)
    }

    #[test]
    fn options_are_read_as_people_type_them() {
        let options =
            parse(" File = Out %p%2C 5%.JSON ,STACKS=All,, seed=-7,collide=a/B$*,collide=C\r\n")
                .unwrap();
        assert_eq!(options.file.as_deref(), Some(Path::new("Out 42, 5%.JSON")));
        assert_eq!(
            (options.format(), options.stacks, options.seed),
            (AgentFormat::Json, Stacks::All, Some(-7))
        );
        assert_eq!(options.collide, ["a.B$*", "C"]);
    }

    #[test]
    fn a_bad_option_is_named() {
        for option in [
            "sede=1",
            "seed=x",
            "seed",
            "file=",
            "format=xml",
            "stacks=few",
            "quiet=yes",
            "collide",
        ] {
            assert!(
                parse(&format!("census,{option}"))
                    .unwrap_err()
                    .contains(&format!("'{option}'"))
            );
        }
        assert!(parse("seed=1,strategy=3").unwrap_err().contains("strategy"));
        assert!(
            parse(&"quiet,".repeat(MAX_BYTES))
                .unwrap_err()
                .contains("longer")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_is_accepted_or_refused_in_one_line(text in "(file|seed|stacks|collide|[=,%p2C ]|.){0,24}") {
            prop_assert!(parse(&text).err().is_none_or(|message| !message.contains(char::is_control)));
        }

        #[test]
        fn any_path_survives_escaping(path in prop::collection::vec(any::<u8>(), 1..40)) {
            let escaped: String = path.iter().map(|byte| format!("%{byte:02X}")).collect();
            let options = parse(&format!("format=text,file={escaped}")).unwrap();
            prop_assert_eq!(options.file.unwrap().into_os_string().into_vec(), path);
        }
    }
}
