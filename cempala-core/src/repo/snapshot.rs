//! Which files changed during a run, from a scan before it and another after.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};

use super::Checkout;
use super::ignore::Rules;
use super::index::Index;
use super::scan::{File, Folder, MAX_TIME, Scan, Tree};
use super::settings::Settings;
use super::stamp::{Kind, since_1970};
use crate::Options;
use crate::files::resolve;

/// How much is read to tell a file that was only touched from one that was edited. Past it, both count.
const READ_BEFORE: u64 = 1 << 20;
const READ_AFTER: u64 = 64 << 20;
/// What opening a file is charged, in bytes.
const OPEN_COST: u64 = 4096;

/// The state of a folder's files before a run.
pub(crate) struct Snapshot {
    view: View,
    before: Result<Tree, String>,
    taken_at: Duration,
}

/// Where to look and by which rules. Those rules that a worker could edit unseen are read once, before it runs.
pub(crate) struct View {
    checkout: Checkout,
    cwd: Utf8PathBuf,
    options: Options,
    settings: Settings,
    user_rules: Rules,
    start: Folder,
    opened_at: Duration,
}

impl Snapshot {
    pub(crate) fn take(view: View) -> Self {
        let _span = tracing::info_span!("snapshot").entered();
        let mut before = view.scan(&Tree::new());
        if let Ok(tree) = &mut before {
            settle_recent_writes(tree, view.opened_at);
            view.hash_dirty_files(tree);
        }
        Self { view, before, taken_at: since_1970(SystemTime::now()) }
    }

    /// The files created, changed or deleted since, sorted, from the checkout's root with forward slashes.
    pub(crate) fn changes(&mut self) -> Result<Vec<String>, String> {
        let _span = tracing::info_span!("changed_files").entered();
        let (view, before, taken_at) = (&mut self.view, self.before.as_ref().map_err(String::clone)?, self.taken_at);
        if resolve(&view.cwd) != view.cwd {
            return Err(format!("{} was replaced by a symlink during the run", view.cwd));
        }
        if !view.start.index.is_current(&view.checkout.git_dir) {
            view.start.index = Arc::new(Index::read(&view.checkout.git_dir, view.settings.sha256));
        }
        let after = view.scan(before)?;

        let (mut changes, mut budget) = (Vec::new(), READ_AFTER);
        for (prefix, listing) in &after {
            let earlier = before.get(prefix);
            for file in &listing.files {
                let is_changed = match earlier.and_then(|listing| listing.file(&file.name)) {
                    Some(old) => old.stamp != file.stamp && !view.has_same_content(prefix, old, file, &mut budget),
                    // A file that has only stopped being ignored is not new.
                    None => file.stamp.settles_at() > taken_at || !was_ignored(before, prefix, &file.name),
                };
                if is_changed {
                    changes.push(shown(prefix, file));
                }
            }
        }
        for (prefix, listing) in before {
            let later = after.get(prefix);
            if later.is_some_and(|later| later.is_as_before) {
                continue;
            }
            let is_gone = |file: &&File| later.and_then(|listing| listing.file(&file.name)).is_none();
            changes.extend(listing.files.iter().filter(is_gone).map(|file| shown(prefix, file)));
        }
        changes.sort_unstable();
        changes.dedup();
        Ok(changes)
    }
}

impl View {
    /// None outside a git repository, and in a folder that the repository wholly ignores.
    pub(crate) fn of(cwd: &Utf8Path, options: &Options) -> Option<Self> {
        let checkout = Checkout::find(cwd)?;
        let (cwd, settings) = (resolve(cwd), Settings::of(&checkout, options));
        let user_rules =
            settings.excludes_file.iter().fold(Rules::default(), |rules, file| rules.with_file(file.as_ref(), 0));
        let mut rules = user_rules.with_file(checkout.common_dir.join("info/exclude").as_ref(), 0);
        let (mut prefix, mut is_ignored) = (String::new(), false);
        for name in cwd.strip_prefix(&checkout.root).ok()? {
            rules = rules.with_gitignore(checkout.root.join(&prefix).as_ref(), prefix.len());
            prefix += name;
            is_ignored |= rules.ignore(prefix.as_bytes(), true, settings.ignore_case, Instant::now() + MAX_TIME);
            prefix.push('/');
        }
        let index = Arc::new(Index::read(&checkout.git_dir, settings.sha256));
        // An empty list would claim that nothing changed, where nothing was looked at.
        if is_ignored && !index.tracks_folder(prefix.trim_end_matches('/').as_bytes()) {
            return None;
        }
        let start = Folder { prefix: prefix.into(), rules, is_ignored, index, root_len: 0 };
        let opened_at = since_1970(SystemTime::now());
        Some(Self { checkout, cwd, options: options.clone(), settings, user_rules, start, opened_at })
    }

    pub(crate) fn tracked_files(&self) -> usize {
        self.start.index.len()
    }

    pub(super) fn scan(&self, earlier: &Tree) -> Result<Tree, String> {
        let Self { checkout, options, settings, user_rules, start, .. } = self;
        let (ignore_case, deadline) = (settings.ignore_case, Instant::now() + MAX_TIME);
        Scan { root: &checkout.root, options, ignore_case, user_rules, earlier, deadline }.run(start.clone())
    }

    /// Learns the content that the index does not know, as `git stash` and `git stash pop` rewrite such files.
    fn hash_dirty_files(&self, tree: &mut Tree) {
        let mut budget = READ_BEFORE;
        for (prefix, listing) in tree {
            for file in listing.files.iter_mut().filter(|file| file.blob.is_none()) {
                if spend(&mut budget, file) {
                    file.blob = file.stamp.blob_id(&self.locate(prefix, file));
                }
            }
        }
    }

    fn has_same_content(&self, prefix: &OsStr, old: &File, new: &File, budget: &mut u64) -> bool {
        (old.stamp.kind, old.stamp.size) == (new.stamp.kind, new.stamp.size)
            && old.blob.is_some()
            && spend(budget, new)
            // Not `new.blob`: the worker may have written the index that it came from.
            && old.blob == new.stamp.blob_id(&self.locate(prefix, new))
    }

    fn locate(&self, prefix: &OsStr, file: &File) -> PathBuf {
        self.checkout.root.as_std_path().join(prefix).join(&file.name)
    }
}

/// A file that was written during the scan counts as changed. One that was written just before could be written again
/// and keep its stamp, as file times move in ticks, so that tick is waited out.
fn settle_recent_writes(tree: &mut Tree, scan_began: Duration) {
    let (now, mut settled) = (since_1970(SystemTime::now()), Duration::ZERO);
    for File { stamp, .. } in tree.values_mut().flat_map(|listing| &mut listing.files) {
        if stamp.changed <= scan_began {
            settled = settled.max(stamp.settles_at());
        } else if stamp.changed <= now {
            stamp.kind = Kind::Unknown;
        }
    }
    std::thread::sleep(settled.saturating_sub(now));
}

fn spend(budget: &mut u64, file: &File) -> bool {
    budget.checked_sub(file.stamp.size.saturating_add(OPEN_COST)).map(|left| *budget = left).is_some()
}

/// Whether the scan passed over this file or a folder above it.
fn was_ignored(tree: &Tree, prefix: &OsStr, name: &OsStr) -> bool {
    let mut above = OsString::new();
    Path::new(prefix).iter().chain([name]).any(|part| {
        let ignored = tree.get(&above).map(|listing| listing.ignored.as_slice()).unwrap_or_default();
        above.extend([part, OsStr::new("/")]);
        ignored.binary_search_by(|name| name.as_os_str().cmp(part)).is_ok()
    })
}

fn shown(prefix: &OsStr, file: &File) -> String {
    if prefix.is_empty() && file.name.is_empty() {
        "./".into()
    } else {
        format!("{}{}", prefix.display(), file.name.display())
    }
}
