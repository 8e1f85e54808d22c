//! The commands for people. One definition feeds the parser, the help, the completions and the manual.

mod approve;
mod cancel;
mod changes;
mod diff;
mod follow;
mod history;
mod inbox;
mod input;
mod mail_view;
mod manual;
mod question;
mod review;
mod run;
mod send;
mod setup;
mod setup_view;
mod task_view;
mod tasks;
mod transcript;
mod wait;
mod workspace;
mod workspace_view;

use std::process::ExitCode;

use cempala_core::{Cempala, Error, Result};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::host;
use crate::terminal::{Exit, Format, clean};

/// Lets coding agents hand work to each other. With no command, serves MCP on standard input and output.
#[derive(Parser)]
#[command(name = "cempala", bin_name = "cempala", version, disable_version_flag = true, max_term_width = 100)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true, after_long_help = manual::exit_codes())]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print version
    #[arg(short = 'v', short_alias = 'V', long, action = clap::ArgAction::Version)]
    version: (),
    #[command(flatten)]
    single_step: setup::SingleStep,
}

#[derive(Subcommand)]
enum Command {
    /// Ask an agent to do something, and print its answer
    ///
    /// Only the answer goes to standard output. Ctrl-C cancels the task.
    Run(run::Run),
    /// Have agents review a change, and print their findings once Cempala has checked them
    ///
    /// By default the change is what is uncommitted. In a pipe, standard output gets one `file:line:` line for each
    /// finding and nothing else. Ctrl-C cancels the review.
    Review(review::Review),
    /// List tasks, newest first
    Tasks(tasks::Tasks),
    /// Show a task: its prompt, its answer and what it changed
    Show(tasks::Show),
    /// Show what a task changed
    ///
    /// In a pipe it prints a patch that `git apply` takes.
    Diff(diff::Diff),
    /// Bring a worktree's changes into the checkout, or bring back what was undone
    Apply(changes::Apply),
    /// Take a task's changes out of the checkout, or discard its worktree
    Undo(changes::Undo),
    /// Stop a task and all its processes
    Cancel(cancel::Cancel),
    /// Wait until tasks have ended
    Wait(wait::Wait),
    /// Show this workspace's sessions, reservations, tasks and mail
    Status(workspace::Status),
    /// Like status, but live
    ///
    /// In a pipe, or with --json, it prints the view again at each change.
    Watch(workspace::Watch),
    /// Send a message to an open session, or answer one
    ///
    /// With --wait, only the answer goes to standard output.
    Send(send::Send),
    /// Read your mail, or look at an agent's
    Inbox(inbox::Inbox),
    /// Force the release of reservations, whoever holds them
    ///
    /// A reservation of a folder above a named file is released too.
    Release(workspace::Release),
    /// Let agents work in a folder that needs approval
    Approve(approve::Approve),
    /// Show the audit log of every call
    Log(history::Log),
    /// Sum each agent's runs, tokens and cost
    Usage(history::Usage),
    /// Delete old history, but nothing that waits for someone
    Prune(history::Prune),
    /// Install this binary, and register it with each agent
    Install(setup::Install),
    /// Remove the binary, the PATH block and every registration
    Uninstall(setup::Uninstall),
    /// Check the installation and each agent, and say how to cure any fault
    Doctor(setup::Doctor),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Print the man page
    Man,
}

impl Command {
    async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        match self {
            Self::Run(command) => command.execute(cempala).await,
            Self::Review(command) => command.execute(cempala).await,
            Self::Tasks(command) => command.execute(cempala).await,
            Self::Show(command) => command.execute(cempala).await,
            Self::Diff(command) => command.execute(cempala).await,
            Self::Apply(command) => command.execute(cempala).await,
            Self::Undo(command) => command.execute(cempala).await,
            Self::Wait(command) => command.execute(cempala).await,
            Self::Cancel(command) => command.execute(cempala).await,
            Self::Status(command) => command.execute(cempala).await,
            Self::Watch(command) => command.execute(cempala).await,
            Self::Send(command) => command.execute(cempala).await,
            Self::Inbox(command) => command.execute(cempala).await,
            Self::Release(command) => command.execute(cempala).await,
            Self::Approve(command) => command.execute(cempala).await,
            Self::Log(command) => command.execute(cempala).await,
            Self::Usage(command) => command.execute(cempala).await,
            Self::Prune(command) => command.execute(cempala).await,
            Self::Install(command) => command.execute(cempala).await,
            Self::Uninstall(command) => command.execute(cempala).await,
            Self::Doctor(command) => command.execute(cempala).await,
            Self::Completions(command) => command.execute(),
            Self::Man => manual::man(),
        }
    }
}

pub fn main() -> Result<ExitCode> {
    let parsed = parse().and_then(|matches| Ok((Arguments::from_arg_matches(&matches)?, matches)));
    let (Arguments { command, single_step, .. }, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return Ok(explain_usage(&error)),
    };
    let Some(command) = command else { return single_step.execute().map(ExitCode::from) };
    let json = matches.subcommand().is_some_and(|(_, own)| matches!(own.try_get_one("json"), Ok(Some(&true))));
    let outcome = host::block_on(async |cempala| command.execute(&cempala).await);
    Ok(outcome.map_or_else(|error| Format { json }.fail(&error), ExitCode::from))
}

/// A text may start with a dash, so at first `-t5` and a mistyped `--readonly` are taken for one. If that happened, the
/// words are read again with no dashed text but after `--`.
fn parse() -> Result<ArgMatches, clap::Error> {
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
    let positionals = command.find_subcommand(name).into_iter().flat_map(clap::Command::get_positionals);
    let mut words = positionals.filter_map(|positional| matches.get_raw(positional.get_id().as_str())).flatten();
    words.any(|word| input::looks_like_option(&word.to_string_lossy()))
}

/// Prints the help, the version, or what is wrong with the command line.
fn explain_usage(error: &clap::Error) -> ExitCode {
    let words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let json = words.iter().take_while(|word| *word != "--").any(|word| word == "--json");
    // clap repeats a wrong word as it is, and that word may be an agent's text.
    if error.use_stderr() && (json || words.iter().any(|word| clean(word) != word.as_str())) {
        let message = error.to_string();
        let cause = message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        return Format { json }.fail(&Error::invalid_input(cause));
    }
    let _stream_is_closed = error.print();
    if error.use_stderr() { Exit::BadInput } else { Exit::Done }.into()
}
