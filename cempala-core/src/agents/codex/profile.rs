//! What is known of Codex.

use super::{Output, hooks, plan, registration, terminals};
use crate::Enforcement;
use crate::agents::profile::{Client, Profile, Unsandboxed};

pub(in crate::agents) static PROFILE: Profile = Profile {
    title: "Codex",
    aliases: &["codex-cli", "codex-mcp-client"],
    command: "codex",
    package: Some("@openai/codex"),
    install_folders: &[],
    own_paths: &[".codex"],
    moved_by: &[("CODEX_HOME", ".codex")],
    session_variables: &[
        "CODEX_CI",
        "CODEX_INTERNAL_*",
        "CODEX_MANAGED_*",
        "CODEX_PERMISSION_PROFILE",
        "CODEX_SANDBOX*",
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
    ],
    // It does not prefer `OPENAI_API_KEY`.
    key_variables: &["CODEX_API_KEY"],
    provider_variables: &["AZURE_OPENAI_API_KEY", "CODEX_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"],
    secret_variables: &[],
    sign_in_command: "codex login",
    denial_advice: None,
    harmless_words: &[
        &["--sandbox", "workspace-write"],
        &["-s", "workspace-write"],
        &["exec"],
        &["--json"],
        &["--skip-git-repo-check"],
    ],
    read_only_words: &[&["--sandbox", "read-only"], &["-s", "read-only"]],
    takes_allowed_tools: false,
    without_sandbox: Unsandboxed {
        label: Enforcement::ToolsOnly,
        note: "Not sandboxed by Cempala: commands run only in Codex's basic sandbox, which hides no files.",
    },
    project_settings: &[".codex/config.toml", ".codex/hooks.json", ".codex/rules"],
    refused_from: None,
    confinable: Ok(&super::probes::CONFINABLE),
    plan,
    parser: |observed, is_sandboxed| Box::new(Output::new(observed, is_sandboxed)),
    client: Client {
        longest_wait_seconds: 280,
        reply_budget: 10_000,
        conversation_key: Some("threadId"),
        is_read_only: |meta| meta.get("x-codex-turn-metadata").is_some_and(|turn| turn["sandbox_mode"] == "read-only"),
        loaded_variables: |_| Vec::new(),
        daemon: Some(&terminals::DAEMON),
    },
    registration: Some(&registration::REGISTRATION),
    hooks: Some(&hooks::HOOKS),
};
