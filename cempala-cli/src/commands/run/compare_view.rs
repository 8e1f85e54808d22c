//! The results of several agents, side by side, for the person to choose from.

use cempala_core::{ChangesState, Task, VerificationStatus};

use crate::commands::task_view::{self, short_task_id};
use crate::terminal::{Column, Page, Span, count, for_people, time};

pub fn describe(page: &mut Page, tasks: &[Task]) {
    for task in tasks {
        if let Some(answer) = task_view::result(task).filter(|answer| !answer.trim().is_empty()) {
            page.line([Span::bold(agent(task)), Span::dim(format!(" · task {}", short_task_id(&task.task_id)))]);
            page.quote(&answer);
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
pub fn remarks(page: &mut Page, tasks: &[Task]) {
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

fn remarks_on(task: &Task) -> Vec<String> {
    let denied = task.denied_actions.as_deref().unwrap_or_default();
    let notes = task.notes.iter().filter(|note| !task_view::repeats_a_denial(note, denied));
    let mut remarks: Vec<_> = notes.map(|note| for_people(note)).collect();
    remarks.extend(denied.iter().map(|action| format!("Denied: {}", for_people(action))));
    remarks
}

fn row(task: &Task) -> [Span; 7] {
    [
        Span::plain(short_task_id(&task.task_id)),
        Span::plain(agent(task)),
        status_cell(task),
        check_cell(task),
        changes_cell(task),
        time_cell(task),
        cost_cell(task),
    ]
}

fn status_cell(task: &Task) -> Span {
    match task.failure {
        Some(failure) => Span::bad(format!("{} ({failure})", task.status)),
        None => task_view::status(task.status),
    }
}

fn check_cell(task: &Task) -> Span {
    let Some(check) = &task.verification else { return Span::dim("-") };
    match check.status {
        VerificationStatus::Passed => Span::good(check.status.as_str()),
        VerificationStatus::Failed => Span::bad(check.status.as_str()),
        _ => Span::warning(check.status.as_str()),
    }
}

fn changes_cell(task: &Task) -> Span {
    let Some(changes) = &task.changes else { return Span::dim("-") };
    let brief = task_view::changes_in_brief(changes);
    if !brief.is_empty() {
        Span::plain(brief)
    } else if !changes.ignored.is_empty() {
        Span::plain(count(changes.ignored.len(), "ignored file"))
    } else {
        Span::dim("none")
    }
}

fn time_cell(task: &Task) -> Span {
    let Some(took) = task.duration_ms else { return Span::dim("-") };
    Span::plain(time::duration(took))
}

/// Not every CLI tells what a run cost, and then its tokens are shown.
fn cost_cell(task: &Task) -> Span {
    let Some(usage) = task.usage else { return Span::dim("-") };
    if let Some(cost) = usage.cost_usd {
        return Span::plain(task_view::dollars(cost));
    }
    let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
    Span::plain(format!("{} tokens", task_view::amount(tokens)))
}

/// How to keep each task that changed something. None is favoured, as the choice is the person's.
fn next_commands(page: &mut Page, tasks: &[Task]) {
    let is_waiting = |task: &&Task| task.changes.as_ref().is_some_and(|it| it.state == ChangesState::NotApplied);
    let waiting: Vec<_> = tasks.iter().filter(is_waiting).collect();
    if waiting.is_empty() {
        return;
    }
    page.gap();
    let mut steps = vec![("Look at one:".to_owned(), "cempala diff TASK, or cempala show TASK".to_owned())];
    for kept in &waiting {
        if !kept.changes.as_ref().is_some_and(task_view::changed_something) {
            continue;
        }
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

pub fn agent(task: &Task) -> &str {
    task.assigned_to.as_deref().unwrap_or("-")
}

pub fn short_ids<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> String {
    tasks.into_iter().map(|task| short_task_id(&task.task_id)).collect::<Vec<_>>().join(" ")
}
