//! The runs that have not been settled, whichever version started them.

use camino::Utf8PathBuf;

use super::{Db, if_readable};
use crate::Result;

impl Db<'_> {
    /// Each unsettled run's task and folder.
    pub fn runs(&self) -> Result<Vec<(String, Utf8PathBuf)>> {
        let sql = "SELECT task_id, folder FROM unsettled_runs";
        self.all(sql, [], |row| Ok((row.get(0)?, row.get::<_, String>(1)?.into())))
    }

    /// Whether the task of a run that has ended can take its outcome. If the task is gone, the run is forgotten. If it
    /// is unreadable, the run stays, for a process that can read it.
    pub fn prepare_to_settle(&self, task_id: &str) -> Result<bool> {
        match self.find_task(task_id, true)? {
            Some(row) => Ok(self.explain(if_readable(row))?.is_some()),
            None => {
                self.forget_run(task_id)?;
                Ok(false)
            }
        }
    }

    pub(super) fn forget_run(&self, task_id: &str) -> Result<()> {
        self.run("DELETE FROM task_runs WHERE task_id = ?", [task_id])?;
        self.run("DELETE FROM runs WHERE task_id = ?", [task_id]).map(drop)
    }
}
