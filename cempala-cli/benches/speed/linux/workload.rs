//! One round of every operation, for any interface.

use serde_json::{Value, json};

use super::measure::median;
use super::support::World;

/// The identity of a caller that names none, which every interface can act as.
pub const ME: &str = "user";

/// Makes one call: the milliseconds that it took, or `None` if it was not made through the interface being timed.
pub type Call<'a> = dyn FnMut(&str, &Value) -> (Option<f64>, Value) + 'a;

/// Each operation's times, in the order of the round.
#[derive(Default)]
pub struct Times(pub Vec<(String, Vec<f64>)>);

impl Times {
    pub fn add(&mut self, name: &str, took: Option<f64>) {
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, samples)) => samples.extend(took),
            None => self.0.push((name.into(), took.into_iter().collect())),
        }
    }

    /// Makes and times a call. Its name is the operation's, and may go on after a space.
    pub fn step(&mut self, call: &mut Call, name: &str, arguments: &Value) -> Value {
        let (took, data) = call(name.split(' ').next().unwrap(), arguments);
        self.add(name, took);
        data
    }

    pub fn median(&self, name: &str) -> Option<f64> {
        let (_, samples) = self.0.iter().find(|(known, samples)| known == name && !samples.is_empty())?;
        Some(median(samples.iter().copied()))
    }
}

/// Leaves nothing waiting, so that rounds can be repeated.
pub fn round(world: &World, text: &str, times: &mut Times, call: &mut Call) {
    let mut step = |name: &str, arguments: Value| times.step(call, name, &arguments);
    let sent = step("send_message", json!({"to_agent": ME, "content": text}));
    step("list_messages", json!({}));
    step("check_messages", json!({}));
    step("check_messages since", json!({"since": 4e12}));
    step("list_messages of a thread", json!({"all": true, "thread_id": "t1", "limit": 1}));
    step("list_messages with history", json!({"all": true, "limit": 1}));
    step("ack_message", json!({"message_id": sent["message_id"]}));

    let [done, dropped] = [(); 2].map(|()| step("create_task", json!({"description": text}))["task_id"].take());
    step("claim_task", json!({"task_id": done}));
    step("complete_task", json!({"task_id": done, "status": "completed", "result": text}));
    step("check_task", json!({"task_id": done}));
    step("cancel_task", json!({"task_id": dropped}));
    step("dispatch", json!({"target_agent": "codex", "prompt": text}));

    step("set_intent", json!({"summary": "timing"}));
    step("reserve", json!({"resources": ["src/a.rs", "src/b.rs", "docs"]}));
    step("status", json!({}));
    step("overview", json!({}));
    step("release", json!({"resources": ["src/a.rs"]}));
    step("force_release", json!({"resources": ["docs"]}));
    let handed = step(
        "hand_off",
        json!({"goal": "timing", "remaining": [text[..text.floor_char_boundary(900_000)]], "to_agent": ME}),
    );
    step("ack_message", json!({"message_id": handed["message_id"]}));

    let outside = json!({"path": world.root.join("outside")});
    step("approve_path", outside.clone());
    step("list_approvals", json!({}));
    step("revoke_approval", outside);
    step("list_tasks", json!({"limit": 10}));
    step("audit_log", json!({"limit": 10}));
    step("usage", json!({}));
}

/// The calls that read through history, each finding little or nothing.
pub fn searches(times: &mut Times, call: &mut Call) {
    let (_, sent) = call("send_message", &json!({"to_agent": ME, "content": "found by the end of its id"}));
    let mut step = |name: &str, arguments: Value| times.step(call, name, &arguments);
    step("ack_message by a short id", json!({"message_id": sent["message_id"].as_str().unwrap()[28..]}));
    step("list_tasks that failed", json!({"status": "failed"}));
    step("audit_log of errors", json!({"errors_only": true}));
    step("prune with nothing old", json!({"older_than_days": 36_500}));
}
