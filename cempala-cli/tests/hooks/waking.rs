use std::process::Child;

use serde_json::{Value, json};

use crate::support::{BINARY, Client, World, each, eventually, text};
use crate::{Claude, finish, start};

impl Claude<'_> {
    fn start_waiter(&self) -> Child {
        start(&mut self.hook("idle"), json!({"session_id": self.id}).to_string().as_bytes())
    }

    /// Returns once the waiter has taken its post, or left.
    fn fall_idle(&self) -> Child {
        let post = || self.world.rows(&format!("SELECT waiter FROM sessions WHERE id = '{}'", text(&self.id)));
        let (before, mut waiter) = (post(), self.start_waiter());
        eventually("the waiter", || (post() != before || waiter.try_wait().unwrap().is_some()).then_some(()));
        waiter
    }
}

/// How each recipient learns of the message.
fn send(from: &mut Client, to: impl serde::Serialize, kind: &str) -> Value {
    let sent = from.ok("send_message", json!({"to_agent": to, "kind": kind, "content": "peer's words"}));
    each(&sent["recipients"], "learns")
}

#[track_caller]
fn assert_wakes(waiter: Child) -> String {
    let (code, notice) = finish(waiter);
    assert!(code == 2 && notice.starts_with("Cempala: ") && !notice.contains("peer"), "{code} {notice}");
    notice
}

#[track_caller]
fn assert_leaves(waiter: Child) {
    assert_eq!(finish(waiter), (0, String::new()));
}

#[test]
fn questions_requests_and_answers_wake_and_nothing_else_does() {
    let world = World::new();
    let (mut claude, mut peer) = (Claude::open(&world), world.client("peer"));
    let waiter = claude.fall_idle();
    assert_eq!(send(&mut peer, "claude", "note"), json!(["next_turn"]));
    assert_eq!(send(&mut peer, "claude", "decision"), json!(["next_turn"]));
    peer.ok("hand_off", json!({"goal": "rest"}));
    let newer = claude.fall_idle();
    assert_leaves(waiter);
    assert_eq!(send(&mut peer, "claude", "question"), json!(["wake"]));
    let notice = assert_wakes(newer);

    let waiter = claude.fall_idle();
    assert_eq!(send(&mut peer, "all", "request"), json!(["wake"]));
    assert_eq!(assert_wakes(waiter), notice);

    let asked = claude.client.ok("send_message", json!({"to_agent": "peer", "kind": "question", "content": "?"}));
    let waiter = claude.fall_idle();
    peer.ok("send_message", json!({"reply_to": asked["message_id"], "content": "peer's answer"}));
    assert_wakes(waiter);
}

#[test]
fn a_busy_session_is_woken_when_its_turn_ends() {
    let world = World::new();
    let (claude, mut peer) = (Claude::open(&world), world.client("peer"));
    let waiter = claude.fall_idle();
    claude.turn("go");
    assert_leaves(waiter);
    assert_eq!(send(&mut peer, "claude", "question"), json!(["next_turn"]));
    assert_wakes(claude.start_waiter());
}

#[test]
fn a_question_to_an_agent_wakes_one_of_its_sessions() {
    let world = World::new();
    let (sessions, mut peer) = ([Claude::open(&world), Claude::open(&world)], world.client("peer"));
    let [mut first, mut second] = sessions.each_ref().map(Claude::fall_idle);
    let sent = peer.ok("send_message", json!({"to_agent": "claude", "kind": "question", "content": "?"}));
    assert_eq!(each(&sent["recipients"], "learns"), json!(["wake", "next_turn"]));
    // A waiter looks for mail as it takes its post, and so can be quicker than the one that is rung.
    let is_first = eventually("a wake", || {
        let is_first = first.try_wait().unwrap().is_some();
        (is_first || second.try_wait().unwrap().is_some()).then_some(is_first)
    });
    let (woken, asleep) = if is_first { (first, second) } else { (second, first) };
    assert_wakes(woken);
    let newer = sessions[usize::from(is_first)].fall_idle();
    drop(sessions);
    [asleep, newer].into_iter().for_each(assert_leaves);
}

#[test]
fn a_waiter_leaves_with_its_session_and_never_starts_unattended() {
    let world = World::new();
    let (mut claude, mut peer) = (Claude::open(&world), world.client("peer"));
    assert_leaves(start(claude.hook("idle").env("CLAUDE_CODE_SESSION_ATTENDED", "0"), b"{}"));
    assert_leaves(start(claude.hook("idle").env("CEMPALA_TASK_ID", "t"), b"{}"));

    let mut killed = claude.fall_idle();
    killed.kill().and_then(|()| killed.wait()).unwrap();
    assert_eq!(send(&mut peer, "claude", "question"), json!(["next_turn"]));
    claude.turn("go");

    let waiter = claude.fall_idle();
    claude.client.hang_up();
    assert_leaves(waiter);
    peer.hang_up();
    assert_eq!(std::fs::read_dir(world.state().join("sessions")).unwrap().count(), 0);
}

#[test]
fn waking_can_be_switched_off_even_under_a_waiter() {
    let world = World::new();
    let claude = Claude::open(&world);
    let waiter = claude.fall_idle();
    world.configure("[sessions]\nwake = false");
    assert_eq!(send(&mut world.client("peer"), "claude", "question"), json!(["next_turn"]));
    assert_leaves(waiter);
    assert_leaves(claude.start_waiter());
    assert!(claude.turn("go").contains("peer's words"));
}

#[test]
fn after_ten_wakes_only_the_users_prompt_allows_more() {
    let world = World::new();
    let (claude, mut peer) = (Claude::open(&world), world.client("peer"));
    for _ in 0..10 {
        let waiter = claude.fall_idle();
        assert_eq!(send(&mut peer, "claude", "question"), json!(["wake"]));
        claude.turn(&format!("Stop hook feedback: {}", assert_wakes(waiter)));
    }
    assert_eq!(send(&mut peer, "claude", "question"), json!(["next_turn"]));
    assert_leaves(claude.start_waiter());

    claude.turn("carry on");
    let waiter = claude.fall_idle();
    assert_eq!(send(&mut peer, "claude", "question"), json!(["wake"]));
    assert_wakes(waiter);
}

#[test]
fn a_worker_and_its_end_wake_only_the_session_that_started_it() {
    let world = World::new();
    let (mut starter, mut bystander) = (Claude::open(&world), Claude::open(&world));
    let task = starter.client.launch("await end");
    let mut worker =
        Client::start(world.command(BINARY).env("CEMPALA_TASK_ID", text(&task))).initialize("codex", json!({}));
    let (waiter, replaced) = (starter.fall_idle(), bystander.fall_idle());
    assert_eq!(send(&mut worker, &bystander.id, "question"), json!(["next_turn"]));
    send(&mut worker, "claude", "question");
    assert_wakes(waiter);

    let waiter = starter.fall_idle();
    world.signal("end");
    let notice = assert_wakes(waiter);
    assert!(starter.turn(&notice).contains(&format!("Your task {} is completed", text(&task))));
    let last = [bystander.fall_idle(), starter.fall_idle(), replaced];
    // Unread mail would pass from the first session that closes to the other, and wake it.
    for session in [&mut starter, &mut bystander] {
        session.client.ok("check_messages", json!({}));
    }
    drop((starter, bystander));
    last.into_iter().for_each(assert_leaves);
}
