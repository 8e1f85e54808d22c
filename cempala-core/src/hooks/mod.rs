//! What the agents' hooks run: mail for the next turn, a guard on reserved files, and waking.
//!
//! Each agent's [`HookProfile`] turns its payload into a [`Payload`] and an [`Answer`] into its reply. The rest knows no format.

mod briefing;
mod config;
mod fence;
mod guard;
mod session;
#[cfg(test)]
mod tests;
mod waiter;

use std::io::Read;
use std::time::Duration;

use camino::Utf8PathBuf;

use crate::agents::hooks::{Answer, Context, HookProfile, Payload, Waking};
use crate::config::Config;
use crate::options::TASK_VARIABLE;
use crate::store::Store;
use crate::{Agent, Error, HookEvent, HookReply, Options, Result, files, now, presence};

/// How long to wait for a locked notebook while the agent is waiting for the hook.
const PATIENCE: Duration = Duration::from_millis(100);
const PAYLOAD_LIMIT: u64 = 64 << 20;

/// One run of a hook.
struct Hook<'a> {
    options: &'a Options,
    config: Config,
    store: Store,
    agent: Agent,
    profile: &'static HookProfile,
    payload: Payload,
    /// Where the session works, with symlinks resolved.
    folder: Utf8PathBuf,
}

/// Runs an agent's hook on the payload that the agent gives it. After any failure the reply lets the agent go on.
///
/// This blocks, for [`HookEvent::Idle`] as long as the session is idle. Call it outside any runtime, in a process that
/// exits once it returns.
pub fn hook(options: &Options, agent: Agent, event: HookEvent, payload: impl Read) -> HookReply {
    run_hook(options, agent, event, payload).unwrap_or_else(|error| {
        tracing::warn!(%error, "the hook was skipped");
        HookReply::default()
    })
}

fn run_hook(options: &Options, agent: Agent, event: HookEvent, input: impl Read) -> Result<HookReply> {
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
    let store = if event == HookEvent::Idle {
        Store::open(&config.db_path, &presence::System)
    } else {
        Store::join(&config.db_path, &presence::System, PATIENCE)
    }?;
    let folder = files::resolve(&options.project.join(payload.folder.as_deref().unwrap_or("".into())));
    let hook = Hook { options, config, store, agent, profile, payload, folder };
    let answer = match event {
        HookEvent::Turn => hook.brief()?.map(Answer::Context),
        HookEvent::Edit => hook.guard()?.map(Answer::Refusal),
        HookEvent::Idle => hook.wait(began)?.then_some(Answer::Wake),
    };
    let Some(answer) = answer else { return Ok(HookReply::default()) };
    (profile.reply)(&Context { options, config: &hook.config.agents, payload: &hook.payload }, answer)
}
