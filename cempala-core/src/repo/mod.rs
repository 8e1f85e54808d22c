//! What Cempala needs to know of a git repository.
//!
//! A worker can write anywhere in a repository, `.git` included, and this code runs outside its sandbox. So all of
//! it is read as untrusted data, and git is started only to make or remove a worktree.

mod checkout;
mod git;
mod ignore;
mod index;
mod read;
mod scan;
mod settings;
mod snapshot;
mod stamp;
mod worktree;

#[cfg(test)]
mod tests;

pub(crate) use checkout::Checkout;
pub(crate) use snapshot::{Snapshot, View};
pub(crate) use worktree::Worktree;
