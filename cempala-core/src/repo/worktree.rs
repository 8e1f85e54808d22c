//! A git worktree of its own for one task.

use std::fs::File;

use camino::{Utf8Path, Utf8PathBuf};

use super::Checkout;
use super::git::{Git, SLOW};
use super::index::Index;
use crate::error::IoContext;
use crate::files::{create_private_dir, hold_lock, resolve};
use crate::{Error, Options, Result};

/// Git would start itself in a submodule, with the submodule's config.
const STATUS: [&str; 5] =
    ["status", "--porcelain", "--no-renames", "--ignore-submodules=all", "--untracked-files=normal"];

/// Where a task's worktree is, or will be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Worktree {
    pub path: Utf8PathBuf,
    pub branch: String,
    /// The folder in it that matches the one that the task named.
    pub cwd: Utf8PathBuf,
}

impl Worktree {
    /// Chooses the names, and changes nothing.
    pub(crate) fn plan(folder: &Utf8Path, task_id: &str, options: &Options) -> Result<Self> {
        let checkout = checkout_of(folder)?;
        let git = Git::new(&checkout, options)?;
        head(&git, folder)?;
        let id = task_id.get(..8).unwrap_or(task_id);
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(Error::invalid_input(format!("the task id {task_id:?} cannot name a worktree")));
        }
        let path = parent_folder(options).join(format!("{}-{id}", repository_name(&checkout)));
        let mut cwd = path.clone();
        cwd.extend(resolve(folder).components().skip(checkout.root.components().count()));
        let worktree = Self { path, branch: format!("cempala/{id}"), cwd };
        worktree.check_unused(&git)?;
        Ok(worktree)
    }

    /// Checks out `HEAD` on the new branch, and returns what the user should know. A failure leaves nothing behind.
    pub(crate) fn create(&self, folder: &Utf8Path, options: &Options) -> Result<Vec<String>> {
        let original = checkout_of(folder)?;
        let git = Git::new(&original, options)?;
        let commit = head(&git, folder)?;
        let parent = parent_folder(options);
        create_private_dir(&parent).at("create", &parent)?;
        {
            let _turn = take_turn(options)?;
            self.check_unused(&git)?;
            let add = ["worktree", "add", "--quiet", "--no-checkout", "-b", &self.branch, self.path.as_str(), &commit];
            // Git makes the branch first, and keeps it when the rest fails.
            git.run(&add).inspect_err(|_| drop(self.delete_branch(&git, &commit)))?;
        }
        let mut notes = self.fill(&commit, options).inspect_err(|_| drop(self.remove(&git, &commit, options)))?;

        let status = git.without_config(&commit).and_then(|git| git.run(&STATUS));
        if !status.is_ok_and(|changes| changes.is_empty()) {
            let root = &original.root;
            notes.insert(
                0,
                format!("The worktree starts from the last commit: uncommitted changes in {root} are not in it."),
            );
        }
        Ok(notes)
    }

    /// Removes the worktree and its branch, unless either holds something that would be lost.
    pub(crate) fn discard_if_untouched(&self, folder: &Utf8Path, options: &Options) {
        if let Err(cause) = self.try_discard(folder, options) {
            tracing::warn!("kept the worktree {}: {cause}", self.path);
        }
    }

    fn try_discard(&self, folder: &Utf8Path, options: &Options) -> Result<()> {
        let original = checkout_of(folder)?;
        let is_ours = |it: &Checkout| it.common_dir == original.common_dir;
        let Some(checkout) = Checkout::at(&self.path).filter(is_ours) else { return Ok(()) };
        let (git, inside) = (Git::new(&original, options)?, Git::new(&checkout, options)?);
        let commit = head(&inside, &self.path)?;
        // An edit to a file marked assume-unchanged or skip-worktree, or in a submodule's folder, shows in no status.
        let is_plain_or_absent = |entry: &str| match entry.split_once(' ') {
            Some(("H", _)) => true,
            Some((_, path)) => !self.path.join(path).exists(),
            None => false,
        };
        let is_empty = |path: &[u8]| {
            let folder = self.path.join(&*String::from_utf8_lossy(path));
            folder.read_dir().is_ok_and(|mut entries| entries.next().is_none())
        };
        let is_on_branch = inside.ask(&["symbolic-ref", "--quiet", "HEAD"])? == Some(self.reference());
        let inside = inside.without_config(&commit)?;
        let is_untouched = is_on_branch
            && git.ask(&["merge-base", "--is-ancestor", &commit, "HEAD"])?.is_some()
            && inside.run(&[&STATUS[..], &["--ignored"]].concat())?.is_empty()
            && inside.run(&["ls-files", "-vz"])?.split_terminator('\0').all(is_plain_or_absent)
            && Index::read(&checkout.git_dir, commit.len() == 64).submodules().all(is_empty);
        if is_untouched { self.remove(&git, &commit, options) } else { Ok(()) }
    }

    /// Writes the files, which `git worktree add` would do with the repository's filters.
    fn fill(&self, commit: &str, options: &Options) -> Result<Vec<String>> {
        let missing = || Error::invalid_state(format!("git made no worktree at {}", self.path));
        let checkout = Checkout::at(&self.path).ok_or_else(missing)?;
        let git = Git::new(&checkout, options)?.without_config(commit)?;
        git.run_within(SLOW, &["read-tree", "--reset", "-u", "HEAD"])?;

        let (mut notes, cwd) = (Vec::new(), &self.cwd);
        if resolve(cwd) != *cwd {
            return Err(Error::invalid_input(format!(
                "{cwd} is a symlink in the last commit; commit the folder first"
            )));
        }
        if !cwd.is_dir() {
            std::fs::create_dir_all(cwd).at("create", cwd)?;
            notes.push(format!("The last commit has no such folder, so {cwd} starts empty."));
        }
        if Index::read(&checkout.git_dir, commit.len() == 64).submodules().next().is_some() {
            notes.push("Submodules are empty in the worktree; `git submodule update --init` there fills them.".into());
        }
        // The files whose `filter` attribute is not unspecified, unset or without a value.
        let filtered =
            ["ls-files", "--", ":(exclude,attr:!filter)", ":(exclude,attr:-filter)", ":(exclude,attr:filter)"];
        if !git.run(&filtered)?.is_empty() {
            notes.push(
                "Git filters were not run, so files that use one (Git LFS, git-crypt) are in the worktree as they are \
                 stored. For LFS, run `git lfs checkout` there."
                    .into(),
            );
        }
        Ok(notes)
    }

    fn check_unused(&self, git: &Git) -> Result<()> {
        let Self { path, branch, .. } = self;
        if path.symlink_metadata().is_ok()
            || git.ask(&["rev-parse", "--quiet", "--verify", &self.reference()])?.is_some()
        {
            return Err(Error::conflict(format!("{path} or the branch {branch} exists already; start the task again")));
        }
        Ok(())
    }

    fn remove(&self, git: &Git, commit: &str, options: &Options) -> Result<()> {
        let _turn = take_turn(options)?;
        // Without --force, git would check the status itself, and run filters for that.
        git.run_within(SLOW, &["worktree", "remove", "--force", self.path.as_str()])?;
        self.delete_branch(git, commit)
    }

    /// Fails if the branch has moved from `commit`.
    fn delete_branch(&self, git: &Git, commit: &str) -> Result<()> {
        git.run(&["update-ref", "--no-deref", "-d", &self.reference(), commit]).map(drop)
    }

    fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }
}

/// Holds all worktrees. It is beside the state folder, since workers may not read that.
pub(crate) fn parent_folder(options: &Options) -> Utf8PathBuf {
    resolve(&options.home.join(".cempala-worktrees"))
}

fn checkout_of(folder: &Utf8Path) -> Result<Checkout> {
    Checkout::find(folder).ok_or_else(|| {
        Error::invalid_input(format!("{folder} is not in a git repository; choose one, or run without `worktree`"))
    })
}

fn head(git: &Git, folder: &Utf8Path) -> Result<String> {
    git.ask(&["rev-parse", "--quiet", "--verify", "HEAD^{commit}"])?.ok_or_else(|| {
        Error::invalid_input(format!("the repository of {folder} has no commit yet; commit, or run without `worktree`"))
    })
}

/// The same from each of a repository's worktrees.
fn repository_name(checkout: &Checkout) -> &str {
    let mut names = checkout.common_dir.iter().rev().map(|name| name.strip_suffix(".git").unwrap_or(name));
    names.find(|name| !name.is_empty()).filter(|name| !name.contains(['/', '\\'])).unwrap_or("repository")
}

/// Git fails when it comes upon a worktree that another git has half made or half removed.
fn take_turn(options: &Options) -> Result<File> {
    let path = options.state_dir.join("worktrees.lock");
    create_private_dir(&options.state_dir).and_then(|()| hold_lock(&path)).at("lock", &path)
}
