//! An attempt's standard input.

use std::io::{self, Seek, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use super::Job;
use super::process::{self, Home};

pub(super) struct Input {
    pub stdio: Stdio,
    /// For a CLI that reads messages after its prompt. Dropping it ends the input.
    pub more: Option<Sender<String>>,
}

impl Input {
    pub fn new(job: &Job, home: Home) -> io::Result<Self> {
        if job.launch.reads_messages && Self::can_be_piped(home) {
            return Self::held_back(job, || ()).map(|(input, _thread)| input);
        }
        // A nameless file, which no agent can leave a writer blocked on.
        let mut file = process::nameless_file(job.folder.path())?;
        file.write_all(job.launch.stdin.as_bytes())?;
        file.rewind()?;
        Ok(Self { stdio: file.into(), more: None })
    }

    /// A host may not survive SIGPIPE.
    pub fn can_be_piped(home: Home) -> bool {
        home == Home::OwnProcess
    }

    /// Does `first` while the CLI starts. The CLI gets the text at once, as Claude Code gives up on a silent input, but
    /// neither a last newline nor the end of input until that is done.
    pub fn held_back<T: Send + 'static>(
        job: &Job,
        first: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<(Self, JoinHandle<T>)> {
        let (stdio, mut pipe) = io::pipe()?;
        let (more, lines) = mpsc::channel::<String>();
        let prompt = job.launch.stdin.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            let (text, newline) = prompt.split_at(prompt.strip_suffix('\n').unwrap_or(&prompt).len());
            let sent = pipe.write_all(text.as_bytes());
            let outcome = first();
            let _agent_has_gone = sent
                .and_then(|()| pipe.write_all(newline.as_bytes()))
                .and_then(|()| lines.iter().try_for_each(|line| pipe.write_all(line.as_bytes())));
            outcome
        })?;
        Ok((Self { stdio: stdio.into(), more: job.launch.reads_messages.then_some(more) }, thread))
    }
}
