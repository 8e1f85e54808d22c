//! Following, claiming and cancelling a task.

use std::time::{Duration, Instant};

use super::questions;
use crate::engine::{self, Queue};
use crate::error::IoContext;
use crate::ops::call::waiter::Waiter;
use crate::ops::call::{Call, paging};
use crate::run::RunFolder;
use crate::store::{Db, Ending, Reader, TaskRow};
use crate::{Error, Result, Task, TaskPart, TaskStatus, now};

/// Longer than a supervisor takes to end even a process that ignores TERM.
const CANCEL_PATIENCE: Duration = Duration::from_secs(20);

request! {
    /// The arguments of [`Cempala::check_task`](crate::Cempala::check_task).
    pub struct CheckTaskRequest {
        required {
            /// Its id, or the first four characters or more.
            #[schemars(description = "")]
            task_id: String,
        }
        optional {
            /// How long to wait for it to finish, or for a question from its worker; by default not at all.
            #[schemars(description = "")]
            wait_seconds: f64,
            /// The last reply's next_offset.
            offset: u64,
            /// What to get and page: diff is its patch, transcript what it did.
            ///
            /// By default the result, or the description while there is none.
            part: TaskPart,
        }
    }
}

request! {
    /// The arguments of [`Cempala::claim_task`](crate::Cempala::claim_task).
    pub struct ClaimTaskRequest {
        required {
            /// A pending task.
            #[schemars(description = "")]
            task_id: String,
        }
        optional {
            /// Who takes it; by default the caller.
            #[schemars(description = "")]
            agent_id: String,
        }
    }
}

request! {
    /// The arguments of [`Cempala::cancel_task`](crate::Cempala::cancel_task).
    pub struct CancelTaskRequest {
        required {
            /// Any unfinished task.
            #[schemars(description = "")]
            task_id: String,
        }
        optional {}
    }
}

record! {
    /// A task that this call finished, or handed on to its check.
    pub struct EndedTask {
        /// Its id.
        pub task_id: String,
        /// How it ended, or `running` if its `verify` command has yet to pass.
        pub status: TaskStatus,
        /// When it ended, in Unix milliseconds.
        pub completed_at: Option<i64>,
    }
}

/// Which page of a task a reply shows.
#[derive(Clone, Copy)]
pub(super) struct TaskPage {
    with_prompt: bool,
    part: Option<TaskPart>,
    offset: u64,
}

impl TaskPage {
    pub const WITHOUT_PROMPT: Self = Self { with_prompt: false, part: None, offset: 0 };
    pub const WHOLE: Self = Self { with_prompt: true, part: None, offset: 0 };
}

pub(super) fn page_of(call: &Call, row: TaskRow, page: TaskPage) -> Result<Task> {
    let mut task = as_it_stands(row);
    call.concerns(&task.task_id, task.status);
    if !page.with_prompt {
        task.description = None;
    }
    if call.cempala.caller().present {
        task.notes.extend(task.question.as_ref().map(questions::advice));
    }
    paging::fit_task(task, page.part, page.offset, call.room())
}

/// A task's row, and for one that is running what only its supervisor knows so far.
pub(super) fn as_it_stands(mut row: TaskRow) -> Task {
    if row.task.status != TaskStatus::Running {
        return row.into_task();
    }
    let run = row.run.clone().map(RunFolder::new);
    if let Some(so_far) = run.as_ref().and_then(RunFolder::progress) {
        engine::add_attempts(&mut row, &so_far);
    }
    let mut task = row.into_task();
    let by_default = if task.started_at.is_some() { "starting" } else { "waiting for a free slot" };
    task.activity = Some(run.and_then(|run| run.activity()).unwrap_or_else(|| by_default.into()));
    task
}

fn is_creator(row: &TaskRow, reader: &Reader) -> bool {
    let is_own_session = !reader.session.is_empty() && row.creator_session == reader.session;
    let is_own_agent = row.task.created_by.as_ref() == Some(&reader.agent);
    is_own_session || (is_own_agent && !reader.is_worker)
}

/// Ends the call with a task as it stands. A notebook that cannot be written must not cost the caller the task's id.
pub(super) async fn report(call: &Call<'_>, id: &str, reader: &Reader, page: TaskPage) -> Result<Task> {
    let settled = call.finish(|db| {
        let mut row = db.task_with_text(id)?;
        row.task.question = questions::show(call, db, &row.task)?;
        if row.uncollected && is_creator(&row, reader) {
            db.collect(id)?;
        }
        page_of(call, row, page)
    });
    match settled.await {
        Err(error @ (Error::Busy { .. } | Error::Storage { .. })) => {
            let mut row = call.read(|db| db.task_with_text(id)).map_err(|error| still_exists(id, &error))?;
            row.task.question = call.read(|db| questions::peek(call, db, &row.task)).unwrap_or_default();
            if let Some(run) = &row.run {
                row.report.notes.push(unwritable_note(&RunFolder::new(run.clone()), &error));
            }
            page_of(call, row, page)
        }
        settled => settled,
    }
}

fn unwritable_note(run: &RunFolder, error: &Error) -> String {
    if run.has_ended() {
        format!(
            "The run has ended and its outcome is kept, but cannot be recorded yet: {error}. Call check_task again."
        )
    } else {
        format!("The run goes on, but the notebook cannot be written: {error}.")
    }
}

/// For a failure after the task was stored, so that the caller neither loses its id nor starts it again.
fn still_exists(id: &str, error: &Error) -> Error {
    Error::storage(format!("task {id} exists, but cannot be read now; call check_task later: {error}"))
}

pub(in crate::ops) async fn check_task(call: &Call<'_>, request: CheckTaskRequest) -> Result<Task> {
    let me = call.me()?;
    let id = call.read(|db| db.task_id(&me, &request.task_id))?;
    Waiter::new(call, call.deadline(request.wait_seconds, 0.0)).task(&id, |row| !row.task.status.is_in_flight()).await;
    let offset = request.offset.unwrap_or(0);
    let task = report(call, &id, &me, TaskPage { part: request.part, offset, ..TaskPage::WHOLE }).await?;
    // These are read after the status, so that a finished task never comes with half of one.
    let room = call.room();
    match request.part {
        Some(TaskPart::Transcript) => call.cempala.blocking(move |_| paging::add_transcript(task, offset, room)).await,
        Some(TaskPart::Diff) => call.cempala.blocking(move |_| paging::add_diff(task, offset, room)).await,
        _ => Ok(task),
    }
}

pub(super) fn wrong_state(row: &TaskRow, done: &str, allowed: &str) -> Error {
    let Task { task_id, status, .. } = &row.task;
    Error::invalid_state(format!("task {task_id} is {status}, and only {allowed} task can be {done}; see check_task"))
}

pub(in crate::ops) async fn claim_task(call: &Call<'_>, request: ClaimTaskRequest) -> Result<Task> {
    let claimant = call.act_as("agent_id", request.agent_id.as_deref())?;
    call.announce(|db| {
        let mut row = db.task_with_text(&db.task_id(&claimant, &request.task_id)?)?;
        let at = row.no_earlier(now());
        if !db.claim(&row, &claimant, at)? {
            return Err(wrong_state(&row, "claimed", "a pending"));
        }
        row.task.status = TaskStatus::Claimed;
        row.task.claimed_at = Some(at);
        row.task.assigned_to = Some(claimant.agent.clone());
        page_of(call, row, TaskPage::WHOLE)
    })
    .await
}

/// Finishes a task in the caller's name. `None` if it is finished already.
pub(super) fn end(call: &Call, db: &Db, row: &TaskRow, status: TaskStatus, result: &str) -> Result<Option<EndedTask>> {
    let me = call.me()?;
    let at = row.no_earlier(now());
    let collected = is_creator(row, &me) && status == TaskStatus::Cancelled;
    let won = db.end_task(row, &Ending { status, result: Some(result), at, by: me.name(), collected })?;
    let task_id = row.task.task_id.clone();
    call.concerns(&task_id, status);
    Ok(won.then_some(EndedTask { task_id, status, completed_at: Some(at) }))
}

pub(in crate::ops) async fn cancel_task(call: &Call<'_>, request: CancelTaskRequest) -> Result<EndedTask> {
    let me = call.me()?;
    let cancel = |db: &Db| {
        let row = db.task_by_prefix(&me, &request.task_id)?;
        let ended = end(call, db, &row, TaskStatus::Cancelled, &format!("Cancelled by {}.", me.name()))?;
        let ended = match ended {
            Some(ended) => Ok(ended),
            None if row.run.is_none() => return Err(wrong_state(&row, "cancelled", "an unfinished")),
            // `complete_task` does not end a run, and nothing else could stop this one before its deadline.
            None => Err(Error::invalid_state(format!(
                "task {} is {} already, and stays so; its agent was still running, and has been stopped",
                row.task.task_id, row.task.status
            ))),
        };
        // The supervisor is told before the commit, so that no crash leaves a cancelled task running.
        let run = row.run.map(RunFolder::new);
        if let Some(run) = &run {
            run.request_cancellation().at("write in", run.path())?;
        }
        Ok((ended, run))
    };
    let (ended, run) = call.transact(cancel, |(_, run)| run.is_none()).await?;
    call.notebook.bell.ring();
    Queue::bell(call.options()).ring();
    if let Some(run) = run
        && !Waiter::new(call, Instant::now() + CANCEL_PATIENCE).processes_gone(&run).await
    {
        return Err(Error::busy(
            "the task has ended, but its supervisor does not answer; kill the pid that check_task gives",
        ));
    }
    ended
}
