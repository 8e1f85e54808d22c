//! Registers Cempala with one agent as an MCP server, and takes the registration away.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::binary;
use super::editor::Editor;
use super::entry::{self, NAME, ServerEntry};
use super::report::{SetupStep, StepStatus, notable};
use crate::agents::Cli;
use crate::agents::registration::{AddedBy, McpAdd, Registration};
use crate::options::STATE_VARIABLE;
use crate::settings_file::{newline_of, split_bom};
use crate::{Agent, Error, Options, Result, settings_file, subprocess};

/// OpenCode can wait over a minute for a registry that is down.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// `None` for an agent that Cempala does not register with.
pub(super) fn register(editor: Editor, agent: Agent, binary: &Utf8Path) -> Option<SetupStep> {
    let registration = agent.profile().registration?;
    let step = match registration.find(editor.options) {
        Ok(entries) if entries.is_empty() => add(editor, agent, registration, binary),
        Ok(entries) => registration_step(agent, update_entries(editor, &entries, binary)),
        Err(unreadable) => registration_step(agent, Err(unreadable)),
    };
    editor.note_moved_files(agent.as_str(), registration.files);
    Some(step.or_by_hand(format!("Merge this into its config:\n{}", registration.snippet(editor.options, binary))))
}

fn not_found(agent: Agent) -> SetupStep {
    SetupStep::new(agent.as_str(), StepStatus::Skipped, format!("{} was not found", agent.title()))
}

fn registration_step(agent: Agent, edit: Result<bool>) -> SetupStep {
    SetupStep::of(agent.as_str(), edit, "register as an MCP server", "already registered")
}

/// For an agent that has no entry yet.
fn add(editor: Editor, agent: Agent, registration: &'static Registration, binary: &Utf8Path) -> SetupStep {
    match (&registration.added_by, super::find_cli(agent, editor.options)) {
        (AddedBy::Cli(mcp_add), cli) => {
            let arguments = mcp_add_arguments(mcp_add, editor.options, binary);
            let words: Vec<_> = arguments.iter().map(|word| quote(word)).collect();
            let command = format!("{} {}", agent.command(), words.join(" "));
            let Some(cli) = cli else {
                let advice = format!("Once it is installed, run `cempala install` again, or:\n{command}");
                return not_found(agent).or_by_hand(advice);
            };
            let edit = add_by_cli(editor, &cli, registration, mcp_add, binary);
            registration_step(agent, edit).or_by_hand(format!("Run:\n{command}"))
        }
        (AddedBy::CempalaOnceInstalled, None) => not_found(agent),
        (AddedBy::Cempala, None) => {
            let changed = format!("register for its IDE only, as `{}` was not found", agent.command());
            SetupStep::of(agent.as_str(), write_entry(editor, registration, binary), changed, "already registered")
        }
        (AddedBy::Cempala | AddedBy::CempalaOnceInstalled, Some(_)) => {
            registration_step(agent, write_entry(editor, registration, binary))
        }
    }
}

fn write_entry(editor: Editor, registration: &Registration, binary: &Utf8Path) -> Result<bool> {
    let fresh = registration.fresh(editor.options, binary);
    let file = registration.first_file(editor.options);
    let changed = editor.json(&file, |document| document.set(&registration.pointer(), &fresh))?;
    if let Some(variables) = registration.referenced_variables(editor.options) {
        editor.note_forwarded(&file, &variables);
    }
    Ok(changed)
}

/// Where several files have an entry, the last one with a command is what the agent runs.
fn update_entries(editor: Editor, entries: &[ServerEntry], binary: &Utf8Path) -> Result<bool> {
    let with_command: Vec<_> = entries.iter().filter(|entry| !entry.command_line().is_empty()).collect();
    let Some(deciding) = with_command.last().copied().or(entries.last()) else { return Ok(false) };
    let wraps_binary = deciding.command_line().iter().any(|word| word.contains(binary.as_str()));
    if !deciding.is_direct() && !wraps_binary {
        let file = &deciding.file;
        return Err(Error::conflict(format!("{file} has a `{NAME}` entry of your own making, which was left alone")));
    }
    let mut changed = false;
    for entry in with_command {
        changed |= entry.update(editor, binary)?;
    }
    Ok(changed)
}

fn mcp_add_arguments(mcp_add: &McpAdd, options: &Options, binary: &Utf8Path) -> Vec<String> {
    let mut arguments: Vec<String> = vec!["mcp".into(), "add".into(), NAME.into()];
    arguments.extend(mcp_add.flags.iter().map(ToString::to_string));
    if let Some(state) = entry::moved_state(options) {
        arguments.extend(["--env".into(), format!("{STATE_VARIABLE}={state}")]);
    }
    arguments.extend(["--".into(), binary.to_string()]);
    arguments
}

fn add_by_cli(
    editor: Editor,
    cli: &Cli,
    registration: &'static Registration,
    mcp_add: &McpAdd,
    binary: &Utf8Path,
) -> Result<bool> {
    if editor.dry_run {
        return Ok(true);
    }
    let options = editor.options;
    let failure = |cause: &str| Error::storage(format!("`{} mcp add` failed: {cause}", cli.agent.command()));
    let file = registration.first_file(options);
    let style_before = mcp_add.drops_style.then(|| Style::of(&file));

    let mut command = cli.command(options);
    command.args(mcp_add_arguments(mcp_add, options, binary));
    // In Cempala's own folder, where no project's settings apply.
    subprocess::ask(&mut command, &binary::root(options), TIME_LIMIT).map_err(|cause| failure(&cause))?;

    if let Some(style) = style_before {
        style?.restore(editor, &file)?;
    }
    let entries = registration.find(options)?;
    if entries.is_empty() {
        return Err(failure("it left no entry in its config"));
    }
    update_entries(editor, &entries, binary)?;
    Ok(true)
}

/// A file's byte order mark and line endings.
struct Style {
    bom: &'static str,
    newline: &'static str,
}

impl Style {
    fn of(file: &Utf8Path) -> Result<Self> {
        settings_file::read(file, |text| Ok(Self { bom: split_bom(text).0, newline: newline_of(text) }))
    }

    fn restore(&self, editor: Editor, file: &Utf8Path) -> Result<bool> {
        editor.text(file, |text| {
            let (_, body) = split_bom(text);
            Ok(format!("{}{}", self.bom, body.replace("\r\n", "\n").replace('\n', self.newline)))
        })
    }
}

/// From the files of every profile that Cempala was installed for.
pub(super) fn unregister_everywhere(editor: Editor, agent: Agent) -> Vec<SetupStep> {
    unregister(editor, agent, |registration| Vec::from_iter(editor.files_ever_used(agent.as_str(), registration.files)))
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
