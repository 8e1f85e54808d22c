//! Reads OpenCode's config as it would, and keeps what grants nothing: providers, models and deny rules.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use crate::agents::{Draft, Unavailable, settings};
use crate::config::check_model;
use crate::{Options, files};

const FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
/// Keys that start programs, or open other folders to the agent.
const DROPPED: [&str; 8] = ["mcp", "plugin", "plugins", "command", "skills", "reference", "references", "shell"];

pub(super) struct Config {
    /// The user's own config, without what starts programs.
    pub kept: Value,
    /// What the project and the user's usual agent deny, neither of which applies to Cempala's agent by itself.
    pub denials: Value,
    /// The model that the project or the user's usual agent names.
    pub model: Option<String>,
    pub project_instructions: Vec<Utf8PathBuf>,
}

pub(super) fn folder(options: &Options) -> Utf8PathBuf {
    options.folder("XDG_CONFIG_HOME", ".config").join("opencode")
}

impl Config {
    pub fn read(draft: &mut Draft) -> Result<Self, Unavailable> {
        let mut config =
            Self { kept: own(draft.options)?, denials: json!({}), model: None, project_instructions: vec![] };
        let usual_agent = config.kept["default_agent"].as_str().unwrap_or("build").to_owned();
        config.take(&config.kept["agent"][&usual_agent].clone());
        for project in draft.boundary.folders_up().collect::<Vec<_>>().into_iter().rev() {
            for file in [project, &project.join(".opencode")].iter().flat_map(|folder| FILES.map(|it| folder.join(it)))
            {
                let Ok(layer) = settings::json(&file) else {
                    draft.notes.push(format!("{file} is not valid JSON, so its deny rules were not applied."));
                    continue;
                };
                config.take(&layer);
                config.take(&layer["agent"][&usual_agent]);
                config
                    .project_instructions
                    .extend(settings::strings(&layer["instructions"]).map(|it| project.join(it)));
            }
        }
        let is_for_sign_in =
            |name: &&str| name.contains("auth") && !name.starts_with(['.', '/']) && !name.contains(':');
        let sign_in: Value = settings::strings(&config.kept["plugin"]).filter(is_for_sign_in).collect();
        if let Some(table) = config.kept.as_object_mut() {
            table.retain(|key, _| !DROPPED.contains(&key.as_str()));
            table.insert("plugin".into(), sign_in);
            // Without one, OpenCode rewrites the file.
            table.insert("$schema".into(), json!("https://opencode.ai/config.json"));
        }
        Ok(config)
    }

    /// Nobody is there to ask, so `ask` is a denial too.
    fn take(&mut self, layer: &Value) {
        let restricts = |action: &Value| action == "deny" || action == "ask";
        let whole = json!({"*": layer["permission"]});
        let rules = if layer["permission"].is_string() { &whole } else { &layer["permission"] };
        for (tool, rule) in settings::members(rules) {
            if restricts(rule) {
                self.denials[tool] = json!("deny");
            }
            for (pattern, _) in settings::members(rule).filter(|(_, action)| restricts(action)) {
                if self.denials[tool] != "deny" {
                    self.denials[tool][pattern] = json!("deny");
                }
            }
        }
        for (tool, _) in settings::members(&layer["tools"]).filter(|(_, is_on)| *is_on == false) {
            self.denials[if matches!(tool.as_str(), "write" | "patch") { "edit" } else { tool }] = json!("deny");
        }
        if let Some(model) = layer["model"].as_str().filter(|model| check_model(model).is_ok()) {
            self.model = Some(model.to_owned());
        }
    }

    /// What the config names in `{KIND:…}`.
    pub fn references(&self, kind: &str) -> Vec<String> {
        let text = self.kept.to_string();
        text.split(&format!("{{{kind}:")).skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.to_owned())).collect()
    }
}

/// The user's layers, merged in OpenCode's order.
fn own(options: &Options) -> Result<Value, Unavailable> {
    let named = |variable: &str| options.var(variable).map(|path| options.expand(path, &options.home));
    let usual = ["config.json"].into_iter().chain(FILES).map(|name| folder(options).join(name));
    let more = [options.home.join(".opencode")].into_iter().chain(named("OPENCODE_CONFIG_DIR"));
    let mut merged = json!({});
    for file in usual.chain(named("OPENCODE_CONFIG")).chain(more.flat_map(|folder| FILES.map(|it| folder.join(it)))) {
        let Some(text) = settings::text(&file) else { continue };
        let text = with_absolute_references(&text, file.parent().unwrap_or(&file), options);
        settings::merge(&mut merged, settings::parse_json(&text, &file)?);
    }
    let inline = options.var("OPENCODE_CONFIG_CONTENT").unwrap_or_default();
    settings::merge(&mut merged, settings::parse_json(inline, "OPENCODE_CONFIG_CONTENT")?);
    Ok(merged)
}

/// `{file:./key}` is relative to the config's folder, and the copy is in another.
fn with_absolute_references(text: &str, folder: &Utf8Path, options: &Options) -> String {
    let mut pieces = text.split("{file:");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |all, piece| match piece.split_once('}') {
        Some((path, rest)) => {
            let path = files::resolve(&options.expand(path, folder));
            format!("{all}{{file:{}}}{rest}", path.as_str().replace('\\', "/"))
        }
        None => format!("{all}{{file:{piece}"),
    })
}

/// The real paths of the project's files that can load a plugin, which OpenCode does whatever its flags say.
pub(super) fn project_code(draft: &Draft) -> Vec<Utf8PathBuf> {
    let names_no_plugin = |file: &Utf8Path| {
        let config = settings::text(file).and_then(|text| settings::parse_json(&text, file).ok());
        config.is_some_and(|config| config["plugin"].is_null() && config["plugins"].is_null())
    };
    let mut paths = Vec::new();
    for folder in draft.boundary.folders_up() {
        paths.extend(Some(folder.join(".opencode")).filter(|it| it.is_dir() && folder != draft.options.home));
        paths.extend(FILES.map(|name| folder.join(name)).into_iter().filter(|it| it.is_file() && !names_no_plugin(it)));
    }
    paths.iter().map(|path| files::resolve(path)).collect()
}
