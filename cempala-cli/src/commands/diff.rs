//! `cempala diff`.

use std::io::{self, IsTerminal};

use cempala_core::{Cempala, CheckTaskRequest, Error, Result, TaskPart};

use crate::terminal::{Exit, Format, Page, Span, count, print_exactly};

const FILE_HEADER: &str = "diff --git ";
const BINARY_HEADER: &str = "GIT binary patch";
const WIDEST_BAR: u64 = 40;

#[derive(clap::Args)]
pub struct Diff {
    /// The task's id, or its first four characters or more
    id: String,
    /// Print a line for each file, and not the patch
    #[arg(long, conflicts_with = "json")]
    stat: bool,
    #[command(flatten)]
    format: Format,
}

impl Diff {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let task = cempala.check_task(CheckTaskRequest::new(self.id).part(TaskPart::Diff)).await?;
        let Some(patch) = &task.diff else {
            return Err(Error::invalid_state(task.notes.last().cloned().unwrap_or_default()));
        };
        if self.stat {
            self.format.show(&task, |page, _| stat(page, patch))?;
        } else if self.format.json || io::stdout().is_terminal() {
            self.format.show(&task, |page, _| in_colour(page, patch))?;
        } else {
            print_exactly(patch)?;
        }
        if patch.is_empty() && !self.format.json {
            Page::remark("The task changed no file.");
        }
        Ok(Exit::Done)
    }
}

/// What a line of a patch is.
#[derive(Clone, Copy, PartialEq)]
enum LineKind {
    /// About a file that is not in the patch.
    Remark,
    /// The line that begins a file's part of the patch.
    FileStart,
    Header,
    Hunk,
    Context,
    Inserted,
    Deleted,
    Binary,
    BinaryData,
}

/// Each line with its kind, which depends on the kind of the line before.
fn classify(patch: &str) -> impl Iterator<Item = (LineKind, &str)> {
    let mut last = LineKind::Remark;
    patch.lines().map(move |line| {
        last = match last {
            _ if line.starts_with(FILE_HEADER) => LineKind::FileStart,
            LineKind::Remark => LineKind::Remark,
            LineKind::Binary | LineKind::BinaryData => LineKind::BinaryData,
            _ if line.starts_with("@@") => LineKind::Hunk,
            _ if line == BINARY_HEADER => LineKind::Binary,
            LineKind::FileStart | LineKind::Header => LineKind::Header,
            _ if line.starts_with('+') => LineKind::Inserted,
            _ if line.starts_with('-') => LineKind::Deleted,
            _ => LineKind::Context,
        };
        (last, line)
    })
}

fn in_colour(page: &mut Page, patch: &str) {
    for (kind, line) in classify(patch) {
        let line = line.replace('\t', "    ");
        page.whole_line(match kind {
            LineKind::Remark => Span::warning(line),
            LineKind::FileStart | LineKind::Header => Span::bold(line),
            LineKind::Hunk => Span::active(line),
            LineKind::Context => Span::plain(line),
            LineKind::Inserted => Span::good(line),
            LineKind::Deleted => Span::bad(line),
            LineKind::Binary => Span::dim("A binary file. The patch has its content when it goes to a pipe or a file."),
            LineKind::BinaryData => continue,
        });
    }
}

#[derive(Default)]
struct FileStat {
    name: String,
    inserted: u64,
    deleted: u64,
    is_binary: bool,
}

fn stat(page: &mut Page, patch: &str) {
    let mut files: Vec<FileStat> = Vec::new();
    for (kind, line) in classify(patch) {
        match (kind, files.last_mut()) {
            (LineKind::Remark, _) => page.whole_line(Span::warning(line)),
            // A file that changed its kind is in the patch twice.
            (LineKind::FileStart, Some(last)) if last.name == name_in(line) => {}
            (LineKind::FileStart, _) => files.push(FileStat { name: name_in(line), ..FileStat::default() }),
            (LineKind::Inserted, Some(file)) => file.inserted += 1,
            (LineKind::Deleted, Some(file)) => file.deleted += 1,
            (LineKind::Binary, Some(file)) => file.is_binary = true,
            _ => {}
        }
    }
    draw_bars(page, &files);
}

fn draw_bars(page: &mut Page, files: &[FileStat]) {
    let widest_name = files.iter().map(|file| Span::plain(&file.name).width()).max().unwrap_or(0);
    // A sign stands for one line, unless that would make a bar too wide.
    let most_lines = files.iter().map(|file| file.inserted + file.deleted).max().unwrap_or(0).max(WIDEST_BAR);
    let bar = |sign: &str, lines: u64| sign.repeat((lines * WIDEST_BAR).div_ceil(most_lines) as usize);
    for file in files {
        let padding = " ".repeat(widest_name - Span::plain(&file.name).width());
        let lines = if file.is_binary { "bin".into() } else { (file.inserted + file.deleted).to_string() };
        let start = Span::plain(format!("{}{padding} | {lines:>4} ", file.name));
        page.line([start, Span::good(bar("+", file.inserted)), Span::bad(bar("-", file.deleted))]);
    }
    if !files.is_empty() {
        let inserted = count(files.iter().map(|file| file.inserted).sum::<u64>(), "insertion");
        let deleted = count(files.iter().map(|file| file.deleted).sum::<u64>(), "deletion");
        page.say(&format!("{} changed, {inserted}, {deleted}", count(files.len(), "file")));
    }
}

/// The header names the file twice, and each time at the same length.
fn name_in(header: &str) -> String {
    let both = header.strip_prefix(FILE_HEADER).unwrap_or(header);
    let first = both.get(..both.len() / 2).unwrap_or(both);
    let first = first.strip_circumfix('"', '"').unwrap_or(first);
    first.strip_prefix("a/").unwrap_or(first).to_owned()
}
