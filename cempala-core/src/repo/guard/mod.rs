//! Lets a worker use git, while nothing that it does there loses the user's work or runs outside its sandbox.
//!
//! Where the sandbox has mounts, each git folder is covered by a stand-in (`stand_in`), and only objects, refs and the
//! index come back from it (`bring_back`). Where it has none, the worker writes the real folder, and what it deleted
//! is put back (`rescue`). Either way, hooks and config end as they began (`watched`), and a repository that is new
//! is made to run nothing (`disarm`).

mod bring_back;
mod disarm;
mod empty_submodules;
mod hooks;
mod keys;
mod log;
mod objects;
mod overlap;
pub(super) mod refs;
mod repository;
mod rescue;
mod search;
pub(super) mod staged;
mod stand_in;
pub(super) mod state;
pub(super) mod tree;
mod user_config;
mod watched;
mod work;
mod worktree;

use std::io;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

pub(super) use self::keys::harmless_settings;
pub(crate) use self::log::Finished;
use self::log::GuardLog;
use self::repository::{Protection, Survey};
pub(crate) use self::user_config::user_config_for_worker;
use self::watched::Watched;
use super::Checkout;
use super::stamp::since_1970;
use crate::Options;
use crate::files::{hold_lock, resolve};

/// What a run can reach.
pub(crate) struct Scope<'a> {
    pub cwd: &'a Utf8Path,
    /// Empty for a read-only run.
    pub writable: &'a [Utf8PathBuf],
    /// An empty folder of the run's own, hidden from the worker. What is taken out of a repository is kept beside it.
    pub private: &'a Utf8Path,
    pub has_mounts: bool,
    pub task_id: &'a str,
    pub options: &'a Options,
}

/// A mount that shows `source`, as it is outside the sandbox, at `path`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Substitution {
    /// It exists once the mounts before it are made, or else lies outside the folders that the worker sees.
    pub path: Utf8PathBuf,
    pub source: Utf8PathBuf,
    pub is_writable: bool,
}

/// The guard of one run. It can be stored, so that another process can finish it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GitGuard {
    run: Run,
    survey: Survey,
    watched: Vec<Watched>,
    empty_submodules: Vec<Substitution>,
    mounts: Vec<Substitution>,
}

/// A `Scope` that can be stored. The paths are canonical.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Run {
    cwd: Utf8PathBuf,
    /// Where the paths in a result start.
    base: Utf8PathBuf,
    /// The checkout that holds `cwd`.
    project: Option<Checkout>,
    /// None of them holds another.
    writable: Vec<Utf8PathBuf>,
    private: Utf8PathBuf,
    has_mounts: bool,
    task_id: String,
    began: Duration,
}

impl Run {
    fn of(scope: &Scope) -> Self {
        let cwd = resolve(scope.cwd);
        let mut writable: Vec<_> = scope.writable.iter().map(|folder| resolve(folder)).collect();
        let checkout = Checkout::find(&cwd);
        let base = checkout.as_ref().map_or(&cwd, |checkout| &checkout.root).clone();
        // A repository of all of home, as for dotfiles, is not the project's.
        let project = checkout.filter(|it| it.root == cwd || !resolve(&scope.options.home).starts_with(&it.root));
        // To let the worker commit from a subfolder or a linked worktree, such a sandbox opens the real git folder.
        if !scope.has_mounts && !writable.is_empty() {
            writable.extend(project.as_ref().map(|checkout| checkout.common_dir.clone()));
        }
        writable.sort_unstable();
        writable.dedup_by(|inner, outer| inner.starts_with(outer));
        Self {
            base,
            project,
            cwd,
            writable,
            private: resolve(scope.private),
            has_mounts: scope.has_mounts,
            task_id: scope.task_id.into(),
            began: since_1970(SystemTime::now()),
        }
    }

    fn can_write(&self, path: impl AsRef<std::path::Path>) -> bool {
        self.writable.iter().any(|folder| path.as_ref().starts_with(folder))
    }
}

impl GitGuard {
    /// Call it before the agent starts. It changes nothing of the user's, and starts no process.
    pub(crate) fn prepare(scope: &Scope) -> io::Result<Self> {
        let run = Run::of(scope);
        let survey = Survey::take(&run, scope.options)?;
        let mut mounts = Vec::new();
        for repository in &survey.repositories {
            match repository.protection {
                Protection::StandIn => mounts.extend(stand_in::make(repository, &survey, &run, scope.options)?),
                Protection::Rescue => rescue::prepare(repository)?,
            }
        }
        let watched = watched::prepare(hooks::find(&survey, &run, scope.options), &run)?;
        mounts.extend(watched.iter().filter_map(Watched::substitution));
        let empty_submodules = empty_submodules::cover(&survey, &run)?;
        mounts.extend(empty_submodules.clone());
        mounts.extend(pins(&mounts, &run));
        mounts.sort_by(|left, right| left.path.cmp(&right.path));
        mounts.dedup_by(|later, earlier| later.path == earlier.path);
        Ok(Self { run, survey, watched, empty_submodules, mounts })
    }

    /// To apply after the project's own mounts, in this order.
    pub(crate) fn mounts(&self) -> &[Substitution] {
        &self.mounts
    }

    /// Without mounts, the real git folder that the worker needs, to write unless the run is read-only.
    pub(crate) fn folder_to_open(&self) -> Option<&Utf8Path> {
        let project = self.run.project.as_ref()?;
        let is_sound = project.git_dir.starts_with(&project.common_dir);
        if is_sound && !self.run.has_mounts { Some(&project.common_dir) } else { None }
    }

    /// Call it once every process of the run is gone, and before listing the files that changed. A second call gives
    /// the same result, and completes a first that was killed.
    pub(crate) fn finish(&self, options: &Options) -> Finished {
        let Self { run, survey, watched, .. } = self;
        if run.writable.is_empty() || !run.private.is_dir() {
            return Finished::default();
        }
        let _turn = hold_lock(&run.private.join("lock"));
        let mut log = GuardLog::open(&run.private, &run.base);
        if log.is_complete() {
            return log.complete();
        }

        empty_submodules::uncover(&self.empty_submodules, &mut log);
        // Git is started only on what has been made safe, and the index may name a new repository. So these come first.
        let candidates: Vec<_> =
            run.writable.iter().flat_map(|root| search::candidates(root, Some(run.began), options)).collect();
        for repository in &survey.repositories {
            match repository.protection {
                Protection::StandIn => stand_in::remove_special_files(repository),
                Protection::Rescue => rescue::take_out_traps(repository, run, watched, &mut log),
            }
        }
        watched::repair(watched, run, options, &mut log);
        disarm::new_repositories(&candidates, survey, run, options, &mut log);

        for repository in &survey.repositories {
            match repository.protection {
                Protection::StandIn => bring_back::finish(repository, run, options, &mut log),
                Protection::Rescue => rescue::finish(repository, run, options, &mut log),
            }
        }
        log.complete()
    }
}

/// A folder that is a mount point cannot be renamed. So no worker can move what is covered aside, and put its own in
/// that place for the user's git to find.
fn pins(mounts: &[Substitution], run: &Run) -> Vec<Substitution> {
    let is_covered = |folder: &Utf8Path| mounts.iter().any(|mount| folder.starts_with(&mount.path));
    let above = mounts.iter().flat_map(|mount| mount.path.ancestors().skip(1));
    above
        .filter(|folder| folder.parent().is_some_and(|parent| run.can_write(parent)) && !is_covered(folder))
        .map(|folder| Substitution { path: folder.into(), source: folder.into(), is_writable: true })
        .collect()
}
