//! Reading and pruning the notebook's history.

use std::time::{Duration, UNIX_EPOCH};

use camino::Utf8PathBuf;

use super::call::{Call, arguments};
use super::tasks::changes;
use crate::changes::prune_pools;
use crate::run::RunFolder;
use crate::store::{self, AuditFilter, Prunable, TaskFilter};
use crate::{AgentUsage, AuditEntry, Error, Result, TaskStatus, TaskSummary, files, now};

const DEFAULT_LIMIT: u32 = 50;

/// Few enough rows not to keep other writers waiting.
const PRUNE_BATCH: u64 = 2000;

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

request! {
    /// The arguments of [`Cempala::prune`](crate::Cempala::prune).
    pub struct PruneRequest {
        required {}
        optional {
            /// Delete what is older than this; by default 30.
            older_than_days: f64,
            /// Only count.
            dry_run: bool,
        }
    }
}

record! {
    /// How much was deleted, or would be.
    pub struct Pruned {
        /// Finished tasks, with their output and snapshots.
        pub tasks: u64,
        /// Messages that were read and owe nothing.
        pub messages: u64,
        /// Entries of the audit log.
        pub audit_entries: u64,
        /// Events of `status`.
        pub events: u64,
    }
}

fn agent_filter(agent: Option<&str>) -> Result<Option<String>> {
    agent.map(|name| arguments::identity("agent", name)).transpose()
}

pub(super) async fn list_tasks(call: &Call<'_>, request: ListTasksRequest) -> Result<Vec<TaskSummary>> {
    let agent = agent_filter(request.agent.as_deref())?;
    let filter = TaskFilter { status: request.status, agent, limit: request.limit.unwrap_or(DEFAULT_LIMIT) };
    call.settle_ended_runs().await?;
    if request.not_applied == Some(true) {
        return call.read(|db| db.not_applied());
    }
    // The search can be long, so it does not hold the write lock.
    call.search(filter.limit.into(), move |db| db.list_tasks(&filter)).await
}

pub(super) async fn audit_log(call: &Call<'_>, request: AuditLogRequest) -> Result<Vec<AuditEntry>> {
    let me = call.me()?;
    let limit = request.limit.unwrap_or(DEFAULT_LIMIT);
    call.search(limit.into(), move |db| {
        db.audit_entries(&AuditFilter {
            agent: agent_filter(request.agent.as_deref())?,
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

pub(super) async fn usage(call: &Call<'_>, request: UsageRequest) -> Result<Vec<AgentUsage>> {
    call.finish(|db| db.usage_since(request.since.unwrap_or(0))).await
}

pub(super) async fn prune(call: &Call<'_>, request: PruneRequest) -> Result<Pruned> {
    let days = request.older_than_days.unwrap_or(30.0);
    if days.is_nan() || days < 0.0 {
        return Err(Error::invalid_input("older_than_days must be 0 or more"));
    }
    let cutoff = now().saturating_sub((days * 86_400_000.0) as i64);
    let is_dry = request.dry_run.unwrap_or(false);
    call.settle_ended_runs().await?;
    if !is_dry {
        changes::prune_empty_worktrees(call, cutoff).await?;
    }
    let pruned = Pruned {
        tasks: prune_rows(call, Prunable::Tasks, cutoff, is_dry).await?,
        messages: prune_rows(call, Prunable::Messages, cutoff, is_dry).await?,
        audit_entries: prune_rows(call, Prunable::AuditEntries, cutoff, is_dry).await?,
        events: prune_rows(call, Prunable::Events, cutoff, is_dry).await?,
    };
    if is_dry {
        return Ok(pruned);
    }
    let prune_snapshots = move |options: &_| {
        prune_pools(UNIX_EPOCH + Duration::from_millis(cutoff.max(0).unsigned_abs()), options);
        Ok(())
    };
    call.cempala.blocking(prune_snapshots).await?;
    if call.search(u64::MAX, move |db| db.has_old_event_text(cutoff)).await? {
        mark_for_compaction(call);
        call.write(|db| db.erase_old_event_text(cutoff)).await?;
    }
    if call.read(|db| db.logs_begin_before(cutoff))? {
        call.write(|db| db.find_where_logs_begin()).await?;
    }
    let has_deleted = pruned.tasks + pruned.messages + pruned.audit_entries + pruned.events > 0;
    if has_deleted || compaction_mark(call).exists() {
        compact(call).await?;
    }
    Ok(pruned)
}

/// A file that says that the notebook holds deleted text, so that the next prune finishes one that was cut short.
fn compaction_mark(call: &Call) -> Utf8PathBuf {
    call.options().state_dir.join("compaction-due")
}

fn mark_for_compaction(call: &Call) {
    let _a_full_disk_must_not_stop_a_prune = files::private_file().open(compaction_mark(call));
}

async fn compact(call: &Call<'_>) -> Result<()> {
    let notebook = call.notebook.config.db_path.clone();
    call.cempala.blocking(move |_| store::compact(&notebook)).await.map_err(|error| {
        let message = format!("old history was deleted, but can be read in the file until prune is run again: {error}");
        let refusal = if matches!(error, Error::Busy { .. }) { Error::busy(message) } else { Error::storage(message) };
        refusal.caused_by(error)
    })?;
    let _never_made = std::fs::remove_file(compaction_mark(call));
    Ok(())
}

async fn prune_rows(call: &Call<'_>, rows: Prunable, cutoff: i64, is_dry: bool) -> Result<u64> {
    if is_dry {
        return call.search(u64::MAX, move |db| db.count_older(rows, cutoff, u64::MAX)).await;
    }
    let mut deleted = 0;
    loop {
        // Counted first, so that the write ends at the last old row and not at the end of the table.
        let due = call.read(|db| db.count_older(rows, cutoff, PRUNE_BATCH))?;
        if due == 0 {
            return Ok(deleted);
        }
        mark_for_compaction(call);
        let outputs = call.write(|db| db.delete_older(rows, cutoff, due)).await?;
        deleted += outputs.len() as u64;
        let remove = move |_: &_| {
            outputs.iter().flatten().for_each(|file| remove_output(file));
            Ok(())
        };
        call.cempala.blocking(remove).await?;
        // Leaves the lock free long enough for a waiting writer to take it.
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

/// A run's folder, or the two loose files that Cempala 0.5 left.
fn remove_output(output_file: &str) {
    let _already_gone = match RunFolder::of_output(output_file) {
        Some(run) => crate::files::remove_tree(run.path()),
        None => std::fs::remove_file(output_file).and(std::fs::remove_file(format!("{output_file}.err"))),
    };
}
