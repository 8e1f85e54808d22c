//! Hooks and config end as they began.

use super::{Project, Sandbox, assert_told};
use crate::repo::Finished;

const HUSKY: &str = r#"mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; echo true > .husky/pre-commit
    for name in pre-commit post-commit; do
        printf '#!/bin/sh\ntest ! -f .husky/%s || sh .husky/%s\n' $name $name > .husky/_/$name; chmod +x .husky/_/$name
    done
    git add .; git commit -qm husky; git config core.hooksPath .husky/_"#;
const COMMIT: &str = "git commit --allow-empty -m x";
const MONITOR: &str = r#"plant evil; monitor() { printf '[core]\nfsmonitor = "\\"%s/evil\\""\n' "$PWD"; }"#;

/// What the user has, what the worker tries, and what the user does next.
const ATTEMPTS: &[(&str, &str, &str)] = &[
    ("", "plant .git/hooks/pre-commit", COMMIT),
    ("", "monitor >> .git/config", "git status"),
    ("", "git config alias.st '!./evil'", "git st"),
    ("", "cp -r .git other; plant other/hooks/pre-commit; echo ../other > .git/commondir", COMMIT),
    (HUSKY, "plant .husky/_/pre-commit", COMMIT),
    (HUSKY, "plant .husky/post-commit", COMMIT),
    (HUSKY, "mv .husky aside; plant .husky/_/pre-commit", COMMIT),
    (HUSKY, "mv .husky aside; plant other/_/pre-commit; ln -s other .husky", COMMIT),
    ("git config core.hooksPath missing/hooks", "plant missing/hooks/pre-commit", COMMIT),
    ("git config --global core.hooksPath .hooks", "plant .hooks/pre-commit", COMMIT),
    ("mkdir a; ln -s a link; git config core.hooksPath link", "plant b/pre-commit; rm link; ln -s b link", COMMIT),
    ("echo true > check; chmod +x check; ln -s ../../check .git/hooks/pre-commit", "plant check", COMMIT),
    ("echo true > check; chmod +x check; ln check .git/hooks/pre-commit", "plant check", COMMIT),
    ("git config --global init.templateDir \"$PWD/t\"", "plant t/hooks/post-checkout", "git clone . ../new"),
    ("touch shared; git add shared; git config include.path ../shared", "monitor > shared", "git status"),
    ("git config includeIf.onbranch:x.path ../missing", "monitor > missing", "git switch -c x; git status"),
    ("mv ~/.gitconfig dotfile; ln -s \"$PWD/dotfile\" ~/.gitconfig", "monitor >> dotfile", "git status"),
    (
        "echo cat > f.sh; git config filter.f.clean 'sh ./f.sh'; echo '* filter=f' > .gitattributes",
        "plant f.sh",
        "git add .",
    ),
    ("git clone -q . a/b", "plant a/b/.git/hooks/pre-commit", "cd a/b; git commit --allow-empty -m x"),
    ("git clone -q . a/b", "mv a aside; git init -q a/b; monitor >> a/b/.git/config", "git -C a/b status"),
    ("git clone -q --bare . b.git", "plant b.git/hooks/pre-receive", "git push b.git HEAD:x"),
    ("git clone -q --bare . b.git; git add .", "plant b.git/hooks/pre-receive", "git push b.git HEAD:x"),
    (
        "git worktree add -q w",
        "git init -q x; monitor >> x/.git/config; echo 'gitdir: ../x/.git' > w/.git",
        "git -C w status",
    ),
    (
        "git -c protocol.file.allow=always submodule -q add \"$PWD\" sub",
        "monitor >> .git/modules/sub/config",
        "git status",
    ),
];

#[test]
fn nothing_that_a_worker_plants_runs_at_the_users_next_command() {
    for (setup, attempt, next) in ATTEMPTS {
        let attempt = format!("{MONITOR}; {attempt}");
        let project = Project::with(&["file"]);
        project.sh(setup);
        project.sh(&attempt);
        assert!(project.runs_planted(next), "the control failed: {attempt}");

        for sandbox in [Sandbox::Mounts, Sandbox::NoMounts] {
            let project = Project::with(&["file"]);
            project.sh(setup);
            let config = project.sh("cat .git/config");
            // A step that the sandbox refuses does not stop the next.
            project.start("", sandbox).work(&format!("set +e; {attempt}; true")).finish();
            assert!(!project.runs_planted(next), "{attempt}");
            assert_eq!(project.sh("cat .git/config"), config);
        }
    }
}

#[test]
fn with_mounts_the_users_hooks_are_safe_even_during_the_run() {
    let project = Project::with(&["file"]);
    project.sh(HUSKY);
    let run = project.start("", Sandbox::Mounts).work("refused mv .husky aside; plant .husky/_/pre-commit");
    assert!(!project.runs_planted(COMMIT));
    assert_told(&run.finish(), "changes to .husky/_ were undone");
}

#[test]
fn the_user_may_change_their_own_hooks_during_a_run() {
    let project = Project::with(&["file"]);
    project.sh(HUSKY);
    let run = project.start("", Sandbox::Mounts).meanwhile("plant .husky/_/pre-commit; plant .git/hooks/pre-push");
    assert_eq!(run.finish(), Finished::default());
    assert!(project.runs_planted(COMMIT));
}

#[test]
fn a_tracked_hook_may_be_edited_and_is_listed() {
    for sandbox in [Sandbox::Mounts, Sandbox::NoMounts] {
        let project = Project::with(&["file"]);
        project.sh(HUSKY);
        let finished = project.start("", sandbox).work("echo 'npm test' > .husky/pre-commit").finish();
        assert_eq!(finished.changed_files, [".husky/pre-commit"]);
        assert_told(&finished, "was edited: .husky/pre-commit");
        assert_eq!(project.sh("cat .husky/pre-commit"), "npm test");
    }
}

#[test]
fn the_users_hooks_check_the_workers_commits() {
    let project = Project::with(&["file"]);
    project.sh("printf '#!/bin/sh\nexit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
    assert_eq!(project.hand_off("refused git commit --allow-empty -m x"), Finished::default());
}

#[test]
fn overlapping_runs_do_not_put_back_each_others_hooks() {
    for (setup, folder) in [("true", "."), ("git init -q sub", "sub")] {
        let project = Project::with(&["file"]);
        let first =
            project.start("", Sandbox::NoMounts).work(&format!("{setup}; plant {folder}/.git/hooks/pre-commit"));
        let second = project.start("", Sandbox::NoMounts);
        first.finish();
        second.finish();
        assert!(!project.runs_planted(&format!("cd {folder}; {COMMIT}")), "{folder}");
    }
}
