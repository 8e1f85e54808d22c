//! `cempala wait`.

use cempala_core::{Cempala, Result, TaskBrief, Until, WaitTasksRequest};

use super::follow::{LONGEST_WAIT_SECONDS, pace};
use super::question::Questions;
use super::task_view::{self, short_task_id};
use crate::terminal::{Exit, Format, Page, Span};

#[derive(clap::Args)]
pub struct Wait {
    /// The tasks' ids, or their first four characters or more
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Return as soon as one has ended
    #[arg(long)]
    any: bool,
    #[command(flatten)]
    format: Format,
}

impl Wait {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let until = if self.any { Until::Any } else { Until::All };
        let request = WaitTasksRequest::new(self.ids).until(until).wait_seconds(LONGEST_WAIT_SECONDS);
        let mut questions = Questions::shown_only();
        let tasks = loop {
            let pace = pace();
            let tasks = cempala.wait_tasks(request.clone()).await?;
            let ended = tasks.iter().filter(|task| !task.status.is_in_flight()).count();
            if ended == tasks.len() || (self.any && ended > 0) {
                break tasks;
            }
            for task in &tasks {
                if let Some(question) = &task.question {
                    questions.show(&format!("Task {}", short_task_id(&task.task_id)), question);
                }
            }
            pace.await;
        };
        self.format.show(&tasks, |page, tasks| {
            for task in tasks {
                describe(page, task);
            }
        })?;
        Ok(if tasks.iter().all(|task| task_view::is_going_well(task.status)) { Exit::Done } else { Exit::Failed })
    }
}

fn describe(page: &mut Page, task: &TaskBrief) {
    let check = task.verification.as_ref().map(|check| format!("check {}", check.status));
    let mut line = vec![Span::plain(format!("{}  ", short_task_id(&task.task_id)))];
    line.extend(task_view::status_and_facts(task.status, task.failure, [task.assigned_to.clone(), check]));
    page.line(line);
}
