//! `config.toml`: optional, and unable to loosen a sandbox or shorten the denylist.

mod added_agent;
mod agent;
mod setting;
#[cfg(test)]
mod tests;

use std::io::ErrorKind;

use camino::Utf8PathBuf;

use setting::Setting;

use crate::agents::{AgentConfig, AgentsConfig};
use crate::error::IoContext;
use crate::{Agent, Options, Result, files};

/// What `cempala install` writes where there is no config.
pub(crate) const TEMPLATE: &str = include_str!("template.toml");
/// No call waits longer, whatever the config says.
const WAIT_CEILING_SECONDS: f64 = 600.0;
const LONGEST_REPRO_SECONDS: f64 = 86_400.0;

/// The settings, with defaults filled in and paths made absolute.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Config {
    pub db_path: Utf8PathBuf,
    pub output_dir: Utf8PathBuf,
    pub home_root: Utf8PathBuf,
    /// The user's additions to the baseline.
    pub denylist: Vec<Utf8PathBuf>,
    pub denied_prompts: Vec<String>,
    pub default_wait_seconds: f64,
    pub max_wait_seconds: f64,
    pub default_timeout_seconds: f64,
    pub max_concurrent_runs: u32,
    pub allow_network_default: bool,
    /// The agents to try in turn where a call names none.
    pub fallback: Vec<Agent>,
    /// Who reviews where a call names nobody.
    pub reviewers: Vec<Agent>,
    /// For one run of a finding's repro.
    pub repro_timeout_seconds: f64,
    /// Folders that a writable run may change besides its own. Policy judges them for each run.
    pub writable_folders: Vec<Utf8PathBuf>,
    /// Folders and files that every run may see besides its own. Policy judges them for each run.
    pub readable_folders: Vec<Utf8PathBuf>,
    /// A shell command that is run in each new worktree, in the sandbox, before its agent starts.
    pub worktree_setup: Option<String>,
    /// Whether that command has the network even where its task has none.
    pub worktree_setup_network: bool,
    /// Whether hooks may start a turn in an idle session.
    pub wake: bool,
    pub agents: AgentsConfig,
}

type Apply = fn(&mut Config, &Setting) -> Result<()>;

const KEYS: &[(&str, Apply)] = &[
    ("server.db_path", |config, value| value.path().map(|it| config.db_path = it)),
    ("server.output_dir", |config, value| value.path().map(|it| config.output_dir = it)),
    ("trust.home_root", |config, value| value.path().map(|it| config.home_root = it)),
    ("trust.denylist", |config, value| value.paths().map(|it| config.denylist = it)),
    ("dispatch.denylist.patterns", |config, value| value.strings().map(|it| config.denied_prompts = it)),
    ("dispatch.default_wait_seconds", |config, value| value.at_least(0).map(|it| config.default_wait_seconds = it)),
    ("dispatch.max_wait_seconds", |config, value| {
        value.at_least(0).map(|it| config.max_wait_seconds = it.min(WAIT_CEILING_SECONDS))
    }),
    ("dispatch.default_timeout_seconds", |config, value| {
        value.at_least(1).map(|it| config.default_timeout_seconds = it)
    }),
    ("dispatch.max_concurrent_runs", |config, value| {
        value.at_least(1).map(|it| config.max_concurrent_runs = it as u32)
    }),
    ("dispatch.allow_network_default", |config, value| value.flag().map(|it| config.allow_network_default = it)),
    ("dispatch.fallback", |config, value| value.agents(config).map(|it| config.fallback = it)),
    ("dispatch.reviewers", |config, value| value.agents(config).map(|it| config.reviewers = it)),
    ("dispatch.repro_timeout_seconds", |config, value| {
        value.at_least(1).map(|it| config.repro_timeout_seconds = it.min(LONGEST_REPRO_SECONDS))
    }),
    ("dispatch.require_sandbox", |config, value| value.flag().map(|it| config.agents.require_sandbox = it)),
    ("dispatch.writable_folders", |config, value| value.paths().map(|it| config.writable_folders = it)),
    ("dispatch.readable_folders", |config, value| value.paths().map(|it| config.readable_folders = it)),
    ("dispatch.pass_variables", |config, value| value.variable_names().map(|it| config.agents.pass_variables = it)),
    ("sessions.wake", |config, value| value.flag().map(|it| config.wake = it)),
    ("worktree.setup", |config, value| value.command().map(|it| config.worktree_setup = it)),
    ("worktree.setup_network", |config, value| value.flag().map(|it| config.worktree_setup_network = it)),
];

impl Config {
    pub fn path(options: &Options) -> Utf8PathBuf {
        options.state_dir.join("config.toml")
    }

    pub fn load(options: &Options) -> Result<Self> {
        let path = Self::path(options);
        match files::read_text(&path) {
            Err(absent) if absent.kind() == ErrorKind::NotFound => Ok(Self::defaults(options)),
            text => Self::parse(&text.at("read", path)?, options),
        }
    }

    pub fn defaults(options: &Options) -> Self {
        Self {
            db_path: options.state_dir.join("cempala.db"),
            output_dir: options.state_dir.join("outputs"),
            home_root: options.home.clone(),
            denylist: Vec::new(),
            denied_prompts: Vec::new(),
            default_wait_seconds: 120.0,
            max_wait_seconds: WAIT_CEILING_SECONDS,
            default_timeout_seconds: 3600.0,
            max_concurrent_runs: 8,
            allow_network_default: false,
            fallback: Vec::new(),
            reviewers: Vec::new(),
            repro_timeout_seconds: 120.0,
            writable_folders: Vec::new(),
            readable_folders: Vec::new(),
            worktree_setup: None,
            worktree_setup_network: false,
            wake: true,
            agents: AgentsConfig::default(),
        }
    }

    pub fn parse(text: &str, options: &Options) -> Result<Self> {
        let mut config = Self::defaults(options);
        // The added agents come first, as any other setting may name them.
        setting::for_each(text, options, |setting| {
            if let Some(agent) = added_agent::added_by(setting)? {
                config.agents.by_agent.insert(agent, AgentConfig::new(agent));
            }
            Ok(())
        })?;
        setting::for_each(text, options, |setting| config.apply(setting))?;
        Ok(config)
    }

    fn apply(&mut self, setting: &Setting) -> Result<()> {
        if let Some((_, apply)) = KEYS.iter().find(|(key, _)| *key == setting.key) {
            return apply(self, setting);
        }
        if let Some((name, key)) = setting.agent_and_key() {
            let Some(agent) = self.agents.named(name) else {
                let nearest = self.nearest_key(&setting.key);
                return Err(setting.mistake(format!(
                    "there is no such agent; add it with an `acp_command`, or did you mean `{nearest}`?"
                )));
            };
            if agent::keys(agent).contains(&key) {
                let agent_config = self.agents.by_agent.entry(agent).or_insert_with(|| AgentConfig::new(agent));
                return agent_config.apply(agent, key, setting);
            }
        }
        let nearest = self.nearest_key(&setting.key);
        Err(setting.mistake(format!("there is no such key; did you mean `{nearest}`?")))
    }

    /// The known key most like `key`. Its last part counts double, to catch the right key in the wrong table.
    fn nearest_key(&self, key: &str) -> String {
        let mut known_keys: Vec<String> = KEYS.iter().map(|(key, _)| (*key).to_owned()).collect();
        for agent in self.agents.all() {
            known_keys.extend(agent::keys(agent).iter().map(|key| format!("agents.{agent}.{key}")));
        }
        let last_part = |key: &str| key.rsplit('.').next().unwrap_or_default().to_owned();
        let distance = |known: &String| {
            strsim::levenshtein(known, key) + 2 * strsim::levenshtein(&last_part(known), &last_part(key))
        };
        known_keys.into_iter().min_by_key(distance).unwrap_or_default()
    }
}
