//! `idhash man`: one manual page for every command and the agent, made from their help.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::outcome::{Failure, Outcome, Status};
use super::output::print;
use idhash_protocol::options;

type Section = fn(&Man, &mut dyn Write) -> io::Result<()>;

pub fn run(idhash: Command) -> Outcome {
    print(&page(idhash).map_err(Failure::usage)?)?;
    Ok(Status::Done)
}

fn page(idhash: Command) -> io::Result<Vec<u8>> {
    let mut idhash = idhash.disable_help_subcommand(true);
    idhash.build();
    let (whole, mut page) = (Man::new(idhash.clone()).title("IDHASH"), Vec::new());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
    ] {
        section(&whole, &mut page)?;
    }
    Roff::new()
        .control("SH", ["COMMANDS"])
        .to_writer(&mut page)?;
    for command in idhash.get_subcommands() {
        Roff::new()
            .control("SS", [command.get_name()])
            .to_writer(&mut page)?;
        let man = Man::new(command.clone());
        for section in [
            Man::render_synopsis_section,
            Man::render_description_section,
            Man::render_options_section,
        ] {
            as_paragraph(&man, section, &mut page)?;
        }
        if let Some(examples) = command.get_after_help() {
            verbatim(&examples.to_string(), &mut page)?;
        }
    }
    Roff::new().control("SH", ["AGENT"]).to_writer(&mut page)?;
    verbatim(options::HELP, &mut page)?;
    let exit_status = idhash
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    Roff::new()
        .control("SH", ["EXIT STATUS"])
        .text([roman(exit_status.trim_start_matches("Exit status: "))])
        .to_writer(&mut page)?;
    Ok(page)
}

/// A command's sections are parts of one page here, so they lose their headings.
fn as_paragraph(man: &Man, section: Section, page: &mut Vec<u8>) -> io::Result<()> {
    let mut text = Vec::new();
    section(man, &mut text)?;
    for line in String::from_utf8_lossy(&text).lines() {
        writeln!(
            page,
            "{}",
            if line.starts_with(".SH") { ".PP" } else { line }
        )?;
    }
    Ok(())
}

fn verbatim(text: &str, page: &mut Vec<u8>) -> io::Result<()> {
    Roff::new()
        .control("PP", [])
        .control("nf", [])
        .text([roman(text.trim_end())])
        .control("fi", [])
        .to_writer(page)
}
