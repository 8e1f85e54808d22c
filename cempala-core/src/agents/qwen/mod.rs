//! Qwen Code, over the Agent Client Protocol. It gets a private home, and sees nothing of the project's `.qwen` or `.env`.

mod dialect;
mod probes;
pub(super) mod profile;
mod registration;

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::acp::{self, Plan, PrivateHome, ProjectSettings};
use super::denials::{self, Denial};
use super::{Draft, Unavailable, settings};
use crate::Access;
use crate::sandbox::Sandbox;

const LIMITS: &str = include_str!("limits.cjs");
/// Tools that start other agents, wait for a person, reach other sessions, or outlast a turn.
const UNUSED_TOOLS: [&str; 30] = [
    "agent",
    "artifact",
    "ask_user_question",
    "create_sub_session",
    "cron_create",
    "cron_delete",
    "cron_list",
    "display_image",
    "enter_plan_mode",
    "enter_worktree",
    "exec",
    "exit_plan_mode",
    "exit_worktree",
    "get_goal",
    "image_gen",
    "list_agents",
    "loop_wakeup",
    "lsp",
    "monitor",
    "propose_goal",
    "read_mcp_resource",
    "record_artifact",
    "record_source",
    "report_findings",
    "save_memory",
    "send_message",
    "skill",
    "update_goal",
    "workflow",
    "zoom_image",
];
const EDITING_TOOLS: [&str; 3] = ["write_file", "edit", "notebook_edit"];
const SHELL_TOOLS: [&str; 2] = ["run_shell_command", "task_stop"];
const WEB_TOOLS: [&str; 2] = ["web_fetch", "web_search"];
/// Settings that name code to run.
const CODE_SETTINGS: [&str; 5] =
    ["hooks", "mcpServers", "mcp.serverCommand", "tools.discoveryCommand", "tools.callCommand"];
/// Settings that grant access, or choose servers and tools. The run's own terms replace them.
const GRANTS: [&str; 8] = [
    "permissions.allow",
    "tools.allowed",
    "tools.autoAccept",
    "tools.eager",
    "tools.executionSandbox",
    "context.includeDirectories",
    "mcp",
    "experimental",
];
const PROJECT_SETTINGS: ProjectSettings = ProjectSettings {
    file: ".qwen/settings.json",
    // The rest of `model` can name a server or a header.
    choices: &["model.name", "model.reasoningEffort", "context.fileName", "context.fileFiltering"],
    denials: &["permissions.deny", "permissions.ask", "tools.exclude", "tools.disabled"],
    code: &CODE_SETTINGS,
};

fn plan(draft: &mut Draft, sandbox: Option<&mut Sandbox>) -> Result<(), Unavailable> {
    let mut plan = Plan::new(draft, sandbox);
    let home = make_home(&mut plan);
    let mut config = home.read_settings("settings.json")?;
    acp::set_aside(plan.draft, &mut config, &CODE_SETTINGS, &home.own("settings.json"));
    settings::remove_all(&mut config, &GRANTS);
    acp::take_from_project(plan.draft, &mut config, &PROJECT_SETTINGS)?;
    hold_denials(&mut plan, &config);
    hide_keys(&mut plan, &config);
    let is_trusted = keep_from_project(&mut plan, &home);
    let fixed = fixed_settings(plan.draft, &config, is_trusted);
    settings::merge(&mut config, fixed);
    settings::put(&mut config, "model.reasoningEffort", json!(plan.draft.take_effort()));
    home.write(&mut plan, "settings.json", config.to_string());

    plan.preload_in_node("limits.cjs", LIMITS.into());
    // Otherwise it runs as a third process.
    plan.set_variable("QWEN_CODE_NO_RELAUNCH", "true");
    plan.set_variable("QWEN_SANDBOX", "false");
    plan.draft.add([
        "--acp",
        "--approval-mode",
        "default",
        "--allowed-mcp-server-names",
        "cempala",
        "--extensions",
        "none",
    ]);
    plan.add_model("--model");
    plan.finish(&dialect::DIALECT);
    Ok(())
}

fn make_home(plan: &mut Plan) -> PrivateHome {
    let options = plan.draft.options;
    let home = PrivateHome::new(plan, options.folder("QWEN_HOME", ".qwen"), "qwen");
    plan.set_variable("QWEN_HOME", home.path().as_str());
    plan.set_variable("QWEN_RUNTIME_DIR", home.path().as_str());
    plan.show(&options.home.join(".env"));
    home.share(plan, &[".env", "QWEN.md", "AGENTS.md", "rules", "output-language.md", "installation_id"]);
    home.share_writable(plan, &["oauth_creds.json"]);
    // Its sessions are there.
    home.keep_folder(plan, "projects");
    home
}

/// Gives whether it may trust the project. It starts Cempala's server only then, but also loads a `.env`, which can send
/// its requests and its key to another server.
fn keep_from_project(plan: &mut Plan, home: &PrivateHome) -> bool {
    let mut found = plan.project_files(&[".qwen", ".mcp.json", ".env"]);
    // A virtual environment may have that name.
    found.retain(|path| path.is_file() || !path.ends_with(".env"));
    plan.draft.left_out.extend(found.iter().filter(|path| path.ends_with(".env")).map(Utf8PathBuf::to_string));
    if plan.mask(&found) {
        return true;
    }
    let root: Utf8PathBuf = plan.draft.spec.cwd.into();
    home.write(plan, "trustedFolders.json", json!({root: "DO_NOT_TRUST"}).to_string());
    plan.draft.env.remove(&["QWEN_CODE_TRUSTED_FOLDERS_PATH"]);
    plan.go_without_server(found[0].file_name().unwrap_or_default());
    plan.pass_on_instructions(&["QWEN.md", "AGENTS.md"]);
    false
}

/// It holds its rules for the commands that it recognises, and the sandbox for all.
fn hold_denials(plan: &mut Plan, config: &Value) {
    let Some(sandbox) = plan.sandbox.as_deref_mut() else { return };
    let rules = settings::strings(&config["permissions"]["deny"]);
    let of_rule = |rule| Denial::of_rule(rule, plan.draft.spec.cwd, format!("{rule:.120?} of Qwen Code's"), plan.draft);
    let held: Vec<_> = rules.filter_map(of_rule).collect();
    denials::apply(&held, plan.draft, Some(sandbox));
}

/// Its commands inherit what its settings put in its environment, and a key's variable can have any name.
fn hide_keys(plan: &mut Plan, config: &Value) {
    let Some(sandbox) = &mut plan.sandbox else { return };
    for (_, provider) in settings::members(&config["modelProviders"]) {
        let models = provider.as_array().or(provider["models"].as_array()).into_iter().flatten();
        sandbox.hide_variables(models.filter_map(|model| model["envKey"].as_str().map(str::to_owned)));
    }
}

fn fixed_settings(draft: &Draft, config: &Value, is_trusted: bool) -> Value {
    let mut disabled: Vec<_> = settings::strings(&config["tools"]["disabled"]).chain(UNUSED_TOOLS).collect();
    if draft.spec.access == Access::ReadOnly {
        disabled.extend(EDITING_TOOLS);
    }
    if !draft.is_sandboxed() {
        disabled.extend(SHELL_TOOLS);
    }
    if !draft.spec.allow_network {
        disabled.extend(WEB_TOOLS);
    }
    // Nobody is there to answer a rule that asks.
    let denied: Vec<_> =
        ["deny", "ask"].iter().flat_map(|list| settings::strings(&config["permissions"][list])).collect();
    json!({
        "agents": {"crossSessionMessaging": false},
        "disableAllHooks": true,
        "general": {"enableAutoUpdate": false, "preventSystemSleep": false},
        "ide": {"enabled": false},
        // Each of these makes requests after the answer.
        "memory": {"enableManagedAutoMemory": false, "enableManagedAutoDream": false, "enableAutoSkill": false},
        "permissions": {"deny": denied, "ask": []},
        "security": {"folderTrust": {"enabled": !is_trusted}},
        "tools": {
            "disabled": disabled,
            "sandbox": false,
            "shell": {"enableInteractiveShell": false},
            "toolSearch": {"enabled": false},
        },
        "ui": {"enableFollowupSuggestions": false},
    })
}
