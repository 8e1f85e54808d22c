//! Reads `claude -p --output-format stream-json`.

use std::collections::VecDeque;

use serde::Deserialize;
use serde_json::json;

use crate::agents::answer::Joint;
use crate::agents::observed::{Observed, Retry};
use crate::agents::output::{self, Lazy, Text};
use crate::agents::{Parser, Position, Signal, Verdict};
use crate::image::Image;
use crate::transcript::{CommandEnd, Entry};
use crate::{Failure, Usage, now};

/// Part of every run's system text. [`says_it_is_waiting`] reads the reply.
pub(super) const BACKGROUND_RULE: &str = "Background commands are stopped when you give your answer. If you end your \
    turn to be woken by one, make your last line \"Waiting for\" and its name.";
/// How Claude Code asks the model for the rest of a message that the output limit or a broken stream cut off.
const ASKS_FOR_THE_REST: &str = "Resume directly";
/// What it tells the model in place of an empty output.
const NO_OUTPUT: &str = "(Bash completed with no output)";
const MOST_OPEN_CALLS: usize = 32;

pub(in crate::agents) struct Output {
    observed: Observed,
    expects_sandbox: bool,
    /// The background commands that are running. The end of one leads to another turn and another result.
    jobs: Vec<String>,
    /// Those that were running when its last turn ended.
    jobs_left: Vec<String>,
    /// A command that ended during a turn can still bring another.
    has_had_jobs: bool,
    /// The message that its last text belonged to.
    message_id: String,
    /// Its own name for the provider's last error, such as `rate_limit`.
    error_kind: String,
    /// Whether it has been refused once since the model last answered. One refusal can be cured by a token refresh.
    was_refused: bool,
    open_calls: VecDeque<Call>,
    position: Position,
    /// Whether it has repeated its prompt, as it does each line of input that it takes.
    has_taken_prompt: bool,
    /// Nothing that it takes from now on will be answered.
    is_over: bool,
}

/// A call of a tool, kept until its result comes.
struct Call {
    id: String,
    description: String,
    /// Empty for a tool that takes neither.
    command_or_path: String,
    tool: Tool,
}

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Shell,
    Edit,
    Other,
}

impl Tool {
    fn named(name: &str) -> Self {
        match name {
            "Bash" => Self::Shell,
            "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => Self::Edit,
            _ => Self::Other,
        }
    }
}

/// What it says of a command that it does not count as failed.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct CommandDetails<'a> {
    background_task_id: Text<'a>,
    /// Its reading of exit code 1 from a command such as `grep` or `diff`.
    return_code_interpretation: Text<'a>,
    interrupted: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Text<'a>,
    subtype: Text<'a>,
    session_id: Text<'a>,
    sandbox_enabled: Option<bool>,
    message: Lazy<'a>,
    error: Lazy<'a>,
    #[serde(alias = "api_error_status")]
    error_status: Option<u16>,
    is_error: bool,
    #[serde(rename = "isReplay")]
    is_replay: bool,
    result: Lazy<'a>,
    structured_output: Lazy<'a>,
    errors: Lazy<'a>,
    usage: Lazy<'a>,
    total_cost_usd: Option<f64>,
    permission_denials: Lazy<'a>,
    queued_turn_count: u32,
    retry_delay_ms: f64,
    rate_limit_info: Lazy<'a>,
    tasks: Lazy<'a>,
    tool_use_result: Lazy<'a>,
    content: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct RateLimit<'a> {
    status: Text<'a>,
    /// In Unix seconds.
    #[serde(rename = "resetsAt")]
    resets_at: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Job<'a> {
    description: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    id: Text<'a>,
    content: Vec<Block<'a>>,
}

/// One that is text alone, as it repeats a line of input.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct PlainMessage<'a> {
    content: Text<'a>,
}

/// A part of a message, or an entry of `permission_denials`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
    #[serde(alias = "tool_use_id")]
    id: Text<'a>,
    #[serde(alias = "tool_name")]
    name: Text<'a>,
    #[serde(alias = "tool_input")]
    input: Lazy<'a>,
    content: Lazy<'a>,
    is_error: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
    output_tokens: u64,
}

impl Output {
    pub fn new(observed: Observed, expects_sandbox: bool) -> Self {
        Self {
            observed,
            expects_sandbox,
            jobs: Vec::new(),
            jobs_left: Vec::new(),
            has_had_jobs: false,
            message_id: String::new(),
            error_kind: String::new(),
            was_refused: false,
            open_calls: VecDeque::new(),
            position: Position::default(),
            has_taken_prompt: false,
            is_over: false,
        }
    }

    fn take_system(&mut self, event: &Event) -> Signal {
        match &*event.subtype {
            "init" => {
                self.observed.conversation(&event.session_id);
                self.observed.succeeded = false;
                self.jobs_left.clear();
                // An administrator's settings outrank Cempala's.
                if self.expects_sandbox && event.sandbox_enabled == Some(false) {
                    self.observed.verdict.unconfined = true;
                    self.observed
                        .fail(Failure::SandboxUnavailable, "it started without its sandbox, so Cempala stopped it");
                    return Signal::Hopeless;
                }
                if self.has_had_jobs {
                    return output::activity("a background command has ended");
                }
            }
            "api_retry" => {
                let error: Text = output::read(event.error);
                if &*error == "authentication_failed" {
                    if self.was_refused {
                        self.observed.fail(Failure::Auth, "the provider refused its credentials");
                        return Signal::Hopeless;
                    }
                    self.was_refused = true;
                }
                let status = event.error_status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
                return self.observed.retrying(Retry {
                    failure: failure_of(&error, event.error_status),
                    cause: format!("the request to its provider failed with {}{status}", &*error),
                    at: now().saturating_add(event.retry_delay_ms as i64),
                });
            }
            "model_fallback" | "model_refusal_fallback" => {
                self.observed.model_changed(&output::read::<Text>(event.content))
            }
            "background_tasks_changed" => {
                let jobs: Vec<Job> = output::read(event.tasks);
                self.jobs = jobs.iter().map(|job| output::brief(&job.description)).collect();
                self.has_had_jobs |= !jobs.is_empty();
            }
            _ => {}
        }
        Signal::Nothing
    }

    fn take_assistant(&mut self, event: &Event) -> Signal {
        self.was_refused = false;
        self.position.is_between_steps = false;
        self.observed.retry = None;
        // An error is dressed as a message, and comes again in the result.
        self.error_kind = output::brief(&output::read::<Text>(event.error));
        if event.error.is_some() {
            return Signal::Nothing;
        }
        let message: Message = output::read(event.message);
        let mut signal = Signal::Nothing;
        for block in &message.content {
            if &*block.r#type == "tool_use" {
                signal = Signal::Activity(self.take_tool_call(block));
            } else if &*block.r#type == "text" {
                // A citation splits one sentence into several blocks.
                if !message.id.is_empty() && self.message_id == *message.id {
                    self.observed.answer.expect(Joint::Continuation);
                }
                self.message_id = output::brief(&message.id);
                self.observed.answer.say(&block.text);
                self.observed.entries.push(Entry::Said(block.text.to_string()));
                signal = output::activity(&block.text);
            }
        }
        signal
    }

    fn take_tool_call(&mut self, block: &Block) -> String {
        self.observed.answer.tool_called();
        let description = output::describe(&block.name, block.input);
        let call = Call {
            id: output::brief(&block.id),
            description: description.clone(),
            command_or_path: output::command_or_path(block.input).unwrap_or_default(),
            tool: Tool::named(&block.name),
        };
        self.observed.entries.extend(match call.tool {
            Tool::Shell => Some(Entry::CommandStarted { id: call.id.clone(), command: call.command_or_path.clone() }),
            // Only its result says whether the file was changed.
            Tool::Edit => None,
            Tool::Other => Some(Entry::Used(description.clone())),
        });
        self.open_calls.truncate(MOST_OPEN_CALLS - 1);
        self.open_calls.push_front(call);
        description
    }

    fn take_replay(&mut self, event: &Event) {
        if !self.has_taken_prompt {
            self.has_taken_prompt = true;
        } else if !self.is_over {
            self.position.messages_taken += 1;
            let message: PlainMessage = output::read(event.message);
            self.observed.entries.push(Entry::Told(message.content.to_string()));
        }
    }

    fn take_user(&mut self, event: &Event) {
        for block in output::read::<Message>(event.message).content {
            if block.text.contains(ASKS_FOR_THE_REST) {
                self.observed.answer.expect(Joint::Continuation);
            }
            let position = self.open_calls.iter().position(|call| call.id == *block.id);
            if let Some(call) = position.and_then(|position| self.open_calls.remove(position)) {
                self.take_tool_result(&call, &block);
                self.observed.entries.extend(entry_of_result(call, &block, event.tool_use_result));
                self.position.is_between_steps = self.open_calls.is_empty();
            }
        }
    }

    /// What the sandbox stops is not among `permission_denials`.
    fn take_tool_result(&mut self, call: &Call, result: &Block) {
        if call.command_or_path.is_empty() || call.tool != Tool::Shell && !result.is_error {
            return;
        }
        let printed: Text = output::read(result.content);
        if let Some((_, violations)) = printed.rsplit_once("<sandbox_violations>") {
            let first = violations.trim().lines().next().unwrap_or_default();
            self.observed.deny(format!("{} ({})", call.description, output::brief(first)));
        }
        // One that it puts in the background may not have started yet.
        if !result.is_error && !printed.contains("background") {
            self.observed.command_ran();
        }
        self.observed.tool_finished(&call.description, &call.command_or_path, &printed);
    }

    fn take_rate_limit(&mut self, event: &Event) {
        let limit: RateLimit = output::read(event.rate_limit_info);
        self.observed.verdict.resets_at = match &*limit.status {
            "rejected" => limit.resets_at.map(|seconds| seconds.saturating_mul(1000)),
            _ => None,
        };
    }

    fn take_usage(&mut self, event: &Event) {
        let observed = &mut self.observed;
        let tokens: Tokens = output::read(event.usage);
        let cache = tokens.cache_read_input_tokens.saturating_add(tokens.cache_creation_input_tokens);
        observed.add_usage(Usage {
            input_tokens: tokens.input_tokens.saturating_add(cache),
            cached_input_tokens: tokens.cache_read_input_tokens,
            output_tokens: tokens.output_tokens,
            cost_usd: None,
        });
        // Tokens are this turn's, but the cost is the whole conversation's.
        if let (Some(total), Some(usage)) = (event.total_cost_usd, &mut observed.verdict.usage) {
            let before = observed.usage_before.cost_usd.filter(|before| *before <= total).unwrap_or(0.0);
            usage.cost_usd = Some(((total - before) * 1e9).round() / 1e9);
            observed.verdict.usage_so_far = Some(Usage { cost_usd: Some(total), ..Usage::default() });
        }
    }

    fn take_result(&mut self, event: &Event) -> Signal {
        self.take_usage(event);
        let observed = &mut self.observed;
        for denial in output::read::<Vec<Block>>(event.permission_denials) {
            observed.deny(output::describe(&denial.name, denial.input));
        }
        let text: Text = output::read(event.result);
        observed.succeeded = !event.is_error && !event.subtype.starts_with("error");
        if observed.succeeded {
            observed.conversation(&event.session_id);
            if let Some(output) = event.structured_output {
                observed.answer.end_turn();
                observed.answer.say(output.get());
                observed.answer.end_turn();
            } else {
                observed.answer.end_turn_with(&text);
            }
            observed.error = None;
            if observed.answer.is_missing() && !observed.verdict.denied_actions.is_empty() {
                observed.fail(Failure::Denied, "it was refused a tool, and gave no answer");
            }
        } else {
            let errors: Vec<Text> = output::read(event.errors);
            let cause = errors.iter().chain([&text, &event.subtype]).find(|it| !it.is_empty()).map_or("", |it| it);
            if cause.starts_with("Sandbox required") {
                observed.fail(Failure::SandboxUnavailable, cause);
            } else {
                observed.fail(failure_of(&self.error_kind, event.error_status), cause);
            }
        }
        self.jobs_left.clone_from(&self.jobs);
        self.position.has_answered = true;
        self.is_over |= event.queued_turn_count == 0;
        if event.queued_turn_count > 0 {
            Signal::Nothing
        } else if !self.has_had_jobs {
            Signal::Final
        } else if observed.succeeded && !self.jobs.is_empty() && says_it_is_waiting(&text) {
            output::activity(&format!("waiting for {}", self.jobs.join(", ")))
        } else {
            Signal::Lingering
        }
    }
}

fn entry_of_result(call: Call, result: &Block, details: Lazy) -> Option<Entry> {
    match call.tool {
        Tool::Shell => {
            let printed = text_of(result);
            let (end, output) = end_of_command(&printed, result.is_error, details);
            Some(Entry::CommandEnded { id: call.id, command: call.command_or_path, output: output.to_owned(), end })
        }
        _ if result.is_error => Some(Entry::ToolFailed { call: call.description, error: text_of(result) }),
        Tool::Edit => Some(Entry::Edited(call.command_or_path)),
        Tool::Other => None,
    }
}

/// A result's content is a string, or a list of blocks.
fn text_of(result: &Block) -> String {
    let blocks: Vec<Block> = output::read(result.content);
    if blocks.is_empty() {
        return output::read::<Text>(result.content).to_string();
    }
    blocks.iter().map(|block| &*block.text).collect::<Vec<_>>().join("\n")
}

/// How a command ended, and what it printed. Claude Code gives an exit code only as the first line of an error.
fn end_of_command<'a>(printed: &'a str, is_error: bool, details: Lazy) -> (CommandEnd, &'a str) {
    if is_error {
        let (first_line, rest) = printed.split_once('\n').unwrap_or((printed, ""));
        return match first_line.strip_prefix("Exit code ").and_then(|code| code.parse().ok()) {
            Some(code) => (CommandEnd::Exited(code), rest),
            None => (CommandEnd::Failed, printed),
        };
    }
    let end = match output::read::<Option<CommandDetails>>(details) {
        None => CommandEnd::Unknown,
        Some(details) if !details.background_task_id.is_empty() => return (CommandEnd::InBackground, ""),
        Some(details) if details.interrupted => CommandEnd::Failed,
        Some(details) if !details.return_code_interpretation.is_empty() => CommandEnd::Exited(1),
        Some(_) => CommandEnd::Exited(0),
    };
    (end, printed.strip_prefix(NO_OUTPUT).unwrap_or(printed))
}

/// `client_composed` keeps it text: otherwise `/clear` would run that command and never reach the model.
pub(super) fn input_line(text: &str, images: &[Image]) -> String {
    let block = |image: &Image| {
        let source = json!({"type": "base64", "media_type": image.media_type(), "data": image.base64});
        json!({"type": "image", "source": source})
    };
    let content = match images {
        [] => json!(text),
        _ => images.iter().map(block).chain([json!({"type": "text", "text": text})]).collect(),
    };
    let message = json!({"role": "user", "content": content});
    format!("{}\n", json!({"type": "user", "client_composed": true, "message": message}))
}

fn failure_of(error_kind: &str, status: Option<u16>) -> Failure {
    match (error_kind, status) {
        (_, Some(500..)) => Failure::AgentError,
        ("authentication_failed" | "oauth_org_not_allowed" | "cloud_credential_error", _) => Failure::Auth,
        ("rate_limit" | "billing_error", _) => Failure::Quota,
        _ => output::failure_of_status(status),
    }
}

/// Only Claude knows a test run that it needs from a server that it has left, so it is told to say which.
fn says_it_is_waiting(message: &str) -> bool {
    let last_paragraph = message.trim_end().rsplit("\n\n").next().unwrap_or_default().to_lowercase();
    last_paragraph.split(|c: char| !c.is_alphabetic()).any(|word| matches!(word, "wait" | "waiting" | "notified"))
}

impl Parser for Output {
    fn line(&mut self, line: &[u8]) -> Signal {
        if self.observed.verdict.unconfined {
            return Signal::Hopeless;
        }
        let line = String::from_utf8_lossy(line);
        let Some(event) = self.observed.event::<Event>(&line) else { return Signal::Nothing };
        match &*event.r#type {
            "system" => return self.take_system(&event),
            "assistant" => return self.take_assistant(&event),
            "result" => return self.take_result(&event),
            "user" if event.is_replay => self.take_replay(&event),
            "user" => self.take_user(&event),
            "rate_limit_event" => self.take_rate_limit(&event),
            _ => {}
        }
        Signal::Nothing
    }

    fn take_entries(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.observed.entries)
    }

    fn position(&self) -> Position {
        self.position
    }

    fn input_line(&self, message: &str) -> Option<String> {
        Some(input_line(message, &[]))
    }

    fn finish(mut self: Box<Self>, exit_code: Option<i32>, stderr_tail: &str) -> Verdict {
        if !self.jobs_left.is_empty() {
            self.observed.verdict.notes.push(format!(
                "Background commands were still running after its last message, and were stopped: {}. If the answer \
                 needs their outcome, continue with resume_task.",
                self.jobs_left.join("; ")
            ));
        }
        if let Some(warning) = stderr_tail.lines().find(|line| line.contains("Unknown --effort")) {
            self.observed.note(&format!("Claude Code said: {warning}"));
        }
        self.observed.finish(exit_code, stderr_tail)
    }
}
