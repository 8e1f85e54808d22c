//! What holds for every agent from `config.toml`. Its name, command and folders come from there.

use super::{DIALECT, plan};
use crate::Enforcement;
use crate::agents::acp::Driver;
use crate::agents::profile::{Client, Profile, Unsandboxed};

pub(in crate::agents) static PROFILE: Profile = ANY_AGENT;

pub(in crate::agents) const ANY_AGENT: Profile = Profile {
    title: "",
    aliases: &[],
    command: "",
    package: None,
    install_folders: &[],
    own_paths: &[],
    moved_by: &[],
    session_variables: &[],
    key_variables: &[],
    provider_variables: &[],
    secret_variables: &[],
    sign_in_command: "",
    denial_advice: None,
    harmless_words: &[],
    read_only_words: &[],
    takes_allowed_tools: false,
    without_sandbox: Unsandboxed {
        label: Enforcement::NotEnforceable,
        note: "Not sandboxed, so only what the agent asked permission for could be refused.",
    },
    project_settings: &[],
    refused_from: None,
    confinable: Err("Cempala cannot test an agent from config.toml."),
    plan,
    parser: |observed, _| Box::new(Driver::new(observed, &DIALECT)),
    client: Client {
        longest_wait_seconds: 50,
        reply_budget: 10_000,
        conversation_key: None,
        is_read_only: |_| false,
        loaded_variables: |_| Vec::new(),
        daemon: None,
    },
    registration: None,
    hooks: None,
};
