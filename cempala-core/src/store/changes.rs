//! Whether tasks' changes have been applied.

use super::Db;
use super::tasks::{summaries, summary};
use crate::{ChangesState, Result, TaskSummary, text};

impl Db<'_> {
    /// The tasks whose changes are still in a worktree, newest first.
    pub fn not_applied(&self) -> Result<Vec<TaskSummary>> {
        let sql =
            summaries!(r#"INDEXED BY tasks_not_applied WHERE report GLOB '*"state":"not_applied"*' ORDER BY seq DESC"#);
        self.all(sql, [], summary)
    }

    /// The ids of those that ran in this folder, oldest first.
    pub fn not_applied_in(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.not_applied()?.into_iter().rev().filter(|task| task.cwd == folder).map(|task| task.task_id).collect())
    }

    /// A task that has been pruned is passed over.
    pub fn set_changes_state(&self, task_ids: &[String], state: ChangesState) -> Result<()> {
        for id in task_ids {
            let Some(row) = self.find_task(id, false)? else { continue };
            let mut report = self.explain(row)?.report;
            if let Some(changes) = &mut report.changes {
                changes.state = state;
            }
            self.run("UPDATE tasks SET report = ? WHERE id = ?", [&text::json(&report), id])?;
        }
        Ok(())
    }
}
