//! Who is calling, and what their client can bear.

use std::time::Duration;

use camino::Utf8PathBuf;
use serde_json::{Map, Value};

use crate::Agent;
use crate::agents::agent_id;

/// The identity of a person, or of a program that has not named itself.
const PERSON: &str = "user";

// The limits for an MCP client that Cempala does not know.
const UNKNOWN_CLIENT_WAIT_SECONDS: u64 = 600;
const UNKNOWN_CLIENT_REPLY_BYTES: usize = 10_000;
/// Its default wait if it takes no progress notifications.
const SILENT_WAIT_SECONDS: u64 = 50;

/// Who is calling. The default is the person, `user`, with no limit on waits or replies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Caller {
    /// The default for `from_agent`, `agent_id` and `created_by`.
    pub agent: String,
    /// Whether it shows as an open session from its first call. Otherwise it does once it reserves or sets an intent.
    pub present: bool,
    /// The client's own id for this session, such as a Codex thread. It tells apart sessions that share a process.
    pub conversation: Option<String>,
    /// The client's process, by which its hooks find this session.
    pub host_pid: Option<u32>,
    /// Its project folder, if that is not the host's.
    pub project: Option<Utf8PathBuf>,
    /// It may not write, and so may not start a run that does.
    pub read_only: bool,
    /// The longest wait that it is granted, which should end before its client gives up.
    pub longest_wait: Option<Duration>,
    /// The longest wait where it has not asked for one.
    pub longest_default_wait: Option<Duration>,
    /// The most bytes of one JSON reply. Text past that is paged.
    pub reply_budget: Option<usize>,
    /// The person was asked [`Cempala::approval_question`](crate::Cempala::approval_question) and did not agree.
    pub approval_declined: bool,
}

impl Default for Caller {
    fn default() -> Self {
        Self {
            agent: PERSON.into(),
            present: false,
            conversation: None,
            host_pid: None,
            project: None,
            read_only: false,
            longest_wait: None,
            longest_default_wait: None,
            reply_budget: None,
            approval_declined: false,
        }
    }
}

impl Caller {
    /// An open session of the named agent, which can be any name.
    pub fn agent(name: &str) -> Self {
        let name: String = crate::text::head(name, 64).chars().filter(|c| !c.is_control()).collect();
        let id = agent_id(&name);
        let agent = if id.is_empty() || id == "all" { PERSON.into() } else { id };
        Self { agent, present: true, ..Self::default() }
    }

    /// A session of the MCP client of this name, with the waits and reply sizes that this client can take.
    pub fn mcp_client(name: &str, takes_progress: bool) -> Self {
        let client = Agent::named(name).map(|agent| &agent.profile().client);
        let longest_wait = client.map_or(UNKNOWN_CLIENT_WAIT_SECONDS, |client| client.longest_wait_seconds);
        let default_wait = if client.is_some() || takes_progress { longest_wait } else { SILENT_WAIT_SECONDS };
        Self {
            longest_wait: Some(Duration::from_secs(longest_wait)),
            longest_default_wait: Some(Duration::from_secs(default_wait)),
            reply_budget: Some(client.map_or(UNKNOWN_CLIENT_REPLY_BYTES, |client| client.reply_budget)),
            ..Self::agent(name)
        }
    }

    /// Takes what agents say of their session in an MCP request's `_meta`.
    #[must_use]
    pub fn with_request_meta(mut self, meta: &Map<String, Value>) -> Self {
        for client in Agent::known().map(|agent| &agent.profile().client) {
            if let Some(id) = client.conversation_key.and_then(|key| meta.get(key)?.as_str()) {
                self.conversation.get_or_insert_with(|| id.to_owned());
            }
            self.read_only |= (client.is_read_only)(meta);
        }
        self
    }

    /// The process that started this one, which for an MCP server is its [`host_pid`](Self::host_pid).
    pub fn parent_pid() -> Option<u32> {
        crate::processes::parent()
    }

    /// Whether an MCP server in this process should decline `server/discover`, so that its client uses `initialize`.
    ///
    /// Codex's daemon otherwise lists tools through another thread's server, and starts a thread's own only at its
    /// first call. Until then nobody would see that session.
    pub fn parent_needs_handshake() -> bool {
        let mut daemons = Agent::known().filter_map(|agent| agent.profile().client.daemon);
        Self::parent_pid().is_some_and(|parent| daemons.any(|daemon| (daemon.is_process)(parent)))
    }

    /// The wait for one call, given what it asked for and the config's default and ceiling, all in seconds.
    pub(crate) fn grant_wait(&self, asked: Option<f64>, default: f64, ceiling: f64) -> Duration {
        let mut wait = Duration::try_from_secs_f64(asked.unwrap_or(default).min(ceiling)).unwrap_or_default();
        if let Some(longest) = self.longest_wait {
            wait = wait.min(longest);
        }
        if asked.is_none()
            && let Some(longest) = self.longest_default_wait
        {
            wait = wait.min(longest);
        }
        wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_ends_before_the_client_gives_up() {
        for (client, takes_progress, asked, granted) in [
            ("claude-code", true, Some(9999.0), 600),
            ("claude-code", true, None, 120),
            ("opencode", true, Some(600.0), 600),
            ("codex-mcp-client", true, Some(600.0), 280),
            ("antigravity-client", false, Some(600.0), 170),
            ("kimi-code", false, Some(600.0), 50),
            ("cursor", false, None, 50),
            ("cursor", true, None, 120),
            ("cursor", false, Some(600.0), 600),
            ("cursor", false, Some(-5.0), 0),
        ] {
            let wait = Caller::mcp_client(client, takes_progress).grant_wait(asked, 120.0, 600.0);
            assert_eq!(wait.as_secs(), granted, "{client} {asked:?}");
        }
    }
}
