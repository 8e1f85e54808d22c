//! Qwen Code counts tokens request by request, and tells of a provider's limit only through `limits.cjs`.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::agents::acp::{Dialect, MessagePoll, Notice, Tokens, Update};
use crate::agents::output::{self, Lazy, Text};
use crate::transcript::CommandEnd;

pub(super) static DIALECT: Dialect = Dialect {
    notice,
    command_result,
    refusals: &["denied by permission rules", "Matching deny rule"],
    // It saves a command's output well after telling of it, so a stop could make it forget that the command ran.
    message_poll: Some(MessagePoll {
        method: "craft/drainMidTurnQueue",
        result: |text| json!({"messages": text.as_slice(), "hasQueuedPrompt": false}),
    }),
    ..Dialect::PLAIN
};

/// How long it may wait where the provider names no time.
const LONGEST_BACKOFF: Duration = Duration::from_secs(40);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Limit {
    host: String,
    seconds: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Meta {
    usage: Option<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct ShellResult<'a> {
    output: Text<'a>,
    exit_code: Option<i32>,
}

fn notice(method: &str, params: Lazy) -> Option<Notice> {
    if method == "_cempala/limited" {
        let Limit { host, seconds } = output::read(params);
        let wait = Duration::from_secs(seconds).max(LONGEST_BACKOFF);
        return Some(Notice::Retrying { status: Some(429), cause: format!("{host} answered HTTP 429"), wait });
    }
    let update = Update::of(params);
    let tokens = output::read::<Meta>(update.meta).usage?;
    (&*update.session_update == "agent_message_chunk" && update.text().is_empty()).then(|| Notice::Used(tokens.into()))
}

fn command_result(raw: Lazy, text: &str) -> (String, CommandEnd) {
    let result: ShellResult = output::read(raw);
    match result.exit_code {
        Some(code) => (result.output.to_string(), CommandEnd::Exited(code)),
        None => (text.to_owned(), CommandEnd::Unknown),
    }
}
