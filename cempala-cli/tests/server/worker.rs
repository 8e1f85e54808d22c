//! A worker is only itself.

use serde_json::{Value, json};

use crate::support::*;

/// The server that the run of `task` would get, under any client name.
fn worker_of(world: &World, task: &Value, client_name: &str) -> Client {
    Client::start(world.command(BINARY).env("CEMPALA_TASK_ID", text(task)))
        .initialize(client_name, json!({"elicitation": {}}))
}

fn send(from: &mut Client, to: impl Into<Value>, content: &str) -> Value {
    from.ok("send_message", json!({"to_agent": to.into(), "content": content}))
}

fn unread(client: &mut Client) -> Value {
    each(&client.ok("check_messages", json!({})), "content")
}

fn finish(world: &World, lead: &mut Client, tasks: &[&Value]) {
    world.signal("go");
    tasks.iter().for_each(|task| assert_eq!(lead.outcome(task)["status"], "completed"));
}

#[test]
fn a_worker_may_talk_and_record_but_not_start_or_widen() {
    let world = World::new();
    let mut lead = world.client("claude-code");
    let (own, other) = (lead.launch("await go"), lead.launch("await go"));
    let mut worker = worker_of(&world, &own, "codex-mcp-client");
    worker.refused("forbidden", "dispatch", json!({"target_agent": "codex", "prompt": "hi", "allow_network": true}));
    worker.refused("forbidden", "approve_path", json!({"path": world.root.join("outside")}));
    worker.refused("forbidden", "cancel_task", json!({"task_id": other}));
    worker.refused("forbidden", "complete_task", json!({"task_id": other, "status": "failed", "result": "no"}));
    let nested = worker.ok("create_task", json!({"description": "more", "assigned_to": "claude"}));
    assert_has(&nested, json!({"status": "pending", "delivery": "queued", "delivery_reason": "nested_delivery"}));
    let nested = json!({"task_id": nested["task_id"]});
    worker.refused("forbidden", "claim_task", nested.clone());
    assert_eq!(worker.ok("check_task", nested.clone())["description"], "more");
    worker.ok("cancel_task", nested);
    assert_eq!(
        worker.ok("hand_off", json!({"goal": "g", "to_agent": "codex", "start": true}))["task"]["delivery_reason"],
        "nested_delivery"
    );
    worker.ok("complete_task", json!({"task_id": text(&own)[..8], "status": "completed", "result": "my own words"}));

    world.signal("go");
    let settled = eventually("the run's facts", || Some(lead.outcome(&own)).filter(|task| task["exit_code"] == 0));
    assert_has(&settled, json!({"status": "completed", "result": "my own words"}));
    assert_eq!(lead.outcome(&other)["result"], "done");
}

#[test]
fn a_worker_is_offered_only_what_it_may_use() {
    let world = World::new();
    let mut worker = Client::start(world.command(BINARY).env("CEMPALA_TASK_ID", "t")).inline("codex", json!({}));
    let instructions = worker.request("server/discover", json!({}))["result"]["instructions"].take();
    assert!(text(&instructions).starts_with("You are a worker"));
    let tools = worker.request("tools/list", json!({}))["result"]["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), 12);
    let unknown_tool = worker.refused("unknown_tool", "ask", json!({}));
    let told = format!("{tools}{instructions}{unknown_tool}");
    for word in ["dispatch", "approve_path", "claim_task", "from_agent", "agent_id", "created_by", "allow_network"] {
        assert!(!told.contains(word), "{word}");
    }
}

#[test]
fn a_worker_takes_no_other_name() {
    let world = World::new();
    let mut lead = world.client("claude-code");
    let own = lead.launch("await go");
    let note = send(&mut lead, "user", "for the user")["message_id"].take();
    let mut worker = worker_of(&world, &own, "user");
    for (tool, arguments) in [
        ("check_messages", json!({"agent_id": "user"})),
        ("ack_message", json!({"agent_id": "user", "message_id": note})),
        ("send_message", json!({"from_agent": "User", "to_agent": "claude", "content": "c", "kind": "decision"})),
        ("send_message", json!({"from_agent": lead.session_id(), "to_agent": "codex", "content": "c"})),
        ("create_task", json!({"created_by": "user", "description": "d"})),
    ] {
        assert!(worker.refused("forbidden", tool, arguments).contains("only as itself"), "{tool}");
    }
    assert_eq!(unread(&mut worker), json!([]));
    worker.ok("send_message", json!({"from_agent": "Codex", "to_agent": "claude", "content": "by MCP"}));
    let by_command = world.command(BINARY).env("CEMPALA_TASK_ID", text(&own)).args(["send", "claude", "hi"]).output();
    assert!(by_command.unwrap().status.success());
    assert_eq!(each(&lead.ok("check_messages", json!({})), "from_agent"), json!(["codex", "codex"]));
    assert_eq!(world.rows("SELECT DISTINCT agent_id FROM audit_log ORDER BY 1"), json!([["claude"], ["codex"]]));
    finish(&world, &mut lead, &[&own]);
}

#[test]
fn a_worker_sees_no_one_elses_mail_or_tasks() {
    let world = World::new();
    let (mut lead, mut users_codex) = (world.client("claude-code"), world.client("codex-mcp-client"));
    let (own, other) = (lead.launch("await go"), lead.launch("await go\nsay SECRET"));
    let mut other_worker = worker_of(&world, &other, "codex");
    let queued = users_codex.ok("create_task", json!({"description": "SECRET", "assigned_to": "codex"}));
    let keyed = json!({"to_agent": "claude", "content": "SECRET", "thread_id": "t", "idempotency_key": "k"});
    let messages = [
        send(&mut lead, "user", "SECRET"),
        send(&mut lead, "codex", "SECRET"),
        send(&mut lead, other_worker.session_id(), "SECRET"),
        users_codex.ok("send_message", keyed),
        lead.ok("send_message", json!({"to_agent": "all", "kind": "decision", "content": "SECRET"})),
        lead.ok("hand_off", json!({"goal": "SECRET"})),
    ];
    let messages = messages.map(|sent| text(&sent["message_id"]).to_owned());
    let tasks = [text(&other), text(&queued["task_id"])];
    // Mail outlives its session, and still does not fall to a worker.
    users_codex.hang_up();

    let mut worker = worker_of(&world, &own, "codex");
    for id in messages.iter().flat_map(|id| [id, &id[28..]]).chain(["01234567"]) {
        worker.refused("forbidden", "check_messages", json!({"message_id": id}));
        worker.refused("forbidden", "ack_message", json!({"message_id": id}));
        worker.refused("forbidden", "send_message", json!({"reply_to": id, "content": "c"}));
        worker.refused("forbidden", "send_message", json!({"supersedes": id, "to_agent": "all", "content": "c"}));
    }
    for id in tasks.iter().flat_map(|id| [id, &id[..8]]).chain(["01234567"]) {
        worker.refused("forbidden", "check_task", json!({"task_id": id}));
        worker.refused("forbidden", "create_task", json!({"resume_task": id, "description": "d"}));
    }
    for (tool, arguments) in [
        ("status", json!({"cursor": 0})),
        ("check_messages", json!({})),
        ("check_messages", json!({"peek": true})),
        ("check_messages", json!({"since": 0})),
        ("check_messages", json!({"since": 0, "thread_id": "t"})),
        ("send_message", json!({"to_agent": "claude", "content": "mine", "idempotency_key": "k"})),
    ] {
        let reply = worker.call(tool, arguments);
        assert_has(&reply, json!({"ok": true, "inbox": null}));
        for private in messages.iter().map(String::as_str).chain(tasks).chain(["SECRET"]) {
            assert!(!reply.to_string().contains(private), "{tool}: {reply}");
        }
    }
    assert_eq!(each(&worker.ok("status", json!({}))["tasks"], "task_id"), json!([own]));
    for command in ["tasks", "log", "usage"] {
        let refused = world.command(BINARY).env("CEMPALA_TASK_ID", text(&own)).arg(command).output().unwrap();
        assert_eq!(refused.status.code(), Some(3), "{command}");
    }
    assert_eq!(world.rows("SELECT count(*) FROM messages WHERE read_at IS NOT NULL"), json!([[0]]));
    finish(&world, &mut lead, &[&own, &other]);
}

#[test]
fn a_worker_asks_back_and_gets_what_its_starter_writes_to_it() {
    let world = World::new();
    let (mut lead, mut stranger) = (world.client("claude-code"), world.client("cursor"));
    send(&mut lead, "codex", "before the task");
    let own = lead.launch("await go");
    send(&mut lead, "codex", "while it starts");
    let mut worker = worker_of(&world, &own, "codex");
    let session = worker.session_id();
    assert_eq!(each(&send(&mut lead, "codex", "while it runs")["recipients"], "session_id"), json!([session]));
    assert!(text(&send(&mut stranger, "codex", "from a stranger")["note"]).contains("To reach a worker"));
    let decision = json!({"to_agent": session, "kind": "decision", "content": "by its id"});
    let decision = stranger.ok("send_message", decision)["message_id"].take();
    assert_eq!(worker.call("status", json!({}))["inbox"]["unread_messages"], 3);
    assert_eq!(unread(&mut worker), json!(["while it starts", "while it runs", "by its id"]));
    worker.refused("forbidden", "send_message", json!({"supersedes": decision, "to_agent": "all", "content": "c"}));
    worker.ok("ack_message", json!({"message_id": text(&decision)[28..]}));

    let question = json!({"to_agent": lead.session_id(), "kind": "question", "content": "which?", "wait_seconds": 80});
    let asking = worker.begin_call("send_message", question);
    let question = lead.ok("check_messages", json!({"wait_seconds": 80}))[0]["id"].take();
    stranger.ok("send_message", json!({"reply_to": question, "to_agent": "user", "content": "not for the worker"}));
    lead.ok("send_message", json!({"reply_to": question, "content": "the first"}));
    assert_eq!(worker.reply(asking)["data"]["answer"]["content"], "the first");

    let mut users_codex = world.client("codex-mcp-client");
    users_codex.session_id();
    send(&mut lead, "codex", "for the user's session");
    assert_eq!(unread(&mut worker), json!([]));
    assert_eq!(unread(&mut users_codex), json!(["before the task", "from a stranger", "for the user's session"]));
    finish(&world, &mut lead, &[&own]);
}
