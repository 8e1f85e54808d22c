//! Walks a folder and stamps what is in it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::DirEntry;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use super::ignore::Rules;
use super::index::{Index, IndexEntry};
use super::settings::Settings;
use super::stamp::{BlobId, Stamp};
use super::{Checkout, skipping};
use crate::Options;

const MAX_ENTRIES: usize = 2_000_000;
pub(super) const MAX_TIME: Duration = Duration::from_secs(30);
const MAX_THREADS: usize = 4;

/// A file, a symlink or a subfolder.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct File {
    pub name: OsString,
    pub stamp: Stamp,
    pub content: Content,
    /// Git neither tracks it nor would add it.
    pub is_ignored: bool,
    /// It was written while it was being looked at, so its stamp proves nothing.
    pub is_unsettled: bool,
}

/// Where a file's content can be had.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Content {
    Unknown,
    /// Git's index calls the file clean. A filter or line endings may still make it differ from this blob.
    Staged(BlobId),
    /// This blob in git has the very same bytes.
    InGit(BlobId),
    /// Cempala has a copy.
    Copied(BlobId),
}

/// What one folder holds. Both lists are sorted.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub files: Vec<File>,
    /// What was passed over.
    pub skipped: Vec<OsString>,
    /// Set where the folder is the top of a submodule or of a nested repository.
    pub checkout: Option<Checkout>,
    pub is_unreadable: bool,
    /// Its files are just as in the earlier scan, and so are not kept again.
    pub is_as_before: bool,
}

impl Listing {
    fn unreadable() -> Self {
        Self { is_unreadable: true, ..Self::default() }
    }

    fn stamps(&self) -> impl Iterator<Item = (&OsString, &Stamp, bool)> {
        self.files.iter().map(|file| (&file.name, &file.stamp, file.is_unsettled))
    }

    pub(crate) fn has_skipped(&self, name: &OsStr) -> bool {
        self.skipped.binary_search_by(|skipped| skipped.as_os_str().cmp(name)).is_ok()
    }

    pub(crate) fn file(&self, name: &OsStr) -> Option<&File> {
        self.files.get(self.files.binary_search_by(|file| file.name.as_os_str().cmp(name)).ok()?)
    }
}

/// Listings by the folder's prefix: its path from the checkout's root and a slash, or nothing for the root.
pub(crate) type Tree = BTreeMap<OsString, Listing>;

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

#[derive(Default)]
struct Progress {
    waiting: Vec<Folder>,
    busy: usize,
    tree: Tree,
}

impl Scan<'_> {
    pub(super) fn run(&self, start: Folder) -> Result<Tree, String> {
        let progress = Mutex::new(Progress { waiting: vec![start], ..Progress::default() });
        let (wake, seen) = (Condvar::new(), AtomicUsize::new(0));
        let work = || {
            let mut progress = progress.lock();
            while progress.busy > 0 || !progress.waiting.is_empty() {
                let Some(folder) = progress.waiting.pop() else {
                    wake.wait(&mut progress);
                    continue;
                };
                progress.busy += 1;
                let prefix = folder.prefix.clone();
                let (listing, subfolders) =
                    parking_lot::MutexGuard::unlocked(&mut progress, || self.list(folder, &seen));
                progress.busy -= 1;
                progress.tree.insert(prefix, listing);
                if Instant::now() < self.deadline {
                    progress.waiting.extend(subfolders);
                }
                wake.notify_all();
            }
        };
        thread::scope(|scope| {
            for _ in 1..thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS) {
                let _others_do_its_share = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        if seen.into_inner() > MAX_ENTRIES {
            return Err(format!("the folder holds more than {MAX_ENTRIES} files; run in a subfolder"));
        }
        if Instant::now() >= self.deadline {
            return Err(format!("listing the folder took more than {} s; run in a subfolder", MAX_TIME.as_secs()));
        }
        Ok(progress.into_inner().tree)
    }

    fn list(&self, mut folder: Folder, seen: &AtomicUsize) -> (Listing, Vec<Folder>) {
        let (mut listing, mut subfolders) = (Listing::default(), Vec::new());
        let location = self.root.as_std_path().join(&folder.prefix);
        let room = (MAX_ENTRIES + 1).saturating_sub(seen.load(Ordering::Relaxed));
        let named = |entry: DirEntry| (entry.file_name(), entry);
        let mut entries: Vec<_> = match location.read_dir() {
            Ok(entries) => entries.flatten().take(room).map(named).collect(),
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
            Err(_) => return (Listing::unreadable(), subfolders),
        };
        seen.fetch_add(entries.len(), Ordering::Relaxed);
        entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));

        let holds = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        if !folder.prefix.is_empty() && holds(".git") {
            listing.checkout = self.enter_checkout(&mut folder);
        }
        if !folder.is_ignored && holds(".gitignore") {
            folder.rules = folder.rules.with_gitignore(&location, folder.prefix.len());
        }
        let earlier = self.earlier.get(&folder.prefix);
        let mut next_in_index = 0;
        let mut path = folder.prefix.as_encoded_bytes().to_vec();
        for (name, entry) in entries.into_iter().filter(|(name, _)| name != ".git") {
            let Ok(kind) = entry.file_type() else { continue };
            path.truncate(folder.prefix.len());
            path.extend(name.as_encoded_bytes());
            if !(kind.is_dir() || kind.is_file() || kind.is_symlink()) {
                continue;
            }
            let metadata = match entry.metadata() {
                Ok(metadata) => metadata,
                Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                Err(_) => return (Listing::unreadable(), Vec::new()),
            };
            let matches_rules =
                || folder.is_ignored || folder.rules.ignore(&path, kind.is_dir(), self.ignore_case, self.deadline);
            if kind.is_dir() {
                let subfolder = Folder {
                    prefix: OsString::from_iter([&folder.prefix, &name, OsStr::new("/")]),
                    is_ignored: matches_rules(),
                    ..folder.clone()
                };
                let Some(subfolder) = self.entered(subfolder, &entry.path(), &path[folder.root_len..]) else {
                    listing.skipped.push(name);
                    continue;
                };
                if self.reach == Reach::AllButBulk {
                    listing.files.push(File::new(name, Stamp::of_folder(&metadata), None, subfolder.is_ignored));
                }
                subfolders.push(subfolder);
            } else {
                let tracked = folder.index.get_next(&path[folder.root_len..], &mut next_in_index);
                // A .gitignore that ignores itself could hide a whole new folder without a trace.
                let is_shown = tracked.is_some()
                    || (name == ".gitignore" && !folder.is_ignored)
                    || earlier.and_then(|listing| listing.file(&name)).is_some_and(|file| !file.is_ignored)
                    || !matches_rules();
                if is_shown || self.reach == Reach::AllButBulk {
                    listing.files.push(File::new(name, Stamp::of(&metadata), tracked, !is_shown));
                } else {
                    listing.skipped.push(name);
                }
            }
        }
        listing.files.shrink_to_fit();
        if earlier.is_some_and(|earlier| earlier.stamps().eq(listing.stamps())) {
            listing = Listing { is_as_before: true, files: Vec::new(), ..listing };
        }
        (listing, subfolders)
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
        folder.index = Arc::new(Index::read(&checkout.git_dir, Settings::of(&checkout, self.options).sha256));
        folder.root_len = folder.prefix.len();
        folder.rules = self.user_rules.clone();
        folder.is_in_repository = true;
        Some(checkout)
    }
}

impl File {
    fn new(name: OsString, stamp: Stamp, tracked: Option<&IndexEntry>, is_ignored: bool) -> Self {
        let content = tracked.and_then(|entry| entry.blob_if_clean(&stamp)).map_or(Content::Unknown, Content::Staged);
        Self { name, stamp, content, is_ignored, is_unsettled: false }
    }
}
