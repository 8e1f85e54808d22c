//! What every session pays for, using only what Cempala 0.5 has too.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::measure::{heading, median, memory, pinned, prose, row, timed};
use super::server::{Link, Server};
use super::support::World;

const ROUNDS: usize = 5;
/// The servers take this many turns at each kind of call, so that a change in the machine's load falls on both.
const TURNS: usize = 10;

/// A figure for each server.
type Figures = (&'static str, Vec<f64>);

pub fn run(binaries: &[PathBuf]) {
    for link in [Link::Pipes, Link::Sockets] {
        let rounds: Vec<_> = (0..ROUNDS).map(|_| round(binaries, link)).collect();
        heading(&format!("Server, over {link:?}"), &["Work", "Server", "Peer", "Ratio"][..binaries.len() * 2]);
        for (index, (name, _)) in rounds[0].iter().enumerate() {
            let of_rounds = |figure: &dyn Fn(&[f64]) -> f64| median(rounds.iter().map(|round| figure(&round[index].1)));
            let figures = (0..binaries.len()).map(|binary| of_rounds(&|each| each[binary]));
            let ratio = (binaries.len() > 1).then(|| of_rounds(&|each| each[1] / each[0]));
            row(name, figures.chain(ratio).map(Some));
        }
    }
}

fn message() -> Value {
    json!({"from_agent": "claude", "to_agent": "codex", "content": prose(240)})
}

/// Each subject's times.
fn in_turn<T>(subjects: &mut [T], each_turn: usize, time: impl Fn(&mut T) -> f64) -> Vec<Vec<f64>> {
    let mut times = vec![Vec::new(); subjects.len()];
    for _ in 0..TURNS {
        for (subject, times) in subjects.iter_mut().zip(&mut times) {
            times.extend((0..each_turn).map(|_| time(subject)));
        }
    }
    times
}

fn medians(times: &[Vec<f64>]) -> Vec<f64> {
    times.iter().map(|times| median(times.iter().copied())).collect()
}

fn round(binaries: &[PathBuf], link: Link) -> Vec<Figures> {
    let mut homes: Vec<_> = binaries.iter().map(|binary| (binary, World::new())).collect();
    let start = |binary: &Path, world: &World| Server::start(world, binary, link, "claude-code");
    let mut figures = pinned(|| {
        let first_starts = in_turn(&mut homes, 1, |(binary, _)| {
            let world = World::new();
            timed(|| start(binary, &world)).0
        });
        homes.iter().for_each(|(binary, world)| drop(start(binary, world).call("send_message", &message())));
        let later_starts = in_turn(&mut homes, 1, |(binary, world)| timed(|| start(binary, world)).0);
        let mut servers: Vec<_> = homes.iter().map(|(binary, world)| (start(binary, world), world)).collect();
        std::thread::sleep(Duration::from_millis(300));
        let resident =
            |servers: &[(Server, _)]| servers.iter().map(|(server, _)| memory(server.process.id(), "VmRSS")).collect();
        let mut figures = vec![
            ("Start to `tools/list`, ms", medians(&later_starts)),
            ("The same in a new home, ms", medians(&first_starts)),
            ("Memory, idle, MiB", resident(&servers)),
        ];
        figures.extend(calls(&mut servers));
        figures.insert(3, ("Memory after these calls, MiB", resident(&servers)));
        figures
    });
    let (totals, slowest) =
        homes.iter().map(|(binary, world)| crowd((0..8).map(|_| start(binary, world)).collect())).unzip();
    figures.extend([("8 servers send 300 messages each, ms", totals), ("The slowest of those calls, ms", slowest)]);
    figures
}

fn calls(servers: &mut [(Server, &World)]) -> Vec<Figures> {
    let message = message();
    let sends = in_turn(servers, 200, |(server, _)| server.call("send_message", &message).0);
    let checks = in_turn(servers, 200, |(server, _)| server.call("check_messages", &json!({"agent_id": "claude"})).0);
    let cycles = in_turn(servers, 30, |(server, world)| {
        let (create, task) = server
            .call("create_task", &json!({"description": prose(240), "created_by": "claude", "cwd": world.project}));
        let id = &task["task_id"];
        create
            + server.call("claim_task", &json!({"task_id": id, "agent_id": "opencode"})).0
            + server.call("complete_task", &json!({"task_id": id, "status": "completed", "result": prose(240)})).0
            + server.call("check_task", &json!({"task_id": id})).0
    });
    let dispatches = in_turn(servers, 10, |(server, world)| {
        let (took, task) = server.call(
            "dispatch",
            &json!({"target_agent": "codex", "prompt": "hi", "created_by": "claude", "cwd": world.project}),
        );
        assert_eq!(task["result"], "done");
        took
    });
    vec![
        ("`send_message`, 240 bytes, ms", medians(&sends)),
        ("The mean of those, ms", sends.iter().map(|times| times.iter().sum::<f64>() / times.len() as f64).collect()),
        ("`check_messages`, nothing waiting, ms", medians(&checks)),
        ("Create, claim, complete, check, ms", medians(&cycles)),
        ("`dispatch` to an agent that answers at once, ms", medians(&dispatches)),
    ]
}

/// The time for all, and the slowest call.
fn crowd(mut servers: Vec<Server>) -> (f64, f64) {
    let message = message();
    servers.iter_mut().for_each(|server| drop(server.call("send_message", &message)));
    let slowest_of =
        |server: &mut Server| (0..300).map(|_| server.call("send_message", &message).0).fold(0.0, f64::max);
    timed(|| {
        std::thread::scope(|threads| {
            let senders: Vec<_> = servers.iter_mut().map(|server| threads.spawn(|| slowest_of(server))).collect();
            senders.into_iter().map(|sender| sender.join().unwrap()).fold(0.0, f64::max)
        })
    })
}
