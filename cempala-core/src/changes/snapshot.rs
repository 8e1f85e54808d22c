//! A folder as it was before a run. It is on disk before the agent has its prompt, so a lost run can be undone too.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::pool::Pool;
use super::{Shelf, TransferLock, WorktreeChanges, keeping};
use crate::repo::{self, Checkout, Content, Position, Scanner, Tree, since_1970};
use crate::text::hex;
use crate::{Options, files};

/// The start of a snapshot's file. The number changes when [`Stored`] does.
const FORMAT: &[u8] = b"cempala snapshot 1\n";

/// Where a task works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Site {
    /// In the user's own folder.
    InPlace,
    /// As the first task in a worktree.
    NewWorktree,
    /// In a worktree that an earlier task worked in.
    UsedWorktree,
}

pub(crate) struct Snapshot {
    pub(super) scanner: Scanner,
    pub(super) stored: Stored,
    pub(super) shelf: Shelf,
    pub(super) pool: Pool,
    pub(super) options: Options,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    pub site: Site,
    pub folder: Utf8PathBuf,
    pub checkout: Option<Checkout>,
    pub position: Option<Position>,
    pub taken_at: Duration,
    /// Another task was at work in the folder.
    pub had_company: bool,
    pub tree: Tree,
}

impl Snapshot {
    /// The error says why the run cannot be undone.
    pub fn take(scanner: Scanner, site: Site, shelf: Shelf, options: &Options) -> Result<Self, String> {
        let _span = tracing::info_span!("snapshot").entered();
        let _no_undo_is_half_done = TransferLock::keep_others_waiting(options);
        let tree = scanner.scan(&Tree::new())?;
        let pool = Pool::of(&scanner.folder, options);
        let stored = Stored {
            site,
            folder: scanner.folder.clone(),
            checkout: scanner.checkout.clone(),
            position: scanner.checkout.as_ref().and_then(|checkout| Position::read(checkout, options)),
            taken_at: Duration::ZERO,
            had_company: false,
            tree,
        };
        let mut snapshot = Self { scanner, stored, shelf, pool, options: options.clone() };
        snapshot.keep().map_err(|cause| format!("cannot write in {}: {cause}", snapshot.pool.path()))?;
        Ok(snapshot)
    }

    /// The one that is on a shelf, for a process that did not take it.
    pub(super) fn load(shelf: Shelf, options: &Options) -> io::Result<Self> {
        let stored = Stored::read(&shelf.snapshot())?;
        let within = stored.checkout.clone().and_then(|checkout| Scanner::within(checkout, &stored.folder, options));
        let scanner = within.unwrap_or_else(|| Scanner::on_its_own(&stored.folder, options));
        Ok(Self { scanner, pool: Pool::of(&stored.folder, options), stored, shelf, options: options.clone() })
    }

    /// Makes every file's content safe, and writes the snapshot to disk.
    fn keep(&mut self) -> io::Result<()> {
        let _turn = self.pool.take_lock()?;
        let latest = Stored::read(&self.pool.latest()).ok();
        let nothing = Tree::new();
        let earlier = latest.as_ref().map_or(&nothing, |latest| &latest.tree);
        keeping::keep(&mut self.stored.tree, &self.scanner, earlier, &self.pool.contents(), &self.options);
        self.stored.taken_at = since_1970(SystemTime::now());
        self.stored.had_company = self.stored.site == Site::InPlace && !self.pool.users().is_empty();

        let mut bytes = FORMAT.to_vec();
        postcard::to_extend(&self.stored, &mut bytes).map_err(io::Error::other)?;
        // Replacing a file makes ext4 write the new one out at once, which nothing here needs.
        let _there_was_none = fs::remove_file(self.pool.latest());
        files::write_atomically(&self.pool.latest(), &bytes)?;
        self.put_on(&self.shelf, &bytes)?;
        if self.stored.site == Site::NewWorktree {
            // All that later tasks change in the worktree is told from this snapshot too.
            self.put_on(&WorktreeChanges::shelf_in(&self.pool), &bytes)?;
        }

        let has_garbage = latest.is_some_and(|latest| !latest.copies().is_subset(&self.stored.copies()));
        if has_garbage && let Err(cause) = self.pool.sweep() {
            tracing::warn!(%cause, "kept old copies in {}", self.pool.path());
        }
        Ok(())
    }

    /// `bytes` are those of the pool's latest snapshot, which is this one.
    fn put_on(&self, shelf: &Shelf, bytes: &[u8]) -> io::Result<()> {
        shelf.create()?;
        if let Some(checkout) = &self.stored.checkout {
            // One that cannot be copied is no index that git could read.
            let _undone_without_it = repo::keep_index(checkout, &shelf.index_before());
        }
        if fs::hard_link(self.pool.latest(), shelf.snapshot()).is_err() {
            files::write_atomically(&shelf.snapshot(), bytes)?;
        }
        self.pool.add_user(&shelf.snapshot())
    }

    /// Lets go of the copies that only this snapshot needs.
    pub(super) fn release(&self) {
        let _pruned_with_its_task = fs::remove_file(self.shelf.snapshot());
        self.pool.remove_user(&self.shelf.snapshot());
    }

    /// Whether another task worked in the folder at any time since this was taken.
    pub(super) fn had_company(&self) -> bool {
        let written_at = |file: Utf8PathBuf| file.metadata().and_then(|found| found.modified()).ok();
        self.stored.had_company || written_at(self.pool.latest()) > written_at(self.shelf.snapshot())
    }
}

impl Stored {
    pub fn read(file: &Utf8Path) -> io::Result<Self> {
        let bytes = fs::read(file)?;
        let body = bytes.strip_prefix(FORMAT).ok_or_else(|| io::Error::other("it is of another version"))?;
        postcard::from_bytes(body).map_err(io::Error::other)
    }

    /// The names of the copies that it needs.
    pub fn copies(&self) -> HashSet<String> {
        let mut names = HashSet::new();
        for file in self.tree.values().flat_map(|listing| &listing.files) {
            if let Content::Copied(id) = &file.content {
                names.insert(hex(id));
            }
        }
        names
    }
}
