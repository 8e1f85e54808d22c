//! Cempala's own check of each finding.

use super::*;

fn evidence_by_line(task: &Value) -> Value {
    let findings = task["findings"].as_array().unwrap_or_else(|| panic!("{task}"));
    findings.iter().map(|finding| json!([finding["line"], finding["evidence"]])).collect()
}

#[test]
fn each_repro_runs_in_a_fresh_copy_and_a_sandbox_with_and_without_the_change() {
    let world = with_a_change();
    write(&world, ".gitignore", "packages/\n");
    write(&world, "packages/library", "shared\n");
    let (outside, checkout) = (world.root.join("outside/written"), world.project.join("written"));
    // The config's folders are for tasks that write.
    world.configure(&format!("dispatch.writable_folders = [{:?}]", world.project));
    let escape = format!(
        "touch '{}' '{}'; echo right > value; echo spoilt > packages/library",
        outside.display(),
        checkout.display()
    );
    let findings = answer(&[
        finding("value", 1, Some(&format!("{escape}; true"))),
        finding("value", 2, Some("false")),
        finding("value", 3, None),
        finding("value", 4, Some("cat value; grep -q right value")),
    ]);
    let before = contents(&world.project);

    // The reviewer's own copy is not the one that is tried.
    let task = review(&mut world.client("claude-code"), &format!("write value\nsay {findings}"), json!({}));
    let expected = json!([[4, "confirmed"], [1, "not_reproduced"], [2, "fails_without_change_too"], [3, null]]);
    assert_eq!(evidence_by_line(&task), expected);
    assert_eq!(task["findings"][0]["repro_output"], "wrong");
    assert!(text(&task["result"]).starts_with("4 findings in the uncommitted changes; 1 confirmed.\ncodex: Looked."));
    assert!(contents(&world.project) == before && !outside.exists());
    assert_no_copy_is_left(&world);
}

#[cfg(target_os = "linux")]
#[test]
fn a_repro_has_the_checkouts_installed_packages() {
    let world = with_a_change();
    commit(&world);
    write(&world, ".git/info/exclude", "packages/\n");
    write(&world, "value", "later\n");
    write(&world, "packages/check.sh", "grep -q right value\n");
    let findings = answer(&[finding("value", 1, Some("sh packages/check.sh"))]);
    let task = review(&mut world.client("claude-code"), &format!("say {findings}"), json!({"commit": "HEAD"}));
    assert_eq!(evidence_by_line(&task), json!([[1, "confirmed"]]));
}

#[test]
fn repros_are_bounded_in_number_and_in_time() {
    let world = with_a_change();
    let mut findings: Vec<_> = (1..=12).map(|line| finding("value", line, Some(&format!("true {line}")))).collect();
    findings[11]["severity"] = "critical".into();
    let mut client = world.client("claude-code");
    let task = review(&mut client, &format!("say {}", answer(&findings)), json!({}));
    let unchecked: Vec<_> = task["findings"].as_array().unwrap().iter().filter(|it| it["evidence"].is_null()).collect();
    assert_eq!(each(&json!(unchecked), "line"), json!([10, 11]));
    assert!(task["notes"].to_string().contains("2 of the least severe repros went unrun"), "{task}");

    world.configure("dispatch.repro_timeout_seconds = 1");
    let task = review(&mut client, &format!("say {}", answer(&[finding("value", 1, Some("sleep 300"))])), json!({}));
    assert_eq!((&task["status"], evidence_by_line(&task)), (&json!("completed"), json!([[1, null]])));
    assert!(task["notes"].to_string().contains("value:1 was stopped after 1s"), "{task}");
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_sandbox_a_repro_is_not_run() {
    let world = with_a_change();
    let ran = world.root.join("ran");
    let findings = answer(&[finding("value", 1, Some(&format!("touch '{}'", ran.display())))]);
    let server = Client::start(world.command(BINARY).env("CEMPALA_TEST_SANDBOX", "vendor"));
    let task = review(&mut server.initialize("claude-code", json!({})), &format!("say {findings}"), json!({}));
    assert_eq!(evidence_by_line(&task), json!([[1, null]]));
    assert!(task["notes"].to_string().contains("Repros were not run") && !ran.exists(), "{task}");
}

#[test]
fn a_cancellation_ends_a_repro() {
    let world = with_a_change();
    let mut client = world.client("claude-code");
    let steps = format!("say {}", answer(&[finding("value", 1, Some("sleep 300"))]));
    let id = json!({"task_id": review(&mut client, &steps, json!({"wait_seconds": 0}))["task_id"]});
    eventually("the repro", || (client.ok("check_task", id.clone())["activity"] == "checking value:1").then_some(()));
    client.ok("cancel_task", id.clone());
    assert_no_copy_is_left(&world);
    assert_eq!(client.ok("check_task", id)["status"], "cancelled");
}
