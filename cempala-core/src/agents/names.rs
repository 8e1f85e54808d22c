//! The names that an agent goes by, which its profile gives.

use crate::Agent;

impl Agent {
    /// The agent that goes by this id, alias or MCP client name, in any letter case.
    ///
    /// It reads no config. [`Cempala::agents`](crate::Cempala::agents) has the agents that a config adds.
    pub fn named(name: &str) -> Option<Self> {
        Self::known().find(|agent| agent.goes_by(name))
    }

    /// Whether this is its id, an alias or its MCP client's name, in any letter case.
    pub fn goes_by(self, name: &str) -> bool {
        let name = name.trim();
        if self.as_str().eq_ignore_ascii_case(name) {
            return true;
        }
        let alias = name.to_ascii_lowercase().replace([' ', '_'], "-");
        self.profile().aliases.contains(&alias.as_str())
    }

    /// The usual name of its command.
    pub fn command(&self) -> &str {
        if self.is_known() { self.profile().command } else { self.as_str() }
    }

    /// The name that people know it by.
    pub fn title(&self) -> &str {
        if self.is_known() { self.profile().title } else { self.as_str() }
    }

    /// Whether Cempala has a profile of this very agent.
    fn is_known(self) -> bool {
        Self::known().any(|known| known == self)
    }
}

/// The one spelling of an identity, so that `Claude` and `claude-code` share a mailbox.
pub(crate) fn agent_id(name: &str) -> String {
    Agent::named(name).map_or_else(|| name.trim().to_lowercase(), String::from)
}
