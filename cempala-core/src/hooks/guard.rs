//! Refuses an edit of a file that another session has reserved.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;
use serde_json::json;

use super::{Hook, fence};
use crate::options::TASK_VARIABLE;
use crate::repo::Workspace;
use crate::store::{Db, SessionRow};
use crate::{Agent, Reservation, Result, files, now, resource_covers, text};

const MOST_NAMED: usize = 5;
const LONGEST_PATH: usize = 4096;

impl Hook<'_> {
    /// Why the edit is refused, if it is. This only reads, so a locked notebook does not hinder it.
    pub(super) fn guard(&self) -> Result<Option<String>> {
        self.store.read(|db| {
            let open = db.all_sessions()?;
            // A file can be in any session's workspace, not only in this one's.
            let checkouts: BTreeMap<_, _> =
                open.iter().map(|it| (it.workspace.as_str(), it.checkout.as_str())).collect();
            let mut in_the_way = Vec::new();
            for (id, root) in checkouts {
                let held = db.reservations(id)?;
                if !held.is_empty() {
                    let workspace = Workspace { id: id.into(), root: root.into() };
                    let names: Vec<_> = self.paths().iter().filter_map(|path| workspace.name_of(path)).collect();
                    in_the_way.extend(blocking(held, &self.own_sessions(db, &open)?, &names));
                }
            }
            Ok((!in_the_way.is_empty()).then(|| refusal(&in_the_way)))
        })
    }

    fn paths(&self) -> BTreeSet<Utf8PathBuf> {
        let named = self.payload.files.iter().filter(|file| !file.is_empty() && file.len() <= LONGEST_PATH);
        named.map(|file| files::resolve(&self.options.expand(file, &self.folder))).collect()
    }

    /// The sessions whose reservations are not in this one's way.
    fn own_sessions(&self, db: &Db, open: &[SessionRow]) -> Result<Vec<String>> {
        if let Some(task) = self.options.var(TASK_VARIABLE) {
            // A session that reserves files and then dispatches the work on them means the worker to have them.
            let starter = db.task_row(task).ok().map(|row| row.creator_session);
            return Ok(ids_where(open, |session| {
                session.task_id.as_deref() == Some(task) || Some(&session.id) == starter.as_ref()
            }));
        }
        let subagent = &self.payload.subagent;
        let is_subagents = |session: &SessionRow| subagent.is_some() && session.conversation == *subagent;
        let own = ids_where(open, |session| self.is_own(session) || is_subagents(session));
        if !own.is_empty() || self.payload.host_pid.is_none() {
            return Ok(own);
        }
        // A server that the client starts through a wrapper cannot be recognised, so it may be any that no hook claims.
        Ok(ids_where(open, |session| {
            let is_unclaimed = session.hooks.is_none() && session.task_id.is_none();
            session.agent == self.agent.as_str() && is_unclaimed && self.works_in(session)
        }))
    }
}

fn ids_where(sessions: &[SessionRow], is_meant: impl Fn(&SessionRow) -> bool) -> Vec<String> {
    sessions.iter().filter(|session| is_meant(session)).map(|session| session.id.clone()).collect()
}

/// Others' reservations on the named files, but for files that the editor shares with them.
fn blocking(held: Vec<Reservation>, own_sessions: &[String], names: &[String]) -> Vec<Reservation> {
    let (own, mut others): (Vec<_>, Vec<_>) = held.into_iter().partition(|it| own_sessions.contains(&it.session_id));
    let is_own = |name: &String| own.iter().any(|held| resource_covers(&held.resource, name));
    others.retain(|held| names.iter().any(|name| held.overlaps(name) && !is_own(name)));
    others
}

fn refusal(in_the_way: &[Reservation]) -> String {
    let record = |held: &Reservation| {
        json!({
            "resource": text::clip(&held.resource, 200),
            "reserved_by": held.session_id,
            "shared": held.shared,
            "reason": held.reason.as_deref().map(|reason| text::clip(reason, 200)),
            "expires_in_seconds": (held.expires_at - now()).max(0) / 1000,
        })
    };
    // Any other client chooses its own name, which therefore stays inside the fence.
    let known = in_the_way.first().filter(|held| Agent::named(&held.agent).is_some());
    let holder = known.map_or("another session", |held| &held.session_id);
    let sharing = if in_the_way.iter().all(|held| held.shared) { ", or reserve it shared too" } else { "" };
    format!(
        "Cempala refused this edit, and nothing was changed: {holder} has reserved the file. Do not change it another \
         way. Work elsewhere, or ask the holder with send_message{sharing}.\n{}",
        fence::fence(&in_the_way.iter().take(MOST_NAMED).map(record).collect::<Vec<_>>())
    )
}
