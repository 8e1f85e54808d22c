//! `cempala tasks`, `show` and `cancel`.

use cempala_core::{Cempala, CheckTaskRequest, ListTasksRequest, Options, Result, Task, TaskPart, TaskStatus};

use super::follow::{Follow, OnInterrupt};
use super::input::Offer;
use super::question::how_to_answer;
use super::task_view::{self, field, tilde};
use super::transcript::Printer;
use crate::terminal::{Exit, Format, Page, Span, print_answer, reader_has_left, time};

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
        (request.status, request.agent) = (self.status, self.agent);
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

#[derive(clap::Args)]
pub struct Show {
    /// The task's id, or its first four characters or more
    id: String,
    /// Wait for it to end, and exit as `run` would. Ctrl-C leaves it running
    #[arg(short, long)]
    follow: bool,
    /// Print only the answer, and exit as `run` would
    #[arg(long, conflicts_with = "json")]
    answer: bool,
    /// Print what the agent said, ran and edited; with --follow, as it happens
    #[arg(short, long, conflicts_with = "answer")]
    transcript: bool,
    #[command(flatten)]
    format: Format,
}

impl Show {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let mut task = cempala.check_task(CheckTaskRequest::new(self.id)).await?;
        if self.transcript && !self.format.json {
            return print_transcript(cempala, task, self.follow).await;
        }
        if self.follow {
            task = match look_on(cempala, task).await? {
                (Some(ended), _) => ended,
                (None, exit) => return Ok(exit),
            };
        }
        if self.transcript {
            task = cempala.check_task(CheckTaskRequest::new(task.task_id).part(TaskPart::Transcript)).await?;
        }
        match (self.answer, task.status) {
            (false, _) => self.format.show(&task, |page, task| describe(page, task, cempala.options()))?,
            (true, TaskStatus::Completed) => print_answer(task.result.as_deref().unwrap_or_default())?,
            (true, status) => Page::remark(&format!("There is no answer: the task's status is {status}.")),
        }
        Ok(if self.follow || self.answer { task_view::exit(&task) } else { Exit::Done })
    }
}

async fn look_on(cempala: &Cempala, task: Task) -> Result<(Option<Task>, Exit)> {
    let who = task.assigned_to.clone().unwrap_or_else(|| "anyone".into());
    Follow { cempala, who: &who, on_interrupt: OnInterrupt::Leave }.task(task).await
}

/// Standard output gets the transcript alone, and standard error how the task stands.
async fn print_transcript(cempala: &Cempala, mut task: Task, follow: bool) -> Result<Exit> {
    let mut printer = match Printer::of(&task) {
        Ok(printer) => printer,
        Err(reason) => {
            Page::remark(&reason.to_string());
            return Ok(Exit::Failed);
        }
    };
    if follow {
        task = tokio::select! {
            biased;
            printed = printer.keep_up() => return printed.map(|()| Exit::Done),
            () = reader_has_left() => return Ok(Exit::Done),
            followed = look_on(cempala, task) => match followed? {
                (Some(ended), _) => ended,
                (None, exit) => return Ok(exit),
            },
        };
    }
    printer.print_new_lines()?;
    let mut page = Page::stderr();
    task_view::headline(&mut page, &task);
    page.print();
    Ok(if follow { task_view::exit(&task) } else { Exit::Done })
}

fn describe(page: &mut Page, task: &Task, options: &Options) {
    task_view::headline(page, task);
    let by = task.created_by.as_ref().map(|creator| format!(" by {creator}")).unwrap_or_default();
    let facts = [
        ("id", Some(task.task_id.clone())),
        ("asked", Some(time::moment(task.created_at) + &by)),
        ("ended", task.completed_at.map(time::moment)),
        ("now", task.activity.clone()),
        ("folder", Some(tilde(&task.cwd, options))),
        ("pid", task.pid.filter(|_| task.duration_ms.is_none()).map(|pid| pid.to_string())),
        ("exit", task.exit_code.filter(|code| *code != 0).map(|code| code.to_string())),
        ("output", task.output_file.as_ref().map(|file| tilde(file, options))),
    ];
    for (label, fact) in facts {
        fact.inspect(|fact| field(page, label, fact));
    }
    task_view::outcome(page, task, options, usize::MAX);
    let result = if task.status == TaskStatus::Completed { "Answer" } else { "Result" };
    for (title, text) in [("Prompt", &task.description), (result, &task.result)] {
        if let Some(text) = text {
            page.gap();
            page.line([Span::bold(title)]);
            page.quote(text);
        }
    }
    if let Some(question) = &task.question {
        page.gap();
        page.line([Span::bold("Question")]);
        page.quote(&question.content);
        page.verbatim(&how_to_answer(&question.message_id));
    }
}
