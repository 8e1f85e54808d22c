//! One unreadable row fails only the calls about that row.

use serde_json::{Value, json};

use crate::support::*;

fn spoil(world: &World, table: &str, id: &Value, change: &str) {
    assert_eq!(world.database().execute(&format!("UPDATE {table} SET {change} WHERE id = ?"), [text(id)]), Ok(1));
}

fn listed_tasks(world: &World) -> Value {
    let output = world.command(BINARY).args(["tasks", "--json"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    each(&serde_json::from_slice::<Value>(&output.stdout).unwrap()["data"], "task_id")
}

#[test]
fn a_task_with_an_unknown_status_is_left_out_of_lists_and_the_inbox() {
    let world = World::new();
    let (mut claude, mut codex) = (world.client("claude-code"), world.client("codex-mcp-client"));
    let [bad, good] = [(); 2].map(|()| {
        let id = claude.ok("create_task", json!({"description": "d"}))["task_id"].take();
        codex.ok("cancel_task", json!({"task_id": id}));
        id
    });
    spoil(&world, "tasks", &bad, "status = 'paused'");
    assert_eq!(each(&claude.call("status", json!({}))["inbox"]["finished_tasks"], "task_id"), json!([good]));
    assert_eq!(listed_tasks(&world), json!([good]));
    let message = claude.refused("storage", "check_task", json!({"task_id": bad}));
    assert!(message.contains("unreadable") && message.contains("paused"), "{message}");
    assert_eq!(claude.outcome(&good)["status"], "cancelled");
}

#[test]
fn mail_of_an_unknown_kind_is_delivered_and_unreadable_mail_holds_up_no_other() {
    let world = World::new();
    let (mut claude, mut codex) = (world.client("claude-code"), world.client("codex-mcp-client"));
    let [bad, odd, _] = ["bad", "odd", "good"].map(|content| {
        claude.ok("send_message", json!({"to_agent": "codex", "content": content}))["message_id"].take()
    });
    spoil(&world, "messages", &bad, "content = CAST(x'ff' AS TEXT)");
    spoil(&world, "messages", &odd, "kind = 'poll', owed = 'vote'");
    codex.ok("status", json!({}));
    let mail = codex.ok("check_messages", json!({}));
    assert_eq!(each(&mail, "content"), json!(["odd", "good"]));
    assert_eq!(mail[0]["kind"], "note");
    assert!(codex.refused("storage", "check_messages", json!({"message_id": bad})).contains("unreadable"));
}

#[test]
fn a_session_with_an_unreadable_intent_keeps_its_reservations() {
    let world = World::new();
    let (mut claude, mut codex) = (world.client("claude-code"), world.client("codex-mcp-client"));
    claude.ok("reserve", json!({"resources": ["src"]}));
    spoil(&world, "sessions", &claude.session_id(), "intent = '{', hooks = 'remote', terminals = 'none'");
    codex.refused("conflict", "reserve", json!({"resources": ["src"]}));
    assert_eq!(each(&codex.ok("status", json!({}))["reservations"], "resource"), json!(["src"]));
}

#[test]
fn the_sweep_passes_over_a_bad_report_and_keeps_the_outcome_until_it_is_mended() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let bad = client.launch("await go\nsay kept");
    let folder = world.rows("SELECT folder FROM unsettled_runs")[0][0].take();
    let report = world.rows("SELECT report FROM tasks")[0][0].take();
    spoil(&world, "tasks", &bad, r#"report = '{"format":2,"failure":"of a later version"}'"#);
    world.signal("go");
    eventually("the run's end", || std::path::Path::new(text(&folder)).join("exit.json").exists().then_some(()));

    assert!(client.refused("storage", "check_task", json!({"task_id": bad})).contains("unreadable"));
    let good = client.dispatch("say fine", json!({}));
    assert_eq!(good["result"], "fine");
    assert_eq!(listed_tasks(&world), json!([good["task_id"], bad]));

    world.database().execute("UPDATE tasks SET report = ? WHERE id = ?", [text(&report), text(&bad)]).unwrap();
    assert_has(&client.outcome(&bad), json!({"status": "completed", "result": "kept"}));
}

#[test]
fn a_run_whose_task_is_gone_is_forgotten() {
    let world = World::new();
    let mut client = world.client("claude-code");
    client.ok("status", json!({}));
    let folder = world.state().join("outputs/gone");
    world.database().execute("INSERT INTO task_runs VALUES ('gone', ?)", [folder.to_str()]).unwrap();
    client.ok("status", json!({}));
    assert_eq!(world.rows("SELECT * FROM unsettled_runs"), json!([]));
}
