//! Tasks and their runs.

use camino::{Utf8Path, Utf8PathBuf};
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::migrate::FORMAT;
use super::{Db, Json, Reader};
use crate::agents::Choices;
use crate::{Access, Agent, ApprovalReason, Attempt, Enforcement, Error, Failure, FinishedTask, Reservation, Result};
use crate::{Changes, Task, TaskStatus, TaskSummary, Usage, Verification, Via, Worktree, now, review, text};

/// What a run was asked for, which a follow-up inherits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub access: Access,
    pub allow_network: bool,
    #[serde(flatten)]
    pub choices: Choices,
    /// Resolved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Utf8PathBuf>,
    pub timeout_seconds: f64,
    /// The call's own, resolved. The config's are read anew for each run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writable_folders: Vec<Utf8PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readable_folders: Vec<Utf8PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallback: Vec<Agent>,
    /// For a run in a worktree: the checkout that it was made from, which is what policy judges.
    pub origin: Option<Utf8PathBuf>,
    /// Set for a review and its follow-ups, whose agents work in throwaway copies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<review::Subject>,
}

impl Terms {
    /// How often in all a failed check or a wrong answer goes back to the agent.
    pub fn retries(&self) -> u32 {
        self.retries.unwrap_or(1)
    }
}

/// The format of the notebook when a task was created.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ReportFormat(usize);

impl ReportFormat {
    /// That of a stored report which names none.
    fn first() -> Self {
        Self(1)
    }

    fn is_first(&self) -> bool {
        self.0 == 1
    }
}

impl Default for ReportFormat {
    fn default() -> Self {
        Self(FORMAT)
    }
}

/// The `report` column: what is known of a task besides what is queried.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Report {
    /// It must stay the first field: the triggers of `schema_2.sql` look for it at the start of the JSON.
    #[serde(default = "ReportFormat::first", skip_serializing_if = "ReportFormat::is_first")]
    pub format: ReportFormat,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terms: Option<Terms>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs_approval: Option<(Utf8PathBuf, ApprovalReason)>,
    /// Network, then access.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enforcement: Option<(Enforcement, Enforcement)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Worktree>,
    /// Others' reservations as the run began; one may lapse before it ends.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reserved: Vec<Reservation>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exit_code_inferred: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_files: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reserved_files_changed: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denied_actions: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The conversation's running totals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage_so_far: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<review::Conclusion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
}

pub(crate) struct NewTask<'a> {
    pub id: &'a str,
    pub via: Via,
    pub creator: &'a Reader,
    pub assigned_to: Option<&'a str>,
    pub workspace: &'a str,
    pub cwd: &'a Utf8Path,
    pub description: &'a str,
}

pub(crate) struct NewRun<'a> {
    pub cwd: &'a Utf8Path,
    pub output_file: &'a Utf8Path,
    pub pid: Option<u32>,
    /// `None` while it waits for a free slot.
    pub started_at: Option<i64>,
    /// The one that it continues.
    pub conversation: Option<&'a str>,
    pub report: &'a Report,
}

/// A task's row. `task` has the columns alone, until [`Self::into_task`] adds the report.
pub(crate) struct TaskRow {
    pub task: Task,
    pub report: Report,
    pub creator_session: String,
    pub workspace: String,
    pub conversation: Option<String>,
    pub uncollected: bool,
    /// The folder of its run, until that is settled.
    pub run: Option<Utf8PathBuf>,
}

impl TaskRow {
    /// The time of the task's next step, kept in order even if the clock has been set back.
    pub fn no_earlier(&self, at: i64) -> i64 {
        at.max(self.task.claimed_at.or(self.task.started_at).unwrap_or(self.task.created_at))
    }

    pub fn into_task(self) -> Task {
        let Self { task, report, .. } = self;
        let (path, reason) = report.needs_approval.map(|(path, reason)| (path.into_string(), reason)).unzip();
        let (network_enforcement, access_enforcement) = report.enforcement.unzip();
        let has_schema = report.terms.as_ref().is_some_and(|terms| terms.choices.output_schema.is_some());
        let answer = if has_schema && task.status == TaskStatus::Completed { task.result.as_deref() } else { None };
        let was_started = report.enforcement.is_some();
        Task {
            output: answer.and_then(|answer| serde_json::from_str(answer).ok()),
            path,
            reason,
            network_enforcement,
            access_enforcement,
            access: if was_started { report.terms.map(|terms| terms.access) } else { None },
            worktree: report.worktree,
            notes: report.notes,
            failure: report.failure,
            exit_code_inferred: report.exit_code_inferred,
            changed_files: report.changed_files,
            changes: report.changes,
            reserved_files_changed: report.reserved_files_changed,
            denied_actions: report.denied_actions,
            usage: report.usage,
            duration_ms: report.duration_ms,
            attempts: report.attempts,
            findings: report.review.and_then(|review| review.findings),
            verification: report.verification,
            ..task
        }
    }
}

/// A task's last change of status.
pub(crate) struct Ending<'a> {
    pub status: TaskStatus,
    pub result: Option<&'a str>,
    pub at: i64,
    pub by: &'a str,
    /// The creator is being told now, so the outcome need not wait in its inbox.
    pub collected: bool,
}

pub(crate) struct TaskFilter {
    pub status: Option<TaskStatus>,
    pub agent: Option<String>,
    pub limit: u32,
}

macro_rules! summaries {
    ($rest:expr) => {
        concat!(
            "SELECT id, status, substr(description, 1, 201), cwd, created_by, assigned_to, created_at, completed_at,
                    report GLOB '*\"state\":\"not_applied\"*'
             FROM tasks ",
            $rest
        )
    };
}
pub(super) use summaries;

pub(super) fn summary(row: &Row) -> rusqlite::Result<TaskSummary> {
    Ok(TaskSummary {
        task_id: row.get(0)?,
        status: row.get(1)?,
        description: text::clip(&row.get::<_, String>(2)?, 200),
        cwd: row.get(3)?,
        created_by: row.get(4)?,
        assigned_to: row.get(5)?,
        created_at: row.get(6)?,
        completed_at: row.get(7)?,
        not_applied: row.get::<_, Option<bool>>(8)?.unwrap_or(false),
    })
}

impl Db<'_> {
    /// Writes a task with its verdict. A finished one, such as a rejected one, gives its `result`.
    pub fn insert_task(&self, task: &NewTask, status: TaskStatus, result: Option<&str>, report: &Report) -> Result<()> {
        let NewTask { id, via, creator, assigned_to, workspace, cwd, description } = task;
        let Reader { agent, session, .. } = creator;
        let report = text::json(report);
        let at = now();
        let completed_at = status.is_finished().then_some(at);
        self.run(
            "INSERT INTO tasks (id, status, via, created_by, creator_session, assigned_to, workspace, cwd, created_at,
                                completed_at, report, description, result)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                id,
                status,
                via,
                agent,
                session,
                assigned_to,
                workspace,
                cwd.as_str(),
                at,
                completed_at,
                report,
                description,
                result,
            ),
        )?;
        self.record_event(workspace, "task_created", creator.name(), id)
    }

    /// The id of the one task that starts with `prefix`, which must have four characters or more. A worker finds only
    /// its own, and does not learn whether another exists.
    pub fn task_id(&self, reader: &Reader, prefix: &str) -> Result<String> {
        let prefix = text::head(prefix.trim(), 80).to_ascii_lowercase();
        let mut ids: Vec<String> = if reader.is_worker {
            self.workers_task_ids(reader, &prefix)?
        } else {
            self.all("SELECT id FROM tasks WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2", [&prefix], |row| row.get(0))?
        };
        ids.retain(|id| prefix.len() >= 4 || *id == prefix);
        match ids.pop() {
            Some(id) if ids.is_empty() => Ok(id),
            Some(_) => Err(Error::invalid_input(format!("several tasks start with {prefix:?}; give more of the id"))),
            None if reader.is_worker => Err(Error::forbidden(format!(
                "a worker sees only its own task and those that it created, and {prefix:?} is neither; status lists them"
            ))),
            None => Err(no_such_task(&prefix)),
        }
    }

    /// Its description and result are read only `with_text`.
    fn task(&self, id: &str, with_text: bool) -> Result<TaskRow> {
        match self.find_task(id, with_text)? {
            Some(row) => self.explain(row),
            None => Err(no_such_task(id)),
        }
    }

    /// Without its description and result, which can be long.
    pub fn task_row(&self, id: &str) -> Result<TaskRow> {
        self.task(id, false)
    }

    pub fn task_with_text(&self, id: &str) -> Result<TaskRow> {
        self.task(id, true)
    }

    /// [`Self::task_row`] of the task that [`Self::task_id`] finds.
    pub fn task_by_prefix(&self, reader: &Reader, prefix: &str) -> Result<TaskRow> {
        self.task_row(&self.task_id(reader, prefix)?)
    }

    /// The inner error is that of a row which is there, but cannot be read.
    pub(super) fn find_task(&self, id: &str, with_text: bool) -> Result<Option<rusqlite::Result<TaskRow>>> {
        let sql =
            "SELECT status, via, created_by, assigned_to, cwd, exit_code, pid, output_file, created_at, claimed_at,
                          started_at, completed_at, iif(?2, description, NULL), iif(?2, result, NULL), report,
                          creator_session, workspace, conversation, uncollected,
                          (SELECT folder FROM unsettled_runs WHERE task_id = ?1)
                   FROM tasks WHERE id = ?1";
        let read = |row: &Row| {
            let task = Task {
                task_id: id.to_owned(),
                status: row.get(0)?,
                via: row.get(1)?,
                created_by: row.get(2)?,
                assigned_to: row.get(3)?,
                cwd: row.get(4)?,
                exit_code: row.get(5)?,
                pid: row.get::<_, Option<i64>>(6)?.and_then(|pid| pid.try_into().ok()),
                output_file: row.get(7)?,
                created_at: row.get(8)?,
                claimed_at: row.get(9)?,
                started_at: row.get(10)?,
                completed_at: row.get(11)?,
                description: row.get(12)?,
                result: row.get(13)?,
                ..Task::default()
            };
            Ok(TaskRow {
                task,
                report: row.get::<_, Json<Report>>(14)?.0,
                creator_session: row.get(15)?,
                workspace: row.get(16)?,
                conversation: row.get(17)?,
                uncollected: row.get(18)?,
                run: row.get::<_, Option<String>>(19)?.map(Utf8PathBuf::from),
            })
        };
        self.one(sql, (id, with_text), |row| Ok(read(row)))
    }

    /// The last task that continued a conversation. A review's row names only its first reviewer's.
    pub fn latest_in_conversation(&self, conversation: &str) -> Result<Option<TaskRow>> {
        let sql = "SELECT id FROM tasks WHERE conversation = ? ORDER BY seq DESC";
        let id: Option<String> = self.one(sql, [conversation], |row| row.get(0))?;
        id.map(|id| self.task_row(&id)).transpose()
    }

    pub fn claim(&self, row: &TaskRow, by: &Reader, at: i64) -> Result<bool> {
        let id = &row.task.task_id;
        let sql =
            "UPDATE tasks SET status = 'claimed', assigned_to = ?, claimed_at = ? WHERE id = ? AND status = 'pending'";
        let won = self.run(sql, (&by.agent, at, id))? > 0;
        if won {
            self.record_event(&row.workspace, "task_claimed", by.name(), id)?;
        }
        Ok(won)
    }

    /// Moves a task that this transaction has written to `running`.
    pub fn start_run(&self, id: &str, run: &NewRun) -> Result<()> {
        let NewRun { cwd, output_file, pid, started_at, conversation, report } = run;
        let sql =
            "UPDATE tasks SET status = 'running', started_at = max(?, created_at), cwd = ?, output_file = ?, pid = ?,
                                    conversation = ?, report = ?
                   WHERE id = ?";
        self.run(sql, (started_at, cwd.as_str(), output_file.as_str(), pid, conversation, text::json(report), id))?;
        self.run("INSERT INTO task_runs VALUES (?, ?)", (id, output_file.parent().map(Utf8Path::as_str))).map(drop)
    }

    /// Stores the report, exit code and conversation that `row` has been given, and finishes its task unless that is
    /// finished already. Each update writes a long prompt anew, so there is only one.
    pub fn end_run(&self, row: &TaskRow, ending: &Ending) -> Result<()> {
        if !self.end_task(row, ending)? {
            let sql = "UPDATE tasks SET report = ?, exit_code = ?, conversation = ? WHERE id = ?";
            self.run(sql, (text::json(&row.report), row.task.exit_code, &row.conversation, &row.task.task_id))?;
        }
        self.forget_run(&row.task.task_id)
    }

    /// Finishes a task whose status is still as `row` shows it. The first such write wins.
    pub fn end_task(&self, row: &TaskRow, ending: &Ending) -> Result<bool> {
        let Ending { status, result, at, by, collected } = ending;
        let TaskRow { task, report, conversation, .. } = row;
        let Task { task_id: id, status: was, exit_code, .. } = task;
        let sql =
            "UPDATE tasks SET status = ?, result = ?, completed_at = ?, uncollected = ?, report = ?, exit_code = ?,
                                    conversation = ?
                   WHERE id = ? AND status = ?";
        let values = (status, result, at, !collected, text::json(report), exit_code, conversation, id, was);
        let won = !was.is_finished() && self.run(sql, values)? > 0;
        if won {
            self.record_event(&row.workspace, &format!("task_{status}"), by, id)?;
        }
        Ok(won)
    }

    /// For a task whose attempts began later than it was accepted, or with another agent than they ended with.
    pub fn set_start_and_agent(&self, task: &Task) -> Result<()> {
        let sql = "UPDATE tasks SET started_at = max(?, created_at), assigned_to = ? WHERE id = ?";
        self.run(sql, (task.started_at, &task.assigned_to, &task.task_id)).map(drop)
    }

    pub fn set_result(&self, id: &str, result: &str) -> Result<()> {
        self.run("UPDATE tasks SET result = ? WHERE id = ?", [result, id]).map(drop)
    }

    pub fn collect(&self, id: &str) -> Result<()> {
        self.run("UPDATE tasks SET uncollected = 0 WHERE id = ?", [id]).map(drop)
    }

    /// How many pending tasks are assigned to an agent, and the oldest ten.
    pub fn waiting_tasks(&self, agent: &str) -> Result<(u64, Vec<TaskSummary>)> {
        let count: i64 =
            self.value("SELECT count(*) FROM tasks WHERE assigned_to = ? AND status = 'pending'", [agent])?;
        let sql = summaries!("WHERE assigned_to = ? AND status = 'pending' ORDER BY seq LIMIT 10");
        let oldest = if count > 0 { self.all(sql, [agent], summary)? } else { Vec::new() };
        Ok((count.unsigned_abs(), oldest))
    }

    /// The reader's latest ten, leaving out those that another open session of its agent is waiting for.
    pub fn uncollected_tasks(&self, reader: &Reader) -> Result<Vec<FinishedTask>> {
        let Reader { agent, session, is_worker, .. } = reader;
        if !self.value::<bool>("SELECT 1 FROM tasks WHERE created_by = ? AND uncollected", [agent])? {
            return Ok(Vec::new());
        }
        self.all(
            "SELECT id, status FROM tasks WHERE created_by = ?1 AND uncollected
               AND (creator_session = ?2 OR NOT ?3 AND creator_session NOT IN (SELECT id FROM sessions WHERE agent = ?1))
             ORDER BY seq DESC LIMIT 10",
            (agent, session, is_worker),
            |row| Ok(FinishedTask { task_id: row.get(0)?, status: row.get(1)? }),
        )
    }

    /// Newest first.
    pub fn tasks_in_flight(&self, workspace: &str, limit: u32) -> Result<Vec<TaskSummary>> {
        let sql = summaries!(
            "WHERE workspace = ? AND (status = 'pending' OR status = 'claimed' OR status = 'running')
             ORDER BY seq DESC LIMIT ?"
        );
        self.all(sql, (workspace, limit), summary)
    }

    /// Newest first. Found through the workspace's latest events, so that history costs nothing.
    pub fn recent_tasks(&self, workspace: &str, limit: u32) -> Result<Vec<TaskSummary>> {
        let sql = summaries!(
            "WHERE id IN (
               SELECT about FROM (SELECT kind, about FROM events WHERE workspace = ?1 ORDER BY cursor DESC LIMIT 1000)
               WHERE kind GLOB 'task_*' LIMIT 2 * ?2)
             ORDER BY coalesce(completed_at, created_at) DESC, seq DESC LIMIT ?2"
        );
        self.all(sql, (workspace, limit), summary)
    }

    /// Newest first.
    pub fn list_tasks(&self, filter: &TaskFilter) -> Result<Vec<TaskSummary>> {
        self.all(list_query(filter.status), (filter.status, &filter.agent, filter.limit), summary)
    }
}

/// The query for tasks with status ?1 and agent ?2. A partial index is used only where its condition is repeated.
pub(super) fn list_query(status: Option<TaskStatus>) -> &'static str {
    match status {
        // Most tasks match, so the newest are soon found.
        None | Some(TaskStatus::Completed) => summaries!(
            "WHERE (?1 IS NULL OR status = ?1) AND (?2 IS NULL OR ?2 IN (created_by, assigned_to))
             ORDER BY seq DESC LIMIT ?3"
        ),
        Some(status) if status.is_in_flight() => summaries!(
            "INDEXED BY tasks_in_flight WHERE (status = 'pending' OR status = 'claimed' OR status = 'running')
             AND status = ?1 AND (?2 IS NULL OR ?2 IN (created_by, assigned_to)) ORDER BY seq DESC LIMIT ?3"
        ),
        Some(_) => summaries!(
            "INDEXED BY tasks_unsuccessful
             WHERE status <> 'pending' AND status <> 'claimed' AND status <> 'running' AND status <> 'completed'
             AND status = ?1 AND (?2 IS NULL OR ?2 IN (created_by, assigned_to)) ORDER BY seq DESC LIMIT ?3"
        ),
    }
}

fn no_such_task(id: &str) -> Error {
    Error::not_found(format!("task {id:?} was not found; use the task_id that dispatch or create_task returned"))
}
