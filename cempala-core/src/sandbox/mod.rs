//! One sandbox for every agent: a program and a [`Policy`] go in, and a confined command comes out.
//!
//! A run has two layers. Its commands share the inner one, which has no secrets and, unless asked, no network. The
//! program that issues them, an agent's CLI, is in the outer one, which holds its file tools to the same folders.
//!
//! Only a [`Proof`] gives the labels `sandboxed` and `partial`.

// Other systems have only the agents' own sandboxes, and so use little of this.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod builder;
mod explain;
mod helper;
mod launch;
mod layers;
#[cfg(target_os = "linux")]
mod linux;
mod policy;
mod proof;
mod protected;
pub(crate) mod seatbelt;
mod setup;
pub(crate) mod toolchains;
pub(crate) mod variables;
mod view;
mod worktree;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

pub(crate) use builder::Sandbox;
pub(crate) use explain::Explainer;
pub(crate) use helper::{Helper, play_role};
pub(crate) use policy::Policy;
pub(crate) use proof::{Bench, Proof, ToolCall};
pub(crate) use setup::{Aftermath, Setup, clear_up, finish};
pub(crate) use view::View;

/// How Cempala's own sandbox is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Mechanism {
    /// Mount, process and network namespaces, in a user namespace.
    Namespaces,
    /// Landlock and a filter of system calls, where user namespaces are refused.
    Landlock,
}

/// Whose sandbox holds a run's commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Kind {
    Own(Mechanism),
    /// The one that the agent's CLI brings.
    Vendor,
    /// macOS's, for a command that Cempala runs itself.
    Seatbelt,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Own(Mechanism::Namespaces) => "namespaces",
            Self::Own(Mechanism::Landlock) => "Landlock",
            Self::Seatbelt => "Seatbelt",
            Self::Vendor => "the CLI's own sandbox",
        })
    }
}

/// One word for a POSIX shell.
pub(crate) fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// The value of a PATH that holds these folders.
fn path_variable(folders: &[Utf8PathBuf]) -> String {
    folders.iter().map(|folder| folder.as_str()).collect::<Vec<_>>().join(":")
}
