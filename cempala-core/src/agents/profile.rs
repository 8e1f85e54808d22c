//! All that Cempala knows of one agent, as data. Code outside `agents` asks the profile, and never which agent it has.

use camino::Utf8Path;
use serde_json::{Map, Value};

use super::hooks::HookProfile;
use super::observed::Observed;
use super::registration::Registration;
use super::{Draft, Parser, Unavailable};
use crate::sandbox::{Sandbox, ToolCall};
use crate::{Agent, Enforcement, Options};

macro_rules! profiles {
    (
        $($(#[$doc:meta])* $variant:ident = $id:literal in $folder:ident,)*
        ; callers: $($caller:literal in $callers_folder:ident,)*
    ) => {
        impl Agent {
            pub(crate) fn profile(self) -> &'static Profile {
                match self {
                    $(Self::$variant => &super::$folder::profile::PROFILE,)*
                    Self::Configured(name) => match name.as_str() {
                        $($caller => &super::$callers_folder::profile::PROFILE,)*
                        _ => &super::configured::profile::PROFILE,
                    },
                }
            }
        }
    };
}

for_each_agent!(profiles);

/// It has no defaults, so that a new agent is trusted with nothing by omission.
pub(crate) struct Profile {
    /// The name that people know it by.
    pub title: &'static str,
    /// Its names besides its id, its MCP client's among them, in lower case and with hyphens.
    pub aliases: &'static [&'static str],
    pub command: &'static str,
    /// Its name in the npm registry.
    pub package: Option<&'static str>,
    /// Where its own installer puts the command, relative to home.
    pub install_folders: &'static [&'static str],
    /// The files and folders that hold its sign-in, config and history, relative to home.
    pub own_paths: &'static [&'static str],
    /// Each variable of its own that moves a folder, and that folder relative to home.
    pub moved_by: &'static [(&'static str, &'static str)],
    /// What it sets for its own children. A trailing `*` matches any ending.
    pub session_variables: &'static [&'static str],
    /// The variables with a key that it prefers to its sign-in.
    pub key_variables: &'static [&'static str],
    /// The variables that choose its provider, account and model. A trailing `*` matches any ending.
    pub provider_variables: &'static [&'static str],
    /// Its variables that hold a secret, though their names do not say so.
    pub secret_variables: &'static [&'static str],
    pub sign_in_command: &'static str,
    /// What to do about a run that failed for a refusal, where that takes more than changing the request.
    pub denial_advice: Option<&'static str>,
    /// Runs of words that `config.toml` may give it and that change nothing, as Cempala does at least as much.
    pub harmless_words: &'static [&'static [&'static str]],
    /// Runs of words in `config.toml` that limit it to read-only runs.
    pub read_only_words: &'static [&'static [&'static str]],
    /// Whether it applies a request's `allowed_tools`.
    pub takes_allowed_tools: bool,
    pub without_sandbox: Unsandboxed,
    /// The files in a project that name commands for it to run, which no worker may plant or change.
    pub project_settings: &'static [&'static str],
    /// The first major version that Cempala does not start, and why, with the cure.
    pub(super) refused_from: Option<(u64, &'static str)>,
    /// How to test it in a sandbox, or why it cannot be put in one.
    pub(super) confinable: Result<&'static Confinable, &'static str>,
    /// Fills in the command line of a run, and leads its commands into Cempala's sandbox if it is given one.
    pub(super) plan: fn(&mut Draft, Option<&mut Sandbox>) -> Result<(), Unavailable>,
    /// Makes the parser of a run's output, which is told whether the CLI's own sandbox is meant to be on.
    pub(super) parser: fn(Observed, bool) -> Box<dyn Parser>,
    pub client: Client,
    pub registration: Option<&'static Registration>,
    pub hooks: Option<&'static HookProfile>,
}

/// What is reported of a run that has no sandbox.
pub(crate) struct Unsandboxed {
    pub label: Enforcement,
    /// The sentence that says what the label means.
    pub note: &'static str,
}

impl Unsandboxed {
    pub const NO_SHELL: Self =
        Self { label: Enforcement::ToolsOnly, note: "Not sandboxed, so the agent was given no shell." };
}

/// What it takes to drive a CLI through the probes.
pub(super) struct Confinable {
    /// Whether it has a sandbox of its own, for where Cempala's cannot be made.
    pub has_own_sandbox: bool,
    /// Why no sandbox would hold it, for a reason that the probes cannot see, and the cure.
    pub obstacle: fn() -> Option<String>,
    /// The files of an administrator's that it reads even in a throwaway home. A proof holds only while they stay.
    pub managed_files: fn() -> Vec<camino::Utf8PathBuf>,
    /// Asks it, in an empty folder, why it would refuse the user's settings or find no sign-in.
    pub check_set_up: fn(&mut Draft, &Utf8Path) -> Result<(), String>,
    /// Sets up a throwaway home and its environment to use the model at a URL.
    pub use_model: fn(&mut Options, &str) -> std::io::Result<()>,
    /// The calls of its tools that run a shell command, and that write a file without one.
    pub probe_calls: fn(&str, &Utf8Path) -> Vec<ToolCall>,
}

/// The agent as an MCP client of Cempala's.
pub(crate) struct Client {
    /// A little less than the time after which it gives up on a call.
    pub longest_wait_seconds: u64,
    /// The most bytes of one reply that it passes whole to its model.
    pub reply_budget: usize,
    /// The key of a request's `_meta` that has its own id for the session.
    pub conversation_key: Option<&'static str>,
    /// Whether a request's `_meta` says that the session may not write.
    pub is_read_only: fn(&Map<String, Value>) -> bool,
    /// Where it started this process: the variables that came from its own settings or a project's `.env`.
    pub loaded_variables: fn(&Options) -> Vec<String>,
    pub daemon: Option<&'static Daemon>,
}

/// A process that several of an agent's terminals share, and that keeps a session open after its terminal has quit.
pub(crate) struct Daemon {
    /// Whether the process with this id is one.
    pub is_process: fn(u32) -> bool,
    /// Given the process that started a session's server and the session's project, the terminals of which one shows
    /// that session. Empty if that is not known.
    pub terminals: fn(u32, &Utf8Path) -> Vec<u32>,
}

/// The items of one list in every agent's profile.
pub(crate) fn of_every_agent<T: Copy + 'static>(list: fn(&Profile) -> &'static [T]) -> impl Iterator<Item = T> {
    Agent::known().flat_map(move |agent| list(agent.profile())).copied()
}

/// The names of the folders in which agents keep a project's settings.
pub(crate) fn project_folders() -> Vec<String> {
    let with_settings = of_every_agent(|profile| profile.project_settings).filter_map(|file| file.split('/').next());
    with_settings.map(str::to_owned).chain(Agent::ALL.iter().map(|agent| format!(".{agent}"))).collect()
}

impl Agent {
    /// Whether any sandbox could hold it, on some machine.
    pub(crate) fn can_be_confined(self) -> bool {
        self.is_configured() || self.profile().can_be_proved()
    }
}

impl Profile {
    /// Whether it can be driven through the probes.
    pub fn can_be_proved(&self) -> bool {
        self.confinable.is_ok()
    }
}

/// See [`Daemon::terminals`]. `agent` can be any identity.
pub(crate) fn terminals(agent: &str, host: Option<u32>, project: &Utf8Path) -> Vec<u32> {
    let daemon = Agent::named(agent).and_then(|agent| agent.profile().client.daemon);
    match (daemon, host) {
        (Some(daemon), Some(host)) => (daemon.terminals)(host, &crate::files::resolve(project)),
        _ => Vec::new(),
    }
}
