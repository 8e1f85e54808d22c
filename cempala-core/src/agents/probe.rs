//! Finds out whether a CLI can be sandboxed on this machine. Whatever starts a process is cached on disk.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::locate::version_numbers;
use super::{Cli, bubblewrap, codex, settings};
use crate::{Agent, Options, files, subprocess, text};

/// A version manager's shim stays the same through an upgrade, so no answer is kept for ever.
const KEEP_SUCCESS: Duration = Duration::from_secs(24 * 3600);
/// A probe can fail only because the machine was busy.
const KEEP_FAILURE: Duration = Duration::from_secs(600);
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// For a shell script in a CLI's place, which may ignore its arguments and never end.
const SCRIPT_TIME_LIMIT: Duration = Duration::from_secs(4);
const NAMESPACE_SWITCHES: [&str; 3] = [
    "/proc/sys/user/max_user_namespaces",
    "/proc/sys/kernel/unprivileged_userns_clone",
    "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
];

/// What a probe printed, or why it failed.
pub(super) type Finding = Result<String, String>;

pub(super) struct Prober<'a> {
    options: &'a Options,
    cli: &'a Cli,
    use_cache: bool,
}

/// The oldest release known to honour every setting that Cempala relies on. The CLIs ignore settings they do not know.
fn oldest_version(agent: Agent) -> &'static str {
    match agent {
        Agent::Claude => "2.1.358",
        Agent::Codex => "0.177.4",
        Agent::Opencode => "1.19.5",
        Agent::Antigravity => "1.1.15",
    }
}

impl<'a> Prober<'a> {
    pub fn cached(options: &'a Options, cli: &'a Cli) -> Self {
        Self { options, cli, use_cache: true }
    }

    pub fn fresh(options: &'a Options, cli: &'a Cli) -> Self {
        Self { options, cli, use_cache: false }
    }

    /// Why runs of this CLI cannot be sandboxed, and the cure.
    pub fn obstacle(&self) -> Option<String> {
        let (agent, title) = (self.cli.agent, self.cli.agent.title());
        if agent == Agent::Antigravity {
            return Some("Antigravity has no setting for the network, nor one that confines its file tools.".into());
        }
        if !(cfg!(target_os = "linux") || cfg!(target_os = "macos") && agent != Agent::Opencode) {
            return Some(format!("Cempala has no sandbox for {title} on this system; it has one on Linux and WSL 2."));
        }
        if let Some(file) = loose_managed_settings(agent) {
            return Some(format!("{file} outranks Cempala's settings and loosens them; ask your administrator."));
        }
        let oldest = oldest_version(agent);
        match self.version() {
            None => {
                Some(format!("`{} --version` gave no version; install {title} {oldest} or later.", self.cli.program))
            }
            Some(version) if !self.is_supported(&version) => {
                Some(format!("{title} {version} is older than {oldest}; upgrade it."))
            }
            Some(_) if agent == Agent::Codex => self.codex_sandbox().err(),
            Some(_) if cfg!(target_os = "macos") => None,
            Some(_) => self.bubblewrap().err().or_else(|| {
                let lacks_socat = agent == Agent::Claude && self.cli.tool("socat").is_none();
                lacks_socat.then(|| "socat is not installed; install it, as with `apt install socat`.".into())
            }),
        }
    }

    pub fn is_supported(&self, version: &str) -> bool {
        version_numbers(version) >= version_numbers(oldest_version(self.cli.agent))
    }

    pub fn version(&self) -> Option<String> {
        let file = &self.cli.real_file;
        let probe = |folder: &Utf8Path| {
            let mut command = self.cli.command(self.options);
            let printed = subprocess::ask(command.arg("--version"), folder, self.time_limit())?;
            let line = printed.lines().find(|line| !line.starts_with('{')).unwrap_or_default();
            let is_version = |word: &&str| word.starts_with(char::is_numeric) && word.matches('.').count() >= 2;
            let mut words = line.split_whitespace().map(|word| word.trim_start_matches('v'));
            words.find(is_version).map(|version| text::clip(version, 40)).ok_or_else(String::new)
        };
        self.packaged_version(file).or_else(|| self.remember(("version", identity(file)), probe).ok())
    }

    /// Reading this spares starting the CLI, which takes up to a second and a half.
    fn packaged_version(&self, file: &Utf8Path) -> Option<String> {
        let folder = file.parent()?.parent()?;
        let is_packaged = folder.ends_with(self.cli.agent.profile().package?);
        let manifest = is_packaged.then(|| settings::json(&folder.join("package.json")).ok())??;
        manifest["version"].as_str().map(str::to_owned)
    }

    /// The path of a bubblewrap that works here, also inside another.
    pub fn bubblewrap(&self) -> Result<Utf8PathBuf, String> {
        let program = self
            .cli
            .tool("bwrap")
            .ok_or("bubblewrap is not installed; install it, as with `apt install bubblewrap`.")?;
        let probe =
            |folder: &Utf8Path| subprocess::ask(bubblewrap::self_test(&program).env_clear(), folder, TIME_LIMIT);
        match self.remember(("bubblewrap", identity(&program), namespace_settings()), probe) {
            Ok(_) => Ok(program),
            Err(cause) => Err(format!("bubblewrap cannot start ({cause}); {}", bubblewrap::CURE)),
        }
    }

    fn codex_sandbox(&self) -> Finding {
        let probe = |folder: &Utf8Path| codex::self_test(self.cli.command(self.options), folder, self.time_limit());
        let bubblewrap = self.cli.tool("bwrap").map(|program| identity(&program));
        self.remember(("codex", identity(&self.cli.real_file), bubblewrap, namespace_settings()), probe).map_err(
            |cause| {
                let cure = if cfg!(target_os = "linux") { bubblewrap::CURE } else { "run `cempala doctor`." };
                format!("Codex's sandbox failed its test ({cause}); {cure}")
            },
        )
    }

    fn time_limit(&self) -> Duration {
        let is_script = self.cli.shebang.as_ref().is_some_and(|line| !line.contains("node"));
        if is_script { SCRIPT_TIME_LIMIT } else { TIME_LIMIT }
    }

    /// `key` holds all that an upgrade or a cure would change. `probe` gets an empty folder to work in.
    fn remember(&self, key: impl Hash, probe: impl FnOnce(&Utf8Path) -> Finding) -> Finding {
        let folder = self.options.state_dir.join("probes");
        let file = folder.join(digest((key, env!("CARGO_PKG_VERSION"))));
        if let Some(finding) = self.use_cache.then(|| recall(&file)).flatten() {
            return finding;
        }
        let workplace = files::create_private_dir(&folder).and_then(|()| tempfile::tempdir_in(&folder));
        let workplace = workplace.map_err(|cause| format!("cannot write to {folder}: {cause}"))?;
        let finding = probe(Utf8Path::from_path(workplace.path()).unwrap_or(&folder));
        if let Err(cause) = files::write_atomically(&file, text::json(&finding).as_bytes()) {
            tracing::debug!("cannot keep a probe's result in {file}: {cause}");
        }
        finding
    }
}

/// A file of an administrator's that would let code run outside the sandbox.
fn loose_managed_settings(agent: Agent) -> Option<&'static str> {
    let file = match agent {
        Agent::Claude if cfg!(target_os = "macos") => "/Library/Application Support/ClaudeCode/managed-settings.json",
        Agent::Claude => "/etc/claude-code/managed-settings.json",
        Agent::Opencode => "/etc/opencode/opencode.json",
        Agent::Codex | Agent::Antigravity => return None,
    };
    let managed = settings::json(file.into()).ok()?;
    let sandbox = &managed["sandbox"];
    let is_loose = sandbox["enabled"] == false
        || sandbox["allowUnsandboxedCommands"] == true
        || sandbox["excludedCommands"][0].is_string()
        || managed["shell"].is_string();
    is_loose.then_some(file)
}

fn recall(file: &Utf8Path) -> Option<Finding> {
    let age = file.metadata().ok()?.modified().ok()?.elapsed().ok()?;
    let finding: Finding = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
    (age < if finding.is_ok() { KEEP_SUCCESS } else { KEEP_FAILURE }).then_some(finding)
}

/// A file name that stands for `value`.
pub(super) fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Changes when the file is replaced. npm gives every file one modification time, hence the creation time too.
fn identity(file: &Utf8Path) -> impl Hash + use<> {
    (file.to_owned(), file.metadata().ok().map(|found| (found.len(), found.modified().ok(), found.created().ok())))
}

fn namespace_settings() -> impl Hash {
    (NAMESPACE_SWITCHES.map(|switch| std::fs::read(switch).ok()), identity("/etc/apparmor.d".into()))
}
