//! What is known of Claude Code.

use super::{Output, hooks, plan, registration};
use crate::Enforcement;
use crate::agents::profile::{Client, Profile};

pub(in crate::agents) static PROFILE: Profile = Profile {
    title: "Claude Code",
    aliases: &["claude-code"],
    command: "claude",
    package: Some("@anthropic-ai/claude-code"),
    install_folders: &[".claude/local"],
    own_paths: &[".claude", ".claude.json", ".claude.json.backup"],
    moved_by: &[("CLAUDE_CONFIG_DIR", ".claude")],
    session_variables: &[
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_MESSAGING_*",
        "CLAUDE_CODE_SESSION_*",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
    ],
    key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    secret_variables: &["ANTHROPIC_CUSTOM_HEADERS"],
    sign_in_command: "claude auth login",
    denial_advice: None,
    harmless_words: &[&["--permission-mode", "acceptEdits"], &["-p"], &["--print"], &["--verbose"]],
    read_only_words: &[
        &["--permission-mode", "plan"],
        &["--permission-mode", "default"],
        &["--permission-mode", "manual"],
        &["--permission-mode", "dontAsk"],
    ],
    takes_allowed_tools: true,
    without_sandbox: (Enforcement::ToolsOnly, "Not sandboxed, so the agent was given no shell."),
    plan,
    parser: |report, is_sandboxed| Box::new(Output::new(report, is_sandboxed)),
    client: Client { longest_wait_seconds: 600, reply_budget: 40_000, daemon: None },
    registration: Some(&registration::REGISTRATION),
    hooks: Some(&hooks::HOOKS),
};
