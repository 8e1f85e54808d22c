//! Reads OpenCode's config files as it does, and merges them in its order.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use crate::agents::{Draft, Unavailable, settings};
use crate::{Failure, files};

pub(super) const FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
const AGENT_FOLDERS: [&str; 4] = ["agent", "agents", "mode", "modes"];

/// Whose config it is. A repository can hold anything, so its config is given no secret and no file from elsewhere.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    User,
    Project,
}

/// Config files merged, with every `{env:…}` and `{file:…}` filled in.
pub(super) struct Layers {
    owner: Owner,
    pub config: Value,
    /// The variables that it names.
    pub variables: Vec<String>,
    /// The folders in which OpenCode looks for agents, plugins, tools and skills.
    pub folders: Vec<Utf8PathBuf>,
    pub notes: Vec<String>,
}

impl Layers {
    fn new(owner: Owner) -> Self {
        Self { owner, config: json!({}), variables: Vec::new(), folders: Vec::new(), notes: Vec::new() }
    }

    pub fn of_user(draft: &Draft) -> Result<Self, Unavailable> {
        let options = draft.options;
        let named = |variable: &str| options.var(variable).map(|path| options.expand(path, &options.home));
        let usual = super::user::folder(options);
        let mut layers = Self::new(Owner::User);
        let names = ["config.json"].into_iter().chain(FILES);
        for file in names.map(|name| usual.join(name)).chain(named("OPENCODE_CONFIG")) {
            layers.add_file(&file, draft)?;
        }
        layers.add_folder(usual, draft);
        for folder in [options.home.join(".opencode")].into_iter().chain(named("OPENCODE_CONFIG_DIR")) {
            FILES.iter().try_for_each(|name| layers.add_file(&folder.join(name), draft))?;
            layers.add_folder(folder, draft);
        }
        let inline = options.var("OPENCODE_CONFIG_CONTENT").unwrap_or_default();
        layers.add_text(inline, "OPENCODE_CONFIG_CONTENT", draft.spec.cwd, draft)?;
        // OpenCode passes over one that is not JSON.
        if let Some(Ok(rules)) = options.var("OPENCODE_PERMISSION").map(serde_json::from_str::<Value>) {
            layers.merge(json!({"permission": rules}));
        }
        Ok(layers)
    }

    pub fn of_project(draft: &Draft) -> Self {
        let mut layers = Self::new(Owner::Project);
        let upwards: Vec<_> = draft.run_paths.folders_up().collect();
        let below_home = upwards.iter().filter(|folder| **folder != draft.options.home);
        let own_folders: Vec<_> = below_home.map(|folder| folder.join(".opencode")).collect();
        for folder in upwards.iter().rev() {
            layers.add_project_files(folder, draft);
        }
        for folder in own_folders {
            layers.add_project_files(&folder, draft);
            layers.add_folder(folder, draft);
        }
        layers
    }

    /// The agent that OpenCode starts with, if this config chooses one.
    pub fn default_agent(&self) -> Option<&str> {
        self.config["default_agent"].as_str()
    }

    fn add_project_files(&mut self, folder: &Utf8Path, draft: &Draft) {
        for file in FILES.map(|name| folder.join(name)) {
            if self.add_file(&file, draft).is_err() {
                self.notes.push(format!("{file} is not valid JSON, so its deny rules were not applied."));
            }
        }
    }

    fn add_file(&mut self, file: &Utf8Path, draft: &Draft) -> Result<(), Unavailable> {
        let text = settings::text(file).unwrap_or_default();
        self.add_text(&text, file.as_str(), file.parent().unwrap_or(file), draft)
    }

    fn add_text(&mut self, text: &str, source: &str, folder: &Utf8Path, draft: &Draft) -> Result<(), Unavailable> {
        let text = self.with_variables(text, draft);
        let text = self.with_files(&text, folder, draft).map_err(|file| Unavailable {
            failure: Failure::AgentError,
            message: format!("{source} names {file}, which cannot be read. Correct it and try again."),
        })?;
        let mut layer = settings::parse_json(&text, source)?;
        if !layer.is_object() {
            return Ok(());
        }
        for entry in layer.get_mut("plugin").and_then(Value::as_array_mut).into_iter().flatten() {
            super::plugins::make_absolute(entry, folder);
        }
        // `mode` is the old name.
        let modes = json!({"agent": layer["mode"]});
        self.merge(layer);
        self.merge(modes);
        Ok(())
    }

    /// Adds the agents that are written in Markdown.
    fn add_folder(&mut self, folder: Utf8PathBuf, draft: &Draft) {
        for file in AGENT_FOLDERS.iter().flat_map(|name| settings::entries(&folder.join(name))) {
            let Some(name) = file.file_name().and_then(|name| name.strip_suffix(".md")) else { continue };
            let Some(text) = self.text_of(&file, draft) else { continue };
            match markdown_agent(&text) {
                Some(agent) => self.merge(json!({"agent": {name: agent}})),
                // Other agents play no part in a run.
                None if name != self.default_agent().unwrap_or("build") => {}
                None => self.notes.push(format!("{file} has a header that is not valid YAML, so it was not applied.")),
            }
        }
        self.folders.push(folder);
    }

    fn merge(&mut self, mut layer: Value) {
        for key in ["instructions", "plugin"] {
            if let (Some(earlier), Some(later)) = (self.config[key].as_array(), layer[key].as_array()) {
                layer[key] = earlier.iter().chain(later).cloned().collect();
            }
        }
        settings::merge(&mut self.config, layer);
    }

    /// This comes before parsing, so a variable can be a number or part of a file's name.
    fn with_variables(&mut self, text: &str, draft: &Draft) -> String {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, name, after)) = next_reference(rest, "{env:") {
            let value = draft.options.var(name).unwrap_or_default();
            filled += before;
            if self.owner == Owner::User || !draft.policy.hides_variable(name, value) {
                filled += value;
            }
            self.variables.push(name.to_owned());
            rest = after;
        }
        filled + rest
    }

    /// Fails with a file of the user's that cannot be read.
    fn with_files(&self, text: &str, folder: &Utf8Path, draft: &Draft) -> Result<String, Utf8PathBuf> {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, name, after)) = next_reference(rest, "{file:") {
            filled += before;
            rest = after;
            let line = filled.rsplit('\n').next().unwrap_or_default();
            if line.trim_start().starts_with("//") {
                continue;
            }
            let file = draft.options.expand(name, folder);
            match self.text_of(&file, draft) {
                Some(content) => {
                    let quoted = Value::from(content.trim()).to_string();
                    filled += &quoted[1..quoted.len() - 1];
                }
                None if self.owner == Owner::User => return Err(file),
                None => {}
            }
        }
        Ok(filled + rest)
    }

    fn text_of(&self, file: &Utf8Path, draft: &Draft) -> Option<String> {
        let real = files::resolve(file);
        let is_allowed = match self.owner {
            Owner::Project => real.starts_with(draft.run_paths.project()),
            // A worker could have made it a link to a key.
            Owner::User => !draft.cli.untrusted.covers(file) || draft.run_paths.may_read(file),
        };
        if is_allowed { settings::text(file) } else { None }
    }
}

/// The text before a reference, what it names, and the text after it.
fn next_reference<'a>(text: &'a str, opening: &str) -> Option<(&'a str, &'a str, &'a str)> {
    let (before, rest) = text.split_once(opening)?;
    let (name, after) = rest.split_once('}')?;
    Some((before, name, after))
}

/// Settings in YAML between two lines of `---`, and then the prompt.
fn markdown_agent(text: &str) -> Option<Value> {
    let (header, prompt) = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---")).unwrap_or(("", text));
    // OpenCode forgives a colon in a description, which a run does not need.
    let lines: Vec<_> = header.lines().filter(|line| !is_one_line_description(line)).collect();
    let members: Option<serde_json::Map<String, Value>> = serde_yaml_ng::from_str(&lines.join("\n")).ok()?;
    let mut agent = members.unwrap_or_default();
    agent.insert("prompt".into(), prompt.trim().into());
    Some(agent.into())
}

fn is_one_line_description(line: &str) -> bool {
    line.strip_prefix("description:").is_some_and(|words| words.contains(": "))
}
