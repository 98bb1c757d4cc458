//! Where a report goes, and in which format.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::outcome::Failure;
use idhash_protocol::destination::{Destination, is_stream};
use idhash_report::render::{self, AgentFormat};
use idhash_report::{Body, Report};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Html,
    #[value(alias = "folded")]
    Collapsed,
    Pprof,
    Prometheus,
    Sarif,
}

impl Format {
    fn of_file(path: &Path) -> Option<Format> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let endings = [
            (".json", Format::Json),
            (".html", Format::Html),
            (".htm", Format::Html),
            (".collapsed", Format::Collapsed),
            (".folded", Format::Collapsed),
            (".pprof", Format::Pprof),
            (".pb.gz", Format::Pprof),
            (".prom", Format::Prometheus),
            (".sarif", Format::Sarif),
        ];
        endings
            .into_iter()
            .find(|(ending, _)| name.ends_with(ending))
            .map(|(_, format)| format)
    }

    pub fn holds_only_stacks(self) -> bool {
        matches!(self, Format::Collapsed | Format::Pprof)
    }
}

/// For `#[command(flatten)]` in every command that produces a report.
#[derive(Args, Clone, Debug)]
pub struct OutputArguments {
    /// The report's format; collapsed and pprof are for stacks and holders, prometheus for census, retained and locks, sarif for bisect [default: by the file's extension, else text]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Write the report to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl OutputArguments {
    /// Whether `-o` was given, `-o -` included.
    pub fn names_a_place(&self) -> bool {
        self.output.is_some()
    }

    /// Whether `-o` or `--format` was given.
    pub fn asks_for_a_report(&self) -> bool {
        self.output.is_some() || self.format.is_some()
    }

    /// Checks, before any work is done, that a report without stacks can be written.
    pub fn open(&self) -> Result<Output, Failure> {
        self.open_for_metrics()?.without_metrics()
    }

    /// As [`Self::open`], for a report that Prometheus can take.
    pub fn open_for_metrics(&self) -> Result<Output, Failure> {
        self.open_in_any_format()?
            .without_stacks()?
            .without_findings()
    }

    /// As [`Self::open`], for the report of `bisect`.
    pub fn open_for_findings(&self) -> Result<Output, Failure> {
        self.open_in_any_format()?
            .without_stacks()?
            .without_metrics()
    }

    /// As [`Self::open`], for a report that can hold stacks.
    pub fn open_for_stacks(&self) -> Result<Output, Failure> {
        self.open_in_any_format()?
            .without_metrics()?
            .without_findings()
    }

    /// As [`Self::open`], for the report of `retained`.
    pub fn open_for_holders(&self) -> Result<Output, Failure> {
        self.open_in_any_format()?.without_findings()
    }

    pub fn open_in_any_format(&self) -> Result<Output, Failure> {
        let file = self.output.clone().filter(|path| path != Path::new("-"));
        if let Some(path) = &file {
            check_writable(path).map_err(|error| cannot_write(path, &error))?;
        }
        let format = self
            .format
            .or_else(|| Format::of_file(file.as_ref()?))
            .unwrap_or(Format::Text);
        Ok(Output { format, file })
    }
}

const NO_STACKS: &str = "collapsed and pprof hold only the holders of `retained` and the stacks that `run --stacks`, `watch --stacks` and `locks -d` record; \
                         for this report choose --format text, json or html";

const NO_METRICS: &str = "prometheus is a format of `census`, `retained` and `locks`; for this report choose --format text, json or html";

const NO_FINDINGS: &str =
    "sarif is a format of `bisect`; for this report choose --format text, json or html";

#[derive(Clone, Debug)]
pub struct Output {
    pub format: Format,
    /// Standard output if there is none.
    pub file: Option<PathBuf>,
}

impl Output {
    pub fn of_metrics(output: Option<PathBuf>) -> Result<Output, Failure> {
        let format = Some(Format::Prometheus);
        OutputArguments { format, output }.open_in_any_format()
    }

    fn without_metrics(self) -> Result<Output, Failure> {
        if self.format == Format::Prometheus {
            Err(Failure::usage(NO_METRICS))
        } else {
            Ok(self)
        }
    }

    fn without_stacks(self) -> Result<Output, Failure> {
        if self.format.holds_only_stacks() {
            Err(Failure::usage(NO_STACKS))
        } else {
            Ok(self)
        }
    }

    fn without_findings(self) -> Result<Output, Failure> {
        if self.format == Format::Sarif {
            Err(Failure::usage(NO_FINDINGS))
        } else {
            Ok(self)
        }
    }

    pub fn write(&self, report: &Report) -> Result<(), Failure> {
        self.write_bytes(&self.render(report)?)
    }

    pub fn write_bytes(&self, bytes: &[u8]) -> Result<(), Failure> {
        if let Some(path) = self
            .file
            .as_ref()
            .filter(|path| self.format == Format::Prometheus && !is_stream(path))
        {
            return replace(path, bytes).map_err(|error| cannot_write(path, &error));
        }
        match &self.file {
            Some(path) => Destination::open(path)
                .and_then(|file| file.write(bytes))
                .map_err(|error| cannot_write(path, &error)),
            None => print(bytes),
        }
    }

    pub fn render(&self, report: &Report) -> Result<Vec<u8>, Failure> {
        Ok(match self.format {
            Format::Text => render::render(report, AgentFormat::Text).into_bytes(),
            Format::Json => render::render(report, AgentFormat::Json).into_bytes(),
            Format::Collapsed => render::render(report, AgentFormat::Collapsed).into_bytes(),
            Format::Html => render::html::render(report).into_bytes(),
            Format::Sarif => match &report.body {
                Body::Bisect(bisect) => render::sarif::render(bisect).into_bytes(),
                _ => return Err(Failure::usage(NO_FINDINGS)),
            },
            Format::Pprof => render::pprof::render(report),
            Format::Prometheus => render::prometheus::render(report)
                .ok_or(Failure::usage(NO_METRICS))?
                .into_bytes(),
        })
    }
}

/// A collector may read the file at any moment, so it gets the old content or all of the new.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(".idhash-")
        .permissions(fs::Permissions::from_mode(0o666));
    let mut part = builder.tempfile_in(path.parent().unwrap_or(&path))?;
    if let Ok(old) = fs::metadata(&path) {
        part.as_file().set_permissions(old.permissions())?;
    }
    part.write_all(bytes)?;
    part.persist(&path)?;
    Ok(())
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::usage(format!(
            "cannot write to standard output: {error}"
        ))),
        _ => Ok(()),
    }
}

/// Leaves an earlier report as it is, and no empty file, should the work then fail.
fn check_writable(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() || !is_stream(path) => {
            OpenOptions::new().write(true).open(path).map(drop)
        }
        // Opening and closing a named pipe would end its reader.
        Ok(_) => Ok(()),
        Err(_) if path.is_symlink() => OpenOptions::new()
            .append(true)
            .create(true)
            .open(path)
            .map(drop),
        Err(_) => OpenOptions::new()
            .write(true)
            .create_new(true)
            .open(path)
            .and_then(|_| fs::remove_file(path)),
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    Failure::usage(format!(
        "cannot write {}: {error}; give -o a file in a folder that you can write to",
        path.display()
    ))
}
