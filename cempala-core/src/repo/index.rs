//! Reads git's index (see gitformat-index), for the tracked paths and the content of clean files.

mod restamp;

use std::ops::Range;
use std::time::Duration;

use camino::Utf8Path;

pub(super) use self::restamp::Clean;
use super::guard::tree;
use super::read;
use super::stamp::{BlobId, Stamp};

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
        let is_at = |at: usize| self.entries.get(at).filter(|entry| self.path(entry) == path);
        let at = if is_at(*next).is_some() { *next } else { self.position(path) };
        is_at(at).inspect(|_| *next = at + 1)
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
            let mut entry = self.entry(&mut input, version, id_len, previous)?;
            entry.is_racy = entry.changed.max(entry.modified) >= stamp.modified;
            previous = entry.path.clone();
            self.entries.push(entry);
        }
        loop {
            let (name, len) = (input.take(4)?, input.number()?);
            let extension = input.take(len as usize)?;
            if name == b"link" {
                return Some(extension.get(..id_len)?.iter().map(|byte| format!("{byte:02x}")).collect());
            }
        }
    }

    fn entry(&mut self, input: &mut Input, version: u32, id_len: usize, previous: Range<usize>) -> Option<IndexEntry> {
        let len_before = input.0.len();
        let (changed, modified) = (input.time()?, input.time()?);
        let (_device_and_inode, mode, _owner) = (input.take(8)?, input.number()?, input.take(8)?);
        let (size, blob) = (input.number()?, input.take(id_len)?.try_into().ok());
        let flags = input.take(2)?[0];
        let has_more_flags = flags & 0x40 != 0;
        if has_more_flags {
            input.take(2)?;
        }
        let start = self.paths.len();
        if version == 4 {
            let kept = previous.len().checked_sub(input.varint()?)?;
            self.paths.extend_from_within(previous.start..previous.start + kept);
        }
        self.paths.extend(input.take(memchr::memchr(0, input.0)?)?);
        input.take(if version == 4 { 1 } else { 8 - (len_before - input.0.len()) % 8 })?;
        let path = start..self.paths.len();
        let stage = flags >> 4 & 3;
        (path.end <= MAX_BYTES).then_some(IndexEntry {
            from_end: len_before,
            path,
            changed,
            modified,
            size,
            mode,
            stage,
            blob,
            is_racy: false,
        })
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
        self.blob.filter(|_| is_clean)
    }
}

/// Copies one git folder's index into another, with the shared parts of a split one.
pub(super) fn copy_index(from: &Utf8Path, to: &Utf8Path) -> std::io::Result<()> {
    for (path, _) in tree::children(from) {
        let Some(name) = path.file_name().and_then(|name| name.to_str()) else { continue };
        if name == "index" || name.starts_with("sharedindex.") {
            tree::remove(to.join(name))?;
            tree::copy_content(&path, to.join(name))?;
        }
    }
    Ok(())
}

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
