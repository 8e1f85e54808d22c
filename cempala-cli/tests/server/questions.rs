//! A worker's question, as whoever waits for its task meets it.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_question_ends_a_dispatch_and_stays_until_it_is_answered() {
    let world = World::new();
    let mut lead = world.client("claude-code");
    let session = lead.session_id();
    let dispatch = json!({"target_agent": "codex", "prompt": "await go", "wait_seconds": 600});
    let waiting = lead.begin_call("dispatch", dispatch);
    let mut worker = world.worker();
    let asking = worker.ask(session, "which port?");

    let task = lead.reply(waiting)["data"].take();
    let (id, question) = (json!({"task_id": task["task_id"]}), &task["question"]);
    assert_eq!((text(&task["status"]), text(&question["content"])), ("running", "which port?"));
    assert!(task["notes"].to_string().contains(text(&question["message_id"])));
    assert_eq!(&lead.ok("check_task", id.clone())["question"], question);
    assert_eq!(lead.ok("check_messages", json!({}))[0]["id"], question["message_id"]);

    lead.ok("send_message", json!({"reply_to": question["message_id"], "content": "8080"}));
    assert_eq!(worker.reply(asking)["data"]["answer"]["content"], "8080");
    assert_has(&lead.ok("check_task", id), json!({"status": "running", "question": null}));
    world.signal("go");
    assert_eq!(lead.outcome(&task["task_id"])["status"], "completed");
}

#[test]
fn a_question_ends_each_callers_wait_once() {
    for is_recipient in [true, false] {
        let world = World::new();
        let mut lead = world.client("claude-code");
        let task_id = lead.launch("await go");
        let wait = json!({"task_id": task_id, "wait_seconds": 600});
        let mut worker = world.worker();
        for question in ["first?", "second?"] {
            let to = if is_recipient { "claude" } else { "user" };
            worker.ok("send_message", json!({"to_agent": to, "kind": "question", "content": question}));
            assert_eq!(lead.ok("check_task", wait.clone())["question"]["content"], question);
        }
        assert_eq!(world.client("onlooker").ok("check_task", wait)["question"]["content"], "second?");

        let began = Instant::now();
        let again = lead.ok("check_task", json!({"task_id": task_id, "wait_seconds": 1}));
        assert!(began.elapsed() >= Duration::from_secs(1), "the wait ended early");
        assert_eq!(again["question"]["content"], "second?");
        world.signal("go");
        assert_has(&lead.outcome(&task_id), json!({"status": "completed", "question": null}));
    }
}

#[test]
fn only_what_owes_an_answer_to_a_worker_that_is_there_is_a_question() {
    let world = World::new();
    let mut lead = world.client("claude-code");
    let task_id = lead.launch("await go");
    let question = |lead: &mut Client| lead.ok("check_task", json!({"task_id": task_id}))["question"].take();
    let mut worker = world.worker();
    worker.ok("send_message", json!({"to_agent": "claude", "kind": "decision", "content": "tabs"}));
    let mut users_codex = world.client("codex-mcp-client");
    users_codex.ok("send_message", json!({"to_agent": "claude", "kind": "question", "content": "not the worker's"}));
    assert_eq!(question(&mut lead), Value::Null);

    worker.ok("send_message", json!({"to_agent": "user", "kind": "question", "content": "for the person"}));
    let asked = question(&mut lead)["message_id"].take();
    lead.ok("send_message", json!({"reply_to": asked, "content": "anyone may answer"}));
    assert_eq!(question(&mut lead), Value::Null);

    worker.ok("send_message", json!({"to_agent": "claude", "kind": "request", "content": "start the server"}));
    assert_eq!(question(&mut lead)["content"], "start the server");
    worker.kill();
    assert_eq!(question(&mut lead), Value::Null);
    world.signal("go");
    lead.outcome(&task_id);
}

#[test]
fn a_long_question_fits_the_reply_and_has_its_rest_in_the_mail() {
    let world = World::new();
    let mut lead = world.client("small");
    let task_id = lead.launch("await go");
    let (mut worker, long) = (world.worker(), "é".repeat(5000));
    worker.ask("small", &long);

    let question = lead.outcome(&task_id)["question"].take();
    assert!(lead.reply_bytes <= 10_000);
    let rest = json!({"message_id": question["message_id"], "offset": question["next_offset"]});
    assert_eq!(text(&question["content"]).to_owned() + text(&lead.ok("check_messages", rest)[0]["content"]), long);
    world.signal("go");
    lead.outcome(&task_id);
}

#[test]
fn a_question_ends_a_wait_for_several_tasks_once() {
    let world = World::new();
    let mut lead = world.client("claude-code");
    let task_ids = [lead.launch("await go"), lead.launch("await go")];
    let wait = |seconds: u32| json!({"task_ids": task_ids, "wait_seconds": seconds});
    let waiting = lead.begin_call("wait_tasks", wait(600));
    let mut worker = world.worker();
    worker.ask("claude", "which port?");

    let briefs = lead.reply(waiting)["data"].take();
    assert_eq!((&briefs[0]["question"], &briefs[1]["question"]["content"]), (&Value::Null, &json!("which port?")));
    let began = Instant::now();
    assert_eq!(lead.ok("wait_tasks", wait(1))[1]["question"], briefs[1]["question"]);
    assert!(began.elapsed() >= Duration::from_secs(1), "the wait ended early");
    world.signal("go");
    assert_eq!(each(&lead.ok("wait_tasks", wait(80)), "status"), json!(["completed", "completed"]));
}
