//! The installed copy of the `cempala` binary.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};

use camino::{Utf8Path, Utf8PathBuf};

use super::replace::folder_of;
use crate::{Options, files, settings_file};

/// The installation's folder. `CEMPALA_HOME` moves the state, but not this.
pub(super) fn root(options: &Options) -> Utf8PathBuf {
    options.home.join(".cempala")
}

pub(super) fn folder(options: &Options) -> Utf8PathBuf {
    root(options).join("bin")
}

/// The path that agents are given.
pub(super) fn path(options: &Options) -> Utf8PathBuf {
    folder(options).join(format!("cempala{}", std::env::consts::EXE_SUFFIX))
}

/// Copies `source` to `installed`, and says whether it had to. A running copy is replaced, never written to.
pub(super) fn copy(source: &Utf8Path, installed: &Utf8Path, dry_run: bool) -> io::Result<bool> {
    let bytes = fs::read(source)?;
    let is_current =
        which::which(installed).is_ok() && settings_file::read_bytes(installed)?.is_some_and(|old| old == bytes);
    if is_current || dry_run {
        return Ok(!is_current);
    }
    files::create_private_dir(folder_of(installed))?;
    let mut draft = tempfile::Builder::new().prefix(".cempala-").tempfile_in(folder_of(installed))?;
    draft.write_all(&bytes)?;
    make_executable(draft.as_file())?;
    draft.as_file().sync_all()?;
    // Closed first: a file that is open for writing cannot be run.
    let draft = draft.into_temp_path();
    if cfg!(windows) {
        set_aside(installed, folder_of(installed))?;
    }
    draft.persist(installed)?;
    remove_set_aside(folder_of(installed));
    Ok(true)
}

/// Removes the binary, and its folder if that leaves it empty.
pub(super) fn remove(options: &Options, dry_run: bool) -> io::Result<bool> {
    let installed = path(options);
    let is_there = installed.symlink_metadata().is_ok();
    if dry_run {
        return Ok(is_there);
    }
    if is_there && let Err(cause) = fs::remove_file(&installed) {
        match options.var("TEMP") {
            Some(temporary) if cfg!(windows) => set_aside(&installed, temporary.into())?,
            _ => return Err(cause),
        }
    }
    remove_set_aside(folder_of(&installed));
    let _not_empty = fs::remove_dir(folder_of(&installed));
    Ok(is_there)
}

const SET_ASIDE: &str = "cempala.exe.old-";

/// Windows lets a running program be renamed, but not replaced or deleted.
fn set_aside(installed: &Utf8Path, folder: &Utf8Path) -> io::Result<()> {
    match fs::rename(installed, folder.join(format!("{SET_ASIDE}{}", uuid::Uuid::new_v4().simple()))) {
        Err(absent) if absent.kind() == ErrorKind::NotFound => Ok(()),
        renamed => renamed,
    }
}

fn remove_set_aside(folder: &Utf8Path) {
    for old in folder.read_dir_utf8().into_iter().flatten().flatten() {
        if old.file_name().starts_with(SET_ASIDE) {
            let _still_running = fs::remove_file(old.path());
        }
    }
}

fn make_executable(file: &File) -> io::Result<()> {
    #[cfg(unix)]
    return file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755));
    #[cfg(not(unix))]
    file.metadata().map(drop)
}
