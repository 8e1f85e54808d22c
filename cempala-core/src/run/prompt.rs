//! Gives an agent its prompt, once the files that it could change have been looked at.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::Stdio;
use std::thread::JoinHandle;

use super::process::{self, Home};
use super::supervisor::Job;
use crate::Options;
use crate::repo::{Snapshot, View};

/// From this many tracked files on, the look is worth a thread.
const LARGE_REPOSITORY: usize = 1000;

/// The folder as it was before the run.
pub(super) enum Before {
    Taken(Option<Box<Snapshot>>),
    Taking(JoinHandle<Snapshot>),
}

impl Before {
    /// Call it once the agent has answered or is gone.
    pub fn snapshot(self) -> Option<Snapshot> {
        match self {
            Self::Taken(snapshot) => snapshot.map(|it| *it),
            Self::Taking(thread) => thread.join().ok(),
        }
    }
}

/// The agent's standard input, and the folder as the agent will find it.
pub(super) fn prepare(job: &Job, home: Home) -> io::Result<(Stdio, Before)> {
    if job.cannot_write() {
        return Ok((whole(job)?.into(), Before::Taken(None)));
    }
    let mut options = Options { env: job.env.iter().cloned().collect(), ..Options::new(&job.home) };
    options.env.insert("XDG_CONFIG_HOME".into(), job.config_home.clone().unwrap_or_default().into());
    // Only the CLIs that can be sandboxed are known to wait for the end of a prompt, and a host may not survive SIGPIPE.
    let can_hold_back = job.sandbox.is_some() && home == Home::OwnProcess;
    match View::of(&job.cwd, &options) {
        Some(view) if can_hold_back && view.tracked_files() >= LARGE_REPOSITORY => hold_back(job.stdin.clone(), view),
        view => Ok((whole(job)?.into(), Before::Taken(view.map(|view| Snapshot::take(view).into())))),
    }
}

/// A nameless file, which no agent can leave a writer blocked on.
fn whole(job: &Job) -> io::Result<File> {
    let mut file = process::nameless_file(job.folder.path())?;
    file.write_all(job.stdin.as_bytes())?;
    file.rewind().map(|()| file)
}

/// Looks at the files while the CLI starts. It gets the text at once, as Claude Code gives up on a silent input, but
/// neither a last newline nor the end of input until the look is over.
fn hold_back(prompt: String, view: View) -> io::Result<(Stdio, Before)> {
    let (input, mut pipe) = io::pipe()?;
    let thread = std::thread::Builder::new().spawn(move || {
        let (text, newline) = prompt.split_at(prompt.strip_suffix('\n').unwrap_or(&prompt).len());
        let sent = pipe.write_all(text.as_bytes());
        let snapshot = Snapshot::take(view);
        let _agent_has_gone = sent.and_then(|()| pipe.write_all(newline.as_bytes()));
        snapshot
    })?;
    Ok((input.into(), Before::Taking(thread)))
}
