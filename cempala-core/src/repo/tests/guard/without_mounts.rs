//! Where the worker writes the real git folder.

use super::{Project, Sandbox, assert_told, in_each_format, kept_ref};

#[test]
fn deleted_branches_and_stashes_are_put_back_even_after_a_prune() {
    in_each_format(|project| {
        project.sh("git switch -qc side; commit side; git switch -q main; git gc -q; commit mine
                    echo wip > file; git stash -q");
        let before = project.sh("git rev-parse side stash main");
        let run = project.start("", Sandbox::NoMounts).work(
            "git branch -qD side; git stash drop -q; git commit -q --amend -m amended; git replace HEAD HEAD~
             git reflog expire --expire=now --all; git gc -q --prune=now",
        );
        let finished = run.finish();
        assert_eq!(project.sh(&format!("git rev-parse side stash {}", kept_ref(&finished))), before);
        assert_eq!(project.sh("git fsck --no-dangling 2>&1; git replace -l"), "");
        assert_told(&finished, "branch side was deleted and has been put back");
    });
}

#[test]
fn harmless_settings_stay_and_the_rest_is_kept_aside() {
    let project = Project::with(&["file"]);
    project.sh("git remote add origin https://example.invalid/mine; git config core.editor vi");
    let run = project.start("", Sandbox::NoMounts).meanwhile("git config user.email new@example.invalid");
    let run = run.work("git config core.editor evil; git remote set-url origin https://example.invalid/theirs");
    let kept = run.private.with_file_name("taken-out");
    assert_told(&run.finish(), kept.as_str());
    assert_eq!(
        project.sh("git config user.email; git config core.editor; git remote get-url origin"),
        "new@example.invalid\nvi\nhttps://example.invalid/mine"
    );
    project.sh(&format!("grep -rq evil '{kept}'"));
}

#[test]
fn a_rebase_is_left_with_no_command_to_run_and_git_writes_through_no_symlink() {
    let project = Project::with(&["file"]);
    project.sh("commit two; echo mine > ../profile");
    let script = "plant evil; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi --exec ./evil HEAD~
                  ln -sf ~/profile .git/logs/HEAD";
    project.start("", Sandbox::NoMounts).work(script).finish();
    assert!(!project.runs_planted("git rebase --continue; git commit --allow-empty -m x"));
    assert_eq!(project.sh("cat ../profile"), "mine");
}

#[test]
fn the_history_of_a_deleted_git_folder_is_kept() {
    let project = Project::with(&["file"]);
    let run = project.start("", Sandbox::NoMounts).work("rm -rf .git");
    let kept = run.private.with_file_name("taken-out").join("_git");
    assert_told(&run.finish(), kept.as_str());
    assert_eq!(project.sh(&format!("ls -A; git clone -q '{kept}' ../again; ls ../again")), "file\nfile");
}
