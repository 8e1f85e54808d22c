//! What a worker does with git reaches the user, and nothing of the user's is lost.

use super::{Project, Sandbox, assert_told, in_each_format, kept_ref};
use crate::repo::Finished;

#[test]
fn commits_branches_tags_stashes_and_staged_files_come_back() {
    in_each_format(|project| {
        let finished = project.hand_off(
            "commit one; git tag -a v1 -m v1; git switch -qc topic; commit two; git switch -q main; commit three
             git switch -q topic; git rebase -q main; echo wip > file; git stash -qm wip; git gc -q --prune=now
             echo staged > 'é \"odd\"'; git add .; git rm -q src/code; echo later > planned; git add -N planned",
        );
        assert_eq!(project.sh("git log --format=%s | xargs"), "two three one Add files");
        assert_eq!(
            project.sh("git branch --show-current; git describe main~; git stash list --format=%gs"),
            "topic\nv1\nOn topic: wip"
        );
        assert_eq!(
            project.sh("git -c core.quotePath=false status -s"),
            "D  src/code\nA  \"é \\\"odd\\\"\"\n?? planned"
        );
        project.sh("git fsck --strict; git stash show -p | grep -q wip");
        assert_told(&finished, "moved HEAD from branch main to branch topic");
        assert_told(&finished, "moved branch main from");
        assert_eq!(finished.notes.len(), 2, "{finished:?}");
    });
}

#[test]
fn what_the_worker_destroys_stays_with_the_user() {
    in_each_format(|project| {
        project.sh("git switch -qc side; commit side; git switch -q main; commit mine; echo wip > file; git stash -q");
        let before = project.sh("git rev-parse side stash main");
        let finished = project.hand_off(
            "git branch -qD side; git stash drop -q; git commit -q --amend -m amended; git replace HEAD HEAD~
             git reflog expire --expire=now --all; git gc -q --prune=now; refused rm -rf .git/borrowed/objects/*",
        );
        assert_eq!(project.sh(&format!("git rev-parse side stash {}", kept_ref(&finished))), before);
        assert_eq!(project.sh("git fsck; git replace -l; git log -1 --format=%s").lines().last(), Some("amended"));
        assert_eq!(project.sh("git replace -l"), "");
        assert_told(&finished, "deleted branch side, the stash");
    });
}

#[test]
fn a_run_that_only_looks_says_nothing_and_starts_no_git() {
    let mut project = Project::with(&["file"]);
    project.sh("plant ../bin/git; touch file");
    project.options.env.insert("PATH".into(), format!("{}/bin:/usr/bin:/bin", project.options.home).into());
    let index = project.sh("cksum .git/index");
    for sandbox in [Sandbox::Mounts, Sandbox::NoMounts] {
        let run = project.start("", sandbox);
        assert_eq!(project.sh("cksum .git/index; ls -A"), format!("{index}\n.git\nfile"));
        let run = run.work("PATH=${PATH#*:}; git status; git log; git diff; echo new > new; rm new");
        assert_eq!(run.finish(), Finished::default());
    }
}

#[test]
fn a_read_only_run_can_refresh_its_index_and_nothing_comes_back() {
    let project = Project::with(&["file"]);
    project.sh("touch file");
    let run = project.start("", Sandbox::ReadOnly).work("git update-index --refresh; git commit -q --allow-empty -m x");
    assert_eq!(run.finish(), Finished::default());
    assert_eq!(project.sh("git rev-list --count --all"), "1");
}

#[test]
fn the_user_can_commit_and_stage_during_a_run() {
    in_each_format(|project| {
        let run = project.start("", Sandbox::Mounts).work("commit theirs; echo worker > file; git add file");
        let run =
            run.meanwhile("commit mine; echo user > file; git add file; git config my.key 1; git gc -q --prune=now");
        let finished = run.work("git log -p >/dev/null").finish();
        assert_eq!(
            project.sh("git log -1 --format=%s; git show :file :theirs; git config my.key"),
            "mine\nuser\ntheirs\n1"
        );
        assert_eq!(project.git(&["log", "-1", "--format=%s", &kept_ref(&finished)]), "theirs");
        assert_told(&finished, "staged in file was not staged");
    });
}

#[test]
fn head_stays_where_the_user_committed_meanwhile() {
    let project = Project::with(&["file"]);
    let run = project.start("", Sandbox::Mounts).work("git switch -qc topic; commit theirs").meanwhile("commit mine");
    assert_told(&run.finish(), "Yours was left where it is");
    assert_eq!(project.sh("git branch --show-current; git log -1 --format=%s topic"), "main\ntheirs");
}

#[test]
fn git_works_in_every_layout() {
    let layouts = [
        ("", "src", "."),
        ("git worktree add -q ../tree", "../tree", "../tree"),
        ("git worktree add -q inner", "", "inner"),
        ("git init -q --separate-git-dir ../store", "", "."),
        ("git clone -q --shared . ../shared", "../shared", "../shared"),
        ("git clone -q --depth 1 \"file://$PWD\" ../shallow", "../shallow", "../shallow"),
        ("git init -q ../empty", "../empty", "../empty"),
        ("git switch -q --detach", "", "."),
        ("git update-index --split-index --index-version 4", "", "."),
        ("echo cache > .git/info/exclude; git clone -q . cache/deep/clone", "", "cache/deep/clone"),
        ("git clone -q . ../code/a; git clone -q . ../code/b", "../code", "../code/b"),
        (
            "git clone -q --bare . ../b/.bare; cd ../b; echo 'gitdir: ./.bare' > .git; git worktree add -q main",
            "../b",
            "../b/main",
        ),
    ];
    for (setup, cwd, checkout) in layouts {
        let project = Project::with(&["file", "src/code"]);
        project.sh(setup);
        let folder = if cwd == "src" { project.root.join(cwd) } else { project.root.join(checkout) };
        let finished = project.start(cwd, Sandbox::Mounts).work(&format!("cd '{folder}'; commit new")).finish();
        let state = project.sh(&format!("cd {checkout}; git fsck 2>&1; git log -1 --format=%s; git status -s"));
        assert_eq!(state, "new", "{setup}: {finished:?}");
        assert_eq!((finished.notes.len(), finished.changed_files.len()), (1, 0), "{setup}: {finished:?}");
    }
}

#[test]
fn submodules_work_from_the_top_and_from_a_subfolder() {
    let project = Project::with(&["src/code"]);
    project.add_submodule("vendor/library");
    project.hand_off("(cd vendor/library; commit patch); git commit -qam bump; git submodule update");
    assert_eq!(
        project.sh("git status -s; git log -1 --format=%s; git -C vendor/library log -1 --format=%s"),
        "bump\npatch"
    );
    assert_eq!(project.start("src", Sandbox::Mounts).output_of("git status -s 2>&1; commit more"), "");
}

#[test]
fn a_branch_that_is_checked_out_elsewhere_is_not_moved() {
    let project = Project::with(&["file"]);
    project.sh("git worktree add -q ../tree");
    let script = "refused git switch -q main; commit new; git update-ref refs/heads/main HEAD";
    let finished = project.start("../tree", Sandbox::Mounts).work(script).finish();
    assert_eq!(project.sh("git status -s; git rev-list --count main"), "1");
    assert_eq!(project.git(&["rev-parse", &kept_ref(&finished)]), project.git(&["rev-parse", "tree"]));
}

const CONFLICT: &str = "git switch -qc side; echo side > file; git commit -qam side; git switch -q main
                        echo main > file; git commit -qam main";

#[test]
fn the_worker_can_finish_the_users_merge_or_rebase() {
    for (begin, end) in [("merge", "commit -q --no-edit"), ("rebase", "-c core.editor=true rebase --continue")] {
        let project = Project::with(&["file"]);
        project.sh(&format!("{CONFLICT}; refused git {begin} side"));
        project.hand_off(&format!("echo both > file; git add file; git {end}"));
        project.sh("git merge-base --is-ancestor side main");
        assert_eq!(project.sh("git status"), "On branch main\nnothing to commit, working tree clean");
    }
}

#[test]
fn an_unfinished_merge_comes_back_but_no_list_of_commands() {
    let project = Project::with(&["file"]);
    project.sh(CONFLICT);
    assert_told(&project.hand_off("refused git merge side"), "left a merge unfinished");
    assert_eq!(project.sh("git status -s; git merge --abort"), "UU file");

    assert_told(&project.hand_off("plant ./evil; refused git rebase --exec ./evil side"), "left a rebase");
    assert!(!project.runs_planted("git checkout --theirs file; git add file; GIT_EDITOR=true git rebase --continue"));
}

#[test]
fn a_sparse_checkout_stays_sparse() {
    let project = Project::with(&["in/file", "out/file"]);
    project.sh("git switch -qc side; echo new > out/file; git commit -qam side; git switch -q main
                git sparse-checkout set --sparse-index in");
    project.hand_off("git merge -q side; commit in/new");
    assert_eq!(project.sh("git status -s; git ls-files -t"), "H in/file\nH in/new\nS out/file");
}

#[test]
fn the_workers_index_cannot_hide_an_edit() {
    let project = Project::with(&["file", "other"]);
    project.hand_off(
        "git update-index --assume-unchanged file; git update-index --skip-worktree other; commit new
         echo hidden | tee file other; test -z \"$(git status -s)\"",
    );
    assert_eq!(project.sh("git status -s"), " M file\n M other");
}

#[test]
fn forged_and_malformed_objects_stay_out_and_the_rest_comes_back() {
    let project = Project::with(&["file"]);
    let finished = project.hand_off(
        r#"path() { echo ".git/objects/$(echo "$1" | sed 's|..|&/|')"; }
        branch() { git branch "$1" "$(git commit-tree -m "$1" "$(printf "$2" | git mktree)")"; }
        evil=$(echo evil | git hash-object -w --stdin); good=$(echo good | git hash-object -w --stdin)
        branch forged "100644 blob $good\tname\n"; branch dotgit "100644 blob $evil\t.git\n"
        commit honest
        for id in $good $(git rev-parse HEAD:file); do mkdir -p "$(dirname "$(path $id)")"; cp -f "$(path $evil)" "$(path $id)"; done
        mkfifo .git/refs/heads/fifo .git/objects/pack/pack-1.idx 2>/dev/null || true; ln -s /dev/zero .git/refs/heads/link
        chmod 0 .git/refs/heads"#,
    );
    assert_eq!(project.sh("git fsck --strict --no-dangling 2>&1; git branch; git show HEAD:file"), "* main\nold");
    assert_eq!(project.sh("git log -1 --format=%s"), "honest");
    assert_told(&finished, "damaged or missing objects");
}

#[test]
fn many_objects_come_back_as_one_pack() {
    let project = Project::with(&["file"]);
    project.hand_off("for n in $(seq 120); do echo $n > $n; done; git add .; git commit -qm many");
    assert_eq!(project.sh("git fsck; git status -s; ls .git/objects/pack/*.pack | wc -l"), "1");
}

#[test]
fn large_files_come_back_if_they_are_what_their_name_says() {
    let project = Project::with(&["file"]);
    let store = r#"store() { id=$(echo "$1" | sha256sum | cut -c-64); to=.git/lfs/objects/$(echo $id | sed -E 's|(..)(..).*|\1/\2|')
                   mkdir -p $to; echo "$2" > $to/$id; }"#;
    project.sh(&format!("{store}; store old old"));
    project.hand_off(&format!(
        "{store}; grep -rq old .git/borrowed/lfs/objects; store new new; store old evil; store forged evil; commit x"
    ));
    assert_eq!(project.sh("cat .git/lfs/objects/*/*/* | sort | xargs"), "new old");
}

#[test]
fn the_stand_in_shows_no_secret_and_needs_no_signing_key() {
    let project = Project::with(&["file"]);
    project.sh("git remote add origin https://me:SECRET@example.invalid/app; git config credential.helper '!echo SECRET'
        git config http.https://example.invalid/.extraHeader 'AUTHORIZATION: basic SECRET'; git config commit.gpgSign true
        git config gpg.program false; git config user.email local@example.invalid
        GIT_REFLOG_ACTION='pull https://SECRET@example.invalid' git -c commit.gpgSign=false commit -q --allow-empty -m x");
    let script = "refused grep -r SECRET .git; commit new; git log -1 --format=%ae; git remote get-url origin";
    assert_eq!(
        project.start("", Sandbox::Mounts).output_of(script),
        "local@example.invalid\nhttps://example.invalid/app"
    );
}

#[test]
fn a_finish_that_was_killed_is_completed_by_the_next() {
    let project = Project::with(&["file"]);
    let run = project.start("", Sandbox::Mounts);
    let run = run.work("git commit -q --amend -m new; git switch -qc topic; commit two; echo wip > file; git stash -q");
    let first = run.finish();
    let state = "git for-each-ref; git stash list; git branch --show-current; git status -s";
    let expected = project.sh(state);
    // As if it had been killed after the last step, and after the branches alone.
    for undo in ["", "git symbolic-ref HEAD refs/heads/main; git read-tree HEAD; git stash drop -q"] {
        project.sh(undo);
        std::fs::remove_file(run.private.join("report.json")).unwrap();
        assert_eq!(run.finish(), first);
        assert_eq!(project.sh(state), expected);
    }
}

#[test]
fn bringing_work_back_runs_no_hook_or_filter_of_the_users() {
    let project = Project::with(&["file"]);
    project.sh("plant .git/hooks/reference-transaction; plant .git/hooks/post-index-change; plant ../filter
                git config filter.x.clean ~/filter; echo '* filter=x' > .gitattributes; touch -d tomorrow file
                git add file; rm ~/ran");
    project.hand_off("rm .git/hooks/*; git config --unset filter.x.clean; commit new");
    assert_eq!(project.sh("git log -1 --format=%s"), "new");
}

#[test]
fn a_submodule_can_be_checked_out_again() {
    let project = Project::with(&["file"]);
    project.add_submodule("library");
    project.sh("git submodule -q deinit library");
    project.hand_off("git submodule -q update --init; cd library; commit patch");
    assert_eq!(project.sh("git -C library log -1 --format=%s"), "patch");
}

#[test]
fn a_source_folder_that_looks_like_a_git_folder_is_not_hidden() {
    let project = Project::with(&["src/code"]);
    project.sh("for folder in . src; do mkdir $folder/objects $folder/refs; touch $folder/HEAD; done");
    assert_eq!(project.start("", Sandbox::Mounts).output_of("cat src/code"), "old");
}

#[test]
fn a_repository_that_the_worker_deletes_keeps_its_history() {
    let project = Project::with(&["file"]);
    project.nest("vendor/library");
    let finished = project.hand_off("refused rm -rf vendor");
    assert_eq!(
        finished.notes,
        ["The worker tried to delete vendor/library/.git. It is still there, with its history."]
    );
    assert_eq!(project.sh("git -C vendor/library show HEAD:inner"), "old");
}
