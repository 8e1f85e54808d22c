//! Messages to a task's id. The stand-in takes each line of one as a step.

use serde_json::{Value, json};

use crate::support::*;

fn message(task_id: &Value, content: &str) -> Value {
    json!({"to_agent": task_id, "content": content})
}

fn log(world: &World) -> String {
    std::fs::read_to_string(world.project.join("log")).unwrap_or_default()
}

#[test]
fn a_message_reaches_only_the_task_that_it_names_and_only_once() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let steered = client.launch("pid steered\nawait go\nsay first");
    let other = client.launch("await go\nsay untouched");
    world.pid("steered");
    let mut once = message(&steered, "log heard\nsay second");
    once["idempotency_key"] = json!("key");
    client.ok("send_message", once.clone());
    assert_has(&client.ok("send_message", once), json!({"duplicate": true}));
    assert_eq!(world.worker_of(&other).ok("check_messages", json!({})), json!([]));
    world.signal("go");

    assert_has(&client.outcome(&steered), json!({"status": "completed", "result": "second"}));
    assert_has(&client.outcome(&other), json!({"result": "untouched", "attempts": null}));
    assert_eq!(log(&world), "heard\n");
    let transcript = client.ok("check_task", json!({"task_id": steered, "part": "transcript"}));
    assert!(text(&transcript["transcript"]).contains("log heard"), "{transcript}");
    assert!(client.refused("invalid_state", "send_message", message(&steered, "late")).contains("too late"));
}

#[test]
fn a_message_to_a_waiting_task_joins_its_prompt() {
    let world = World::new();
    world.configure("dispatch.max_concurrent_runs = 1");
    let mut client = world.client("claude-code");
    client.launch("await go");
    let waiting = client.launch("log prompt");
    client.ok("send_message", message(&waiting, "log message"));
    world.signal("go");
    assert_has(&client.outcome(&waiting), json!({"status": "completed", "attempts": null}));
    assert_eq!(log(&world), "prompt\nmessage\n");
}

#[test]
fn a_task_that_fails_first_says_that_a_message_never_arrived() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let task = client.launch("pid agent\nawait go\nexit 3");
    world.pid("agent");
    client.ok("send_message", message(&task, "log heard"));
    world.signal("go");
    let outcome = client.outcome(&task);
    assert_has(&outcome, json!({"status": "failed"}));
    assert!(outcome["notes"].to_string().contains("before 1 of the messages"), "{outcome}");
}

#[test]
fn steering_is_refused_where_a_prompt_would_be() {
    let world = World::new();
    world.configure("dispatch.denylist.patterns = ['DROP TABLE']");
    let mut client = world.client("claude-code");
    let task = client.launch("await go");
    let pending = client.ok("create_task", json!({"description": "later"}))["task_id"].take();

    client.refused("denylist_prompt", "send_message", message(&task, "now DROP TABLE users"));
    world.worker_of(&task).refused("forbidden", "send_message", message(&task, "do more"));
    assert!(client.refused("invalid_state", "send_message", message(&pending, "hello")).contains("no worker"));
    world.signal("go");
    assert_has(&client.outcome(&task), json!({"status": "completed", "attempts": null}));
}
