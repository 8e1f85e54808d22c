//! Each changed path with its two versions. The contents are on the record's shelf.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::Snapshot;
use super::compare::{Before, Difference};
use super::contents::{self, Contents};
use super::keeping::{Budget, Checkouts};
use super::path::RelativePath;
use super::shelf::{INDEX_AFTER, INDEX_BEFORE};
use crate::repo::{self, Blobs, Content, File, Kind, Move, Position};
use crate::text::hex;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Where the paths start.
    pub root: Utf8PathBuf,
    /// Sorted by path.
    pub entries: Vec<FileChange>,
    /// Files that changed, and of which a version could not be kept.
    pub not_kept: Vec<RelativePath>,
    pub git: Option<Move>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileChange {
    pub path: RelativePath,
    /// `None` where there was nothing.
    pub before: Option<Version>,
    pub after: Option<Version>,
    pub is_ignored: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Version {
    pub kind: Kind,
    pub mode: u32,
    /// Its name on the shelf. It is empty for a folder.
    pub content: String,
}

impl Version {
    pub(super) fn new(stamp: &repo::Stamp, content: String) -> Self {
        // A symlink's permissions mean nothing, and cannot be set.
        let mode = if stamp.kind == Kind::Symlink { 0 } else { stamp.mode };
        Self { kind: stamp.kind, mode, content }
    }

    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    /// Git knows only these three for a file.
    pub fn git_mode(&self) -> u32 {
        match self.kind {
            Kind::Symlink => 0o120_000,
            _ if self.mode & 0o100 != 0 => 0o100_755,
            _ => 0o100_644,
        }
    }
}

impl FileChange {
    /// The two versions, with a folder taken for nothing, as git does.
    pub fn files(&self) -> [Option<&Version>; 2] {
        [&self.before, &self.after].map(|version| version.as_ref().filter(|version| !version.is_folder()))
    }

    pub fn concerns_a_file(&self) -> bool {
        self.files().iter().any(Option::is_some)
    }
}

impl Record {
    /// Puts both versions of each difference on the snapshot's shelf.
    pub(super) fn make(snapshot: &Snapshot, differences: &[Difference]) -> Self {
        let root = snapshot.scanner.root.clone();
        let mut changed: Vec<_> = differences.iter().filter(|it| !is_only_touched(it, &root)).collect();
        fetch_from_git(snapshot, &changed);

        let contents = snapshot.shelf.contents();
        let mut record = Self { root, entries: Vec::new(), not_kept: Vec::new(), git: git_move(snapshot) };
        let mut budget = Budget::new();
        // Ignored and large files come last, so they are the ones to be left out if the budget runs out.
        changed.sort_by_key(|it| (it.is_ignored(), it.after.map(|file| file.stamp.size)));
        for difference in changed {
            let before = match difference.before {
                Before::Absent => Ok(None),
                Before::Seen(file) => earlier_version(file, snapshot, &contents).map(Some),
                Before::Unseen => Err(NotKept),
            };
            let location = record.root.as_std_path().join(difference.path.as_path());
            let after = difference.after.map(|file| later_version(file, &location, &contents, &mut budget));
            let path = difference.path.clone();
            match (before, after.transpose()) {
                (Ok(before), Ok(after)) if before == after => {}
                (Ok(before), Ok(after)) => {
                    record.entries.push(FileChange { path, before, after, is_ignored: difference.is_ignored() });
                }
                _ => record.not_kept.push(path),
            }
        }
        record.entries.sort_unstable_by(|left, right| left.path.cmp(&right.path));
        record.not_kept.sort_unstable();
        record
    }

    pub(super) fn reversed(self) -> Self {
        let reverse = |entry: FileChange| FileChange { before: entry.after, after: entry.before, ..entry };
        Self { entries: self.entries.into_iter().map(reverse).collect(), git: self.git.map(Move::reversed), ..self }
    }

    /// Whether nothing would be lost with the folder that it was made in.
    pub fn is_empty(&self) -> bool {
        !self.entries.iter().any(FileChange::concerns_a_file)
            && self.not_kept.is_empty()
            && !self.git.as_ref().is_some_and(Move::moves_head)
    }
}

struct NotKept;

/// `git stash` and `git stash pop`, for one, write files anew as they were.
fn is_only_touched(difference: &Difference, root: &Utf8PathBuf) -> bool {
    let (Before::Seen(old), Some(new)) = (difference.before, difference.after) else { return false };
    let (Content::InGit(id) | Content::Copied(id)) = old.content else { return false };
    let location = root.as_std_path().join(difference.path.as_path());
    // Not what the index says of it: the worker may have written that.
    (old.stamp.kind, old.stamp.mode, old.stamp.size) == (new.stamp.kind, new.stamp.mode, new.stamp.size)
        && contents::id_of(&location, &new.stamp).is_ok_and(|now| now == id)
}

/// From here on the record needs nothing of git's. A blob that was tampered with gets another name, and so is missing.
fn fetch_from_git(snapshot: &Snapshot, changed: &[&Difference]) {
    let checkouts = Checkouts::of(&snapshot.stored.tree, snapshot.stored.checkout.as_ref());
    let mut wanted = BTreeMap::new();
    for difference in changed {
        if let Before::Seen(File { content: Content::InGit(id), .. }) = difference.before
            && let Some((prefix, checkout)) = difference.path.as_path().parent().and_then(|it| checkouts.holding(it))
        {
            let (_, ids) = wanted.entry(prefix).or_insert((checkout, Vec::new()));
            ids.push(hex(id));
        }
    }
    let contents = snapshot.shelf.contents();
    for (checkout, ids) in wanted.into_values() {
        let blobs = Blobs::of(checkout, &snapshot.options);
        let copy = |size, reader: &mut dyn std::io::Read| contents.add(size, reader).map(drop);
        if let Err(cause) = blobs.and_then(|blobs| blobs.read(ids.into_iter(), copy)) {
            tracing::warn!(%cause, "the earlier versions of some files are not kept");
        }
    }
}

fn earlier_version(file: &File, snapshot: &Snapshot, contents: &Contents) -> Result<Version, NotKept> {
    let content = match file.content {
        _ if file.stamp.kind == Kind::Folder => String::new(),
        Content::InGit(id) if contents.has(&hex(&id)) => hex(&id),
        Content::Copied(id) if contents.adopt(&snapshot.pool.contents(), &hex(&id)).is_ok() => hex(&id),
        _ => return Err(NotKept),
    };
    // A power cut can leave a recent copy empty.
    let size = contents.path(&content).metadata().map_err(|_| NotKept)?.len();
    if file.stamp.kind == Kind::File && size != file.stamp.size {
        return Err(NotKept);
    }
    Ok(Version::new(&file.stamp, content))
}

fn later_version(
    file: &File,
    location: &std::path::Path,
    contents: &Contents,
    budget: &mut Budget,
) -> Result<Version, NotKept> {
    if file.stamp.kind == Kind::Folder {
        return Ok(Version::new(&file.stamp, String::new()));
    }
    if !budget.spend(file.stamp.size) {
        return Err(NotKept);
    }
    let id = contents.add_file(location, &file.stamp).map_err(|_| NotKept)?;
    Ok(Version::new(&file.stamp, hex(&id)))
}

/// `None` if `HEAD`, its branch and the index are as they were.
fn git_move(snapshot: &Snapshot) -> Option<Move> {
    let Snapshot { stored, shelf, options, .. } = snapshot;
    let checkout = stored.checkout.as_ref()?;
    let after = Position::read(checkout, options)?;
    let made = Move::between(checkout, (stored.position.as_ref()?, INDEX_BEFORE), (&after, INDEX_AFTER));
    if !made.moves_head() && repo::stages_the_same(checkout, &shelf.index_before(), options) {
        return None;
    }
    repo::keep_index(checkout, &shelf.index_after()).ok()?;
    Some(made)
}
