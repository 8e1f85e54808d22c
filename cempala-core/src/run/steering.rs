//! Brings a task's messages to its agent while that works.
//!
//! A CLI that goes on reading its input is given them there, and one that asks for them gets them as the answer. Any other
//! is stopped between two steps, and the task's next attempt resumes it with them.

use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use super::mailbox::{Mailbox, Messages};
use super::recorder::Reading;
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

    /// Does what is due for a CLI that takes messages while it works.
    pub fn pass_on_messages(&mut self, reading: &mut Reading) {
        let Some(parser) = reading.parser() else { return };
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
        } else if position.asks_for_messages {
            reading.give_messages(self.take_waiting().as_deref());
        } else if self.input.is_some() {
            let line = self.take_waiting().and_then(|text| parser.input_line(&text));
            if let (Some(input), Some(line)) = (&self.input, line) {
                let _cli_has_gone = input.send(line);
            }
        }
    }

    /// What to send the CLI now: nothing until it has confirmed what it was sent last.
    fn take_waiting(&mut self) -> Option<String> {
        if self.unconfirmed.is_some() {
            return None;
        }
        let messages = self.mailbox.waiting();
        let text = messages.text()?;
        self.unconfirmed = Some(messages);
        Some(text)
    }

    /// Whether now is the time to stop a CLI that takes no messages while it works.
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
