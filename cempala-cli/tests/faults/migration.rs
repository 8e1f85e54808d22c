//! The migration of a large database of 0.5, interrupted.

use std::fs;

use serde_json::{Value, json};

use crate::disk::on_a_small_disk;
use crate::support::*;

/// Enough of each table to tell a lost, doubled or changed row.
const CONTENT: &str = "SELECT count(*), sum(length(content)), sum(created_at), count(read_at) FROM messages
    UNION ALL SELECT count(*), sum(length(description)), sum(created_at), count(cwd) FROM tasks
    UNION ALL SELECT count(*), sum(length(args_json)), sum(timestamp), count(tool) FROM audit_log WHERE tool <> 'status'";

fn world_of_0_5(rows_in_each_table: u32) -> (World, Value) {
    let world = World::new();
    let numbers = format!("WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {rows_in_each_table})");
    let more = format!(
        "{numbers} INSERT INTO messages SELECT 'm' || i, 'claude', 'codex', NULL, hex(zeroblob(150)), i, nullif(i % 2, 0) FROM n;
         {numbers} INSERT INTO tasks (id, description, cwd, status, via, created_at)
           SELECT 't' || i, hex(zeroblob(150)), '/', 'completed', 'mailbox', i FROM n;
         {numbers} INSERT INTO audit_log SELECT NULL, i, 'send_message', '{{}}', 'claude', 'ok', 1 FROM n;
         PRAGMA journal_mode = WAL"
    );
    world.database().execute_batch(&format!("{DATABASE_OF_0_5}{more}")).unwrap();
    let content = world.rows(CONTENT);
    (world, content)
}

fn assert_whole(file: std::path::PathBuf, format: u32, content: &Value) {
    let database = rusqlite::Connection::open(file).unwrap();
    assert_eq!(rows(&database, "SELECT * FROM pragma_user_version, pragma_integrity_check"), json!([[format, "ok"]]));
    assert_eq!(&rows(&database, CONTENT), content);
}

#[test]
fn a_kill_during_the_backup_or_the_migration_leaves_the_old_database_whole() {
    let (world, content) = world_of_0_5(30_000);
    let size = |suffix| world.state().join(format!("cempala.db{suffix}")).metadata().map_or(0, |file| file.len());
    for (growing, mebibytes) in [(".bak.partial", 1), ("-wal", 1), ("-wal", 15)] {
        let mut client = world.client("cursor");
        let began = std::time::Instant::now();
        while size(growing) < mebibytes << 20 {
            assert!(began.elapsed() < PATIENCE, "{growing} never grew");
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        client.kill();
        assert_whole(world.state().join("cempala.db"), 0, &content);
    }
    let mut clients = [(); 4].map(|()| world.client("cursor"));
    clients.iter_mut().for_each(|client| _ = client.ok("status", json!({})));
    assert!(size("-wal") < 8 << 20, "the log keeps a second copy of the history");
    assert_whole(world.state().join("cempala.db"), 2, &content);
    assert_whole(world.state().join("cempala.db.0.5.bak"), 0, &content);
}

#[test]
fn a_disk_too_small_for_the_migration_is_left_as_it_was() {
    let (world, content) = world_of_0_5(6500);
    let (client, state) = on_a_small_disk(&world);
    let (outside, inside) = (world.state().join("cempala.db"), state.join("cempala.db"));
    fs::copy(&outside, &inside).unwrap();
    let mut client = client.initialize("cursor", json!({}));
    assert!(client.refused("storage", "status", json!({})).contains("disk has room"));
    // The session's arrival tries to migrate too, and may be in the middle of its own attempt.
    eventually("half a backup being removed", || (!state.join("cempala.db.bak.partial").exists()).then_some(()));
    fs::copy(&inside, &outside).unwrap();
    assert_whole(outside, 0, &content);
}
