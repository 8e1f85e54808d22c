use super::*;
use crate::agents::project_folders;
use crate::repo::Sharing;

#[test]
fn a_worktree_starts_from_the_working_state_and_leaves_the_original_alone() {
    let project = Project::with(&["src/a", "b"]);
    project.write("src/a", "uncommitted");
    let index = fs::read(project.root.join(".git/index")).unwrap();
    let planned = Worktree::plan(&project.root.join("src"), "0123abcd-ffff", &project.options).unwrap();
    let path = project.options.home.join(".cempala-worktrees/my project-0123abcd");
    assert_eq!(planned, Worktree { cwd: path.join("src"), path, branch: "cempala/0123abcd".into() });
    assert!(!planned.path.parent().unwrap().exists() && !project.options.state_dir.exists());

    let notes = planned.create(&project.root.join("src"), &project_folders(), &project.options).unwrap();
    assert_eq!(notes, NONE);
    assert_eq!(fs::read_to_string(planned.cwd.join("a")).unwrap(), "uncommitted");
    assert_eq!(project.git(&["-C", planned.path.as_str(), "status", "-sb"]), "## cempala/0123abcd\n M src/a");
    assert_eq!(Worktree::of_task(&planned.cwd, &project.options).as_ref(), Some(&planned));
    assert_eq!(Worktree::of_task(&project.root, &project.options), None);
    assert_eq!(fs::read_to_string(project.root.join("src/a")).unwrap(), "uncommitted");
    assert_eq!(fs::read(project.root.join(".git/index")).unwrap(), index);

    let from_a_worktree = Worktree::plan(&planned.path, "99999999", &project.options).unwrap();
    assert_eq!(from_a_worktree.path.file_name(), Some("my project-99999999"));
}

#[test]
fn several_are_made_at_once_and_each_lists_its_own_files() {
    let project = &Project::with(&["a"]);
    std::thread::scope(|scope| {
        for number in 0..8 {
            scope.spawn(move || {
                let name = format!("task{number}");
                let (worktree, notes) = project.worktree("", &name);
                assert_eq!(notes, NONE);
                assert_eq!(project.changes_in(&worktree.cwd, || project.write(worktree.cwd.join(&name), "")), [name]);
            });
        }
    });
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 9);
}

#[test]
fn refusals_name_the_cause() {
    let project = Project::empty(&[]);
    let refusal = |folder: &Utf8Path, id| Worktree::plan(folder, id, &project.options).unwrap_err();
    for (folder, cause) in [(&project.options.home, "not in a git repository"), (&project.root, "no commit yet")] {
        let error = refusal(folder, "12345678");
        assert_eq!(error.code(), "invalid_input");
        assert!(error.to_string().contains(cause) && error.to_string().contains(folder.as_str()), "{error}");
    }
    project.commit(&["a"]);
    assert_eq!(refusal(&project.root, "../../xy").code(), "invalid_input");

    let (worktree, _) = project.worktree("", "12345678");
    assert_eq!(refusal(&project.root, "12345678-2").code(), "conflict");
    assert_eq!(worktree.create(&project.root, &project_folders(), &project.options).unwrap_err().code(), "conflict");
    assert!(worktree.path.join("a").exists());
}

#[test]
fn line_endings_sparseness_and_object_format_carry_over() {
    let project = Project::empty(&["--object-format=sha256"]);
    project.write("kept/a", "line\n");
    project.commit(&["left out/b"]);
    project.git(&["config", "--global", "core.autocrlf", "true"]);
    project.git(&["sparse-checkout", "set", "kept"]);
    fs::remove_file(project.root.join("kept/a")).unwrap();
    project.git(&["checkout", "kept/a"]);
    let (worktree, notes) = project.worktree("", "12345678");
    assert_eq!(fs::read_to_string(worktree.path.join("kept/a")).unwrap(), "line\r\n");
    assert!(!worktree.path.join("left out").exists());
    assert_eq!(project.git(&["-C", worktree.path.as_str(), "status", "--short"]), "");
    assert_eq!(notes, NONE);
    worktree.remove(&project.root, &project.options).unwrap();
    assert!(!worktree.path.exists());
}

impl Project {
    /// With every kind of uncommitted work, a submodule with some of its own, and a repository that is not tracked.
    fn in_mid_work() -> Self {
        let project = Self::empty(&[]);
        project.write(".gitignore", ".env\n/dist\n/node_modules\n");
        project.commit(&["clean", "edited", "staged", "both", "deleted", "moved"]);
        project.add_submodule("vendor/lib");
        project.nest("cloned");
        project.write_all(&["staged", "both", "added"], "staged");
        project.git(&["add", "staged", "both", "added"]);
        project.git(&["mv", "moved", "renamed"]);
        project.write_all(&["edited", "both", "new/ü x", "promised", "vendor/lib/inner", ".env", "dist/a"], "new");
        project.git(&["add", "--intent-to-add", "promised"]);
        fs::remove_file(project.root.join("deleted")).unwrap();
        project
    }

    /// All that git can tell of the work in a checkout.
    fn work_in(&self, root: &Utf8Path) -> Vec<String> {
        let commands: [&[&str]; 5] = [
            &["status", "--porcelain=2", "--ignored"],
            &["diff", "--submodule=diff"],
            &["diff", "--cached"],
            &["-C", "vendor/lib", "log", "--format=%H"],
            &["-C", "cloned", "log", "--format=%H"],
        ];
        commands.map(|command| self.git(&[&["--no-optional-locks", "-C", root.as_str()], command].concat())).into()
    }

    fn git_files(&self) -> Vec<(std::path::PathBuf, Option<Vec<u8>>)> {
        let mut files = Vec::new();
        let mut waiting = vec![self.root.join(".git").into_std_path_buf()];
        while let Some(path) = waiting.pop() {
            waiting.extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
            files.push((path.clone(), fs::read(path).ok()));
        }
        files.retain(|(_, content)| content.is_some());
        files.sort();
        files
    }

    fn leftovers(&self) -> usize {
        let folders = [self.options.home.join(".cempala-worktrees"), self.options.state_dir.join("worktree-layers")];
        folders.iter().flat_map(|folder| folder.read_dir().unwrap()).count()
    }
}

#[test]
fn git_sees_the_same_work_in_a_worktree_and_removal_leaves_no_trace() {
    let project = Project::in_mid_work();
    let before = project.git_files();
    let (worktree, notes) = project.worktree("new", "12345678");
    assert_eq!(notes, NONE);
    assert_eq!(project.work_in(&worktree.path), project.work_in(&project.root));
    assert_eq!(fs::read_to_string(worktree.path.join(".env")).unwrap(), "new");
    project.git(&["-C", worktree.path.as_str(), "fsck"]);

    for _ in 0..2 {
        worktree.remove(&project.root, &project.options).unwrap();
        assert_eq!(project.leftovers(), 0);
    }
    let names =
        |files: Vec<(std::path::PathBuf, _)>| files.into_iter().filter(|(path, _)| !path.ends_with("packed-refs"));
    assert!(names(project.git_files()).eq(names(before)));
}

#[test]
fn a_filtered_file_is_as_the_checkout_has_it_and_git_need_not_read_it() {
    let project = Project::empty(&[]);
    project.git(&["config", "filter.shout.clean", "tr a-z A-Z"]);
    project.write(".gitattributes", "large filter=shout");
    project.write("large", "content");
    // Git reads a file again if it is no older than the index.
    let file = fs::File::options().write(true).open(project.root.join("large")).unwrap();
    file.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(60)).unwrap();
    let_the_clock_tick();
    project.git(&["add", "."]);
    project.git(&["commit", "-m", "Add a filtered file"]);
    project.git(&["config", "filter.shout.clean", "false"]);
    project.git(&["config", "filter.shout.required", "true"]);
    let (worktree, _) = project.worktree("", "12345678");
    assert_eq!(fs::read_to_string(worktree.path.join("large")).unwrap(), "content");
    assert_eq!(project.git(&["show", "HEAD:large"]), "CONTENT");
    assert_eq!(project.git(&["-C", worktree.path.as_str(), "status", "--short"]), "");
}

#[test]
fn removal_takes_commits_and_finishes_what_a_kill_left() {
    let project = Project::with(&["a"]);
    let (worktree, _) = project.worktree("", "12345678");
    project.git(&["-C", worktree.path.as_str(), "commit", "--allow-empty", "-m", "Work"]);
    fs::remove_file(worktree.path.join(".git")).unwrap();
    let record = fs::read_dir(project.root.join(".git/worktrees")).unwrap().next().unwrap().unwrap().path();
    fs::remove_file(record.join("HEAD")).unwrap();
    let (kept, _) = project.worktree("", "87654321");

    worktree.remove(&project.root, &project.options).unwrap();
    assert!(!worktree.path.exists() && !record.exists());
    assert_eq!(project.git(&["branch", "--format=%(refname:short)"]), "cempala/87654321\nmain");

    project.git(&["switch", "--ignore-other-worktrees", &kept.branch]);
    kept.remove(&project.root, &project.options).unwrap();
    assert_eq!(project.git(&["log", "--format=%s"]), "Add files");
}

#[test]
fn a_large_ignored_folder_is_cloned_or_shared_and_passed_on() {
    let project = Project::in_mid_work();
    (0..600).for_each(|number| project.write(format!("node_modules/{number}"), "x"));
    let (worktree, _) = project.worktree("", "12345678");
    let copy = project.scratch_copy(&worktree.path, "HEAD").unwrap();
    for root in [&worktree.path, &copy.path] {
        let sharing = Sharing::of(root, &project.options).unwrap();
        let sources: Vec<_> = sharing.shared.into_iter().map(|shared| shared.source).collect();
        let is_cloned = root.join("node_modules/599").exists();
        assert_eq!(sources, Vec::from_iter((!is_cloned).then(|| project.root.join("node_modules"))));
        assert_eq!(sharing.checkout, project.root);
        assert!(root.join("dist/a").exists());
    }
}

#[test]
fn a_scratch_copy_is_of_its_commit_and_leaves_git_alone() {
    let project = Project::in_mid_work();
    let before = project.git_files();
    for (revision, has_submodule) in [("HEAD", true), ("HEAD~", false)] {
        let commit = project.git(&["rev-parse", revision]);
        let copy = project.scratch_copy(&project.root, &commit).unwrap();
        assert_eq!(project.git(&["-C", copy.path.as_str(), "rev-parse", "HEAD"]), commit);
        assert_eq!(project.git(&["-C", copy.path.as_str(), "status", "--short", "--ignored"]), "!! .env\n!! dist/");
        assert_eq!(copy.path.join("vendor/lib/inner").exists(), has_submodule);
        copy.remove(&project.options).unwrap();
    }
    assert!(project.scratch_copy(&project.root, "absent").is_err());
    assert_eq!(project.leftovers(), 0);
    assert!(project.git_files() == before);
}

#[test]
fn a_damaged_repository_inside_is_copied_without_its_history_and_another_worktree_not_at_all() {
    let project = Project::with(&["a"]);
    project.nest("damaged");
    project.write("damaged/.git/config", "[");
    project.git(&["worktree", "add", "other"]);
    let (worktree, notes) = project.worktree("", "12345678");
    assert!(matches!(&notes[..], [note] if note.contains("damaged")), "{notes:?}");
    assert!(worktree.path.join("damaged/inner").exists() && !worktree.path.join("other").exists());
}
