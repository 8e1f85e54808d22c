//! Everything that Cempala takes from its host. Nothing else in the crate reads the environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use crate::sandbox::Written;
use crate::{Error, Result, files};

/// Marks a process as part of a task's run, and so its Cempala server as a worker's.
pub(crate) const TASK_VARIABLE: &str = "CEMPALA_TASK_ID";
/// Moves the state folder.
pub(crate) const STATE_VARIABLE: &str = "CEMPALA_HOME";
const VERSION_PATIENCE: Duration = Duration::from_secs(10);

/// Where Cempala keeps its state and how it starts runs.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The user's home folder: the default trust boundary, and what `~` means.
    pub home: Utf8PathBuf,
    /// Holds the config, the notebook and the runs' output.
    pub state_dir: Utf8PathBuf,
    /// The host's project folder: the default `cwd`, and where relative paths start.
    pub project: Utf8PathBuf,
    /// The environment that agents are found with and inherit.
    pub env: BTreeMap<OsString, OsString>,
    /// A command that calls `supervise`, so that runs outlive the host. With none, they run in the host.
    pub supervisor: Option<Vec<String>>,
    /// The `cempala` binary that gives a worker its Cempala tools. With none, workers have no such tools.
    pub server: Option<Utf8PathBuf>,
}

impl Options {
    /// Options for this process: its home, environment and working folder, and `CEMPALA_HOME` if set.
    ///
    /// Most hosts go on to [`Self::with_installed_binary`].
    pub fn from_env() -> Result<Self> {
        let home = std::env::home_dir()
            .filter(|home| home.is_absolute())
            .ok_or_else(|| Error::invalid_input("there is no home folder; set HOME to an absolute path"))?;
        let mut options = Self::new(utf8(home)?);
        options.env = std::env::vars_os().collect();
        if let Ok(folder) = std::env::current_dir() {
            options.project = utf8(folder)?;
        }
        if let Some(folder) = options.var_os(STATE_VARIABLE) {
            options.state_dir = options.expand(utf8(folder.into())?.as_str(), &options.project);
        }
        Ok(options)
    }

    /// Options for the given home and an empty environment.
    pub fn new(home: impl Into<Utf8PathBuf>) -> Self {
        let home = home.into();
        let (state_dir, project) = (home.join(".cempala"), home.clone());
        Self { home, state_dir, project, env: BTreeMap::new(), supervisor: None, server: None }
    }

    /// Leaves runs, and workers' tools, to a `cempala` binary.
    #[must_use]
    pub fn with_binary(mut self, binary: impl Into<Utf8PathBuf>) -> Self {
        let binary = binary.into();
        self.supervisor = Some(vec![binary.to_string(), "supervise".into()]);
        self.server = Some(binary);
        self
    }

    /// Like [`Self::with_binary`], with the first `cempala` of this release series in `~/.cempala/bin`, or on the PATH
    /// outside the project and any folder that a worker could write. If there is none, nothing changes, and each run's `notes` say what it went without.
    ///
    /// It blocks while it asks each candidate for its version.
    #[must_use]
    pub fn with_installed_binary(self) -> Self {
        let folders = self.var_os("PATH").into_iter().flat_map(std::env::split_paths).filter(|it| it.is_absolute());
        let on_path = folders.filter_map(|folder| which::which(folder.join("cempala")).ok()?.try_into().ok());
        let untrusted = self.untrusted_folders();
        let on_path: Vec<_> = on_path.filter(|binary: &Utf8PathBuf| !untrusted.covers(binary)).collect();
        let mut candidates = std::iter::once(crate::register::installed_path(&self)).chain(on_path);
        match candidates.find(|binary| self.is_of_this_series(binary)) {
            Some(binary) => self.with_binary(binary),
            None => self,
        }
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
            && crate::subprocess::ask(&mut command, &self.home, VERSION_PATIENCE)
                .is_ok_and(|printed| printed.starts_with(series))
    }

    /// Moves home, for the agents too, and with it the state folder.
    #[must_use]
    pub fn with_home(mut self, home: impl Into<Utf8PathBuf>) -> Self {
        self.home = home.into();
        self.state_dir = Self::new(&self.home).state_dir;
        self.env.insert(if cfg!(windows) { "USERPROFILE" } else { "HOME" }.into(), self.home.as_str().into());
        self
    }

    /// For planning a run that gets none of Cempala's tools. The same program still does its sandbox's work.
    pub(crate) fn without_server(&self) -> Self {
        let helper = self.server.as_ref().map(|binary| vec![binary.to_string(), "supervise".into()]);
        Self { server: None, supervisor: helper.or_else(|| self.supervisor.clone()), ..self.clone() }
    }

    /// A variable of [`Self::env`]. An empty one counts as unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.var_os(name)?.to_str()
    }

    fn var_os(&self, name: &str) -> Option<&OsString> {
        let is_named = |key: &OsString| if cfg!(windows) { key.eq_ignore_ascii_case(name) } else { key == name };
        self.env.iter().find(|(key, value)| is_named(key) && !value.is_empty()).map(|(_, value)| value)
    }

    /// The folder that `variable` names, or else `usual` below home.
    pub(crate) fn folder(&self, variable: &str, usual: &str) -> Utf8PathBuf {
        self.expand(self.var(variable).unwrap_or(usual), &self.home)
    }

    /// Makes a path as people write it absolute: `~` is home, and a relative path starts at `base`.
    pub fn expand(&self, path: &str, base: &Utf8Path) -> Utf8PathBuf {
        match Utf8Path::new(path).strip_prefix("~") {
            Ok(below_home) => self.home.join(below_home),
            Err(_) => base.join(path),
        }
        .components()
        .collect()
    }
}

// The environment is left out: it holds API keys.
impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options")
            .field("home", &self.home)
            .field("state_dir", &self.state_dir)
            .field("project", &self.project)
            .field("supervisor", &self.supervisor)
            .finish_non_exhaustive()
    }
}

fn utf8(path: PathBuf) -> Result<Utf8PathBuf> {
    Utf8PathBuf::from_path_buf(path)
        .map_err(|path| Error::invalid_input(format!("{} is not valid UTF-8; rename it", path.display())))
}
