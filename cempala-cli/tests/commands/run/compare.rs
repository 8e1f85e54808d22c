//! `cempala run A,B`.

use serde_json::json;

use crate::assert_shows;
use crate::support::{World, each};

#[test]
fn each_agent_has_a_worktree_and_a_row_and_the_commands_shown_keep_one() {
    let world = World::new();
    world.install_stand_in("opencode");
    world.init_repository();
    let prompt = "write codex.txt\nsay all done\nopencode appends opencode.txt";

    let shown = world.shown(&["run", "Codex, opencode,claude", prompt]);

    let row = |agent: &str| shown.lines().find(|line| line.split_whitespace().nth(1) == Some(agent)).unwrap();
    assert_shows(row("codex"), &["completed", "1 added, +1 -0", "120 tokens"]);
    assert_shows(row("claude"), &["failed (cli_unavailable)"]);
    assert_shows(&shown, &["all done", "CHECK", "CHANGES", "TIME", "COST"]);
    assert_eq!(world.project.read_dir().unwrap().count(), 1);

    let commands = shown.lines().find_map(|line| line.strip_prefix("Keep opencode:")).unwrap();
    for command in commands.split("&&") {
        world.shown(&command.split_whitespace().skip(1).collect::<Vec<_>>());
    }
    assert!(world.project.join("opencode.txt").exists() && !world.project.join("codex.txt").exists());
    assert!(!world.project.join(".git/worktrees").exists());
}

#[test]
fn they_run_at_once_and_the_exit_code_says_whether_any_completed() {
    let world = World::new();
    world.init_repository();
    let gate = world.root.join("gate");
    let started = world.data(&["run", "codex,codex", "-d", &format!("await {}", gate.display())]);
    assert_eq!(each(&started, "status"), json!(["running", "running"]));
    assert_ne!(started[0]["worktree"]["path"], started[1]["worktree"]["path"]);
    std::fs::write(gate, "").unwrap();

    let failed = world.cempala(&["run", "codex,codex", "exit 3", "--json"]).exits(1);
    assert_eq!(each(&failed.json()["data"], "status"), json!(["failed", "failed"]));
}

#[test]
fn a_mistake_starts_nothing() {
    let world = World::new();
    for (arguments, cause) in [
        (&["codex,codx"][..], "\"codx\" is no agent"),
        (&[","], "from 1 to 20 agents"),
        (&["codex,claude", "--model", "big"], "--model"),
        (&["codex,claude", "--resume", "1234"], "--resume"),
        (&["codex,claude"], "not in a git repository"),
    ] {
        assert_shows(&world.cempala(&[&["run"], arguments, &["hi"]].concat()).exits(2).err, &[cause]);
    }
    assert_eq!(world.data(&["tasks"]), json!([]));
}

#[cfg(unix)]
#[test]
fn an_interrupt_cancels_them_all() {
    let world = World::new();
    world.init_repository();
    let command = world.start(&["run", "codex,codex", "await never"]);
    let statuses = || each(&world.data(&["tasks"]), "status");
    crate::support::eventually("both tasks", || (statuses() == json!(["running", "running"])).then_some(()));

    rustix::process::kill_process(rustix::process::Pid::from_child(&command), rustix::process::Signal::INT).unwrap();

    assert_shows(&crate::Ran::of(command).exits(130).out, &["cancelled"]);
    assert_eq!(statuses(), json!(["cancelled", "cancelled"]));
}
