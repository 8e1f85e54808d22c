//! Antigravity's hooks, as its documentation gives them.

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::json;

use super::registration;
use crate::agents::hooks::{self, Answer, Commands, HookProfile, Inactive, Layout, Payload, Place, Trigger, Waking};
use crate::{HookEvent, HookReply, Options, Result, settings_file};

pub(super) static HOOKS: HookProfile = HookProfile {
    file: |options| registration::folder(options).join("hooks.json"),
    layout: Layout::OwnKey(Commands {
        triggers: &[
            Trigger { name: "PreInvocation", matcher: None, event: HookEvent::Turn },
            Trigger {
                name: "PreToolUse",
                matcher: Some("write_to_file|replace_file_content|multi_replace_file_content"),
                event: HookEvent::Edit,
            },
        ],
        takes_arguments: false,
        background_key: "async",
    }),
    needs_trust: false,
    why_inactive,
    payload,
    reply: |_, answer| Ok(reply(answer)),
    waking: Waking::Never,
    // They have never been seen to hold, and are reported to be open to approval.
    refusals_hold: false,
    has_server_per_folder: false,
};

fn why_inactive(_: &Options, file: &Utf8Path, _: &[Place]) -> Result<Option<Inactive>> {
    let is_off = settings_file::json_setting(file, "/cempala/enabled")? == false;
    Ok(is_off.then_some(Inactive { reason: "switched off", cure: "Enable them there." }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Input {
    conversation_id: Option<String>,
    workspace_paths: Option<Vec<Utf8PathBuf>>,
    tool_call: Option<ToolCall>,
}

#[derive(Deserialize)]
struct ToolCall {
    args: Option<Arguments>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Arguments {
    target_file: Option<String>,
}

fn payload(json: &str, _: &Options) -> Result<Payload> {
    let input: Input = hooks::parse(json)?;
    Ok(Payload {
        conversation: input.conversation_id,
        folder: input.workspace_paths.into_iter().flatten().next(),
        files: input.tool_call.and_then(|call| call.args?.target_file).into_iter().collect(),
        ..Payload::default()
    })
}

/// To have no opinion is to print nothing: `{}` denies a tool, and `allow` could spare it the user's approval.
fn reply(answer: Answer) -> HookReply {
    match answer {
        Answer::Context(text) => HookReply::printing(&json!({"injectSteps": [{"ephemeralMessage": text}]})),
        Answer::Refusal(reason) => HookReply::printing(&json!({"decision": "deny", "reason": reason})),
        Answer::Wake => HookReply::default(),
    }
}
