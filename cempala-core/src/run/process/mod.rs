//! Starting a run's processes, hearing from them, and ending every one of them.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

pub(crate) use system::{
    Family, await_answer, channel, detach, end_strays, is_tied_to_host, nameless_file, spawn_supervisor,
};

/// How long a killed process is awaited: one that is stuck in the kernel cannot be ended at all.
const KILL_PATIENCE: std::time::Duration = std::time::Duration::from_secs(5);
/// The most output that is read at once.
const CHUNK_BYTES: usize = 64 << 10;

/// Whose process the supervisor's loop runs in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RunsIn {
    /// Its own, so every child of the process belongs to the run.
    OwnProcess,
    /// The host's, whose other children must be left alone.
    Host,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Output,
    Errors,
}

/// What a [`Family`] does.
pub(crate) enum Event {
    Printed(Stream, Vec<u8>),
    Closed(Stream),
    /// The agent's exit code, unless the host has taken it.
    Exited(Option<i32>),
}
