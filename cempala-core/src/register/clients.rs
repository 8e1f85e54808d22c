//! Registers Cempala with one agent as an MCP server, and takes the registration away.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::binary;
use super::editor::Editor;
use super::entry::{self, NAME, ServerEntry};
use super::report::{SetupStep, StepStatus, notable};
use crate::agents::registration::{AddedBy, ForwardedBy, Registration};
use crate::options::STATE_VARIABLE;
use crate::settings_file::{newline_of, split_bom};
use crate::{Agent, Error, Result, agents, settings_file, subprocess};

/// OpenCode can wait over a minute for a registry that is down.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// `None` for an agent that Cempala does not register with.
pub(super) fn register(editor: Editor, agent: Agent, binary: &Utf8Path) -> Option<SetupStep> {
    let registration = agent.profile().registration?;
    let is_installed =
        || agents::locate(agent, editor.options, &super::config_or_defaults(editor.options).agents).is_some();
    let step = match (registration.find(editor.options), &registration.added_by) {
        (Ok(entries), &AddedBy::Cli { flags, drops_style }) if entries.is_empty() => {
            add_by_cli(editor, agent, registration, flags, drops_style, binary)
        }
        (Ok(entries), AddedBy::CempalaOnceInstalled) if entries.is_empty() && !is_installed() => {
            return Some(not_found(agent));
        }
        (found, _) => {
            let edit = found.and_then(|entries| merge(editor, registration, &entries, binary));
            SetupStep::of(agent.as_str(), edit, "register as an MCP server", "already registered")
        }
    };
    editor.remember(agent.as_str(), registration.files);
    Some(step.or_by_hand(format!("Merge this into its config:\n{}", registration.snippet(editor.options, binary))))
}

fn not_found(agent: Agent) -> SetupStep {
    SetupStep::new(agent.as_str(), StepStatus::Skipped, format!("{} was not found", agent.title()))
}

fn merge(editor: Editor, registration: &Registration, entries: &[ServerEntry], binary: &Utf8Path) -> Result<bool> {
    let Some(last) = entries.last() else {
        let fresh = registration.fresh(editor.options, binary);
        let file = &(registration.files)(editor.options)[0];
        let changed = editor.json(file, |it| it.set(&registration.pointer(), &fresh))?;
        if let Some(forwarding) = registration.forwarding.as_ref().filter(|it| it.by == ForwardedBy::Reference) {
            editor.note_forwarded(file, &(forwarding.variables)(editor.options));
        }
        return Ok(changed);
    };
    let commands: Vec<_> = entries.iter().filter(|entry| !entry.command_line().is_empty()).collect();
    let runs_ours = |entry: &ServerEntry| entry.command_line().iter().any(|word| word.contains(binary.as_str()));
    match commands.last() {
        Some(entry) if entry.is_direct() || runs_ours(entry) => {
            commands.iter().try_fold(false, |changed, entry| Ok(entry.update(editor, binary)? | changed))
        }
        other => {
            let file = &other.unwrap_or(&last).file;
            Err(Error::conflict(format!("{file} has a `{NAME}` entry of your own making, which was left alone")))
        }
    }
}

fn add_by_cli(
    editor: Editor,
    agent: Agent,
    registration: &'static Registration,
    flags: &[&str],
    drops_style: bool,
    binary: &Utf8Path,
) -> SetupStep {
    let options = editor.options;
    let state = entry::moved_state(options).map(|state| format!("{STATE_VARIABLE}={state}"));
    let mut arguments = vec!["mcp", "add", NAME];
    arguments.extend(flags);
    arguments.extend(state.iter().flat_map(|state| ["--env", state]));
    arguments.extend(["--", binary.as_str()]);
    let words: Vec<_> = arguments.iter().map(|word| quote(word)).collect();
    let command = format!("{} {}", agent.command(), words.join(" "));

    let Some(cli) = agents::locate(agent, options, &super::config_or_defaults(options).agents) else {
        return not_found(agent)
            .or_by_hand(format!("Once it is installed, run `cempala install` again, or:\n{command}"));
    };
    let add = || {
        if !editor.dry_run {
            let failure = |cause: &str| Error::storage(format!("`{} mcp add` failed: {cause}", agent.command()));
            let restyle = drops_style.then(|| style_keeper(editor, &(registration.files)(options)[0]));
            // In Cempala's own folder, where no project's settings apply.
            subprocess::ask(cli.command(options).args(&arguments), &binary::root(options), TIME_LIMIT)
                .map_err(|it| failure(&it))?;
            restyle.map(|restyle| restyle()).transpose()?;
            let entries = registration.find(options)?;
            if entries.is_empty() {
                return Err(failure("it left no entry in its config"));
            }
            merge(editor, registration, &entries, binary)?;
        }
        Ok(true)
    };
    SetupStep::of(agent.as_str(), add(), "register as an MCP server", "").or_by_hand(format!("Run:\n{command}"))
}

/// The result puts back the byte order mark and the line endings that the file has now.
fn style_keeper<'a>(editor: Editor<'a>, file: &Utf8Path) -> impl FnOnce() -> Result<bool> + use<'a> {
    let style = settings_file::read(file, |text| Ok((split_bom(text).0, newline_of(text))));
    let file = file.to_owned();
    move || {
        let (bom, newline) = style?;
        editor
            .text(&file, |text| Ok(format!("{bom}{}", split_bom(text).1.replace("\r\n", "\n").replace('\n', newline))))
    }
}

/// From the files of every profile that Cempala was installed for.
pub(super) fn unregister_everywhere(editor: Editor, agent: Agent) -> Vec<SetupStep> {
    unregister(editor, agent, |registration| Vec::from_iter(editor.everywhere(agent.as_str(), registration.files)))
}

pub(super) fn unregister(
    editor: Editor,
    agent: Agent,
    files: impl FnOnce(&Registration) -> Vec<Utf8PathBuf>,
) -> Vec<SetupStep> {
    let Some(registration) = agent.profile().registration else { return Vec::new() };
    let key = format!("{}.{NAME}", registration.servers_key);
    let steps = files(registration).into_iter().map(|file| {
        SetupStep::of(agent.as_str(), registration.remove(editor, &file), format!("remove the entry from {file}"), "")
            .or_by_hand(format!("Delete `{key}` from that file."))
    });
    notable(steps.collect(), agent.as_str(), "not registered")
}

/// A word as the user's shell must be given it: PowerShell on Windows, and otherwise a POSIX shell.
pub(super) fn quote(word: &str) -> String {
    if word.chars().all(|it| it.is_alphanumeric() || "-_./=:".contains(it)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', if cfg!(windows) { "''" } else { r"'\''" }))
}
