//! The bytes of a dump, plain or gzipped, through a buffer of bounded size.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use flate2::bufread::GzDecoder;

/// Small enough to stay in the processor's cache between the read and the parse.
const READ_BYTES: usize = 256 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub struct Input {
    source: Source,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// The place of `buffer[start]` in the unpacked dump.
    position: u64,
    /// Why the bytes ended early, if not by the end of the file.
    pub error: Option<io::Error>,
}

enum Source {
    /// With its length, unless it is a pipe.
    Plain(BufReader<File>, Option<u64>),
    Gzip(Box<Gzip>),
}

/// A JVM writes a gzip member for each megabyte, and unpacking can start again at any of them.
struct Gzip {
    /// `None` only after a failed seek.
    member: Option<GzDecoder<BufReader<File>>>,
    position: u64,
    /// The place of each member in the unpacked dump, and in the file.
    members: Vec<(u64, u64)>,
}

impl Read for Gzip {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let read = member.read(into)?;
            self.position += read as u64;
            // As gzip does, this passes over padding after the last member.
            if read > 0 || member.get_mut().fill_buf()?.first() != Some(&GZIP_MAGIC[0]) {
                return Ok(read);
            }
            if self
                .members
                .last()
                .is_some_and(|last| last.0 + READ_BYTES as u64 <= self.position)
            {
                self.members.extend(
                    member
                        .get_mut()
                        .stream_position()
                        .ok()
                        .map(|place| (self.position, place)),
                );
            }
            self.member = self
                .member
                .take()
                .map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

impl Gzip {
    /// Moves to the last member that starts at or before `target`, unless reading on is shorter.
    fn approach(&mut self, target: u64) -> io::Result<()> {
        let (position, place) =
            self.members[self.members.partition_point(|member| member.0 <= target) - 1];
        if !(position..=target).contains(&self.position) {
            let mut file = self
                .member
                .take()
                .ok_or(io::ErrorKind::NotSeekable)?
                .into_inner();
            file.seek(SeekFrom::Start(place))?;
            (self.member, self.position) = (Some(GzDecoder::new(file)), position);
        }
        Ok(())
    }
}

impl Input {
    pub fn new(file: File) -> io::Result<Input> {
        let length = file
            .metadata()
            .map(|found| found.is_file().then_some(found.len()))?;
        let mut file = BufReader::with_capacity(READ_BYTES / 4, file);
        let source = match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
            true => Source::Gzip(Box::new(Gzip {
                member: Some(GzDecoder::new(file)),
                position: 0,
                members: vec![(0, 0)],
            })),
            false => Source::Plain(file, length),
        };
        Ok(Input {
            source,
            buffer: vec![0; READ_BYTES],
            start: 0,
            end: 0,
            position: 0,
            error: None,
        })
    }

    pub fn is_gzipped(&self) -> bool {
        matches!(self.source, Source::Gzip(_))
    }

    /// The file, if each byte of the dump is in it at its own place.
    pub fn plain_file(&self) -> Option<&File> {
        match &self.source {
            Source::Plain(file, Some(_)) => Some(file.get_ref()),
            _ => None,
        }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// The next bytes: at least `wanted` of them, unless the dump ends before that.
    pub fn peek(&mut self, wanted: usize) -> &[u8] {
        if self.end - self.start < wanted {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            self.buffer.resize(self.buffer.len().max(wanted), 0);
            while self.end < wanted && self.error.is_none() {
                let into = &mut self.buffer[self.end..];
                let read = match &mut self.source {
                    Source::Plain(file, _) => file.read(into),
                    Source::Gzip(gzip) => gzip.read(into),
                };
                match read {
                    Ok(0) => break,
                    Ok(read) => self.end += read,
                    Err(error) => {
                        self.error = (error.kind() != io::ErrorKind::Interrupted).then_some(error)
                    }
                }
            }
        }
        &self.buffer[self.start..self.end]
    }

    /// Tells whether the dump had that many bytes.
    pub fn skip(&mut self, mut bytes: u64) -> bool {
        let target = self.position + bytes;
        if let Source::Plain(_, Some(length)) = self.source
            && bytes > (self.end - self.start + READ_BYTES) as u64
        {
            return self.go_to(target.min(length)) && target <= length;
        }
        while bytes > 0 {
            let step = bytes.min(self.peek(1).len() as u64);
            if step == 0 {
                return false;
            }
            self.start += step as usize;
            self.position += step;
            bytes -= step;
        }
        true
    }

    /// Tells whether all checksums are right. That of the last part comes after the dump's last byte.
    pub fn check_the_rest(&mut self) -> bool {
        if self.is_gzipped() {
            self.skip(u64::MAX - self.position);
        }
        self.error.is_none()
    }

    /// Tells whether it got there. A pipe cannot go back.
    pub fn go_to(&mut self, target: u64) -> bool {
        if (self.position..=self.position + (self.end - self.start) as u64).contains(&target) {
            return self.skip(target - self.position);
        }
        let reached = match &mut self.source {
            Source::Plain(file, _) => file.seek(SeekFrom::Start(target)),
            Source::Gzip(gzip) => gzip.approach(target).map(|()| gzip.position),
        };
        let Ok(reached) = reached else { return false };
        (self.start, self.end, self.position, self.error) = (0, 0, reached, None);
        self.skip(target - reached)
    }
}
