//! Codex, under a permission profile that only this run knows the name of.

mod hooks;
mod output;
pub(super) mod profile;
mod registration;
mod rules;
mod terminals;

use std::process::Command;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use output::Output;

use super::instructions::Instructions;
use super::probe::Finding;
use super::{Draft, Unavailable, environment, settings};
use crate::{Access, Options, subprocess};

/// What the sandbox mounts in the project, so that no command can create these.
const PLACEHOLDERS: &[&str] = &[".agents", ".aws", ".codex", ".git"];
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

pub(super) fn plan(draft: &mut Draft) -> Result<(), Unavailable> {
    let spec = draft.spec;
    let own = folder(draft.options);
    let mut user = settings::toml(&Utf8Path::new(SYSTEM_FOLDER).join("config.toml"))?;
    settings::merge(&mut user, settings::toml(&own.join("config.toml"))?);
    let project_folders = draft.boundary.folders_up().map(|folder| folder.join(".codex"));
    let projects: Vec<_> = project_folders.filter(|it| *it != own && !settings::entries(it).is_empty()).collect();

    draft.refuse_patterns(None);
    draft.add(["exec", "--json", "--skip-git-repo-check"]);
    set(draft, "approval_policy", json!("never"));
    set(draft, "web_search", json!(if spec.allow_network { "live" } else { "disabled" }));
    let chosen = CHOSEN_FEATURES_OFF.iter().filter(|name| !user["features"][name].is_null());
    set(draft, "features", FEATURES_OFF.iter().chain(chosen).map(|name| (*name, false)).collect());
    set(draft, "mcp_servers", mcp_servers(draft, &user));
    rules::drop_allow_rules(draft, &own, &projects);
    set_shell_environment(draft, &user);
    brief(draft, &user, !projects.is_empty());
    if draft.is_sandboxed() {
        confine(draft, &user, &projects);
    } else {
        draft.add(["--sandbox", if spec.access == Access::Write { "workspace-write" } else { "read-only" }]);
        let terms = json!({"network_access": spec.allow_network, "writable_roots": spec.writable});
        set(draft, "sandbox_workspace_write", terms);
    }
    draft.add_option("--model", draft.model);
    draft.add_option("resume", spec.conversation);
    draft.add(["-"]);
    Ok(())
}

/// MCP servers run outside the sandbox, and can be switched off only by name.
fn mcp_servers(draft: &Draft, user: &Value) -> Value {
    let names = settings::members(&user["mcp_servers"]).map(|(name, _)| name.as_str());
    let mut servers: Value = names.map(|name| (name, json!({"enabled": false}))).collect();
    if let Some(server) = &draft.options.server {
        // An entry merges with the user's of that name, which could narrow its tools or have another transport.
        let is_plain = |entry: &Value| ["url", "enabled_tools", "tools", "cwd"].iter().all(|key| entry[key].is_null());
        let name = if is_plain(&user["mcp_servers"]["cempala"]) { "cempala" } else { "cempala_worker" };
        servers[name] = json!({
            "command": server, "args": [], "env": draft.worker_variables(), "enabled": true, "required": true,
            "default_tools_approval_mode": "approve",
        });
    }
    servers
}

fn set_shell_environment(draft: &mut Draft, user: &Value) {
    let policy = &user["shell_environment_policy"];
    let mut names = draft.env.secrets();
    for (_, provider) in settings::members(&user["model_providers"]) {
        let headers = settings::members(&provider["env_http_headers"]).map(|(_, name)| name);
        names.extend(headers.chain([&provider["env_key"]]).filter_map(Value::as_str).map(str::to_owned));
    }
    // The two ways to exclude a variable cannot be mixed, so the user's is followed.
    let mut hidden = if policy["filters"].is_object() {
        json!({"filters": names.iter().map(|name| (name.as_str(), "exclude")).collect::<Value>()})
    } else {
        json!({"exclude": settings::strings(&policy["exclude"]).map(str::to_owned).chain(names).collect::<Value>()})
    };
    let given = settings::members(&policy["set"]).map(|(name, _)| name).filter(|name| environment::is_secret(name));
    hidden["set"] = given.map(|name| (name.as_str(), "")).collect();
    if let Some(path) = draft.env.take_from_path(draft.spec.cwd).filter(|_| policy["set"]["PATH"].is_null()) {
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

fn confine(draft: &mut Draft, user: &Value, projects: &[Utf8PathBuf]) {
    let spec = draft.spec;
    let scratch = draft.staging.add_scratch(spec, draft.options);
    for folder in draft.boundary.writable() {
        draft.staging.expect_litter(folder, PLACEHOLDERS, draft.options);
    }
    draft.env.set("TMPDIR", &scratch);
    let boundary = &draft.boundary;
    let mut files = json!({});
    let own = folder(draft.options);
    let needed = ["tmp/arg0", "skills"].map(|name| own.join(name));
    for path in boundary.exceptions(needed.into_iter().chain([draft.cli.installation(), draft.cli.real_file.clone()])) {
        files[path.as_str()] = json!("read");
    }
    // `:workspace` would also open all of /tmp. Codex keeps `.git` and `.codex` read-only in any writable folder.
    for path in boundary.writable().into_iter().skip(1).chain([scratch.as_path()]) {
        files[path.as_str()] = json!("write");
    }
    // Not by its name, which Codex could take for a pattern.
    files[":workspace_roots"] = json!({".": if spec.access == Access::Write { "write" } else { "read" }});
    for path in boundary.hidden() {
        files[path.as_str()] = json!("deny");
    }
    let mut configs = user.clone();
    keep_denials(&mut files, &configs);
    for project in projects.iter().rev() {
        settings::merge(&mut configs, settings::toml(&project.join("config.toml")).unwrap_or_default());
        keep_denials(&mut files, &configs);
    }
    let name = super::unique_name();
    let profile = json!({"extends": ":read-only", "network": {"enabled": spec.allow_network}, "filesystem": files});
    set(draft, "default_permissions", json!(name));
    set(draft, &format!("permissions.{name}"), profile);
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

/// Has Codex run a command under a profile like a run's, with no model, and checks that a denied file stays unread.
pub(super) fn self_test(mut codex: Command, folder: &Utf8Path, limit: Duration) -> Finding {
    let key = folder.join("key");
    std::fs::write(&key, "readable").map_err(|cause| cause.to_string())?;
    let profile = inline_toml(&json!({"extends": ":read-only", "filesystem": {key.as_str(): "deny"}}));
    codex.env("CODEX_HOME", folder).args(["sandbox", "-P", "test", "-c", &format!("permissions.test={profile}")]);
    codex.args(["--", "/bin/sh", "-c", "read -r line <key; echo \"key:$line:$((6*7))\""]);
    let printed = subprocess::ask(&mut codex, folder, limit)?;
    if printed.trim() == "key::42" { Ok(printed) } else { Err("it did not confine a command".into()) }
}
