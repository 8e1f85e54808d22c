//! One apply or undo: planned without touching the folder, and then made whole or not at all.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::path::RelativePath;
use super::record::FileChange;
use super::{Record, Shelf, TransferLock, WorktreeChanges, merge, write};
use crate::repo::Move;
use crate::{ChangesState, Error, Options, Result, files, text};

/// The latest transfer on a shelf. The next one is its reverse, which makes the pair exact.
const LATEST: &str = "transfer.json";

#[derive(Serialize, Deserialize)]
pub(crate) struct Transfer {
    /// All the tasks whose changes these are. Several can share a worktree.
    pub task_ids: Vec<String>,
    /// What they are afterwards.
    pub state: ChangesState,
    pub notes: Vec<String>,
    shelf: Shelf,
    /// From how the folder is to how it is to be.
    record: Record,
    /// False where a worktree is discarded, whose changes the folder never had.
    writes: bool,
    /// The top of a worktree to remove afterwards.
    worktree: Option<Utf8PathBuf>,
}

impl Transfer {
    /// Takes back a run that was made in place, or the latest transfer. `None` if nothing was kept.
    pub fn reversal(shelf: Shelf, task_id: &str, state: ChangesState, options: &Options) -> Result<Option<Self>> {
        let (made, task_ids) = match shelf.read::<Self>(LATEST)? {
            Some(latest) => (latest.record, latest.task_ids),
            None => {
                let Some(record) = shelf.record()? else { return Ok(None) };
                (record, vec![task_id.to_owned()])
            }
        };
        let record = made.reversed();
        let transfer = Self { task_ids, state, notes: Vec::new(), shelf, record, writes: true, worktree: None };
        transfer.planned(options).map(Some)
    }

    /// Applies or discards all that a worktree holds. `folder` is the tasks' own, and nothing outside it is applied.
    pub fn of_worktree(
        mut changes: WorktreeChanges,
        folder: &Utf8Path,
        origin: &Utf8Path,
        task_ids: Vec<String>,
        state: ChangesState,
        options: &Options,
    ) -> Result<Self> {
        let notes = Vec::from_iter(changes.set_ignored_aside(origin)?);
        let WorktreeChanges { record, shelf, commits, .. } = changes;
        let writes = state == ChangesState::Applied;
        if writes {
            refuse_what_would_be_lost(&record, folder)?;
        }
        let worktree = Some(record.root.clone());
        let record = Record { root: origin.to_owned(), git: None, ..record };
        let mut transfer = Self { task_ids, state, notes, shelf, record, writes, worktree };
        if !writes {
            // It is stored as if it had taken the changes back, so that its reversal applies them.
            return Ok(Self { record: transfer.record.reversed(), notes: Vec::new(), ..transfer });
        }
        if let Some(last) = commits.last() {
            transfer.notes.push(format!(
                "The worker's commits came as uncommitted changes. Until git clears them away, `git log {last:.12}` shows them."
            ));
        }
        transfer.planned(options)
    }

    /// Merges the wanted changes with what the folder holds now.
    fn planned(mut self, options: &Options) -> Result<Self> {
        let root = self.root();
        if !root.is_dir() || files::resolve(root) != root {
            return Err(Error::invalid_state(format!("{root} has been moved or deleted, so nothing was changed")));
        }
        let merged = self.merge(&self.record.entries)?;
        if !merged.conflicts.is_empty() {
            return Err(Error::conflict(format!(
                "nothing was changed, since other edits overlap the task's in {}; take those edits back, or work from \
                 the task's diff",
                names(&merged.conflicts)
            )));
        }
        self.record.entries = merged.entries;
        if !self.record.not_kept.is_empty() {
            self.notes.push(format!(
                "No copy was kept of these, so they stay as they are: {}.",
                names(&self.record.not_kept)
            ));
        }
        if let Some(wanted) = self.record.git.take() {
            if wanted.is_possible(options)? {
                self.record.git = Some(wanted);
            } else if wanted.moves_head() {
                self.notes.push("The branch has moved since, so only the files change, and the commits stay.".into());
            }
        }
        Ok(self)
    }

    /// The folder that it changes.
    pub fn root(&self) -> &Utf8Path {
        &self.record.root
    }

    /// The files that it changes there.
    pub fn files(&self) -> Vec<String> {
        let files = self.record.entries.iter().filter(|entry| self.writes && entry.concerns_a_file());
        files.map(|entry| entry.path.to_string()).collect()
    }

    pub fn moves_head(&self) -> bool {
        self.record.git.as_ref().is_some_and(Move::moves_head)
    }

    pub fn removes_a_worktree(&self) -> bool {
        self.worktree.is_some()
    }

    /// After an error the folder is as it was. After success, the caller tells the notebook and calls `lock.end`.
    pub fn make(&mut self, lock: &TransferLock, options: &Options) -> Result<()> {
        let _span = tracing::info_span!("transfer").entered();
        lock.begin(self)?;
        let made = self.write(&self.record.entries, self.record.git.as_ref(), options);
        if let Err(error) = made.and_then(|()| self.shelf.write(LATEST, self)) {
            if self.roll_back(options).is_err() {
                return Err(Error::storage(format!("it stopped half-way, and the next call finishes it: {error}")));
            }
            lock.end()?;
            return Err(Error::storage(format!("nothing was changed: {error}")).caused_by(error));
        }
        self.remove_worktree(options);
        Ok(())
    }

    /// Takes back whatever part of it has been made.
    fn roll_back(&self, options: &Options) -> Result<()> {
        let back = self.record.clone().reversed();
        let merged = self.merge(&back.entries)?;
        self.write(&merged.entries, back.git.as_ref(), options)
    }

    /// Finishes one that was cut short. What has been edited since is left as it is.
    pub fn resume(&mut self, options: &Options) -> Result<()> {
        let root = self.root();
        let has_gone = !root.is_dir() || files::resolve(root) != root || !self.shelf.path().is_dir();
        if has_gone {
            return Ok(());
        }
        if self.writes {
            write::clear_drafts(&self.record.entries, root.as_std_path());
            let merged = self.merge(&self.record.entries)?;
            self.write(&merged.entries, self.record.git.as_ref(), options)?;
            if !merged.conflicts.is_empty() {
                let edited = names(&merged.conflicts);
                self.notes.push(format!("These were edited while it was half done, and stay as they are: {edited}."));
            }
        }
        self.shelf.write(LATEST, self)?;
        self.remove_worktree(options);
        Ok(())
    }

    fn merge(&self, entries: &[FileChange]) -> Result<merge::Merged> {
        merge::merge(entries, self.root().as_std_path(), &self.shelf.contents())
    }

    fn write(&self, entries: &[FileChange], git: Option<&Move>, options: &Options) -> Result<()> {
        if !self.writes {
            return Ok(());
        }
        write::write(entries, self.root().as_std_path(), &self.shelf.contents())?;
        let task_id = self.task_ids.first().map_or("", String::as_str);
        git.map_or(Ok(()), |wanted| wanted.make(task_id, self.shelf.path(), options))
    }

    fn remove_worktree(&mut self, options: &Options) {
        if let Some(worktree) = &self.worktree
            && let Err(cause) = WorktreeChanges::remove(worktree, &self.record.root, options)
        {
            self.notes.push(format!("The worktree could not be removed, and is no longer needed: {cause}"));
        }
    }
}

/// The worktree goes once it is applied, so all in it must arrive.
fn refuse_what_would_be_lost(record: &Record, folder: &Utf8Path) -> Result<()> {
    let root = &record.root;
    let is_outside = |entry: &&FileChange| !root.as_std_path().join(entry.path.as_path()).starts_with(folder);
    let outside: Vec<_> = record.entries.iter().filter(is_outside).map(|entry| entry.path.clone()).collect();
    let (paths, problem) = if !outside.is_empty() {
        (&outside, "lie outside the task's folder")
    } else if !record.not_kept.is_empty() {
        (&record.not_kept, "are too large or cannot be read")
    } else {
        return Ok(());
    };
    Err(Error::invalid_state(format!(
        "nothing was changed, since these changes in {root} {problem}: {}; take them out of the worktree first",
        names(paths)
    )))
}

fn names(paths: &[RelativePath]) -> String {
    text::listed(paths.iter().map(RelativePath::to_string))
}
