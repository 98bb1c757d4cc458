//! The running JVM that a command is aimed at.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use clap::Args;

use super::outcome::Failure;
use idhash_process::attach::{self, Connection};
use idhash_protocol::wire::Request;

const AGENT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Args)]
pub struct Target {
    /// The JVM: its pid, or a main class or jar name that only one JVM has
    #[arg(value_name = "PID")]
    jvm: String,
    /// Give up when the JVM has been silent, or too busy collecting, for this long [default: 120 for the agent]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The connection that has asked for a collection, which asks for the pause after it too.
    #[arg(skip)]
    after_collection: Mutex<Option<Connection>>,
}

/// `30`, `0.5`, `30s`, `5m` or `1h`.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
    let (number, unit) = units
        .iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit)))
        .unwrap_or((&text, 1.0));
    let duration = number
        .trim()
        .parse::<f64>()
        .ok()
        .and_then(|number| Duration::try_from_secs_f64(number * unit).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "give a time above 0, such as 30, 0.5 or 5m".to_owned())
}

impl Target {
    pub fn new(jvm: String) -> Target {
        Target {
            jvm,
            timeout: None,
            after_collection: Mutex::default(),
        }
    }

    /// As the user typed it.
    pub fn text(&self) -> &str {
        &self.jvm
    }

    /// Loads the agent if the JVM has none.
    pub fn ask(&self, request: Request) -> Result<Connection, Failure> {
        let is_pause = matches!(request, Request::Pause { .. } | Request::Snapshot);
        match self.after_collection().take_if(|_| is_pause) {
            Some(connection) => connection.ask_next(request),
            None => Connection::ask(self.pid()?, request, self.agent_timeout()),
        }
        .map_err(Failure::unreachable)
    }

    pub fn after_collection(&self) -> MutexGuard<'_, Option<Connection>> {
        self.after_collection
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn agent_timeout(&self) -> Duration {
        self.timeout.unwrap_or(AGENT_TIMEOUT)
    }

    pub fn given_timeout(&self) -> Option<Duration> {
        self.timeout
    }

    pub fn pid(&self) -> Result<u32, Failure> {
        let name = self.jvm.trim();
        if name.bytes().all(|byte| byte.is_ascii_digit()) {
            let pid = name.parse().ok().filter(|&pid| pid > 0);
            return pid.ok_or_else(|| {
                Failure::usage(format!("{name:?} is not a pid; `idhash ps` lists the JVMs"))
            });
        }
        match attach::resolve(name).as_slice() {
            [jvm] => Ok(jvm.pid),
            [] => Err(Failure::unreachable(format!(
                "no JVM has the main class or jar {name}; `idhash ps` lists them"
            ))),
            several => {
                let pids: Vec<String> = several.iter().map(|jvm| jvm.pid.to_string()).collect();
                Err(Failure::usage(format!(
                    "{name} names {} JVMs; give one pid of {}",
                    pids.len(),
                    pids.join(", ")
                )))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_may_have_a_unit() {
        let millis = |text| seconds(text).map(|duration| duration.as_millis()).ok();
        assert_eq!(
            ["2", "0.5", " 3S", "2 m", "250ms"].map(millis),
            [2000, 500, 3000, 120_000, 250].map(Some)
        );
        assert_eq!(["0", "-1", "soon", "", "inf", "nan"].map(millis), [None; 6]);
    }
}
