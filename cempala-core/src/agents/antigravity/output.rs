//! Reads `agy --output-format stream-json`.

use serde::Deserialize;

use crate::agents::answer::{Answer, Joint};
use crate::agents::observed::Observed;
use crate::agents::output::{self, Lazy, Text};
use crate::agents::{Parser, Position, Signal, Verdict};
use crate::transcript::{CommandEnd, Entry};
use crate::{Failure, Usage, now};

/// How its own errors begin, in releases that print no `AGY_ERROR` line.
const OPENINGS: [(&str, Failure); 3] = [
    ("authentication failed", Failure::Auth),
    ("Individual quota reached", Failure::Quota),
    ("You have exhausted your capacity", Failure::Quota),
];
const EDIT_TOOLS: [&str; 3] = ["write_to_file", "replace_file_content", "multi_replace_file_content"];

pub(in crate::agents) struct Output {
    observed: Observed,
    is_between_steps: bool,
}

/// An event, or the body that one holds under its own name.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    event: Text<'a>,
    conversation_id: Text<'a>,
    step_update: Lazy<'a>,
    text_delta: Text<'a>,
    tool_name: Text<'a>,
    tool_info: Lazy<'a>,
    state: Text<'a>,
    result: Lazy<'a>,
    status: Text<'a>,
    response: Text<'a>,
    error: Lazy<'a>,
    finished_reason: Text<'a>,
    denied_actions: Lazy<'a>,
    usage: Option<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Tool<'a> {
    parameters: Parameters<'a>,
    output: Text<'a>,
    error: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", bound(deserialize = "'de: 'a"))]
struct Parameters<'a> {
    command_line: Text<'a>,
    #[serde(alias = "AbsolutePath")]
    target_file: Text<'a>,
}

/// What follows `AGY_ERROR:` on standard error.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ProviderError<'a> {
    status: Text<'a>,
    short_error: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
}

impl Output {
    pub fn new(observed: Observed) -> Self {
        Self { observed, is_between_steps: false }
    }

    fn take_step(&mut self, step: &Event) -> Signal {
        self.is_between_steps = !step.tool_name.is_empty() && &*step.state == "DONE";
        if step.tool_name.is_empty() {
            self.observed.answer.expect(Joint::Continuation);
            self.observed.answer.say(&step.text_delta);
            self.observed.entries.push(Entry::SaidPiece(step.text_delta.to_string()));
            return Signal::Nothing;
        }
        self.observed.answer.tool_called();
        self.observed.entries.extend(entry_of_tool(step));
        let Tool { parameters: Parameters { command_line, target_file }, output, error } = output::read(step.tool_info);
        let subject = if command_line.is_empty() { &target_file } else { &command_line };
        let call = output::brief(&format!("{}: {}", &*step.tool_name, &**subject));
        if error.is_some() && !subject.is_empty() {
            self.observed.tool_finished(&call, subject, &words(error));
        } else if &*step.state == "DONE" && !command_line.is_empty() {
            self.observed.tool_finished(&call, subject, &output);
        }
        output::activity(&step.tool_name)
    }

    fn take_result(&mut self, result: &Event) {
        let observed = &mut self.observed;
        observed.conversation(&result.conversation_id);
        if !result.response.trim().is_empty() {
            if observed.answer.is_missing() {
                observed.entries.push(Entry::Said(result.response.to_string()));
            }
            observed.answer = Answer::default();
            observed.answer.say(&result.response);
        }
        if let Some(Tokens { input_tokens, output_tokens }) = result.usage {
            observed.set_running_totals(Usage { input_tokens, output_tokens, ..Usage::default() });
        }
        for action in output::read::<Vec<Lazy>>(result.denied_actions) {
            observed.deny(output::brief(&words(action)));
        }
        match (&*result.status, &*result.finished_reason) {
            (_, "print_timeout") => observed.fail(Failure::Timeout, "it reached its own time limit"),
            ("WAITING" | "RUNNING", _) => {}
            ("SUCCESS", reason) if !matches!(reason, "interrupted" | "error") => observed.succeeded = true,
            (status, reason) => {
                let mut error = words(result.error);
                if error.is_empty() {
                    error = format!("it ended with status {status} {reason}");
                }
                let known = OPENINGS.iter().find(|(opening, _)| error.starts_with(opening));
                self.fail(known.map_or(Failure::AgentError, |(_, failure)| *failure), &error);
            }
        }
    }

    fn take_provider_error(&mut self, json: &str) {
        let error: ProviderError = serde_json::from_str(json).unwrap_or_default();
        let failure = match &*error.status {
            "RESOURCE_EXHAUSTED" => Failure::Quota,
            "UNAUTHENTICATED" => Failure::Auth,
            _ => return,
        };
        self.fail(failure, if error.short_error.is_empty() { json } else { &error.short_error });
    }

    fn fail(&mut self, failure: Failure, error: &str) {
        self.observed.fail(failure, error);
        self.observed.verdict.resets_at = reset_time(error).or(self.observed.verdict.resets_at);
    }
}

/// A call has an update for each change of its state, and none gives an exit code.
fn entry_of_tool(step: &Event) -> Option<Entry> {
    let Tool { parameters: Parameters { command_line, target_file }, output, error } = output::read(step.tool_info);
    let is_done = &*step.state == "DONE";
    if !command_line.is_empty() {
        let (id, command) = (command_line.to_string(), command_line.to_string());
        return Some(match error {
            Some(_) => Entry::CommandEnded { id, command, output: words(error), end: CommandEnd::Failed },
            None if is_done => {
                Entry::CommandEnded { id, command, output: output.to_string(), end: CommandEnd::Unknown }
            }
            None => Entry::CommandStarted { id, command },
        });
    }
    let call = output::brief(format!("{}: {}", &*step.tool_name, &*target_file).trim_end_matches(": "));
    match error {
        Some(_) => Some(Entry::ToolFailed { call, error: words(error) }),
        None if !is_done => None,
        None if EDIT_TOOLS.contains(&&*step.tool_name) => Some(Entry::Edited(target_file.to_string())),
        None => Some(Entry::Used(call)),
    }
}

/// Reads "Resets in 2h26m13s." or "will reset after 2h0m0s."
fn reset_time(error: &str) -> Option<i64> {
    let (_, rest) = error.split_once("Resets in ").or_else(|| error.split_once("reset after "))?;
    let wait: jiff::SignedDuration = rest.split('.').next()?.parse().ok()?;
    now().checked_add(wait.as_millis().try_into().ok()?)
}

/// A string's text, or any other value's JSON.
fn words(value: Lazy) -> String {
    let json = value.map(|value| value.get()).unwrap_or_default();
    if json.starts_with('"') { output::read::<Text>(value).to_string() } else { json.to_owned() }
}

impl Parser for Output {
    // Never `Final`: only its exit and standard error tell an empty answer from a silent refusal.
    fn line(&mut self, line: &[u8]) -> Signal {
        let line = String::from_utf8_lossy(line);
        let Some(event) = self.observed.event::<Event>(&line) else { return Signal::Nothing };
        self.observed.conversation(&event.conversation_id);
        match &*event.event {
            "step_update" if event.step_update.is_some() => return self.take_step(&output::read(event.step_update)),
            "step_update" => return self.take_step(&event),
            "result" => self.take_result(&output::read(event.result)),
            "" if !event.status.is_empty() => self.take_result(&event),
            _ => {}
        }
        Signal::Nothing
    }

    fn take_entries(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.observed.entries)
    }

    fn position(&self) -> Position {
        Position { is_between_steps: self.is_between_steps, ..Position::default() }
    }

    fn finish(mut self: Box<Self>, exit_code: Option<i32>, stderr_tail: &str) -> Verdict {
        let provider_error = stderr_tail.lines().rev().find_map(|line| line.strip_prefix("AGY_ERROR: "));
        if let Some(json) = provider_error
            && !self.observed.succeeded
        {
            self.take_provider_error(json);
        }
        let observed = &mut self.observed;
        if stderr_tail.contains("--mode plan has no effect") {
            observed.verdict.notes.push("Antigravity said that its plan mode had no effect, so it could write.".into());
        }
        let refusal = stderr_tail.lines().find(|line| line.contains("auto-denied"));
        if let Some(refusal) = refusal {
            observed.deny(output::brief(refusal));
        }
        if observed.succeeded && observed.answer.is_missing() && !observed.verdict.denied_actions.is_empty() {
            observed.fail(Failure::Denied, refusal.unwrap_or("it was refused a tool, and gave no answer"));
        } else if exit_code == Some(2) && observed.error.is_none() {
            observed.verdict.notes.push("Antigravity refused its command line; Cempala needs 1.1.15 or later.".into());
        }
        self.observed.finish(exit_code, stderr_tail)
    }
}
