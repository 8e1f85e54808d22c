//! From Cempala 0.6, whose servers can outlive the upgrade, and to a later format.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::*;

const DATABASE_OF_0_6: &str = include_str!("../../../cempala-core/tests/fixtures/v0_6/database.sql");
const EXIT_RECORD_OF_0_6: &str = include_str!("../../../cempala-core/tests/fixtures/v0_6/exit.json");
/// The fixture's run in flight.
const OLD_RUN: &str = "257f12ba-0f02-4249-a2c4-8e8cb15df541";
const SCHEMA: &str = "SELECT type, name, sql FROM sqlite_schema ORDER BY name";

/// The statements with which 0.6.0 changes tasks, word for word.
mod sql_of_0_6 {
    pub const RUNS: &str = "SELECT task_id, folder FROM runs";
    pub const ADD_RUN: &str = "INSERT INTO runs VALUES (?, ?)";
    pub const FORGET_RUN: &str = "DELETE FROM runs WHERE task_id = ?";
    pub const CLAIM: &str =
        "UPDATE tasks SET status = 'claimed', assigned_to = ?, claimed_at = ? WHERE id = ? AND status = 'pending'";
    pub const END_TASK: &str =
        "UPDATE tasks SET status = ?, result = ?, completed_at = ?, uncollected = ?, report = ?, exit_code = ?,
                          conversation = ?
         WHERE id = ? AND status = ?";
    pub const ADD_OUTCOME: &str = "UPDATE tasks SET report = ?, exit_code = ?, conversation = ? WHERE id = ?";
    pub const PRUNE: &str = "DELETE FROM tasks WHERE (seq) IN (SELECT seq FROM tasks
        WHERE status NOT IN ('pending', 'claimed', 'running') AND coalesce(completed_at, created_at) < ?1
          AND id NOT IN (SELECT task_id FROM runs) LIMIT ?2)";
}

/// The fixture, and a connection that stays open through the upgrade as a server's does. The run's supervisor lives
/// for as long as the file that is returned.
fn world_of_0_6() -> (World, Connection, std::fs::File) {
    let world = World::new();
    let old_server = world.database();
    old_server.execute_batch(&format!("PRAGMA journal_mode = WAL; {DATABASE_OF_0_6}")).unwrap();
    let folder = world.state().join("outputs").join(OLD_RUN);
    std::fs::create_dir_all(&folder).unwrap();
    old_server.execute("UPDATE runs SET folder = ?", [folder.to_str()]).unwrap();
    let supervisor = std::fs::File::create(folder.join("lock")).unwrap();
    supervisor.lock().unwrap();
    (world, old_server, supervisor)
}

/// Completes, cancels or settles as 0.6.0 does, with a report that has lost what that version does not know.
fn end_task_as_0_6(old_server: &Connection, id: &str, from: &str, to: &str) -> rusqlite::Result<usize> {
    old_server.execute(sql_of_0_6::END_TASK, (to, "by 0.6", 1, true, "{}", None::<i32>, None::<&str>, id, from))
}

#[track_caller]
fn assert_told_to_restart(outcome: rusqlite::Result<usize>) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains("restart this session"), "{message}");
}

fn report_of(world: &World, id: &Value) -> Value {
    world.rows(&format!("SELECT report FROM tasks WHERE id = '{}'", text(id)))[0][0].take()
}

#[test]
fn a_notebook_of_0_6_is_upgraded_to_a_new_ones_schema_with_every_row_kept() {
    let (world, old_server, _supervisor) = world_of_0_6();
    let tables = rows(&old_server, "SELECT name FROM sqlite_schema WHERE type = 'table'");
    let content = || -> Vec<Value> {
        let rows_of = |table: &Value| rows(&old_server, &format!("SELECT * FROM {}", text(&table[0])));
        tables.as_array().unwrap().iter().map(rows_of).collect()
    };
    let (before, old_schema) = (content(), world.rows(SCHEMA));
    assert!(!before.contains(&json!([])), "the fixture has a row in every table");

    assert!(world.command(BINARY).output().unwrap().status.success());
    assert_eq!(world.rows("SELECT * FROM pragma_user_version, pragma_integrity_check"), json!([[2, "ok"]]));
    assert_eq!(content(), before);
    let fresh = World::new();
    fresh.client("cursor").ok("status", json!({}));
    let schema = world.rows(SCHEMA);
    assert_eq!(schema, fresh.rows(SCHEMA));
    for part in old_schema.as_array().unwrap() {
        assert!(schema.as_array().unwrap().contains(part), "a server of 0.6 may still use {part}");
    }
}

#[test]
fn what_0_6_stored_under_a_clients_name_reaches_that_agent() {
    let (world, old_server, _supervisor) = world_of_0_6();
    let rename = "UPDATE messages SET to_agent = 'gemini-cli-mcp-client' WHERE to_agent = 'codex';
                  UPDATE tasks SET assigned_to = 'gemini-cli-mcp-client' WHERE id GLOB '098c07c1*'";
    old_server.execute_batch(rename).unwrap();
    let inbox = world.client("gemini-cli-mcp-client").call("status", json!({}))["inbox"].take();
    assert_has(&inbox, json!({"unread_messages": 4, "waiting_tasks": 1}));
}

#[test]
fn what_0_6_stored_is_read_and_its_run_gets_its_true_outcome() {
    let (world, old_server, supervisor) = world_of_0_6();
    let mut codex = world.client("codex-mcp-client");
    for row in world.rows("SELECT id, status, result FROM tasks").as_array().unwrap() {
        assert_has(&codex.ok("check_task", json!({"task_id": row[0]})), json!({"status": row[1], "result": row[2]}));
    }
    assert_has(
        &codex.outcome(&json!("40f54065")),
        json!({"access": "write", "access_enforcement": "sandboxed", "reserved_files_changed": ["totals.txt"]}),
    );
    assert_eq!(codex.outcome(&json!("b033e009"))["worktree"]["branch"], "cempala/b033e009");
    assert_eq!(codex.outcome(&json!("13a4472c"))["failure"], "auth");
    assert_eq!(codex.outcome(&json!("a6d39bb6"))["reason"], "outside_home");
    let unread = codex.ok("check_messages", json!({}));
    assert_eq!(each(&unread, "kind"), json!(["request", "decision", "decision", "handoff"]));
    codex.ok("ack_message", json!({"message_id": "07821be33"}));
    codex.ok("claim_task", json!({"task_id": "098c07c1"}));

    std::fs::write(world.state().join("outputs").join(OLD_RUN).join("exit.json"), EXIT_RECORD_OF_0_6).unwrap();
    drop(supervisor);
    assert_has(
        &codex.outcome(&json!(OLD_RUN)),
        json!({"status": "completed", "result": "Rebuilt the index.", "exit_code": 0, "changed_files": ["index.txt"],
               "assigned_to": "codex", "access_enforcement": "sandboxed", "duration_ms": 3248}),
    );
    assert_eq!(rows(&old_server, sql_of_0_6::RUNS), json!([]));
}

#[test]
fn a_server_of_0_6_settles_its_own_run_even_after_a_newer_one_completed_the_task() {
    let (world, old_server, _supervisor) = world_of_0_6();
    let mut client = world.client("claude-code");
    client.ok("complete_task", json!({"task_id": OLD_RUN, "status": "completed", "result": "early"}));
    assert_eq!(rows(&old_server, sql_of_0_6::RUNS)[0][0], OLD_RUN);
    old_server.execute(sql_of_0_6::ADD_OUTCOME, (r#"{"duration_ms":5}"#, 0, "thread", OLD_RUN)).unwrap();
    old_server.execute(sql_of_0_6::FORGET_RUN, [OLD_RUN]).unwrap();
    assert_has(&client.outcome(&json!(OLD_RUN)), json!({"result": "early", "exit_code": 0, "duration_ms": 5}));
}

#[test]
fn a_server_of_0_6_cannot_settle_end_resume_or_prune_a_newer_run() {
    let (world, old_server, _supervisor) = world_of_0_6();
    let mut client = world.client("claude-code");
    let (running, completed_early) =
        (client.launch("await go\nsay true outcome"), client.launch("pid early\nawait go"));
    world.pid("early");
    client.ok("complete_task", json!({"task_id": completed_early, "status": "completed", "result": "early"}));
    let tasks = world.rows("SELECT * FROM tasks");

    let swept = rows(&old_server, sql_of_0_6::RUNS);
    assert!(swept.as_array().unwrap().len() == 1 && swept[0][0] == OLD_RUN, "{swept}");
    for status in ["completed", "failed", "cancelled"] {
        assert_told_to_restart(end_task_as_0_6(&old_server, text(&running), "running", status));
    }
    assert_told_to_restart(old_server.execute(sql_of_0_6::ADD_RUN, ["a follow-up", "its folder"]));
    assert_told_to_restart(old_server.execute(sql_of_0_6::PRUNE, [i64::MAX, 2000]));
    assert_eq!(world.rows("SELECT * FROM tasks"), tasks);

    world.signal("go");
    assert_has(&client.outcome(&running), json!({"status": "completed", "result": "true outcome"}));
    eventually("the other run's end", || (client.outcome(&completed_early)["exit_code"] == 0).then_some(()));
}

#[test]
fn a_server_of_0_6_can_do_a_newer_task_that_has_no_run_and_its_report_is_kept() {
    let (world, old_server, _supervisor) = world_of_0_6();
    let mut client = world.client("claude-code");
    let id = client.ok("create_task", json!({"description": "by hand"}))["task_id"].take();
    let report = report_of(&world, &id);
    assert_eq!(old_server.execute(sql_of_0_6::CLAIM, ("codex", 1, text(&id))), Ok(1));
    assert_eq!(end_task_as_0_6(&old_server, text(&id), "claimed", "completed"), Ok(1));
    assert_has(&client.outcome(&id), json!({"status": "completed", "result": "by 0.6"}));
    assert_eq!(report_of(&world, &id), report);
}

#[test]
fn a_server_notices_a_newer_format_and_writes_no_more() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let mail = json!({"to_agent": "codex", "content": "hello"});
    client.ok("send_message", mail.clone());
    world.database().execute_batch("PRAGMA user_version = 99").unwrap();
    let written = "SELECT count(*) FROM messages UNION ALL SELECT count(*) FROM audit_log
                   UNION ALL SELECT count(*) FROM events UNION ALL SELECT count(*) FROM tasks";
    let before = world.rows(written);
    for (tool, arguments) in [
        ("send_message", mail),
        ("check_messages", json!({})),
        ("dispatch", json!({"target_agent": "codex", "prompt": "write started"})),
    ] {
        let message = client.refused("storage", tool, arguments);
        assert!(message.contains("to 99; restart this session"), "{message}");
    }
    client.hang_up();
    assert_eq!(world.rows(written), before);
    assert!(!world.project.join("started").exists());
}
