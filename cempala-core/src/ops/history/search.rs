//! Past tasks, the audit log, and what runs have used.

use crate::ops::call::{Call, arguments};
use crate::store::{AuditFilter, TaskFilter};
use crate::{AgentUsage, AuditEntry, Result, TaskStatus, TaskSummary};

const DEFAULT_LIMIT: u32 = 50;

request! {
    /// The arguments of [`Cempala::list_tasks`](crate::Cempala::list_tasks).
    pub struct ListTasksRequest {
        required {}
        optional {
            /// Only tasks with this status.
            status: TaskStatus,
            /// Only tasks that this agent created or was assigned.
            agent: String,
            /// At most this many; by default 50.
            limit: u32,
            /// Only the tasks whose worktrees wait to be applied or discarded. The other filters then play no part.
            not_applied: bool,
        }
    }
}

request! {
    /// The arguments of [`Cempala::audit_log`](crate::Cempala::audit_log).
    pub struct AuditLogRequest {
        required {}
        optional {
            /// Only calls made as this agent.
            agent: String,
            /// Only calls of this operation.
            tool: String,
            /// Only calls about this task.
            task_id: String,
            /// Only calls from this time on, in Unix milliseconds.
            since: i64,
            /// Only calls that were refused.
            errors_only: bool,
            /// Only entries older than the one with this id, for paging.
            before: i64,
            /// At most this many; by default 50.
            limit: u32,
        }
    }
}

request! {
    /// The arguments of [`Cempala::usage`](crate::Cempala::usage).
    pub struct UsageRequest {
        required {}
        optional {
            /// Count from the UTC day that holds this time, in Unix milliseconds; by default, everything.
            since: i64,
        }
    }
}

pub(in crate::ops) async fn list_tasks(call: &Call<'_>, request: ListTasksRequest) -> Result<Vec<TaskSummary>> {
    let agent = arguments::optional_identity("agent", request.agent.as_deref())?;
    let filter = TaskFilter { status: request.status, agent, limit: request.limit.unwrap_or(DEFAULT_LIMIT) };
    call.settle_ended_runs().await?;
    if request.not_applied == Some(true) {
        return call.read(|db| db.not_applied());
    }
    // The search can be long, so it does not hold the write lock.
    call.search(filter.limit.into(), move |db| db.list_tasks(&filter)).await
}

pub(in crate::ops) async fn audit_log(call: &Call<'_>, request: AuditLogRequest) -> Result<Vec<AuditEntry>> {
    let me = call.me()?;
    let limit = request.limit.unwrap_or(DEFAULT_LIMIT);
    call.search(limit.into(), move |db| {
        db.audit_entries(&AuditFilter {
            agent: arguments::optional_identity("agent", request.agent.as_deref())?,
            tool: request.tool.as_deref(),
            task_id: request.task_id.as_deref().map(|id| db.task_id(&me, id)).transpose()?,
            since: request.since,
            errors_only: request.errors_only.unwrap_or(false),
            before: request.before,
            limit,
        })
    })
    .await
}

pub(in crate::ops) async fn usage(call: &Call<'_>, request: UsageRequest) -> Result<Vec<AgentUsage>> {
    call.finish(|db| db.usage_since(request.since.unwrap_or(0))).await
}
