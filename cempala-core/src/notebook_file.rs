//! The notebook as a file: its mode, its lock, its backup and what lies beside it. `store` has the SQL.

use std::fs::{self, File};
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use parking_lot::Mutex;

use crate::error::IoContext;
use crate::{Error, Result, files};

// What is added to the notebook's name for each file that is kept beside it.
const LOG: &str = "-wal";
const LOG_INDEX: &str = "-shm";
const JOURNAL: &str = "-journal";
const LOCK: &str = ".lock";
const BACKUP: &str = ".0.5.bak";
const BACKUP_DRAFT: &str = ".bak.partial";

fn beside(notebook: &Utf8Path, suffix: &str) -> Utf8PathBuf {
    format!("{notebook}{suffix}").into()
}

/// The notebook and every file that is kept beside it.
pub(crate) fn with_side_files(notebook: &Utf8Path) -> [Utf8PathBuf; 7] {
    ["", LOG, LOG_INDEX, JOURNAL, LOCK, BACKUP, BACKUP_DRAFT].map(|suffix| beside(notebook, suffix))
}

/// Call it before SQLite opens the notebook, as SQLite gives its side files the mode of the database.
pub(crate) fn prepare(notebook: &Utf8Path) -> Result<()> {
    if files::make_private(notebook).is_err() {
        let folder = notebook.parent().unwrap_or(notebook);
        files::create_private_dir(folder).at("create", folder)?;
    }
    Ok(())
}

pub(crate) fn protect(file: &Utf8Path) -> Result<()> {
    files::make_private(file).at("protect", file)
}

pub(crate) fn protect_log(notebook: &Utf8Path) -> Result<()> {
    [LOG, LOG_INDEX].into_iter().try_for_each(|suffix| protect(&beside(notebook, suffix)))
}

/// Blocks while another process migrates.
pub(crate) fn lock_for_migration(notebook: &Utf8Path) -> Result<File> {
    let lock = beside(notebook, LOCK);
    files::hold_lock(&lock).at("lock", &lock)
}

/// Has `copy_into` fill an empty private file, which becomes the backup only once it is whole and on the disk.
pub(crate) fn back_up(notebook: &Utf8Path, copy_into: impl FnOnce(&Utf8Path) -> Result<()>) -> Result<()> {
    let draft = beside(notebook, BACKUP_DRAFT);
    let backup = beside(notebook, BACKUP);
    let file = files::private_file().truncate(true).open(&draft).at("create", &draft)?;
    copy_into(&draft)
        .and_then(|()| file.sync_all().and_then(|()| fs::rename(&draft, &backup)).at("write", &backup))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Notices that the notebook was deleted or replaced. SQLite would go on writing to a file that nobody can open.
pub(crate) struct OpenedFile {
    identity: Option<u64>,
    seen_at: Mutex<Instant>,
}

impl OpenedFile {
    pub fn new(path: &Utf8Path) -> Self {
        Self { identity: identity(path), seen_at: Mutex::new(Instant::now()) }
    }

    /// Looks once a second at most, so that a burst of writes pays nothing.
    pub fn check(&self, path: &Utf8Path) -> Result<()> {
        let mut seen_at = self.seen_at.lock();
        if seen_at.elapsed() >= Duration::from_secs(1) {
            if identity(path) != self.identity {
                return Err(Error::storage(format!(
                    "the notebook {path} was deleted or replaced; restart this session"
                )));
            }
            *seen_at = Instant::now();
        }
        Ok(())
    }
}

/// Windows lets nobody delete an open database, so any number serves there.
fn identity(path: &Utf8Path) -> Option<u64> {
    #[cfg(unix)]
    return path.metadata().ok().as_ref().map(std::os::unix::fs::MetadataExt::ino);
    #[cfg(not(unix))]
    return path.exists().then_some(0);
}
