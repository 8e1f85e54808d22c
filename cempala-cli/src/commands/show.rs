//! `cempala show`.

use cempala_core::{Cempala, CheckTaskRequest, Options, Result, Task, TaskPart, TaskStatus};

use super::follow::{Follow, Followed, OnInterrupt};
use super::mail_view::how_to_answer;
use super::task_view::{self, field, tilde};
use super::transcript::Printer;
use crate::terminal::{Exit, Format, Page, Span, print_answer, reader_has_left, time};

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
        let mut task = cempala.check_task(CheckTaskRequest::new(&self.id)).await?;
        if self.transcript && !self.format.json {
            return self.print_transcript(cempala, task).await;
        }
        if self.follow {
            let Followed::Ended(ended) = look_on(cempala, task).await? else { return Ok(Exit::Interrupted) };
            task = ended;
        }
        if self.transcript {
            task = cempala.check_task(CheckTaskRequest::new(task.task_id).part(TaskPart::Transcript)).await?;
        }
        if !self.answer {
            self.format.show(&task, |page, task| describe(page, task, cempala.options()))?;
        } else if task.status == TaskStatus::Completed {
            print_answer(task.result.as_deref().unwrap_or_default())?;
        } else {
            Page::remark(&format!("There is no answer: the task's status is {}.", task.status));
        }
        Ok(self.exit(&task))
    }

    /// Standard output gets the transcript alone, and standard error how the task stands.
    async fn print_transcript(&self, cempala: &Cempala, mut task: Task) -> Result<Exit> {
        let mut printer = match Printer::of(&task) {
            Ok(printer) => printer,
            Err(reason) => {
                Page::remark(&reason.to_string());
                return Ok(Exit::Failed);
            }
        };
        if self.follow {
            let followed = tokio::select! {
                biased;
                printed = printer.keep_up() => return printed.map(|()| Exit::Done),
                () = reader_has_left() => return Ok(Exit::Done),
                followed = look_on(cempala, task) => followed?,
            };
            let Followed::Ended(ended) = followed else { return Ok(Exit::Interrupted) };
            task = ended;
        }
        printer.print_new_lines()?;
        let mut page = Page::stderr();
        task_view::headline(&mut page, &task);
        page.print();
        Ok(self.exit(&task))
    }

    fn exit(&self, task: &Task) -> Exit {
        if self.follow || self.answer { task_view::exit(task) } else { Exit::Done }
    }
}

/// Waits for a task that an interrupt leaves running.
async fn look_on(cempala: &Cempala, task: Task) -> Result<Followed> {
    let who = task.assigned_to.clone().unwrap_or_else(|| "anyone".into());
    Follow { cempala, who: &who, on_interrupt: OnInterrupt::Leave }.existing_task(task).await
}

fn describe(page: &mut Page, task: &Task, options: &Options) {
    task_view::headline(page, task);
    let by = task.created_by.as_ref().map(|creator| format!(" by {creator}")).unwrap_or_default();
    let live_pid = if task.duration_ms.is_none() { task.pid } else { None };
    let facts = [
        ("id", Some(task.task_id.clone())),
        ("asked", Some(time::moment(task.created_at) + &by)),
        ("ended", task.completed_at.map(time::moment)),
        ("now", task.activity.clone()),
        ("folder", Some(tilde(&task.cwd, options))),
        ("pid", live_pid.map(|pid| pid.to_string())),
        ("exit", task.exit_code.filter(|code| *code != 0).map(|code| code.to_string())),
        ("output", task.output_file.as_ref().map(|file| tilde(file, options))),
    ];
    for (label, fact) in facts {
        if let Some(fact) = fact {
            field(page, label, &fact);
        }
    }
    task_view::outcome(page, task, options, task_view::ALL_FILES);
    let result = task_view::result(task);
    let result_title = if task.status == TaskStatus::Completed { "Answer" } else { "Result" };
    for (title, text) in [("Prompt", task.description.as_deref()), (result_title, result.as_deref())] {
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
