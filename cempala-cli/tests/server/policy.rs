use serde_json::{Value, json};

use crate::support::*;

#[test]
fn dispatch_and_delivery_refuse_alike_and_keep_a_rejected_row() {
    let world = World::new();
    world.configure("[dispatch.denylist]\npatterns = ['DROP TABLE']");
    std::fs::write(world.project.join("file"), "").unwrap();
    let mut client = world.client("claude-code");
    for (code, prompt, cwd, named) in [
        ("denylist", "hi", "~/.cempala", ".cempala"),
        ("denylist", "hi", "~/.claude", ".claude"),
        ("denylist", "hi", "../.codex", ".codex"),
        ("denylist_prompt", "then DROP TABLE users", ".", "DROP TABLE"),
        ("denylist_prompt", "rm -rf ~", ".", "rm -rf"),
        ("denylist_prompt", "sudo make install", ".", "not be sandboxed"),
        ("invalid_input", "hi", "~/legder", "legder does not exist"),
        ("invalid_input", "hi", "file", "file is a file"),
    ] {
        let message = client.refused(code, "dispatch", json!({"target_agent": "codex", "prompt": prompt, "cwd": cwd}));
        assert!(message.contains(named), "{message}");
        assert_eq!(
            client.refused(code, "create_task", json!({"assigned_to": "codex", "description": prompt, "cwd": cwd})),
            message
        );
    }
    assert_eq!(world.rows("SELECT status, count(*) FROM tasks GROUP BY 1"), json!([["rejected", 12]]));
}

#[test]
fn a_folder_outside_home_runs_only_once_approved() {
    let world = World::new();
    let (mut client, outside) = (world.client("claude-code"), world.root.join("outside"));
    let held = client.dispatch("write made", json!({"cwd": outside}));
    assert_has(
        &held,
        json!({"status": "needs_approval", "reason": "outside_home", "path": outside, "network_enforcement": null}),
    );
    client.refused("invalid_state", "claim_task", json!({"task_id": held["task_id"]}));
    assert!(!outside.join("made").exists());
    for already_approved in [false, true] {
        let approved = client.ok("approve_path", json!({"path": outside}));
        assert_eq!(approved, json!({"ok": true, "path": outside, "already_approved": already_approved}));
    }
    assert_eq!(client.dispatch("write made", json!({"cwd": outside}))["status"], "completed");
    assert!(outside.join("made").exists());

    let too_wide = client.ok("create_task", json!({"description": "look", "cwd": "~"}));
    assert_has(&too_wide, json!({"status": "needs_approval", "reason": "ancestor_of_denylist"}));
    for path in ["~", "~/.ssh/keys"] {
        client.refused("denylist", "approve_path", json!({"path": path}));
    }
}

#[test]
fn the_person_is_asked_before_an_approval_in_either_revision() {
    let answers = [
        (json!({"action": "decline"}), false),
        (json!({"action": "cancel"}), false),
        (json!({"action": "accept"}), false),
        (json!({"action": "accept", "content": {}}), false),
        (json!({"action": "accept", "content": {"approve": "no"}}), false),
        (json!({"action": "accept", "content": {"approve": false}}), false),
        (json!({"action": "accept", "content": {"approve": true}}), true),
    ];
    for is_inline in [false, true] {
        let world = World::new();
        let (client, can_ask) = (Client::start(&mut world.command(BINARY)), json!({"elicitation": {"form": {}}}));
        let mut client =
            if is_inline { client.inline("claude-code", can_ask) } else { client.initialize("claude-code", can_ask) };
        let call = json!({"name": "approve_path", "arguments": {"path": world.root.join("outside")}});
        for (answer, is_approved) in &answers {
            let mut id = client.begin("tools/call", call.clone());
            let question = if is_inline {
                let (asked, mut again) = (client.response(id)["result"].take(), call.clone());
                (again["requestState"], again["inputResponses"]) =
                    (asked["requestState"].clone(), json!({"approve": answer}));
                id = client.begin("tools/call", again);
                asked["inputRequests"]["approve"].clone()
            } else {
                let asked = client.receive(|message| message["method"] == "elicitation/create");
                client.send(json!({"id": asked["id"], "result": answer}));
                asked
            };
            assert!(text(&question["params"]["message"]).contains("outside"));
            assert_eq!(client.reply(id)["code"], if *is_approved { Value::Null } else { "forbidden".into() });
            assert_eq!(world.rows("SELECT count(*) FROM approved_paths"), json!([[u8::from(*is_approved)]]));
        }
    }
}

#[test]
fn a_read_only_caller_gets_no_easier_terms() {
    let world = World::new();
    let mut client = world.client("codex-mcp-client");
    client.meta = json!({"x-codex-turn-metadata": {"sandbox_mode": "read-only"}});
    client.refused("forbidden", "dispatch", json!({"target_agent": "codex", "prompt": "hi"}));
    client.refused(
        "forbidden",
        "create_task",
        json!({"assigned_to": "claude", "description": "hi", "access": "write"}),
    );
    client.refused("forbidden", "hand_off", json!({"goal": "hi", "to_agent": "claude", "start": true}));
    assert_eq!(client.dispatch("hi", json!({"access": "read_only"}))["status"], "completed");
}

#[test]
fn a_config_mistake_stops_every_run_until_it_is_mended() {
    let world = World::new();
    let mut running = world.client("claude-code");
    running.ok("status", json!({}));
    world.configure("[trust]\ndeny_list = ['~/project']");
    let dispatch = json!({"target_agent": "codex", "prompt": "hi"});
    let mut started_broken = world.client("claude-code");
    for client in [&mut running, &mut started_broken] {
        let message = client.refused("invalid_input", "dispatch", dispatch.clone());
        assert!(message.contains("config.toml, line 2") && message.contains("`trust.denylist`"), "{message}");
    }
    let output = world.command(BINARY).output().unwrap();
    assert!(!output.status.success() && String::from_utf8(output.stderr).unwrap().contains("line 2"));

    world.configure("\u{feff}[trust]\r\ndenylist = ['~/project']\r\n");
    for client in [&mut running, &mut started_broken] {
        client.refused("denylist", "dispatch", dispatch.clone());
    }
}

#[test]
fn extra_writable_folders_pass_the_boundary_too() {
    let world = World::new();
    let mut client = world.client("claude-code");
    world.configure("dispatch.writable_folders = ['~/.ssh']");
    client.refused("denylist", "dispatch", json!({"target_agent": "codex", "prompt": "hi"}));
    world.configure("dispatch.writable_folders = ['../outside']");
    assert_has(
        &client.dispatch("hi", json!({})),
        json!({"status": "needs_approval", "path": world.root.join("outside")}),
    );
    assert_eq!(client.dispatch("hi", json!({"access": "read_only"}))["status"], "completed");
}

#[test]
fn a_calls_extra_folders_pass_the_boundary_in_every_tool() {
    let world = World::new();
    std::fs::write(world.project.join("file"), "").unwrap();
    let (mut client, outside) = (world.client("claude-code"), world.root.join("outside"));
    for (tool, arguments) in [
        ("dispatch", json!({"target_agent": "codex", "prompt": "hi"})),
        ("create_task", json!({"assigned_to": "codex", "description": "hi"})),
        ("create_task", json!({"description": "hi"})),
        ("hand_off", json!({"to_agent": "codex", "goal": "hi", "start": true})),
    ] {
        let with = |option: &str, path: Value| {
            let mut arguments = arguments.clone();
            arguments[option] = json!([path]);
            arguments
        };
        for option in ["writable_folders", "readable_folders"] {
            assert!(client.refused("denylist", tool, with(option, json!("~/.ssh"))).starts_with(option));
            assert!(client.refused("invalid_input", tool, with(option, json!("typo"))).contains("does not exist"));
            let reply = client.ok(tool, with(option, json!(outside)));
            let task = reply.get("task").unwrap_or(&reply);
            assert_has(task, json!({"status": "needs_approval", "path": outside}));
            assert!(text(&task["notes"][0]).contains(option), "{task}");
        }
        assert!(
            client.refused("invalid_input", tool, with("writable_folders", json!("file"))).contains("not a folder")
        );
    }
    assert_eq!(client.dispatch("hi", json!({"readable_folders": ["file"]}))["status"], "completed");
    client.refused("invalid_input", "hand_off", json!({"goal": "hi", "readable_folders": ["file"]}));
}

#[cfg(unix)]
#[test]
fn a_follow_up_inherits_extra_folders_but_not_a_link_put_in_their_place() {
    let world = World::new();
    let (mut client, build) = (world.client("claude-code"), world.project.join("build"));
    std::fs::create_dir(&build).unwrap();
    std::fs::create_dir(world.home.join("other")).unwrap();
    let first = client.dispatch("hi", json!({"writable_folders": ["build"]}));
    std::fs::remove_dir(&build).unwrap();
    std::os::unix::fs::symlink(world.home.join("other"), &build).unwrap();

    let mut follow_up = json!({"prompt": "more", "resume_task": first["task_id"]});
    assert!(client.refused("invalid_input", "dispatch", follow_up.clone()).contains("has become a link"));
    follow_up["writable_folders"] = json!([]);
    assert_eq!(client.ok("dispatch", follow_up)["status"], "completed");
}

#[test]
fn a_run_that_is_read_only_unasked_says_so() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let says = |task: &Value, words: &str| task["notes"].to_string().contains(words);
    let review = client.dispatch("review it", json!({"access": "read_only"}));
    assert!(!says(&review, "was read-only"));
    let follow_up = client.dispatch("fix it", json!({"resume_task": review["task_id"]}));
    assert!(says(&follow_up, "follow-up was read-only") && says(&follow_up, "--access write"), "{follow_up}");
    let fix = client.dispatch("fix it", json!({"resume_task": review["task_id"], "access": "write"}));
    assert!(fix["access"] == "write" && !says(&fix, "was read-only"));

    world.configure("agents.codex.sandbox_args = ['--sandbox', 'read-only']");
    assert!(says(&client.dispatch("fix it", json!({})), "config.toml limits this agent"));
}

#[test]
fn writing_where_files_later_run_unconfined_takes_the_users_own_word() {
    let world = World::new();
    let mut client = world.client("claude-code");
    for folder in [".local/bin", ".cargo/registry"] {
        std::fs::create_dir_all(world.home.join(folder)).unwrap();
    }
    let held_back = json!({"status": "needs_approval", "reason": "runs_unconfined"});
    let (as_cwd, as_extra) = (json!({"cwd": "~/.local/bin"}), json!({"writable_folders": ["~/.cargo/registry"]}));
    assert_has(&client.dispatch("write made", as_cwd.clone()), held_back.clone());
    assert_has(&client.dispatch("hi", as_extra.clone()), held_back.clone());
    let review = client.dispatch("hi", json!({"cwd": "~/.local/bin", "access": "read_only"}));
    assert_has(&client.dispatch("write made", json!({"resume_task": review["task_id"], "access": "write"})), held_back);
    assert!(!world.home.join(".local/bin/made").exists());

    client.ok("approve_path", json!({"path": "~/.local/bin"}));
    world.configure("dispatch.writable_folders = ['~/.cargo/registry']");
    for arguments in [as_cwd, as_extra, json!({})] {
        assert_eq!(client.dispatch("hi", arguments)["status"], "completed");
    }
}

#[test]
fn a_setting_that_stops_every_run_is_named_by_the_result_and_by_doctor() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let faults = || {
        let output = world.command(BINARY).args(["doctor", "--json"]).output().unwrap();
        let diagnosis: Value = serde_json::from_slice(&output.stdout).unwrap();
        let findings = diagnosis["data"]["findings"].as_array().unwrap().iter();
        findings.filter(|finding| finding["health"] == "fault").map(Value::to_string).collect::<String>()
    };
    for (setting, path) in [("dispatch.writable_folders", "~/.cargo"), ("dispatch.readable_folders", "../outside")] {
        world.configure(&format!("{setting} = ['{path}']"));
        let task = client.dispatch("hi", json!({}));
        assert!(task["status"] == "needs_approval" && text(&task["notes"][0]).contains(setting), "{task}");
        let printed = world.command(BINARY).args(["run", "codex", "hi"]).output().unwrap().stderr;
        assert!(String::from_utf8(printed).unwrap().contains(setting));
        assert!(faults().contains(setting), "{}", faults());
    }
    client.ok("approve_path", json!({"path": world.root.join("outside")}));
    assert_eq!(faults(), "");
}
