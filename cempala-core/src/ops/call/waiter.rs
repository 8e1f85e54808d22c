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
    listening: Listening,
    ends_at_a_question: bool,
}

enum Listening {
    NotYet,
    ToTheBell(Subscription),
    /// The bell cannot be heard, as on a full disk.
    Polling,
}

/// A task, as a waiter finds it.
struct Look {
    row: TaskRow,
    has_new_question: bool,
}

impl<'a> Waiter<'a> {
    pub fn new(call: &'a Call<'a>, deadline: Instant) -> Self {
        Self { call, deadline, listening: Listening::NotYet, ends_at_a_question: true }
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
        let deadline = self.deadline;
        let after = |pause: Duration| deadline.min(Instant::now() + pause);
        match &mut self.listening {
            Listening::NotYet => {
                self.listening = self.call.notebook.bell.subscribe().map_or(Listening::Polling, Listening::ToTheBell);
            }
            Listening::ToTheBell(subscription) => {
                let until = at_most.map_or(deadline, after);
                let _rung_or_not = tokio::time::timeout_at(until.into(), subscription.rung()).await;
            }
            Listening::Polling => tokio::time::sleep_until(after(PROGRESS_POLL).into()).await,
        }
        true
    }

    fn look(&self, task_id: &str, known: &KnownQuestions) -> Result<Look> {
        self.call.read(|db| {
            let row = db.task_row(task_id)?;
            let has_new_question = self.ends_at_a_question && known.has_news(db, &row.task)?;
            Ok(Look { row, has_new_question })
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
            let Look { row, has_new_question } = match self.look(task_id, &known) {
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
            let poll = if cempala.wants_progress() { PROGRESS_POLL } else { RUN_POLL };
            // Whatever happens to a task that has no run rings the bell.
            self.sleep(run.is_some().then_some(poll)).await;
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
                Ok(Look { row, has_new_question }) => {
                    is_asked |= has_new_question;
                    !is_done(&row) && !row.run.is_some_and(|run| RunFolder::new(run).has_ended())
                }
                Err(error) => matches!(error, Error::Busy { .. }),
            };
            open.retain(is_open);
            let ended = task_ids.len() - open.len();
            let is_enough = open.is_empty() || (until == Until::Any && ended > 0);
            if is_enough || is_asked || self.is_over() {
                return;
            }
            // A server lets other calls pass once it hears that this one waits.
            if reported != Some(ended) {
                reported = Some(ended);
                let progress = format!("{ended} of {} tasks have ended", task_ids.len());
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
