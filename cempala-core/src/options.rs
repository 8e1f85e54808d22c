//! Everything that Cempala takes from its host. Nothing else in the crate reads the environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};

use crate::{Error, Result, files};

/// Marks a process as part of a task's run, and so its Cempala server as a worker's.
pub(crate) const TASK_VARIABLE: &str = "CEMPALA_TASK_ID";
/// Moves the state folder.
pub(crate) const STATE_VARIABLE: &str = "CEMPALA_HOME";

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
        self.supervisor = Some(supervise_command(&binary));
        self.server = Some(binary);
        self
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
        Self { server: None, supervisor: self.sandbox_helper(), ..self.clone() }
    }

    /// The command that does a sandbox's work: the `cempala` binary if there is one, or else the supervisor.
    pub(crate) fn sandbox_helper(&self) -> Option<Vec<String>> {
        match &self.server {
            Some(binary) => Some(supervise_command(binary)),
            None => self.supervisor.clone(),
        }
    }

    /// A variable of [`Self::env`]. An empty one counts as unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.var_os(name)?.to_str()
    }

    pub(crate) fn var_os(&self, name: &str) -> Option<&OsString> {
        let is_named = |key: &OsString| if cfg!(windows) { key.eq_ignore_ascii_case(name) } else { key == name };
        self.env.iter().find(|(key, value)| is_named(key) && !value.is_empty()).map(|(_, value)| value)
    }

    /// The folder that `variable` names, or else `usual` below home.
    pub(crate) fn folder(&self, variable: &str, usual: &str) -> Utf8PathBuf {
        self.expand(self.var(variable).unwrap_or(usual), &self.home)
    }

    /// Holds all worktrees. It is beside the state folder, since workers may not read that.
    pub(crate) fn worktrees_folder(&self) -> Utf8PathBuf {
        files::resolve(&self.home.join(".cempala-worktrees"))
    }

    /// Makes a path as people write it absolute: `~` is home, and a relative path starts at `base`.
    pub fn expand(&self, path: &str, base: &Utf8Path) -> Utf8PathBuf {
        let absolute = match Utf8Path::new(path).strip_prefix("~") {
            Ok(below_home) => self.home.join(below_home),
            Err(_) => base.join(path),
        };
        // This drops each `.` and a trailing slash.
        absolute.components().collect()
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

fn supervise_command(binary: &Utf8Path) -> Vec<String> {
    vec![binary.to_string(), "supervise".into()]
}

fn utf8(path: PathBuf) -> Result<Utf8PathBuf> {
    Utf8PathBuf::from_path_buf(path)
        .map_err(|path| Error::invalid_input(format!("{} is not valid UTF-8; rename it", path.display())))
}
