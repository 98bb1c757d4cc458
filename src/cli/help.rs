//! `idhash --help`, with the commands grouped by their job.

use std::fmt::Write;

use clap::Command;

const JOBS: [(&str, &[&str]); 6] = [
    (
        "Find a flaky test, or an output that varies",
        &["bisect", "run"],
    ),
    (
        "Diagnose a hang or a leak",
        &["ps", "locks", "retained", "census", "find", "diff"],
    ),
    ("Watch running JVMs", &["metrics", "watch"]),
    (
        "Read headers, hashes and layouts",
        &["layout", "decode", "identify"],
    ),
    ("Show a saved report", &["report"]),
    ("Set up", &["agent-path", "completions", "man"]),
];

pub fn grouped(idhash: Command) -> Command {
    let (mut commands, heading) = (String::new(), *idhash.get_styles().get_header());
    for (job, names) in JOBS {
        let _ = writeln!(commands, "{heading}{job}:{heading:#}");
        for name in names {
            let about = idhash.find_subcommand(name).and_then(Command::get_about);
            let _ = writeln!(commands, "  {name:<13}{}", about.unwrap_or_default());
        }
        commands.push('\n');
    }
    idhash.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{commands}\
         `idhash help COMMAND` shows a command's flags, and examples.\n\n\
         {heading}Options:{heading:#}\n{{options}}{{after-help}}"
    ))
}
