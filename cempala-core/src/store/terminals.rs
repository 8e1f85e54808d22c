//! Sessions whose server outlives their terminal, as in Codex's daemon.

use super::{Db, SessionRow};
use crate::{Result, now, text};

impl Db<'_> {
    pub(super) fn has_quit(&self, session: &SessionRow) -> bool {
        !session.terminals.is_empty() && !session.terminals.iter().any(|pid| self.presence.is_alive(*pid))
    }

    /// Those of the candidates that are open and that no other session could have.
    pub fn unclaimed_terminals(&self, agent: &str, session: &str, candidates: &[u32]) -> Result<Vec<u32>> {
        let others = self.sessions_of(agent, session)?;
        let is_free = |pid: &u32| self.presence.is_alive(*pid) && !others.iter().any(|it| it.terminals.contains(pid));
        Ok(candidates.iter().copied().filter(is_free).collect())
    }

    /// Rules out the terminals that are other sessions', unless that leaves none.
    pub fn narrow_terminals(&self, session: &SessionRow) -> Result<()> {
        if session.terminals.len() < 2 {
            return Ok(());
        }
        let own = self.unclaimed_terminals(&session.agent, &session.id, &session.terminals)?;
        if own.is_empty() { Ok(()) } else { self.set_terminals(&session.id, &own) }
    }

    fn set_terminals(&self, session: &str, pids: &[u32]) -> Result<()> {
        self.run("UPDATE sessions SET terminals = nullif(?, '[]') WHERE id = ?", (text::json(&pids), session)).map(drop)
    }

    /// Keeps a closed session's row for as long as its server lives, as `codex resume` can take that up again.
    pub(super) fn set_aside(&self, session: &SessionRow) -> Result<()> {
        self.run("INSERT INTO quit_sessions SELECT * FROM sessions WHERE id = ?", [&session.id]).map(drop)
    }

    pub fn forget_ended_sessions(&self) -> Result<()> {
        for ended in self.quit_sessions()?.iter().filter(|quit| !self.presence.is_served(quit)) {
            self.run("DELETE FROM quit_sessions WHERE id = ?", [&ended.id])?;
            self.presence.remove_files(ended);
        }
        Ok(())
    }

    /// Opens a session that had quit, if `is_meant` picks one. It has none of its old reservations.
    pub fn resume_session(
        &self,
        agent: &str,
        is_meant: impl Fn(&SessionRow) -> bool,
        terminals_of_host: impl FnOnce(Option<u32>) -> Vec<u32>,
    ) -> Result<()> {
        self.sweep_sessions_of(agent, "")?;
        self.forget_ended_sessions()?;
        let Some(SessionRow { id, workspace, host_pid, .. }) = self.quit_sessions()?.into_iter().find(is_meant) else {
            return Ok(());
        };
        let candidates = terminals_of_host(host_pid);
        let own = self.unclaimed_terminals(agent, &id, &candidates)?;
        self.run("INSERT INTO sessions SELECT * FROM quit_sessions WHERE id = ?", [&id])?;
        self.run("DELETE FROM quit_sessions WHERE id = ?", [&id])?;
        self.run("UPDATE sessions SET waiter = NULL, told_mail = 0, active_at = ? WHERE id = ?", (now(), &id))?;
        self.set_terminals(&id, &own)?;
        self.record_event(&workspace, "opened", &id, "")
    }
}
