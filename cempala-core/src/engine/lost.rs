//! Runs whose supervisor has gone without recording an outcome.

use crate::agents::Verdict;
use crate::changes::{Shelf, conclude_lost};
use crate::run::{ExitRecord, Impact, RunFolder, RunState, process};
use crate::store::{Db, Store};
use crate::{Failure, Options, Result, Task, files, now, sandbox};

const VANISHED: &str = "The run's supervisor or folder vanished before an outcome was recorded, as after a restart or a kill. \
                        Files may have changed: look at changes and output_file before trying again.";
/// The extension that the import from 0.5 gives to the folder of a run in flight, which never exists.
const FOLDER_OF_0_5: &str = "unsupervised";

/// A run whose supervisor has gone, and may have left processes or files behind.
pub(crate) struct Abandoned {
    pub(super) task_id: String,
    pub(super) folder: RunFolder,
}

/// An [`Abandoned`] run that can now be settled.
pub(crate) struct Cleared {
    pub(super) task_id: String,
}

/// Clears every abandoned run, for a process that may block and goes on to [`sweep`](super::sweep) once.
pub(crate) fn clear_abandoned(store: &Store, options: &Options) -> Result<Vec<Cleared>> {
    let mut cleared = Vec::new();
    for (task_id, folder) in store.read(|db| db.runs())? {
        let folder = RunFolder::new(folder);
        if matches!(folder.state(), RunState::Lost) {
            cleared.push(Abandoned { task_id, folder }.clear(options));
        }
    }
    Ok(cleared)
}

impl Abandoned {
    /// It blocks, and can take seconds.
    pub fn clear(self, options: &Options) -> Cleared {
        // Several processes can find a run at once. The first leaves a record, which the others then see.
        let _turn = files::hold_lock(&self.folder.path().join("clearing"));
        if let RunState::Lost = self.folder.state() {
            let _settled_without_it = self.folder.write_record(&give_up(&self.task_id, &self.folder, options));
        }
        Cleared { task_id: self.task_id }
    }
}

/// Does what the dead supervisor could not.
pub(super) fn give_up(task_id: &str, folder: &RunFolder, options: &Options) -> ExitRecord {
    process::end_strays(task_id);
    super::review::clear_up(task_id, folder, options);
    if let Some(staging) = folder.left_staged() {
        folder.unstage(&staging);
    }
    let so_far = folder.progress().unwrap_or_default();
    let verdict = so_far.verdict.cut_short(Some(Failure::Lost), VANISHED);
    let mut record = ExitRecord { verdict, ended_at: now(), exit_code: None, never_started: false, ..so_far };
    record.verdict.notes.extend(sandbox::finish(folder.path()).notes);
    record.add_impact(conclude_lost(Shelf::of_run(folder.path()), options).map_or(Impact::Unknown, Impact::from));
    sandbox::clear_up(folder.path());
    record
}

/// The outcome of a lost run that has no folder to hold one.
pub(super) fn record_without_folder(db: &Db, task_id: &str, folder: &RunFolder) -> Result<ExitRecord> {
    let is_of_0_5 = folder.path().extension() == Some(FOLDER_OF_0_5);
    let result = if is_of_0_5 { left_by_0_5(&db.task_row(task_id)?.task) } else { VANISHED.into() };
    let verdict = Verdict { failure: Some(Failure::Lost), result, ..Verdict::default() };
    Ok(ExitRecord { verdict, ended_at: now(), ..ExitRecord::default() })
}

/// Its processes bear no mark, and a stored pid may be another program's by now, so stopping it is left to the user.
fn left_by_0_5(task: &Task) -> String {
    let agent = task.assigned_to.as_deref().unwrap_or("the agent");
    let how_to_stop = match task.pid {
        Some(pid) if cfg!(windows) => {
            format!("If process {pid} is still that run, stop it with `taskkill /T /F /PID {pid}`.")
        }
        Some(pid) => format!("If `ps -p {pid}` still shows it, stop it with `kill {pid}`."),
        None => format!("To stop it, end the {agent} process that works there."),
    };
    format!(
        "Cempala 0.5 started this run, and this version can neither follow nor stop it: {agent} may still be running, \
         and changing files in {}. {how_to_stop} What it prints goes to output_file.",
        task.cwd
    )
}
