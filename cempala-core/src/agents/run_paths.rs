//! The paths that a sandbox must hide, in the form that mounts need.

use camino::{Utf8Path, Utf8PathBuf};
use once_cell::unsync::OnceCell;

use super::RunSpec;
use crate::files;
use crate::repo::Checkout;

/// Works things out on first use, as a run with no sandbox needs little of it.
pub(super) struct RunPaths<'a> {
    spec: &'a RunSpec<'a>,
    hidden: OnceCell<Vec<Utf8PathBuf>>,
    checkout: OnceCell<Option<Checkout>>,
}

impl<'a> RunPaths<'a> {
    pub fn new(spec: &'a RunSpec<'a>) -> Self {
        Self { spec, hidden: OnceCell::new(), checkout: OnceCell::new() }
    }

    /// The denied roots that exist, with symlinks resolved and none inside another.
    pub fn hidden(&self) -> &[Utf8PathBuf] {
        self.hidden.get_or_init(|| {
            let denied = self.spec.denied.iter().filter(|root| root.exists());
            let mut roots: Vec<_> = denied.map(|root| files::resolve(root)).collect();
            // People link a file to /dev/null to keep it empty.
            roots.retain(|root| !root.starts_with("/dev"));
            roots.sort();
            roots.dedup_by(|inner, outer| inner.starts_with(outer));
            roots
        })
    }

    /// Whether a resolved path lies below a denied root. A task's own folder can: `~/.codex/worktrees/x` does.
    pub fn covers(&self, path: &Utf8Path) -> bool {
        self.hidden().iter().any(|root| path.starts_with(root))
    }

    /// Whether the agent may be shown a file that the repository names, perhaps through a symlink.
    pub fn may_read(&self, path: &Utf8Path) -> bool {
        let real = files::resolve(path);
        real.starts_with(self.project()) || !(self.covers(&real) || real.starts_with("/proc"))
    }

    pub fn checkout(&self) -> Option<&Checkout> {
        self.checkout.get_or_init(|| Checkout::find(self.spec.cwd)).as_ref()
    }

    /// The checkout that holds the task's folder, unless it holds denied roots too, as a home under git does.
    pub fn project(&self) -> &Utf8Path {
        let is_ordinary = |root: &&Utf8Path| {
            let is_inside_agents = |hidden: &Utf8PathBuf| root.parent() == Some(hidden);
            !self.hidden().iter().any(|hidden| hidden.starts_with(root) || is_inside_agents(hidden))
        };
        self.checkout().map(|checkout| checkout.root.as_path()).filter(is_ordinary).unwrap_or(self.spec.cwd)
    }

    /// The task's folder and its parents, up to the checkout's root if there is one.
    pub fn folders_up(&self) -> impl Iterator<Item = &Utf8Path> {
        let top = self.checkout().map(|checkout| &checkout.root);
        self.spec.cwd.ancestors().take_while(move |folder| top.is_none_or(|top| folder.starts_with(top)))
    }

    /// The same folders, the outermost first.
    pub fn folders_down(&self) -> Vec<Utf8PathBuf> {
        let mut folders: Vec<_> = self.folders_up().map(Utf8Path::to_owned).collect();
        folders.reverse();
        folders
    }

    /// The folders that the run may change, besides its scratch area.
    pub fn writable(&self) -> Vec<&'a Utf8Path> {
        let extra = self.spec.writable.iter().map(Utf8PathBuf::as_path).filter(|folder| folder.is_dir());
        match self.spec.access {
            crate::Access::Write => [self.spec.cwd].into_iter().chain(extra).collect(),
            crate::Access::ReadOnly => Vec::new(),
        }
    }

    /// Of the project and `needed`, those that a denied root would hide. Never a whole root.
    pub fn exceptions(&self, needed: impl IntoIterator<Item = Utf8PathBuf>) -> Vec<Utf8PathBuf> {
        let paths = needed.into_iter().map(|path| files::resolve(&path)).chain([self.project().to_owned()]);
        paths.filter(|path| self.covers(path) && !self.hidden().contains(path)).collect()
    }
}
