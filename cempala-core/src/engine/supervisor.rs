//! The small process that outlives the host: only a parent learns an exit code, and only a live process keeps a
//! deadline. It never writes to the notebook.

use std::fs::File;
use std::io::{self, BufRead, Write};

use camino::Utf8PathBuf;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Assignment, Queue, runner};
use crate::bell::Bell;
use crate::error::IoContext;
use crate::run::{RunsIn, process};
use crate::{Options, Result, sandbox};

/// The first line that a host sends. The number changes when a [`Greeting`] does, as the binary may have been replaced.
pub(super) const PROTOCOL: &str = "cempala job 3\n";
/// As `env` exits when the fault is its own, and not the command's.
const SANDBOX_FAILED: u8 = 125;

/// The host's options, less the environment, which the supervisor is started with.
#[derive(Serialize, Deserialize)]
pub(super) struct HostOptions {
    home: Utf8PathBuf,
    state_dir: Utf8PathBuf,
    project: Utf8PathBuf,
    supervisor: Option<Vec<String>>,
    server: Option<Utf8PathBuf>,
}

impl HostOptions {
    pub fn of(options: &Options) -> Self {
        let Options { home, state_dir, project, supervisor, server, .. } = options;
        Self {
            home: home.clone(),
            state_dir: state_dir.clone(),
            project: project.clone(),
            supervisor: supervisor.clone(),
            server: server.clone(),
        }
    }

    fn with_own_environment(self) -> Options {
        let Self { home, state_dir, project, supervisor, server } = self;
        Options { home, state_dir, project, supervisor, server, env: std::env::vars_os().collect() }
    }
}

/// The second line.
pub(super) type Greeting = (HostOptions, Assignment);

/// A task whose folder is made and locked.
pub(super) struct Prepared {
    assignment: Assignment,
    options: Options,
    lock: File,
}

impl Prepared {
    pub fn new(assignment: Assignment, options: Options) -> Result<Self> {
        let folder = &assignment.spec.folder;
        let lock = folder.create().at("create", folder.path())?;
        Ok(Self { assignment, options, lock })
    }

    pub fn abandon(self) {
        drop(self.lock);
        self.assignment.spec.folder.remove();
    }

    /// Runs the task to its end, and tells those who wait for its processes to be gone.
    pub fn run(self, queue: Queue, runs_in: RunsIn) {
        runner::run(self.assignment, queue, &self.options, runs_in);
        drop(self.lock);
        Bell::common(&self.options).ring();
    }
}

/// Turns this process into the supervisor of one task, which it reads on standard input.
///
/// A host that is its own supervisor sets [`Options::supervisor`](crate::Options::supervisor) to a command that calls
/// this. Call it first thing in `main`, before any thread is started or file opened, and exit when it returns: on Unix
/// it forks, and closes every descriptor but the standard three.
///
/// Cempala also starts that command, with more arguments, to do its sandbox's work. This then ends the process itself.
pub fn supervise() -> io::Result<()> {
    if let Some(played) = sandbox::play_role() {
        let code = played.unwrap_or_else(|cause| {
            let _nobody_else_to_tell = writeln!(io::stderr(), "cempala sandbox: {cause}");
            SANDBOX_FAILED
        });
        std::process::exit(code.into());
    }
    if !process::detach()? {
        return Ok(());
    }
    let mut input = io::stdin().lock();
    let prepared = prepare(&mut input);
    let answer = match &prepared {
        Ok(_) => format!("ready {}", std::process::id()),
        Err(error) => error.to_string(),
    };
    let answered = writeln!(io::stdout(), "{answer}").and_then(|()| io::stdout().flush());
    let prepared = prepared?;
    crate::logging::to_run_folder(&prepared.options, prepared.assignment.spec.folder.path());
    // The host sends the task's place in the queue once its row is written. If that fails, it hangs up instead.
    match answered.and_then(|()| read_line(&mut input)) {
        Ok(queue) => prepared.run(queue, RunsIn::OwnProcess),
        Err(_) => prepared.abandon(),
    }
    Ok(())
}

fn prepare(input: &mut impl BufRead) -> io::Result<Prepared> {
    let mut protocol = String::new();
    input.read_line(&mut protocol)?;
    if protocol != PROTOCOL {
        return Err(io::Error::other("the supervisor is another version of Cempala than its host"));
    }
    let (options, assignment): Greeting = read_line(input)?;
    Prepared::new(assignment, options.with_own_environment()).map_err(io::Error::other)
}

fn read_line<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    input.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
