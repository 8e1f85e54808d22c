//! What the supervisor learns from a CLI's output.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::WorkRequest;
use crate::transcript::Entry;
use crate::{Failure, TEXT_LIMIT, Usage, text};

/// Reads one CLI's standard output as it arrives, in bounded memory.
pub(crate) trait Parser: Send {
    /// Comes first, for a launch that has a work request.
    fn begin(&mut self, _work_request: &WorkRequest) {}

    /// Takes one line, without its newline. It can be any bytes.
    fn line(&mut self, line: &[u8]) -> Signal;

    /// Tells it, now and then, how long the CLI has run.
    fn tick(&mut self, _age: Duration) -> Signal {
        Signal::Nothing
    }

    /// The lines that a CLI with a work request is now to be sent.
    fn take_input(&mut self) -> Vec<String> {
        Vec::new()
    }

    /// What the lines since the last call add to the transcript.
    fn take_entries(&mut self) -> Vec<Entry>;

    /// Whether a CLI that has exited did nothing, for a passing reason, and should be started again.
    fn is_false_start(&self, _stderr_tail: &str) -> bool {
        false
    }

    fn position(&self) -> Position {
        Position::default()
    }

    /// A message as a line of input, for a CLI that reads on after its prompt.
    fn input_line(&self, _message: &str) -> Option<String> {
        None
    }

    /// Answers a CLI that [asks for messages](Position::asks_for_messages), and waits to hear even that there are none.
    fn give_messages(&mut self, _text: Option<&str>) {}

    /// The outcome. `exit_code` is `None` where Cempala stopped the CLI, or did not wait for its exit.
    fn finish(self: Box<Self>, exit_code: Option<i32>, stderr_tail: &str) -> Verdict;
}

/// Where the agent is in its turn, as far as a message to it is concerned.
#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    /// No command is running, and all that it has done is in its conversation: it can be stopped and resumed.
    pub is_between_steps: bool,
    /// It has asked whether a message waits, and has had no answer yet.
    pub asks_for_messages: bool,
    /// How many messages after the prompt it has taken into its conversation.
    pub messages_taken: usize,
    pub has_answered: bool,
}

/// What a line means to the supervisor.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Nothing,
    /// What the agent is doing now, in a short line.
    Activity(String),
    /// The agent has answered, but something that it left running keeps its CLI alive. New activity takes this back.
    Lingering,
    /// Nothing more can follow, so a trailing exit need not be awaited.
    Final,
    /// The run cannot succeed, as with an expired sign-in: stop it now.
    Hopeless,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Verdict {
    /// The answer, or the error and the next step.
    pub result: String,
    /// What the agent had said, where `result` is not its answer.
    pub partial_answer: Option<String>,
    pub failure: Option<Failure>,
    /// When the provider's limit ends, in Unix milliseconds, if the failure is `Quota` and the CLI told.
    pub resets_at: Option<i64>,
    pub conversation: Option<String>,
    pub denied_actions: Vec<String>,
    /// This run's own.
    pub usage: Option<Usage>,
    /// The CLI's running totals, which a follow-up's parser is given to subtract.
    pub usage_so_far: Option<Usage>,
    pub notes: Vec<String>,
    /// The output showed that the planned sandbox was not in force.
    pub unconfined: bool,
}

impl Verdict {
    /// The verdict on a run that Cempala stopped. `failure` is `None` for a cancellation.
    pub fn cut_short(self, failure: Option<Failure>, reason: &str) -> Self {
        let partial_answer = Some(self.words().to_owned());
        Self { result: reason.to_owned(), partial_answer, failure, resets_at: None, ..self }
    }

    /// The verdict on a turn that Cempala stopped only to resume it.
    pub fn interrupted(self) -> Self {
        Self { result: self.words().to_owned(), partial_answer: None, failure: None, resets_at: None, ..self }
    }

    /// The verdict at the deadline, where more time would not help a run that is held up by its provider's limit.
    pub fn timed_out(mut self, timeout: Duration) -> Self {
        let stopped = format!("The run was stopped at its deadline of {timeout:?}");
        if self.failure == Some(Failure::Quota) {
            self.notes.push(format!("{stopped}."));
            return self;
        }
        let reason = format!("{stopped}; raise timeout_seconds, or continue it with resume_task.");
        self.cut_short(Some(Failure::Timeout), &reason)
    }

    /// The task's result.
    pub fn text(&self) -> String {
        if self.partial_answer.is_some() { self.words_after(&self.result) } else { self.result.clone() }
    }

    /// `reason`, and then what the agent had said, as far as a task's result has room for it.
    pub fn words_after(&self, reason: &str) -> String {
        if self.words().is_empty() {
            return reason.to_owned();
        }
        let whole = format!("{reason}\n\nWhat it had said:\n{}", self.words());
        if whole.len() <= TEXT_LIMIT {
            return whole;
        }
        let cut = "…\nThe rest is in output_file.";
        format!("{}{cut}", text::head(&whole, TEXT_LIMIT - cut.len()))
    }

    /// What the agent said, without Cempala's own words.
    pub fn words(&self) -> &str {
        match &self.partial_answer {
            Some(words) => words,
            None if self.failure.is_some() => "",
            None => &self.result,
        }
    }
}
