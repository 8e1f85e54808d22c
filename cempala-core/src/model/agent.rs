//! The list of agents. What is known of each is in its profile, in `agents`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result, text};

/// Hands `$consumer` the one list of agents: each one's variant, id and folder in `agents`.
///
/// The `callers` are known as MCP clients, but are started only where `config.toml` adds them under that id.
macro_rules! for_each_agent {
    ($consumer:ident) => {
        $consumer! {
            /// Claude Code.
            Claude = "claude" in claude,
            /// Codex CLI.
            Codex = "codex" in codex,
            /// Antigravity CLI.
            Antigravity = "antigravity" in antigravity,
            /// OpenCode.
            Opencode = "opencode" in opencode,
            /// GitHub Copilot CLI.
            Copilot = "copilot" in copilot,
            /// Gemini CLI.
            Gemini = "gemini" in gemini,
            /// Qwen Code.
            Qwen = "qwen" in qwen,
            ; callers: "kimi" in kimi,
        }
    };
}

macro_rules! declare_agent {
    (
        $($(#[$doc:meta])* $variant:ident = $id:literal in $folder:ident,)*
        ; callers: $($caller:literal in $callers_folder:ident,)*
    ) => {
        /// A coding agent that Cempala can start.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "uniffi", derive(uniffi::Enum))]
        #[non_exhaustive]
        pub enum Agent {
            $($(#[$doc])* #[cfg_attr(feature = "uniffi", uniffi(name = $id))] $variant,)*
            /// An agent that `config.toml` adds, by its name there.
            Configured(AgentName),
        }

        impl Agent {
            /// The built-in agents. [`Cempala::agents`](crate::Cempala::agents) also has those of the config.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
            const CALLERS: &[Self] = &[$(Self::Configured(AgentName::new($caller))),*];

            /// Its id, which JSON uses.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $id,)*
                    Self::Configured(name) => name.as_str(),
                }
            }
        }
    };
}

for_each_agent!(declare_agent);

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
    /// Every agent that has a profile of its own.
    pub(crate) fn known() -> impl Iterator<Item = Self> {
        Self::ALL.iter().chain(Self::CALLERS).copied()
    }

    pub(crate) fn is_configured(self) -> bool {
        matches!(self, Self::Configured(_))
    }

    fn built_in(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|agent| agent.as_str().eq_ignore_ascii_case(id))
    }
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
        match Self::built_in(&id) {
            Some(agent) => Ok(agent),
            None => id.parse().map(Self::Configured).map_err(serde::de::Error::custom),
        }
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
