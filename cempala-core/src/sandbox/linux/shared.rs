//! Mounts the overlays of a worktree, before the two layers part. Both then see the same changes in them.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};

use camino::Utf8Path;
use rustix::fs::CWD;
use rustix::thread::UnshareFlags;

use super::enter_namespaces;
use super::mounts::{self, open};
use crate::files;
use crate::repo::{Shared, Sharing};
use crate::sandbox::launch::Launch;
use crate::sandbox::worktree::lack_note;

/// Gives the lock on the kept changes, which must be held for as long as the overlays are mounted.
pub(super) fn mount_all(launch: &Launch) -> io::Result<Option<File>> {
    let Some(sharing) = &launch.policy.worktree else { return Ok(None) };
    let lacking: Vec<_> = sharing.lacking().collect();
    if lacking.is_empty() {
        return Ok(None);
    }
    // One folder of changes cannot serve two overlays at once, so a second run's changes last only as long as it does.
    let lock = files::private_file().open(sharing.private.join("lock"))?;
    let keeps_changes = !launch.policy.is_read_only() && lock.try_lock().is_ok();
    enter_namespaces(UnshareFlags::NEWNS)?;
    mounts::keep_to_this_namespace()?;

    let mut failed = Vec::new();
    for (number, shared) in lacking.into_iter().enumerate() {
        let scratch = launch.folder.join(format!("shared/{number}"));
        match mount_one(sharing, shared, &scratch, keeps_changes) {
            // The user has deleted it, or a worker the folder that it was in.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(_) => failed.push(shared),
            Ok(()) => {}
        }
    }
    if let Some(note) = lack_note(&failed) {
        File::create(Launch::note_file(&launch.folder))?.write_all(note.as_bytes())?;
    }
    Ok(keeps_changes.then_some(lock))
}

fn mount_one(sharing: &Sharing, shared: &Shared, scratch: &Utf8Path, keeps_changes: bool) -> io::Result<()> {
    let place = open(CWD, &sharing.place_of(shared))?;
    let kept = sharing.changes_of(shared);
    if shared.is_folder {
        return overlay(&shared.source, &kept, scratch, keeps_changes, &place);
    }
    // Only a folder can be an overlay. So the file's folder becomes one, out of sight, and the file is taken from it.
    let (Some(folder), Some(name)) = (shared.source.parent(), shared.source.file_name()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let whole = scratch.join("folder");
    std::fs::create_dir_all(&whole)?;
    overlay(folder, &kept, &scratch.join("changes"), keeps_changes, &open(CWD, &whole)?)?;
    mounts::attach(&mounts::copy_of(&whole.join(name), mounts::Writes::Allowed)?, place.as_fd())
}

/// What is written goes to `kept` if `keeps_changes` and the file system allow, and otherwise to `scratch`.
fn overlay(
    source: &Utf8Path,
    kept: &Utf8Path,
    scratch: &Utf8Path,
    keeps_changes: bool,
    place: &OwnedFd,
) -> io::Result<()> {
    let source = open(CWD, source)?;
    if keeps_changes {
        // An overlay that was mounted without syncing leaves a mark there, which would stop the next.
        files::remove_tree(&kept.join("work"))?;
        if mounts::mount_overlay(&[&source], kept, place).is_ok() {
            return Ok(());
        }
    } else if let Ok(earlier_changes) = open(CWD, &kept.join("upper")) {
        return mounts::mount_throwaway_overlay(&[&earlier_changes, &source], scratch, place);
    }
    mounts::mount_throwaway_overlay(&[&source], scratch, place)
}
