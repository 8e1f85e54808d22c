//! Waits, while a session is idle, for a reason to wake it.
//!
//! A session is idle exactly while it has a waiter. The waiter has a bell of its own, so that others' traffic costs it
//! nothing, and it leaves when a turn begins, a newer waiter comes or the session ends.

use std::fs::File;
use std::time::Duration;

use camino::Utf8PathBuf;
use tokio::time::{Instant, sleep, timeout_at};

use super::Hook;
use crate::agents::hooks::Waking;
use crate::bell::Bell;
use crate::config::Config;
use crate::error::IoContext;
use crate::store::{Db, Hooks, Presence, SessionRow, WAKE_CAP};
use crate::{Options, Result, agents, files, presence};

/// How long a server may take to start after its client's first hook.
const ARRIVAL_PATIENCE: Duration = Duration::from_secs(60);
/// How often to look at what rings no bell: a run whose supervisor is killed, or a terminal in doubt.
const RECHECK: Duration = Duration::from_secs(5);

/// Lets a waiter see that it is no longer wanted.
pub(super) fn dismiss(options: &Options, session: &SessionRow) {
    Bell::of_session(options, &session.id).ring();
}

enum Next {
    Wake,
    Leave,
    /// Wait for the session's own bell.
    Sleep,
    /// Wait until anything at all happens, as the end of a task rings only the common bell.
    Poll,
}

/// The lock that shows senders that the waiter is alive.
struct WaiterLock {
    path: Utf8PathBuf,
    _file: File,
}

impl Drop for WaiterLock {
    fn drop(&mut self) {
        let _session_has_closed = std::fs::remove_file(&self.path);
    }
}

impl Hook<'_> {
    /// True if the session is to be woken now.
    pub(super) fn wait(&self, idle_at: i64) -> Result<bool> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().at("start", "the waiter")?;
        runtime.block_on(async {
            match self.wait_for_server().await? {
                Some(session) if session.hooks == Some(Hooks::Attended) && self.can_wake() => {
                    let is_woken = self.wait_for_news(&session, idle_at).await;
                    // On Windows, a closing server may fail to remove files that its waiter has open.
                    if !presence::System.is_served(&session) {
                        presence::System.remove_files(&session);
                    }
                    is_woken
                }
                _ => Ok(false),
            }
        })
    }

    fn can_wake(&self) -> bool {
        let has_means = self.profile.waking != Waking::ByCli
            || agents::locate(self.agent, self.options, &self.config.agents).is_some();
        self.config.wake && has_means
    }

    async fn wait_for_server(&self) -> Result<Option<SessionRow>> {
        let mut subscription = Bell::common(self.options).subscribe()?;
        let deadline = Instant::now() + ARRIVAL_PATIENCE;
        loop {
            let session = self.store.write(|db| self.enter(db)).await?;
            let can_come = self.payload.host_pid.is_some_and(crate::processes::is_alive);
            if session.is_some() || !can_come || Instant::now() >= deadline {
                return Ok(session);
            }
            let _look_again = timeout_at(deadline.min(Instant::now() + RECHECK), subscription.rung()).await;
        }
    }

    async fn wait_for_news(&self, session: &SessionRow, idle_at: i64) -> Result<bool> {
        let bell = Bell::of_session(self.options, &session.id);
        let mut own_subscription = bell.subscribe()?;
        let path = bell.folder().join(uuid::Uuid::new_v4().simple().to_string());
        let lock = WaiterLock { _file: files::hold_lock(&path).at("create", &path)?, path };
        let begin = |db: &Db| {
            db.narrow_terminals(session)?;
            db.begin_waiting(&session.id, lock.path.as_str(), idle_at)
        };
        if !self.store.write(begin).await? {
            return Ok(false);
        }
        dismiss(self.options, session);
        let mut ended = watch_for_end(session)?;
        let mut common_subscription = None;
        loop {
            let cleared = crate::engine::clear_abandoned(&self.store, self.options).unwrap_or_default();
            let next = match self.store.write(|db| self.decide(db, &session.id, &lock, &cleared)).await {
                Err(crate::Error::Busy { .. }) => Next::Poll,
                next => next?,
            };
            match (next, &mut common_subscription) {
                (Next::Wake, _) => return Ok(true),
                (Next::Leave, _) => return Ok(false),
                // Subscribe, and then look again, so that no ring is missed.
                (Next::Poll, None) => common_subscription = Some(Bell::common(self.options).subscribe()?),
                (Next::Poll, Some(subscription)) => tokio::select! {
                    () = own_subscription.rung() => {}
                    () = subscription.rung() => {}
                    () = sleep(RECHECK) => {}
                    _ = &mut ended => return Ok(false),
                },
                (Next::Sleep, _) => {
                    common_subscription = None;
                    tokio::select! { () = own_subscription.rung() => {}, _ = &mut ended => return Ok(false) }
                }
            }
        }
    }

    fn decide(&self, db: &Db, id: &str, lock: &WaiterLock, cleared: &[crate::engine::Cleared]) -> Result<Next> {
        crate::engine::sweep(db, cleared)?;
        let open = db.sweep_sessions_of(self.agent.as_str(), "")?;
        let is_ours = |it: &&SessionRow| it.id == id && it.waiter.as_deref() == Some(lock.path.as_str());
        let Some(session) = open.iter().find(is_ours) else { return Ok(Next::Leave) };
        Ok(if session.wakes >= WAKE_CAP || !Config::load(self.options)?.wake {
            Next::Leave
        } else if !presence::is_on_screen(session, &open) {
            Next::Poll
        } else if db.take_wake(session)? {
            Next::Wake
        } else if db.has_tasks_in_flight(id)? {
            Next::Poll
        } else {
            Next::Sleep
        })
    }
}

/// Resolves when the session's server lets go of its lock.
fn watch_for_end(session: &SessionRow) -> Result<tokio::sync::oneshot::Receiver<()>> {
    let presence = File::open(&session.presence).at("open", &session.presence)?;
    let (ending, ended) = tokio::sync::oneshot::channel();
    let watch = move || {
        let _either_way = presence.lock_shared();
        drop(ending);
    };
    std::thread::Builder::new().spawn(watch).at("watch", &session.presence)?;
    Ok(ended)
}
