//! Appends to a transcript, in bounded memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};

use camino::{Utf8Path, Utf8PathBuf};

use super::{Entry, FILE_NAME, layout};
use crate::{files, text};

/// The most that one start of an agent adds.
pub(super) const SIZE_LIMIT: usize = 8 << 20;
const MOST_OPEN_COMMANDS: usize = 64;
const LONGEST_ID: usize = 200;

pub(crate) struct Writer {
    /// `None` once it is full, or cannot be written.
    file: Option<File>,
    /// Why it stops short, if not for its size.
    fault: Option<io::Error>,
    written: usize,
    /// Paths below it are shown from there.
    cwd: Utf8PathBuf,
    /// The pieces of a message that is still coming.
    message: String,
    /// The ids of the commands that have started and not ended, newest first.
    open_commands: VecDeque<String>,
    /// Whether the newest of those is the last thing written, so that its output can follow with no heading.
    ends_with_a_command: bool,
}

impl Writer {
    /// Adds to the transcript in a run's folder.
    pub fn open(folder: &Utf8Path, cwd: &Utf8Path) -> io::Result<Self> {
        Ok(Self {
            file: Some(files::private_file().append(true).open(folder.join(FILE_NAME))?),
            fault: None,
            written: 0,
            cwd: cwd.to_owned(),
            message: String::new(),
            open_commands: VecDeque::new(),
            ends_with_a_command: false,
        })
    }

    pub fn add(&mut self, entry: Entry) {
        if self.file.is_none() {
            return;
        }
        if !matches!(entry, Entry::SaidPiece(_)) {
            self.end_message();
        }
        match entry {
            Entry::Attempt { number, what } => self.write(&layout::heading(number, &what)),
            Entry::Told(words) => self.write(&layout::message("told", &words)),
            Entry::Said(words) => self.write(&layout::message("said", &words)),
            Entry::SaidPiece(piece) if layout::message_has_room(&self.message) => self.message += &piece,
            Entry::SaidPiece(_) => {}
            Entry::CommandStarted { id, command } => self.start_command(text::head(&id, LONGEST_ID), &command),
            Entry::CommandEnded { id, command, output, end } => {
                let heading = self.close_command(text::head(&id, LONGEST_ID), &command);
                self.write(&(heading + &layout::output(&output) + &layout::command_end(end)));
            }
            Entry::Edited(path) => self.write(&layout::fact("edited", self.shorten(&path))),
            Entry::Deleted(path) => self.write(&layout::fact("deleted", self.shorten(&path))),
            Entry::Used(call) => self.write(&layout::fact("used", &call)),
            Entry::ToolFailed { call, error } => self.write(&(layout::fact("failed", &call) + &layout::output(&error))),
            Entry::Note(note) => self.write(&layout::message("note", &note)),
            Entry::Error(error) => self.write(&layout::message("error", &error)),
        }
    }

    /// Writes a message whose pieces have all come.
    pub fn end_message(&mut self) {
        let message = std::mem::take(&mut self.message);
        self.write(&layout::message("said", &message));
    }

    pub fn fault(&self) -> Option<&io::Error> {
        self.fault.as_ref()
    }

    fn start_command(&mut self, id: &str, command: &str) {
        if self.open_commands.iter().any(|open| open == id) {
            return;
        }
        self.write(&layout::command("ran", command));
        self.open_commands.truncate(MOST_OPEN_COMMANDS - 1);
        self.open_commands.push_front(id.to_owned());
        self.ends_with_a_command = true;
    }

    /// Gives what must stand before its output, to say whose that is.
    fn close_command(&mut self, id: &str, command: &str) -> String {
        let Some(position) = self.open_commands.iter().position(|open| open == id) else {
            return layout::command("ran", command);
        };
        self.open_commands.remove(position);
        if position == 0 && self.ends_with_a_command { String::new() } else { layout::fact("ended", command.trim()) }
    }

    fn shorten<'a>(&self, path: &'a str) -> &'a str {
        Utf8Path::new(path).strip_prefix(&self.cwd).map_or(path, Utf8Path::as_str)
    }

    /// When the file cannot be written the run goes on without it: the agent's work and answer matter more.
    fn write(&mut self, lines: &str) {
        if lines.is_empty() {
            return;
        }
        let Some(mut file) = self.file.take() else { return };
        self.ends_with_a_command = false;
        self.written += lines.len();
        if self.written > SIZE_LIMIT {
            let notice = layout::fact("cut", "The transcript is too long to go on. The rest is in output_file.");
            self.fault = file.write_all(notice.as_bytes()).err();
            return;
        }
        match file.write_all(lines.as_bytes()) {
            Ok(()) => self.file = Some(file),
            Err(fault) => self.fault = Some(fault),
        }
    }
}
