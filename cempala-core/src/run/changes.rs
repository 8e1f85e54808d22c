//! Takes a task's snapshot before its first agent has its prompt.

use std::io;
use std::thread::JoinHandle;

use camino::Utf8PathBuf;

use super::input::Input;
use super::process::RunsIn;
use super::{Job, RunFolder};
use crate::Options;
use crate::changes::{ChangeSummary, Shelf, Site, Snapshot};
use crate::repo::Scanner;

/// From this many tracked files on, the snapshot is worth a thread.
const LARGE_REPOSITORY: usize = 1000;

/// The folder as it was before the task's first attempt.
#[derive(Default)]
pub(crate) enum Baseline {
    /// For work whose changes nobody wants.
    #[default]
    Unwatched,
    NotStarted(Utf8PathBuf, Site),
    /// No attempt so far could write.
    OnlyRead(Utf8PathBuf),
    BeingTaken(JoinHandle<Result<Snapshot, String>>),
    Taken(Box<Snapshot>),
    /// With the cause.
    Failed(String),
}

/// How a task leaves its folder.
pub(crate) enum Impact {
    /// Nothing was started, or nothing was watched.
    Unknown,
    /// A sandbox kept it from writing.
    Untouched,
    Changed(Box<ChangeSummary>),
    Failed(String),
}

impl Baseline {
    /// Gives an attempt's standard input, and takes the snapshot if no earlier one has.
    pub(super) fn prepare(&mut self, job: &Job, runs_in: RunsIn) -> io::Result<Input> {
        let (folder, site) = match self {
            Self::NotStarted(folder, site) => (folder.clone(), *site),
            Self::OnlyRead(folder) => (folder.clone(), Site::InPlace),
            _ => return Input::new(job, runs_in),
        };
        // A worktree needs its snapshot even so: its follow-ups may write, and it must be known when it can go.
        if job.cannot_write() && site == Site::InPlace {
            *self = Self::OnlyRead(folder);
            return Input::new(job, runs_in);
        }
        let scanner = Scanner::of(&folder, job.options);
        let may_be_large = scanner.checkout.is_none() || scanner.tracked_files() >= LARGE_REPOSITORY;
        let shelf = Shelf::of_run(job.folder.path());
        let options = job.options.clone();
        let take = move || Snapshot::take(scanner, site, shelf, &options);
        // Only the CLIs that can be sandboxed are known to wait for the end of a prompt.
        let can_hold_back =
            job.program.agent().is_some() && job.launch.sandbox.is_some() && Input::can_be_piped(runs_in);
        if can_hold_back && may_be_large {
            let (input, thread) = Input::held_back(job, take)?;
            *self = Self::BeingTaken(thread);
            return Ok(input);
        }
        *self = Self::from(take());
        Input::new(job, runs_in)
    }

    /// Call it between attempts.
    pub fn so_far(&mut self) -> Vec<String> {
        *self = std::mem::take(self).joined();
        match self {
            Self::Taken(snapshot) => snapshot.changed_files().unwrap_or_default(),
            _ => Vec::new(),
        }
    }

    /// Call it after the last attempt.
    pub fn conclude(self, run: &RunFolder, options: &Options) -> Impact {
        match self.joined() {
            // Only a worktree with a snapshot can be told to be empty, and removed.
            Self::NotStarted(folder, site @ Site::NewWorktree) => {
                let taken = Snapshot::take(Scanner::of(&folder, options), site, Shelf::of_run(run.path()), options);
                taken.and_then(Snapshot::conclude).into()
            }
            Self::Taken(snapshot) => snapshot.conclude().into(),
            Self::OnlyRead(_) => Impact::Untouched,
            Self::Failed(cause) => Impact::Failed(cause),
            _ => Impact::Unknown,
        }
    }

    /// Waits for a snapshot that is being taken.
    fn joined(self) -> Self {
        match self {
            Self::BeingTaken(thread) => {
                thread.join().unwrap_or_else(|_| Err("the look at the folder failed".into())).into()
            }
            other => other,
        }
    }
}

impl From<Result<Snapshot, String>> for Baseline {
    fn from(taken: Result<Snapshot, String>) -> Self {
        taken.map_or_else(Self::Failed, |snapshot| Self::Taken(snapshot.into()))
    }
}

impl From<Result<ChangeSummary, String>> for Impact {
    fn from(concluded: Result<ChangeSummary, String>) -> Self {
        concluded.map_or_else(Self::Failed, |outcome| Self::Changed(outcome.into()))
    }
}
