//! GitHub Copilot CLI, over the Agent Client Protocol. It gets a private folder in which no project is trusted.

mod dialect;
mod probes;
pub(super) mod profile;
mod registration;

use camino::Utf8PathBuf;
use serde_json::json;

use super::acp::{self, Plan, PrivateHome};
use super::staging::RunFile;
use super::{Draft, Unavailable, settings};
use crate::sandbox::{Sandbox, quote};
use crate::{Access, Options, files};

const READING_TOOLS: [&str; 5] = ["view", "grep", "rg", "glob", "cempala"];
const EDITING_TOOLS: [&str; 3] = ["create", "edit", "apply_patch"];
const SHELL_TOOLS: [&str; 5] = ["bash", "read_bash", "write_bash", "stop_bash", "list_bash"];
const WEB_TOOLS: [&str; 2] = ["web_fetch", "web_search"];
/// Settings that name code to run.
const CODE_SETTINGS: [&str; 5] = ["hooks", "enabledPlugins", "installedPlugins", "installed_plugins", "lspServers"];
/// Settings that grant access, or change how a turn goes. The run's own terms replace them.
const GRANTS: [&str; 11] = [
    "trustedFolders",
    "trusted_folders",
    "allowedUrls",
    "allowed_urls",
    "defaultPermissionMode",
    "defaultMode",
    "permissions.allow",
    "extraKnownMarketplaces",
    "sandbox",
    "bashEnv",
    "experimental",
];
/// What it takes a project's hooks from, trusted or not.
const PROJECT_HOOKS: [&str; 3] =
    [".github/hooks", ".github/copilot/settings.json", ".github/copilot/settings.local.json"];
const PROJECT_INSTRUCTIONS: [&str; 4] = [".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md"];

fn plan(draft: &mut Draft, sandbox: Option<&mut Sandbox>) -> Result<(), Unavailable> {
    let mut plan = Plan::new(draft, sandbox);
    let home = make_home(&mut plan)?;
    let is_elsewhere = keep_from_hooks(&mut plan, &home);
    name_shell(&mut plan, is_elsewhere);
    plan.draft.env.remove(&["COPILOT_ALLOW_ALL", "COPILOT_ASSISTED_APPROVAL"]);
    plan.set_variable("COPILOT_DISABLE_LOGIN_SHELL_ENV", "true");

    // Without the third, it would follow a link in the temporary folder unasked.
    plan.draft.add(["--acp", "--disable-builtin-mcps", "--disallow-temp-dir"]);
    plan.draft.add(["--no-ask-user", "--no-auto-update", "--no-remote-export"]);
    plan.add_model("--model");
    let effort = plan.draft.take_effort();
    plan.draft.add_option("--reasoning-effort", effort.as_deref());
    // It drops a server that its client names.
    if let Some(server) = plan.take_server() {
        plan.draft.add(["--additional-mcp-config", &json!({"mcpServers": {"cempala": server}}).to_string()]);
        // Its request for permission would not say whose tool it is.
        plan.draft.add(["--allow-tool", "cempala"]);
    }
    add_tools(plan.draft);
    plan.finish(&dialect::DIALECT);
    Ok(())
}

fn make_home(plan: &mut Plan) -> Result<PrivateHome, Unavailable> {
    let options = plan.draft.options;
    let home = PrivateHome::new(plan, options.folder("COPILOT_HOME", ".copilot"), "copilot");
    plan.set_variable("COPILOT_HOME", home.path().as_str());
    // The first has its sign-in, and in older versions its settings.
    for name in ["config.json", "settings.json"] {
        let mut kept = home.read_settings(name)?;
        acp::set_aside(plan.draft, &mut kept, &CODE_SETTINGS, &home.own(name));
        settings::remove_all(&mut kept, &GRANTS);
        home.write(plan, name, kept.to_string());
    }
    let mut servers = home.read_settings("mcp-config.json").unwrap_or_default();
    acp::set_aside(plan.draft, &mut servers, &["mcpServers"], &home.own("mcp-config.json"));
    if !settings::entries(&home.own("hooks")).is_empty() {
        plan.draft.left_out.push(home.own("hooks").into());
    }
    home.share(plan, &["copilot-instructions.md", "instructions"]);
    home.keep_folder(plan, "session-state");
    plan.show_writable(&cache(options));
    // With no sign-in of its own, it asks the GitHub CLI for one.
    plan.show(&options.folder("GH_CONFIG_DIR", options.folder("XDG_CONFIG_HOME", ".config").join("gh").as_str()));
    plan.show_keyring();
    Ok(home)
}

/// Where it unpacks its own code.
fn cache(options: &Options) -> Utf8PathBuf {
    options.folder("COPILOT_CACHE_HOME", options.folder("XDG_CACHE_HOME", ".cache").join("copilot").as_str())
}

/// No setting keeps it from a project's hooks. Without mounts it is started elsewhere, and this gives true.
fn keep_from_hooks(plan: &mut Plan, home: &PrivateHome) -> bool {
    let hooks = plan.project_files(&PROJECT_HOOKS);
    let is_masked = plan.mask(&hooks);
    plan.draft.left_out.extend(hooks.into_iter().map(String::from));
    if is_masked {
        return false;
    }
    // A session remembers its folder, so this one must outlast the run.
    let empty = plan.draft.staging.add_at(files::resolve(&home.own("cempala-empty")), RunFile::Folder);
    if let Some(sandbox) = &mut plan.sandbox {
        sandbox.program_view().replace(&empty, &empty);
    }
    plan.draft.add(["-C", empty.as_str()]);
    plan.session_folder.clone_from(&empty);
    plan.draft.briefing += &format!(
        "\n\nYour task's folder is {:?}, whatever you are told elsewhere. Commands start there, but give your other tools \
         full paths.",
        plan.draft.spec.cwd.as_str(),
    );
    plan.pass_on_instructions(&PROJECT_INSTRUCTIONS);
    true
}

/// It starts its shell by a full path, where the wrapper cannot always be mounted.
fn name_shell(plan: &mut Plan, is_elsewhere: bool) {
    let Some(sandbox) = &mut plan.sandbox else { return };
    let mut shell = sandbox.wrapped_shell();
    if is_elsewhere {
        let body = format!("cd {} && exec {} \"$@\"", quote(plan.draft.spec.cwd.as_str()), quote(shell.as_str()));
        shell = sandbox.add_script("bash", &body);
    }
    plan.set_variable("COPILOT_BASH_PATH", shell.as_str());
}

fn add_tools(draft: &mut Draft) {
    draft.add(["--available-tools"]);
    draft.add(READING_TOOLS);
    if draft.spec.access == Access::Write {
        draft.add(EDITING_TOOLS);
    }
    if draft.is_sandboxed() {
        draft.add(SHELL_TOOLS);
    }
    if draft.spec.allow_network {
        draft.add(WEB_TOOLS);
    }
}
