//! Where Antigravity keeps its MCP servers.

use camino::Utf8PathBuf;
use serde_json::json;

use crate::Options;
use crate::agents::registration::{AddedBy, Format, Registration};

pub(super) static REGISTRATION: Registration = Registration {
    files: |options| vec![folder(options).join("mcp_config.json")],
    format: Format::Json,
    servers_key: "mcpServers",
    env_key: "env",
    projects_key: None,
    new_entry: |binary| json!({"command": binary, "args": []}),
    added_by: AddedBy::Cempala,
    forwarding: None,
    skills: None,
    mail_approval: None,
};

pub(super) fn folder(options: &Options) -> Utf8PathBuf {
    options.home.join(".gemini").join("config")
}
