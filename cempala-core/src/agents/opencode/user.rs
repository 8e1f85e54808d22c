//! What a run keeps of the user's and the project's OpenCode config, and the notes that name the rest.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::layers::{FILES, Layers};
use super::patterns;
use super::plugins::{self, Plugins};
use super::rules::Rules;
use crate::agents::{Draft, Unavailable, check_model, settings};
use crate::{Options, files};

/// Keys that start programs, or open other folders to the agent, each with the folders that do the same.
const LEFT_OUT: [(&str, &[&str]); 8] = [
    ("mcp", &[]),
    ("formatter", &[]),
    ("lsp", &[]),
    ("shell", &[]),
    ("reference", &[]),
    ("references", &[]),
    ("skills", &["skill", "skills"]),
    ("custom tools", &["tool", "tools"]),
];
/// Keys that play no part in a run, or that Cempala has applied itself.
const UNUSED: [&str; 4] = ["command", "commands", "plugins", "default_agent"];
/// What a project may set that could not send the user's keys or files anywhere new.
const PROJECT_KEYS: [&str; 4] = ["attachment", "compaction", "small_model", "tool_output"];
const PROJECT_AGENT_KEYS: [&str; 10] = [
    "maxSteps",
    "model",
    "prompt",
    "reasoningEffort",
    "steps",
    "temperature",
    "textVerbosity",
    "thinking",
    "top_p",
    "variant",
];
/// What Cempala's agent does not take over from the usual one.
const AGENT_IDENTITY: [&str; 8] = ["color", "description", "disable", "hidden", "mode", "name", "permission", "tools"];

pub(super) struct Config {
    /// The config that OpenCode is given in place of the user's.
    pub kept: Value,
    /// The prompt, model and options of the agent that OpenCode would start with.
    pub agent: Value,
    pub rules: Rules,
    /// The model that this agent or the project names.
    pub model: Option<String>,
    /// The files that the configs name as instructions.
    pub instructions: Vec<Utf8PathBuf>,
    /// The variables that the user's config names.
    pub variables: Vec<String>,
    /// The user's local plugins and provider packages that OpenCode is to load.
    pub code: Vec<Utf8PathBuf>,
}

pub(super) fn folder(options: &Options) -> Utf8PathBuf {
    options.folder("XDG_CONFIG_HOME", ".config").join("opencode")
}

impl Config {
    pub fn read(draft: &mut Draft) -> Result<Self, Unavailable> {
        let user = Layers::of_user(draft)?;
        draft.policy.hidden_variables.extend(secret_variables(&user));
        let project = Layers::of_project(draft);
        let plugins = Plugins::sort(&user, draft);
        draft.notes.extend([user.notes.clone(), project.notes.clone(), plugins.notes].concat());
        draft.notes.extend(note_of_left_out(&user, &project));

        let usual = user.default_agent().unwrap_or("build");
        let chosen = project.default_agent().unwrap_or(usual);
        let users_agents = &user.config["agent"];
        let projects_agent = &project.config["agent"][chosen];
        // By choosing another agent, a project does not escape the rules of the usual one.
        let other_agent = if chosen == usual { &Value::Null } else { &users_agents[chosen] };
        let rules = Rules::new(&user.config, &users_agents[usual], &[&project.config, other_agent, projects_agent]);
        let mut agent = only(&users_agents[chosen], |key| !AGENT_IDENTITY.contains(&key));
        settings::merge(&mut agent, only(projects_agent, |key| PROJECT_AGENT_KEYS.contains(&key)));
        let model = agent["model"].as_str().or(project.config["model"].as_str());
        let model = model.filter(|model| check_model(model).is_ok()).map(str::to_owned);

        let mut kept = kept_config(&user, &project);
        kept["plugin"] = plugins.kept.into();
        let code = [plugins.paths, provider_packages(&user, draft)?].concat();
        let instructions = instruction_files(&user, &project, draft);
        Ok(Self { kept, agent, rules, model, instructions, variables: secret_variables(&user), code })
    }
}

fn only(table: &Value, is_kept: impl Fn(&str) -> bool) -> Value {
    let members = settings::members(table).filter(|(key, _)| is_kept(key));
    Value::Object(members.map(|(key, value)| (key.clone(), value.clone())).collect())
}

fn kept_config(user: &Layers, project: &Layers) -> Value {
    let mut kept = only(&user.config, |key| !UNUSED.contains(&key) && LEFT_OUT.iter().all(|(name, _)| *name != key));
    settings::merge(&mut kept, only(&project.config, |key| PROJECT_KEYS.contains(&key)));
    // A project can rule providers out, but not in.
    let disabled = [user, project].map(|layers| settings::strings(&layers.config["disabled_providers"]));
    kept["disabled_providers"] = disabled.into_iter().flatten().collect();
    let (users, projects) = (&user.config["enabled_providers"], &project.config["enabled_providers"]);
    if projects.is_array() {
        let is_enabled = |name: &&str| users.is_null() || settings::strings(users).any(|other| other == *name);
        kept["enabled_providers"] = settings::strings(projects).filter(is_enabled).collect();
    }
    kept["instructions"] = settings::strings(&user.config["instructions"]).filter(|entry| is_url(entry)).collect();
    kept
}

/// The variables that the config or its providers name, any of which could hold a key.
fn secret_variables(user: &Layers) -> Vec<String> {
    let providers = settings::members(&user.config["provider"]).flat_map(|(_, it)| settings::strings(&it["env"]));
    let named = providers.chain(user.variables.iter().map(String::as_str));
    named.filter(|name| !["HOME", "PATH", "USER"].contains(name)).map(str::to_owned).collect()
}

fn provider_packages(user: &Layers, draft: &Draft) -> Result<Vec<Utf8PathBuf>, Unavailable> {
    let packages = settings::members(&user.config["provider"]).filter_map(|(_, provider)| provider["npm"].as_str());
    let paths: Vec<_> = packages.filter_map(plugins::local_path).collect();
    match paths.iter().find(|path| draft.cli.untrusted.covers(path)) {
        None => Ok(paths),
        Some(path) => Err(Unavailable {
            failure: crate::Failure::SandboxUnavailable,
            message: format!(
                "OpenCode was not started: its config names the provider package {path}, which a worker could have \
                 written. Install it elsewhere."
            ),
        }),
    }
}

fn is_url(entry: &str) -> bool {
    entry.starts_with("https://") || entry.starts_with("http://")
}

/// A relative pattern is tried from the task's folder and each above it. Only the user's can name files elsewhere.
fn instruction_files(user: &Layers, project: &Layers, draft: &mut Draft) -> Vec<Utf8PathBuf> {
    let mut found = Vec::new();
    let mut left_out = Vec::new();
    for (layers, is_users) in [(user, true), (project, false)] {
        for entry in settings::strings(&layers.config["instructions"]) {
            let is_elsewhere = is_url(entry) || entry.starts_with('~') || Utf8Path::new(entry).is_absolute();
            if entry.contains('{') || (is_elsewhere && !is_users) {
                left_out.push(entry);
            } else if !is_elsewhere {
                let project = draft.run_paths.project();
                found.extend(draft.run_paths.folders_up().flat_map(|folder| patterns::files(folder, entry, project)));
            } else if !is_url(entry) {
                let path = draft.options.expand(entry, &draft.options.home);
                let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { continue };
                let is_named = |file: &Utf8PathBuf| patterns::matches(name, file.file_name().unwrap_or_default());
                found.extend(settings::entries(folder).into_iter().filter(is_named));
            }
        }
    }
    if !left_out.is_empty() {
        draft.notes.push(format!(
            "OpenCode ran without these instructions: {}. A project can name only its own files, and a pattern can \
             have no braces.",
            crate::text::clip(&left_out.join(", "), 400),
        ));
    }
    found
}

fn note_of_left_out(user: &Layers, project: &Layers) -> Option<String> {
    let mut projects = left_out(project);
    projects.extend(["provider", "experimental"].into_iter().filter(|key| is_set(&project.config[key])));
    if !plugins::entries(project).is_empty() || is_set(&project.config["plugins"]) {
        projects.push("plugins");
    }
    let mut phrases = Vec::new();
    for (whose, names) in [("your", left_out(user)), ("the project's", projects)] {
        if !names.is_empty() {
            phrases.push(format!("{whose} {}", names.join(", ")));
        }
    }
    if phrases.is_empty() {
        return None;
    }
    let mut note = format!(
        "OpenCode ran without these settings, as they could act outside the run's limits: {}.",
        phrases.join("; ")
    );
    if is_set(&project.config["provider"]) {
        note += " To use the project's provider, copy it to your own opencode.json.";
    }
    Some(note)
}

fn left_out(layers: &Layers) -> Vec<&'static str> {
    let has_files = |name: &&str| layers.folders.iter().any(|it| !settings::entries(&it.join(name)).is_empty());
    let is_used = |key: &str| match key {
        "mcp" => settings::members(&layers.config[key]).any(|(name, it)| name != "cempala" && it["enabled"] != false),
        _ => is_set(&layers.config[key]),
    };
    LEFT_OUT
        .iter()
        .filter(|(key, folders)| is_used(key) || folders.iter().any(has_files))
        .map(|(key, _)| *key)
        .collect()
}

fn is_set(value: &Value) -> bool {
    ![Value::Null, json!(false), json!({}), json!([])].contains(value)
}

/// The real paths of the project's files that can load a plugin, and which OpenCode reads whatever its flags say.
pub(super) fn project_code(draft: &Draft) -> Vec<Utf8PathBuf> {
    let names_no_plugin = |file: &Utf8Path| {
        let config = settings::text(file).and_then(|text| settings::parse_json(&text, file).ok());
        config.is_some_and(|config| config["plugin"].is_null() && config["plugins"].is_null())
    };
    let mut paths = Vec::new();
    for folder in draft.run_paths.folders_up() {
        let own = folder.join(".opencode");
        if own.is_dir() && folder != draft.options.home {
            paths.push(own);
        }
        paths.extend(FILES.map(|name| folder.join(name)).into_iter().filter(|it| it.is_file() && !names_no_plugin(it)));
    }
    paths.iter().map(|path| files::resolve(path)).collect()
}
