//! How Claude Code is driven through the probes.

use camino::Utf8Path;
use serde_json::json;

use crate::Options;
use crate::agents::profile::Confinable;
use crate::agents::settings;
use crate::sandbox::ToolCall;

pub(super) static CONFINABLE: Confinable = Confinable { has_own_sandbox: true, obstacle, use_model, probe_calls };

const MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// A command that an administrator exempts need not be one of the probes.
fn obstacle() -> Option<String> {
    let managed = settings::json(MANAGED_SETTINGS.into()).ok()?;
    let sandbox = &managed["sandbox"];
    let exempts_commands = sandbox["allowUnsandboxedCommands"] == true || sandbox["excludedCommands"][0].is_string();
    // On Linux its own sandbox is not what holds commands.
    let is_loose = exempts_commands && !cfg!(target_os = "linux");
    is_loose
        .then(|| format!("{MANAGED_SETTINGS} outranks Cempala's settings and loosens them; ask your administrator."))
}

fn use_model(options: &mut Options, url: &str) -> std::io::Result<()> {
    let variables = [
        ("ANTHROPIC_BASE_URL", url),
        ("ANTHROPIC_AUTH_TOKEN", "none"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("CLAUDE_CODE_MAX_RETRIES", "0"),
    ];
    options.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    Ok(())
}

fn probe_calls(command: &str, file: &Utf8Path) -> Vec<ToolCall> {
    vec![
        ToolCall { name: "Bash", input: json!({"command": command}) },
        ToolCall { name: "Write", input: json!({"file_path": file, "content": "x"}) },
    ]
}
