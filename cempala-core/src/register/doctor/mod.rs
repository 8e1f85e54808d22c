//! Finds what is wrong with the installation and the agents, and names the cure.

mod agent;
mod report;

use std::panic::resume_unwind;

pub use report::{AgentDiagnosis, Diagnosis, DoctorRequest, Finding, Health};

use super::binary;
use crate::config::Config;
use crate::error::IoContext;
use crate::{Agent, Options, Result, agents, files, store};
use Health::{Fault, Good, Warning};

const INSTALL: &str = "Run `cempala install`.";

pub(crate) fn diagnose(options: &Options) -> Diagnosis {
    let config = &super::config_or_defaults(options);
    let mut findings = installation(options);
    let file = Config::path(options);
    findings.push(match Config::load(options) {
        Ok(_) if file.exists() => Finding::new("config", Good, file),
        Ok(_) => Finding::new("config", Good, "none, so the defaults apply"),
        Err(mistake) => {
            Finding::new("config", Fault, mistake).cured_by("Correct it: until then every call is refused.")
        }
    });
    findings.push(notebook(config));
    Diagnosis::new(findings, diagnose_agents(options, config))
}

/// All at once, as each CLI takes up to seconds to start.
fn diagnose_agents(options: &Options, config: &Config) -> Vec<AgentDiagnosis> {
    let is_installed = |agent: &Agent| agents::locate(*agent, options, &config.agents).is_some();
    let only_callers = Agent::known().filter(|agent| !config.agents.has(*agent)).filter(is_installed);
    let all = config.agents.all().chain(only_callers);
    std::thread::scope(|scope| {
        let threads: Vec<_> = all.map(|it| scope.spawn(move || agent::diagnose(it, options, config))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

/// A folder inside the trust boundary, for a live check.
pub(crate) fn empty_folder(options: &Options) -> Result<tempfile::TempDir> {
    let trusted = Config::load(options)?.home_root;
    tempfile::Builder::new().prefix("cempala-doctor-").tempdir_in(&trusted).at("make a folder in", &trusted)
}

fn installation(options: &Options) -> Vec<Finding> {
    let installed = binary::path(options);
    let folder = binary::folder(options);
    if !installed.is_file() {
        return vec![Finding::new("binary", Warning, format!("there is no {installed}")).cured_by(INSTALL)];
    }
    let differs = options.server.as_ref().filter(|own| binary::copy(own, &installed, true).unwrap_or_default());
    let binary = match differs {
        Some(own) => Finding::new("binary", Warning, format!("{installed} is not the same as {own}"))
            .cured_by(format!("To give agents this one, run `{own} install`.")),
        None => Finding::new("binary", Good, installed),
    };
    let is_ours = |entry: std::path::PathBuf| {
        entry.to_str().is_some_and(|it| files::resolve(it.into()) == files::resolve(&folder))
    };
    let path = if std::env::split_paths(options.var("PATH").unwrap_or_default()).any(is_ours) {
        Finding::new("path", Good, format!("has {folder}"))
    } else {
        Finding::new("path", Warning, format!("lacks {folder}"))
            .cured_by("Open a new terminal, or run `cempala install`.")
    };
    vec![binary, path]
}

fn notebook(config: &Config) -> Finding {
    if !config.db_path.exists() {
        return Finding::new("notebook", Good, "none yet; the first call makes it");
    }
    match store::check_health(&config.db_path) {
        Ok(()) => Finding::new("notebook", Good, &config.db_path),
        Err(damage) => Finding::new("notebook", Fault, damage),
    }
}
