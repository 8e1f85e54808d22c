//! Walks a folder and stamps each file that git tracks or does not ignore.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::DirEntry;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use parking_lot::{Condvar, Mutex};

use super::Checkout;
use super::ignore::Rules;
use super::index::{Entry, Index};
use super::settings::Settings;
use super::stamp::{BlobId, Stamp};
use crate::Options;

const MAX_ENTRIES: usize = 2_000_000;
pub(super) const MAX_TIME: Duration = Duration::from_secs(30);
const MAX_THREADS: usize = 4;

pub(super) struct File {
    pub name: OsString,
    pub stamp: Stamp,
    /// The content, where it is known.
    pub blob: Option<BlobId>,
}

/// What one folder holds, subfolders apart. Both lists are sorted.
#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<File>,
    /// The files and subfolders that were passed over.
    pub ignored: Vec<OsString>,
    /// Its files are just as in the earlier scan, and so are not kept again.
    pub is_as_before: bool,
}

impl Listing {
    fn stamps(&self) -> impl Iterator<Item = (&OsString, &Stamp)> {
        self.files.iter().map(|file| (&file.name, &file.stamp))
    }

    pub(super) fn file(&self, name: &OsStr) -> Option<&File> {
        self.files.get(self.files.binary_search_by(|file| file.name.as_os_str().cmp(name)).ok()?)
    }
}

/// Listings by the folder's prefix: its path from the checkout's root and a slash, or nothing for the root.
pub(super) type Tree = BTreeMap<OsString, Listing>;

/// A folder to list, and what holds in it.
#[derive(Clone)]
pub(super) struct Folder {
    pub prefix: OsString,
    /// From the folders above.
    pub rules: Rules,
    pub is_ignored: bool,
    /// Of the innermost checkout, whose root is the first `root_len` bytes of `prefix`.
    pub index: Arc<Index>,
    pub root_len: usize,
}

pub(super) struct Scan<'a> {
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
            Err(_) => return (unreadable(&location), subfolders),
        };
        seen.fetch_add(entries.len(), Ordering::Relaxed);
        entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));

        let holds = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        if !folder.prefix.is_empty() && holds(".git") {
            self.enter_checkout(&mut folder);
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
            let is_ignored =
                || folder.is_ignored || folder.rules.ignore(&path, kind.is_dir(), self.ignore_case, self.deadline);
            if kind.is_dir() {
                let prefix = OsString::from_iter([&folder.prefix, &name, OsStr::new("/")]);
                let is_ignored = is_ignored();
                if !is_ignored
                    || folder.index.tracks_folder(&path[folder.root_len..])
                    || self.earlier.contains_key(&prefix)
                {
                    subfolders.push(Folder { prefix, is_ignored, ..folder.clone() });
                } else {
                    listing.ignored.push(name);
                }
            } else if kind.is_file() || kind.is_symlink() {
                let tracked = folder.index.get_next(&path[folder.root_len..], &mut next_in_index);
                // A .gitignore that ignores itself could hide a whole new folder without a trace.
                let is_watched = tracked.is_some()
                    || (name == ".gitignore" && !folder.is_ignored)
                    || earlier.is_some_and(|listing| listing.file(&name).is_some())
                    || !is_ignored();
                if !is_watched {
                    listing.ignored.push(name);
                    continue;
                }
                match entry.metadata() {
                    Ok(metadata) => listing.files.push(File::new(name, Stamp::of(&metadata), tracked)),
                    Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                    Err(_) => return (unreadable(&location), Vec::new()),
                }
            }
        }
        listing.files.shrink_to_fit();
        if earlier.is_some_and(|earlier| earlier.stamps().eq(listing.stamps())) {
            listing = Listing { is_as_before: true, ..Listing::default() };
        }
        (listing, subfolders)
    }

    /// A submodule or nested repository has its own index and rules. Its `info/exclude` is not read, as the
    /// worker may have just made it.
    fn enter_checkout(&self, folder: &mut Folder) {
        if let Some(checkout) = folder.prefix.to_str().and_then(|prefix| Checkout::at(&self.root.join(prefix))) {
            folder.index = Arc::new(Index::read(&checkout.git_dir, Settings::of(&checkout, self.options).sha256));
            folder.root_len = folder.prefix.len();
            folder.rules = self.user_rules.clone();
            folder.is_ignored = false;
        }
    }
}

impl File {
    fn new(name: OsString, stamp: Stamp, tracked: Option<&Entry>) -> Self {
        Self { name, stamp, blob: tracked.and_then(|entry| entry.blob_if_clean(&stamp)) }
    }
}

/// A folder that cannot be listed stands for its content, as a file with no name.
fn unreadable(location: &std::path::Path) -> Listing {
    // With a path too long to look up, the nearest folder above gives the stamp.
    let stamp = location.ancestors().find_map(|folder| folder.metadata().ok()).map(|metadata| Stamp::of(&metadata));
    Listing { files: Vec::from_iter(stamp.map(|stamp| File::new(OsString::new(), stamp, None))), ..Listing::default() }
}
