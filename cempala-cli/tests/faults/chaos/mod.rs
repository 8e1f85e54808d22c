//! 32 servers mix every operation while servers, supervisors and agents are killed.
//!
//! The seed fixes each client's choices and the killer's; the system's scheduling is beyond it.

mod ledger;
mod session;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cempala_core::{Cempala, Options};
use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::json;

use crate::fuzz::{seed, setting};
use crate::processes::{Role, zombies_of};
use crate::support::*;
use ledger::Ledger;
use session::Session;

const SERVERS: u64 = 32;
const AGENTS: [&str; 4] = ["claude", "cursor", "opencode", "zed"];

/// Ends the test when any of its threads ends, as by a panic.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

#[test]
fn nothing_is_lost_or_done_twice_whatever_is_killed() {
    let (world, ledger, is_over) = (&World::new(), &Mutex::new(Ledger::default()), &AtomicBool::new(false));
    world.install_stand_in("opencode");
    for folder in ["starts", "checks", "retries", "fallbacks"] {
        std::fs::create_dir(world.project.join(folder)).unwrap();
    }
    let (kills, survivors) = std::thread::scope(|threads| {
        let sessions: Vec<_> = (0..SERVERS)
            .map(|number| {
                threads.spawn(move || {
                    let (_stop, mut session) = (StopOnDrop(is_over), Session::new(world, ledger, number));
                    while !is_over.load(Ordering::SeqCst) {
                        session.act();
                    }
                    session.client
                })
            })
            .collect();
        threads.spawn(|| use_the_library(world, is_over));
        let kills = kill_at_random(world, ledger, is_over);
        (kills, sessions.into_iter().map(|session| session.join().unwrap()).collect::<Vec<_>>())
    });

    let mut last = world.client("last");
    eventually("the settling of every run", || {
        last.ok("status", json!({}));
        (world.rows("SELECT task_id FROM unsettled_runs") == json!([])).then_some(())
    });
    world.await_no_run();
    let servers: Vec<_> = survivors.iter().map(|client| client.server.id()).collect();
    assert_eq!(zombies_of(&servers), [0; 0], "zombies are left");
    drop(survivors);
    let mut ledger = ledger.lock();
    for agent in AGENTS {
        while ledger.note_read(&last.ok("check_messages", json!({"agent_id": agent}))) > 0 {}
    }
    assert!(last.hang_up().success());
    assert_eq!(world.processes(), []);
    world.assert_intact();
    ledger.check(world);
    println!("seed {}; kills {kills:?}; {}", seed(), ledger.summary(world));
}

fn kill_at_random(world: &World, ledger: &Mutex<Ledger>, is_over: &AtomicBool) -> BTreeMap<Role, u64> {
    let (_stop, mut rng, mut kills) = (StopOnDrop(is_over), Rng::with_seed(seed()), BTreeMap::new());
    for _ in 0..setting("CEMPALA_FAULT_KILLS", 150) {
        // Paced by calls, so that a slow machine does as much work between kills as a fast one.
        let due = ledger.lock().calls + rng.u64(..40);
        let role = rng.choice([Role::Server, Role::Server, Role::Supervisor, Role::Agent]).unwrap();
        eventually("a process to kill", || {
            if is_over.load(Ordering::SeqCst) {
                return Some(());
            }
            (ledger.lock().calls >= due).then_some(())?;
            let targets: Vec<_> = world.processes().into_iter().filter(|(found, _)| *found == role).collect();
            let (_, pid) = rng.choice(targets)?;
            ledger.lock().killed.insert(pid);
            world.kill(pid).then_some(())
        });
        *kills.entry(role).or_default() += 1;
    }
    kills
}

/// The operations that agents are not offered.
fn use_the_library(world: &World, is_over: &AtomicBool) {
    let (_stop, cempala) = (StopOnDrop(is_over), Cempala::new(Options::new(world.home.to_str().unwrap())));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let calls = ["list_tasks", "audit_log", "usage", "prune", "list_approvals"].map(|name| (name, json!({})));
    let changes = [
        ("force_release", json!({"resources": ["db:unused"]})),
        ("revoke_approval", json!({"path": world.root.join("outside")})),
    ];
    for (name, arguments) in calls.iter().chain(&changes).cycle().take_while(|_| !is_over.load(Ordering::SeqCst)) {
        let reply = runtime.block_on(cempala.call(name, &arguments.to_string()));
        assert!(reply.error.is_none_or(|error| ["busy", "not_found"].contains(&error.code())), "{}", reply.json);
        std::thread::sleep(Duration::from_millis(50));
    }
}
