//! Brings a task's messages to its agent while that works.
//!
//! A CLI that goes on reading its input is given them there. Any other is stopped between two steps, and the task's next
//! attempt resumes it with them.

use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use super::mailbox::{Mailbox, Messages};
use crate::agents::Parser;

/// Codex tells of a command's end before it has saved the output. Stopped at once, it would forget that the command ran.
const TIME_TO_SAVE: Duration = Duration::from_millis(500);

pub(super) struct Steering {
    mailbox: Mailbox,
    /// The CLI's standard input, for as long as that is open.
    input: Option<Sender<String>>,
    can_be_written_to: bool,
    /// What the CLI has been sent and has yet to confirm. The next attempt delivers it if the CLI never does.
    unconfirmed: Option<Messages>,
    confirmed: usize,
    /// When a message was first seen to wait between two steps.
    paused_at: Option<Instant>,
}

impl Steering {
    pub fn new(mailbox: Mailbox, input: Option<Sender<String>>) -> Self {
        Self { mailbox, can_be_written_to: input.is_some(), input, unconfirmed: None, confirmed: 0, paused_at: None }
    }

    /// Does what is due for a CLI that reads on.
    pub fn write_messages(&mut self, parser: &dyn Parser) {
        let position = parser.position();
        if position.messages_taken > self.confirmed
            && let Some(messages) = self.unconfirmed.take()
        {
            self.mailbox.mark_delivered(&messages);
            self.confirmed += 1;
        }
        if position.has_answered {
            // It would wait for more input for ever.
            self.input = None;
        }
        if let (Some(input), None) = (&self.input, &self.unconfirmed) {
            let messages = self.mailbox.waiting();
            if let Some(line) = messages.text().and_then(|text| parser.input_line(&text)) {
                let _cli_has_gone = input.send(line);
                self.unconfirmed = Some(messages);
            }
        }
    }

    /// Whether now is the time to stop a CLI that does not read on.
    pub fn must_interrupt(&mut self, parser: &dyn Parser) -> bool {
        let is_between_steps = parser.position().is_between_steps;
        if let Some(paused_at) = self.paused_at {
            // The start of the next step shows that the last one was saved.
            return !is_between_steps || paused_at.elapsed() >= TIME_TO_SAVE;
        }
        if !self.can_be_written_to && is_between_steps && self.mailbox.waiting().text().is_some() {
            self.paused_at = Some(Instant::now());
        }
        false
    }
}
