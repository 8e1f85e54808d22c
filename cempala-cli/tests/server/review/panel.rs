//! Several reviewers under one task, and what becomes of that task.

use super::*;

fn with_two_reviewers() -> World {
    let world = with_a_change();
    world.install_stand_in("opencode");
    world
}

/// A review whose Codex has said where it is, and waits for the file `go` in the world's root. Gives its pid too.
fn held_review(world: &World, client: &mut Client, then: &str) -> (Value, u64) {
    let (pid, go) = (world.root.join("pid"), world.root.join("go"));
    let steps = format!("pid {}\nawait {}\n{then}", pid.display(), go.display());
    let task = review(client, &steps, json!({"wait_seconds": 0}));
    (task, world.pid(pid.to_str().unwrap()))
}

#[test]
fn reviewers_work_at_once_and_their_findings_at_one_place_are_joined() {
    let world = with_two_reviewers();
    let begun = world.root.join("opencode-has-begun");
    let mut theirs = finding("./value", 1, None);
    (theirs["severity"], theirs["detail"]) = ("critical".into(), "In other words.".into());
    let steps = format!(
        "opencode appends {0}\nawait {0}\nsay {1}\nopencode says {2}",
        begun.display(),
        answer(&[finding("nowhere", 1, None), finding("b/value", 1, None)]),
        answer(&[theirs]),
    );
    let task = review(&mut world.client("claude-code"), &steps, json!({"reviewers": ["codex", "opencode", "Codex"]}));
    assert_has(&task, json!({"status": "completed", "assigned_to": "codex", "changed_files": [], "output": null}));
    assert_eq!(each(&task["attempts"], "agent"), json!(["codex", "opencode"]));
    let findings = &task["findings"];
    assert_eq!(each(findings, "found_by"), json!([["opencode", "codex"], ["codex"]]));
    assert_has(&findings[0], json!({"file": "value", "severity": "critical", "located": true}));
    assert_eq!(findings[0]["detail"], "In other words.\n\nFrom codex (major): Wrong\nIt is.");
    assert_eq!(findings[1]["located"], false);
    assert_eq!(world.rows("SELECT count(*) FROM tasks"), json!([[1]]));
}

#[test]
fn when_a_reviewer_fails_the_others_findings_stand_and_when_all_do_the_task_fails() {
    let world = with_two_reviewers();
    let mut client = world.client("claude-code");
    let all = json!({"reviewers": ["claude", "codex", "opencode"]});
    let steps = format!("fail You've hit your usage limit.\nopencode says {}", answer(&[finding("value", 1, None)]));
    let task = review(&mut client, &steps, all.clone());
    assert_has(&task, json!({"status": "completed", "failure": null, "assigned_to": "opencode"}));
    assert_eq!(each(&task["findings"], "found_by"), json!([["opencode"]]));
    let result = text(&task["result"]);
    assert!(result.contains("Codex failed with `quota`") && result.contains("`cli_unavailable`"), "{result}");

    let task =
        review(&mut client, "say Looks fine to me.\nopencode exits", json!({"reviewers": ["codex", "opencode"]}));
    assert_has(&task, json!({"status": "failed", "failure": "output_schema", "findings": null}));
    assert_no_copy_is_left(&world);
}

#[test]
fn the_reviewer_is_the_configs_or_else_an_agent_other_than_the_caller() {
    let world = with_a_change();
    let asked = json!({"focus": format!("say {0}\nopencode says {0}", answer(&[]))});
    let mut codex = world.client("codex-mcp-client");
    assert!(codex.refused("invalid_input", "review", asked.clone()).contains("no other agent"));
    world.install_stand_in("opencode");
    assert_has(&codex.ok("review", asked.clone()), json!({"assigned_to": "opencode", "findings": []}));
    world.configure("[dispatch]\nreviewers = ['codex', 'opencode']");
    assert_eq!(each(&codex.ok("review", asked)["attempts"], "agent"), json!(["codex", "opencode"]));
    assert!(codex.refused("invalid_input", "review", json!({"model": "big"})).contains("single reviewer"));
    assert!(codex.refused("invalid_input", "review", json!({"reviewers": ["nobody"]})).starts_with("reviewers:"));
}

#[test]
fn policy_judges_the_whole_repository_and_a_read_only_session_may_ask_but_no_worker() {
    let world = with_a_change();
    let mut client = world.client("claude-code");
    client.refused("denylist_prompt", "review", json!({"focus": "rm -rf /"}));
    world.git(&["init", "../../outside"]);
    fs::create_dir(world.root.join("outside/inner")).unwrap();
    let task = client.ok("review", json!({"cwd": world.root.join("outside/inner")}));
    assert_has(&task, json!({"status": "needs_approval", "path": world.root.join("outside")}));
    world.worker_of(&task["task_id"]).refused("forbidden", "review", json!({}));

    client.meta = json!({"x-codex-turn-metadata": {"sandbox_mode": "read-only"}});
    assert_eq!(review(&mut client, &format!("say {}", answer(&[])), json!({}))["status"], "completed");
    assert_no_copy_is_left(&world);
}

#[test]
fn a_review_goes_on_without_its_host_and_is_of_the_change_as_it_was_asked_for() {
    let world = with_a_change();
    let mut client = world.client("claude-code");
    let (task, _) = held_review(&world, &mut client, &format!("say {}", answer(&[finding("value", 1, None)])));
    client.kill();
    fs::remove_file(world.project.join("value")).unwrap();
    fs::write(world.root.join("go"), "").unwrap();
    let record = Path::new(text(&task["output_file"])).with_file_name("exit.json");
    eventually("the end", || record.exists().then_some(()));
    assert_no_copy_is_left(&world);

    let mut client = world.client("claude-code");
    assert_eq!(each(&client.outcome(&task["task_id"])["findings"], "located"), json!([true]));
    let transcript = client.ok("check_task", json!({"task_id": task["task_id"], "part": "transcript"}));
    assert!(text(&transcript["transcript"]).contains("Looked."), "{transcript}");
}

#[test]
fn a_cancelled_or_lost_review_leaves_no_process_and_no_copy() {
    for ending in ["cancelled", "failed"] {
        let world = with_a_change();
        let mut client = world.client("claude-code");
        let (task, reviewer) = held_review(&world, &mut client, "");
        if ending == "cancelled" {
            client.ok("cancel_task", json!({"task_id": task["task_id"]}));
        } else {
            kill(task["pid"].as_u64().unwrap());
        }
        assert_eq!(client.outcome(&task["task_id"])["status"], ending);
        assert!(!is_alive(reviewer));
        assert_no_copy_is_left(&world);
    }
}

#[test]
fn a_message_to_a_review_reaches_its_reviewer() {
    let world = with_a_change();
    let mut client = world.client("claude-code");
    let (task, _) = held_review(&world, &mut client, "");
    let content = format!("say {}", answer(&[finding("value", 1, None)]));
    client.ok("send_message", json!({"to_agent": task["task_id"], "content": content}));
    let passed_on = Path::new(text(&task["output_file"])).with_file_name("parts/codex/messages");
    let is_message = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "txt");
    eventually("the message", || contents(&passed_on).into_keys().find(is_message));
    fs::write(world.root.join("go"), "").unwrap();
    assert_eq!(each(&client.outcome(&task["task_id"])["findings"], "file"), json!(["value"]));
}

#[test]
fn a_follow_up_goes_on_with_a_reviewer_in_a_new_copy_of_the_work_as_it_is_now() {
    let world = with_two_reviewers();
    let mut client = world.client("claude-code");
    let (threads, seen) = (world.root.join("threads"), world.root.join("seen"));
    let steps = format!("thread {}\nsay {1}\nopencode says {1}", threads.display(), answer(&[]));
    let id = review(&mut client, &steps, json!({"reviewers": ["opencode", "codex"]}))["task_id"].take();
    write(&world, "value", "right\n");

    let steps = format!("thread {}\ncopy value {}\nwrite value\nsay Mended.", threads.display(), seen.display());
    let task = client.dispatch(&steps, json!({"resume_task": id}));
    assert_has(&task, json!({"status": "completed", "result": "Mended.", "findings": null}));
    assert_eq!(fs::read_to_string(seen).unwrap(), "right\n");
    assert_eq!(fs::read_to_string(world.project.join("value")).unwrap(), "right\n");
    client.dispatch(&format!("thread {}", threads.display()), json!({"resume_task": task["task_id"]}));
    let threads = fs::read_to_string(threads).unwrap();
    assert_eq!(threads, format!("{}\n", threads.lines().next().unwrap()).repeat(3));

    assert_eq!(client.ok("dispatch", json!({"resume_task": id, "prompt": "Why?"}))["assigned_to"], "opencode");
    let mend = json!({"resume_task": id, "prompt": "Mend it.", "access": "write"});
    assert!(client.refused("invalid_input", "dispatch", mend).contains("throwaway copy"));
    assert_no_copy_is_left(&world);
}

#[test]
fn findings_that_do_not_fit_one_reply_come_in_pages() {
    let world = with_a_change();
    let mut findings: Vec<_> = (1..=60).map(|line| finding("value", line, None)).collect();
    findings.iter_mut().for_each(|finding| finding["detail"] = "long ".repeat(600).into());
    let mut client = world.client("claude-code");
    let task = review(&mut client, &format!("say {}", answer(&findings)), json!({}));
    assert!(task["clipped"].as_array().unwrap().contains(&json!("findings")), "{}", task["clipped"]);

    let (mut lines, mut offset) = (Vec::new(), json!(0));
    while !offset.is_null() {
        let page = client.ok("check_task", json!({"task_id": task["task_id"], "part": "findings", "offset": offset}));
        lines.extend(page["findings"].as_array().unwrap().iter().map(|finding| finding["line"].as_u64().unwrap()));
        offset = page["next_offset"].clone();
    }
    assert_eq!(lines, (1..=60).collect::<Vec<_>>());
}
