//! Each workspace's history, numbered from 1.

use rusqlite::Row;

use super::{Db, signed, unsigned};
use crate::{Event, Result, now, text};

pub(super) fn event(row: &Row) -> rusqlite::Result<Event> {
    Ok(Event { cursor: unsigned(row, 0)?, at: row.get(1)?, kind: row.get(2)?, by: row.get(3)?, about: row.get(4)? })
}

impl Db<'_> {
    pub fn record_event(&self, workspace: &str, kind: &str, by: &str, about: &str) -> Result<()> {
        let sql = "INSERT INTO events
                   VALUES (?1, (SELECT coalesce(max(cursor), 0) + 1 FROM events WHERE workspace = ?1), ?2, ?3, ?4, ?5)";
        self.run(sql, (workspace, now(), kind, by, text::head(about, 200))).map(drop)
    }

    pub fn last_cursor(&self, workspace: &str) -> Result<u64> {
        self.value("SELECT max(cursor) FROM events WHERE workspace = ?", [workspace]).map(i64::unsigned_abs)
    }

    pub fn events_after(&self, workspace: &str, cursor: u64, limit: u32) -> Result<Vec<Event>> {
        self.all(
            "SELECT cursor, at, kind, actor, about FROM events WHERE workspace = ? AND cursor > ? ORDER BY cursor LIMIT ?",
            (workspace, signed(cursor), limit),
            event,
        )
    }
}
