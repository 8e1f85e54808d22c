//! `cempala hook`, run as the agents run it, beside real servers. The real CLIs are met in tests/test_talk.py.

#[path = "../support/mod.rs"]
mod support;

mod briefing;
mod guard;
mod waking;

use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use support::{BINARY, Client, World, eventually};

/// A Claude Code session: a wrapper stands for its process, as the parent of its server.
struct Claude<'a> {
    world: &'a World,
    client: Client,
    id: Value,
}

impl<'a> Claude<'a> {
    fn open(world: &'a World) -> Self {
        let mut wrapper = world.command(support::stand_in());
        let mut client = Client::start(wrapper.args(["wrap", BINARY])).initialize("claude-code", json!({}));
        Self { world, id: client.session_id(), client }
    }

    fn hook(&self, event: &str) -> Command {
        let mut command = hook(self.world, "claude", event);
        command.env("CLAUDE_PID", self.client.server.id().to_string()).env("CLAUDE_CODE_SESSION_ATTENDED", "1");
        command
    }

    /// What the turn is told.
    fn turn(&self, prompt: &str) -> String {
        let reply = run(&mut self.hook("turn"), &json!({"session_id": self.id, "prompt": prompt}));
        reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().into()
    }

    /// Why the edit is refused.
    fn edit(&self, file: impl serde::Serialize) -> Option<String> {
        let payload = json!({"session_id": "new since /clear", "tool_name": "Edit", "tool_input": {"file_path": file}});
        refusal(&run(&mut self.hook("edit"), &payload))
    }
}

fn hook(world: &World, agent: &str, event: &str) -> Command {
    let mut command = world.command(BINARY);
    command.args(["hook", agent, event]);
    command
}

fn start(command: &mut Command, payload: &[u8]) -> Child {
    let mut hook = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _it_may_not_read = hook.stdin.take().unwrap().write_all(payload);
    hook
}

/// The exit code, and all that was printed.
fn finish(mut hook: Child) -> (i32, String) {
    eventually("the hook's exit", || hook.try_wait().unwrap());
    let output = hook.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// The reply, or null if the hook printed nothing.
fn run(command: &mut Command, payload: &Value) -> Value {
    let (code, printed) = finish(start(command, payload.to_string().as_bytes()));
    assert_eq!(code, 0, "{printed}");
    if printed.is_empty() { Value::Null } else { serde_json::from_str(&printed).unwrap() }
}

fn refusal(reply: &Value) -> Option<String> {
    let output = reply.get("hookSpecificOutput")?;
    assert_eq!(output["permissionDecision"], "deny");
    Some(support::text(&output["permissionDecisionReason"]).into())
}

#[test]
fn a_hook_that_fails_lets_the_agent_go_on() {
    let world = World::new();
    let payload = json!({"prompt": "hi", "tool_input": {"file_path": "a"}, "filePath": "a"}).to_string();
    let is_silent = |payload: &[u8]| {
        for agent in ["claude", "codex", "antigravity", "opencode"] {
            for event in ["turn", "edit"] {
                assert_eq!(finish(start(&mut hook(&world, agent, event), payload)), (0, String::new()));
            }
        }
    };
    is_silent(payload.as_bytes());
    assert!(!world.state().exists(), "a hook makes no notebook");

    world.client("someone").hang_up();
    [&b""[..], b"\xff\xfe", b"[]", br#"{"cwd": 7}"#, &[b'['; 100_000]].into_iter().for_each(is_silent);
    world.configure("[broken");
    is_silent(payload.as_bytes());
    world.configure("");
    std::fs::write(world.state().join("cempala.db"), "not a database, though long enough to be read as one").unwrap();
    is_silent(payload.as_bytes());
    assert_eq!(finish(start(&mut hook(&world, "nobody", "turn"), b"{}")).0, 0);
}

#[test]
fn a_locked_notebook_holds_up_no_hook_and_loses_no_mail() {
    let world = World::new();
    let (claude, mut peer) = (Claude::open(&world), world.client("peer"));
    peer.ok("reserve", json!({"resources": ["a.rs"]}));
    peer.ok("send_message", json!({"to_agent": "claude", "content": "still here"}));
    let database = world.database();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(claude.turn("go"), "");
    assert!(claude.edit("a.rs").is_some());
    database.execute_batch("ROLLBACK").unwrap();
    assert!(claude.turn("go").contains("still here"));
}
