//! What the user's and the project's permission profiles deny. A run has terms of its own in place of the rest.

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::config;
use crate::agents::denials::{self, Denial, Forbids};
use crate::agents::{Draft, settings};

/// Stands for the folders that a session works in.
const WORKSPACE: &str = ":workspace_roots";
/// Profiles could extend each other in a ring.
const MOST_PROFILES: usize = 16;

/// Gives the denied paths in the form of a profile's `filesystem`, and notes denied domains.
pub(super) fn denied_paths(draft: &mut Draft, user: &Value, projects: &[Utf8PathBuf]) -> Value {
    let mut config = user.clone();
    let mut profiles = selected_profiles(&config);
    for project in projects.iter().rev() {
        settings::merge(&mut config, settings::toml(&project.join("config.toml")).unwrap_or_default());
        profiles.extend(selected_profiles(&config));
    }
    if profiles.iter().any(|profile| settings::members(&profile["network"]["domains"]).next().is_some()) {
        denials::note_open_network(draft, "`network.domains` in Codex's permission profile");
    }
    let mut denied = json!({});
    let is_denial = |access: &Value| access == "deny" || access == "none";
    for (path, access) in profiles.iter().flat_map(|profile| settings::members(&profile["filesystem"])) {
        let below = settings::members(access).filter(|(_, access)| is_denial(access));
        let below: Value = below.map(|(path, _)| (path.as_str(), "deny")).collect();
        if is_denial(access) {
            denied[path] = json!("deny");
        } else if settings::members(&below).next().is_some() {
            settings::merge(&mut denied[path], below);
        }
    }
    denied
}

/// The same paths for Cempala's sandbox, and those that an administrator denies.
pub(super) fn denials(draft: &Draft, denied: &Value) -> Vec<Denial> {
    let cwd = draft.spec.cwd;
    let denial = |pattern: Utf8PathBuf, written: &str, place: &str| {
        Denial::new(Forbids::Reading, cwd, pattern.as_str(), format!("{written:.120?} in {place}"))
    };
    let mut all = Vec::new();
    let place = "Codex's permission profile";
    // Other names of this kind, such as `:root` and `:tmpdir`, stand for what the sandbox has replaced anyway.
    for (name, access) in settings::members(denied).filter(|(name, _)| *name == WORKSPACE || !name.starts_with(':')) {
        let top = if name == WORKSPACE { cwd.to_owned() } else { draft.options.expand(name, cwd) };
        all.extend(settings::members(access).map(|(below, _)| denial(top.join(below), below, place)));
        all.extend(access.is_string().then(|| denial(top, name, place)));
    }
    let file = config::requirements_file();
    let required = settings::toml(&file).unwrap_or_default();
    for path in settings::strings(&required["permissions"]["filesystem"]["deny_read"]) {
        all.push(denial(draft.options.expand(path, file.parent().unwrap_or(&file)), path, file.as_str()));
    }
    all
}

/// The profile that a config selects, and those that it extends.
fn selected_profiles(config: &Value) -> Vec<Value> {
    let named = |name: &Value| config["permissions"].get(name.as_str()?);
    let profiles = std::iter::successors(named(&config["default_permissions"]), |profile| named(&profile["extends"]));
    profiles.take(MOST_PROFILES).cloned().collect()
}
