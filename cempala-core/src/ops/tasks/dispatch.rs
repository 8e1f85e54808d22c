//! Handing work to another agent: waiting for it, or leaving it to go on.

use super::lifecycle::{self, TaskPage};
use super::order::Order;
use super::run_options::RunOptions;
use super::start::{AfterStart, Ready, Submission};
use crate::agents::Unavailable;
use crate::engine::NotStarted;
use crate::ops::call::waiter::Waiter;
use crate::ops::call::{Call, agent_of_session, arguments};
use crate::policy::Unapproved;
use crate::store::{Db, Reader};
use crate::{Agent, Delivery, DeliveryReason, Failure, Result, Task, Via};

run_request! {
    /// The arguments of [`Cempala::dispatch`](crate::Cempala::dispatch).
    pub struct DispatchRequest {
        required {
            /// The whole task, with all the context it needs.
            prompt: String,
        }
        optional {
            /// Required, unless resume_task.
            #[schemars(extend("enum" = Agent::ALL))]
            target_agent: String,
            /// Default 120, at most 600.
            wait_seconds: f64,
            /// Who asks; by default the caller.
            #[schemars(description = "")]
            created_by: String,
        }
        run_options {}
    }
}

impl DispatchRequest {
    /// Asks `agent` to do `prompt`, with every other field left to its default.
    pub fn to(agent: Agent, prompt: impl Into<String>) -> Self {
        Self::new(prompt).target_agent(agent)
    }
}

run_request! {
    /// The arguments of [`Cempala::create_task`](crate::Cempala::create_task).
    pub struct CreateTaskRequest {
        required {
            /// The whole task, with all the context it needs.
            #[schemars(description = "")]
            description: String,
        }
        optional {
            /// An agent, such as codex.
            assigned_to: String,
            /// Whether to start the assignee; by default true.
            #[schemars(description = "")]
            deliver: bool,
            /// Who asks; by default the caller.
            #[schemars(description = "")]
            created_by: String,
        }
        run_options { #[schemars(description = "")] }
    }
}

pub(in crate::ops) async fn dispatch(call: &Call<'_>, mut request: DispatchRequest) -> Result<Task> {
    let creator = call.act_as("created_by", request.created_by.as_deref())?;
    arguments::check_text("prompt", &request.prompt)?;
    let target = arguments::optional_identity("target_agent", request.target_agent.as_deref())?;
    let run_options = request.take_run_options();
    let order = Order::new(call, target, request.prompt, run_options).await?;
    carry_out(call, order, &creator, request.wait_seconds).await
}

/// Ends the call by starting a task and waiting for it.
pub(super) async fn carry_out(call: &Call<'_>, order: Order, creator: &Reader, wait: Option<f64>) -> Result<Task> {
    let agent = order.target_agent()?;
    let deadline = call.deadline(wait, order.config.default_wait_seconds);
    let mut submission = Submission::new(call, order, creator, Via::Dispatch);
    let id = submission.order.spec.task_id.clone();

    let ready = match submission.prepare(agent).await {
        Ok(ready) => ready,
        Err(NotStarted::Denied(error)) => return Err(submission.reject(error).await),
        Err(NotStarted::NeedsApproval(unapproved)) => {
            return record(call, &id, |db| submission.insert_unapproved(db, &unapproved)).await;
        }
        Err(NotStarted::Unavailable(Unavailable { failure, message })) => {
            return record(call, &id, |db| submission.insert_failed(db, failure, &message)).await;
        }
        Err(NotStarted::NoSupervisor(cause)) => {
            return record(call, &id, |db| submission.insert_failed(db, Failure::CliUnavailable, &cause)).await;
        }
    };
    submission.start(ready, AfterStart::Wait, |_| Ok(())).await?;
    Waiter::new(call, deadline).task(&id, |row| row.run.is_none()).await;
    lifecycle::report(call, &id, creator, TaskPage::WITHOUT_PROMPT).await
}

/// Ends the call by writing a task that nothing is started for.
async fn record(call: &Call<'_>, id: &str, insert: impl Fn(&Db) -> Result<()>) -> Result<Task> {
    call.announce(|db| {
        insert(db)?;
        lifecycle::page_of(call, db.task_with_text(id)?, TaskPage::WITHOUT_PROMPT)
    })
    .await
}

pub(in crate::ops) async fn create_task(call: &Call<'_>, mut request: CreateTaskRequest) -> Result<Task> {
    let creator = call.act_as("created_by", request.created_by.as_deref())?;
    let run_options = request.take_run_options();
    let (task, ()) = create(call, &creator, request, run_options, |_, _| Ok(())).await?;
    Ok(task)
}

/// How a new task is written.
enum Disposition {
    Started(Box<Ready>),
    Queued { reason: DeliveryReason, note: Option<String> },
    NeedsApproval(Unapproved),
}

/// Ends the call by recording a task and, where it can, starting the assignee. `also` is given the task in the same
/// transaction, so that both are stored or neither.
pub(in crate::ops) async fn create<T>(
    call: &Call<'_>,
    creator: &Reader,
    request: CreateTaskRequest,
    run_options: RunOptions,
    also: impl Fn(&Db, &Task) -> Result<T>,
) -> Result<(Task, T)> {
    arguments::check_text("description", &request.description)?;
    let named = arguments::optional_identity("assigned_to", request.assigned_to.as_deref())?;
    // A task is an agent's, and never one session's.
    let assignee = named.map(|id| agent_of_session(&id).unwrap_or(&id).to_owned());
    let order = Order::new(call, assignee, request.description, run_options).await?;
    let target = delivery_target(&order, creator, request.deliver.unwrap_or(true));
    let mut submission = Submission::new(call, order, creator, Via::Mailbox);
    let disposition = match target {
        Ok(agent) => submission.prepare(agent).await.map(|ready| Disposition::Started(Box::new(ready))),
        Err(reason) => submission.judge_queued().map(|()| Disposition::Queued { reason, note: None }),
    };
    let disposition = match disposition {
        Ok(disposition) => disposition,
        Err(NotStarted::Denied(error)) => return Err(submission.reject(error).await),
        Err(NotStarted::NeedsApproval(unapproved)) => Disposition::NeedsApproval(unapproved),
        Err(NotStarted::Unavailable(Unavailable { failure: Failure::CliUnavailable, message })) => {
            Disposition::Queued { reason: DeliveryReason::CliUnavailable, note: Some(message) }
        }
        Err(NotStarted::Unavailable(Unavailable { message, .. }) | NotStarted::NoSupervisor(message)) => {
            Disposition::Queued { reason: DeliveryReason::StartFailed, note: Some(message) }
        }
    };

    let read_back =
        |db: &Db| lifecycle::page_of(call, db.task_row(&submission.order.spec.task_id)?, TaskPage::WITHOUT_PROMPT);
    let conclude = |db: &Db, task: Task| also(db, &task).map(|value| (task, value));
    let created = match disposition {
        Disposition::Started(ready) => {
            let started = |db: &Db| conclude(db, Task { delivery: Some(Delivery::Dispatched), ..read_back(db)? });
            submission.start(*ready, AfterStart::Reply, started).await
        }
        Disposition::Queued { reason, note } => {
            call.finish(|db| {
                submission.insert_queued(db)?;
                let mut task = read_back(db)?;
                task.delivery = Some(Delivery::Queued);
                task.delivery_reason = Some(reason);
                task.notes.extend(note.clone());
                conclude(db, task)
            })
            .await
        }
        Disposition::NeedsApproval(unapproved) => {
            call.finish(|db| {
                submission.insert_unapproved(db, &unapproved)?;
                conclude(db, read_back(db)?)
            })
            .await
        }
    };
    created.inspect(|_| call.notebook.bell.ring())
}

/// The agent to start, or why the task waits for a claim instead.
fn delivery_target(order: &Order, creator: &Reader, deliver: bool) -> Result<Agent, DeliveryReason> {
    let assignee = order.assignee.as_ref().ok_or(DeliveryReason::Unassigned)?;
    if !deliver {
        Err(DeliveryReason::NotRequested)
    } else if creator.is_worker {
        Err(DeliveryReason::NestedDelivery)
    } else if *assignee == creator.agent {
        Err(DeliveryReason::SelfAssigned)
    } else {
        order.agent().ok_or(DeliveryReason::AgentNotDispatchable)
    }
}
