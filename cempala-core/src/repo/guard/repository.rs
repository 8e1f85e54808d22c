//! The repositories within a run's reach, as they are before it.

use std::io;
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::tree::{self, Identity};
use super::{Run, search};
use crate::Options;
use crate::files::resolve;
use crate::repo::index::Index;
use crate::repo::settings::{self, with_slashes};
use crate::repo::{Checkout, config, read};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Protection {
    /// The worker gets a stand-in for the git folder.
    StandIn,
    /// The worker writes the real git folder.
    Rescue,
}

/// One store of objects and branches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Repository {
    pub common_dir: Utf8PathBuf,
    identity: Option<Identity>,
    /// Those that the run reaches; at least one. Where there is no working tree, `root` is the git folder.
    pub checkouts: Vec<Checkout>,
    pub protection: Protection,
    /// Its own part of the run's private folder.
    pub private: Utf8PathBuf,
    /// A config file that says only how objects and refs are stored.
    pub format: String,
}

impl Repository {
    /// The refs and indexes at the start of the run, laid out as a git folder.
    pub(super) fn before(&self) -> Utf8PathBuf {
        self.private.join("before")
    }

    pub(super) fn stand_in(&self) -> Utf8PathBuf {
        self.private.join("stand-in")
    }

    /// Where a checkout's git folder is in a copy of the common one.
    pub(super) fn git_dir_in(&self, copy: &Utf8Path, checkout: &Checkout) -> Utf8PathBuf {
        let below = checkout.git_dir.strip_prefix(&self.common_dir).unwrap_or("".into());
        copy.iter().chain(below).collect()
    }

    pub(super) fn is_sha256(&self) -> bool {
        self.format.contains("sha256")
    }

    /// The folder that notes name it by.
    pub(super) fn name(&self) -> &Utf8Path {
        self.checkouts.first().map_or(&self.common_dir, |checkout| &checkout.root)
    }

    /// Whether the git folder is still the one that was surveyed.
    pub(super) fn is_in_place(&self) -> bool {
        let is_the_same = match self.protection {
            Protection::StandIn => Identity::of(&self.common_dir) == self.identity,
            Protection::Rescue => tree::is_folder(&self.common_dir),
        };
        is_the_same && resolve(&self.common_dir) == self.common_dir
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Survey {
    pub repositories: Vec<Repository>,
    /// Checkouts whose git folder the run does not reach, though it may reach their hooks.
    pub neighbours: Vec<Checkout>,
    /// Bare repositories that are tracked files of another, as test data is. A stand-in would hide those files.
    pub fixtures: Vec<Checkout>,
    /// Every git folder that the search found.
    pub git_folders: Vec<Utf8PathBuf>,
    /// Every `.git` file or symlink that it found, and where that points.
    pub pointers: Vec<(Utf8PathBuf, Option<Utf8PathBuf>)>,
}

impl Survey {
    pub(super) fn take(run: &Run, options: &Options) -> io::Result<Self> {
        let mut survey = Self::default();
        if run.writable.is_empty() && !run.has_mounts {
            return Ok(survey);
        }
        if let Some(checkout) = run.project.clone() {
            survey.add(checkout, run);
        }
        let mut candidates = Vec::new();
        for root in &run.writable {
            for folder in search::candidates(root, None, options) {
                candidates.extend(with_utf8_name(folder)?);
            }
        }
        for folder in &candidates {
            survey.look_for_checkout(folder, run);
        }
        for folder in candidates.into_iter().filter(|folder| is_git_folder(folder)) {
            survey.add_git_folder(folder, run, options);
        }
        if let Some(project) = &run.project
            && run.has_mounts
            && project.root.starts_with(options.worktrees_folder())
        {
            survey.add_submodules_of_worktree(project, run, options);
        }
        survey.add_submodules(run);
        for above in run.writable.iter().flat_map(|root| root.ancestors().skip(1)) {
            survey.neighbours.extend(Checkout::at(above).filter(|it| !survey.has_git_dir(&it.git_dir)));
        }
        Ok(survey)
    }

    fn look_for_checkout(&mut self, folder: &Utf8Path, run: &Run) {
        let dot_git = folder.join(".git");
        if tree::kind(&dot_git).is_some_and(|kind| !kind.is_dir()) {
            self.pointers.push((dot_git.clone(), target_of(&dot_git)));
        }
        let Some(checkout) = Checkout::at(folder) else { return };
        // Another worker, still at work, could have written a `.git` file to get at a repository elsewhere.
        let is_reached = run.can_write(&checkout.common_dir)
            || self.holding(&checkout.common_dir).is_some()
            || (run.has_mounts && is_registered(&checkout));
        if is_reached { self.add(checkout, run) } else { self.neighbours.push(checkout) }
    }

    fn add_git_folder(&mut self, folder: Utf8PathBuf, run: &Run, options: &Options) {
        let is_known = self.repositories.iter().any(|repository| repository.common_dir == folder);
        if !is_known && !tree::exists(folder.join("commondir")) {
            let checkout = Checkout::bare(&folder);
            if tree::exists(folder.join(".git")) || holds_tracked_files(&folder, options) {
                self.fixtures.push(checkout);
            } else {
                self.add(checkout, run);
            }
        }
        self.git_folders.push(folder);
    }

    /// Git looks into every submodule, also those that are outside `cwd` or not checked out.
    fn add_submodules(&mut self, run: &Run) {
        let checkouts = self.repositories.iter().flat_map(|repository| &repository.checkouts);
        let mut waiting: Vec<_> = checkouts.map(|checkout| checkout.git_dir.join("modules")).collect();
        while let Some(folder) = waiting.pop() {
            for child in tree::children(&folder).into_iter().filter_map(|(it, _)| Utf8PathBuf::try_from(it).ok()) {
                if !is_git_folder(&child) {
                    waiting.push(child);
                    continue;
                }
                if !self.has_git_dir(&child) {
                    self.add(Checkout::bare(&child), run);
                    waiting.push(child.join("modules"));
                }
            }
        }
    }

    /// In one of Cempala's worktrees they have no git folder below its own, so `add_submodules` would miss them.
    fn add_submodules_of_worktree(&mut self, outer: &Checkout, run: &Run, options: &Options) {
        if !tree::exists(outer.root.join(".gitmodules")) {
            return;
        }
        let index = Index::of(outer, options);
        for path in index.submodules().filter_map(|path| str::from_utf8(path).ok()) {
            let root = outer.root.join(path);
            let is_inside = resolve(&root) == root && root != outer.root && root.starts_with(&outer.root);
            if !is_inside {
                continue;
            }
            let Some(inner) = Checkout::at(&root) else { continue };
            let is_reached = inner.common_dir.starts_with(&root) || self.holding(&inner.common_dir).is_some();
            if is_reached && !self.has_git_dir(&inner.git_dir) {
                self.add(inner.clone(), run);
            }
            self.add_submodules_of_worktree(&inner, run, options);
        }
    }

    fn add(&mut self, checkout: Checkout, run: &Run) {
        if !checkout.git_dir.starts_with(&checkout.common_dir) || self.has_git_dir(&checkout.git_dir) {
            self.neighbours.push(checkout);
            return;
        }
        if let Some(repository) = self.repositories.iter_mut().find(|it| it.common_dir == checkout.common_dir) {
            repository.checkouts.push(checkout);
            return;
        }
        let common_dir = checkout.common_dir.clone();
        let mut format = settings::in_file(&common_dir.join("config"));
        format.retain(|it| {
            it.is("core", "repositoryformatversion")
                || it.is("extensions", "objectformat")
                || it.is("extensions", "refstorage")
        });
        self.repositories.push(Repository {
            identity: Identity::of(&common_dir),
            common_dir,
            checkouts: vec![checkout],
            protection: if run.has_mounts { Protection::StandIn } else { Protection::Rescue },
            private: run.private.join(self.repositories.len().to_string()),
            format: config::to_text(&format),
        });
    }

    fn has_git_dir(&self, git_dir: &Utf8Path) -> bool {
        self.repositories.iter().flat_map(|repository| &repository.checkouts).any(|it| it.git_dir == git_dir)
    }

    /// The innermost repository whose git folder is or holds `path`.
    pub(super) fn holding(&self, path: impl AsRef<Path>) -> Option<&Repository> {
        let holders = self.repositories.iter().filter(|repository| path.as_ref().starts_with(&repository.common_dir));
        holders.max_by_key(|repository| repository.common_dir.as_str().len())
    }
}

/// Whether git would take a folder for a repository's own.
pub(super) fn is_git_folder(folder: impl AsRef<Path>) -> bool {
    let has = |name: &str| tree::exists(folder.as_ref().join(name));
    has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
}

/// Where a `.git` file or symlink points.
pub(super) fn target_of(dot_git: &Utf8Path) -> Option<Utf8PathBuf> {
    if dot_git.is_dir() {
        return Some(resolve(dot_git));
    }
    let text = read::text(dot_git)?;
    let target = text.strip_prefix("gitdir: ")?;
    Some(resolve(&dot_git.parent()?.join(target)))
}

/// Whether the git folder names this working tree in turn, as that of a linked worktree or a submodule does.
pub(super) fn is_registered(checkout: &Checkout) -> bool {
    let Checkout { root, git_dir, .. } = checkout;
    if let Some(dot_git) = read::text(git_dir.join("gitdir")) {
        return git_dir.join(dot_git).parent().is_some_and(|folder| resolve(folder) == *root);
    }
    let settings = [git_dir.join("config"), git_dir.join("config.worktree")].map(|file| settings::in_file(&file));
    config::value_of(&settings.concat(), "core", "worktree").is_some_and(|it| resolve(&git_dir.join(it)) == *root)
}

fn holds_tracked_files(folder: &Utf8Path, options: &Options) -> bool {
    let Some(checkout) = Checkout::find(folder).filter(|it| !folder.starts_with(&it.common_dir)) else { return false };
    let index = Index::of(&checkout, options);
    folder.strip_prefix(&checkout.root).is_ok_and(|path| index.tracks_folder(with_slashes(path.as_str()).as_bytes()))
}

/// A repository whose path cannot be stored cannot be guarded. Any other such folder is passed over.
fn with_utf8_name(folder: PathBuf) -> io::Result<Option<Utf8PathBuf>> {
    match Utf8PathBuf::from_path_buf(folder) {
        Ok(folder) => Ok(Some(folder)),
        Err(folder) if is_git_folder(&folder) => Err(io::Error::other(format!(
            "the path of the git repository {} is not valid UTF-8; rename it",
            folder.display()
        ))),
        Err(_) => Ok(None),
    }
}
