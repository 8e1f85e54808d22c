use super::*;

#[test]
fn a_diff_is_exact_in_a_pipe_and_a_conflict_changes_nothing() {
    let world = World::new();
    std::fs::write(world.project.join("two words"), "old \r\n\tline\n").unwrap();
    let task = world.data(&["run", "codex", "write two words\nwrite new"]);
    let id = &support::text(&task["task_id"])[..8];
    assert_shows(&world.shown(&["diff", id]), &["--- \"a/two words\"\n", "\n-old \r\n-\tline\n+written\n"]);
    let stat = "new       |    1 +\ntwo words |    3 +--\n2 files changed, 2 insertions, 2 deletions\n";
    assert_eq!(world.shown(&["diff", id, "--stat"]), stat);
    assert_shows(&world.shown(&["show", id]), &["1 added, 1 modified, +2 -2", &format!("cempala undo {id}")]);

    std::fs::write(world.project.join("new"), "the user's").unwrap();
    assert_shows(&world.cempala(&["undo", id]).exits(1).err, &["nothing was changed", "in new;"]);
    std::fs::remove_file(world.project.join("new")).unwrap();
    assert_shows(&world.shown(&["undo", id]), &[&format!("cempala apply {id}")]);
    assert_eq!(std::fs::read_to_string(world.project.join("two words")).unwrap(), "old \r\n\tline\n");
}

#[test]
fn a_task_that_has_no_diff_says_why() {
    let world = World::new();
    let task = world.client("claude-code").ok("create_task", serde_json::json!({"description": "later"}));
    let refused = world.cempala(&["diff", support::text(&task["task_id"])]).exits(1);
    assert!(refused.out.is_empty() && refused.err.contains("no diff"), "{refused:?}");
}
