//! Codex, with its other MCP servers and the project's config switched off.

mod confine;
mod hooks;
mod output;
mod own_sandbox;
mod probes;
pub(super) mod profile;
mod registration;
mod rules;
mod terminals;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use output::Output;

use super::instructions::Instructions;
use super::{Draft, Unavailable, settings};
use crate::sandbox::{Kind, Sandbox};
use crate::{Access, Options};

/// Features that act outside the sandbox.
const FEATURES_OFF: &[&str] = &["apps", "multi_agent", "plugins"];
/// The same, but off unless the user chose them. They are named only then, as a name that Codex does not know is fatal.
const CHOSEN_FEATURES_OFF: &[&str] = &["multi_agent_v2", "request_permissions_tool", "use_legacy_landlock"];
/// Codex's own limit on AGENTS.md. The text goes in one argument, and cmd.exe takes 8 KiB in all.
const INSTRUCTIONS_ROOM: usize = if cfg!(windows) { 3 << 10 } else { 32 << 10 };
const SYSTEM_FOLDER: &str = "/etc/codex";

fn folder(options: &Options) -> Utf8PathBuf {
    options.folder("CODEX_HOME", ".codex")
}

pub(super) fn plan(draft: &mut Draft, sandbox: Option<&mut Sandbox>) -> Result<(), Unavailable> {
    let spec = draft.spec;
    let own = folder(draft.options);
    let mut user = settings::toml(&Utf8Path::new(SYSTEM_FOLDER).join("config.toml"))?;
    settings::merge(&mut user, settings::toml(&own.join("config.toml"))?);
    let project_folders = draft.boundary.folders_up().map(|folder| folder.join(".codex"));
    let projects: Vec<_> = project_folders.filter(|it| *it != own && !settings::entries(it).is_empty()).collect();

    draft.add(["exec", "--json", "--skip-git-repo-check"]);
    set(draft, "approval_policy", json!("never"));
    set(draft, "web_search", json!(if spec.allow_network { "live" } else { "disabled" }));
    let chosen = CHOSEN_FEATURES_OFF.iter().filter(|name| !user["features"][name].is_null());
    set(draft, "features", FEATURES_OFF.iter().chain(chosen).map(|name| (*name, false)).collect());
    set(draft, "mcp_servers", mcp_servers(draft, &user));
    draft.policy.hidden_variables.extend(provider_variables(&user));
    brief(draft, &user, !projects.is_empty());
    if let Some(sandbox) = sandbox {
        sandbox.hide_variables(provider_variables(&user));
        let blanked = blanked_secrets(draft, &user);
        set(draft, "shell_environment_policy", json!({"set": blanked}));
        confine::confine(draft, sandbox, &user, &projects);
    } else {
        rules::ignore(draft, &own, &projects);
        set_shell_environment(draft, &user);
        if draft.is_sandboxed() {
            own_sandbox::confine(draft, &user, &projects);
        } else {
            use_basic_sandbox(draft, &user);
        }
    }
    draft.add_model("--model");
    draft.add_option("resume", spec.conversation);
    draft.add(["-"]);
    Ok(())
}

/// Codex never runs with none. This one hides no files.
fn use_basic_sandbox(draft: &mut Draft, user: &Value) {
    let spec = draft.spec;
    draft.add(["--sandbox", if spec.access == Access::Write { "workspace-write" } else { "read-only" }]);
    let terms = json!({"network_access": spec.allow_network, "writable_roots": spec.writable});
    set(draft, "sandbox_workspace_write", terms);
    // On Windows, Codex refuses every command until a sandbox is chosen. This one needs no administrator.
    let has_chosen = !user["windows"]["sandbox"].is_null() || user["features"]["elevated_windows_sandbox"] == true;
    if cfg!(windows) && !has_chosen {
        set(draft, "windows.sandbox", json!("unelevated"));
    }
}

/// MCP servers run outside the sandbox, and can be switched off only by name.
fn mcp_servers(draft: &Draft, user: &Value) -> Value {
    let names = settings::members(&user["mcp_servers"]).map(|(name, _)| name.as_str());
    let mut servers: Value = names.map(|name| (name, json!({"enabled": false}))).collect();
    if let Some(server) = &draft.server {
        // An entry merges with the user's of that name, which could narrow its tools or have another transport.
        let is_plain = |entry: &Value| ["url", "enabled_tools", "tools", "cwd"].iter().all(|key| entry[key].is_null());
        let name = if is_plain(&user["mcp_servers"]["cempala"]) { "cempala" } else { "cempala_worker" };
        servers[name] = json!({
            "command": server, "args": [], "env": draft.worker_variables(), "enabled": true, "required": true,
            "default_tools_approval_mode": "approve",
        });
        if matches!(draft.kind, Some(Kind::Own(_))) {
            settings::merge(&mut servers[name], confine::server_entry(draft));
        }
    }
    servers
}

/// The variables that the user's providers take their keys from.
fn provider_variables(user: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for (_, provider) in settings::members(&user["model_providers"]) {
        let headers = settings::members(&provider["env_http_headers"]).map(|(_, name)| name);
        names.extend(headers.chain([&provider["env_key"]]).filter_map(Value::as_str).map(str::to_owned));
    }
    names
}

/// The secrets that the user's config gives every command, each with an empty value.
fn blanked_secrets(draft: &Draft, user: &Value) -> Value {
    let given = settings::members(&user["shell_environment_policy"]["set"]);
    let secrets = given.filter(|(name, value)| draft.policy.hides_variable(name, value.as_str().unwrap_or_default()));
    secrets.map(|(name, _)| (name.as_str(), "")).collect()
}

/// For Codex's own sandboxes, whose commands otherwise get its whole environment.
fn set_shell_environment(draft: &mut Draft, user: &Value) {
    let policy = &user["shell_environment_policy"];
    let names = draft.env.secrets(&draft.policy);
    // The two ways to exclude a variable cannot be mixed, so the user's is followed.
    let mut hidden = if policy["filters"].is_object() {
        json!({"filters": names.iter().map(|name| (name.as_str(), "exclude")).collect::<Value>()})
    } else {
        json!({"exclude": settings::strings(&policy["exclude"]).map(str::to_owned).chain(names).collect::<Value>()})
    };
    hidden["set"] = blanked_secrets(draft, user);
    if let Some(path) = draft.cli.path_for_commands().filter(|_| policy["set"]["PATH"].is_null()) {
        hidden["set"]["PATH"] = json!(path);
    }
    set(draft, "shell_environment_policy", hidden);
}

/// A project's `.codex` can start MCP servers and hooks. Distrusting the project stops that, and its AGENTS.md too.
fn brief(draft: &mut Draft, user: &Value, has_project_config: bool) {
    let folders: Vec<_> = draft.boundary.folders_up().map(Utf8Path::to_owned).collect();
    let mut instructions = Instructions::new(draft, INSTRUCTIONS_ROOM);
    for folder in folders.iter().rev().filter(|it| has_project_config && it.starts_with(draft.boundary.project())) {
        if !instructions.add_found(&folder.join("AGENTS.override.md"), false) {
            instructions.add_found(&folder.join("AGENTS.md"), false);
        }
    }
    if let Some(text) = instructions.finish() {
        let own = user["developer_instructions"].as_str().unwrap_or_default();
        set(draft, "developer_instructions", json!(format!("{own}\n\n{text}").trim()));
    }
    if has_project_config {
        let untrusted = folders.iter().map(|folder| (folder.as_str(), json!({"trust_level": "untrusted"})));
        set(draft, "projects", untrusted.collect());
    }
}

/// What the user's and the project's permission profiles deny, in the form of a profile's `filesystem`.
fn denied_paths(user: &Value, projects: &[Utf8PathBuf]) -> Value {
    let mut denied = json!({});
    let mut configs = user.clone();
    keep_denials(&mut denied, &configs);
    for project in projects.iter().rev() {
        settings::merge(&mut configs, settings::toml(&project.join("config.toml")).unwrap_or_default());
        keep_denials(&mut denied, &configs);
    }
    denied
}

/// Copies the `deny` entries of the profile that a config selects, and of those that it extends.
fn keep_denials(files: &mut Value, config: &Value) {
    let named = |name: &Value| config["permissions"].get(name.as_str()?);
    let profiles = std::iter::successors(named(&config["default_permissions"]), |profile| named(&profile["extends"]));
    let is_denial = |access: &Value| access == "deny" || access == "none";
    for (path, access) in profiles.take(16).flat_map(|profile| settings::members(&profile["filesystem"])) {
        let below = settings::members(access).filter(|(_, access)| is_denial(access));
        let below: Value = below.map(|(path, _)| (path.as_str(), "deny")).collect();
        if is_denial(access) {
            files[path] = json!("deny");
        } else if settings::members(&below).next().is_some() {
            settings::merge(&mut files[path], below);
        }
    }
}

fn set(draft: &mut Draft, key: &str, value: Value) {
    draft.add(["-c".into(), format!("{key}={}", inline_toml(&value))]);
}

/// On one line, which Windows' `.cmd` shims need. A JSON string is a TOML string, but for one character.
fn inline_toml(value: &Value) -> String {
    match value {
        Value::Object(table) => {
            let pairs = table.iter().map(|(key, value)| format!("{}={}", inline_toml(&json!(key)), inline_toml(value)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(","))
        }
        other => other.to_string().replace('\x7f', "\\u007f"),
    }
}
