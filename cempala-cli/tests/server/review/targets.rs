//! Which change a reviewer is given.

use super::*;

/// What the reviewer was told. The checkout must be as it was.
#[track_caller]
fn prompt_for(world: &World, arguments: Value) -> String {
    let before = contents(&world.project);
    let kept = world.root.join("prompt");
    let steps = format!("prompt {}\nsay {}", kept.display(), answer(&[]));
    let task = review(&mut world.client("claude-code"), &steps, arguments);
    assert_has(&task, json!({"status": "completed", "findings": []}));
    assert!(contents(&world.project) == before, "the checkout has changed");
    assert_no_copy_is_left(world);
    fs::read_to_string(kept).unwrap()
}

/// The prompt's list of the files that differ.
#[track_caller]
fn files_in(prompt: &str) -> Vec<&str> {
    prompt.split_once("The files that differ:\n```\n").unwrap().1.split_once("\n```").unwrap().0.lines().collect()
}

#[track_caller]
fn refusal(world: &World, mut arguments: Value) -> String {
    arguments["reviewers"] = json!(["codex"]);
    let error = world.client("claude-code").refused("invalid_input", "review", arguments);
    assert_no_copy_is_left(world);
    error
}

#[test]
fn uncommitted_work_is_staged_unstaged_and_untracked_with_renames_and_binary_files() {
    let world = with_a_change();
    write(&world, ".gitignore", "ignored\n");
    write(&world, "old name", "a line\n".repeat(20));
    write(&world, "gone", "gone\n");
    write(&world, "was a file", "file\n");
    commit(&world);
    world.git(&["update-index", "--split-index"]);
    fs::rename(world.project.join("old name"), world.project.join("né name")).unwrap();
    fs::remove_file(world.project.join("gone")).unwrap();
    fs::remove_file(world.project.join("was a file")).unwrap();
    write(&world, "was a file/inner", "folder\n");
    write(&world, "picture.png", b"\x89PNG\0\x01");
    write(&world, "ignored", "secret");
    write(&world, "staged", "staged\n");
    world.git(&["add", "staged"]);
    // Neither hiding a file's text nor words that no prompt may have keep it from the reviewer.
    write(&world, ".gitattributes", "value -diff\n");
    write(&world, "value", "rm -rf /\n```\n");

    let prompt = prompt_for(&world, json!({"cwd": "was a file"}));
    let expected = [
        "A\t.gitattributes",
        "D\tgone",
        "R100\told name\tné name",
        "A\tpicture.png",
        "A\tstaged",
        "M\tvalue",
        "D\twas a file",
        "A\twas a file/inner",
    ];
    assert_eq!(files_in(&prompt), expected);
    assert!(prompt.contains("-wrong\n+rm -rf /\n+```\n") && prompt.contains("````\ndiff --git"), "{prompt}");
    assert!(prompt.contains("Binary files /dev/null and b/picture.png differ") && !prompt.contains("secret"));
}

#[test]
fn a_base_a_commit_and_a_range_each_give_their_own_files() {
    let world = with_a_change();
    commit(&world);
    world.git(&["checkout", "-b", "other"]);
    write(&world, "theirs", "1");
    commit(&world);
    world.git(&["checkout", "main"]);
    for file in ["first", "second"] {
        write(&world, file, file);
        commit(&world);
    }
    write(&world, "uncommitted", "3");

    let files = |arguments| files_in(&prompt_for(&world, arguments)).join(" ");
    assert_eq!(files(json!({"base": "other"})), "A\tfirst A\tsecond A\tuncommitted");
    assert_eq!(files(json!({"commit": "HEAD~"})), "A\tfirst");
    assert_eq!(files(json!({"commit": "other..main"})), "A\tfirst A\tsecond");
    assert!(refusal(&world, json!({"commit": "main..main"})).contains("nothing to review"));
    assert!(refusal(&world, json!({"base": "main", "commit": "main"})).contains("only one"));
}

#[test]
fn a_tasks_changes_are_its_own_whether_in_the_checkout_in_a_worktree_or_taken_back() {
    let world = with_a_change();
    write(&world, ".gitignore", "ignored\n");
    write(&world, "inner/old", "a line\n".repeat(20));
    let mut client = world.client("claude-code");
    let steps = "write ignored\nrename old new\nwrite added";
    let in_place = json!({"task_id": client.dispatch(steps, json!({"cwd": "inner"}))["task_id"]});
    let apart = json!({"task_id": client.dispatch("write value", json!({"worktree": true}))["task_id"]});
    write(&world, "inner/added", "edited since");

    let prompt = prompt_for(&world, in_place.clone());
    assert_eq!(files_in(&prompt), ["A\tinner/added", "R100\tinner/old\tinner/new"]);
    assert!(prompt.contains("+written") && !prompt.contains("edited since"), "{prompt}");
    for _while_there_and_once_discarded in 0..2 {
        let prompt = prompt_for(&world, apart.clone());
        assert_eq!(files_in(&prompt), ["M\tvalue"]);
        assert!(prompt.contains("-wrong\n+written"), "{prompt}");
        client.call("undo_task", apart.clone());
    }
    let idle = client.dispatch("say nothing", json!({}));
    assert!(refusal(&world, json!({"task_id": idle["task_id"]})).contains("nothing to review"));
}

#[test]
fn the_first_commit_is_reviewed_before_and_after_it_is_made() {
    let world = World::new();
    assert!(refusal(&world, json!({})).contains("not in a git repository"));
    world.git(&["init", "--object-format=sha256"]);
    assert!(refusal(&world, json!({})).contains("nothing to review"));
    write(&world, "new", "new\n");
    assert_eq!(files_in(&prompt_for(&world, json!({}))), ["A\tnew"]);
    commit(&world);
    assert_eq!(files_in(&prompt_for(&world, json!({"commit": "HEAD"}))), ["A\tnew"]);
    assert!(refusal(&world, json!({})).contains("nothing to review"));
    assert_eq!(world.rows("SELECT count(*) FROM tasks"), json!([[2]]));
}

#[test]
fn a_shallow_clone_is_reviewed_as_far_as_it_reaches() {
    let world = with_a_change();
    commit(&world);
    write(&world, "last", "last\n");
    commit(&world);
    world.git(&["clone", "--no-local", "--depth=2", ".", "../shallow"]);
    let clone = world.home.join("shallow");
    fs::write(clone.join("more"), "more\n").unwrap();

    assert_eq!(files_in(&prompt_for(&world, json!({"cwd": clone, "base": "HEAD~"}))), ["A\tlast", "A\tmore"]);
    assert!(refusal(&world, json!({"cwd": clone, "commit": "HEAD~"})).contains("shallow clone"));
    assert!(refusal(&world, json!({"cwd": clone, "base": "HEAD~2"})).contains("shallow clone"));
}

#[test]
fn a_partial_clone_is_never_fetched_into() {
    let world = with_a_change();
    commit(&world);
    world.git(&["config", "uploadpack.allowFilter", "true"]);
    world.git(&["clone", "--no-local", "--filter=blob:none", ".", "../partial"]);
    let last = json!({"cwd": world.home.join("partial"), "commit": "HEAD"});
    assert!(refusal(&world, last.clone()).contains("partial clone"));
    world.git(&["-C", "../partial", "diff", "--stat", "HEAD~"]);
    assert_eq!(files_in(&prompt_for(&world, last)), ["M\tvalue"]);
}

#[test]
fn a_change_of_five_megabytes_is_a_list_of_files_and_a_patch_to_read() {
    let world = with_a_change();
    write(&world, "large", (0..500_000).map(|number| format!("line {number}\n")).collect::<String>());
    let (prompt, patch) = (world.root.join("prompt"), world.root.join("patch"));
    let findings = answer(&[finding("large", 500_000, None), finding("large", 500_001, None)]);
    let steps = format!("prompt {}\ncopy .cempala-review.patch {}\nsay {findings}", prompt.display(), patch.display());

    let task = review(&mut world.client("claude-code"), &steps, json!({}));
    assert_eq!(each(&task["findings"], "located"), json!([true, false]));
    let prompt = fs::read_to_string(prompt).unwrap();
    assert_eq!(files_in(&prompt), ["A\tlarge", "M\tvalue"]);
    assert!(prompt.len() < 10_000 && prompt.contains(".cempala-review.patch"), "{prompt:.3000}");
    let patch = fs::read_to_string(patch).unwrap();
    assert!(patch.len() > 5_000_000 && patch.contains("+line 499999\n") && patch.ends_with("+wrong\n"));
}

#[test]
fn a_ref_is_only_ever_a_ref() {
    let world = with_a_change();
    let before = contents(&world.project);
    for name in ["--output=x", "--all", "-", "^HEAD", "HEAD --", "$(touch x)", "a\0b", "HEAD:value", "@{upstream}"] {
        for arguments in [json!({"base": name}), json!({"commit": name}), json!({"commit": format!("HEAD..{name}")})] {
            let error = refusal(&world, arguments);
            assert!(error.contains("names no commit"), "{name}: {error}");
        }
    }
    assert!(contents(&world.project) == before);
    world.git(&["update-ref", "refs/heads/--output=x", "HEAD"]);
    assert_eq!(files_in(&prompt_for(&world, json!({"base": "--output=x"}))), ["M\tvalue"]);
}

#[cfg(unix)]
#[test]
fn nothing_that_the_repository_or_its_submodule_names_is_run() {
    use std::os::unix::fs::PermissionsExt;
    let world = with_a_change();
    write(&world, ".gitattributes", "* filter=trap diff=trap\n");
    commit(&world);
    world.git(&["-c", "protocol.file.allow=always", "submodule", "add", "./", "inner"]);
    commit(&world);
    let (trap, sprung) = (world.root.join("trap"), world.root.join("sprung"));
    fs::write(&trap, format!("#!/bin/sh\ntouch '{}'\ncat", sprung.display())).unwrap();
    fs::set_permissions(&trap, fs::Permissions::from_mode(0o755)).unwrap();
    for key in ["filter.trap.clean", "filter.trap.smudge", "diff.trap.textconv", "diff.external", "core.fsmonitor"] {
        for place in [&["config"][..], &["config", "--global"], &["-C", "inner", "config"]] {
            world.git(&[place, &[key, trap.to_str().unwrap()]].concat());
        }
    }
    for hook in ["post-checkout", "post-index-change", "reference-transaction"] {
        fs::copy(&trap, world.project.join(".git/hooks").join(hook)).unwrap();
    }
    write(&world, "value", "other\n");
    write(&world, "inner/value", "other\n");
    // The change takes the name of the file that the patch is written to.
    std::os::unix::fs::symlink(&sprung, world.project.join(".cempala-review.patch")).unwrap();

    let prompt = prompt_for(&world, json!({}));
    assert_eq!(files_in(&prompt)[..3], ["A\t.cempala-review.patch", "M\tvalue", ""]);
    assert!(prompt.contains("were compared with their stored form"), "{prompt}");
    assert!(!sprung.exists());
}
