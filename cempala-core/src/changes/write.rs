//! Makes merged changes in a folder. Each file is replaced in one step, so a kill leaves it as it was or as it is to be.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::contents::Contents;
use super::record::{FileChange, Version};
use crate::error::IoContext;
use crate::repo::Kind;
use crate::{Result, files};

/// A new version is written beside its file under this name, which is the same each time so that none is left behind.
pub(super) const DRAFT: &str = ".cempala-draft";

pub(super) fn write(entries: &[FileChange], root: &Path, contents: &Contents) -> Result<()> {
    let is_folder = |version: &Option<Version>| version.as_ref().is_some_and(Version::is_folder);
    let locate = |entry: &FileChange| root.join(entry.path.as_path());
    for entry in entries.iter().filter(|entry| is_folder(&entry.before)) {
        files::make_folder_writable(locate(entry));
    }
    for entry in entries.iter().rev() {
        let Some(before) = &entry.before else { continue };
        if entry.after.is_none() || before.is_folder() != is_folder(&entry.after) {
            let location = locate(entry);
            make_way(root, entry).and_then(|()| remove(&location, before)).at("delete", location.display())?;
        }
    }
    for entry in entries {
        let Some(after) = &entry.after else { continue };
        let location = locate(entry);
        make_way(root, entry).and_then(|()| put(&location, after, contents)).at("write", location.display())?;
    }
    // Last, since a folder's permissions may forbid writing in it.
    for entry in entries.iter().rev() {
        if let Some(after) = entry.after.as_ref().filter(|after| after.is_folder()) {
            let location = locate(entry);
            set_mode(&location, after.mode).at("set the permissions of", location.display())?;
        }
    }
    Ok(())
}

/// Deletes the drafts that a kill may have left while it made these changes.
pub(super) fn clear_drafts(entries: &[FileChange], root: &Path) {
    for entry in entries {
        let folder = root.join(entry.path.as_path().parent().unwrap_or(Path::new("")));
        if dunce::canonicalize(&folder).is_ok_and(|real| real == folder) {
            let _there_was_none = fs::remove_file(folder.join(DRAFT));
        }
    }
}

/// Makes the missing folders above an entry, and fails at anything else that is not a real folder.
fn make_way(root: &Path, entry: &FileChange) -> io::Result<()> {
    let mut folder = root.to_owned();
    for name in entry.path.as_path().parent().into_iter().flatten() {
        folder.push(name);
        match folder.symlink_metadata() {
            Ok(found) if found.is_dir() => {}
            Ok(_) => return Err(io::Error::other(format!("{} is not a folder", folder.display()))),
            Err(_) => fs::create_dir(&folder)?,
        }
    }
    Ok(())
}

fn remove(location: &Path, version: &Version) -> io::Result<()> {
    if version.is_folder() { fs::remove_dir(location) } else { fs::remove_file(location) }
}

fn put(location: &Path, version: &Version, contents: &Contents) -> io::Result<()> {
    if version.is_folder() {
        let exists = location.symlink_metadata().is_ok_and(|found| found.is_dir());
        return if exists { Ok(()) } else { fs::create_dir(location) };
    }
    let draft = location.with_file_name(DRAFT);
    let written = write_draft(&draft, version, contents).and_then(|()| {
        // Windows does not replace a read-only file.
        if cfg!(windows) && !location.is_symlink() {
            let _there_is_none = set_mode(location, 0o644);
        }
        fs::rename(&draft, location)
    });
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn write_draft(draft: &Path, version: &Version, contents: &Contents) -> io::Result<()> {
    match fs::remove_file(draft) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
        _ => {}
    }
    if version.kind == Kind::Symlink {
        return symlink(contents.read(&version.content)?, draft);
    }
    let mut file = files::private_file().create_new(true).open(draft)?;
    io::copy(&mut File::open(contents.path(&version.content))?, &mut file)?;
    set_mode(draft, version.mode)
}

#[cfg(unix)]
fn symlink(target: Vec<u8>, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(target), link)
}

#[cfg(windows)]
fn symlink(target: Vec<u8>, link: &Path) -> io::Result<()> {
    let target = String::from_utf8(target).map_err(io::Error::other)?;
    if link.with_file_name(&target).is_dir() {
        std::os::windows::fs::symlink_dir(target, link)
    } else {
        std::os::windows::fs::symlink_file(target, link)
    }
}

/// Keeps the bits beyond the nine, such as a shared folder's setgid.
#[cfg(unix)]
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let special = path.metadata()?.permissions().mode() & 0o7000;
    fs::set_permissions(path, PermissionsExt::from_mode(special | mode & 0o777))
}

#[cfg(windows)]
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = path.metadata()?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}
