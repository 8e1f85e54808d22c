//! Applying a task's changes, and taking them back.

use std::sync::atomic::Ordering;

use camino::{Utf8Path, Utf8PathBuf};

use super::lifecycle::{self, TaskPage};
use crate::changes::{Shelf, Transfer, TransferLock, WorktreeChanges};
use crate::config::Config;
use crate::error::IoContext;
use crate::ops::call::Call;
use crate::ops::workspace::reserve::describe;
use crate::policy::{self, Boundary, Place, Proposal, Refusal};
use crate::repo::{Workspace, Worktree};
use crate::run::RunFolder;
use crate::store::{Db, TaskRow};
use crate::written::Written;
use crate::{Access, ChangesState, Error, Options, Result, Task, files, text};

request! {
    /// The arguments of [`Cempala::apply_task`](crate::Cempala::apply_task).
    pub struct ApplyTaskRequest {
        required {
            /// A task that ran in a worktree, or one that was undone.
            #[schemars(description = "")]
            task_id: String,
        }
        optional {
            /// Only say what would change, or what conflicts.
            #[schemars(description = "")]
            dry_run: bool,
        }
    }
}

request! {
    /// The arguments of [`Cempala::undo_task`](crate::Cempala::undo_task).
    pub struct UndoTaskRequest {
        required {
            /// A task that has ended.
            #[schemars(description = "")]
            task_id: String,
        }
        optional {
            /// Only say what would change, or what conflicts.
            #[schemars(description = "")]
            dry_run: bool,
        }
    }
}

/// Where a task worked.
#[derive(Clone)]
enum Workplace {
    Folder(Shelf),
    Worktree { root: Utf8PathBuf, folder: Utf8PathBuf, origin: Utf8PathBuf },
}

pub(in crate::ops) async fn apply_task(call: &Call<'_>, request: ApplyTaskRequest) -> Result<Task> {
    bring_to(call, &request.task_id, ChangesState::Applied, request.dry_run.unwrap_or(false)).await
}

pub(in crate::ops) async fn undo_task(call: &Call<'_>, request: UndoTaskRequest) -> Result<Task> {
    bring_to(call, &request.task_id, ChangesState::Undone, request.dry_run.unwrap_or(false)).await
}

async fn bring_to(call: &Call<'_>, id: &str, wanted: ChangesState, is_dry: bool) -> Result<Task> {
    if call.cempala.caller().read_only {
        return Err(Error::forbidden("this session is read-only, so it cannot apply or undo changes; ask the user to"));
    }
    let me = call.me()?;
    let id = call.read(|db| db.task_id(&me, id))?;
    let (lock, resumed) = take_lock(call).await?;
    let notes = match resumed {
        Some(transfer) if transfer.state == wanted && transfer.task_ids.contains(&id) => transfer.notes,
        _ => transfer(call, lock, &id, wanted, is_dry).await?,
    };
    let mut row = call.finish(|db| db.task_with_text(&id)).await?;
    row.report.notes = notes;
    lifecycle::page_of(call, row, TaskPage::WITHOUT_PROMPT)
}

/// Gives what the caller should be told.
async fn transfer(
    call: &Call<'_>,
    lock: TransferLock,
    id: &str,
    wanted: ChangesState,
    is_dry: bool,
) -> Result<Vec<String>> {
    let row = call.write(|db| db.task_row(id)).await?;
    if row.run.is_some() {
        return Err(Error::invalid_state(format!(
            "task {id} is still running; wait for it with check_task, or cancel it"
        )));
    }
    let place = Workplace::of(&row, call.options()).ok_or_else(|| nothing_kept(&row))?;
    if let Workplace::Worktree { root, .. } = &place {
        call.read(|db| refuse_while_worked_in(db, root))?;
    }
    let state = row.report.changes.as_ref().ok_or_else(|| nothing_kept(&row))?.state;
    if state == wanted {
        return Err(Error::invalid_state(format!("the changes of task {id} are {state} already")));
    }
    let Some(mut transfer) = plan(call, &row, place, state, wanted).await? else { return Err(nothing_kept(&row)) };
    let files = transfer.files();
    if !files.is_empty() || transfer.moves_head() {
        call.read(|db| refuse_others_work(call, db, &transfer, &files))?;
    }
    if is_dry {
        transfer.notes.insert(0, dry_run_note(&transfer, &files));
        return Ok(transfer.notes);
    }
    let make = move |options: &_| {
        transfer.make(&lock, options)?;
        Ok((lock, transfer))
    };
    let (lock, transfer) = call.cempala.blocking(make).await?;
    record(call, &lock, &transfer).await?;
    Ok(transfer.notes)
}

impl Workplace {
    fn of(row: &TaskRow, options: &Options) -> Option<Self> {
        let folder = Utf8PathBuf::from(&row.task.cwd);
        if let Some(origin) = row.report.terms.as_ref()?.origin.clone() {
            return Some(Self::Worktree { root: Worktree::of_task(&folder, options)?.path, folder, origin });
        }
        let run = RunFolder::of_output(row.task.output_file.as_ref()?)?;
        Some(Self::Folder(Shelf::of_run(run.path())))
    }
}

async fn plan(
    call: &Call<'_>,
    row: &TaskRow,
    place: Workplace,
    state: ChangesState,
    wanted: ChangesState,
) -> Result<Option<Transfer>> {
    let id = row.task.task_id.clone();
    let approvals = call.read(|db| db.approvals())?;
    let sharing = call.read(|db| db.not_applied_in(&row.task.cwd))?;
    let plan = move |options: &Options| {
        let (root, folder, origin) = match place {
            Workplace::Folder(shelf) => return Transfer::reversal(shelf, &id, wanted, options),
            Workplace::Worktree { root, folder, origin } => (root, folder, origin),
        };
        if wanted == ChangesState::Applied {
            let config = Config::load(options)?;
            let target = origin.join(folder.strip_prefix(&root).unwrap_or(Utf8Path::new("")));
            allow_writing(&files::resolve(&target), &Boundary::new(options, &config, approvals), options)?;
        }
        if state != ChangesState::NotApplied {
            return Transfer::reversal(WorktreeChanges::shelf(&root, options), &id, wanted, options);
        }
        let Some(changes) = WorktreeChanges::find(&root, options)? else {
            return Err(Error::invalid_state(format!(
                "the worktree {root} has been removed; the task's diff is still there"
            )));
        };
        Transfer::of_worktree(changes, &folder, &origin, sharing, wanted, options).map(Some)
    };
    call.cempala.blocking(plan).await
}

/// A worker's files may go only where a worker could have written them itself.
fn allow_writing(folder: &Utf8Path, boundary: &Boundary, options: &Options) -> Result<()> {
    let proposal = Proposal {
        prompt: "",
        cwd: folder,
        place: Place::Folder,
        access: Access::Write,
        writable_folders: &[],
        readable_folders: &[],
        attachments: &[],
        caller_is_read_only: false,
    };
    match policy::judge(&proposal, boundary) {
        Ok(_) => Written::record(options, [folder]).at("write", Written::path(options)),
        Err(Refusal::Denied(error)) => Err(error),
        Err(Refusal::NeedsApproval(unapproved)) => Err(Error::forbidden(unapproved.explain())),
    }
}

fn nothing_kept(row: &TaskRow) -> Error {
    let is_read_only = row.report.terms.as_ref().is_some_and(|terms| terms.access == Access::ReadOnly);
    let reason = match &row.report.worktree {
        _ if row.task.output_file.is_none() => "Cempala started no agent for it".into(),
        Some(worktree) => format!("use git on its branch {}", worktree.branch),
        None if is_read_only => "it was read-only".into(),
        None => "its agent never started, it is older than this version, or its notes say why".to_owned(),
    };
    Error::invalid_state(format!("no changes were kept of task {}: {reason}", row.task.task_id))
}

/// A running worker could swap a folder for a symlink under us, and would get these changes counted as its own.
fn refuse_while_worked_in(db: &Db, folder: &Utf8Path) -> Result<()> {
    for (id, _) in db.runs()? {
        let TaskRow { task, report, .. } = db.task_row(&id)?;
        let Some(terms) = report.terms.filter(|terms| terms.access == Access::Write || terms.origin.is_some()) else {
            continue;
        };
        let mut written = terms.writable_folders.iter().map(Utf8PathBuf::as_path).chain([task.cwd.as_ref()]);
        if written.any(|other| files::contains(other, folder) || files::contains(folder, other)) {
            return Err(Error::busy(format!(
                "task {id} is working in {folder}, so nothing was changed; wait for it with check_task, or cancel it"
            )));
        }
    }
    Ok(())
}

fn refuse_others_work(call: &Call, db: &Db, transfer: &Transfer, files: &[String]) -> Result<()> {
    let root = transfer.root();
    refuse_while_worked_in(db, root)?;
    let workspace = Workspace::of(root);
    let me = call.me()?;
    let mut reserved = db.reservations(&workspace.id)?;
    reserved.retain(|held| held.session_id != me.session);
    if reserved.is_empty() {
        return Ok(());
    }
    // Reservations name files from the top of the workspace.
    let names: Vec<_> = match workspace.name_of(root) {
        Some(above) if above != "." => files.iter().map(|file| format!("{above}/{file}")).collect(),
        _ => files.to_vec(),
    };
    match reserved.iter().find(|held| names.iter().any(|name| held.overlaps(name))) {
        Some(held) => Err(Error::conflict(format!("{}. Nothing was changed: ask with send_message", describe(held)))),
        None => Ok(()),
    }
}

fn dry_run_note(transfer: &Transfer, files: &[String]) -> String {
    let mut steps = Vec::new();
    if !files.is_empty() {
        steps.push(format!("change {}", text::listed(files.iter().cloned())));
    }
    if transfer.moves_head() {
        steps.push("move HEAD".into());
    }
    if transfer.removes_a_worktree() {
        steps.push("remove the worktree".into());
    }
    if steps.is_empty() {
        steps.push("change no file".into());
    }
    format!("This was a dry run. There is no conflict, and it would {}.", steps.join(", and "))
}

/// Lets no call see a folder that a killed undo or apply left half changed. Those two finish it themselves.
pub(in crate::ops) async fn finish_abandoned(call: &Call<'_>, operation: &str) {
    let has_failed = &call.notebook.has_failed_to_resume;
    if ["apply_task", "undo_task"].contains(&operation) || has_failed.load(Ordering::Relaxed) {
        return;
    }
    if TransferLock::is_abandoned(call.options())
        && let Err(error) = take_lock(call).await
    {
        tracing::warn!(%error, "an undo or apply is half done");
        has_failed.store(true, Ordering::Relaxed);
    }
}

/// Waits for other transfers, and finishes the one that a killed process left, if any.
async fn take_lock(call: &Call<'_>) -> Result<(TransferLock, Option<Transfer>)> {
    let take = |options: &Options| {
        let lock = TransferLock::take(options)?;
        let mut unfinished = lock.unfinished()?;
        if let Some(transfer) = &mut unfinished {
            transfer.resume(options)?;
        }
        Ok((lock, unfinished))
    };
    let (lock, resumed) = call.cempala.blocking(take).await?;
    if let Some(transfer) = &resumed {
        record(call, &lock, transfer).await?;
    }
    Ok((lock, resumed))
}

async fn record(call: &Call<'_>, lock: &TransferLock, transfer: &Transfer) -> Result<()> {
    call.write(|db| db.set_changes_state(&transfer.task_ids, transfer.state)).await?;
    lock.end()
}

/// Removes the worktrees of tasks that ended before `cutoff`, where they hold nothing. Their tasks can then be pruned.
pub(in crate::ops) async fn prune_empty_worktrees(call: &Call<'_>, cutoff: i64) -> Result<()> {
    let waiting = call.read(|db| db.not_applied())?;
    if waiting.is_empty() {
        return Ok(());
    }
    let _turn = take_lock(call).await?;
    let mut folders: Vec<_> = waiting.iter().map(|task| &task.cwd).collect();
    folders.sort_unstable();
    folders.dedup();
    for folder in folders {
        let sharing: Vec<_> = waiting.iter().filter(|task| task.cwd == *folder).collect();
        let is_old = sharing.iter().all(|task| task.completed_at.is_some_and(|at| at < cutoff));
        let row = call.read(|db| db.task_row(&sharing[0].task_id))?;
        let Some(Workplace::Worktree { root, origin, .. }) = Workplace::of(&row, call.options()) else { continue };
        if !is_old || call.read(|db| refuse_while_worked_in(db, &root)).is_err() {
            continue;
        }
        if call.cempala.blocking(move |options| Ok(remove_if_empty(&root, &origin, options))).await? {
            let ids: Vec<_> = sharing.iter().map(|task| task.task_id.clone()).collect();
            call.write(|db| db.set_changes_state(&ids, ChangesState::Undone)).await?;
        }
    }
    Ok(())
}

/// True if it is gone. One that the user removed keeps its branch.
fn remove_if_empty(root: &Utf8Path, origin: &Utf8Path, options: &Options) -> bool {
    match WorktreeChanges::find(root, options) {
        Ok(Some(changes)) => changes.record.is_empty() && WorktreeChanges::remove(root, origin, options).is_ok(),
        Ok(None) => {
            WorktreeChanges::forget(root, options);
            true
        }
        Err(_) => false,
    }
}
