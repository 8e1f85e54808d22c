//! What the user is told, and where things that were taken out of a repository are kept.

use std::io;
use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::tree;
use crate::files::write_atomically;
use crate::repo::settings::with_slashes;
use crate::text;

const MAX_NOTES: usize = 30;
const MAX_NAMES_IN_A_NOTE: usize = 8;

/// What a run did to the user's repositories.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Finished {
    pub notes: Vec<String>,
    /// To add to the task's list: from the checkout's root, or else from `cwd`, with forward slashes.
    pub changed_files: Vec<String>,
}

/// Saved after each note, so that what was done before a kill is still told afterwards.
#[derive(Default, Serialize, Deserialize)]
struct Journal {
    finished: Finished,
    is_complete: bool,
}

pub(super) struct GuardLog {
    journal: Journal,
    file: Utf8PathBuf,
    /// Where the paths that are shown start.
    base: Utf8PathBuf,
    /// Holds what was taken out. It outlives the run's private folder.
    pub kept: Utf8PathBuf,
}

impl GuardLog {
    pub(super) fn open(private: &Utf8Path, base: &Utf8Path) -> Self {
        let file = private.join("report.json");
        let journal = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let kept = private.parent().unwrap_or(private).join("taken-out");
        Self { journal: journal.unwrap_or_default(), file, base: base.to_owned(), kept }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.journal.is_complete
    }

    pub(super) fn complete(mut self) -> Finished {
        self.journal.is_complete = true;
        self.save();
        let mut finished = self.journal.finished;
        finished.changed_files.sort_unstable();
        finished
    }

    pub(super) fn note(&mut self, note: String) {
        let notes = &mut self.journal.finished.notes;
        // Names come from the worker, and notes reach terminals.
        let note = match notes.len() {
            ..MAX_NOTES => note.replace(char::is_control, "\u{fffd}"),
            MAX_NOTES => "More happened in git than is told here.".into(),
            _ => return,
        };
        if !notes.contains(&note) {
            notes.push(note);
            self.save();
        }
    }

    /// A note on the repository or checkout in `folder`, which is named unless it is the task's own.
    pub(super) fn note_on(&mut self, folder: &Utf8Path, note: &str) {
        if folder == self.base {
            self.note(note.into())
        } else {
            self.note(format!("In {}: {note}", self.show(folder)))
        }
    }

    pub(super) fn list(&mut self, path: impl AsRef<Path>) {
        let shown = self.show(path);
        if !self.journal.finished.changed_files.contains(&shown) {
            self.journal.finished.changed_files.push(shown);
        }
    }

    pub(super) fn show(&self, path: impl AsRef<Path>) -> String {
        let path = path.as_ref();
        let shown = with_slashes(&path.strip_prefix(&self.base).unwrap_or(path).to_string_lossy());
        if shown.is_empty() { ".".into() } else { shown }
    }

    /// A free place for what was, or was meant to be, at `path`. No such name makes git take it for a repository.
    pub(super) fn place_for(&self, path: impl AsRef<Path>) -> Utf8PathBuf {
        let name = self.show(path).replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
        let name = &name[name.len().saturating_sub(100)..];
        let mut place = self.kept.join(name);
        let mut number = 1;
        while tree::exists(&place) {
            number += 1;
            place = self.kept.join(format!("{name}.{number}"));
        }
        place
    }

    /// Moves something out of the user's folders, and keeps it.
    pub(super) fn take_out(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        if !tree::exists(path) {
            return Ok(());
        }
        tree::unlock(path.parent().unwrap_or(path));
        tree::rename(path, self.place_for(path))
    }

    fn save(&self) {
        if let Err(cause) = write_atomically(&self.file, text::json(&self.journal).as_bytes()) {
            tracing::warn!("cannot write {}: {cause}", self.file);
        }
    }
}

/// A list for a note: the first few, and how many more.
pub(super) fn some_of(items: &[String]) -> String {
    let shown: Vec<_> = items.iter().take(MAX_NAMES_IN_A_NOTE).map(|item| text::clip(item, 400)).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
