//! Works out what a record's changes come to in a folder that has been edited since. It writes nothing there.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use similar::TextMerge;

use super::contents::{self, Contents, hex};
use super::patch::lined_bytes;
use super::path::RelativePath;
use super::record::{FileChange, Version};
use super::write::DRAFT;
use crate::Result;
use crate::error::IoContext;
use crate::repo::{Kind, Stamp};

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
        let mut from_the_top: Vec<_> = path.ancestors().filter(|above| *above != Path::new("")).collect();
        from_the_top.reverse();
        let mut found = None;
        for step in from_the_top {
            // What lies behind a symlink is not in the folder.
            if found.as_ref().is_some_and(|above: &std::fs::Metadata| !above.is_dir()) {
                return Ok(Found::Nothing);
            }
            match self.root.join(step).symlink_metadata() {
                Ok(metadata) if self.has_this_case(step)? => found = Some(metadata),
                Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
                _ => return Ok(Found::Nothing),
            }
        }
        let Some(metadata) = found else { return Ok(Found::Nothing) };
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

    /// Where letter case is ignored, a file that was renamed from `A` to `a` answers to both.
    fn has_this_case(&self, path: &Path) -> io::Result<bool> {
        if self.twins.is_empty() || !self.twins.contains(&lower_case(path)) {
            return Ok(true);
        }
        let folder = self.root.join(path.parent().unwrap_or(path));
        Ok(folder.read_dir()?.flatten().any(|entry| Some(&*entry.file_name()) == path.file_name()))
    }

    fn decide(&self, entry: &FileChange, now: Option<&Version>) -> io::Result<Verdict> {
        let (base, wanted) = (entry.before.as_ref(), entry.after.as_ref());
        if now == base || now == wanted {
            return Ok(Verdict::Becomes(wanted.cloned()));
        }
        let is_folder = |version: Option<&Version>| version.is_some_and(Version::is_folder);
        let is_like = |other: Option<&Version>| {
            now.zip(other).is_some_and(|(now, other)| (now.kind, &now.content) == (other.kind, &other.content))
        };
        match (base, now, wanted) {
            (Some(base), Some(now), Some(wanted)) if base.kind == now.kind && now.kind == wanted.kind => {
                self.merge_versions(base, now, wanted)
            }
            // Only its permissions differ.
            _ if is_like(base) || is_like(wanted) && is_folder(wanted) => Ok(Verdict::Becomes(wanted.cloned())),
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
                    merged.conflicts.extend(entry.after.map(|_| entry.path));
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
        let planned: HashMap<PathBuf, bool> = (merged.entries.iter())
            .map(|entry| (entry.path.as_path().to_owned(), entry.after.as_ref().is_some_and(Version::is_folder)))
            .collect();
        let is_blocked = |entry: &FileChange| {
            let mut from_the_top: Vec<_> = entry.path.as_path().ancestors().skip(1).collect();
            from_the_top.reverse();
            let mut is_new = false;
            for above in from_the_top {
                let found = if is_new { None } else { self.root.join(above).symlink_metadata().ok() };
                is_new = !found.as_ref().is_some_and(|found| found.is_dir());
                match planned.get(above) {
                    Some(true) => {}
                    Some(false) => return true,
                    None if is_new && found.is_some() => return true,
                    None => {}
                }
            }
            false
        };
        let entries = std::mem::take(&mut merged.entries).into_iter();
        let (blocked, free): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.before.is_none() && is_blocked(entry));
        merged.entries = free;
        merged.conflicts.extend(blocked.into_iter().map(|entry| entry.path));
    }
}
