//! What the supervisor learns from a CLI's output.

use serde::{Deserialize, Serialize};

use crate::{Failure, Usage};

/// Reads one CLI's standard output as it arrives, in bounded memory.
pub(crate) trait Parser: Send {
    /// Takes one line, without its newline. It can be any bytes.
    fn line(&mut self, line: &[u8]) -> Signal;

    /// The outcome. `exit_code` is `None` where Cempala stopped the CLI, or did not wait for its exit.
    fn finish(self: Box<Self>, exit_code: Option<i32>, stderr_tail: &str) -> Verdict;
}

/// What a line means to the supervisor.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Nothing,
    /// What the agent is doing now, in a short line.
    Activity(String),
    /// Nothing more can follow, so a trailing exit need not be awaited.
    Final,
    /// The run cannot succeed, as with an expired sign-in: stop it now.
    Hopeless,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Verdict {
    /// The answer, or the error and the next step.
    pub result: String,
    pub failure: Option<Failure>,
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
