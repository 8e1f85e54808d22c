//! What Cempala needs to know of a git repository.
//!
//! A worker can write anywhere in a repository, `.git` included, and this code runs outside its sandbox. So all of
//! it is read as untrusted data, and git is started only in ways that run nothing that a repository names.

mod checkout;
mod config;
mod git;
#[allow(dead_code)]
mod guard;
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
#[allow(unused_imports)]
pub(crate) use guard::{Finished, GitGuard, Scope, Substitution, user_config_for_worker};
pub(crate) use snapshot::{Snapshot, View};
pub(crate) use worktree::Worktree;
