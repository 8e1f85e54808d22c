//! `cempala run A,B,C`: one prompt for several agents at once.

use std::cell::Cell;
use std::pin::pin;

use cempala_core::{Access, Cempala, CheckTaskRequest, DispatchRequest, Error, Progress, Result};
use cempala_core::{Task, TaskBrief, TaskStatus, Until, WaitTasksRequest};

use super::compare_view::{agent, describe, remarks, short_ids};
use crate::commands::cancel::cancel_unless_ended;
use crate::commands::follow::{LONGEST_WAIT_SECONDS, pace};
use crate::commands::question::Questions;
use crate::commands::task_view;
use crate::host;
use crate::terminal::{Exit, Format, LiveLine, Page, count, print_answer, print_json};

const MOST_AGENTS: usize = 20;

pub struct Comparison<'a> {
    cempala: &'a Cempala,
    format: Format,
    /// One for each agent.
    requests: Vec<DispatchRequest>,
}

impl<'a> Comparison<'a> {
    /// `agents` are names with commas between them. All that is wrong with them is found before anything starts.
    pub fn new(cempala: &'a Cempala, agents: &str, mut request: DispatchRequest, format: Format) -> Result<Self> {
        let known = cempala.agents();
        let mut chosen = Vec::new();
        for name in agents.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let Some(agent) = known.iter().find(|agent| agent.goes_by(name)) else {
                let choices: Vec<_> = known.iter().map(ToString::to_string).collect();
                return Err(Error::invalid_input(format!("{name:.80?} is no agent; name {}", choices.join(", "))));
            };
            chosen.push(agent);
        }
        if !(1..=MOST_AGENTS).contains(&chosen.len()) {
            return Err(Error::invalid_input(format!("name from 1 to {MOST_AGENTS} agents, with commas between them")));
        }
        if request.resume_task.is_some() {
            return Err(Error::invalid_input("--resume continues one task with its own agent; leave the agents out"));
        }
        if request.model.is_some() && chosen.iter().any(|agent| *agent != chosen[0]) {
            return Err(Error::invalid_input(
                "--model names a model of one agent; set each agent's `model` in config.toml instead",
            ));
        }
        if request.access != Some(Access::ReadOnly) {
            request.worktree = Some(true);
        }
        // The config's fallback would put one agent's work in another's row.
        request.fallback.get_or_insert_default();
        let requests = chosen.iter().map(|agent| request.clone().target_agent(agent.to_string()).wait_seconds(0));
        Ok(Self { cempala, format, requests: requests.collect() })
    }

    /// Starts them all, and prints their ids.
    pub async fn detach(self) -> Result<Exit> {
        let tasks = self.start(|| false).await?;
        let ids: Vec<_> = tasks.iter().map(|task| task.task_id.as_str()).collect();
        if self.format.json {
            print_json(&tasks)?;
        } else {
            print_answer(&ids.join("\n"))?;
            let mut page = Page::stderr();
            remarks(&mut page, &tasks);
            page.verbatim(&format!("To wait for them: cempala wait {}", short_ids(&tasks)));
            page.print();
        }
        Ok(exit(&tasks))
    }

    pub async fn run(self) -> Result<Exit> {
        let is_interrupted = Cell::new(false);
        let mut interrupt = Box::pin(host::stop_signal());
        // A start is never dropped half-way, or a task could run whose id nobody has.
        let mut starting = pin!(self.start(|| is_interrupted.get()));
        let line = LiveLine::new();
        let who = count(self.requests.len(), "agent");
        let started = loop {
            tokio::select! {
                biased;
                () = &mut interrupt, if !is_interrupted.get() => is_interrupted.set(true),
                started = &mut starting => break started?,
                () = line.show(&who, "starting") => {}
            }
        };
        if !is_interrupted.get() {
            tokio::select! {
                () = &mut interrupt => is_interrupted.set(true),
                ended = self.wait(&started, &line, &who) => ended?,
            }
        }
        line.clear();
        if is_interrupted.get() {
            Page::remark("Interrupted: cancelling the tasks.");
            tokio::select! {
                cancelled = self.cancel(&started) => cancelled?,
                () = host::stop_signal() => {
                    Page::remark("Stopped waiting. Tasks may go on: see `cempala tasks`.");
                    return Ok(Exit::Interrupted);
                }
            }
        }
        let mut tasks = Vec::new();
        for task in &started {
            tasks.push(self.cempala.check_task(CheckTaskRequest::new(&task.task_id)).await?);
        }
        self.format.show(&tasks, |page, tasks| describe(page, tasks))?;
        Ok(if is_interrupted.get() { Exit::Interrupted } else { exit(&tasks) })
    }

    /// Once one has started, another that cannot is only remarked on.
    async fn start(&self, must_stop: impl Fn() -> bool) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        for request in &self.requests {
            if must_stop() {
                break;
            }
            match self.cempala.dispatch(request.clone()).await {
                // The folder is the same for all, so the others would need approval too.
                Ok(task) if task.status == TaskStatus::NeedsApproval && tasks.is_empty() => return Ok(vec![task]),
                Ok(task) => tasks.push(task),
                Err(error) if tasks.is_empty() => return Err(error),
                Err(error) => {
                    Page::remark(&format!("{} was not started: {error}", request.target_agent.as_deref().unwrap_or("")))
                }
            }
        }
        Ok(tasks)
    }

    async fn wait(&self, tasks: &[Task], line: &LiveLine, who: &str) -> Result<()> {
        let (reporting, mut progress) = self.cempala.with_progress();
        let mut running: Vec<_> = tasks.iter().filter(|task| task.status.is_in_flight()).collect();
        let mut questions = Questions::interactive();
        let mut activity = String::new();
        while !running.is_empty() {
            let ids: Vec<_> = running.iter().map(|task| task.task_id.clone()).collect();
            let mut waiting = pin!(wait_for_any(&reporting, ids));
            let briefs = loop {
                let is_asking = questions.is_asking();
                let doing = format!("{} of {} done{activity}", tasks.len() - running.len(), tasks.len());
                tokio::select! {
                    briefs = &mut waiting => break briefs?,
                    typed = questions.typed() => questions.answer(self.cempala, typed).await,
                    Some(news) = progress.next() => activity = describe_activity(&news, &running),
                    () = line.show(who, &doing), if !is_asking => {}
                }
            };
            for brief in &briefs {
                if !brief.status.is_in_flight() {
                    running.retain(|task| task.task_id != brief.task_id);
                    activity.clear();
                } else if let Some(question) = &brief.question {
                    if !questions.is_asking() {
                        line.clear();
                    }
                    questions.show(brief.assigned_to.as_deref().unwrap_or_default(), question);
                }
            }
        }
        questions.stop_asking();
        Ok(())
    }

    /// The last first, so that none that waits for a slot is started by the end of another.
    async fn cancel(&self, tasks: &[Task]) -> Result<()> {
        for task in tasks.iter().rev() {
            cancel_unless_ended(self.cempala, &task.task_id).await?;
        }
        Ok(())
    }
}

/// One wait for any of the tasks. It may end while all are still in flight.
async fn wait_for_any(cempala: &Cempala, ids: Vec<String>) -> Result<Vec<TaskBrief>> {
    let pace = pace();
    let request = WaitTasksRequest::new(ids).until(Until::Any).wait_seconds(LONGEST_WAIT_SECONDS);
    let briefs = cempala.wait_tasks(request).await?;
    if briefs.iter().all(|brief| brief.status.is_in_flight()) {
        pace.await;
    }
    Ok(briefs)
}

/// The end of the live line.
fn describe_activity(news: &Progress, running: &[&Task]) -> String {
    match running.iter().find(|task| Some(&task.task_id) == news.task_id.as_ref()) {
        Some(task) => format!(" · {}: {}", agent(task), news.activity),
        None => format!(" · {}", news.activity),
    }
}

/// One result to choose is a success.
fn exit(tasks: &[Task]) -> Exit {
    if tasks.iter().any(|task| task_view::is_going_well(task.status)) {
        return Exit::Done;
    }
    tasks.first().map_or(Exit::Failed, task_view::exit)
}
