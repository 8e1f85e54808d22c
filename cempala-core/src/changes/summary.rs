//! Ends a snapshot: makes its record, and says in brief what that holds.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use camino::Utf8Path;

use super::compare::{self, Before, Difference};
use super::path::RelativePath;
use super::record::FileChange;
use super::{Record, Shelf, Site, Snapshot, patch};
use crate::repo::{Shared, Sharing, Tree};
use crate::{Changes, ChangesState, Options, files, text};

/// How many names a list in [`Changes`] holds.
const MOST_NAMES: usize = 20;
/// From this many folders of one name on, they are given as a pattern.
const MANY_OF_A_NAME: usize = 3;

/// What a task's result says of its changes.
pub(crate) struct ChangeSummary {
    pub changes: Changes,
    /// Sorted, and without the ignored ones.
    pub changed_files: Vec<String>,
    deleted_files: Vec<String>,
    pub notes: Vec<String>,
}

impl ChangeSummary {
    /// For a check that passed, which is easy once the tests are gone.
    pub fn note_on_deleted_tests(&self) -> Option<String> {
        let tests: Vec<_> = self.deleted_files.iter().filter(|path| is_test(path)).cloned().collect();
        if tests.is_empty() {
            return None;
        }
        Some(format!("The check passed, but these test files were deleted: {}.", text::listed(tests.into_iter())))
    }
}

/// By the usual names: `tests/a.rs`, `test_a.py`, `a_test.go`, `a.spec.ts`, `__tests__/a.js` or `CartTest.java`.
fn is_test(path: &str) -> bool {
    let is_test_word = |word: &str| {
        ["test", "tests", "spec", "specs"].iter().any(|known| word.eq_ignore_ascii_case(known))
            || ["Test", "Tests", "Spec"].iter().any(|ending| word.ends_with(ending))
    };
    path.split(|letter: char| !letter.is_alphanumeric()).any(is_test_word)
}

impl Snapshot {
    /// The files that have changed so far.
    pub fn changed_files(&mut self) -> Result<Vec<String>, String> {
        self.record().map(|(_, outcome)| outcome.changed_files)
    }

    /// Call it once no process of the task is left.
    pub fn conclude(mut self) -> Result<ChangeSummary, String> {
        let (record, mut outcome) = self.record()?;
        let shelf = &self.shelf;
        shelf.write_record(&record).map_err(|error| error.to_string())?;
        if !record.entries.is_empty() && self.had_company() {
            outcome.notes.push(
                "Another task worked in this folder at the same time, so these changes may include its. \
                 A worktree keeps tasks apart."
                    .into(),
            );
        }
        if record.git.is_none() {
            let _pruned_with_its_task = files::remove_tree(&shelf.index_before());
        }
        self.release();
        Ok(outcome)
    }

    /// Compares the folder with how it was.
    pub(super) fn record(&mut self) -> Result<(Record, ChangeSummary), String> {
        let _span = tracing::info_span!("changed_files").entered();
        if files::resolve(&self.scanner.folder) != self.scanner.folder {
            return Err(format!("{} was replaced by a symlink during the run", self.scanner.folder));
        }
        self.scanner.refresh();
        let before = &self.stored.tree;
        let after = self.scanner.scan(before)?;
        let mut differences = compare::differences(before, &after, self.stored.taken_at);
        let shared = Sharing::of(&self.scanner.folder, &self.options).map(|sharing| sharing.shared).unwrap_or_default();
        differences.retain(|difference| !is_mount_point(difference, &shared));
        let record = Record::make(self, &differences);

        let deleted =
            record.entries.iter().filter(|entry| !entry.is_ignored && matches!(entry.files(), [Some(_), None]));
        let outcome = ChangeSummary {
            changes: self.sum_up(&record, &after, &shared),
            changed_files: changed_files(&record, &differences, before, &after),
            deleted_files: deleted.map(|entry| entry.path.to_string()).collect(),
            notes: losses(&record, before, &self.scanner.root),
        };
        Ok((record, outcome))
    }

    fn sum_up(&self, record: &Record, after: &Tree, shared: &[Shared]) -> Changes {
        let files = record.entries.iter().filter(|entry| entry.concerns_a_file());
        let (ignored, shown): (Vec<&FileChange>, Vec<&FileChange>) = files.partition(|entry| entry.is_ignored);
        let not_kept = record.not_kept.iter().map(RelativePath::to_string);
        let mut unseen = unseen_folders(&self.stored.tree, after);
        unseen.extend(shared.iter().map(|it| format!("{}{}", it.path, if it.is_folder { "/" } else { "" })));
        let mut changes = Changes {
            added: 0,
            modified: 0,
            deleted: 0,
            insertions: 0,
            deletions: 0,
            commits: self.commits(record),
            state: if self.stored.site == Site::InPlace { ChangesState::Applied } else { ChangesState::NotApplied },
            ignored: text::first_of(ignored.iter().map(|entry| entry.path.to_string()), MOST_NAMES),
            not_covered: text::first_of(not_kept.chain(unseen), MOST_NAMES),
        };
        let contents = self.shelf.contents();
        for entry in shown {
            match entry.files() {
                [None, _] => changes.added += 1,
                [_, None] => changes.deleted += 1,
                _ => changes.modified += 1,
            }
            let lines = patch::count_lines(entry, &contents).unwrap_or_default();
            changes.insertions += lines.inserted;
            changes.deletions += lines.deleted;
        }
        changes
    }

    fn commits(&self, record: &Record) -> Vec<String> {
        match (&record.git, &self.stored.position) {
            (Some(made), Some(before)) if made.moves_head() => {
                made.new_commits(before, &self.options).unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }
}

/// Does what the dead supervisor of a run could not. `None` if it had taken no snapshot.
pub(crate) fn conclude_lost(shelf: Shelf, options: &Options) -> Option<Result<ChangeSummary, String>> {
    Some(Snapshot::load(shelf, options).ok()?.conclude())
}

/// A sandbox leaves something empty where it shows a worktree what that shares with its checkout.
fn is_mount_point(difference: &Difference, shared: &[Shared]) -> bool {
    shared.iter().any(|it| difference.path.as_path() == it.path) && difference.files().all(|file| file.stamp.size == 0)
}

fn changed_files(record: &Record, differences: &[Difference], before: &Tree, after: &Tree) -> Vec<String> {
    let mut names = Vec::new();
    for difference in differences {
        if !difference.concerns_a_file() || difference.is_ignored() {
            continue;
        }
        let path = &difference.path;
        // What a CLI writes as it starts can come before the snapshot has reached that file.
        let was_unsettled = matches!(difference.before, Before::Seen(file) if file.is_unsettled);
        let is_recorded = record.entries.binary_search_by(|entry| entry.path.cmp(path)).is_ok();
        if was_unsettled || is_recorded || record.not_kept.binary_search(path).is_ok() {
            names.push(path.to_string());
        }
    }
    names.extend(unreadable_folders(after).difference(&unreadable_folders(before)).cloned());
    names.sort_unstable();
    names
}

fn unreadable_folders(tree: &Tree) -> BTreeSet<String> {
    let unreadable = tree.iter().filter(|(_, listing)| listing.is_unreadable);
    unreadable.map(|(prefix, _)| if prefix.is_empty() { "./".into() } else { prefix.display().to_string() }).collect()
}

/// The name and the path of each.
fn skipped_folders(tree: &Tree) -> impl Iterator<Item = (&OsStr, RelativePath)> {
    tree.iter()
        .flat_map(|(prefix, listing)| listing.skipped.iter().map(|name| (&**name, RelativePath::new(prefix, name))))
}

/// The folders that either scan did not look into.
fn unseen_folders(before: &Tree, after: &Tree) -> BTreeSet<String> {
    let mut by_name: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (name, path) in skipped_folders(before).chain(skipped_folders(after)) {
        by_name.entry(name).or_default().insert(format!("{path}/"));
    }
    let mut folders = unreadable_folders(before);
    folders.extend(unreadable_folders(after));
    for (name, paths) in by_name {
        if paths.len() >= MANY_OF_A_NAME {
            folders.insert(format!("**/{}/", name.display()));
        } else {
            folders.extend(paths);
        }
    }
    folders
}

/// Says what is known to have changed beyond recall.
fn losses(record: &Record, before: &Tree, root: &Utf8Path) -> Vec<String> {
    let mut notes = Vec::new();
    if !record.not_kept.is_empty() {
        let names = text::listed(record.not_kept.iter().map(RelativePath::to_string));
        notes.push(format!("These files changed, and cannot be undone, as no copy could be kept: {names}."));
    }
    let is_gone = |path: &RelativePath| !root.as_std_path().join(path.as_path()).exists();
    let gone: Vec<_> = skipped_folders(before).map(|(_, path)| path).filter(is_gone).collect();
    if !gone.is_empty() {
        let names = text::listed(gone.iter().map(RelativePath::to_string));
        notes.push(format!("These folders were deleted, and cannot be restored, as no copy is kept of them: {names}."));
    }
    notes
}
