//! The searches of history use their indexes, so that they cost the same in a notebook of any size. No read writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use camino::Utf8Path;

use super::{AuditFilter, Db, Prunable, Reader, SessionRow, Store, TaskFilter, audit, messages, tasks};
use crate::TaskStatus;

const EVERY_TABLE: [Prunable; 4] = [Prunable::Tasks, Prunable::Messages, Prunable::AuditEntries, Prunable::Events];

/// Has `rows` each of mail, tasks, events and audit log, with times from 1001 on.
fn notebook(rows: u32) -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store =
        Store::open(Utf8Path::from_path(&folder.path().join("cempala.db")).unwrap(), &crate::presence::System).unwrap();
    for insert in [
        "messages (id, from_agent, to_agent, content, created_at, read_at)
         SELECT printf('%08d-mail-%08d', i, i), 'codex', 'agent' || i % 3, '', i, i FROM n",
        "tasks (id, status, via, cwd, created_at, completed_at, description)
         SELECT i, 'completed', 'dispatch', '/', i, i, '' FROM n",
        "events SELECT '/', i, i, 'note', 'codex', 'text' FROM n",
        "audit_log (timestamp, tool, result_summary, duration_ms, args_json) SELECT i, 'status', 'ok', 0, '{}' FROM n",
    ] {
        let sql = format!("WITH n(i) AS (SELECT 1001 UNION ALL SELECT i + 1 FROM n LIMIT ?) INSERT INTO {insert}");
        write(&store, |db| db.run(&sql, [rows]));
    }
    (folder, store)
}

fn write<T>(store: &Store, work: impl FnOnce(&Db) -> crate::Result<T>) -> T {
    store.try_write(work).unwrap().unwrap()
}

fn plan(store: &Store, sql: &str) -> Vec<String> {
    let connection = store.connection.lock();
    let mut query = connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
    query.raw_query().mapped(|row| row.get(3)).map(Result::unwrap).collect()
}

#[test]
fn each_search_is_planned_with_its_index_and_no_sort() {
    let (_folder, store) = notebook(1);
    for (sql, index) in [
        (messages::id_queries("1234")[0].as_str(), "messages_by_id (id>? AND id<?)"),
        (&messages::id_queries("1234")[1], "messages_by_id_ending (<expr>=?)"),
        (&messages::id_queries("12345678")[1], "messages_by_id_ending (<expr>=? AND <expr>=?)"),
        (tasks::list_query(Some(TaskStatus::Failed)), "tasks_unsuccessful (status=?)"),
        (&audit::entries_query(true), "audit_errors (id<?)"),
        (&Prunable::Tasks.count_query(), "tasks_by_end (<expr><?)"),
        (&Prunable::Messages.count_query(), "messages_by_time (to_agent=? AND created_at<?)"),
    ] {
        let plan = plan(&store, sql);
        assert!(plan.iter().any(|step| step.starts_with("SEARCH") && step.ends_with(index)), "{plan:#?}");
        for slow in ["SCAN messages", "SCAN tasks", "SCAN audit_log", "FOR ORDER BY"] {
            assert!(!plan.iter().any(|step| step.contains(slow)), "{plan:#?}");
        }
    }
}

/// How many steps SQLite takes for searches that find little or nothing.
fn steps_of_searches(rows: u32) -> u64 {
    let (_folder, store) = notebook(rows);
    let steps = Arc::new(AtomicU64::new(0));
    let counter = steps.clone();
    let count = move || {
        counter.fetch_add(1, Ordering::Relaxed);
        false
    };
    store.connection.lock().progress_handler(1, Some(count)).unwrap();
    write(&store, |db| {
        let reader = Reader { agent: "user".into(), session: String::new(), workspace: "/".into(), is_worker: false };
        for part in ["1005", "01005", "l-00001005", "00001005-m", "00001005"] {
            assert_eq!(db.message_id(&reader, part)?, "00001005-mail-00001005");
        }
        assert!(db.message_id(&reader, "0000").is_err());
        for &status in TaskStatus::ALL {
            let found = db.list_tasks(&TaskFilter { status: Some(status), agent: None, limit: 5 })?;
            assert_eq!(found.len(), if status == TaskStatus::Completed { 5 } else { 0 });
        }
        let errors = AuditFilter {
            agent: None,
            tool: None,
            task_id: None,
            since: None,
            errors_only: true,
            before: None,
            limit: 5,
        };
        assert_eq!(db.audit_entries(&errors)?, []);
        for rows in EVERY_TABLE {
            assert_eq!(db.count_older(rows, 1001, u64::MAX)?, 0);
        }
        assert!(!db.has_old_event_text(1001)?);
        Ok(())
    });
    steps.load(Ordering::Relaxed)
}

#[test]
fn searches_take_no_more_steps_in_a_larger_notebook() {
    let (small, large) = (steps_of_searches(30), steps_of_searches(3000));
    assert!(small > 0 && large <= small + small / 10, "{small} steps became {large}");
}

#[test]
fn prune_finds_what_was_logged_after_the_clock_went_back() {
    let (_folder, store) = notebook(10);
    write(&store, |db| {
        for rows in EVERY_TABLE {
            assert_eq!(db.delete_older(rows, 1004, u64::MAX)?.len(), 3);
        }
        db.find_where_logs_begin()?;
        assert!(!db.logs_begin_before(1004)? && db.logs_begin_before(1005)?);

        db.run("INSERT INTO audit_log VALUES (NULL, 500, 'status', NULL, NULL, NULL, 'ok', 0, '{}')", [])?;
        assert_eq!(db.count_older(Prunable::AuditEntries, 501, u64::MAX)?, 1);
        db.run("INSERT INTO events VALUES ('/other', 1, 400, 'intent', 'codex', 'text')", [])?;
        assert!(db.has_old_event_text(401)?);
        Ok(())
    });
}

#[test]
fn only_a_sweep_closes_a_session_that_has_ended() {
    let (folder, store) = notebook(1);
    let presence = folder.path().join("never-locked").to_str().unwrap().to_owned();
    let (id, agent, workspace) = ("codex@abcdef".into(), "codex".into(), "/".into());
    let ended = SessionRow { id, agent, workspace, presence, ..SessionRow::default() };
    let reader = Reader { session: String::new(), ..ended.reader() };
    let rows = |db: &Db| db.value::<i64>("SELECT count(*) FROM sessions", []);
    let checked = store.try_write(|db| {
        db.open_session(&ended)?;
        let before = db.connection.total_changes();
        assert!(db.sessions_in("/")?.is_empty() && db.sessions_of("codex", "")?.is_empty());
        assert!(db.all_sessions()?.is_empty() && !db.is_open(&ended.id)?);
        assert!(db.copy_for(&reader, "none")?.is_none());
        assert_eq!((db.connection.total_changes(), rows(db)?), (before, 1));

        db.sweep_for(&reader)?;
        assert_eq!(rows(db)?, 0);
        Ok(())
    });
    checked.unwrap().unwrap();
}
