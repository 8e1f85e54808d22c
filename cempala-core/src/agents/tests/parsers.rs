//! The parsers, on output captured from the real CLIs.

use crate::Agent::{Antigravity, Claude, Codex, Opencode};
use crate::Failure::{AgentError, Auth, Denied, Quota, SandboxUnavailable, Timeout};
use crate::agents::{Signal, Verdict, parser};
use crate::{Agent, Usage, now};

fn capture(agent: Agent, name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/fixtures/captures/{agent}/{name}.jsonl", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn signals(agent: Agent, stream: &str) -> Vec<Signal> {
    let mut parser = parser(agent, None, None);
    stream.lines().map(|line| parser.line(line.as_bytes())).collect()
}

fn follow_up(agent: Agent, before: Option<Usage>, stream: &str, exit_code: Option<i32>, stderr: &str) -> Verdict {
    let mut parser = parser(agent, before, None);
    for line in stream.lines() {
        if parser.line(line.as_bytes()) == Signal::Hopeless {
            return parser.finish(None, stderr);
        }
    }
    parser.finish(exit_code, stderr)
}

fn verdict(agent: Agent, name: &str, exit_code: i32) -> Verdict {
    follow_up(agent, None, &capture(agent, name), Some(exit_code), "")
}

#[test]
fn each_captured_ending_gets_its_failure() {
    let cases = [
        (Claude, "success_with_tool_call", 0, None),
        (Claude, "success_with_tool_call", 1, Some(AgentError)),
        (Claude, "denied_tool", 0, None),
        (Claude, "http_401_default_retries", 1, Some(Auth)),
        (Claude, "not_logged_in", 1, Some(Auth)),
        (Claude, "http_429_two_retries", 1, Some(Quota)),
        (Claude, "http_500_two_retries", 1, Some(AgentError)),
        (Claude, "sandbox_missing_bwrap", 1, Some(SandboxUnavailable)),
        (Claude, "sigint_during_shell", 0, Some(AgentError)),
        (Claude, "resume_unknown_id", 1, Some(AgentError)),
        (Claude, "max_turns", 1, Some(AgentError)),
        (Codex, "success_with_tool_calls", 0, None),
        (Codex, "retry_then_success", 0, None),
        (Codex, "http_401_default_retries", 1, Some(Auth)),
        (Codex, "http_429_no_retries", 1, Some(Quota)),
        (Codex, "http_500_default_retries", 1, Some(AgentError)),
        (Codex, "provider_unreachable", 0, Some(AgentError)),
        (Opencode, "success_with_tool_call", 0, None),
        (Opencode, "denied_tool", 0, None),
        (Opencode, "ask_auto_rejected_no_answer", 0, Some(Denied)),
        (Opencode, "auth_401", 1, Some(Auth)),
        (Opencode, "rate_limit_429", 1, Some(Quota)),
        (Opencode, "unknown_model", 1, Some(AgentError)),
    ];
    for (agent, name, exit_code, failure) in cases {
        let verdict = verdict(agent, name, exit_code);
        assert_eq!(verdict.failure, failure, "{agent} {name}: {}", verdict.result);
    }
}

#[test]
fn refusals_are_listed() {
    assert_eq!(verdict(Claude, "denied_tool", 0).denied_actions, ["Bash: python3 calc.py"]);
    assert_eq!(
        verdict(Claude, "sandbox_blocks_network", 0).denied_actions,
        ["Bash: bash chk.sh (deny network-outbound 127.0.0.1:18099 (host is on the deny list))"]
    );
    assert_eq!(verdict(Codex, "mcp_call_needs_approval", 0).denied_actions, ["dispatch"]);
    assert_eq!(verdict(Opencode, "denied_tool", 0).denied_actions, ["read: /home/sam/other/calc.py"]);
}

#[test]
fn a_follow_up_reports_only_its_own_usage() {
    for (agent, first, cost_usd) in
        [(Claude, "success_with_tool_call", Some(0.0016)), (Codex, "success_with_tool_calls", None)]
    {
        let before = verdict(agent, first, 0).usage_so_far;
        let stream = capture(agent, if agent == Claude { "resumed_session" } else { "resumed" });
        let (input_tokens, output_tokens) = if agent == Claude { (200, 40) } else { (400, 80) };
        let usage = follow_up(agent, before, &stream, Some(0), "").usage;
        assert_eq!(usage, Some(Usage { input_tokens, cached_input_tokens: 0, output_tokens, cost_usd }));
    }
}

#[test]
fn only_a_second_refusal_of_the_sign_in_is_hopeless() {
    let hopeless_at = |agent, name| signals(agent, &capture(agent, name)).iter().position(|it| *it == Signal::Hopeless);
    assert_eq!(hopeless_at(Claude, "http_401_default_retries"), Some(2));
    assert_eq!(hopeless_at(Codex, "http_401_default_retries"), Some(4));
    assert_eq!(hopeless_at(Claude, "http_429_two_retries"), None);
    assert_eq!(hopeless_at(Codex, "http_500_default_retries"), None);
}

#[test]
fn claudes_background_command_is_awaited_only_if_it_says_so() {
    let job = r#"{"type":"system","subtype":"background_tasks_changed","tasks":[{"description":"npm test"}]}"#;
    let result = |text: &str| serde_json::json!({"type": "result", "result": text}).to_string();
    let last_signal = |text| signals(Claude, &format!("{job}\n{}", result(text))).pop().unwrap();
    assert_eq!(signals(Claude, &result("Waiting for nothing")), [Signal::Final]);
    assert_eq!(last_signal("I'll wait for the tests."), Signal::Activity("waiting for npm test".into()));
    assert_eq!(last_signal("Line 4 has a busy wait.\n\nLine 9 lacks an await."), Signal::Lingering);
}

#[test]
fn opencodes_answer_is_final_only_once_it_is_idle() {
    let (stream, idle) = (capture(Opencode, "success_with_tool_call"), "{\"type\":\"cempala_idle\"}\n");
    assert!(!signals(Opencode, &stream).contains(&Signal::Final));
    for stream in [format!("{stream}{idle}"), format!("{idle}{stream}")] {
        let signals = signals(Opencode, &stream);
        assert_eq!(signals.iter().position(|signal| *signal == Signal::Final), Some(signals.len() - 1));
    }
}

#[test]
fn a_shell_without_its_sandbox_stops_the_run() {
    let init = r#"{"type":"system","subtype":"init","tools":["Bash"],"sandbox_enabled":false}"#;
    let mut parser = parser(Claude, None, Some(crate::sandbox::Explainer::for_test()));
    assert_eq!(parser.line(init.as_bytes()), Signal::Hopeless);
    let verdict = parser.finish(None, "");
    assert_eq!((verdict.unconfined, verdict.failure), (true, Some(SandboxUnavailable)));
}

#[test]
fn a_codex_whose_requirements_replace_its_sandbox_is_stopped() {
    let replaced = r#"{"type":"item.completed","item":{"id":"item_0","type":"error","message":"Configured value for `permission_profile` is disallowed by requirements; falling back from `n` to required value `:workspace`."}}"#;
    let mut parser = parser(Codex, None, Some(crate::sandbox::Explainer::for_test()));
    parser.line(replaced.as_bytes());
    assert_eq!(parser.line(br#"{"type":"turn.started"}"#), Signal::Hopeless);
    let verdict = parser.finish(None, "");
    assert_eq!((verdict.unconfined, verdict.failure), (true, Some(SandboxUnavailable)));
}

#[test]
fn an_answer_survives_half_a_surrogate_pair_and_bad_bytes() {
    let mut parser = parser(Claude, None, None);
    parser.line(b"{\"result\":\"cut \\ud83d \xff end\",\"type\":\"result\"}\r");
    let verdict = parser.finish(Some(0), "");
    assert_eq!((verdict.failure, verdict.result.replace('\u{fffd}', "")), (None, "cut   end".into()));
}

#[test]
fn standard_error_explains_a_run_with_no_events() {
    let verdict = follow_up(Opencode, None, "", Some(1), "\x1b[91m\x1b[1mError: \x1b[0mSession not found\n");
    assert!(verdict.result.starts_with("OpenCode failed: it exited with code 1: Error: Session not found\n"));
}

#[test]
fn antigravitys_exit_code_proves_nothing() {
    let failure = |result: &str, stderr| {
        follow_up(Antigravity, None, &format!(r#"{{"event":"result","result":{result}}}"#), Some(0), stderr).failure
    };
    assert_eq!(failure(r#"{"status":"SUCCESS","response":"hi"}"#, ""), None);
    assert_eq!(failure(r#"{"status":"SUCCESS","response":""}"#, ""), Some(AgentError));
    assert_eq!(failure(r#"{"status":"SUCCESS","response":""}"#, "no output produced: auto-denied"), Some(Denied));
    assert_eq!(failure(r#"{"status":"ERROR","error":"authentication failed or timed out"}"#, ""), Some(Auth));
    assert_eq!(failure(r#"{"status":"SUCCESS","finished_reason":"print_timeout"}"#, ""), Some(Timeout));
    assert_eq!(failure(r#"{"status":"WAITING"}"#, ""), Some(AgentError));
}

#[test]
fn stray_words_decide_no_failure() {
    for &agent in Agent::ALL {
        for words in ["write: Disk quota exceeded", "panic at src/billing/mod.rs", "no module named authentication"] {
            assert_eq!(follow_up(agent, None, "", Some(1), words).failure, Some(AgentError), "{agent}: {words}");
            assert_eq!(follow_up(agent, None, words, Some(1), "").failure, Some(AgentError), "{agent}: {words}");
        }
    }
}

#[test]
fn opencodes_exit_code_is_forgiven_only_for_an_overflow_that_it_recovered_from() {
    let overflow = r#"{"type":"error","error":{"name":"ContextOverflowError","data":{"message":"too long"}}}"#;
    let answer = capture(Opencode, "success_with_tool_call");
    let failure = |stream: &str| follow_up(Opencode, None, stream, Some(1), "").failure;
    assert_eq!(failure(&format!("{overflow}\n{answer}")), None);
    assert_eq!(failure(overflow), Some(AgentError));
    assert_eq!(failure(&answer), Some(AgentError));
}

#[test]
fn a_deadline_is_blamed_on_a_limit_only_while_the_provider_refuses() {
    let at_deadline = |status: u16, next: i64| {
        let retry = serde_json::json!({"message": "no", "status": status, "next": next});
        let stream = serde_json::json!({"type": "cempala_retry", "retry": retry}).to_string();
        follow_up(Opencode, None, &stream, None, "").timed_out(std::time::Duration::from_secs(9))
    };
    let (soon, long_ago, in_days) = (now() + 60_000, now() - 60_000, now() + 200_000_000);
    assert_eq!(at_deadline(429, soon).failure, Some(Quota));
    assert_eq!(at_deadline(429, long_ago).failure, Some(Timeout));
    assert_eq!(at_deadline(429, in_days).resets_at, Some(in_days));
    let outage = at_deadline(503, soon);
    assert_eq!(outage.failure, Some(Timeout));
    assert_eq!(outage.notes, ["It was retrying a request to its provider: no (HTTP 503)"]);
}

#[test]
fn antigravitys_limit_has_its_reset_time_and_keeps_its_words() {
    let step = |text| serde_json::json!({"event": "step_update", "step_update": {"text_delta": text}});
    let stderr = r#"AGY_ERROR: {"short_error":"No quota. Resets in 2h26m13s.","status":"RESOURCE_EXHAUSTED"}"#;
    let earliest = now() + 8_773_000;
    let verdict = follow_up(Antigravity, None, &format!("{}\n{}", step("Half a rev"), step("iew")), Some(3), stderr);
    assert_eq!(verdict.failure, Some(Quota));
    assert!((earliest..=now() + 8_773_000).contains(&verdict.resets_at.unwrap()));
    assert!(verdict.text().ends_with("What it had said:\nHalf a review"));
}

#[test]
fn opencodes_output_limit_is_named() {
    let verdict = follow_up(Opencode, None, r#"{"type":"step_finish","part":{"reason":"length"}}"#, Some(0), "");
    assert!(verdict.result.starts_with("OpenCode failed: the model reached its output limit"), "{}", verdict.result);
}
