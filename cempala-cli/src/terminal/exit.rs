//! Exit codes, and errors in a person's terms.

use std::process::ExitCode;

use cempala_core::Error;

use super::{Page, Span, for_people};

/// How a command ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    Refused = 3,
    NotFound = 4,
    Unanswered = 5,
    Interrupted = 130,
}

impl Exit {
    pub const MEANINGS: [(Self, &str); 7] = [
        (Self::Done, "Done."),
        (Self::Failed, "The task failed or was cancelled, or the command could not be done."),
        (Self::BadInput, "The command line, the input or the config is wrong."),
        (Self::Refused, "Policy refused it, or the folder needs approval. Nothing was started."),
        (Self::NotFound, "There is no such task, message, approval or reservation."),
        (Self::Unanswered, "The message was sent, but the wait ended without an answer."),
        (Self::Interrupted, "A wait was ended by Ctrl-C or SIGTERM."),
    ];

    pub fn of(error: &Error) -> Self {
        match error {
            Error::InvalidInput { .. } | Error::TooLarge { .. } => Self::BadInput,
            Error::Denylist { .. } | Error::DenylistPrompt { .. } | Error::Forbidden { .. } => Self::Refused,
            Error::NotFound { .. } => Self::NotFound,
            _ => Self::Failed,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Reports an error and gives the exit code for it.
pub fn fail(error: &Error) -> ExitCode {
    let mut page = Page::stderr();
    page.field(Span::bad("cempala:"), 9, &for_people(&error.to_string()));
    page.print();
    Exit::of(error).into()
}
