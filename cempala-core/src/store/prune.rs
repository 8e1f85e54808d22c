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

impl Prunable {
    /// The table, its key, a column to hand back, and which rows are older than `?1`.
    fn parts(self) -> [&'static str; 4] {
        match self {
            Self::Tasks => [
                "tasks",
                "seq",
                "output_file",
                "status NOT IN ('pending', 'claimed', 'running') AND coalesce(completed_at, created_at) < ?1
                 AND id NOT IN (SELECT task_id FROM runs)",
            ],
            Self::Messages => [
                "messages",
                "seq",
                "NULL",
                "created_at < ?1 AND read_at IS NOT NULL AND owed IS NULL
                 AND (kind <> 'decision' OR superseded_by IS NOT NULL)",
            ],
            Self::AuditEntries => ["audit_log", "id", "NULL", "timestamp < ?1"],
            // A workspace's last event stays, so that its cursors never start again.
            Self::Events => [
                "events",
                "workspace, cursor",
                "NULL",
                "at < ?1 AND cursor < (SELECT max(cursor) FROM events AS e WHERE e.workspace = events.workspace)",
            ],
        }
    }
}

impl Db<'_> {
    pub fn count_older(&self, rows: Prunable, than: i64, at_most: u64) -> Result<u64> {
        let [table, _, _, is_old] = rows.parts();
        let count = format!("SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {is_old} LIMIT ?2)");
        self.value(&count, [than, signed(at_most)]).map(i64::unsigned_abs)
    }

    /// Whether the old events that stay, as the last of their workspaces, still say what they were about.
    pub fn has_old_event_text(&self, than: i64) -> Result<bool> {
        self.value("SELECT 1 FROM events WHERE at < ? AND about <> ''", [than])
    }

    pub fn erase_old_event_text(&self, than: i64) -> Result<()> {
        self.run("UPDATE events SET about = '' WHERE at < ? AND about <> ''", [than]).map(drop)
    }

    /// Returns each deleted row's output file.
    pub fn delete_older(&self, rows: Prunable, than: i64, at_most: u64) -> Result<Vec<Option<String>>> {
        let [table, key, output_file, is_old] = rows.parts();
        let batch = format!("SELECT {key} FROM {table} WHERE {is_old} LIMIT ?2");
        let delete = format!("DELETE FROM {table} WHERE ({key}) IN ({batch}) RETURNING {output_file}");
        self.all(&delete, [than, signed(at_most)], |row| row.get(0))
    }
}
