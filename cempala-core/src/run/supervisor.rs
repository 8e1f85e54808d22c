//! The small process that outlives the host: only a parent learns an exit code, and only a live process keeps a
//! deadline. It never opens the notebook.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::time::Duration;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::folder::{ExitRecord, RunFolder};
use super::process::{self, Home};
use super::watch;
use crate::agents::Staging;
use crate::bell::Bell;
use crate::error::IoContext;
use crate::sandbox::{self, Setup};
use crate::{Agent, Result, Usage, now};

/// The first line that a host sends. The number changes when a [`Job`] does, as the binary may have been replaced.
pub(super) const GREETING: &str = "cempala job 2\n";

/// As `env` exits when the fault is its own, and not the command's.
const SANDBOX_FAILED: u8 = 125;

/// Everything that a supervisor needs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub task_id: String,
    pub agent: Agent,
    pub program: Utf8PathBuf,
    pub args: Vec<String>,
    pub env: Vec<(OsString, OsString)>,
    pub stdin: String,
    pub cwd: Utf8PathBuf,
    pub home: Utf8PathBuf,
    /// The user's `XDG_CONFIG_HOME`, where git's ignore rules are. An agent may be given another.
    pub config_home: Option<String>,
    pub timeout: Duration,
    pub staging: Staging,
    pub sandbox: Option<Setup>,
    pub usage_before: Option<Usage>,
    pub folder: RunFolder,
    pub bell: Bell,
}

impl Job {
    /// Whether a sandbox keeps it from changing any file, so that every change meanwhile is somebody else's.
    pub(super) fn cannot_write(&self) -> bool {
        self.sandbox.as_ref().is_some_and(Setup::is_read_only)
    }
}

/// A job whose folder is made and locked.
pub(super) struct Prepared {
    job: Job,
    lock: File,
}

impl Prepared {
    pub fn new(job: Job) -> Result<Self> {
        let lock = job.folder.create().at("create", job.folder.path())?;
        Ok(Self { job, lock })
    }

    pub fn abandon(self) {
        let Self { job, lock } = self;
        drop(lock);
        let _left_for_prune = std::fs::remove_dir_all(job.folder.path());
    }

    /// Runs the agent to its end, and tells the waiters.
    pub fn run(self, home: Home) {
        let Self { job, lock } = self;
        watch::run(&job, home, |record| {
            keep(&job.folder, ExitRecord { ended_at: now(), ..record });
            job.bell.ring();
        });
        drop(lock);
        job.bell.ring();
    }
}

/// Tries for an hour: a full disk may clear, and giving up turns a finished run into a lost one.
fn keep(folder: &RunFolder, mut record: ExitRecord) {
    for _ in 0..3600 {
        match folder.write_record(&record) {
            Ok(()) => return,
            Err(error) if error.kind() != io::ErrorKind::NotFound => std::thread::sleep(Duration::from_secs(1)),
            // An agent that a signal ended has no outcome to keep: the sweep that found it lost has killed it.
            Err(_) if record.exit_code.is_none_or(|code| code > 128) || !folder.restore() => return,
            Err(_) => record.verdict.notes.push("The run's folder was deleted, and output_file with it.".into()),
        }
    }
}

/// Turns this process into the supervisor of one run, whose job it reads on standard input.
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
    let prepared = read_job(&mut input).and_then(|job| Prepared::new(job).map_err(io::Error::other));
    let answer = prepared.as_ref().map_or_else(|error| format!("{error}"), |_| format!("ready {}", std::process::id()));
    let answered = writeln!(io::stdout(), "{answer}").and_then(|()| io::stdout().flush());
    let prepared = prepared?;
    // The host sends one more byte once the row is `running`. If it cannot write the row, it hangs up instead.
    match answered.and_then(|()| input.read_exact(&mut [0])) {
        Ok(()) => prepared.run(Home::OwnProcess),
        Err(_) => prepared.abandon(),
    }
    Ok(())
}

fn read_job(input: &mut impl BufRead) -> io::Result<Job> {
    let [mut greeting, mut job] = [String::new(), String::new()];
    input.read_line(&mut greeting)?;
    if greeting != GREETING {
        return Err(io::Error::other("the supervisor is another version of Cempala than its host"));
    }
    input.read_line(&mut job)?;
    Ok(serde_json::from_str(&job)?)
}
