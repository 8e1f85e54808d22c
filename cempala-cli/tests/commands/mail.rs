use serde_json::json;

use crate::support::{World, assert_has, each, text};
use crate::{Ran, assert_shows};

#[test]
fn looking_at_an_agents_mail_leaves_it_unread() {
    let world = World::new();
    let mut codex = world.client("codex");
    let (session, long) = (codex.session_id(), "long ".repeat(200) + "end");
    world.feed(&["send", text(&session), "--subject=To a session"], long.as_bytes()).exits(0);
    let sent = world.data(&["send", "codex", "--thread=api", "- to any session"]);

    assert_shows(&world.shown(&["inbox", "codex"]), &["To a session", &long, "│ - to any session", "(unread)"]);
    assert_eq!(each(&world.data(&["inbox", "codex", "--thread=api"]), "id"), json!([sent["message_id"]]));
    world.shown(&["inbox", "--message", text(&sent["message_id"])]);
    world.shown(&["status"]);
    assert_eq!(each(&codex.ok("check_messages", json!({})), "content"), json!([long, "- to any session"]));

    world.shown(&["send", "codex", "never mind"]);
    world.shown(&["inbox", "codex", "--mark-read"]);
    assert_eq!(codex.ok("check_messages", json!({})), json!([]));
}

#[test]
fn own_mail_is_read_once_and_stays_while_it_owes_something() {
    let world = World::new();
    let mut claude = world.client("claude-code");
    let [_, question, decision] = ["note", "question", "decision"].map(|kind| {
        let sent = claude.ok("send_message", json!({"to_agent": "user", "kind": kind, "content": kind}));
        text(&sent["message_id"])[28..].to_owned()
    });
    assert_eq!(each(&world.data(&["inbox", "--peek"]), "receipt"), json!(["queued", "queued", "queued"]));
    assert_shows(&world.shown(&["inbox"]), &["│ note", &format!("--reply {question}"), &format!("--ack {decision}")]);
    assert_eq!(each(&world.data(&["inbox"]), "kind"), json!(["decision", "question"]));

    assert_shows(&world.cempala(&["inbox", "--ack", &question]).exits(1).err, &["cempala send --reply"]);
    world.shown(&["inbox", "--ack", &decision]);
    world.shown(&["send", "--reply", &question, "-1, sorry"]);
    assert_has(&claude.ok("check_messages", json!({}))[0], json!({"kind": "answer", "content": "-1, sorry"}));
    assert_eq!(world.data(&["inbox"]), json!([]));
    assert_eq!(each(&world.data(&["inbox", "--all"]), "kind"), json!(["decision", "question", "note"]));
}

#[test]
fn unread_and_owed_mail_are_listed_together_newest_first() {
    let world = World::new();
    let mut claude = world.client("claude-code");
    let mut send = |content, kind, thread| {
        claude.ok("send_message", json!({"to_agent": "user", "content": content, "kind": kind, "thread_id": thread}));
    };
    send("read", "note", "api");
    send("owed", "question", "api");
    send("owed elsewhere", "question", "ui");
    world.shown(&["inbox"]);
    send("both", "question", "api");
    send("unread elsewhere", "note", "ui");

    let listed = |flags: &[&str]| each(&world.data(&[&["inbox", "--peek"], flags].concat()), "content");
    assert_eq!(listed(&[]), json!(["unread elsewhere", "both", "owed elsewhere", "owed"]));
    assert_eq!(listed(&["--limit=3"]), json!(["unread elsewhere", "both", "owed elsewhere"]));
    assert_eq!(listed(&["--thread=api"]), json!(["both", "owed"]));
    assert_eq!(listed(&["--thread=api", "--all"]), json!(["both", "owed", "read"]));
}

#[test]
fn an_abbreviation_that_fits_two_messages_is_refused() {
    let world = World::new();
    let ids = ["a", "b"].map(|content| text(&world.data(&["send", "codex", content])["message_id"]).to_owned());
    assert_shows(&world.cempala(&["inbox", "-m", &ids[0][..4]]).exits(2).err, &["several messages"]);
    assert_eq!(world.data(&["inbox", "-m", &ids[0][..20]])[0]["content"], "a");
    assert_eq!(world.data(&["inbox", "-m", &ids[1][28..].to_uppercase()])[0]["content"], "b");
    world.cempala(&["inbox", "-m", "%%%%"]).exits(4);
}

#[test]
fn a_wait_prints_the_answer_or_says_that_none_came() {
    let world = World::new();
    assert_shows(&world.cempala(&["send", "claude", "there?", "--wait=1m"]).exits(5).err, &["no open session"]);
    assert_shows(&world.cempala(&["send", "--wiat", "claude"]).exits(2).err, &["'--wiat'", "'--wait'"]);

    let mut codex = world.client("codex");
    codex.session_id();
    let asking = world.start(&["send", "codex", "Which port?", "--wait=80"]);
    let question = codex.ok("check_messages", json!({"wait_seconds": 80}))[0].take();
    assert_has(&question, json!({"kind": "question", "from_agent": "user"}));
    codex.ok("send_message", json!({"reply_to": question["id"], "content": "8080"}));
    assert_eq!(Ran::of(asking).exits(0).out, "8080\n");
}
