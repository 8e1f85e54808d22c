//! A run's processes: all of them end with it, and none holds on to anything of its host's.

use std::process::Stdio;

use serde_json::json;

use crate::support::*;

#[test]
fn cancelling_from_another_process_ends_every_descendant() {
    let world = World::new();
    let id = world.client("claude-code").launch("pid agent\nstray stray\nsleep 300");
    let pids = [world.pid("agent"), world.pid("stray")];
    let mut other = world.client("opencode");
    assert_has(&other.ok("cancel_task", json!({"task_id": id})), json!({"task_id": id, "status": "cancelled"}));
    assert_eq!(pids.map(is_alive), [false, false]);
    let exit_code = if cfg!(windows) { 1 } else { 143 };
    assert_has(&other.outcome(&id), json!({"status": "cancelled", "failure": null, "exit_code": exit_code}));
    other.refused("invalid_state", "cancel_task", json!({"task_id": id}));
}

#[test]
fn leftovers_end_with_the_run_and_a_deadline_needs_no_server() {
    let world = World::new();
    let mut client = world.client("claude-code");
    assert_eq!(client.dispatch("stray left", json!({}))["status"], "completed");
    assert!(!is_alive(world.pid("left")));

    let task = client.dispatch("pid agent\nsleep 300", json!({"timeout_seconds": 10, "wait_seconds": 0}));
    client.kill();
    let agent = world.pid("agent");
    eventually("the deadline", || (!is_alive(agent)).then_some(()));
    assert_has(
        &world.client("claude-code").outcome(&task["task_id"]),
        json!({"status": "failed", "failure": "timeout"}),
    );
}

#[test]
fn a_run_whose_supervisor_died_is_lost_even_if_its_pid_lives_on() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let id = client.launch("pid agent\nsleep 300");
    let agent = world.pid("agent");
    let supervisor = client.ok("check_task", json!({"task_id": id}))["pid"].as_u64().unwrap();
    world.database().execute("UPDATE tasks SET pid = ?", [std::process::id()]).unwrap();
    kill(supervisor);
    assert_has(&client.outcome(&id), json!({"status": "failed", "failure": "lost", "exit_code": null}));
    assert!(!is_alive(agent));
}

/// As in `id=$(cempala run --no-wait …)`. On Windows the wrapper leaves its child a second handle to the pipe.
#[test]
fn a_commands_output_ends_while_its_run_goes_on() {
    let world = World::new();
    let mut command = world.command(stand_in());
    command.args(["wrap", BINARY, "run", "--no-wait", "codex", "await go"]).stdin(Stdio::null());
    let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
    let task = world.client("claude-code").ok("cancel_task", json!({"task_id": printed.trim()}));
    assert_eq!(task["status"], "cancelled");
}

#[cfg(windows)]
#[allow(unsafe_code)]
#[test]
fn a_run_that_cannot_leave_its_hosts_job_says_so() {
    use std::os::windows::io::AsRawHandle;
    use std::ptr::null;

    use windows_sys::Win32::System::JobObjects::{AssignProcessToJobObject, CreateJobObjectW};

    let world = World::new();
    let mut client = world.client("codex-mcp-client");
    // SAFETY: both arguments may be null, and the server's handle is open. A new job allows no breakaway.
    assert_ne!(unsafe { AssignProcessToJobObject(CreateJobObjectW(null(), null()), client.server.as_raw_handle()) }, 0);
    let task = client.dispatch("await go", json!({"wait_seconds": 0}));
    assert!(task["notes"].to_string().contains("keep it open until the run ends"), "{task}");
    client.ok("cancel_task", json!({"task_id": task["task_id"]}));
}
