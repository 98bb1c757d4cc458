//! `idhash layout`: reads a running JVM, or starts one that loads the classes, tells their layout, and runs nothing.

mod class_path;

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use clap::Args;

use self::class_path::ClassPath;
use super::outcome::{Failure, Outcome, Status, note};
use super::output::OutputArguments;
use super::running::Way;
use super::source::{AgentFlags, Source};
use idhash_header::layout::request::Request;
use idhash_header::vm::flags::Flags;
use idhash_hotspot::inspect;
use idhash_process::attach::Launcher;
use idhash_protocol::layout::{Answer, Question};
use idhash_report::{Body, Report};

#[derive(Args)]
#[command(after_help = "Examples:
  idhash layout java.util.HashMap 'int[10]'
  idhash layout com.acme.Order --cp app.jar --estimates
  idhash layout com.acme.Order --pid 4242
  idhash layout String --java /opt/jdk-25 --flags=-XX:+UseCompactObjectHeaders")]
pub struct Arguments {
    /// A class by its full name, or an array as in int[] or int[10]
    #[arg(required = true, value_name = "CLASS")]
    classes: Vec<String>,
    /// The jars and folders that hold the classes; also Spring Boot jars and wars [default: $CLASSPATH, else the current folder]
    #[arg(long, value_name = "PATH", aliases = ["classpath", "class-path"])]
    cp: Option<OsString>,
    /// The java program, or its JDK's folder [default: java on the PATH, else in $JAVA_HOME]
    #[arg(long, value_name = "PATH")]
    java: Option<PathBuf>,
    /// JVM flags, as in --flags="-XX:+UseCompactObjectHeaders -Xmx40g"
    #[arg(long, allow_hyphen_values = true)]
    flags: Vec<String>,
    /// Take the classes from this running JVM: its pid, or a main class or jar name that only one JVM has; or a core file
    #[arg(long, value_name = "PID", conflicts_with_all = ["cp", "java", "flags"])]
    pid: Option<String>,
    /// With --pid: memory reads from outside; agent loads the agent; auto uses the agent only where it must [default: auto]
    #[arg(long, value_name = "WAY", requires = "pid", ignore_case = true)]
    via: Option<Way>,
    /// Also estimate each size under other settings
    #[arg(long)]
    estimates: bool,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open()?;
    for class in &arguments.classes {
        Request::parse(class).map_err(Failure::usage)?;
    }
    let question = Question {
        classes: arguments.classes.clone(),
        estimates: arguments.estimates,
    };
    let report = match arguments.pid {
        Some(jvm) => of_running_jvm(
            Source::new(jvm, arguments.via.unwrap_or(Way::Auto)),
            question,
        )?,
        None => of_new_jvm(arguments, &question)?,
    };
    output.write(&report).map(|()| Status::Done)
}

fn of_running_jvm(source: Source, question: Question) -> Result<Report, Failure> {
    let report = source.read(AgentFlags::default(), &|reading| {
        let layout = inspect::layout::of_loaded(
            reading.jvm,
            &question,
            reading.vm.clone(),
            reading.origin.clone(),
        );
        Ok(Body::Layout(Box::new(layout)))
    })?;
    match &report.body {
        Body::Layout(layout) if layout.classes.is_empty() => {
            Err(Failure::usage(layout.notes.join("\n")))
        }
        _ => Ok(report),
    }
}

fn of_new_jvm(arguments: Arguments, question: &Question) -> Result<Report, Failure> {
    let flags = Flags::parse(&arguments.flags.join(" ")).map_err(Failure::usage)?;
    let java = find_java(arguments.java.as_deref())?;
    let launcher = Launcher::new().map_err(Failure::unreachable)?;
    let file = launcher.folder().join("layout");
    let written = serde_json::to_vec(question)
        .map_err(Into::into)
        .and_then(|bytes| fs::write(&file, bytes));
    written.map_err(|error| {
        Failure::unreachable(format!("cannot write {}: {error}", file.display()))
    })?;

    let mut agent = OsString::from("-agentpath:");
    agent.extend([
        launcher.agent().as_os_str(),
        "=quiet,".as_ref(),
        Launcher::option("layout", &file).as_ref(),
    ]);
    let mut command = Command::new(&java);
    command
        .args([
            "-XX:+UnlockExperimentalVMOptions",
            "-XX:+UnlockDiagnosticVMOptions",
        ])
        .args(flags.words())
        .arg(agent);
    let given = arguments
        .cp
        .or_else(|| env::var_os("CLASSPATH"))
        .filter(|it| !it.is_empty())
        .unwrap_or(".".into());
    let class_path = ClassPath::of(&given, launcher.folder()).map_err(Failure::usage)?;
    command.arg("-cp").arg(class_path.argument());
    let ended = command.arg("-version").stdin(Stdio::null()).output();
    let ended = ended.map_err(|error| {
        Failure::unreachable(format!("cannot start {}: {error}", java.display()))
    })?;

    let said = said(&ended);
    match fs::read(&file)
        .ok()
        .and_then(|reply| serde_json::from_slice::<Answer>(&reply).ok())
    {
        Some(Ok(layout)) => {
            let report = Report::new(Body::Layout(layout));
            // The JVM overrides some flags with no more than a warning.
            said.iter()
                .filter(|line| line.contains("warning"))
                .for_each(note);
            Ok(report)
        }
        Some(Err(problem)) => Err(Failure::usage(class_path.in_users_words(problem))),
        _ => {
            let said: String = said.iter().map(|line| format!("\n  {line}")).collect();
            if !ended.status.success() && !flags.words().is_empty() {
                return Err(Failure::usage(format!(
                    "{} did not start with these --flags:{said}",
                    java.display()
                )));
            }
            let remedy = "Name a 64-bit HotSpot JVM, 8 or later, with --java.";
            Err(Failure::unreachable(format!(
                "{} gave no layout ({}){said}\n{remedy}",
                java.display(),
                ended.status
            )))
        }
    }
}

/// The first lines that the JVM printed. It writes some of its errors to standard output.
fn said(ended: &Output) -> Vec<String> {
    let text = String::from_utf8_lossy(&ended.stdout) + String::from_utf8_lossy(&ended.stderr);
    text.lines()
        .filter(|line| !line.trim().is_empty())
        .take(20)
        .map(str::to_owned)
        .collect()
}

fn find_java(given: Option<&Path>) -> Result<PathBuf, Failure> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = |name: &Path| {
        env::split_paths(&path)
            .map(|folder| folder.join(name))
            .collect::<Vec<_>>()
    };
    let places = match given {
        Some(given) if given.is_dir() => vec![given.join("bin/java"), given.join("java")],
        Some(given) if given.components().count() == 1 => {
            [vec![Path::new(".").join(given)], on_path(given)].concat()
        }
        Some(given) => vec![given.to_owned()],
        None => {
            let home = env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin/java"));
            on_path(Path::new("java")).into_iter().chain(home).collect()
        }
    };
    let runs = |place: &&PathBuf| {
        fs::metadata(place).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    places.iter().find(runs).cloned().ok_or_else(|| {
        let looked: String = places.iter().map(|place| format!("\n  {}", place.display())).collect();
        let message =
            format!("there is no java program; looked for{looked}\nGive --java the program, or its JDK's folder.");
        if given.is_some() {
            Failure::usage(message)
        } else {
            Failure::unreachable(message + " PATH and JAVA_HOME have none.")
        }
    })
}
