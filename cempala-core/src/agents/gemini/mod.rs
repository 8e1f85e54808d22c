//! Gemini CLI, over the Agent Client Protocol. It gets a private home, and sees nothing of the project's `.gemini`.

mod dialect;
mod probes;
pub(super) mod profile;
mod registration;

use camino::Utf8Path;
use serde_json::{Value, json};

use super::acp::{self, Plan, PrivateHome, ProjectSettings};
use super::cloud::Cloud;
use super::staging::RunFile;
use super::{Draft, Unavailable, settings};
use crate::Access;
use crate::sandbox::Sandbox;

/// Tools that start other agents, wait for a person, or keep something for the user's later sessions.
const UNUSED_TOOLS: [&str; 6] =
    ["invoke_agent", "activate_skill", "ask_user", "enter_plan_mode", "exit_plan_mode", "save_memory"];
const EDITING_TOOLS: [&str; 2] = ["write_file", "replace"];
const SHELL_TOOLS: [&str; 3] = ["run_shell_command", "list_background_processes", "read_background_output"];
const WEB_TOOLS: [&str; 2] = ["web_fetch", "google_web_search"];
/// Settings that name code to run.
const CODE_SETTINGS: [&str; 5] =
    ["hooks", "mcpServers", "mcp.serverCommand", "tools.discoveryCommand", "tools.callCommand"];
/// Settings that grant access, or choose servers. The run's own terms replace them.
const GRANTS: [&str; 5] = ["tools.allowed", "mcp", "policyPaths", "adminPolicyPaths", "experimental"];
const PROJECT_SETTINGS: ProjectSettings = ProjectSettings {
    file: ".gemini/settings.json",
    choices: &["model.name", "context.fileName", "context.fileFiltering"],
    denials: &["tools.exclude"],
    code: &CODE_SETTINGS,
};
const SIGN_IN_FILES: [&str; 3] = ["oauth_creds.json", "google_accounts.json", "gemini-credentials.json"];

fn plan(draft: &mut Draft, sandbox: Option<&mut Sandbox>) -> Result<(), Unavailable> {
    let mut plan = Plan::new(draft, sandbox);
    let home = make_home(&mut plan);
    let mut config = home.read_settings("settings.json")?;
    acp::set_aside(plan.draft, &mut config, &CODE_SETTINGS, &home.own("settings.json"));
    settings::remove_all(&mut config, &GRANTS);
    acp::take_from_project(plan.draft, &mut config, &PROJECT_SETTINGS)?;
    let fixed = fixed_settings(&plan, &config);
    settings::merge(&mut config, fixed);
    if config["security"]["auth"]["selectedType"] == "vertex-ai"
        || plan.draft.env.get("GOOGLE_GENAI_USE_VERTEXAI").is_some()
    {
        plan.show_cloud(Cloud::Google);
    }
    home.write(&mut plan, "settings.json", config.to_string());
    copy_denying_policies(&mut plan, &home)?;

    // It starts Cempala's server only in a project that it trusts, and then also whatever that project names.
    let is_masked = plan.mask(&plan.project_files(&[".gemini"]));
    plan.set_variable("GEMINI_CLI_TRUST_WORKSPACE", if is_masked { "true" } else { "false" });
    if !is_masked {
        plan.go_without_server(".gemini");
        plan.pass_on_instructions(&["GEMINI.md"]);
        load_own_variables(&mut plan, &home);
    }
    // Otherwise it runs as a second process.
    plan.set_variable("GEMINI_CLI_NO_RELAUNCH", "true");
    plan.set_variable("GEMINI_SANDBOX", "false");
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

/// The variable names the folder that holds its own.
fn make_home(plan: &mut Plan) -> PrivateHome {
    let usual = plan.draft.options.folder("GEMINI_CLI_HOME", "");
    let home = PrivateHome::new(plan, usual.join(".gemini"), "gemini/.gemini");
    let parent = home.path().parent().unwrap_or(home.path());
    plan.set_variable("GEMINI_CLI_HOME", parent.as_str());
    if usual.join(".env").is_file() {
        plan.show(&usual.join(".env"));
        plan.draft.staging.add_at(parent.join(".env"), RunFile::Link(usual.join(".env")));
    }
    home.share(plan, &[".env", "GEMINI.md", "installation_id"]);
    home.share_writable(plan, &SIGN_IN_FILES);
    // Its sessions are there.
    home.keep_folder(plan, "tmp");
    plan.show_keyring();
    home
}

/// In a project that it distrusts it passes over the user's `.env` too, and with that their key and their provider.
fn load_own_variables(plan: &mut Plan, home: &PrivateHome) {
    let in_home = plan.draft.options.folder("GEMINI_CLI_HOME", "").join(".env");
    if let Some(file) = [home.own(".env"), in_home].iter().find(|file| file.is_file()) {
        plan.preload_in_node("variables.cjs", format!("process.loadEnvFile?.({});", json!(file)));
    }
}

fn fixed_settings(plan: &Plan, config: &Value) -> Value {
    let draft = &*plan.draft;
    let mut excluded: Vec<_> = settings::strings(&config["tools"]["exclude"]).chain(UNUSED_TOOLS).collect();
    if draft.spec.access == Access::ReadOnly {
        excluded.extend(EDITING_TOOLS);
    }
    if !draft.is_sandboxed() {
        excluded.extend(SHELL_TOOLS);
    }
    if !draft.spec.allow_network {
        excluded.extend(WEB_TOOLS);
    }
    // Its file tools refuse any other folder.
    let folders = draft.policy.readable.iter().chain(&draft.policy.writable).map(|folder| folder.as_path());
    let mut folders: Vec<&Utf8Path> = folders.filter(|folder| folder.is_dir() && *folder != draft.spec.cwd).collect();
    folders.extend(plan.sandbox.as_ref().map(|sandbox| sandbox.temporary_folder()));
    json!({
        "advanced": {"ignoreLocalEnv": true, "autoConfigureMemory": false},
        "context": {"includeDirectories": folders, "loadMemoryFromIncludeDirectories": false},
        "experimental": {"enableAgents": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "checkpointing": {"enabled": false}},
        "hooksConfig": {"enabled": false},
        "ide": {"enabled": false},
        "security": {"toolSandboxing": false},
        "skills": {"enabled": false},
        "tools": {"exclude": excluded, "sandbox": false, "shell": {"enableInteractiveShell": false}},
    })
}

/// A rule that allows would spare a call Cempala's judgement, and nobody is there to answer one that asks.
fn copy_denying_policies(plan: &mut Plan, home: &PrivateHome) -> Result<(), Unavailable> {
    let mut kept = Vec::new();
    for file in settings::entries(&home.own("policies")).iter().filter(|file| file.extension() == Some("toml")) {
        let policy = settings::toml(file)?;
        for rule in policy["rule"].as_array().into_iter().flatten().filter(|rule| rule["decision"].is_string()) {
            if rule["decision"] != "allow" {
                let mut rule = rule.clone();
                rule["decision"] = json!("deny");
                kept.push(rule);
            }
        }
    }
    if !kept.is_empty() {
        let text = toml::to_string(&json!({"rule": kept}))
            .map_err(|cause| settings::unreadable(home.own("policies"), cause))?;
        home.write(plan, "policies/denials.toml", text);
    }
    Ok(())
}
