//! The things that a transcript records.

/// One thing that happened. Its text is the agent's own: of any length, and not yet safe to show.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    /// The start of an attempt. `what` is an agent's name, or `verify`.
    Attempt {
        number: usize,
        what: String,
    },
    /// A message to the task, as its agent is given it.
    Told(String),
    Said(String),
    /// A few more words of a message, from a CLI that streams them.
    SaidPiece(String),
    /// `id` is whatever tells this command from others that run at the same time.
    CommandStarted {
        id: String,
        command: String,
    },
    /// Some CLIs tell of a command only now.
    CommandEnded {
        id: String,
        command: String,
        output: String,
        end: CommandEnd,
    },
    /// The path of a file that one of the agent's file tools made or changed.
    Edited(String),
    Deleted(String),
    /// A call of any other tool, in one short line.
    Used(String),
    ToolFailed {
        call: String,
        error: String,
    },
    /// What Cempala has to say of the entries that follow.
    Note(String),
    /// Such as a request that the provider failed, or the reason that Cempala stopped the agent.
    Error(String),
}

/// What became of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CommandEnd {
    Exited(i32),
    /// The agent has gone on without waiting for it.
    InBackground,
    /// It was refused or could not be started, or it was cut off.
    Failed,
    /// The CLI does not say.
    Unknown,
}

impl CommandEnd {
    pub fn of(exit_code: Option<i32>) -> Self {
        exit_code.map_or(Self::Unknown, Self::Exited)
    }
}
