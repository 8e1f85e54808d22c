//! The notebook. All SQL is here, and every change of status is a compare-and-set.

mod approvals;
mod audit;
mod changes;
mod events;
mod hooks;
mod messages;
mod migrate;
mod open;
mod prune;
mod questions;
mod reservations;
mod runs;
mod sessions;
mod tasks;
mod terminals;
#[cfg(test)]
mod tests;
mod usage;
mod workers;

use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use parking_lot::Mutex;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row, ToSql};

pub(crate) use audit::{AuditFilter, AuditRow};
pub(crate) use hooks::Told;
pub(crate) use messages::{Letter, MailFilter, MailQuery, MayWake, NewMessage, Reader};
pub(crate) use open::{approvals_in, check_health, compact};
pub(crate) use prune::Prunable;
pub(crate) use sessions::{Hooks, Presence, SessionRow, WAKE_CAP};
pub(crate) use tasks::{Ending, NewRun, NewTask, Report, TaskFilter, TaskRow, Terms};

use crate::notebook_file::OpenedFile;
use crate::{Error, MessageKind, Owed, Result, TaskStatus, Via};

/// How long a write waits for another process's lock before it is refused as `busy`.
const PATIENCE: Duration = Duration::from_secs(5);
/// A lock is usually held for microseconds, far less than a timer's tick, so most retries only yield.
const QUICK_RETRIES: u32 = 8;

pub(crate) struct Store {
    connection: Mutex<Connection>,
    path: Utf8PathBuf,
    file: OpenedFile,
    presence: &'static dyn Presence,
}

/// The notebook, inside a read or a write.
pub(crate) struct Db<'a> {
    connection: &'a Connection,
    path: &'a Utf8Path,
    presence: &'a dyn Presence,
}

impl Store {
    /// Readers never wait for writers.
    pub fn read<T>(&self, work: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        work(&Db { connection: &self.connection.lock(), path: &self.path, presence: self.presence })
    }

    /// Runs `work` in one transaction. It runs inline, which is faster than a thread hop; only the wait is async.
    pub async fn write<T>(&self, mut work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        let mut locked_since = None;
        let mut retries = 0;
        loop {
            if let Some(outcome) = self.try_write(&mut work) {
                return outcome;
            }
            let waited = locked_since.get_or_insert_with(Instant::now).elapsed();
            retries += 1;
            if waited > PATIENCE {
                return Err(locked(&self.path));
            } else if retries % QUICK_RETRIES != 0 {
                std::thread::yield_now();
            } else {
                tokio::time::sleep(waited / 50).await;
            }
        }
    }

    /// Like [`Self::write`], outside any runtime.
    pub fn write_blocking<T>(&self, patience: Duration, mut work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        let began = Instant::now();
        loop {
            match self.try_write(&mut work) {
                Some(outcome) => return outcome,
                None if began.elapsed() > patience => return Err(locked(&self.path)),
                None => std::thread::sleep(began.elapsed() / 8),
            }
        }
    }

    /// Like [`Self::write`], but `None` at once if another process holds the lock.
    pub fn try_write<T>(&self, work: impl FnOnce(&Db) -> Result<T>) -> Option<Result<T>> {
        let connection = self.connection.lock();
        let db = Db { connection: &connection, path: &self.path, presence: self.presence };
        match db.run("BEGIN IMMEDIATE", []) {
            Err(Error::Busy { .. }) => None,
            begun => Some(begun.and_then(|_| {
                let _rollback = RollBackUnlessCommitted(&db);
                self.file.check(&self.path)?;
                db.require_own_format()?;
                let value = work(&db)?;
                db.run("COMMIT", [])?;
                Ok(value)
            })),
        }
    }
}

struct RollBackUnlessCommitted<'a>(&'a Db<'a>);

impl Drop for RollBackUnlessCommitted<'_> {
    fn drop(&mut self) {
        if !self.0.connection.is_autocommit()
            && let Err(error) = self.0.run("ROLLBACK", [])
        {
            tracing::warn!(%error, "rollback failed");
        }
    }
}

impl Db<'_> {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.explain(self.connection.prepare_cached(sql).and_then(|mut statement| statement.execute(params)))
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.explain(self.connection.prepare_cached(sql).and_then(|mut query| query.query_row(params, read)).optional())
    }

    fn value<T: FromSql + Default>(&self, sql: &str, params: impl Params) -> Result<T> {
        Ok(self.one(sql, params, |row| row.get::<_, Option<T>>(0))?.flatten().unwrap_or_default())
    }

    /// Leaves out the rows that cannot be read, so that one of them does not fail a whole list.
    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self.all_or_fail(sql, params, |row| if_readable(read(row)))?;
        Ok(rows.into_iter().flatten().collect())
    }

    fn all_or_fail<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.explain(self.connection.prepare_cached(sql).and_then(|mut query| query.query_map(params, read)?.collect()))
    }

    fn explain<T>(&self, outcome: rusqlite::Result<T>) -> Result<T> {
        outcome.map_err(|error| explain(self.path, error))
    }
}

fn locked(path: &Utf8Path) -> Error {
    Error::busy(format!("another process is holding the write lock on {path}; try again"))
}

/// Whether the fault is in the values of one row, such as an unknown word or bad JSON, and not in the notebook.
fn is_unreadable_row(error: &rusqlite::Error) -> bool {
    use rusqlite::Error::{FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, Utf8Error};
    matches!(error, FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | InvalidColumnType(..) | Utf8Error(..))
}

/// `None` for a row or a value that cannot be read. Any other fault is passed on.
fn if_readable<T>(read: rusqlite::Result<T>) -> rusqlite::Result<Option<T>> {
    match read {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_unreadable_row(&error) => {
            // The error can quote the row's text, which stays out of logs.
            tracing::warn!("passed over an unreadable value in the notebook");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn explain(path: &Utf8Path, error: rusqlite::Error) -> Error {
    describe(path, &error).caused_by(error)
}

fn describe(path: &Utf8Path, error: &rusqlite::Error) -> Error {
    if is_unreadable_row(error) {
        return Error::storage(format!(
            "a row of the notebook {path} is unreadable: {error}; if a newer Cempala wrote it, upgrade and restart \
             this session"
        ));
    }
    let advice = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => return locked(path),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "it is damaged and was left as it is; restore a backup, salvage it with sqlite3's `.recover`, \
             or move it aside to start afresh"
        }
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => "check that the disk has room, then try again",
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            "make it and its folder writable, or point CEMPALA_HOME at a folder that is"
        }
        _ => "run `cempala doctor`",
    };
    Error::storage(format!("cannot use the notebook {path}: {error}; {advice}"))
}

/// SQLite's integers are signed.
fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn unsigned(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::unsigned_abs)
}

macro_rules! stored_as_words {
    ($($name:ty),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
                self.as_str().to_sql(parameter)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_str()?.parse().map_err(FromSqlError::other)
            }
        }
    )*};
}

stored_as_words!(Hooks, MessageKind, Owed, TaskStatus, Via);

/// A column that holds JSON.
struct Json<T>(T);

impl<T: serde::de::DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Json).map_err(FromSqlError::other)
    }
}
