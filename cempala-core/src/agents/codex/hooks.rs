//! Codex's hooks.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use super::{folder, registration};
use crate::agents::hooks::{
    self, Answer, Commands, Context, HookProfile, Inactive, Layout, Payload, Place, Trigger, Waking, patch,
};
use crate::agents::{self, claude};
use crate::{Agent, Error, HookEvent, HookReply, Options, Result, settings_file, subprocess};

pub(super) static HOOKS: HookProfile = HookProfile {
    file: |options| folder(options).join("hooks.json"),
    layout: Layout::SharedLists(Commands {
        triggers: &[
            Trigger { name: "UserPromptSubmit", matcher: None, event: HookEvent::Turn },
            Trigger { name: "PreToolUse", matcher: Some("apply_patch"), event: HookEvent::Edit },
            Trigger { name: "Stop", matcher: None, event: HookEvent::Idle },
        ],
        takes_arguments: false,
        background_key: "async",
    }),
    needs_trust: true,
    why_inactive,
    payload,
    reply,
    waking: Waking::ByCli,
    refusals_hold: true,
    has_server_per_folder: false,
};

const QUEUE_TIME_LIMIT: Duration = Duration::from_secs(60);

/// Codex notes its trust under each hook's position. Whether the hash there still fits, only Codex can tell.
fn why_inactive(options: &Options, file: &Utf8Path, places: &[Place]) -> Result<Option<Inactive>> {
    let states = settings_file::toml_setting(&registration::file(options), "/hooks/state")?;
    let is_trusted = |place: &Place| {
        let position = format!("hooks.json:{}:{}:{}", place.event.to_lowercase(), place.group, place.handler);
        let is_its = |key: &String| key.replace('_', "").ends_with(&position) && key.starts_with(file.as_str());
        let mut states = states.as_object().into_iter().flatten();
        states.any(|(key, state)| is_its(key) && state["trusted_hash"].is_string() && state["enabled"] != false)
    };
    if places.iter().all(is_trusted) {
        return Ok(None);
    }
    Ok(Some(Inactive { reason: "not trusted, or switched off", cure: "Start Codex, and review them with /hooks." }))
}

#[derive(Deserialize)]
struct Input {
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

fn payload(json: &str, _: &Options) -> Result<Payload> {
    let input: Input = hooks::parse(json)?;
    let files = match input.tool_input.and_then(|tool| tool.command) {
        Some(text) if input.tool_name.as_deref() == Some("apply_patch") => patch::files(&text),
        _ => Vec::new(),
    };
    Ok(Payload {
        conversation: input.session_id,
        subagent: input.agent_id,
        folder: input.cwd,
        is_by_user: input.prompt.is_some_and(|prompt| !hooks::is_notice(&prompt)),
        files,
        ..Payload::default()
    })
}

/// Codex takes Claude Code's replies, but none of them starts a turn.
fn reply(hook: &Context, answer: Answer) -> Result<HookReply> {
    let (Answer::Wake, Some(thread)) = (&answer, &hook.payload.conversation) else {
        return Ok(claude::hooks::reply(answer));
    };
    let cli = agents::locate(Agent::Codex, hook.options, hook.config)
        .ok_or_else(|| Error::not_found(agents::advice(Agent::Codex, hook.options, hook.config)))?;
    let mut queue = cli.command(hook.options);
    queue.args(["queue", &format!("--thread={thread}"), &format!("--message={}", hooks::NOTICE)]);
    subprocess::ask(&mut queue, &hook.options.state_dir, QUEUE_TIME_LIMIT).map_err(Error::storage)?;
    Ok(HookReply::default())
}
