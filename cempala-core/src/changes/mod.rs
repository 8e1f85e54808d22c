//! What a task changed: keeping it, showing it, taking it back, and bringing it from a worktree.
//!
//! A [`Snapshot`] is taken before a run. At its end the two are compared, which gives a [`Record`]: each changed path
//! with its two versions. A patch is a record as text, and a [`Transfer`] makes a record's changes in a folder.
//!
//! This code runs outside any sandbox, on files that a worker wrote. It follows no symlink and runs no filter or hook.

mod compare;
mod contents;
mod journal;
mod keeping;
mod merge;
mod patch;
mod path;
mod pool;
mod record;
mod shelf;
mod snapshot;
mod summary;
#[cfg(all(test, unix))]
mod tests;
mod transfer;
mod worktree;
mod write;

pub(crate) use journal::TransferLock;
pub(crate) use pool::prune_pools;
pub(crate) use record::Record;
pub(crate) use shelf::Shelf;
pub(crate) use snapshot::{Site, Snapshot};
pub(crate) use summary::{ChangeSummary, conclude_lost};
pub(crate) use transfer::Transfer;
pub(crate) use worktree::WorktreeChanges;
