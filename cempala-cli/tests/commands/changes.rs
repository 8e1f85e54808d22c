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

#[test]
fn an_undo_of_a_reserved_file_says_how_to_release_it() {
    let world = World::new();
    let task = world.data(&["run", "codex", "write made.txt"]);
    let mut holder = world.client("claude-code");
    holder.ok("reserve", serde_json::json!({"resources": ["made.txt"]}));
    let refused = world.cempala(&["undo", support::text(&task["task_id"])]).exits(1);
    assert_shows(&refused.err, &["expires in 30 min. Nothing", "`cempala send`", "`cempala release`"]);
}

#[test]
fn a_worktree_is_discarded_and_not_undone() {
    let world = World::new();
    world.init_repository();
    let task = world.data(&["run", "codex", "--worktree", "write made.txt"]);
    let id = &support::text(&task["task_id"])[..8];
    assert_shows(&world.shown(&["undo", id]), &[&format!("Discarded task {id}.")]);
    world.shown(&["apply", id]);
    assert!(world.project.join("made.txt").exists());
}

#[test]
fn what_an_undo_would_leave_stands_under_the_changes() {
    let world = World::new();
    std::fs::create_dir(world.project.join("node_modules")).unwrap();
    std::fs::write(world.project.join("node_modules/a.js"), "").unwrap();
    let ran = world.cempala(&["run", "codex", "write made.txt"]).exits(0);
    assert_shows(&ran.err, &["1 added, +1 -0\n         not covered by undo: node_modules/\n"]);
}
