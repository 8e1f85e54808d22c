//! All that has changed in a worktree since it was made, by any of its tasks or by hand.

use camino::Utf8Path;

use super::pool::Pool;
use super::{Record, Shelf, Snapshot};
use crate::repo::Worktree;
use crate::{Error, Options, Result, files};

pub(crate) struct WorktreeChanges {
    pub record: Record,
    pub shelf: Shelf,
    pub commits: Vec<String>,
}

impl WorktreeChanges {
    /// It outlasts the worktree, so that applying or discarding that can be taken back.
    pub fn shelf(worktree: &Utf8Path, options: &Options) -> Shelf {
        Self::shelf_in(&Pool::of(worktree, options))
    }

    pub(super) fn shelf_in(pool: &Pool) -> Shelf {
        Shelf::at(pool.path().join("worktree"))
    }

    /// `None` for a worktree that has been removed, which must not read as if every file had been deleted.
    pub fn find(worktree: &Utf8Path, options: &Options) -> Result<Option<Self>> {
        if !worktree.is_dir() {
            return Ok(None);
        }
        let unknown = |cause: String| Error::storage(format!("cannot tell what changed in {worktree}: {cause}"));
        let shelf = Self::shelf(worktree, options);
        let mut start = Snapshot::load(shelf.clone(), options).map_err(|cause| unknown(cause.to_string()))?;
        let (record, outcome) = start.record().map_err(unknown)?;
        Ok(Some(Self { record, shelf, commits: outcome.changes.commits }))
    }

    /// Removes a worktree with its branch, whatever they hold. It can be repeated.
    pub fn remove(worktree: &Utf8Path, origin: &Utf8Path, options: &Options) -> Result<()> {
        if let Some(worktree) = Worktree::of_task(worktree, options) {
            worktree.remove(origin, options)?;
        }
        Self::forget(worktree, options);
        Ok(())
    }

    /// Deletes what was kept to tell the changes of a worktree that has gone.
    pub fn forget(worktree: &Utf8Path, options: &Options) {
        let pool = Pool::of(worktree, options);
        let _gone_already = std::fs::remove_file(Self::shelf_in(&pool).snapshot());
        let _gone_already = std::fs::remove_file(pool.latest());
        let _left_for_prune = files::remove_tree(&pool.contents().0);
    }
}
