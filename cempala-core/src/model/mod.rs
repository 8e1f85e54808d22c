//! The plain data that every layer shares.

#[macro_use]
mod declare;
#[macro_use]
mod agent;
mod attempt;
mod changes;
mod history;
mod hook;
mod json;
mod mail;
mod review;
mod run;
mod task;
mod workspace;

pub use agent::*;
pub use attempt::*;
pub use changes::*;
pub use history::*;
pub use hook::*;
pub use json::*;
pub use mail::*;
pub use review::*;
pub use run::*;
pub use task::*;
pub use workspace::*;

/// The most bytes of a prompt, a message or a result.
pub const TEXT_LIMIT: usize = 1_000_000;
/// The most bytes of one JSON request.
pub const REQUEST_LIMIT: usize = 16 << 20;

/// The time in Unix milliseconds.
pub(crate) fn now() -> i64 {
    let since_epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    i64::try_from(since_epoch.as_millis()).unwrap_or(i64::MAX)
}
