use serde_json::json;

use crate::support::*;

#[test]
fn an_answer_comes_back_with_its_whole_outcome() {
    let world = World::new();
    world.init_repository();
    world.signal("dirty-before");
    let mut client = world.client("claude-code");
    let task = client.dispatch("write made.txt\nsay all done", json!({}));
    let outcome = json!({"status": "completed", "result": "all done", "exit_code": 0, "changed_files": ["made.txt"], "denied_actions": []});
    assert_has(&task, outcome.clone());
    assert_has(&task["usage"], json!({"input_tokens": 100, "output_tokens": 20}));
    assert_ne!(task["network_enforcement"], "sandboxed", "a stand-in has no sandbox");

    let checked = world.client("cursor").ok("check_task", json!({"task_id": text(&task["task_id"])[..8]}));
    assert_has(&checked, outcome);
    assert_has(
        &checked,
        json!({"via": "dispatch", "created_by": "claude", "assigned_to": "codex", "cwd": world.project}),
    );
    assert!(std::fs::read_to_string(text(&checked["output_file"])).unwrap().contains("turn.completed"));
    assert!(checked["started_at"].as_i64().unwrap() <= checked["completed_at"].as_i64().unwrap());
}

#[test]
fn a_large_prompt_arrives_whole_and_its_answer_is_paged() {
    let world = World::new();
    let mut client = world.client("codex-mcp-client");
    let prompt = format!("echo\n{}", "\"é\" 🌸\n".repeat(90_000));
    let mut page = client.dispatch(&prompt, json!({}));
    let mut answer = text(&page["result"]).to_owned();
    while let Some(offset) = page.get("next_offset") {
        assert!(client.reply_bytes <= 10_000);
        page = client.ok("check_task", json!({"task_id": page["task_id"], "offset": offset}));
        answer += text(&page["result"]);
    }
    assert!(answer == prompt);
    client.refused("invalid_input", "check_task", json!({"task_id": page["task_id"], "offset": 2_000_000}));
}

#[test]
fn a_prompt_of_several_lines_passes_through_a_cmd_shim() {
    let world = World::new();
    // On Unix the script does as cmd.exe would: a line break in any argument loses the rest.
    let (name, script) = match cfg!(windows) {
        true => ("shim.cmd", "@codex.exe %*\r\n"),
        false => ("shim", "#!/bin/sh\ncase \"$*\" in *'\n'*) exit 9 ;; esac\nexec codex \"$@\"\n"),
    };
    let shim = world.root.join("bin").join(name);
    std::fs::write(&shim, script).unwrap();
    #[cfg(unix)]
    std::fs::set_permissions(&shim, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    world.configure(&format!("agents.codex.exec_command = ['{}']", shim.display()));
    // Another session's reservation gives the run a briefing, which has several lines too.
    let mut holder = world.client("opencode");
    holder.ok("reserve", json!({"resources": ["a"]}));
    let prompt = "echo\nsecond \"line\" & %PATH%\r\nthird";
    assert_eq!(world.client("claude-code").dispatch(prompt, json!({}))["result"], prompt);
}

#[test]
fn the_exit_code_and_the_final_event_can_each_fail_a_run() {
    let world = World::new();
    let mut client = world.client("claude-code");
    for (steps, exit_code) in [("say half\nexit 7", 7), ("say half\nexit 0", 0)] {
        assert_has(
            &client.dispatch(steps, json!({})),
            json!({"status": "failed", "failure": "agent_error", "exit_code": exit_code}),
        );
    }
    let missing = client.ok("dispatch", json!({"target_agent": "agy", "prompt": "hi"}));
    assert_has(&missing, json!({"status": "failed", "failure": "cli_unavailable", "network_enforcement": null}));
}

#[test]
fn a_cli_that_lingers_after_its_answer_is_gone_before_its_changes_are_listed() {
    let world = World::new();
    let task = world.client("claude-code").dispatch("pid cli\nsay early\nfinish\nawait go\nwrite late", json!({}));
    assert_has(&task, json!({"status": "completed", "result": "early", "exit_code": 0, "exit_code_inferred": true}));
    assert!(!is_alive(world.pid("cli")));
}

#[test]
fn a_run_outlives_its_server_and_keeps_its_exit_code() {
    let world = World::new();
    let mut first = world.client("claude-code");
    let id = first.launch("run make\nawait go\nexit 3");
    eventually("activity", || {
        text(&first.ok("check_task", json!({"task_id": id}))["activity"]).contains("make").then_some(())
    });
    first.begin_call("dispatch", json!({"target_agent": "codex", "prompt": "pid second\nawait go"}));
    world.pid("second");
    first.kill();
    world.signal("go");
    assert_has(&world.client("claude-code").outcome(&id), json!({"status": "failed", "exit_code": 3}));
    let audited = world.rows("SELECT result_summary FROM audit_log WHERE tool = 'dispatch' ORDER BY id");
    assert_eq!(audited, json!([["status=running"], ["unfinished"]]));
}

#[test]
fn an_outcome_is_kept_while_another_process_holds_the_write_lock() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let call =
        client.begin_call("dispatch", json!({"target_agent": "codex", "prompt": "pid agent\nawait go\nsay kept"}));
    world.pid("agent");
    let holder = world.database();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    world.signal("go");
    let blocked = client.begin_call("send_message", json!({"to_agent": "codex", "content": "hi"}));
    assert_eq!(client.request("ping", json!({}))["result"], json!({}), "the executor is not blocked");
    let task = client.reply(call)["data"].take();
    assert_eq!((&task["status"], &client.reply(blocked)["code"]), (&json!("running"), &json!("busy")));
    drop(holder);
    assert_has(&client.outcome(&task["task_id"]), json!({"status": "completed", "result": "kept"}));
    assert_eq!(
        world.rows("SELECT tool FROM audit_log ORDER BY 1"),
        json!([["check_task"], ["dispatch"], ["send_message"]])
    );
}

#[test]
fn a_follow_up_inherits_its_terms_and_is_judged_again() {
    let world = World::new();
    let (mut client, outside) = (world.client("claude-code"), world.root.join("outside"));
    client.ok("approve_path", json!({"path": outside}));
    let first = client.dispatch("hi", json!({"cwd": outside, "access": "read_only"}))["task_id"].take();
    let follow_up = json!({"resume_task": first, "prompt": "and then?"});
    assert_has(
        &client.ok("dispatch", follow_up.clone()),
        json!({"status": "completed", "cwd": outside, "access": "read_only"}),
    );
    client.refused(
        "invalid_input",
        "dispatch",
        json!({"resume_task": first, "prompt": "hi", "target_agent": "claude"}),
    );
    client.refused("invalid_input", "dispatch", json!({"resume_task": first, "prompt": "hi", "cwd": "."}));

    let running = client.dispatch("await go", json!({"resume_task": first, "wait_seconds": 0}));
    client.refused("invalid_state", "dispatch", follow_up.clone());
    client.ok("cancel_task", json!({"task_id": running["task_id"]}));
    world.database().execute_batch("DELETE FROM approved_paths").unwrap();
    assert_eq!(client.ok("dispatch", follow_up)["status"], "needs_approval");
}

#[test]
fn a_worktree_keeps_the_run_apart_and_its_follow_up_returns_there() {
    let world = World::new();
    let mut client = world.client("claude-code");
    client.refused("invalid_input", "dispatch", json!({"target_agent": "codex", "prompt": "hi", "worktree": true}));
    world.init_repository();
    client.refused(
        "denylist_prompt",
        "dispatch",
        json!({"target_agent": "codex", "prompt": "sudo x", "worktree": true}),
    );
    assert!(!world.project.join(".git/worktrees").read_dir().is_ok_and(|mut left| left.next().is_some()));

    let first = client.dispatch("write a", json!({"worktree": true}));
    let second = client.dispatch("write b", json!({"resume_task": first["task_id"]}));
    assert_has(&second, json!({"worktree": first["worktree"], "changed_files": ["b"]}));
    let worktree = std::path::Path::new(text(&first["worktree"]["path"]));
    assert!(worktree.join("a").exists() && worktree.join("b").exists() && !world.project.join("a").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn two_hundred_mebibytes_of_output_leave_memory_flat() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let peak_mebibytes = |pid: u64| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
    };
    // The code of a debug build alone takes more than the server needs for its data.
    client.dispatch("hi", json!({}));
    let server_before = peak_mebibytes(client.server.id().into());
    let id = client.launch("flood 180\nshout 20\npid flooded\nawait go");
    world.pid("flooded");
    assert!(peak_mebibytes(client.ok("check_task", json!({"task_id": id}))["pid"].as_u64().unwrap()) < 32);
    world.signal("go");
    let task = client.outcome(&id);
    assert!(task["status"] == "completed" && task["next_offset"].is_u64() && client.reply_bytes <= 40_000);
    assert!(task["notes"].to_string().contains("cut at 1000000 bytes"));
    assert!(std::fs::metadata(text(&task["output_file"])).unwrap().len() > 199 << 20);
    let server_after = peak_mebibytes(client.server.id().into());
    assert!(server_after < server_before + 12, "from {server_before} to {server_after} MiB");
}
