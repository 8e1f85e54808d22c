//! Looks at a task's files before its first agent has its prompt, so that what changed can be listed.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::Stdio;
use std::thread::JoinHandle;

use super::Job;
use super::process::{self, Home};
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
    pub(super) fn prepare(&mut self, job: &Job, home: Home) -> io::Result<Stdio> {
        if matches!(self, Self::Looking(_) | Self::Since(_)) {
            return whole_prompt(job).map(Stdio::from);
        }
        let view = if job.cannot_write() { None } else { View::of(job.cwd, job.options) };
        // Only the CLIs that can be sandboxed are known to wait for the end of a prompt, and a host may not survive SIGPIPE.
        let can_hold_back = job.program.agent().is_some() && job.launch.sandbox.is_some() && home == Home::OwnProcess;
        *self = match view {
            Some(view) if can_hold_back && view.tracked_files() >= LARGE_REPOSITORY => {
                let (input, thread) = hold_back(job.launch.stdin.clone(), view)?;
                *self = Self::Looking(thread);
                return Ok(input);
            }
            Some(view) => Self::Since(Snapshot::take(view).into()),
            None if job.cannot_write() && Checkout::find(job.cwd).is_some() => Self::Impossible,
            None => Self::Unknown,
        };
        whole_prompt(job).map(Stdio::from)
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

/// A nameless file, which no agent can leave a writer blocked on.
fn whole_prompt(job: &Job) -> io::Result<File> {
    let mut file = process::nameless_file(job.folder.path())?;
    file.write_all(job.launch.stdin.as_bytes())?;
    file.rewind().map(|()| file)
}

/// Looks at the files while the CLI starts. It gets the text at once, as Claude Code gives up on a silent input, but
/// neither a last newline nor the end of input until the look is over.
fn hold_back(prompt: String, view: View) -> io::Result<(Stdio, JoinHandle<Snapshot>)> {
    let (input, mut pipe) = io::pipe()?;
    let thread = std::thread::Builder::new().spawn(move || {
        let (text, newline) = prompt.split_at(prompt.strip_suffix('\n').unwrap_or(&prompt).len());
        let sent = pipe.write_all(text.as_bytes());
        let snapshot = Snapshot::take(view);
        let _agent_has_gone = sent.and_then(|()| pipe.write_all(newline.as_bytes()));
        snapshot
    })?;
    Ok((input.into(), thread))
}
