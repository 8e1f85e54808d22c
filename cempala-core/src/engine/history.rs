//! A task's attempts so far, and the one outcome that they add up to.

use super::Conversation;
use crate::agents::Verdict;
use crate::run::{ExitRecord, Labels};
use crate::{Agent, Attempt, AttemptKind, Failure, TaskStatus, Usage, Verification, VerificationStatus};

pub(super) enum PastAttempt {
    /// `labels` is `None` if it never started.
    Turn {
        agent: Agent,
        labels: Option<Labels>,
        outcome: ExitRecord,
    },
    /// The answer of a session that claimed the task and did the work itself.
    Reported(String),
    Check {
        verification: Verification,
        outcome: ExitRecord,
    },
    /// An agent that was not started, with the failure that stands if no other is.
    Skipped {
        agent: Agent,
        failure: Failure,
        reason: String,
    },
}

#[derive(Default)]
pub(super) struct History {
    entries: Vec<PastAttempt>,
    /// When the first attempt began, in Unix milliseconds.
    pub started_at: Option<i64>,
    /// What has changed since then, as far as it has been looked at.
    pub changed_files: Vec<String>,
    /// The messages to the task that an agent has been given.
    pub delivered: Option<String>,
}

impl History {
    pub fn push(&mut self, past: PastAttempt) {
        self.entries.push(past);
    }

    pub fn entries(&self) -> &[PastAttempt] {
        &self.entries
    }

    pub fn last(&self) -> Option<&PastAttempt> {
        self.entries.last()
    }

    pub fn has_asked(&self, wanted: Agent) -> bool {
        self.entries.iter().any(|past| match past {
            PastAttempt::Turn { agent, .. } | PastAttempt::Skipped { agent, .. } => *agent == wanted,
            PastAttempt::Reported(_) | PastAttempt::Check { .. } => false,
        })
    }

    /// How often a check has failed or an answer has not fitted its schema.
    pub fn rejections(&self) -> usize {
        let is_rejection = |past: &&PastAttempt| match past {
            PastAttempt::Check { verification, .. } => verification.status == VerificationStatus::Failed,
            PastAttempt::Turn { outcome, .. } => outcome.verdict.failure == Some(Failure::OutputSchema),
            _ => false,
        };
        self.entries.iter().filter(is_rejection).count()
    }

    /// That of the latest agent, if it left one.
    pub fn conversation(&self) -> Option<(Agent, Conversation)> {
        let (latest, _) = self.turns().next_back()?;
        let own_turns = || self.turns().rev().take_while(move |(agent, _)| *agent == latest);
        let id = own_turns().find_map(|(_, outcome)| outcome.verdict.conversation.clone())?;
        let usage_so_far = own_turns().find_map(|(_, outcome)| outcome.verdict.usage_so_far);
        Some((latest, Conversation { id, usage_so_far }))
    }

    fn turns(&self) -> impl DoubleEndedIterator<Item = (Agent, &ExitRecord)> {
        self.entries.iter().filter_map(|past| match past {
            PastAttempt::Turn { agent, outcome, .. } => Some((*agent, outcome)),
            _ => None,
        })
    }

    /// The task's outcome, were it to end now.
    pub fn outcome(&self) -> ExitRecord {
        let mut whole = ExitRecord { started_at: self.started_at, never_started: true, ..ExitRecord::default() };
        for past in &self.entries {
            match past {
                PastAttempt::Turn { agent, labels, outcome } => add_turn(&mut whole, *agent, *labels, outcome),
                PastAttempt::Reported(answer) => whole.verdict.result.clone_from(answer),
                PastAttempt::Check { verification, outcome } => add_check(&mut whole, verification, outcome),
                PastAttempt::Skipped { reason, .. } => add_note(&mut whole, reason),
            }
        }
        if let Some((_, conversation)) = self.conversation() {
            whole.verdict.conversation = Some(conversation.id);
            whole.verdict.usage_so_far = conversation.usage_so_far;
        }
        if whole.attempts.is_empty()
            && let Some(PastAttempt::Skipped { failure, reason, .. }) = self.entries.first()
        {
            whole.verdict.failure = Some(*failure);
            whole.verdict.result = format!("No agent could be started. {reason}");
        }
        whole
    }
}

/// A turn's answer takes the place of any before it, and of any check of the earlier work.
fn add_turn(whole: &mut ExitRecord, agent: Agent, labels: Option<Labels>, turn: &ExitRecord) {
    if let Some(earlier) = whole.agent
        && earlier != agent
        && let Some(failure) = whole.verdict.failure
    {
        let cause = whole.verdict.result.lines().next().unwrap_or_default();
        let note = format!(
            "{} took over from {} after `{failure}`: {}",
            agent.title(),
            earlier.title(),
            crate::text::clip(cause, 300)
        );
        add_note(whole, &note);
    }
    add_facts(whole, AttemptKind::Agent, Some(agent), turn, turn.verdict.failure);
    let verdict = &mut whole.verdict;
    *verdict = Verdict {
        notes: std::mem::take(&mut verdict.notes),
        denied_actions: std::mem::take(&mut verdict.denied_actions),
        usage: Usage::sum(verdict.usage, turn.verdict.usage),
        unconfined: verdict.unconfined || turn.verdict.unconfined,
        ..turn.verdict.clone()
    };
    whole.verification.take_if(|check| check.status != VerificationStatus::Failed);
    whole.agent = Some(agent);
    if !turn.never_started {
        whole.labels = Labels::weaker(whole.labels, labels);
    }
    whole.never_started &= turn.never_started;
    whole.exit_code = turn.exit_code;
    whole.exit_code_inferred = turn.exit_code_inferred;
}

fn add_check(whole: &mut ExitRecord, verification: &Verification, check: &ExitRecord) {
    let failure = match verification.status {
        VerificationStatus::Failed => Some(Failure::Verify),
        _ => check.verdict.failure.filter(|failure| *failure == Failure::Timeout),
    };
    add_facts(whole, AttemptKind::Verify, None, check, failure);
    if verification.status == VerificationStatus::Inconclusive {
        if !check.cancelled
            && let Some(attempt) = whole.attempts.last_mut()
        {
            attempt.status = TaskStatus::Failed;
        }
        let cause = verification.output.lines().next().unwrap_or_default();
        add_note(whole, &format!("The work was not verified: {cause}"));
    }
    let reason = match failure {
        _ if check.cancelled => Some("The run was cancelled during its check.".to_owned()),
        Some(Failure::Verify) => Some(format!(
            "The check failed{}; see verification. Continue with resume_task, or raise retries.",
            verification.exit_code.map(|code| format!(" with exit code {code}")).unwrap_or_default()
        )),
        Some(_) => Some("The check was stopped at the task's deadline; raise timeout_seconds.".to_owned()),
        None => None,
    };
    if let Some(reason) = reason {
        whole.verdict = std::mem::take(&mut whole.verdict).cut_short(failure, &reason);
    }
    whole.verification = Some(verification.clone());
}

/// What adds up over all attempts.
fn add_facts(
    whole: &mut ExitRecord,
    kind: AttemptKind,
    agent: Option<Agent>,
    attempt: &ExitRecord,
    failure: Option<Failure>,
) {
    let status = ending_status(attempt, failure);
    let duration_ms = attempt.duration_ms;
    whole.attempts.push(Attempt {
        kind,
        agent,
        status,
        failure,
        duration_ms: duration_ms.unwrap_or(0),
        usage: attempt.verdict.usage,
    });
    if let Some(duration_ms) = duration_ms {
        whole.duration_ms = Some(whole.duration_ms.unwrap_or(0).saturating_add(duration_ms));
    }
    whole.cancelled = attempt.cancelled;
    for note in &attempt.verdict.notes {
        add_note(whole, note);
    }
    for action in &attempt.verdict.denied_actions {
        if !whole.verdict.denied_actions.contains(action) {
            whole.verdict.denied_actions.push(action.clone());
        }
    }
    whole.add_changed_files(attempt.changed_files.iter().flatten().cloned());
}

/// How an attempt or a whole task ended. A cancellation comes before any `failure`.
pub(super) fn ending_status(record: &ExitRecord, failure: Option<Failure>) -> TaskStatus {
    if record.cancelled {
        TaskStatus::Cancelled
    } else if failure.is_some() {
        TaskStatus::Failed
    } else {
        TaskStatus::Completed
    }
}

fn add_note(whole: &mut ExitRecord, note: &str) {
    if !whole.verdict.notes.iter().any(|known| known == note) {
        whole.verdict.notes.push(note.to_owned());
    }
}
