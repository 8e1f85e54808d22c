//! The messages that have been sent to a running task, and that its agent has yet to be given.
//!
//! A sender and the supervisor take turns, so each message is either seen by the supervisor or refused as too late.

use std::io;

use camino::Utf8PathBuf;

use crate::files;

const CLOSED: &str = "messages-closed";
const WAITING: &str = "txt";
const DELIVERED: &str = "delivered";
const GO_ON: &str = "Take that into account, go on with the task, and end with your whole answer.";

pub(crate) struct Mailbox {
    run_folder: Utf8PathBuf,
}

/// Messages in the order that they were sent, each with its file.
#[derive(Default)]
pub(crate) struct Messages(Vec<(Utf8PathBuf, String)>);

impl Messages {
    /// Each one's id and text.
    pub fn each(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(path, text)| (path.file_stem().unwrap_or_default(), text.as_str()))
    }

    /// All of them as one text for the agent.
    pub fn text(&self) -> Option<String> {
        let texts: Vec<_> = self.0.iter().map(|(_, text)| text.as_str()).collect();
        (!texts.is_empty()).then(|| format!("{}\n\n{GO_ON}", texts.join("\n\n")))
    }
}

impl Mailbox {
    pub(super) fn new(run_folder: Utf8PathBuf) -> Self {
        Self { run_folder }
    }

    /// Holds a file for each message. Their names sort by time.
    pub(super) fn folder(&self) -> Utf8PathBuf {
        self.run_folder.join("messages")
    }

    /// False if it comes too late. `id` sorts by time.
    pub(super) fn put(&self, id: &str, text: &str) -> io::Result<bool> {
        let _turn = files::hold_lock(&self.run_folder.join("messages-lock"))?;
        // A supervisor that reads messages has made their folder.
        if self.run_folder.join(CLOSED).exists() || !self.folder().exists() {
            return Ok(false);
        }
        files::write_atomically(&self.folder().join(format!("{id}.{WAITING}")), text.as_bytes())?;
        Ok(true)
    }

    pub fn waiting(&self) -> Messages {
        self.list(WAITING)
    }

    pub fn delivered(&self) -> Messages {
        self.list(DELIVERED)
    }

    fn list(&self, extension: &str) -> Messages {
        let entries = self.folder().read_dir_utf8().into_iter().flatten().flatten();
        let mut paths: Vec<_> =
            entries.map(|entry| entry.into_path()).filter(|path| path.extension() == Some(extension)).collect();
        paths.sort();
        let mut messages = Vec::new();
        for path in paths {
            if let Ok(text) = files::read_text(&path) {
                messages.push((path, text));
            }
        }
        Messages(messages)
    }

    pub fn mark_delivered(&self, messages: &Messages) {
        for (path, _) in &messages.0 {
            let _folder_was_deleted = std::fs::rename(path, path.with_extension(DELIVERED));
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
        while !self.close_after(&self.waiting()) {}
        self.waiting().0.len()
    }
}
