//! Reads the command line, in which a prompt or a message may start with a dash.

use std::process::ExitCode;

use cempala_core::Error;
use clap::{ArgMatches, CommandFactory, FromArgMatches};

use super::Arguments;
use crate::terminal::{Exit, Format, clean};

/// The arguments, and the format in which to report an error of their command.
pub(super) fn command_line() -> Result<(Arguments, Format), clap::Error> {
    let matches = matches()?;
    let json = match matches.subcommand() {
        // Not every command has the option.
        Some((_, options)) => matches!(options.try_get_one("json"), Ok(Some(&true))),
        None => false,
    };
    Ok((Arguments::from_arg_matches(&matches)?, Format { json }))
}

/// A text may start with a dash, so at first `-t5` and a mistyped `--readonly` are taken for text. If that happened,
/// the words are read again, and this time a text may start with a dash only after `--`.
fn matches() -> Result<ArgMatches, clap::Error> {
    let mut command = Arguments::command();
    if let Ok(matches) = command.try_get_matches_from_mut(std::env::args_os())
        && !took_option_for_text(&command, &matches)
    {
        return Ok(matches);
    }
    let without_dashed_text = |command: clap::Command| command.mut_args(|word| word.allow_hyphen_values(false));
    Arguments::command().mut_subcommands(without_dashed_text).try_get_matches()
}

fn took_option_for_text(command: &clap::Command, matches: &ArgMatches) -> bool {
    let Some((name, matches)) = matches.subcommand() else { return false };
    let Some(subcommand) = command.find_subcommand(name) else { return false };
    subcommand.get_positionals().any(|positional| {
        let mut words = matches.get_raw(positional.get_id().as_str()).unwrap_or_default();
        words.any(|word| looks_like_option(&word.to_string_lossy()))
    })
}

/// Whether a word starts with a dash and is spelled like an option, unlike "- a list" or "-r is wrong".
fn looks_like_option(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or_default();
    name.starts_with('-')
        && name.trim_start_matches('-').starts_with(char::is_alphabetic)
        && !name.contains(char::is_whitespace)
}

/// Prints the help, the version, or what is wrong with the command line.
pub(super) fn explain_usage(error: &clap::Error) -> ExitCode {
    let is_mistake = error.use_stderr();
    let words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let json = words.iter().take_while(|word| *word != "--").any(|word| word == "--json");
    // clap repeats a wrong word as it is, and that word may be an agent's text.
    let needs_escaping = words.iter().any(|word| clean(word) != word.as_str());
    if is_mistake && (json || needs_escaping) {
        let message = error.to_string();
        let cause = message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        return Format { json }.fail(&Error::invalid_input(cause));
    }
    let _stream_is_closed = error.print();
    let exit = if is_mistake { Exit::BadInput } else { Exit::Done };
    exit.into()
}
