//! The notebook's format, and bringing an older one up to date.

use super::Db;
use crate::agents::agent_id;
use crate::{Agent, Error, Result, notebook_file};

/// Step N takes `user_version` from N to N + 1. A released step never changes.
const STEPS: &[&str] = &[include_str!("schema_1.sql"), include_str!("schema_2.sql")];
/// The format that this version reads and writes.
pub(super) const FORMAT: usize = STEPS.len();
const TABLES_OF_0_5: [&str; 5] = ["messages", "tasks", "approved_paths", "audit_log", "agents"];

impl Db<'_> {
    pub(super) fn format(&self) -> Result<usize> {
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

    pub(super) fn migrate(&self) -> Result<()> {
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
            if number == 0 && is_from_0_5 {
                self.import_0_5(step)?;
            } else {
                self.batch(step)?;
            }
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
