//! How Qwen Code is driven through the probes.

use camino::Utf8Path;
use serde_json::json;

use crate::agents::profile::Confinable;
use crate::sandbox::ToolCall;
use crate::{Options, files};

pub(super) static CONFINABLE: Confinable = Confinable {
    has_own_sandbox: false,
    managed_files: || vec!["/etc/qwen-code/settings.json".into(), "/etc/qwen-code/system-defaults.json".into()],
    check_set_up: |_, _| Ok(()),
    obstacle: || None,
    use_model,
    probe_calls,
};

fn use_model(options: &mut Options, url: &str) -> std::io::Result<()> {
    let settings = json!({
        "model": {"name": "probe"},
        "security": {"auth": {"selectedType": "openai"}},
        "env": {"OPENAI_BASE_URL": format!("{url}/v1"), "OPENAI_API_KEY": "none"},
        "privacy": {"usageStatisticsEnabled": false},
    });
    let folder = options.home.join(".qwen");
    files::create_private_dir(&folder)?;
    std::fs::write(folder.join("settings.json"), settings.to_string())
}

fn probe_calls(command: &str, file: &Utf8Path) -> Vec<ToolCall> {
    vec![
        ToolCall { name: "run_shell_command", input: json!({"command": command}) },
        ToolCall { name: "write_file", input: json!({"file_path": file, "content": "x"}) },
    ]
}
