//! What one process keeps open: the notebook, and the sessions that it holds in it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::Mutex;

use super::participant::Participant;
use crate::bell::Bell;
use crate::config::Config;
use crate::error::IoContext;
use crate::ops::tasks::questions::ShownQuestions;
use crate::store::{AuditRow, Db, Presence, Store};
use crate::{Options, Result, files, presence};

/// How often a closing notebook tries to write the audit rows that wait, and how long it pauses between.
const LAST_TRIES: u32 = 100;
const LAST_TRIES_PAUSE: Duration = Duration::from_millis(5);

pub(crate) struct Notebook {
    pub(in crate::ops) store: Store,
    /// As it was at opening. Policy reads the file again for each verdict.
    pub(in crate::ops) config: Config,
    pub(in crate::ops) bell: Bell,
    /// Audit rows that met a locked or full notebook, kept for the next write.
    pub(super) unwritten: Mutex<Vec<AuditRow>>,
    pub(in crate::ops) shown_questions: Mutex<ShownQuestions>,
    /// An abandoned undo or apply could not be finished, and is not tried again on every call.
    pub(in crate::ops) has_failed_to_resume: AtomicBool,
    pub(super) participants: tokio::sync::Mutex<Vec<Arc<Participant>>>,
}

impl Notebook {
    pub fn open(options: &Options) -> Result<Self> {
        let config = Config::load(options)?;
        let state = &options.state_dir;
        // A folder that others use too, such as /tmp, keeps its mode; what Cempala puts in it is private anyway.
        if options.home.starts_with(state) || files::is_shared(state) || files::make_private(state).is_err() {
            files::create_private_dir(state).at("create", state)?;
        }
        let store = Store::open(&config.db_path, &presence::System)?;
        Ok(Self {
            store,
            config,
            bell: Bell::common(options),
            unwritten: Mutex::default(),
            shown_questions: Mutex::default(),
            has_failed_to_resume: AtomicBool::new(false),
            participants: Default::default(),
        })
    }

    /// Writes the audit rows that are waiting, unless the notebook is still locked.
    pub(super) fn flush_audit(&self) {
        let mut unwritten = self.unwritten.lock();
        if unwritten.is_empty() {
            return;
        }
        let write_all = |db: &Db| unwritten.iter().try_for_each(|row| db.audit(row).map(drop));
        if let Some(Ok(())) = self.store.try_write(write_all) {
            unwritten.clear();
        }
    }
}

impl Drop for Notebook {
    fn drop(&mut self) {
        for _ in 0..LAST_TRIES {
            self.flush_audit();
            if self.unwritten.get_mut().is_empty() {
                break;
            }
            std::thread::sleep(LAST_TRIES_PAUSE);
        }
        for session in self.participants.get_mut().iter().filter_map(|participant| participant.session_row()) {
            let _closed_by_the_next_to_look = self.store.try_write(|db| db.close_session(session));
            presence::System.remove_files(session);
            self.bell.ring();
        }
    }
}
