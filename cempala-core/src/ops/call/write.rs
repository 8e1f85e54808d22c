//! A call's writes. Each begins by settling the runs that have ended, and carries the call's audit row.

use super::Call;
use crate::engine::{self, Abandoned};
use crate::store::Db;
use crate::{Error, Inbox, Options, Result};

/// What a write did with the audit row.
enum Audited {
    /// It stored a first form of it, with this id.
    SoFar(Option<i64>),
    /// It stored the last form, and looked what waits for the caller.
    ToTheEnd(Option<Inbox>),
}

enum Swept<T> {
    Done(T),
    ClearFirst(Vec<Abandoned>),
}

impl Call<'_> {
    /// A write that is not the call's last.
    pub(in crate::ops) async fn write<T>(&self, work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        self.transact(work, |_| false).await
    }

    /// For a call that goes on to read: every write begins with a sweep.
    pub(in crate::ops) async fn settle_ended_runs(&self) -> Result<()> {
        self.write(|_| Ok(())).await
    }

    /// The call's last write, which carries its audit row: one commit for both.
    pub(in crate::ops) async fn finish<T>(&self, work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        self.transact(work, |_| true).await
    }

    /// [`Self::finish`], for a change that others may be waiting for.
    pub(in crate::ops) async fn announce<T>(&self, work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        self.finish(work).await.inspect(|_| self.notebook.bell.ring())
    }

    /// A write that is the call's last if its value `is_last`.
    pub(in crate::ops) async fn transact<T>(
        &self,
        mut work: impl FnMut(&Db) -> Result<T>,
        is_last: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let written = self.write_after_sweep(|db| {
            let value = work(db)?;
            let audited = if is_last(&value) {
                Audited::ToTheEnd(self.close_audit(db)?)
            } else {
                Audited::SoFar(self.open_audit(db)?)
            };
            Ok((value, audited))
        });
        let written = written.await;
        let mut state = self.state.lock();
        state.is_notebook_unwritable = matches!(written, Err(Error::Busy { .. } | Error::Storage { .. }));
        let (value, audited) = written?;
        match audited {
            Audited::ToTheEnd(inbox) => {
                state.audit = None;
                state.sidecar.inbox = inbox;
            }
            Audited::SoFar(id) => {
                if let Some(row) = &mut state.audit {
                    row.id = id;
                }
            }
        }
        Ok(value)
    }

    /// Does `work` once every run that has ended is settled. Clearing up after a dead supervisor takes time, so that
    /// is done between two transactions, and off the host's executor.
    async fn write_after_sweep<T>(&self, mut work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        let mut cleared = Vec::new();
        loop {
            let swept = self.notebook.store.write(|db| {
                let abandoned = engine::sweep(db, &cleared)?;
                if abandoned.is_empty() { work(db).map(Swept::Done) } else { Ok(Swept::ClearFirst(abandoned)) }
            });
            let abandoned = match swept.await? {
                Swept::Done(value) => return Ok(value),
                Swept::ClearFirst(abandoned) => abandoned,
            };
            let clear = |options: &Options| Ok(Vec::from_iter(abandoned.into_iter().map(|run| run.clear(options))));
            cleared.extend(self.cempala.blocking(clear).await?);
        }
    }
}
