//! Fits a reply to its client's budget. Text past the budget is paged, never dropped.

use serde::Serialize;

use crate::changes::Shelf;
use crate::paged_file::{bad_offset, read_page};
use crate::run::RunFolder;
use crate::{Changes, Message, Question, Result, Task, TaskPart, Transcript, text};

/// Room for the names of the parts, `next_offset` and `clipped`.
const TASK_SLACK: usize = 160;
/// Every page makes some progress, even beside a very long path or note.
const SMALLEST_PAGE: usize = 256;
/// The most that one byte of text takes in JSON, as `\u0001` does.
const LONGEST_ESCAPE: usize = 6;
const PARTS: [TaskPart; 4] = [TaskPart::Result, TaskPart::Findings, TaskPart::ChangedFiles, TaskPart::Description];

/// Cuts `text` to the page that starts at `offset`. Returns where the next one starts.
pub(super) fn page_text(text: &mut String, offset: u64, room: usize) -> Result<Option<u64>> {
    let start =
        usize::try_from(offset).ok().filter(|start| text.is_char_boundary(*start)).ok_or_else(|| bad_offset(offset))?;
    let rest = &text[start..];
    let surely_fits = rest.len().saturating_mul(LONGEST_ESCAPE) <= room;
    let page = if surely_fits { rest } else { text::head_as_json(rest, room) };
    let end = start + page.len();
    let next = (end < text.len()).then_some(end as u64);
    if start > 0 || next.is_some() {
        *text = text[start..end].to_owned();
    }
    Ok(next)
}

/// Keeps the first items that fit in `room`, and takes their size off it. False if any were left out.
pub(in crate::ops) fn keep_fitting<T: Serialize>(items: &mut Vec<T>, room: &mut usize) -> bool {
    for (at, item) in items.iter().enumerate() {
        let size_with_comma = text::json(item).len() + 1;
        if size_with_comma > *room {
            items.truncate(at);
            return false;
        }
        *room -= size_with_comma;
    }
    true
}

/// Cuts a message's content to the page at `offset`, so that the whole message takes at most `room`.
pub(in crate::ops) fn fit_message(message: &mut Message, offset: u64, room: usize) -> Result<()> {
    let mut content = std::mem::take(&mut message.content);
    let room = room.saturating_sub(text::json(message).len() + TASK_SLACK).max(SMALLEST_PAGE);
    message.next_offset = page_text(&mut content, offset, room)?;
    message.content = content;
    Ok(())
}

/// Shortens a message to a preview, whose rest `check_messages` gives.
pub(in crate::ops) fn preview(mut message: Message, bytes: usize) -> Message {
    message.next_offset = page_text(&mut message.content, 0, bytes).unwrap_or_default();
    message
}

/// Cuts a question to a preview, whose rest `check_messages` gives.
pub(in crate::ops) fn fit_question(question: &mut Question, room: usize) {
    question.next_offset = page_text(&mut question.content, 0, room).unwrap_or_default();
}

/// Adds the page of its transcript at `offset` to a task that was fitted for that part. It reads a file.
pub(in crate::ops) fn add_transcript(mut task: Task, offset: u64, room: usize) -> Result<Task> {
    let transcript = match Transcript::of(&task) {
        Ok(transcript) => transcript,
        Err(reason) => {
            task.notes.push(reason.to_string());
            return Ok(task);
        }
    };
    task.transcript = Some(page_of_file(&mut task, offset, room, |most| transcript.read(offset, most))?);
    Ok(task)
}

/// Like [`add_transcript`], for its patch.
pub(in crate::ops) fn add_diff(mut task: Task, offset: u64, room: usize) -> Result<Task> {
    let run = task.output_file.as_deref().and_then(RunFolder::of_output);
    let patch = run.map(|run| Shelf::of_run(run.path()).patch()).transpose()?.flatten();
    match patch {
        Some(file) => task.diff = Some(page_of_file(&mut task, offset, room, |most| read_page(&file, offset, most))?),
        None if task.status.is_in_flight() => task.notes.push("This task has no diff until it has ended.".into()),
        None if task.changed_files.as_ref().is_some_and(Vec::is_empty) => task.diff = Some(String::new()),
        None => task.notes.push("This task has no diff: Cempala kept no snapshot for it.".into()),
    }
    Ok(task)
}

/// Gives as much as fits beside the task, and sets its `next_offset`.
fn page_of_file(task: &mut Task, offset: u64, room: usize, read: impl Fn(usize) -> Result<String>) -> Result<String> {
    let room = room.saturating_sub(text::json(&task).len() + TASK_SLACK).max(SMALLEST_PAGE);
    // One character more than can fit shows whether there is a next page.
    let mut page = read(room.saturating_add(4))?;
    task.next_offset = page_text(&mut page, 0, room)?.map(|length| offset + length);
    Ok(page)
}

/// Keeps the latest commits that fit.
pub(in crate::ops) fn fit_commits(changes: &mut Changes, mut room: usize) {
    changes.commits.reverse();
    keep_fitting(&mut changes.commits, &mut room);
    changes.commits.reverse();
}

/// Pages one part of a task. On the first page the other parts get what that leaves, and at least a sixth each.
pub(in crate::ops) fn fit_task(mut task: Task, part: Option<TaskPart>, offset: u64, room: usize) -> Result<Task> {
    let has_only_a_prompt = task.result.is_none() && task.description.is_some();
    let paged = part.unwrap_or(if has_only_a_prompt { TaskPart::Description } else { TaskPart::Result });
    if room == usize::MAX {
        task.next_offset = page_part(&mut task, paged, offset, room)?;
        return Ok(task);
    }
    shorten_details(&mut task, room);
    let sizes = PARTS.map(|part| size_of_part(&task, part, room));
    let mut left = room.saturating_sub(size_without_parts(&mut task) + TASK_SLACK);

    // A transcript or a diff is added later, and may want all that there is.
    let mut wanted = sizes.iter().sum::<usize>() + if PARTS.contains(&paged) { 0 } else { room };
    for (other, size) in PARTS.into_iter().zip(sizes).filter(|(other, _)| *other != paged) {
        wanted -= size;
        let share = if offset > 0 { 0 } else { left.saturating_sub(wanted).max(left / 6) };
        if page_part(&mut task, other, 0, share)?.is_some() {
            task.clipped.push(other);
        }
        left -= size.min(share);
    }
    // A path or a finding cannot be split, so a page is never smaller than the next one.
    let least = match paged {
        TaskPart::ChangedFiles => size_of_item(task.changed_files.as_deref(), offset),
        TaskPart::Findings => size_of_item(task.findings.as_deref(), offset),
        _ => SMALLEST_PAGE,
    };
    task.next_offset = page_part(&mut task, paged, offset, left.max(least))?;
    Ok(task)
}

/// Holds all that cannot be paged to a share of `room`.
fn shorten_details(task: &mut Task, room: usize) {
    if task.output.take_if(|output| text::json(output).len() > room / 2).is_some() {
        task.notes.insert(0, "output is too long for one reply; result has the same JSON, in pages.".into());
    }
    for list in task.denied_actions.iter_mut().chain([&mut task.reserved_files_changed, &mut task.notes]) {
        let all = list.len();
        if !keep_fitting(list, &mut (room / 6)) {
            list.push(format!("… and {} more, which `cempala show` lists", all - list.len()));
        }
    }
    // The latest attempts, and the end of the check's output, say most.
    let surplus = task.attempts.len().saturating_sub(room / 1000);
    task.attempts.drain(..surplus);
    if let Some(check) = &mut task.verification {
        check.command = text::clip(&check.command, room / 40);
        while text::json(&check.output).len() > room / 4 {
            check.output = text::tail(&check.output, check.output.len() * 3 / 4).to_owned();
        }
    }
    if let Some(changes) = &mut task.changes {
        fit_commits(changes, room / 20);
        for list in [&mut changes.ignored, &mut changes.not_covered] {
            if !keep_fitting(list, &mut (room / 20)) {
                list.push("… and more, which `cempala show` lists".into());
            }
        }
    }
    if let Some(question) = &mut task.question {
        fit_question(question, room / 3);
    }
}

/// The size of a task's JSON with none of [`PARTS`]. They are taken out and put back, as a copy could be large.
fn size_without_parts(task: &mut Task) -> usize {
    let result = task.result.take();
    let description = task.description.take();
    let changed_files = task.changed_files.take();
    let findings = task.findings.take();
    let size = text::json(task).len();
    *task = Task { result, description, changed_files, findings, ..std::mem::take(task) };
    size
}

fn size_of_item<T: Serialize>(items: Option<&[T]>, offset: u64) -> usize {
    let item = items.and_then(|items| items.get(usize::try_from(offset).ok()?));
    item.map_or(SMALLEST_PAGE, |item| text::json(item).len() + 1)
}

/// Its size as JSON, or about `at_most` if it is larger.
fn size_of_part(task: &Task, part: TaskPart, at_most: usize) -> usize {
    let size = |text: &String| text::json(&text::head(text, at_most)).len() + 1;
    match part {
        TaskPart::Result => task.result.iter().map(size).sum(),
        TaskPart::Description => task.description.iter().map(size).sum(),
        TaskPart::ChangedFiles => task.changed_files.iter().flatten().take(at_most / 4).map(size).sum(),
        TaskPart::Findings => task.findings.as_ref().map_or(0, |findings| text::json(findings).len().min(at_most)),
        TaskPart::Transcript | TaskPart::Diff => 0,
    }
}

fn page_part(task: &mut Task, part: TaskPart, offset: u64, room: usize) -> Result<Option<u64>> {
    match (part, task) {
        (TaskPart::Result, Task { result: Some(text), .. })
        | (TaskPart::Description, Task { description: Some(text), .. }) => page_text(text, offset, room),
        (TaskPart::ChangedFiles, Task { changed_files: Some(files), .. }) => page_list(files, offset, room),
        (TaskPart::Findings, Task { findings: Some(findings), .. }) => page_list(findings, offset, room),
        _ => Ok(None),
    }
}

fn page_list<T: Serialize>(items: &mut Vec<T>, offset: u64, mut room: usize) -> Result<Option<u64>> {
    let skipped = usize::try_from(offset).ok().filter(|skip| *skip <= items.len()).ok_or_else(|| bad_offset(offset))?;
    items.drain(..skipped);
    let is_last_page = keep_fitting(items, &mut room);
    Ok(if is_last_page { None } else { Some(offset + items.len() as u64) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_path_longer_than_a_page_does_not_stall_paging() {
        let task = Task { changed_files: Some(vec!["a".repeat(4090), "b".into()]), ..Task::default() };
        assert_eq!(fit_task(task, Some(TaskPart::ChangedFiles), 0, 3700).unwrap().next_offset, Some(1));
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]

        #[test]
        fn pages_fit_and_add_up_to_the_whole(unit in "[a\"\\n\\x01é🌸]{1,4}", sizes in [0..3000usize, 0..3000, 0..600]) {
            let task = Task {
                result: Some(unit.repeat(sizes[0])),
                description: Some(unit.repeat(sizes[1])),
                changed_files: Some(vec![unit.clone(); sizes[2]]),
                ..Task::default()
            };
            let first = fit_task(task.clone(), None, 0, 4000).unwrap();
            if text::json(&task).len() + 2 * TASK_SLACK < 4000 {
                prop_assert_eq!(&first, &task);
            }
            prop_assert_eq!(first.clipped.contains(&TaskPart::Description), first.description != task.description);
            let (mut whole, mut files) = ([String::new(), String::new()], Vec::new());
            for part in PARTS {
                let mut offset = Some(0);
                while let Some(at) = offset {
                    let page = fit_task(task.clone(), Some(part), at, 4000).unwrap();
                    prop_assert!(text::json(&page).len() <= 4000);
                    offset = page.next_offset;
                    match part {
                        TaskPart::Result => whole[0] += &page.result.unwrap(),
                        TaskPart::Description => whole[1] += &page.description.unwrap(),
                        TaskPart::ChangedFiles => files.extend(page.changed_files.unwrap()),
                        _ => prop_assert_eq!(page.findings, None),
                    }
                }
            }
            prop_assert_eq!((whole.map(Some), Some(files)), ([task.result, task.description], task.changed_files));
        }
    }
}
