//! Opening the notebook, for use or for upkeep.

use std::time::{Duration, Instant};

use camino::Utf8Path;
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::hooks::Wal;
use rusqlite::wal::CheckpointMode;
use rusqlite::{Connection, OpenFlags};

use super::migrate::FORMAT;
use super::{Db, PATIENCE, Presence, SessionRow, Store, explain};
use crate::notebook_file::{self, OpenedFile};
use crate::{Approval, Error, Result};

/// SQLite's default, and so the most that a power cut can take back.
const CHECKPOINT_PAGES: std::ffi::c_int = 1000;

impl Store {
    /// Blocks while another process migrates.
    pub fn open(path: &Utf8Path, presence: &'static dyn Presence) -> Result<Self> {
        notebook_file::prepare(path)?;
        let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
        notebook_file::protect(path)?;
        let db = Db::for_upkeep(&connection, path);
        // SQLite falls back to reading alone, and that connection would stay so after the file was made writable.
        if db.explain(connection.is_readonly(rusqlite::MAIN_DB))? {
            return Err(failure(path, rusqlite::ffi::SQLITE_READONLY, "it is read-only".into()));
        }
        if db.format()? < FORMAT {
            db.migrate()?;
        }
        Self::using(connection, path, presence)
    }

    /// Opens a notebook that is there and up to date, for a caller that can wait for no more.
    pub fn join(path: &Utf8Path, presence: &'static dyn Presence, patience: Duration) -> Result<Self> {
        let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let db = Db::for_upkeep(&connection, path);
        db.explain(connection.busy_timeout(patience))?;
        if db.format()? < FORMAT {
            return Err(Error::storage(format!("{path} has yet to be brought up to date")));
        }
        Self::using(connection, path, presence)
    }

    fn using(mut connection: Connection, path: &Utf8Path, presence: &'static dyn Presence) -> Result<Self> {
        connection.wal_hook(Some(checkpoint_when_due)).map_err(|error| explain(path, error))?;
        let db = Db::for_upkeep(&connection, path);
        db.batch("PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1000")?;
        // From here on a lock is awaited by `write`, without blocking the host's executor.
        db.explain(connection.busy_timeout(Duration::ZERO))?;
        connection.set_prepared_statement_cache_capacity(96);
        // Otherwise a statement whose plan could depend on a parameter, such as a limit, is compiled again at each use.
        db.explain(connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true))?;
        let file = OpenedFile::new(path);
        Ok(Self { connection: Mutex::new(connection), path: path.to_owned(), file, presence })
    }
}

/// SQLite's own checkpoint lets other writers go on. In a crowd the log then never starts again, and every commit
/// syncs the disk. This one holds them back for a moment, and is simply tried again if it cannot finish.
fn checkpoint_when_due(log: &mut Wal, pages: std::ffi::c_int) -> rusqlite::Result<()> {
    if pages >= CHECKPOINT_PAGES {
        let _committed_either_way = log.checkpoint_v2(CheckpointMode::RESTART);
    }
    Ok(())
}

/// Checks the format and integrity of an existing notebook without changing it.
pub(crate) fn check_health(path: &Utf8Path) -> Result<()> {
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let db = Db::for_upkeep(&connection, path);
    db.format()?;
    match db.value::<String>("PRAGMA quick_check(1)", [])? {
        finding if finding == "ok" => Ok(()),
        finding => Err(failure(path, rusqlite::ffi::SQLITE_CORRUPT, finding)),
    }
}

/// The approvals in an existing notebook, which is not changed. 0.5 kept them in the same table.
pub(crate) fn approvals_in(path: &Utf8Path) -> Result<Vec<Approval>> {
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    Db::for_upkeep(&connection, path).approvals()
}

/// Writes the notebook anew and empties its log, so that nothing deleted can be read in either and the space is
/// returned. Deleting alone does neither, and erasing at each write would slow every call. It blocks.
pub(crate) fn compact(path: &Utf8Path) -> Result<()> {
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let db = Db::for_upkeep(&connection, path);
    db.batch("VACUUM")?;
    // A checkpoint gives up at once while another process makes one, which the pages just written bring about.
    let began = Instant::now();
    while db.value::<bool>("PRAGMA wal_checkpoint(TRUNCATE)", [])? {
        if began.elapsed() > PATIENCE {
            return Err(Error::busy(format!("another process is still reading {path}")));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// Words a fault that SQLite has not reported itself as if it had.
fn failure(path: &Utf8Path, code: std::ffi::c_int, cause: String) -> Error {
    explain(path, rusqlite::Error::SqliteFailure(rusqlite::ffi::Error::new(code), Some(cause)))
}

fn connect(path: &Utf8Path, flags: OpenFlags) -> Result<Connection> {
    Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)
        .and_then(|connection| connection.busy_timeout(PATIENCE).map(|()| connection))
        .map_err(|error| explain(path, error))
}

/// Upkeep lists no sessions. If it did, it would close none.
struct Unchecked;

impl Presence for Unchecked {
    fn is_served(&self, _: &SessionRow) -> bool {
        true
    }

    fn is_alive(&self, _: u32) -> bool {
        true
    }

    fn remove_files(&self, _: &SessionRow) {}
}

impl<'a> Db<'a> {
    fn for_upkeep(connection: &'a Connection, path: &'a Utf8Path) -> Self {
        Self { connection, path, presence: &Unchecked }
    }

    pub(super) fn batch(&self, sql: &str) -> Result<()> {
        self.explain(self.connection.execute_batch(sql))
    }
}
