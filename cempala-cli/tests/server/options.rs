//! `output_schema`, `effort` and `attachments`. The stand-in answers a repair with "done", which fits no schema.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

fn counted() -> Value {
    json!({"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]})
}

#[test]
fn an_answer_that_never_fits_fails_the_task_after_its_retries_and_is_not_checked() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let options = json!({"output_schema": counted(), "retries": 0, "verify": "touch checked"});
    let task = client.dispatch(r#"say {"count": "two"}"#, options);
    assert_has(&task, json!({"status": "failed", "failure": "output_schema", "output": null, "verification": null}));
    let result = text(&task["result"]);
    assert!(result.contains("at /count: want integer") && result.ends_with(r#"{"count": "two"}"#), "{result}");
    for (retries, turns) in [(json!(null), 2), (json!(3), 4)] {
        let task = client.dispatch("hi", json!({"output_schema": counted(), "retries": retries}));
        assert_eq!(each(&task["attempts"], "failure"), json!(vec!["output_schema"; turns]));
    }
}

#[test]
fn an_output_too_long_for_a_reply_is_paged_as_the_result() {
    let world = World::new();
    let mut client = world.client("codex");
    let numbers = Value::from_iter(0..5000);
    let mut page = client.dispatch(&format!("say {numbers}"), json!({"output_schema": {"type": "array"}}));
    assert!(page["output"].is_null() && text(&page["notes"][0]).starts_with("output is too long"), "{page}");
    let mut whole = text(&page["result"]).to_owned();
    while !page["next_offset"].is_null() {
        page = client.ok("check_task", json!({"task_id": page["task_id"], "offset": page["next_offset"]}));
        whole += text(&page["result"]);
    }
    assert_eq!(whole, numbers.to_string());
}

#[test]
fn a_session_that_claims_a_task_is_told_its_schema_and_images_and_held_to_the_schema() {
    let world = World::new();
    fs::write(world.project.join("shot.png"), PNG).unwrap();
    let mut client = world.client("claude-code");
    let request = json!({"description": "count", "output_schema": counted(), "attachments": "shot.png"});
    let id = client.ok("create_task", request)["task_id"].take();
    let notes = client.ok("claim_task", json!({"task_id": id}))["notes"].take();
    assert!(text(&notes[0]).ends_with("shot.png") && text(&notes[1]).ends_with(&counted().to_string()), "{notes}");
    let completion = |result| json!({"task_id": id, "status": "completed", "result": result});
    assert!(client.refused("invalid_input", "complete_task", completion("{}")).contains("'count'"));
    client.ok("complete_task", completion("```json\n{\"count\": 2}\n```"));
    assert_eq!(client.outcome(&id)["output"], json!({"count": 2}));
}

#[test]
fn a_handoff_takes_the_options_only_for_a_run() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let mut request = json!({"goal": "count\nsay {\"count\": 3}", "to_agent": "codex", "output_schema": counted()});
    assert!(client.refused("invalid_input", "hand_off", request.clone()).starts_with("output_schema is for a run"));
    request["start"] = true.into();
    let id = client.ok("hand_off", request)["task"]["task_id"].take();
    assert_eq!(client.outcome(&id)["output"], json!({"count": 3}));
}

#[test]
fn a_bad_option_starts_nothing() {
    let world = World::new();
    fs::create_dir(world.home.join(".ssh")).unwrap();
    fs::write(world.home.join(".ssh/key.png"), PNG).unwrap();
    fs::write(world.project.join("notes.png"), "only text").unwrap();
    fs::write(world.project.join("large.png"), [PNG, &[0; 11 << 20]].concat()).unwrap();
    let mut cases = vec![
        ("output_schema", json!({"type": "text"}), "invalid_input", "/type"),
        ("output_schema", json!(7), "invalid_input", "must be a JSON Schema"),
        ("effort", json!("--yolo"), "invalid_input", "effort"),
        ("attachments", json!(["gone.png"]), "invalid_input", "does not exist"),
        ("attachments", json!(["notes.png"]), "invalid_input", "is not a PNG"),
        ("attachments", json!(["."]), "invalid_input", "cannot be read"),
        ("attachments", json!(["large.png", "large.png"]), "too_large", "attachments"),
        ("attachments", json!(["~/.ssh/key.png"]), "denylist", ".ssh"),
    ];
    #[cfg(unix)]
    std::os::unix::fs::symlink(world.home.join(".ssh/key.png"), world.project.join("link.png")).unwrap();
    if cfg!(unix) {
        cases.push(("attachments", json!(["link.png"]), "denylist", ".ssh"));
    }
    let mut client = world.client("claude-code");
    for (option, value, code, cause) in cases {
        let dispatch = json!({"target_agent": "codex", "prompt": "write made", option: value});
        for (tool, request) in [("dispatch", dispatch), ("create_task", json!({"description": "hi", option: value}))] {
            let error = client.refused(code, tool, request);
            assert!(error.contains(cause), "{error}");
        }
    }
    let outside = world.root.join("outside").join("shot.png");
    fs::write(&outside, PNG).unwrap();
    let task = client.dispatch("write made", json!({"attachments": [outside]}));
    assert_has(&task, json!({"status": "needs_approval", "path": outside}));
    assert!(!world.project.join("made").exists());

    client.ok("approve_path", json!({"path": outside}));
    assert_eq!(client.dispatch("hi", json!({"attachments": [outside]}))["status"], "completed");
}

#[test]
fn the_effort_is_the_calls_or_else_the_configs() {
    let world = World::new();
    world.configure("[agents.codex]\neffort = 'low'");
    let mut client = world.client("claude-code");
    for (asked, given) in [(json!(null), "low"), (json!("xhigh"), "xhigh")] {
        let task = client.dispatch("arguments", json!({"effort": asked}));
        assert!(text(&task["result"]).contains(&format!("model_reasoning_effort=\"{given}\"")), "{task}");
    }
}

#[test]
fn an_agent_that_takes_neither_effort_nor_images_says_so() {
    let world = World::new();
    world.install_stand_in("agy");
    fs::write(world.project.join("shot.png"), PNG).unwrap();
    let request = json!({"target_agent": "antigravity", "prompt": "hi", "effort": "high", "attachments": ["shot.png"]});
    let notes = world.client("claude-code").ok("dispatch", request)["notes"].to_string();
    assert!(notes.contains("effort was ignored") && notes.contains("did not see the attachments"), "{notes}");
}

#[test]
fn codex_is_given_no_image_by_a_path_that_it_would_split() {
    let world = World::new();
    world.configure("server.output_dir = '~/runs, old'");
    fs::write(world.project.join("shot.png"), PNG).unwrap();
    let task = world.client("claude-code").dispatch("arguments", json!({"attachments": ["shot.png"]}));
    assert!(!text(&task["result"]).contains("--image") && task["notes"].to_string().contains("did not see"), "{task}");
}

#[test]
fn a_turn_that_a_message_follows_is_not_held_to_the_schema() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let options = json!({"output_schema": counted(), "retries": 0, "wait_seconds": 0});
    let id = client.dispatch("pid begun\nawait go", options)["task_id"].take();
    world.pid("begun");
    client.ok("send_message", json!({"to_agent": id, "content": "Stop.\nsay {\"count\": 1}"}));
    world.signal("go");
    let task = client.outcome(&id);
    assert_eq!(task["output"], json!({"count": 1}), "{task}");
    assert_eq!(each(&task["attempts"], "failure"), json!([null, null]));
}
