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
mod diagnosis;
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
mod observed;
mod opencode;
mod output;
mod planning;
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
pub(crate) use choices::Choices;
pub(crate) use command::plan as plan_command;
pub(crate) use config::{ACP_COMMAND_KEY, AgentConfig, AgentsConfig, EXEC_COMMAND_KEY, check_effort, check_model};
pub(crate) use diagnosis::{Diagnosis, check_set_up, diagnose};
use draft::Draft;
pub(crate) use locate::{Cli, advice, is_merely_absent, locate};
pub(crate) use names::agent_id;
pub(crate) use planning::plan;
pub(crate) use profile::{of_every_agent, project_folders, terminals};
pub(crate) use staging::Staging;
pub(crate) use verdict::{Parser, Position, Signal, Verdict};

use crate::image::Image;
use crate::sandbox::{Explainer, Setup};
use crate::{Access, Agent, Enforcement, Failure, Options, Usage};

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

/// `usage_before` is the `usage_so_far` of the run that this one continues. A run with a sandbox has an `explainer`.
pub(crate) fn parser(agent: Agent, usage_before: Option<Usage>, explainer: Option<Explainer>) -> Box<dyn Parser> {
    let expects_own_sandbox = explainer.as_ref().is_some_and(Explainer::is_for_vendor);
    (agent.profile().parser)(observed::Observed::new(agent, usage_before, explainer), expects_own_sandbox)
}
