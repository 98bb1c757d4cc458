//! Reports in Prometheus's text format, for a textfile collector. Each kind has a bounded number of series.

mod census;
mod locks;
mod retained;

use std::fmt::{Display, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use super::safe;
use crate::{Body, ListedJvm, Origin, Report, Vm};

/// One command's read of one JVM.
pub struct Attempt<'a> {
    pub jvm: &'a ListedJvm,
    pub command: &'static str,
    /// `None` if it failed.
    pub report: Option<Report>,
}

/// `None` for a kind of report that has no metrics.
pub fn render(report: &Report) -> Option<String> {
    Some(text_of(metrics_of(report)?.gauges))
}

/// The reports of all JVMs, and which of them could be read.
pub fn of_host(attempts: &[Attempt], now: SystemTime) -> String {
    let mut host = Metrics::labelled("idhash_".to_owned(), None, None);
    let seconds = now.duration_since(UNIX_EPOCH).ok().map(|it| it.as_secs());
    host.gauge("timestamp_seconds", "When the host was read.", seconds);
    let mut gauges = host.gauges;
    for Attempt {
        jvm,
        command,
        report,
    } in attempts
    {
        let mut up = Metrics::labelled("idhash_".to_owned(), jvm.main.clone(), Some(jvm.pid));
        let is_read = [(command, u64::from(report.is_some()))];
        up.gauges(
            "up",
            "Whether the command could read the JVM.",
            "command",
            is_read,
        );
        gauges.extend(up.gauges);
        gauges.extend(
            report
                .iter()
                .filter_map(metrics_of)
                .flat_map(|it| it.gauges),
        );
    }
    text_of(gauges)
}

fn metrics_of(report: &Report) -> Option<Metrics> {
    match &report.body {
        Body::Census(body) => Some(census::metrics(body)),
        Body::Locks(body) => Some(locks::metrics(body)),
        Body::Retained(body) => Some(retained::metrics(body)),
        _ => None,
    }
}

/// The format wants the series of one name together, under one heading.
fn text_of(gauges: Vec<Gauge>) -> String {
    let mut merged: Vec<Gauge> = Vec::new();
    for gauge in gauges.into_iter().filter(|it| !it.series.is_empty()) {
        match merged.iter_mut().find(|it| it.heading == gauge.heading) {
            Some(same) => same.series += &gauge.series,
            None => merged.push(gauge),
        }
    }
    merged
        .into_iter()
        .map(|it| it.heading + &it.series)
        .collect()
}

/// Both are lines of text.
struct Gauge {
    heading: String,
    series: String,
}

/// The gauges of one report. Every series is labelled with its JVM, so that those of several JVMs do not clash.
struct Metrics {
    prefix: String,
    jvm_labels: Vec<String>,
    gauges: Vec<Gauge>,
}

impl Metrics {
    fn labelled(prefix: String, main: Option<String>, pid: Option<u32>) -> Metrics {
        let jvm = [("main", main), ("pid", pid.map(|pid| pid.to_string()))];
        let jvm_labels = jvm
            .into_iter()
            .filter_map(|(name, value)| Some(label(name, &value?)))
            .collect();
        Metrics {
            prefix,
            jvm_labels,
            gauges: Vec::new(),
        }
    }

    /// Each name will start with `idhash_` and the command.
    fn new(command: &str, vm: &Vm, origin: &Origin, pause_ms: f64) -> Metrics {
        let mut metrics = Metrics::labelled(
            format!("idhash_{command}_"),
            vm.main.clone(),
            vm.reachable_pid(),
        );
        let time = origin
            .time()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        metrics.gauge(
            "timestamp_seconds",
            "When the JVM was read.",
            time.map(|time| time.as_secs()),
        );
        metrics.gauge(
            "pause_seconds",
            "How long the JVM was paused to read it.",
            Some(pause_ms / 1000.0),
        );
        metrics
    }

    /// One series, or none if its value is unknown.
    fn gauge(&mut self, name: &str, help: &str, value: Option<impl Display>) {
        self.write(name, help, value.map(|value| (None, value)));
    }

    /// A series for each value of one label. Those must differ, and their number must be bounded.
    fn gauges<K: AsRef<str>>(
        &mut self,
        name: &str,
        help: &str,
        by: &str,
        series: impl IntoIterator<Item = (K, u64)>,
    ) {
        self.write(
            name,
            help,
            series
                .into_iter()
                .map(|(key, value)| (Some(label(by, key.as_ref())), value)),
        );
    }

    fn write(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Option<String>, impl Display)>,
    ) {
        let name = format!("{}{name}", self.prefix);
        let mut gauge = Gauge {
            heading: format!("# HELP {name} {help}\n# TYPE {name} gauge\n"),
            series: String::new(),
        };
        for (label, value) in series {
            let labels: Vec<&str> = self
                .jvm_labels
                .iter()
                .chain(&label)
                .map(String::as_str)
                .collect();
            let _ = writeln!(gauge.series, "{name}{{{}}} {value}", labels.join(","));
        }
        self.gauges.push(gauge);
    }
}

fn label(name: &str, value: &str) -> String {
    // Escaped first too, so that a control character and the text that stands for it stay different labels.
    let value = safe(&value.replace('\\', "\\\\"));
    format!(
        "{name}=\"{}\"",
        value.replace('\\', "\\\\").replace('"', "\\\"")
    )
}
