//! A git worktree of its own for one task. It starts as the user's checkout is, with all that is not committed.
//!
//! The files are copied from the checkout and not checked out, so no filter has to run.

mod copy;
mod fill;
mod git_folder;
mod ignored;
mod relocate;
mod scratch;
mod sharing;

use camino::{Utf8Path, Utf8PathBuf};

use self::git_folder::Attachment;
pub(crate) use self::scratch::{ScratchCopy, Start};
pub(crate) use self::sharing::{Shared, Sharing};
use super::Checkout;
use super::git::Git;
use crate::error::IoContext;
use crate::files::{self, resolve};
use crate::{Error, Options, Result};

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
        require_head(&git, folder)?;
        let id = task_id.get(..8).unwrap_or(task_id);
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(Error::invalid_input(format!("the task id {task_id:?} cannot name a worktree")));
        }
        let path = options.worktrees_folder().join(format!("{}-{id}", repository_name(&checkout)));
        let worktree = Self { cwd: matching_folder(folder, &checkout, &path), branch: branch_for(id), path };
        worktree.check_unused(&git)?;
        Ok(worktree)
    }

    /// The worktree that holds a task's `cwd`, whether or not it still exists.
    pub(crate) fn of_task(cwd: &Utf8Path, options: &Options) -> Option<Self> {
        let path = root_of(cwd, options)?;
        let (_, id) = path.file_name()?.rsplit_once('-')?;
        Some(Self { branch: branch_for(id), cwd: cwd.to_owned(), path })
    }

    /// Makes it from the checkout that holds `folder`, and returns what the user should know. A failure leaves
    /// nothing behind. An ignored folder with a name in `agent_folders` is never shared whole.
    pub(crate) fn create(&self, folder: &Utf8Path, agent_folders: &[String], options: &Options) -> Result<Vec<String>> {
        let original = checkout_of(folder)?;
        let git = Git::new(&original, options)?;
        self.check_unused(&git)?;
        claim(&self.path)?;
        let filled = fill::fill(&git, &original, &self.path, Attachment::Branch(&self.branch), agent_folders, options);
        let notes = filled.and_then(|filled| prepare_cwd(&self.cwd, options).map(|()| filled.notes));
        notes.inspect_err(|_| self.discard(&original.root, options))
    }

    /// Deletes it whatever it holds, with its branch and git's record of it. `origin` is in the checkout that it came
    /// from. A second call completes one that was killed.
    pub(crate) fn remove(&self, origin: &Utf8Path, options: &Options) -> Result<()> {
        files::remove_tree(&self.path).at("remove", &self.path)?;
        if let Some(original) = Checkout::find(origin) {
            let sharing = Sharing::of(&self.path, options);
            let submodules = sharing.iter().flat_map(|sharing| &sharing.linked);
            for common_dir in submodules.chain([&original.common_dir]) {
                git_folder::unlink(common_dir, &self.path, options)?;
            }
            self.delete_branch(&Git::new(&original, options)?)?;
        }
        Sharing::remove(&self.path, options)
    }

    /// Like `remove`, for a worktree in which nothing has run.
    pub(crate) fn discard(&self, origin: &Utf8Path, options: &Options) {
        if let Err(cause) = self.remove(origin, options) {
            tracing::warn!("cannot remove the worktree {}: {cause}", self.path);
        }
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

    /// A branch that the user has checked out somewhere else has become theirs, and stays.
    fn delete_branch(&self, git: &Git) -> Result<()> {
        let reference = self.reference();
        let listed = git.run(&["for-each-ref", "--format=%(refname)%(worktreepath)", &reference])?;
        if listed == reference {
            git.run(&["update-ref", "--no-deref", "-d", &reference])?;
        }
        Ok(())
    }

    fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }
}

/// The top folder of the worktree or scratch copy that holds `folder`.
fn root_of(folder: &Utf8Path, options: &Options) -> Option<Utf8PathBuf> {
    let parent = options.worktrees_folder();
    match folder.strip_prefix(&parent).ok()?.components().next()? {
        camino::Utf8Component::Normal(name) => Some(parent.join(name)),
        _ => None,
    }
}

fn branch_for(id: &str) -> String {
    format!("cempala/{id}")
}

/// Makes the empty top folder. It fails if that exists, so a failure later removes nothing of anybody else's.
fn claim(root: &Utf8Path) -> Result<()> {
    let parent = root.parent().unwrap_or(root);
    files::create_private_dir(parent).at("create", parent)?;
    std::fs::create_dir(root).at("create", root)
}

/// The folder below `root` that is where `folder` is in its checkout.
fn matching_folder(folder: &Utf8Path, checkout: &Checkout, root: &Utf8Path) -> Utf8PathBuf {
    let mut matching = root.to_owned();
    matching.extend(resolve(folder).components().skip(checkout.root.components().count()));
    matching
}

fn prepare_cwd(cwd: &Utf8Path, options: &Options) -> Result<()> {
    if resolve(cwd) != cwd {
        return Err(Error::invalid_input(format!("{cwd} is a symlink there; name another folder")));
    }
    if let Some(sharing) = Sharing::of(cwd, options)
        && let Some(shared) = sharing.shared.iter().find(|shared| cwd.starts_with(sharing.place_of(shared)))
    {
        return Err(Error::invalid_input(format!(
            "git ignores {}, so no work in it would be kept; name another folder, or run without `worktree`",
            shared.source
        )));
    }
    std::fs::create_dir_all(cwd).at("create", cwd)
}

fn checkout_of(folder: &Utf8Path) -> Result<Checkout> {
    Checkout::find(folder).ok_or_else(|| {
        Error::invalid_input(format!("{folder} is not in a git repository; choose one, or run without `worktree`"))
    })
}

/// `None` before the first commit.
fn head(git: &Git) -> Result<Option<String>> {
    git.ask(&["rev-parse", "--quiet", "--verify", "HEAD^{commit}"])
}

fn require_head(git: &Git, folder: &Utf8Path) -> Result<String> {
    head(git)?.ok_or_else(|| {
        Error::invalid_input(format!("the repository of {folder} has no commit yet; commit, or run without `worktree`"))
    })
}

/// The same from each of a repository's worktrees.
fn repository_name(checkout: &Checkout) -> &str {
    let mut names = checkout.common_dir.iter().rev().map(|name| name.strip_suffix(".git").unwrap_or(name));
    names.find(|name| !name.is_empty()).filter(|name| !name.contains(['/', '\\'])).unwrap_or("repository")
}
