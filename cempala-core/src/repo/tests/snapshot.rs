use super::*;
use crate::repo::index::Index;

#[test]
fn lists_what_the_run_changed_and_not_what_was_dirty() {
    let project = Project::with(&["clean", "edited", "deleted", "dirty", "dirty again", "reverted", "moved/ü", "kind"]);
    for file in ["dirty", "dirty again", "reverted", "untracked", "untracked deleted"] {
        project.write(file, "one");
    }
    let changes = project.changes(|| {
        for file in ["edited", "dirty again", "new/deep/file"] {
            project.write(file, "two");
        }
        for file in ["deleted", "untracked deleted", "kind"] {
            fs::remove_file(project.root.join(file)).unwrap();
        }
        project.write("kind/now a folder", "");
        project.git(&["checkout", "reverted"]);
        fs::rename(project.root.join("moved"), project.root.join("there")).unwrap();
    });
    let expected =
        "deleted|dirty again|edited|kind|kind/now a folder|moved/ü|new/deep/file|reverted|there/ü|untracked deleted";
    assert_eq!(changes.join("|"), expected);
}

#[test]
fn committed_changes_count_but_committing_alone_does_not() {
    let project = Project::empty(&[]);
    project.write("written before", "old");
    project.write(".gitignore", "out/");
    project.write("out/built before", "old");
    let_the_clock_tick();
    assert_eq!(project.changes(|| project.commit(&["a", "out/forced"])), ["a", "out/forced"]);
}

#[test]
fn the_same_content_is_no_change() {
    let project = Project::with(&["clean", "dirty"]);
    project.write("dirty", "edit");
    project.write("untracked", "new");
    let changes = project.changes(|| {
        project.write("clean", "old");
        project.git(&["stash", "--include-untracked"]);
        project.git(&["stash", "pop"]);
    });
    assert_eq!(changes, NONE);
}

#[test]
fn same_size_edits_in_quick_succession_count() {
    let project = Project::with(&["a"]);
    for round in 0..10 {
        project.write("a", format!("{round}-a"));
        assert_eq!(project.changes(|| project.write("a", format!("{round}-b"))), ["a"]);
    }
}

#[cfg(unix)]
#[test]
fn what_is_written_while_the_first_scan_runs_counts() {
    let project = Project::with(&["edited", "left"]);
    let scanner = Scanner::of(&project.root, &project.options);
    let_the_clock_tick();
    project.write_all(&["edited", "made"], "new");
    assert_eq!(project.snapshot_of(scanner).0.changed_files().unwrap(), ["edited", "made"]);
}

#[test]
fn ignore_rules_agree_with_git() {
    let project = Project::with(&["sub/keep"]);
    project.write(
        ".gitignore",
        "\u{feff}*.log\r\n!keep.log\r\n/top\r\nbuild/\r\n**/gen/*.c\r\n{a,b}\r\n\\#x\r\n!wanted.own\r\n",
    );
    project.write("sub/.gitignore", "!sub.log\n/local\n");
    project.write(".git/info/exclude", "private\n");
    project.write("../my ignores", "*.own\n");
    project.write("../more", "[Core] excludesFile = \"~/my ignores\" # mine\n");
    project.git(&["config", "--global", "include.path", "more"]);
    project.commit(&[]);
    let files = "a.log keep.log top sub/top build/x build/keep.log sub/build sub/gen/a.c sub/gen/b/a.c a {a,b} #x \
                 sub/sub.log sub/b.log sub/local local private x.own wanted.own";
    let changes = project.changes(|| files.split(' ').for_each(|file| project.write(file, "")));
    assert_eq!(changes.join("\n"), project.git(&["ls-files", "--others", "--exclude-standard"]));
    assert_eq!(changes.len(), 8);
}

#[test]
fn every_form_of_index_gives_the_tracked_files() {
    let forms: [(&[&str], &[&str]); 5] = [
        (&[], &["update-index", "--index-version=2"]),
        (&[], &["add", "--intent-to-add", "later"]),
        (&[], &["update-index", "--index-version=4"]),
        (&[], &["update-index", "--split-index"]),
        (&["--object-format=sha256"], &["status"]),
    ];
    for (init_flags, convert) in forms {
        let project = Project::empty(init_flags);
        let long = format!("out/{}", "x".repeat(140));
        project.write(".gitignore", "out/\n*.log");
        project.commit(&["a.log", &long, "out/y/z"]);
        project.write("later", "");
        project.git(convert);
        let files = ["a.log", "b.log", &long, "out/new", "out/y/z"];
        let changes = project.changes(|| project.write_all(&files, "new"));
        assert_eq!(changes, ["a.log", &long, "out/y/z"], "{convert:?}");
    }
}

#[test]
fn the_index_knows_a_clean_file_too_big_to_read_beforehand() {
    let project = Project::empty(&[]);
    project.write("big", vec![1; 2 << 20]);
    let_the_clock_tick();
    project.commit(&[]);
    assert_eq!(project.changes(|| project.write("big", vec![1; 2 << 20])), NONE);
    assert_eq!(project.changes(|| project.write("big", vec![2; 2 << 20])), ["big"]);
}

#[test]
fn a_damaged_index_is_read_as_far_as_it_goes() {
    let project = Project::with(&["a", "ab/c"]);
    for version in ["--index-version=4", "--index-version=2"] {
        project.git(&["update-index", version]);
        let whole = fs::read(project.root.join(".git/index")).unwrap();
        let read = |bytes: &[u8]| {
            project.write("index", bytes);
            Index::read(&project.root, false).get(b"a").is_some()
        };
        for at in 0..whole.len() {
            let damaged = [&whole[..at], &[0xff; 12], &whole[at..]].concat();
            let survived = [read(&whole[..at]), read(&damaged)];
            assert!(at < 90 || survived == [true; 2]);
        }
    }
}

#[test]
fn only_the_given_folder_is_looked_at() {
    let project = Project::with(&["a", "sub/b", "sub/out/tracked", "subway/c"]);
    project.write(".gitignore", "*.log\nout/\ncache/");
    let files = ["a", "sub/b", "sub/x.log", "subway/c", "sub/out/tracked", "sub/out/new", "cache/x"];
    assert_eq!(project.changes_in("sub", || project.write_all(&files, "1")), ["sub/b", "sub/out/tracked"]);
    assert_eq!(project.changes_in("sub/out", || project.write_all(&files, "2")), ["sub/out/tracked"]);
    assert_eq!(project.changes_in("subway", || fs::remove_dir_all(project.root.join("subway"))), ["subway/c"]);
    assert_eq!(project.changes_in("cache", || project.write_all(&files, "3")), ["x"]);
}

#[test]
fn files_in_submodules_and_nested_repositories_count() {
    let project = Project::with(&["a"]);
    project.add_submodule("vendor");
    project.write(".gitignore", "vendor");
    project.write("vendor/.gitignore", "inner\nout");
    let changes = project.changes(|| {
        project.write_all(&["vendor/inner", "vendor/out", "vendor/new"], "new");
        project.nest("cloned");
        project.write("cloned/.git/info/exclude", "*");
        project.write("cloned/untracked", "");
    });
    assert_eq!(changes, ["cloned/inner", "cloned/untracked", "vendor/inner", "vendor/new"]);
}

#[test]
fn a_changed_gitignore_is_listed_and_hides_no_existing_file() {
    let project = Project::with(&["a"]);
    project.write(".gitignore", "out");
    project.write_all(&["untracked/edited", "untracked/left", "out/left"], "old");
    let_the_clock_tick();
    let changes = project.changes(|| {
        project.write(".gitignore", "untracked");
        project.write("cache/.gitignore", "*");
        project.write_all(&["untracked/edited", "cache/x", "out/new"], "new");
    });
    assert_eq!(changes, [".gitignore", "cache/.gitignore", "out/new", "untracked/edited"]);
}
