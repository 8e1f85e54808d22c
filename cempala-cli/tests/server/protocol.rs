use serde_json::{Value, json};

use crate::support::*;

#[test]
fn both_revisions_list_the_same_small_flat_catalogue() {
    let world = World::new();
    world.configure("[agents.kimi]\nacp_command = ['kimi', 'acp']");
    let listed = world.client("opencode").request("tools/list", json!({}));
    assert!(listed.to_string().len() < 14_000, "{}", listed.to_string().len());
    let tools = &listed["result"]["tools"];
    assert_eq!(tools.as_array().unwrap().len(), 19);
    for word in ["$ref", "anyOf", "oneOf", "allOf", "\"type\":[", "null"] {
        assert!(!tools.to_string().contains(word), "{word}");
    }
    let needs_approval = |tool: &&Value| {
        let hints = &tool["annotations"];
        hints["readOnlyHint"] != true && (hints["destructiveHint"] != false || hints["openWorldHint"] != false)
    };
    let asked: Vec<_> =
        tools.as_array().unwrap().iter().filter(needs_approval).map(|tool| text(&tool["name"])).collect();
    assert_eq!(asked, ["dispatch", "create_task", "review", "apply_task", "undo_task", "approve_path", "hand_off"]);
    assert!(text(&tools[0]["description"]).starts_with("Ask claude, codex, "));
    let mut agents = cempala_core::Agent::ALL.iter().map(|agent| agent.as_str()).chain(["kimi"]);
    assert!(agents.all(|agent| text(&tools[0]["description"]).contains(agent)));

    let mut modern = Client::start(&mut world.command(BINARY)).inline("claude-code", json!({}));
    let discovered = modern.request("server/discover", json!({}));
    let first_line = text(&discovered["result"]["instructions"]).lines().next().unwrap();
    assert!(first_line.contains("ask claude, codex, ") && first_line.contains("dispatch"));
    assert_eq!(&modern.request("tools/list", json!({}))["result"]["tools"], tools);
    assert_eq!(modern.ok("status", json!({}))["you"]["agent"], "claude");
}

#[test]
fn a_huge_or_broken_line_gets_an_error_and_the_server_goes_on() {
    let world = World::new();
    let mut client = world.client("claude-code");
    for megabytes in [11, 50] {
        let content = r#"{\"[ "#.repeat(megabytes * 200_000);
        let params =
            format!(r#"{{"name": "send_message", "arguments": {{"to_agent": "codex", "content": "{content}"}}}}"#);
        client.send_bytes(
            format!(r#"{{"method": "tools/call", "params": {params}, "jsonrpc": "2.0", "id": 900}}"#).as_bytes(),
        );
        assert_eq!(client.reply(900)["code"], "too_large");
    }
    client.send_bytes(
        br#"{"jsonrpc":"2.0","id":901,"method":"tools/call","params":{"name":"status","arguments":{"a":"\ud800"}}}"#,
    );
    assert_eq!(client.reply(901)["code"], "invalid_input");
    for garbage in [&b"{oops"[..], b"\xff\xfe", b"[[[[", b"42"] {
        client.send_bytes(garbage);
        assert_eq!(client.receive(|message| message.get("error").is_some())["error"]["code"], -32700);
    }
    client.send_bytes("\u{feff}{\"jsonrpc\":\"2.0\",\"id\":902,\"method\":\"ping\"}\r\n".as_bytes());
    assert_eq!(client.response(902)["result"], json!({}));
    assert_eq!(
        world.rows("SELECT count(*) FROM audit_log WHERE result_summary LIKE 'error: too_large%'"),
        json!([[2]])
    );
}

#[test]
fn only_a_live_call_with_a_token_gets_heartbeats() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let wait = json!({"target_agent": "codex", "prompt": "run cargo test\nawait go"});
    let silent = client.begin_call("dispatch", wait.clone());
    client.meta = json!({"progressToken": "cancelled"});
    let cancelled = client.begin_call("dispatch", wait.clone());
    client.meta = json!({"progressToken": 7});
    let heard = client.begin_call("dispatch", wait);
    eventually("three runs", || (world.state().join("outputs").read_dir().ok()?.count() == 3).then_some(()));
    eventually("three rows", || (world.rows("SELECT count(*) FROM unsettled_runs") == json!([[3]])).then_some(()));
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": cancelled}}));

    let beats =
        [(); 2].map(|()| client.receive(|message| message["method"] == "notifications/progress")["params"].take());
    assert!(
        beats.iter().all(|beat| beat["progressToken"] == 7 && text(&beat["message"]).contains("cargo test")),
        "{beats:?}"
    );
    assert!(beats[0]["progress"].as_f64() < beats[1]["progress"].as_f64());
    world.signal("go");
    assert_eq!([silent, heard].map(|id| client.reply(id)["data"]["status"].take()), ["completed", "completed"]);
    let finished = eventually("the cancelled call's run", || client.call("status", json!({})).get("inbox").cloned());
    assert_eq!(each(&finished["finished_tasks"], "status"), json!(["completed"]));
    assert_eq!(client.others, [] as [Value; 0]);
}

#[test]
fn the_end_of_input_ends_waits_but_answers_the_rest() {
    let world = World::new();
    let mut client = world.client("claude-code");
    let waiting = client.begin_call("check_messages", json!({"wait_seconds": 600}));
    let quick = client.begin_call("send_message", json!({"to_agent": "codex", "content": "bye"}));
    assert!(client.hang_up().success());
    assert_eq!(client.reply(quick)["ok"], true);
    // rmcp itself would leave after 5 s without a word.
    assert!(text(&client.response(waiting)["error"]["message"]).contains("wait was ended"));
    assert_eq!(world.rows("SELECT count(*) FROM audit_log WHERE result_summary LIKE 'abandoned%'"), json!([[1]]));
}

#[cfg(unix)]
#[test]
fn a_stopped_server_leaves_its_group_empty_before_it_is_reaped() {
    use std::os::unix::process::CommandExt;

    use rustix::process::{self as sys, Pid, Signal, WaitId, WaitIdOptions};
    let world = World::new();
    let client = Client::start(world.command(BINARY).process_group(0)).initialize("codex-mcp-client", json!({}));
    let server = Pid::from_child(&client.server);
    sys::kill_process_group(server, Signal::TERM).unwrap();
    sys::waitid(WaitId::Pid(server), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
    assert_eq!(sys::test_kill_process_group(server), Err(rustix::io::Errno::SRCH));
}

#[cfg(unix)]
#[test]
fn socket_pairs_and_files_serve_as_well_as_pipes() {
    use std::io::{Read, Write};
    use std::os::fd::OwnedFd;
    let world = World::new();
    let ping = b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n";
    let (mut ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    let mut server = world
        .command(BINARY)
        .stdin(OwnedFd::from(theirs.try_clone().unwrap()))
        .stdout(OwnedFd::from(theirs))
        .spawn()
        .unwrap();
    ours.set_read_timeout(Some(PATIENCE)).unwrap();
    ours.write_all(ping).and_then(|()| ours.shutdown(std::net::Shutdown::Write)).unwrap();
    let mut answer = String::new();
    ours.read_to_string(&mut answer).unwrap();
    assert!(server.wait().unwrap().success() && answer.contains("\"result\""));

    std::fs::write(world.root.join("in"), ping).unwrap();
    let output = world.command(BINARY).stdin(std::fs::File::open(world.root.join("in")).unwrap()).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), answer);
}

#[test]
fn the_argument_that_gemini_cli_adds_to_every_tool_is_accepted() {
    let world = World::new();
    let mut client = world.client("gemini-cli-mcp-client");
    client.ok("status", json!({"wait_for_previous": true}));
    assert_eq!(client.dispatch("say hi", json!({"wait_for_previous": false}))["result"], "hi");
    client.refused("invalid_input", "status", json!({"wait_for_next": true}));
}

#[test]
fn prompts_are_offered_to_all_but_workers() {
    let world = World::new();
    let mut client = world.client("opencode");
    let listed = client.request("prompts/list", json!({}));
    assert_eq!(each(&listed["result"]["prompts"], "name"), json!(["review", "ask", "hand_off"]));
    let arguments = json!({"agent": "codex", "focus": "the {locks}"});
    let review = client.request("prompts/get", json!({"name": "review", "arguments": arguments}));
    assert!(text(&review["result"]["messages"][0]["content"]["text"]).ends_with("codex the {locks}"), "{review}");
    assert_eq!(client.request("prompts/get", json!({"name": "other"}))["error"]["code"], -32602);

    let mut worker = Client::start(world.command(BINARY).env("CEMPALA_TASK_ID", "any")).inline("codex", json!({}));
    let offered = worker.request("server/discover", json!({}))["result"]["capabilities"].take();
    assert!(offered["tools"].is_object() && offered["prompts"].is_null(), "{offered}");
}
