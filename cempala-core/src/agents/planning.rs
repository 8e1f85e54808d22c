//! Finds the CLI and its best sandbox, and turns a run's spec into a launch.

use camino::Utf8PathBuf;

use super::cache::Cache;
use super::prove::{self, NoSandbox};
use super::{AgentsConfig, Draft, Launch, RunSpec, Unavailable, advice, locate, version};
use crate::sandbox::{Kind, Proof};
use crate::written::Written;
use crate::{Access, Agent, Enforcement, Failure, Options};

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
    if let Some(note) = shortfall {
        launch.notes.insert(0, note);
    }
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
    let (reason, meaning) = match proof {
        Ok(proof) => match proof.shortfall() {
            Some(reason) => (reason, "Only partly sandboxed."),
            None => return Ok(None),
        },
        Err(NoSandbox::Unproven(reason)) => (reason.clone(), agent.profile().without_sandbox.note),
        Err(NoSandbox::NoCommands(reason)) => {
            return refuse(format!("{title} was not started, as no sandbox can run its commands here. {reason}"));
        }
    };
    if config.require_sandbox {
        return refuse(format!("{title} cannot be wholly sandboxed, and require_sandbox is set. {reason}"));
    }
    Ok(Some(format!("{meaning} {reason}")))
}
