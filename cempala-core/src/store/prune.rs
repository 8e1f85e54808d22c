//! Deleting old history. Nothing that still waits for someone is old.

use super::{Db, signed};
use crate::Result;

#[derive(Clone, Copy)]
pub(crate) enum Prunable {
    Tasks,
    Messages,
    AuditEntries,
    Events,
}

/// The pieces of SQL that say how one table is pruned.
struct Table {
    name: &'static str,
    key: &'static str,
    /// The column that names a file to delete with the row, or `NULL`.
    output_file: &'static str,
    /// Which rows are older than `?1`.
    is_old: &'static str,
}

impl Prunable {
    fn table(self) -> Table {
        match self {
            Self::Tasks => Table {
                name: "tasks",
                key: "seq",
                output_file: "output_file",
                is_old: "status <> 'pending' AND status <> 'claimed' AND status <> 'running'
                 AND coalesce(completed_at, created_at) < ?1 AND id NOT IN (SELECT task_id FROM unsettled_runs)
                 AND report NOT GLOB '*\"state\":\"not_applied\"*'",
            },
            // Mail is indexed by recipient and then by time, so this steps from one recipient to the next.
            Self::Messages => Table {
                name: "messages",
                key: "seq",
                output_file: "NULL",
                is_old: "to_agent IN (
                   WITH RECURSIVE recipients(name) AS (
                     SELECT min(to_agent) FROM messages
                     UNION ALL
                     SELECT (SELECT min(to_agent) FROM messages WHERE to_agent > name) FROM recipients
                     WHERE name IS NOT NULL)
                   SELECT name FROM recipients)
                 AND created_at < ?1 AND read_at IS NOT NULL AND owed IS NULL
                 AND (kind <> 'decision' OR superseded_by IS NOT NULL)",
            },
            Self::AuditEntries => Table { name: "audit_log", key: "id", output_file: "NULL", is_old: "timestamp < ?1" },
            // A workspace's last event stays, so that its cursors never start again.
            Self::Events => Table {
                name: "events",
                key: "workspace, cursor",
                output_file: "NULL",
                is_old: "at < ?1
                 AND cursor < (SELECT max(cursor) FROM events AS e WHERE e.workspace = events.workspace)",
            },
        }
    }

    /// Counts up to `?2` rows that are older than `?1`.
    pub(super) fn count_query(self) -> String {
        let Table { name: table, is_old, .. } = self.table();
        format!("SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {is_old} LIMIT ?2)")
    }
}

impl Db<'_> {
    pub fn count_older(&self, rows: Prunable, than: i64, at_most: u64) -> Result<u64> {
        let is_log = matches!(rows, Prunable::AuditEntries | Prunable::Events);
        if is_log && !self.logs_begin_before(than)? {
            return Ok(0);
        }
        self.value(&rows.count_query(), [than, signed(at_most)]).map(i64::unsigned_abs)
    }

    /// False if the audit log and the events have nothing that old, which spares a search of both.
    pub fn logs_begin_before(&self, time: i64) -> Result<bool> {
        self.value("SELECT at < ? FROM logs_begin", [time])
    }

    /// For the end of a prune. The erased event that a workspace keeps does not count.
    pub fn find_where_logs_begin(&self) -> Result<()> {
        let sql = "UPDATE logs_begin SET at = (SELECT min(at) FROM (
                     SELECT min(timestamp) AS at FROM audit_log
                     UNION ALL
                     SELECT min(at) FROM events
                     WHERE about <> '' OR cursor < (SELECT max(cursor) FROM events AS e WHERE e.workspace = events.workspace)
                     UNION ALL
                     SELECT ?))";
        self.run(sql, [i64::MAX]).map(drop)
    }

    /// Whether the old events that stay, as the last of their workspaces, still say what they were about.
    pub fn has_old_event_text(&self, than: i64) -> Result<bool> {
        Ok(self.logs_begin_before(than)? && self.value("SELECT 1 FROM events WHERE at < ? AND about <> ''", [than])?)
    }

    pub fn erase_old_event_text(&self, than: i64) -> Result<()> {
        self.run("UPDATE events SET about = '' WHERE at < ? AND about <> ''", [than]).map(drop)
    }

    /// Returns each deleted row's output file.
    pub fn delete_older(&self, rows: Prunable, than: i64, at_most: u64) -> Result<Vec<Option<String>>> {
        let Table { name: table, key, output_file, is_old } = rows.table();
        let batch = format!("SELECT {key} FROM {table} WHERE {is_old} LIMIT ?2");
        let delete = format!("DELETE FROM {table} WHERE ({key}) IN ({batch}) RETURNING {output_file}");
        self.all(&delete, [than, signed(at_most)], |row| row.get(0))
    }
}
