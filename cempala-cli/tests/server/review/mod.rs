//! Reviews. Each line of `focus` is a step for the stand-in, which is how a test gives it its answer.

// Windows has no sandbox for a command.
#[cfg(unix)]
mod evidence;
mod panel;
mod targets;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

fn finding(file: &str, line: u32, repro: Option<&str>) -> Value {
    json!({"severity": "major", "title": "Wrong", "file": file, "line": line, "detail": "It is.", "repro": repro})
}

fn answer(findings: &[Value]) -> String {
    json!({"summary": "Looked.", "findings": findings}).to_string()
}

fn write(world: &World, file: &str, content: impl AsRef<[u8]>) {
    let path = world.project.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn commit(world: &World) {
    world.git(&["add", "--all"]);
    world.git(&["commit", "--allow-empty", "-m", "work"]);
}

/// `value` was `right` in the last commit, and is `wrong` now.
fn with_a_change() -> World {
    let world = World::new();
    world.git(&["init"]);
    write(&world, "value", "right\n");
    commit(&world);
    write(&world, "value", "wrong\n");
    world
}

/// Codex takes these steps.
fn review(client: &mut Client, steps: &str, mut arguments: Value) -> Value {
    arguments["focus"] = steps.into();
    for (name, default) in [("reviewers", json!(["codex"])), ("wait_seconds", json!(80))] {
        arguments.as_object_mut().unwrap().entry(name).or_insert(default);
    }
    client.ok("review", arguments)
}

/// Every file below a folder, with its content.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            found.insert(entry.path(), Vec::new());
            found.extend(contents(&entry.path()));
        } else {
            found.insert(entry.path(), fs::read(entry.path()).unwrap_or_default());
        }
    }
    found
}

#[track_caller]
fn assert_no_copy_is_left(world: &World) {
    let left = fs::read_dir(world.home.join(".cempala-worktrees")).into_iter().flatten();
    let mut names = left.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.find(|name| name.starts_with("review-")), None);
    let runs = fs::read_dir(world.state().join("outputs")).into_iter().flatten();
    for change in runs.map(|run| run.unwrap().path().join("change")) {
        eventually("the removal", || (!change.exists()).then_some(()));
    }
}
