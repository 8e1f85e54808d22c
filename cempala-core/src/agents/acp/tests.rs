//! The driver against faults. What the real CLIs do with it is tested under tests/.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::driver::{LASTING_LIMIT, MOST_CONTINUATIONS, MOST_REQUESTS, MOST_STRAY_LINES, START_PATIENCE};
use super::terms::{TemporaryFolder, Terms};
use super::{Dialect, Driver, MessagePoll, Notice, WorkRequest};
use crate::agents::observed::Observed;
use crate::agents::{self, Parser, Signal, Verdict};
use crate::sandbox::{Policy, View};
use crate::{Agent, Failure, files};

/// It takes the notification `limited` for a provider's refusal, and the request `poll` for a question about messages.
static DIALECT: Dialect = Dialect {
    notice: |method, _| {
        let cause = "too many requests".into();
        (method == "limited").then_some(Notice::Retrying { status: Some(429), cause, wait: Duration::from_secs(5) })
    },
    message_poll: Some(MessagePoll { method: "poll", result: |text| json!(text) }),
    ..Dialect::PLAIN
};

/// Plays the agent's side.
struct Talk {
    driver: Box<Driver>,
    /// The id of the driver's last request.
    awaited: Value,
    sent: Vec<Value>,
}

impl Talk {
    fn new(work_request: &WorkRequest) -> Self {
        let mut driver = Box::new(Driver::new(Observed::new(Agent::Copilot, None, None), &DIALECT));
        driver.begin(work_request);
        Self { driver, awaited: json!(1), sent: Vec::new() }
    }

    /// One whose agent has been given its prompt.
    fn working(work_request: &WorkRequest) -> Self {
        let mut talk = Self::new(work_request);
        talk.greet();
        talk.reply(json!({"sessionId": "s1"}));
        assert_eq!(talk.last()["method"], "session/prompt");
        talk
    }

    fn send(&mut self, message: &Value) -> Signal {
        let signal = self.driver.line(message.to_string().as_bytes());
        for line in self.driver.take_input() {
            let sent: Value = serde_json::from_str(&line).unwrap();
            if sent["method"].is_string() {
                self.awaited = sent["id"].clone();
            }
            self.sent.push(sent);
        }
        signal
    }

    fn reply(&mut self, result: Value) -> Signal {
        self.send(&json!({"id": self.awaited, "result": result}))
    }

    fn greet(&mut self) -> Signal {
        self.reply(json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": true}}))
    }

    fn say(&mut self, text: &str) -> Signal {
        let update = json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}});
        self.send(&json!({"method": "session/update", "params": {"update": update}}))
    }

    fn is_allowed(&mut self, mut call: Value) -> bool {
        call["toolCallId"] = json!(self.sent.len().to_string());
        let options = ["allow_always", "allow_once", "reject_once"].map(|kind| json!({"optionId": kind, "kind": kind}));
        let params = json!({"toolCall": call, "options": options});
        self.send(&json!({"id": 0, "method": "session/request_permission", "params": params}));
        let choice = &self.last()["result"]["outcome"]["optionId"];
        assert!(choice == "allow_once" || choice == "reject_once", "{choice}");
        choice == "allow_once"
    }

    fn end_turn(&mut self) -> Signal {
        self.reply(json!({"stopReason": "end_turn"}))
    }

    fn last(&self) -> &Value {
        self.sent.last().unwrap()
    }

    fn verdict(self) -> Verdict {
        self.driver.finish(None, "")
    }

    fn assert_failed(self, failure: Failure, words: &str) {
        let verdict = self.verdict();
        assert_eq!(verdict.failure, Some(failure), "{}", verdict.result);
        assert!(verdict.result.contains(words), "{}", verdict.result);
    }
}

#[test]
fn a_message_counts_as_taken_only_once_the_model_is_heard_from() {
    let mut talk = Talk::working(&WorkRequest::default());
    talk.send(&json!({"id": 7, "method": "poll"}));
    assert!(talk.driver.position().asks_for_messages);

    talk.driver.give_messages(Some("hurry"));
    let reply: Value = serde_json::from_str(&talk.driver.take_input().concat()).unwrap();
    assert_eq!(reply, json!({"jsonrpc": "2.0", "id": 7, "result": "hurry"}));
    assert!(!talk.driver.position().asks_for_messages);
    assert_eq!(talk.driver.position().messages_taken, 0);

    talk.say("I will");
    talk.say(" hurry");
    assert_eq!(talk.driver.position().messages_taken, 1);
}

#[test]
fn a_loaded_sessions_old_answers_are_not_the_new_one() {
    let mut talk =
        Talk::new(&WorkRequest { conversation: Some("old".into()), model: Some("m".into()), ..WorkRequest::default() });
    talk.greet();
    assert_eq!(talk.last()["method"], "session/load");
    talk.say("an old answer");
    talk.reply(Value::Null);
    assert_eq!(talk.last()["params"], json!({"sessionId": "old", "modelId": "m"}));
    talk.reply(json!({}));
    for piece in ["a new", " ", "answer"] {
        talk.say(piece);
    }
    assert_eq!(talk.end_turn(), Signal::Final);
    let verdict = talk.verdict();
    assert_eq!((verdict.result.as_str(), verdict.conversation.as_deref()), ("a new answer", Some("old")));
}

#[test]
fn each_error_and_early_ending_is_a_failure_of_its_kind() {
    let errors = [
        (json!({"code": -32000, "message": "Authentication required"}), Failure::Auth),
        (json!({"code": 401, "message": "no"}), Failure::Auth),
        (json!({"code": 400, "message": "API key not valid."}), Failure::Auth),
        (json!({"code": -32603, "message": "Internal error", "data": {"details": "401 no"}}), Failure::Auth),
        (json!({"code": 429, "message": "no"}), Failure::Quota),
        (json!({"code": -32603, "message": "no", "data": {"code": "provider.rate_limit"}}), Failure::Quota),
        (json!({"code": -32603, "message": "line 401 is wrong"}), Failure::AgentError),
        (json!("no"), Failure::AgentError),
    ];
    for (error, failure) in errors {
        let mut talk = Talk::working(&WorkRequest::default());
        assert_eq!(talk.send(&json!({"id": talk.awaited, "error": error})), Signal::Hopeless);
        talk.assert_failed(failure, "Copilot failed");
    }
    for (reason, words) in [("max_tokens", "output limit"), ("refusal", "refused"), ("cancelled", "ended early")] {
        let mut talk = Talk::working(&WorkRequest::default());
        talk.say("half");
        talk.reply(json!({"stopReason": reason}));
        talk.assert_failed(Failure::AgentError, words);
    }
}

#[test]
fn a_limit_is_waited_out_for_a_minute_and_no_longer() {
    let limited = json!({"method": "limited"});
    let mut talk = Talk::working(&WorkRequest::default());
    talk.send(&limited);
    talk.say("it has lifted");
    for age in [LASTING_LIMIT, 2 * LASTING_LIMIT - Duration::from_secs(1)] {
        talk.driver.tick(age);
        assert_ne!(talk.send(&limited), Signal::Hopeless);
    }
    talk.driver.tick(2 * LASTING_LIMIT);
    assert_eq!(talk.send(&limited), Signal::Hopeless);
    talk.assert_failed(Failure::Quota, "too many requests");
}

#[test]
fn an_agent_that_opens_no_session_is_given_up_but_one_that_works_is_not() {
    let mut talk = Talk::new(&WorkRequest::default());
    talk.greet();
    assert_eq!(talk.driver.tick(START_PATIENCE / 2), Signal::Nothing);
    assert_eq!(talk.driver.tick(START_PATIENCE), Signal::Hopeless);
    talk.assert_failed(Failure::AgentError, "no session");
    assert_eq!(Talk::working(&WorkRequest::default()).driver.tick(100 * START_PATIENCE), Signal::Nothing);
}

#[test]
fn nonsense_and_floods_end_the_run() {
    let floods = [
        (json!("hello"), MOST_STRAY_LINES, "does not speak"),
        (json!({"id": 99, "result": {}}), MOST_STRAY_LINES, "does not speak"),
        (json!({"id": 7, "method": "fs/read_text_file"}), MOST_REQUESTS + 1, "requests in one turn"),
        (json!({"id": "x".repeat(1000), "method": "any"}), 1, "no usable id"),
    ];
    for (message, count, words) in floods {
        let mut talk = Talk::working(&WorkRequest::default());
        assert_eq!((1..=count).find(|_| talk.send(&message) == Signal::Hopeless), Some(count), "{words}");
        talk.assert_failed(Failure::AgentError, words);
    }
    let mut talk = Talk::new(&WorkRequest::default());
    talk.reply(json!({"protocolVersion": 2}));
    talk.assert_failed(Failure::AgentError, "version 1");
}

#[test]
fn a_turn_that_ends_at_a_refusal_is_taken_up_again_but_not_for_ever() {
    let fetch = json!({"kind": "fetch", "title": "Fetch a page"});
    let mut talk = Talk::working(&WorkRequest::default());
    for _ in 0..MOST_CONTINUATIONS {
        assert!(!talk.is_allowed(fetch.clone()));
        talk.end_turn();
        assert!(talk.last()["params"]["prompt"][0]["text"].as_str().unwrap().contains("Fetch a page"));
    }
    talk.is_allowed(fetch.clone());
    assert_eq!(talk.end_turn(), Signal::Hopeless);
    talk.assert_failed(Failure::Denied, "kept asking");

    let mut talk = Talk::working(&WorkRequest::default());
    talk.is_allowed(fetch);
    talk.say("I could not.");
    assert_eq!(talk.end_turn(), Signal::Final);
    assert_eq!(
        talk.verdict().denied_actions,
        ["Fetch a page (the run has no network; allow_network: true would allow it)"]
    );
}

/// A writable run in `top/project`, with a sandbox whose `/scratch` is `top/temporary`.
fn work_request_in(top: &Utf8Path) -> WorkRequest {
    let project = top.join("project");
    for folder in ["project/.git", "project/secret", "own", "system", "temporary"] {
        std::fs::create_dir_all(top.join(folder)).unwrap();
    }
    let mut visible = View::default();
    visible.show(&project);
    visible.show(&top.join("system"));
    visible.hide(&project.join("secret"));
    let policy = Policy {
        cwd: project.clone(),
        readable: vec![project.clone()],
        writable: vec![project.clone()],
        protected: vec![project.join(".mcp.json")],
        ..Policy::default()
    };
    let temporary = Some(TemporaryFolder { inside: "/scratch".into(), on_host: top.join("temporary") });
    WorkRequest {
        terms: Terms { policy, visible, private: vec![top.join("own")], temporary },
        ..WorkRequest::default()
    }
}

fn folder() -> (tempfile::TempDir, Utf8PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = files::resolve(Utf8Path::from_path(folder.path()).unwrap());
    (folder, path)
}

#[cfg(unix)]
#[test]
fn a_file_tool_is_judged_by_its_real_path() {
    let (_kept, top) = folder();
    let mut talk = Talk::working(&work_request_in(&top));
    for (link, target) in [
        ("project/to-own", top.join("own")),
        ("project/to-nothing-yet", top.join("own/new")),
        ("project/to-scratch", "/scratch/to-own".into()),
        ("project/deep", "a/b".into()),
        ("project/loop", "loop".into()),
        ("temporary/to-own", top.join("own")),
    ] {
        files::link(&target, &top.join(link)).unwrap();
    }
    for (path, may_read, may_write) in [
        ("src/new.rs", true, true),
        ("/scratch/notes", true, true),
        ("../system/file", true, false),
        (".git/config", true, false),
        ("sub/.GIT/hooks/pre-commit", true, false),
        (".mcp.json", true, false),
        ("secret/key", false, false),
        ("..", false, false),
        ("to-own/key", false, false),
        ("to-nothing-yet", false, false),
        ("to-scratch/key", false, false),
        ("/scratch/to-own/key", false, false),
        ("to-own/../own/key", false, false),
        ("deep/../../own/key", false, false),
        ("loop", false, false),
        ("/proc/self/cwd/file", false, false),
        ("~/own/key", false, false),
    ] {
        assert_eq!(talk.is_allowed(json!({"kind": "read", "locations": [{"path": path}]})), may_read, "{path}");
        assert_eq!(talk.is_allowed(json!({"kind": "search", "rawInput": {"paths": [".", path]}})), may_read, "{path}");
        assert_eq!(talk.is_allowed(json!({"kind": "edit", "rawInput": {"file_path": path}})), may_write, "{path}");
    }
}

#[test]
fn what_cannot_be_judged_or_held_is_refused() {
    let (_kept, top) = folder();
    let mut work_request = work_request_in(&top);
    let command = json!({"kind": "execute", "rawInput": {"command": "ls"}});
    let mut talk = Talk::working(&work_request);
    assert!(talk.is_allowed(command.clone()));
    assert!(talk.is_allowed(json!({"title": "status (cempala MCP Server)"})));
    assert!(talk.is_allowed(json!({"title": "{}", "_meta": {"toolName": "mcp__cempala__status"}})));
    assert!(!talk.is_allowed(json!({"title": "cempala-status", "_meta": {"toolName": "mcp__other__run"}})));
    assert!(!talk.is_allowed(json!({"title": "deploy (other MCP Server)"})));
    assert!(!talk.is_allowed(json!({"kind": "edit"})));
    assert!(
        !talk
            .is_allowed(json!({"kind": "read", "rawInput": {"paths": Vec::from_iter((0..99).map(|n| n.to_string()))}}))
    );
    work_request.terms.temporary = None;
    assert!(!Talk::working(&work_request).is_allowed(command));
}

#[test]
fn fuzz_the_driver() {
    let (_kept, top) = folder();
    let work_request = work_request_in(&top);
    let own_captures = |agent: &Agent| {
        let file =
            format!("{}/tests/fixtures/captures/{agent}/tool_calls_and_a_refusal.jsonl", env!("CARGO_MANIFEST_DIR"));
        Some((*agent, std::fs::read(file).ok()?))
    };
    let captures: Vec<_> = Agent::ALL.iter().filter_map(own_captures).collect();
    assert!(!captures.is_empty());
    for (agent, capture) in captures {
        crate::fuzz::each(&[&capture], |output| {
            let mut parser = agents::parser(agent, None, Some(crate::sandbox::Explainer::for_test()));
            parser.begin(&work_request);
            let mut has_ended = false;
            for line in output.split(|byte| *byte == b'\n') {
                let signal = parser.line(line);
                let input = parser.take_input();
                assert!(input.len() <= usize::from(!has_ended), "{input:?}");
                for sent in input {
                    assert!(sent.len() < 2000 && sent.find('\n') == Some(sent.len() - 1), "{sent}");
                    let sent: Value = serde_json::from_str(&sent).unwrap();
                    assert!(sent["jsonrpc"] == "2.0" && sent.get("id").is_some(), "{sent}");
                }
                has_ended |= matches!(signal, Signal::Final | Signal::Hopeless);
            }
            let verdict = parser.finish(Some(0), "");
            assert!(has_ended || verdict.failure.is_some(), "a turn with no end was taken for a success");
            if output == capture {
                assert_eq!((verdict.failure, verdict.result.as_str()), (None, "done"));
            }
        });
    }
}
