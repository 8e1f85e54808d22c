//! What is known of GitHub Copilot CLI.

use super::{dialect, plan, probes, registration};
use crate::agents::acp::Driver;
use crate::agents::profile::{Client, Profile, Unsandboxed};

pub(in crate::agents) static PROFILE: Profile = Profile {
    title: "Copilot",
    aliases: &["copilot-cli", "github-copilot"],
    command: "copilot",
    package: Some("@github/copilot"),
    install_folders: &[],
    own_paths: &[".copilot", ".cache/copilot"],
    moved_by: &[("COPILOT_HOME", ".copilot")],
    session_variables: &[
        "COPILOT_AGENT_SESSION_ID",
        "COPILOT_CLI",
        "COPILOT_CLI_BINARY_VERSION",
        "COPILOT_CLI_RESOLVED_*",
    ],
    key_variables: &[],
    provider_variables: &[
        "COPILOT_GH_HOST",
        "COPILOT_GITHUB_TOKEN",
        "COPILOT_MODEL",
        "COPILOT_OFFLINE",
        "COPILOT_PROVIDER_*",
        "COPILOT_PROVIDER_API_KEY",
        "COPILOT_PROVIDER_BASE_URL",
        "COPILOT_PROVIDER_BEARER_TOKEN",
        "COPILOT_PROVIDER_TYPE",
        "COPILOT_PROVIDER_WIRE_API",
    ],
    secret_variables: &[],
    sign_in_command: "copilot login",
    denial_advice: None,
    harmless_words: &[&["--acp"]],
    read_only_words: &[&["--plan"], &["--mode", "plan"]],
    takes_allowed_tools: false,
    without_sandbox: Unsandboxed::NO_SHELL,
    project_settings: &[
        ".github/hooks",
        ".github/extensions",
        ".github/copilot/settings.json",
        ".github/copilot/settings.local.json",
        ".github/lsp.json",
        ".github/mcp.json",
    ],
    refused_from: None,
    confinable: Ok(&probes::CONFINABLE),
    plan,
    parser: |observed, _| Box::new(Driver::new(observed, &dialect::DIALECT)),
    client: Client {
        longest_wait_seconds: 600,
        reply_budget: 20_000,
        conversation_key: None,
        is_read_only: |_| false,
        loaded_variables: |_| Vec::new(),
        daemon: None,
    },
    registration: Some(&registration::REGISTRATION),
    hooks: None,
};
