//! One folder for each CLI: its profile, command line, confinement, parser, registration and hooks.

mod answer;
mod antigravity;
mod boundary;
mod bubblewrap;
mod claude;
mod codex;
mod environment;
mod instructions;
mod litter;
mod locate;
mod opencode;
mod output;
mod probe;
mod profile;
mod settings;
mod staging;
#[cfg(test)]
mod tests;
mod verdict;

use std::ffi::OsString;

use camino::{Utf8Path, Utf8PathBuf};

pub use antigravity::registration::register_antigravity;
use boundary::Boundary;
use environment::Environment;
pub(crate) use locate::{Cli, advice, locate};
use probe::Prober;
pub(crate) use profile::{Profile, of_every_agent, terminals};
pub(crate) use staging::Staging;
pub(crate) use verdict::{Parser, Signal, Verdict};

use crate::config::Config;
use crate::{Access, Enforcement, Failure, Options, Usage};

// The folders' `mod` lines stay above, as rustfmt does not follow those that a macro writes.
profile::agents! {
    /// Claude Code.
    Claude = "claude" in claude,
    /// Codex CLI.
    Codex = "codex" in codex,
    /// Antigravity CLI.
    Antigravity = "antigravity" in antigravity,
    /// OpenCode.
    Opencode = "opencode" in opencode,
}

/// A run that policy has allowed, with every path canonical.
pub(crate) struct RunSpec<'a> {
    pub task_id: &'a str,
    pub agent: Agent,
    pub prompt: &'a str,
    /// What Cempala tells the agent besides the prompt, such as the files that others have reserved.
    pub briefing: Option<&'a str>,
    pub cwd: &'a Utf8Path,
    pub access: Access,
    pub allow_network: bool,
    pub allowed_tools: Option<&'a [String]>,
    pub model: Option<&'a str>,
    pub timeout: std::time::Duration,
    /// The CLI's own id of the conversation to continue.
    pub conversation: Option<&'a str>,
    /// The whole denylist, Cempala's state included. Entries need not exist.
    pub denied: &'a [Utf8PathBuf],
    /// Writable besides `cwd`; empty for a read-only run.
    pub writable: &'a [Utf8PathBuf],
    /// Folders and plain files that it may see besides `cwd`. Each exists.
    #[expect(dead_code, reason = "no sandbox hides them yet")]
    pub readable: &'a [Utf8PathBuf],
    /// The run's private folder. It lies in Cempala's state, and is made only at launch.
    pub run_dir: &'a Utf8Path,
}

/// Exactly what the supervisor starts, and the guarantees that this gives.
pub(crate) struct Launch {
    pub program: Utf8PathBuf,
    pub args: Vec<String>,
    /// The child's whole environment.
    pub env: Vec<(OsString, OsString)>,
    pub stdin: String,
    pub staging: Staging,
    pub network: Enforcement,
    pub access: Enforcement,
    /// Why a guarantee is weaker than asked, and how to get it.
    pub notes: Vec<String>,
}

/// Why an agent cannot be started on the terms asked.
#[derive(Debug)]
pub(crate) struct Unavailable {
    pub failure: Failure,
    pub message: String,
}

/// What `doctor` says of one agent.
pub(crate) struct Diagnosis {
    pub version: Option<String>,
    /// What a run would get here.
    pub enforcement: Enforcement,
    /// Why that is not `sandboxed`, and the cure.
    pub reason: Option<String>,
}

/// A launch in the making, which each CLI's module fills in.
struct Draft<'a> {
    spec: &'a RunSpec<'a>,
    options: &'a Options,
    cli: &'a Cli,
    model: Option<&'a str>,
    boundary: Boundary<'a>,
    /// Why the run is not sandboxed, and the cure. `None` if it is.
    obstacle: Option<String>,
    /// A command that starts the CLI's own.
    outer: Vec<String>,
    args: Vec<String>,
    env: Environment,
    stdin: String,
    staging: Staging,
    notes: Vec<String>,
}

impl Draft<'_> {
    fn add<S: Into<String>>(&mut self, args: impl IntoIterator<Item = S>) {
        self.args.extend(args.into_iter().map(Into::into));
    }

    fn add_option(&mut self, flag: &str, value: Option<&str>) {
        self.args.extend(value.into_iter().flat_map(|value| [flag.to_owned(), value.to_owned()]));
    }

    fn is_sandboxed(&self) -> bool {
        self.obstacle.is_none()
    }

    /// Gives up the sandbox where a CLI would take a path for a pattern, and so not protect it.
    fn refuse_patterns(&mut self, also: Option<&Utf8Path>) {
        if self.is_sandboxed() {
            let named = self.boundary.hidden().iter().chain(self.spec.writable).map(Utf8PathBuf::as_path);
            self.obstacle = named.chain(also).find(|path| path.as_str().contains(['*', '?', '[', ']'])).map(|path| {
                format!("The sandbox would take {path} for a pattern, as its name has one of * ? [ ]; rename it.")
            });
        }
    }

    /// The variables that make a Cempala server this worker's.
    fn worker_variables(&self) -> serde_json::Value {
        use crate::options::{STATE_VARIABLE, TASK_VARIABLE};
        serde_json::json!({TASK_VARIABLE: self.spec.task_id, STATE_VARIABLE: self.options.state_dir})
    }
}

/// Works out how to start a run. It blocks, and changes nothing but the cache of probes.
pub(crate) fn plan(spec: &RunSpec, options: &Options, config: &Config) -> Result<Launch, Unavailable> {
    let agent = spec.agent;
    let cli = locate::locate_outside(agent, options, config, Some(spec.cwd))
        .ok_or_else(|| Unavailable { failure: Failure::CliUnavailable, message: advice(agent, config) })?;
    // The id was read from an agent's output, and goes on a command line.
    let is_id = |id: &str| !id.starts_with('-') && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if !spec.conversation.is_none_or(is_id) {
        let message = "the earlier task left no conversation that can be continued; start a new task".into();
        return Err(Unavailable { failure: Failure::AgentError, message });
    }
    let configured_model = config.agent(agent).model;

    let mut draft = Draft {
        spec,
        options,
        cli: &cli,
        model: spec.model.or(configured_model.as_deref()),
        boundary: Boundary::new(spec),
        obstacle: Prober::cached(options, &cli).obstacle(),
        outer: Vec::new(),
        args: Vec::new(),
        env: Environment::for_worker(spec, options, &cli),
        stdin: spec.prompt.to_owned(),
        staging: Staging::new(spec),
        notes: Vec::new(),
    };
    let profile = agent.profile();
    (profile.plan)(&mut draft)?;
    if spec.allowed_tools.is_some() && !profile.takes_allowed_tools {
        draft.notes.push(format!("allowed_tools narrows only Claude Code's tools, so {} ignored it.", agent.title()));
    }
    let access = enforcement(agent, draft.is_sandboxed());
    if let Some(obstacle) = draft.obstacle {
        if config.require_sandbox {
            let message = format!("{} cannot be sandboxed, and require_sandbox is set. {obstacle}", agent.title());
            return Err(Unavailable { failure: Failure::SandboxUnavailable, message });
        }
        draft.notes.insert(0, format!("{} {obstacle}", profile.without_sandbox.1));
    }
    let mut words = draft.outer.into_iter().chain(cli.words()).chain(draft.args);
    Ok(Launch {
        program: words.next().unwrap_or_default().into(),
        args: words.collect(),
        env: draft.env.into_pairs(),
        stdin: draft.stdin,
        staging: draft.staging,
        network: if spec.allow_network { Enforcement::Allowed } else { access },
        access,
        notes: draft.notes,
    })
}

/// `usage_before` is the `usage_so_far` of the run that this one continues.
pub(crate) fn parser(agent: Agent, usage_before: Option<Usage>, is_sandboxed: bool) -> Box<dyn Parser> {
    (agent.profile().parser)(output::Report::new(agent, usage_before), is_sandboxed)
}

/// Probes a CLI afresh, and keeps the results for later runs.
pub(crate) fn diagnose(cli: &Cli, options: &Options) -> Diagnosis {
    let version = Prober::fresh(options, cli).version();
    let reason = Prober::fresh(options, cli).obstacle();
    Diagnosis { version, enforcement: enforcement(cli.agent, reason.is_none()), reason }
}

fn enforcement(agent: Agent, is_sandboxed: bool) -> Enforcement {
    if is_sandboxed { Enforcement::Sandboxed } else { agent.profile().without_sandbox.0 }
}

/// A name that no config file or other user can have chosen in advance.
fn unique_name() -> String {
    format!("cempala-{:.12}", uuid::Uuid::new_v4().simple().to_string())
}

/// One word for a POSIX shell.
fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
