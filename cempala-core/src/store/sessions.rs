//! Identities, and the sessions that are open.

use std::collections::BTreeSet;

use rusqlite::{Params, Row};
use serde::de::DeserializeOwned;

use super::{Db, Json, Reader, if_readable};
use crate::agents::agent_id;
use crate::{Agent, Intent, Result, now, text};

/// How often a session can be woken between two prompts of its user's.
pub(crate) const WAKE_CAP: u32 = 10;

words! {
    /// Where a session's hooks have been seen to run.
    pub enum Hooks {
        /// In a run that ends with its turn, or whose user is not known to be there.
        Unattended = "unattended",
        /// In a person's terminal.
        Attended = "attended",
    }
}

/// What only the system knows of a session. The store is given this, and looks at no file or process itself.
pub(crate) trait Presence: Sync {
    /// Whether its server is still running.
    fn is_served(&self, session: &SessionRow) -> bool;
    fn is_alive(&self, pid: u32) -> bool;
    /// Clears up after a server that has gone.
    fn remove_files(&self, session: &SessionRow);
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SessionRow {
    pub id: String,
    pub agent: String,
    pub workspace: String,
    pub checkout: String,
    /// The file that the session's process keeps locked.
    pub presence: String,
    /// The client's own id for it, such as a Codex thread.
    pub conversation: Option<String>,
    pub host_pid: Option<u32>,
    /// Set for a worker.
    pub task_id: Option<String>,
    pub intent: Option<Intent>,
    pub opened_at: i64,
    /// When it opened, or last began or ended a turn.
    pub active_at: i64,
    /// For Codex, the processes of which one is its terminal.
    pub terminals: Vec<u32>,
    pub hooks: Option<Hooks>,
    /// While it is idle, the file that its waiter keeps locked.
    pub waiter: Option<String>,
    /// Since its user's last prompt.
    pub wakes: u32,
}

impl SessionRow {
    pub fn reader(&self) -> Reader {
        Reader {
            agent: self.agent.clone(),
            session: self.id.clone(),
            workspace: self.workspace.clone(),
            is_worker: self.task_id.is_some(),
        }
    }

    /// A session is still open, and still holds its reservations, if what it says of itself is unreadable.
    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            agent: row.get(1)?,
            workspace: row.get(2)?,
            checkout: row.get(3)?,
            presence: row.get(4)?,
            conversation: row.get(5)?,
            host_pid: row.get(6)?,
            task_id: row.get(7)?,
            intent: json_if_readable(row, 8)?,
            opened_at: row.get(9)?,
            active_at: row.get(10)?,
            terminals: json_if_readable(row, 11)?.unwrap_or_default(),
            hooks: if_readable(row.get(12))?.flatten(),
            waiter: row.get(13)?,
            wakes: row.get(14)?,
        })
    }
}

/// `None` for a null too.
fn json_if_readable<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<Option<T>> {
    let json: Option<Json<T>> = if_readable(row.get(column))?.flatten();
    Ok(json.map(|Json(value)| value))
}

macro_rules! sessions {
    ($rest:literal) => {
        sessions!("sessions ", $rest)
    };
    ($table:literal, $rest:literal) => {
        concat!(
            "SELECT id, agent, workspace, checkout, presence, conversation, host_pid, task_id, intent, opened_at,
                    active_at, terminals, hooks, waiter, wakes FROM ",
            $table,
            $rest
        )
    };
}

const IN_WORKSPACE: &str = sessions!("WHERE workspace = ? ORDER BY opened_at");
const OF_AGENT: &str = sessions!("WHERE agent = ? AND id <> ?");

impl Db<'_> {
    pub fn note_identity(&self, agent: &str) -> Result<()> {
        self.run("INSERT OR IGNORE INTO agents VALUES (?1, ?1, ?2)", (agent, now())).map(drop)
    }

    pub fn is_known_identity(&self, agent: &str) -> Result<bool> {
        Ok(Agent::named(agent).is_some() || self.value("SELECT 1 FROM agents WHERE id = ?", [agent])?)
    }

    /// These agents, and the latest other identities that have made a call.
    pub fn known_identities(&self, agents: impl Iterator<Item = Agent>) -> Result<Vec<String>> {
        let used =
            self.all("SELECT id FROM agents ORDER BY created_at DESC LIMIT 24", [], |row| row.get::<_, String>(0))?;
        let all = used.iter().map(|id| agent_id(id)).chain(agents.map(String::from));
        Ok(all.collect::<BTreeSet<_>>().into_iter().collect())
    }

    pub fn open_session(&self, session: &SessionRow) -> Result<()> {
        let SessionRow { id, agent, workspace, checkout, presence, conversation, host_pid, task_id, opened_at, .. } =
            session;
        self.run(
            "INSERT INTO sessions (id, agent, workspace, checkout, presence, conversation, host_pid, task_id, opened_at,
                                   active_at, terminals)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?9, nullif(?10, '[]'))",
            (id, agent, workspace, checkout, presence, conversation, host_pid, task_id, opened_at, text::json(&session.terminals)),
        )?;
        self.narrow_terminals(session)?;
        self.record_event(workspace, "opened", id, "")
    }

    /// A new conversation has been told nothing. A session that a hook took for this one gets this one's old name.
    pub fn name_conversation(&self, session: &str, conversation: &str) -> Result<()> {
        self.run(
            "UPDATE sessions SET conversation = own.conversation, hooks = own.hooks, waiter = NULL
             FROM (SELECT * FROM sessions WHERE id = ?2) AS own
             WHERE sessions.conversation = ?1 AND own.conversation IS NOT ?1 AND sessions.host_pid = own.host_pid",
            (conversation, session),
        )?;
        self.run(
            "UPDATE sessions SET conversation = ?1, waiter = NULL, told_mail = 0, told_peers = ''
             WHERE id = ?2 AND conversation IS NOT ?1",
            (conversation, session),
        )
        .map(drop)
    }

    pub fn set_intent(&self, session: &str, intent: Option<&Intent>) -> Result<()> {
        self.run("UPDATE sessions SET intent = ? WHERE id = ?", (intent.map(text::json), session)).map(drop)
    }

    pub fn sessions_in(&self, workspace: &str) -> Result<Vec<SessionRow>> {
        self.open_sessions(IN_WORKSPACE, [workspace])
    }

    /// An agent's open sessions, but for one.
    pub fn sessions_of(&self, agent: &str, except: &str) -> Result<Vec<SessionRow>> {
        self.open_sessions(OF_AGENT, [agent, except])
    }

    pub fn all_sessions(&self) -> Result<Vec<SessionRow>> {
        self.open_sessions(sessions!(""), [])
    }

    pub fn is_open(&self, session: &str) -> Result<bool> {
        Ok(!self.open_sessions(sessions!("WHERE id = ?"), [session])?.is_empty())
    }

    pub(super) fn quit_sessions(&self) -> Result<Vec<SessionRow>> {
        self.all(sessions!("quit_sessions", ""), [], SessionRow::read)
    }

    /// Leaves out the sessions that have ended, whose rows stay until a sweep.
    fn open_sessions(&self, sql: &str, params: impl Params) -> Result<Vec<SessionRow>> {
        let mut sessions = self.all(sql, params, SessionRow::read)?;
        sessions.retain(|session| !self.has_ended(session));
        Ok(sessions)
    }

    fn has_ended(&self, session: &SessionRow) -> bool {
        !self.presence.is_served(session) || self.has_quit(session)
    }

    /// Closes the workspace's sessions that have ended, and gives the rest.
    pub fn sweep_sessions_in(&self, workspace: &str) -> Result<Vec<SessionRow>> {
        self.sweep_sessions(IN_WORKSPACE, [workspace])
    }

    /// Closes the agent's sessions that have ended, but for one, and gives the rest.
    pub fn sweep_sessions_of(&self, agent: &str, except: &str) -> Result<Vec<SessionRow>> {
        self.sweep_sessions(OF_AGENT, [agent, except])
    }

    pub fn sweep_all_sessions(&self) -> Result<()> {
        self.sweep_sessions(sessions!(""), []).map(drop)
    }

    /// Mail and finished tasks are kept for a session until it is closed. So this comes before a reader is given any.
    pub fn sweep_for(&self, reader: &Reader) -> Result<()> {
        self.sweep_sessions_of(&reader.agent, &reader.session).map(drop)
    }

    /// [`Self::sweep_for`], before a look at only what is new. Most calls find nothing new, and skip the sweep.
    pub fn sweep_if_inbox_has_news(&self, reader: &Reader) -> Result<()> {
        let has_news = "SELECT EXISTS (SELECT 1 FROM unread WHERE to_agent = ?1)
                            OR EXISTS (SELECT 1 FROM tasks WHERE created_by = ?1 AND uncollected)";
        if self.value(has_news, [&reader.agent])? { self.sweep_for(reader) } else { Ok(()) }
    }

    fn sweep_sessions(&self, sql: &str, params: impl Params) -> Result<Vec<SessionRow>> {
        let mut sessions = self.all(sql, params, SessionRow::read)?;
        for ended in sessions.extract_if(.., |session| self.has_ended(session)) {
            if self.presence.is_served(&ended) {
                self.set_aside(&ended)?;
            } else {
                self.presence.remove_files(&ended);
            }
            self.close_session(&ended)?;
        }
        Ok(sessions)
    }

    pub fn close_session(&self, session: &SessionRow) -> Result<()> {
        let SessionRow { id, agent, workspace, .. } = session;
        self.run("DELETE FROM reservations WHERE workspace = ? AND session_id = ?", [workspace, id])?;
        if self.run("DELETE FROM sessions WHERE id = ?", [id])? == 0 {
            return Ok(());
        }
        if self.value("SELECT 1 FROM unread WHERE to_agent = ? AND to_session IN ('', ?)", [agent, id])? {
            self.pass_on_handoffs(agent, id)?;
            // Its mail is now for the agent's other sessions, whose hooks have looked past it.
            self.run("UPDATE sessions SET told_mail = 0 WHERE agent = ?", [agent])?;
        }
        self.record_event(workspace, "closed", id, "")
    }
}
