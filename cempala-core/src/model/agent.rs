//! Agents' names.

pub use crate::agents::Agent;

impl Agent {
    /// The agent that goes by this id, alias or MCP client name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim();
        let spelled = || name.bytes().map(|byte| if b" _".contains(&byte) { b'-' } else { byte.to_ascii_lowercase() });
        let is_it = |known: &str| known.len() == name.len() && known.bytes().eq(spelled());
        let goes_by_it = |agent: &Self| is_it(agent.as_str()) || agent.profile().aliases.iter().copied().any(is_it);
        Self::ALL.iter().copied().find(goes_by_it)
    }

    /// The name of its command.
    pub fn command(self) -> &'static str {
        self.profile().command
    }

    /// The name that people know it by.
    pub fn title(self) -> &'static str {
        self.profile().title
    }

    /// Every id, as in "a, b or c".
    pub(crate) fn choices() -> String {
        let ids: Vec<_> = Self::ALL.iter().map(|agent| agent.as_str()).collect();
        match ids.as_slice() {
            [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
            _ => ids.concat(),
        }
    }
}

/// The one spelling of an identity, so that `Claude` and `claude-code` share a mailbox.
pub(crate) fn agent_id(name: &str) -> String {
    Agent::named(name).map_or_else(|| name.trim().to_lowercase(), |agent| agent.as_str().to_owned())
}

impl From<Agent> for String {
    fn from(agent: Agent) -> Self {
        agent.as_str().to_owned()
    }
}
