//! Where Qwen Code keeps its MCP servers.

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use crate::Options;
use crate::agents::registration::{AddedBy, Format, MailApproval, Registration, shared_skills};

pub(super) static REGISTRATION: Registration = Registration {
    files: |options| vec![file(options)],
    format: Format::Json,
    servers_key: "mcpServers",
    env_key: "env",
    projects_key: None,
    new_entry: |binary| json!({"command": binary, "args": []}),
    added_by: AddedBy::CempalaOnceInstalled,
    forwarding: None,
    skills: Some(shared_skills),
    mail_approval: Some(MailApproval::Rule {
        file,
        list: "/permissions/allow",
        rule: |tool| format!("mcp__cempala__{tool}"),
    }),
};

/// It gives its servers its own provider and key, to which Codex would then send its requests and its sign-in.
pub(super) fn loaded_variables(options: &Options) -> Vec<String> {
    let record = options.var("QWEN_CODE_PRIVATE_RELAUNCH_ENV_PROVENANCE").unwrap_or_default();
    let record: Value = serde_json::from_str(record).unwrap_or_default();
    let names = ["dotEnv", "settingsEnv"].into_iter().filter_map(|source| record[source].as_array()).flatten();
    names.filter_map(Value::as_str).map(str::to_owned).collect()
}

fn file(options: &Options) -> Utf8PathBuf {
    options.folder("QWEN_HOME", ".qwen").join("settings.json")
}
