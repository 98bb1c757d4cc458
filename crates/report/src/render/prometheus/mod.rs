//! Reports in Prometheus's text format, for a textfile collector. Each kind has a bounded number of series.

mod census;
mod locks;
mod retained;

use std::fmt::{Display, Write};
use std::time::UNIX_EPOCH;

use super::safe;
use crate::{Body, Origin, Report, Vm};

/// `None` for a kind of report that has no metrics.
pub fn render(report: &Report) -> Option<String> {
    match &report.body {
        Body::Census(body) => Some(census::metrics(body).text),
        Body::Locks(body) => Some(locks::metrics(body).text),
        Body::Retained(body) => Some(retained::metrics(body).text),
        _ => None,
    }
}

/// The gauges of one report. Every series is labelled with its JVM, so that the files of several JVMs do not clash.
struct Metrics {
    prefix: String,
    jvm_labels: Vec<String>,
    text: String,
}

impl Metrics {
    /// Each name will start with `idhash_` and the command.
    fn new(command: &str, vm: &Vm, origin: &Origin, pause_ms: f64) -> Metrics {
        let jvm = [
            ("main", vm.main.clone()),
            ("pid", vm.reachable_pid().map(|pid| pid.to_string())),
        ];
        let jvm_labels = jvm
            .into_iter()
            .filter_map(|(name, value)| Some(label(name, &value?)))
            .collect();
        let mut metrics = Metrics {
            prefix: format!("idhash_{command}_"),
            jvm_labels,
            text: String::new(),
        };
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
        for (index, (label, value)) in series.into_iter().enumerate() {
            if index == 0 {
                let _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} gauge");
            }
            let labels: Vec<&str> = self
                .jvm_labels
                .iter()
                .chain(&label)
                .map(String::as_str)
                .collect();
            let _ = writeln!(self.text, "{name}{{{}}} {value}", labels.join(","));
        }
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
