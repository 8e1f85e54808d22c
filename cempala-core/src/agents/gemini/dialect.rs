//! Gemini CLI tells of a retry as if its model had thought it, and gives no command's exit code.

use std::sync::LazyLock;
use std::time::Duration;

use regex_lite::Regex;

use crate::agents::acp::{Dialect, Notice, Update};
use crate::agents::output::Lazy;

pub(super) static DIALECT: Dialect =
    Dialect { notice, refusals: &["Path not in workspace", "denied by policy"], ..Dialect::PLAIN };

static RETRY: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?s)^\[Retry \d+/\d+\] (.*)\. Retrying in (\d+)s\.\.\.$").ok());
static STATUS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"code\\?": ?(\d{3})\b"#).ok());

fn notice(_method: &str, params: Lazy) -> Option<Notice> {
    let update = Update::of(params);
    if &*update.session_update != "agent_thought_chunk" {
        return None;
    }
    let thought = update.text();
    let (_, [cause, seconds]) = RETRY.as_ref()?.captures(&thought)?.extract();
    let status = STATUS.as_ref()?.captures(cause).and_then(|found| found[1].parse().ok());
    // Where it has recognised a limit, it gives only the provider's words.
    let lowered = cause.to_lowercase();
    let is_limit = ["quota", "exhausted", "rate limit"].iter().any(|words| lowered.contains(words));
    let wait = Duration::from_secs(seconds.parse().ok()?);
    Some(Notice::Retrying { status: status.or(is_limit.then_some(429)), cause: cause.to_owned(), wait })
}
