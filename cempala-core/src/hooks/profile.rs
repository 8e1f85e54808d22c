//! What differs between the agents' hooks. Each agent's folder fills this in.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Answer, Hook, HookEvent, HookReply, Payload};
use crate::{Options, Result};

pub(crate) struct HookProfile {
    /// The user-level file that holds them.
    pub file: fn(&Options) -> Utf8PathBuf,
    pub layout: Layout,
    /// Whether the agent runs them only once the user has said that it may.
    pub needs_trust: bool,
    /// Why the agent does not run the hooks that are in this file, if it does not.
    pub why_inactive: fn(&Options, &Utf8Path) -> Result<Option<Inactive>>,
    /// Reads the JSON that the agent gives a hook.
    pub payload: fn(&str, &Options) -> Result<Payload>,
    pub reply: fn(&Hook, Answer) -> Result<HookReply>,
    pub waking: Waking,
    /// Whether a refused edit is known not to happen.
    pub refusals_hold: bool,
    /// One process has a server for each folder, which all its conversations there share.
    pub has_server_per_folder: bool,
}

/// How hooks are written into their file.
pub(crate) enum Layout {
    /// The file is a JavaScript plugin of Cempala's, with this source.
    Plugin(&'static str),
    /// A JSON file in which `hooks` has a list of groups for each event, which the user's hooks share.
    SharedLists(Commands),
    /// A JSON file in which each set of hooks has a key of its own. Only events with a matcher take groups.
    OwnKey(Commands),
}

/// Hooks that the agent starts as commands.
pub(crate) struct Commands {
    pub triggers: &'static [Trigger],
    /// Whether a command is a program and its `args`, and not a line for a shell.
    pub takes_arguments: bool,
    /// The setting that makes a hook run in the background.
    pub background_key: &'static str,
}

/// The agent's event, which occurrences of it are meant, and what it is to Cempala.
pub(crate) type Trigger = (&'static str, Option<&'static str>, HookEvent);

pub(crate) struct Inactive {
    pub reason: &'static str,
    pub cure: &'static str,
}

/// How an idle session is given a turn.
#[derive(PartialEq)]
pub(crate) enum Waking {
    Never,
    ByReply,
    /// By a command of the agent's CLI, which must therefore be found.
    ByCli,
}
