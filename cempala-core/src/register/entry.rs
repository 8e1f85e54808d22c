//! Where each agent keeps Cempala's entry, and what shape it has.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::editor::{self, Editor};
use super::jsonc::{self, Jsonc};
use super::{binary, toml_text};
use crate::options::STATE_VARIABLE;
use crate::{Agent, Options, Result, files};

pub(super) const NAME: &str = "cempala";
const CODEX_TABLE: [&str; 2] = ["mcp_servers", NAME];

/// Codex gives its servers almost no environment. Without these, the agents that Cempala starts would miss the
/// user's configs and proxy. Credentials are for the user to add.
const FORWARDED_BY_CODEX: [&str; 17] = [
    STATE_VARIABLE,
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "OPENCODE_CONFIG",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "ALL_PROXY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
];

/// Cempala's entry in one file, as JSON whatever the file's format.
pub(super) struct Entry {
    pub agent: Agent,
    pub file: Utf8PathBuf,
    value: Value,
}

/// The user-level files that can hold an entry. Where two do, the later one wins.
pub(super) fn files(agent: Agent, options: &Options) -> Vec<Utf8PathBuf> {
    match agent {
        Agent::Claude => vec![options.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json")],
        Agent::Codex => vec![options.folder("CODEX_HOME", ".codex").join("config.toml")],
        Agent::Antigravity => vec![options.home.join(".gemini").join("config").join("mcp_config.json")],
        Agent::Opencode => {
            let own = options.folder("XDG_CONFIG_HOME", ".config").join("opencode");
            ["config.json", "opencode.json", "opencode.jsonc"].map(|name| own.join(name)).into()
        }
    }
}

/// The state folder, if agents must be told of it.
pub(super) fn moved_state(options: &Options) -> Option<&str> {
    (options.state_dir != binary::root(options)).then_some(options.state_dir.as_str())
}

pub(super) fn pointer(agent: Agent) -> &'static str {
    match agent {
        Agent::Claude | Agent::Antigravity => "/mcpServers/cempala",
        Agent::Codex => "/mcp_servers/cempala",
        Agent::Opencode => "/mcp/cempala",
    }
}

fn env_key(agent: Agent) -> &'static str {
    if agent == Agent::Opencode { "environment" } else { "env" }
}

/// A new entry.
pub(super) fn fresh(agent: Agent, options: &Options, binary: &Utf8Path) -> Value {
    let mut entry = match agent {
        Agent::Opencode => json!({"type": "local", "command": [binary]}),
        _ => json!({"command": binary, "args": []}),
    };
    if let Some(state) = moved_state(options) {
        entry[env_key(agent)] = json!({STATE_VARIABLE: state});
    }
    entry
}

/// A new entry as the user would type it into the agent's file.
pub(super) fn snippet(agent: Agent, options: &Options, binary: &Utf8Path) -> String {
    let document = pointer(agent).rsplit('/').take(2).fold(fresh(agent, options, binary), |it, key| json!({key: it}));
    match agent {
        Agent::Codex => toml::to_string(&document).unwrap_or_default().trim().into(),
        _ => format!("{document:#}"),
    }
}

/// Reads the files itself: starting a CLI is slow, and writes to the home.
pub(super) fn find(agent: Agent, options: &Options) -> Result<Vec<Entry>> {
    let parse = |text: &str| match agent {
        Agent::Codex => Ok(json!(toml_text::parse(text)?).pointer(pointer(agent)).cloned()),
        _ => Ok(Jsonc::parse(text)?.get(pointer(agent))),
    };
    let mut entries = Vec::new();
    for file in files(agent, options) {
        entries.extend(editor::read(&file, parse)?.map(|value| Entry { agent, file, value }));
    }
    Ok(entries)
}

pub(super) fn remove(editor: Editor, agent: Agent, file: &Utf8Path) -> Result<bool> {
    // A broken file that never mentions Cempala must not hold up uninstalling.
    if files::read_text(file).is_ok_and(|text| !text.contains(NAME)) {
        return Ok(false);
    }
    if agent == Agent::Codex {
        return editor.text(file, |text| toml_text::remove(text, &CODEX_TABLE[..1], NAME));
    }
    let installed = json!(binary::path(editor.options));
    editor.json(file, |document| {
        // Claude Code also keeps entries for single projects, which would be left with no binary.
        if let (Agent::Claude, Some(Value::Object(projects))) = (agent, document.get("/projects")) {
            for (name, _) in projects.iter().filter(|(_, it)| it["mcpServers"][NAME]["command"] == installed) {
                document.remove(&format!("/projects/{}{}", jsonc::escape(name), pointer(agent)))?;
            }
        }
        document.remove(pointer(agent))
    })
}

impl Entry {
    /// Empty for an entry that only adds settings to another file's.
    pub fn command_line(&self) -> Vec<&str> {
        let words = [&self.value["command"], &self.value["args"]];
        let words = words.into_iter().flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        words.filter_map(Value::as_str).collect()
    }

    /// Whether the command is a Cempala binary itself, and not the user's wrapper around one.
    pub fn is_direct(&self) -> bool {
        let program = self.command_line().first().and_then(|&it| Utf8Path::new(it).file_name());
        let program = program.unwrap_or_default().to_lowercase();
        let name = program.strip_suffix(".exe").unwrap_or(&program);
        name == NAME || ["cempala-linux-", "cempala-darwin-", "cempala-windows-"].iter().any(|it| name.starts_with(it))
    }

    pub fn enabled(&self) -> Option<bool> {
        self.value["enabled"].as_bool().or(self.value["disabled"].as_bool().map(|disabled| !disabled))
    }

    pub fn state_dir(&self) -> Option<&str> {
        self.value[env_key(self.agent)][STATE_VARIABLE].as_str()
    }

    /// Brings the entry up to date where it stands. `mcp add` would drop what the user has set on it.
    pub fn update(&self, editor: Editor, binary: &Utf8Path) -> Result<bool> {
        let state = moved_state(editor.options);
        if self.agent == Agent::Codex {
            return editor.text(&self.file, |text| self.update_toml(text.into(), binary, state));
        }
        let entry = pointer(self.agent);
        editor.json(&self.file, |document| {
            if self.is_direct() {
                let first = if self.value["command"].is_array() { "/0" } else { "" };
                document.set(&format!("{entry}/command{first}"), &json!(binary))?;
            }
            let variable = format!("{entry}/{}/{STATE_VARIABLE}", env_key(self.agent));
            state.map_or(Ok(()), |state| document.set(&variable, &json!(state)))
        })
    }

    fn update_toml(&self, mut text: String, binary: &Utf8Path, state: Option<&str>) -> Result<String> {
        if self.is_direct() {
            text = toml_text::set(&text, &CODEX_TABLE, "command", binary.as_str().into())?;
        }
        if self.value["env_vars"].is_null() {
            text = toml_text::set(&text, &CODEX_TABLE, "env_vars", FORWARDED_BY_CODEX.to_vec().into())?;
        }
        match state {
            Some(state) => toml_text::set(&text, &[CODEX_TABLE[0], NAME, "env"], STATE_VARIABLE, state.into()),
            None => Ok(text),
        }
    }
}
