//! The environment that an agent is started with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use super::{Cli, RunSpec, forwarding, of_every_agent};
use crate::options::{STATE_VARIABLE, TASK_VARIABLE};
use crate::sandbox::Policy;
use crate::written::Written;
use crate::{Agent, Options, text};

/// What a session sets for its children, besides the variables in the agents' profiles.
const SESSION_VARIABLES: &[&str] = &[
    "AGENT",
    "AI_AGENT",
    "OLDPWD",
    // Git sets these for its hooks, and they would point the agent at another repository.
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_WORK_TREE",
];

pub(super) struct Environment {
    variables: BTreeMap<OsString, OsString>,
    withheld: Vec<(String, String)>,
}

impl Environment {
    pub fn for_cli(options: &Options, cli: &Cli) -> Self {
        Self::for_program(options, &cli.untrusted, &cli.trusted_path())
    }

    /// The host's, with `path` as its PATH and with nothing that would load code from the `untrusted` folders.
    pub fn for_program(options: &Options, untrusted: &Written, path: &str) -> Self {
        let mut variables = options.env.clone();
        let mut withheld = Vec::new();
        for (name, value) in &options.env {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
                && untrusted.loads_from_here(name, value)
            {
                variables.remove(OsStr::new(name));
                withheld.push((name.to_owned(), value.to_owned()));
            }
        }
        // A caller that forwards a variable by reference makes it empty where it is unset, and not every CLI takes that.
        let forwarded = forwarding::needed(options);
        variables.retain(|name, value| !value.is_empty() || name.to_str().is_none_or(|name| !forwarded.contains(name)));
        for name in Agent::known().flat_map(|caller| (caller.profile().client.loaded_variables)(options)) {
            variables.remove(OsStr::new(&name));
        }
        let mut env = Self { variables, withheld };
        env.remove(SESSION_VARIABLES);
        env.remove(&Vec::from_iter(of_every_agent(|profile| profile.session_variables)));
        env.set("PATH", path);
        env.set(if cfg!(windows) { "USERPROFILE" } else { "HOME" }, &options.home);
        env
    }

    pub fn for_worker(spec: &RunSpec, options: &Options, cli: &Cli) -> Self {
        let mut env = Self::for_cli(options, cli);
        env.mark_as_part_of(spec, options);
        env
    }

    pub fn mark_as_part_of(&mut self, spec: &RunSpec, options: &Options) {
        // OpenCode works in $PWD, whatever its real working folder is.
        self.set("PWD", spec.cwd);
        self.set(TASK_VARIABLE, spec.task_id);
        self.set(STATE_VARIABLE, &options.state_dir);
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(OsStr::new(name))?.to_str()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.keys().filter_map(|name| name.to_str())
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        if cfg!(windows) {
            self.variables.retain(|known, _| !known.eq_ignore_ascii_case(name));
        }
        self.variables.insert(name.into(), value.as_ref().to_owned());
    }

    pub fn remove(&mut self, patterns: &[&str]) {
        self.variables.retain(|name, _| !name.to_str().is_some_and(|name| text::fits_any(patterns, name)));
    }

    /// The variables that the CLI was not given, as they would have it load a worker's code. Commands may have them.
    pub fn withheld(&self) -> &[(String, String)] {
        &self.withheld
    }

    pub fn add_git_setting(&mut self, key: &str, value: &str) {
        let index: u16 = self.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
        self.set(&format!("GIT_CONFIG_KEY_{index}"), key);
        self.set(&format!("GIT_CONFIG_VALUE_{index}"), value);
        self.set("GIT_CONFIG_COUNT", index.saturating_add(1).to_string());
    }

    /// The variables that the CLI may need but its shell commands must not see.
    pub fn secrets(&self, policy: &Policy) -> Vec<String> {
        let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_hidden = |name: &str, value: &OsStr| policy.hides_variable(name, &value.to_string_lossy());
        let named = self.variables.iter().filter_map(|(name, value)| Some((name.to_str()?, value)));
        named.filter(|(name, value)| is_plain(name) && is_hidden(name, value)).map(|(name, _)| name.into()).collect()
    }

    pub fn into_pairs(self) -> Vec<(OsString, OsString)> {
        self.variables.into_iter().collect()
    }
}
