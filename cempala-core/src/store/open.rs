//! Opening the notebook, and bringing it to the current format.

use std::time::{Duration, Instant};

use camino::Utf8Path;
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::hooks::Wal;
use rusqlite::wal::CheckpointMode;
use rusqlite::{Connection, OpenFlags};

use super::{Db, PATIENCE, Presence, SessionRow, Store, explain};
use crate::agents::agent_id;
use crate::notebook_file::{self, OpenedFile};
use crate::{Agent, Approval, Error, Result};

/// Step N takes `user_version` from N to N + 1. A released step never changes.
const STEPS: &[&str] = &[include_str!("schema_1.sql"), include_str!("schema_2.sql")];
/// The format that this version reads and writes.
pub(super) const FORMAT: usize = STEPS.len();
/// SQLite's default, and so the most that a power cut can take back.
const CHECKPOINT_PAGES: std::ffi::c_int = 1000;
const TABLES_OF_0_5: [&str; 5] = ["messages", "tasks", "approved_paths", "audit_log", "agents"];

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

    fn batch(&self, sql: &str) -> Result<()> {
        self.explain(self.connection.execute_batch(sql))
    }

    fn format(&self) -> Result<usize> {
        let format: i64 = self.value("PRAGMA user_version", [])?;
        usize::try_from(format).ok().filter(|format| *format <= FORMAT).ok_or_else(|| {
            Error::storage(format!(
                "{} has format {format}, from a newer Cempala than this one, and was left as it is; upgrade Cempala",
                self.path
            ))
        })
    }

    /// A newer Cempala can migrate the notebook while this one has it open. The number is in the first page, which a
    /// transaction has read anyway.
    pub(super) fn require_own_format(&self) -> Result<()> {
        let format: i64 = self.value("PRAGMA user_version", [])?;
        if usize::try_from(format) == Ok(FORMAT) {
            return Ok(());
        }
        Err(Error::storage(format!(
            "another version of Cempala has changed the notebook {} from format {FORMAT} to {format}; \
             restart this session",
            self.path
        )))
    }

    fn migrate(&self) -> Result<()> {
        // SQLite does not wait for a lock while it changes the journal mode, so starters take turns here.
        let _lock = notebook_file::lock_for_migration(self.path)?;
        let format = self.format()?;
        if format == FORMAT {
            return Ok(());
        }
        let tables: Vec<String> =
            self.all("SELECT name FROM sqlite_schema WHERE type = 'table'", [], |row| row.get(0))?;
        let is_from_0_5 = format == 0 && !tables.is_empty();
        if is_from_0_5 && !TABLES_OF_0_5.iter().all(|table| tables.iter().any(|name| name == table)) {
            let path = self.path;
            return Err(Error::storage(format!("{path} is not a Cempala notebook; move it, or set server.db_path")));
        }
        if is_from_0_5 {
            notebook_file::back_up(self.path, |draft| self.run("VACUUM INTO ?", [draft.as_str()]).map(drop))?;
        }
        // Most commits change a few bytes in each of several pages, so a new notebook gets small ones.
        self.batch("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE")?;
        for (number, step) in STEPS.iter().enumerate().skip(format) {
            if number == 0 && is_from_0_5 { self.import_0_5(step) } else { self.batch(step) }?;
        }
        if format == 1 {
            self.respell_names()?;
        }
        self.batch(&format!("PRAGMA user_version = {FORMAT}; COMMIT"))?;
        if !tables.is_empty() {
            // The log now holds a second copy of the history or of its indexes, and would keep that size while any
            // server runs.
            let _still_being_read = self.batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
        notebook_file::protect_log(self.path)
    }

    /// Names such as `gemini-cli-mcp-client` have become aliases, and nobody could ask for what is stored under one.
    fn respell_names(&self) -> Result<()> {
        let columns =
            [("messages", "to_agent"), ("messages", "from_agent"), ("tasks", "assigned_to"), ("tasks", "created_by")];
        for (table, column) in columns {
            let names = format!("SELECT DISTINCT {column} FROM {table} WHERE typeof({column}) = 'text'");
            for old in self.all(&names, [], |row| row.get::<_, String>(0))? {
                if let Some(agent) = Agent::named(&old).filter(|agent| agent.as_str() != old) {
                    self.run(&format!("UPDATE {table} SET {column} = ? WHERE {column} = ?"), [agent.as_str(), &old])?;
                }
            }
        }
        Ok(())
    }

    fn import_0_5(&self, schema: &str) -> Result<()> {
        for table in TABLES_OF_0_5 {
            self.batch(&format!("ALTER TABLE {table} RENAME TO old_{table}"))?;
        }
        self.batch(schema)?;
        self.batch("CREATE TEMP TABLE spellings (old TEXT PRIMARY KEY, new TEXT)")?;
        for old in self.all("SELECT id FROM old_agents", [], |row| row.get::<_, String>(0))? {
            self.run("INSERT INTO spellings VALUES (?, ?)", (&old, agent_id(&old)))?;
        }
        self.batch(include_str!("import_0_5.sql"))?;
        TABLES_OF_0_5.iter().try_for_each(|table| self.batch(&format!("DROP TABLE old_{table}")))
    }
}
