//! Where Kimi Code keeps its MCP servers.

use serde_json::json;

use crate::agents::registration::{AddedBy, Format, Registration, shared_skills};

pub(super) static REGISTRATION: Registration = Registration {
    files: |options| vec![options.folder("KIMI_CODE_HOME", ".kimi-code").join("mcp.json")],
    format: Format::Json,
    servers_key: "mcpServers",
    env_key: "env",
    projects_key: None,
    new_entry: |binary| json!({"command": binary, "args": []}),
    added_by: AddedBy::CempalaOnceInstalled,
    forwarding: None,
    skills: Some(shared_skills),
    mail_approval: None,
};
