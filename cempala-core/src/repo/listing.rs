//! What a scan finds. A snapshot stores these types as they are.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use serde::{Deserialize, Serialize};

use super::Checkout;
use super::index::IndexEntry;
use super::stamp::{BlobId, Stamp};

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

impl File {
    pub(super) fn new(name: OsString, stamp: Stamp, tracked: Option<&IndexEntry>, is_ignored: bool) -> Self {
        let content = match tracked.and_then(|entry| entry.blob_if_clean(&stamp)) {
            Some(blob) => Content::Staged(blob),
            None => Content::Unknown,
        };
        Self { name, stamp, content, is_ignored, is_unsettled: false }
    }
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
    pub(super) fn unreadable() -> Self {
        Self { is_unreadable: true, ..Self::default() }
    }

    /// Frees the memory of the files, if the earlier scan's listing holds the same.
    pub(super) fn keep_files_unless_as_in(&mut self, earlier: Option<&Self>) {
        if earlier.is_some_and(|earlier| earlier.stamps().eq(self.stamps())) {
            self.is_as_before = true;
            self.files.clear();
        }
        self.files.shrink_to_fit();
    }

    fn stamps(&self) -> impl Iterator<Item = (&OsString, &Stamp, bool)> {
        self.files.iter().map(|file| (&file.name, &file.stamp, file.is_unsettled))
    }

    pub(crate) fn has_skipped(&self, name: &OsStr) -> bool {
        self.skipped.binary_search_by(|skipped| skipped.as_os_str().cmp(name)).is_ok()
    }

    pub(crate) fn file(&self, name: &OsStr) -> Option<&File> {
        let position = self.files.binary_search_by(|file| file.name.as_os_str().cmp(name)).ok()?;
        self.files.get(position)
    }
}

/// Listings by the folder's prefix: its path from the checkout's root and a slash, or nothing for the root.
pub(crate) type Tree = BTreeMap<OsString, Listing>;
