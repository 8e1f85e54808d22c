//! A run's folder: the only thing that its supervisor and the other processes share.

use std::fs::{self, File};
use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::mailbox::Mailbox;
use super::{ExitRecord, Program};
use crate::agents::Staging;
use crate::bell::Bell;
use crate::{files, text};

const LOCK: &str = "lock";
const OUTPUT: &str = "output.log";
const RECORD: &str = "exit.json";
const PROGRESS: &str = "progress.json";
const REPORTED: &str = "reported";
const STAGING: &str = "staging.json";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RunFolder(Utf8PathBuf);

pub(crate) enum RunState {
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
        if !file.ends_with(OUTPUT) {
            return None;
        }
        Some(Self(file.parent()?.to_owned()))
    }

    pub fn path(&self) -> &Utf8Path {
        &self.0
    }

    pub fn output(&self) -> Utf8PathBuf {
        self.0.join(OUTPUT)
    }

    /// For a program's output and its errors. Each attempt adds to them.
    pub(super) fn create_logs(&self, program: Program) -> io::Result<[File; 2]> {
        let open = |name| files::private_file().append(true).open(self.0.join(name));
        match program {
            Program::Agent { .. } => Ok([open(OUTPUT)?, open("output.log.err")?]),
            Program::Command => Ok([open("verify.log")?, open("verify.log")?]),
        }
    }

    /// Makes the folder and locks it. The lock lasts exactly as long as the supervisor.
    pub fn create(&self) -> io::Result<File> {
        files::create_private_dir(&self.mailbox().folder())?;
        files::hold_lock(&self.0.join(LOCK))
    }

    /// For a task that does not start after all.
    pub fn remove(&self) {
        let _left_for_prune = files::remove_tree(&self.0);
    }

    /// Adds what the program of another run printed.
    pub fn append_output_of(&self, other: &Self) -> io::Result<()> {
        let mut output = files::private_file().append(true).open(self.output())?;
        match File::open(other.output()) {
            Ok(mut printed) => io::copy(&mut printed, &mut output).map(drop),
            Err(_nothing_was_started) => Ok(()),
        }
    }

    pub fn is_supervised(&self) -> bool {
        files::is_held(&self.0.join(LOCK))
    }

    /// Whether a sweep would settle it. Reads nothing.
    pub fn has_ended(&self) -> bool {
        self.0.join(RECORD).exists() || !self.is_supervised()
    }

    /// A record means finished, a held lock means running, and neither means lost.
    pub fn state(&self) -> RunState {
        // The lock is tried first: the record is written before it is let go.
        let is_supervised = self.is_supervised();
        match self.read(RECORD) {
            Ok(record) => RunState::Ended(record),
            Err(_) if is_supervised => RunState::Running,
            Err(_) => RunState::Lost,
        }
    }

    /// Told by the lock, as the folder itself comes back when the supervisor listens to its bell or writes there.
    pub fn was_deleted(&self) -> bool {
        self.0.join(LOCK).try_exists().is_ok_and(|exists| !exists)
    }

    /// Makes a deleted folder again, and the one above it; not if the whole state folder has gone.
    pub fn restore(&self) -> bool {
        self.0.ancestors().nth(2).is_some_and(Utf8Path::exists) && files::create_private_dir(&self.0).is_ok()
    }

    pub fn write_record(&self, record: &ExitRecord) -> io::Result<()> {
        files::write_atomically(&self.0.join(RECORD), text::json(record).as_bytes())
    }

    /// The outcome so far of a task that has waited, or has had more than one attempt.
    pub fn progress(&self) -> Option<ExitRecord> {
        self.read(PROGRESS).ok()
    }

    pub fn write_progress(&self, so_far: &ExitRecord) -> io::Result<()> {
        files::write_atomically(&self.0.join(PROGRESS), text::json(so_far).as_bytes())
    }

    pub fn mailbox(&self) -> Mailbox {
        Mailbox::new(self.0.clone())
    }

    /// Leaves a message for the task's model. False if it comes too late.
    pub fn steer(&self, id: &str, text: &str) -> io::Result<bool> {
        let is_taken = self.is_supervised() && self.mailbox().put(id, text)?;
        self.bell().ring();
        Ok(is_taken)
    }

    /// Keeps the answer that a worker gave `complete_task`, until its turn has ended and its work can be checked.
    pub fn report_answer(&self, answer: &str) -> io::Result<()> {
        files::write_atomically(&self.0.join(REPORTED), answer.as_bytes())
    }

    pub fn take_reported_answer(&self) -> Option<String> {
        let answer = fs::read_to_string(self.0.join(REPORTED)).ok()?;
        fs::remove_file(self.0.join(REPORTED)).ok()?;
        Some(answer)
    }

    /// For a task that has been given its outcome: the current attempt goes on, and no other starts.
    pub fn close(&self) -> io::Result<()> {
        files::private_file().open(self.0.join("closed")).map(drop)
    }

    pub fn is_closed(&self) -> bool {
        self.0.join("closed").exists()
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

    pub fn unstage(&self, staging: &Staging) {
        staging.clear();
        let _folder_was_deleted = fs::remove_file(self.0.join(STAGING));
    }

    pub fn left_staged(&self) -> Option<Staging> {
        self.read(STAGING).ok()
    }

    pub fn activity(&self) -> Option<String> {
        fs::read_to_string(self.0.join("activity")).ok()
    }

    pub fn show_activity(&self, activity: &str) -> io::Result<()> {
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

    pub fn is_cancelled(&self) -> bool {
        self.0.join("cancel").exists()
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> io::Result<T> {
        Ok(serde_json::from_slice(&fs::read(self.0.join(name))?)?)
    }
}
