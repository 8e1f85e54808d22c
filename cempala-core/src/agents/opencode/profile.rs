//! What is known of OpenCode.

use super::{Output, hooks, plan, registration};
use crate::agents::profile::{Client, Profile, Unsandboxed};

pub(in crate::agents) static PROFILE: Profile = Profile {
    title: "OpenCode",
    aliases: &["opencode-cli"],
    command: "opencode",
    package: Some("opencode-ai"),
    install_folders: &[".opencode/bin"],
    own_paths: &[".opencode", ".config/opencode", ".local/share/opencode"],
    moved_by: &[],
    session_variables: &["OPENCODE", "OPENCODE_PID"],
    key_variables: &[],
    provider_variables: &[
        "ANTHROPIC_API_KEY",
        "AZURE_API_KEY",
        "AZURE_RESOURCE_NAME",
        "GEMINI_API_KEY",
        "GOOGLE_GENERATIVE_AI_API_KEY",
        "OPENAI_API_KEY",
        "OPENCODE_API_KEY",
        "OPENCODE_CONFIG",
        "OPENCODE_CONFIG_CONTENT",
        "OPENCODE_CONFIG_DIR",
        "OPENROUTER_API_KEY",
    ],
    secret_variables: &["OPENCODE_AUTH_CONTENT"],
    sign_in_command: "opencode auth login",
    denial_advice: None,
    harmless_words: &[&["run"]],
    read_only_words: &[],
    takes_allowed_tools: false,
    without_sandbox: Unsandboxed::NO_SHELL,
    project_settings: &[],
    // Version 2 keeps its sign-in in the database that lists unfinished runs, so a run cannot be given one of its own.
    refused_from: Some((
        2,
        "OpenCode 2 (`@opencode/cli`) cannot be confined: its background service takes up a stopped run outside the \
         sandbox, and loads the plugins that the worker left in the project. Install OpenCode 1 with `npm install \
         --prefix ~/opencode-1 opencode-ai@1`, and give the path of its `node_modules/.bin/opencode` as `exec_command` \
         under [agents.opencode] in config.toml.",
    )),
    confinable: Ok(&super::probes::CONFINABLE),
    plan,
    parser: |observed, _| Box::new(Output::new(observed)),
    client: Client {
        longest_wait_seconds: 600,
        reply_budget: 40_000,
        conversation_key: None,
        is_read_only: |_| false,
        loaded_variables: |_| Vec::new(),
        daemon: None,
    },
    registration: Some(&registration::REGISTRATION),
    hooks: Some(&hooks::HOOKS),
};
