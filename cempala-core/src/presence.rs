//! Whether a session is still there. Locks and the process table say so, and the notebook only records it.

use std::fs;

use camino::Utf8Path;

use crate::store::{Db, Presence, SessionRow, WAKE_CAP};
use crate::{Agent, Result, agents, files, now, processes};

/// By then Codex has unloaded a thread that no terminal shows, and its server has gone.
const UNLOADED_WITHIN_MS: i64 = 90_000;

/// Answers the store from this machine's locks and processes.
pub(crate) struct System;

impl Presence for System {
    fn is_served(&self, session: &SessionRow) -> bool {
        files::is_held(session.presence.as_ref())
    }

    fn is_alive(&self, pid: u32) -> bool {
        processes::is_alive(pid)
    }

    fn remove_files(&self, session: &SessionRow) {
        let _already_removed = fs::remove_file(&session.presence);
        // Any other client chooses its own name, which is no safe file name. It has no waiter either.
        if Agent::named(&session.agent).is_some() {
            let _never_had_a_waiter = fs::remove_dir_all(Utf8Path::new(&session.presence).with_file_name(&session.id));
        }
    }
}

/// Whether a reason to wake it would do so now. `others` are its agent's sessions.
pub(crate) fn can_be_woken(session: &SessionRow, others: &[SessionRow]) -> bool {
    session.wakes < WAKE_CAP
        && session.waiter.as_ref().is_some_and(|lock| files::is_held(lock.as_ref()))
        && is_on_screen(session, others)
}

/// Whether its terminal is surely open, and has not gone on to one of the `others` as it does on `/new`.
pub(crate) fn is_on_screen(session: &SessionRow, others: &[SessionRow]) -> bool {
    let has_taken_over = |other: &SessionRow| {
        if other.terminals.is_empty() {
            // It could be in any terminal, such as one that has moved to a new worktree.
            let is_recent = other.opened_at > session.active_at.max(now() - UNLOADED_WITHIN_MS);
            return is_recent && other.host_pid == session.host_pid && !session.terminals.is_empty();
        }
        other.active_at > session.active_at && other.terminals.iter().any(|pid| session.terminals.contains(pid))
    };
    session.terminals.iter().all(|pid| processes::is_alive(*pid)) && !others.iter().any(has_taken_over)
}

/// Opens a session that had quit, if `is_meant` picks one, in the terminal that now shows `project`.
pub(crate) fn resume(db: &Db, agent: &str, project: &Utf8Path, is_meant: impl Fn(&SessionRow) -> bool) -> Result<()> {
    db.resume_session(agent, is_meant, |host| agents::terminals(agent, host, project))
}
