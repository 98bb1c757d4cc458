//! The findings of `bisect` as SARIF 2.1.0, which a code host shows on their lines.

use serde_json::{Value, json};

use super::bisect as phrases;
use crate::{Bisect, BisectOutcome, Culprit, Frame, TestOutcome, TestVerdict};

#[derive(Clone, Copy)]
enum Rule {
    Dependent,
    Latent,
    Unstable,
}

/// The id, the level and the description of each, in the order of [`Rule`].
const RULES: [[&str; 3]; 3] = [
    [
        "order-dependent",
        "error",
        "The result depends on a hash or an order that the JVM chooses",
    ],
    [
        "latent-order-dependent",
        "warning",
        "The result depends on an order that today's JVMs keep, and nothing promises",
    ],
    [
        "unstable",
        "note",
        "The result varies, and was not shown to follow the seed",
    ],
];

pub fn render(bisect: &Bisect) -> String {
    let mut results = Vec::from_iter(bisect.tests.iter().filter_map(of_test));
    if bisect.tests.is_empty() {
        results.extend(of_command(bisect));
    }
    let rules = RULES.map(|[id, level, text]| json!({"id": id, "shortDescription": {"text": text}, "defaultConfiguration": {"level": level}}));
    let remarks = Vec::from_iter(
        bisect
            .reason
            .iter()
            .chain(&bisect.notes)
            .map(|text| json!({"message": {"text": text}})),
    );
    let is_complete = !bisect.incomplete && bisect.outcome != BisectOutcome::Undecided;
    let run = json!({
        "tool": {"driver": {"name": "idhash", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "invocations": [{"executionSuccessful": is_complete, "toolExecutionNotifications": remarks}],
        "results": results,
    });
    format!("{:#}\n", json!({"version": "2.1.0", "runs": [run]}))
}

fn of_test(test: &TestVerdict) -> Option<Value> {
    let title = phrases::title(test);
    let (rule, text) = match test.outcome {
        TestOutcome::Dependent if test.culprits.is_empty() => {
            (Rule::Dependent, format!("{title} depends on the seed."))
        }
        TestOutcome::Dependent => {
            let rule = if test.latent {
                Rule::Latent
            } else {
                Rule::Dependent
            };
            (
                rule,
                format!("{title} depends on {}.", phrases::causes(&test.culprits)),
            )
        }
        TestOutcome::Unstable => (
            Rule::Unstable,
            format!(
                "{title} is unstable: {}.",
                test.note.as_deref().unwrap_or("its result varies")
            ),
        ),
        _ => return None,
    };
    let mut result = result(rule, &title, text, &test.culprits, &test.replay, test.known);
    if result["locations"] == json!([]) {
        let outermost = test.class.split('$').next().unwrap_or_default();
        let guessed = format!("{}.java", outermost.replace('.', "/"));
        result["locations"] = json!([location(test.path.as_ref().unwrap_or(&guessed), None)]);
    }
    Some(result)
}

fn of_command(bisect: &Bisect) -> Option<Value> {
    let rule = match bisect.outcome {
        BisectOutcome::Dependent if phrases::is_latent(&bisect.culprits) => Rule::Latent,
        BisectOutcome::Dependent => Rule::Dependent,
        BisectOutcome::Unstable => Rule::Unstable,
        _ => return None,
    };
    let text = format!("{}.", phrases::verdict(bisect));
    Some(result(
        rule,
        &bisect.compare,
        text,
        &bisect.culprits,
        &bisect.replay,
        bisect.known,
    ))
}

fn result(
    rule: Rule,
    subject: &str,
    mut text: String,
    culprits: &[Culprit],
    replay: &Option<String>,
    is_known: bool,
) -> Value {
    let reader = culprits.iter().flat_map(|culprit| &culprit.stacks).next();
    if let Some(site) = reader.and_then(|reader| reader.iteration_site.as_ref()) {
        text += &format!("\nThe order leaks out at {site}.");
    }
    if let Some(culprit) = culprits.first() {
        text += &format!("\nRemedy: {}.", culprit.remedy);
    }
    if let Some(replay) = replay {
        text += &format!("\nReplay: {replay}");
    }
    let place = reader.and_then(|reader| {
        let frame = reader.own_site.as_ref().unwrap_or(&reader.site);
        Some(location(
            &reader.own_path.clone().or_else(|| path_in_package(frame))?,
            frame.line,
        ))
    });
    let [id, level, _] = RULES[rule as usize];
    json!({
        "ruleId": id,
        "ruleIndex": rule as usize,
        "level": if is_known { "note" } else { level },
        // In a message, square brackets make a link.
        "message": {"text": text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")},
        "locations": Vec::from_iter(place),
        "partialFingerprints": {"subject/v1": subject},
    })
}

fn path_in_package(frame: &Frame) -> Option<String> {
    let folder = frame
        .class
        .rsplit_once('.')
        .map(|(package, _)| package.replace('.', "/") + "/");
    Some(folder.unwrap_or_default() + frame.file.as_deref()?)
}

fn location(path: &str, line: Option<u32>) -> Value {
    let escape = |byte: u8| match byte {
        b'/' | b'.' | b'-' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    let uri = String::from_iter(path.bytes().map(escape));
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line.unwrap_or(1).max(1)}}})
}
