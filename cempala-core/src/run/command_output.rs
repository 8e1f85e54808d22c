//! Reads a plain command's output, of which only the end is kept.

use crate::agents::{Parser, Signal, Verdict};
use crate::sandbox::Explainer;
use crate::text;
use crate::transcript::Entry;

/// Enough for a test runner's summary and its last failures.
const KEPT_BYTES: usize = 4000;
const MOST_NOTES: usize = 3;

pub(super) struct CommandOutput {
    end: String,
    explainer: Option<Explainer>,
}

impl CommandOutput {
    pub fn new(explainer: Option<Explainer>) -> Self {
        Self { end: String::new(), explainer }
    }
}

impl Parser for CommandOutput {
    fn line(&mut self, line: &[u8]) -> Signal {
        self.end.push_str(&String::from_utf8_lossy(&line[line.len().saturating_sub(KEPT_BYTES)..]));
        self.end.push('\n');
        if self.end.len() > 4 * KEPT_BYTES {
            self.end = text::tail(&self.end, KEPT_BYTES).to_owned();
        }
        Signal::Nothing
    }

    // A check goes into the transcript as one command, once its exit code is known.
    fn take_entries(&mut self) -> Vec<Entry> {
        Vec::new()
    }

    fn finish(self: Box<Self>, exit_code: Option<i32>, stderr_tail: &str) -> Verdict {
        let result = text::tail(format!("{}{stderr_tail}", self.end).trim_end(), KEPT_BYTES).to_owned();
        let mut notes = Vec::new();
        if exit_code != Some(0)
            && let Some(explainer) = &self.explainer
        {
            for stop in explainer.explain("", &result).iter().take(MOST_NOTES) {
                notes.push(format!("During the check, the sandbox stopped {}; {}.", stop.what, stop.cure));
            }
        }
        Verdict { notes, result, ..Verdict::default() }
    }
}
