//! How an attempt ended, or a whole task.

use serde::{Deserialize, Serialize};

use super::Impact;
use crate::agents::Verdict;
use crate::sandbox::Aftermath;
use crate::{Agent, Attempt, Changes, Enforcement, Failure, Verification, VerificationStatus};

/// A task's is written once by its supervisor.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ExitRecord {
    pub verdict: Verdict,
    pub cancelled: bool,
    /// No CLI was started, so no guarantee applied to anything.
    pub never_started: bool,
    pub exit_code: Option<i32>,
    pub exit_code_inferred: bool,
    pub changed_files: Option<Vec<String>>,
    pub duration_ms: Option<u64>,
    pub ended_at: i64,
    // The rest is of a whole task.
    pub started_at: Option<i64>,
    /// That of the latest attempt.
    pub agent: Option<Agent>,
    /// The weakest of any attempt.
    pub labels: Option<Labels>,
    pub attempts: Vec<Attempt>,
    pub review: Option<crate::review::Conclusion>,
    pub verification: Option<Verification>,
    pub changes: Option<Changes>,
}

impl ExitRecord {
    pub fn not_started(failure: Failure, result: String) -> Self {
        let verdict = Verdict { failure: Some(failure), result, ..Verdict::default() };
        Self { verdict, never_started: true, ..Self::default() }
    }

    /// Whether its agent got as far as the model.
    pub fn has_worked(&self) -> bool {
        !self.verdict.words().is_empty() || self.verdict.usage.is_some_and(|usage| usage.output_tokens > 0)
    }

    /// Adds what became known once the sandbox's processes were gone.
    pub(super) fn add(&mut self, aftermath: Aftermath) {
        if let Some(cause) = aftermath.failure {
            let result = format!("Nothing was started: the sandbox {cause}. Run `cempala doctor` for the cure.");
            *self = Self { exit_code: self.exit_code, ..Self::not_started(Failure::SandboxUnavailable, result) };
            return;
        }
        self.verdict.notes.extend(aftermath.notes);
        self.verdict.denied_actions.extend(aftermath.denied_actions);
        self.add_changed_files(aftermath.changed_files);
    }

    /// Adds what a whole task did to its folder.
    pub fn add_impact(&mut self, impact: Impact) {
        match impact {
            Impact::Unknown => {}
            Impact::Untouched => {
                self.changed_files.get_or_insert_default();
            }
            Impact::Changed(outcome) => {
                self.changed_files.get_or_insert_default();
                if self.verification.as_ref().is_some_and(|check| check.status == VerificationStatus::Passed) {
                    self.verdict.notes.extend(outcome.note_on_deleted_tests());
                }
                self.add_changed_files(outcome.changed_files);
                self.verdict.notes.extend(outcome.notes);
                self.changes = Some(outcome.changes);
            }
            Impact::Failed(cause) => self.verdict.notes.push(format!(
                "What the run changed could not be worked out, so it has no diff and cannot be undone: {cause}"
            )),
        }
    }

    pub fn add_changed_files(&mut self, more: impl IntoIterator<Item = String>) {
        let mut more = more.into_iter().peekable();
        if more.peek().is_some() {
            let changed = self.changed_files.get_or_insert_default();
            changed.extend(more);
            changed.sort_unstable();
            changed.dedup();
        }
    }
}

/// The guarantees that hold a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Labels {
    pub network: Enforcement,
    pub access: Enforcement,
}

impl Labels {
    /// `Enforcement` lists its variants from the strongest to the weakest.
    pub fn is_weaker_than(self, other: Self) -> bool {
        self.network > other.network || self.access > other.access
    }

    pub fn weaker(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        let weaker = |a: Self, b: Self| Self { network: a.network.max(b.network), access: a.access.max(b.access) };
        [first, second].into_iter().flatten().reduce(weaker)
    }
}
