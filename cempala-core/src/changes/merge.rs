//! Works out what a record's changes come to in a folder that has been edited since. It writes nothing there.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use similar::TextMerge;

use super::contents::{self, Contents};
use super::patch::lined_bytes;
use super::path::RelativePath;
use super::record::{FileChange, Version};
use super::write::DRAFT;
use crate::Result;
use crate::error::IoContext;
use crate::repo::{Kind, Stamp};
use crate::text::hex;

/// From how the folder is to how it is to be.
#[derive(Default)]
pub(super) struct Merged {
    pub entries: Vec<FileChange>,
    pub conflicts: Vec<RelativePath>,
}

enum Verdict {
    Becomes(Option<Version>),
    Conflict,
}

/// What is at a path.
enum Found {
    Nothing,
    Version(Version),
    /// A FIFO, a socket or a device.
    Special,
}

struct Merger<'a> {
    root: &'a Path,
    contents: &'a Contents,
    /// The paths, in lower case, that the record has in more than one letter case.
    twins: HashSet<String>,
}

pub(super) fn merge(wanted: &[FileChange], root: &Path, contents: &Contents) -> Result<Merged> {
    let merger = Merger { root, contents, twins: twins(wanted) };
    let mut merged = Merged::default();
    for entry in wanted {
        let location = root.join(entry.path.as_path());
        let now = match merger.look(entry).at("read", location.display())? {
            Found::Nothing => None,
            Found::Version(version) => Some(version),
            Found::Special => {
                merged.conflicts.push(entry.path.clone());
                continue;
            }
        };
        match merger.decide(entry, now.as_ref()).at("merge", location.display())? {
            Verdict::Becomes(after) if after == now => {}
            Verdict::Becomes(after) => merged.entries.push(FileChange { before: now, after, ..entry.clone() }),
            Verdict::Conflict => merged.conflicts.push(entry.path.clone()),
        }
    }
    merger.keep_folders_in_use(&mut merged).at("read", root.display())?;
    merger.refuse_what_has_no_place(&mut merged);
    merged.conflicts.sort_unstable();
    Ok(merged)
}

/// The empty path, each folder on the way to a relative path, and that path itself.
fn from_the_top(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().collect::<Vec<_>>().into_iter().rev()
}

fn lower_case(path: &Path) -> String {
    path.to_string_lossy().to_lowercase()
}

fn twins(entries: &[FileChange]) -> HashSet<String> {
    let mut seen = HashSet::new();
    entries.iter().map(|entry| lower_case(entry.path.as_path())).filter(|path| !seen.insert(path.clone())).collect()
}

impl Merger<'_> {
    /// Keeps the content that it finds, unless the record has it, so that the change can be taken back.
    fn look(&self, entry: &FileChange) -> io::Result<Found> {
        let path = entry.path.as_path();
        if !entry.path.is_plain() {
            return Ok(Found::Special);
        }
        let Some(metadata) = self.metadata_of(path)? else { return Ok(Found::Nothing) };
        let stamp = Stamp::of(&metadata);
        if metadata.is_dir() {
            return Ok(Found::Version(Version::new(&stamp, String::new())));
        }
        if !metadata.is_file() && !metadata.is_symlink() {
            return Ok(Found::Special);
        }
        let location = self.root.join(path);
        let mut id = hex(&contents::id_of(&location, &stamp)?);
        if !self.contents.has(&id) {
            id = hex(&self.contents.add_file(&location, &stamp)?);
        }
        Ok(Found::Version(Version::new(&stamp, id)))
    }

    /// `None` if nothing is there. What lies behind a symlink is not in the folder.
    fn metadata_of(&self, path: &Path) -> io::Result<Option<Metadata>> {
        let mut found: Option<Metadata> = None;
        for step in from_the_top(path).filter(|step| *step != Path::new("")) {
            if found.is_some_and(|above| !above.is_dir()) {
                return Ok(None);
            }
            found = match self.root.join(step).symlink_metadata() {
                Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
                metadata => Some(metadata?),
            };
            if !self.has_this_case(step)? {
                return Ok(None);
            }
        }
        Ok(found)
    }

    /// Where letter case is ignored, a file that was renamed from `A` to `a` answers to both.
    fn has_this_case(&self, path: &Path) -> io::Result<bool> {
        if self.twins.is_empty() || !self.twins.contains(&lower_case(path)) {
            return Ok(true);
        }
        let folder = self.root.join(path.parent().unwrap_or(path));
        Ok(folder.read_dir()?.flatten().any(|entry| Some(&*entry.file_name()) == path.file_name()))
    }

    fn decide(&self, entry: &FileChange, now: Option<&Version>) -> io::Result<Verdict> {
        let base = entry.before.as_ref();
        let wanted = entry.after.as_ref();
        if now == base || now == wanted {
            return Ok(Verdict::Becomes(wanted.cloned()));
        }
        let is_folder = |version: Option<&Version>| version.is_some_and(Version::is_folder);
        // The same but for its permissions.
        let is_like = |other: Option<&Version>| match (now, other) {
            (Some(now), Some(other)) => now.kind == other.kind && now.content == other.content,
            _ => false,
        };
        match (base, now, wanted) {
            (Some(base), Some(now), Some(wanted)) if base.kind == now.kind && now.kind == wanted.kind => {
                self.merge_versions(base, now, wanted)
            }
            _ if is_like(base) || (is_like(wanted) && is_folder(wanted)) => Ok(Verdict::Becomes(wanted.cloned())),
            _ if is_like(wanted) => Ok(Verdict::Becomes(now.cloned())),
            // There is no folder left to change the permissions of.
            _ if is_folder(base) && is_folder(wanted) => Ok(Verdict::Becomes(now.cloned())),
            // The folder has gone already, and something else has its place.
            (_, Some(_), None) if is_folder(base) => Ok(Verdict::Becomes(now.cloned())),
            // A file and a folder change places in two steps, and a kill can come between them.
            (Some(_), None, Some(_)) if is_folder(base) != is_folder(wanted) => Ok(Verdict::Becomes(wanted.cloned())),
            _ => Ok(Verdict::Conflict),
        }
    }

    fn merge_versions(&self, base: &Version, now: &Version, wanted: &Version) -> io::Result<Verdict> {
        let mode = if base.mode == wanted.mode { now.mode } else { wanted.mode };
        let content = if base.content == wanted.content {
            now.content.clone()
        } else if now.content == base.content || now.content == wanted.content {
            wanted.content.clone()
        } else {
            let read = |version| lined_bytes(version, self.contents);
            let (Kind::File, Some(base), Some(now), Some(wanted)) = (now.kind, read(base)?, read(now)?, read(wanted)?)
            else {
                return Ok(Verdict::Conflict);
            };
            let merge = TextMerge::from_lines(&base[..], &now[..], &wanted[..]);
            if merge.is_conflicted() {
                return Ok(Verdict::Conflict);
            }
            let mut bytes = Vec::new();
            merge.to_writer(&mut bytes)?;
            hex(&self.contents.add(bytes.len() as u64, &mut &bytes[..])?)
        };
        Ok(Verdict::Becomes(Some(Version { kind: now.kind, mode, content })))
    }

    /// A folder that still holds something stays. That is a conflict only if a file was to take its place.
    fn keep_folders_in_use(&self, merged: &mut Merged) -> io::Result<()> {
        let mut removed: HashSet<PathBuf> = HashSet::new();
        let mut kept = Vec::new();
        for entry in std::mem::take(&mut merged.entries).into_iter().rev() {
            let path = entry.path.as_path();
            let is_folder_removed = entry.before.as_ref().is_some_and(Version::is_folder)
                && !entry.after.as_ref().is_some_and(Version::is_folder);
            if is_folder_removed {
                let mut names = self.root.join(path).read_dir()?.flatten().map(|inner| inner.file_name());
                if names.any(|name| name != DRAFT && !removed.contains(&path.join(name))) {
                    if entry.after.is_some() {
                        merged.conflicts.push(entry.path);
                    }
                    continue;
                }
            }
            if entry.after.is_none() {
                removed.insert(path.to_owned());
            }
            kept.push(entry);
        }
        merged.entries = kept.into_iter().rev().collect();
        Ok(())
    }

    /// Something new needs a real folder at each step above it. One that was deleted is made again.
    fn refuse_what_has_no_place(&self, merged: &mut Merged) {
        let mut will_be_folder = HashMap::new();
        for entry in &merged.entries {
            will_be_folder
                .insert(entry.path.as_path().to_owned(), entry.after.as_ref().is_some_and(Version::is_folder));
        }
        for entry in std::mem::take(&mut merged.entries) {
            let is_new = entry.before.is_none();
            if is_new && !self.has_place(entry.path.as_path(), &will_be_folder) {
                merged.conflicts.push(entry.path);
            } else {
                merged.entries.push(entry);
            }
        }
    }

    /// Whether each step above `path` will be a folder, or can be made one. `will_be_folder` has the paths that change.
    fn has_place(&self, path: &Path, will_be_folder: &HashMap<PathBuf, bool>) -> bool {
        let Some(parent) = path.parent() else { return true };
        // Once a step is no real folder, nothing below it counts as being there.
        let mut is_in_real_folder = true;
        for step in from_the_top(parent) {
            let found = if is_in_real_folder { self.root.join(step).symlink_metadata().ok() } else { None };
            is_in_real_folder = found.as_ref().is_some_and(Metadata::is_dir);
            let is_in_the_way = match will_be_folder.get(step) {
                Some(is_folder) => !is_folder,
                None => found.is_some_and(|found| !found.is_dir()),
            };
            if is_in_the_way {
                return false;
            }
        }
        true
    }
}
