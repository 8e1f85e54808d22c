//! The variables that Codex gives its commands.

use serde_json::{Value, json};

use super::set;
use crate::agents::{Draft, settings, vendor};
use crate::sandbox::toolchains;

/// The variables that the user's providers take their keys from.
pub(super) fn of_providers(config: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for (_, provider) in settings::members(&config["model_providers"]) {
        let headers = settings::members(&provider["env_http_headers"]).map(|(_, name)| name);
        names.extend(headers.chain([&provider["env_key"]]).filter_map(Value::as_str).map(str::to_owned));
    }
    names
}

/// Passes on the config's `shell_environment_policy`, less its secrets and with what commands need in order to work.
pub(super) fn set_policy(draft: &mut Draft, config: &Value) {
    let given = &config["shell_environment_policy"];
    let mut policy = if given.is_object() { given.clone() } else { json!({}) };
    let mut values = json!({});
    for (name, value) in settings::members(&given["set"]) {
        let is_secret = draft.policy.hides_variable(name, value.as_str().unwrap_or_default());
        values[name] = if is_secret { json!("") } else { value.clone() };
    }
    // Set by name, they are out of reach of the default excludes, which drop `GIT_CONFIG_KEY_0` and so stop git.
    vendor::empty_secret_git_settings(draft);
    let needed = if draft.is_in_cempalas_sandbox() { &["GIT_CONFIG_*"] } else { vendor::VARIABLES };
    for name in draft.env.names().filter(|name| crate::text::fits_any(needed, name)) {
        values[name] = json!(draft.env.get(name).unwrap_or_default());
    }
    if !draft.is_in_cempalas_sandbox() {
        if values["PATH"].is_null()
            && let Some(path) = path_for_commands(draft)
        {
            values["PATH"] = json!(path);
        }
        filter(&mut policy, draft.env.secrets(&draft.policy), needed);
    }
    policy["set"] = values;
    set(draft, "shell_environment_policy", policy);
}

/// The host's whole PATH, and what a login shell would have added to it.
fn path_for_commands(draft: &Draft) -> Option<String> {
    if !draft.is_sandboxed() {
        return draft.cli.path_for_commands();
    }
    let path = &draft.cli.path;
    let more = toolchains::command_folders(draft.options).filter(|folder| !path.contains(folder));
    std::env::join_paths(path.iter().cloned().chain(more)).ok()?.into_string().ok()
}

/// The two ways to filter variables cannot be mixed, so the user's is followed.
fn filter(policy: &mut Value, secrets: Vec<String>, needed: &[&str]) {
    if let Some(filters) = policy.get_mut("filters").and_then(Value::as_object_mut) {
        if filters.values().any(|action| action == "include") {
            filters.extend(needed.iter().map(|name| ((*name).to_owned(), json!("include"))));
        }
        filters.extend(secrets.into_iter().map(|name| (name, json!("exclude"))));
        return;
    }
    policy["exclude"] = settings::strings(&policy["exclude"]).map(str::to_owned).chain(secrets).collect();
    if policy["include_only"][0].is_string() {
        policy["include_only"] = settings::strings(&policy["include_only"]).chain(needed.iter().copied()).collect();
    }
}
