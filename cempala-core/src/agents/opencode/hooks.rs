//! OpenCode's hooks: what Cempala's plugin sends and takes.

use camino::Utf8PathBuf;
use serde::Deserialize;
use serde_json::json;

use super::user;
use crate::agents::hooks::{self, Answer, HookProfile, Layout, Payload, Waking, patch};
use crate::{HookReply, Options, Result};

pub(super) static HOOKS: HookProfile = HookProfile {
    file: |options| user::folder(options).join("plugins").join("cempala.js"),
    layout: Layout::Plugin(include_str!("plugin.js")),
    needs_trust: false,
    why_inactive: |_, _, _| Ok(None),
    payload,
    reply: |_, answer| Ok(reply(answer)),
    waking: Waking::ByReply,
    refusals_hold: true,
    has_server_per_folder: true,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Input {
    session: Option<String>,
    pid: Option<u32>,
    directory: Option<Utf8PathBuf>,
    attended: Option<bool>,
    prompt: Option<String>,
    file_path: Option<String>,
    patch_text: Option<String>,
}

fn payload(json: &str, _: &Options) -> Result<Payload> {
    let input: Input = hooks::parse(json)?;
    let patched = input.patch_text.iter().flat_map(|text| patch::files(text));
    Ok(Payload {
        conversation: input.session,
        host_pid: input.pid,
        folder: input.directory,
        is_attended: input.attended.or(Some(false)),
        is_by_user: input.prompt.is_some_and(|prompt| !hooks::is_notice(&prompt)),
        files: patched.chain(input.file_path).collect(),
        ..Payload::default()
    })
}

fn reply(answer: Answer) -> HookReply {
    HookReply::printing(&match answer {
        Answer::Context(text) => json!({"context": text}),
        Answer::Refusal(reason) => json!({"refusal": reason}),
        Answer::Wake => json!({"wake": hooks::NOTICE}),
    })
}
