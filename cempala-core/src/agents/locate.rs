//! Finds a CLI, and the `node` that it may need, even when the host's PATH is bare.

use std::io::Read;
use std::process::Command;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::AgentsConfig;
use super::environment::Environment;
use crate::written::Written;
use crate::{Agent, Options, files};

/// Searched before an agent's own install folders, which can hold an older installation.
const USER_COMMANDS: &str = ".local/bin";
/// Where package managers put commands, relative to home. `*` stands for each version, the newest first.
const USUAL_FOLDERS: &[&str] = &[
    ".npm-global/bin",
    ".bun/bin",
    ".volta/bin",
    ".local/share/pnpm",
    "Library/pnpm",
    ".nvm/versions/node/*/bin",
    ".config/nvm/versions/node/*/bin",
    ".local/share/fnm/node-versions/*/installation/bin",
    "Library/Application Support/fnm/node-versions/*/installation/bin",
    ".local/share/mise/installs/node/*/bin",
    ".asdf/installs/nodejs/*/bin",
    ".local/share/mise/shims",
    ".nix-profile/bin",
    "bin",
    "AppData/Roaming/npm",
    "AppData/Local/Microsoft/WinGet/Links",
    "scoop/shims",
    "/opt/homebrew/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    "/usr/local/bin",
    "/usr/bin",
    // On macOS, the desktop apps hold a Codex CLI and put it on no PATH.
    "Applications/ChatGPT.app/Contents/Resources",
    "/Applications/ChatGPT.app/Contents/Resources",
    "Applications/Codex.app/Contents/Resources",
    "/Applications/Codex.app/Contents/Resources",
];

/// An installed agent CLI.
#[derive(Clone, Debug)]
pub(crate) struct Cli {
    pub agent: Agent,
    /// Absolute, as it was found.
    pub program: Utf8PathBuf,
    /// Where `program` is an interpreter: the script that is the CLI.
    script: Option<String>,
    /// For an agent from the config: the words that make it speak ACP.
    pub(super) arguments: Vec<String>,
    /// For an agent from the config: the folders that it gives as the agent's own.
    pub(super) own_folders: Vec<Utf8PathBuf>,
    /// The PATH to run it with: the host's absolute entries, and what it needs besides.
    pub(super) path: Vec<Utf8PathBuf>,
    /// Its `#!` line, if it is a script.
    shebang: Option<String>,
    /// The file that is the CLI, behind any symlink.
    pub(super) real_file: Utf8PathBuf,
    /// Where no program is taken from.
    pub(super) untrusted: Written,
}

/// Looks on the PATH, then in the usual folders.
pub(crate) fn locate(agent: Agent, options: &Options, config: &AgentsConfig) -> Option<Cli> {
    locate_outside(agent, options, config, Written::load(options))
}

/// Passes over the folders where an earlier run or the repository could have put anything.
pub(super) fn locate_outside(
    agent: Agent,
    options: &Options,
    config: &AgentsConfig,
    untrusted: Written,
) -> Option<Cli> {
    let configured = config.of(agent);
    let mut path = host_path(options);
    let search = |folders: &[Utf8PathBuf], name: &str| {
        let folders = folders.iter().cloned().chain(usual_folders(agent, options));
        folders.filter_map(|folder| executable_in(&folder, name)).find(|file| !untrusted.covers(file))
    };
    let program = match Utf8Path::new(&configured.program) {
        named if named.is_absolute() => executable_in(named.parent()?, named.file_name()?)?,
        _ => search(&path, &configured.program)?,
    };
    let script = configured.script.as_deref().map(Utf8Path::new);
    if untrusted.covers(&program) || script.is_some_and(|script| untrusted.covers(script)) {
        return None;
    }
    let shebang = shebang(&program);
    if shebang.as_ref().is_some_and(|line| line.contains("node")) || program.extension() == Some("cmd") {
        // A version manager keeps each package beside the node that it was installed for.
        let mut folders = path.clone();
        if let Some(beside) = program.parent()
            && !path.iter().any(|entry| entry == beside)
        {
            folders.insert(0, beside.to_owned());
        }
        if let Some(node) = search(&folders, "node")
            && find_in(&path, "node").as_ref() != Some(&node)
            && let Some(folder) = node.parent()
        {
            path.insert(0, folder.to_owned());
        }
    }
    Some(Cli {
        agent,
        real_file: files::resolve(script.unwrap_or(&program)),
        program,
        script: configured.script,
        arguments: configured.arguments,
        own_folders: configured.own_folders,
        path,
        shebang,
        untrusted,
    })
}

impl Cli {
    /// A command that starts the CLI with the host's environment, less any agent session's own variables.
    pub(crate) fn command(&self, options: &Options) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.script).env_clear().envs(Environment::for_cli(options, self).into_pairs());
        command
    }

    pub(super) fn words(&self) -> impl Iterator<Item = String> {
        [self.program.to_string()].into_iter().chain(self.script.clone()).chain(self.arguments.clone())
    }

    /// What the CLI needs in order to run, which is never a whole folder of the user's other files.
    pub(super) fn installation(&self, options: &Options) -> Vec<Utf8PathBuf> {
        let mut needed = vec![self.program.clone(), self.real_file.clone()];
        needed.extend(self.script.as_ref().map(Utf8PathBuf::from));
        let outermost_packages = self.real_file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        needed.extend(outermost_packages.map(Utf8Path::to_owned));
        needed.extend(self.release_folder(options).map(Utf8Path::to_owned));
        needed
    }

    /// The folder in which its own installer has put it, together with helper programs.
    fn release_folder(&self, options: &Options) -> Option<&Utf8Path> {
        let own = self.own_paths(options);
        let is_installers = |folder: &Utf8Path| {
            let is_inside = |own: &Utf8PathBuf| folder.parent().is_some_and(|it| it.starts_with(files::resolve(own)));
            own.iter().any(is_inside) || folder.ancestors().any(|it| it.ends_with("releases"))
        };
        let folder = self.real_file.parent()?;
        if folder.ends_with("bin")
            && let Some(above) = folder.parent()
            && is_installers(above)
        {
            return Some(above);
        }
        is_installers(folder).then_some(folder)
    }

    fn own_paths(&self, options: &Options) -> Vec<Utf8PathBuf> {
        let profile = self.agent.profile();
        let mut paths: Vec<_> = profile.own_paths.iter().map(|name| options.home.join(name)).collect();
        for (variable, usual) in profile.moved_by {
            // A variable that moves all of home names no folder of its own.
            if !usual.is_empty() {
                paths.push(options.folder(variable, usual));
            }
        }
        paths.extend_from_slice(&self.own_folders);
        paths
    }

    /// The PATH for the CLI itself, which looks there for programs such as `git` and starts them with its own rights.
    pub(super) fn trusted_path(&self) -> String {
        trusted(&self.path, &self.untrusted)
    }

    /// The whole PATH, if it has more than that, such as a virtual environment's folder.
    pub(super) fn path_for_commands(&self) -> Option<String> {
        self.path.iter().any(|folder| self.untrusted.covers(folder)).then(|| join(self.path.iter()))
    }

    /// Another program on the CLI's PATH.
    pub(super) fn tool(&self, name: &str) -> Option<Utf8PathBuf> {
        let mut found = self.path.iter().filter_map(|folder| executable_in(folder, name));
        found.find(|file| !self.untrusted.covers(file))
    }

    /// Whether it only finds and starts the true CLI, as a version manager's does.
    pub(super) fn is_shim(&self) -> bool {
        self.program.parent().is_some_and(|folder| folder.ends_with("shims")) || self.real_file.ends_with("volta-shim")
    }

    /// Whether a POSIX shell is what starts it, as with pnpm's commands.
    pub(super) fn is_shell_script(&self) -> bool {
        let mut words = self.shebang.iter().flat_map(|line| line.split_whitespace());
        words.any(|word| matches!(Utf8Path::new(word).file_name(), Some("sh" | "bash" | "dash")))
    }

    /// How long a test run may take. A shell script in a CLI's place may ignore its arguments and never end.
    pub(super) fn patience(&self) -> Duration {
        let is_plain_script = self.shebang.as_ref().is_some_and(|line| !line.contains("node")) && !self.is_shim();
        Duration::from_secs(if is_plain_script { 30 } else { 120 })
    }
}

/// The absolute folders of the host's PATH.
pub(super) fn host_path(options: &Options) -> Vec<Utf8PathBuf> {
    let entries = std::env::split_paths(options.var("PATH").unwrap_or(if cfg!(unix) { "/usr/bin:/bin" } else { "" }));
    entries.filter(|folder| folder.is_absolute()).filter_map(|folder| folder.try_into().ok()).collect()
}

/// A PATH of the folders that no worker could have written.
pub(super) fn trusted(path: &[Utf8PathBuf], untrusted: &Written) -> String {
    join(path.iter().filter(|folder| !untrusted.covers(folder)))
}

fn join<'a>(folders: impl Iterator<Item = &'a Utf8PathBuf>) -> String {
    std::env::join_paths(folders).unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether there is no such CLI at all, and the config does not say that there should be.
pub(crate) fn is_merely_absent(agent: Agent, options: &Options, config: &AgentsConfig) -> bool {
    let is_expected = agent.is_configured() || config.of(agent).program != agent.command();
    !is_expected && locate_outside(agent, options, config, Written::default()).is_none()
}

/// What to tell a user whose CLI was not found.
pub(crate) fn advice(agent: Agent, options: &Options, config: &AgentsConfig) -> String {
    let title = agent.title();
    if let Some(cli) = locate_outside(agent, options, config, Written::default()) {
        return format!(
            "{title} was not started: {} lies where a worker could have written it. Install it elsewhere. If you \
             trust that file, work in another folder, and delete the line for its folder from {}.",
            cli.program,
            Written::path(options),
        );
    }
    let install = match agent.profile().package {
        Some(package) => format!("Install it with `npm install -g {package}`"),
        None => "Install it".into(),
    };
    format!(
        "{title} was not found: there is no `{}` on the PATH or in the usual folders. {install}, or give its path as \
         `{}` under [agents.{agent}] in config.toml.",
        config.of(agent).program,
        super::config::command_key(agent),
    )
}

/// The numbers in a version such as `v20.11.1`, for comparing.
pub(super) fn version_numbers(version: &str) -> Vec<u64> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}

fn usual_folders(agent: Agent, options: &Options) -> impl Iterator<Item = Utf8PathBuf> {
    let patterns = [USER_COMMANDS].iter().chain(agent.profile().install_folders).chain(USUAL_FOLDERS);
    patterns.flat_map(|pattern| {
        let Some((parent, rest)) = pattern.split_once("/*/") else { return vec![options.home.join(pattern)] };
        let mut versions = super::settings::entries(&options.home.join(parent));
        versions.sort_by_key(|version| std::cmp::Reverse(version.file_name().map(version_numbers)));
        versions.into_iter().map(|version| version.join(rest)).collect()
    })
}

fn find_in(folders: &[Utf8PathBuf], name: &str) -> Option<Utf8PathBuf> {
    folders.iter().find_map(|folder| executable_in(folder, name))
}

#[cfg(unix)]
fn executable_in(folder: &Utf8Path, name: &str) -> Option<Utf8PathBuf> {
    use std::os::unix::fs::PermissionsExt;
    let file = folder.join(name);
    file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0).then_some(file)
}

#[cfg(not(unix))]
fn executable_in(folder: &Utf8Path, name: &str) -> Option<Utf8PathBuf> {
    let spellings = [".exe", ".cmd", ".bat", ""].map(|extension| folder.join(format!("{name}{extension}")));
    spellings.into_iter().find(|file| file.extension().is_some() && file.is_file())
}

fn shebang(program: &Utf8Path) -> Option<String> {
    let mut start = [0; 128];
    let length = std::fs::File::open(program).ok()?.read(&mut start).ok()?;
    String::from_utf8_lossy(start[..length].strip_prefix(b"#!")?).lines().next().map(str::to_owned)
}
