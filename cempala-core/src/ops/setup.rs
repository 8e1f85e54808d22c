//! Installing, uninstalling and diagnosing. None needs a valid config, and only a live check opens the notebook.

use crate::config::Config;
use crate::policy::{self, Boundary};
pub use crate::register::doctor::{AgentDiagnosis, Diagnosis, DoctorRequest, Finding, Health};
pub use crate::register::report::{InstallRequest, SetupReport, SetupStep, StepStatus, UninstallRequest};
use crate::register::{self, doctor};
use crate::{Access, Agent, Cempala, DispatchRequest, Options, Result, TaskStatus, store, text};

const LIVE_PROMPT: &str = "This is a connection test. Use no tools, and answer with the one word: OK";
const LIVE_TIMEOUT_SECONDS: f64 = 90.0;

pub(super) async fn install(cempala: &Cempala, request: InstallRequest) -> Result<SetupReport> {
    register::refuse_worker(cempala.options())?;
    cempala.blocking(move |options| register::install(options, &request)).await
}

pub(super) async fn uninstall(cempala: &Cempala, request: UninstallRequest) -> Result<SetupReport> {
    register::refuse_worker(cempala.options())?;
    cempala.blocking(move |options| Ok(register::uninstall(options, &request))).await
}

pub(super) async fn doctor(cempala: &Cempala, request: DoctorRequest) -> Result<Diagnosis> {
    register::refuse_worker(cempala.options())?;
    let Diagnosis { mut findings, mut agents, .. } = cempala.blocking(|options| Ok(doctor::diagnose(options))).await?;
    findings.extend(cempala.blocking(|options| Ok(check_folder_settings(options))).await?);
    let workers = if request.live == Some(true) { cempala.agents() } else { Vec::new() };
    for found in agents.iter_mut().filter(|it| workers.contains(&it.agent) && it.path.is_some()) {
        let tried = hand_over(cempala, found.agent).await;
        found.findings.push(tried.unwrap_or_else(|error| Finding::new("live", Health::Fault, error)));
    }
    Ok(Diagnosis::new(findings, agents))
}

/// A config or a notebook that cannot be read is a finding of its own already.
fn check_folder_settings(options: &Options) -> Vec<Finding> {
    let Ok(config) = Config::load(options) else { return Vec::new() };
    let approvals = store::approvals_in(&config.db_path).unwrap_or_default();
    let faults = policy::faults_in_settings(&Boundary::new(options, &config, approvals));
    faults.into_iter().map(|fault| Finding::new("config", Health::Fault, fault)).collect()
}

/// In an empty folder, so that no project is shown to the agent.
async fn hand_over(cempala: &Cempala, agent: Agent) -> Result<Finding> {
    let folder = cempala.blocking(doctor::empty_folder).await?;
    let request = DispatchRequest::to(agent, LIVE_PROMPT)
        .cwd(folder.path().to_string_lossy())
        .access(Access::ReadOnly)
        .allow_network(false)
        .timeout_seconds(LIVE_TIMEOUT_SECONDS)
        .wait_seconds(2.0 * LIVE_TIMEOUT_SECONDS);
    let task = cempala.dispatch(request).await?;
    let answer = text::clip(task.result.as_deref().unwrap_or_default().trim(), 500);
    if task.status != TaskStatus::Completed {
        let fault = Finding::new("live", Health::Fault, format!("{}: {answer}", task.status));
        return Ok(fault.cured_by(format!("For more, run `cempala show {}`.", task.task_id)));
    }
    let seconds = task.duration_ms.unwrap_or_default() as f64 / 1000.0;
    Ok(Finding::new("live", Health::Good, format!("answered in {seconds:.1} s: {answer}")))
}
