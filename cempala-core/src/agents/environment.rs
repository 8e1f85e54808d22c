//! The environment that an agent is started with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use camino::Utf8Path;

use super::locate::is_outside;
use super::{Cli, RunSpec, of_every_agent};
use crate::Options;
use crate::options::{STATE_VARIABLE, TASK_VARIABLE};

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

const SECRET_WORDS: &[&str] = &["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS", "PAT"];
const OTHER_SECRETS: &[&str] = &["OTEL_EXPORTER_OTLP_HEADERS"];

pub(super) struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    pub fn for_cli(options: &Options, cli: &Cli) -> Self {
        let mut env = Self(options.env.clone());
        env.remove(SESSION_VARIABLES);
        env.remove(&Vec::from_iter(of_every_agent(|profile| profile.session_variables)));
        env.set("PATH", cli.joined_path());
        env.set(if cfg!(windows) { "USERPROFILE" } else { "HOME" }, &options.home);
        env
    }

    pub fn for_worker(spec: &RunSpec, options: &Options, cli: &Cli) -> Self {
        let mut env = Self::for_cli(options, cli);
        // OpenCode works in $PWD, whatever its real working folder is.
        env.set("PWD", spec.cwd);
        env.set(TASK_VARIABLE, spec.task_id);
        env.set(STATE_VARIABLE, &options.state_dir);
        // Each CLI runs git outside its sandbox, and this setting names a program.
        env.add_git_setting("core.fsmonitor", "false");
        env
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(OsStr::new(name))?.to_str()
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        if cfg!(windows) {
            self.0.retain(|known, _| !known.eq_ignore_ascii_case(name));
        }
        self.0.insert(name.into(), value.as_ref().to_owned());
    }

    pub fn remove(&mut self, patterns: &[&str]) {
        self.0.retain(|name, _| !name.to_str().is_some_and(|name| matches(patterns, name)));
    }

    /// Takes the folder's own entries, such as a virtual environment's, off the PATH: a CLI looks there for `bwrap` and
    /// `git`, and runs them unconfined. Returns the whole PATH if it had any.
    pub fn take_from_path(&mut self, folder: &Utf8Path) -> Option<String> {
        let whole = self.get("PATH")?.to_owned();
        let (outside, inside): (Vec<_>, Vec<_>) = std::env::split_paths(&whole).partition(|entry| {
            Utf8Path::from_path(entry).is_some_and(|it| it.is_absolute() && is_outside(it, Some(folder)))
        });
        self.set("PATH", std::env::join_paths(outside).ok()?);
        (!inside.is_empty()).then_some(whole)
    }

    pub fn add_git_setting(&mut self, key: &str, value: &str) {
        let index: u16 = self.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
        self.set(&format!("GIT_CONFIG_KEY_{index}"), key);
        self.set(&format!("GIT_CONFIG_VALUE_{index}"), value);
        self.set("GIT_CONFIG_COUNT", index.saturating_add(1).to_string());
    }

    /// The variables that the CLI may need but its shell commands must not see.
    pub fn secrets(&self) -> Vec<String> {
        self.0.keys().filter_map(|name| name.to_str()).filter(|name| is_secret(name)).map(str::to_owned).collect()
    }

    pub fn into_pairs(self) -> Vec<(OsString, OsString)> {
        self.0.into_iter().collect()
    }
}

pub(super) fn matches(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| pattern.strip_suffix('*').map_or(name == *pattern, |start| name.starts_with(start)))
}

pub(super) fn is_secret(name: &str) -> bool {
    let is_secret_word = |word: &str| SECRET_WORDS.iter().any(|secret| word.eq_ignore_ascii_case(secret));
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !name.starts_with("GIT_CONFIG_");
    let is_listed = OTHER_SECRETS.contains(&name) || of_every_agent(|it| it.secret_variables).any(|it| it == name);
    is_plain && (name.split('_').any(is_secret_word) || is_listed)
}
