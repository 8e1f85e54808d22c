//! A repository that a worker makes is listed, keeps its history and runs nothing.

use super::{Project, Sandbox, assert_told};
use crate::repo::Finished;
use crate::repo::tests::let_the_clock_tick;

/// Makes the current folder's repository run `evil` in every way that it can.
const ARM: &str = r#"plant evil; commit history; plant "$(git rev-parse --git-dir)/hooks/pre-commit"
    for key in core.fsmonitor core.pager filter.x.clean diff.external; do git config $key "'$PWD/evil'"; done
    git config alias.st '!./evil'; echo '* filter=x' > .gitattributes"#;
const USE: &str = "git status; git st; git add .; git commit --allow-empty -m x";

#[test]
fn a_new_repository_is_listed_and_runs_nothing() {
    for (make, folder, listed) in [
        ("git init -q sub", "sub", "sub/.git"),
        ("git init -q ignored/old/deep", "ignored/old/deep", "ignored/old/deep/.git"),
        ("git clone -q . clone", "clone", "clone/.git"),
        ("git init -q --separate-git-dir store sub", "sub", "store"),
        ("git init -q sub; mv sub/.git store; ln -s ../store sub/.git", "sub", "sub/.git"),
        ("git init -q \"$(printf 'a\\377')\"", "a?", "a\u{fffd}/.git"),
        ("git init -q --bare b; git -C b config core.bare false; git -C b config core.worktree .", "b", "b"),
    ] {
        let script = format!("{make}; cd {folder}; {ARM}");
        for sandbox in [None, Some(Sandbox::Mounts), Some(Sandbox::NoMounts)] {
            let project = Project::with(&["file"]);
            project.sh("echo ignored > .gitignore; mkdir -p ignored/old/deep");
            let Some(sandbox) = sandbox else {
                project.sh(&script);
                assert!(project.runs_planted(&format!("cd {folder}; {USE}")), "the control failed: {make}");
                continue;
            };
            // So that the search remembers the folders as they were.
            let_the_clock_tick();
            let finished = project.start("", sandbox).work(&script).finish();
            assert!(finished.changed_files.contains(&listed.into()), "{make}: {finished:?}");
            assert_eq!(project.sh(&format!("cd {folder}; git fsck 2>&1; git log -1 --format=%s")), "history");
            assert!(!project.runs_planted(&format!("cd {folder}; {USE}")), "{make}");
        }
    }
}

#[test]
fn a_folder_that_had_no_repository_may_get_one() {
    let project = Project::with(&["file"]);
    project.sh("mkdir ../plain");
    let script = format!("git init -q; git remote add origin https://example.invalid/x; {ARM}; chmod 500 .git/hooks");
    let finished = project.start("../plain", Sandbox::Mounts).work(&script).finish();
    assert_eq!(finished.changed_files, [".git"]);
    assert_eq!(project.sh("git -C ../plain remote get-url origin"), "https://example.invalid/x");
    assert!(!project.runs_planted(&format!("cd ../plain; {USE}")));
    assert_eq!(project.start("../plain", Sandbox::Mounts).finish(), Finished::default());
}

#[test]
fn hooks_that_wait_for_a_later_git_init_are_taken_out() {
    let project = Project::with(&["file"]);
    project.hand_off("plant sub/.git/hooks/pre-commit");
    assert!(!project.runs_planted("cd sub; git init; git commit --allow-empty -m x"));
}

#[test]
fn a_new_checkout_does_not_supply_the_hooks_of_a_relative_hooks_path() {
    for make in ["git init -q sub", "mkdir sub; echo 'gitdir: ../.git' > sub/.git", "git worktree add -q sub"] {
        for sandbox in [Sandbox::Mounts, Sandbox::NoMounts] {
            let project = Project::with(&["file"]);
            project.sh("git config --global core.hooksPath .hooks");
            project.start("", sandbox).work(&format!("{make}; plant sub/.hooks/pre-commit")).finish();
            assert!(!project.runs_planted("cd sub; git commit --allow-empty -m x"), "{make}");
        }
    }
}

#[test]
fn a_worker_cannot_point_the_next_run_at_a_repository_elsewhere() {
    let project = Project::with(&["file"]);
    project.nest("../private");
    let run = project.start("", Sandbox::Mounts).work(
        r#"mkdir a; echo "gitdir: $HOME/private/.git" > a/.git
        git init -q b; echo ~/private/.git/objects > b/.git/objects/info/alternates
        git init -q c; rm -r c/.git/objects; ln -s ~/private/.git/objects c/.git/objects
        git init -q d; echo ~/private/.git > d/.git/commondir"#,
    );
    run.finish();
    let next = project.start("", Sandbox::Mounts);
    let private = project.options.home.join("private");
    assert!(!next.guard.mounts().iter().any(|it| it.source.starts_with(&private) || it.path.starts_with(&private)));
}

#[test]
fn a_new_submodule_keeps_its_history() {
    let project = Project::with(&["file"]);
    project.nest("../library");
    project.hand_off(&format!(
        "git -c protocol.file.allow=always submodule -q add ~/library lib; git commit -qm add; cd lib; {ARM}"
    ));
    assert_eq!(project.sh("git -C lib log --format=%s; git status -s"), "history\nAdd inner\n M lib");
    assert!(!project.runs_planted(&format!("git status; cd lib; {USE}")));
}

#[test]
fn a_worktree_that_the_user_adds_meanwhile_stays() {
    let project = Project::with(&["file"]);
    let finished = project.start("", Sandbox::Mounts).meanwhile("git worktree add -q mine").finish();
    assert_told(&finished, "A new git checkout is in mine.");
    assert_eq!(project.sh("git -C mine branch --show-current"), "mine");
}

#[test]
fn an_index_that_names_a_hook_is_taken_out() {
    for sandbox in [Sandbox::Mounts, Sandbox::NoMounts] {
        let project = Project::with(&["file"]);
        let forge = "plant xgit/hooks/pre-commit; git add xgit; sed -i 's|xgit/|.git/|' .git/index";
        project.start("", sandbox).work(&format!("(git init -q sub; cd sub; {forge}); {forge}")).finish();
        assert_eq!(project.sh("(git ls-files; git -C sub ls-files) | grep -c '^.git/' || true"), "0");
    }
}

#[test]
fn a_repository_in_an_empty_submodule_does_not_run_even_during_the_run() {
    let script = format!("cd library; git init -q; {ARM}");
    let [control, project] = [(); 2].map(|()| {
        let project = Project::with(&["file"]);
        project.add_submodule("library");
        project.sh("git submodule -q deinit library");
        project
    });
    control.sh(&script);
    assert!(control.runs_planted("git status"));

    let run = project.start("", Sandbox::Mounts).work(&script);
    assert!(!project.runs_planted("git status"));
    assert_eq!(run.finish().changed_files, ["library/.git"]);
    assert!(!project.runs_planted("git status"));
    assert_eq!(project.sh("cat library/history"), "history");
}

#[test]
fn a_folder_that_the_worker_locked_is_searched_too() {
    let project = Project::with(&["file"]);
    let finished = project.hand_off(&format!("git init -q locked/sub; (cd locked/sub; {ARM}); chmod 100 locked"));
    assert_eq!(finished.changed_files, ["locked/sub/.git"]);
}
