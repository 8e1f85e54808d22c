//! Where Codex keeps its MCP servers.

use camino::Utf8PathBuf;
use serde_json::json;

use crate::Options;
use crate::agents::forwarding;
use crate::agents::registration::{
    AddedBy, Format, ForwardedBy, Forwarding, MailApproval, McpAdd, Registration, shared_skills,
};

pub(super) static REGISTRATION: Registration = Registration {
    files: |options| vec![file(options)],
    format: Format::Toml,
    servers_key: "mcp_servers",
    env_key: "env",
    projects_key: None,
    new_entry: |binary| json!({"command": binary, "args": []}),
    added_by: AddedBy::Cli(McpAdd { flags: &[], drops_style: true }),
    // It gives its servers almost no environment.
    forwarding: Some(Forwarding { by: ForwardedBy::List("env_vars"), variables: forwarding::needed }),
    skills: Some(shared_skills),
    mail_approval: Some(MailApproval::Table { line: r#"approval_mode = "approve""# }),
};

pub(super) fn file(options: &Options) -> Utf8PathBuf {
    super::folder(options).join("config.toml")
}
