//! Looks at a task's files before its first agent has its prompt, so that what changed can be listed.

use std::io;
use std::thread::JoinHandle;

use super::Job;
use super::input::Input;
use super::process::Home;
use crate::repo::{Checkout, Snapshot, View};

/// From this many tracked files on, the look is worth a thread.
const LARGE_REPOSITORY: usize = 1000;

/// The folder as it was before the task's first attempt.
#[derive(Default)]
pub(crate) enum Changes {
    #[default]
    NotStarted,
    /// Outside a repository.
    Unknown,
    /// No attempt so far could write.
    Impossible,
    Looking(JoinHandle<Snapshot>),
    Since(Box<Snapshot>),
}

impl Changes {
    /// Gives an attempt's standard input, and looks at the folder if no earlier one has.
    pub(super) fn prepare(&mut self, job: &Job, home: Home) -> io::Result<Input> {
        if matches!(self, Self::Looking(_) | Self::Since(_)) {
            return Input::new(job, home);
        }
        let view = if job.cannot_write() { None } else { View::of(job.cwd, job.options) };
        // Only the CLIs that can be sandboxed are known to wait for the end of a prompt.
        let can_hold_back = job.program.agent().is_some() && job.launch.sandbox.is_some() && Input::can_be_piped(home);
        *self = match view {
            Some(view) if can_hold_back && view.tracked_files() >= LARGE_REPOSITORY => {
                let (input, thread) = Input::held_back(job, || Snapshot::take(view))?;
                *self = Self::Looking(thread);
                return Ok(input);
            }
            Some(view) => Self::Since(Snapshot::take(view).into()),
            None if job.cannot_write() && Checkout::find(job.cwd).is_some() => Self::Impossible,
            None => Self::Unknown,
        };
        Input::new(job, home)
    }

    /// Call it between attempts. `None` where there is no list to give.
    pub fn list(&mut self) -> Result<Option<Vec<String>>, String> {
        *self = match std::mem::take(self) {
            Self::Looking(thread) => thread.join().map_or(Self::Unknown, |snapshot| Self::Since(snapshot.into())),
            other => other,
        };
        match self {
            Self::Since(snapshot) => snapshot.changes().map(Some),
            Self::Impossible => Ok(Some(Vec::new())),
            _ => Ok(None),
        }
    }
}
