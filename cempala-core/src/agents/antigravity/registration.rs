//! Where Antigravity keeps its MCP servers.

use camino::Utf8PathBuf;
use serde_json::json;

use crate::register::{self, AddedBy, Format, Registration};
use crate::{Agent, Options, Result, SetupReport};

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

/// Registers a binary with Antigravity, where it lies.
pub fn register_antigravity(options: &Options, binary: &str) -> Result<SetupReport> {
    register::register(options, Agent::Antigravity, binary)
}
