//! Copilot sends its notices and errors as if its model had said them, and then ends the turn as usual. Its own events,
//! which come just before, tell them apart.

use std::time::Duration;

use serde_json::{Value, json};

use crate::Failure;
use crate::agents::acp::{Dialect, Notice, Update};
use crate::agents::output::{self, Lazy};
use crate::transcript::CommandEnd;

const EVENT_METHOD: &str = "github.com/copilot/sessionEvent";
const EVENTS: [&str; 4] = ["session.error", "session.info", "session.warning", "model.call_failure"];
/// It drops events when they back up, so the commonest errors are also known by their words.
const SIGN_IN_ERROR: &str = "Error: Authentication failed with provider at ";
const RETRIES_ERROR: &str = "Error: Failed to get response from the AI model; retried ";
/// It does not say how long it will wait. It has been seen to wait up to this.
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// How the last line of a command's output starts.
const TRAILER: &str = "<shellId: ";

pub(super) static DIALECT: Dialect = Dialect {
    extensions: || json!({"github.com/copilot": {"events": EVENTS}}),
    notice,
    command_result,
    refusals: &["Permission to run this tool was denied"],
    has_running_totals: true,
    message_poll: None,
};

fn notice(method: &str, params: Lazy) -> Option<Notice> {
    if method != EVENT_METHOD {
        return error_in_words(&Update::of(params).text());
    }
    let event: Value = output::read(params);
    let data = &event["data"];
    let status = data["statusCode"].as_u64().and_then(|status| status.try_into().ok());
    let message = data["message"].as_str().or(data["errorMessage"].as_str()).unwrap_or("it gave no cause").to_owned();
    Some(match event["type"].as_str()? {
        "session.error" => {
            let failure = match data["errorType"].as_str() {
                Some("authentication") => Failure::Auth,
                Some("quota" | "rate_limit") => Failure::Quota,
                _ => output::failure_of_status(status),
            };
            Notice::Failed { failure, message }
        }
        "model.call_failure" => Notice::Retrying { status, cause: message, wait: LONGEST_BACKOFF },
        _ => Notice::Aside(message),
    })
}

fn error_in_words(words: &str) -> Option<Notice> {
    let failure = if words.starts_with(SIGN_IN_ERROR) {
        Failure::Auth
    } else if words.strip_prefix(RETRIES_ERROR)?.contains(" 429 ") {
        Failure::Quota
    } else {
        Failure::AgentError
    };
    Some(Notice::Failed { failure, message: words.trim_start_matches("Error: ").to_owned() })
}

fn command_result(raw: Lazy, text: &str) -> (String, CommandEnd) {
    let raw: Value = output::read(raw);
    let exit = raw["contents"].as_array().into_iter().flatten().find_map(|part| part["exitCode"].as_i64());
    match exit.and_then(|code| code.try_into().ok()) {
        Some(code) => {
            (text.rsplit_once(TRAILER).map_or(text, |(printed, _)| printed).to_owned(), CommandEnd::Exited(code))
        }
        None => (text.to_owned(), CommandEnd::Unknown),
    }
}
