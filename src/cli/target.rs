//! The running JVM that a command is aimed at.

use std::time::{Duration, Instant};

use clap::Args;

use super::outcome::Failure;
use super::progress::Progress;
use idhash_process::attach::{self, Agent, Step};
use idhash_protocol::wire::Request;
use idhash_report::Report;

const AGENT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Args)]
pub struct Target {
    /// The JVM: its pid, or a main class or jar name that only one JVM has
    #[arg(value_name = "PID")]
    jvm: String,
    /// Give up when the JVM has been silent, or too busy collecting, for this long [default: 120 for the agent]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

/// `30`, `0.5`, `30s`, `5m` or `1h`.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
    let (number, unit) =
        units.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit))).unwrap_or((&text, 1.0));
    let duration = number.trim().parse::<f64>().ok().and_then(|number| Duration::try_from_secs_f64(number * unit).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "give a time above 0, such as 30, 0.5 or 5m".to_owned())
}

impl Target {
    pub fn new(jvm: String) -> Target {
        Target { jvm, timeout: None }
    }

    /// As the user typed it.
    pub fn text(&self) -> &str {
        &self.jvm
    }

    pub fn ask(&self, request: &Request) -> Result<Report, Failure> {
        self.begin(request)?.finish(|| None)
    }

    pub fn begin(&self, request: &Request) -> Result<Exchange, Failure> {
        let (pid, timeout) = (self.pid()?, self.timeout.unwrap_or(AGENT_TIMEOUT));
        let progress = Progress::start(format_args!("attaching to {pid}"));
        let agent = Agent::reach(pid, timeout).map_err(Failure::unreachable)?;
        agent.send(request).map_err(Failure::unreachable)?;
        progress.show(format_args!("waiting for JVM {pid}"));
        Ok(Exchange { pid, agent, progress, timeout })
    }

    pub fn given_timeout(&self) -> Option<Duration> {
        self.timeout
    }

    pub fn pid(&self) -> Result<u32, Failure> {
        let name = self.jvm.trim();
        if name.bytes().all(|byte| byte.is_ascii_digit()) {
            let pid = name.parse().ok().filter(|&pid| pid > 0);
            return pid.ok_or_else(|| Failure::usage(format!("{name:?} is not a pid; `idhash ps` lists the JVMs")));
        }
        match attach::resolve(name).as_slice() {
            [jvm] => Ok(jvm.pid),
            [] => Err(Failure::unreachable(format!("no JVM has the main class or jar {name}; `idhash ps` lists them"))),
            several => {
                let pids: Vec<String> = several.iter().map(|jvm| jvm.pid.to_string()).collect();
                Err(Failure::usage(format!("{name} names {} JVMs; give one pid of {}", pids.len(), pids.join(", "))))
            }
        }
    }
}

/// A request that is under way.
pub struct Exchange {
    pub pid: u32,
    pub agent: Agent,
    pub progress: Progress,
    timeout: Duration,
}

impl Exchange {
    /// Waits for the report, unless `stop` gives a reason not to.
    pub fn finish(mut self, mut stop: impl FnMut() -> Option<Failure>) -> Result<Report, Failure> {
        loop {
            if let Some(report) = self.hear(&mut stop)? {
                return Ok(report);
            }
        }
    }

    /// Waits for one reply: the report, or progress, which it shows.
    pub fn hear(&mut self, mut stop: impl FnMut() -> Option<Failure>) -> Result<Option<Report>, Failure> {
        let start = Instant::now();
        while start.elapsed() < self.timeout {
            match self.agent.step().map_err(Failure::unreachable)? {
                Step::Done(report) => return Ok(Some(report)),
                Step::Progress { message, notice: true } => self.progress.note(message),
                Step::Progress { message, notice: false } => self.progress.show(message),
                Step::Silence => match stop() {
                    Some(failure) => return Err(failure),
                    None => continue,
                },
            }
            return Ok(None);
        }
        Err(Failure::unreachable(format!(
            "JVM {} was silent for {:?}. It may be stopped, in a long pause, or unable to reach a safepoint; --timeout \
             allows more time. The request is called off, but a pause that it has asked for cannot be taken back.",
            self.pid, self.timeout
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_may_have_a_unit() {
        let millis = |text| seconds(text).map(|duration| duration.as_millis()).ok();
        assert_eq!(["2", "0.5", " 3S", "2 m", "250ms"].map(millis), [2000, 500, 3000, 120_000, 250].map(Some));
        assert_eq!(["0", "-1", "soon", "", "inf", "nan"].map(millis), [None; 6]);
    }
}
