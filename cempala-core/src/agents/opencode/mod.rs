//! OpenCode, which has no sandbox of its own. It gets a private config folder, an agent that only denies, a plugin that
//! checks its file tools' real paths, and on Linux Cempala's sandbox.

mod confine;
mod hooks;
mod output;
mod probes;
pub(super) mod profile;
mod registration;
mod user;

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use output::Output;

use super::instructions::Instructions;
use super::staging::Entry;
use super::{Draft, Unavailable, settings};
use crate::sandbox::Sandbox;
use crate::{Access, Options, files, text};

const GUARD: &str = include_str!("guard.js");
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
    let project_code = user::project_code(draft);
    let mut config = json!({
        "formatter": false, "lsp": false, "snapshot": false, "share": "disabled", "autoupdate": false,
        "experimental": {"continue_loop_on_deny": true},
    });
    let mut writable = draft.policy.writable.clone();
    let mut private = Vec::new();
    if let Some(sandbox) = sandbox {
        let confined = confine::confine(draft, sandbox, &user, &project_code)?;
        config["shell"] = json!(confined.shell);
        private = confined.private;
        writable.push(sandbox.temporary_folder().to_owned());
    } else if let Some(path) = project_code.first() {
        draft.notes.push(format!("OpenCode runs any plugin in {path} unconfined; only the sandbox can hide it."));
    }
    if let Some(server) = &draft.server {
        config["mcp"]["cempala"] =
            json!({"type": "local", "command": [server], "environment": draft.worker_variables(), "enabled": true});
    }
    // With any name that a config could know, that config's rules would merge with these.
    let agent = text::unique_name();
    config["agent"][&agent] = json!({"mode": "primary", "permission": permissions(draft, &user, &writable)});
    if let Some(text) = instructions(draft, &user) {
        config["instructions"] = json!([draft.staging.add("instructions.md", Entry::Text(text))]);
    }
    stage_config_folder(draft, &user, &writable, private);
    draft.env.remove(&["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_AUTO_SHARE", "OPENCODE_PURE"]);
    draft.env.remove(&["OPENCODE_EXPERIMENTAL", "OPENCODE_EXPERIMENTAL_CODE_MODE", "OPENCODE_TEST_*"]);
    draft.env.set("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    // OpenCode expands `{env:…}` and `{file:…}` anywhere in a config's text, a folder's name included.
    let literal = config.to_string().replace("{env:", "\\u007benv:").replace("{file:", "\\u007bfile:");
    draft.env.set("OPENCODE_CONFIG_CONTENT", literal);

    draft.add(["run", "--format", "json", "--agent", &agent, "--dir", spec.cwd.as_str()]);
    // A title spares a request to the model for one.
    draft.add(["--title", &format!("Cempala task {}", spec.task_id)]);
    if draft.model.is_none() && spec.conversation.is_none() {
        draft.model.clone_from(&user.model);
    }
    draft.add_model("--model");
    draft.add_option("--session", spec.conversation);
    Ok(())
}

/// The last matching rule wins, and an agent's come after the user's. As these allow no built-in tool, the user's
/// denials hold.
fn permissions(draft: &Draft, user: &user::Config, writable: &[Utf8PathBuf]) -> Value {
    let spec = draft.spec;
    // `*_*` is every MCP tool, and `external_directory`.
    let mut rules = json!({"*_*": "deny", "cempala_*": "allow"});
    let extra_folders = writable.iter().chain(&draft.policy.readable).filter(|folder| *folder != spec.cwd);
    rules["external_directory"] = extra_folders.map(|folder| (format!("{folder}/*"), "allow")).collect();
    if draft.is_sandboxed() {
        // Its own check refuses any whole command that names another folder. The sandbox is exact, and says why.
        rules["external_directory"] = json!({"*": "allow"});
    }
    settings::merge(&mut rules, user.denials.clone());
    let offline = ["webfetch", "websearch", "codesearch"].into_iter().filter(|_| !spec.allow_network);
    let edits = (spec.access == Access::ReadOnly).then_some("edit");
    let shell = (!draft.is_sandboxed()).then_some("bash");
    for tool in ["task", "question", "skill", "lsp"].into_iter().chain(offline).chain(edits).chain(shell) {
        rules[tool] = json!("deny");
    }
    rules
}

/// Stands in for `~/.config/opencode`, whose plugins, tools and MCP servers no flag switches off.
fn stage_config_folder(draft: &mut Draft, user: &user::Config, writable: &[Utf8PathBuf], private: Vec<Utf8PathBuf>) {
    let [data, ..] = own_folders(draft.options);
    let readable: Vec<_> =
        draft.policy.readable.iter().cloned().chain([files::resolve(&data).join("tool-output")]).collect();
    let hidden: Vec<_> = draft.boundary.hidden().iter().cloned().chain(private).collect();
    let untrusted: Vec<_> =
        draft.policy.writable.iter().map(Utf8PathBuf::as_path).chain([draft.boundary.project()]).collect();
    let terms = json!({
        "cwd": draft.spec.cwd, "writable": writable, "readable": readable, "hidden": hidden,
        "untrusted": untrusted,
    });
    let staging = &mut draft.staging;
    staging.add("opencode/opencode.json", Entry::Text(user.kept.to_string()));
    staging.add("opencode/plugins/guard.js", Entry::Text(format!("const terms = {terms};\n{GUARD}")));
    staging.add("opencode/node_modules", Entry::Folder);
    staging.add("opencode/package-lock.json", Entry::Text(NOTHING_TO_INSTALL.into()));
    staging.add("opencode/.gitignore", Entry::Text(String::new()));
    draft.env.set("XDG_CONFIG_HOME", staging.private());
}

fn instructions(draft: &Draft, user: &user::Config) -> Option<String> {
    let mut all = Instructions::new(draft, INSTRUCTIONS_ROOM);
    if !all.add_own(&user::folder(draft.options).join("AGENTS.md")) {
        all.add_own(&draft.options.home.join(".claude/CLAUDE.md"));
    }
    for folder in draft.boundary.folders_up().collect::<Vec<_>>().into_iter().rev() {
        if !all.add_found(&folder.join("AGENTS.md"), false) {
            all.add_found(&folder.join("CLAUDE.md"), false);
        }
    }
    for file in &user.project_instructions {
        all.add_found(file, false);
    }
    all.finish()
}
