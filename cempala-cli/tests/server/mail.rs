use serde_json::{Value, json};

use crate::support::*;

fn contents(client: &mut Client, arguments: Value) -> Value {
    each(&client.ok("check_messages", arguments), "content")
}

#[test]
fn mail_is_read_once_oldest_first_under_any_spelling() {
    let world = World::new();
    let mut client = world.client("cursor");
    for (to, content, thread) in
        [("Claude", "one", json!("t")), (" claude-code ", "two", json!(null)), ("agy", "three", json!(null))]
    {
        client.ok(
            "send_message",
            json!({"from_agent": "codex-cli", "to_agent": to, "content": content, "thread_id": thread}),
        );
    }
    assert_eq!(contents(&mut client, json!({"agent_id": "Antigravity"})), json!(["three"]));
    let mut claude = world.client("claude-code");
    let threaded = claude.ok("check_messages", json!({"thread_id": "t"}));
    assert_has(
        &threaded[0],
        json!({"from_agent": "codex", "to_agent": "claude", "thread_id": "t", "content": "one", "kind": "note"}),
    );
    assert!(threaded[0]["read_at"].as_i64() >= threaded[0]["created_at"].as_i64());
    assert_eq!(contents(&mut claude, json!({})), json!(["two"]));
    assert_eq!(contents(&mut claude, json!({})), json!([]));
    assert_eq!(contents(&mut claude, json!({"since": 0})), json!(["one", "two"]));
    assert_eq!(contents(&mut claude, json!({"since": 0, "thread_id": "t"})), json!(["one"]));
    assert_eq!(contents(&mut claude, json!({"since": 9e15})), json!([]));
}

#[test]
fn ten_thousand_unread_come_as_pages_and_the_rest_stays_unread() {
    let world = World::new();
    let mut client = world.client("codex-mcp-client");
    client.ok("status", json!({}));
    let flood = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
                 INSERT INTO messages (id, from_agent, to_agent, content, created_at) SELECT i, 'claude', 'codex', i, i FROM n";
    world.database().execute_batch(flood).unwrap();
    let first = client.call("check_messages", json!({}));
    let count = first["data"].as_array().unwrap().len();
    assert!(count > 10 && client.reply_bytes <= 10_000);
    assert_eq!(first["inbox"]["unread_messages"], 10_000 - count);
    assert_eq!(contents(&mut client, json!({"limit": 1})), json!([(count + 1).to_string()]));

    let history = client.call("check_messages", json!({"since": 0, "limit": 2}));
    assert_eq!(
        contents(&mut client, json!({"since": 0, "limit": 2, "offset": history["next_offset"]})),
        json!(["3", "4"])
    );
}

#[test]
fn a_long_message_is_paged_by_its_id() {
    let world = World::new();
    let (mut client, long) = (world.client("codex-mcp-client"), "\"長\"\n".repeat(9000));
    for content in [&long, "after"] {
        client.ok("send_message", json!({"to_agent": "codex", "content": content}));
    }
    let mut page = client.ok("check_messages", json!({}));
    let mut whole = text(&page[0]["content"]).to_owned();
    while let Some(offset) = page[0].get("next_offset") {
        assert!(client.reply_bytes <= 10_000 && page.get(1).is_none());
        page = client.ok("check_messages", json!({"message_id": page[0]["id"], "offset": offset}));
        whole += text(&page[0]["content"]);
    }
    assert!(whole == long);
    assert_eq!(contents(&mut client, json!({})), json!(["after"]));
}

#[test]
fn a_question_gets_its_answer_in_the_same_call() {
    let world = World::new();
    let (mut claude, mut sibling, mut codex) =
        (world.client("claude-code"), world.client("claude-code"), world.client("codex-mcp-client"));
    let session = codex.session_id();
    let listening = codex.begin_call("check_messages", json!({"wait_seconds": 200}));
    let asking = claude.begin_call(
        "send_message",
        json!({"to_agent": "codex", "kind": "question", "content": "u32?", "wait_seconds": 600}),
    );
    let question = codex.reply(listening)["data"][0].take();
    assert_has(&question, json!({"owed": "answer", "receipt": "read", "from_session": claude.session_id()}));
    codex.refused("invalid_state", "ack_message", json!({"message_id": question["id"]}));
    assert_eq!(contents(&mut codex, json!({"peek": true})), json!(["u32?"]));
    codex.ok("send_message", json!({"reply_to": question["id"], "content": "u64"}));
    assert_eq!(contents(&mut sibling, json!({})), json!([]));

    let sent = claude.reply(asking);
    assert_has(&sent["data"]["answer"], json!({"kind": "answer", "content": "u64", "reply_to": question["id"]}));
    assert_eq!((&sent["data"]["recipients"][0]["session_id"], sent.get("inbox")), (&session, None));
    assert_eq!(contents(&mut codex, json!({"peek": true})), json!([]));
    assert_eq!(claude.ok("check_messages", json!({"message_id": question["id"]}))[0]["receipt"], "resolved");
}

#[test]
fn the_sender_learns_at_once_that_nobody_is_there() {
    let world = World::new();
    let mut claude = world.client("claude-code");
    let sent = claude
        .ok("send_message", json!({"to_agent": "codex", "kind": "question", "content": "?", "wait_seconds": 600}));
    assert!(text(&sent["note"]).contains("dispatch") && sent["recipients"][0]["learns"] == "next_session");
    let mistyped = claude.ok("send_message", json!({"to_agent": "codxe", "content": "hi"}));
    let mut agents: Vec<_> = cempala_core::Agent::ALL.iter().map(|agent| agent.as_str()).collect();
    agents.sort_unstable();
    assert_eq!((&mistyped["known_agents"], sent.get("known_agents")), (&json!(agents), None));
}

#[test]
fn a_retry_with_the_same_key_sends_once() {
    let world = World::new();
    let mut message = json!({"to_agent": "codex", "content": "once", "idempotency_key": "k"});
    let [first, again] = [(); 2].map(|()| world.client("claude-code").ok("send_message", message.clone()));
    assert_has(&again, json!({"message_id": first["message_id"], "duplicate": true}));
    message["content"] = "another".into();
    world.client("claude-code").refused("conflict", "send_message", message);
    assert_eq!(contents(&mut world.client("codex-mcp-client"), json!({})), json!(["once"]));
}

#[test]
fn a_decision_stands_until_it_is_superseded() {
    let world = World::new();
    let mut clients = ["claude-code", "codex-mcp-client", "codex-mcp-client"].map(|name| world.client(name));
    let [_, first, second] = clients.each_mut().map(Client::session_id);
    let [claude, codex, other] = &mut clients;
    let old =
        claude.ok("send_message", json!({"to_agent": first, "kind": "decision", "content": "tabs"}))["message_id"]
            .take();
    assert_eq!(codex.ok("check_messages", json!({}))[0]["owed"], "acknowledgement");
    other.refused("forbidden", "ack_message", json!({"message_id": old}));
    assert_eq!(each(&codex.ok("status", json!({}))["attention"], "id"), json!([old]));
    codex.ok("ack_message", json!({"message_id": old}));
    assert_eq!(codex.ok("status", json!({}))["attention"], json!([]));

    let replacement = json!({"to_agent": "all", "supersedes": old, "content": "spaces"});
    let new = claude.ok("send_message", replacement.clone());
    assert_eq!(
        each(&new["recipients"], "session_id")
            .as_array()
            .unwrap()
            .iter()
            .filter(|id| [&first, &second].contains(id))
            .count(),
        2
    );
    claude.refused("invalid_state", "send_message", replacement);
    assert_eq!(each(&other.ok("status", json!({}))["decisions"], "content"), json!(["spaces"]));
    assert_eq!(contents(other, json!({})), json!(["spaces"]));
    let mut receipts: Vec<_> = each(&claude.ok("check_messages", json!({"message_id": new["message_id"]})), "receipt")
        .as_array()
        .unwrap()
        .iter()
        .map(Value::to_string)
        .collect();
    receipts.sort();
    assert_eq!(receipts, ["\"queued\"", "\"read\""]);
}

#[test]
fn mail_is_kept_for_the_senders_workspace_and_outlives_a_session() {
    let world = World::new();
    let (mut claude, mut near) = (world.client("claude-code"), world.client("codex-mcp-client"));
    let mut far = world.client_in("codex-mcp-client", &world.root.join("outside"));
    for to in [json!("codex"), near.session_id()] {
        claude.ok("send_message", json!({"to_agent": to, "content": "hi"}));
    }
    assert_eq!(far.call("check_messages", json!({})), json!({"ok": true, "data": []}));
    near.kill();
    assert_eq!(contents(&mut far, json!({})), json!(["hi", "hi"]));

    let mut sibling = world.client("claude-code");
    sibling.session_id();
    claude.ok("send_message", json!({"to_agent": "claude", "content": "next door"}));
    assert_eq!(
        [&mut claude, &mut sibling].map(|client| contents(client, json!({}))),
        [json!([]), json!(["next door"])]
    );
}
