//! An attempt's standard input.

use std::io::{self, Seek, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use super::Job;
use super::process::{self, RunsIn};
use crate::subprocess;

pub(super) struct Input {
    pub stdio: Stdio,
    /// For a CLI that reads messages after its prompt, or that has a turn. Dropping it ends the input.
    pub more: Option<Sender<String>>,
}

impl Input {
    pub fn new(job: &Job, runs_in: RunsIn) -> io::Result<Self> {
        if job.launch.work_request.is_some() || (job.launch.reads_messages && Self::can_be_piped(runs_in)) {
            return Self::held_back(job, || ()).map(|(input, _thread)| input);
        }
        // A nameless file, which no agent can leave a writer blocked on.
        let mut file = process::nameless_file(job.folder.path())?;
        file.write_all(job.launch.stdin.as_bytes())?;
        file.rewind()?;
        Ok(Self { stdio: file.into(), more: None })
    }

    /// A host may not survive SIGPIPE.
    pub fn can_be_piped(runs_in: RunsIn) -> bool {
        runs_in == RunsIn::OwnProcess
    }

    /// Does `first` while the CLI starts. The CLI gets the text at once, as Claude Code gives up on a silent input, but
    /// neither a last newline nor the end of input until that is done. A CLI with a turn thus cannot even be greeted.
    pub fn held_back<T: Send + 'static>(
        job: &Job,
        first: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<(Self, JoinHandle<T>)> {
        let has_work_request = job.launch.work_request.is_some();
        let (mut pipe, stdio): (Box<dyn Write + Send>, Stdio) = if has_work_request {
            subprocess::input_channel().map(|(ours, theirs)| (Box::new(ours) as _, theirs))?
        } else {
            io::pipe().map(|(theirs, ours)| (Box::new(ours) as _, theirs.into()))?
        };
        let (more, lines) = mpsc::channel::<String>();
        let prompt = job.launch.stdin.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            let text = prompt.strip_suffix('\n').unwrap_or(&prompt);
            let last_newline = &prompt[text.len()..];
            let is_listening = pipe.write_all(text.as_bytes()).is_ok();
            let outcome = first();
            if is_listening && pipe.write_all(last_newline.as_bytes()).is_ok() {
                let _agent_has_gone = lines.iter().try_for_each(|line| pipe.write_all(line.as_bytes()));
            }
            outcome
        })?;
        let more = if has_work_request || job.launch.reads_messages { Some(more) } else { None };
        Ok((Self { stdio, more }, thread))
    }
}
