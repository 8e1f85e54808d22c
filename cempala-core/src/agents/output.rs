//! What the four parsers share: lenient text, and the making of a verdict.

use std::borrow::Cow;
use std::ops::Deref;

use serde::de::{Deserialize, Deserializer, Visitor};
use serde_json::value::RawValue;

use super::{Signal, Verdict};
use crate::text::clip;
use crate::{Agent, Failure, Usage};

const MOST_DENIALS: usize = 20;
const LINE_LENGTH: usize = 160;
const ERROR_LENGTH: usize = 2000;
/// What the system tells a command that a sandbox has stopped.
const SANDBOX_ERRORS: [&str; 3] = ["Read-only file system", "Network is unreachable", "Operation not permitted"];

/// A JSON string. The CLIs cut text between the halves of a surrogate pair, which `String` would refuse.
#[derive(Default)]
pub(super) struct Text<'a>(Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Lossy;
        impl<'de> Visitor<'de> for Lossy {
            type Value = Text<'de>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a string or null")
            }

            fn visit_none<E>(self) -> Result<Self::Value, E> {
                Ok(Text::default())
            }

            fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
                deserializer.deserialize_bytes(self)
            }

            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                Ok(Text(String::from_utf8_lossy(bytes)))
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(Text(String::from_utf8_lossy(bytes).into_owned().into()))
            }
        }
        deserializer.deserialize_option(Lossy)
    }
}

/// A member whose shape differs from one event to another, read only when it is wanted.
pub(super) type Lazy<'a> = Option<&'a RawValue>;

pub(super) fn read<'a, T: Deserialize<'a> + Default>(value: Lazy<'a>) -> T {
    value.and_then(|value| serde_json::from_str(value.get()).ok()).unwrap_or_default()
}

/// The argument that says most about a tool call.
#[derive(Default, serde::Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ToolInput<'a> {
    command: Text<'a>,
    #[serde(alias = "filePath")]
    file_path: Text<'a>,
    url: Text<'a>,
    pattern: Text<'a>,
    query: Text<'a>,
}

/// A tool call in one short line.
pub(super) fn describe(tool: &str, input: Lazy) -> String {
    let input: ToolInput = read(input);
    let arguments = [&input.command, &input.file_path, &input.url, &input.pattern, &input.query];
    match arguments.into_iter().find(|argument| !argument.is_empty()) {
        Some(argument) => brief(&format!("{tool}: {}", clip(argument, LINE_LENGTH))),
        None => brief(tool),
    }
}

/// The start of some text, as one line with no control characters.
pub(super) fn brief(text: &str) -> String {
    clip(text.trim(), LINE_LENGTH).replace(char::is_control, " ")
}

pub(super) fn activity(text: &str) -> Signal {
    Some(brief(text)).filter(|line| !line.is_empty()).map_or(Signal::Nothing, Signal::Activity)
}

/// The kind of failure that an HTTP status or an error's words point to.
pub(super) fn classify(status: Option<u16>, message: &str) -> Failure {
    const AUTH: &[&str] = &[
        "status 401",
        "unauthorized",
        "authentication",
        "authenticate",
        "not logged in",
        "sign in again",
        "log in again",
        "refresh token",
        "token refresh",
        "api key",
        "api_key",
    ];
    const QUOTA: &[&str] =
        &["too many requests", "rate limit", "rate_limit", "usage limit", "quota", "credit", "billing", "budget"];
    let message = message.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| message.contains(word));
    match status {
        Some(401) => Failure::Auth,
        Some(402 | 429) => Failure::Quota,
        _ if mentions(QUOTA) => Failure::Quota,
        _ if mentions(AUTH) => Failure::Auth,
        _ => Failure::AgentError,
    }
}

/// What has been learned of a run so far.
pub(super) struct Report {
    agent: Agent,
    pub usage_before: Usage,
    /// `result` holds the latest answer.
    pub verdict: Verdict,
    /// The CLI has said that its turn ended well.
    pub succeeded: bool,
    pub error: Option<(Failure, String)>,
    /// The last line that was no event, which may be all that explains a failure.
    stray: String,
    denials: usize,
}

impl Report {
    pub fn new(agent: Agent, usage_before: Option<Usage>) -> Self {
        let (usage_before, verdict) = (usage_before.unwrap_or_default(), Verdict::default());
        Self { agent, usage_before, verdict, succeeded: false, error: None, stray: String::new(), denials: 0 }
    }

    pub fn event<'a, T: Deserialize<'a>>(&mut self, line: &'a str) -> Option<T> {
        let event = line.trim_start().starts_with('{').then(|| serde_json::from_str(line).ok()).flatten();
        if event.is_none() && !line.trim().is_empty() {
            self.stray = brief(line);
        }
        event
    }

    pub fn conversation(&mut self, id: &str) {
        if !id.is_empty() && self.verdict.conversation.as_deref() != Some(id) {
            self.verdict.conversation = Some(clip(id, LINE_LENGTH));
        }
    }

    pub fn answer(&mut self, text: &str) {
        text.clone_into(&mut self.verdict.result);
    }

    pub fn fail(&mut self, failure: Failure, message: &str) {
        self.error = Some((failure, clip(message.trim(), ERROR_LENGTH)));
    }

    pub fn deny(&mut self, action: String) {
        if !self.verdict.denied_actions.contains(&action) {
            self.denials += 1;
            if self.denials <= MOST_DENIALS {
                self.verdict.denied_actions.push(action);
            }
        }
    }

    /// Records a failed command if its output shows that the sandbox stopped it.
    pub fn deny_if_blocked(&mut self, action: &str, output: &str) {
        if let Some(error) = SANDBOX_ERRORS.iter().find(|error| output.contains(**error)) {
            self.deny(format!("{action} ({error})"));
        }
    }

    pub fn add_usage(&mut self, more: Usage) {
        let usage = self.verdict.usage.get_or_insert_default();
        usage.input_tokens = usage.input_tokens.saturating_add(more.input_tokens);
        usage.cached_input_tokens = usage.cached_input_tokens.saturating_add(more.cached_input_tokens);
        usage.output_tokens = usage.output_tokens.saturating_add(more.output_tokens);
        usage.cost_usd = [usage.cost_usd, more.cost_usd].into_iter().flatten().reduce(|sum, cost| sum + cost);
    }

    /// For a CLI that counts from the start of the conversation.
    pub fn set_running_totals(&mut self, totals: Usage) {
        let before = Some(self.usage_before).filter(|it| it.input_tokens <= totals.input_tokens).unwrap_or_default();
        self.verdict.usage_so_far = Some(totals);
        self.verdict.usage = Some(Usage {
            input_tokens: totals.input_tokens - before.input_tokens,
            cached_input_tokens: totals.cached_input_tokens.saturating_sub(before.cached_input_tokens),
            output_tokens: totals.output_tokens.saturating_sub(before.output_tokens),
            cost_usd: None,
        });
    }

    /// Either the final event or the exit code can fail a run.
    pub fn finish(mut self, exit_code: Option<i32>, stderr_tail: &str) -> Verdict {
        let title = self.agent.title();
        if self.denials > MOST_DENIALS {
            self.verdict.notes.push(format!("denied_actions lists {MOST_DENIALS} of {} refusals.", self.denials));
        }
        self.verdict.usage_so_far = self.verdict.usage_so_far.or(Some(self.usage_before));
        let (failure, cause) = match (self.error.take(), exit_code) {
            (Some(error), _) => error,
            (None, None | Some(0)) if self.succeeded => return self.verdict,
            (None, _) => {
                let said = Some(last_words(stderr_tail)).filter(|said| !said.is_empty()).unwrap_or(self.stray);
                let ending = match exit_code {
                    Some(0) => "it ended without a final answer".into(),
                    Some(code) => format!("it exited with code {code}"),
                    None => "it was stopped before its final answer".into(),
                };
                let failure =
                    if said.starts_with("bwrap:") { Failure::SandboxUnavailable } else { classify(None, &said) };
                (failure, if said.is_empty() { ending } else { format!("{ending}: {said}") })
            }
        };
        let mut result = format!("{title} failed: {cause}\n{}", next_step(self.agent, failure));
        if !self.verdict.result.is_empty() {
            result = format!("{result}\n\nIts last message:\n{}", self.verdict.result);
        }
        Verdict { result, failure: Some(failure), ..self.verdict }
    }
}

fn next_step(agent: Agent, failure: Failure) -> String {
    let profile = agent.profile();
    match failure {
        Failure::Auth => {
            format!("Sign in by running `{}` in a terminal, or correct its API key.", profile.sign_in_command)
        }
        Failure::Quota => "Wait for the provider's limit to reset, or choose another model or agent.".into(),
        Failure::Denied => {
            profile.denial_advice.unwrap_or("See denied_actions, and allow what the task needs or reword it.").into()
        }
        Failure::SandboxUnavailable | Failure::CliUnavailable => "Run `cempala doctor` for the cure.".into(),
        _ => "Correct the cause and try again; the task's output_file has all that the agent printed.".into(),
    }
}

/// The end of standard error, without colour codes.
fn last_words(stderr: &str) -> String {
    let stderr = stderr.trim();
    let mut pieces = stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(ERROR_LENGTH))..].split("\x1b[");
    let start = pieces.next().unwrap_or_default().to_owned();
    let plain = pieces.fold(start, |all, piece| all + piece.split_once(char::is_alphabetic).map_or("", |it| it.1));
    plain.trim().to_owned()
}
