use serde_json::{Value, json};

use crate::support::{BINARY, World, each, text};
use crate::{Claude, hook, run};

#[test]
fn a_session_is_told_each_thing_once_and_nothing_when_alone() {
    let world = World::new();
    let mut claude = Claude::open(&world);
    assert_eq!(claude.turn("go"), "");

    let mut peer = world.client("opencode");
    let peer_id = peer.session_id();
    assert!(claude.turn("go").contains(text(&peer_id)));
    let sent = peer.ok("send_message", json!({"to_agent": "claude", "kind": "question", "content": "which port?"}));
    assert_eq!(each(&sent["recipients"], "learns"), json!(["next_turn"]));
    let told = claude.turn("go");
    let record: Value = serde_json::from_str(told.lines().find(|line| line.starts_with('{')).unwrap()).unwrap();
    let id = &sent["message_id"];
    assert_eq!(
        record,
        json!({"from": peer_id, "message_id": id, "kind": "question", "owed": "answer", "content": "which port?"})
    );
    assert_eq!(peer.ok("check_messages", json!({"message_id": id}))[0]["receipt"], "offered");
    assert_eq!(claude.turn("go"), "");

    let cleared = run(&mut claude.hook("turn"), &json!({"session_id": "new since /clear"}));
    assert!(cleared.to_string().contains("which port?"));
    assert_eq!(each(&claude.client.ok("check_messages", json!({})), "id"), json!([id]));
}

#[test]
fn a_flood_of_mail_is_counted_and_only_what_is_shown_is_offered() {
    let world = World::new();
    let (claude, mut peer) = (Claude::open(&world), world.client("peer"));
    for _ in 0..30 {
        peer.ok(
            "send_message",
            json!({"to_agent": "claude", "content": "<".repeat(50_000), "subject": "<".repeat(200)}),
        );
    }
    let told = claude.turn("go");
    assert!(told.len() < 8000 && told.contains("Unread messages: 30, of which 1 below"), "{told}");
    assert_eq!(world.rows("SELECT count(offered_at), count(read_at) FROM messages"), json!([[1, 0]]));
}

#[test]
fn mail_for_a_session_that_ends_reaches_the_next_turn_of_another() {
    let world = World::new();
    let (mut first, second, mut peer) = (Claude::open(&world), Claude::open(&world), world.client("peer"));
    peer.ok("send_message", json!({"to_agent": first.id, "content": "for the first"}));
    assert!(!second.turn("go").contains("for the first"));
    first.client.hang_up();
    assert!(second.turn("go").contains("for the first"));
}

#[test]
fn a_handoff_passes_over_sessions_that_never_saw_it() {
    let world = World::new();
    world.client("opencode").ok("hand_off", json!({"goal": "port the parser"}));
    Claude::open(&world).client.hang_up();
    world.client("peer").ok("status", json!({}));
    // Codex can begin its first turn before its server has started.
    let told = || run(&mut hook(&world, "codex", "turn"), &json!({"session_id": "thread"})).to_string();
    world.client("passer-by").hang_up();
    assert!(told().contains("port the parser"));
    assert_eq!(told(), "null");
}

#[test]
fn a_run_that_ends_with_its_turn_is_promised_no_next_one() {
    let world = World::new();
    let (claude, mut peer) = (Claude::open(&world), world.client("peer"));
    run(claude.hook("turn").env("CLAUDE_CODE_SESSION_ATTENDED", "0"), &json!({}));
    let sent = peer.ok("send_message", json!({"to_agent": "claude", "content": "hello"}));
    assert_eq!(each(&sent["recipients"], "learns"), json!(["next_call"]));
    assert_eq!(run(claude.hook("turn").env("CEMPALA_TASK_ID", "t"), &json!({})), Value::Null, "a worker gets no mail");
}

#[test]
fn a_call_puts_right_which_codex_server_a_hook_chose() {
    let world = World::new();
    let mut servers = [(); 2].map(|()| {
        let mut server = world.client("codex-mcp-client");
        (server.session_id(), server)
    });
    for thread in ["a", "b"] {
        run(&mut hook(&world, "codex", "turn"), &json!({"session_id": thread}));
    }
    let named = |thread: &str| world.rows(&format!("SELECT id FROM sessions WHERE conversation = '{thread}'"));
    let [for_a, for_b] = [named("a"), named("b")];
    assert_ne!(for_a, for_b);
    let (_, server) = servers.iter_mut().find(|(id, _)| for_b == json!([[id]])).unwrap();
    server.meta = json!({"threadId": "a"});
    server.session_id();
    assert_eq!([named("a"), named("b")], [for_b, for_a]);
}

#[test]
fn antigravity_is_answered_in_its_documented_shapes() {
    let world = World::new();
    let (mut agy, mut peer) = (world.client("antigravity-client"), world.client("peer"));
    agy.meta = json!({"antigravity.google/conversation_id": "c1"});
    agy.ok("reserve", json!({"resources": ["own.rs"]}));
    peer.ok("reserve", json!({"resources": ["theirs.rs"]}));
    peer.ok("send_message", json!({"to_agent": "agy", "content": "hello there"}));
    let reply = |event, mut payload: Value| {
        (payload["conversationId"], payload["workspacePaths"]) = (json!("c1"), json!([world.project]));
        run(hook(&world, "antigravity", event).current_dir(&world.home), &payload)
    };
    let injected = reply("turn", json!({"invocationNum": 0}));
    assert!(text(&injected["injectSteps"][0]["ephemeralMessage"]).contains("hello there"));
    assert_eq!(reply("turn", json!({"invocationNum": 1})), Value::Null);

    let write = |file| json!({"toolCall": {"name": "write_to_file", "args": {"TargetFile": world.project.join(file)}}});
    let denied = reply("edit", write("theirs.rs"));
    assert_eq!(denied["decision"], "deny");
    assert!(text(&denied["reason"]).contains(text(&peer.session_id())));
    assert_eq!(reply("edit", write("own.rs")), Value::Null);
    peer.hang_up();
    assert_eq!(agy.ok("status", json!({}))["protection"], "advisory");
}

#[test]
fn mail_that_comes_after_a_prune_is_told() {
    let world = World::new();
    let (mut claude, mut codex) = (Claude::open(&world), world.client("codex-mcp-client"));
    codex.ok("send_message", json!({"to_agent": "claude", "content": "before"}));
    assert!(claude.turn("go").contains("before"));
    claude.client.ok("check_messages", json!({}));
    world.database().execute_batch("UPDATE messages SET created_at = 0").unwrap();
    assert!(world.command(BINARY).arg("prune").output().unwrap().status.success());
    assert_eq!(world.rows("SELECT count(*) FROM messages"), json!([[0]]));
    codex.ok("send_message", json!({"to_agent": "claude", "content": "after"}));
    assert!(claude.turn("go").contains("after"));
}
