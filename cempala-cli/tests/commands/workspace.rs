use std::io::{BufRead, BufReader};
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::assert_shows;
use crate::support::{PATIENCE, World, each, text};

#[test]
fn status_shows_this_workspace_and_a_release_is_forced() {
    let world = World::new();
    world.init_repository();
    let (mut claude, mut stranger) =
        (world.client("claude-code"), world.client_in("codex", &world.root.join("outside")));
    claude.ok("set_intent", json!({"summary": "pricing"}));
    claude.ok("reserve", json!({"resources": ["src", "db:staging"], "reason": "rewriting"}));
    claude.ok("send_message", json!({"to_agent": "opencode", "content": "from here"}));
    claude.dispatch("say finished", json!({}));
    stranger.ok("send_message", json!({"to_agent": "opencode", "content": "from elsewhere"}));

    let (status, session) = (world.shown(&["status"]), claude.session_id());
    assert_shows(&status, &["1 session ", text(&session), "main", "pricing", "rewriting", "from here", "say finished"]);
    assert_shows(&status, &["Sessions are open elsewhere", "outside"]);
    assert!(!status.contains("from elsewhere"), "{status}");

    assert_shows(&world.shown(&["release", "src/a.rs"]), &["\"src\"", text(&session)]);
    assert_eq!(each(&world.data(&["status"])["reservations"], "resource"), json!(["db:staging"]));
    world.cempala(&["release", "src"]).exits(4);
}

#[test]
fn status_lists_tasks_by_their_age_whichever_ended_last() {
    let world = World::new();
    let older = world.shown(&["run", "-d", "codex", "await go"]);
    world.shown(&["run", "codex", "say newer"]);
    world.signal("go");
    world.shown(&["wait", older.trim()]);
    let status = world.shown(&["status"]);
    assert!(status.find("say newer").unwrap() < status.find("await go").unwrap(), "{status}");
}

#[test]
fn watch_follows_every_change_and_is_logged_once() {
    let world = World::new();
    let mut watch = world.start(&["watch", "--json"]);
    let (sender, views) = mpsc::channel();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map_while(Result::ok);
    std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
    let until = |is_wanted: &dyn Fn(&Value) -> bool| {
        while !is_wanted(&serde_json::from_str::<Value>(&views.recv_timeout(PATIENCE).unwrap()).unwrap()["data"]) {}
    };
    until(&|view| view["sessions"] == json!([]));

    let mut claude = world.client("claude-code");
    claude.ok("reserve", json!({"resources": ["src"]}));
    claude.launch("run cargo test\nawait go");
    until(&|view| view["activities"][0]["activity"].as_str().is_some_and(|doing| doing.contains("cargo test")));
    claude.kill();
    until(&|view| view["sessions"] == json!([]) && view["reservations"] == json!([]));
    world.signal("go");
    until(&|view| view["tasks"][0]["status"] == "completed");
    assert_eq!(world.rows("SELECT tool FROM audit_log WHERE agent_id = 'user'"), json!([["overview"]]));

    watch.kill().unwrap();
    watch.wait().unwrap();
}

#[test]
fn a_worker_is_not_shown_everyones_mail() {
    let world = World::new();
    for command in ["status", "inbox"] {
        let refused = world.prepare(&[command]).env("CEMPALA_TASK_ID", "task").output().unwrap();
        assert_eq!(refused.status.code(), Some(3));
    }
}
