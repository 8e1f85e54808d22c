//! The questions that a task's worker has asked, and that nobody has answered.

use super::Db;
use crate::Result;

impl Db<'_> {
    /// Their ids, newest first. An answer reaches only the session that asked, so that must still be open.
    pub fn open_questions(&self, task_id: &str) -> Result<Vec<String>> {
        let sql = "SELECT m.id, s.id FROM sessions AS s CROSS JOIN messages AS m INDEXED BY messages_owed
                   WHERE s.task_id = ? AND m.owed IS NOT NULL AND m.owed = 'answer' AND m.from_session = s.id
                     AND NOT EXISTS (SELECT 1 FROM messages WHERE reply_to = m.id AND to_session = s.id)
                   GROUP BY m.id ORDER BY max(m.seq) DESC";
        let asked: Vec<(String, String)> = self.all(sql, [task_id], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut ids = Vec::new();
        for (id, session) in asked {
            if self.is_open(&session)? {
                ids.push(id);
            }
        }
        Ok(ids)
    }
}
