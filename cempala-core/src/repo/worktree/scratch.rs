//! A throwaway copy of a checkout. It is ready to work in, as a worktree is, and leaves no trace in the user's `.git`.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::git_folder::Attachment;
use super::{Sharing, checkout_of, claim, fill, matching_folder, prepare_cwd, root_of};
use crate::error::IoContext;
use crate::repo::Checkout;
use crate::repo::git::{Git, SLOW};
use crate::repo::guard::tree;
use crate::{Error, Options, Result, files};

/// The commit that a scratch copy's files are those of.
#[derive(Clone, Copy)]
pub(crate) struct Start<'a> {
    pub commit: &'a str,
    /// A folder of git objects that the commit needs and the user's repository lacks.
    pub more_objects: Option<&'a Utf8Path>,
}

/// A repository of its own, which borrows the user's objects.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ScratchCopy {
    pub path: Utf8PathBuf,
    /// The folder in it that matches the one that it was made for.
    pub cwd: Utf8PathBuf,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl ScratchCopy {
    /// Copies the checkout that holds `folder` to `path`, a new folder in the worktrees' folder. A failure leaves nothing
    /// behind.
    pub(crate) fn create(
        folder: &Utf8Path,
        path: &Utf8Path,
        start: Start,
        agent_folders: &[String],
        options: &Options,
    ) -> Result<Self> {
        let original = checkout_of(folder)?;
        if path.parent() != Some(&options.worktrees_folder()) {
            return Err(Error::invalid_state(format!("{path} is no place for a copy")));
        }
        let path = path.to_owned();
        claim(&path)?;
        let mut copy = Self { cwd: matching_folder(folder, &original, &path), path, notes: Vec::new() };
        match copy.fill(&original, start, agent_folders, options) {
            Ok(()) => Ok(copy),
            Err(error) => {
                let _first_error_counts = copy.remove(options);
                Err(error)
            }
        }
    }

    pub(crate) fn remove(&self, options: &Options) -> Result<()> {
        Self::remove_at(&self.path, options)
    }

    /// Removes the copy that holds `folder`. A second call completes one that was killed.
    pub(crate) fn remove_at(folder: &Utf8Path, options: &Options) -> Result<()> {
        let root = root_of(folder, options).ok_or_else(|| Error::invalid_state(format!("{folder} is not a copy")))?;
        files::remove_tree(&root).at("remove", &root)?;
        Sharing::remove(&root, options)
    }

    fn fill(&mut self, original: &Checkout, start: Start, agent_folders: &[String], options: &Options) -> Result<()> {
        let git = Git::new(original, options)?;
        let filled = fill::fill(&git, original, &self.path, Attachment::Borrowing, agent_folders, options)?;
        self.notes = filled.notes;
        let root = self.path.clone();
        if let Some(objects) = start.more_objects {
            // `info` says where it borrows from, which the copy knows.
            for (folder, _) in tree::children(objects).into_iter().filter(|(folder, _)| !folder.ends_with("info")) {
                let copy = root.as_std_path().join(".git/objects").join(folder.file_name().unwrap_or_default());
                tree::copy(&folder, copy).at("copy", objects)?;
            }
        }
        move_to(&git, &root, start.commit)?;
        for (outer, inner) in nesting(&root, &filled.nested) {
            self.follow_submodule(&git, outer, inner)?;
        }
        prepare_cwd(&self.cwd, options)
    }

    /// Puts the checkout at `inner` on the commit that the one at `outer` names for it.
    fn follow_submodule(&mut self, git: &Git, outer: &Utf8Path, inner: &Utf8Path) -> Result<()> {
        let is_in_place = |root| files::resolve(root) == root;
        if !is_in_place(outer) || !is_in_place(inner) || Checkout::at(inner).is_none() {
            return Ok(());
        }
        let Some(checkout) = Checkout::at(outer) else { return Ok(()) };
        let name = crate::repo::settings::with_slashes(inner.strip_prefix(outer).unwrap_or(inner).as_str());
        let named = git.for_other(&checkout)?.ask(&["rev-parse", "--quiet", "--verify", &format!("HEAD:{name}")])?;
        match named {
            None => files::remove_tree(inner).at("remove", inner)?,
            Some(commit) => {
                if move_to(git, inner, &commit).is_err() {
                    self.notes.push(format!("The submodule {name} lacks {commit}, so it is as the checkout has it."));
                }
            }
        }
        Ok(())
    }
}

/// Each nested checkout with the one that holds it. `nested` has parents first.
fn nesting<'a>(root: &'a Utf8Path, nested: &'a [Utf8PathBuf]) -> impl Iterator<Item = (&'a Utf8Path, &'a Utf8Path)> {
    nested.iter().enumerate().map(move |(number, inner)| {
        let outer = nested[..number].iter().rfind(|outer| inner.starts_with(outer));
        (outer.map_or(root, Utf8PathBuf::as_path), inner.as_path())
    })
}

/// Only the files that differ are written, so the others stay as the checkout's filters left them.
fn move_to(git: &Git, root: &Utf8Path, commit: &str) -> Result<()> {
    let checkout = Checkout::at(root).ok_or_else(|| Error::invalid_state(format!("{root} is not a repository")))?;
    let git = git.for_other(&checkout)?;
    let commit = git.run(&["rev-parse", "--verify", "--end-of-options", &format!("{commit}^{{commit}}")])?;
    let git = git.without_config(&commit)?;
    git.run_within(SLOW, &["clean", "-d", "--force", "--quiet"])?;
    git.run_within(SLOW, &["read-tree", "--reset", "-u", "HEAD"])?;
    let head = checkout.git_dir.join("HEAD");
    std::fs::write(&head, commit + "\n").at("write", &head)
}
