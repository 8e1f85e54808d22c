//! Opening the notebook, and bringing it to the current format.

use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::hooks::Wal;
use rusqlite::wal::CheckpointMode;
use rusqlite::{Connection, OpenFlags};

use super::{Db, PATIENCE, Store, explain};
use crate::agents::agent_id;
use crate::config::beside_notebook::{BACKUP, BACKUP_DRAFT, LOCK, LOG, LOG_INDEX};
use crate::error::IoContext;
use crate::{Agent, Approval, Error, Result, files};

/// Step N takes `user_version` from N to N + 1. A released step never changes.
const STEPS: &[&str] = &[include_str!("schema_1.sql"), include_str!("schema_2.sql")];
/// The format that this version reads and writes.
pub(super) const FORMAT: usize = STEPS.len();
/// SQLite's default, and so the most that a power cut can take back.
const CHECKPOINT_PAGES: std::ffi::c_int = 1000;
const TABLES_OF_0_5: [&str; 5] = ["messages", "tasks", "approved_paths", "audit_log", "agents"];

impl Store {
    /// Blocks while another process migrates.
    pub fn open(path: &Utf8Path) -> Result<Self> {
        // SQLite gives its side files the mode of the database, so that is made private first.
        if files::make_private(path).is_err() {
            let folder = path.parent().unwrap_or(path);
            files::create_private_dir(folder).at("create", folder)?;
        }
        let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
        files::make_private(path).at("protect", path)?;
        let db = Db { connection: &connection, path };
        // SQLite falls back to reading alone, and that connection would stay so after the file was made writable.
        if db.explain(connection.is_readonly(rusqlite::MAIN_DB))? {
            return Err(failure(path, rusqlite::ffi::SQLITE_READONLY, "it is read-only".into()));
        }
        if db.format()? < FORMAT {
            db.migrate()?;
        }
        Self::using(connection, path)
    }

    /// Opens a notebook that is there and up to date, for a caller that can wait for no more.
    pub fn join(path: &Utf8Path, patience: Duration) -> Result<Self> {
        let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let db = Db { connection: &connection, path };
        db.explain(connection.busy_timeout(patience))?;
        if db.format()? < FORMAT {
            return Err(Error::storage(format!("{path} has yet to be brought up to date")));
        }
        Self::using(connection, path)
    }

    fn using(mut connection: Connection, path: &Utf8Path) -> Result<Self> {
        connection.wal_hook(Some(checkpoint_when_due)).map_err(|error| explain(path, error))?;
        let db = Db { connection: &connection, path };
        db.batch("PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1000")?;
        // From here on a lock is awaited by `write`, without blocking the host's executor.
        db.explain(connection.busy_timeout(Duration::ZERO))?;
        connection.set_prepared_statement_cache_capacity(96);
        // Otherwise a statement whose plan could depend on a parameter, such as a limit, is compiled again at each use.
        db.explain(connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true))?;
        let file = OpenedFile { identity: identity(path), seen_at: Mutex::new(Instant::now()) };
        Ok(Self { connection: Mutex::new(connection), path: path.to_owned(), file })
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

/// Notices that the notebook was deleted or replaced. SQLite would go on writing to a file that nobody can open.
pub(super) struct OpenedFile {
    identity: Option<u64>,
    seen_at: Mutex<Instant>,
}

impl OpenedFile {
    /// Looks once a second at most, so that a burst of writes pays nothing.
    pub fn check(&self, path: &Utf8Path) -> Result<()> {
        let mut seen_at = self.seen_at.lock();
        if seen_at.elapsed() >= Duration::from_secs(1) {
            if identity(path) != self.identity {
                return Err(Error::storage(format!(
                    "the notebook {path} was deleted or replaced; restart this session"
                )));
            }
            *seen_at = Instant::now();
        }
        Ok(())
    }
}

/// Windows lets nobody delete an open database, so any number serves there.
fn identity(path: &Utf8Path) -> Option<u64> {
    #[cfg(unix)]
    return path.metadata().ok().as_ref().map(std::os::unix::fs::MetadataExt::ino);
    #[cfg(not(unix))]
    return path.exists().then_some(0);
}

/// Checks the format and integrity of an existing notebook without changing it.
pub(crate) fn check_health(path: &Utf8Path) -> Result<()> {
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let db = Db { connection: &connection, path };
    db.format()?;
    match db.value::<String>("PRAGMA quick_check(1)", [])? {
        finding if finding == "ok" => Ok(()),
        finding => Err(failure(path, rusqlite::ffi::SQLITE_CORRUPT, finding)),
    }
}

/// The approvals in an existing notebook, which is not changed. 0.5 kept them in the same table.
pub(crate) fn approvals_in(path: &Utf8Path) -> Result<Vec<Approval>> {
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    Db { connection: &connection, path }.approvals()
}

/// Writes the notebook anew and empties its log, so that nothing deleted can be read in either and the space is
/// returned. Deleting alone does neither, and erasing at each write would slow every call. It blocks.
pub(crate) fn compact(path: &Utf8Path) -> Result<()> {
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let db = Db { connection: &connection, path };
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

impl Db<'_> {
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

    fn beside(&self, suffix: &str) -> Utf8PathBuf {
        format!("{}{suffix}", self.path).into()
    }

    fn migrate(&self) -> Result<()> {
        // SQLite does not wait for a lock while it changes the journal mode, so starters take turns here.
        let turn = self.beside(LOCK);
        let _turn = files::hold_lock(&turn).at("lock", &turn)?;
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
            self.back_up(&self.beside(BACKUP))?;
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
        for side_file in [LOG, LOG_INDEX].map(|suffix| self.beside(suffix)) {
            files::make_private(&side_file).at("protect", &side_file)?;
        }
        Ok(())
    }

    fn back_up(&self, backup: &Utf8Path) -> Result<()> {
        let draft = self.beside(BACKUP_DRAFT);
        let file = files::private_file().truncate(true).open(&draft).at("create", &draft)?;
        self.run("VACUUM INTO ?", [draft.as_str()])
            .and_then(|_| file.sync_all().and_then(|()| std::fs::rename(&draft, backup)).at("write", backup))
            .inspect_err(|_| drop(std::fs::remove_file(&draft)))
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
