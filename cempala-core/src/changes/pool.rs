//! The copies of one folder's files, which its snapshots share so that an unchanged file is copied once.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};

use super::contents::Contents;
use super::snapshot::Stored;
use crate::{Options, files};

const POOLS: &str = "snapshot-pools";

pub(super) struct Pool(Utf8PathBuf);

impl Pool {
    pub fn of(folder: &Utf8Path, options: &Options) -> Self {
        Self(options.state_dir.join(POOLS).join(short_hash(folder)))
    }

    pub fn path(&self) -> &Utf8Path {
        &self.0
    }

    pub fn contents(&self) -> Contents {
        Contents(self.0.join("contents"))
    }

    /// Makes the pool if need be. Hold this while adding to it or sweeping it.
    pub fn take_lock(&self) -> io::Result<File> {
        files::create_private_dir(&self.contents().0)?;
        files::create_private_dir(&self.0.join("users"))?;
        files::hold_lock(&self.0.join("lock"))
    }

    /// The last snapshot, which knows the content of every file that has not been written since.
    pub fn latest(&self) -> Utf8PathBuf {
        self.0.join("latest")
    }

    /// Keeps what the snapshot in this file needs, for as long as the file exists.
    pub fn add_user(&self, snapshot: &Utf8Path) -> io::Result<()> {
        fs::write(self.user(snapshot), snapshot.as_str())
    }

    pub fn remove_user(&self, snapshot: &Utf8Path) {
        let _cleared_by_the_next_sweep = fs::remove_file(self.user(snapshot));
    }

    /// The files of the snapshots that are in use.
    pub fn users(&self) -> Vec<Utf8PathBuf> {
        let pointers = self.0.join("users").read_dir().into_iter().flatten().flatten();
        let files = pointers.filter_map(|pointer| fs::read_to_string(pointer.path()).ok()).map(Utf8PathBuf::from);
        let (present, gone): (Vec<_>, Vec<_>) = files.partition(|file| file.exists());
        gone.iter().for_each(|file| self.remove_user(file));
        present
    }

    /// Deletes the copies that no snapshot needs.
    pub fn sweep(&self) -> io::Result<()> {
        let mut needed = HashSet::new();
        for file in self.users().into_iter().chain([self.latest()]) {
            needed.extend(Stored::read(&file)?.copies());
        }
        for entry in self.contents().0.read_dir_utf8()? {
            let entry = entry?;
            if !needed.contains(entry.file_name()) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn user(&self, snapshot: &Utf8Path) -> Utf8PathBuf {
        self.0.join("users").join(short_hash(snapshot))
    }
}

fn short_hash(path: &Utf8Path) -> String {
    format!("{:.20}", sha1_smol::Sha1::from(path.as_str()).digest().to_string())
}

/// Deletes the pools that nothing uses and that were last written before `cutoff`.
pub(crate) fn prune_pools(cutoff: SystemTime, options: &Options) {
    for entry in options.state_dir.join(POOLS).read_dir_utf8().into_iter().flatten().flatten() {
        let pool = Pool(entry.into_path());
        let is_old = pool.0.metadata().and_then(|found| found.modified()).is_ok_and(|at| at <= cutoff);
        let Ok(_turn) = pool.take_lock() else { continue };
        if is_old && pool.users().is_empty() {
            // The list of contents goes first, so that a kill leaves none that names a missing copy.
            let _there_was_none = fs::remove_file(pool.latest());
            let _left_for_the_next_prune = files::remove_tree(&pool.0);
        }
    }
}
