//! One folder for each CLI: its profile, command line, confinement, parser, registration and hooks.

mod acp;
mod answer;
mod antigravity;
mod cache;
mod choices;
mod claude;
mod cloud;
mod codex;
mod command;
mod config;
mod configured;
mod copilot;
mod denials;
mod draft;
mod environment;
mod forwarding;
mod gemini;
pub(crate) mod hooks;
mod instructions;
mod kimi;
mod litter;
mod locate;
mod names;
mod opencode;
mod output;
mod profile;
mod prove;
mod qwen;
pub(crate) mod registration;
mod run_paths;
mod settings;
mod staging;
#[cfg(test)]
mod tests;
mod vendor;
mod verdict;
mod version;

use std::ffi::OsString;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

pub(crate) use acp::WorkRequest;
use cache::Cache;
pub(crate) use choices::Choices;
pub(crate) use command::plan as plan_command;
pub(crate) use config::{ACP_COMMAND_KEY, AgentConfig, AgentsConfig, EXEC_COMMAND_KEY, check_effort, check_model};
use draft::Draft;
pub(crate) use locate::{Cli, advice, is_merely_absent, locate};
pub(crate) use names::agent_id;
pub(crate) use profile::{of_every_agent, project_folders, terminals};
use prove::NoSandbox;
pub(crate) use staging::Staging;
pub(crate) use verdict::{Parser, Position, Signal, Verdict};

use crate::image::Image;
use crate::sandbox::{Explainer, Kind, Proof, Setup};
use crate::written::Written;
use crate::{Access, Agent, Enforcement, Failure, Options, ProbeResult, Usage};

/// A run that policy has allowed, with every path canonical.
pub(crate) struct RunSpec<'a> {
    pub task_id: &'a str,
    pub prompt: &'a str,
    pub images: &'a [Image],
    /// What Cempala tells the agent besides the prompt, such as the files that others have reserved.
    pub briefing: Option<&'a str>,
    pub cwd: &'a Utf8Path,
    pub access: Access,
    pub allow_network: bool,
    pub choices: &'a Choices,
    pub timeout: std::time::Duration,
    /// The CLI's own id of the conversation to continue.
    pub conversation: Option<&'a str>,
    /// The whole denylist, Cempala's state included. Entries need not exist.
    pub denied: &'a [Utf8PathBuf],
    /// Lists the part of the denylist that no config changes. Few runs need it.
    pub always_denied: fn(&Options) -> Vec<Utf8PathBuf>,
    /// Writable besides `cwd`; empty for a read-only run.
    pub writable: &'a [Utf8PathBuf],
    /// Folders and plain files that it may see besides `cwd`. Each exists.
    pub readable: &'a [Utf8PathBuf],
    /// The run's private folder. It lies in Cempala's state, and is made only at launch.
    pub run_dir: &'a Utf8Path,
}

/// Exactly what the supervisor starts, and the guarantees that this gives.
#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub program: Utf8PathBuf,
    pub args: Vec<String>,
    /// The child's whole environment.
    pub env: Vec<(OsString, OsString)>,
    pub stdin: String,
    /// It goes on reading after `stdin`, and takes each further line as a message.
    pub reads_messages: bool,
    /// For a CLI that `stdin` only greets, and whose parser asks it for the work and answers its requests.
    pub work_request: Option<WorkRequest>,
    pub staging: Staging,
    /// `None` for a run with no sandbox.
    pub sandbox: Option<Setup>,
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
    /// What a run would get here. `None` if no run would start.
    pub enforcement: Option<Enforcement>,
    /// The sandbox that would hold it, or why that is not `sandboxed`, and the cure.
    pub reason: String,
    pub probes: Vec<ProbeResult>,
}

/// Works out how to start a run. It blocks, and changes only the cache of proofs and the list of written folders.
pub(crate) fn plan(
    agent: Agent,
    spec: &RunSpec,
    options: &Options,
    config: &AgentsConfig,
) -> Result<Launch, Unavailable> {
    if !config.has(agent) {
        return Err(Unavailable { failure: Failure::CliUnavailable, message: config.no_such_agent(agent.as_str()) });
    }
    let own_folder = (spec.access == Access::Write).then_some(spec.cwd);
    let writable = || own_folder.into_iter().chain(spec.writable.iter().map(Utf8PathBuf::as_path));
    // A repository could hold anything, whether or not a worker has been there.
    let untrusted = Written::load(options).and(writable()).and([spec.cwd]);
    let cli = locate::locate_outside(agent, options, config, untrusted)
        .ok_or_else(|| Unavailable { failure: Failure::CliUnavailable, message: advice(agent, options, config) })?;
    check_conversation(spec.conversation)?;
    if let Some(message) = version::refusal(&cli, options) {
        return Err(Unavailable { failure: Failure::CliUnavailable, message });
    }

    let proof = prove::best_sandbox(&cli, options, Cache::Use).and_then(|proof| check_fit(proof, spec));
    let shortfall = shortfall(agent, &proof, config)?;
    let proof = proof.ok();
    let draft = Draft::new(proof.as_ref().map(Proof::kind), spec, &cli, options, config);
    let mut launch = draft.into_launch(proof.as_ref())?;
    if config.require_sandbox && launch.access != Enforcement::Sandboxed {
        let message = format!("require_sandbox is set. {}", launch.notes.join(" "));
        return Err(Unavailable { failure: Failure::SandboxUnavailable, message });
    }
    launch.notes.splice(..0, shortfall);
    if spec.choices.allowed_tools.is_some() && !agent.profile().takes_allowed_tools {
        launch.notes.push(format!("allowed_tools narrows only Claude Code's tools, so {} ignored it.", agent.title()));
    }
    Written::record(options, writable()).map_err(|cause| Unavailable {
        failure: Failure::SandboxUnavailable,
        message: format!("cannot write to {}: {cause}", Written::path(options)),
    })?;
    Ok(launch)
}

/// The id was read from an agent's output, and goes on a command line.
fn check_conversation(id: Option<&str>) -> Result<(), Unavailable> {
    let is_id = |id: &str| !id.starts_with('-') && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if id.is_none_or(is_id) {
        return Ok(());
    }
    let message = "the earlier task left no conversation that can be continued; start a new task".into();
    Err(Unavailable { failure: Failure::AgentError, message })
}

/// The CLIs' own sandboxes take some paths for patterns, and so do not protect them.
fn check_fit(proof: Proof, spec: &RunSpec) -> Result<Proof, NoSandbox> {
    if proof.kind() != Kind::Vendor {
        return Ok(proof);
    }
    // On Linux they have been seen to protect the run's own folder, whatever that is called.
    let own_folder = cfg!(target_os = "macos").then_some(spec.cwd);
    let mut named = spec.denied.iter().chain(spec.writable).map(Utf8PathBuf::as_path).chain(own_folder);
    match named.find(|path| path.as_str().contains(['*', '?', '[', ']']) && path.exists()) {
        Some(path) => {
            Err(format!("The sandbox would take {path} for a pattern, as its name has one of * ? [ ]; rename it.")
                .into())
        }
        None => Ok(proof),
    }
}

/// The note for a run that gets less than a whole sandbox, unless it may not start at all.
fn shortfall(
    agent: Agent,
    proof: &Result<Proof, NoSandbox>,
    config: &AgentsConfig,
) -> Result<Option<String>, Unavailable> {
    let refuse = |message| Err(Unavailable { failure: Failure::SandboxUnavailable, message });
    let title = agent.title();
    let (reason, note) = match proof {
        Ok(proof) => match proof.shortfall() {
            Some(reason) => (reason.clone(), format!("Only partly sandboxed. {reason}")),
            None => return Ok(None),
        },
        Err(NoSandbox::Unproven(reason)) => (reason.clone(), format!("{} {reason}", agent.profile().without_sandbox.1)),
        Err(NoSandbox::NoCommands(reason)) => {
            return refuse(format!("{title} was not started, as no sandbox can run its commands here. {reason}"));
        }
    };
    if config.require_sandbox {
        return refuse(format!("{title} cannot be wholly sandboxed, and require_sandbox is set. {reason}"));
    }
    Ok(Some(note))
}

/// `usage_before` is the `usage_so_far` of the run that this one continues. A run with a sandbox has an `explainer`.
pub(crate) fn parser(agent: Agent, usage_before: Option<Usage>, explainer: Option<Explainer>) -> Box<dyn Parser> {
    let expects_own_sandbox = explainer.as_ref().is_some_and(Explainer::is_for_vendor);
    (agent.profile().parser)(output::Observed::new(agent, usage_before, explainer), expects_own_sandbox)
}

/// Puts a CLI through the probes afresh, and keeps the results for later runs.
pub(crate) fn diagnose(cli: &Cli, options: &Options) -> Diagnosis {
    let version = version::of(cli, options, Cache::Refresh);
    if let Some(reason) = version::refusal(cli, options) {
        return Diagnosis { version, enforcement: None, reason, probes: Vec::new() };
    }
    let (enforcement, reason, probes) = match prove::best_sandbox(cli, options, Cache::Refresh) {
        Ok(proof) => {
            let reason =
                proof.shortfall().unwrap_or_else(|| format!("With {}, every probe was stopped.", proof.kind()));
            (Some(proof.access_label()), reason, proof.findings())
        }
        Err(NoSandbox::Unproven(reason)) => (Some(cli.agent.profile().without_sandbox.0), reason, Vec::new()),
        Err(NoSandbox::NoCommands(reason)) => (None, reason, Vec::new()),
    };
    Diagnosis { version, enforcement, reason, probes }
}

/// Why a run would fail on the user's own settings or sign-in, if it would. No model is asked.
pub(crate) fn check_set_up(
    cli: &Cli,
    options: &Options,
    config: &AgentsConfig,
    always_denied: fn(&Options) -> Vec<Utf8PathBuf>,
) -> Result<(), String> {
    let scratch = tempfile::tempdir().map_err(|cause| format!("cannot make a temporary folder: {cause}"))?;
    let scratch = Utf8Path::from_path(scratch.path()).ok_or("the temporary folder's name is not UTF-8")?;
    let scratch = &crate::files::resolve(scratch);
    let spec = RunSpec {
        task_id: "doctor",
        prompt: "",
        briefing: None,
        cwd: scratch,
        access: Access::ReadOnly,
        allow_network: false,
        choices: &Choices::default(),
        images: &[],
        timeout: cli.patience(),
        conversation: None,
        denied: &[],
        always_denied,
        writable: &[],
        readable: &[],
        run_dir: scratch,
    };
    let proof = prove::best_sandbox(cli, options, Cache::Use).ok();
    let draft = || Draft::new(proof.as_ref().map(Proof::kind), &spec, cli, options, config);
    draft().into_launch(proof.as_ref()).map_err(|unavailable| unavailable.message)?;
    match cli.agent.profile().confinable {
        Ok(confinable) => (confinable.check_set_up)(&mut draft(), scratch),
        Err(_) => Ok(()),
    }
}
