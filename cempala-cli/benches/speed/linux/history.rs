//! Whether anything slows as the notebook grows.

use std::path::Path;

use serde_json::json;

use super::interfaces::Rust;
use super::measure::{heading, pinned, prose, row, timed};
use super::server::{Link, Server};
use super::support::{BINARY, World};
use super::talk;
use super::workload::{self, ME, Times};

const SIZES: [u32; 3] = [10_000, 100_000, 1_000_000];

/// `?1` rows each of mail, tasks, events and audit log, all the caller's own, in workspace `?2`.
const HISTORY: [&str; 4] = [
    "INSERT INTO messages (id, from_agent, to_agent, workspace, thread_id, content, created_at, read_at)
     SELECT lower(hex(randomblob(18))), 'codex', 'user', ?2, iif(i % 4, NULL, 't' || i % 999), hex(zeroblob(120)), i, i FROM n",
    "INSERT INTO tasks (id, status, via, created_by, assigned_to, workspace, cwd, created_at, completed_at, description, result)
     SELECT lower(hex(randomblob(18))), 'completed', 'dispatch', 'user', 'codex', ?2, ?2, i, i, hex(zeroblob(60)), 'ok' FROM n",
    "INSERT INTO events SELECT ?2, i + 100, i, 'note', 'codex', lower(hex(randomblob(18))) FROM n",
    "INSERT INTO audit_log (timestamp, tool, agent_id, result_summary, duration_ms, args_json)
     SELECT i, 'send_message', 'user', 'ok', 0, json_object('cwd', ?2) FROM n",
];

fn world_with(rows: u32) -> World {
    let world = World::new();
    Rust::new(&world).call("status", &json!({}));
    let database = world.database();
    database.execute_batch("PRAGMA cache_size = -400000").unwrap();
    for insert in HISTORY {
        let counted = format!("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1) {insert}");
        database.execute(&counted, (rows, world.project.to_str())).unwrap();
    }
    world
}

pub fn run() {
    let (worlds, text) = (SIZES.map(world_with), prose(240));
    let mut times = SIZES.map(|_| Times::default());
    pinned(|| {
        let mut hosts = worlds.each_ref().map(Rust::new);
        for _ in 0..100 {
            for ((world, host), times) in worlds.iter().zip(&mut hosts).zip(&mut times) {
                workload::round(world, &text, times, &mut |operation, arguments| host.call(operation, arguments));
                let (start, mut server) = timed(|| Server::start(world, Path::new(BINARY), Link::Pipes, ME));
                times.add("start to `tools/list`", Some(start));
                times.add("a new server's first call", Some(server.call("check_messages", &json!({})).0));
                talk::time_sessions(world, times);
            }
        }
        // Last, as they push everything else out of the caches.
        for (host, times) in hosts.iter_mut().zip(&mut times) {
            (0..9).for_each(|_| workload::searches(times, &mut |operation, arguments| host.call(operation, arguments)));
        }
    });
    heading("History, ms", &["Operation", "10,000 rows", "100,000", "1,000,000", "Ratio"]);
    for (name, _) in &times[0].0 {
        let medians = times.each_ref().map(|times| times.median(name));
        row(name, medians.into_iter().chain([medians[2].zip(medians[0]).map(|(large, small)| large / small)]));
    }
}
