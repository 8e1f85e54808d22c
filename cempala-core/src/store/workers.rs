//! The part of the notebook that a worker may see: its own task, the tasks that its session created, and the mail
//! that its session sent or was sent.

use super::tasks::{summaries, summary};
use super::{Db, Reader, SessionRow, signed};
use crate::{Event, Result, TaskSummary};

/// Whether a row of `tasks` is the own task of the worker with session ?1, or one that it created.
macro_rules! is_workers_task {
    () => {
        " (creator_session = ?1 OR id = (SELECT task_id FROM sessions WHERE id = ?1)) "
    };
}

impl Db<'_> {
    /// The agent that was started for a task.
    pub fn worker_agent(&self, task_id: &str) -> Result<Option<String>> {
        self.one("SELECT assigned_to FROM tasks WHERE id = ? AND assigned_to IS NOT NULL", [task_id], |row| row.get(0))
    }

    /// Up to two of the worker's tasks whose id starts with `prefix`.
    pub(super) fn workers_task_ids(&self, worker: &Reader, prefix: &str) -> Result<Vec<String>> {
        let sql = concat!("SELECT id FROM tasks WHERE id >= ?2 AND id < ?2 || '~' AND", is_workers_task!(), "LIMIT 2");
        self.all(sql, [&worker.session, prefix], |row| row.get(0))
    }

    /// Newest first.
    pub fn workers_tasks_in_flight(&self, worker: &Reader, limit: u32) -> Result<Vec<TaskSummary>> {
        let sql = summaries!(concat!(
            "INDEXED BY tasks_in_flight WHERE (status = 'pending' OR status = 'claimed' OR status = 'running') AND",
            is_workers_task!(),
            "ORDER BY seq DESC LIMIT ?2"
        ));
        self.all(sql, (&worker.session, limit), summary)
    }

    /// Like [`Self::events_after`], but for the events of others' mail and tasks.
    pub fn workers_events_after(&self, worker: &Reader, cursor: u64, limit: u32) -> Result<Vec<Event>> {
        self.all(
            "SELECT cursor, at, kind, actor, about FROM events
             WHERE workspace = ?2 AND cursor > ?3
               AND (kind IN ('opened', 'closed', 'intent', 'reserved', 'released') OR actor = ?1
                 OR about = (SELECT task_id FROM sessions WHERE id = ?1))
             ORDER BY cursor LIMIT ?4",
            (&worker.session, &worker.workspace, signed(cursor), limit),
            super::events::event,
        )
    }

    /// The running task that `asker` has given to `agent`, if there is exactly one. Callers with no session are told
    /// apart by their workspace.
    pub fn only_running_task(&self, asker: &Reader, agent: &str) -> Result<Option<String>> {
        let mut ids: Vec<String> = self.all(
            "SELECT id FROM unsettled_runs CROSS JOIN tasks ON id = task_id
             WHERE status = 'running' AND assigned_to = ?1 AND created_by = ?2 AND creator_session = ?3
               AND (?3 <> '' OR workspace = ?4)",
            [agent, &asker.agent, &asker.session, &asker.workspace],
            |row| row.get(0),
        )?;
        Ok(if ids.len() == 1 { ids.pop() } else { None })
    }

    /// Gives a worker's new session the mail that was kept under its task's id while it was starting.
    pub fn adopt_task_mail(&self, worker: &SessionRow) -> Result<()> {
        // `to_agent` is set too, as that is what makes the trigger move the unread count.
        self.run(
            "UPDATE messages INDEXED BY messages_unread SET to_agent = ?1, to_session = ?2
             WHERE to_agent = ?1 AND read_at IS NULL AND to_session = ?3",
            (&worker.agent, &worker.id, &worker.task_id),
        )
        .map(drop)
    }
}
