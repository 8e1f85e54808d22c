//! Where Copilot CLI keeps its MCP servers.

use std::collections::BTreeSet;

use serde_json::json;

use crate::agents::registration::{AddedBy, Format, ForwardedBy, Forwarding, Registration, shared_skills};

pub(super) static REGISTRATION: Registration = Registration {
    files: |options| vec![options.folder("COPILOT_HOME", ".copilot").join("mcp-config.json")],
    format: Format::Json,
    servers_key: "mcpServers",
    env_key: "env",
    projects_key: None,
    new_entry: |binary| json!({"type": "local", "command": binary, "args": [], "tools": ["*"]}),
    added_by: AddedBy::CempalaOnceInstalled,
    forwarding: Some(Forwarding {
        by: ForwardedBy::Nothing,
        variables: |_| BTreeSet::from(WITHHELD.map(String::from)),
    }),
    skills: Some(shared_skills),
    mail_approval: None,
};

/// It keeps these from its servers, and does not expand a reference to one.
const WITHHELD: [&str; 4] = ["ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"];
