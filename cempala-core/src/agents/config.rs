//! The part of `config.toml` that says how agents are started. `config` reads it.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;

use crate::{Agent, text};

/// The key of a built-in agent's command.
pub(crate) const EXEC_COMMAND_KEY: &str = "exec_command";
/// The key that adds an agent, by its command.
pub(crate) const ACP_COMMAND_KEY: &str = "acp_command";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct AgentsConfig {
    pub require_sandbox: bool,
    /// Names of variables that an agent's commands may see although they look secret.
    pub pass_variables: Vec<String>,
    /// Only the agents that have a table in the file.
    pub by_agent: BTreeMap<Agent, AgentConfig>,
}

impl AgentsConfig {
    pub fn of(&self, agent: Agent) -> AgentConfig {
        self.by_agent.get(&agent).cloned().unwrap_or_else(|| AgentConfig::new(agent))
    }

    /// Every agent that can be handed work: the built-in ones, and then those that this config adds.
    pub fn all(&self) -> impl Iterator<Item = Agent> {
        let added = self.by_agent.keys().filter(|agent| agent.is_configured());
        Agent::ALL.iter().chain(added).copied()
    }

    pub fn has(&self, agent: Agent) -> bool {
        self.all().any(|other| other == agent)
    }

    pub fn named(&self, name: &str) -> Option<Agent> {
        self.all().find(|agent| agent.goes_by(name))
    }

    /// Every id, as in "a, b or c".
    pub fn choices(&self) -> String {
        text::alternatives(self.all().map(String::from))
    }

    /// What to say of a name that [`Self::named`] does not find.
    pub fn no_such_agent(&self, name: &str) -> String {
        let choices = self.choices();
        format!("{name:.80?} is not {choices}, and config.toml adds no such agent with an `acp_command`")
    }

    /// The folders of the agents that this config adds.
    pub fn own_folders(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        self.by_agent.values().flat_map(|agent| &agent.own_folders)
    }
}

/// One `[agents.NAME]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct AgentConfig {
    /// A command name or an absolute path.
    pub program: String,
    /// For an interpreter: the script that is the CLI.
    pub script: Option<String>,
    /// For an agent that the config adds: the rest of its command. The sandbox around it depends on none of it.
    pub arguments: Vec<String>,
    /// For an agent that the config adds: where it keeps its sign-in, settings and history.
    pub own_folders: Vec<Utf8PathBuf>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The user has limited this agent to read-only runs.
    pub read_only: bool,
}

impl AgentConfig {
    pub fn new(agent: Agent) -> Self {
        Self {
            program: agent.command().into(),
            script: None,
            arguments: Vec::new(),
            own_folders: Vec::new(),
            model: None,
            effort: None,
            read_only: false,
        }
    }
}

pub(super) fn command_key(agent: Agent) -> &'static str {
    if agent.is_configured() { ACP_COMMAND_KEY } else { EXEC_COMMAND_KEY }
}

/// Passes a name that no command line could take for a flag.
pub(crate) fn check_model(model: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_alphanumeric() || " -_.:/@[]()+~".contains(c);
    if model.starts_with(char::is_alphanumeric) && model.len() <= 200 && model.chars().all(is_plain) {
        Ok(())
    } else {
        Err(format!("{model:.80?} is not a model's name; give one such as \"sonnet\" or \"provider/model\""))
    }
}

/// Passes one word that no command line could take for a flag. Which words there are is the CLI's affair.
pub(crate) fn check_effort(effort: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if effort.starts_with(char::is_alphanumeric) && effort.len() <= 40 && effort.chars().all(is_plain) {
        Ok(())
    } else {
        Err(format!("{effort:.80?} is not a level of effort; give one such as \"low\" or \"high\""))
    }
}
