//! `install --approve-mail`: lets each agent read and answer mail without asking the user.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::editor::Editor;
use super::entry::NAME;
use super::report::{SetupStep, StepStatus};
use crate::agents::registration::{MailApproval, Registration};
use crate::settings_file::jsonc::Jsonc;
use crate::settings_file::{newline_of, toml_text};
use crate::{Agent, Error, Result, files};

/// None of them starts a task or changes a file.
const TOOLS: [&str; 6] = ["check_messages", "send_message", "ack_message", "status", "check_task", "wait_tasks"];

/// For an agent that is registered. What the user has set for one of the tools stays.
pub(super) fn install(editor: Editor, agent: Agent) -> SetupStep {
    let tools = TOOLS.join(", ");
    let step = if let Some(registration) = agent.profile().registration
        && let Some(approval) = &registration.mail_approval
    {
        let approved = approve(editor, agent, registration, approval);
        SetupStep::of(agent.as_str(), approved, format!("approve {tools}"), "each mail tool has its rule")
    } else {
        SetupStep::new(agent.as_str(), StepStatus::Skipped, "Cempala cannot approve its mail tools")
    };
    step.or_by_hand(format!("In {}, allow these of Cempala's tools: {tools}.", agent.title()))
}

/// Takes back only what `install` added. A step for each file that had any of it.
pub(super) fn uninstall(editor: Editor, agent: Agent) -> Vec<SetupStep> {
    let Some(approval) = agent.profile().registration.and_then(|it| it.mail_approval.as_ref()) else {
        return Vec::new();
    };
    let mut steps = Vec::new();
    for (file, tools) in editor.approved(agent.as_str()) {
        // A broken file that never mentions Cempala must not hold up uninstalling.
        if files::read_text(&file).is_ok_and(|text| text.contains(NAME)) {
            let edit = editor.json(&file, |document| tools.iter().try_for_each(|it| approval.remove(document, it)));
            let step = SetupStep::of(agent.as_str(), edit, format!("remove the mail tools' approval from {file}"), "");
            steps.push(step.or_by_hand("Delete the rules that name `cempala` from that file."));
        }
    }
    steps.retain(|step| step.status != StepStatus::Unchanged);
    steps
}

fn approve(editor: Editor, agent: Agent, registration: &'static Registration, approval: &MailApproval) -> Result<bool> {
    let file_of_entry = || -> Result<Utf8PathBuf> {
        // In a dry run there may be no entry yet.
        let entry = registration.find(editor.options)?.pop();
        Ok(entry.map_or_else(|| registration.first_file(editor.options), |entry| entry.file))
    };
    let file = match approval {
        MailApproval::Rule { file, .. } => file(editor.options),
        MailApproval::Member { .. } => file_of_entry()?,
        MailApproval::Table { line } => return add_tables(editor, &file_of_entry()?, registration.servers_key, line),
    };
    let mut added = BTreeSet::new();
    let has_changed = editor.json(&file, |document| {
        added.clear();
        for tool in TOOLS {
            if approval.add(document, tool)? {
                added.insert(tool.to_owned());
            }
        }
        Ok(())
    })?;
    editor.note_approved(agent.as_str(), &file, &added);
    Ok(has_changed)
}

/// At the end of the file, which is the one place where a table fits whatever comes before it.
fn add_tables(editor: Editor, file: &Utf8Path, servers_key: &str, line: &str) -> Result<bool> {
    editor.text(file, |old| {
        let settings = json!(toml_text::parse(old)?);
        let mut new = old.to_owned();
        for tool in TOOLS {
            if settings[servers_key][NAME]["tools"][tool].is_null() {
                new += &format!("\n[{servers_key}.{NAME}.tools.{tool}]\n{line}\n").replace('\n', newline_of(old));
            }
        }
        toml_text::parse(&new).map_err(|_| Error::invalid_input("its entry is an inline table, and takes no more"))?;
        Ok(new)
    })
}

impl MailApproval {
    /// False if the tool has a rule already.
    fn add(&self, document: &mut Jsonc, tool: &str) -> Result<bool> {
        match self {
            Self::Rule { list, rule, .. } if position(document, list, &rule(tool)).is_none() => {
                document.push(list, &json!(rule(tool)))?;
            }
            Self::Member { pointer, value } if document.get(&pointer(tool)).is_none() => {
                document.set(&pointer(tool), &json!(value))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn remove(&self, document: &mut Jsonc, tool: &str) -> Result<()> {
        match self {
            Self::Rule { list, rule, .. } => match position(document, list, &rule(tool)) {
                Some(index) => document.remove(&format!("{list}/{index}")),
                None => Ok(()),
            },
            Self::Member { pointer, value } if document.get(&pointer(tool)) == Some(json!(value)) => {
                document.remove(&pointer(tool))
            }
            Self::Member { .. } | Self::Table { .. } => Ok(()),
        }
    }
}

fn position(document: &Jsonc, list: &str, rule: &str) -> Option<usize> {
    document.get(list)?.as_array()?.iter().position(|known| known == rule)
}
