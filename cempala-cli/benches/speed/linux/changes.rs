//! What a snapshot costs a run, and how long a diff, an undo, an apply, a check and a review take through each interface.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::interfaces::{INTERFACES, interface};
use super::measure::{heading, median, row};
use super::server::{Link, Server};
use super::support::{BINARY, World};
use super::workload::{Call, Times};
use super::worktrees::make_project;

const NEW_FILE: &str = "new.txt";

/// `peer` is a Cempala that lists changed files and keeps no snapshot, as 0.6.0 does.
pub fn snapshots(peer: Option<PathBuf>) {
    heading("Snapshots, ms", &["Tracked and ignored files", "First run", "Later runs", "The peer's", "Added"]);
    for (tracked, ignored, times) in [(10, 40, 41), (10_000, 40_000, 21), (100_000, 400_000, 7)] {
        let world = World::new();
        make_project(&world, tracked, ignored);
        let peers_world = World::new();
        let mut ours = Server::start(&world, Path::new(BINARY), Link::Pipes, "claude-code");
        let mut theirs = peer.as_ref().map(|peer| Server::start(&peers_world, peer, Link::Pipes, "claude-code"));
        if let Some(server) = &mut theirs {
            server.call("approve_path", &json!({"path": world.project}));
        }
        // The first dispatch also probes the agent, which is no part of a snapshot.
        ours.call(
            "dispatch",
            &json!({"target_agent": "codex", "prompt": "hi", "cwd": world.project.join("node_modules/0/0")}),
        );
        rustix::fs::sync();

        let mut edits = 0;
        let mut run = |server: &mut Server| {
            // A user's edit before each run, and the agent's of a file that was clean.
            edits += 1;
            std::fs::write(world.project.join("draft.txt"), edits.to_string()).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(30));
            let prompt = format!("append {}", source_file(edits % tracked));
            let (took, task) =
                server.call("dispatch", &json!({"target_agent": "codex", "prompt": prompt, "cwd": world.project}));
            assert_eq!(task["changed_files"].as_array().map(Vec::len), Some(1), "{task}");
            took
        };
        let first = run(&mut ours);
        let pairs: Vec<_> = (0..times).map(|_| (run(&mut ours), theirs.as_mut().map(&mut run))).collect();
        let later = median(pairs.iter().map(|(ours, _)| *ours));
        let peers = theirs.is_some().then(|| median(pairs.iter().filter_map(|(_, theirs)| *theirs)));
        row(&format!("{tracked} and {ignored}"), [Some(first), Some(later), peers, peers.map(|peers| later - peers)]);
    }
}

/// As `make_project` names them.
fn source_file(number: usize) -> String {
    format!("src/{}/{}/{number}.js", number / 400, number / 20)
}

pub fn operations() {
    for (changed, rounds) in [(10, 9), (100, 5), (1000, 3)] {
        let times = INTERFACES.map(|name| {
            let (world, mut times) = (World::new(), Times::default());
            make_project(&world, 2000, 40);
            let mut call = interface(name, &world);
            for _ in 0..rounds {
                round(changed, &mut times, &mut call);
            }
            times
        });
        heading(&format!("{changed} changed files of 2,000, ms"), &[&["Operation"], &INTERFACES[..]].concat());
        for (operation, _) in &times[0].0 {
            row(operation, times.iter().map(|times| times.median(operation)));
        }
    }
}

/// Leaves the project as it was.
fn round(changed: usize, times: &mut Times, call: &mut Call) {
    let mut step = |name: &str, arguments: Value| times.step(call, name, &arguments);
    let mut edits: String = (0..changed).map(|number| format!("append {}\n", source_file(number))).collect();
    edits += &format!("write {NEW_FILE}");
    let task = step("dispatch", json!({"target_agent": "codex", "prompt": edits}));
    assert_eq!(task["changes"]["modified"], changed);
    step("check_task for the diff", json!({"task_id": task["task_id"], "part": "diff"}));
    let review = step("review", json!({"reviewers": ["codex"], "focus": format!("say {}", one_finding())}));
    assert_eq!(review["findings"][0]["evidence"], "confirmed", "{review}");
    step("undo_task", json!({"task_id": task["task_id"]}));

    let task = step("dispatch in a worktree", json!({"target_agent": "codex", "prompt": edits, "worktree": true}));
    step("apply_task", json!({"task_id": task["task_id"]}));
    step("undo_task", json!({"task_id": task["task_id"]}));
    step("dispatch with verify", json!({"target_agent": "codex", "prompt": "hi", "verify": "true"}));
}

/// A reviewer's answer, whose repro fails only with the change.
fn one_finding() -> Value {
    let repro = format!("test ! -e {NEW_FILE}");
    let finding =
        json!({"severity": "minor", "title": "New", "file": NEW_FILE, "line": 1, "detail": "", "repro": repro});
    json!({"summary": "One fault.", "findings": [finding]})
}
