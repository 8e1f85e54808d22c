//! Registers Cempala with each agent and the shell, and takes it away again.
//!
//! Nothing here opens the notebook or needs a valid config. The public functions are the single steps behind 0.5's
//! flags; installing, uninstalling and diagnosing are operations like any other.

mod antigravity;
mod binary;
mod clients;
mod created;
pub(crate) mod doctor;
mod editor;
mod entry;
mod find_binary;
mod history;
mod hooks;
mod mail_approval;
#[cfg_attr(windows, allow(dead_code))]
mod path_block;
mod replace;
pub(crate) mod report;
#[cfg_attr(windows, allow(dead_code))]
mod shell;
mod skill;
#[cfg(test)]
mod tests;
#[cfg(any(windows, test))]
mod user_path;

use std::fs;

pub use antigravity::register_antigravity;
use created::Created;
use editor::Editor;
use report::{InstallRequest, SetupReport, SetupStep, StepStatus, UninstallRequest, all_done};
#[cfg(not(windows))]
use shell as search_path;
#[cfg(windows)]
use user_path as search_path;

use crate::agents::{self, Cli};
use crate::config::{Config, TEMPLATE};
use crate::error::IoContext;
use crate::{Agent, Error, Options, Result, files};

/// Only a binary that cannot be copied fails it: every other step is of use without the rest.
pub(crate) fn install(options: &Options, request: &InstallRequest) -> Result<SetupReport> {
    let editor = Editor { options, dry_run: request.dry_run.unwrap_or_default() };
    let installed = binary::path(options);
    let source = match (&request.binary, &options.server) {
        (Some(given), _) => options.expand(given, &options.project),
        (None, Some(running)) => running.clone(),
        (None, None) if installed.is_file() => installed.clone(),
        (None, None) => return Err(Error::invalid_input("there is no cempala binary to install; give `binary`")),
    };
    let copied = binary::copy(&source, &installed, editor.dry_run).at("copy", format!("{source} to {installed}"))?;

    let mut steps = vec![
        SetupStep::of("binary", Ok(copied), format!("copy to {installed}"), format!("{installed} is up to date")),
        write_config(editor),
    ];
    steps.extend(search_path::add(editor));
    let mut registered = Vec::new();
    for agent in Agent::known() {
        let step = clients::register(editor, agent, &installed);
        let is_registered = step.as_ref().is_some_and(SetupStep::is_done);
        steps.extend(step);
        if is_registered {
            registered.push(agent);
            if request.approve_mail.unwrap_or_default() {
                steps.push(mail_approval::install(editor, agent));
            }
        }
        steps.extend(hooks::install(editor, agent, request.hooks.unwrap_or_default()));
    }
    steps.extend(skill::install(editor, &registered));
    Ok(SetupReport::new(steps, editor.dry_run))
}

/// The binary goes last, and only if all else went, so that it is there for another try.
pub(crate) fn uninstall(options: &Options, request: &UninstallRequest) -> SetupReport {
    let editor = Editor { options, dry_run: request.dry_run.unwrap_or_default() };
    let mut steps = Vec::new();
    for agent in Agent::known() {
        steps.extend(clients::unregister_everywhere(editor, agent));
        steps.extend(hooks::uninstall(editor, agent));
        steps.extend(mail_approval::uninstall(editor, agent));
    }
    steps.extend(skill::uninstall(editor));
    steps.extend(search_path::remove(editor));

    if !request.purge.unwrap_or_default() {
        if options.state_dir.exists() {
            let kept = format!("kept in {}", options.state_dir);
            steps.push(SetupStep::new(history::SUBJECT, StepStatus::Unchanged, kept));
        }
    } else if all_done(&steps) {
        steps.extend(history::purge(editor));
    } else {
        steps.push(SetupStep::new(history::SUBJECT, StepStatus::Skipped, "not deleted, because a step failed"));
    }

    let installed = binary::path(options);
    steps.push(if all_done(&steps) {
        let removed = binary::remove(options, editor.dry_run).at("remove", &installed);
        SetupStep::of("binary", removed, format!("remove {installed}"), "not installed")
    } else {
        SetupStep::new("binary", StepStatus::Skipped, "kept, because a step failed")
    });
    if all_done(&steps) && !editor.dry_run {
        let _absent = fs::remove_file(Created::path(options));
        let _not_empty = fs::remove_dir(binary::root(options));
    }
    SetupReport::new(steps, editor.dry_run)
}

/// A broken config must not stand in the way. `doctor` reports it.
fn config_or_defaults(options: &Options) -> Config {
    Config::load(options).unwrap_or_else(|_| Config::defaults(options))
}

fn find_cli(agent: Agent, options: &Options) -> Option<Cli> {
    agents::locate(agent, options, &config_or_defaults(options).agents)
}

fn write_config(editor: Editor) -> SetupStep {
    let path = Config::path(editor.options);
    let written = if path.symlink_metadata().is_ok() {
        Ok(false)
    } else if editor.dry_run {
        Ok(true)
    } else {
        files::create_private_dir(&editor.options.state_dir)
            .and_then(|()| replace::replace(&path, None, Some(TEMPLATE.as_bytes())))
    };
    SetupStep::of("config", written.at("write", &path), format!("write {path}"), format!("keep {path}"))
}

/// Writes the default config if there is none.
pub fn init(options: &Options) -> Result<SetupReport> {
    single_step(options, |editor| vec![write_config(editor)])
}

/// Registers a binary with one agent, where it lies.
fn register(options: &Options, agent: Agent, binary: &str) -> Result<SetupReport> {
    let binary = options.expand(binary, &options.project);
    single_step(options, |editor| Vec::from_iter(clients::register(editor, agent, &binary)))
}

/// Removes one agent's registration.
pub fn unregister(options: &Options, agent: Agent) -> Result<SetupReport> {
    single_step(options, |editor| clients::unregister(editor, agent, |registration| (registration.files)(options)))
}

/// Removes the PATH block from the given start-up files.
pub fn remove_path_blocks(options: &Options, files: &[String]) -> Result<SetupReport> {
    let files = files.iter().map(|file| options.expand(file, &options.project));
    single_step(options, |editor| files.map(|file| shell::remove_from(editor, &file)).collect())
}

fn single_step(options: &Options, steps: impl FnOnce(Editor) -> Vec<SetupStep>) -> Result<SetupReport> {
    refuse_worker(options)?;
    Ok(SetupReport::new(steps(Editor { options, dry_run: false }), false))
}

pub(crate) fn refuse_worker(options: &Options) -> Result<()> {
    match options.var(crate::options::TASK_VARIABLE) {
        Some(_) => Err(Error::forbidden("a worker may not install, uninstall or diagnose Cempala; ask the user to")),
        None => Ok(()),
    }
}
