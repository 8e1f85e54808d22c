//! Tests on repositories that the real git makes.

mod checkout;
mod config;
mod fuzz;
#[cfg(target_os = "linux")]
mod guard;
mod snapshot;
#[cfg(unix)]
mod untrusted;
mod worktree;

use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Scanner, ScratchCopy, Start, Worktree};
use crate::Options;
use crate::agents::project_folders;
use crate::changes::{Shelf, Site, Snapshot};
use crate::files::resolve;

const NONE: [&str; 0] = [];

/// A repository in a throwaway home.
pub(crate) struct Project {
    pub root: Utf8PathBuf,
    pub options: Options,
    _home: tempfile::TempDir,
}

impl Project {
    pub fn empty(init_flags: &[&str]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut options = Options::new(resolve(Utf8Path::from_path(home.path()).unwrap()));
        options.env.extend(std::env::vars_os().filter(|(name, _)| name.eq_ignore_ascii_case("PATH")));
        options.env.insert("GIT_CONFIG_NOSYSTEM".into(), "1".into());
        let project = Self { root: options.home.join("my project"), options, _home: home };
        project.write(
            "../.gitconfig",
            "[user]\nname = Test\nemail = test@example.invalid\n[gc]\nauto = 0\n[maintenance]\nauto = false\n",
        );
        project.git(&[&["init", "-b", "main"], init_flags].concat());
        project
    }

    /// With these files committed, each holding `old`.
    pub fn with(files: &[&str]) -> Self {
        let project = Self::empty(&[]);
        project.commit(files);
        project
    }

    pub fn commit(&self, files: &[&str]) {
        self.write_all(files, "old");
        self.git(&["add", "--all", "--force"]);
        self.git(&["commit", "--allow-empty", "-m", "Add files"]);
    }

    pub fn write(&self, path: impl AsRef<Utf8Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn write_all(&self, paths: &[&str], content: &str) {
        paths.iter().for_each(|path| self.write(path, content));
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().envs(&self.options.env).env("HOME", &self.options.home).current_dir(&self.root);
        let output = git.args(args).output().unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    /// Makes `path` a repository of its own, with a committed `inner`.
    fn nest(&self, path: &str) {
        self.write(format!("{path}/inner"), "old");
        for args in [&["init", "-b", "nested"][..], &["add", "--all", "--force"], &["commit", "-m", "Add inner"]] {
            self.git(&[&["-C", path], args].concat());
        }
    }

    pub fn add_submodule(&self, path: &str) {
        self.nest("../library");
        self.git(&["-c", "protocol.file.allow=always", "submodule", "add", "../library", path]);
        self.commit(&[]);
    }

    fn snapshot(&self, folder: impl AsRef<Utf8Path>) -> Snapshot {
        self.snapshot_of(Scanner::of(&self.root.join(folder), &self.options)).0
    }

    pub fn snapshot_of(&self, scanner: Scanner) -> (Snapshot, Shelf) {
        let shelf = Shelf::of_run(&self.options.state_dir.join(crate::text::unique_name()));
        (Snapshot::take(scanner, Site::InPlace, shelf.clone(), &self.options).unwrap(), shelf)
    }

    fn changes_in<T>(&self, folder: impl AsRef<Utf8Path>, run: impl FnOnce() -> T) -> Vec<String> {
        let mut snapshot = self.snapshot(folder);
        run();
        snapshot.changed_files().unwrap()
    }

    fn changes<T>(&self, run: impl FnOnce() -> T) -> Vec<String> {
        self.changes_in("", run)
    }

    fn scratch_copy(&self, folder: &Utf8Path, commit: &str) -> crate::Result<ScratchCopy> {
        let path = self.options.worktrees_folder().join("copy");
        ScratchCopy::create(folder, &path, Start { commit, more_objects: None }, &project_folders(), &self.options)
    }

    fn worktree(&self, folder: &str, task_id: &str) -> (Worktree, Vec<String>) {
        let folder = self.root.join(folder);
        let worktree = Worktree::plan(&folder, task_id, &self.options).unwrap();
        let notes = worktree.create(&folder, &project_folders(), &self.options).unwrap();
        (worktree, notes)
    }
}

fn let_the_clock_tick() {
    std::thread::sleep(std::time::Duration::from_millis(40));
}
