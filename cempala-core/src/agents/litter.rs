//! Removes the empty placeholders that a CLI's sandbox leaves in the project.
//!
//! They are mount points, so removing one would unprotect that name for another run in the same folder. Runs therefore
//! share a ledger for each folder: the first notes which names were absent, and the last to leave removes them.

use std::collections::BTreeSet;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::{cache, settings};
use crate::{Options, files};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Litter {
    folder: Utf8PathBuf,
    /// Relative to `folder`.
    names: Vec<String>,
    /// The run's scratch area, which exists for as long as the run does.
    run: Utf8PathBuf,
    ledger: Utf8PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    absent: BTreeSet<String>,
    runs: Vec<Utf8PathBuf>,
}

impl Litter {
    pub fn new(folder: &Utf8Path, names: &[&str], run: &Utf8Path, options: &Options) -> Self {
        let names = names.iter().map(|name| (*name).to_owned()).collect();
        let ledger = options.state_dir.join("placeholders").join(cache::digest(folder));
        Self { folder: folder.to_owned(), names, run: run.to_owned(), ledger }
    }

    pub fn enter(&self) -> io::Result<()> {
        self.update(|ledger| {
            let absent = self.names.iter().filter(|name| self.folder.join(name).symlink_metadata().is_err());
            ledger.absent.extend(absent.cloned());
            ledger.runs.push(self.run.clone());
        })
    }

    pub fn leave(&self) -> io::Result<()> {
        self.update(|ledger| {
            ledger.runs.retain(|run| *run != self.run && run.exists());
            if ledger.runs.is_empty() {
                // In reverse, so that a folder comes after what it holds.
                ledger.absent.iter().rev().for_each(|name| remove_if_placeholder(&self.folder.join(name)));
            }
        })
    }

    fn update(&self, change: impl FnOnce(&mut Ledger)) -> io::Result<()> {
        files::create_private_dir(self.ledger.parent().unwrap_or(&self.ledger))?;
        let _turn = files::hold_lock(&self.ledger.with_file_name("lock"))?;
        let kept = settings::text(&self.ledger).and_then(|text| serde_json::from_str(&text).ok());
        let was_kept = kept.is_some();
        let mut ledger = kept.unwrap_or_default();
        change(&mut ledger);
        if !ledger.runs.is_empty() {
            files::write_atomically(&self.ledger, &serde_json::to_vec(&ledger)?)?;
        } else if was_kept {
            std::fs::remove_file(&self.ledger)?;
        }
        Ok(())
    }
}

/// A placeholder is an empty folder, or an empty file that nobody may write or that git reads as if it were absent.
/// No symlink is followed to one.
fn remove_if_placeholder(path: &Utf8Path) {
    let Ok(found) = path.symlink_metadata() else { return };
    if files::resolve(path) != path {
        return;
    }
    let is_gits = path.ends_with("config.worktree") || path.ends_with("info/alternates");
    let is_stub = found.is_file() && found.len() == 0 && (found.permissions().readonly() || is_gits);
    let _kept_if_not_empty = if is_stub { std::fs::remove_file(path) } else { std::fs::remove_dir(path) };
}
