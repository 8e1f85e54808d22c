//! Where Claude Code keeps its MCP servers.

use serde_json::json;

use crate::agents::registration::{AddedBy, Format, MailApproval, McpAdd, Registration};

pub(super) static REGISTRATION: Registration = Registration {
    files: |options| vec![options.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json")],
    format: Format::Json,
    servers_key: "mcpServers",
    env_key: "env",
    projects_key: Some("projects"),
    new_entry: |binary| json!({"command": binary, "args": []}),
    added_by: AddedBy::Cli(McpAdd { flags: &["--scope", "user"], drops_style: false }),
    forwarding: None,
    skills: Some(|options| super::user::folder(options).join("skills")),
    mail_approval: Some(MailApproval::Rule {
        file: |options| super::user::folder(options).join("settings.json"),
        list: "/permissions/allow",
        rule: |tool| format!("mcp__cempala__{tool}"),
    }),
};
