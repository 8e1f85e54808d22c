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
enum Role {
    /// About a file that is not in the patch.
    Remark,
    NewFile,
    Header,
    Hunk,
    Context,
    Inserted,
    Deleted,
    Binary,
    BinaryData,
}

fn with_roles(patch: &str) -> impl Iterator<Item = (Role, &str)> {
    let mut last = Role::Remark;
    patch.lines().map(move |line| {
        last = match last {
            _ if line.starts_with(FILE_HEADER) => Role::NewFile,
            Role::Remark => Role::Remark,
            Role::Binary | Role::BinaryData => Role::BinaryData,
            _ if line.starts_with("@@") => Role::Hunk,
            _ if line == BINARY_HEADER => Role::Binary,
            Role::NewFile | Role::Header => Role::Header,
            _ if line.starts_with('+') => Role::Inserted,
            _ if line.starts_with('-') => Role::Deleted,
            _ => Role::Context,
        };
        (last, line)
    })
}

fn in_colour(page: &mut Page, patch: &str) {
    for (role, line) in with_roles(patch) {
        let line = line.replace('\t', "    ");
        page.whole_line(match role {
            Role::Remark => Span::warning(line),
            Role::NewFile | Role::Header => Span::bold(line),
            Role::Hunk => Span::active(line),
            Role::Context => Span::plain(line),
            Role::Inserted => Span::good(line),
            Role::Deleted => Span::bad(line),
            Role::Binary => Span::dim("A binary file. The patch has its content when it goes to a pipe or a file."),
            Role::BinaryData => continue,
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
    for (role, line) in with_roles(patch) {
        match (role, files.last_mut()) {
            (Role::Remark, _) => page.whole_line(Span::warning(line)),
            // A file that changed its kind is in the patch twice.
            (Role::NewFile, Some(last)) if last.name == name_in(line) => {}
            (Role::NewFile, _) => files.push(FileStat { name: name_in(line), ..FileStat::default() }),
            (Role::Inserted, Some(file)) => file.inserted += 1,
            (Role::Deleted, Some(file)) => file.deleted += 1,
            (Role::Binary, Some(file)) => file.is_binary = true,
            _ => {}
        }
    }
    let widest_name = files.iter().map(|file| Span::plain(&file.name).width()).max().unwrap_or(0);
    let most_lines = files.iter().map(|file| file.inserted + file.deleted).max().unwrap_or(0).max(WIDEST_BAR);
    let bar = |sign: &str, lines: u64| sign.repeat((lines * WIDEST_BAR).div_ceil(most_lines) as usize);
    for file in &files {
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
