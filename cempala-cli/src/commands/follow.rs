//! Waiting for a task to end, with a live line and its worker's questions.

use std::pin::pin;
use std::time::Duration;

use cempala_core::{Cempala, CheckTaskRequest, Question, Result, Task};
use tokio::sync::{mpsc, watch};

use super::cancel::cancel_unless_ended;
use super::question::Questions;
use super::task_view::{self, short_task_id};
use crate::host;
use crate::terminal::{Exit, LiveLine, Page};

/// The core grants no more in one call, and the config may grant less.
pub const LONGEST_WAIT_SECONDS: f64 = 600.0;

/// Paces a loop of waiting calls, which would spin under a config that allows no wait. Make it before the call and await
/// it after, so that it adds nothing to a call that did wait.
pub fn pace() -> tokio::time::Sleep {
    tokio::time::sleep(Duration::from_secs(1))
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnInterrupt {
    /// The person started it here, so Ctrl-C stops it.
    Cancel,
    /// The person is only looking.
    Leave,
}

pub struct Follow<'a> {
    pub cempala: &'a Cempala,
    /// The name on the live line.
    pub who: &'a str,
    pub on_interrupt: OnInterrupt,
}

/// How the wait ended.
pub enum Followed {
    Ended(Task),
    /// The person interrupted the wait, which stopped the task.
    Cancelled(Task),
    /// The person stopped waiting, and the task may go on.
    Left,
}

impl Followed {
    pub fn task(&self) -> Option<&Task> {
        match self {
            Self::Ended(task) | Self::Cancelled(task) => Some(task),
            Self::Left => None,
        }
    }

    pub fn exit(&self) -> Exit {
        match self {
            Self::Ended(task) => task_view::exit(task),
            Self::Cancelled(_) | Self::Left => Exit::Interrupted,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Cancellation {
    NotAsked,
    Underway,
    /// The task's processes are gone.
    Done,
}

impl Follow<'_> {
    /// Follows the task that `start` makes.
    pub async fn new_task(self, start: impl AsyncFnOnce(&Cempala) -> Result<Task>) -> Result<Followed> {
        self.follow(None, LiveLine::new(), start).await
    }

    pub async fn existing_task(self, task: Task) -> Result<Followed> {
        let line = LiveLine::new().since(task.started_at.unwrap_or(task.created_at));
        self.follow(Some(task.task_id.clone()), line, async |_| Ok(task)).await
    }

    async fn follow(
        self,
        known_id: Option<String>,
        line: LiveLine,
        start: impl AsyncFnOnce(&Cempala) -> Result<Task>,
    ) -> Result<Followed> {
        let (reporting, mut progress) = self.cempala.with_progress();
        let task_id = watch::Sender::new(known_id);
        let (asked, mut new_questions) = mpsc::unbounded_channel();
        let mut waiting = pin!(async {
            let task = start(&reporting).await?;
            task_id.send_replace(Some(task.task_id.clone()));
            self.wait_for_end(&reporting, task, &asked).await
        });
        let mut cancelling = pin!(cancel_once_known(self.cempala, task_id.subscribe()));
        let mut interrupt = Box::pin(host::stop_signal());

        let mut questions = match self.on_interrupt {
            OnInterrupt::Cancel => Questions::interactive(),
            OnInterrupt::Leave => Questions::shown_only(),
        };
        let mut activity = "starting".to_owned();
        let mut cancellation = Cancellation::NotAsked;
        let mut ended: Option<Task> = None;
        loop {
            let was_interrupted = cancellation != Cancellation::NotAsked;
            let is_asking = questions.is_asking();
            let doing = if was_interrupted { "stopping" } else { &activity };
            tokio::select! {
                biased;
                () = &mut interrupt => {
                    line.clear();
                    questions.stop_asking();
                    if was_interrupted || self.on_interrupt == OnInterrupt::Leave {
                        remark_on_leaving(task_id.borrow().as_deref());
                        return Ok(Followed::Left);
                    }
                    Page::remark("Interrupted: cancelling the task.");
                    cancellation = Cancellation::Underway;
                    interrupt = Box::pin(host::stop_signal());
                }
                task = &mut waiting, if ended.is_none() => {
                    questions.stop_asking();
                    if !was_interrupted {
                        return task.map(Followed::Ended);
                    }
                    ended = Some(task?);
                }
                Some((who, question)) = new_questions.recv(), if !was_interrupted => {
                    if !is_asking {
                        line.clear();
                    }
                    questions.show(&who, &question);
                }
                typed = questions.typed() => questions.answer(self.cempala, typed).await,
                outcome = &mut cancelling, if cancellation == Cancellation::Underway => {
                    outcome?;
                    cancellation = Cancellation::Done;
                }
                Some(news) = progress.next() => {
                    task_id.send_replace(news.task_id);
                    activity = news.activity;
                }
                () = line.show(self.who, doing), if !is_asking => {}
            }
            if cancellation == Cancellation::Done
                && let Some(task) = &ended
            {
                // Only now that its processes are gone is it known what the run had changed.
                let task = self.cempala.check_task(CheckTaskRequest::new(&task.task_id)).await?;
                return Ok(Followed::Cancelled(task));
            }
        }
    }

    /// Meanwhile, sends each open question to `asked`, with the name of the agent that asks.
    async fn wait_for_end(
        &self,
        reporting: &Cempala,
        mut task: Task,
        asked: &mpsc::UnboundedSender<(String, Question)>,
    ) -> Result<Task> {
        while task.status.is_in_flight() {
            let last_question = task.question;
            if let Some(question) = last_question.clone() {
                let who = task.assigned_to.unwrap_or_else(|| self.who.to_owned());
                let _always_received = asked.send((who, question));
            }
            let pace = pace();
            let request = CheckTaskRequest::new(task.task_id).wait_seconds(LONGEST_WAIT_SECONDS);
            task = reporting.check_task(request).await?;
            let has_new_question = task.question.is_some() && task.question != last_question;
            if task.status.is_in_flight() && !has_new_question {
                pace.await;
            }
        }
        Ok(task)
    }
}

/// An interrupt can come before the run has an id, and must stop it all the same.
async fn cancel_once_known(cempala: &Cempala, mut task_id: watch::Receiver<Option<String>>) -> Result<()> {
    let known = task_id.wait_for(Option::is_some).await.ok().and_then(|id| id.clone());
    if let Some(id) = known {
        cancel_unless_ended(cempala, &id).await?;
    }
    Ok(())
}

fn remark_on_leaving(task_id: Option<&str>) {
    Page::remark(&match task_id.map(short_task_id) {
        Some(id) => format!("Stopped waiting. The task may go on: `cempala cancel {id}` stops it."),
        None => "Stopped waiting. See `cempala tasks` for whether the task had started.".into(),
    });
}
