//! Where Gemini CLI keeps its MCP servers.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use serde_json::json;

use crate::Options;
use crate::agents::forwarding;
use crate::agents::registration::{
    AddedBy, Format, ForwardedBy, Forwarding, MailApproval, Registration, shared_skills,
};

pub(super) static REGISTRATION: Registration = Registration {
    files: |options| vec![file(options)],
    format: Format::Json,
    servers_key: "mcpServers",
    env_key: "env",
    projects_key: None,
    new_entry: |binary| json!({"command": binary, "args": []}),
    added_by: AddedBy::CempalaOnceInstalled,
    forwarding: Some(Forwarding { by: ForwardedBy::Reference, variables: withheld }),
    skills: Some(shared_skills),
    mail_approval: Some(MailApproval::Rule {
        file,
        list: "/tools/allowed",
        rule: |tool| format!("mcp_cempala_{tool}"),
    }),
};

/// It keeps from its servers each variable whose name has one of these words.
const SECRET_WORDS: [&str; 6] = ["AUTH", "CERT", "CREDENTIAL", "KEY", "SECRET", "TOKEN"];
/// And each whose value looks secret, as a proxy's address with a password does.
const MAY_HOLD_SECRETS: [&str; 3] = ["_HEADERS", "HTTP_PROXY", "HTTPS_PROXY"];

fn withheld(options: &Options) -> BTreeSet<String> {
    let mut names = forwarding::needed(options);
    names.retain(|name| SECRET_WORDS.iter().chain(&MAY_HOLD_SECRETS).any(|word| name.to_uppercase().contains(word)));
    names
}

fn file(options: &Options) -> Utf8PathBuf {
    options.folder("GEMINI_CLI_HOME", "").join(".gemini").join("settings.json")
}
