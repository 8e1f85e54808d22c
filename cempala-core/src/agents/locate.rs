//! Finds a CLI, and the `node` that it may need, even when the host's PATH is bare.

use std::ffi::OsString;
use std::io::Read;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use crate::config::Config;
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
];

/// An installed agent CLI.
#[derive(Clone, Debug)]
pub(crate) struct Cli {
    pub agent: Agent,
    /// Absolute, as it was found.
    pub program: Utf8PathBuf,
    /// Where `program` is an interpreter: the script that is the CLI.
    script: Option<String>,
    /// The PATH to run it with: the host's absolute entries, and what it needs besides.
    pub(super) path: Vec<Utf8PathBuf>,
    /// Its `#!` line, if it is a script.
    pub(super) shebang: Option<String>,
    /// The file that is the CLI, behind any symlink.
    pub(super) real_file: Utf8PathBuf,
    task_folder: Option<Utf8PathBuf>,
}

/// Looks on the PATH, then in the usual folders.
pub(crate) fn locate(agent: Agent, options: &Options, config: &Config) -> Option<Cli> {
    locate_outside(agent, options, config, None)
}

/// Passes over `task_folder`, where an earlier run or the repository could have put anything.
pub(super) fn locate_outside(
    agent: Agent,
    options: &Options,
    config: &Config,
    task_folder: Option<&Utf8Path>,
) -> Option<Cli> {
    let configured = config.agent(agent);
    let host_path = std::env::split_paths(options.var("PATH").unwrap_or(if cfg!(unix) { "/usr/bin:/bin" } else { "" }));
    let mut path: Vec<Utf8PathBuf> =
        host_path.filter(|folder| folder.is_absolute()).filter_map(|folder| folder.try_into().ok()).collect();
    let search = |folders: &[Utf8PathBuf], name: &str| {
        let folders = folders.iter().cloned().chain(usual_folders(agent, options));
        folders.filter_map(|folder| executable_in(&folder, name)).find(|file| is_outside(file, task_folder))
    };
    let program = match Utf8Path::new(&configured.program) {
        named if named.is_absolute() => executable_in(named.parent()?, named.file_name()?)?,
        _ => search(&path, &configured.program)?,
    };
    let shebang = shebang(&program);
    if shebang.as_ref().is_some_and(|line| line.contains("node")) || program.extension() == Some("cmd") {
        // A version manager keeps each package beside the node that it was installed for.
        let beside = program.parent().filter(|folder| !path.iter().any(|entry| entry == folder));
        let folders: Vec<_> = beside.map(Utf8Path::to_owned).into_iter().chain(path.iter().cloned()).collect();
        if let Some(node) = search(&folders, "node").filter(|node| Some(node) != find_in(&path, "node").as_ref()) {
            path.splice(..0, node.parent().map(Utf8Path::to_owned));
        }
    }
    Some(Cli {
        agent,
        real_file: files::resolve(configured.script.as_deref().map_or(&program, Utf8Path::new)),
        program,
        script: configured.script,
        path,
        shebang,
        task_folder: task_folder.map(Utf8Path::to_owned),
    })
}

impl Cli {
    /// A command that starts the CLI with the host's environment, less any agent session's own variables.
    pub(crate) fn command(&self, options: &Options) -> Command {
        let mut command = Command::new(&self.program);
        let mut env = super::Environment::for_cli(options, self);
        if let Some(folder) = &self.task_folder {
            env.take_from_path(folder);
        }
        command.args(&self.script).env_clear().envs(env.into_pairs());
        command
    }

    pub(super) fn words(&self) -> impl Iterator<Item = String> {
        [self.program.to_string()].into_iter().chain(self.script.clone())
    }

    /// The folder that the CLI needs in order to run: its npm installation, or else the one that holds it.
    pub(super) fn installation(&self) -> Utf8PathBuf {
        let file = &self.real_file;
        let packages = file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        packages.or(file.parent()).unwrap_or(file).to_owned()
    }

    pub(super) fn joined_path(&self) -> OsString {
        std::env::join_paths(&self.path).unwrap_or_default()
    }

    /// Another program on the CLI's PATH, outside the task's folder.
    pub(super) fn tool(&self, name: &str) -> Option<Utf8PathBuf> {
        let mut found = self.path.iter().filter_map(|folder| executable_in(folder, name));
        found.find(|file| is_outside(file, self.task_folder.as_deref()))
    }
}

/// Neither the entry nor, if it is a symlink, its target is in the folder.
pub(super) fn is_outside(entry: &Utf8Path, task_folder: Option<&Utf8Path>) -> bool {
    let is_inside = |path: &Utf8Path| task_folder.is_some_and(|folder| files::resolve(path).starts_with(folder));
    !is_inside(entry) && !entry.parent().is_some_and(is_inside)
}

/// What to tell a user whose CLI was not found.
pub(crate) fn advice(agent: Agent, config: &Config) -> String {
    let install = match agent.profile().package {
        Some(package) => format!("Install it with `npm install -g {package}`"),
        None => "Install it".into(),
    };
    format!(
        "{} was not found: there is no `{}` on the PATH or in the usual folders, leaving aside the task's own. \
         {install}, or give its path as `exec_command` under [agents.{agent}] in config.toml.",
        agent.title(),
        config.agent(agent).program,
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
