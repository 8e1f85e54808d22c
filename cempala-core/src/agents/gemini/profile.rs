//! What is known of Gemini CLI.

use super::{dialect, plan, probes, registration};
use crate::agents::acp::Driver;
use crate::agents::profile::{Client, Profile, Unsandboxed};

pub(in crate::agents) static PROFILE: Profile = Profile {
    title: "Gemini CLI",
    aliases: &["gemini-cli", "gemini-cli-mcp-client"],
    command: "gemini",
    package: Some("@google/gemini-cli"),
    install_folders: &[],
    own_paths: &[".gemini"],
    moved_by: &[("GEMINI_CLI_HOME", "")],
    session_variables: &["GEMINI_CLI", "GEMINI_CLI_IDE_*", "GEMINI_CLI_NO_RELAUNCH"],
    key_variables: &[],
    provider_variables: &[
        "GEMINI_API_KEY",
        "GEMINI_MODEL",
        "GOOGLE_API_KEY",
        "GOOGLE_CLOUD_LOCATION",
        "GOOGLE_CLOUD_PROJECT",
        "GOOGLE_GEMINI_BASE_URL",
        "GOOGLE_GENAI_USE_VERTEXAI",
        "GOOGLE_VERTEX_BASE_URL",
    ],
    secret_variables: &[],
    sign_in_command: "gemini",
    denial_advice: None,
    harmless_words: &[&["--acp"], &["--approval-mode", "auto_edit"]],
    read_only_words: &[&["--approval-mode", "plan"]],
    takes_allowed_tools: false,
    without_sandbox: Unsandboxed::NO_SHELL,
    project_settings: &[".gemini/settings.json", ".gemini/.env"],
    refused_from: None,
    confinable: Ok(&probes::CONFINABLE),
    plan,
    parser: |observed, _| Box::new(Driver::new(observed, &dialect::DIALECT)),
    client: Client {
        longest_wait_seconds: 580,
        reply_budget: 40_000,
        conversation_key: None,
        is_read_only: |_| false,
        loaded_variables: |_| Vec::new(),
        daemon: None,
    },
    registration: Some(&registration::REGISTRATION),
    hooks: None,
};
