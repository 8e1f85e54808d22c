//! The audit log.

use super::{Db, signed, unsigned};
use crate::{AuditEntry, Result};

#[derive(Clone)]
pub(crate) struct AuditRow {
    /// Set once a first form of the row is stored, which the last then replaces.
    pub id: Option<i64>,
    pub started_at: i64,
    pub tool: String,
    pub arguments: String,
    pub agent: String,
    pub session: Option<String>,
    pub task_id: Option<String>,
    pub summary: String,
    pub duration_ms: u128,
}

pub(crate) struct AuditFilter<'a> {
    pub agent: Option<String>,
    pub tool: Option<&'a str>,
    pub task_id: Option<String>,
    pub since: Option<i64>,
    pub errors_only: bool,
    pub before: Option<i64>,
    pub limit: u32,
}

pub(super) fn entries_query(errors_only: bool) -> String {
    let rows = if errors_only { "INDEXED BY audit_errors WHERE result_summary GLOB 'error:*' AND" } else { "WHERE" };
    format!(
        "SELECT id, timestamp, tool, args_json, agent_id, session_id, task_id, result_summary, duration_ms
         FROM audit_log {rows} id < ?1 AND (?2 IS NULL OR agent_id = ?2) AND (?3 IS NULL OR tool = ?3)
           AND (?4 IS NULL OR task_id = ?4) AND (?5 IS NULL OR timestamp >= ?5)
         ORDER BY id DESC LIMIT ?6"
    )
}

impl Db<'_> {
    /// Returns the row's id.
    pub fn audit(&self, row: &AuditRow) -> Result<i64> {
        let AuditRow { id, started_at, tool, arguments, agent, session, task_id, summary, duration_ms } = row;
        self.run(
            "INSERT INTO audit_log (id, timestamp, tool, args_json, agent_id, session_id, task_id, result_summary, duration_ms)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
             ON CONFLICT DO UPDATE SET task_id = ?7, result_summary = ?8, duration_ms = ?9 WHERE timestamp = ?2",
            (id, started_at, tool, arguments, agent, session, task_id, summary, signed(*duration_ms)),
        )?;
        Ok(id.unwrap_or_else(|| self.connection.last_insert_rowid()))
    }

    /// Newest first.
    pub fn audit_entries(&self, filter: &AuditFilter) -> Result<Vec<AuditEntry>> {
        let AuditFilter { agent, tool, task_id, since, errors_only, before, limit } = filter;
        self.all(
            &entries_query(*errors_only),
            (before.unwrap_or(i64::MAX), agent, tool, task_id, since, limit),
            |row| {
                Ok(AuditEntry {
                    id: row.get(0)?,
                    timestamp: row.get(1)?,
                    tool: row.get(2)?,
                    args_json: row.get(3)?,
                    agent_id: row.get(4)?,
                    session_id: row.get(5)?,
                    task_id: row.get(6)?,
                    result_summary: row.get(7)?,
                    duration_ms: unsigned(row, 8)?,
                })
            },
        )
    }
}
