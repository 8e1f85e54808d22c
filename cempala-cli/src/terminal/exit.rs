//! Exit codes, and errors in a person's terms.

use std::process::ExitCode;

use cempala_core::Error;

use super::{Page, Span};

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

/// The core's advice names tools and their arguments; a person has commands and options instead.
const ADVICE: [(&str, &str); 12] = [
    ("use the task_id that dispatch or create_task returned", "see `cempala tasks`"),
    ("use an id that check_messages gave", "see `cempala inbox --all`"),
    ("; see check_task", ""),
    ("wait for it with check_task", "wait for it with `cempala show --follow`"),
    ("the pid that check_task gives", "the pid that `cempala show` gives"),
    ("call send_message with reply_to", "use `cempala send --reply`"),
    ("reply_to names", "--reply names"),
    ("the same thread_id", "the same --thread"),
    ("target_agent: ", ""),
    ("timeout_seconds must be", "--timeout must be"),
    ("pass access: \"read_only\"", "pass --read-only"),
    ("dispatch a new task", "run a new task"),
];

/// Reports an error and gives the exit code for it.
pub fn fail(error: &Error) -> ExitCode {
    let mut message = error.to_string();
    for (for_agents, for_people) in ADVICE {
        message = message.replace(for_agents, for_people);
    }
    let mut page = Page::stderr();
    page.field(Span::bad("cempala:"), 9, &message);
    page.print();
    Exit::of(error).into()
}
