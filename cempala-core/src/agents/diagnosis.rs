//! What `doctor` finds out by starting a CLI.

use camino::{Utf8Path, Utf8PathBuf};

use super::cache::Cache;
use super::prove::{self, NoSandbox};
use super::{AgentsConfig, Choices, Cli, Draft, RunSpec, version};
use crate::sandbox::Proof;
use crate::{Access, Enforcement, Options, ProbeResult};

/// What `doctor` says of one agent.
pub(crate) struct Diagnosis {
    pub version: Option<String>,
    /// What a run would get here. `None` if no run would start.
    pub enforcement: Option<Enforcement>,
    /// The sandbox that would hold it, or why that is not `sandboxed`, and the cure.
    pub reason: String,
    pub probes: Vec<ProbeResult>,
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
        Err(NoSandbox::Unproven(reason)) => (Some(cli.agent.profile().without_sandbox.label), reason, Vec::new()),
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
