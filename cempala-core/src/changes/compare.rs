//! Finds the paths whose stamps differ between two scans.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

use super::path::RelativePath;
use crate::repo::{File, Kind, Listing, Tree};

/// A path that may have changed. Its content may still be the same.
pub(super) struct Difference<'a> {
    pub path: RelativePath,
    pub before: Before<'a>,
    pub after: Option<&'a File>,
}

#[derive(Clone, Copy)]
pub(super) enum Before<'a> {
    Absent,
    Seen(&'a File),
    /// It is in a folder that the first scan did not enter.
    Unseen,
}

impl Difference<'_> {
    /// Its versions that were seen.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        let before = match self.before {
            Before::Seen(file) => Some(file),
            Before::Absent | Before::Unseen => None,
        };
        before.into_iter().chain(self.after)
    }

    pub fn is_ignored(&self) -> bool {
        self.files().any(|file| file.is_ignored)
    }

    pub fn concerns_a_file(&self) -> bool {
        self.files().any(|file| file.stamp.kind != Kind::Folder)
    }
}

/// Sorted by path. `before` was taken at `taken_at`.
pub(super) fn differences<'a>(before: &'a Tree, after: &'a Tree, taken_at: Duration) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    for (prefix, listing) in after {
        let earlier = before.get(prefix);
        for file in &listing.files {
            let was = match earlier.and_then(|listing| listing.file(&file.name)) {
                Some(old) if old.stamp == file.stamp && !old.is_unsettled => continue,
                Some(old) => Before::Seen(old),
                None if !is_out_of_sight(before, prefix, &file.name) => Before::Absent,
                None if file.stamp.settles_at() > taken_at => Before::Unseen,
                // It has only come into view.
                None => continue,
            };
            found.push(Difference { path: RelativePath::new(prefix, &file.name), before: was, after: Some(file) });
        }
    }
    for (prefix, listing) in before {
        let later = after.get(prefix);
        if later.is_some_and(|later| later.is_as_before) {
            continue;
        }
        for file in &listing.files {
            let is_listed = later.and_then(|listing| listing.file(&file.name)).is_some();
            if !is_listed && !is_unreadable(after, prefix) {
                let path = RelativePath::new(prefix, &file.name);
                found.push(Difference { path, before: Before::Seen(file), after: None });
            }
        }
    }
    found.sort_unstable_by(|left, right| left.path.cmp(&right.path));
    found
}

/// Whether a scan passed over this name or a folder above it, or could not list one.
fn is_out_of_sight(tree: &Tree, prefix: &OsStr, name: &OsStr) -> bool {
    any_above(tree, prefix, name, |listing, next| listing.is_unreadable || listing.has_skipped(next))
}

fn is_unreadable(tree: &Tree, prefix: &OsStr) -> bool {
    any_above(tree, prefix, OsStr::new(""), |listing, _| listing.is_unreadable)
}

/// Asks of each folder on the way to `name`, with the name of the next step.
fn any_above(tree: &Tree, prefix: &OsStr, name: &OsStr, holds: impl Fn(&Listing, &OsStr) -> bool) -> bool {
    let mut above = OsString::new();
    for next in Path::new(prefix).iter().chain([name]) {
        if tree.get(&above).is_some_and(|listing| holds(listing, next)) {
            return true;
        }
        above.extend([next, OsStr::new("/")]);
    }
    false
}
