//! Finds an installed `cempala` that a host can leave its runs to.

use std::process::Command;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use crate::written::Written;
use crate::{Options, files, subprocess};

const VERSION_PATIENCE: Duration = Duration::from_secs(10);

impl Options {
    /// Like [`Self::with_binary`], with the first `cempala` of this release series in `~/.cempala/bin`, or on the PATH
    /// outside the project and any folder that a worker could write. If there is none, nothing changes, and each run's
    /// `notes` say what it went without.
    ///
    /// It blocks while it asks each candidate for its version.
    #[must_use]
    pub fn with_installed_binary(self) -> Self {
        let mut candidates = vec![super::binary::path(&self)];
        candidates.extend(self.trusted_binaries_on_path());
        match candidates.into_iter().find(|binary| self.is_of_this_series(binary)) {
            Some(binary) => self.with_binary(binary),
            None => self,
        }
    }

    fn trusted_binaries_on_path(&self) -> Vec<Utf8PathBuf> {
        let untrusted = self.untrusted_folders();
        let mut binaries = Vec::new();
        for folder in self.var_os("PATH").into_iter().flat_map(std::env::split_paths) {
            if folder.is_absolute()
                && let Ok(found) = which::which(folder.join("cempala"))
                && let Ok(binary) = Utf8PathBuf::try_from(found)
                && !untrusted.covers(&binary)
            {
                binaries.push(binary);
            }
        }
        binaries
    }

    /// A repository, or an earlier run, could have put anything in a folder such as `.venv/bin`.
    fn untrusted_folders(&self) -> Written {
        let project = files::resolve(&self.project);
        let holds_home = files::resolve(&self.home).starts_with(&project);
        Written::load(self).and((!holds_home).then_some(project.as_path()))
    }

    /// Another series, such as the TypeScript 0.5, cannot read this one's jobs.
    fn is_of_this_series(&self, binary: &Utf8Path) -> bool {
        let series = concat!("cempala ", env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"), ".");
        let mut command = Command::new(binary);
        command.arg("--version").env_clear().envs(&self.env);
        binary.is_file()
            && subprocess::ask(&mut command, &self.home, VERSION_PATIENCE)
                .is_ok_and(|printed| printed.starts_with(series))
    }
}
