//! What a parser has learned of a run so far, and the verdict that follows from it.

use serde::Deserialize;

use super::answer::Answer;
use super::output::{LINE_LENGTH, activity, brief};
use super::{Signal, Verdict};
use crate::sandbox::Explainer;
use crate::text::{clip, without_colours};
use crate::transcript::Entry;
use crate::{Agent, Failure, Usage, now};

const MOST_DENIALS: usize = 20;
const MOST_NOTES: usize = 10;
const ERROR_LENGTH: usize = 2000;
/// A limit on requests a minute is worth waiting out. A longer wait is the caller's to decide on.
const LONGEST_WAIT_MS: i64 = 120_000;
/// A provider refuses quickly, so a retry that has not been refused by then is being answered.
const REFUSAL_TIME_MS: i64 = 5000;

/// A request that the provider failed, and that the CLI means to make again.
pub(super) struct Retry {
    pub failure: Failure,
    pub cause: String,
    /// When, in Unix milliseconds.
    pub at: i64,
}

/// What has been learned of a run so far.
pub(super) struct Observed {
    agent: Agent,
    pub usage_before: Usage,
    pub answer: Answer,
    pub verdict: Verdict,
    /// For the transcript. The supervisor takes them after each line.
    pub entries: Vec<Entry>,
    /// The CLI has said that its turn ended well.
    pub succeeded: bool,
    pub error: Option<(Failure, String)>,
    /// Set until the model is heard from again.
    pub retry: Option<Retry>,
    /// The last line that was no event, which may be all that explains a failure.
    stray: String,
    denials: usize,
    /// Present where a sandbox holds the run.
    explainer: Option<Explainer>,
}

impl Observed {
    pub fn new(agent: Agent, usage_before: Option<Usage>, explainer: Option<Explainer>) -> Self {
        Self {
            agent,
            usage_before: usage_before.unwrap_or_default(),
            answer: Answer::default(),
            verdict: Verdict::default(),
            entries: Vec::new(),
            succeeded: false,
            error: None,
            retry: None,
            stray: String::new(),
            denials: 0,
            explainer,
        }
    }

    pub fn event<'a, T: Deserialize<'a>>(&mut self, line: &'a str) -> Option<T> {
        let event = if line.trim_start().starts_with('{') { serde_json::from_str(line).ok() } else { None };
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

    pub fn fail(&mut self, failure: Failure, message: &str) {
        let message = clip(message.trim(), ERROR_LENGTH);
        self.entries.push(Entry::Error(message.clone()));
        self.error = Some((failure, message));
    }

    /// Lets the CLI try again, unless the provider has asked for a long wait.
    pub fn retrying(&mut self, retry: Retry) -> Signal {
        if retry.at.saturating_sub(now()) > LONGEST_WAIT_MS {
            self.fail(Failure::Quota, &retry.cause);
            self.verdict.resets_at = Some(retry.at);
            return Signal::Hopeless;
        }
        let news = format!("retrying: {}", clip(&retry.cause, ERROR_LENGTH));
        let signal = activity(&news);
        self.entries.push(Entry::Error(news));
        self.retry = Some(retry);
        signal
    }

    /// `notice` is the CLI's own account of why.
    pub fn model_changed(&mut self, notice: &str) {
        self.note(&format!("{} changed models: {}", self.agent.title(), brief(notice)));
    }

    pub fn note(&mut self, note: &str) {
        let note = clip(note, 500);
        if self.verdict.notes.len() < MOST_NOTES && !self.verdict.notes.contains(&note) {
            self.verdict.notes.push(note);
        }
    }

    pub fn deny(&mut self, action: String) {
        if !self.verdict.denied_actions.contains(&action) {
            self.denials += 1;
            if self.denials <= MOST_DENIALS {
                self.verdict.denied_actions.push(action);
            }
        }
    }

    /// Call it when a shell command has succeeded, and so surely ran.
    pub fn command_ran(&mut self) {
        if self.explainer.as_ref().is_some_and(Explainer::was_bypassed) {
            self.verdict.unconfined = true;
            self.fail(Failure::SandboxUnavailable, "it ran a command outside the sandbox, so Cempala stopped it");
        }
    }

    /// Takes each finished shell command, whatever its exit code, and each failed call of a file tool. `call` is its
    /// short description, and `output` is what the command printed, or the tool's error.
    pub fn tool_finished(&mut self, call: &str, command_or_path: &str, output: &str) {
        let Some(explainer) = &self.explainer else { return };
        for stop in explainer.explain(command_or_path, output) {
            self.deny(format!("{call} (the sandbox stopped {}; {})", brief(&stop.what), brief(&stop.cure)));
            self.note(&format!("The sandbox stopped {}; {}.", brief(&stop.what), brief(&stop.cure)));
        }
    }

    pub fn add_usage(&mut self, more: Usage) {
        self.verdict.usage = Some(self.verdict.usage.unwrap_or_default().plus(more));
    }

    /// For a CLI that counts from the start of the conversation.
    pub fn set_running_totals(&mut self, totals: Usage) {
        let has_restarted_count = totals.input_tokens < self.usage_before.input_tokens;
        let before = if has_restarted_count { Usage::default() } else { self.usage_before };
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
        let agent = self.agent;
        let title = agent.title();
        if self.denials > MOST_DENIALS {
            self.verdict.notes.push(format!("denied_actions lists {MOST_DENIALS} of {} refusals.", self.denials));
        }
        self.verdict.usage_so_far = self.verdict.usage_so_far.or(Some(self.usage_before));
        let Some((failure, cause)) = self.cause_of_failure(exit_code, stderr_tail) else {
            if self.answer.is_missing() {
                let note = "The agent ended without a final message, so its work may be unfinished.";
                self.verdict.notes.push(note.into());
            }
            return Verdict { result: self.answer.whole(), resets_at: None, ..self.verdict };
        };
        let resets_at = self.verdict.resets_at.filter(|_| failure == Failure::Quota);
        let advice = match resets_at {
            Some(at) => format!(
                "The provider's limit resets at {}. Wait until then, or choose another model or agent.",
                crate::text::moment(at)
            ),
            None => next_step(self.agent, failure),
        };
        let result = format!("{title} failed: {cause}\n{advice}");
        let partial_answer = Some(self.answer.all_said());
        Verdict { result, partial_answer, failure: Some(failure), resets_at, ..self.verdict }
    }

    fn cause_of_failure(&mut self, exit_code: Option<i32>, stderr_tail: &str) -> Option<(Failure, String)> {
        if self.error.is_some() {
            return self.error.take();
        }
        if self.succeeded && matches!(exit_code, None | Some(0)) {
            let cause = "the model's reply was empty: it said nothing, and did nothing";
            return self.answer.is_blank().then(|| (Failure::AgentError, cause.into()));
        }
        if exit_code.is_none()
            && let Some(retry) = self.retry.take()
            && now() < retry.at.saturating_add(REFUSAL_TIME_MS)
        {
            let cause = clip(&retry.cause, ERROR_LENGTH);
            if retry.failure == Failure::Quota {
                return Some((Failure::Quota, cause));
            }
            self.verdict.notes.push(format!("It was retrying a request to its provider: {cause}"));
        }
        let ending = match exit_code {
            Some(0) => "it ended without a final answer".into(),
            Some(code) => format!("it exited with code {code}"),
            None => "it was stopped before its final answer".into(),
        };
        // Anything can be on standard error, so it explains a failure but says nothing of the provider.
        let mut said = last_words(stderr_tail);
        if said.is_empty() {
            said = std::mem::take(&mut self.stray);
        }
        let failure = if said.starts_with("bwrap:") { Failure::SandboxUnavailable } else { Failure::AgentError };
        Some((failure, if said.is_empty() { ending } else { format!("{ending}: {said}") }))
    }
}

fn next_step(agent: Agent, failure: Failure) -> String {
    let profile = agent.profile();
    match failure {
        Failure::Auth if profile.sign_in_command.is_empty() => {
            format!("Sign in to {agent} in a terminal, or correct its API key.")
        }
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
    let end = &stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(ERROR_LENGTH))..];
    without_colours(end).trim().to_owned()
}
