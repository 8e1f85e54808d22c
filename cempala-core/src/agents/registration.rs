//! What differs between the agents' lists of MCP servers. Each agent's folder fills this in.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::Options;

pub(crate) struct Registration {
    /// The user-level files that can hold an entry. Where two do, the later one wins. A new entry goes in the first.
    pub files: fn(&Options) -> Vec<Utf8PathBuf>,
    pub format: Format,
    /// The key of the table of servers.
    pub servers_key: &'static str,
    /// The key of an entry's table of variables.
    pub env_key: &'static str,
    /// The key of a table of projects, each of which can have servers of its own.
    pub projects_key: Option<&'static str>,
    /// A new entry that runs this binary.
    pub new_entry: fn(&Utf8Path) -> Value,
    pub added_by: AddedBy,
    /// For an agent that withholds its environment from its servers.
    pub forwarding: Option<Forwarding>,
    /// A folder in which it looks for the user's skills.
    pub skills: Option<fn(&Options) -> Utf8PathBuf>,
    pub mail_approval: Option<MailApproval>,
}

#[derive(PartialEq)]
pub(crate) enum Format {
    /// With comments and trailing commas.
    Json,
    Toml,
}

/// Who writes a new entry.
#[derive(PartialEq)]
pub(crate) enum AddedBy {
    /// The CLI's own `mcp add`.
    Cli(McpAdd),
    /// Cempala, and even where the CLI is not found, as an editor reads the same file.
    Cempala,
    /// Cempala, where the CLI is found. The CLI has no such command, or one that rewrites the whole file.
    CempalaOnceInstalled,
}

#[derive(PartialEq)]
pub(crate) struct McpAdd {
    pub flags: &'static [&'static str],
    /// It drops the file's byte order mark and CRLF line endings.
    pub drops_style: bool,
}

/// The variables that the agent withholds from its servers, and that other agents need.
pub(crate) struct Forwarding {
    pub by: ForwardedBy,
    pub variables: fn(&Options) -> BTreeSet<String>,
}

/// How an entry has the agent pass a variable on. No entry holds a value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ForwardedBy {
    /// Its name, in a TOML list with this key.
    List(&'static str),
    /// `"NAME": "${NAME}"` in the entry's table of variables.
    Reference,
    /// The agent has no way, so `doctor` can only warn.
    Nothing,
}

/// How an agent is told that one tool needs no approval.
pub(crate) enum MailApproval {
    /// By a rule in a list of a JSON file.
    Rule { file: fn(&Options) -> Utf8PathBuf, list: &'static str, rule: fn(&str) -> String },
    /// By a member of the JSON file that has Cempala's entry.
    Member { pointer: fn(&str) -> String, value: &'static str },
    /// By a line in a table `tools.TOOL` of Cempala's TOML entry, which goes when the entry does.
    Table { line: &'static str },
}

/// The folder of skills that most agents read.
pub(super) fn shared_skills(options: &Options) -> Utf8PathBuf {
    options.home.join(".agents").join("skills")
}
