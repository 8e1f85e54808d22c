//! Agents' names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use crate::agents::Agent;
use crate::{Error, Result, text};

const LONGEST_NAME: usize = 31;

/// The name of an agent from `config.toml`. It is held in place, so that an [`Agent`] can be copied.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AgentName {
    bytes: [u8; LONGEST_NAME],
    length: u8,
}

#[cfg(feature = "uniffi")]
uniffi::custom_type!(AgentName, String, {
    lower: |name| name.as_str().to_owned(),
    try_lift: |name| Ok(name.parse()?),
});

impl AgentName {
    /// For a name that is known to be valid.
    pub(crate) const fn new(name: &str) -> Self {
        let mut bytes = [0; LONGEST_NAME];
        bytes.split_at_mut(name.len()).0.copy_from_slice(name.as_bytes());
        Self { bytes, length: name.len() as u8 }
    }

    /// The name, in lower case.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.length.into()]).unwrap_or_default()
    }
}

/// A name goes into file names, branch names and completion scripts, so it is kept plain.
impl FromStr for AgentName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
        if name.len() <= LONGEST_NAME && name.starts_with(char::is_alphabetic) && name.chars().all(is_plain) {
            return Ok(Self::new(name));
        }
        Err(Error::invalid_input(format!(
            "{name:.80?} is no name for an agent; use up to {LONGEST_NAME} of a-z, 0-9, - and _, with a letter first"
        )))
    }
}

impl fmt::Debug for AgentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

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
        let spelled = || name.bytes().map(|byte| if b" _".contains(&byte) { b'-' } else { byte.to_ascii_lowercase() });
        let is_it = |known: &str| known.len() == name.len() && known.bytes().eq(spelled());
        self.as_str().eq_ignore_ascii_case(name) || self.profile().aliases.iter().copied().any(is_it)
    }

    /// The usual name of its command.
    pub fn command(&self) -> &str {
        if self.is_known() { self.profile().command } else { self.as_str() }
    }

    /// The name that people know it by.
    pub fn title(&self) -> &str {
        if self.is_known() { self.profile().title } else { self.as_str() }
    }

    pub(crate) fn is_configured(self) -> bool {
        matches!(self, Self::Configured(_))
    }

    /// Whether any sandbox could hold it, on some machine.
    pub(crate) fn can_be_confined(self) -> bool {
        self.is_configured() || self.profile().can_be_proved()
    }

    /// Whether Cempala has a profile of this very agent.
    fn is_known(self) -> bool {
        Self::known().any(|known| known == self)
    }

    fn built_in(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|agent| agent.as_str().eq_ignore_ascii_case(id))
    }
}

/// The one spelling of an identity, so that `Claude` and `claude-code` share a mailbox.
pub(crate) fn agent_id(name: &str) -> String {
    Agent::named(name).map_or_else(|| name.trim().to_lowercase(), String::from)
}

impl From<Agent> for String {
    fn from(agent: Agent) -> Self {
        agent.as_str().to_owned()
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Takes the id of a built-in agent.
impl FromStr for Agent {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        let ids = || text::alternatives(Self::ALL.iter().map(Self::as_str));
        Self::built_in(id.trim()).ok_or_else(|| Error::invalid_input(format!("{id:.80?} is not {}", ids())))
    }
}

impl Serialize for Agent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// Takes any name, as a stored task outlives its agent's lines in the config.
impl<'de> Deserialize<'de> for Agent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        Self::built_in(&id).map_or_else(|| id.parse().map(Self::Configured).map_err(serde::de::Error::custom), Ok)
    }
}

impl schemars::JsonSchema for Agent {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Agent".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "enum": Self::ALL})
    }
}
