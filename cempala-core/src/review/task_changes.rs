//! What a task changed, as files for the two sides of a review.

use camino::Utf8Path;

use super::Side;
use crate::changes::{Record, Shelf};
use crate::repo::{Checkout, Replacement};
use crate::{Error, Result, text};

pub(super) struct TaskChanges {
    shelf: Shelf,
    record: Record,
}

impl TaskChanges {
    pub fn load(task_id: &str, run_folder: &Utf8Path) -> Result<Self> {
        let shelf = Shelf::of_run(run_folder);
        let record = shelf.record()?.ok_or_else(|| {
            Error::invalid_input(format!("there is nothing to review: no changes were kept of task {task_id}"))
        })?;
        Ok(Self { shelf, record })
    }

    /// The checkout that the task worked in, while that is still one of `origin`'s repository.
    pub fn worktree_of(&self, origin: &Checkout) -> Option<Checkout> {
        let root = &self.record.root;
        Checkout::find(root).filter(|own| root.is_dir() && own.common_dir == origin.common_dir)
    }

    /// Ignored files are no more part of this change than of any other.
    pub fn files(&self, side: Side, checkout: &Checkout) -> Vec<Replacement> {
        let below = self.record.root.strip_prefix(&checkout.root).into_iter().flatten();
        let prefix: String = below.map(|folder| format!("{folder}/")).collect();
        let entries = self.record.entries.iter().filter(|entry| !entry.is_ignored && entry.concerns_a_file());
        let replacements = entries.map(|entry| {
            let [before, after] = entry.files();
            let version = match side {
                Side::Without => before,
                Side::With => after,
            };
            Replacement {
                path: [prefix.as_bytes(), entry.path.as_path().as_os_str().as_encoded_bytes()].concat(),
                content: version.map(|version| (version.git_mode(), self.shelf.content_of(version))),
            }
        });
        replacements.collect()
    }

    pub fn note(&self) -> Option<String> {
        let lost = &self.record.not_kept;
        if lost.is_empty() {
            return None;
        }
        let names = text::listed(lost.iter().map(ToString::to_string));
        Some(format!("These changes of the task were not kept, and so not reviewed: {names}."))
    }
}
