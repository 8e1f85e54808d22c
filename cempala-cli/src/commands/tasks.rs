//! `cempala tasks`.

use cempala_core::{Cempala, ListTasksRequest, Result, TaskStatus};

use super::offer::Offer;
use super::task_view;
use crate::terminal::{Exit, Format};

#[derive(clap::Args)]
pub struct Tasks {
    /// Only tasks with this status
    #[arg(short, long)]
    #[arg(value_parser = Offer::of(TaskStatus::ALL.iter().map(|status| status.as_str())).parsed::<TaskStatus>())]
    status: Option<TaskStatus>,
    /// Only tasks that this agent asked for or was given
    #[arg(short, long, value_parser = Offer::agents(), hide_possible_values = true)]
    agent: Option<String>,
    /// At most this many
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Only the tasks whose worktrees wait to be applied or discarded, and all of those
    #[arg(long, conflicts_with_all = ["status", "agent", "limit"])]
    not_applied: bool,
    #[command(flatten)]
    format: Format,
}

impl Tasks {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let is_filtered = self.status.is_some() || self.agent.is_some() || self.not_applied;
        let mut request = ListTasksRequest::new().limit(self.limit);
        request.status = self.status;
        request.agent = self.agent;
        let tasks = cempala.list_tasks(request.not_applied(self.not_applied)).await?;
        let mut waiting = Vec::new();
        if !is_filtered && !self.format.json {
            waiting = cempala.list_tasks(ListTasksRequest::new().not_applied(true)).await?;
        }
        self.format.show(&tasks, |page, tasks| {
            match tasks.as_slice() {
                [] if is_filtered => page.say("No task matches."),
                [] => page.say("No tasks yet. Start one with `cempala run`."),
                tasks => task_view::table(page, tasks, &[]),
            }
            if !waiting.is_empty() {
                page.gap();
                page.say("Not applied, and waiting in a worktree for `cempala apply` or `cempala undo`:");
                task_view::table(page, &waiting, &[]);
            }
        })?;
        Ok(Exit::Done)
    }
}
