//! What is known of Qwen Code.

use super::{dialect, plan, probes, registration};
use crate::agents::acp::Driver;
use crate::agents::profile::{Client, Profile, Unsandboxed};

pub(in crate::agents) static PROFILE: Profile = Profile {
    title: "Qwen Code",
    aliases: &["qwen-code", "qwen-cli-mcp-client-cempala"],
    command: "qwen",
    package: Some("@qwen-code/qwen-code"),
    install_folders: &[],
    own_paths: &[".qwen"],
    moved_by: &[("QWEN_HOME", ".qwen"), ("QWEN_RUNTIME_DIR", ".qwen")],
    session_variables: &[
        "QWEN_CODE",
        "QWEN_CODE_CLI",
        "QWEN_CODE_IDE_*",
        "QWEN_CODE_LAUNCHER_PID",
        "QWEN_CODE_MANAGED_*",
        "QWEN_CODE_MODEL",
        "QWEN_CODE_MODEL_IDENTITY",
        "QWEN_CODE_NO_RELAUNCH",
        "QWEN_CODE_PRIVATE_*",
        "QWEN_CODE_PROJECT_DIR",
        "QWEN_CODE_SESSION_ID",
        "QWEN_CODE_STARTUP_VERSION",
    ],
    key_variables: &[],
    provider_variables: &["DASHSCOPE_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL", "QWEN_MODEL"],
    secret_variables: &[],
    sign_in_command: "qwen",
    denial_advice: None,
    harmless_words: &[&["--acp"], &["--approval-mode", "auto-edit"]],
    read_only_words: &[&["--approval-mode", "plan"]],
    takes_allowed_tools: false,
    without_sandbox: Unsandboxed::NO_SHELL,
    project_settings: &[".qwen/settings.json", ".qwen/.env"],
    refused_from: None,
    confinable: Ok(&probes::CONFINABLE),
    plan,
    parser: |observed, _| Box::new(Driver::new(observed, &dialect::DIALECT)),
    client: Client {
        longest_wait_seconds: 580,
        reply_budget: 25_000,
        conversation_key: None,
        is_read_only: |_| false,
        loaded_variables: registration::loaded_variables,
        daemon: None,
    },
    registration: Some(&registration::REGISTRATION),
    hooks: None,
};
