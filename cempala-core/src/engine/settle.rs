//! The one place where a run's end reaches its task, from whichever process sees it first.

use crate::agents::Verdict;
use crate::changes::{Shelf, conclude_lost};
use crate::run::{ExitRecord, Impact, RunFolder, RunState, process};
use crate::store::{Db, Ending, Report, Store, TaskRow};
use crate::{Access, Enforcement, Failure, Options, Reservation, Result, Task, TaskStatus, files, now, sandbox};

const VANISHED: &str = "The run's supervisor or folder vanished before an outcome was recorded, as after a restart or a kill. \
                        Files may have changed: look at changes and output_file before trying again.";
/// The extension that the import from 0.5 gives to the folder of a run in flight, which never exists.
const FOLDER_OF_0_5: &str = "unsupervised";

/// A run whose supervisor has gone, and may have left processes or files behind.
pub(crate) struct Abandoned {
    task_id: String,
    folder: RunFolder,
}

/// An [`Abandoned`] run that can now be settled.
pub(crate) struct Cleared(Abandoned);

/// Settles every run that has ended. It looks only at unsettled runs, so history costs nothing.
///
/// It runs under the write lock and so never waits. Abandoned runs that are not among `cleared` are handed back, for
/// the caller to clear outside the lock and then sweep again.
pub(crate) fn sweep(db: &Db, cleared: &[Cleared]) -> Result<Vec<Abandoned>> {
    let mut abandoned = Vec::new();
    for (task_id, folder) in db.runs()? {
        let folder = RunFolder::new(folder);
        let state = folder.state();
        if matches!(state, RunState::Lost) && !cleared.iter().any(|Cleared(run)| run.task_id == task_id) {
            abandoned.push(Abandoned { task_id, folder });
            continue;
        }
        match state {
            RunState::Running => {}
            _ if !db.prepare_to_settle(&task_id)? => {}
            RunState::Ended(record) => settle(db, &task_id, *record)?,
            RunState::Lost if folder.path().extension() == Some(FOLDER_OF_0_5) => {
                settle(db, &task_id, lost(left_by_0_5(&db.task(&task_id, false)?.task)))?;
            }
            // Its folder is gone, so clearing could leave no record there.
            RunState::Lost => settle(db, &task_id, lost(VANISHED.into()))?,
        }
    }
    Ok(abandoned)
}

/// Clears every abandoned run, for a process that may block and goes on to [`sweep`] once.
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
        Cleared(self)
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

fn lost(result: String) -> ExitRecord {
    let verdict = Verdict { failure: Some(Failure::Lost), result, ..Verdict::default() };
    ExitRecord { verdict, ended_at: now(), ..ExitRecord::default() }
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

fn settle(db: &Db, task_id: &str, record: ExitRecord) -> Result<()> {
    let mut row = db.task(task_id, false)?;
    let before = (row.task.started_at, row.task.assigned_to.clone());
    add_attempts(&mut row, &record);
    if before != (row.task.started_at, row.task.assigned_to.clone()) {
        db.set_start_and_agent(&row.task)?;
    }
    add_usage(db, &row, &record)?;
    let ExitRecord { verdict, cancelled, never_started, exit_code, changed_files, duration_ms, ended_at, .. } = record;
    let agent = row.task.assigned_to.clone().unwrap_or_default();
    let status = match verdict.failure {
        _ if cancelled => TaskStatus::Cancelled,
        Some(_) => TaskStatus::Failed,
        None => TaskStatus::Completed,
    };
    let at = row.no_earlier(ended_at);
    let result = verdict.text();
    if row.task.status == TaskStatus::Cancelled {
        // `cancel_task` wrote its result before the agent's words were known.
        let reason = db.task(task_id, true)?.task.result.unwrap_or_default();
        db.set_result(task_id, &verdict.words_after(&reason))?;
    }
    // A worker's own `complete_task`, or a cancellation, stands; the facts of the run are added either way.
    let report = &mut row.report;
    report.failure = verdict.failure.filter(|_| !row.task.status.is_finished());
    report.exit_code_inferred = record.exit_code_inferred;
    let new_notes: Vec<_> = verdict.notes.into_iter().filter(|note| !report.notes.contains(note)).collect();
    report.notes.extend(new_notes);
    report.denied_actions = duration_ms.map(|_| verdict.denied_actions);
    (report.usage, report.usage_so_far, report.duration_ms) =
        (verdict.usage, verdict.usage_so_far.or(report.usage_so_far), duration_ms);
    let never_started = never_started || row.task.started_at.is_none();
    if never_started || verdict.failure == Some(Failure::SandboxUnavailable) && !verdict.unconfined {
        report.enforcement = None;
    } else if verdict.unconfined {
        let weaken = |label| if label == Enforcement::Allowed { label } else { Enforcement::ToolsOnly };
        report.enforcement = report.enforcement.map(|(network, access)| (weaken(network), weaken(access)));
    }
    let mut reserved = std::mem::take(&mut report.reserved);
    if let Some(changed) = changed_files.as_deref().filter(|changed| !changed.is_empty()) {
        reserved.extend(db.reservations(&row.workspace)?);
        let workers: Vec<_> = db
            .sessions_in(&row.workspace)?
            .into_iter()
            .filter(|open| open.task_id.as_deref() == Some(task_id))
            .collect();
        reserved.retain(|held| {
            held.session_id != row.creator_session && workers.iter().all(|own| own.id != held.session_id)
        });
        name_reserved_files(report, changed, &reserved);
    }
    report.changed_files = changed_files;
    report.changes = record.changes;
    warn_of_unchecked_read_only(report);

    (row.task.exit_code, row.conversation) = (exit_code, verdict.conversation.or(row.conversation.take()));
    db.end_run(&row, &Ending { status, result: Some(&result), at, by: &agent, collected: false })
}

/// Shows a task's attempts in its row, whether they are all or only those so far.
pub(crate) fn add_attempts(row: &mut TaskRow, record: &ExitRecord) {
    let report = &mut row.report;
    row.task.started_at = row.task.started_at.or(record.started_at);
    if let Some(agent) = record.agent.filter(|agent| row.task.assigned_to.as_deref() != Some(agent.as_str())) {
        row.task.assigned_to = Some(agent.into());
        // A follow-up goes to this agent, which knows neither the first one's model nor its conversation.
        row.conversation = None;
        report.usage_so_far = None;
        report.terms.iter_mut().for_each(|terms| terms.choices = terms.choices.for_another_agent());
    }
    if let Some(labels) = record.labels {
        report.enforcement = Some((labels.network, labels.access));
    }
    if record.attempts.len() > 1 {
        report.attempts.clone_from(&record.attempts);
    }
    report.verification.clone_from(&record.verification);
    report.review.clone_from(&record.review);
}

/// Each agent is charged for its own turns.
fn add_usage(db: &Db, row: &TaskRow, record: &ExitRecord) -> Result<()> {
    let at = row.no_earlier(record.ended_at);
    // A supervisor of 0.6 lists no attempts.
    if let (true, Some(duration_ms)) = (record.attempts.is_empty(), record.duration_ms) {
        let agent = row.task.assigned_to.as_deref().unwrap_or_default();
        return db.add_usage(agent, at, duration_ms, record.verdict.usage.unwrap_or_default());
    }
    for attempt in record.attempts.iter().filter(|attempt| attempt.duration_ms > 0 || attempt.failure.is_none()) {
        if let Some(agent) = attempt.agent {
            db.add_usage(agent.as_str(), at, attempt.duration_ms, attempt.usage.unwrap_or_default())?;
        }
    }
    Ok(())
}

/// Where nothing made the agent keep to `read_only`, the caller is told whether it did.
fn warn_of_unchecked_read_only(report: &mut Report) {
    let is_read_only = report.terms.as_ref().is_some_and(|terms| terms.access == Access::ReadOnly);
    if !is_read_only || !matches!(report.enforcement, Some((_, Enforcement::NotEnforceable))) {
        return;
    }
    let note = match report.changed_files.as_deref() {
        Some([]) => return,
        Some(_) => "Files changed during this read-only run, which could not be enforced; see changed_files.",
        None => "Read-only access could not be enforced, and it is not known whether any file changed.",
    };
    report.notes.push(note.into());
}

fn name_reserved_files(report: &mut Report, changed: &[String], reserved: &[Reservation]) {
    let mut holders = std::collections::BTreeSet::new();
    for file in changed {
        if let Some(held) = reserved.iter().find(|held| held.overlaps(file)) {
            report.reserved_files_changed.push(file.clone());
            holders.insert(held.session_id.as_str());
        }
    }
    report.notes.extend(
        holders.iter().map(|holder| format!("The run changed files that {holder} had reserved; tell that session.")),
    );
}
