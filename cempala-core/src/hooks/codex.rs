//! Codex's payloads and replies.

use std::time::Duration;

use camino::Utf8PathBuf;
use serde::Deserialize;

use super::{Answer, Hook, HookReply, Payload, claude, patch, waiter};
use crate::{Agent, Error, Result, agents, subprocess};

const QUEUE_TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
pub(super) struct Input {
    session_id: Option<String>,
    agent_id: Option<String>,
    cwd: Option<Utf8PathBuf>,
    prompt: Option<String>,
    tool_name: Option<String>,
    tool_input: Option<ToolInput>,
}

#[derive(Deserialize)]
struct ToolInput {
    command: Option<String>,
}

pub(super) fn payload(input: Input) -> Payload {
    let patch = input.tool_input.filter(|_| input.tool_name.as_deref() == Some("apply_patch"));
    Payload {
        conversation: input.session_id,
        subagent: input.agent_id,
        folder: input.cwd,
        is_by_user: input.prompt.is_some_and(|prompt| !waiter::is_notice(&prompt)),
        files: patch.and_then(|tool| tool.command).map(|text| patch::files(&text)).unwrap_or_default(),
        ..Payload::default()
    }
}

/// Codex takes Claude Code's replies, but none of them starts a turn.
pub(super) fn reply(hook: &Hook, answer: Answer) -> Result<HookReply> {
    let (Answer::Wake, Some(thread)) = (&answer, &hook.payload.conversation) else { return Ok(claude::reply(answer)) };
    let cli = agents::locate(Agent::Codex, hook.options, &hook.config)
        .ok_or_else(|| Error::not_found(agents::advice(Agent::Codex, &hook.config)))?;
    let mut queue = cli.command(hook.options);
    queue.args(["queue", &format!("--thread={thread}"), &format!("--message={}", waiter::NOTICE)]);
    subprocess::ask(&mut queue, &hook.options.state_dir, QUEUE_TIME_LIMIT).map_err(Error::storage)?;
    Ok(HookReply::default())
}
