//! Runs whose folder, binary, host or agent misbehaves.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::json;

use crate::processes::zombies_of;
use crate::support::*;

/// In one step, as the supervisor may be adding a file there.
fn delete_outputs(world: &World) {
    fs::rename(world.state().join("outputs"), world.root.join("deleted")).unwrap();
}

#[test]
fn a_run_whose_folder_is_deleted_is_ended_and_reported_lost() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let id = client.launch("stray stray\npid agent\nsleep 300");
    world.pid("agent");
    delete_outputs(&world);
    let task = client.outcome(&id);
    assert_has(&task, json!({"status": "failed", "failure": "lost"}));
    assert!(text(&task["result"]).contains("folder vanished"));
    world.await_no_run();
    assert!(!is_alive(world.pid("stray")));
    assert_eq!(client.dispatch("say again", json!({}))["result"], "again");
}

#[test]
fn a_run_that_ends_before_its_deleted_folder_is_missed_keeps_its_outcome() {
    // Depending on the moment, the supervisor's own work makes the folder again.
    for comes_back_empty in [false, true] {
        let world = World::new();
        let mut client = world.client("claude-code");
        let id = client.launch("pid agent\nawait go\nsay kept");
        world.pid("agent");
        delete_outputs(&world);
        if comes_back_empty {
            fs::create_dir_all(world.state().join("outputs").join(text(&id))).unwrap();
        }
        world.signal("go");
        world.await_no_run();
        let task = client.outcome(&id);
        assert_has(&task, json!({"status": "completed", "result": "kept"}));
        assert!(task["notes"].to_string().contains("was deleted"), "{task}");
    }
}

#[test]
fn replacing_the_binary_spares_a_run_and_a_binary_that_cannot_supervise_is_named() {
    let world = World::new();
    let (installed, draft) = (world.root.join("cempala"), world.root.join("draft"));
    // Another process copies it: a descriptor open for writing here could reach a child, and make it "busy".
    assert!(world.command("cp").arg(BINARY).arg(&installed).status().unwrap().success());
    let replace_with = |program: &Path| symlink(program, &draft).and_then(|()| fs::rename(&draft, &installed)).unwrap();
    let (silent, mut client) = (world.root.join("silent"), Client::start(&mut world.command(&installed)));
    fs::write(&silent, "#!/bin/sh\nexec sleep 300\n").unwrap();
    fs::set_permissions(&silent, PermissionsExt::from_mode(0o700)).unwrap();
    client = client.initialize("claude-code", json!({}));
    let id = client.launch("pid agent\nawait go\nsay kept");
    world.pid("agent");

    for unfit in [Path::new("/nonexistent"), Path::new("/bin/false"), &silent] {
        replace_with(unfit);
        let task = client.dispatch("write started", json!({}));
        assert_has(&task, json!({"status": "failed", "network_enforcement": null}));
        let message = text(&task["result"]);
        assert!(message.contains(installed.to_str().unwrap()) && message.contains("restart"), "{message}");
    }
    replace_with(Path::new(BINARY));
    world.signal("go");
    assert_has(&client.outcome(&id), json!({"status": "completed", "result": "kept", "exit_code": 0}));
    assert_eq!(client.dispatch("say again", json!({}))["result"], "again");
    assert!(!world.project.join("started").exists());
    client.hang_up();
    world.await_no_run();
}

#[test]
fn a_host_that_ignores_sigchld_still_learns_exit_codes() {
    let world = World::new();
    let task = world.client_under(&["env", "--ignore-signal=CHLD"]).dispatch("exit 7", json!({}));
    assert_has(&task, json!({"status": "failed", "exit_code": 7}));
}

#[test]
fn an_agent_that_repeats_its_final_event_is_still_ended() {
    let world = World::new();
    let task = world.client("claude-code").dispatch("say once\nfinish-for-ever", json!({"wait_seconds": 30}));
    assert_has(&task, json!({"status": "completed", "result": "once"}));
    world.await_no_run();
}

#[test]
fn a_supervisor_that_is_killed_behind_its_record_leaves_no_process() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let task = client.dispatch("stray stray\npid agent\nsay early\nfinish\nsleep 300", json!({"wait_seconds": 0}));
    let record = Path::new(text(&task["output_file"])).with_file_name("exit.json");
    eventually("the exit record", || record.exists().then_some(()));
    let supervisor = task["pid"].as_u64().unwrap();
    let _may_have_exited = world.kill(supervisor.try_into().unwrap());
    assert!(!is_alive(world.pid("agent")) && !is_alive(world.pid("stray")));
    eventually("the supervisor's death", || (!is_alive(supervisor)).then_some(()));
    assert_has(&client.outcome(&task["task_id"]), json!({"status": "completed", "result": "early"}));
    world.await_no_run();
}

#[test]
fn an_agent_ends_with_its_killed_supervisor_and_the_next_call_ends_what_it_left() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let task = client.dispatch("child\npid agent\nsleep 300", json!({"wait_seconds": 0}));
    let agent = world.pid("agent");
    let supervisor = task["pid"].as_u64().unwrap();
    assert!(world.kill(supervisor.try_into().unwrap()));
    eventually("the agent's end", || (!is_alive(supervisor) && !is_alive(agent)).then_some(()));
    assert_has(&client.outcome(&task["task_id"]), json!({"status": "failed", "failure": "lost"}));
    world.await_no_run();
}

#[test]
fn runs_and_waits_leave_no_descriptor_zombie_or_file_behind() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let server = client.server.id();
    let count = |folder: &Path| folder.read_dir().unwrap().count();
    let descriptors = || count(format!("/proc/{server}/fd").as_ref());
    client.dispatch("await nothing", json!({"timeout_seconds": 0.1}));
    let before = descriptors();
    for _ in 0..20 {
        let task = client.dispatch("child\nsay hi", json!({}));
        world.await_no_run();
        let folder = Path::new(text(&task["output_file"])).parent().unwrap();
        let mut left: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
        left.retain(|name| name != "activity" && !name.to_string_lossy().starts_with("messages"));
        left.sort();
        assert_eq!(left, ["changes", "exit.json", "lock", "output.log", "output.log.err", "transcript.txt"]);
        let id = client.launch("sleep 300");
        let wait = client.begin_call("check_messages", json!({"wait_seconds": 300}));
        client.ok("cancel_task", json!({"task_id": id}));
        client.send(json!({"method": "notifications/cancelled", "params": {"requestId": wait}}));
    }
    eventually("every wait's end", || {
        (count(&world.state().join("bell")) == 0 && descriptors() <= before).then_some(())
    });
    assert_eq!(zombies_of(&[server]), [0; 0]);
}
