//! `changes`, the diff, `undo_task` and `apply_task`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{self, Client, World, assert_has, each, text};

impl World {
    fn content(&self, file: &str) -> Option<String> {
        fs::read_to_string(self.project.join(file)).ok()
    }

    fn put(&self, file: &str, content: &str) {
        fs::write(self.project.join(file), content).unwrap();
    }
}

fn of(task: &Value) -> Value {
    json!({"task_id": task["task_id"]})
}

fn diff(client: &mut Client, task: &Value) -> String {
    let (mut patch, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let page = client.ok("check_task", json!({"task_id": task["task_id"], "part": "diff", "offset": offset}));
        patch += text(&page["diff"]);
        offset = page["next_offset"].clone();
    }
    patch
}

#[test]
fn a_run_in_a_plain_folder_is_undone_and_that_is_taken_back() {
    let world = World::new();
    let mut client = world.client("claude-code");
    world.put("edited", "the user's\n");
    world.put("Renamed", "kept\n");
    let task = client.dispatch("write edited\nwrite new\nrename Renamed aside\nrename aside renamed", json!({}));
    let counts = json!({"added": 2, "modified": 1, "deleted": 1, "insertions": 3, "deletions": 2, "commits": [], "state": "applied"});
    assert_eq!(task["changes"], counts);
    assert!(diff(&mut client, &task).contains("-the user's\n+written\n"));
    client.refused("invalid_state", "apply_task", of(&task));

    let dry = client.ok("undo_task", json!({"task_id": task["task_id"], "dry_run": true}));
    assert!(dry["changes"]["state"] == "applied" && dry["notes"].to_string().contains("edited, new"), "{dry}");
    assert_eq!(world.content("edited").unwrap(), "written");

    assert_eq!(client.ok("undo_task", of(&task))["changes"]["state"], "undone");
    let mut names: Vec<_> = world.project.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["Renamed", "edited"]);
    assert_eq!(world.content("edited").unwrap(), "the user's\n");
    client.refused("invalid_state", "undo_task", of(&task));

    assert_eq!(client.ok("apply_task", of(&task))["changes"]["state"], "applied");
    assert_eq!(world.content("new").unwrap(), "written");
}

#[test]
fn a_run_that_failed_was_cancelled_or_was_lost_is_undone() {
    let world = World::new();
    let mut client = world.client("claude-code");
    for ending in ["agent_error", "cancelled", "lost"] {
        world.put("file", "the user's");
        let id = client.launch("write file\npid started\nawait go\nexit 3");
        world.pid("started");
        assert!(client.refused("invalid_state", "undo_task", json!({"task_id": id})).contains("still running"));
        match ending {
            "cancelled" => drop(client.ok("cancel_task", json!({"task_id": id}))),
            "lost" => support::kill(client.ok("check_task", json!({"task_id": id}))["pid"].as_u64().unwrap()),
            _ => world.signal("go"),
        }
        let task = client.outcome(&id);
        assert!(task["failure"] == ending || task["status"] == ending, "{task}");
        client.ok("undo_task", of(&task));
        assert_eq!(world.project.read_dir().unwrap().count(), 1, "{ending}");
        assert_eq!(world.content("file").unwrap(), "the user's", "{ending}");
    }
}

#[test]
fn a_long_diff_is_paged_and_a_follow_ups_is_its_own() {
    let world = World::new();
    let mut client = world.client("claude-code");
    world.put("long", &"é \"line\"\n".repeat(10_000));
    let first = client.dispatch("write long", json!({}));
    let second = client.dispatch("write other", json!({"resume_task": first["task_id"]}));
    assert_eq!(diff(&mut client, &first).matches("-é \"line\"\n").count(), 10_000);
    assert!(client.reply_bytes <= 40_000);
    let patch = diff(&mut client, &second);
    assert!(patch.starts_with("diff --git a/other b/other\nnew file") && !patch.contains("long"), "{patch}");
    let briefs = client.ok("wait_tasks", json!({"task_ids": [first["task_id"], second["task_id"]]}));
    assert_eq!(each(&each(&briefs, "changes"), "added"), json!([0, 1]));
}

#[test]
fn workers_read_only_callers_reservations_and_running_tasks_stop_an_undo() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let task = client.dispatch("write file", json!({}));
    for tool in ["undo_task", "apply_task"] {
        world.worker_of(&task["task_id"]).refused("forbidden", tool, of(&task));
        let mut read_only = world.client("codex-mcp-client");
        read_only.meta = json!({"x-codex-turn-metadata": {"sandbox_mode": "read-only"}});
        read_only.refused("forbidden", tool, of(&task));
    }
    let mut other = world.client("opencode");
    other.ok("reserve", json!({"resources": ["file"]}));
    assert!(client.refused("conflict", "undo_task", of(&task)).contains("reserved by opencode"));
    other.ok("release", json!({}));
    let running = client.launch("await never");
    client.refused("busy", "undo_task", of(&task));
    client.ok("cancel_task", json!({"task_id": running}));
    assert!(world.content("file").is_some());
    client.ok("reserve", json!({"resources": ["file"]}));
    client.ok("undo_task", of(&task));
    assert_eq!(world.content("file"), None);
}

mod in_worktrees {
    use super::*;

    fn worktree_of(task: &Value) -> &Path {
        Path::new(text(&task["worktree"]["path"]))
    }

    fn branches(world: &World) -> usize {
        let listed = world.command("git").arg("branch").output().unwrap();
        listed.stdout.iter().filter(|byte| **byte == b'\n').count()
    }

    #[test]
    fn all_of_a_worktree_is_applied_and_merged_and_then_it_goes() {
        let world = World::new();
        world.init_repository();
        world.put("log", "1\n2\n3\n4\n");
        let mut client = world.client("claude-code");
        let first = client.dispatch("log worker", json!({"worktree": true}));
        let second = client.dispatch("write second", json!({"resume_task": first["task_id"]}));
        assert_has(&first["changes"], json!({"modified": 1, "added": 0, "state": "not_applied"}));
        fs::write(worktree_of(&first).join("by hand"), "").unwrap();

        world.put("log", "1\n2\n3\n4\nuser\n");
        assert!(client.refused("conflict", "apply_task", of(&second)).contains("log"));
        assert!(world.content("second").is_none() && worktree_of(&first).exists());

        world.put("log", "user\n2\n3\n4\n");
        assert_eq!(client.ok("apply_task", of(&second))["changes"]["state"], "applied");
        assert_eq!(world.content("log").unwrap(), "user\n2\n3\n4\nworker\n");
        assert!(world.content("second").is_some() && world.content("by hand").is_some());
        assert!(!worktree_of(&first).exists() && branches(&world) == 1);
        assert_eq!(client.ok("check_task", of(&first))["changes"]["state"], "applied");
        let follow_up = json!({"target_agent": "codex", "prompt": "more", "resume_task": first["task_id"]});
        assert!(client.refused("invalid_state", "dispatch", follow_up).contains("worktree"));

        client.ok("undo_task", of(&first));
        assert_eq!((world.content("log").unwrap(), world.content("second")), ("user\n2\n3\n4\n".into(), None));
    }

    #[test]
    fn a_discarded_worktree_can_still_be_applied_and_one_removed_by_hand_deletes_nothing() {
        let world = World::new();
        world.init_repository();
        world.put("users", "");
        let mut client = world.client("claude-code");
        let [discarded, removed] =
            ["a", "b"].map(|file| client.dispatch(&format!("write {file}"), json!({"worktree": true})));
        assert_eq!(client.ok("undo_task", of(&discarded))["changes"]["state"], "undone");
        assert!(!worktree_of(&discarded).exists() && world.content("a").is_none() && branches(&world) == 2);
        client.ok("apply_task", of(&discarded));
        assert_eq!(world.content("a").unwrap(), "written");

        fs::remove_dir_all(worktree_of(&removed)).unwrap();
        client.refused("invalid_state", "apply_task", of(&removed));
        assert!(world.content("users").is_some());
    }

    #[test]
    fn the_checkouts_ignored_files_are_left_as_they_are() {
        let world = World::new();
        world.init_repository();
        world.put(".gitignore", ".env*\nlocal\n");
        world.put(".env", "the user's");
        fs::create_dir(world.project.join("local")).unwrap();
        let mut client = world.client("claude-code");
        let task = client.dispatch("write .env\nwrite .env.new\nwrite local/new", json!({"worktree": true}));
        let applied = client.ok("apply_task", of(&task));
        assert_eq!((world.content(".env").unwrap(), world.content("local/new")), ("the user's".into(), None));
        assert!(world.content(".env.new").is_some());
        let (names, folder) = text(&applied["notes"][0]).split_once(". The worktree's are in ").unwrap();
        assert!(names.ends_with(".env, local/new"), "{names}");
        assert_eq!(fs::read_to_string(Path::new(folder.trim_end_matches('.')).join(".env")).unwrap(), "written");
    }

    #[test]
    fn prune_keeps_a_worktree_with_changes_and_tasks_shows_it() {
        let world = World::new();
        world.init_repository();
        world.put("secret", "kept for undo");
        let mut client = world.client("claude-code");
        let waiting = client.dispatch("write a", json!({"worktree": true}));
        let empty = client.dispatch("say nothing to do", json!({"worktree": true}));
        client.dispatch("write secret", json!({}));
        let cempala = |arguments: &[&str]| {
            let output = world.command(support::BINARY).args(arguments).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        let id = &text(&waiting["task_id"])[..8];
        assert!(cempala(&["tasks", "-n", "1"]).lines().any(|line| line.contains(id)));

        cempala(&["prune", "--older-than", "0s"]);
        assert_eq!(world.rows("SELECT id FROM tasks"), json!([[waiting["task_id"]]]));
        assert!(worktree_of(&waiting).exists() && !worktree_of(&empty).exists() && branches(&world) == 2);
        cempala(&["apply", id]);
        cempala(&["prune", "--older-than", "0s"]);
        for folder in ["snapshot-pools", "outputs"] {
            assert_eq!(world.state().join(folder).read_dir().unwrap().count(), 0, "{folder}");
        }
    }
}
