//! The JUnit XML that Surefire, Failsafe, Gradle, TestNG and the console launcher write.

use encoding_rs::UTF_8;
use quick_xml::escape::{resolve_predefined_entity, unescape};
use quick_xml::events::{BytesStart, Event};
use serde::{Deserialize, Serialize};

/// Of a failure's text and of a test's output, only the start tells us anything.
const MAX_TEXT_BYTES: usize = 64 << 10;

/// One file of JUnit XML.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TestReport {
    /// The folder of its module; empty for the working directory.
    pub module: String,
    /// The name of the folder that holds it, which tells the Gradle task or the Maven plugin.
    pub folder: String,
    pub suites: Vec<String>,
    /// The main class or jar of the JVM that ran the tests, and its arguments, if the report has its properties.
    pub java_command: Option<String>,
    /// The cases that are whole.
    pub cases: Vec<Case>,
    /// A JVM that dies leaves its report cut off.
    pub is_whole: bool,
}

impl TestReport {
    /// What it calls its classes and its suites.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.cases
            .iter()
            .map(|case| &case.class)
            .chain(&self.suites)
            .map(String::as_str)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub class: String,
    pub name: String,
    pub is_skipped: bool,
    /// Of the first attempt, if the build tool made several.
    pub failure: Option<Thrown>,
    /// What the console launcher calls the test.
    pub unique_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thrown {
    pub message: String,
    pub trace: String,
}

/// Whether a file that starts so is a report of tests.
pub fn is_report(start: &[u8]) -> bool {
    let text = UTF_8.decode(start).0;
    let mut reader = quick_xml::Reader::from_str(&text);
    loop {
        match reader.read_event() {
            Ok(Event::Start(root) | Event::Empty(root)) => {
                return ["testsuite", "testsuites"].contains(&name(&root));
            }
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
}

/// All of a report but where it lies.
pub fn parse(report: &[u8]) -> TestReport {
    // What a test printed can be any bytes.
    let report = UTF_8.decode(report).0;
    let mut reader = quick_xml::Reader::from_str(&report);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let (mut parsed, mut suites) = (TestReport::default(), Vec::new());
    let (mut case, mut text) = (None::<Case>, String::new());
    loop {
        let mut add = |more: &str| {
            if text.len() < MAX_TEXT_BYTES {
                text.push_str(more);
            }
        };
        match (reader.read_event(), &mut case) {
            (Ok(Event::Eof), None) => {
                return TestReport {
                    is_whole: suites.is_empty(),
                    ..parsed
                };
            }
            (Ok(Event::Eof) | Err(_), _) => return parsed,
            (Ok(Event::Start(tag)), None) if name(&tag) == "testsuite" => {
                parsed.suites.extend(attribute(&tag, "name"));
                suites.push(attribute(&tag, "name"));
            }
            (Ok(Event::Start(tag)), None)
                if attribute(&tag, "name").is_some_and(|it| it == "sun.java.command") =>
            {
                parsed.java_command = attribute(&tag, "value");
            }
            (Ok(Event::End(tag)), None) if tag.local_name().as_ref() == "testsuite" => {
                drop(suites.pop())
            }
            (Ok(Event::Start(tag)), None) if name(&tag) == "testcase" => {
                let class = attribute(&tag, "classname")
                    .or_else(|| suites.last()?.clone())
                    .unwrap_or_default();
                case = Some(Case {
                    class,
                    name: attribute(&tag, "name").unwrap_or_default(),
                    ..Case::default()
                });
            }
            (Ok(Event::Start(tag)), Some(case)) => {
                text.clear();
                case.is_skipped |= ["skipped", "ignored"].contains(&name(&tag));
                if FAILURES.contains(&name(&tag)) && case.failure.is_none() {
                    let message = attribute(&tag, "message")
                        .or_else(|| attribute(&tag, "type"))
                        .unwrap_or_default();
                    case.failure = Some(Thrown {
                        message,
                        trace: String::new(),
                    });
                }
            }
            (Ok(Event::Text(more)), Some(_)) => add(&more.xml10_content()),
            (Ok(Event::CData(more)), Some(_)) => add(&more.xml10_content()),
            (Ok(Event::GeneralRef(entity)), Some(_)) => match entity.resolve_char_ref() {
                Ok(Some(character)) => add(&character.to_string()),
                _ => add(resolve_predefined_entity(&entity.xml10_content()).unwrap_or_default()),
            },
            (Ok(Event::End(tag)), Some(open)) => {
                match (tag.local_name().as_ref(), &mut open.failure) {
                    ("testcase", _) => parsed.cases.extend(case.take()),
                    ("system-out", _) if open.unique_id.is_none() => {
                        open.unique_id = text
                            .lines()
                            .find_map(|line| Some(line.strip_prefix("unique-id: ")?.to_owned()));
                    }
                    (tag, Some(thrown))
                        if thrown.trace.is_empty()
                            && (tag == "stackTrace" || FAILURES.contains(&tag)) =>
                    {
                        thrown.trace = text.trim().to_owned();
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

/// A flaky failure is that of a first attempt, which a rerun then passed.
const FAILURES: [&str; 4] = ["failure", "error", "flakyFailure", "flakyError"];

fn name<'t>(tag: &'t BytesStart) -> &'t str {
    tag.local_name().into_inner()
}

fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let raw = tag.try_get_attribute(name).ok()??.value;
    Some(unescape(&raw).unwrap_or(raw.clone()).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<!-- made by a tool -->
<testsuites><testsuite name="a.Suite">
  <properties><property name="error" value="none"/></properties>
  <testcase name="passes" classname="a.B"><system-out><![CDATA[
unique-id: [engine:junit-jupiter]/[class:a.B]/[method:passes()]
<failure/>]]></system-out></testcase>
  <testcase name="[1] &lt;x&gt; &amp; &#233;" classname="a.B">
    <error message="expected: &lt;1&gt;">a &lt; b&#10;	at a.B.run(B.java:3)</error>
    <rerunError message="again"><stackTrace>other</stackTrace></rerunError>
  </testcase>
  <testcase name="rerun"><flakyFailure type="a.Oops"><stackTrace>first</stackTrace></flakyFailure></testcase>
  <testcase name="off" classname="a.B"><skipped/></testcase>
</testsuite></testsuites>"#;

    fn cases(report: &[u8]) -> (Vec<Case>, bool) {
        let report = parse(report);
        (report.cases, report.is_whole)
    }

    fn case(class: &str, name: &str, failure: Option<(&str, &str)>) -> Case {
        let failure = failure.map(|(message, trace)| Thrown {
            message: message.into(),
            trace: trace.into(),
        });
        Case {
            class: class.into(),
            name: name.into(),
            failure,
            ..Case::default()
        }
    }

    #[test]
    fn each_case_has_the_result_of_its_first_attempt() {
        let unique_id = Some("[engine:junit-jupiter]/[class:a.B]/[method:passes()]".into());
        let expected = [
            Case {
                unique_id,
                ..case("a.B", "passes", None)
            },
            case(
                "a.B",
                "[1] <x> & é",
                Some(("expected: <1>", "a < b\n\tat a.B.run(B.java:3)")),
            ),
            case("a.Suite", "rerun", Some(("a.Oops", "first"))),
            Case {
                is_skipped: true,
                ..case("a.B", "off", None)
            },
        ];
        let with_binary_output = REPORT
            .replace("<failure/>", "\0")
            .bytes()
            .map(|it| if it == 0 { 0xff } else { it })
            .collect();
        let from_windows = format!("\u{feff}{}", REPORT.replace('\n', "\r\n")).into_bytes();
        for report in [REPORT.into(), from_windows, with_binary_output] {
            assert!(is_report(&report));
            assert_eq!(cases(&report), (expected.to_vec(), true));
        }
    }

    #[test]
    fn a_report_that_is_cut_off_passes_no_test_that_did_not_pass() {
        let (all, _) = cases(REPORT.as_bytes());
        for length in 0..REPORT.len() {
            let (some, is_whole) = cases(&REPORT.as_bytes()[..length]);
            assert!(
                all.starts_with(&some) && (!is_whole || some.is_empty() || some == all),
                "{length}"
            );
        }
    }

    #[test]
    fn other_xml_is_no_report() {
        for other in [
            "<project><testsuite/></project>",
            "<testng-results/>",
            "",
            "testsuite",
        ] {
            assert!(!is_report(other.as_bytes()), "{other}");
        }
    }
}
