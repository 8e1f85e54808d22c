mod changes;
mod history;
mod interfaces;
mod measure;
mod queue;
mod server;
mod side_by_side;
mod sizes;
#[path = "../../../tests/support/mod.rs"]
mod support;
mod talk;
mod workload;
mod worktrees;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Start, memory and calls, over pipes and socket pairs
    Server,
    /// Waking a reader, hooks, and an idle server's CPU
    Talk,
    /// Every operation through every interface
    Interfaces,
    /// Every operation on large notebooks
    History,
    /// Large prompts, results and logs
    Sizes,
    /// What a snapshot adds to a run; with --peer, beside a version that keeps none
    Snapshots,
    /// Diff, undo, apply, verify and review through every interface
    Changes,
    /// A queue of tasks through every interface
    Queue,
    /// A worktree of a large project, against `git worktree add` and a copy
    Worktrees,
}

#[derive(Parser)]
struct Arguments {
    /// The parts to run; by default all
    parts: Vec<Part>,
    /// The server binary for the `server` part
    #[arg(long, default_value = support::BINARY)]
    server: PathBuf,
    /// A second server binary, run in turn with the first
    #[arg(long)]
    peer: Option<PathBuf>,
}

pub fn main() {
    let Arguments { parts, server, peer } = Arguments::parse();
    for part in Part::value_variants().iter().filter(|part| parts.is_empty() || parts.contains(part)) {
        match part {
            Part::Server => {
                side_by_side::run(&[Some(server.clone()), peer.clone()].into_iter().flatten().collect::<Vec<_>>())
            }
            Part::Talk => talk::run(),
            Part::Interfaces => interfaces::run(),
            Part::History => history::run(),
            Part::Sizes => sizes::run(),
            Part::Snapshots => changes::snapshots(peer.clone()),
            Part::Changes => changes::operations(),
            Part::Queue => queue::run(),
            Part::Worktrees => worktrees::run(),
        }
    }
}
