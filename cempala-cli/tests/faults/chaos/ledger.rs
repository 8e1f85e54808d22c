//! What the clients were told, to hold against the notebook afterwards.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::*;

/// Each query finds the rows that break one rule.
const NEVER: [(&str, &str); 8] = [
    ("a task is left running", "SELECT id FROM tasks WHERE status = 'running'"),
    ("a task with no check was both claimed and started", "SELECT id FROM tasks WHERE claimed_at AND started_at AND report ->> '$.terms.verify' IS NULL"),
    (
        "a task did not end exactly once",
        "SELECT id FROM tasks LEFT JOIN (
           SELECT about, count(*) AS endings FROM events
           WHERE kind IN ('task_completed', 'task_failed', 'task_cancelled') GROUP BY about
         ) ON about = id
         WHERE coalesce(endings, 0) <> (completed_at IS NOT NULL) AND (started_at OR status <> 'failed' OR endings > 1)",
    ),
    (
        "a run was counted twice, or not at all",
        "SELECT sum(runs) AS counted FROM daily_usage
         HAVING counted IS NOT (
           SELECT count(report ->> 'duration_ms') FROM tasks WHERE claimed_at IS NULL AND report ->> 'attempts' IS NULL
         ) + (
           SELECT count(*) FROM tasks, json_each(report, '$.attempts')
           WHERE value ->> 'kind' = 'agent' AND value ->> 'duration_ms' > 0
         )",
    ),
    ("a message was stored twice", "SELECT content FROM messages GROUP BY content HAVING count(*) > 1"),
    ("mail cannot be reached", "SELECT id FROM messages WHERE read_at IS NULL"),
    ("the count of unread mail is wrong", "SELECT to_agent FROM unread"),
    (
        "a write has no audit row",
        "SELECT id FROM tasks EXCEPT SELECT task_id FROM audit_log
         UNION ALL SELECT idempotency_key FROM messages WHERE idempotency_key IS NOT NULL
         EXCEPT SELECT args_json ->> 'idempotency_key' FROM audit_log",
    ),
];

#[derive(Default)]
pub struct Ledger {
    /// Those that were answered.
    pub calls: u64,
    pub killed: BTreeSet<u32>,
    /// Each acknowledged message's content, by its id.
    pub sent: BTreeMap<String, String>,
    /// The tokens of messages and tasks that were refused.
    pub refused: Vec<String>,
    read: BTreeSet<String>,
    /// The most messages that can have been in replies which died with their server.
    pub possibly_unseen: usize,
    pub tasks: Vec<String>,
    pub claims: BTreeMap<String, u32>,
    /// Every reply that showed a finished task.
    endings: Vec<Value>,
    /// Resources, with the servers that hold them.
    pub holders: BTreeSet<(String, u32)>,
}

fn by_id(world: &World, sql: &str) -> BTreeMap<String, Value> {
    world.rows(sql).as_array().unwrap().iter().map(|row| (text(&row[0]).into(), row.clone())).collect()
}

/// Each attempt leaves a mark in the folder of its kind.
fn check_attempts(world: &World, row: &Value) {
    let marks = |kind| world.project.join(kind).join(text(&row[5])).metadata().map_or(0, |file| file.len());
    let [starts, checks, retries, fallbacks] = ["starts", "checks", "retries", "fallbacks"].map(marks);
    let counts = format!("{starts} starts, {checks} checks, {retries} retries and {fallbacks} fallbacks: {row}");
    let (is_claimed, has_started) = (row[3].is_i64(), row[4].is_i64());
    assert!(starts <= u64::from(has_started && !is_claimed), "a task was started too often, with {counts}");
    assert!(retries <= starts && fallbacks <= starts, "a later turn was started too often, with {counts}");
    assert!(checks <= u64::from(has_started) + retries, "a check was started too often, with {counts}");
    assert!(starts == 1 || row[6] != 0, "a run that never began has exit code 0: {row}");
    assert!(row[7] != "passed" || checks == 2, "a check passed without being run, with {counts}");
}

impl Ledger {
    /// Returns how many messages there were.
    pub fn note_read(&mut self, mail: &Value) -> usize {
        let mail = mail.as_array().unwrap();
        for message in mail {
            assert!(self.read.insert(text(&message["id"]).into()), "a message was read twice: {message}");
        }
        mail.len()
    }

    pub fn note_seen(&mut self, task: &Value) {
        if ["completed", "failed", "cancelled"].contains(&text(&task["status"])) {
            self.endings.push(task.clone());
        }
    }

    pub fn note_reserved(&mut self, resource: &str, server: u32) {
        let rival = self.holders.iter().find(|(held, holder)| held == resource && !self.killed.contains(holder));
        assert_eq!(rival, None, "two sessions hold one reservation");
        self.holders.insert((resource.into(), server));
    }

    pub fn check(&self, world: &World) {
        self.check_mail(world);
        self.check_tasks(world);
        for (fault, sql) in NEVER {
            assert_eq!(world.rows(sql), json!([]), "{fault}");
        }
        let stored = by_id(world, "SELECT content FROM messages UNION SELECT substr(description, 15, 16) FROM tasks");
        assert_eq!(self.refused.iter().find(|token| stored.contains_key(*token)), None, "a refused write was kept");
    }

    fn check_mail(&self, world: &World) {
        let stored = by_id(world, "SELECT id, content FROM messages");
        for (id, content) in &self.sent {
            assert_eq!(stored.get(id), Some(&json!([id, content])), "an acknowledged message was lost");
        }
        let unseen = stored.len() - self.read.len();
        assert!(unseen <= self.possibly_unseen, "{unseen} messages were marked read and never shown");
    }

    fn check_tasks(&self, world: &World) {
        let sql = "SELECT id, status, result, claimed_at, started_at, substr(description, 15, 16), exit_code,
                          report ->> '$.verification.status' FROM tasks";
        let stored = by_id(world, sql);
        let row = |id: &str| stored.get(id).unwrap_or_else(|| panic!("the acknowledged task {id} was lost"));
        self.tasks.iter().for_each(|id| _ = row(id));
        for (id, claims) in &self.claims {
            assert!(*claims == 1 && row(id)[3].is_i64(), "a claim was lost, or won twice: {}", row(id));
        }
        for seen in &self.endings {
            let row = row(text(&seen["task_id"]));
            // A cancelled task's result gains its agent's words once its run has ended.
            let has_grown = |result: &Value| row[1] == "cancelled" && text(&row[2]).starts_with(text(result));
            let is_same_result = |result: &Value| *result == row[2] || has_grown(result);
            let is_same = row[1] == seen["status"] && seen.get("result").is_none_or(is_same_result);
            assert!(is_same, "an outcome changed: {seen} became {row}");
        }
        stored.values().for_each(|row| check_attempts(world, row));
        assert!(stored.values().any(|row| row[7] == "passed"), "no check was mended");
        let is_answered = |row: &Value| row[1] == "completed" && row[2] == row[5];
        assert!(stored.values().any(is_answered) && !self.claims.is_empty(), "too little happened to show anything");
    }

    pub fn summary(&self, world: &World) -> String {
        let (calls, sent, read, tasks) = (self.calls, self.sent.len(), self.read.len(), self.tasks.len());
        let unseen = world.rows("SELECT count(*) FROM messages")[0][0].as_u64().unwrap() - read as u64;
        let runs = world
            .rows("SELECT coalesce(report ->> 'failure', status), count(*) FROM tasks WHERE started_at GROUP BY 1");
        let checks = world.rows("SELECT report ->> '$.verification.status' AS ending, count(*) FROM tasks WHERE ending IS NOT NULL GROUP BY 1");
        let fallbacks = world.project.join("fallbacks").read_dir().unwrap().count();
        let waiting = world.rows("SELECT coalesce(report ->> 'failure', status), count(*) FROM tasks WHERE pid AND started_at IS NULL GROUP BY 1");
        format!(
            "{calls} calls answered; {sent} messages and {tasks} tasks acknowledged; {read} messages read, and {unseen} \
             in replies that died with their server; runs {runs}; checks {checks}; {fallbacks} fallbacks; \
             ended while waiting {waiting}"
        )
    }
}
