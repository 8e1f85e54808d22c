//! Reporting a task's outcome. A task that has a `verify` command is complete only once that has passed.

use super::lifecycle::{EndedTask, end, wrong_state};
use super::order::run_folder;
use crate::config::Config;
use crate::engine::{Assignment, Opening, Queue, Spec, Standby};
use crate::error::IoContext;
use crate::ops::call::waiter::Waiter;
use crate::ops::call::{Call, arguments};
use crate::run::RunFolder;
use crate::store::{Db, NewRun, TaskRow, Terms};
use crate::{Error, Result, TaskStatus, now, text};

request! {
    /// The arguments of [`Cempala::complete_task`](crate::Cempala::complete_task).
    pub struct CompleteTaskRequest {
        required {
            /// A claimed or running task.
            #[schemars(description = "")]
            task_id: String,
            /// `completed` or `failed`.
            #[schemars(description = "", extend("enum" = ["completed", "failed"]))]
            status: TaskStatus,
            /// The answer, or what went wrong.
            #[schemars(description = "")]
            result: String,
        }
        optional {}
    }
}

pub(in crate::ops) async fn complete_task(call: &Call<'_>, mut request: CompleteTaskRequest) -> Result<EndedTask> {
    if !matches!(request.status, TaskStatus::Completed | TaskStatus::Failed) {
        return Err(Error::invalid_input(format!("status must be completed or failed, not {}", request.status)));
    }
    arguments::check_text("result", &request.result)?;
    let participant = call.participant()?;
    let me = call.me()?;
    if request.status == TaskStatus::Completed {
        let row = call.read(|db| db.task_by_prefix(&me, &request.task_id))?;
        request.result = fit_to_schema(call, row, request.result).await?;
    }
    let complete = |db: &Db| {
        let row = db.task_by_prefix(&me, &request.task_id)?;
        if participant.worker_of.as_ref().is_some_and(|own| *own != row.task.task_id) {
            return Err(Error::forbidden(
                "a worker may complete only its own task; cancel_task withdraws one that it created",
            ));
        }
        record(call, db, row, &request)
    };
    match call.transact(complete, |recorded| matches!(recorded, Recorded::Done(_))).await? {
        Recorded::Done(ended) => {
            call.notebook.bell.ring();
            Ok(ended)
        }
        Recorded::NeedsCheck(row, terms) => check_claimed(call, *row, *terms, request.result).await,
    }
}

/// The result to record, which for a task that has a schema is the bare JSON.
async fn fit_to_schema(call: &Call<'_>, row: TaskRow, result: String) -> Result<String> {
    let schema = row.report.terms.and_then(|terms| terms.choices.output_schema);
    let Some(schema) = schema else { return Ok(result) };
    if row.task.status.is_finished() {
        return Ok(result);
    }
    let read = move |_: &_| match schema.read(&result) {
        Ok(output) => Ok(output.to_string()),
        Err(problem) => Err(Error::invalid_input(format!("result does not fit the task's output_schema: {problem}"))),
    };
    call.cempala.blocking(read).await
}

enum Recorded {
    Done(EndedTask),
    /// A session has done the work of a task that has a check.
    NeedsCheck(Box<TaskRow>, Box<Terms>),
}

fn record(call: &Call, db: &Db, row: TaskRow, request: &CompleteTaskRequest) -> Result<Recorded> {
    if !matches!(row.task.status, TaskStatus::Claimed | TaskStatus::Running) {
        return Err(not_open(&row));
    }
    let run = row.run.clone().map(RunFolder::new);
    if request.status == TaskStatus::Completed
        && let Some(terms) = &row.report.terms
        && terms.verify.is_some()
    {
        let Some(run) = run else {
            let terms = Box::new(terms.clone());
            return Ok(Recorded::NeedsCheck(Box::new(row), terms));
        };
        // Its supervisor runs the check, and ends the task.
        run.report_answer(&request.result).at("write in", run.path())?;
        call.concerns(&row.task.task_id, TaskStatus::Running);
        let task_id = row.task.task_id;
        return Ok(Recorded::Done(EndedTask { task_id, status: TaskStatus::Running, completed_at: None }));
    }
    let ended = end(call, db, &row, request.status, &request.result)?.ok_or_else(|| not_open(&row))?;
    if let Some(run) = run {
        // Its folder may be gone, and its run with it.
        let _nothing_more_starts = run.close();
    }
    Ok(Recorded::Done(ended))
}

fn not_open(row: &TaskRow) -> Error {
    wrong_state(row, "completed", "a claimed or running")
}

/// Gives the task a supervisor that only runs its check, and waits for that as `dispatch` would.
async fn check_claimed(call: &Call<'_>, row: TaskRow, terms: Terms, answer: String) -> Result<EndedTask> {
    let config = Config::load(call.options())?;
    let id = &row.task.task_id;
    let spec = Spec {
        task_id: id.clone(),
        prompt: String::new(),
        briefing: String::new(),
        material: String::new(),
        cwd: row.task.cwd.clone().into(),
        terms,
        follows: None,
        caller_is_read_only: call.cempala.caller().read_only,
        // Several calls can get this far at once, and each that loses takes its folder away again.
        folder: run_folder(&config, &format!("{id}-{}", text::unique_name())),
    };
    let cwd = spec.cwd.clone();
    let output_file = spec.folder.output();
    let assignment = Assignment { spec, opening: Opening::Reported(answer) };
    let standby = call.cempala.blocking(|options| Standby::new(assignment, options).map_err(Error::storage)).await?;
    let start = |db: &Db| {
        let row = db.task_row(id)?;
        if row.task.status != TaskStatus::Claimed {
            return Err(not_open(&row));
        }
        let queue = Queue::join(db, config.max_concurrent_runs as usize)?;
        let started_at = (!queue.must_wait()).then(now);
        let run = NewRun {
            cwd: &cwd,
            output_file: &output_file,
            pid: standby.pid(),
            started_at,
            conversation: None,
            report: &row.report,
        };
        db.start_run(id, &run)?;
        Ok(queue)
    };
    let queue = call.write(start).await?;
    standby.go(queue);
    Waiter::new(call, call.deadline(None, config.default_wait_seconds)).task(id, |row| row.run.is_none()).await;
    let task = call.announce(|db| db.task_row(id)).await?.task;
    Ok(EndedTask { task_id: task.task_id, status: task.status, completed_at: task.completed_at })
}
