//! The commands for people. One definition feeds the parser, the help, the completions and the manual.

mod approve;
mod cancel;
mod changes;
mod diff;
mod follow;
mod inbox;
mod input;
mod log;
mod mail_view;
mod manual;
mod offer;
mod parse;
mod prune;
mod question;
mod review;
mod run;
mod send;
mod setup;
mod setup_view;
mod show;
mod task_view;
mod tasks;
mod transcript;
mod usage;
mod wait;
mod watch;
mod workspace;
mod workspace_view;

use std::process::ExitCode;

use cempala_core::{Cempala, Result};
use clap::{Parser, Subcommand};

use crate::host;
use crate::terminal::Exit;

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
    Show(show::Show),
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
    Watch(watch::Watch),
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
    Log(log::Log),
    /// Sum each agent's runs, tokens and cost
    Usage(usage::Usage),
    /// Delete old history, but nothing that waits for someone
    Prune(prune::Prune),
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
    let (arguments, format) = match parse::command_line() {
        Ok(parsed) => parsed,
        Err(error) => return Ok(parse::explain_usage(&error)),
    };
    let Some(command) = arguments.command else {
        return Ok(arguments.single_step.execute()?.into());
    };
    match host::block_on(async |cempala| command.execute(&cempala).await) {
        Ok(exit) => Ok(exit.into()),
        Err(error) => Ok(format.fail(&error)),
    }
}
