//! What differs between the agents' hooks. Each agent's folder fills this in.

pub(super) mod patch;

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;

use super::AgentsConfig;
use crate::{Error, HookEvent, HookReply, Options, Result};

/// All that a wake says.
pub(super) const NOTICE: &str = "Cempala: mail or a finished task is waiting for this session. Call check_messages, \
                                 and give any answer that is owed. This notice is automatic, and not from the user.";

pub(crate) struct HookProfile {
    /// The user-level file that holds them.
    pub file: fn(&Options) -> Utf8PathBuf,
    pub layout: Layout,
    /// Whether the agent runs them only once the user has said that it may.
    pub needs_trust: bool,
    /// Why the agent does not run the hooks that are in this file, if it does not. It is told where Cempala's are.
    pub why_inactive: fn(&Options, &Utf8Path, &[Place]) -> Result<Option<Inactive>>,
    /// Reads the JSON that the agent gives a hook.
    pub payload: fn(&str, &Options) -> Result<Payload>,
    pub reply: fn(&Context, Answer) -> Result<HookReply>,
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

/// One event of the agent's at which a hook runs.
#[derive(Clone, Copy)]
pub(crate) struct Trigger {
    /// The agent's name for it.
    pub name: &'static str,
    /// Which occurrences of it are meant, if not all.
    pub matcher: Option<&'static str>,
    pub event: HookEvent,
}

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

/// One of Cempala's hooks in a file of [`Layout::SharedLists`].
pub(crate) struct Place {
    pub event: String,
    pub group: usize,
    pub handler: usize,
    /// The user has put no other hook in its group.
    pub is_alone: bool,
}

/// What a hook is told, whichever agent tells it.
#[derive(Debug, Default)]
pub(crate) struct Payload {
    /// The client's own id for the session.
    pub conversation: Option<String>,
    /// The id of the subagent that is acting, where it has a session of its own.
    pub subagent: Option<String>,
    /// The client's process, where that has one session in a folder.
    pub host_pid: Option<u32>,
    pub folder: Option<Utf8PathBuf>,
    /// Whether a person can give it another turn, where the client says.
    pub is_attended: Option<bool>,
    /// The turn is one that its user asked for.
    pub is_by_user: bool,
    /// The files that the tool would change, as it spells them.
    pub files: Vec<String>,
}

pub(crate) enum Answer {
    Context(String),
    Refusal(String),
    Wake,
}

/// What a reply can draw on.
pub(crate) struct Context<'a> {
    pub options: &'a Options,
    pub config: &'a AgentsConfig,
    pub payload: &'a Payload,
}

/// A payload in the agent's own shape.
pub(super) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    // Windows PowerShell puts a byte order mark before what it pipes.
    serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|error| Error::invalid_input(error.to_string()))
}

pub(super) fn is_notice(prompt: &str) -> bool {
    prompt.contains(NOTICE)
}
