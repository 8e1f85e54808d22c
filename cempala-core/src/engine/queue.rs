//! First come, first served. A task starts once fewer than the limit of the tasks before it are left.
//!
//! Those only ever get fewer, so each supervisor can tell by itself when its turn has come, and no more than the limit
//! ever run. One that was killed holds no place.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::bell::Bell;
use crate::run::RunFolder;
use crate::store::Db;
use crate::{Error, Options, Result};

const MOST_WAITING: usize = 200;
/// A killed supervisor rings no bell.
const POLL: Duration = Duration::from_secs(1);

/// The tasks that were accepted before one, and have not ended.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Queue {
    ahead: Vec<RunFolder>,
    limit: usize,
}

impl Queue {
    /// Call it in the transaction that writes the new task.
    pub fn join(db: &Db, limit: usize) -> Result<Self> {
        let mut ahead: Vec<_> = db.runs()?.into_iter().map(|(_, folder)| RunFolder::new(folder)).collect();
        if ahead.len() < limit {
            return Ok(Self { ahead: Vec::new(), limit });
        }
        ahead.retain(|run| !run.has_ended());
        if ahead.len() >= limit.saturating_add(MOST_WAITING) {
            let advice = "wait for some, cancel some, or raise dispatch.max_concurrent_runs";
            return Err(Error::busy(format!("{MOST_WAITING} tasks are waiting already, which is the limit; {advice}")));
        }
        Ok(Self { ahead, limit })
    }

    pub fn must_wait(&self) -> bool {
        !self.ahead.is_empty() && self.ahead.len() >= self.limit
    }

    /// Rung when a task ends, or one that waits is called off.
    pub fn bell(options: &Options) -> Bell {
        Bell::new(options.state_dir.join("queue-bell"))
    }

    /// Returns once it is this task's turn, or it `is_called_off`.
    pub(super) fn wait(mut self, options: &Options, is_called_off: impl Fn() -> bool) {
        let _span = tracing::info_span!("queue_wait", ahead = self.ahead.len()).entered();
        let sleeper = Self::bell(options).sleeper();
        while !is_called_off() && self.is_full() {
            sleeper.sleep(POLL);
        }
    }

    /// Looks at no more tasks than it takes to know.
    fn is_full(&mut self) -> bool {
        let mut alive = 0;
        self.ahead.retain(|run| {
            let is_kept = alive >= self.limit || !run.has_ended();
            alive += usize::from(is_kept);
            is_kept
        });
        self.must_wait()
    }
}
