//! Decides a task's next step. It reads nothing and starts nothing.

use super::history::{History, PastAttempt};
use super::{Spec, Turn, prompts};
use crate::run::ExitRecord;
use crate::{Agent, Failure, Verification, VerificationStatus};

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Agent(Turn),
    Verify,
    Settle,
}

/// `agent` is the one that the task asks for, if any. `messages` have been sent to the task and not yet delivered.
pub(super) fn advance(spec: &Spec, agent: Option<Agent>, history: &History, messages: Option<&str>) -> Step {
    let situation = Situation { spec, first_agent: agent, history, has_messages: messages.is_some() };
    let mut step = situation.next_step().unwrap_or(Step::Settle);
    if let Step::Agent(turn) = &mut step
        && let Some(messages) = messages
    {
        turn.prompt = format!("{}\n\n{messages}", turn.prompt).trim_start().to_owned();
    }
    step
}

/// Its methods give `None` where there is nothing more to try.
struct Situation<'a> {
    spec: &'a Spec,
    first_agent: Option<Agent>,
    history: &'a History,
    has_messages: bool,
}

impl Situation<'_> {
    fn next_step(&self) -> Option<Step> {
        match self.history.last() {
            None => Some(Step::Agent(self.spec.first_turn(self.first_agent?))),
            Some(PastAttempt::Skipped { .. }) => self.fall_back(),
            Some(PastAttempt::Turn { outcome, .. }) => self.after_turn(outcome),
            Some(PastAttempt::Reported(_)) => Some(Step::Verify),
            Some(PastAttempt::Check { verification, outcome }) => self.after_check(verification, outcome),
        }
    }

    fn after_turn(&self, outcome: &ExitRecord) -> Option<Step> {
        if outcome.cancelled {
            return None;
        }
        match outcome.verdict.failure {
            Some(Failure::Quota | Failure::Auth | Failure::CliUnavailable) => self.fall_back(),
            Some(Failure::OutputSchema) if self.may_retry() => self.resume(prompts::repair(&outcome.verdict.result)),
            Some(Failure::OutputSchema) => self.deliver_messages(),
            Some(_) => None,
            None => self.deliver_messages().or_else(|| self.verify()),
        }
    }

    fn after_check(&self, verification: &Verification, outcome: &ExitRecord) -> Option<Step> {
        if outcome.cancelled || outcome.verdict.failure == Some(Failure::Timeout) {
            None
        } else if verification.status == VerificationStatus::Failed && self.may_retry() {
            self.resume(prompts::mend(verification))
        } else {
            self.deliver_messages()
        }
    }

    fn may_retry(&self) -> bool {
        self.history.rejections() <= self.spec.terms.retries() as usize
    }

    fn verify(&self) -> Option<Step> {
        self.spec.terms.verify.is_some().then_some(Step::Verify)
    }

    /// The next agent that has not been asked.
    fn fall_back(&self) -> Option<Step> {
        let is_untried = |agent: &Agent| Some(*agent) != self.first_agent && !self.history.has_asked(*agent);
        let agent = self.spec.terms.fallback.iter().copied().find(is_untried)?;
        let prompt = prompts::take_over(self.spec, self.history);
        Some(Step::Agent(Turn { agent, prompt, conversation: None, is_fallback: true, is_opening: true }))
    }

    /// A turn for the sake of the waiting messages.
    fn deliver_messages(&self) -> Option<Step> {
        if self.has_messages { self.resume(prompts::RESUMED.to_owned()) } else { None }
    }

    fn resume(&self, prompt: String) -> Option<Step> {
        let (agent, conversation) = self.history.conversation()?;
        let is_fallback = Some(agent) != self.first_agent;
        Some(Step::Agent(Turn { agent, prompt, conversation: Some(conversation), is_fallback, is_opening: false }))
    }
}
