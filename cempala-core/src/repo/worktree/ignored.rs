//! Decides how each of a checkout's ignored files and folders gets into a worktree: copied, cloned or shared.

use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use camino::Utf8Path;

use super::copy::{Batch, Copier};
use super::sharing::Shared;

/// A folder up to this size is copied, since a mount could not be deleted, as `rm -r dist` expects.
const SMALL_FOLDER: Size = Size { entries: 500, bytes: 16 << 20 };
const SMALL_FILE_BYTES: u64 = 16 << 20;
/// All that is copied so.
const BUDGET: Size = Size { entries: 3000, bytes: 256 << 20 };
const UNLIMITED: Size = Size { entries: u64::MAX, bytes: u64::MAX };
/// A file up to this size is copied whatever is left of the budget, as a mount would cost more.
const TINY_FILE_BYTES: u64 = 256 << 10;
/// Python makes it again, and pytest's files in it would name the checkout in tracebacks.
const BYTECODE: &str = "__pycache__";

#[derive(Clone, Copy)]
struct Size {
    entries: u64,
    bytes: u64,
}

impl Size {
    fn minus(self, entries: u64, bytes: u64) -> Option<Self> {
        Some(Self { entries: self.entries.checked_sub(entries)?, bytes: self.bytes.checked_sub(bytes)? })
    }
}

/// Every path starts from the checkout's top folder.
pub(super) struct Ignored<'a> {
    checkout: &'a Utf8Path,
    copier: &'a Copier<'a>,
    /// The names of the folders in which agents keep a project's settings.
    agent_folders: &'a [String],
    budget: Size,
    pub to_copy: Vec<Batch>,
    pub to_share: Vec<Shared>,
    /// The virtual environments that the worktree has of its own.
    pub environments: Vec<PathBuf>,
}

impl<'a> Ignored<'a> {
    pub(super) fn new(checkout: &'a Utf8Path, copier: &'a Copier<'a>, agent_folders: &'a [String]) -> Self {
        Self {
            checkout,
            copier,
            agent_folders,
            budget: BUDGET,
            to_copy: Vec::new(),
            to_share: Vec::new(),
            environments: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, folder: &Path, names: &[OsString]) {
        let mut batch = Batch { folder: folder.to_owned(), names: Vec::new() };
        for name in names.iter().filter(|name| *name != BYTECODE) {
            let path = folder.join(name);
            let Ok(found) = self.locate(&path).symlink_metadata() else { continue };
            if found.is_dir() {
                self.add_folder(&path);
                continue;
            }
            let is_shared = found.is_file() && !self.takes_file(&found) && self.share(&path, false);
            if !is_shared && (found.is_file() || found.is_symlink()) {
                batch.names.push(name.clone());
            }
        }
        self.add_batch(batch);
    }

    /// Whether a file is to be copied. A large one is paid for from the budget.
    fn takes_file(&mut self, file: &Metadata) -> bool {
        if self.copier.can_clone() || file.len() <= TINY_FILE_BYTES {
            return true;
        }
        if file.len() > SMALL_FILE_BYTES.min(self.budget.bytes) {
            return false;
        }
        self.budget.bytes -= file.len();
        true
    }

    fn add_folder(&mut self, folder: &Path) {
        // An agent's settings are read, masked and protected before any mount, so its folder is never shared whole.
        if self.agent_folders.iter().any(|name| folder.ends_with(name)) {
            let entries = self.locate(folder).read_dir().into_iter().flatten().flatten();
            return self.add(folder, &entries.map(|entry| entry.file_name()).collect::<Vec<_>>());
        }
        if self.copier.can_clone() {
            if self.copier.clone_folder(folder).is_ok() {
                self.environments.push(folder.to_owned());
                return;
            }
        } else {
            let limit = Size {
                entries: SMALL_FOLDER.entries.min(self.budget.entries),
                bytes: SMALL_FOLDER.bytes.min(self.budget.bytes),
            };
            if let Some(left) = self.copy_within(folder, limit) {
                self.budget.entries -= limit.entries - left.entries;
                self.budget.bytes -= limit.bytes - left.bytes;
                return;
            }
            if self.share(folder, true) {
                return;
            }
        }
        self.copy_within(folder, UNLIMITED);
    }

    /// Has all in a folder copied, if it is within the limit, and gives what is left of that.
    fn copy_within(&mut self, top: &Path, mut limit: Size) -> Option<Size> {
        let mut batches = Vec::new();
        let mut waiting = vec![top.to_owned()];
        while let Some(folder) = waiting.pop() {
            let mut names = Vec::new();
            for entry in self.locate(&folder).read_dir().into_iter().flatten().flatten() {
                let Ok(found) = entry.metadata() else { continue };
                limit = limit.minus(1, found.len())?;
                if found.is_dir() {
                    waiting.push(folder.join(entry.file_name()));
                } else if found.is_file() || found.is_symlink() {
                    names.push(entry.file_name());
                }
            }
            batches.push(Batch { folder, names });
        }
        batches.into_iter().for_each(|batch| self.add_batch(batch));
        Some(limit)
    }

    fn add_batch(&mut self, batch: Batch) {
        if batch.names.iter().any(|name| name == super::relocate::MARK) {
            self.environments.push(batch.folder.clone());
        }
        self.to_copy.push(batch);
    }

    /// False for a name that is not UTF-8, which cannot be recorded.
    fn share(&mut self, path: &Path, is_folder: bool) -> bool {
        let Some(path) = Utf8Path::from_path(path) else { return false };
        self.to_share.push(Shared { path: path.to_owned(), source: self.checkout.join(path), is_folder });
        true
    }

    fn locate(&self, path: &Path) -> PathBuf {
        self.checkout.as_std_path().join(path)
    }
}
