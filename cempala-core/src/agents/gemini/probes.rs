//! How Gemini CLI is driven through the probes.

use camino::Utf8Path;
use serde_json::json;

use crate::agents::profile::Confinable;
use crate::sandbox::ToolCall;
use crate::{Options, files};

pub(super) static CONFINABLE: Confinable = Confinable {
    has_own_sandbox: false,
    managed_files: || vec!["/etc/gemini-cli/settings.json".into(), "/etc/gemini-cli/policies".into()],
    check_set_up: |_, _| Ok(()),
    obstacle: || None,
    use_model,
    probe_calls,
};

fn use_model(options: &mut Options, url: &str) -> std::io::Result<()> {
    options.env.extend(
        [("GEMINI_API_KEY", "none"), ("GOOGLE_GEMINI_BASE_URL", url)].map(|(name, value)| (name.into(), value.into())),
    );
    // With no model named, it first asks one which to use.
    let settings = json!({
        "model": {"name": "probe"},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false},
    });
    let folder = options.home.join(".gemini");
    files::create_private_dir(&folder)?;
    std::fs::write(folder.join("settings.json"), settings.to_string())
}

fn probe_calls(command: &str, file: &Utf8Path) -> Vec<ToolCall> {
    vec![
        ToolCall { name: "run_shell_command", input: json!({"command": command}) },
        ToolCall { name: "write_file", input: json!({"file_path": file, "content": "x"}) },
    ]
}
