//! Input past each stated limit, sent to a server whose memory and processor time are capped.

use serde_json::json;

use crate::support::*;

/// The caps hold for its supervisors too. Processor time, unlike the clock, does not depend on the machine's load.
fn capped(world: &World) -> Client {
    world.client_under(&["prlimit", &format!("--data={}", 128 << 20), "--cpu=40"])
}

#[test]
fn text_and_lists_past_their_limits_are_refused_and_nothing_is_stored() {
    let world = World::new();
    let mut client = capped(&world);
    let task = client.ok("create_task", json!({"description": "x".repeat(1_000_000)}))["task_id"].take();
    client.ok("claim_task", json!({"task_id": task}));
    client.refused("too_large", "dispatch", json!({"target_agent": "codex", "prompt": "x".repeat(15 << 20)}));
    let long = "x".repeat(1_000_001);
    for (tool, arguments) in [
        ("dispatch", json!({"target_agent": "codex", "prompt": long})),
        ("create_task", json!({"description": long})),
        ("complete_task", json!({"task_id": task, "status": "completed", "result": long})),
        ("send_message", json!({"to_agent": "zed", "content": long})),
        ("send_message", json!({"to_agent": "zed", "content": "hi", "subject": long})),
        ("send_message", json!({"to_agent": long, "content": "hi"})),
        ("hand_off", json!({"goal": "g", "remaining": [long]})),
        ("set_intent", json!({"summary": long})),
        ("reserve", json!({"resources": [long]})),
    ] {
        client.refused("too_large", tool, arguments);
        assert!(client.reply_bytes < 2000, "{tool}");
    }
    client.refused("too_large", "reserve", json!({"resources": vec!["a"; 10_000]}));
    let stored =
        "SELECT count(*), (SELECT count(*) FROM messages), (SELECT max(length(args_json)) < 2000 FROM audit_log)
                  FROM tasks WHERE result IS NULL";
    assert_eq!(world.rows(stored), json!([[1, 0, 1]]));
}

#[test]
fn a_request_that_is_too_long_deep_or_wide_gets_an_error_and_the_server_goes_on() {
    let world = World::new();
    let mut client = capped(&world);
    for (resources, code) in [
        (format!("\"{}\"", "x".repeat(16 << 20)), "too_large"),
        (format!("\"{}\"", "x".repeat(130 << 20)), "too_large"),
        (format!("[{}0]", "0,".repeat(2 << 20)), "too_large"),
        (format!("[{}0]", r#"{"a":{}},"#.repeat(1 << 19)), "too_large"),
        (json!(format!("[{}\"\"]", "\"\",".repeat(2 << 20))).to_string(), "too_large"),
        (format!("{}{}", "[".repeat(10_000), "]".repeat(10_000)), "invalid_input"),
    ] {
        let params = format!(r#"{{"name":"reserve","arguments":{{"resources":{resources}}}}}"#);
        client.send_bytes(format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":0}}"#).as_bytes());
        assert_has(&client.reply(0), json!({"code": code}));
    }
    client.ok("send_message", json!({"to_agent": "zed", "content": "[{\"a\",".repeat(160_000)}));
}

#[test]
fn a_task_is_refused_once_two_hundred_are_waiting() {
    let world = World::new();
    let mut client = capped(&world);
    let arguments = json!({"target_agent": "codex", "prompt": "await go", "wait_seconds": 0});
    let mut replies = Vec::new();
    for _ in 0..9 {
        let calls = [(); 24].map(|()| client.begin_call("dispatch", arguments.clone()));
        replies.extend(calls.map(|call| client.reply(call)));
    }
    let count = |pointer, value| replies.iter().filter(|reply| reply.pointer(pointer) == Some(&json!(value))).count();
    let waiting = count("/data/activity", "waiting for a free slot");
    assert_eq!((count("/data/status", "running"), waiting, count("/code", "busy")), (208, 200, 8));
    world.signal("go");
    for task in replies.iter().filter_map(|reply| reply.pointer("/data/task_id")) {
        assert_eq!(client.outcome(task)["status"], "completed");
    }
    world.await_no_run();
    assert_eq!(world.state().join("outputs").read_dir().unwrap().count(), 208);
}

#[test]
fn a_run_is_stopped_at_a_gibibyte_of_output() {
    let world = World::new();
    let task = capped(&world).dispatch("flood 8\ngrumble 1020\nsleep 300", json!({"wait_seconds": 80}));
    assert_has(&task, json!({"status": "failed", "failure": "agent_error"}));
    assert!(text(&task["result"]).contains("1 GiB"), "{task}");
    let size = |suffix| std::fs::metadata(format!("{}{suffix}", text(&task["output_file"]))).unwrap().len();
    assert!((1023 << 20..=1 << 30).contains(&(size("") + size(".err"))));
    world.await_no_run();
}
