//! Clients that send requests without waiting for the replies.

use serde_json::{Value, json};

use crate::support::*;

fn call(id: impl Into<Value>, tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

#[test]
fn calls_that_are_written_at_once_take_effect_in_order() {
    for (tool, argument, stored) in [
        ("send_message", "content", "SELECT content FROM messages ORDER BY rowid"),
        ("create_task", "description", "SELECT description FROM tasks ORDER BY rowid"),
    ] {
        let world = World::new();
        let mut client = world.client("claude-code");
        let line = |number: u64| {
            let mut arguments = json!({argument: number.to_string()});
            if tool == "send_message" {
                arguments["to_agent"] = "codex".into();
            }
            format!("{}\n", call(number, tool, arguments))
        };
        client.ok("status", json!({}));
        // Calls can pass one another when they meet another process's write.
        let database = world.database();
        database.execute_batch("BEGIN IMMEDIATE").unwrap();
        client.send_raw((100..300).map(line).collect::<String>().as_bytes());
        client.request("ping", json!({}));
        database.execute_batch("ROLLBACK").unwrap();
        (100..300).for_each(|id| assert_eq!(client.reply(id)["ok"], true));
        assert_eq!(world.rows(stored), Value::from_iter((100..300).map(|number| json!([number.to_string()]))));
    }
}

#[test]
fn mail_reaches_a_waiting_call_whose_id_was_used_again() {
    let world = World::new();
    let (mut client, mut peer) = (world.client("claude-code"), world.client("peer"));
    client.send(call(70, "check_messages", json!({"wait_seconds": 600})));
    client.send(call(70, "status", json!({})));
    assert_eq!(client.reply(70)["data"]["you"]["agent"], "claude");
    peer.ok("send_message", json!({"to_agent": "claude", "content": "first"}));
    assert_eq!(client.reply(70)["data"][0]["content"], "first");

    // The end of a cancelled call must not be taken for the reply to the next one with its id.
    let wait = call(71, "check_messages", json!({"wait_seconds": 600}));
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 71}});
    client.send_raw(format!("{wait}\n{cancel}\n{wait}\n").as_bytes());
    client.ok("status", json!({}));
    peer.ok("send_message", json!({"to_agent": "claude", "content": "second"}));
    assert_eq!(client.reply(71)["data"][0]["content"], "second");
}

#[test]
fn waiting_calls_are_limited_and_never_stop_the_server_reading() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let task = client.ok("create_task", json!({"description": "nobody takes it"}))["task_id"].take();
    let wait = json!({"task_id": task, "wait_seconds": 600});
    let ids = Vec::from_iter((0..513).map(|_| client.begin_call("check_task", wait.clone())));
    assert!(text(&client.response(ids[512])["error"]["message"]).contains("too many calls"));
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": ids[0]}}));
    client.ok("status", json!({}));
    assert!(client.hang_up().success());
}

#[cfg(target_os = "linux")]
#[test]
fn a_client_that_reads_no_replies_is_made_to_wait() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::time::Duration;
    const REQUESTS: usize = 30_000;

    let world = World::new();
    let mut server = world.command(BINARY).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
    let hello =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": hello})).unwrap();
    let written = AtomicUsize::new(0);
    let (written_unread, replies, status) = std::thread::scope(|scope| {
        scope.spawn(|| {
            for id in 0..REQUESTS {
                // Mostly pings, which a debug build answers in little time.
                let ping = json!({"jsonrpc": "2.0", "id": id, "method": "ping"});
                let request = if id % 20 == 0 { call(id, "check_messages", json!({})) } else { ping };
                input.write_all(format!("{request}\n").as_bytes()).unwrap();
                written.fetch_add(1, Ordering::Relaxed);
            }
        });
        let written_unread = eventually("the end of the writing, or a stall", || {
            let before = written.load(Ordering::Relaxed);
            std::thread::sleep(Duration::from_secs(1));
            (written.load(Ordering::Relaxed) == before).then_some(before)
        });
        let replies = output.lines().take(1 + REQUESTS).filter(|line| line.as_ref().unwrap().contains(r#""result""#));
        (written_unread, replies.count(), std::fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap())
    });
    drop(input);
    assert!(server.wait().unwrap().success());
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()).unwrap();
    assert!(peak.parse::<u64>().unwrap() < 100 << 10, "{peak} KiB");
    assert!(written_unread < REQUESTS);
    assert_eq!(replies, 1 + REQUESTS);
}
