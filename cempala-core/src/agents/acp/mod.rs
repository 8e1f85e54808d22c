//! The Agent Client Protocol, version 1: JSON-RPC on standard input and output, one message a line.
//!
//! The protocol confines nothing. A [`Plan`] puts the CLI and its shells in Cempala's sandbox, and the [`Driver`] takes
//! it through one turn, answering its requests for permission by the run's terms.

mod calls;
mod dialect;
mod driver;
mod home;
mod message;
mod plan;
mod play;
mod terms;
#[cfg(test)]
mod tests;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) use dialect::{Dialect, MessagePoll, Notice};
pub(super) use driver::Driver;
pub(super) use home::{PrivateHome, ProjectSettings, set_aside, take_from_project};
pub(super) use message::{Tokens, Update};
pub(super) use plan::Plan;
pub(super) use play::play;

/// What an agent is asked, and on which terms.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct WorkRequest {
    cwd: Utf8PathBuf,
    /// The session to continue.
    conversation: Option<String>,
    /// As the protocol lists them.
    servers: Vec<Value>,
    /// For a CLI that has no flag to choose one.
    model: Option<String>,
    /// The prompt's content blocks.
    prompt: Vec<Value>,
    terms: terms::Terms,
}
