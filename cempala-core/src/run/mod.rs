//! One attempt of a task: starting its program, hearing it, and ending every process of it.

mod changes;
mod command_output;
mod folder;
mod input;
mod job;
mod lines;
mod mailbox;
pub(crate) mod process;
mod record;
mod recorder;
mod steering;
mod watch;

pub(crate) use changes::{Baseline, Impact};
pub(crate) use folder::{RunFolder, RunState};
pub(crate) use job::{Job, Program};
pub(crate) use process::RunsIn;
pub(crate) use record::{ExitRecord, Labels};
pub(crate) use watch::{TRAILING_RUN_PATIENCE, attempt};
