//! More tasks than may run at once, and waiting for several.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const WAITING: &str = "waiting for a free slot";

fn world_with_slots(slots: u32) -> World {
    let world = World::new();
    world.configure(&format!("dispatch.max_concurrent_runs = {slots}"));
    world
}

/// What the stand-in's `log` steps wrote, in order.
fn log(world: &World) -> Vec<String> {
    std::fs::read_to_string(world.project.join("log")).unwrap_or_default().lines().map(str::to_owned).collect()
}

fn statuses(client: &mut Client, ids: &[Value]) -> Value {
    each(&client.ok("wait_tasks", json!({"task_ids": ids, "wait_seconds": 80})), "status")
}

#[test]
fn tasks_start_in_the_order_of_their_acceptance_with_no_host_alive() {
    let world = world_with_slots(1);
    let mut clients = [world.client("claude-code"), world.client("opencode")];
    let ids: Vec<_> = (0..6).map(|number| clients[number % 2].launch(&format!("log {number}\nawait go"))).collect();
    let last = clients[0].ok("check_task", json!({"task_id": ids[5]}));
    assert_has(&last, json!({"status": "running", "activity": WAITING, "started_at": null}));
    drop(clients);
    world.signal("go");
    eventually("the last start", || (log(&world).len() == 6).then_some(()));
    assert_eq!(log(&world), ["0", "1", "2", "3", "4", "5"]);
    let mut client = world.client("claude-code");
    assert_eq!(statuses(&mut client, &ids), json!(vec!["completed"; 6]));
    assert!(client.outcome(&ids[5])["started_at"].as_i64() >= client.outcome(&ids[4])["completed_at"].as_i64());
}

#[test]
fn fifty_tasks_from_five_processes_all_finish_with_never_more_than_the_limit_running() {
    let world = world_with_slots(4);
    let mut clients = [(); 5].map(|()| world.client("claude-code"));
    let arguments = json!({"assigned_to": "codex", "description": "log in\nawait go\nsleep 0.05\nlog out"});
    let calls = clients.each_mut().map(|client| [(); 10].map(|()| client.begin_call("create_task", arguments.clone())));
    let mut ids = Vec::new();
    for (client, calls) in clients.iter_mut().zip(calls) {
        for reply in calls.map(|call| client.reply(call)) {
            assert_eq!(reply["data"]["status"], "running", "{reply}");
            ids.push(reply["data"]["task_id"].clone());
        }
    }
    eventually("full slots", || (log(&world).len() >= 4).then_some(()));
    world.signal("go");
    assert_eq!(statuses(&mut clients[0], &ids), json!(vec!["completed"; 50]));
    let (mut running, mut most) = (0, 0);
    for line in log(&world) {
        running += if line == "in" { 1 } else { -1 };
        most = most.max(running);
    }
    assert_eq!((log(&world).len(), most), (100, 4));
}

#[test]
fn the_time_limit_counts_from_the_start() {
    let world = world_with_slots(1);
    let mut client = world.client("claude-code");
    client.launch("await go");
    let terms = json!({"timeout_seconds": 10, "wait_seconds": 0});
    let [quick, slow] =
        ["say in time", "sleep 300"].map(|steps| client.dispatch(steps, terms.clone())["task_id"].take());
    std::thread::sleep(Duration::from_millis(10_200));
    world.signal("go");
    assert_has(&client.outcome(&quick), json!({"status": "completed", "result": "in time"}));
    assert_eq!(client.outcome(&slow)["failure"], "timeout");
}

#[test]
fn a_waiting_task_that_is_ended_never_starts_and_holds_up_no_other() {
    let world = world_with_slots(1);
    let mut client = world.client("claude-code");
    let steps = ["await go", "log cancelled", "log completed", "log killed", "log last"];
    let ids = steps.map(|steps| client.launch(steps));
    client.ok("cancel_task", json!({"task_id": ids[1]}));
    client.ok("complete_task", json!({"task_id": ids[2], "status": "completed", "result": "by hand"}));
    kill(client.ok("check_task", json!({"task_id": ids[3]}))["pid"].as_u64().unwrap());
    let never_started = json!({"started_at": null, "access_enforcement": null});
    let (cancelled, killed) = (client.outcome(&ids[1]), client.outcome(&ids[3]));
    assert_has(&cancelled, json!({"status": "cancelled"}));
    assert!(!text(&cancelled["result"]).contains("had said"), "{cancelled}");
    assert_has(&killed, json!({"failure": "lost"}));
    assert_has(&cancelled, never_started.clone());
    assert_has(&killed, never_started);

    world.signal("go");
    assert_eq!(statuses(&mut client, &ids), json!(["completed", "cancelled", "completed", "failed", "completed"]));
    assert_eq!(log(&world), ["last"]);
}

#[test]
fn a_waiting_task_is_judged_again_when_its_turn_comes() {
    let world = world_with_slots(1);
    let (mut client, outside) = (world.client("claude-code"), world.root.join("outside"));
    client.ok("approve_path", json!({"path": outside}));
    client.launch("await go");
    let id = client.dispatch("write made", json!({"cwd": outside, "wait_seconds": 0}))["task_id"].take();
    world.database().execute_batch("DELETE FROM approved_paths").unwrap();
    world.signal("go");
    assert_has(&client.outcome(&id), json!({"status": "failed", "failure": "denied"}));
    assert!(!outside.join("made").exists());
}

#[test]
fn wait_tasks_waits_for_all_or_any_and_lists_them_as_asked() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let ids = [client.launch("await first\nexit 3"), client.launch("await second\nsay fine")];
    let now = client.ok("wait_tasks", json!({"task_ids": ids, "wait_seconds": 0.05}));
    assert_eq!(each(&now, "status"), json!(["running", "running"]));

    let all = client.begin_call("wait_tasks", json!({"task_ids": [text(&ids[0])[..8], ids[1]], "wait_seconds": 80}));
    let any = client.begin_call("wait_tasks", json!({"task_ids": ids, "until": "any", "wait_seconds": 80}));
    world.signal("second");
    assert_eq!(each(&client.reply(any)["data"], "status"), json!(["running", "completed"]));
    world.signal("first");
    let all = client.reply(all)["data"].take();
    assert_has(&all[0], json!({"task_id": ids[0], "status": "failed", "failure": "agent_error"}));
    assert_has(&all[1], json!({"task_id": ids[1], "status": "completed", "result": "fine"}));

    client.refused("not_found", "wait_tasks", json!({"task_ids": [ids[0], "no-such-task"]}));
    for arguments in [json!({}), json!({"task_ids": []}), json!({"task_ids": ids, "until": "most"})] {
        client.refused("invalid_input", "wait_tasks", arguments);
    }
}
