//! What the agents' hooks run: mail for the next turn, a guard on reserved files, and waking.
//!
//! Each agent's [`HookProfile`] turns its payload into a [`Payload`] and an [`Answer`] into its reply. The rest knows no format.

mod briefing;
mod config;
mod fence;
mod guard;
pub(crate) mod patch;
mod profile;
mod session;
#[cfg(test)]
mod tests;
mod waiter;

use std::io::Read;
use std::time::Duration;

use camino::Utf8PathBuf;
use serde::de::DeserializeOwned;

pub(crate) use profile::{Commands, HookProfile, Inactive, Layout, Waking};
pub(crate) use waiter::{NOTICE, is_notice};

use crate::config::Config;
use crate::options::TASK_VARIABLE;
use crate::store::Store;
use crate::{Agent, Error, Options, Result, files, now};

/// How long a hook that the agent waits for waits for a locked notebook.
const PATIENCE: Duration = Duration::from_millis(100);
const PAYLOAD_LIMIT: u64 = 64 << 20;

words! {
    /// When a hook runs.
    pub enum HookEvent {
        /// A turn begins. The hook adds what waits for the session.
        Turn = "turn",
        /// A tool is about to change files. The hook refuses if another session has reserved one.
        Edit = "edit",
        /// The session has fallen idle. The hook runs in the background until it wakes the session, or need not.
        Idle = "idle",
    }
}

/// What a hook's process has to print and return. The default lets the agent go on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HookReply {
    /// For standard output.
    pub stdout: String,
    /// For standard error.
    pub stderr: String,
    /// The exit code.
    pub code: u8,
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

/// One run of a hook.
pub(crate) struct Hook<'a> {
    pub options: &'a Options,
    pub config: Config,
    store: Store,
    agent: Agent,
    profile: &'static HookProfile,
    pub payload: Payload,
    /// Where the session works, with symlinks resolved.
    folder: Utf8PathBuf,
}

/// Runs an agent's hook on the payload that the agent gives it. After any failure the reply lets the agent go on.
///
/// This blocks, for [`HookEvent::Idle`] as long as the session is idle. Call it outside any runtime, in a process that
/// exits once it returns.
pub fn hook(options: &Options, agent: Agent, event: HookEvent, payload: impl Read) -> HookReply {
    attempt(options, agent, event, payload).unwrap_or_else(|error| {
        tracing::warn!(%error, "the hook was skipped");
        HookReply::default()
    })
}

fn attempt(options: &Options, agent: Agent, event: HookEvent, input: impl Read) -> Result<HookReply> {
    let began = now();
    let profile = agent.profile().hooks.ok_or_else(|| Error::invalid_input(format!("{agent} has no hooks")))?;
    let mut bytes = Vec::new();
    input.take(PAYLOAD_LIMIT).read_to_end(&mut bytes).map_err(|error| Error::invalid_input(error.to_string()))?;
    let payload = (profile.payload)(&String::from_utf8_lossy(&bytes), options)?;
    let is_worker = options.var(TASK_VARIABLE).is_some();
    let has_work = match event {
        HookEvent::Turn => !is_worker,
        HookEvent::Edit => !payload.files.is_empty(),
        HookEvent::Idle => !is_worker && payload.is_attended != Some(false) && profile.waking != Waking::Never,
    };
    if !has_work {
        return Ok(HookReply::default());
    }
    let config = config::load(options);
    let store =
        if event == HookEvent::Idle { Store::open(&config.db_path) } else { Store::join(&config.db_path, PATIENCE) }?;
    let folder = files::resolve(&options.project.join(payload.folder.as_deref().unwrap_or("".into())));
    let hook = Hook { options, config, store, agent, profile, payload, folder };
    let answer = match event {
        HookEvent::Turn => hook.brief()?.map(Answer::Context),
        HookEvent::Edit => hook.guard()?.map(Answer::Refusal),
        HookEvent::Idle => hook.wait(began)?.then_some(Answer::Wake),
    };
    let Some(answer) = answer else { return Ok(HookReply::default()) };
    (profile.reply)(&hook, answer)
}

/// A payload in the agent's own shape.
pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    // Windows PowerShell puts a byte order mark before what it pipes.
    serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|error| Error::invalid_input(error.to_string()))
}

impl HookReply {
    pub(crate) fn printing(json: &serde_json::Value) -> Self {
        Self { stdout: json.to_string(), ..Self::default() }
    }
}
