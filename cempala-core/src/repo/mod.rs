//! What Cempala needs to know of a git repository.
//!
//! A worker can write anywhere in a repository, `.git` included, and this code runs outside its sandbox. So all of
//! it is read as untrusted data, and git is started only in ways that run nothing that a repository names.

mod blobs;
mod checkout;
mod config;
mod git;
mod guard;
mod ignore;
mod index;
mod listing;
mod position;
mod read;
mod scan;
mod scanner;
mod settings;
mod skipping;
mod stamp;
mod states;
mod threads;
mod user_paths;
mod workspace;
mod worktree;

#[cfg(test)]
pub(crate) mod tests;

pub(crate) use blobs::Blobs;
pub(crate) use checkout::Checkout;
#[cfg(all(test, target_os = "linux"))]
use guard::Finished;
pub(crate) use guard::{GitGuard, Scope, Substitution, user_config_for_worker};
pub(crate) use listing::{Content, File, Listing, Tree};
pub(crate) use position::{Move, Position, keep_index, stages_the_same};
pub(crate) use scanner::Scanner;
pub(crate) use stamp::{BlobId, Kind, Stamp, since_1970};
pub(crate) use states::{Replacement, States};
pub(crate) use user_paths::users_git_paths;
pub(crate) use workspace::Workspace;
pub(crate) use worktree::{ScratchCopy, Shared, Sharing, Start, Worktree};
