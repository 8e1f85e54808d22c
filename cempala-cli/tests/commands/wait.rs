//! `wait` and `cancel --all`.

use serde_json::json;

use crate::support::*;
use crate::{Ran, assert_shows};

#[test]
fn wait_returns_when_its_tasks_have_ended_and_fails_if_one_did() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let ids = [client.launch("await first"), client.launch("await second\nexit 3")];
    let [good, bad] = ids.each_ref().map(|id| &text(id)[..8]);
    let all = world.start(&["wait", good, bad]);
    world.signal("first");
    assert_eq!(each(&world.data(&["wait", "--any", good, bad]), "status"), json!(["completed", "running"]));
    world.signal("second");
    assert_shows(&Ran::of(all).exits(1).out, &[good, "completed", bad, "failed (agent_error)"]);
    world.cempala(&["wait", good]).exits(0);
    let unknown = world.cempala(&["wait", good, "no-such-task"]);
    assert!(unknown.code != 0 && unknown.err.contains("no-such-task"), "{unknown:?}");
}

#[test]
fn cancel_all_ends_what_runs_and_starts_nothing_that_waits() {
    let world = World::new();
    world.configure("dispatch.max_concurrent_runs = 1");
    let mut client = world.client("claude-code");
    let ids = ["pid agent\nawait go", "write started", "write started"].map(|steps| client.launch(steps));
    let pending = client.ok("create_task", json!({"description": "for later"}))["task_id"].take();
    let agent = world.pid("agent");
    assert_eq!(each(&world.data(&["cancel", "--all"]), "task_id"), json!([ids[2], ids[1], ids[0]]));
    assert!(!is_alive(agent) && !world.project.join("started").exists());
    assert_eq!(client.ok("check_task", json!({"task_id": pending}))["status"], "pending");
    assert_shows(&world.shown(&["cancel", "--all"]), &["No task is running."]);
    world.cempala(&["cancel", "--all", text(&pending)]).exits(2);
    world.cempala(&["cancel"]).exits(2);
}
