//! Decides a task's next step. It reads nothing and starts nothing.

use super::history::{History, PastAttempt};
use super::{Spec, Turn, prompts};
use crate::{Agent, Failure, VerificationStatus};

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Agent(Turn),
    Verify,
    Settle,
}

/// `agent` is the one that the task asks for, if any. `messages` have been sent to the task and not yet delivered.
pub(super) fn advance(spec: &Spec, agent: Option<Agent>, history: &History, messages: Option<&str>) -> Step {
    let may_retry = history.rejections() <= spec.terms.retries() as usize;
    let next = match history.last() {
        None => agent.map(|agent| Step::Agent(spec.first_turn(agent))),
        Some(PastAttempt::Skipped { .. }) => fall_back(spec, agent, history),
        Some(PastAttempt::Turn { outcome, .. }) => match outcome.verdict.failure {
            _ if outcome.cancelled => None,
            Some(Failure::Quota | Failure::Auth | Failure::CliUnavailable) => fall_back(spec, agent, history),
            Some(Failure::OutputSchema) if may_retry => {
                resume(agent, history, prompts::repair(&outcome.verdict.result))
            }
            Some(Failure::OutputSchema) => deliver(agent, history, messages),
            Some(_) => None,
            None => deliver(agent, history, messages).or_else(|| spec.terms.verify.as_ref().map(|_| Step::Verify)),
        },
        Some(PastAttempt::Reported(_)) => Some(Step::Verify),
        Some(PastAttempt::Check { outcome, .. })
            if outcome.cancelled || outcome.verdict.failure == Some(Failure::Timeout) =>
        {
            None
        }
        Some(PastAttempt::Check { verification, .. }) => {
            if verification.status == VerificationStatus::Failed && may_retry {
                resume(agent, history, prompts::mend(verification))
            } else {
                deliver(agent, history, messages)
            }
        }
    };
    match (next, messages) {
        (Some(Step::Agent(turn)), Some(messages)) => {
            Step::Agent(Turn { prompt: format!("{}\n\n{messages}", turn.prompt).trim_start().to_owned(), ..turn })
        }
        (next, _) => next.unwrap_or(Step::Settle),
    }
}

/// The next agent that has not been asked.
fn fall_back(spec: &Spec, first: Option<Agent>, history: &History) -> Option<Step> {
    let agent = *spec.terms.fallback.iter().find(|agent| Some(**agent) != first && !history.has_asked(**agent))?;
    let prompt = prompts::take_over(spec, history);
    Some(Step::Agent(Turn { agent, prompt, conversation: None, is_fallback: true, is_opening: true }))
}

/// A turn for the sake of the waiting messages.
fn deliver(first: Option<Agent>, history: &History, messages: Option<&str>) -> Option<Step> {
    messages.and_then(|_| resume(first, history, prompts::RESUMED.to_owned()))
}

fn resume(first: Option<Agent>, history: &History, prompt: String) -> Option<Step> {
    let (agent, conversation) = history.conversation()?;
    Some(Step::Agent(Turn {
        agent,
        prompt,
        conversation: Some(conversation),
        is_fallback: Some(agent) != first,
        is_opening: false,
    }))
}
