//! `idhash man`: one manual page for every command and the agent, made from their help.

use clap::builder::StyledStr;
use clap::{Arg, Command};

use super::outcome::{Outcome, Status};
use super::output::print;
use idhash_protocol::options;

pub fn run(mut idhash: Command) -> Outcome {
    idhash.build();
    let mut page = format!(".TH IDHASH 1 \"\" \"idhash {}\"\n", env!("CARGO_PKG_VERSION"));
    page += &format!(".SH NAME\nidhash \\- {}", paragraph(idhash.get_about()));
    page += ".SH SYNOPSIS\n.B idhash\n.I COMMAND\n[OPTIONS]\n.SH COMMANDS\n";
    for command in idhash.get_subcommands_mut().filter(|command| command.get_name() != "help") {
        page += &format!(".SS {}", roff(command.get_name()));
        page += &format!(".B {}", roff(command.render_usage().to_string().trim_start_matches("Usage: ")));
        page += &format!(".PP\n{}", paragraph(command.get_long_about().or(command.get_about())));
        page.extend(command.get_arguments().filter(|it| it.get_id() != "help" && !it.is_hide_set()).map(option));
        page.extend(command.get_after_help().map(|examples| verbatim(&examples.to_string())));
    }
    page += &format!(".SH AGENT\n{}", verbatim(options::HELP));
    page += &format!(".SH EXIT STATUS\n{}", roff(super::EXIT_STATUS.trim_start_matches("Exit status: ")));
    print(page.as_bytes())?;
    Ok(Status::Done)
}

fn option(argument: &Arg) -> String {
    let short = argument.get_short().filter(|_| argument.get_long().is_some());
    let name = short.map_or(argument.to_string(), |short| format!("-{short}, {argument}"));
    let mut entry = format!(".TP\n.B {}{}", roff(&name), paragraph(argument.get_long_help().or(argument.get_help())));
    if argument.get_action().takes_values() {
        let values: Vec<String> =
            argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        entry.extend((!values.is_empty()).then(|| roff(&format!("[values: {}]", values.join(", ")))));
        entry
            .extend(argument.get_default_values().iter().map(|value| roff(&format!("[default: {}]", value.display()))));
    }
    entry
}

fn paragraph(text: Option<&StyledStr>) -> String {
    roff(&text.map(StyledStr::to_string).unwrap_or_default())
}

fn verbatim(text: &str) -> String {
    format!(".PP\n.nf\n{}.fi\n", roff(text))
}

/// Lines in which nothing is a request or an escape.
fn roff(text: &str) -> String {
    let escape =
        |line: &str| line.replace('\\', "\\e").replace('-', "\\-").replace('"', "\\(dq").replace('\'', "\\(aq");
    text.lines().map(|line| format!("\\&{}\n", escape(line))).collect()
}
