//! One client, which acts at random and starts a new server whenever its own is killed.

use std::os::unix::process::ExitStatusExt;

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::AGENTS;
use super::ledger::Ledger;
use crate::fuzz::seed;
use crate::processes::Role;
use crate::support::*;

const MOST_READ_AT_ONCE: usize = 3;
/// Twice as many as may run. With a longer queue, nearly every kill and call would meet a task that only waits.
const ENOUGH_TASKS: usize = 16;

pub struct Session<'a> {
    world: &'a World,
    ledger: &'a Mutex<Ledger>,
    rng: Rng,
    agent: &'static str,
    pub client: Client,
}

enum Missed {
    Refused,
    /// The server died, so the call may or may not have taken effect.
    Unanswered,
}

fn connect(world: &World, agent: &str) -> Client {
    Client::start(&mut world.command(BINARY)).inline(agent, json!({}))
}

impl<'a> Session<'a> {
    pub fn new(world: &'a World, ledger: &'a Mutex<Ledger>, number: u64) -> Self {
        let (rng, agent) = (Rng::with_seed(seed() << 8 ^ number), AGENTS[number as usize % AGENTS.len()]);
        Self { world, ledger, rng, agent, client: connect(world, agent) }
    }

    pub fn act(&mut self) {
        let token = format!("{:016x}", self.rng.u64(..));
        let _noted_in_the_ledger = match self.rng.u8(..20) {
            0..=3 => self.send(&token, json!({})),
            4..=7 => self.read(&token),
            8..=11 => self.add_task(&token),
            12..=16 => self.touch_task(&token),
            17 => self.reserve(),
            _ => self.coordinate(&token),
        };
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Result<Value, Missed> {
        let id = self.client.begin_call(tool, arguments);
        let Some(mut reply) = self.client.try_reply(id) else {
            let (pid, status) = (self.client.server.id(), self.client.server.wait().unwrap());
            assert!(status.signal() == Some(9) && self.ledger.lock().killed.contains(&pid), "a server died: {status}");
            self.client = connect(self.world, self.agent);
            return Err(Missed::Unanswered);
        };
        self.ledger.lock().calls += 1;
        match reply["code"].as_str() {
            None => Ok(reply["data"].take()),
            Some("busy" | "conflict" | "invalid_state") => Err(Missed::Refused),
            // The supervisor of a claimed task's check was killed as it started, and the task stays claimed.
            Some("storage") if tool == "complete_task" && text(&reply["error"]).contains("the supervisor") => {
                Err(Missed::Refused)
            }
            Some(_) => panic!("{tool}: {reply}"),
        }
    }

    /// An unanswered message is sent again under its key, as a careful client would.
    fn send(&mut self, token: &str, mut arguments: Value) -> Result<(), Missed> {
        (arguments["content"], arguments["idempotency_key"]) = (token.into(), token.into());
        if arguments.get("reply_to").is_none() {
            arguments["to_agent"] = self.rng.choice(AGENTS).into();
            arguments["kind"] = self.rng.choice(["note", "note", "question", "decision"]).into();
        }
        let mut sent = self.call("send_message", arguments.clone());
        if matches!(sent, Err(Missed::Refused)) {
            self.ledger.lock().refused.push(token.into());
        }
        while matches!(sent, Err(Missed::Unanswered)) {
            sent = self.call("send_message", arguments.clone());
        }
        self.ledger.lock().sent.insert(text(&sent?["message_id"]).into(), token.into());
        Ok(())
    }

    fn read(&mut self, token: &str) -> Result<(), Missed> {
        let wait = self.rng.choice([0.0, 0.05]);
        let mail = self.call("check_messages", json!({"limit": MOST_READ_AT_ONCE, "wait_seconds": wait}));
        if matches!(mail, Err(Missed::Unanswered)) {
            self.ledger.lock().possibly_unseen += MOST_READ_AT_ONCE;
        }
        let mail = mail?;
        self.ledger.lock().note_read(&mail);
        match mail[0]["kind"].as_str() {
            Some("question") => self.send(token, json!({"reply_to": mail[0]["id"]})),
            Some("decision") => self.call("ack_message", json!({"message_id": mail[0]["id"]})).map(drop),
            _ => Ok(()),
        }
    }

    fn add_task(&mut self, token: &str) -> Result<(), Missed> {
        let (work, timeout) = match self.rng.u8(..8) {
            0 => ("child\nsleep 300".into(), 1),
            1 => ("exit 3".into(), 60),
            2 => (format!("opencode appends fallbacks/{token}\nfail Quota exceeded."), 60),
            _ => (format!("sleep {}\nsay {token}", self.rng.f32() / 4.0), 60),
        };
        let steps = format!("append starts/{token}\n{work}");
        let supervisors = self.world.processes().iter().filter(|(role, _)| *role == Role::Supervisor).count();
        let kind = self.rng.u8(..3);
        let (tool, mut arguments) = match if supervisors < ENOUGH_TASKS { kind } else { 2 } {
            0 => {
                let wait = self.rng.choice([0, 1]);
                ("dispatch", json!({"target_agent": "codex", "prompt": steps, "wait_seconds": wait}))
            }
            kind => ("create_task", json!({"assigned_to": "codex", "description": steps, "deliver": kind == 1})),
        };
        arguments["timeout_seconds"] = timeout.into();
        arguments["fallback"] = json!(["opencode"]);
        if self.rng.u8(..3) == 0 {
            // It fails until the agent has taken the step that it prints.
            let retried = format!("retries/{token}");
            let steps = format!("echo append {retried}; echo opencode appends {retried}");
            arguments["verify"] = format!("printf . >> checks/{token}; {steps}; test -e {retried}").into();
        }
        let task = self.call(tool, arguments);
        let mut ledger = self.ledger.lock();
        if matches!(task, Err(Missed::Refused)) {
            ledger.refused.push(token.into());
        }
        let task = task?;
        ledger.tasks.push(text(&task["task_id"]).into());
        ledger.note_seen(&task);
        Ok(())
    }

    /// Takes one of the newest tasks, so that clients race each other and the task's own delivery.
    fn touch_task(&mut self, token: &str) -> Result<(), Missed> {
        let id = if self.rng.bool() {
            self.call("status", json!({}))?["tasks"][0]["task_id"].as_str().map(str::to_owned)
        } else {
            self.ledger.lock().tasks.iter().rev().nth(self.rng.usize(..8)).cloned()
        };
        let Some(id) = id else { return Ok(()) };
        let task = match self.rng.u8(..8) {
            0..=2 => {
                self.call("claim_task", json!({"task_id": id}))?;
                *self.ledger.lock().claims.entry(id).or_default() += 1;
                return Ok(());
            }
            3 => self.call("cancel_task", json!({"task_id": id}))?,
            4 => {
                let status = self.rng.choice(["completed", "failed"]).unwrap();
                let mut task = self.call("complete_task", json!({"task_id": id, "status": status, "result": token}))?;
                // A task with a check can end otherwise.
                if task["status"] == status {
                    task["result"] = token.into();
                }
                task
            }
            5 => self
                .call("wait_tasks", json!({"task_ids": [id], "wait_seconds": 0.05}))
                .map(|tasks| json!({"task_id": tasks[0]["task_id"], "status": tasks[0]["status"]}))?,
            _ => self.call("check_task", json!({"task_id": id, "wait_seconds": 0.05}))?,
        };
        self.ledger.lock().note_seen(&task);
        Ok(())
    }

    fn reserve(&mut self) -> Result<(), Missed> {
        let (resource, pid) = (format!("src/{}", self.rng.u8(..2)), self.client.server.id());
        self.call("reserve", json!({"resources": [resource]}))?;
        self.ledger.lock().note_reserved(&resource, pid);
        let held = self.call("set_intent", json!({"summary": resource}));
        self.ledger.lock().holders.remove(&(resource, pid));
        held.and(self.call("release", json!({}))).map(drop)
    }

    fn coordinate(&mut self, token: &str) -> Result<(), Missed> {
        let (tool, arguments) = match self.rng.u8(..3) {
            0 => ("hand_off", json!({"goal": token, "to_agent": self.rng.choice(AGENTS)})),
            1 => ("approve_path", json!({"path": self.world.root.join("outside")})),
            _ => ("check_messages", json!({"peek": true})),
        };
        self.call(tool, arguments).map(drop)
    }
}
