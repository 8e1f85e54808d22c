//! The task state machine against a model small enough to read.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::fuzz::{seed, setting};
use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Birth {
    Recorded,
    Unapproved,
    Rejected,
    Dispatched,
    Delivered,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Claim,
    Complete(&'static str),
    Cancel,
    AgentAnswers,
    AgentDies,
    SupervisorDies,
    ServerRestarts,
}

use Birth::*;
use Step::*;

#[derive(Clone, Copy, Debug)]
struct Model {
    status: &'static str,
    /// How its result starts.
    result: Option<&'static str>,
    has_agent: bool,
}

impl Model {
    fn new(birth: Birth) -> Self {
        let (status, result) = match birth {
            Recorded => ("pending", None),
            Unapproved => ("needs_approval", None),
            Rejected => ("rejected", Some("")),
            Dispatched | Delivered => ("running", None),
        };
        Self { status, result, has_agent: status == "running" }
    }

    /// Returns whether the step changed the status.
    fn take(&mut self, step: Step) -> bool {
        self.has_agent &= matches!(step, Claim | Complete(_) | ServerRestarts);
        (self.status, self.result) = match (step, self.status) {
            (Claim, "pending") => ("claimed", None),
            (Complete(status), "claimed" | "running") => (status, Some("by hand")),
            (Cancel, "pending" | "needs_approval" | "claimed" | "running") => ("cancelled", Some("Cancelled by")),
            (AgentAnswers, "running") => ("completed", Some("by the agent")),
            (AgentDies, "running") => ("failed", Some("")),
            (SupervisorDies, "running") => ("failed", Some("The run's supervisor")),
            _ => return false,
        };
        true
    }
}

fn create(world: &World, client: &mut Client, number: usize, birth: Birth) -> Value {
    let steps = format!("pid agent{number}\nawait go{number}\nsay by the agent");
    let arguments = match birth {
        Dispatched => return client.launch(&steps),
        Delivered => json!({"description": steps, "assigned_to": "codex"}),
        Recorded => json!({"description": steps}),
        Unapproved => json!({"description": steps, "cwd": world.root.join("outside")}),
        Rejected => json!({"description": steps, "cwd": world.state()}),
    };
    client.call("create_task", arguments);
    world.rows("SELECT id FROM tasks ORDER BY seq DESC")[0][0].take()
}

fn follow(births: &[Birth], steps: &[(usize, Step)]) {
    let world = World::new();
    let mut client = world.client("claude-code");
    let born = births.iter().enumerate();
    let mut tasks: Vec<_> =
        born.map(|(at, birth)| (create(&world, &mut client, at, *birth), Model::new(*birth))).collect();
    let last_steps = (0..tasks.len()).map(|number| (number, Cancel));
    for (number, step) in steps.iter().copied().chain(last_steps) {
        let (id, model) = &mut tasks[number];
        let agent = model.has_agent.then(|| world.pid(&format!("agent{number}")));
        let supervisor = client.ok("check_task", json!({"task_id": id}))["pid"].as_u64();
        let is_allowed = model.take(step);
        let mut ask = |tool, arguments| {
            let reply = client.call(tool, arguments);
            assert_eq!(reply["code"].as_str(), (!is_allowed).then_some("invalid_state"), "{reply}");
        };
        match (step, agent.zip(supervisor)) {
            (Claim, _) => ask("claim_task", json!({"task_id": id})),
            (Complete(status), _) => {
                ask("complete_task", json!({"task_id": id, "status": status, "result": "by hand"}))
            }
            (Cancel, _) => ask("cancel_task", json!({"task_id": id})),
            (ServerRestarts, _) => client = world.client("claude-code"),
            (_, None) => {}
            (AgentAnswers, _) => world.signal(&format!("go{number}")),
            (AgentDies, Some((pid, _))) | (SupervisorDies, Some((_, pid))) => kill(pid),
        }
        if let Some((agent, supervisor)) = agent.zip(supervisor) {
            if matches!(step, AgentAnswers | AgentDies | SupervisorDies) {
                eventually("the run's end", || (!is_alive(agent) && !is_alive(supervisor)).then_some(()));
            }
            assert_eq!(is_alive(agent), model.has_agent, "the agent after {step:?}");
        }
        for (id, model) in &tasks {
            let task = client.ok("check_task", json!({"task_id": id}));
            let result = task["result"].as_str();
            assert_eq!((text(&task["status"]), task["completed_at"].is_i64()), (model.status, model.result.is_some()));
            assert_eq!(
                result.map(|text| text.starts_with(model.result.unwrap())),
                model.result.map(|_| true),
                "{task}"
            );
        }
    }
    world.await_no_run();
}

pub fn random_histories() -> ProptestConfig {
    ProptestConfig {
        cases: setting("CEMPALA_FAULT_HISTORIES", 40) as u32,
        rng_seed: RngSeed::Fixed(seed()),
        max_shrink_time: 20_000,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(random_histories())]

    #[test]
    fn tasks_follow_the_model(
        births in prop::array::uniform3(prop::sample::select(&[Recorded, Recorded, Unapproved, Rejected, Dispatched, Delivered][..])),
        steps in prop::collection::vec((0..3usize, prop::sample::select(&[
            Claim, Claim, Complete("completed"), Complete("failed"), Cancel, AgentAnswers, AgentDies, SupervisorDies, ServerRestarts,
        ][..])), 0..14),
    ) {
        follow(&births, &steps);
    }
}
