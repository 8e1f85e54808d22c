//! `cempala cancel`.

use cempala_core::{CancelTaskRequest, Cempala, EndedTask, Error, ListTasksRequest, Result, TaskStatus};

use super::task_view::short_task_id;
use crate::terminal::{Exit, Format, Page};

#[derive(clap::Args)]
pub struct Cancel {
    /// The task's id, or its first four characters or more
    #[arg(required_unless_present = "all")]
    id: Option<String>,
    /// Cancel every task that is running or waiting for a free slot
    #[arg(long, conflicts_with = "id")]
    all: bool,
    #[command(flatten)]
    format: Format,
}

impl Cancel {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        if let Some(id) = self.id {
            let ended = cempala.cancel_task(CancelTaskRequest::new(id)).await?;
            self.format.show(&ended, tell)?;
            return Ok(Exit::Done);
        }
        let ended = cancel_all(cempala).await?;
        self.format.show(&ended, |page, ended| {
            for task in ended {
                tell(page, task);
            }
            if ended.is_empty() {
                page.say("No task is running.");
            }
        })?;
        Ok(Exit::Done)
    }
}

/// The newest first, so that none that waits is started by the end of one before it.
async fn cancel_all(cempala: &Cempala) -> Result<Vec<EndedTask>> {
    let mut ended = Vec::new();
    for task in cempala.list_tasks(ListTasksRequest::new().status(TaskStatus::Running).limit(u32::MAX)).await? {
        if let Some(task) = cancel_unless_ended(cempala, &task.task_id).await? {
            ended.push(task);
        }
    }
    Ok(ended)
}

/// `None` if the task had ended by itself.
pub async fn cancel_unless_ended(cempala: &Cempala, task_id: &str) -> Result<Option<EndedTask>> {
    match cempala.cancel_task(CancelTaskRequest::new(task_id)).await {
        Ok(ended) => Ok(Some(ended)),
        Err(Error::InvalidState { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

fn tell(page: &mut Page, task: &EndedTask) {
    page.say(&format!("Cancelled task {}.", short_task_id(&task.task_id)));
}
