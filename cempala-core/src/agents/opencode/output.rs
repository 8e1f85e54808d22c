//! Reads `opencode run --format json`.

use serde::Deserialize;

use crate::agents::answer::Joint;
use crate::agents::observed::{Observed, Retry};
use crate::agents::output::{self, Lazy, Text};
use crate::agents::{Parser, Position, Signal, Verdict};
use crate::transcript::{CommandEnd, Entry};
use crate::{Failure, Usage, now};

/// How OpenCode and Cempala's plugin word a refusal.
const REFUSALS: [&str; 2] = ["prevents you from using", "rejected permission"];
/// What it dies of when another OpenCode is making or upgrading their database at the same moment.
const DATABASE_RACES: [&str; 2] = ["database is locked", "Failed query:"];
/// What it tells the model in place of an empty output.
const NO_OUTPUT: &str = "(no output)";
/// It asks again for ever, at the user's cost, where a provider's replies never say that they are complete.
const MOST_IDLE_STEPS: u32 = 8;

pub(in crate::agents) struct Output {
    observed: Observed,
    has_begun: bool,
    step_has_tool: bool,
    /// How many steps in a row have called no tool.
    idle_steps: u32,
    /// The message in which it sums up a long conversation, for itself.
    summary_id: Option<String>,
    /// It compacts a conversation that the provider finds too long and goes on, but still exits with 1.
    has_overflowed: bool,
    /// Cempala's plugin has said that the turn is over. This can overtake the last of OpenCode's own events.
    is_idle: bool,
    is_between_steps: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Text<'a>,
    #[serde(rename = "sessionID")]
    session_id: Text<'a>,
    part: Part<'a>,
    error: Lazy<'a>,
    #[serde(rename = "messageID")]
    message_id: Text<'a>,
    retry: RetryNotice<'a>,
}

/// From Cempala's plugin, as OpenCode retries in silence.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct RetryNotice<'a> {
    message: Text<'a>,
    status: Option<u16>,
    /// In Unix milliseconds.
    next: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    #[serde(rename = "messageID")]
    message_id: Text<'a>,
    /// OpenCode's own words to the model.
    synthetic: bool,
    text: Text<'a>,
    tool: Text<'a>,
    state: ToolState<'a>,
    reason: Text<'a>,
    tokens: Lazy<'a>,
    cost: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ToolState<'a> {
    input: Lazy<'a>,
    output: Lazy<'a>,
    error: Text<'a>,
    metadata: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ToolDetails<'a> {
    /// A command's exit code.
    exit: Option<i32>,
    /// Those that a patch changed.
    files: Vec<PatchedFile<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct PatchedFile<'a> {
    file_path: Text<'a>,
    r#type: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Fault<'a> {
    name: Text<'a>,
    data: Lazy<'a>,
    message: Text<'a>,
    #[serde(rename = "statusCode")]
    status: Option<u16>,
    #[serde(rename = "responseHeaders")]
    headers: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Headers<'a> {
    #[serde(rename = "retry-after")]
    retry_after: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input: u64,
    output: u64,
    reasoning: u64,
    cache: Cache,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cache {
    read: u64,
    write: u64,
}

impl Output {
    pub fn new(observed: Observed) -> Self {
        Self {
            observed,
            has_begun: false,
            step_has_tool: false,
            idle_steps: 0,
            summary_id: None,
            has_overflowed: false,
            is_idle: false,
            is_between_steps: false,
        }
    }

    fn is_summary(&self, part: &Part) -> bool {
        self.summary_id.as_deref() == Some(&part.message_id)
    }

    fn take_tool(&mut self, part: &Part) -> Signal {
        self.step_has_tool = true;
        let state = &part.state;
        let call = output::describe(&part.tool, state.input);
        self.observed.entries.extend(entries_of_tool(part, &call));
        if REFUSALS.iter().any(|words| state.error.contains(words)) {
            self.observed.deny(call.clone());
        }
        if let Some(command_or_path) = output::command_or_path(state.input) {
            if !state.error.is_empty() {
                self.observed.tool_finished(&call, &command_or_path, &state.error);
            } else if &*part.tool == "bash" {
                self.observed.command_ran();
                self.observed.tool_finished(&call, &command_or_path, &output::read::<Text>(state.output));
            }
        }
        Signal::Activity(call)
    }

    fn take_step(&mut self, part: &Part) {
        let Tokens { input, output, reasoning, cache } = output::read(part.tokens);
        self.observed.add_usage(Usage {
            input_tokens: input.saturating_add(cache.read).saturating_add(cache.write),
            cached_input_tokens: cache.read,
            output_tokens: output.saturating_add(reasoning),
            // It says 0 for a model whose price it does not know.
            cost_usd: part.cost.filter(|cost| *cost > 0.0),
        });
        let has_tool = std::mem::take(&mut self.step_has_tool);
        self.is_between_steps = has_tool;
        self.idle_steps = if has_tool { 0 } else { self.idle_steps.saturating_add(1) };
        if self.is_summary(part) {
            return;
        }
        // Some providers give the reason `stop` for a tool call, and others `tool-calls` for an answer.
        match (has_tool, &*part.reason) {
            (true, _) => self.observed.answer.tool_called(),
            (false, "stop") => self.observed.answer.end_turn(),
            (false, _) => self.observed.answer.expect(Joint::ContinuationOrRetry),
        }
        if &*part.reason == "stop" {
            self.observed.succeeded = true;
            self.observed.error = None;
        } else if &*part.reason == "length" && !has_tool {
            self.observed.fail(Failure::AgentError, "the model reached its output limit; resume_task can continue it");
        }
    }

    fn take_retry(&mut self, notice: &RetryNotice) -> Signal {
        self.observed.answer.expect(Joint::Retry);
        let status = notice.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        self.observed.retrying(Retry {
            failure: output::failure_of_status(notice.status),
            cause: format!("{}{status}", &*notice.message),
            at: notice.next as i64,
        })
    }

    fn take_error(&mut self, error: Lazy) {
        let fault: Fault = output::read(error);
        let Fault { message, status, headers, .. } = output::read(fault.data);
        let failure = match &*fault.name {
            "ProviderAuthError" => Failure::Auth,
            _ => output::failure_of_status(status),
        };
        let hint = if &*fault.name == "UnknownError" { " (it says this for an unknown model too)" } else { "" };
        self.observed.fail(failure, &format!("{}: {}{hint}", &*fault.name, &*message));
        self.has_overflowed = &*fault.name == "ContextOverflowError";
        let seconds = output::read::<Headers>(headers).retry_after.parse::<u32>().ok();
        self.observed.verdict.resets_at = seconds.map(|seconds| now() + i64::from(seconds) * 1000);
    }
}

/// OpenCode tells of a call only once it has ended.
fn entries_of_tool(part: &Part, call: &str) -> Vec<Entry> {
    let state = &part.state;
    let details: ToolDetails = output::read(state.metadata);
    let command_or_path = output::command_or_path(state.input).unwrap_or_default();
    match &*part.tool {
        "bash" => {
            let (output, end) = if state.error.is_empty() {
                let printed: Text = output::read(state.output);
                (printed.strip_prefix(NO_OUTPUT).unwrap_or(&printed).to_owned(), CommandEnd::of(details.exit))
            } else {
                (state.error.to_string(), CommandEnd::Failed)
            };
            vec![Entry::CommandEnded { id: String::new(), command: command_or_path, output, end }]
        }
        _ if !state.error.is_empty() => vec![Entry::ToolFailed { call: call.into(), error: state.error.to_string() }],
        "write" | "edit" | "multiedit" => vec![Entry::Edited(command_or_path)],
        "apply_patch" if !details.files.is_empty() => {
            let entry = |file: &PatchedFile| match &*file.r#type {
                "delete" => Entry::Deleted(file.file_path.to_string()),
                _ => Entry::Edited(file.file_path.to_string()),
            };
            details.files.iter().map(entry).collect()
        }
        _ => vec![Entry::Used(call.into())],
    }
}

impl Parser for Output {
    fn line(&mut self, line: &[u8]) -> Signal {
        if self.observed.verdict.unconfined {
            return Signal::Hopeless;
        }
        let line = String::from_utf8_lossy(line);
        let Some(event) = self.observed.event::<Event>(&line) else { return Signal::Nothing };
        self.has_begun = true;
        self.observed.conversation(&event.session_id);
        match &*event.r#type {
            "cempala_idle" => self.is_idle = true,
            "cempala_summary" => self.summary_id = Some(output::brief(&event.message_id)),
            "cempala_note" => self.observed.note(&event.part.text),
            "cempala_retry" => return self.take_retry(&event.retry),
            "step_start" => {
                self.is_between_steps = false;
                self.observed.succeeded = false;
                self.observed.retry = None;
            }
            "step_finish" => self.take_step(&event.part),
            "tool_use" => return self.take_tool(&event.part),
            "text" if !event.part.synthetic && !self.is_summary(&event.part) => {
                self.observed.answer.say(&event.part.text);
                self.observed.entries.push(Entry::Said(event.part.text.to_string()));
                return output::activity(&event.part.text);
            }
            "error" => self.take_error(event.error),
            _ => {}
        }
        if self.idle_steps >= MOST_IDLE_STEPS && !self.observed.succeeded {
            let cause = "it kept asking the model again, and got neither a tool call nor the end of an answer";
            self.observed.fail(Failure::AgentError, cause);
            return Signal::Hopeless;
        }
        if self.is_idle && self.observed.succeeded { Signal::Final } else { Signal::Nothing }
    }

    fn is_false_start(&self, stderr_tail: &str) -> bool {
        !self.has_begun && DATABASE_RACES.iter().any(|words| stderr_tail.contains(words))
    }

    fn take_entries(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.observed.entries)
    }

    fn position(&self) -> Position {
        Position { is_between_steps: self.is_between_steps, ..Position::default() }
    }

    fn finish(mut self: Box<Self>, exit_code: Option<i32>, stderr_tail: &str) -> Verdict {
        let observed = &mut self.observed;
        let gave_up = exit_code == Some(0) && !observed.succeeded && observed.error.is_none();
        if gave_up && !observed.verdict.denied_actions.is_empty() {
            observed.fail(Failure::Denied, "it was refused a tool, and gave no answer");
        }
        let has_recovered = self.has_overflowed && observed.succeeded && exit_code == Some(1);
        self.observed.finish(if has_recovered { Some(0) } else { exit_code }, stderr_tail)
    }
}
