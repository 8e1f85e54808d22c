//! Waiting for a task to end, with a live line and its worker's questions.

use std::pin::pin;
use std::time::Duration;

use cempala_core::{CancelTaskRequest, Cempala, CheckTaskRequest, DispatchRequest, Error, Result, Task};

use super::question::Questions;
use super::task_view::{self, short_task_id};
use crate::host;
use crate::terminal::{Exit, LiveLine, Page};

/// The core grants no more in one call, and the config may grant less.
pub const LONGEST_WAIT_SECONDS: f64 = 600.0;

/// Paces a loop of waiting calls, which would spin under a config that allows no wait.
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
    pub who: &'a str,
    pub on_interrupt: OnInterrupt,
}

/// The task as it ended, unless the person left first.
type Followed = (Option<Task>, Exit);

impl Follow<'_> {
    pub async fn dispatch(self, request: DispatchRequest) -> Result<Followed> {
        let request = request.wait_seconds(LONGEST_WAIT_SECONDS);
        self.begin(async |cempala| cempala.dispatch(request).await).await
    }

    /// Follows the task that `start` makes.
    pub async fn begin(self, start: impl AsyncFnOnce(&Cempala) -> Result<Task>) -> Result<Followed> {
        self.follow(None, LiveLine::new(), start).await
    }

    pub async fn task(self, task: Task) -> Result<Followed> {
        let line = LiveLine::new().since(task.started_at.unwrap_or(task.created_at));
        self.follow(Some(task.task_id.clone()), line, async |_| Ok(task)).await
    }

    async fn follow(
        self,
        known_id: Option<String>,
        line: LiveLine,
        begin: impl AsyncFnOnce(&Cempala) -> Result<Task>,
    ) -> Result<Followed> {
        let (reporting, mut progress) = self.cempala.with_progress();
        let (found_id, mut id) = tokio::sync::watch::channel(known_id);
        let (asked, mut new_questions) = tokio::sync::mpsc::unbounded_channel();
        let mut questions = Questions::new(self.on_interrupt == OnInterrupt::Cancel);
        let mut ended = pin!(async {
            let mut task = begin(&reporting).await?;
            found_id.send_replace(Some(task.task_id.clone()));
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
            Ok::<_, Error>(task)
        });
        // An interrupt can come before the run has an id, and must stop it all the same.
        let mut cancelled = pin!(async {
            let id = id.wait_for(Option::is_some).await.ok().and_then(|id| id.clone()).unwrap_or_default();
            match self.cempala.cancel_task(CancelTaskRequest::new(id)).await {
                Ok(_) | Err(Error::InvalidState { .. }) => Ok(()),
                Err(error) => Err(error),
            }
        });
        let (mut activity, mut is_cancelling, mut has_cancelled, mut last) =
            ("starting".to_owned(), false, false, None);
        let mut interrupt = Box::pin(host::stop_signal());
        // A cancelled task is over only once its processes are gone.
        while last.is_none() || is_cancelling && !has_cancelled {
            let is_asking = questions.is_asking();
            tokio::select! {
                biased;
                () = &mut interrupt => {
                    line.clear();
                    questions.stop_asking();
                    if is_cancelling || self.on_interrupt == OnInterrupt::Leave {
                        return Ok(leave(found_id.borrow().as_deref()));
                    }
                    Page::remark("Interrupted: cancelling the task.");
                    (is_cancelling, interrupt) = (true, Box::pin(host::stop_signal()));
                }
                task = &mut ended, if last.is_none() => {
                    questions.stop_asking();
                    last = Some(task?);
                }
                Some((who, question)) = new_questions.recv(), if last.is_none() && !is_cancelling => {
                    if !is_asking {
                        line.clear();
                    }
                    questions.show(&who, &question);
                }
                typed = questions.typed() => questions.answer(self.cempala, typed).await,
                done = &mut cancelled, if is_cancelling && !has_cancelled => has_cancelled = done.map(|()| true)?,
                Some(news) = progress.next() => {
                    found_id.send_replace(news.task_id);
                    activity = news.activity;
                }
                () = line.show(self.who, if is_cancelling { "stopping" } else { &activity }), if !is_asking => {}
            }
        }
        let Some(task) = last.as_ref().filter(|_| is_cancelling) else {
            let exit = last.as_ref().map_or(Exit::Failed, task_view::exit);
            return Ok((last, exit));
        };
        // Only now is it known what the run had changed.
        Ok((Some(self.cempala.check_task(CheckTaskRequest::new(&task.task_id)).await?), Exit::Interrupted))
    }
}

fn leave(task_id: Option<&str>) -> Followed {
    Page::remark(&match task_id.map(short_task_id) {
        Some(id) => format!("Stopped waiting. The task may go on: `cempala cancel {id}` stops it."),
        None => "Stopped waiting. See `cempala tasks` for whether the task had started.".into(),
    });
    (None, Exit::Interrupted)
}
