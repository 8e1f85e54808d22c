//! A task's check. The stand-in takes each line of a failed check's output as a step, so a check can tell it how to mend.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn lines(world: &World, file: &str) -> Vec<String> {
    fs::read_to_string(world.project.join(file)).unwrap_or_default().lines().map(str::to_owned).collect()
}

/// A task with a check, which the client has claimed.
fn claimed(client: &mut Client, verify: &str) -> Value {
    let id = client.ok("create_task", json!({"description": "by hand", "verify": verify}))["task_id"].take();
    client.ok("claim_task", json!({"task_id": id}));
    id
}

fn completion(id: &Value, result: &str) -> Value {
    json!({"task_id": id, "status": "completed", "result": result})
}

#[test]
fn a_failed_check_goes_back_to_the_same_conversation_with_the_end_of_its_output() {
    let world = World::new();
    world.init_repository();
    let verify =
        "test -e mended || { seq 100000 199999; printf '%s\\n' 'thread turns' 'write mended' echo >&2; exit 3; }";
    let mut client = world.client("claude-code");
    let task = client.dispatch("thread turns\nwrite draft", json!({"verify": verify}));
    assert_has(&task, json!({"status": "completed", "failure": null, "changed_files": ["draft", "mended", "turns"]}));
    assert_has(&task["verification"], json!({"status": "passed", "command": verify, "exit_code": 0}));
    assert_eq!(each(&task["attempts"], "kind"), json!(["agent", "verify", "agent", "verify"]));
    assert_eq!(each(&task["attempts"], "failure"), json!([null, "verify", null, null]));
    let turns = lines(&world, "turns");
    assert!(turns.len() == 2 && turns[0] == turns[1], "{turns:?}");
    let told = text(&task["result"]);
    assert!(
        told.contains("exited with code 3") && told.contains("\n199999\n") && !told.contains("\n100000\n"),
        "{told}"
    );

    client.dispatch("thread turns", json!({"resume_task": task["task_id"], "verify": ""}));
    assert_eq!(lines(&world, "turns")[2], turns[0]);
}

#[test]
fn a_check_that_keeps_failing_fails_the_task_after_its_retries() {
    let world = World::new();
    let mut client = world.client("claude-code");
    for (retries, checks) in [(json!(0), 1), (json!(null), 2), (json!(3), 4)] {
        let verify = format!("echo >> checks{checks}; echo still broken; exit 2");
        let task = client.dispatch("say all good", json!({"verify": verify, "retries": retries}));
        assert_has(&task, json!({"status": "failed", "failure": "verify"}));
        assert_has(&task["verification"], json!({"status": "failed", "exit_code": 2, "output": "still broken"}));
        assert_eq!(task["attempts"].as_array().unwrap().len(), 2 * checks);
        assert_eq!(lines(&world, &format!("checks{checks}")).len(), checks);
    }
}

#[test]
fn an_agent_that_fails_is_not_checked() {
    let world = World::new();
    let task = world.client("claude-code").dispatch("exit 7", json!({"verify": "touch checked"}));
    assert_has(&task, json!({"status": "failed", "failure": "agent_error", "verification": null}));
    assert!(!world.project.join("checked").exists());
}

#[test]
fn a_follow_up_inherits_the_check() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let first = client.dispatch("hi", json!({"verify": "test ! -e broken", "retries": 0}));
    let second = client.dispatch("write broken", json!({"resume_task": first["task_id"]}));
    assert_eq!((&first["status"], &second["failure"]), (&json!("completed"), &json!("verify")));
    assert_eq!(each(&second["attempts"], "kind"), json!(["agent", "verify"]));
}

#[test]
fn the_check_runs_in_the_sandbox_on_the_terms_of_its_task() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("bash -c ': > /dev/tcp/127.0.0.1/{}'", listener.local_addr().unwrap().port());
    let (sibling, key) = (world.home.join("sibling"), world.home.join(".ssh/id_test"));
    for folder in [&sibling, &world.home.join(".ssh")] {
        fs::create_dir(folder).unwrap();
    }
    fs::write(&key, "made up").unwrap();
    let write_sibling = format!("touch {}/made", sibling.display());
    let mut check = |verify: &str, mut terms: Value| {
        (terms["verify"], terms["retries"]) = (verify.into(), 0.into());
        client.dispatch("hi", terms)["verification"]["status"].take()
    };

    assert_eq!(check("touch made", json!({"access": "read_only"})), "failed");
    assert!(!world.project.join("made").exists());
    assert_eq!(check("touch made", json!({})), "passed");
    assert!(world.project.join("made").exists());

    check(&write_sibling, json!({}));
    assert!(!sibling.join("made").exists());
    assert_eq!(check(&write_sibling, json!({"writable_folders": [sibling]})), "passed");
    assert!(sibling.join("made").exists());

    assert_eq!(check(&format!("grep made {}", key.display()), json!({})), "failed");
    assert_eq!(check(&connect, json!({})), "failed");
    assert_eq!(check(&connect, json!({"allow_network": true})), "passed");
}

#[test]
fn the_check_starts_once_the_processes_of_the_agent_are_gone() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let verify = "echo 1 > checking; until test -e go; do sleep 0.05; done";
    let steps = "stray stray\npid agent\nsay early\nfinish\nsleep 300";
    let id = client.dispatch(steps, json!({"verify": verify, "wait_seconds": 0}))["task_id"].take();
    world.pid("checking");
    assert!(!is_alive(world.pid("stray")) && !is_alive(world.pid("agent")));
    assert_has(
        &client.ok("check_task", json!({"task_id": id})),
        json!({"status": "running", "activity": "running the check"}),
    );
    client.kill();
    world.signal("go");
    assert_has(&world.client("claude-code").outcome(&id), json!({"status": "completed", "result": "early"}));
}

#[test]
fn a_check_that_no_sandbox_holds_is_inconclusive_and_not_run() {
    let world = World::new();
    let mut client =
        Client::start(world.command(BINARY).env("CEMPALA_TEST_SANDBOX", "vendor")).initialize("zed", json!({}));
    let task = client.dispatch("say unchecked", json!({"verify": "touch checked"}));
    assert_has(&task, json!({"status": "completed", "result": "unchecked"}));
    assert_has(&task["verification"], json!({"status": "inconclusive", "exit_code": null}));
    assert!(task["notes"].to_string().contains("not verified"), "{task}");
    assert!(!world.project.join("checked").exists());
}

#[test]
fn a_check_is_stopped_by_the_deadline_and_by_a_cancellation() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let id =
        client.dispatch("hi", json!({"verify": "echo 1 > checking; sleep 300", "wait_seconds": 0}))["task_id"].take();
    world.pid("checking");
    client.ok("cancel_task", json!({"task_id": id}));
    let cancelled = client.outcome(&id);
    assert_eq!(
        (&cancelled["status"], &cancelled["verification"]["status"]),
        (&json!("cancelled"), &json!("inconclusive"))
    );

    let late = client.dispatch("hi", json!({"verify": "sleep 300", "timeout_seconds": 10}));
    assert_has(&late, json!({"status": "failed", "failure": "timeout"}));
    assert_eq!(each(&late["attempts"], "kind"), json!(["agent", "verify"]));
}

#[test]
fn a_worker_cannot_skip_its_check_by_completing_its_own_task() {
    let world = World::new();
    let mut lead = world.client("claude-code");
    let ids = ["false", "true"].map(|verify| {
        let id =
            lead.dispatch("await go", json!({"verify": verify, "retries": 0, "wait_seconds": 0}))["task_id"].take();
        let reply = world.worker_of(&id).ok("complete_task", completion(&id, "my own words"));
        assert_eq!(reply["status"], "running");
        assert_eq!(lead.ok("check_task", json!({"task_id": id}))["status"], "running");
        id
    });
    world.signal("go");
    assert_has(&lead.outcome(&ids[0]), json!({"status": "failed", "failure": "verify"}));
    assert_has(&lead.outcome(&ids[1]), json!({"status": "completed", "result": "my own words"}));
}

#[test]
fn a_claimed_task_is_checked_when_it_is_completed() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let [good, bad] = ["true", "false"].map(|verify| claimed(&mut client, verify));
    assert_eq!(client.ok("complete_task", completion(&good, "mine"))["status"], "completed");
    assert_eq!(client.ok("complete_task", completion(&bad, "mine"))["status"], "failed");
    let good = client.outcome(&good);
    assert_eq!((&good["result"], &good["verification"]["status"]), (&json!("mine"), &json!("passed")));
    assert_eq!(client.outcome(&bad)["failure"], "verify");
}

#[test]
fn a_claimed_task_that_several_complete_at_once_is_checked_once() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let id = claimed(&mut client, "echo >> checks");
    let calls = [(); 4].map(|()| client.begin_call("complete_task", completion(&id, "mine")));
    for reply in calls.map(|call| client.reply(call)) {
        assert!(reply["ok"] == true || reply["code"] == "invalid_state", "{reply}");
    }
    let task = client.outcome(&id);
    assert_eq!((&task["status"], &task["verification"]["status"]), (&json!("completed"), &json!("passed")));
    assert!(std::path::Path::new(text(&task["output_file"])).with_file_name("verify.log").exists());
    assert_eq!(lines(&world, "checks").len(), 1);
}

#[test]
fn a_worker_cannot_leave_a_command_for_cempala_to_run_later() {
    let world = World::new();
    let own = world.client("claude-code").launch("await go");
    let mut worker = world.worker_of(&own);
    worker.refused("forbidden", "create_task", json!({"description": "more", "verify": "true", "allow_network": true}));
    worker.refused(
        "forbidden",
        "hand_off",
        json!({"goal": "g", "to_agent": "claude", "start": true, "verify": "true"}),
    );
    world.signal("go");
}
