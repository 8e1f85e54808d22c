//! The one outcome that a review's parts add up to.

use super::Panel;
use crate::agents::Verdict;
use crate::review::{self, Answer, Conclusion, ReviewerConversation, Summary};
use crate::run::{ExitRecord, Labels};
use crate::{Agent, Enforcement, Failure, ReviewFinding, Usage, text};

/// How one reviewer's run ended.
pub(super) struct Reviewed {
    pub agent: Agent,
    pub record: ExitRecord,
}

impl Panel<'_> {
    /// Reads the answers, checks and joins their findings, and adds up the rest.
    pub(super) fn conclude(&mut self, mut ended: Vec<Reviewed>) -> ExitRecord {
        let mut findings = None;
        let mut result = None;
        if self.spec.follows.is_none() {
            let (answered, mut reports) = self.read_answers(&mut ended);
            let failures = failures(&ended);
            if !answered.is_empty() {
                self.check(&mut reports);
                let joined = review::join(reports);
                let target = &self.review.subject.target;
                result = Some(Summary { target, answered: &answered, failures: &failures, findings: &joined }.text());
                failures.into_iter().for_each(|failure| self.note(failure));
                findings = Some(joined);
            } else if failures.len() > 1 {
                result = Some(format!("No reviewer gave an answer.\n{}", failures.join("\n")));
            }
        }

        let conversations = ended.iter().filter_map(Reviewed::conversation).collect();
        let mut whole = add_up(ended);
        if let Some(result) = result {
            whole.verdict.result = result;
            whole.verdict.partial_answer = None;
        }
        whole.verdict.notes.splice(..0, std::mem::take(&mut self.notes));
        whole.review = Some(Conclusion { findings, conversations });
        whole.cancelled = self.spec.folder.is_cancelled() || whole.agent.is_none();
        if whole.cancelled {
            whole.verdict = whole.verdict.cut_short(None, "The review was cancelled.");
        }
        whole
    }

    /// Gives the summary of each reviewer that answered, and all their findings.
    fn read_answers(&self, ended: &mut [Reviewed]) -> (Vec<(Agent, String)>, Vec<ReviewFinding>) {
        let mut answered = Vec::new();
        let mut reports = Vec::new();
        for Reviewed { agent, record } in ended.iter_mut().filter(|reviewed| reviewed.has_answered()) {
            let verdict = &mut record.verdict;
            match Answer::read(*agent, &verdict.result) {
                Ok(Answer { summary, mut findings, notes }) => {
                    review::locate(&mut findings, &self.review.change, &self.copy_of(*agent), self.options);
                    answered.push((*agent, summary));
                    reports.extend(findings);
                    verdict.notes.extend(notes);
                }
                Err(cause) => {
                    let reason = format!("Its answer is not a list of findings: {cause}");
                    *verdict = std::mem::take(verdict).cut_short(Some(Failure::OutputSchema), &reason);
                }
            }
        }
        (answered, reports)
    }
}

impl Reviewed {
    fn has_answered(&self) -> bool {
        !self.record.cancelled && self.record.verdict.failure.is_none()
    }

    fn conversation(&self) -> Option<ReviewerConversation> {
        let Verdict { conversation, usage_so_far, .. } = &self.record.verdict;
        Some(ReviewerConversation { agent: self.agent, id: conversation.clone()?, usage_so_far: *usage_so_far })
    }
}

/// A sentence on each reviewer that failed.
fn failures(ended: &[Reviewed]) -> Vec<String> {
    let sentence = |Reviewed { agent, record }: &Reviewed| {
        let cause = text::clip(record.verdict.result.lines().next().unwrap_or_default(), 300);
        Some(format!("{} failed with `{}`, and gave no review: {cause}", agent.title(), record.verdict.failure?))
    };
    ended.iter().filter_map(sentence).collect()
}

/// The task is that of the first reviewer that answered, or else of the first. It has every reviewer's facts.
fn add_up(mut ended: Vec<Reviewed>) -> ExitRecord {
    let is_one_of_several = ended.len() > 1;
    let mut facts = ExitRecord { never_started: true, ..ExitRecord::default() };
    for Reviewed { agent, record } in &ended {
        let named = |words: &String| if is_one_of_several { format!("{agent}: {words}") } else { words.clone() };
        let all = &mut facts.verdict;
        let own = &record.verdict;
        all.notes.extend(own.notes.iter().map(named));
        all.denied_actions.extend(own.denied_actions.iter().map(named));
        all.usage = Usage::sum(all.usage, own.usage);
        all.unconfined |= own.unconfined;
        facts.attempts.extend(record.attempts.iter().cloned());
        facts.labels = Labels::weaker(facts.labels, record.labels);
        facts.never_started &= record.never_started;
        facts.duration_ms = facts.duration_ms.max(record.duration_ms);
    }
    // What a reviewer changed was in its copy, unless nothing held it to that.
    if facts.labels.is_some_and(|labels| labels.access != Enforcement::NotEnforceable) {
        facts.changed_files = Some(Vec::new());
    }
    ended.sort_by_key(|reviewed| !reviewed.has_answered());
    let Some(Reviewed { agent, record: first }) = ended.into_iter().next() else { return facts };
    let Verdict { notes, denied_actions, usage, unconfined, .. } = facts.verdict;
    ExitRecord {
        verdict: Verdict { notes, denied_actions, usage, unconfined, ..first.verdict },
        agent: Some(agent),
        exit_code: first.exit_code,
        exit_code_inferred: first.exit_code_inferred,
        verification: first.verification,
        ..facts
    }
}
