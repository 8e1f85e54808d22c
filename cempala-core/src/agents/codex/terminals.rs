//! Finds the terminal that shows a Codex session.
//!
//! Codex's terminals share a daemon, which keeps a session and its MCP server going for a minute after its terminal has
//! quit, and says nothing of that. Only the process table tells that nobody is watching.

use camino::Utf8Path;

use crate::agents::profile::Daemon;
use crate::processes::Process;

pub(super) static DAEMON: Daemon = Daemon { is_process: is_app_server, terminals };

/// What `codex` does other than show a session.
const OTHER_COMMANDS: [&str; 9] =
    ["app-server", "e", "exec", "exec-server", "login", "mcp", "queue", "review", "sandbox"];

/// A process of the `codex` program.
struct Codex {
    process: Process,
    arguments: Vec<String>,
}

impl Codex {
    fn new(process: Process) -> Option<Self> {
        let arguments = process.arguments();
        (Utf8Path::new(arguments.first()?).file_stem() == Some("codex")).then_some(Self { process, arguments })
    }

    fn has(&self, word: &str) -> bool {
        self.arguments.iter().any(|argument| argument == word)
    }

    fn is_terminal(&self) -> bool {
        !OTHER_COMMANDS.iter().any(|command| self.has(command))
    }

    fn works_in(&self, project: &Utf8Path) -> bool {
        let moved = self.arguments.iter().enumerate().find_map(|(at, word)| match word.as_str() {
            "-C" | "--cd" => self.arguments.get(at + 1).map(String::as_str),
            word => word.strip_prefix("--cd="),
        });
        let folder =
            self.process.folder().and_then(|folder| dunce::canonicalize(folder.join(moved.unwrap_or("."))).ok());
        folder.is_some_and(|folder| folder == project)
    }
}

fn terminals(host: u32, project: &Utf8Path) -> Vec<u32> {
    match Process::of(host).and_then(Codex::new) {
        Some(alone) if alone.is_terminal() => vec![host],
        Some(daemon) if daemon.has("--managed-daemon") => {
            let all = Process::all().into_iter().filter(|it| it.name.starts_with("codex")).filter_map(Codex::new);
            all.filter(|codex| codex.is_terminal() && codex.works_in(project)).map(|codex| codex.process.pid).collect()
        }
        _ => Vec::new(),
    }
}

fn is_app_server(pid: u32) -> bool {
    Process::of(pid).and_then(Codex::new).is_some_and(|codex| codex.has("app-server"))
}
