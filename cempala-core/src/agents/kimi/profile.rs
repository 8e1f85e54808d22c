//! What is known of Kimi Code.

use super::registration;
use crate::agents::configured::profile::ANY_AGENT;
use crate::agents::profile::{Client, Profile};

pub(in crate::agents) static PROFILE: Profile = Profile {
    title: "Kimi Code",
    aliases: &["kimi-code"],
    command: "kimi",
    package: Some("@moonshot-ai/kimi-code"),
    install_folders: &[".kimi-code/bin"],
    own_paths: &[".kimi-code"],
    moved_by: &[("KIMI_CODE_HOME", ".kimi-code")],
    sign_in_command: "kimi login",
    project_settings: &[".kimi-code/mcp.json"],
    // It gives up after 60 s, and asks for no progress.
    client: Client { longest_wait_seconds: 50, reply_budget: 50_000, ..ANY_AGENT.client },
    registration: Some(&registration::REGISTRATION),
    ..ANY_AGENT
};
