//! OpenCode, which has no sandbox of its own. It gets a private config folder, an agent of its own, a plugin that
//! checks its file tools' real paths, and on Linux Cempala's sandbox.

mod confine;
mod database;
mod hooks;
mod layers;
mod output;
mod patterns;
mod plugins;
mod probes;
pub(super) mod profile;
mod registration;
mod rules;
mod user;

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use output::Output;

use super::instructions::{Imports, Instructions};
use super::staging::RunFile;
use super::{Draft, Unavailable, settings};
use crate::sandbox::Sandbox;
use crate::{Access, Options, files, text};

const GUARD: &str = include_str!("guard.js");
const BARRIER: &str = include_str!("barrier.js");
const INSTRUCTIONS_ROOM: usize = 256 << 10;
/// With these in a config folder, OpenCode does not wait for npm before it loads a plugin.
const NOTHING_TO_INSTALL: &str = r#"{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}"#;

/// Where OpenCode keeps its sign-in and sessions, its state and its cache.
fn own_folders(options: &Options) -> [Utf8PathBuf; 3] {
    [("XDG_DATA_HOME", ".local/share"), ("XDG_STATE_HOME", ".local/state"), ("XDG_CACHE_HOME", ".cache")]
        .map(|(variable, default)| options.folder(variable, default).join("opencode"))
}

pub(super) fn plan(draft: &mut Draft, sandbox: Option<&mut Sandbox>) -> Result<(), Unavailable> {
    let spec = draft.spec;
    let user = user::Config::read(draft)?;
    let mut config = json!({
        "formatter": false, "lsp": false, "snapshot": false, "share": "disabled", "autoupdate": false,
        "experimental": {"continue_loop_on_deny": true},
    });
    let mut writable = draft.policy.writable.clone();
    let mut private = Vec::new();
    if let Some(sandbox) = sandbox {
        let confined = confine::confine(draft, sandbox, &user)?;
        config["shell"] = json!(confined.shell);
        private = confined.private;
        writable.push(sandbox.temporary_folder().to_owned());
    }
    if let Some(server) = &draft.server {
        config["mcp"]["cempala"] =
            json!({"type": "local", "command": [server], "environment": draft.worker_variables(), "enabled": true});
    }
    // With any name that a config could know, that config's rules would merge with these.
    let agent = text::unique_name();
    config["agent"][&agent] = json!({"mode": "primary", "permission": user.rules.permissions(draft, &writable)});
    note_missing_tools(draft, &user);
    if let Some(text) = instructions(draft, &user) {
        config["instructions"] = json!([draft.staging.add("instructions.md", RunFile::Text(text))]);
    }
    stage_config_folder(draft, &user, &agent, &writable, private);
    draft.env.remove(&["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_AUTO_SHARE", "OPENCODE_PURE"]);
    draft.env.remove(&["OPENCODE_EXPERIMENTAL", "OPENCODE_EXPERIMENTAL_CODE_MODE", "OPENCODE_TEST_*"]);
    draft.env.set("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    database::avoid_version_2(draft);
    // This is the only way to keep it from the plugins, tools and servers in `~/.opencode`.
    draft.env.set("OPENCODE_TEST_HOME", draft.staging.private());
    draft.env.set("OPENCODE_CONFIG_CONTENT", config_text(config));

    draft.add(["run", "--format", "json", "--agent", &agent, "--dir", spec.cwd.as_str()]);
    // A title spares a request to the model for one.
    draft.add(["--title", &format!("Cempala task {}", spec.task_id)]);
    if draft.model.is_none() && spec.conversation.is_none() {
        draft.model.clone_from(&user.model);
    }
    draft.add_model("--model");
    let effort = draft.take_effort();
    draft.add_option("--variant", effort.as_deref());
    draft.add_option("--session", spec.conversation);
    let images = draft.stage_images();
    draft.add(images.iter().map(|file| format!("--file={file}")));
    Ok(())
}

fn config_text(mut config: Value) -> String {
    // Without this, OpenCode rewrites the file.
    config["$schema"] = json!("https://opencode.ai/config.json");
    // It expands these anywhere in a config's text, a folder's name included.
    config.to_string().replace("{env:", "\\u007benv:").replace("{file:", "\\u007bfile:")
}

fn note_missing_tools(draft: &mut Draft, user: &user::Config) {
    let expected = [("edit", draft.spec.access == Access::Write), ("bash", draft.is_sandboxed())];
    for (tool, is_expected) in expected {
        if is_expected && user.rules.deny_wholly(tool) {
            draft.notes.push(format!(
                "The agent could not use `{tool}`: OpenCode's config denies it, or asks first. Allow it under \
                 `permission` there. A project's config cannot lift your own rules."
            ));
        }
    }
}

/// Stands in for `~/.config/opencode`, whose plugins, tools and MCP servers no flag switches off.
fn stage_config_folder(
    draft: &mut Draft,
    user: &user::Config,
    agent: &str,
    writable: &[Utf8PathBuf],
    private: Vec<Utf8PathBuf>,
) {
    let [data, ..] = own_folders(draft.options);
    let readable: Vec<_> =
        draft.policy.readable.iter().cloned().chain([files::resolve(&data).join("tool-output")]).collect();
    let hidden: Vec<_> = draft.run_paths.hidden().iter().cloned().chain(private).collect();
    let terms = json!({
        "cwd": draft.spec.cwd, "writable": writable, "readable": readable, "hidden": hidden,
        "agent": agent, "hasImages": !draft.spec.images.is_empty(),
    });
    let mut inherited = user.agent.clone();
    if draft.spec.conversation.is_some()
        && let Some(members) = inherited.as_object_mut()
    {
        // An agent's model would take the place of the conversation's.
        members.remove("model");
    }
    let mut config = user.kept.clone();
    settings::merge(&mut config, json!({"agent": {agent: inherited}}));
    let staging = &mut draft.staging;
    staging.add("opencode/opencode.json", RunFile::Text(config_text(config)));
    staging.add("opencode/opencode.jsonc", RunFile::Text(config_text(json!({"plugins": ["./barrier.js"]}))));
    staging.add("opencode/barrier.js", RunFile::Text(BARRIER.into()));
    staging.add("opencode/plugins/guard.js", RunFile::Text(format!("const terms = {terms};\n{GUARD}")));
    staging.add("opencode/node_modules", RunFile::Folder);
    staging.add("opencode/package-lock.json", RunFile::Text(NOTHING_TO_INSTALL.into()));
    staging.add("opencode/.gitignore", RunFile::Text(String::new()));
    draft.env.set("XDG_CONFIG_HOME", staging.private());
}

fn instructions(draft: &Draft, user: &user::Config) -> Option<String> {
    let mut all = Instructions::new(draft, INSTRUCTIONS_ROOM);
    if !all.add_own(&user::folder(draft.options).join("AGENTS.md")) {
        all.add_own(&draft.options.home.join(".claude/CLAUDE.md"));
    }
    for folder in draft.run_paths.folders_down() {
        all.add_first_found(&folder, &["AGENTS.md", "CLAUDE.md", "CONTEXT.md"]);
    }
    for file in &user.instructions {
        if draft.cli.untrusted.covers(file) || file.starts_with(draft.run_paths.project()) {
            all.add_found(file, Imports::Ignore);
        } else {
            all.add_own(file);
        }
    }
    all.finish()
}
