//! Where Claude Code keeps its MCP servers.

use serde_json::json;

use crate::register::{AddedBy, Format, Registration};

pub(super) static REGISTRATION: Registration = Registration {
    files: |options| vec![options.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json")],
    format: Format::Json,
    servers_key: "mcpServers",
    env_key: "env",
    projects_key: Some("projects"),
    new_entry: |binary| json!({"command": binary, "args": []}),
    added_by: AddedBy::Cli { flags: &["--scope", "user"], drops_style: false },
    forwarding: None,
};
