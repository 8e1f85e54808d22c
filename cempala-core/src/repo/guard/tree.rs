//! Copies, compares and removes files and folders that a worker may have made. No symlink is ever followed.

use std::fs::{self, File, FileType};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::repo::read;
use crate::repo::stamp::{Stamp, since_1970};

/// Longer than any run, and long enough that a project in use is not forgotten.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// Tells a file or folder from another that has taken its place. Inode numbers alone are soon used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Identity {
    inode: u64,
    created: Duration,
}

impl Identity {
    pub(super) fn of(path: impl AsRef<Path>) -> Option<Self> {
        let metadata = path.as_ref().symlink_metadata().ok()?;
        Some(Self {
            inode: Stamp::of(&metadata).inode,
            created: metadata.created().map(since_1970).unwrap_or_default(),
        })
    }
}

pub(super) fn kind(path: impl AsRef<Path>) -> Option<FileType> {
    Some(path.as_ref().symlink_metadata().ok()?.file_type())
}

pub(in crate::repo) fn exists(path: impl AsRef<Path>) -> bool {
    kind(path).is_some()
}

pub(in crate::repo) fn is_folder(path: impl AsRef<Path>) -> bool {
    kind(path).is_some_and(|kind| kind.is_dir())
}

/// Whether this is a file with more than one hard link.
pub(super) fn has_other_names(path: impl AsRef<Path>) -> bool {
    let Ok(found) = path.as_ref().symlink_metadata() else { return false };
    #[cfg(unix)]
    let names = std::os::unix::fs::MetadataExt::nlink(&found);
    #[cfg(not(unix))]
    let names = 1;
    found.is_file() && names > 1
}

/// What a folder holds, sorted. Anything else holds nothing.
pub(in crate::repo) fn children(folder: impl AsRef<Path>) -> Vec<(PathBuf, FileType)> {
    if !is_folder(&folder) {
        return Vec::new();
    }
    let entries = folder.as_ref().read_dir().into_iter().flatten().flatten();
    let mut children: Vec<_> = entries.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?))).collect();
    children.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
    children
}

/// Everything below a folder, parents first.
pub(in crate::repo) fn descendants(folder: impl AsRef<Path>) -> Vec<(PathBuf, FileType)> {
    let mut found = children(folder);
    let mut next = 0;
    while let Some((path, kind)) = found.get(next) {
        if kind.is_dir() {
            found.extend(children(path));
        }
        next += 1;
    }
    found
}

/// Copies a file, symlink or folder, and makes the folders above the copy. What is missing, or vanishes meanwhile,
/// is passed over, as are FIFOs and devices.
pub(in crate::repo) fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let (from, to) = (from.as_ref(), to.as_ref());
    let Some(kind) = kind(from) else { return Ok(()) };
    create_parent(to)?;
    copy_one(from, kind, to)?;
    for (path, kind) in descendants(from) {
        copy_one(&path, kind, &to.join(path.strip_prefix(from).map_err(io::Error::other)?))?;
    }
    Ok(())
}

fn copy_one(from: &Path, kind: FileType, to: &Path) -> io::Result<()> {
    if kind.is_dir() {
        fs::create_dir_all(to)
    } else if kind.is_symlink() {
        #[cfg(unix)]
        return std::os::unix::fs::symlink(from.read_link()?, to);
        #[cfg(windows)]
        return std::os::windows::fs::symlink_file(from.read_link()?, to);
    } else {
        copy_content(from, to)
    }
}

/// Copies the regular file that `from` is or points to, if any. The time is kept, as git judges an index by it.
pub(in crate::repo) fn copy_content(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let Some((mut source, metadata)) = read::open(from.as_ref()) else { return Ok(()) };
    let mut copy = File::create_new(to)?;
    io::copy(&mut source, &mut copy)?;
    copy.set_modified(metadata.modified()?)?;
    copy.set_permissions(metadata.permissions())
}

/// Whether two paths hold the same, or are both missing.
pub(super) fn is_same(left: impl AsRef<Path>, right: impl AsRef<Path>) -> bool {
    let (left, right) = (left.as_ref(), right.as_ref());
    let is_missing = |cause: &io::Error| matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
    let (left_found, right_found) = match (left.symlink_metadata(), right.symlink_metadata()) {
        (Ok(left), Ok(right)) => (left, right),
        (Err(_), Err(cause)) => return is_missing(&cause),
        _ => return false,
    };
    if Stamp::of(&left_found).kind != Stamp::of(&right_found).kind {
        false
    } else if left_found.is_symlink() {
        left.read_link().ok() == right.read_link().ok()
    } else if left_found.is_dir() {
        let (left, right) = (children(left), children(right));
        left.len() == right.len()
            && left.iter().zip(&right).all(|((a, _), (b, _))| a.file_name() == b.file_name() && is_same(a, b))
    } else {
        let content = |path| read::bounded(path, left_found.len()).map(|(bytes, _)| bytes);
        left_found.len() == right_found.len() && content(left).is_some_and(|bytes| Some(bytes) == content(right))
    }
}

pub(super) fn create_parent(path: impl AsRef<Path>) -> io::Result<()> {
    path.as_ref().parent().map_or(Ok(()), fs::create_dir_all)
}

/// Writes a file in place of whatever is there, and makes the folders above it.
pub(in crate::repo) fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> io::Result<()> {
    remove(&path)?;
    create_parent(&path)?;
    fs::write(path, content)
}

pub(in crate::repo) fn remove(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    match kind(path) {
        None => Ok(()),
        Some(kind) if kind.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock_all(path);
            fs::remove_dir_all(path)
        }),
        Some(_) => fs::remove_file(path),
    }
}

/// Clears a folder of Cempala's own of what has not been written for a month.
pub(super) fn remove_old_children(folder: impl AsRef<Path>) {
    for (child, _) in children(folder) {
        let age = child.metadata().and_then(|it| it.modified()).ok().and_then(|written| written.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            let _another_run_may_have = remove(child);
        }
    }
}

/// Moves a file, symlink or folder, to another file system too.
pub(super) fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    create_parent(&to)?;
    fs::rename(&from, &to).or_else(|_| {
        unlock_all(from.as_ref());
        copy(&from, &to)?;
        remove(&from)
    })
}

/// Gives the owner back the rights that a worker may have taken away to keep something in place, or out of sight.
pub(super) fn unlock(path: &Path) {
    #[cfg(unix)]
    if let Ok(found) = path.symlink_metadata() {
        use std::os::unix::fs::PermissionsExt;
        let mode = found.permissions().mode();
        let needed = if found.is_dir() { 0o700 } else { 0o400 };
        if !found.is_symlink() && mode & needed != needed {
            // It fails on another user's file, which no worker has locked.
            let _ = fs::set_permissions(path, PermissionsExt::from_mode(mode | needed));
        }
    }
    #[cfg(not(unix))]
    let _has_no_mode = path;
}

pub(super) fn unlock_all(path: &Path) {
    let mut waiting = vec![path.to_owned()];
    while let Some(path) = waiting.pop() {
        unlock(&path);
        waiting.extend(children(&path).into_iter().map(|(child, _)| child));
    }
}

/// Makes a folder, in place of anything else that is there.
pub(super) fn ensure_folder(path: impl AsRef<Path>) -> io::Result<()> {
    if is_folder(&path) {
        return Ok(());
    }
    remove(&path)?;
    fs::create_dir_all(path)
}
