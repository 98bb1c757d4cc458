//! The conversation between the command line and a running agent.
//!
//! The agent listens on an abstract Unix socket named [`SOCKET_PREFIX`] plus random digits, which is found among the
//! JVM's descriptors. Each side checks the other's credentials. Messages are lines of JSON: the agent sends
//! [`Reply::Hello`], the client one [`Request`], and the agent the replies that the request names, or [`Reply::Failed`].
//! What lasts ends when the client shuts down its side of the socket, or dies.

use std::io::{self, BufRead, Write};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use idhash_report::Run;

pub const SOCKET_PREFIX: &str = "idhash-agent-";

/// The command line talks only to an agent of its own release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub const MAX_REQUEST_BYTES: u64 = 64 << 10;
pub const MAX_REPLY_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stacks {
    #[default]
    Off,
    Sampled,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    /// [`Reply::Begun`], and [`Reply::Watched`] at its end or that of the JVM.
    Watch { stacks: Stacks },
    /// [`Reply::Lent`], for the JVM's own memory.
    Lend,
    /// [`Reply::Lent`], for that of a forked copy, which lasts.
    Snapshot,
    /// [`Reply::Begun`] at a safepoint, which lasts until the limit at most, and then [`Reply::Resumed`].
    Pause { limit: Duration },
    /// [`Reply::Collected`]. A pause or a snapshot may be asked for next, on the same connection.
    Collect,
}

/// What has come of asking for a full collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Collection {
    Done,
    NeverCollects,
    /// As it is while native code holds an array.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    /// Keeps this shape in every release, so that any two can tell each other apart.
    Hello {
        version: String,
    },
    Begun,
    Watched(Box<Run>),
    /// A descriptor comes with it, from which the memory can be read but not written.
    Lent {
        pause: Duration,
    },
    Resumed {
        pause: Duration,
        is_in_time: bool,
    },
    Collected {
        collection: Collection,
        pause: Duration,
    },
    Failed(String),
}

pub fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

pub fn send(mut out: impl Write, message: &impl Serialize) -> io::Result<()> {
    out.write_all(&line(message)?)
}

pub fn receive<T: DeserializeOwned>(input: impl BufRead, limit: u64) -> io::Result<T> {
    let mut line = Vec::new();
    let length = input.take(limit).read_until(b'\n', &mut line)?;
    match line.last() {
        Some(b'\n') => serde_json::from_slice(&line)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error)),
        _ if length as u64 == limit => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            format!("the message is longer than {limit} bytes"),
        )),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, ErrorKind};

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::Value;

    use super::*;

    fn line(message: &impl Serialize) -> Vec<u8> {
        super::line(message).unwrap()
    }

    fn text() -> impl Strategy<Value = String> {
        "(?s)([\n\"\\\\\0]|.){0,12}"
    }

    fn request() -> impl Strategy<Value = Request> {
        prop_oneof![
            prop::sample::select(&[Stacks::Off, Stacks::Sampled, Stacks::All])
                .prop_map(|stacks| Request::Watch { stacks }),
            any::<u32>().prop_map(|micros| Request::Pause {
                limit: Duration::from_micros(micros.into())
            }),
        ]
    }

    fn reply() -> impl Strategy<Value = Reply> {
        prop_oneof![
            text().prop_map(|version| Reply::Hello { version }),
            any::<u32>().prop_map(|micros| Reply::Lent {
                pause: Duration::from_micros(micros.into())
            }),
            text().prop_map(Reply::Failed),
        ]
    }

    #[test]
    fn the_greeting_keeps_its_shape() {
        let released = b"{\"hello\":{\"protocol\":2,\"version\":\"0.1.0\"}}\n";
        let hello = Reply::Hello {
            version: "0.1.0".to_owned(),
        };
        assert_eq!(
            receive::<Reply>(&released[..], MAX_REQUEST_BYTES).unwrap(),
            hello
        );
        assert_eq!(line(&hello), b"{\"hello\":{\"version\":\"0.1.0\"}}\n");
    }

    #[test]
    fn endless_or_deeply_nested_input_is_refused() {
        let endless =
            receive::<Request>(BufReader::new(io::repeat(b' ')), MAX_REQUEST_BYTES).unwrap_err();
        assert!(endless.to_string().contains("longer than 65536 bytes"));
        let nested = format!(
            "{{\"watch\":{{\"x\":{}{}}}}}\n",
            "[".repeat(30_000),
            "]".repeat(30_000)
        );
        assert_eq!(
            receive::<Request>(nested.as_bytes(), MAX_REQUEST_BYTES)
                .unwrap_err()
                .kind(),
            ErrorKind::InvalidData
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn messages_arrive_whole_however_the_stream_is_cut(request in request(), reply in reply(), piece in 1..40usize) {
            let stream = [line(&request), line(&reply)].concat();
            let mut input = BufReader::with_capacity(piece, &stream[..]);
            prop_assert_eq!(receive::<Request>(&mut input, MAX_REQUEST_BYTES)?, request);
            prop_assert_eq!(receive::<Reply>(&mut input, MAX_REPLY_BYTES)?, reply);
        }

        #[test]
        fn a_message_may_fill_its_limit_but_not_pass_it_or_end_early(reply in reply(), cut in any::<prop::sample::Index>()) {
            let line = line(&reply);
            let (whole, cut) = (line.len(), cut.index(line.len()));
            let read = |bytes: usize, limit: usize| receive::<Reply>(&line[..bytes], limit as u64).map_err(|error| error.kind());
            prop_assert_eq!(read(whole, whole), Ok(reply));
            prop_assert_eq!(read(whole, cut), Err(ErrorKind::InvalidData));
            prop_assert_eq!(read(cut, whole), Err(ErrorKind::UnexpectedEof));
        }

        #[test]
        fn a_damaged_line_is_invalid_or_says_what_its_bytes_say(
            request in request(),
            reply in reply(),
            damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
        ) {
            check_damaged(&request, &damage)?;
            check_damaged(&reply, &damage)?;
        }
    }

    fn check_damaged<T: Serialize + DeserializeOwned>(
        message: &T,
        damage: &[(prop::sample::Index, u8)],
    ) -> Result<(), TestCaseError> {
        let mut line = line(message);
        let before_its_end = line.len() - 1;
        for &(place, byte) in damage.iter().filter(|(_, byte)| *byte != b'\n') {
            line[place.index(before_its_end)] = byte;
        }
        match (
            receive::<T>(&line[..], MAX_REPLY_BYTES),
            serde_json::from_slice::<Value>(&line),
        ) {
            (Ok(read), Ok(plain)) => {
                prop_assert!(agrees(&serde_json::to_value(read)?, &plain), "{}", plain)
            }
            (Ok(_), Err(error)) => prop_assert!(false, "what is no JSON was read: {}", error),
            (Err(error), _) => prop_assert_eq!(error.kind(), ErrorKind::InvalidData),
        }
        Ok(())
    }

    /// Only an optional member can be missing from the line, as one is whose name was damaged.
    fn agrees(read: &Value, plain: &Value) -> bool {
        match read {
            Value::Object(members) => members.iter().all(|(name, value)| match plain.get(name) {
                Some(written) => agrees(value, written),
                None => value.is_null(),
            }),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .all(|(index, item)| agrees(item, &plain[index])),
            _ => read == plain,
        }
    }
}
