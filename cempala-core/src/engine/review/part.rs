//! A run that is a part of a review: one reviewer's work, or one run of a repro.
//!
//! Each has a supervisor and a folder of its own, as a task has, but no row. So it gets all that the engine does for a
//! task, and ending its processes cannot touch another part's.

use std::time::{Duration, Instant};

use camino::Utf8Path;

use crate::engine::{Assignment, Opening, Queue, Spec, Standby, lost};
use crate::run::{ExitRecord, RunFolder, RunState, TRAILING_RUN_PATIENCE};
use crate::{Access, Failure, Options};

/// In the review's folder. It holds a folder for each part.
const PARTS: &str = "parts";

pub(super) struct Part {
    id: String,
    pub folder: RunFolder,
}

impl Part {
    pub fn named(name: &str, task_id: &str, review_folder: &RunFolder) -> Self {
        let folder = RunFolder::new(review_folder.path().join(PARTS).join(name));
        Self { id: format!("{task_id}-{name}"), folder }
    }

    /// The review's spec, for a run in `copy`.
    pub fn spec(&self, review: &Spec, copy: &Utf8Path) -> Spec {
        let mut spec =
            Spec { task_id: self.id.clone(), cwd: copy.to_owned(), folder: self.folder.clone(), ..review.clone() };
        spec.terms.origin = Some(review.cwd.clone());
        spec.terms.access = Access::Write;
        spec.terms.fallback.clear();
        spec
    }

    /// It takes no slot of its own. The error is its outcome.
    pub fn start(spec: Spec, opening: Opening, options: &Options) -> Result<(), Box<ExitRecord>> {
        let standby = Standby::new(Assignment { spec, opening }, options)
            .map_err(|cause| ExitRecord::not_started(Failure::CliUnavailable, cause))?;
        standby.go(Queue::default());
        Ok(())
    }

    /// `None` while it runs, or still clears up.
    pub fn outcome(&self, options: &Options) -> Option<ExitRecord> {
        if self.folder.is_supervised() {
            return None;
        }
        match self.folder.state() {
            RunState::Running => None,
            RunState::Ended(record) => Some(*record),
            RunState::Lost => Some(lost::give_up(&self.id, &self.folder, options)),
        }
    }

    pub fn cancel(&self) {
        let _its_folder_is_gone = self.folder.request_cancellation();
    }
}

/// Ends the parts of a review whose own supervisor has gone.
pub(super) fn end_all(task_id: &str, review_folder: &RunFolder, options: &Options) {
    let folders = review_folder.path().join(PARTS);
    let Ok(entries) = folders.read_dir_utf8() else { return };
    let parts: Vec<_> = entries.flatten().map(|entry| Part::named(entry.file_name(), task_id, review_folder)).collect();
    parts.iter().for_each(Part::cancel);
    let deadline = Instant::now() + TRAILING_RUN_PATIENCE;
    for part in &parts {
        while part.outcome(options).is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
