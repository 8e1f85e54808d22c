//! A run's folder: the only thing that its supervisor and the other processes share.

use std::fs::{self, File};
use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::agents::{Staging, Verdict};
use crate::bell::Bell;
use crate::sandbox::Aftermath;
use crate::{Failure, files, text};

const OUTPUT: &str = "output.log";
const RECORD: &str = "exit.json";
const STAGING: &str = "staging.json";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RunFolder(Utf8PathBuf);

/// How a run ended, written once by its supervisor.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ExitRecord {
    pub verdict: Verdict,
    pub cancelled: bool,
    /// The CLI was never started, so no guarantee applied to anything.
    pub never_started: bool,
    pub exit_code: Option<i32>,
    pub exit_code_inferred: bool,
    pub changed_files: Option<Vec<String>>,
    pub duration_ms: Option<u64>,
    pub ended_at: i64,
}

impl ExitRecord {
    /// Adds what became known once the sandbox's processes were gone.
    pub fn add(&mut self, aftermath: Aftermath) {
        if let Some(cause) = aftermath.failure {
            let result = format!("The agent was not started: the sandbox {cause}. Run `cempala doctor` for the cure.");
            self.verdict = Verdict { failure: Some(Failure::SandboxUnavailable), result, ..Verdict::default() };
            self.never_started = true;
            return;
        }
        self.verdict.notes.extend(aftermath.notes);
        self.verdict.denied_actions.extend(aftermath.denied_actions);
        if !aftermath.changed_files.is_empty() {
            let changed = self.changed_files.get_or_insert_default();
            changed.extend(aftermath.changed_files);
            changed.sort_unstable();
            changed.dedup();
        }
    }
}

pub(super) enum RunState {
    Running,
    Ended(Box<ExitRecord>),
    Lost,
}

impl RunFolder {
    pub fn new(path: Utf8PathBuf) -> Self {
        Self(path)
    }

    /// The folder of a task's `output_file`, if a supervisor wrote that.
    pub fn of_output(output_file: &str) -> Option<Self> {
        let file = Utf8Path::new(output_file);
        file.parent().filter(|_| file.ends_with(OUTPUT)).map(|folder| Self(folder.to_owned()))
    }

    pub fn path(&self) -> &Utf8Path {
        &self.0
    }

    pub fn output(&self) -> Utf8PathBuf {
        self.0.join(OUTPUT)
    }

    /// For the agent's output and its errors. A second start adds to them.
    pub(super) fn create_logs(&self) -> io::Result<[File; 2]> {
        let open = |name| files::private_file().append(true).open(self.0.join(name));
        Ok([open(OUTPUT)?, open("output.log.err")?])
    }

    /// Makes the folder and locks it. The lock lasts exactly as long as the supervisor.
    pub(super) fn create(&self) -> io::Result<File> {
        files::create_private_dir(&self.0)?;
        files::hold_lock(&self.0.join("lock"))
    }

    pub fn is_supervised(&self) -> bool {
        files::is_held(&self.0.join("lock"))
    }

    /// Whether a sweep would settle it. Reads nothing.
    pub fn has_ended(&self) -> bool {
        self.0.join(RECORD).exists() || !self.is_supervised()
    }

    /// A record means finished, a held lock means running, and neither means lost.
    pub(super) fn state(&self) -> RunState {
        // The lock is tried first: the record is written before it is let go.
        let is_supervised = self.is_supervised();
        match self.read(RECORD) {
            Ok(record) => RunState::Ended(record),
            Err(_) if is_supervised => RunState::Running,
            Err(_) => RunState::Lost,
        }
    }

    /// Makes a deleted folder again, and the one above it; not if the whole state folder has gone.
    pub(super) fn restore(&self) -> bool {
        self.0.ancestors().nth(2).is_some_and(Utf8Path::exists) && files::create_private_dir(&self.0).is_ok()
    }

    pub(super) fn write_record(&self, record: &ExitRecord) -> io::Result<()> {
        files::write_atomically(&self.0.join(RECORD), text::json(record).as_bytes())
    }

    /// The list is kept on disk, so that whoever settles a lost run can clear up after it.
    pub(super) fn stage(&self, staging: &Staging) -> io::Result<()> {
        if staging.is_empty() {
            return Ok(());
        }
        let list = text::json(&staging.for_clearing());
        io::Write::write_all(&mut files::private_file().open(self.0.join(STAGING))?, list.as_bytes())?;
        staging.set_up()
    }

    pub(super) fn unstage(&self, staging: &Staging) {
        staging.clear();
        let _folder_was_deleted = fs::remove_file(self.0.join(STAGING));
    }

    pub(super) fn left_staged(&self) -> Option<Staging> {
        self.read(STAGING).ok()
    }

    pub fn activity(&self) -> Option<String> {
        fs::read_to_string(self.0.join("activity")).ok()
    }

    pub(super) fn show_activity(&self, activity: &str) -> io::Result<()> {
        files::write_atomically(&self.0.join("activity"), activity.as_bytes())
    }

    /// The bell that the supervisor listens to.
    pub(super) fn bell(&self) -> Bell {
        Bell::new(self.0.clone())
    }

    pub fn request_cancellation(&self) -> io::Result<()> {
        files::private_file().open(self.0.join("cancel"))?;
        self.bell().ring();
        Ok(())
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.0.join("cancel").exists()
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> io::Result<T> {
        Ok(serde_json::from_slice(&fs::read(self.0.join(name))?)?)
    }
}
