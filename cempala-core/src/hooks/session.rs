//! Which session a hook belongs to.

use std::cmp::Reverse;

use super::Hook;
use crate::repo::Workspace;
use crate::store::{Db, Hooks, SessionRow};
use crate::{Result, files, processes};

/// A server that started later than this after its thread belongs to a resumed one, whose id tells nothing.
const SLOWEST_START_MS: u64 = 60_000;

impl Hook<'_> {
    /// Whether it is certainly this hook's session.
    pub(super) fn is_own(&self, session: &SessionRow) -> bool {
        let is_same = match self.payload.host_pid {
            Some(pid) => {
                session.host_pid == Some(pid) && (!self.profile.has_server_per_folder || self.works_in(session))
            }
            None => self.payload.conversation.is_some() && session.conversation == self.payload.conversation,
        };
        is_same && session.agent == self.agent.as_str()
    }

    pub(super) fn works_in(&self, session: &SessionRow) -> bool {
        files::contains(session.checkout.as_ref(), &self.folder) && Workspace::of(&self.folder).root == session.checkout
    }

    /// Finds the session, if its server has started, and notes that its hooks run.
    pub(super) fn enter(&self, db: &Db) -> Result<Option<SessionRow>> {
        let open = db.sweep_sessions_of(self.agent.as_str(), "")?;
        let own = open.iter().filter(|session| self.is_own(session)).max_by_key(|session| session.opened_at);
        let Some(mut session) = own.or_else(|| self.likeliest_unnamed(&open)).cloned() else { return Ok(None) };
        if let Some(named) = &self.payload.conversation
            && session.conversation.as_ref() != Some(named)
        {
            db.name_conversation(&session.id, named)?;
            session.conversation = Some(named.clone());
        }
        let is_attended = self.payload.is_attended.unwrap_or(!session.terminals.is_empty());
        let hooks = if is_attended { Hooks::Attended } else { Hooks::Unattended };
        if session.hooks != Some(hooks) {
            db.note_hooks(&session.id, hooks)?;
            session.hooks = Some(hooks);
        }
        Ok(Some(session))
    }

    /// A server learns its conversation's id only from a call, which also puts right a wrong choice made here.
    fn likeliest_unnamed<'a>(&self, open: &'a [SessionRow]) -> Option<&'a SessionRow> {
        if self.payload.host_pid.is_some() {
            return None;
        }
        let made_at = creation_time_ms(self.payload.conversation.as_deref()?).unwrap_or(0);
        let hosts = processes::nearest_ancestors();
        open.iter()
            .filter(|session| session.conversation.is_none() && session.task_id.is_none())
            .filter(|session| session.host_pid.is_some_and(|host| hosts.contains(&host)) && self.works_in(session))
            .min_by_key(|session| {
                let delay = session.opened_at.unsigned_abs().checked_sub(made_at).unwrap_or(SLOWEST_START_MS);
                (delay.min(SLOWEST_START_MS), Reverse(session.opened_at))
            })
    }
}

/// A Codex thread's id says when it was made, which is when its server was started.
fn creation_time_ms(conversation: &str) -> Option<u64> {
    let (seconds, nanoseconds) = uuid::Uuid::try_parse(conversation).ok()?.get_timestamp()?.to_unix();
    Some(seconds * 1000 + u64::from(nanoseconds / 1_000_000))
}
