//! `cempala apply` and `undo`.

use cempala_core::{ApplyTaskRequest, Cempala, Result, Task, UndoTaskRequest};

use super::task_view::short_task_id;
use crate::terminal::{Exit, Format, Page, Span};

#[derive(clap::Args)]
pub struct Apply {
    /// The task's id, or its first four characters or more
    id: String,
    /// Say what would change or conflict, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

impl Apply {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let task = cempala.apply_task(ApplyTaskRequest::new(self.id).dry_run(self.dry_run)).await?;
        self.format.show(&task, |page, task| {
            let id = short_task_id(&task.task_id);
            if !self.dry_run {
                page.say(&format!("Applied task {id}. `cempala undo {id}` takes that back."));
            }
            notes(page, task);
        })?;
        Ok(Exit::Done)
    }
}

#[derive(clap::Args)]
pub struct Undo {
    /// Each task's id, or its first four characters or more. They are undone in this order, up to the first that fails
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Say what would change or conflict, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

impl Undo {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        for id in &self.ids {
            let task = cempala.undo_task(UndoTaskRequest::new(id).dry_run(self.dry_run)).await?;
            self.format.show(&task, |page, task| {
                let id = short_task_id(&task.task_id);
                if !self.dry_run {
                    // A worktree's changes may never have been in the checkout.
                    page.say(&match task.worktree {
                        Some(_) => format!("Discarded task {id}. `cempala apply {id}` can still bring its changes in."),
                        None => format!("Undid task {id}. `cempala apply {id}` brings its changes back."),
                    });
                }
                notes(page, task);
            })?;
        }
        Ok(Exit::Done)
    }
}

fn notes(page: &mut Page, task: &Task) {
    for note in &task.notes {
        page.field(Span::warning("note"), 6, note);
    }
}
