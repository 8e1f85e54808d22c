//! How long a worktree takes to be ready, against `git worktree add` and a copy of the ignored files.

use std::path::Path;

use serde_json::json;

use super::measure::{heading, median, output_of, prose, row, timed};
use super::server::{Link, Server};
use super::support::{BINARY, World};

const FILES_IN_A_FOLDER: usize = 20;

pub fn run() {
    heading(
        "Worktrees",
        &["Tracked and ignored files", "`git worktree add`, ms", "`cp -a`, ms", "Cempala, ms", "Share of both"],
    );
    measure(10_000, 40_000, 7);
    measure(100_000, 400_000, 3);
}

fn measure(tracked: usize, ignored: usize, times: usize) {
    let world = World::new();
    make_project(&world, tracked, ignored);
    let mut server = Server::start(&world, Path::new(BINARY), Link::Pipes, "claude-code");
    // The check runs in the real sandbox, so the time of its mounts counts, and it proves the worktree ready.
    let check = "test -s src/0/0/0.js && test -s node_modules/0/0/0.js";
    let mut dispatch = |worktree: bool| {
        let arguments = json!({"target_agent": "codex", "prompt": "hi", "verify": check, "worktree": worktree});
        let (took, task) = settled(|| server.call("dispatch", &arguments));
        assert_eq!(task["verification"]["status"], "passed", "{task}");
        took
    };
    dispatch(false);

    let [mut add, mut copy, mut added] = [const { Vec::new() }; 3];
    for round in 0..times {
        let by_hand = world.home.join(format!("by-hand-{round}"));
        let by_hand = by_hand.to_str().unwrap();
        add.push(settled(|| timed(|| world.git(&["worktree", "add", "--quiet", by_hand]))).0);
        copy.push(settled(|| timed(|| output_of(world.command("cp").args(["-a", "node_modules", by_hand]), ""))).0);
        added.push(dispatch(true) - dispatch(false));
    }
    let [add, copy, added] = [add, copy, added].map(median);
    row(&format!("{tracked} and {ignored}"), [add, copy, added, added / (add + copy)].map(Some));
}

/// Lets no step pay for writing out the files of the one before.
fn settled<T>(work: impl FnOnce() -> T) -> T {
    rustix::fs::sync();
    work()
}

pub fn make_project(world: &World, tracked: usize, ignored: usize) {
    let content = prose(1000);
    for (top, files) in [("src", tracked), ("node_modules", ignored)] {
        for number in 0..files {
            let folder = number / FILES_IN_A_FOLDER;
            let folder = world.project.join(format!("{top}/{}/{folder}", folder / FILES_IN_A_FOLDER));
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join(format!("{number}.js")), format!("{number} {content}")).unwrap();
        }
    }
    std::fs::write(world.project.join(".gitignore"), "node_modules\n").unwrap();
    world.git(&["init"]);
    world.git(&["add", "--all"]);
    world.git(&["-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "--quiet", "-m", "first"]);
    world.git(&["gc", "--quiet"]);
}
