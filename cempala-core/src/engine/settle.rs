//! The one place where a run's end reaches its task, from whichever process sees it first.

use std::collections::BTreeSet;

use super::history::ending_status;
use super::lost::{self, Abandoned, Cleared};
use crate::run::{ExitRecord, RunFolder, RunState};
use crate::store::{Db, Ending, Report, TaskRow};
use crate::{Access, Enforcement, Failure, Reservation, Result, TaskStatus};

/// Settles every run that has ended. It looks only at unsettled runs, so history costs nothing.
///
/// It runs under the write lock and so never waits. Abandoned runs that are not among `cleared` are handed back, for
/// the caller to clear outside the lock and then sweep again.
pub(crate) fn sweep(db: &Db, cleared: &[Cleared]) -> Result<Vec<Abandoned>> {
    let mut abandoned = Vec::new();
    for (task_id, folder) in db.runs()? {
        let folder = RunFolder::new(folder);
        match folder.state() {
            RunState::Running => {}
            RunState::Lost if !cleared.iter().any(|run| run.task_id == task_id) => {
                abandoned.push(Abandoned { task_id, folder });
            }
            // Its folder is gone, so clearing could leave no record there.
            RunState::Lost => {
                if db.prepare_to_settle(&task_id)? {
                    settle(db, &task_id, lost::record_without_folder(db, &task_id, &folder)?)?;
                }
            }
            RunState::Ended(record) => {
                if db.prepare_to_settle(&task_id)? {
                    settle(db, &task_id, *record)?;
                }
            }
        }
    }
    Ok(abandoned)
}

fn settle(db: &Db, task_id: &str, record: ExitRecord) -> Result<()> {
    let mut row = db.task_row(task_id)?;
    let start_before = row.task.started_at;
    let agent_before = row.task.assigned_to.clone();
    add_attempts(&mut row, &record);
    if row.task.started_at != start_before || row.task.assigned_to != agent_before {
        db.set_start_and_agent(&row.task)?;
    }
    add_usage(db, &row, &record)?;
    if row.task.status == TaskStatus::Cancelled {
        // `cancel_task` wrote its result before the agent's words were known.
        let reason = db.task_with_text(task_id)?.task.result.unwrap_or_default();
        db.set_result(task_id, &record.verdict.words_after(&reason))?;
    }

    let status = ending_status(&record, record.verdict.failure);
    let result = record.verdict.text();
    let at = row.no_earlier(record.ended_at);
    correct_enforcement(&mut row, &record);
    add_outcome(&mut row, record);
    warn_of_reserved_files(db, &mut row)?;
    warn_of_unchecked_read_only(&mut row.report);
    let agent = row.task.assigned_to.as_deref().unwrap_or_default();
    db.end_run(&row, &Ending { status, result: Some(&result), at, by: agent, collected: false })
}

/// The labels were those of the plan. A run that never started has none, and one that got out has weaker ones.
fn correct_enforcement(row: &mut TaskRow, record: &ExitRecord) {
    let verdict = &record.verdict;
    let never_started = record.never_started || row.task.started_at.is_none();
    let lacked_a_sandbox = verdict.failure == Some(Failure::SandboxUnavailable) && !verdict.unconfined;
    let enforcement = &mut row.report.enforcement;
    if never_started || lacked_a_sandbox {
        *enforcement = None;
    } else if verdict.unconfined {
        let weaken = |label| if label == Enforcement::Allowed { label } else { Enforcement::ToolsOnly };
        *enforcement = enforcement.map(|(network, access)| (weaken(network), weaken(access)));
    }
}

/// A worker's own `complete_task`, or a cancellation, stands. The facts of the run are added either way.
fn add_outcome(row: &mut TaskRow, record: ExitRecord) {
    let verdict = record.verdict;
    let report = &mut row.report;
    report.failure = if row.task.status.is_finished() { None } else { verdict.failure };
    report.exit_code_inferred = record.exit_code_inferred;
    let new_notes: Vec<_> = verdict.notes.into_iter().filter(|note| !report.notes.contains(note)).collect();
    report.notes.extend(new_notes);
    let has_run = record.duration_ms.is_some();
    report.denied_actions = has_run.then_some(verdict.denied_actions);
    report.usage = verdict.usage;
    report.usage_so_far = verdict.usage_so_far.or(report.usage_so_far);
    report.duration_ms = record.duration_ms;
    report.changed_files = record.changed_files;
    report.changes = record.changes;
    row.task.exit_code = record.exit_code;
    if verdict.conversation.is_some() {
        row.conversation = verdict.conversation;
    }
}

/// Shows a task's attempts in its row, whether they are all or only those so far.
pub(crate) fn add_attempts(row: &mut TaskRow, record: &ExitRecord) {
    let report = &mut row.report;
    row.task.started_at = row.task.started_at.or(record.started_at);
    if let Some(agent) = record.agent
        && row.task.assigned_to.as_deref() != Some(agent.as_str())
    {
        row.task.assigned_to = Some(agent.into());
        // A follow-up goes to this agent, which knows neither the first one's model nor its conversation.
        row.conversation = None;
        report.usage_so_far = None;
        if let Some(terms) = &mut report.terms {
            terms.choices = terms.choices.for_another_agent();
        }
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
    if record.attempts.is_empty()
        && let Some(duration_ms) = record.duration_ms
    {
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

/// Names the changed files that another session had reserved as the run began, or has now.
fn warn_of_reserved_files(db: &Db, row: &mut TaskRow) -> Result<()> {
    let mut reserved: Vec<Reservation> = std::mem::take(&mut row.report.reserved);
    let changed = row.report.changed_files.as_deref().unwrap_or_default();
    if changed.is_empty() {
        return Ok(());
    }
    reserved.extend(db.reservations(&row.workspace)?);
    let mut workers = db.sessions_in(&row.workspace)?;
    workers.retain(|open| open.task_id.as_ref() == Some(&row.task.task_id));
    let is_own = |session: &str| session == row.creator_session || workers.iter().any(|worker| worker.id == session);
    reserved.retain(|held| !is_own(&held.session_id));

    let mut holders = BTreeSet::new();
    for file in changed {
        if let Some(held) = reserved.iter().find(|held| held.overlaps(file)) {
            row.report.reserved_files_changed.push(file.clone());
            holders.insert(held.session_id.as_str());
        }
    }
    for holder in holders {
        row.report.notes.push(format!("The run changed files that {holder} had reserved; tell that session."));
    }
    Ok(())
}
