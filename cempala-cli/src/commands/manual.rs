//! `cempala completions` and `man`.

use std::io::{self, Write};

use cempala_core::{Error, Result};
use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::Arguments;
use crate::terminal::{Exit, print_answer};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn execute(self) -> Result<Exit> {
        // Not straight to standard output, where the generator would panic at a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "cempala", &mut script);
        print_answer(&String::from_utf8_lossy(&script)).map(|()| Exit::Done)
    }
}

/// For the end of the long help.
pub fn exit_codes() -> String {
    let lines = Exit::MEANINGS.map(|(exit, meaning)| format!("  {:<4} {meaning}", exit as u8));
    format!("Exit codes:\n{}", lines.join("\n"))
}

pub fn man() -> Result<Exit> {
    let mut page = Vec::new();
    write_man(&mut page).map_err(|error| Error::storage(format!("cannot make the manual: {error}")))?;
    print_answer(&String::from_utf8_lossy(&page)).map(|()| Exit::Done)
}

/// One page for all commands, so that one file installs it.
fn write_man(page: &mut Vec<u8>) -> io::Result<()> {
    let mut root = Arguments::command().disable_help_subcommand(true);
    root.build();
    let man = Man::new(root.clone());
    man.render_title(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_options_section(page)?;
    for command in root.get_subcommands().filter(|command| !command.is_hide_set()) {
        write_command_section(page, command)?;
    }
    write_exit_status_section(page)
}

fn write_command_section(page: &mut Vec<u8>, command: &clap::Command) -> io::Result<()> {
    let title = format!("CEMPALA {}", command.get_name().to_uppercase());
    Roff::new().control("SH", [title.as_str()]).to_writer(page)?;

    let man = Man::new(command.clone());
    let mut body = Vec::new();
    man.render_synopsis_section(&mut body)?;
    man.render_description_section(&mut body)?;
    man.render_options_section(&mut body)?;
    // A command's own sections become paragraphs of its section.
    for line in String::from_utf8_lossy(&body).lines() {
        writeln!(page, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
    }
    Ok(())
}

fn write_exit_status_section(page: &mut Vec<u8>) -> io::Result<()> {
    let mut codes = Roff::new();
    codes.control("SH", ["EXIT STATUS"]);
    for (exit, meaning) in Exit::MEANINGS {
        codes.control("TP", []).text([bold((exit as u8).to_string())]).text([roman(meaning)]);
    }
    codes.to_writer(page)
}
