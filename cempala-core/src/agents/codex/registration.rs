//! Where Codex keeps its MCP servers.

use camino::Utf8PathBuf;
use serde_json::json;

use crate::Options;
use crate::options::STATE_VARIABLE;
use crate::register::{AddedBy, Format, Forwarding, Registration};

pub(super) static REGISTRATION: Registration = Registration {
    files: |options| vec![file(options)],
    format: Format::Toml,
    servers_key: "mcp_servers",
    env_key: "env",
    projects_key: None,
    new_entry: |binary| json!({"command": binary, "args": []}),
    added_by: AddedBy::Cli { flags: &[], drops_style: true },
    forwarding: Some(Forwarding { key: "env_vars", variables: FORWARDED }),
};

/// Codex gives its servers almost no environment. Without these, the agents that Cempala starts would miss the
/// user's configs and proxy. Credentials are for the user to add.
const FORWARDED: &[&str] = &[
    STATE_VARIABLE,
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "OPENCODE_CONFIG",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "ALL_PROXY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
];

pub(super) fn file(options: &Options) -> Utf8PathBuf {
    super::folder(options).join("config.toml")
}
