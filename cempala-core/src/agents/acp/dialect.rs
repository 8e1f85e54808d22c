//! What the protocol leaves open, and each CLI therefore says in its own way.

use std::time::Duration;

use serde_json::Value;

use crate::agents::output::Lazy;
use crate::transcript::CommandEnd;
use crate::{Failure, Usage};

pub(in crate::agents) struct Dialect {
    /// The `_meta` of Cempala's capabilities, which asks for extensions of the CLI's.
    pub extensions: fn() -> Value,
    /// Reads a notification, given its method and parameters. The driver goes on to read it only where this is `None`.
    pub notice: fn(&str, Lazy) -> Option<Notice>,
    /// What a command printed and how it ended, given the call's raw output and its text.
    pub command_result: fn(Lazy, &str) -> (String, CommandEnd),
    /// How it words a refusal of its own, in the text of a failed call.
    pub refusals: &'static [&'static str],
    /// Whether a prompt's result counts the tokens of the process's earlier prompts too.
    pub has_running_totals: bool,
    /// `None` for a CLI that must be stopped and resumed to be given a message.
    pub message_poll: Option<MessagePoll>,
}

/// A request by which a CLI asks, after each step, for what the user has said since.
pub(in crate::agents) struct MessagePoll {
    pub method: &'static str,
    pub result: fn(Option<&str>) -> Value,
}

impl Dialect {
    /// The protocol alone.
    pub const PLAIN: Self = Self {
        extensions: || Value::Null,
        notice: |_, _| None,
        command_result: |_, text| (text.to_owned(), CommandEnd::Unknown),
        refusals: &[],
        has_running_totals: false,
        message_poll: None,
    };
}

pub(in crate::agents) enum Notice {
    /// Words of the CLI's own, which it is about to send again as if its model had said them.
    Aside(String),
    /// The provider failed a request, which the CLI will make again after `wait`.
    Retrying { status: Option<u16>, cause: String, wait: Duration },
    /// The turn has failed, however well it then seems to end. The message may follow as an aside.
    Failed { failure: Failure, message: String },
    /// The tokens of one request.
    Used(Usage),
}
