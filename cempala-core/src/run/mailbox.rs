//! The messages that have been sent to a running task, and that its agent has yet to be given.
//!
//! A sender and the supervisor take turns, so each message is either seen by the supervisor or refused as too late.

use std::io;

use camino::Utf8PathBuf;

use crate::files;

const CLOSED: &str = "messages-closed";

pub(crate) struct Mailbox {
    run_folder: Utf8PathBuf,
}

/// Messages in the order that they were sent, each with its file.
#[derive(Default)]
pub(crate) struct Messages(Vec<(Utf8PathBuf, String)>);

impl Messages {
    /// All of them as one text for the agent.
    pub fn text(&self) -> Option<String> {
        let texts: Vec<_> = self.0.iter().map(|(_, text)| text.as_str()).collect();
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }
}

impl Mailbox {
    pub(super) fn new(run_folder: Utf8PathBuf) -> Self {
        Self { run_folder }
    }

    /// Holds a file for each message. Their names sort by time.
    pub fn folder(&self) -> Utf8PathBuf {
        self.run_folder.join("messages")
    }

    /// False if it comes too late. `id` sorts by time.
    pub fn put(&self, id: &str, text: &str) -> io::Result<bool> {
        files::create_private_dir(&self.folder())?;
        let _turn = files::hold_lock(&self.run_folder.join("messages-lock"))?;
        if self.run_folder.join(CLOSED).exists() {
            return Ok(false);
        }
        files::write_atomically(&self.folder().join(format!("{id}.txt")), text.as_bytes())?;
        Ok(true)
    }

    pub fn waiting(&self) -> Messages {
        let entries = self.folder().read_dir_utf8().into_iter().flatten().flatten();
        let mut paths: Vec<_> =
            entries.map(|entry| entry.into_path()).filter(|path| path.extension() == Some("txt")).collect();
        paths.sort();
        Messages(paths.into_iter().filter_map(|path| Some((path.clone(), files::read_text(&path).ok()?))).collect())
    }

    pub fn remove(&self, messages: &Messages) {
        for (path, _) in &messages.0 {
            let _already_taken = std::fs::remove_file(path);
        }
    }

    /// Refuses all later messages, unless one has come since `seen`.
    pub fn close_after(&self, seen: &Messages) -> bool {
        let _turn = files::hold_lock(&self.run_folder.join("messages-lock"));
        let is_last = self.waiting().0.len() <= seen.0.len();
        if is_last {
            let _folder_was_deleted = files::private_file().open(self.run_folder.join(CLOSED));
        }
        is_last
    }

    /// Refuses all later messages, and says how many were never given.
    pub fn close(&self) -> usize {
        while !self.run_folder.join(CLOSED).exists() && !self.close_after(&self.waiting()) {}
        self.waiting().0.len()
    }
}
