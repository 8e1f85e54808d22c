//! Finds the terminal that shows a Codex session.
//!
//! Codex's terminals share a daemon, which keeps a session and its MCP server going for a minute after its terminal has
//! quit, and says nothing of that. Only the process table tells that nobody is watching.

use camino::Utf8Path;

use crate::agents::profile::Daemon;
use crate::processes::Process;

pub(super) static DAEMON: Daemon = Daemon { is_process: is_app_server, terminals };

/// What `codex` does other than show a session, as `resume`, `fork` and `agents` do.
const OTHER_COMMANDS: &[&str] = &[
    "app-server",
    "archive",
    "completion",
    "debug",
    "delete",
    "doctor",
    "e",
    "exec",
    "exec-server",
    "features",
    "help",
    "login",
    "logout",
    "mcp",
    "mcp-server",
    "migrate-nfs-db",
    "migrate-rollouts",
    "plugin",
    "queue",
    "remote-control",
    "review",
    "sandbox",
    "unarchive",
    "update",
];
/// The options that take the next word as their value.
const OPTIONS_WITH_VALUE: &[&str] = &[
    "--add-dir",
    "--ask-for-approval",
    "--cd",
    "--config",
    "--disable",
    "--enable",
    "--env",
    "--image",
    "--local-provider",
    "--model",
    "--profile",
    "--remote",
    "--remote-auth-token-env",
    "--sandbox",
    "-C",
    "-a",
    "-c",
    "-i",
    "-m",
    "-p",
    "-s",
];

/// The arguments of a `codex` process.
#[derive(Debug, Default, PartialEq)]
struct CommandLine {
    /// The first word that is neither an option nor an option's value: a command, or else the prompt.
    command: Option<String>,
    /// The value of `--cd`.
    folder: Option<String>,
    is_managed_daemon: bool,
}

impl CommandLine {
    /// `None` if the process is another program's.
    fn of(process: &Process) -> Option<Self> {
        let words = process.arguments();
        let (program, arguments) = words.split_first()?;
        (Utf8Path::new(program).file_stem() == Some("codex")).then(|| Self::parse(arguments))
    }

    fn parse(arguments: &[String]) -> Self {
        let mut line = Self::default();
        let mut words = arguments.iter().map(String::as_str).take_while(|word| *word != "--");
        while let Some(word) = words.next() {
            if word == "--cd" || word == "-C" {
                line.folder = words.next().map(str::to_owned);
            } else if let Some(folder) = ["--cd=", "-C=", "-C"].iter().find_map(|start| word.strip_prefix(start)) {
                line.folder = Some(folder.to_owned());
            } else if word == "--managed-daemon" {
                line.is_managed_daemon = true;
            } else if OPTIONS_WITH_VALUE.contains(&word) {
                words.next();
            } else if !word.starts_with('-') && line.command.is_none() {
                line.command = Some(word.to_owned());
            }
        }
        line
    }

    fn is_terminal(&self) -> bool {
        self.command.as_deref().is_none_or(|command| !OTHER_COMMANDS.contains(&command))
    }
}

fn is_terminal_in(process: &Process, project: &Utf8Path) -> bool {
    let Some(line) = CommandLine::of(process).filter(CommandLine::is_terminal) else { return false };
    let Some(started_in) = process.folder() else { return false };
    dunce::canonicalize(started_in.join(line.folder.unwrap_or_default())).is_ok_and(|folder| folder == project)
}

fn terminals(host: u32, project: &Utf8Path) -> Vec<u32> {
    match Process::of(host).as_ref().and_then(CommandLine::of) {
        Some(alone) if alone.is_terminal() => vec![host],
        Some(daemon) if daemon.is_managed_daemon => {
            let named = Process::all().into_iter().filter(|process| process.name.starts_with("codex"));
            named.filter(|process| is_terminal_in(process, project)).map(|process| process.pid).collect()
        }
        _ => Vec::new(),
    }
}

fn is_app_server(pid: u32) -> bool {
    let line = Process::of(pid).as_ref().and_then(CommandLine::of);
    line.is_some_and(|line| line.command.as_deref() == Some("app-server"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> CommandLine {
        CommandLine::parse(&Vec::from_iter(line.split_whitespace().map(str::to_owned)))
    }

    #[test]
    fn only_the_command_says_whether_it_is_a_terminal() {
        for line in ["", "--profile review", "-p exec", "-C sandbox", "-m e hello", "resume review", "-- review"] {
            assert!(parse(line).is_terminal(), "{line}");
        }
        for line in ["review", "-p mine exec", "--search e hello", "--model=big review", "-c a=b app-server", "doctor"]
        {
            assert!(!parse(line).is_terminal(), "{line}");
        }
    }

    #[test]
    fn the_folder_is_read_in_every_spelling() {
        for line in ["-C sub", "-Csub", "-C=sub", "--cd sub", "--cd=sub", "resume --last -C sub", "-C sub -- -Cother"] {
            assert_eq!(parse(line).folder.as_deref(), Some("sub"), "{line}");
        }
    }
}
