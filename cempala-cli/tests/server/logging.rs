//! `CEMPALA_LOG`: what it shows, and what it never does.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

/// A server whose standard error goes to the file that is returned. The client fails on a log line in its output.
fn server(world: &World, level: &str) -> (Client, PathBuf) {
    let log = world.root.join("stderr");
    let mut command = world.command(BINARY);
    command.env("CEMPALA_LOG", level).env("OPENAI_API_KEY", "PRIVATE-key").stderr(File::create(&log).unwrap());
    (Client::start(&mut command).initialize("claude-code", json!({})), log)
}

fn supervisors_log(task: &Value) -> PathBuf {
    Path::new(text(&task["output_file"])).with_file_name("supervisor.log")
}

/// The log of a supervisor that has ended.
fn whole_log(task: &Value) -> String {
    let last_line = format!("task{{id={}}}: close", text(&task["task_id"]));
    eventually("the log's end", || {
        fs::read_to_string(supervisors_log(task)).ok().filter(|log| log.contains(&last_line))
    })
}

#[test]
fn every_phase_is_logged_and_nobodys_words_are() {
    let world = World::new();
    world.init_repository();
    world.configure("[dispatch]\nmax_concurrent_runs = 1\n");
    let (mut client, hosts_log) = server(&world, "trace");
    let first = client.launch("await go");
    let options = json!({"worktree": true, "verify": "echo PRIVATE-check", "wait_seconds": 0});
    let queued = client.dispatch("PRIVATE-prompt\nsay PRIVATE-answer", options);
    world.signal("go");
    client.outcome(&first);
    let task = client.outcome(&queued["task_id"]);
    assert_has(&task, json!({"status": "completed", "result": "PRIVATE-answer"}));
    client.ok("send_message", json!({"to_agent": "codex", "subject": "PRIVATE-subject", "content": "PRIVATE-message"}));
    let refusal = client.refused("invalid_input", "dispatch", json!({"prompt": "x", "access": "PRIVATE-argument"}));
    assert!(refusal.contains("PRIVATE"));
    client.refused("unknown_tool", "PRIVATE-name", json!({}));
    client.hang_up();

    let hosts_log = fs::read_to_string(hosts_log).unwrap();
    let calls = ["call{operation=dispatch outcome=ok}", "call{operation=dispatch outcome=invalid_input}"];
    let phases = ["open_notebook: close", "}:policy: close", ":planning{", ":sandbox_proof{", "}:worktree: close"];
    for span in calls.into_iter().chain(phases) {
        assert!(hosts_log.contains(span), "no {span} in {hosts_log}");
    }
    let runs_log = whole_log(&task);
    for span in [":queue_wait{ahead=1}: close", ":attempt{agent=codex}:agent_run: close", ":snapshot: close"] {
        assert!(runs_log.contains(span), "no {span} in {runs_log}");
    }
    let was_checked = task["verification"]["status"] == "passed";
    assert_eq!(runs_log.contains(":attempt:check: close"), was_checked, "{runs_log}");
    for log in [hosts_log, runs_log] {
        assert!(!log.contains("PRIVATE"), "{log}");
    }
}

#[test]
fn nothing_is_logged_unless_asked() {
    for level in ["", "off"] {
        let world = World::new();
        let (mut client, hosts_log) = server(&world, level);
        let task = client.dispatch("say hello", json!({}));
        client.hang_up();
        assert_eq!(fs::read_to_string(hosts_log).unwrap(), "");
        assert!(!supervisors_log(&task).exists());
    }
}

#[test]
fn a_command_logs_beside_its_output() {
    let world = World::new();
    let done = world.command(BINARY).args(["tasks", "--json"]).env("CEMPALA_LOG", "1").output().unwrap();
    serde_json::from_slice::<Value>(&done.stdout).unwrap();
    assert!(String::from_utf8(done.stderr).unwrap().contains("call{operation=list_tasks outcome=ok}: close"));
}
