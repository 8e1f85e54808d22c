//! Reads git's index (see gitformat-index), for the tracked paths and the content of clean files.

mod restamp;

use std::ops::Range;
use std::time::Duration;

use camino::Utf8Path;

pub(super) use self::restamp::Clean;
use super::guard::tree;
use super::settings::Settings;
use super::stamp::{BlobId, Stamp};
use super::{Checkout, read};
use crate::{Options, text};

/// Bounds the file, and also its paths once they are expanded.
const MAX_BYTES: usize = 256 << 20;
const SMALLEST_ENTRY_BYTES: usize = 64;
const SUBMODULE_MODE: u32 = 0o160_000;

/// A missing or damaged index reads as an empty one.
#[derive(Default)]
pub(super) struct Index {
    /// Sorted by path.
    entries: Vec<IndexEntry>,
    paths: Vec<u8>,
    stamp: Option<Stamp>,
    is_split: bool,
}

pub(super) struct IndexEntry {
    /// How many bytes before the end of its file it starts.
    from_end: usize,
    path: Range<usize>,
    changed: Duration,
    modified: Duration,
    size: u32,
    mode: u32,
    /// Not zero in a conflict.
    stage: u8,
    /// Unknown in a SHA-256 repository.
    blob: Option<BlobId>,
    /// It was written in the same tick as the index, and so may have been written again since.
    is_racy: bool,
}

impl Index {
    pub(super) fn of(checkout: &Checkout, options: &Options) -> Self {
        Self::read(&checkout.git_dir, Settings::of(checkout, options).sha256)
    }

    pub(super) fn read(git_dir: &Utf8Path, sha256: bool) -> Self {
        let id_len = if sha256 { 32 } else { 20 };
        let mut index = Self::default();
        if let Some(shared) = index.add_file(&git_dir.join("index"), id_len) {
            // A split index. Entries that it has replaced stay, but their times no longer match any file.
            index.is_split = true;
            index.add_file(&git_dir.join(format!("sharedindex.{shared}")), id_len);
        }
        index.entries.sort_by_key(|entry| &index.paths[entry.path.clone()]);
        index
    }

    /// Whether this is still what `git_dir` holds.
    pub(super) fn is_current(&self, git_dir: &Utf8Path) -> bool {
        git_dir.join("index").metadata().ok().map(|metadata| Stamp::of(&metadata)) == self.stamp
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn get(&self, path: &[u8]) -> Option<&IndexEntry> {
        self.first_from(path).filter(|entry| self.path(entry) == path)
    }

    /// Like `get`, but quick when paths are asked for in order. `next` is the position after the last one found.
    pub(super) fn get_next(&self, path: &[u8], next: &mut usize) -> Option<&IndexEntry> {
        let is_at = |position: usize| self.entries.get(position).is_some_and(|entry| self.path(entry) == path);
        if !is_at(*next) {
            let position = self.position(path);
            if !is_at(position) {
                return None;
            }
            *next = position;
        }
        let entry = self.entries.get(*next);
        *next += 1;
        entry
    }

    /// Whether a folder is a submodule or holds a tracked file.
    pub(super) fn tracks_folder(&self, path: &[u8]) -> bool {
        let prefix = [path, b"/"].concat();
        self.get(path).is_some_and(|entry| entry.mode == SUBMODULE_MODE)
            || self.first_from(&prefix).is_some_and(|entry| self.path(entry).starts_with(&prefix))
    }

    pub(super) fn submodules(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().filter(|entry| entry.mode == SUBMODULE_MODE).map(|entry| self.path(entry))
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().map(|entry| self.path(entry))
    }

    /// Whether both surely stage the same, whatever times they hold.
    pub(super) fn has_same_entries(&self, other: &Self) -> bool {
        let is_same = |(ours, theirs): (&IndexEntry, &IndexEntry)| {
            ours.blob.is_some()
                && (ours.blob, ours.mode, ours.stage) == (theirs.blob, theirs.mode, theirs.stage)
                && self.path(ours) == other.path(theirs)
        };
        !self.is_split
            && !other.is_split
            && self.len() == other.len()
            && self.entries.iter().zip(&other.entries).all(is_same)
    }

    fn first_from(&self, path: &[u8]) -> Option<&IndexEntry> {
        self.entries.get(self.position(path))
    }

    fn position(&self, path: &[u8]) -> usize {
        self.entries.partition_point(|entry| self.path(entry) < path)
    }

    fn path(&self, entry: &IndexEntry) -> &[u8] {
        &self.paths[entry.path.clone()]
    }

    /// Adds a file's entries, and returns the id of the shared index that it extends, if any.
    fn add_file(&mut self, file: &Utf8Path, id_len: usize) -> Option<String> {
        let (bytes, metadata) = read::bounded(file.as_std_path(), MAX_BYTES as u64)?;
        let stamp = Stamp::of(&metadata);
        self.stamp.get_or_insert(stamp);
        let mut input = Input(bytes.strip_prefix(b"DIRC")?);
        let version = input.number().filter(|version| (2..=4).contains(version))?;
        let mut previous = 0..0;
        let count = input.number()? as usize;
        self.entries.reserve(count.min(bytes.len() / SMALLEST_ENTRY_BYTES));
        for _ in 0..count {
            let mut entry = self.read_entry(&mut input, version, id_len, previous)?;
            entry.is_racy = entry.changed.max(entry.modified) >= stamp.modified;
            previous = entry.path.clone();
            self.entries.push(entry);
        }
        loop {
            let name = input.take(4)?;
            let len = input.number()?;
            let extension = input.take(len as usize)?;
            if name == b"link" {
                return Some(text::hex(extension.get(..id_len)?));
            }
        }
    }

    /// `previous` is the path of the entry before it.
    fn read_entry(
        &mut self,
        input: &mut Input,
        version: u32,
        id_len: usize,
        previous: Range<usize>,
    ) -> Option<IndexEntry> {
        let from_end = input.0.len();
        let changed = input.time()?;
        let modified = input.time()?;
        let _device_and_inode = input.take(8)?;
        let mode = input.number()?;
        let _user_and_group = input.take(8)?;
        let size = input.number()?;
        let blob = input.take(id_len)?.try_into().ok();
        let flags = input.take(2)?[0];
        let stage = (flags >> 4) & 3;
        let has_more_flags = flags & 0x40 != 0;
        if has_more_flags {
            input.take(2)?;
        }

        let start = self.paths.len();
        if version == 4 {
            // The path starts as the previous one does, less this many bytes.
            let dropped = input.varint()?;
            let kept = previous.len().checked_sub(dropped)?;
            self.paths.extend_from_within(previous.start..previous.start + kept);
        }
        let len_to_nul = memchr::memchr(0, input.0)?;
        self.paths.extend(input.take(len_to_nul)?);
        let path = start..self.paths.len();

        // Before version 4, NULs fill an entry up to a multiple of eight bytes.
        let len_so_far = from_end - input.0.len();
        let nuls = if version == 4 { 1 } else { 8 - len_so_far % 8 };
        input.take(nuls)?;
        if path.end > MAX_BYTES {
            return None;
        }
        Some(IndexEntry { from_end, path, changed, modified, size, mode, stage, blob, is_racy: false })
    }
}

impl IndexEntry {
    /// The file's content, if the file has not been written since git read it. Flags such as
    /// assume-unchanged play no part.
    pub(super) fn blob_if_clean(&self, stamp: &Stamp) -> Option<BlobId> {
        let is_clean = !self.is_racy
            && u64::from(self.size) == stamp.size
            && self.modified == stamp.modified
            && (self.changed == stamp.changed || cfg!(not(unix)));
        if is_clean { self.blob } else { None }
    }
}

/// Whether a file in a git folder is its index, or a shared part of a split one.
pub(super) fn is_index_file(name: &str) -> bool {
    name == "index" || name.starts_with("sharedindex.")
}

/// Copies one git folder's index into another.
pub(super) fn copy_index(from: &Utf8Path, to: &Utf8Path) -> std::io::Result<()> {
    for (path, _) in tree::children(from) {
        let Some(name) = path.file_name().and_then(|name| name.to_str()) else { continue };
        if is_index_file(name) {
            tree::remove(to.join(name))?;
            tree::copy_content(&path, to.join(name))?;
        }
    }
    Ok(())
}

/// The bytes that are still to be read.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    fn number(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(self.take(4)?.try_into().ok()?))
    }

    fn time(&mut self) -> Option<Duration> {
        Some(Duration::new(self.number()?.into(), self.number()?))
    }

    fn varint(&mut self) -> Option<usize> {
        let mut value = 0_usize;
        loop {
            let byte = self.take(1)?[0];
            value |= usize::from(byte & 0x7f);
            if byte & 0x80 == 0 {
                return Some(value);
            }
            value = value.checked_add(1)?.checked_mul(0x80)?;
        }
    }
}
