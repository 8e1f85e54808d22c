//! Deleting old history, so that it can no longer be read in the notebook's file either.

use std::time::{Duration, UNIX_EPOCH};

use camino::Utf8PathBuf;

use crate::changes::prune_pools;
use crate::ops::call::Call;
use crate::ops::tasks::changes;
use crate::run::RunFolder;
use crate::store::{self, Db, Prunable};
use crate::{Error, Result, files, now};

const DEFAULT_DAYS: f64 = 30.0;
const DAY_MS: f64 = 86_400_000.0;
/// Few enough rows not to keep other writers waiting.
const PRUNE_BATCH: u64 = 2000;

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

pub(in crate::ops) async fn prune(call: &Call<'_>, request: PruneRequest) -> Result<Pruned> {
    let days = request.older_than_days.unwrap_or(DEFAULT_DAYS);
    if days.is_nan() || days < 0.0 {
        return Err(Error::invalid_input("older_than_days must be 0 or more"));
    }
    let cutoff = now().saturating_sub((days * DAY_MS) as i64);
    call.settle_ended_runs().await?;
    if request.dry_run == Some(true) {
        return count_old_rows(call, cutoff).await;
    }

    changes::prune_empty_worktrees(call, cutoff).await?;
    let pruned = Pruned {
        tasks: delete_old_rows(call, Prunable::Tasks, cutoff).await?,
        messages: delete_old_rows(call, Prunable::Messages, cutoff).await?,
        audit_entries: delete_old_rows(call, Prunable::AuditEntries, cutoff).await?,
        events: delete_old_rows(call, Prunable::Events, cutoff).await?,
    };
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

async fn count_old_rows(call: &Call<'_>, cutoff: i64) -> Result<Pruned> {
    let count_all = move |db: &Db| {
        let count = |rows| db.count_older(rows, cutoff, u64::MAX);
        Ok(Pruned {
            tasks: count(Prunable::Tasks)?,
            messages: count(Prunable::Messages)?,
            audit_entries: count(Prunable::AuditEntries)?,
            events: count(Prunable::Events)?,
        })
    };
    call.search(u64::MAX, count_all).await
}

/// Gives how many there were.
async fn delete_old_rows(call: &Call<'_>, rows: Prunable, cutoff: i64) -> Result<u64> {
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
        Some(run) => files::remove_tree(run.path()),
        None => std::fs::remove_file(output_file).and(std::fs::remove_file(format!("{output_file}.err"))),
    };
}
