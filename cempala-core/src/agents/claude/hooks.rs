//! Claude Code's hooks.

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::json;

use super::user;
use crate::agents::hooks::{self, Answer, Commands, HookProfile, Inactive, Layout, Payload, Place, Trigger, Waking};
use crate::{HookEvent, HookReply, Options, Result, settings_file};

pub(super) static HOOKS: HookProfile = HookProfile {
    file: |options| user::folder(options).join("settings.json"),
    layout: Layout::SharedLists(Commands {
        triggers: &[
            Trigger { name: "UserPromptSubmit", matcher: None, event: HookEvent::Turn },
            Trigger { name: "PreToolUse", matcher: Some("Edit|MultiEdit|NotebookEdit|Write"), event: HookEvent::Edit },
            Trigger { name: "SessionStart", matcher: Some("startup|resume|clear"), event: HookEvent::Idle },
            Trigger { name: "Stop", matcher: None, event: HookEvent::Idle },
        ],
        takes_arguments: true,
        background_key: "asyncRewake",
    }),
    needs_trust: false,
    why_inactive,
    payload,
    reply: |_, answer| Ok(reply(answer)),
    waking: Waking::ByReply,
    refusals_hold: true,
    has_server_per_folder: false,
};

fn why_inactive(_: &Options, file: &Utf8Path, _: &[Place]) -> Result<Option<Inactive>> {
    let is_off = settings_file::json_setting(file, "/disableAllHooks")? == true;
    Ok(is_off.then_some(Inactive { reason: "switched off", cure: "Remove disableAllHooks." }))
}

#[derive(Deserialize)]
struct Input {
    session_id: Option<String>,
    cwd: Option<Utf8PathBuf>,
    prompt: Option<String>,
    tool_input: Option<ToolInput>,
}

#[derive(Deserialize)]
struct ToolInput {
    file_path: Option<String>,
    notebook_path: Option<String>,
}

fn payload(json: &str, options: &Options) -> Result<Payload> {
    let input: Input = hooks::parse(json)?;
    // The end of background work starts a turn too.
    let is_typed = |prompt: String| !hooks::is_notice(&prompt) && !prompt.contains("<task-notification>");
    Ok(Payload {
        conversation: input.session_id,
        // The session id changes on /clear, and the server is never told.
        host_pid: options.var("CLAUDE_PID").and_then(|pid| pid.parse().ok()).or_else(crate::processes::parent),
        folder: input.cwd,
        is_attended: Some(options.var("CLAUDE_CODE_SESSION_ATTENDED") == Some("1")),
        is_by_user: input.prompt.is_some_and(is_typed),
        files: input.tool_input.into_iter().flat_map(|tool| [tool.file_path, tool.notebook_path]).flatten().collect(),
        ..Payload::default()
    })
}

pub(in crate::agents) fn reply(answer: Answer) -> HookReply {
    let output = match answer {
        Answer::Context(text) => json!({"hookEventName": "UserPromptSubmit", "additionalContext": text}),
        Answer::Refusal(reason) => {
            json!({"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason})
        }
        // This is how an `asyncRewake` hook starts a turn.
        Answer::Wake => return HookReply { stderr: hooks::NOTICE.into(), code: 2, ..HookReply::default() },
    };
    HookReply::printing(&json!({"hookSpecificOutput": output}))
}
