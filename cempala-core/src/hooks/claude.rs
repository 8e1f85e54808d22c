//! Claude Code's payloads and replies.

use camino::Utf8PathBuf;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, HookReply, Payload, waiter};
use crate::Options;

#[derive(Deserialize)]
pub(super) struct Input {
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

pub(super) fn payload(input: Input, options: &Options) -> Payload {
    // The end of background work starts a turn too.
    let is_typed = |prompt: String| !waiter::is_notice(&prompt) && !prompt.contains("<task-notification>");
    Payload {
        conversation: input.session_id,
        // The session id changes on /clear, and the server is never told.
        host_pid: options.var("CLAUDE_PID").and_then(|pid| pid.parse().ok()).or_else(crate::processes::parent),
        folder: input.cwd,
        is_attended: Some(options.var("CLAUDE_CODE_SESSION_ATTENDED") == Some("1")),
        is_by_user: input.prompt.is_some_and(is_typed),
        files: input.tool_input.into_iter().flat_map(|tool| [tool.file_path, tool.notebook_path]).flatten().collect(),
        ..Payload::default()
    }
}

pub(super) fn reply(answer: Answer) -> HookReply {
    let output = match answer {
        Answer::Context(text) => json!({"hookEventName": "UserPromptSubmit", "additionalContext": text}),
        Answer::Refusal(reason) => {
            json!({"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason})
        }
        // This is how an `asyncRewake` hook starts a turn.
        Answer::Wake => return HookReply { stderr: waiter::NOTICE.into(), code: 2, ..HookReply::default() },
    };
    HookReply::printing(&json!({"hookSpecificOutput": output}))
}
