//! All that has changed in a worktree since it was made, by any of its tasks or by hand.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use camino::Utf8Path;

use super::pool::Pool;
use super::record::FileChange;
use super::{Record, Shelf, Snapshot};
use crate::error::IoContext;
use crate::repo::{Tree, Worktree};
use crate::{Error, Options, Result, files, text};

pub(crate) struct WorktreeChanges {
    pub record: Record,
    pub shelf: Shelf,
    pub commits: Vec<String>,
    /// The worktree as it was made.
    start: Tree,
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
        Ok(Some(Self { record, shelf, commits: outcome.changes.commits, start: start.stored.tree }))
    }

    /// Takes out of the record what was done to the checkout's own ignored files, such as `.env`: no diff has shown
    /// that. Gives a note that says where those versions are.
    pub(super) fn set_ignored_aside(&mut self, origin: &Utf8Path) -> Result<Option<String>> {
        let entries = std::mem::take(&mut self.record.entries);
        let is_the_checkouts = |entry: &FileChange| {
            let path = entry.path.as_path();
            let is_in_both = entry.before.is_none() && origin.as_std_path().join(path).symlink_metadata().is_ok();
            entry.is_ignored && (is_in_both || path.ancestors().any(|path| self.was_ignored(path)))
        };
        let (mut aside, rest): (Vec<_>, _) = entries.into_iter().partition(is_the_checkouts);
        self.record.entries = rest;
        aside.retain(FileChange::concerns_a_file);
        if aside.is_empty() {
            return Ok(None);
        }
        let folder = self.shelf.path().join("not-applied");
        files::remove_tree(&folder).and_then(|()| files::create_private_dir(&folder)).at("create", &folder)?;
        for entry in &aside {
            let [_, Some(version)] = entry.files() else { continue };
            let copy = folder.as_std_path().join(entry.path.as_path());
            fs::create_dir_all(copy.parent().unwrap_or(&copy)).at("write in", &folder)?;
            fs::copy(self.shelf.content_of(version), &copy).at("write", copy.display())?;
        }
        let names = text::listed(aside.iter().map(|entry| entry.path.to_string()));
        Ok(Some(format!(
            "These ignored files stay as your checkout has them: {names}. The worktree's are in {folder}."
        )))
    }

    /// Whether the worktree was made with an ignored file or folder at this path.
    fn was_ignored(&self, path: &Path) -> bool {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return false };
        let mut prefix = OsString::new();
        for step in folder {
            prefix.push(step);
            prefix.push("/");
        }
        let file = self.start.get(&prefix).and_then(|listing| listing.file(name));
        file.is_some_and(|file| file.is_ignored)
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
        let _gone_already = fs::remove_file(Self::shelf_in(&pool).snapshot());
        let _gone_already = fs::remove_file(pool.latest());
        let _left_for_prune = files::remove_tree(&pool.contents().0);
    }
}
