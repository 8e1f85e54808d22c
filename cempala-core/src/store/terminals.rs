//! Sessions whose server outlives their terminal, as in Codex's daemon.

use camino::Utf8Path;

use super::{Db, SessionRow};
use crate::{Result, agents, files, now, processes, text};

/// By then Codex has unloaded a thread that no terminal shows, and its server has gone.
const UNLOADED_WITHIN_MS: i64 = 90_000;

impl SessionRow {
    pub fn has_quit(&self) -> bool {
        !self.terminals.is_empty() && !self.terminals.iter().any(|pid| processes::is_alive(*pid))
    }

    /// Whether its terminal is surely open, and has not gone on to one of the `others` as it does on `/new`.
    pub fn is_on_screen(&self, others: &[SessionRow]) -> bool {
        let has_taken_over = |other: &SessionRow| {
            if other.terminals.is_empty() {
                // It could be in any terminal, such as one that has moved to a new worktree.
                let is_recent = other.opened_at > self.active_at.max(now() - UNLOADED_WITHIN_MS);
                return is_recent && other.host_pid == self.host_pid && !self.terminals.is_empty();
            }
            other.active_at > self.active_at && other.terminals.iter().any(|pid| self.terminals.contains(pid))
        };
        self.terminals.iter().all(|pid| processes::is_alive(*pid)) && !others.iter().any(has_taken_over)
    }
}

impl Db<'_> {
    /// Those of the candidates that are open and that no other session could have.
    pub fn unclaimed_terminals(&self, agent: &str, session: &str, candidates: &[u32]) -> Result<Vec<u32>> {
        let others = self.sessions_of(agent, session)?;
        let is_free = |pid: &u32| processes::is_alive(*pid) && !others.iter().any(|it| it.terminals.contains(pid));
        Ok(candidates.iter().copied().filter(is_free).collect())
    }

    /// Rules out the terminals that are other sessions', unless that leaves none.
    pub fn narrow_terminals(&self, session: &SessionRow) -> Result<()> {
        if session.terminals.len() < 2 {
            return Ok(());
        }
        match self.unclaimed_terminals(&session.agent, &session.id, &session.terminals)? {
            none if none.is_empty() => Ok(()),
            own => self.set_terminals(&session.id, &own),
        }
    }

    fn set_terminals(&self, session: &str, pids: &[u32]) -> Result<()> {
        self.run("UPDATE sessions SET terminals = nullif(?, '[]') WHERE id = ?", (text::json(&pids), session)).map(drop)
    }

    /// Keeps a closed session's row for as long as its server lives, as `codex resume` can take that up again.
    pub(super) fn set_aside(&self, session: &SessionRow) -> Result<()> {
        self.run("INSERT INTO quit_sessions SELECT * FROM sessions WHERE id = ?", [&session.id]).map(drop)
    }

    pub fn forget_ended_sessions(&self) -> Result<()> {
        for ended in self.quit_sessions()?.iter().filter(|quit| !files::is_held(quit.presence.as_ref())) {
            self.run("DELETE FROM quit_sessions WHERE id = ?", [&ended.id])?;
            ended.remove_files();
        }
        Ok(())
    }

    /// Opens a session that had quit, if `is_meant` picks one. It has none of its old reservations.
    pub fn resume_session(
        &self,
        agent: &str,
        project: &Utf8Path,
        is_meant: impl Fn(&SessionRow) -> bool,
    ) -> Result<()> {
        self.sessions_of(agent, "")?;
        self.forget_ended_sessions()?;
        let Some(SessionRow { id, workspace, host_pid, .. }) = self.quit_sessions()?.into_iter().find(is_meant) else {
            return Ok(());
        };
        let candidates = agents::terminals(agent, host_pid, project);
        let own = self.unclaimed_terminals(agent, &id, &candidates)?;
        self.run("INSERT INTO sessions SELECT * FROM quit_sessions WHERE id = ?", [&id])?;
        self.run("DELETE FROM quit_sessions WHERE id = ?", [&id])?;
        self.run("UPDATE sessions SET waiter = NULL, told_mail = 0, active_at = ? WHERE id = ?", (now(), &id))?;
        self.set_terminals(&id, &own)?;
        self.record_event(&workspace, "opened", &id, "")
    }
}
