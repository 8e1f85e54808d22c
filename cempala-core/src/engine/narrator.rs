//! Adds to a task's transcript what no agent prints: where an attempt begins, the check, and why one was cut short.

use super::Spec;
use crate::run::ExitRecord;
use crate::transcript::{CommandEnd, Entry, Writer};
use crate::{Agent, AttemptKind, Failure, Verification};

pub(super) struct Narrator {
    /// `None` if it cannot be opened, which an attempt then finds and reports too.
    transcript: Option<Writer>,
    attempts: usize,
}

impl Narrator {
    pub fn new(spec: &Spec) -> Self {
        Self { transcript: Writer::open(spec.folder.path(), &spec.cwd).ok(), attempts: 0 }
    }

    /// `messages` are those to the task that this turn is given.
    pub fn turn_begins(&mut self, agent: Agent, messages: Option<&str>) {
        self.attempt_begins(agent.as_str());
        if let Some(messages) = messages {
            self.add(Entry::Told(messages.to_owned()));
        }
    }

    pub fn turn_ended(&mut self, outcome: &ExitRecord) {
        if outcome.never_started || outcome.cancelled || outcome.verdict.failure == Some(Failure::Timeout) {
            self.add(Entry::Error(outcome.verdict.result.clone()));
        }
    }

    pub fn answer_rejected(&mut self, reason: String) {
        self.add(Entry::Error(reason));
    }

    pub fn check_begins(&mut self, command: &str) {
        self.attempt_begins(AttemptKind::Verify.as_str());
        self.add(Entry::CommandStarted { id: String::new(), command: command.to_owned() });
    }

    pub fn check_ended(&mut self, check: &Verification) {
        self.command_ended(&check.command, &check.output, check.exit_code);
    }

    pub fn set_up_begins(&mut self, command: &str) {
        self.note("Setting up the worktree.".into());
        self.add(Entry::CommandStarted { id: String::new(), command: command.to_owned() });
    }

    /// For a command that Cempala ran itself.
    pub fn command_ended(&mut self, command: &str, output: &str, exit_code: Option<i32>) {
        let end = exit_code.map_or(CommandEnd::Failed, CommandEnd::Exited);
        self.add(Entry::CommandEnded { id: String::new(), command: command.into(), output: output.into(), end });
    }

    pub fn note(&mut self, note: String) {
        self.add(Entry::Note(note));
    }

    fn attempt_begins(&mut self, what: &str) {
        self.attempts += 1;
        if self.attempts > 1 {
            self.add(Entry::Attempt { number: self.attempts, what: what.into() });
        }
    }

    fn add(&mut self, entry: Entry) {
        if let Some(transcript) = &mut self.transcript {
            transcript.add(entry);
        }
    }
}
