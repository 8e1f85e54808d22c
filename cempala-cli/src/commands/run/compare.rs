//! `cempala run A,B,C`: one prompt for several agents at once, and a table to choose from.

use std::cell::Cell;
use std::pin::pin;

use cempala_core::{Access, CancelTaskRequest, Cempala, ChangesState, CheckTaskRequest, DispatchRequest};
use cempala_core::{Error, Result, Task, TaskStatus, Until, VerificationStatus, WaitTasksRequest};

use crate::commands::follow::{LONGEST_WAIT_SECONDS, pace};
use crate::commands::question::Questions;
use crate::commands::task_view::{self, short_task_id};
use crate::host;
use crate::terminal::{Column, Exit, Format, LiveLine, Page, Span, count, print_answer, time};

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
        let tasks = self.start(&|| false).await?;
        let ids: Vec<_> = tasks.iter().map(|task| task.task_id.as_str()).collect();
        if self.format.json {
            self.format.show(&tasks, |_, _| ())?;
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
        let mut starting = pin!(async { self.start(&|| is_interrupted.get()).await });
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
        let was_interrupted = is_interrupted.get()
            || tokio::select! {
                () = &mut interrupt => true,
                ended = self.wait(&started, &line, &who) => ended.map(|()| false)?,
            };
        line.clear();
        if was_interrupted {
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
        Ok(if was_interrupted { Exit::Interrupted } else { exit(&tasks) })
    }

    /// Once one has started, another that cannot is only remarked on.
    async fn start(&self, must_stop: &dyn Fn() -> bool) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        for request in self.requests.iter().take_while(|_| !must_stop()) {
            match self.cempala.dispatch(request.clone()).await {
                // The folder is the same for all.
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
        let mut questions = Questions::new(true);
        let mut activity = String::new();
        while !running.is_empty() {
            let ids: Vec<_> = running.iter().map(|task| task.task_id.clone()).collect();
            let request = WaitTasksRequest::new(ids).until(Until::Any).wait_seconds(LONGEST_WAIT_SECONDS);
            let pace = pace();
            let mut waiting = pin!(async {
                let briefs = reporting.wait_tasks(request).await?;
                if briefs.iter().all(|brief| brief.status.is_in_flight()) {
                    pace.await;
                }
                Ok::<_, Error>(briefs)
            });
            let briefs = loop {
                let is_asking = questions.is_asking();
                let doing = format!("{} of {} done{activity}", tasks.len() - running.len(), tasks.len());
                tokio::select! {
                    briefs = &mut waiting => break briefs?,
                    typed = questions.typed() => questions.answer(self.cempala, typed).await,
                    Some(news) = progress.next() => {
                        let task = running.iter().find(|task| Some(&task.task_id) == news.task_id.as_ref());
                        let who = task.map(|task| format!("{}: ", agent(task))).unwrap_or_default();
                        activity = format!(" · {who}{}", news.activity);
                    }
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
            match self.cempala.cancel_task(CancelTaskRequest::new(&task.task_id)).await {
                Ok(_) | Err(Error::InvalidState { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// One result to choose is a success.
fn exit(tasks: &[Task]) -> Exit {
    if tasks.iter().any(|task| task.status == TaskStatus::Completed || task.status.is_in_flight()) {
        return Exit::Done;
    }
    tasks.first().map_or(Exit::Failed, task_view::exit)
}

fn describe(page: &mut Page, tasks: &[Task]) {
    for task in tasks {
        if let Some(answer) = task.result.as_deref().filter(|answer| !answer.trim().is_empty()) {
            page.line([Span::bold(agent(task)), Span::dim(format!(" · task {}", short_task_id(&task.task_id)))]);
            page.quote(answer);
            page.gap();
        }
    }
    remarks(page, tasks);
    page.gap();
    let columns = [
        Column::whole("TASK"),
        Column::text("AGENT", 8),
        Column::text("STATUS", 9),
        Column::whole("CHECK"),
        Column::text("CHANGES", 12),
        Column::number("TIME"),
        Column::number("COST"),
    ];
    page.table(columns, tasks.iter().map(row));
    next_commands(page, tasks);
}

/// Each note once, with the agents that it is about unless it is about all.
fn remarks(page: &mut Page, tasks: &[Task]) {
    let remarks_on = |task: &Task| -> Vec<String> {
        let denied = task.denied_actions.iter().flatten().map(|action| format!("Denied: {action}"));
        task.notes.iter().cloned().chain(denied).collect()
    };
    let mut shown = Vec::new();
    for remark in tasks.iter().flat_map(remarks_on) {
        if shown.contains(&remark) {
            continue;
        }
        let about: Vec<_> = tasks.iter().filter(|task| remarks_on(task).contains(&remark)).map(agent).collect();
        let text = if about.len() == tasks.len() { remark.clone() } else { format!("{}: {remark}", about.join(", ")) };
        page.field(Span::warning("note"), 6, &text);
        shown.push(remark);
    }
}

fn row(task: &Task) -> [Span; 7] {
    let status = match task.failure {
        Some(failure) => Span::bad(format!("{} ({failure})", task.status)),
        None => task_view::status(task.status),
    };
    let check = match task.verification.as_ref().map(|check| check.status) {
        Some(status @ VerificationStatus::Passed) => Span::good(status.as_str()),
        Some(status @ VerificationStatus::Failed) => Span::bad(status.as_str()),
        Some(status) => Span::warning(status.as_str()),
        None => Span::dim("-"),
    };
    let changes = match &task.changes {
        Some(changes) => match (task_view::changes_in_brief(changes), changes.ignored.len()) {
            (brief, _) if !brief.is_empty() => Span::plain(brief),
            (_, 0) => Span::dim("none"),
            (_, ignored) => Span::plain(count(ignored, "ignored file")),
        },
        None => Span::dim("-"),
    };
    // Not every CLI tells what a run cost.
    let cost = match task.usage {
        Some(usage) => Span::plain(usage.cost_usd.map_or_else(
            || format!("{} tokens", task_view::amount(usage.input_tokens.saturating_add(usage.output_tokens))),
            task_view::dollars,
        )),
        None => Span::dim("-"),
    };
    let took = task.duration_ms.map_or_else(|| Span::dim("-"), |took| Span::plain(time::duration(took)));
    [Span::plain(short_task_id(&task.task_id)), Span::plain(agent(task)), status, check, changes, took, cost]
}

/// The same for every task that changed something, as the choice is the person's.
fn next_commands(page: &mut Page, tasks: &[Task]) {
    let is_waiting = |task: &&Task| task.changes.as_ref().is_some_and(|it| it.state == ChangesState::NotApplied);
    let waiting: Vec<_> = tasks.iter().filter(is_waiting).collect();
    if waiting.is_empty() {
        return;
    }
    let has_work = |task: &&&Task| {
        task.changes.as_ref().is_some_and(|it| !task_view::changes_in_brief(it).is_empty() || !it.ignored.is_empty())
    };
    page.gap();
    let mut steps = vec![("Look at one:".to_owned(), "cempala diff TASK, or cempala show TASK".to_owned())];
    for kept in waiting.iter().filter(has_work) {
        let mut command = format!("cempala apply {}", short_task_id(&kept.task_id));
        if waiting.len() > 1 {
            let others = waiting.iter().copied().filter(|other| other.task_id != kept.task_id);
            command += &format!(" && cempala undo {}", short_ids(others));
        }
        steps.push((format!("Keep {}:", agent(kept)), command));
    }
    steps.push(("Keep none:".into(), format!("cempala undo {}", short_ids(waiting.iter().copied()))));
    let width = steps.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
    for (label, command) in steps {
        page.verbatim(&format!("{label:width$} {command}"));
    }
}

fn agent(task: &Task) -> &str {
    task.assigned_to.as_deref().unwrap_or("-")
}

fn short_ids<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> String {
    tasks.into_iter().map(|task| short_task_id(&task.task_id)).collect::<Vec<_>>().join(" ")
}
