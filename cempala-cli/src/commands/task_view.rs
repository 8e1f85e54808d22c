//! Tasks, worded for people.

use std::borrow::Cow;

use camino::Utf8Path;
use cempala_core::{Access, Enforcement, Options, Progress, Task, TaskStatus, TaskSummary, Usage};
use cempala_core::{Attempt, Changes, ChangesState, Failure, Verification, VerificationStatus};

use crate::terminal::{Column, Exit, Page, Span, count, for_people, time};

const MARGIN: usize = 9;
/// How many files [`outcome`] lists when a run ends, and how many for `cempala show`.
pub const FILES_IN_BRIEF: usize = 12;
pub const ALL_FILES: usize = usize::MAX;

pub fn short_task_id(id: &str) -> &str {
    &id[..id.floor_char_boundary(8)]
}

/// A path with `~` for home.
pub fn tilde(path: &str, options: &Options) -> String {
    match Utf8Path::new(path).strip_prefix(&options.home) {
        Ok(below) if below.as_str().is_empty() => "~".into(),
        Ok(below) => Utf8Path::new("~").join(below).into(),
        Err(_) => path.into(),
    }
}

pub fn exit(task: &Task) -> Exit {
    match task.status {
        TaskStatus::Completed => Exit::Done,
        TaskStatus::NeedsApproval | TaskStatus::Rejected => Exit::Refused,
        _ => Exit::Failed,
    }
}

/// Whether a task has completed, or still may.
pub fn is_going_well(status: TaskStatus) -> bool {
    status == TaskStatus::Completed || status.is_in_flight()
}

pub fn status(status: TaskStatus) -> Span {
    match status {
        TaskStatus::Completed => Span::good(status.as_str()),
        TaskStatus::Failed | TaskStatus::Rejected => Span::bad(status.as_str()),
        TaskStatus::Running | TaskStatus::Claimed => Span::active(status.as_str()),
        TaskStatus::Pending | TaskStatus::NeedsApproval => Span::warning(status.as_str()),
        _ => Span::dim(status.as_str()),
    }
}

pub fn activity<'a>(task: &TaskSummary, activities: &'a [Progress]) -> Option<&'a str> {
    let progress = activities.iter().find(|progress| progress.task_id.as_ref() == Some(&task.task_id));
    progress.map(|progress| progress.activity.as_str())
}

/// A task that has an activity gets a second row for it.
pub fn table(page: &mut Page, tasks: &[TaskSummary], activities: &[Progress]) {
    let mut rows = Vec::new();
    for task in tasks {
        rows.push([
            Span::dim(short_task_id(&task.task_id)),
            status(task.status),
            Span::plain(task.created_by.as_deref().unwrap_or("-")),
            Span::plain(task.assigned_to.as_deref().unwrap_or("-")),
            Span::dim(time::distance(task.created_at)),
            Span::plain(task.description.trim()),
        ]);
        if let Some(activity) = activity(task, activities) {
            let empty = Span::default;
            rows.push([empty(), empty(), empty(), empty(), empty(), Span::active(format!("↳ {activity}"))]);
        }
    }
    let columns = [
        Column::whole("TASK"),
        Column::whole("STATUS"),
        Column::text("FROM", 11),
        Column::text("TO", 11),
        Column::number("AGE"),
        Column::text("PROMPT", 20),
    ];
    page.table(columns, rows);
}

pub fn field(page: &mut Page, label: &str, text: &str) {
    page.fact(Span::dim(label), MARGIN, text);
}

/// Such as "completed · codex · 12s · task 1a2b3c4d".
pub fn headline(page: &mut Page, task: &Task) {
    let facts =
        [who_did(task), task.duration_ms.map(time::duration), Some(format!("task {}", short_task_id(&task.task_id)))];
    page.line(status_and_facts(task.status, task.failure, facts));
}

/// Its agent, or for a review each one that answered.
fn who_did(task: &Task) -> Option<String> {
    let mut reviewers = Vec::new();
    if task.findings.is_some() {
        let answered = task.attempts.iter().filter(|attempt| attempt.status == TaskStatus::Completed);
        reviewers.extend(answered.filter_map(|attempt| attempt.agent).map(String::from));
        reviewers.dedup();
    }
    if reviewers.is_empty() { task.assigned_to.clone() } else { Some(reviewers.join(", ")) }
}

/// Its answer, or why it failed. The first line of a failure is Cempala's, and the rest is what the agent had said.
pub fn result(task: &Task) -> Option<Cow<'_, str>> {
    let result = task.result.as_deref()?;
    if task.status != TaskStatus::Failed {
        return Some(result.into());
    }
    let (reason, rest) = result.split_at(result.find('\n').unwrap_or(result.len()));
    Some((for_people(reason) + rest).into())
}

/// The status, why the task failed if it did, and then those of `facts` that are known.
pub fn status_and_facts(
    task_status: TaskStatus,
    failure: Option<Failure>,
    facts: impl IntoIterator<Item = Option<String>>,
) -> Vec<Span> {
    let mut line = vec![status(task_status)];
    if let Some(failure) = failure {
        line.push(Span::bad(format!(" ({failure})")));
    }
    for fact in facts.into_iter().flatten() {
        line.extend([Span::dim(" · "), Span::plain(fact)]);
    }
    line
}

/// What confined the run, what it did, and what is left to do.
pub fn outcome(page: &mut Page, task: &Task, options: &Options, most_files: usize) {
    if let Some(enforcement) = task.access_enforcement {
        let access = if task.access == Some(Access::ReadOnly) { "read-only" } else { "write in its folder" };
        guarantee(page, "access", access, enforcement);
    }
    match task.network_enforcement {
        Some(Enforcement::Allowed) => field(page, "network", "allowed"),
        Some(enforcement) => guarantee(page, "network", "off", enforcement),
        None => {}
    }
    // Reviewers work at once, and the headline names them.
    let is_smooth_review =
        task.findings.is_some() && task.attempts.iter().all(|attempt| attempt.status == TaskStatus::Completed);
    if !task.attempts.is_empty() && !is_smooth_review {
        field(page, "attempts", &task.attempts.iter().map(attempt).collect::<Vec<_>>().join(", "));
    }
    if let Some(check) = &task.verification {
        verification(page, check);
    }
    if let Some(usage) = &task.usage {
        field(page, "tokens", &tokens(usage));
    }
    let has_worktree = task.changes.as_ref().is_none_or(|changes| changes.state == ChangesState::NotApplied);
    if has_worktree && let Some(worktree) = &task.worktree {
        field(page, "worktree", &tilde(&worktree.path, options));
        field(page, "branch", &worktree.branch);
    }
    match task.changed_files.as_deref() {
        Some([]) => field(page, "changed", "no files"),
        Some(files) => list(page, Span::dim("changed"), files, most_files),
        None => {}
    }
    if let Some(changes) = &task.changes {
        what_changed(page, changes, short_task_id(&task.task_id), most_files);
    }
    list(page, Span::warning("reserved"), &task.reserved_files_changed, most_files);

    let home = format!(" {}/", options.home);
    let reword = |words: &String| for_people(words).replace(&home, " ~/");
    let denied = task.denied_actions.as_deref().unwrap_or_default();
    list(page, Span::warning("denied"), &denied.iter().map(reword).collect::<Vec<_>>(), most_files);
    let denied_and_shown = &denied[..denied.len().min(most_files)];
    for note in task.notes.iter().filter(|note| !repeats_a_denial(note, denied_and_shown)) {
        page.field(Span::warning("note"), MARGIN, &reword(note));
    }
}

/// What the sandbox stopped is told beside the denied action, and again as a sentence among the notes.
pub fn repeats_a_denial(note: &str, denied_actions: &[String]) -> bool {
    let as_clause = note.trim_end_matches('.').to_lowercase();
    denied_actions.iter().any(|action| action.to_lowercase().contains(&as_clause))
}

/// Such as "1 added, 2 modified, +10 -3, 1 commit". Empty where nothing changed.
pub fn changes_in_brief(changes: &Changes) -> String {
    let files = [(changes.added, "added"), (changes.modified, "modified"), (changes.deleted, "deleted")];
    let mut parts: Vec<_> = files.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
    if changes.insertions + changes.deletions > 0 {
        parts.push(format!("+{} -{}", changes.insertions, changes.deletions));
    }
    if !changes.commits.is_empty() {
        parts.push(count(changes.commits.len(), "commit"));
    }
    parts.join(", ")
}

pub fn changed_something(changes: &Changes) -> bool {
    !changes_in_brief(changes).is_empty() || !changes.ignored.is_empty()
}

fn what_changed(page: &mut Page, changes: &Changes, id: &str, most_files: usize) {
    let brief = changes_in_brief(changes);
    if !brief.is_empty() {
        field(page, "", &brief);
    }
    if !changes.not_covered.is_empty() {
        field(page, "", &format!("not covered by undo: {}", changes.not_covered.join(", ")));
    }
    list(page, Span::dim("ignored"), &changes.ignored, most_files);
    match changes.state {
        ChangesState::NotApplied => {
            field(page, "next", &format!("cempala diff {id}, then cempala apply {id} or cempala undo {id}"));
        }
        _ if !changed_something(changes) => {}
        ChangesState::Undone => field(page, "undone", &format!("cempala apply {id} brings the changes back")),
        _ => field(page, "next", &format!("cempala diff {id}, or cempala undo {id}")),
    }
}

/// Such as "codex", "codex (timeout)" or "check (failed)".
fn attempt(attempt: &Attempt) -> String {
    let who = attempt.agent.as_ref().map_or("check", |agent| agent.as_str());
    match (attempt.failure, attempt.agent) {
        (Some(failure), Some(_)) => format!("{who} ({failure})"),
        _ if attempt.status != TaskStatus::Completed => format!("{who} ({})", attempt.status),
        _ => who.to_owned(),
    }
}

fn verification(page: &mut Page, check: &Verification) {
    let text = format!("{}: {}", check.status, check.command);
    match check.status {
        VerificationStatus::Passed => page.field(Span::good("check"), MARGIN, &text),
        VerificationStatus::Failed => {
            page.field(Span::bad("check"), MARGIN, &text);
            page.quote(&check.output);
        }
        _ => page.field(Span::warning("check"), MARGIN, &text),
    }
}

fn guarantee(page: &mut Page, label: &str, asked: &str, enforcement: Enforcement) {
    let caveat = match enforcement {
        Enforcement::Sandboxed | Enforcement::Allowed => {
            return field(page, label, &format!("{asked} ({enforcement})"));
        }
        Enforcement::Partial => "see the note",
        Enforcement::ToolsOnly => "the system does not enforce it",
        _ => "nothing enforces it",
    };
    page.field(Span::warning(label), MARGIN, &format!("{asked} ({enforcement}: {caveat})"));
}

fn tokens(usage: &Usage) -> String {
    let cached = match usage.cached_input_tokens {
        0 => String::new(),
        cached => format!(" ({} cached)", amount(cached)),
    };
    let cost = usage.cost_usd.map(|cost| format!(", {}", dollars(cost))).unwrap_or_default();
    format!("{} in{cached}, {} out{cost}", amount(usage.input_tokens), amount(usage.output_tokens))
}

/// Such as `950`, `12.3k` or `4.5M`.
pub fn amount(number: u64) -> String {
    match number {
        ..10_000 => number.to_string(),
        10_000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.01 { "<$0.01".into() } else { format!("${cost:.2}") }
}

/// One item a line. A line end inside an item must not make two of it.
fn list(page: &mut Page, label: Span, items: &[String], most: usize) {
    let mut lines: Vec<_> = items.iter().take(most).map(|item| item.replace('\n', "\\n")).collect();
    if items.len() > most {
        lines.push(format!("and {}, which `cempala show` lists", count(items.len() - most, "other")));
    }
    if !lines.is_empty() {
        page.field(label, MARGIN, &lines.join("\n"));
    }
}
