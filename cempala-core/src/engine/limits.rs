//! Remembers until when a provider has refused an agent, so that a task with a fallback does not ask it before then.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::{Agent, Options, files, now, text};

#[derive(Serialize, Deserialize)]
pub(crate) struct Limit {
    /// In Unix milliseconds.
    pub resets_at: i64,
    /// The model that was refused, if one was chosen. Another may have a limit of its own.
    pub model: Option<String>,
}

impl Limit {
    /// The one that is still in force.
    pub fn of(agent: Agent, options: &Options) -> Option<Self> {
        let limit: Self = serde_json::from_slice(&std::fs::read(file(agent, options)).ok()?).ok()?;
        (limit.resets_at > now()).then_some(limit)
    }

    pub(super) fn record(&self, agent: Agent, options: &Options) {
        let file = file(agent, options);
        let folder = files::create_private_dir(file.parent().unwrap_or(&file));
        if let Err(cause) = folder.and_then(|()| files::write_atomically(&file, text::json(self).as_bytes())) {
            tracing::warn!("cannot write {file}: {cause}");
        }
    }

    /// For an agent that has answered with this model, as after a change of plan or account.
    pub(super) fn lift(agent: Agent, model: Option<&str>, options: &Options) {
        if Self::of(agent, options).is_some_and(|limit| limit.model.as_deref() == model) {
            let _already_lifted = std::fs::remove_file(file(agent, options));
        }
    }
}

fn file(agent: Agent, options: &Options) -> Utf8PathBuf {
    options.state_dir.join("provider-limits").join(agent.as_str())
}
