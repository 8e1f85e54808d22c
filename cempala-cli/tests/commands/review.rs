//! `cempala review`.

use serde_json::json;

use crate::support::World;
use crate::{HOSTILE, Ran, assert_shows};

#[test]
fn findings_are_lines_for_an_editor_and_fail_on_decides_the_exit_code() {
    let world = World::new();
    world.init_repository();
    assert_shows(&world.cempala(&["review"]).exits(2).err, &["nothing to review"]);
    assert_shows(&world.cempala(&["review", "--base", "--output=x"]).exits(2).err, &["names no commit"]);
    let folder = world.project.join("src");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("cart.py"), "total = 1\n").unwrap();
    let finding = json!({"severity": "major", "title": "Wrong", "file": "src/cart.py", "line": 1, "detail": HOSTILE});
    let focus = format!("say {}", json!({"summary": format!("One bug.{HOSTILE}"), "findings": [finding]}));

    let ran = world.cempala(&["review", "--focus", &focus, "--fail-on", "critical"]).exits(0);
    assert_eq!(ran.out, "src/cart.py:1: major: Wrong [unchecked; codex]\n");
    assert_shows(&ran.err, &["1 finding in the uncommitted changes", "codex: One bug.", "cempala show"]);
    assert!(!ran.err.contains('\x1b'));

    let mut from_inside = world.prepare(&["review", "codex", "--focus", &focus, "--fail-on", "major"]);
    assert!(Ran::of(from_inside.current_dir(folder).spawn().unwrap()).exits(1).out.starts_with("cart.py:1: "));
    assert_eq!(world.data(&["review", "--focus", &focus])["findings"][0]["located"], true);
    assert_eq!(world.cempala(&["review", "--focus", "fail broken"]).exits(1).out, "");
}

#[test]
fn the_headline_names_each_reviewer_and_a_failure_names_no_option() {
    let world = World::new();
    world.install_stand_in("opencode");
    world.init_repository();
    std::fs::write(world.project.join("cart.py"), "total = 1\n").unwrap();
    let answer = json!({"summary": "Fine.", "findings": []});
    let focus = format!("say {answer}\nopencode says {answer}");
    let ran = world.cempala(&["review", "codex,opencode", "--focus", &focus]).exits(0);
    assert!(ran.err.starts_with("completed · codex, opencode · ") && !ran.err.contains("attempts"), "{ran:?}");

    let failed = world.cempala(&["review", "codex", "--focus", "say Looks fine."]).exits(1);
    assert_shows(&failed.err, &["The answer is not a list of findings: "]);
}

/// The hook is the one in the manual.
#[cfg(unix)]
#[test]
fn a_pre_push_hook_stops_a_push_that_has_findings() {
    use std::os::unix::fs::PermissionsExt;
    let world = World::new();
    world.init_repository();
    world.git(&["init", "--bare", "../remote"]);
    world.git(&["remote", "add", "origin", "../remote"]);
    world.git(&["push", "origin", "main"]);
    let manual = include_str!("../../../docs/review.md");
    let script = manual.split("```sh\n").find(|block| block.starts_with("#!/bin/sh")).unwrap();
    let command = format!("{} review --focus \"$FOCUS\"", crate::support::BINARY);
    let hook = world.project.join(".git/hooks/pre-push");
    std::fs::write(&hook, script.split_once("```").unwrap().0.replace("cempala review", &command)).unwrap();
    std::fs::set_permissions(&hook, std::fs::Permissions::from_mode(0o755)).unwrap();
    std::fs::write(world.project.join("cart.py"), "total = 1\n").unwrap();
    world.git(&["add", "cart.py"]);
    world.git(&["commit", "-m", "Add the cart"]);

    let is_pushed = |refspec: &str, severity: &str| {
        let finding = json!({"severity": severity, "title": "Wrong", "file": "cart.py", "line": 1, "detail": ""});
        let focus = format!("say {}", json!({"summary": "", "findings": [finding]}));
        world.command("git").args(["push", "origin", refspec]).env("FOCUS", focus).output().unwrap().status.success()
    };
    assert!(!is_pushed("main", "major") && !is_pushed("main:new", "major"));
    assert!(is_pushed("main:new", "minor"));
    assert!(is_pushed("main:again", "major") && is_pushed(":new", "major"));
}
