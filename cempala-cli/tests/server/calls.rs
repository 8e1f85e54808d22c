//! What holds for every call.

use serde_json::json;

use crate::support::*;

#[test]
fn arguments_are_taken_as_models_write_them() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let loose = json!({"wait_seconds": "60", "allow_network": "TRUE", "model": null, "access": "Read-Only", "allowed_tools": "Read"});
    assert_has(
        &client.dispatch("say hi", loose),
        json!({"result": "hi", "network_enforcement": "allowed", "access": "read_only"}),
    );
    assert_eq!(client.ok("dispatch", json!({"target_agent": " Codex CLI", "prompt": "hi"}))["assigned_to"], "codex");
}

#[test]
fn a_wrong_argument_is_named_and_starts_nothing() {
    let world = World::new();
    let mut client = world.client("claude-code");
    for (name, value) in [
        ("acess", json!("read_only")),
        ("access", json!("readonly")),
        ("wait_seconds", json!("soon")),
        ("wait_seconds", json!("NaN")),
        ("timeout_seconds", json!(0)),
        ("allow_network", json!(1)),
        ("allowed_tools", json!([1])),
        ("model", json!("--dangerously-bypass-approvals-and-sandbox")),
        ("target_agent", json!("nobody")),
        ("target_agent", json!(null)),
        ("prompt", json!(" ")),
        ("prompt", json!(null)),
        ("created_by", json!("")),
        ("cwd", json!("a\0b")),
    ] {
        let mut arguments = json!({"target_agent": "codex", "prompt": "write made"});
        arguments[name] = value;
        let message = client.refused("invalid_input", "dispatch", arguments);
        assert!(message.contains(name), "{message}");
    }
    assert_eq!(world.rows("SELECT count(*) FROM tasks"), json!([[0]]));
    client.refused("unknown_tool", "nope", json!({}));
    client.refused("unknown_tool", "prune", json!({}));
    client.refused("not_found", "check_task", json!({"task_id": "nope"}));
}

#[test]
fn text_is_limited_to_a_million_bytes() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let (most, more) = ("é".repeat(500_000), "é".repeat(500_000) + "!");
    client.ok("send_message", json!({"to_agent": "codex", "content": most}));
    client.refused("too_large", "send_message", json!({"to_agent": "codex", "content": more}));
    client.refused("too_large", "dispatch", json!({"target_agent": "codex", "prompt": more}));
    client.refused("too_large", "create_task", json!({"description": more}));
    client.refused("too_large", "complete_task", json!({"task_id": "abcd", "status": "failed", "result": more}));
}

#[test]
fn every_call_leaves_one_audit_row() {
    let world = World::new();
    let mut client = world.client("claude-code");
    client.ok("send_message", json!({"to_agent": "codex", "from_agent": "Ada", "content": "x".repeat(9000)}));
    let task = client.dispatch("sleep 0.2", json!({}));
    client.refused("invalid_state", "claim_task", json!({"task_id": task["task_id"]}));
    client.refused("unknown_tool", "nope", json!({"a": 1}));
    assert_eq!(
        world.rows(
            "SELECT tool, agent_id, substr(result_summary, 1, 19), length(args_json) < 1000 FROM audit_log ORDER BY id"
        ),
        json!([
            ["send_message", "ada", "ok", 1],
            ["dispatch", "claude", "status=completed", 1],
            ["claim_task", "claude", "error: invalid_stat", 1],
            ["nope", "claude", "error: unknown_tool", 1],
        ])
    );
    let timing = "SELECT duration_ms >= 200, timestamp <= (SELECT created_at FROM tasks), task_id FROM audit_log WHERE tool = 'dispatch'";
    assert_eq!(world.rows(timing), json!([[1, 1, task["task_id"]]]));
}

#[test]
fn the_inbox_rides_on_every_reply_until_it_is_dealt_with() {
    let world = World::new();
    let (mut claude, mut codex) = (world.client("claude-code"), world.client("codex-mcp-client"));
    assert!(codex.call("status", json!({})).get("inbox").is_none());
    claude.ok("send_message", json!({"to_agent": "codex", "content": "hi"}));
    let create = json!({"description": "d".repeat(5000), "assigned_to": "codex", "deliver": false});
    let ids: Vec<_> = (0..12).map(|_| claude.ok("create_task", create.clone())["task_id"].take()).collect();

    let inbox = codex.call("nope", json!({}))["inbox"].take();
    assert_has(&inbox, json!({"unread_messages": 1, "waiting_tasks": 12, "finished_tasks": []}));
    assert_eq!(each(&inbox["tasks"], "task_id"), json!(ids[..10]));
    assert_has(&inbox["tasks"][0], json!({"created_by": "claude", "cwd": world.project}));

    let claimed = codex.ok("claim_task", json!({"task_id": ids[0]}));
    assert_has(&claimed, json!({"status": "claimed", "assigned_to": "codex", "description": create["description"]}));
    codex.ok("complete_task", json!({"task_id": ids[0], "status": "completed", "result": "r".repeat(30_000)}));
    assert!(
        codex.call("check_task", json!({"task_id": ids[0]}))["inbox"]["waiting_tasks"] == 11
            && codex.reply_bytes <= 10_000
    );
    assert_eq!(
        claude.call("status", json!({}))["inbox"]["finished_tasks"],
        json!([{"task_id": ids[0], "status": "completed"}])
    );
    assert!(claude.call("check_task", json!({"task_id": ids[0]})).get("inbox").is_none());
}
