use std::io::{BufRead, BufReader, Read};

use crate::support::{World, text};
use crate::{HOSTILE, assert_shows};

#[test]
fn a_followed_transcript_comes_as_it_happens_and_whole() {
    let world = World::new();
    let id = world.shown(&["run", "codex", "--no-wait", &format!("run make {HOSTILE}\nawait go\nsay all done")]);
    let mut follow = world.start(&["show", id.trim(), "--transcript", "--follow"]);
    let (mut output, mut followed) = (BufReader::new(follow.stdout.take().unwrap()), String::new());
    output.read_line(&mut followed).unwrap();
    assert_eq!(followed, "ran     make \\u{1b}]0;x\\u{7}\\u{1b}[2J\\u{9b}2J\\r\\u{202e}!\n");
    assert_eq!(world.data(&["show", id.trim()])["status"], "running");

    world.signal("go");
    output.read_to_string(&mut followed).unwrap();
    assert!(follow.wait().unwrap().success());
    assert!(followed.ends_with("!\nsaid    all done\n"), "{followed}");
    assert_eq!(world.shown(&["show", id.trim(), "--transcript"]), followed);
    assert_eq!(world.data(&["show", id.trim(), "--transcript"])["transcript"], followed);
}

#[test]
fn a_missing_transcript_is_not_an_empty_one() {
    let world = World::new();
    let task = world.client("claude-code").ok("create_task", serde_json::json!({"description": "later"}));
    let shown = world.cempala(&["show", text(&task["task_id"]), "--transcript"]).exits(1);
    assert_shows(&shown.err, &["has no transcript"]);
}
