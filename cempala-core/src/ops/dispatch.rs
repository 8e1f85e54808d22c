//! Handing work to another agent: waiting for it, or leaving it to go on.

use super::arguments;
use super::call::Call;
use super::order::Order;
use super::start::Placed;
use super::tasks::{self, View};
use super::waiter::Waiter;
use crate::agents::Unavailable;
use crate::policy::{Permit, Refusal};
use crate::store::{Db, Reader, Report};
use crate::{Agent, Delivery, DeliveryReason, Error, Failure, Result, Task, TaskStatus, Via};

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

pub(super) async fn dispatch(call: &Call<'_>, mut request: DispatchRequest) -> Result<Task> {
    let creator = call.act_as("created_by", request.created_by.as_deref())?;
    call.refuse_worker("dispatch")?;
    arguments::check_text("prompt", &request.prompt)?;
    let target = request.target_agent.as_deref().map(|name| arguments::identity("target_agent", name)).transpose()?;
    let run_options = request.take_run_options();
    let order = Order::new(call, target, request.prompt, run_options).await?;
    let agent =
        order.agent().ok_or_else(|| Error::invalid_input(format!("target_agent must be {}", Agent::choices())))?;
    let deadline = call.deadline(request.wait_seconds, order.config.default_wait_seconds);
    let mut placed = Placed::new(call, order, &creator, Via::Dispatch);
    let id = placed.order.task_id.clone();

    let ready = match placed.judge_run(agent).await {
        Ok(permit) => placed
            .stand_by(agent, permit)
            .await?
            .map_err(|message| Unavailable { failure: Failure::CliUnavailable, message }),
        Err(Refusal::Unavailable(unavailable)) => Err(unavailable),
        Err(Refusal::Denied(error)) => return Err(placed.reject(error).await),
        Err(Refusal::NeedsApproval(path, reason)) => {
            return record(call, &id, |db| placed.insert_unapproved(db, &path, reason)).await;
        }
    };
    let ready = match ready {
        Ok(ready) => ready,
        Err(Unavailable { failure, message }) => {
            let report = Report { failure: Some(failure), ..Report::default() };
            return record(call, &id, |db| placed.insert(db, TaskStatus::Failed, Some(&message), &report)).await;
        }
    };
    call.write(|db| {
        placed.insert(db, TaskStatus::Pending, None, &Report::default())?;
        placed.start(db, &ready)
    })
    .await?;
    ready.go();
    Waiter::new(call, deadline).task(&id, |row| row.run.is_none()).await;
    tasks::report(call, &id, &creator, View::WITHOUT_PROMPT).await
}

/// Ends the call by writing a task that nothing is started for.
async fn record(call: &Call<'_>, id: &str, insert: impl Fn(&Db) -> Result<()>) -> Result<Task> {
    call.announce(|db| insert(db).and_then(|()| tasks::view(call, db.task(id, true)?, View::WITHOUT_PROMPT))).await
}

pub(super) async fn create_task(call: &Call<'_>, request: CreateTaskRequest) -> Result<Task> {
    let creator = call.act_as("created_by", request.created_by.as_deref())?;
    create(call, &creator, request, true).await
}

/// Records a task and, where it can, starts the assignee. The call ends with that if `is_last`.
pub(super) async fn create(
    call: &Call<'_>,
    creator: &Reader,
    mut request: CreateTaskRequest,
    is_last: bool,
) -> Result<Task> {
    arguments::check_text("description", &request.description)?;
    let assignee = request.assigned_to.as_deref().map(|name| arguments::identity("assigned_to", name)).transpose()?;
    let assignee = assignee.map(|id| super::notebook::agent_of_session(&id).map_or(id.clone(), str::to_owned));
    let run_options = request.take_run_options();
    let order = Order::new(call, assignee, request.description, run_options).await?;
    let target = delivery_target(&order, creator, request.deliver.unwrap_or(true));
    let mut placed = Placed::new(call, order, creator, Via::Mailbox);
    let verdict = match target {
        Ok(agent) => placed.judge_run(agent).await.map(|permit| Ok((agent, permit))),
        Err(reason) => placed.judge_folder().map(|()| Err((reason, None))),
    };
    let insert = |db: &Db| placed.insert(db, TaskStatus::Pending, None, &Report::default());
    let conclude = async |write: &(dyn Fn(&Db) -> Result<()> + Sync)| {
        let read_back = |db: &Db| {
            write(db).and_then(|()| tasks::view(call, db.task(&placed.order.task_id, false)?, View::WITHOUT_PROMPT))
        };
        call.transact(read_back, |_| is_last).await.inspect(|_| call.notebook.bell.ring())
    };
    let (task, (reason, note)) = match verdict {
        Err(Refusal::Denied(error)) => return Err(placed.reject(error).await),
        Err(Refusal::NeedsApproval(path, reason)) => {
            return conclude(&|db| placed.insert_unapproved(db, &path, reason)).await;
        }
        Err(Refusal::Unavailable(Unavailable { failure, message })) => {
            let reason = if failure == Failure::CliUnavailable {
                DeliveryReason::CliUnavailable
            } else {
                DeliveryReason::StartFailed
            };
            (conclude(&insert).await?, (reason, Some(message)))
        }
        Ok(Err(queued)) => (conclude(&insert).await?, queued),
        Ok(Ok((agent, permit))) => {
            call.write(|db| placed.require_capacity(db).and_then(|()| insert(db))).await?;
            let delivered = deliver(call, &placed, agent, permit).await;
            call.notebook.bell.ring();
            let id = &placed.order.task_id;
            let task = call.read(|db| tasks::view(call, db.task(id, true)?, View::WITHOUT_PROMPT));
            let task = task.map_err(|error| tasks::still_exists(id, &error))?;
            match delivered {
                Ok(true) => return Ok(Task { delivery: Some(Delivery::Dispatched), ..task }),
                Ok(false) => (task, (DeliveryReason::ClaimedElsewhere, None)),
                Err(cause) => (task, (DeliveryReason::StartFailed, Some(cause))),
            }
        }
    };
    Ok(Task {
        delivery: Some(Delivery::Queued),
        delivery_reason: Some(reason),
        notes: note.into_iter().collect(),
        ..task
    })
}

fn delivery_target(order: &Order, creator: &Reader, deliver: bool) -> Result<Agent, DeliveryReason> {
    match (&order.assignee, order.agent()) {
        (None, _) => Err(DeliveryReason::Unassigned),
        _ if !deliver => Err(DeliveryReason::NotRequested),
        _ if creator.is_worker => Err(DeliveryReason::NestedDelivery),
        (Some(assignee), _) if *assignee == creator.agent => Err(DeliveryReason::SelfAssigned),
        (_, agent) => agent.ok_or(DeliveryReason::AgentNotDispatchable),
    }
}

/// Starts a pending task. False if a claim came first. The row exists, so no failure may hide its id from the caller.
async fn deliver(call: &Call<'_>, placed: &Placed<'_>, agent: Agent, permit: Permit) -> Result<bool, String> {
    let ready = placed.stand_by(agent, permit).await.map_err(|error| error.to_string())??;
    let won = call.write(|db| placed.start(db, &ready)).await.map_err(|error| error.to_string())?;
    if won {
        ready.go();
    }
    Ok(won)
}
