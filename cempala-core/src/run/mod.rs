//! A run, from its launch to the row that records how it ended.

mod folder;
mod launch;
mod lines;
mod process;
mod prompt;
mod recorder;
mod settle;
mod supervisor;
mod watch;

pub(crate) use folder::RunFolder;
pub(crate) use launch::Standby;
pub(crate) use settle::{Abandoned, Cleared, clear_abandoned, sweep};
pub(crate) use supervisor::Job;
pub use supervisor::supervise;
pub(crate) use watch::TRAILING_RUN_PATIENCE;
