//! Waiting for several tasks at once, or for one until it has ended.

use super::lifecycle::{self, TaskPage};
use super::questions;
use crate::ops::call::waiter::Waiter;
use crate::ops::call::{Call, paging};
use crate::store::{Db, TaskRow};
use crate::{Changes, Error, Failure, Question, Result, Task, TaskStatus, Verification, text};

/// As many as can be running and waiting under the default limit, and some more.
const MOST_TASKS: usize = 250;
const BRIEF_RESULT_BYTES: usize = 300;

words! {
    /// How many of the tasks must have ended.
    pub enum Until {
        /// Every one.
        All = "all",
        /// At least one.
        Any = "any",
    }
}

request! {
    /// The arguments of [`Cempala::wait_tasks`](crate::Cempala::wait_tasks).
    pub struct WaitTasksRequest {
        required {
            /// The tasks to wait for.
            #[schemars(description = "")]
            task_ids: Vec<String>,
        }
        optional {
            /// Default all.
            until: Until,
            /// Default 120, at most 600.
            wait_seconds: f64,
        }
    }
}

request! {
    /// The arguments of [`Cempala::finished_task`](crate::Cempala::finished_task).
    pub struct FinishedTaskRequest {
        required {
            /// Its id, or the first four characters or more.
            task_id: String,
        }
        optional {}
    }
}

record! {
    /// Where a task stands, in brief. `check_task` gives the rest.
    pub struct TaskBrief {
        /// Its id.
        pub task_id: String,
        /// Where it stands.
        pub status: TaskStatus,
        /// Who does it.
        pub assigned_to: Option<String>,
        /// Why it failed.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub failure: Option<Failure>,
        /// The start of its answer or error, where there is room.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub result: Option<String>,
        /// What it is doing, while it runs.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub activity: Option<String>,
        /// Its worker's latest question, while that is unanswered.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub question: Option<Question>,
        /// How its check went, without the output.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub verification: Option<Verification>,
        /// What it changed, without the lists of paths.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub changes: Option<Changes>,
    }
}

pub(in crate::ops) async fn wait_tasks(call: &Call<'_>, request: WaitTasksRequest) -> Result<Vec<TaskBrief>> {
    if !(1..=MOST_TASKS).contains(&request.task_ids.len()) {
        return Err(Error::invalid_input(format!("task_ids must name from 1 to {MOST_TASKS} tasks")));
    }
    let me = call.me()?;
    let ids = call.read(|db| request.task_ids.iter().map(|id| db.task_id(&me, id)).collect::<Result<Vec<_>>>())?;
    let deadline = call.deadline(request.wait_seconds, call.notebook.config.default_wait_seconds);
    Waiter::new(call, deadline).tasks(&ids, request.until.unwrap_or(Until::All), has_ended).await;
    let read = |db: &Db, id: &str| {
        let mut row = db.task_with_text(id)?;
        row.task.question = questions::show(call, db, &row.task)?;
        Ok(brief(row))
    };
    let briefs = call.finish(|db| ids.iter().map(|id| read(db, id)).collect::<Result<Vec<_>>>()).await?;
    fit(briefs, call.room())
}

fn has_ended(row: &TaskRow) -> bool {
    !row.task.status.is_in_flight()
}

fn brief(row: TaskRow) -> TaskBrief {
    let task = lifecycle::as_it_stands(row);
    let verification = task.verification.map(|check| Verification {
        command: text::clip(&check.command, 100),
        output: String::new(),
        ..check
    });
    TaskBrief {
        task_id: task.task_id,
        status: task.status,
        assigned_to: task.assigned_to,
        failure: task.failure,
        result: task.result.map(|result| text::clip(&result, BRIEF_RESULT_BYTES)),
        activity: task.activity,
        question: task.question,
        verification,
        changes: task.changes.map(|changes| Changes { ignored: Vec::new(), not_covered: Vec::new(), ..changes }),
    }
}

/// Gives up the words before it gives up any task.
fn fit(mut briefs: Vec<TaskBrief>, room: usize) -> Result<Vec<TaskBrief>> {
    if text::json(&briefs).len() > room {
        for brief in &mut briefs {
            brief.result = None;
            brief.activity = None;
            if let Some(changes) = &mut brief.changes {
                paging::fit_commits(changes, BRIEF_RESULT_BYTES);
            }
        }
    }
    if text::json(&briefs).len() > room {
        for question in briefs.iter_mut().filter_map(|brief| brief.question.as_mut()) {
            paging::fit_question(question, BRIEF_RESULT_BYTES);
        }
    }
    if text::json(&briefs).len() > room {
        return Err(Error::too_large(
            "that many tasks do not fit in one reply to this client; ask for fewer at a time",
        ));
    }
    Ok(briefs)
}

/// It has no deadline, and so is not offered to agents, whose clients give up on a call.
pub(in crate::ops) async fn finished_task(call: &Call<'_>, request: FinishedTaskRequest) -> Result<Task> {
    let me = call.me()?;
    let id = call.read(|db| db.task_id(&me, &request.task_id))?;
    loop {
        Waiter::without_deadline(call).ignoring_questions().task(&id, has_ended).await;
        if call.write(|db| db.task_row(&id).map(|row| has_ended(&row))).await? {
            return lifecycle::report(call, &id, &me, TaskPage::WHOLE).await;
        }
    }
}
