//! An undo or an apply is killed at each of its steps in turn.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::support::{BINARY, World, text};

const USERS_WORK: &str = "seq 9 >merged; echo old >deleted; echo old >kind; mkdir folder; echo old >folder/file
    echo .env >.gitignore; git add .; git commit -qm more; echo secret >.env; echo staged >staged; git add staged";
const WORKERS_WORK: &str = "sh sed -i 1s/1/worker/ merged; rm -r deleted kind folder; mkdir kind; echo new >kind/file
sh echo file >folder; ln -s merged link; chmod 600 .env; git add merged; git commit -qm work merged";

impl World {
    fn shell(&self, script: &str) -> String {
        let output = self.command("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Every name, mode and content in the project, and all that git knows.
    fn everything(&self) -> String {
        self.shell(
            "find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cat {} + | sort
             git for-each-ref --format='%(refname) %(subject)'; git ls-files --stage; git worktree list | wc -l",
        )
    }
}

fn build_killer(folder: &Path) -> PathBuf {
    let library = folder.join("killer.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faults/killer.c");
    assert!(Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&library).status().unwrap().success());
    library
}

/// A task that has ended, in a project that the user has edited since.
fn finished_task(in_worktree: bool) -> (World, String) {
    let world = World::new();
    std::fs::write(world.home.join(".gitconfig"), "[user]\nname = t\nemail = t@example.com\n").unwrap();
    world.init_repository();
    world.shell(USERS_WORK);
    let task = world.client("claude-code").dispatch(WORKERS_WORK, json!({"worktree": in_worktree}));
    assert_eq!(task["status"], "completed", "{task}");
    world.shell("echo user >>merged");
    (world, text(&task["task_id"]).to_owned())
}

fn survives_every_kill(command: &str, in_worktree: bool) {
    let (whole, id) = finished_task(in_worktree);
    let killer = build_killer(&whole.root);
    whole.shell(&format!("cp -a {0} {0}.start", whole.home.display()));
    let before = whole.everything();
    whole.shell(&format!("{BINARY} {command} {id}"));
    let after = whole.everything();
    assert!(after != before && after.contains("user"), "{after}");

    let mut finished_by_another = 0;
    for step in 1.. {
        whole.shell(&format!("cd /; rm -rf {0}; cp -a {0}.start {0}", whole.home.display()));
        let mut victim = whole.command(BINARY);
        victim.args([command, &id]).env("LD_PRELOAD", &killer).env("KILL_AT", step.to_string());
        if victim.output().unwrap().status.success() {
            break;
        }
        // As after a git that is killed while it holds the index.
        let _not_held = std::fs::remove_file(whole.project.join(".git/index.lock"));
        let was_half_done = ![&before, &after].contains(&&whole.everything());
        let shown = whole.shell(&format!("{BINARY} show {id} --json"));
        let has_happened = shown.contains(if command == "undo" { r#""undone""# } else { r#""applied""# });
        assert_eq!(&whole.everything(), if has_happened { &after } else { &before }, "killed at step {step}");
        finished_by_another += usize::from(was_half_done);
    }
    assert!(finished_by_another >= 10, "only {finished_by_another} kills came in the middle");
}

#[test]
fn a_killed_undo_is_finished_by_the_next_call_or_never_began() {
    survives_every_kill("undo", false);
}

#[test]
fn a_killed_apply_is_finished_by_the_next_call_or_never_began() {
    survives_every_kill("apply", true);
}
