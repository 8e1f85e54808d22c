//! Reads and edits Cempala's entry in an agent's list of MCP servers.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::binary;
use super::editor::Editor;
use crate::agents::registration::{Format, ForwardedBy, Registration};
use crate::options::STATE_VARIABLE;
use crate::settings_file::jsonc::{self, Jsonc};
use crate::settings_file::toml_text;
use crate::{Options, Result, files, settings_file};

pub(super) const NAME: &str = "cempala";

/// Cempala's entry in one file, as JSON whatever the file's format.
pub(super) struct ServerEntry {
    registration: &'static Registration,
    pub file: Utf8PathBuf,
    value: Value,
}

/// The state folder, if agents must be told of it.
pub(super) fn moved_state(options: &Options) -> Option<&str> {
    (options.state_dir != binary::root(options)).then_some(options.state_dir.as_str())
}

/// The words of `command` and `args`, each of which is one word or a list.
pub(super) fn command_line(entry: &Value) -> Vec<&str> {
    let mut words = Vec::new();
    for key in ["command", "args"] {
        match &entry[key] {
            Value::String(word) => words.push(word.as_str()),
            Value::Array(list) => words.extend(list.iter().filter_map(Value::as_str)),
            _ => {}
        }
    }
    words
}

/// `"${NAME}"`, which the agent replaces with the variable's value.
fn reference(variable: &str) -> Value {
    json!(format!("${{{variable}}}"))
}

impl Registration {
    /// The JSON pointer to Cempala's entry.
    pub(super) fn pointer(&self) -> String {
        format!("/{}/{NAME}", self.servers_key)
    }

    /// Where a new entry goes.
    pub(super) fn first_file(&self, options: &Options) -> Utf8PathBuf {
        (self.files)(options).swap_remove(0)
    }

    /// The variables to pass on, if the agent takes them by reference.
    pub(super) fn referenced_variables(&self, options: &Options) -> Option<BTreeSet<String>> {
        let forwarding = self.forwarding.as_ref()?;
        (forwarding.by == ForwardedBy::Reference).then(|| (forwarding.variables)(options))
    }

    /// A new entry.
    pub(super) fn fresh(&self, options: &Options, binary: &Utf8Path) -> Value {
        let mut entry = (self.new_entry)(binary);
        if let Some(state) = moved_state(options) {
            entry[self.env_key] = json!({STATE_VARIABLE: state});
        }
        for name in self.referenced_variables(options).unwrap_or_default() {
            entry[self.env_key][&name] = reference(&name);
        }
        entry
    }

    /// A new entry as the user would type it into the agent's file.
    pub(super) fn snippet(&self, options: &Options, binary: &Utf8Path) -> String {
        let document = json!({self.servers_key: {NAME: self.fresh(options, binary)}});
        match self.format {
            Format::Toml => toml::to_string(&document).unwrap_or_default().trim().into(),
            Format::Json => format!("{document:#}"),
        }
    }

    /// Reads the files itself: starting a CLI is slow, and writes to the home.
    pub(super) fn find(&'static self, options: &Options) -> Result<Vec<ServerEntry>> {
        let parse = |text: &str| match self.format {
            Format::Toml => Ok(json!(toml_text::parse(text)?).pointer(&self.pointer()).cloned()),
            Format::Json => Ok(Jsonc::parse(text)?.get(&self.pointer())),
        };
        let mut entries = Vec::new();
        for file in (self.files)(options) {
            if let Some(value) = settings_file::read(&file, parse)? {
                entries.push(ServerEntry { registration: self, file, value });
            }
        }
        Ok(entries)
    }

    pub(super) fn remove(&self, editor: Editor, file: &Utf8Path) -> Result<bool> {
        // A broken file that never mentions Cempala must not hold up uninstalling.
        if files::read_text(file).is_ok_and(|text| !text.contains(NAME)) {
            return Ok(false);
        }
        if self.format == Format::Toml {
            return editor.text(file, |text| toml_text::remove(text, &[self.servers_key], NAME));
        }
        let installed = json!(binary::path(editor.options));
        editor.json(file, |document| {
            // Entries for single projects would be left with no binary.
            if let Some(key) = self.projects_key
                && let Some(Value::Object(projects)) = document.get(&format!("/{key}"))
            {
                for (name, _) in projects.iter().filter(|(_, it)| it[self.servers_key][NAME]["command"] == installed) {
                    document.remove(&format!("/{key}/{}{}", jsonc::escape(name), self.pointer()))?;
                }
            }
            document.remove(&self.pointer())
        })
    }
}

impl ServerEntry {
    /// Empty for an entry that only adds settings to another file's.
    pub fn command_line(&self) -> Vec<&str> {
        command_line(&self.value)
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
        self.value[self.registration.env_key][STATE_VARIABLE].as_str()
    }

    /// Brings the entry up to date where it stands. `mcp add` would drop what the user has set on it.
    pub fn update(&self, editor: Editor, binary: &Utf8Path) -> Result<bool> {
        let state = moved_state(editor.options);
        let changed = match self.registration.format {
            Format::Toml => editor.text(&self.file, |text| self.update_toml(text.into(), binary, state))?,
            Format::Json => self.update_json(editor, binary, state)?,
        };
        Ok(self.update_forwarding(editor)? || changed)
    }

    fn update_json(&self, editor: Editor, binary: &Utf8Path, state: Option<&str>) -> Result<bool> {
        let entry = self.registration.pointer();
        editor.json(&self.file, |document| {
            if self.is_direct() {
                let first = if self.value["command"].is_array() { "/0" } else { "" };
                document.set(&format!("{entry}/command{first}"), &json!(binary))?;
            }
            if let Some(state) = state {
                document.set(&format!("{entry}/{}/{STATE_VARIABLE}", self.registration.env_key), &json!(state))?;
            }
            Ok(())
        })
    }

    /// The variables that the agent should pass on and does not, but for those that the user took off the list.
    pub fn unforwarded(&self, editor: Editor) -> Vec<String> {
        let Some(forwarding) = &self.registration.forwarding else { return Vec::new() };
        let taken_off = editor.once_forwarded(&self.file);
        let is_given = |name: &String| !self.value[self.registration.env_key][name].is_null();
        let mut names = (forwarding.variables)(editor.options);
        names.retain(|name| !self.forwards(name) && !is_given(name) && !taken_off.contains(name));
        names.into_iter().collect()
    }

    /// Whether the list of variables is one that Cempala wrote, and so keeps up to date.
    pub fn has_our_forwarding(&self) -> bool {
        self.forwards(STATE_VARIABLE)
    }

    fn forwards(&self, name: &str) -> bool {
        let Some(ForwardedBy::List(key)) = self.registration.forwarding.as_ref().map(|it| it.by) else { return false };
        self.value[key].as_array().is_some_and(|list| list.iter().any(|item| item == name || item["name"] == name))
    }

    fn update_forwarding(&self, editor: Editor) -> Result<bool> {
        let Some(forwarding) = &self.registration.forwarding else { return Ok(false) };
        let table = [self.registration.servers_key, NAME];
        let wanted = (forwarding.variables)(editor.options);
        let missing = self.unforwarded(editor);
        let changed = match forwarding.by {
            ForwardedBy::List(key) if self.value[key].is_null() => {
                let list = toml::Value::from(Vec::from_iter(wanted.clone()));
                editor.text(&self.file, |text| toml_text::set(text, &table, key, list.clone()))?
            }
            ForwardedBy::List(key) if self.has_our_forwarding() => {
                editor.text(&self.file, |text| toml_text::append(text, &table, key, &missing))?
            }
            ForwardedBy::Reference => editor.json(&self.file, |document| {
                let variables = format!("{}/{}", self.registration.pointer(), self.registration.env_key);
                missing.iter().try_for_each(|name| document.set(&format!("{variables}/{name}"), &reference(name)))
            })?,
            ForwardedBy::List(_) | ForwardedBy::Nothing => return Ok(false),
        };
        editor.note_forwarded(&self.file, &wanted);
        Ok(changed)
    }

    fn update_toml(&self, mut text: String, binary: &Utf8Path, state: Option<&str>) -> Result<String> {
        let Registration { servers_key, env_key, .. } = self.registration;
        let table = [servers_key, NAME];
        if self.is_direct() {
            text = toml_text::set(&text, &table, "command", binary.as_str().into())?;
        }
        match state {
            Some(state) => toml_text::set(&text, &[servers_key, NAME, env_key], STATE_VARIABLE, state.into()),
            None => Ok(text),
        }
    }
}
