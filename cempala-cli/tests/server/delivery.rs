use serde_json::json;

use crate::support::*;

#[test]
fn a_task_is_started_in_the_background_and_settled_from_its_output() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let task = client.ok("create_task", json!({"description": "await go\nsay delivered", "assigned_to": "Codex"}));
    assert_has(
        &task,
        json!({"status": "running", "delivery": "dispatched", "cwd": world.project, "delivery_reason": null}),
    );
    assert!(task["network_enforcement"].is_string());
    client.refused("invalid_state", "claim_task", json!({"task_id": task["task_id"]}));
    world.signal("go");
    assert_has(
        &client.outcome(&task["task_id"]),
        json!({"status": "completed", "result": "delivered", "via": "mailbox"}),
    );
}

#[test]
fn a_task_that_is_not_started_says_why_and_can_be_claimed() {
    let world = World::new();
    let mut client = world.client("opencode");
    // A file where the runs' folder should be keeps any supervisor from starting.
    world.configure("server.output_dir = '~/.cempala/config.toml'");
    for (reason, mut arguments) in [
        ("unassigned", json!({})),
        ("not_requested", json!({"assigned_to": "codex", "deliver": false})),
        ("agent_not_dispatchable", json!({"assigned_to": "cursor"})),
        ("cli_unavailable", json!({"assigned_to": "agy"})),
        ("self_assigned", json!({"assigned_to": "opencode"})),
        ("start_failed", json!({"assigned_to": "codex"})),
    ] {
        arguments["description"] = "write made".into();
        let task = client.ok("create_task", arguments);
        assert_has(
            &task,
            json!({"status": "pending", "delivery": "queued", "delivery_reason": reason, "network_enforcement": null}),
        );
        let id = &task["task_id"];
        let done = json!({"task_id": id, "status": "failed", "result": "no luck"});
        client.refused("invalid_state", "complete_task", done.clone());
        assert!(client.ok("claim_task", json!({"task_id": id, "agent_id": "Ada"}))["claimed_at"].is_i64());
        assert!(client.ok("complete_task", done.clone())["completed_at"].is_i64());
        client.refused("invalid_state", "complete_task", done);
        assert_has(
            &client.outcome(id),
            json!({"status": "failed", "result": "no luck", "assigned_to": "ada", "exit_code": null}),
        );
    }
    assert!(!world.project.join("made").exists());
}

/// Options whose supervisor writes `starting` in home, and then waits for `go` there.
#[cfg(unix)]
fn with_slow_supervisor(world: &World) -> cempala_core::Options {
    let home = world.home.to_str().unwrap();
    let mut options = cempala_core::Options::new(home);
    options.env.insert("PATH".into(), format!("{}/bin:/usr/bin:/bin", world.root.display()).into());
    options.project = world.project.to_str().unwrap().into();
    let script = r#": > "$1/starting"; until [ -e "$1/go" ]; do sleep 0.01; done; exec "$0" supervise"#;
    options.supervisor = Some(["/bin/sh", "-c", script, BINARY, home].map(String::from).into());
    options
}

#[cfg(unix)]
fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

#[cfg(unix)]
#[test]
fn a_create_task_that_is_dropped_leaves_no_task_and_no_worktree() {
    use cempala_core::{Cempala, CreateTaskRequest};
    let world = World::new();
    world.init_repository();
    let cempala = Cempala::new(with_slow_supervisor(&world));
    let runtime = runtime();
    runtime.block_on(async {
        let supervisor_is_starting = async {
            while !world.home.join("starting").exists() {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        };
        tokio::select! {
            task = cempala.create_task(CreateTaskRequest::new("hi").assigned_to("codex").worktree(true)) => panic!("{task:?}"),
            () = supervisor_is_starting => {}
        }
    });
    let worktrees = || world.home.join(".cempala-worktrees").read_dir().unwrap().count();
    assert_eq!(worktrees(), 1);
    std::fs::write(world.home.join("go"), "").unwrap();
    eventually("the worktree's removal", || (worktrees() == 0).then_some(()));
    assert_eq!(world.rows("SELECT id FROM tasks"), json!([]));
}

#[cfg(unix)]
#[test]
fn a_handoff_that_cannot_be_stored_starts_nothing() {
    use cempala_core::{Cempala, HandOffRequest};
    let world = World::new();
    std::fs::write(world.home.join("go"), "").unwrap();
    let runtime = runtime();
    let cempala = runtime.block_on(Cempala::open(with_slow_supervisor(&world))).unwrap();
    // Fails the write of the message alone, as a lock that is taken just after the task's write would.
    let refuse_mail = "CREATE TRIGGER refuse BEFORE INSERT ON messages BEGIN SELECT raise(ABORT, 'refused'); END";
    world.database().execute_batch(refuse_mail).unwrap();

    let request = HandOffRequest::new("carry on\nwrite made").to_agent("codex").start(true);
    assert_eq!(runtime.block_on(cempala.hand_off(request)).unwrap_err().code(), "storage");
    assert_eq!(world.rows("SELECT id FROM tasks"), json!([]));
    eventually("the supervisor giving up", || {
        world.state().join("outputs").read_dir().ok()?.next().is_none().then_some(())
    });
    assert!(!world.project.join("made").exists());
}

#[test]
fn a_wait_on_a_claimed_task_ends_when_it_is_completed_or_cancelled() {
    let world = World::new();
    let (mut creator, mut other) = (world.client("claude-code"), world.client("cursor"));
    for (tool, mut arguments, status) in [
        ("complete_task", json!({"status": "completed", "result": "ok"}), "completed"),
        ("cancel_task", json!({}), "cancelled"),
    ] {
        arguments["task_id"] = creator.ok("create_task", json!({"description": "d"}))["task_id"].take();
        other.ok("claim_task", json!({"task_id": arguments["task_id"]}));
        let waiting = creator.begin_call("check_task", json!({"task_id": arguments["task_id"], "wait_seconds": 600}));
        other.ok(tool, arguments);
        assert_eq!(creator.reply(waiting)["data"]["status"], status);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn clearing_up_after_a_lost_run_holds_neither_the_notebook_nor_the_server() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let id = client.launch("await never");
    let supervisor = client.ok("check_task", json!({"task_id": id}))["pid"].as_u64().unwrap();
    // As if another process had begun to clear up, and were slow about it.
    let turn = std::fs::File::create(world.state().join("outputs").join(text(&id)).join("clearing")).unwrap();
    turn.lock().unwrap();
    kill(supervisor);
    eventually("the supervisor's end", || (!is_alive(supervisor)).then_some(()));

    let checking = client.begin_call("check_task", json!({"task_id": id}));
    let waits_for_turn = format!("-> FLOCK  ADVISORY  WRITE {} ", client.server.id());
    eventually("the server's wait for its turn", || {
        std::fs::read_to_string("/proc/locks").unwrap().contains(&waits_for_turn).then_some(())
    });
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));
    world.database().execute_batch("BEGIN IMMEDIATE; COMMIT").unwrap();
    assert_eq!(world.rows("SELECT status FROM tasks"), json!([["running"]]));

    drop(turn);
    assert_has(&client.reply(checking)["data"], json!({"status": "failed", "failure": "lost"}));
}
