//! One apply or undo happens at a time, and is written down first, so that another process can finish it after a kill.

use std::fs::{self, File};

use camino::Utf8PathBuf;

use super::Transfer;
use crate::error::IoContext;
use crate::{Options, Result, files, text};

const LOCK: &str = "transfer.lock";
const JOURNAL: &str = "transfer.json";

/// The right to change a folder, for as long as this is kept.
pub(crate) struct TransferLock {
    _lock: File,
    journal: Utf8PathBuf,
}

impl TransferLock {
    /// It blocks.
    pub fn take(options: &Options) -> Result<Self> {
        let lock = options.state_dir.join(LOCK);
        Ok(Self { _lock: files::hold_lock(&lock).at("lock", &lock)?, journal: options.state_dir.join(JOURNAL) })
    }

    /// Keeps anyone from taking the lock, for as long as the result is kept. Several may hold this at once.
    pub(super) fn keep_others_waiting(options: &Options) -> Option<File> {
        let lock = files::private_file().read(true).open(options.state_dir.join(LOCK)).ok()?;
        lock.lock_shared().ok().map(|()| lock)
    }

    /// Whether a transfer was begun by a process that has gone. It does not block.
    pub fn is_abandoned(options: &Options) -> bool {
        options.state_dir.join(JOURNAL).exists() && !files::is_held(&options.state_dir.join(LOCK))
    }

    pub fn unfinished(&self) -> Result<Option<Transfer>> {
        files::read_json(&self.journal).at("read", &self.journal)
    }

    pub(super) fn begin(&self, transfer: &Transfer) -> Result<()> {
        files::write_atomically(&self.journal, text::json(transfer).as_bytes()).at("write", &self.journal)
    }

    /// Call it once the notebook knows of the transfer.
    pub fn end(&self) -> Result<()> {
        fs::remove_file(&self.journal).at("delete", &self.journal)
    }
}
