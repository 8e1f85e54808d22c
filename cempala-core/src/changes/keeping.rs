//! Makes sure that the content of each file in a scan can be had later: from git where it has it, or else as a copy.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::contents::Contents;
use crate::repo::{BlobId, Blobs, Checkout, Content, File, Kind, Scanner, Stamp, Tree, since_1970};
use crate::text::hex;
use crate::{Options, Result};

const LARGEST_FILE: u64 = 1 << 30;
const MOST_BYTES: u64 = 4 << 30;
const MOST_TIME: Duration = Duration::from_secs(120);
/// Up to here, copying clean files is quicker than asking git about them.
const FEW_FILES: usize = 100;
const FEW_BYTES: u64 = 2 << 20;

/// How much more may be copied.
pub(super) struct Budget {
    bytes: u64,
    deadline: Instant,
}

impl Budget {
    pub fn new() -> Self {
        Self { bytes: MOST_BYTES, deadline: Instant::now() + MOST_TIME }
    }

    pub fn spend(&mut self, bytes: u64) -> bool {
        let is_affordable = bytes <= LARGEST_FILE.min(self.bytes) && Instant::now() < self.deadline;
        if is_affordable {
            self.bytes -= bytes;
        }
        is_affordable
    }
}

/// A file whose content is not yet safe.
struct Due<'a> {
    prefix: &'a OsString,
    file: &'a mut File,
}

/// The checkouts of a scan, by their prefixes.
pub(super) struct Checkouts(BTreeMap<PathBuf, Checkout>);

impl Checkouts {
    pub fn of(tree: &Tree, outermost: Option<&Checkout>) -> Self {
        let nested = tree.iter().filter_map(|(prefix, listing)| Some((prefix.into(), listing.checkout.clone()?)));
        Self(nested.chain(outermost.map(|checkout| (PathBuf::new(), checkout.clone()))).collect())
    }

    /// The innermost that holds a folder, with its prefix.
    pub fn holding(&self, folder: &Path) -> Option<(&PathBuf, &Checkout)> {
        folder.ancestors().find_map(|above| self.0.get_key_value(above))
    }
}

/// Afterwards no content is `Staged`, and one that is `Unknown` is past the limits or cannot be read.
pub(super) fn keep(tree: &mut Tree, scanner: &Scanner, earlier: &Tree, contents: &Contents, options: &Options) {
    let checkouts = Checkouts::of(tree, scanner.checkout.as_ref());
    let mut due = take_over_known(tree, earlier);
    wait_out_recent_writes(&mut due, scanner.opened_at);

    leave_clean_files_to_git(&mut due, &checkouts, options);

    due.retain(|item| !matches!(item.file.content, Content::InGit(_)));
    // Ignored and large files come last, so they are the ones to be left out if the budget runs out.
    due.sort_by_key(|item| (item.file.is_ignored, item.file.stamp.size));
    let mut budget = Budget::new();
    for Due { prefix, file } in due {
        let path = scanner.root.as_std_path().join(prefix).join(&file.name);
        let copy = if budget.spend(file.stamp.size) { copy(&path, file, contents) } else { None };
        file.content = copy.map_or(Content::Unknown, Content::Copied);
    }
}

/// Gives each file that has not been written since the `earlier` snapshot its content from there. Returns the others.
fn take_over_known<'a>(tree: &'a mut Tree, earlier: &Tree) -> Vec<Due<'a>> {
    let mut due = Vec::new();
    for (prefix, listing) in tree {
        let earlier = earlier.get(prefix);
        for file in listing.files.iter_mut().filter(|file| file.stamp.kind != Kind::Folder) {
            let known = earlier.and_then(|listing| listing.file(&file.name));
            match known.filter(|known| known.stamp == file.stamp && !known.is_unsettled).map(|known| known.content) {
                Some(Content::Copied(id)) => file.content = Content::Copied(id),
                // Git keeps a blob for sure only while its index names it.
                Some(Content::InGit(id)) if file.content == Content::Staged(id) => file.content = Content::InGit(id),
                _ => due.push(Due { prefix, file }),
            }
        }
    }
    due
}

/// File times move in ticks, so a file that was written just now could be written again and keep its stamp.
fn wait_out_recent_writes(due: &mut [Due], scan_began: Duration) {
    let now = since_1970(SystemTime::now());
    std::thread::sleep(time_to_settle(due, scan_began, now));
}

/// Marks the files that were written during the scan, for which waiting would not help.
fn time_to_settle(due: &mut [Due], scan_began: Duration, now: Duration) -> Duration {
    // The clock may have been set back meanwhile.
    let now = now.max(scan_began);
    let mut settled = Duration::ZERO;
    for Due { file, .. } in due {
        if file.stamp.changed <= scan_began {
            settled = settled.max(file.stamp.settles_at());
        } else if file.stamp.changed <= now {
            file.is_unsettled = true;
        }
    }
    settled.saturating_sub(now)
}

/// Asks git about the clean files of each checkout that has more than a few.
fn leave_clean_files_to_git(due: &mut [Due], checkouts: &Checkouts, options: &Options) {
    let mut by_checkout: BTreeMap<_, Vec<&mut Due>> = BTreeMap::new();
    for item in due.iter_mut().filter(|item| matches!(item.file.content, Content::Staged(_))) {
        if let Some((prefix, _)) = checkouts.holding(item.prefix.as_ref()) {
            by_checkout.entry(prefix).or_default().push(item);
        }
    }
    for (prefix, mut clean) in by_checkout {
        let bytes: u64 = clean.iter().map(|item| item.file.stamp.size).sum();
        if clean.len() <= FEW_FILES && bytes <= FEW_BYTES {
            continue;
        }
        if let Err(cause) = leave_to_git(&mut clean, prefix, &checkouts.0[prefix], options) {
            tracing::warn!(%cause, "copying clean files too");
        }
    }
}

/// Marks the files whose blobs have the very same bytes. Converted line endings always change the size.
fn leave_to_git(clean: &mut [&mut Due], prefix: &Path, checkout: &Checkout, options: &Options) -> Result<()> {
    let staged = |item: &Due| match item.file.content {
        Content::Staged(id) => Some(id),
        _ => None,
    };
    let blobs = Blobs::of(checkout, options)?;
    let sizes = blobs.sizes(clean.iter().filter_map(|item| staged(item)).map(|id| hex(&id)))?;
    let filtered = blobs.filtered_paths()?;
    let prefix = prefix.to_string_lossy();
    for item in clean {
        let Some(id) = staged(item) else { continue };
        let path = format!("{}{}", item.prefix.display(), item.file.name.display());
        let is_filtered = path.strip_prefix(&*prefix).is_none_or(|path| filtered.contains(path));
        if !is_filtered && sizes.get(&hex(&id)) == Some(&item.file.stamp.size) {
            item.file.content = Content::InGit(id);
        }
    }
    Ok(())
}

/// A file that has been written since the scan is tried once more, with its new stamp.
fn copy(path: &Path, file: &mut File, contents: &Contents) -> Option<BlobId> {
    if let Ok(id) = contents.add_file(path, &file.stamp) {
        return Some(id);
    }
    let now = Stamp::of(&path.symlink_metadata().ok()?);
    if now == file.stamp || now.kind != file.stamp.kind || now.size > LARGEST_FILE {
        return None;
    }
    file.stamp = now;
    file.is_unsettled = true;
    contents.add_file(path, &now).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_set_back_during_the_scan_costs_one_tick() {
        let written = Duration::from_millis(1_800_000_000_500);
        let stamp = Stamp { kind: Kind::File, mode: 0o644, size: 0, modified: written, changed: written, inode: 1 };
        let mut file =
            File { name: "a".into(), stamp, content: Content::Unknown, is_ignored: false, is_unsettled: false };
        let mut due = [Due { prefix: &OsString::new(), file: &mut file }];

        let wait = time_to_settle(&mut due, written, written - Duration::from_secs(3600));
        assert_eq!(wait, stamp.settles_at() - written);
    }
}
