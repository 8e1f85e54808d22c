//! Finds the checkout that a folder is in, by reading files alone.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::read;
use super::settings::Settings;
use crate::Options;
use crate::files::resolve;

/// One working tree of a repository. The paths are canonical.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checkout {
    /// The top folder of the working tree.
    pub root: Utf8PathBuf,
    /// Holds this working tree's `HEAD` and index.
    pub git_dir: Utf8PathBuf,
    /// Holds the objects and branches. All worktrees of a repository have the same.
    pub common_dir: Utf8PathBuf,
}

impl Checkout {
    /// The innermost checkout that holds `folder`.
    pub(crate) fn find(folder: &Utf8Path) -> Option<Self> {
        resolve(folder).ancestors().find_map(Self::at)
    }

    /// The checkout whose top folder is `root`. Sandboxes leave empty `.git` folders about, which are none.
    pub(super) fn at(root: &Utf8Path) -> Option<Self> {
        let mut git_dir = root.join(".git");
        if !git_dir.metadata().ok()?.is_dir() {
            git_dir = root.join(read::text(&git_dir)?.strip_prefix("gitdir: ")?);
        }
        let git_dir = resolve(&git_dir);
        let common_dir = match read::text(git_dir.join("commondir")) {
            Some(pointer) => resolve(&git_dir.join(pointer)),
            None => git_dir.clone(),
        };
        let is_repository = git_dir.join("HEAD").symlink_metadata().is_ok() && common_dir.join("objects").is_dir();
        is_repository.then(|| Self { root: root.to_owned(), git_dir, common_dir })
    }

    /// A git folder with no working tree.
    pub(super) fn bare(git_dir: &Utf8Path) -> Self {
        Self { root: git_dir.into(), git_dir: git_dir.into(), common_dir: git_dir.into() }
    }

    /// The file that `core.excludesFile` names here, or git's default.
    pub(crate) fn excludes_file(&self, options: &Options) -> Option<Utf8PathBuf> {
        Settings::of(self, options).excludes_file
    }

    /// The current branch. None when `HEAD` is detached, or is kept in a reftable.
    pub(crate) fn branch(&self) -> Option<String> {
        let head = read::text(self.git_dir.join("HEAD"))?;
        let name = head.strip_prefix("ref:")?.trim().strip_prefix("refs/heads/")?;
        // The name is shown to other agents, so what git would refuse as a name is not passed on.
        let is_name = (1..=1024).contains(&name.len())
            && !name.starts_with('.')
            && !name.contains(|letter: char| letter == ' ' || letter.is_control());
        is_name.then(|| name.to_owned())
    }
}
