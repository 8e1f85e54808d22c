//! Walks a folder and stamps what is in it.

use std::ffi::{OsStr, OsString};
use std::fs::DirEntry;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use camino::Utf8Path;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::ignore::Rules;
use super::index::Index;
use super::listing::{File, Listing, Tree};
use super::stamp::Stamp;
use super::{Checkout, skipping, threads};
use crate::Options;

const MAX_ENTRIES: usize = 2_000_000;
pub(super) const MAX_TIME: Duration = Duration::from_secs(30);
const MAX_THREADS: usize = 4;

/// A folder to list, and what holds in it.
#[derive(Clone)]
pub(super) struct Folder {
    pub prefix: OsString,
    /// From the folders above.
    pub rules: Rules,
    pub is_ignored: bool,
    /// It is ignored, and it or a folder above it has been found small enough to enter.
    pub is_small: bool,
    /// False where no repository says which files matter.
    pub is_in_repository: bool,
    /// Of the innermost checkout, whose root is the first `root_len` bytes of `prefix`.
    pub index: Arc<Index>,
    pub root_len: usize,
}

impl Folder {
    fn subfolder(&self, name: &OsStr, is_ignored: bool) -> Self {
        let prefix = OsString::from_iter([&self.prefix, name, OsStr::new("/")]);
        Self { prefix, is_ignored, ..self.clone() }
    }
}

/// How much a scan lists.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// The files that git tracks or would add. All that it ignores is skipped, and no folder counts as a file.
    WhatGitSees,
    /// All but the folders that `skipping` passes over.
    AllButBulk,
}

pub(super) struct Scan<'a> {
    pub reach: Reach,
    pub root: &'a Utf8Path,
    pub options: &'a Options,
    pub ignore_case: bool,
    /// The user's own rules, which alone carry over into a nested checkout.
    pub user_rules: &'a Rules,
    /// An earlier scan, whose files stay in view whatever the rules now say.
    pub earlier: &'a Tree,
    pub deadline: Instant,
}

/// What the threads of a scan share.
struct Walk {
    progress: Mutex<Progress>,
    /// Notified each time that a folder has been listed.
    has_progressed: Condvar,
    entries_seen: AtomicUsize,
}

struct Progress {
    waiting: Vec<Folder>,
    /// How many folders are being listed just now. Each may add more to `waiting`.
    being_listed: usize,
    tree: Tree,
}

/// What was found in one folder.
struct Listed {
    listing: Listing,
    /// Those that are to be listed in turn.
    subfolders: Vec<Folder>,
}

impl Scan<'_> {
    pub(super) fn run(&self, start: Folder) -> Result<Tree, String> {
        let walk = Walk {
            progress: Mutex::new(Progress { waiting: vec![start], being_listed: 0, tree: Tree::new() }),
            has_progressed: Condvar::new(),
            entries_seen: AtomicUsize::new(0),
        };
        threads::run_on_several(MAX_THREADS, || self.list_until_done(&walk));

        if walk.entries_seen.into_inner() > MAX_ENTRIES {
            return Err(format!("the folder holds more than {MAX_ENTRIES} files; run in a subfolder"));
        }
        if Instant::now() >= self.deadline {
            return Err(format!("listing the folder took more than {} s; run in a subfolder", MAX_TIME.as_secs()));
        }
        Ok(walk.progress.into_inner().tree)
    }

    /// The work of one thread. It holds the lock, except while it lists a folder or waits for one.
    fn list_until_done(&self, walk: &Walk) {
        let mut progress = walk.progress.lock();
        while progress.being_listed > 0 || !progress.waiting.is_empty() {
            let Some(folder) = progress.waiting.pop() else {
                walk.has_progressed.wait(&mut progress);
                continue;
            };
            let prefix = folder.prefix.clone();
            progress.being_listed += 1;
            let listed = MutexGuard::unlocked(&mut progress, || self.list(folder, &walk.entries_seen));
            progress.being_listed -= 1;

            match listed {
                Ok(Listed { listing, subfolders }) => {
                    progress.tree.insert(prefix, listing);
                    if Instant::now() < self.deadline {
                        progress.waiting.extend(subfolders);
                    }
                }
                Err(_) => {
                    progress.tree.insert(prefix, Listing::unreadable());
                }
            }
            walk.has_progressed.notify_all();
        }
    }

    fn list(&self, mut folder: Folder, entries_seen: &AtomicUsize) -> io::Result<Listed> {
        let location = self.root.as_std_path().join(&folder.prefix);
        let entries = entries_by_name(&location, entries_seen)?;

        let holds = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        let mut checkout = None;
        if !folder.prefix.is_empty() && holds(".git") {
            checkout = self.enter_checkout(&mut folder);
        }
        if !folder.is_ignored && holds(".gitignore") {
            folder.rules = folder.rules.with_gitignore(&location, folder.prefix.len());
        }

        let earlier = self.earlier.get(&folder.prefix);
        let mut listed = self.sort_out(entries, &folder, earlier)?;
        listed.listing.checkout = checkout;
        listed.listing.keep_files_unless_as_in(earlier);
        Ok(listed)
    }

    /// Stamps each entry of a folder, or skips it. `earlier` is what the earlier scan found in that folder.
    fn sort_out(
        &self,
        entries: Vec<(OsString, DirEntry)>,
        folder: &Folder,
        earlier: Option<&Listing>,
    ) -> io::Result<Listed> {
        let mut listing = Listing::default();
        let mut subfolders = Vec::new();
        let mut next_in_index = 0;
        // One buffer holds each entry's path in turn.
        let mut path = folder.prefix.as_encoded_bytes().to_vec();
        for (name, entry) in entries {
            let Ok(kind) = entry.file_type() else { continue };
            let is_special = !kind.is_dir() && !kind.is_file() && !kind.is_symlink();
            if is_special || name == ".git" {
                continue;
            }
            let metadata = match entry.metadata() {
                Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                found => found?,
            };
            path.truncate(folder.prefix.len());
            path.extend(name.as_encoded_bytes());
            let path_in_checkout = &path[folder.root_len..];
            let rules_ignore_it =
                || folder.is_ignored || folder.rules.ignore(&path, kind.is_dir(), self.ignore_case, self.deadline);

            if kind.is_dir() {
                let subfolder = folder.subfolder(&name, rules_ignore_it());
                let Some(subfolder) = self.entered(subfolder, &entry.path(), path_in_checkout) else {
                    listing.skipped.push(name);
                    continue;
                };
                if self.reach == Reach::AllButBulk {
                    listing.files.push(File::new(name, Stamp::of_folder(&metadata), None, subfolder.is_ignored));
                }
                subfolders.push(subfolder);
            } else {
                let tracked = folder.index.get_next(path_in_checkout, &mut next_in_index);
                let is_ignored = tracked.is_none() && !stays_in_view(&name, folder, earlier) && rules_ignore_it();
                if is_ignored && self.reach == Reach::WhatGitSees {
                    listing.skipped.push(name);
                } else {
                    listing.files.push(File::new(name, Stamp::of(&metadata), tracked, is_ignored));
                }
            }
        }
        Ok(Listed { listing, subfolders })
    }

    /// `None` for a folder to pass over. `in_checkout` is its path as its index has it.
    fn entered(&self, folder: Folder, location: &Path, in_checkout: &[u8]) -> Option<Folder> {
        if self.earlier.contains_key(&folder.prefix) {
            return Some(folder);
        }
        if !folder.is_ignored {
            let is_skipped = !folder.is_in_repository && skipping::is_surely_generated(location);
            return (!is_skipped).then_some(folder);
        }
        if folder.index.tracks_folder(in_checkout) {
            return Some(folder);
        }
        if self.reach == Reach::WhatGitSees {
            return None;
        }
        let is_entered = !skipping::is_likely_generated(location) && (folder.is_small || skipping::is_small(location));
        is_entered.then_some(Folder { is_small: true, ..folder })
    }

    /// A submodule or nested repository has its own index and rules. Its `info/exclude` is not read, as the
    /// worker may have just made it.
    fn enter_checkout(&self, folder: &mut Folder) -> Option<Checkout> {
        let checkout = Checkout::at(&self.root.join(folder.prefix.to_str()?))?;
        // A submodule is the project's own, whatever the rules say.
        let path = &folder.prefix.as_encoded_bytes()[folder.root_len..folder.prefix.len() - 1];
        folder.is_ignored &= !folder.index.tracks_folder(path);
        folder.index = Arc::new(Index::of(&checkout, self.options));
        folder.root_len = folder.prefix.len();
        folder.rules = self.user_rules.clone();
        folder.is_in_repository = true;
        Some(checkout)
    }
}

/// A folder that has gone has none. It stops one entry past the limit of the whole scan, which then fails.
fn entries_by_name(location: &Path, entries_seen: &AtomicUsize) -> io::Result<Vec<(OsString, DirEntry)>> {
    let room = (MAX_ENTRIES + 1).saturating_sub(entries_seen.load(Ordering::Relaxed));
    let found = match location.read_dir() {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(Vec::new()),
        found => found?,
    };
    let mut entries: Vec<_> = found.flatten().take(room).map(|entry| (entry.file_name(), entry)).collect();
    entries_seen.fetch_add(entries.len(), Ordering::Relaxed);
    entries.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
    Ok(entries)
}

/// Whether an untracked file counts as not ignored, whatever the rules say of it.
fn stays_in_view(name: &OsStr, folder: &Folder, earlier: Option<&Listing>) -> bool {
    // A .gitignore that ignores itself could hide a whole new folder without a trace.
    if name == ".gitignore" && !folder.is_ignored {
        return true;
    }
    earlier.and_then(|listing| listing.file(name)).is_some_and(|file| !file.is_ignored)
}
