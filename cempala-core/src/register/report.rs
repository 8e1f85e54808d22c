//! What installing and uninstalling take, and what they report.

use crate::Result;

request! {
    /// The arguments of [`Cempala::install`](crate::Cempala::install).
    #[derive(Default)]
    pub struct InstallRequest {
        required {}
        optional {
            /// Only report what would change.
            dry_run: bool,
            /// Also set each agent up to run Cempala's hooks.
            hooks: bool,
            /// Also let each agent use the tools for mail and status without asking. They start no task and change no file.
            approve_mail: bool,
            /// The `cempala` binary to install. The default is the host's own, or else the installed one.
            binary: String,
        }
    }
}

request! {
    /// The arguments of [`Cempala::uninstall`](crate::Cempala::uninstall).
    #[derive(Default)]
    pub struct UninstallRequest {
        required {}
        optional {
            /// Only report what would change.
            dry_run: bool,
            /// Also delete the config, the notebook and the runs' output.
            purge: bool,
        }
    }
}

words! {
    /// How one step of installing or uninstalling ended.
    pub enum StepStatus {
        /// It changed something, or in a dry run would.
        Changed = "changed",
        /// All was as it should be.
        Unchanged = "unchanged",
        /// It was not tried, as when an agent is not installed.
        Skipped = "skipped",
        /// It could not be completed.
        Failed = "failed",
    }
}

record! {
    /// One step of installing or uninstalling.
    pub struct SetupStep {
        /// `binary`, `config`, `path`, `skill`, `history` or an agent's id.
        pub subject: String,
        /// How it ended.
        pub status: StepStatus,
        /// What was done, or why not.
        pub detail: String,
        /// What the user can do in its place: a sentence, then any command or snippet on lines of its own.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub by_hand: Option<String>,
    }
}

record! {
    /// What installing or uninstalling did.
    pub struct SetupReport {
        /// No step failed.
        pub complete: bool,
        /// Nothing was written.
        pub dry_run: bool,
        /// In the order in which they ran.
        pub steps: Vec<SetupStep>,
    }
}

impl SetupStep {
    pub(super) fn new(subject: &str, status: StepStatus, detail: impl ToString) -> Self {
        Self { subject: subject.into(), status, detail: detail.to_string(), by_hand: None }
    }

    /// The step for an edit that tells whether it changed anything.
    pub(super) fn of(subject: &str, edit: Result<bool>, changed: impl ToString, unchanged: impl ToString) -> Self {
        match edit {
            Ok(true) => Self::new(subject, StepStatus::Changed, changed),
            Ok(false) => Self::new(subject, StepStatus::Unchanged, unchanged),
            Err(cause) => Self::new(subject, StepStatus::Failed, cause),
        }
    }

    pub(super) fn is_done(&self) -> bool {
        matches!(self.status, StepStatus::Changed | StepStatus::Unchanged)
    }

    /// Gives the advice if the step was not done.
    pub(super) fn or_by_hand(mut self, advice: impl ToString) -> Self {
        if !self.is_done() {
            self.by_hand.get_or_insert_with(|| advice.to_string());
        }
        self
    }
}

impl SetupReport {
    pub(super) fn new(steps: Vec<SetupStep>, dry_run: bool) -> Self {
        Self { complete: all_done(&steps), dry_run, steps }
    }
}

pub(super) fn all_done(steps: &[SetupStep]) -> bool {
    steps.iter().all(|step| step.status != StepStatus::Failed)
}

/// The steps that did something or could not, or else the one step that says so.
pub(super) fn notable(mut steps: Vec<SetupStep>, subject: &str, otherwise: &str) -> Vec<SetupStep> {
    steps.retain(|step| step.status != StepStatus::Unchanged);
    if steps.is_empty() { vec![SetupStep::new(subject, StepStatus::Unchanged, otherwise)] } else { steps }
}
