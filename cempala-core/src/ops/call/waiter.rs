//! Sleeping until the notebook may have changed.

use std::time::{Duration, Instant};

use super::Call;
use crate::bell::Subscription;
use crate::ops::Until;
use crate::ops::tasks::questions::KnownQuestions;
use crate::run::RunFolder;
use crate::store::TaskRow;
use crate::{Error, Result};

/// How often a run is looked at: a killed supervisor rings no bell, and neither does a change of activity.
const RUN_POLL: Duration = Duration::from_secs(1);
const PROGRESS_POLL: Duration = Duration::from_millis(200);

/// Use it as: query, and while that finds nothing and [`Self::sleep`] is true, query again.
pub(in crate::ops) struct Waiter<'a> {
    call: &'a Call<'a>,
    deadline: Instant,
    /// `Some(None)` where the bell cannot be heard, as on a full disk.
    subscription: Option<Option<Subscription>>,
    ends_at_a_question: bool,
}

impl<'a> Waiter<'a> {
    pub fn new(call: &'a Call<'a>, deadline: Instant) -> Self {
        Self { call, deadline, subscription: None, ends_at_a_question: true }
    }

    /// Its caller looks again after a day.
    pub fn without_deadline(call: &'a Call<'a>) -> Self {
        Self::new(call, Instant::now() + Duration::from_secs(86_400))
    }

    /// For a caller that wants nothing but a task's end.
    pub fn ignoring_questions(self) -> Self {
        Self { ends_at_a_question: false, ..self }
    }

    pub fn is_over(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// False once the deadline has passed. The first call only subscribes, so that no ring can be missed.
    pub async fn sleep(&mut self, at_most: Option<Duration>) -> bool {
        if self.is_over() {
            return false;
        }
        let until =
            |at_most: Option<Duration>| at_most.map_or(self.deadline, |most| self.deadline.min(Instant::now() + most));
        match &mut self.subscription {
            None => self.subscription = Some(self.call.notebook.bell.subscribe().ok()),
            Some(Some(subscription)) => drop(tokio::time::timeout_at(until(at_most).into(), subscription.rung()).await),
            Some(None) => tokio::time::sleep_until(until(Some(PROGRESS_POLL)).into()).await,
        }
        true
    }

    /// Gives the task, after whether it has a question that ends this wait.
    fn look(&self, task_id: &str, known: &KnownQuestions) -> Result<(bool, TaskRow)> {
        self.call.read(|db| {
            let row = db.task(task_id, false)?;
            Ok((self.ends_at_a_question && known.has_news(db, &row.task)?, row))
        })
    }

    /// Waits until the task `is_done`, its run has ended or its worker asks something new, reporting what its agent
    /// does. A fault ends the wait.
    pub async fn task(mut self, task_id: &str, is_done: fn(&TaskRow) -> bool) {
        if self.is_over() {
            return;
        }
        let cempala = self.call.cempala;
        let known = KnownQuestions::of(self.call, [task_id]);
        let mut reported = None;
        while !self.is_over() {
            let (has_new_question, row) = match self.look(task_id, &known) {
                Ok(found) => found,
                // Even a read can be busy, while another process repairs the log after a crash.
                Err(Error::Busy { .. }) if self.sleep(Some(PROGRESS_POLL)).await => continue,
                Err(_) => break,
            };
            let run = row.run.clone().map(RunFolder::new);
            if has_new_question || is_done(&row) || run.as_ref().is_some_and(RunFolder::has_ended) {
                break;
            }
            if cempala.wants_progress() {
                let activity =
                    run.as_ref().and_then(RunFolder::activity).unwrap_or_else(|| row.task.status.to_string());
                if reported.as_ref() != Some(&activity) {
                    cempala.report_progress(Some(task_id), reported.insert(activity));
                }
            }
            self.sleep(run.map(|_| if cempala.wants_progress() { PROGRESS_POLL } else { RUN_POLL })).await;
        }
    }

    /// Waits until all or any of the tasks are done, their runs have ended, or a worker asks something new. A fault
    /// ends the wait.
    pub async fn tasks(mut self, task_ids: &[String], until: Until, is_done: fn(&TaskRow) -> bool) {
        let mut open: Vec<&String> = task_ids.iter().collect();
        let known = KnownQuestions::of(self.call, task_ids.iter().map(String::as_str));
        let mut reported = None;
        loop {
            let mut is_asked = false;
            let is_open = |id: &&String| match self.look(id, &known) {
                Ok((has_new_question, row)) => {
                    is_asked |= has_new_question;
                    !is_done(&row) && !row.run.is_some_and(|run| RunFolder::new(run).has_ended())
                }
                Err(error) => matches!(error, Error::Busy { .. }),
            };
            open.retain(is_open);
            let is_over = is_asked || open.is_empty() || until == Until::Any && open.len() < task_ids.len();
            if is_over || self.is_over() {
                return;
            }
            // A server lets other calls pass once it hears that this one waits.
            if reported.replace(open.len()) != Some(open.len()) {
                let progress = format!("{} of {} tasks have ended", task_ids.len() - open.len(), task_ids.len());
                self.call.cempala.report_progress(None, &progress);
            }
            self.sleep(Some(RUN_POLL)).await;
        }
    }

    /// Waits until no process of a run is left. False if one still is.
    pub async fn processes_gone(mut self, run: &RunFolder) -> bool {
        while run.is_supervised() {
            if !self.sleep(Some(PROGRESS_POLL)).await {
                return false;
            }
        }
        true
    }
}
