//! Another agent takes over. As OpenCode, the stand-in answers with the prompt that it was given.

use serde_json::{Value, json};

use crate::support::*;

const QUOTA: &str = "fail You've hit your usage limit.";
const QUOTA_UNTIL_2099: &str = "fail You've hit your usage limit. Try again at Jan 5th, 2099 12:29 AM.";
const SIGNED_OUT: &str = "fail Your access token could not be refreshed.";

fn world_with_opencode() -> World {
    let world = World::new();
    world.install_stand_in("opencode");
    world
}

fn limited_until(client: &mut Client) -> Value {
    let agents = client.ok("status", json!({}))["agents"].take();
    agents.as_array().unwrap().iter().find(|entry| entry["agent"] == "codex").unwrap()["limited_until"].clone()
}

#[test]
fn after_a_quota_or_a_lost_sign_in_the_next_agent_gets_the_prompt_and_what_was_done() {
    let world = world_with_opencode();
    world.init_repository();
    let mut client = world.client("claude-code");
    for (ending, failure) in [(QUOTA, "quota"), (SIGNED_OUT, "auth")] {
        let prompt = format!("write {failure}.txt\nsay half way\n{ending}");
        let task = client.dispatch(&prompt, json!({"fallback": ["opencode"]}));
        let changed = format!("{failure}.txt");
        assert_has(&task, json!({"status": "completed", "assigned_to": "opencode", "changed_files": [changed]}));
        assert_eq!(each(&task["attempts"], "agent"), json!(["codex", "opencode"]));
        assert_eq!(each(&task["attempts"], "failure"), json!([failure, null]));
        let account = text(&task["result"]).strip_prefix(&prompt).unwrap_or_else(|| panic!("{task}"));
        assert!(account.contains("half way") && account.contains(&changed), "{account}");

        let follow_up = client.ok("dispatch", json!({"resume_task": task["task_id"], "prompt": "and then?"}));
        assert_has(&follow_up, json!({"assigned_to": "opencode", "result": "and then?"}));
    }
}

#[test]
fn a_missing_cli_gives_way_to_the_fallback_of_the_config() {
    let world = World::new();
    world.configure("dispatch.fallback = ['opencode', 'codex']");
    let mut client = world.client("claude-code");
    let task = client.ok("dispatch", json!({"target_agent": "claude", "prompt": "echo"}));
    assert_has(&task, json!({"status": "completed", "assigned_to": "codex", "result": "echo"}));
    assert_has(&task["attempts"][0], json!({"agent": "claude", "failure": "cli_unavailable"}));
    assert!(task["access_enforcement"].is_string(), "{task}");
    let alone = client.ok("dispatch", json!({"target_agent": "claude", "prompt": "hi", "fallback": []}));
    assert_has(&alone, json!({"status": "failed", "failure": "cli_unavailable"}));
}

#[test]
fn other_failures_do_not_fall_back() {
    let world = world_with_opencode();
    let task = world.client("claude-code").dispatch("exit 7", json!({"fallback": ["opencode"]}));
    assert_has(&task, json!({"failure": "agent_error", "assigned_to": "codex", "attempts": null}));
}

#[test]
fn a_fallback_that_is_missing_leaves_the_failure_and_the_conversation_as_they_were() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let task = client.dispatch(QUOTA, json!({"fallback": ["opencode"]}));
    assert_has(&task, json!({"failure": "quota", "assigned_to": "codex"}));
    assert!(task["notes"].to_string().contains("OpenCode was skipped"), "{task}");
    assert_eq!(client.dispatch("say again", json!({"resume_task": task["task_id"]}))["result"], "again");
}

#[test]
fn no_fallback_runs_under_a_weaker_label_or_wider_terms() {
    let world = world_with_opencode();
    world.install_stand_in("agy");
    let mut client = world.client("claude-code");
    let task = client.dispatch(QUOTA, json!({"fallback": ["antigravity", "opencode"]}));
    assert_eq!(each(&task["attempts"], "agent"), json!(["codex", "opencode"]));
    assert!(task["notes"].to_string().contains("weaker"), "{task}");

    world.configure("agents.codex.exec_command = ['codex', 'exec', '--sandbox', 'read-only']");
    let task = client.ok("dispatch", json!({"target_agent": "claude", "prompt": "hi", "fallback": ["codex"]}));
    assert_has(&task, json!({"failure": "cli_unavailable", "assigned_to": "claude"}));
    assert!(task["notes"].to_string().contains("read-only"), "{task}");
}

#[test]
fn an_agent_whose_reset_time_is_known_is_skipped_until_it_answers_again() {
    let world = world_with_opencode();
    let mut client = world.client("claude-code");
    assert_eq!(client.dispatch(QUOTA, json!({}))["failure"], "quota");
    assert_eq!(limited_until(&mut client), Value::Null);
    assert_eq!(client.dispatch(QUOTA_UNTIL_2099, json!({}))["failure"], "quota");
    assert!(limited_until(&mut world.client("zed")).as_i64().unwrap() > 4_070_000_000_000);

    let task = client.dispatch("write asked", json!({"fallback": ["opencode"]}));
    assert_has(&task, json!({"status": "completed", "assigned_to": "opencode", "result": "write asked"}));
    assert!(task["notes"].to_string().contains("2099") && !world.project.join("asked").exists(), "{task}");

    // With nobody else to ask, it is asked.
    assert_eq!(client.dispatch("say back", json!({"fallback": ["codex"]}))["result"], "back");
    assert_eq!(limited_until(&mut client), Value::Null);
}

#[test]
fn a_conversation_is_never_continued_by_another_agent() {
    let world = world_with_opencode();
    let mut client = world.client("claude-code");
    let first = client.dispatch("hi", json!({}))["task_id"].take();
    let silent = format!("{QUOTA}\nopencode exits");
    let second = client.dispatch(&silent, json!({"resume_task": first, "fallback": ["opencode"]}));
    assert_has(&second, json!({"status": "failed", "assigned_to": "opencode"}));
    client.refused("invalid_state", "dispatch", json!({"resume_task": second["task_id"], "prompt": "hi"}));
}

#[test]
fn bad_run_options_are_refused_by_name_and_nothing_is_stored() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let requests = [
        ("dispatch", json!({"target_agent": "codex", "prompt": "hi"})),
        ("create_task", json!({"assigned_to": "codex", "description": "hi"})),
        ("hand_off", json!({"to_agent": "codex", "goal": "hi", "start": true})),
    ];
    let bad_values = [
        ("retries", json!(6)),
        ("retries", json!(-1)),
        ("retries", json!(1.5)),
        ("verify", json!("x".repeat(2001))),
        ("verify", json!("a\0b")),
        ("verify", json!(["make"])),
        ("fallback", json!(["nobody"])),
        ("fallback", json!([""])),
    ];
    for (tool, request) in requests {
        for (option, value) in &bad_values {
            let mut arguments = request.clone();
            arguments[option] = value.clone();
            let message = client.refused("invalid_input", tool, arguments);
            assert!(message.contains(option), "{tool}: {message}");
        }
    }
    for arguments in [json!({"goal": "g", "verify": "true"}), json!({"goal": "g", "retries": 2})] {
        assert!(client.refused("invalid_input", "hand_off", arguments).contains("start"));
    }
    assert_eq!(world.rows("SELECT id FROM tasks UNION SELECT id FROM messages"), json!([]));
}
