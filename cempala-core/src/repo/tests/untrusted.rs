//! What a worker may leave in a repository.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

impl Project {
    /// Writes a program that leaves `~/ran`, and passes its input on.
    fn tripwire(&self, path: &str) -> Utf8PathBuf {
        self.write(path, format!("#!/bin/sh\necho \"$0\" >> '{}/ran'\nexec /bin/cat\n", self.options.home));
        fs::set_permissions(self.root.join(path), PermissionsExt::from_mode(0o755)).unwrap();
        resolve(&self.root.join(path))
    }

    fn tripped(&self) -> String {
        fs::read_to_string(self.options.home.join("ran")).unwrap_or_default()
    }

    fn fifo(&self, path: &str) {
        let _may_be_absent = fs::remove_file(self.root.join(path));
        assert!(Command::new("mkfifo").arg(self.root.join(path)).status().unwrap().success());
    }
}

#[test]
fn git_tricks_hide_no_edit() {
    let project = Project::with(&["assumed", "backdated", "skipped", "untracked now"]);
    project.git(&["update-index", "--assume-unchanged", "assumed"]);
    let backdated = project.root.join("backdated");
    let modified = backdated.metadata().unwrap().modified().unwrap();
    let changes = project.changes(|| {
        project.git(&["update-index", "--skip-worktree", "skipped"]);
        project.git(&["rm", "--cached", "untracked now"]);
        project.write(".git/info/exclude", "*");
        project.write("../.config/git/ignore", "*");
        project.git(&["config", "core.worktree", "/nowhere"]);
        project.write_all(&["assumed", "backdated", "excluded", "skipped", "untracked now"], "new");
        fs::File::open(&backdated).unwrap().set_modified(modified).unwrap();
    });
    assert_eq!(changes, ["assumed", "backdated", "excluded", "skipped", "untracked now"]);
}

#[test]
fn nothing_that_a_repository_names_is_run() {
    let mut project = Project::with(&["a", "b", "c"]);
    project.add_submodule("vendor");
    project.write(".gitattributes", "a filter=one\nb filter=Two=2\nc filter=late diff=x");
    project.commit(&[]);
    let wire = project.tripwire("../wire");
    for hook in ["post-checkout", "reference-transaction", "post-index-change"] {
        project.tripwire(&format!(".git/hooks/{hook}"));
    }
    for key in ["core.fsmonitor", "filter.one.smudge", "filter.one.clean", "filter.Two=2.smudge", "hook.x.command"] {
        project.git(&["config", key, wire.as_str()]);
        project.git(&["-C", "vendor", "config", key, wire.as_str()]);
    }
    project.git(&["config", "hook.x.event", "reference-transaction"]);
    project.git(&["config", "submodule.recurse", "true"]);
    // In force only inside the new worktree.
    project.git(&["config", "includeIf.onbranch:cempala/**.path", "late"]);
    project.write(".git/late", format!("[filter \"late\"]\nsmudge = {wire}\nclean = {wire}\n"));
    project.tripwire("bin/git");
    let real_path = project.options.var("PATH").unwrap().to_owned();
    project.options.env.insert("PATH".into(), format!("bin::{}/bin:{real_path}", project.root).into());

    assert_eq!(project.changes(|| project.write("a", "new")), ["a"]);
    let (worktree, notes) = project.worktree("", "12345678");
    assert_eq!(fs::read_to_string(worktree.path.join("c")).unwrap(), "old");
    assert!(notes.is_empty() && worktree.path.join("vendor/inner").exists(), "{notes:?}");
    worktree.remove(&project.root, &project.options).unwrap();
    project.scratch_copy(&project.root, "HEAD").unwrap();
    assert!(!worktree.path.exists());
    assert_eq!(project.tripped(), "");

    project.options.env.insert("PATH".into(), real_path.into());
    project.git(&["worktree", "add", "-b", "cempala/control", "../control"]);
    assert!(project.tripped().contains("post-checkout") && project.tripped().contains("wire"));
}

#[test]
fn a_partial_clone_fetches_nothing() {
    let project = Project::with(&["a"]);
    let blob = project.git(&["rev-parse", "HEAD:a"]);
    fs::remove_file(project.root.join(".git/objects").join(&blob[..2]).join(&blob[2..])).unwrap();
    let wire = project.tripwire("../wire");
    for (key, value) in [("promisor", "true"), ("url", project.root.as_str()), ("uploadpack", wire.as_str())] {
        project.git(&["config", &format!("remote.origin.{key}"), value]);
    }
    let (worktree, _) = project.worktree("", "12345678");
    assert_eq!(fs::read_to_string(worktree.path.join("a")).unwrap(), "old");
    project.write("a", "new");
    let commit = project.git(&["rev-parse", "HEAD"]);
    let refusal = project.scratch_copy(&project.root, &commit).unwrap_err();
    assert!(refusal.to_string().contains(&blob), "{refusal}");
    assert_eq!(project.tripped(), "");
}

#[test]
fn fifos_do_not_hang_a_scan() {
    let project = Project::with(&["a", "sub/b"]);
    let changes = project.changes(|| {
        for path in
            ["a", "pipe", ".gitignore", "sub/.git", ".git/index", ".git/config", ".git/info/exclude", ".git/HEAD"]
        {
            project.fifo(path);
        }
    });
    assert_eq!(changes, ["a"]);
    assert_eq!(project.changes(|| project.write("sub/b", "new")), ["sub/b"]);
}

#[test]
fn a_replaced_git_folder_changes_nothing() {
    let project = Project::with(&["a", "b"]);
    let changes = project.changes(|| {
        fs::remove_dir_all(project.root.join(".git")).unwrap();
        project.write(".git", "gitdir: ../elsewhere");
        project.write("a", "new");
    });
    assert_eq!(changes, ["a"]);
}

#[test]
fn symlinks_are_files_and_are_not_followed() {
    let project = Project::with(&["sub/a", "cwd/b", "script"]);
    project.write("../outside/secret", "old");
    symlink("../outside/secret", project.root.join("link")).unwrap();
    let swap = |folder: &str| {
        fs::remove_dir_all(project.root.join(folder)).unwrap();
        symlink("../outside", project.root.join(folder)).unwrap();
    };
    let changes = project.changes(|| {
        project.write("../outside/secret", "new");
        swap("sub");
        fs::set_permissions(project.root.join("script"), PermissionsExt::from_mode(0o755)).unwrap();
    });
    assert_eq!(changes, ["script", "sub", "sub/a"]);

    let mut snapshot = project.snapshot("cwd");
    swap("cwd");
    assert!(snapshot.changed_files().unwrap_err().contains("symlink"));
}

#[test]
fn a_committed_symlink_does_not_lead_a_copy_elsewhere() {
    let project = Project::empty(&[]);
    symlink(&project.options.home, project.root.join("sub")).unwrap();
    project.commit(&[]);
    fs::remove_file(project.root.join("sub")).unwrap();
    project.write("sub/deep/a", "");
    let folder = project.root.join("sub/deep");
    let commit = project.git(&["rev-parse", "HEAD"]);
    let refusal = project.scratch_copy(&folder, &commit).unwrap_err();
    assert!(refusal.to_string().contains("symlink"), "{refusal}");
    assert!(!project.options.home.join("deep").exists());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a file system that takes any bytes as a name")]
fn a_name_that_is_not_utf8_is_listed() {
    let project = Project::empty(&[]);
    let path = project.root.as_std_path().join(OsStr::from_bytes(b"caf\xe9"));
    assert_eq!(project.changes(|| fs::write(path, "").unwrap()), ["caf\u{fffd}"]);
}

#[test]
fn a_folder_that_cannot_be_listed_is_named() {
    let project = Project::empty(&[]);
    let (name, outer, inner) = ("d".repeat(200), project.root.join("outer"), project.root.join("inner"));
    let changes = project.changes(|| {
        // Built from the inside out, to a path longer than the system takes. Unlike a mode, that stops root too.
        project.write("inner/file", "");
        for _ in 0..25 {
            fs::create_dir(&outer).unwrap();
            fs::rename(&inner, outer.join(&name)).unwrap();
            fs::rename(&outer, &inner).unwrap();
        }
    });
    assert!(matches!(&changes[..], [folder] if folder.starts_with("inner/ddd") && folder.ends_with("d/")));
}

#[test]
fn a_pattern_made_to_backtrack_does_not_hang_a_scan() {
    let project = Project::empty(&[]);
    let file = format!("{}{}", "a/".repeat(40), "a".repeat(100));
    let changes = project.changes(|| {
        project.write(
            ".gitignore",
            [("*a", 30), ("**a", 30), ("**/", 30), ("**/a/", 20), ("*a*/", 30), ("**\\/", 30)]
                .map(|(part, times)| part.repeat(times) + "b\n")
                .concat(),
        );
        project.write(&file, "");
    });
    assert_eq!(changes, [".gitignore", &file]);
}
