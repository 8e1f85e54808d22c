//! Where OpenCode keeps its MCP servers.

use serde_json::json;

use super::user;
use crate::agents::registration::{AddedBy, Format, MailApproval, McpAdd, Registration, shared_skills};

pub(super) static REGISTRATION: Registration = Registration {
    files: |options| {
        ["config.json", "opencode.json", "opencode.jsonc"].map(|name| user::folder(options).join(name)).into()
    },
    format: Format::Json,
    servers_key: "mcp",
    env_key: "environment",
    projects_key: None,
    new_entry: |binary| json!({"type": "local", "command": [binary]}),
    added_by: AddedBy::Cli(McpAdd { flags: &[], drops_style: false }),
    forwarding: None,
    skills: Some(shared_skills),
    mail_approval: Some(MailApproval::Member { pointer: |tool| format!("/permission/cempala_{tool}"), value: "allow" }),
};
