//! What is known of Antigravity.

use super::{Output, hooks, plan, registration};
use crate::Enforcement;
use crate::agents::profile::{Client, Profile, Unsandboxed};

pub(in crate::agents) static PROFILE: Profile = Profile {
    title: "Antigravity",
    aliases: &["antigravity-cli", "antigravity-client", "agy"],
    command: "agy",
    package: None,
    install_folders: &["AppData/Local/agy/bin"],
    own_paths: &[".gemini"],
    moved_by: &[],
    session_variables: &["ANTIGRAVITY_AGENT", "ANTIGRAVITY_CONVERSATION_ID"],
    key_variables: &[],
    provider_variables: &[],
    secret_variables: &[],
    sign_in_command: "agy",
    denial_advice: Some("Allow what it needs under `permissions.allow` in its settings, or choose another agent."),
    harmless_words: &[&["--mode", "accept-edits"], &["-p"], &["--print"], &["--sandbox"]],
    read_only_words: &[&["--mode", "plan"]],
    takes_allowed_tools: false,
    without_sandbox: Unsandboxed { label: Enforcement::NotEnforceable, note: "Not sandboxed." },
    project_settings: &[],
    refused_from: None,
    confinable: Err("Antigravity has no setting for the network, nor one that confines its file tools."),
    plan: |draft, _| {
        plan(draft);
        Ok(())
    },
    parser: |observed, _| Box::new(Output::new(observed)),
    client: Client {
        longest_wait_seconds: 170,
        reply_budget: 10_000,
        conversation_key: Some("antigravity.google/conversation_id"),
        is_read_only: |_| false,
        loaded_variables: |_| Vec::new(),
        daemon: None,
    },
    registration: Some(&registration::REGISTRATION),
    hooks: Some(&hooks::HOOKS),
};
