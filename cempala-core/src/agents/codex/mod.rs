//! Codex, with its other MCP servers and the project's config switched off.

mod check;
mod config;
mod confine;
mod hooks;
mod output;
mod own_sandbox;
mod permissions;
mod probes;
pub(super) mod profile;
mod quick_start;
mod registration;
mod rules;
mod terminals;
mod variables;

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use output::Output;

use super::staging::RunFile;
use super::{Draft, Unavailable, denials, settings};
use crate::sandbox::Sandbox;
use crate::schema::Form;
use crate::{Access, Options};

/// Features that act outside the sandbox.
const FEATURES_OFF: &[&str] = &["apps", "multi_agent", "plugins"];
/// The same, but off unless the user chose them. They are named only then, as a name that Codex does not know is fatal.
const CHOSEN_FEATURES_OFF: &[&str] = &["multi_agent_v2", "request_permissions_tool", "use_legacy_landlock"];

fn folder(options: &Options) -> Utf8PathBuf {
    options.folder("CODEX_HOME", ".codex")
}

pub(super) fn plan(draft: &mut Draft, sandbox: Option<&mut Sandbox>) -> Result<(), Unavailable> {
    let spec = draft.spec;
    let own = folder(draft.options);
    let mut user = config::of_user(draft.options)?;
    let project_folders = draft.run_paths.folders_up().map(|folder| folder.join(".codex"));
    let projects: Vec<_> = project_folders.filter(|it| *it != own && !settings::entries(it).is_empty()).collect();

    draft.add(["exec", "--json", "--skip-git-repo-check"]);
    set(draft, "approval_policy", json!("never"));
    set(draft, "web_search", json!(if spec.allow_network { "live" } else { "disabled" }));
    let chosen = CHOSEN_FEATURES_OFF.iter().filter(|name| !user["features"][name].is_null());
    set(draft, "features", FEATURES_OFF.iter().chain(chosen).map(|name| (*name, false)).collect());
    note_what_is_off(draft, &user);
    set(draft, "mcp_servers", mcp_servers(draft, &user));
    config::add_projects(draft, &mut user, &projects);
    config::brief(draft, &user, !projects.is_empty());
    draft.policy.hidden_variables.extend(variables::of_providers(&user));
    let denied = permissions::denied_paths(draft, &user, &projects);
    let denials = permissions::denials(draft, &denied);
    if let Some(sandbox) = sandbox {
        sandbox.hide_variables(variables::of_providers(&user));
        confine::confine(draft, sandbox, &user, &projects);
        denials::apply(&denials, draft, Some(sandbox));
    } else {
        own_sandbox::check_links(draft)?;
        rules::ignore(draft, &own, &projects);
        if draft.is_sandboxed() {
            own_sandbox::confine(draft, denied);
            denials::apply(&denials, draft, None);
        } else {
            if settings::members(&denied).next().is_some() {
                draft.notes.push("The paths that Codex's permission profile denies were not hidden.".into());
            }
            use_basic_sandbox(draft, &user);
        }
    }
    variables::set_policy(draft, &user);
    draft.add_model("--model");
    if let Some(effort) = draft.take_effort() {
        set(draft, "model_reasoning_effort", json!(effort));
    }
    draft.add_option("resume", spec.conversation);
    if let Some(schema) = spec.choices.output_schema.as_ref().and_then(|schema| schema.in_form(Form::Strict)) {
        let file = draft.staging.add("schema.json", RunFile::Text(schema));
        draft.add(["--output-schema", file.as_str()]);
    }
    // The flag splits a path at a comma, and without `=` would take the words after it for more files.
    if !draft.staging.private().as_str().contains(',') {
        let images = draft.stage_images();
        draft.add(images.iter().map(|file| format!("--image={file}")));
    }
    draft.add(["-"]);
    Ok(())
}

/// Codex is never run without a sandbox. This is the last resort, and hides no files.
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
        if draft.is_in_cempalas_sandbox() {
            settings::merge(&mut servers[name], confine::server_entry(draft));
        }
    }
    servers
}

/// Names the user's MCP servers and plugins, and the worker's server if an administrator has it switched off.
fn note_what_is_off(draft: &mut Draft, user: &Value) {
    let mut names = Vec::new();
    for table in ["mcp_servers", "plugins"] {
        let on =
            settings::members(&user[table]).filter(|(name, entry)| *name != "cempala" && entry["enabled"] != false);
        names.extend(on.map(|(name, _)| format!("{table}.{name}")));
    }
    let chosen = FEATURES_OFF.iter().chain(CHOSEN_FEATURES_OFF).filter(|name| user["features"][name] == true);
    names.extend(chosen.map(|name| format!("features.{name}")));
    draft.leave_out(names, &folder(draft.options).join("config.toml"));

    let file = config::requirements_file();
    let allowed = &settings::toml(&file).unwrap_or_default()["mcp_servers"];
    // An entry there names one command, and in Cempala's sandbox the server is started by another.
    let is_allowed = allowed.is_null() || !allowed["cempala"].is_null() && !draft.is_in_cempalas_sandbox();
    if !is_allowed && draft.server.take().is_some() {
        draft.notes.push(format!("The worker had none of Cempala's tools, as {file} allows only its own MCP servers."));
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
