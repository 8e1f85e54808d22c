//! The checks of one agent.

use camino::Utf8Path;

use super::Health::{Fault, Good, Warning};
use super::{AgentDiagnosis, Finding, INSTALL};
use crate::agents::hooks::{HookProfile, Inactive};
use crate::agents::registration::{ForwardedBy, Registration};
use crate::config::Config;
use crate::register::editor::Editor;
use crate::register::hooks::{self, Standing};
use crate::register::{binary, entry};
use crate::{Agent, Enforcement, Options, agents, files, policy};

pub(super) fn diagnose(agent: Agent, options: &Options, config: &Config) -> AgentDiagnosis {
    let registration = agent.profile().registration.map(|it| check_registration(it, options));
    let mut diagnosis = AgentDiagnosis {
        agent,
        path: None,
        version: None,
        registered: registration.as_ref().is_some_and(|finding| finding.health != Fault),
        enforcement: None,
        probes: Vec::new(),
        findings: Vec::new(),
    };
    let Some(cli) = agents::locate(agent, options, &config.agents) else {
        diagnosis.findings.push(missing_cli(agent, options, config));
        // An editor can still use the registration, but nobody misses one.
        if diagnosis.registered {
            diagnosis.findings.extend(registration);
        }
        return diagnosis;
    };
    if !config.agents.has(agent) {
        let role =
            format!("at {}. To hand it work, give [agents.{agent}] an `acp_command` in config.toml", cli.program);
        diagnosis.findings.push(Finding::new("cli", Good, role));
        diagnosis.findings.extend(registration);
        return AgentDiagnosis { path: Some(cli.program.into()), ..diagnosis };
    }
    let agents::Diagnosis { version, enforcement, reason, probes } = agents::diagnose(&cli, options);
    let found = match &version {
        Some(version) => Finding::new("cli", Good, format!("{version}, at {}", cli.program)),
        // The protocol does not ask for a `--version`.
        None if agent.is_configured() => Finding::new("cli", Good, format!("at {}", cli.program)),
        None => Finding::new("cli", Warning, format!("{} gives no version", cli.program)).cured_by("Reinstall it."),
    };
    let sandbox = match enforcement {
        Some(Enforcement::Sandboxed) => Finding::new("sandbox", Good, format!("sandboxed. {reason}")),
        Some(label) if config.agents.require_sandbox => {
            Finding::new("sandbox", Fault, format!("{label}, so require_sandbox refuses its runs. {reason}"))
        }
        Some(label) => Finding::new("sandbox", Warning, format!("{label}. {reason}")),
        None => Finding::new("sandbox", Fault, format!("none, so no run starts. {reason}")),
    };
    let mut findings = vec![found];
    findings.extend(registration);
    findings.extend(agent.profile().hooks.map(|profile| check_hooks(agent, profile, options)));
    findings.push(sandbox);
    if version.is_some() || agent.is_configured() {
        findings.push(match agents::check_set_up(&cli, options, &config.agents, policy::always_denied) {
            Ok(()) => Finding::new("settings", Good, "a run can be planned with them"),
            Err(problem) => Finding::new("settings", Fault, problem),
        });
    }
    findings.extend(check_keys(agent, options));
    AgentDiagnosis { path: Some(cli.program.into()), version, enforcement, probes, findings, ..diagnosis }
}

/// Few people use every agent, so the whole advice is kept for a CLI that was passed over or that the config names.
fn missing_cli(agent: Agent, options: &Options, config: &Config) -> Finding {
    if !agents::is_merely_absent(agent, options, &config.agents) {
        return Finding::new("cli", Warning, agents::advice(agent, options, &config.agents));
    }
    match agent.profile().package {
        Some(package) => Finding::new("cli", Warning, format!("not found (npm: {package})")),
        None => Finding::new("cli", Warning, "not found"),
    }
}

fn check_registration(registration: &'static Registration, options: &Options) -> Finding {
    let finding = |health, detail: String| Finding::new("registration", health, detail);
    let entries = match registration.find(options) {
        Ok(entries) => entries,
        Err(problem) => return finding(Fault, problem.to_string()).cured_by("Correct it, and run `cempala install`."),
    };
    let Some(entry) = entries.iter().rfind(|entry| !entry.command_line().is_empty()) else {
        return finding(Fault, "none, so it can be handed work but cannot hand work on".into()).cured_by(INSTALL);
    };
    let file = &entry.file;
    let program = Utf8Path::new(entry.command_line()[0]);
    let state = entries.iter().rev().find_map(|entry| entry.state_dir());
    let switch = entries.iter().rfind(|entry| entry.enabled().is_some());
    let mut withheld = entry.unforwarded(Editor { options, dry_run: true });
    withheld.retain(|name| options.var(name).is_some());
    if program.is_absolute() && !program.is_file() {
        finding(Fault, format!("{file} names {program}, which does not exist")).cured_by(INSTALL)
    } else if let Some(off) = switch.filter(|entry| entry.enabled() == Some(false)) {
        finding(Warning, format!("switched off in {}", off.file)).cured_by("Enable it there.")
    } else if entry.is_direct() && files::resolve(program) != files::resolve(&binary::path(options)) {
        finding(Warning, format!("{file} names {program}, not the installed binary")).cured_by(INSTALL)
    } else if state != entry::moved_state(options) && state != Some(options.state_dir.as_str()) {
        let theirs = state.map_or_else(|| binary::root(options), Into::into);
        finding(Warning, format!("it can use the notebook in {theirs} instead of the one in {}", options.state_dir))
            .cured_by("Set CEMPALA_HOME to the one that you want, and run `cempala install`.")
    } else if let Some(forwarding) = &registration.forwarding
        && !withheld.is_empty()
    {
        let names = withheld.join(", ");
        let found = finding(Warning, format!("agents that it hands work to do not get {names}"));
        match forwarding.by {
            ForwardedBy::List(key) if !entry.has_our_forwarding() => {
                found.cured_by(format!("Add them to `{key}` in {file}."))
            }
            ForwardedBy::List(_) | ForwardedBy::Reference => found.cured_by(INSTALL),
            ForwardedBy::Nothing => found.cured_by("If an agent needs one, set it in that agent's own settings."),
        }
    } else {
        finding(Good, format!("in {file}"))
    }
}

fn check_hooks(agent: Agent, profile: &HookProfile, options: &Options) -> Finding {
    let finding = |health, detail: String| Finding::new("hooks", health, detail);
    let file = (profile.file)(options);
    match hooks::standing(agent, profile, options) {
        Ok(Standing::Absent) => finding(Good, "none; `cempala install --hooks` adds them".into()),
        Ok(Standing::Ready) => finding(Good, format!("in {file}")),
        Ok(Standing::Outdated) => finding(Warning, format!("incomplete or out of date in {file}")).cured_by(INSTALL),
        Ok(Standing::Inactive(Inactive { reason, cure })) => {
            finding(Warning, format!("in {file}, but {reason}")).cured_by(cure)
        }
        Err(problem) => finding(Warning, problem.to_string()).cured_by("Correct it."),
    }
}

fn check_keys(agent: Agent, options: &Options) -> impl Iterator<Item = Finding> {
    agent.profile().key_variables.iter().filter(|name| options.var(name).is_some()).map(|name| {
        Finding::new("key", Warning, format!("{name} is set, and runs use it instead of a subscription"))
            .cured_by("To use the subscription, unset it before you start your agents.")
    })
}
