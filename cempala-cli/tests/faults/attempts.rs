//! Attempts and the queue against a model. Each attempt counts itself in a file, and waits to be told how to end.

use std::fs;
use std::time::Duration;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::model::random_histories;
use crate::support::*;

const TASKS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Success,
    Failure,
    /// For any program but Codex, a plain failure.
    Quota,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Of the attempts that are running, this one ends.
    AttemptEnds(usize, Ending),
    /// The same, and its supervisor is killed this many milliseconds later, on its way to the next attempt.
    SupervisorDiesAfter(usize, Ending, u64),
    SupervisorDies(usize),
    Cancel(usize),
    HostDies,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Waiting,
    Turn,
    Check,
    /// With its failure, or else its status.
    Ended(&'static str),
}

/// A task with one retry, and OpenCode as its fallback.
#[derive(Clone, Copy, Debug)]
struct Model {
    phase: Phase,
    has_check: bool,
    has_retried: bool,
    has_fallen_back: bool,
    starts: usize,
}

impl Model {
    fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Turn | Phase::Check)
    }

    fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Ended(_))
    }

    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.starts += usize::from(self.is_running());
    }

    fn end_attempt(&mut self, ending: Ending) {
        let next = match (self.phase, ending) {
            (Phase::Turn, Ending::Success) if self.has_check => Phase::Check,
            (_, Ending::Success) => Phase::Ended("completed"),
            (Phase::Turn, Ending::Quota) if !self.has_fallen_back => {
                self.has_fallen_back = true;
                Phase::Turn
            }
            (Phase::Turn, _) => Phase::Ended("agent_error"),
            _ if self.has_retried => Phase::Ended("verify"),
            _ => {
                self.has_retried = true;
                Phase::Turn
            }
        };
        self.enter(next);
    }
}

struct Task {
    id: Value,
    supervisor: u32,
    model: Model,
}

struct History<'a> {
    world: &'a World,
    slots: usize,
    /// None is started until a step needs one, so that tasks must go on without.
    host: Option<Client>,
    tasks: Vec<Task>,
}

impl History<'_> {
    fn host(&mut self) -> &mut Client {
        self.host.get_or_insert_with(|| self.world.client("claude-code"))
    }

    fn add_task(&mut self, has_check: bool) {
        let name = format!("task{}", self.tasks.len());
        let check = format!(
            "printf . >> {name}; end={name}.$(wc -c < {name}); until test -e $end; do sleep 0.02; done; \
             echo attempt {name}; grep -q Success $end"
        );
        let terms = json!({"verify": has_check.then_some(check), "fallback": ["opencode"], "wait_seconds": 0});
        let task = self.host().dispatch(&format!("attempt {name}"), terms);
        let model = Model { phase: Phase::Waiting, has_check, has_retried: false, has_fallen_back: false, starts: 0 };
        let supervisor = task["pid"].as_u64().unwrap().try_into().unwrap();
        self.tasks.push(Task { id: task["task_id"].clone(), supervisor, model });
    }

    fn starts(&self, number: usize) -> usize {
        fs::read(self.world.project.join(format!("task{number}"))).map_or(0, |marks| marks.len())
    }

    fn running(&self, choice: usize) -> Option<usize> {
        (0..TASKS).filter(|&number| self.tasks[number].model.is_running()).cycle().nth(choice)
    }

    fn end_attempt(&mut self, number: usize, ending: Ending) {
        let (model, draft) = (&mut self.tasks[number].model, self.world.project.join("draft"));
        fs::write(&draft, format!("{ending:?}")).unwrap();
        fs::rename(draft, self.world.project.join(format!("task{number}.{}", model.starts))).unwrap();
        model.end_attempt(ending);
    }

    /// The kill races the supervisor, so the next step may or may not have been taken, but never more.
    fn kill_between_attempts(&mut self, number: usize, ending: Ending, delay: Duration) {
        let starts_before = self.tasks[number].model.starts;
        self.end_attempt(number, ending);
        std::thread::sleep(delay);
        self.world.kill(self.tasks[number].supervisor);
        let id = self.tasks[number].id.clone();
        let is_lost = self.host().outcome(&id)["failure"] == "lost";
        let starts = self.starts(number);
        let model = &mut self.tasks[number].model;
        assert!((starts_before..=model.starts).contains(&starts), "{starts} starts of {model:?}");
        model.starts = starts;
        if is_lost || !model.has_ended() {
            model.phase = Phase::Ended("lost");
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::AttemptEnds(choice, ending) => {
                if let Some(number) = self.running(choice) {
                    self.end_attempt(number, ending);
                }
            }
            Step::SupervisorDiesAfter(choice, ending, delay) => {
                if let Some(number) = self.running(choice) {
                    self.kill_between_attempts(number, ending, Duration::from_millis(delay));
                }
            }
            Step::SupervisorDies(number) | Step::Cancel(number) if self.tasks[number].model.has_ended() => {}
            Step::SupervisorDies(number) => {
                assert!(self.world.kill(self.tasks[number].supervisor));
                self.tasks[number].model.phase = Phase::Ended("lost");
            }
            Step::Cancel(number) => {
                let id = self.tasks[number].id.clone();
                self.host().ok("cancel_task", json!({"task_id": id}));
                self.tasks[number].model.phase = Phase::Ended("cancelled");
            }
            Step::HostDies => self.host = None,
        }
        self.compare();
    }

    /// Gives the free slots to the oldest tasks, and waits for the real ones to get as far.
    fn compare(&mut self) {
        for task in self.tasks.iter_mut().filter(|task| !task.model.has_ended()).take(self.slots) {
            if task.model.phase == Phase::Waiting {
                task.model.enter(Phase::Turn);
            }
        }
        for (number, Task { supervisor, model, .. }) in self.tasks.iter().enumerate() {
            let is_as_far =
                || self.starts(number) >= model.starts && is_alive((*supervisor).into()) != model.has_ended();
            eventually(&format!("task {number} as {model:?}"), || is_as_far().then_some(()));
            assert_eq!(self.starts(number), model.starts, "the starts of task {number}, {model:?}");
        }
        let Some(host) = &mut self.host else { return };
        for Task { id, model, .. } in &self.tasks {
            let task = host.ok("check_task", json!({"task_id": id}));
            let expected = if let Phase::Ended(ending) = model.phase { ending } else { "running" };
            assert_eq!(task["failure"].as_str().unwrap_or(text(&task["status"])), expected, "{task}");
            assert_eq!(task["started_at"].is_i64(), model.starts > 0, "{task}");
        }
    }
}

fn follow(slots: usize, checks: [bool; TASKS], steps: &[Step]) {
    let world = World::new();
    world.install_stand_in("opencode");
    world.configure(&format!("dispatch.max_concurrent_runs = {slots}"));
    let mut history = History { world: &world, slots, host: None, tasks: Vec::new() };
    checks.into_iter().for_each(|has_check| history.add_task(has_check));
    history.compare();
    steps.iter().for_each(|step| history.take(*step));
    while history.running(0).is_some() {
        history.take(Step::AttemptEnds(0, Ending::Success));
    }
    history.host();
    history.compare();
    assert!(history.tasks.iter().all(|task| task.model.has_ended()));
    world.await_no_run();
}

fn step() -> impl Strategy<Value = Step> {
    let ending = || prop::sample::select(&[Ending::Success, Ending::Success, Ending::Failure, Ending::Quota][..]);
    prop_oneof![
        10 => (0..2usize, ending()).prop_map(|(choice, ending)| Step::AttemptEnds(choice, ending)),
        2 => (0..2usize, ending(), 0..60u64).prop_map(|(choice, ending, delay)| Step::SupervisorDiesAfter(choice, ending, delay)),
        1 => (0..TASKS).prop_map(Step::SupervisorDies),
        1 => (0..TASKS).prop_map(Step::Cancel),
        2 => Just(Step::HostDies),
    ]
}

proptest! {
    #![proptest_config(random_histories())]

    #[test]
    fn attempts_and_the_queue_follow_the_model(
        slots in 1..=2usize,
        checks in prop::array::uniform4(prop::bool::weighted(0.75)),
        steps in prop::collection::vec(step(), 0..16),
    ) {
        follow(slots, checks, &steps);
    }
}
